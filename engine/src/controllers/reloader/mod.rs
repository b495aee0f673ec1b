//! Reloaders: a change to the data of a mounted ConfigMap or Secret rolls the workloads that mount it.
//!
//! Mirrors addon-controller's `lib/clusterops/reloader.go`, and the agent's `reloader_evaluation.go`.

mod roll;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::api::{Feature, LiveObject, Manifest, ObjectKey, items, kinds};
use fleet_twin_model::event::{Change, ClusterId};
use fleet_twin_model::{Digest, Name};
use serde_json::{Value, json};

use super::agent::{MAX_TRIES, next_collection, next_evaluation};
use super::{ControllerTimer, Manager};
use crate::runtime::Runtime;

/// The Reloaders in each cluster that has ever had one.
///
/// Invariant: at most one task rolls a cluster's workloads at a time, and no timer for another is
/// set meanwhile. Only workloads that some Reloader lists are watched.
#[derive(Default)]
pub(super) struct Reloaders {
    by_cluster: BTreeMap<ClusterId, ClusterReloaders>,
}

#[derive(Default)]
struct ClusterReloaders {
    /// The workloads that each Reloader object lists, by profile and feature.
    workloads: BTreeMap<(Name, Feature), Vec<Arc<ObjectKey>>>,
    /// The ConfigMaps and Secrets that each listed workload mounts.
    mounts: BTreeMap<Arc<ObjectKey>, Vec<ObjectKey>>,
    /// The digest of each mounted object's data, or none while the object does not exist.
    data: BTreeMap<ObjectKey, Option<Digest>>,
    /// The mounted objects whose workloads have yet to be rolled. Each stands for a ReloaderReport.
    changed: BTreeSet<ObjectKey>,
    is_reloading: bool,
    /// The number of reloads in a row that have failed.
    failures: u8,
}

impl Reloaders {
    pub fn is_empty(&self) -> bool {
        self.by_cluster.is_empty()
    }

    /// Writes the Reloader of one feature of a profile, or deletes it if `objects` is none. Returns the
    /// mounted objects whose data is not known yet, for [`record_mounted`](Self::record_mounted).
    pub fn set_reloader(
        &mut self,
        runtime: &mut Runtime,
        cluster: ClusterId,
        profile: &Name,
        feature: Feature,
        objects: Option<&[Arc<Manifest>]>,
    ) -> Vec<ObjectKey> {
        let Some(objects) = objects else {
            return self.delete_reloader(runtime, cluster, profile, feature);
        };
        let reloaders = self.by_cluster.entry(cluster).or_default();
        let mut workloads = Vec::new();
        for object in objects {
            if kinds::is_workload(&object.key().kind) {
                reloaders
                    .mounts
                    .insert(object.key().clone(), mounts_of(object));
                workloads.push(object.key().clone());
            }
        }
        let key = (profile.clone(), feature);
        if reloaders.workloads.get(&key) != Some(&workloads) {
            runtime.emit_derived_object(
                cluster,
                reloader_object(profile, feature, &workloads),
                true,
            );
            reloaders.workloads.insert(key, workloads);
        }
        reloaders.forget_unlisted();
        reloaders.unread_mounts()
    }

    fn delete_reloader(
        &mut self,
        runtime: &mut Runtime,
        cluster: ClusterId,
        profile: &Name,
        feature: Feature,
    ) -> Vec<ObjectKey> {
        let Some(reloaders) = self.by_cluster.get_mut(&cluster) else {
            return Vec::new();
        };
        if reloaders
            .workloads
            .remove(&(profile.clone(), feature))
            .is_none()
        {
            return Vec::new();
        }
        runtime.emit_derived_object(cluster, reloader_object(profile, feature, &[]), false);
        reloaders.forget_unlisted();
        reloaders.unread_mounts()
    }

    pub fn record_mounted(
        &mut self,
        cluster: ClusterId,
        key: ObjectKey,
        object: Option<&LiveObject>,
    ) {
        if let Some(reloaders) = self.by_cluster.get_mut(&cluster) {
            reloaders.data.insert(key, object.map(data_digest));
        }
    }

