//! The management cluster: its API server, the watch on it, and the controllers' informer cache.
//!
//! A write, its watch event and the reconcile are three steps, each with a seeded delay. Otherwise
//! races could not show.

mod local;
mod tokens;
mod watch;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use fleet_twin_apiserver::{ApiError, ApiServer, Deletion, Namespaces, Stored, Write};
use fleet_twin_model::api::{
    ClusterType, LiveObject, Manifest, ObjectKey, Profile, ReleaseKey, Resource, items,
};
use fleet_twin_model::event::{Change, ClusterId, ProfileOutline};
use fleet_twin_model::{Diagnostic, Digest, Name, Time};
use serde_json::Value;

pub(crate) use self::watch::WATCH_LATENCY;
use self::watch::WatchQueue;
use crate::runtime::Runtime;

/// An object in the management cluster's API server, with its content parsed as its kind.
pub(crate) type StoredObject = Stored<Resource>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Writer {
    User,
    Controller,
}

/// A write to the API server, for those who must know of it before its watch event arrives.
pub(crate) struct RecentWrite {
    pub key: Arc<ObjectKey>,
    /// The new object, or none if it was removed.
    pub object: Option<LiveObject>,
    pub writer: Writer,
}

/// A write that has reached the controllers.
pub(crate) struct WatchEvent {
    pub key: Arc<ObjectKey>,
    /// The object as it is now, or none if it is gone.
    pub stored: Option<StoredObject>,
}

impl WatchEvent {
    pub fn resource(&self) -> Option<&Resource> {
        self.stored.as_ref().map(|stored| &stored.resource)
    }
}

/// The objects as the controllers last saw them.
#[derive(Default)]
pub(crate) struct InformerCache {
    objects: BTreeMap<Arc<ObjectKey>, LiveObject>,
    /// The objects that are certainly absent while the cache lacks them, even if the input is partial.
    accounted_for: BTreeSet<Arc<ObjectKey>>,
}

impl InformerCache {
    /// A cache that holds `manifests`, with no API server behind it.
    pub fn holding(manifests: &[Arc<Manifest>]) -> Self {
        let entry = |manifest: &Arc<Manifest>| {
            let object = LiveObject::existing(manifest.clone());
            (manifest.key().clone(), object)
        };
        Self {
            objects: manifests.iter().map(entry).collect(),
            accounted_for: BTreeSet::new(),
        }
    }

    pub fn get(&self, key: &ObjectKey) -> Option<&LiveObject> {
        self.objects.get(key)
    }

    /// Whether the cache tells the whole truth about this object, even if the input is partial.
    pub fn accounts_for(&self, key: &ObjectKey) -> bool {
        self.accounted_for.contains(key)
    }
}

/// The objects that users write. What controllers derive, such as ClusterSummaries, is kept by those.
///
/// Every write goes on the timeline and queues a watch event. So an object differs from its copy in
/// the cache only while such an event is on its way.
pub(crate) struct ManagementCluster {
    api: ApiServer<StoredObject>,
    /// Manifests that were applied while their object was being deleted. Each is created once that
    /// object is gone, as a GitOps tool would do.
    pending_recreations: BTreeMap<Arc<ObjectKey>, Arc<Manifest>>,
    writes: VecDeque<RecentWrite>,
    watch: WatchQueue,
    cache: InformerCache,
}

impl ManagementCluster {
    pub fn new() -> Self {
        Self {
            api: ApiServer::new(Namespaces::AllExist),
            pending_recreations: BTreeMap::new(),
            writes: VecDeque::new(),
            watch: WatchQueue::default(),
            cache: InformerCache::default(),
        }
    }

    /// Reads from the API server, which is ahead of the cache.
    pub fn get(&self, key: &ObjectKey) -> Option<&StoredObject> {
        self.api.get(key)
    }

    pub fn contains(&self, key: &ObjectKey) -> bool {
        self.api.contains(key)
    }

    /// All objects, by kind, namespace and name.
    pub fn iter(&self) -> impl Iterator<Item = &StoredObject> {
        self.api.objects().values()
    }

