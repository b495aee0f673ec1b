//! Applying a profile's patches, in order, to the objects that it deploys.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde_json::{Map, Value};

use crate::object::{self, Identity};
use crate::operation::{Copied, Operation};
use crate::patch::{Body, Edit};
use crate::{Error, Patch};

/// Where the objects came from. Sveltos patches the two sources differently.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// One rendered Helm release, which goes to kustomize whole.
    ///
    /// A patch can delete an object, and a `remove` of an absent path is an error.
    Helm,
    /// Objects from `policyRefs` or `kustomizationRefs`, which go to kustomize one at a time.
    ///
    /// Targets are screened against the unpatched object, and a `remove` of a path that it lacks is
    /// discarded. An object that a patch deletes is deployed with no patches at all. A patch without
    /// a target fails on every object but the one that it names.
    Resources,
}

/// An error, and the index of the patch that caused it.
type Failure = (usize, Error);

/// Applies `patches` to `objects`, keeping their order. A deleted object becomes `None`.
///
/// An error comes with the index of the patch at fault. Objects that kustomize cannot load are
/// charged to the first patch that would have run.
pub fn apply(
    patches: &[Patch],
    objects: Vec<Value>,
    mode: Mode,
) -> Result<Vec<Option<Value>>, Failure> {
    let mut copied = Copied::default();
    match mode {
        Mode::Helm => {
            let steps: Vec<_> = patches
                .iter()
                .map(|patch| Cow::Borrowed(&patch.0))
                .enumerate()
                .collect();
            build(&steps, objects, &mut copied)
        }
        Mode::Resources => objects
            .into_iter()
            .map(|object| alone(patches, object, &mut copied).map(Some))
            .collect(),
    }
}

fn alone(patches: &[Patch], object: Value, copied: &mut Copied) -> Result<Value, Failure> {
    let steps = patches
        .iter()
        .enumerate()
        .filter_map(|(index, patch)| Some((index, screen(&patch.0, &object)?)));
    let steps: Vec<_> = steps.collect();
    if steps.is_empty() {
        return Ok(object);
    }
    Ok(build(&steps, vec![object.clone()], copied)?
        .pop()
        .flatten()
        .unwrap_or(object))
}

/// The part of a patch that Sveltos hands to kustomize for `object`.
fn screen<'a>(body: &'a Body, object: &Value) -> Option<Cow<'a, Body>> {
    match body {
        Body::Targeted(matcher, _) if !matcher.admits(object) => None,
        Body::Targeted(
            matcher,
            Edit::Operations {
                operations,
                recognized: true,
            },
        ) => {
            let kept: Vec<_> = operations
                .iter()
                .filter(|operation| !operation.removes_nothing(object))
                .collect();
            match kept.len() {
                0 => None,
                count if count == operations.len() => Some(Cow::Borrowed(body)),
                _ => {
                    let edit = Edit::Operations {
                        operations: kept.into_iter().cloned().collect(),
                        recognized: true,
                    };
                    Some(Cow::Owned(Body::Targeted(matcher.clone(), edit)))
                }
            }
        }
        _ => Some(Cow::Borrowed(body)),
    }
}

/// An object during one run of kustomize.
struct Resource {
    /// None once it is deleted.
    object: Option<Value>,
    original: Identity,
    /// What it has been renamed to, in order, and by which patch.
    renames: Vec<(usize, Identity)>,
}

/// One run of kustomize.
fn build(
    steps: &[(usize, Cow<Body>)],
    objects: Vec<Value>,
    copied: &mut Copied,
) -> Result<Vec<Option<Value>>, Failure> {
    let Some(&(first, _)) = steps.first() else {
        return Ok(objects.into_iter().map(Some).collect());
    };
    let mut resources: Vec<_> = objects.into_iter().map(Resource::new).collect();
    check_identities(&resources, first)?;
    for (index, body) in steps {
        step(*index, body, &mut resources, copied).map_err(|error| (*index, error))?;
    }
    check_identities(&resources, first)?;
    Ok(resources.into_iter().map(Resource::finish).collect())
}

