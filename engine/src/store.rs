//! The management cluster's API server: writes land here first, and reach controllers later.

use std::collections::btree_map::Entry;
use std::sync::Arc;

use fleet_twin_model::api::{
    Applied, LiveObject, Manifest, ObjectKey, Profile, ReleaseKey, Resource,
};
use fleet_twin_model::event::{Change, ClusterId, ProfileOutline};
use fleet_twin_model::{Diagnostic, Time};

use crate::state::State;

#[derive(Debug, Clone)]
pub(crate) struct Stored {
    pub object: LiveObject,
    pub resource: Resource,
    pub created: Time,
    /// Set while a finalizer holds the object.
    pub deleted: Option<Time>,
    /// Applied while the object was being deleted; created once it is gone, as a GitOps tool would.
    pub successor: Option<Arc<Manifest>>,
}

/// Who writes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Writer {
    User,
    Controller,
}

impl State {
    /// `kubectl apply`.
    pub fn apply(&mut self, manifest: &Arc<Manifest>) -> Result<(), Diagnostic> {
        self.apply_as(manifest, Writer::User)
    }

    pub fn apply_as(&mut self, manifest: &Arc<Manifest>, writer: Writer) -> Result<(), Diagnostic> {
        let current = match self.store.get_mut(manifest.key()) {
            Some(stored) if stored.deleted.is_some() => {
                stored.successor = Some(manifest.clone());
                return Ok(());
            }
            stored => stored.map(|stored| &stored.object),
        };
        match LiveObject::apply(current, manifest, &[]) {
            Ok((_, Applied::Unchanged))
                if current.is_some_and(|live| live.applied.digest() == manifest.digest()) =>
            {
                Ok(())
            }
            Ok((object, _)) => self.put(object, writer),
            Err(refusal) => Err(Diagnostic::at(manifest.origin(), refusal.to_string())),
        }
    }

    /// Replaces the content of a stored object, as `kubectl edit` does.
    pub fn replace(&mut self, content: Arc<Manifest>, writer: Writer) -> Result<(), Diagnostic> {
        let origin = content.origin().clone();
        match self
            .store
            .get(content.key())
            .map(|stored| stored.object.replaced(content))
        {
            None | Some(Ok((_, Applied::Unchanged))) => Ok(()),
            Some(Ok((object, _))) => self.put(object, writer),
            Some(Err(refusal)) => Err(Diagnostic::at(&origin, refusal.to_string())),
        }
    }

    /// An edit by a controller. Nothing happens if the object is gone.
    pub fn edit_stored(&mut self, key: &ObjectKey, edit: impl FnOnce(&mut serde_json::Value)) {
        let edited = self
            .store
            .get(key)
            .map(|stored| stored.object.manifest.edited(edit));
        if let Some(Err(problem)) = edited.map(|edited| self.replace(edited?, Writer::Controller)) {
            self.note(problem.to_string());
        }
    }

    pub fn put(&mut self, object: LiveObject, writer: Writer) -> Result<(), Diagnostic> {
        let key = object.manifest.key().clone();
        let resource = Resource::parse(&object.manifest, self.settings.version, &mut Vec::new())
            .map_err(|problem| Diagnostic {
                cause: object.manifest.hidden().mask_text(&problem.cause),
                ..problem
            })?;
        self.announce(&object.manifest, &resource);
        let fresh = Stored {
            object: object.clone(),
            resource,
            created: self.now,
            deleted: None,
            successor: None,
        };
        let stored = match self.store.entry(key.clone()) {
            Entry::Occupied(old) => {
                let stored = old.into_mut();
                (stored.object, stored.resource) = (fresh.object, fresh.resource);
                stored
            }
            Entry::Vacant(place) => place.insert(fresh),
        };
        let finalized = stored.deleted.is_some() && !self.is_held(&self.store[&key]);
        self.written(&key, Some(object), writer);
        if finalized {
            self.remove(&key, writer);
        }
        Ok(())
    }