    /// The objects of a kind, in any API group. An empty `namespace` stands for all.
    pub fn list<'a>(
        &'a self,
        kind: &'a str,
        namespace: &'a str,
    ) -> impl Iterator<Item = &'a StoredObject> {
        let first = ObjectKey {
            namespace: namespace.into(),
            ..ObjectKey::first_of(kind)
        };
        self.api
            .objects()
            .starting_at(&first)
            .take_while(move |stored| {
                let key = stored.object.manifest.key();
                key.kind == kind && (namespace.is_empty() || key.namespace == namespace)
            })
    }

    pub fn cache(&self) -> &InformerCache {
        &self.cache
    }

    /// Says that the object exists only while it is stored here, even if the input is partial.
    pub fn account_for(&mut self, key: &Arc<ObjectKey>) {
        self.cache.accounted_for.insert(key.clone());
    }

    /// The id of the cluster with this key, whether or not there is one yet.
    pub fn cluster_id(&self, runtime: &mut Runtime, key: &ObjectKey) -> ClusterId {
        runtime.clusters.intern(key, || self.cluster_name(key))
    }

    /// A cluster that is registered both with Cluster API and with Sveltos needs two names.
    fn cluster_name(&self, key: &ObjectKey) -> Name {
        let has_namesake = [ClusterType::Capi, ClusterType::Sveltos]
            .map(|cluster_type| cluster_type.key(&key.namespace, &key.name))
            .iter()
            .any(|other| other != key && self.contains(other));
        match ClusterType::of(key) {
            Some(own) if has_namesake => format!("{}.{}", key.path(), own.infix()).into(),
            _ => key.path().into(),
        }
    }

    /// Creates or updates an object, as `kubectl apply` does.
    pub fn apply(
        &mut self,
        runtime: &mut Runtime,
        manifest: &Arc<Manifest>,
        writer: Writer,
    ) -> Result<(), Diagnostic> {
        let key = manifest.key();
        if self.get(key).is_some_and(|stored| stored.deleted.is_some()) {
            self.pending_recreations
                .insert(key.clone(), manifest.clone());
            return Ok(());
        }
        match self.api.prepare_apply(manifest) {
            Ok(write) if write.is_noop() => Ok(()),
            Ok(write) => self.commit(runtime, write, writer),
            Err(error) => Err(Diagnostic::at(manifest.origin(), error.to_string())),
        }
    }

    /// Replaces the content of an object, as `kubectl edit` does. Nothing happens if the object is gone.
    pub fn replace(
        &mut self,
        runtime: &mut Runtime,
        content: Arc<Manifest>,
        writer: Writer,
    ) -> Result<(), Diagnostic> {
        let origin = content.origin().clone();
        match self.api.prepare_replace(content) {
            Ok(write) if write.is_noop() => Ok(()),
            Ok(write) => self.commit(runtime, write, writer),
            Err(ApiError::NotFound(_)) => Ok(()),
            Err(error) => Err(Diagnostic::at(&origin, error.to_string())),
        }
    }

    /// Edits an object as a controller. Nothing happens if it is gone, and a refusal becomes a note.
    pub fn edit(&mut self, runtime: &mut Runtime, key: &ObjectKey, edit: impl FnOnce(&mut Value)) {
        let Some(stored) = self.get(key) else {
            return;
        };
        let edited = stored.object.manifest.edited(edit);
        let outcome = edited.and_then(|edited| self.replace(runtime, edited, Writer::Controller));
        if let Err(problem) = outcome {
            runtime.note(problem.to_string());
        }
    }

    /// Merges and admits an apply, for a caller that looks at the result before it calls [`commit`](Self::commit).
    pub fn prepare_apply(&self, manifest: &Arc<Manifest>) -> Result<Write, ApiError> {
        self.api.prepare_apply(manifest)
    }

    /// Stores an object that an export shows as deployed, without admission.
    pub fn import(&mut self, runtime: &mut Runtime, object: LiveObject) -> Result<(), Diagnostic> {
        self.commit(runtime, self.api.prepare_import(object), Writer::Controller)
    }

    /// Stores a prepared write. It fails if the object does not parse as its kind.
    pub fn commit(
        &mut self,
        runtime: &mut Runtime,
        write: Write,
        writer: Writer,
    ) -> Result<(), Diagnostic> {
        let manifest = &write.object().manifest;
        let key = manifest.key().clone();
        let resource = Resource::parse(manifest, runtime.settings().version, &mut Vec::new())
            .map_err(|problem| Diagnostic {
                cause: manifest.hidden().mask_text(&problem.cause),
                ..problem
            })?;
        self.announce(runtime, &key, &resource);
        let stored = self.api.commit(write, resource, runtime.now());
        self.record_write(runtime, &key, Some(stored.object.clone()), writer);
        if stored.deleted.is_some() && !has_finalizer(&stored, &self.cache) {
            self.finalize(runtime, &key, writer);
        }
        Ok(())
    }

    /// Deletes an object, as `kubectl delete --wait=false` does. A Namespace takes its content with
    /// it, and a CRD its custom resources.
    pub fn delete(&mut self, runtime: &mut Runtime, key: &ObjectKey, writer: Writer) {
        let is_held = |stored: &StoredObject| has_finalizer(stored, &self.cache);
        for deletion in self.api.delete(key, runtime.now(), is_held) {
            match deletion {
                Deletion::Removed(stored) => self.on_removed(runtime, &stored, writer),
                Deletion::Terminating(stored) => {
                    let key = stored.object.manifest.key();
                    self.pending_recreations.remove(key);
                    self.watch.push(runtime, key);
                }
            }
        }
    }

    /// Removes an object whose last finalizer is gone.
    pub fn finalize(&mut self, runtime: &mut Runtime, key: &ObjectKey, writer: Writer) {
        if let Some(stored) = self.api.finalize(key) {
            self.on_removed(runtime, &stored, writer);
        }
    }

    fn on_removed(&mut self, runtime: &mut Runtime, stored: &StoredObject, writer: Writer) {
        let key = stored.object.manifest.key();
        match stored.resource {
            Resource::Cluster(_) => {
                let cluster = self.cluster_id(runtime, key);
                runtime.emit(cluster, Change::ClusterDeleted);
            }
            Resource::Profile(_) => runtime.emit_for_fleet(Change::ProfileDeleted {
                profile: key.path().into(),
            }),
            _ => {}
        }
        self.record_write(runtime, key, None, writer);
        if let Some(manifest) = self.pending_recreations.remove(key)
            && let Err(problem) = self.apply(runtime, &manifest, Writer::User)
        {
            runtime.note(problem.to_string());
        }
    }

    fn record_write(
        &mut self,
        runtime: &mut Runtime,
        key: &Arc<ObjectKey>,
        object: Option<LiveObject>,
        writer: Writer,
    ) {
        self.writes.push_back(RecentWrite {
            key: key.clone(),
            object: object.clone(),
            writer,
        });
        let change = Change::Resource {
            key: key.clone(),
            object,
            by_hand: writer == Writer::User,
        };
        runtime.emit(ClusterId::MANAGEMENT, change);
        self.watch.push(runtime, key);
    }

    /// Takes the oldest write that has not been taken yet.
    pub fn pop_write(&mut self) -> Option<RecentWrite> {
        self.writes.pop_front()
    }

    /// Clusters and profiles have events of their own on the timeline.
    fn announce(&self, runtime: &mut Runtime, key: &ObjectKey, resource: &Resource) {
        match resource {
            Resource::Cluster(cluster) => {
                let id = self.cluster_id(runtime, key);
                let change = Change::Cluster {
                    labels: cluster.labels.clone(),
                    ready: cluster.ready,
                    paused: cluster.paused,
                };
                runtime.emit(id, change);
            }
            Resource::Profile(profile) => {
                runtime.emit_for_fleet(Change::Profile {
                    profile: key.path().into(),
                    outline: outline(profile),
                });
                if profile.is_paused() {
                    runtime.note(format!(
                        "{key} is paused: its edits and its deletion reach no cluster"
                    ));
                }
            }
            _ => {}
        }
    }

    pub fn watch(&self) -> &WatchQueue {
        &self.watch
    }

    pub fn watch_mut(&mut self) -> &mut WatchQueue {
        &mut self.watch
    }

    /// Takes the next watch event that has arrived by `until`, and brings the cache up to date with it.
    pub fn next_watch_event(&mut self, runtime: &mut Runtime, until: Time) -> Option<WatchEvent> {
        let key = self.watch.pop_arrived(runtime, until)?;
        let stored = self.get(&key).cloned();
        match &stored {
            Some(stored) => self
                .cache
                .objects
                .insert(key.clone(), stored.object.clone()),
            None => self.cache.objects.remove(&key),
        };
        Some(WatchEvent { key, stored })
    }
}