fn step(
    index: usize,
    body: &Body,
    resources: &mut [Resource],
    copied: &mut Copied,
) -> Result<(), Error> {
    match body {
        Body::Named(documents) => documents.iter().try_for_each(|document| {
            let mut named = resources
                .iter_mut()
                .filter(|resource| resource.answers_to(&document.identity));
            let (Some(resource), None) = (named.next(), named.next()) else {
                let Identity { api_version, .. } = &document.identity;
                let message = format!(
                    "the patch has no target and fits only {api_version} {}",
                    document.identity
                );
                return Err(Error::new(message).at(document.line));
            };
            resource.change(index, |object| document.apply(object))
        }),
        Body::Targeted(matcher, edit) => {
            let mut selected = resources.iter_mut().filter(|resource| {
                resource
                    .object
                    .as_ref()
                    .is_some_and(|object| matcher.selects(object, &resource.original))
            });
            selected.try_for_each(|resource| {
                resource.change(index, |object| match edit {
                    Edit::Merge(document) => document.apply(object),
                    Edit::Operations { operations, .. } => {
                        operate(operations, object, copied).map(Some)
                    }
                })
            })
        }
    }
}

fn operate(
    operations: &[Operation],
    mut object: Value,
    copied: &mut Copied,
) -> Result<Value, Error> {
    // Kustomize keeps its own notes in annotations, so a JSON patch always finds the map there.
    if let Some(metadata) = object::metadata_mut(&mut object)
        && !metadata.get("annotations").is_some_and(Value::is_object)
    {
        metadata.insert("annotations".to_owned(), Map::new().into());
    }
    operations
        .iter()
        .try_for_each(|operation| operation.apply(&mut object, copied))?;
    object::stringify(&mut object, "annotations");
    Ok(object)
}

/// Every object needs a kind and a name, and no two may be the same.
fn check_identities(resources: &[Resource], first_patch: usize) -> Result<(), Failure> {
    let mut present: Vec<_> = resources
        .iter()
        .filter(|resource| resource.object.is_some())
        .collect();
    // Of two that collide, the one renamed later is at fault.
    present.sort_by_key(|resource| resource.renamed_by());
    let mut seen = BTreeSet::new();
    for resource in present {
        let fail = |error: Error| {
            (
                resource.renamed_by().unwrap_or(first_patch),
                error.about(&resource.original),
            )
        };
        if !seen.insert(resource.identity().clone().complete().map_err(fail)?) {
            return Err(fail(Error::new(
                "another object has the same kind, namespace and name",
            )));
        }
    }
    Ok(())
}

impl Resource {
    fn new(object: Value) -> Self {
        Self {
            original: Identity::of(&object),
            object: Some(object),
            renames: Vec::new(),
        }
    }

    fn identity(&self) -> &Identity {
        self.renames
            .last()
            .map_or(&self.original, |(_, identity)| identity)
    }

    fn renamed_by(&self) -> Option<usize> {
        self.renames.last().map(|(patch, _)| *patch)
    }

    fn answers_to(&self, identity: &Identity) -> bool {
        self.object.is_some()
            && (self.original == *identity
                || self.renames.iter().any(|(_, renamed)| renamed == identity))
    }

    fn change(
        &mut self,
        patch: usize,
        edit: impl FnOnce(Value) -> Result<Option<Value>, Error>,
    ) -> Result<(), Error> {
        let edited = self.object.take().map(edit).transpose();
        self.object = edited
            .map_err(|error| error.about(&self.original))?
            .flatten();
        if let Some(identity) = self.object.as_ref().map(Identity::of)
            && identity != *self.identity()
        {
            self.renames.push((patch, identity));
        }
        Ok(())
    }

    fn finish(self) -> Option<Value> {
        let mut object = self
            .object
            .filter(|object| !object::is_local_config(object))?;
        object::stringify(&mut object, "annotations");
        Some(object)
    }
}