    /// `kubectl delete --wait=false`.
    pub fn delete(&mut self, key: &Arc<ObjectKey>, writer: Writer) {
        if !self
            .store
            .get(key)
            .is_some_and(|stored| self.is_held(stored))
        {
            self.remove(key, writer);
        } else if let Some(stored) = self.store.get_mut(key) {
            stored.deleted.get_or_insert(self.now);
            stored.successor = None;
            self.queue_delivery(key);
        }
        if key.kind == "Namespace" {
            let inside: Vec<_> = self
                .store
                .keys()
                .filter(|other| other.namespace == key.name)
                .cloned()
                .collect();
            inside.iter().for_each(|other| self.delete(other, writer));
        }
    }

    /// Whether a finalizer keeps the object. Only Sveltos's own, and those of clusters, are modelled.
    fn is_held(&self, stored: &Stored) -> bool {
        let manifest = &stored.object.manifest;
        match stored.resource {
            Resource::Profile(_) => self.cache.contains_key(manifest.key()),
            Resource::Cluster(_) => {
                let finalizers = manifest.body()["metadata"]["finalizers"].as_array();
                finalizers.is_some_and(|all| {
                    all.iter()
                        .any(|name| !name.to_string().contains("projectsveltos"))
                })
            }
            _ => false,
        }
    }

    pub fn remove(&mut self, key: &Arc<ObjectKey>, writer: Writer) {
        let Some(stored) = self.store.remove(key) else {
            return;
        };
        match stored.resource {
            Resource::Cluster(_) => {
                let id = self.cluster_id(key);
                self.emit(id, Change::ClusterDeleted);
            }
            Resource::Profile(_) => self.emit_for_fleet(Change::ProfileDeleted {
                profile: key.path().into(),
            }),
            _ => {}
        }
        self.written(key, None, writer);
        if let Some(Err(problem)) = stored.successor.map(|successor| self.apply(&successor)) {
            self.note(problem.to_string());
        }
    }

    fn written(&mut self, key: &Arc<ObjectKey>, object: Option<LiveObject>, writer: Writer) {
        let by_hand = writer == Writer::User;
        self.detect_drift(ClusterId::MANAGEMENT, key, object.as_ref(), by_hand);
        self.emit(
            ClusterId::MANAGEMENT,
            Change::Resource {
                key: key.clone(),
                object,
                by_hand,
            },
        );
        self.management_changed();
        self.queue_delivery(key);
    }

    fn announce(&mut self, manifest: &Manifest, resource: &Resource) {
        let key = manifest.key();
        match resource {
            Resource::Cluster(cluster) => {
                let id = self.cluster_id(key);
                self.emit(
                    id,
                    Change::Cluster {
                        labels: cluster.labels.clone(),
                        ready: cluster.ready,
                        paused: cluster.paused,
                    },
                );
            }
            Resource::Profile(profile) => {
                self.emit_for_fleet(Change::Profile {
                    profile: key.path().into(),
                    outline: outline(profile),
                });
                if profile.is_paused() {
                    self.note(format!(
                        "{key} is paused: its edits and its deletion reach no cluster"
                    ));
                }
            }
            _ => {}
        }
    }
}

fn outline(profile: &Profile) -> Arc<ProfileOutline> {
    let names = |list: &[fleet_twin_model::Name]| {
        list.iter()
            .map(|name| profile.sibling(name).path().into())
            .collect()
    };
    let charts = profile.spec.helm_charts.iter();
    Arc::new(ProfileOutline {
        depends_on: names(&profile.spec.depends_on),
        transition_from: names(&profile.spec.transition_from),
        releases: charts
            .map(|chart| ReleaseKey::new(&chart.release_namespace, &chart.release_name))
            .collect(),
        limited: profile.spec.slots(1).is_some(),
        trigger: profile.trigger().cloned(),
    })
}