    pub fn observe(&mut self, manager: &mut Manager<'_>, cluster: ClusterId, change: &Change) {
        let Some(reloaders) = self.by_cluster.get_mut(&cluster) else {
            return;
        };
        if let Change::Resource { key, object, .. } = change {
            reloaders.on_object_changed(key, object.as_ref());
        }
        reloaders.failures = 0;
        reloaders.schedule(manager, cluster);
    }

    /// Sets the timer for a reload, if the cluster needs one.
    pub fn schedule(&self, manager: &mut Manager<'_>, cluster: ClusterId) {
        if let Some(reloaders) = self.by_cluster.get(&cluster) {
            reloaders.schedule(manager, cluster);
        }
    }

    pub fn restart(&mut self, manager: &mut Manager<'_>) {
        for (cluster, reloaders) in &mut self.by_cluster {
            reloaders.is_reloading = false;
            reloaders.failures = 0;
            reloaders.schedule(manager, *cluster);
        }
    }
}

impl ClusterReloaders {
    /// The creation and the deletion of a mounted object roll nothing.
    fn on_object_changed(&mut self, key: &ObjectKey, object: Option<&LiveObject>) {
        if let Some(mounts) = self.mounts.get_mut(key)
            && let Some(workload) = object
        {
            *mounts = mounts_of(&workload.manifest);
        } else if self.mounts.values().any(|mounts| mounts.contains(key)) {
            let data = object.map(data_digest);
            let previous = self.data.insert(key.clone(), data).flatten();
            if previous.is_some() && data.is_some() && previous != data {
                self.changed.insert(key.clone());
            }
        }
    }

    fn schedule(&self, manager: &mut Manager<'_>, cluster: ClusterId) {
        if !self.changed.is_empty() && !self.is_reloading && self.failures < MAX_TRIES {
            let reported_at = next_evaluation(manager.runtime, cluster, manager.now());
            manager.schedule(
                ControllerTimer::ReloadWorkloads(cluster),
                next_collection(reported_at),
            );
        }
    }

    fn forget_unlisted(&mut self) {
        let listed: BTreeSet<_> = self.workloads.values().flatten().collect();
        self.mounts.retain(|workload, _| listed.contains(workload));
        let mounted: BTreeSet<_> = self.mounts.values().flatten().collect();
        self.data.retain(|key, _| mounted.contains(key));
    }

    fn unread_mounts(&self) -> Vec<ObjectKey> {
        let mounted = self.mounts.values().flatten();
        let unread: BTreeSet<_> = mounted.filter(|key| !self.data.contains_key(key)).collect();
        unread.into_iter().cloned().collect()
    }

    fn workloads_mounting(&self, object: &ObjectKey) -> Vec<Arc<ObjectKey>> {
        self.mounts
            .iter()
            .filter(|(_, mounts)| mounts.contains(object))
            .map(|(workload, _)| workload.clone())
            .collect()
    }
}

/// Only plain volumes count: no projected ones, and no references in the environment.
fn mounts_of(workload: &Manifest) -> Vec<ObjectKey> {
    let namespace = &workload.key().namespace;
    let mut mounts = Vec::new();
    for volume in items(&workload.body()["spec"]["template"]["spec"]["volumes"]) {
        if let Some(name) = volume["configMap"]["name"].as_str() {
            mounts.push(ObjectKey::new("", "ConfigMap", namespace, name));
        } else if let Some(name) = volume["secret"]["secretName"].as_str() {
            mounts.push(ObjectKey::new("", "Secret", namespace, name));
        }
    }
    mounts
}

fn data_digest(object: &LiveObject) -> Digest {
    let body = object.manifest.body();
    Digest::of(&(&body["data"], &body["binaryData"]))
}

fn reloader_object(profile: &str, feature: Feature, workloads: &[Arc<ObjectKey>]) -> Value {
    let profile_name = profile.rsplit('/').next().unwrap_or_default();
    json!({
        "apiVersion": format!("{}/v1beta1", kinds::LIB_GROUP),
        "kind": "Reloader",
        "metadata": {
            "name": format!("{profile_name}--{}", feature.to_string().to_lowercase()),
            "labels": {"clusterprofile": profile_name, "feature": feature},
        },
        "spec": {"reloaderInfo": references(workloads)},
    })
}

fn references(workloads: &[Arc<ObjectKey>]) -> Value {
    workloads
        .iter()
        .map(|key| json!({"kind": key.kind, "namespace": key.namespace, "name": key.name}))
        .collect()
}
