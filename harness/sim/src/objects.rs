//! A simulated cluster's object store.

use std::sync::Arc;

use fleet_twin_model::api::{Applied, LiveObject, Manifest, ObjectKey, OwnerMetadata, kinds};
use fleet_twin_model::event::{Change, ObjectAction};
use fleet_twin_model::job::{ApplyRequest, JobError, JobResult, Reply};
use fleet_twin_yaml::Origin;
use serde_json::json;

use super::World;
use super::cluster::Cluster;

/// Who changes an object.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Author {
    Hand,
    Controller,
}

impl Cluster {
    pub fn store(&mut self, world: &mut World, object: LiveObject, author: Author) {
        let (key, manifest) = (object.manifest.key().clone(), object.manifest.clone());
        self.objects.insert(
            &key,
            world
                .pool
                .find(&object)
                .unwrap_or_else(|| world.pool.add(&object)),
        );
        if key.kind == "Namespace"
            && let Err(place) = self.namespaces.binary_search(&key.name)
        {
            self.namespaces.insert(place, key.name.clone());
        }
        self.emit(
            world,
            Change::Resource {
                key,
                object: Some(object),
                by_hand: author == Author::Hand,
            },
        );
        self.workload_stored(world, &manifest);
    }

    /// Deletes an object, and what goes with it: a namespace's content, a CRD's instances.
    pub fn remove(&mut self, world: &mut World, key: &Arc<ObjectKey>, author: Author) {
        let Some(object) = self.objects.remove(key) else {
            return;
        };
        if key.kind == "Namespace" {
            self.namespaces.retain(|name| *name != key.name);
        }
        self.emit(
            world,
            Change::Resource {
                key: key.clone(),
                object: None,
                by_hand: author == Author::Hand,
            },
        );
        self.workload_removed(world, &object.manifest);
        let spec = &object.manifest.body()["spec"];
        let goes_too = |other: &ObjectKey| match &*key.kind {
            "Namespace" => other.namespace == key.name,
            _ => spec["group"] == *other.group && spec["names"]["kind"] == *other.kind,
        };
        if key.kind == "CustomResourceDefinition"
            || (key.kind == "Namespace" && !kinds::is_built_in_namespace(&key.name))
        {
            for other in self
                .objects
                .keys()
                .filter(|other| goes_too(other))
                .cloned()
                .collect::<Vec<_>>()
            {
                self.remove(world, &other, author);
            }
            if key.kind == "Namespace" {
                self.lose_releases_in(world, &key.name);
            }
        }
    }

    pub fn objects_where(&self, wanted: impl Fn(&LiveObject) -> bool) -> Reply {
        Reply::Objects(
            self.objects
                .values()
                .filter(|object| wanted(object))
                .cloned()
                .collect(),
        )
    }

    fn has_namespace(&self, name: &str) -> bool {
        kinds::is_built_in_namespace(name)
            || self
                .namespaces
                .binary_search_by(|known| (**known).cmp(name))
                .is_ok()
    }

    pub fn require_namespace(&self, name: &str) -> Result<(), String> {
        if self.has_namespace(name) {
            Ok(())
        } else {
            Err(format!("namespaces \"{name}\" not found"))
        }
    }

    /// Creates the namespace if it is missing.
    pub fn ensure_namespace(&mut self, world: &mut World, name: &str) -> Result<(), String> {
        if !self.has_namespace(name) {
            let (object, _) = LiveObject::apply(None, &world.namespace(name), &[])
                .map_err(|refusal| refusal.to_string())?;
            self.store(world, object, Author::Controller);
        }
        Ok(())
    }