/// Only Sveltos's finalizer on a profile and the finalizers of others on a cluster are modelled.
fn has_finalizer(stored: &StoredObject, cache: &InformerCache) -> bool {
    let manifest = &stored.object.manifest;
    match stored.resource {
        // The controller adds its finalizer when it first sees the profile.
        Resource::Profile(_) => cache.get(manifest.key()).is_some(),
        Resource::Cluster(_) => items(&manifest.body()["metadata"]["finalizers"])
            .any(|name| !name.to_string().contains("projectsveltos")),
        _ => false,
    }
}

fn outline(profile: &Profile) -> Arc<ProfileOutline> {
    let paths = |names: &[Name]| {
        let siblings = names.iter().map(|name| profile.sibling(name));
        siblings.map(|key| key.path().into()).collect()
    };
    let charts = profile.spec.helm_charts.iter();
    Arc::new(ProfileOutline {
        depends_on: paths(&profile.spec.depends_on),
        transition_from: paths(&profile.spec.transition_from),
        releases: charts
            .map(|chart| ReleaseKey::new(&chart.release_namespace, &chart.release_name))
            .collect(),
        limited: profile.spec.slots(1).is_some(),
        trigger: profile.trigger().cloned(),
    })
}

/// The `metadata.uid` of an object. It follows from the key, and so is the same in every run.
pub(crate) fn uid(key: &ObjectKey) -> String {
    let bytes = Digest::of(key).sha256();
    let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    let groups = [0..8, 8..12, 12..16, 16..20, 20..32];
    groups.map(|digits| &hex[digits]).join("-")
}
