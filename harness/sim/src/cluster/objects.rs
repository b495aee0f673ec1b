//! The clients of the cluster's API server. Each change that it makes becomes an event, and reaches the
//! workload controllers.

use std::sync::Arc;

use fleet_twin_apiserver::{ApiError, Write};
use fleet_twin_model::api::{LiveObject, Manifest, ObjectKey, kinds};
use fleet_twin_model::event::{Change, ObjectAction};
use fleet_twin_model::job::{ApplyRequest, Reply};

use super::Cluster;
use crate::world::World;

/// Who changes an object.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Author {
    User,
    Controller,
}

impl Cluster {
    pub(super) fn commit(&mut self, world: &mut World, write: Write, author: Author) {
        let object = self.api.commit(write, world.pool());
        let manifest = object.manifest.clone();
        let change = Change::Resource {
            key: manifest.key().clone(),
            object: Some(object),
            by_hand: author == Author::User,
        };
        self.emit(world, change);
        self.on_object_stored(world, &manifest);
    }

    /// Deletes an object, and with it a Namespace's content or a CRD's custom resources.
    pub(super) fn delete(&mut self, world: &mut World, key: &ObjectKey, author: Author) {
        let ends_namespace = self.api.is_deletable_namespace(key);
        for object in self.api.delete(key) {
            let change = Change::Resource {
                key: object.manifest.key().clone(),
                object: None,
                by_hand: author == Author::User,
            };
            self.emit(world, change);
            self.on_object_removed(world, &object.manifest);
        }
        if ends_namespace {
            self.forget_releases_in(world, &key.name);
        }
    }

    pub(super) fn list_objects(&self, matches: impl Fn(&LiveObject) -> bool) -> Reply {
        let objects = self.api.objects().values();
        Reply::Objects(objects.filter(|object| matches(object)).cloned().collect())
    }

    /// Creates the namespace if it is missing.
    pub(super) fn ensure_namespace(
        &mut self,
        world: &mut World,
        name: &str,
    ) -> Result<(), ApiError> {
        if !self.api.has_namespace(name) {
            let write = self.api.prepare_apply(world.namespace_manifest(name))?;
            self.commit(world, write, Author::Controller);
        }
        Ok(())
    }

    /// Returns the object as it is after the apply.
    pub(super) fn sveltos_apply(
        &mut self,
        world: &mut World,
        request: &ApplyRequest,
    ) -> Result<LiveObject, ApiError> {
        if request.dry_run {
            return self.api.dry_run_sveltos_apply(request);
        }
        let key = request.manifest.key();
        let write = match self.api.prepare_sveltos_apply(request) {
            Err(error) if request.force && error.is_recreatable() => {
                self.sveltos_delete(world, key);
                self.api.prepare_sveltos_apply(request)?
            }
            result => result?,
        };
        if request.create_namespace {
            self.ensure_namespace(world, &key.namespace)?;
        } else {
            self.api.require_namespace(&key.namespace)?;
        }
        if write.is_noop() {
            return Ok(write.into_object());
        }
        if let Some(action) = write.outcome().action() {
            if !world.is_preloading() {
                let key = key.clone();
                self.emit(world, Change::Object { action, key });
            }
            if action == ObjectAction::Create {
                self.note_missing_crd(world, key);
            }
        }
        let object = write.object().clone();
        self.commit(world, write, Author::Controller);
        Ok(object)
    }

    pub(super) fn sveltos_delete(&mut self, world: &mut World, key: &Arc<ObjectKey>) {
        if self.api.contains(key) {
            let change = Change::Object {
                action: ObjectAction::Delete,
                key: key.clone(),
            };
            self.emit(world, change);
            self.delete(world, key, Author::Controller);
        }
    }

    /// A scenario's `apply` inside a cluster. It merges into the object, or creates it and its namespace.
    pub(super) fn create_or_merge(
        &mut self,
        world: &mut World,
        manifest: &Arc<Manifest>,
    ) -> Result<(), String> {
        let result = match self.api.get(manifest.key()) {
            Some(current) => {
                let merged = current
                    .manifest
                    .merge_patched(manifest.body(), manifest.origin())
                    .map_err(|problem| problem.cause)?;
                self.replace(world, merged, Author::User)
            }
            None => self.create(world, manifest),
        };
        result.map_err(|error| error.to_string())
    }

    fn create(&mut self, world: &mut World, manifest: &Arc<Manifest>) -> Result<(), ApiError> {
        let write = self.api.prepare_apply(manifest)?;
        self.ensure_namespace(world, &manifest.key().namespace)?;
        self.commit(world, write, Author::User);
        Ok(())
    }

    pub(super) fn replace(
        &mut self,
        world: &mut World,
        content: Arc<Manifest>,
        author: Author,
    ) -> Result<(), ApiError> {
        let write = self.api.prepare_replace(content)?;
        if !write.is_noop() {
            self.commit(world, write, author);
        }
        Ok(())
    }

    fn note_missing_crd(&self, world: &mut World, key: &ObjectKey) {
        let is_custom = kinds::is_built_in(&key.group, &key.kind).is_none();
        if is_custom && !self.api.has_crd_for(&key.group, &key.kind) {
            let text = format!(
                "the CRD of {} ({}) is assumed to be installed; without it the apply fails",
                key.kind, key.group
            );
            self.emit(world, Change::Note { text: text.into() });
        }
    }
}