    /// A server-side apply by Sveltos.
    pub fn apply(&mut self, world: &mut World, request: ApplyRequest) -> JobResult {
        let key = request.manifest.key().clone();
        let mut outcome = LiveObject::apply_stamped(self.objects.get(&key), &request);
        if request.force && outcome.as_ref().is_err_and(|refusal| refusal.recreatable) {
            if !request.dry_run {
                self.delete(world, &key);
            }
            outcome = LiveObject::apply_stamped(None, &request);
        }
        let (object, applied) = outcome.map_err(JobError::failed)?;
        let restamped = self
            .objects
            .get(&key)
            .is_none_or(|current| current.stamp != object.stamp);
        if !request.dry_run {
            let found = if request.create_namespace {
                self.ensure_namespace(world, &key.namespace)
            } else {
                self.require_namespace(&key.namespace)
            };
            found.map_err(JobError::failed)?;
            if let Some(action) = applied.action().filter(|_| !world.instant) {
                self.emit(
                    world,
                    Change::Object {
                        action,
                        key: key.clone(),
                    },
                );
            }
            if applied == Applied::Created {
                self.note_missing_definition(world, &key);
            }
            if restamped || applied != Applied::Unchanged {
                self.store(world, object.clone(), Author::Controller);
            }
        }
        Ok(Reply::Objects(vec![object]))
    }

    /// A delete by Sveltos.
    pub fn delete(&mut self, world: &mut World, key: &Arc<ObjectKey>) -> Reply {
        if self.objects.get(key).is_some() {
            self.emit(
                world,
                Change::Object {
                    action: ObjectAction::Delete,
                    key: key.clone(),
                },
            );
            self.remove(world, key, Author::Controller);
        }
        Reply::Done
    }

    pub fn set_owner(
        &mut self,
        world: &mut World,
        key: &Arc<ObjectKey>,
        stamp: Arc<OwnerMetadata>,
    ) -> Reply {
        if let Some(object) = self.objects.get(key).cloned() {
            self.store(
                world,
                LiveObject {
                    stamp: Some(stamp),
                    ..object
                },
                Author::Controller,
            );
        }
        Reply::Done
    }

    pub fn apply_by_hand(
        &mut self,
        world: &mut World,
        manifest: &Arc<Manifest>,
    ) -> Result<(), String> {
        if let Some(current) = self.objects.get(manifest.key()) {
            let merged = current
                .manifest
                .merge_patched(manifest.body(), manifest.origin());
            return self.replace(
                world,
                merged.map_err(|problem| problem.cause)?,
                Author::Hand,
            );
        }
        let (object, _) =
            LiveObject::apply(None, manifest, &[]).map_err(|refusal| refusal.to_string())?;
        self.ensure_namespace(world, &manifest.key().namespace)?;
        self.store(world, object, Author::Hand);
        Ok(())
    }

    pub fn replace(
        &mut self,
        world: &mut World,
        content: Arc<Manifest>,
        author: Author,
    ) -> Result<(), String> {
        let current = self
            .objects
            .get(content.key())
            .ok_or_else(|| format!("{} cannot be edited", content.key()))?;
        let (object, applied) = current
            .replaced(content)
            .map_err(|refusal| refusal.to_string())?;
        if applied != Applied::Unchanged {
            self.store(world, object, author);
        }
        Ok(())
    }

    /// Whether a CRD in the cluster defines the kind.
    pub fn defines(&self, group: &str, kind: &str) -> bool {
        self.objects
            .of_kind("CustomResourceDefinition")
            .map(|object| &object.manifest.body()["spec"])
            .any(|spec| spec["group"] == group && spec["names"]["kind"] == kind)
    }

    fn note_missing_definition(&self, world: &mut World, key: &ObjectKey) {
        if kinds::is_built_in(&key.group, &key.kind).is_none()
            && !self.defines(&key.group, &key.kind)
        {
            let text = format!(
                "the CRD of {} ({}) is assumed to be installed; without it the apply fails",
                key.kind, key.group
            );
            self.emit(world, Change::Note { text: text.into() });
        }
    }
}

impl World {
    /// The Namespace object that is created on demand. Clusters share it.
    fn namespace(&mut self, name: &str) -> Arc<Manifest> {
        let body = || json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        let created =
            || Manifest::generated(body(), Origin::generated("a namespace created on demand"));
        self.namespaces
            .entry(name.into())
            .or_insert_with(created)
            .clone()
    }
}
