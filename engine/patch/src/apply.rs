//! Applying a profile's patches, in order, to the objects that it deploys.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde_json::{Map, Value};

use crate::object::{self, Identity};
use crate::operation::{CopyBudget, Operation};
use crate::patch::{Body, Edit};
use crate::strategic::StrategicMerge;
use crate::target::Matcher;
use crate::{Error, Patch};

/// The source of the objects. Sveltos patches the two sources differently.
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
type IndexedError = (usize, Error);

/// Applies `patches` to `objects`, keeping their order. A deleted object becomes `None`.
///
/// An error comes with the index of the patch at fault. Objects that kustomize cannot load are
/// charged to the first patch that would have run.
pub fn apply(
    patches: &[Patch],
    objects: Vec<Value>,
    mode: Mode,
) -> Result<Vec<Option<Value>>, IndexedError> {
    let mut copy_budget = CopyBudget::default();
    match mode {
        Mode::Helm => {
            let bodies = patches.iter().map(|patch| Cow::Borrowed(&patch.0));
            let numbered: Vec<_> = bodies.enumerate().collect();
            build(&numbered, objects, &mut copy_budget)
        }
        Mode::Resources => objects
            .into_iter()
            .map(|object| patch_single_object(patches, object, &mut copy_budget).map(Some))
            .collect(),
    }
}

/// Runs kustomize on one object, as for [`Mode::Resources`].
fn patch_single_object(
    patches: &[Patch],
    object: Value,
    copy_budget: &mut CopyBudget,
) -> Result<Value, IndexedError> {
    let applicable: Vec<_> = patches
        .iter()
        .enumerate()
        .filter_map(|(index, patch)| Some((index, applicable_part(&patch.0, &object)?)))
        .collect();
    if applicable.is_empty() {
        return Ok(object);
    }
    let patched = build(&applicable, vec![object.clone()], copy_budget)?
        .pop()
        .flatten();
    Ok(patched.unwrap_or(object))
}

/// Returns the part of a patch that Sveltos hands to kustomize for `object`.
fn applicable_part<'a>(body: &'a Body, object: &Value) -> Option<Cow<'a, Body>> {
    let Body::Targeted(matcher, edit) = body else {
        return Some(Cow::Borrowed(body));
    };
    if !matcher.matches_in_sveltos(object) {
        return None;
    }
    let Edit::Operations {
        operations,
        recognized: true,
    } = edit
    else {
        return Some(Cow::Borrowed(body));
    };
    let kept: Vec<_> = operations
        .iter()
        .filter(|operation| !operation.removes_nothing(object))
        .collect();
    if kept.is_empty() {
        return None;
    }
    if kept.len() == operations.len() {
        return Some(Cow::Borrowed(body));
    }
    let edit = Edit::Operations {
        operations: kept.into_iter().cloned().collect(),
        recognized: true,
    };
    Some(Cow::Owned(Body::Targeted(matcher.clone(), edit)))
}

/// An object during one run of kustomize.
struct Resource {
    /// The object is `None` once a patch has deleted it.
    object: Option<Value>,
    original: Identity,
    /// The identities that the object has been given, in order, each with the index of the patch
    /// that gave it.
    renames: Vec<(usize, Identity)>,
}

/// Does one run of kustomize. Each patch comes with its index in the profile.
fn build(
    patches: &[(usize, Cow<Body>)],
    objects: Vec<Value>,
    copy_budget: &mut CopyBudget,
) -> Result<Vec<Option<Value>>, IndexedError> {
    let Some(&(first_patch, _)) = patches.first() else {
        return Ok(objects.into_iter().map(Some).collect());
    };
    let mut resources: Vec<_> = objects.into_iter().map(Resource::new).collect();
    check_identities(&resources, first_patch)?;
    for (index, body) in patches {
        apply_patch(*index, body, &mut resources, copy_budget).map_err(|error| (*index, error))?;
    }
    check_identities(&resources, first_patch)?;
    Ok(resources.into_iter().map(Resource::finish).collect())
}

fn apply_patch(
    index: usize,
    body: &Body,
    resources: &mut [Resource],
    copy_budget: &mut CopyBudget,
) -> Result<(), Error> {
    match body {
        Body::Named(documents) => {
            for document in documents {
                find_named(resources, document)?.change(index, |object| document.apply(object))?;
            }
        }
        Body::Targeted(matcher, edit) => {
            for resource in resources {
                if !resource.is_selected_by(matcher) {
                    continue;
                }
                resource.change(index, |object| match edit {
                    Edit::Merge(document) => document.apply(object),
                    Edit::Operations { operations, .. } => {
                        apply_operations(operations, object, copy_budget).map(Some)
                    }
                })?;
            }
        }
    }
    Ok(())
}

/// Finds the one resource that a patch without a target names.
fn find_named<'a>(
    resources: &'a mut [Resource],
    document: &StrategicMerge,
) -> Result<&'a mut Resource, Error> {
    let identity = &document.identity;
    let mut named = resources
        .iter_mut()
        .filter(|resource| resource.has_or_had_identity(identity));
    if let Some(resource) = named.next()
        && named.next().is_none()
    {
        return Ok(resource);
    }
    let api_version = &identity.api_version;
    let message = format!("the patch has no target and fits only {api_version} {identity}");
    Err(Error::new(message).at(document.line))
}

fn apply_operations(
    operations: &[Operation],
    mut object: Value,
    copy_budget: &mut CopyBudget,
) -> Result<Value, Error> {
    // Kustomize keeps its own notes in annotations, so a JSON patch always finds the map there.
    if let Some(metadata) = object::metadata_mut(&mut object)
        && !metadata.get("annotations").is_some_and(Value::is_object)
    {
        metadata.insert("annotations".to_owned(), Map::new().into());
    }
    for operation in operations {
        operation.apply(&mut object, copy_budget)?;
    }
    object::stringify(&mut object, "annotations");
    Ok(object)
}

/// Every object needs a kind and a name, and no two may be the same.
fn check_identities(resources: &[Resource], first_patch: usize) -> Result<(), IndexedError> {
    let mut present: Vec<_> = resources
        .iter()
        .filter(|resource| resource.object.is_some())
        .collect();
    // When two objects collide, the one that was renamed later is at fault.
    present.sort_by_key(|resource| resource.renamed_by());
    let mut seen = BTreeSet::new();
    for resource in present {
        let patch_at_fault = resource.renamed_by().unwrap_or(first_patch);
        let fail = |error: Error| (patch_at_fault, error.about(&resource.original));
        let identity = resource.identity().clone().validated().map_err(fail)?;
        if !seen.insert(identity) {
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

    fn is_selected_by(&self, matcher: &Matcher) -> bool {
        self.object
            .as_ref()
            .is_some_and(|object| matcher.matches_in_kustomize(object, &self.original))
    }

    fn has_or_had_identity(&self, identity: &Identity) -> bool {
        self.object.is_some()
            && (self.original == *identity
                || self.renames.iter().any(|(_, renamed)| renamed == identity))
    }

    fn change(
        &mut self,
        patch: usize,
        edit: impl FnOnce(Value) -> Result<Option<Value>, Error>,
    ) -> Result<(), Error> {
        let Some(object) = self.object.take() else {
            return Ok(());
        };
        self.object = edit(object).map_err(|error| error.about(&self.original))?;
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
