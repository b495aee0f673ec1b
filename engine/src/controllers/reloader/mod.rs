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

use super::Wake;
use super::agent::{MAX_TRIES, next_collection};
use crate::controllers::{Controllers, State};
use crate::runtime::Runtime;

#[derive(Default)]
pub(super) struct Reloaders(BTreeMap<ClusterId, Watched>);

/// What the agent of one cluster holds.
#[derive(Default)]
struct Watched {
    /// The Reloader objects, by profile and feature.
    lists: BTreeMap<(Name, Feature), Vec<Arc<ObjectKey>>>,
    /// What each listed workload mounts.
    mounts: BTreeMap<Arc<ObjectKey>, Vec<ObjectKey>>,
    /// The data of each mounted object; none while it is not there.
    data: BTreeMap<ObjectKey, Option<Digest>>,
    /// The ReloaderReports: the objects whose workloads have yet to be rolled.
    changed: BTreeSet<ObjectKey>,
    reloading: bool,
    failures: u8,
}

impl Reloaders {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Watched {
    fn mounting(&self, changed: &ObjectKey) -> Vec<Arc<ObjectKey>> {
        self.mounts
            .iter()
            .filter(|(_, mounted)| mounted.contains(changed))
            .map(|(key, _)| key.clone())
            .collect()
    }
}

/// Only plain volumes count: no projected ones, and no references in the environment.
fn mounts_of(workload: &Manifest) -> Vec<ObjectKey> {
    let mounted = |volume: &Value| {
        let names = [
            ("ConfigMap", &volume["configMap"]["name"]),
            ("Secret", &volume["secret"]["secretName"]),
        ];
        names.into_iter().find_map(|(kind, name)| {
            Some(ObjectKey::new(
                "",
                kind,
                &workload.key().namespace,
                name.as_str()?,
            ))
        })
    };
    items(&workload.body()["spec"]["template"]["spec"]["volumes"])
        .filter_map(mounted)
        .collect()
}

fn data_of(object: Option<&LiveObject>) -> Option<Digest> {
    object.map(|object| {
        Digest::of(&(
            &object.manifest.body()["data"],
            &object.manifest.body()["binaryData"],
        ))
    })
}

impl State<'_> {
    /// Creation and deletion do not count as changes.
    pub(super) fn reloader_observe(&mut self, cluster: ClusterId, change: &Change) {
        let Some(watched) = self.controllers.reloaders.0.get_mut(&cluster) else {
            return;
        };
        if let Change::Resource { key, object, .. } = change {
            if let (Some(mounted), Some(workload)) = (watched.mounts.get_mut(key), object) {
                *mounted = mounts_of(&workload.manifest);
            } else if watched
                .mounts
                .values()
                .flatten()
                .any(|mounted| *mounted == **key)
            {
                let data = data_of(object.as_ref());
                let before = watched.data.insert(ObjectKey::clone(key), data).flatten();
                if before.zip(data).is_some_and(|(before, now)| before != now) {
                    watched.changed.insert(ObjectKey::clone(key));
                }
            }
        }
        watched.failures = 0;
        self.schedule_reload(cluster);
    }

    pub(super) fn schedule_reload(&mut self, cluster: ClusterId) {
        let is_due = |watched: &Watched| {
            !watched.changed.is_empty() && !watched.reloading && watched.failures < MAX_TRIES
        };
        if self
            .controllers
            .reloaders
            .0
            .get(&cluster)
            .is_some_and(is_due)
        {
            self.controllers.wake_at(
                self.runtime,
                Wake::Reload(cluster),
                next_collection(self.controllers.next_evaluation(
                    self.runtime,
                    cluster,
                    self.runtime.now(),
                )),
            );
        }
    }

    pub(super) fn resume_reloaders(&mut self) {
        self.controllers
            .reloaders
            .0
            .values_mut()
            .for_each(|watched| (watched.reloading, watched.failures) = (false, 0));
        for cluster in self
            .controllers
            .reloaders
            .0
            .keys()
            .copied()
            .collect::<Vec<_>>()
        {
            self.schedule_reload(cluster);
        }
    }
}

fn references(workloads: &[Arc<ObjectKey>]) -> Value {
    workloads
        .iter()
        .map(|key| json!({"kind": key.kind, "namespace": key.namespace, "name": key.name}))
        .collect()
}

impl Controllers {
    /// Writes the Reloader of one feature of a profile, or with none deletes it. Returns the mounted
    /// objects whose data is not known yet, for [`record_mounted_data`](Self::record_mounted).
    pub fn write_reloader(
        &mut self,
        runtime: &mut Runtime,
        cluster: ClusterId,
        (profile, feature): (&Name, Feature),
        objects: Option<&[Arc<Manifest>]>,
    ) -> Vec<ObjectKey> {
        let (all, key) = (&mut self.reloaders.0, (profile.clone(), feature));
        if objects.is_none()
            && all
                .get(&cluster)
                .is_none_or(|watched| !watched.lists.contains_key(&key))
        {
            return Vec::new();
        }
        let watched = all.entry(cluster).or_default();
        let workloads = objects
            .into_iter()
            .flatten()
            .filter(|object| kinds::is_workload(&object.key().kind));
        watched.mounts.extend(
            workloads
                .clone()
                .map(|workload| (workload.key().clone(), mounts_of(workload))),
        );
        let list: Vec<_> = workloads.map(|workload| workload.key().clone()).collect();
        let before = if objects.is_some() {
            watched.lists.insert(key, list.clone())
        } else {
            watched.lists.remove(&key)
        };
        let listed: BTreeSet<_> = watched.lists.values().flatten().collect();
        watched
            .mounts
            .retain(|workload, _| listed.contains(workload));
        let mounted: BTreeSet<_> = watched.mounts.values().flatten().collect();
        watched.data.retain(|key, _| mounted.contains(key));
        let unread = mounted
            .into_iter()
            .filter(|key| !watched.data.contains_key(key))
            .cloned()
            .collect();
        if before.as_ref() != objects.map(|_| &list) {
            let (name, word) = (
                profile.rsplit('/').next().unwrap_or_default(),
                feature.to_string().to_lowercase(),
            );
            let labels = json!({"clusterprofile": name, "feature": feature});
            let body = json!({
                "apiVersion": format!("{}/v1beta1", kinds::LIB_GROUP),
                "kind": "Reloader",
                "metadata": {"name": format!("{name}--{word}"), "labels": labels},
                "spec": {"reloaderInfo": references(&list)},
            });
            runtime.emit_derived_object(cluster, body, objects.is_some());
        }
        unread
    }

    pub fn record_mounted_data(
        &mut self,
        cluster: ClusterId,
        key: ObjectKey,
        object: Option<&LiveObject>,
    ) {
        if let Some(watched) = self.reloaders.0.get_mut(&cluster) {
            watched.data.insert(key, data_of(object));
        }
    }
}
