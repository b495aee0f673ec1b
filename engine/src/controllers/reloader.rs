//! Reloaders: a change to the data of a mounted ConfigMap or Secret rolls the workloads that mount it.
//!
//! Mirrors addon-controller's `lib/clusterops/reloader.go`, the agent's `reloader_evaluation.go`, and
//! healthcheck-manager's `reloaderreport_controller.go`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::{Value, json};

use super::agent::{MOST_TRIES, next_collection};
use super::{Task, Wake};
use crate::api::{Feature, LiveObject, Manifest, ObjectKey, items, kinds};
use crate::event::{Change, ClusterId};
use crate::job::{JobError, Operation, Reply};
use crate::state::State;
use crate::{Digest, Name, Purpose};

const VARIABLE: &str = "PROJECTSVELTOS";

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
        let names =
            [("ConfigMap", &volume["configMap"]["name"]), ("Secret", &volume["secret"]["secretName"])];
        names.into_iter().find_map(|(kind, name)| {
            Some(ObjectKey::new("", kind, &workload.key().namespace, name.as_str()?))
        })
    };
    items(&workload.body()["spec"]["template"]["spec"]["volumes"]).filter_map(mounted).collect()
}

fn data_of(object: Option<&LiveObject>) -> Option<Digest> {
    object.map(|object| Digest::of(&(&object.manifest.body()["data"], &object.manifest.body()["binaryData"])))
}

impl State {
    /// Writes the Reloader of one feature of a profile, or with none deletes it. Returns the mounted
    /// objects whose data is not known yet, for [`record_mounted`](Self::record_mounted).
    pub fn set_reloader(
        &mut self,
        cluster: ClusterId,
        (profile, feature): (&Name, Feature),
        objects: Option<&[Arc<Manifest>]>,
    ) -> Vec<ObjectKey> {
        let (all, key) = (&mut self.controllers.reloaders.0, (profile.clone(), feature));
        if objects.is_none() && all.get(&cluster).is_none_or(|watched| !watched.lists.contains_key(&key)) {
            return Vec::new();
        }
        let watched = all.entry(cluster).or_default();
        let workloads = objects.into_iter().flatten().filter(|object| kinds::is_workload(&object.key().kind));
        watched
            .mounts
            .extend(workloads.clone().map(|workload| (workload.key().clone(), mounts_of(workload))));
        let list: Vec<_> = workloads.map(|workload| workload.key().clone()).collect();
        let before = if objects.is_some() {
            watched.lists.insert(key, list.clone())
        } else {
            watched.lists.remove(&key)
        };
        let listed: BTreeSet<_> = watched.lists.values().flatten().collect();
        watched.mounts.retain(|workload, _| listed.contains(workload));
        let mounted: BTreeSet<_> = watched.mounts.values().flatten().collect();
        watched.data.retain(|key, _| mounted.contains(key));
        let unread = mounted.into_iter().filter(|key| !watched.data.contains_key(key)).cloned().collect();
        if before.as_ref() != objects.map(|_| &list) {
            let (name, word) =
                (profile.rsplit('/').next().unwrap_or_default(), feature.to_string().to_lowercase());
            let labels = json!({"clusterprofile": name, "feature": feature});
            let body = json!({
                "apiVersion": format!("{}/v1beta1", kinds::LIB_GROUP),
                "kind": "Reloader",
                "metadata": {"name": format!("{name}--{word}"), "labels": labels},
                "spec": {"reloaderInfo": references(&list)},
            });
            self.publish(cluster, body, objects.is_some());
        }
        unread
    }

    pub fn record_mounted(&mut self, cluster: ClusterId, key: ObjectKey, object: Option<&LiveObject>) {
        if let Some(watched) = self.controllers.reloaders.0.get_mut(&cluster) {
            watched.data.insert(key, data_of(object));
        }
    }

    /// Creation and deletion do not count as changes.
    pub(super) fn reloader_observe(&mut self, cluster: ClusterId, change: &Change) {
        let Some(watched) = self.controllers.reloaders.0.get_mut(&cluster) else { return };
        if let Change::Resource { key, object, .. } = change {
            if let (Some(mounted), Some(workload)) = (watched.mounts.get_mut(key), object) {
                *mounted = mounts_of(&workload.manifest);
            } else if watched.mounts.values().flatten().any(|mounted| *mounted == **key) {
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
            !watched.changed.is_empty() && !watched.reloading && watched.failures < MOST_TRIES
        };
        if self.controllers.reloaders.0.get(&cluster).is_some_and(is_due) {
            self.wake_at(Wake::Reload(cluster), next_collection(self.next_evaluation(cluster, self.now)));
        }
    }

    pub(super) fn resume_reloaders(&mut self) {
        self.controllers
            .reloaders
            .0
            .values_mut()
            .for_each(|watched| (watched.reloading, watched.failures) = (false, 0));
        for cluster in self.controllers.reloaders.0.keys().copied().collect::<Vec<_>>() {
            self.schedule_reload(cluster);
        }
    }

    pub(super) fn start_reload(&mut self, cluster: ClusterId) {
        let is_open = self.clusters[cluster].is_ready() && !self.clusters[cluster].is_paused();
        let Some(watched) = self.controllers.reloaders.0.get_mut(&cluster).filter(|_| is_open) else {
            return;
        };
        watched.reloading = true;
        let reports: Vec<_> =
            watched.changed.iter().map(|key| (key.clone(), watched.mounting(key))).collect();
        self.spawn(async move |task| {
            let mut failed = false;
            for (changed, workloads) in reports {
                let report = task.with(|state| state.reloader_report(cluster, &changed, &workloads));
                task.with(|state| state.publish(ClusterId::MANAGEMENT, report.clone(), true));
                let outcome = roll(&task, cluster, &changed, &workloads).await;
                failed |= outcome.is_err();
                task.with(|state| state.end_reload(cluster, &changed, report, outcome));
            }
            task.with(|state| {
                let watched = state.controllers.reloaders.0.entry(cluster).or_default();
                (watched.reloading, watched.failures) =
                    (false, if failed { watched.failures + 1 } else { 0 });
                state.schedule_reload(cluster);
            });
        });
    }

    fn end_reload(
        &mut self,
        cluster: ClusterId,
        changed: &ObjectKey,
        report: Value,
        outcome: Result<(), JobError>,
    ) {
        let failure = outcome.err().map(|error| crate::failure::Failure::from(error).message().into());
        if failure.is_none() {
            self.controllers.reloaders.0.entry(cluster).or_default().changed.remove(changed);
            self.publish(ClusterId::MANAGEMENT, report, false);
        }
        self.set_stall(cluster, &reloader_of(changed), failure);
    }

    fn reloader_report(
        &self,
        cluster: ClusterId,
        changed: &ObjectKey,
        workloads: &[Arc<ObjectKey>],
    ) -> Value {
        const PREFIX: &str = "reloaderreport.projectsveltos.io";
        let (slot, ObjectKey { kind, namespace, name, .. }) = (&self.clusters[cluster], changed);
        let identity = format!("{kind}--{namespace}--{name}--{}--{:?}", slot.key.name, slot.cluster_type());
        let hash = <sha2::Sha256 as sha2::Digest>::digest(identity);
        json!({
            "apiVersion": format!("{}/v1beta1", kinds::LIB_GROUP),
            "kind": "ReloaderReport",
            "metadata": {
                "name": hash.iter().map(|byte| format!("{byte:02x}")).collect::<String>(),
                "namespace": slot.key.namespace,
                "labels": {
                    format!("{PREFIX}/cluster-name"): slot.key.name,
                    format!("{PREFIX}/cluster-type"): slot.cluster_type().infix(),
                },
                "annotations": {
                    format!("{PREFIX}/resource-kind"): kind.to_lowercase(),
                    format!("{PREFIX}/resource-namespace"): namespace,
                    format!("{PREFIX}/resource-name"): name,
                },
            },
            "spec": {
                "clusterNamespace": slot.key.namespace,
                "clusterName": slot.key.name,
                "clusterType": slot.cluster_type(),
                "resourcesToReload": references(workloads),
            },
        })
    }
}

/// How the timeline names the work that a changed object causes.
fn reloader_of(changed: &ObjectKey) -> ObjectKey {
    ObjectKey { name: format!("of {changed}").into(), ..ObjectKey::first_of("Reloader") }
}

fn references(workloads: &[Arc<ObjectKey>]) -> Value {
    workloads
        .iter()
        .map(|key| json!({"kind": key.kind, "namespace": key.namespace, "name": key.name}))
        .collect()
}

/// A new value of one variable in every container starts the rollout. A workload that is gone counts as done.
async fn roll(
    task: &Task,
    cluster: ClusterId,
    changed: &ObjectKey,
    workloads: &[Arc<ObjectKey>],
) -> Result<(), JobError> {
    for key in workloads {
        let Reply::Objects(found) = task.call(cluster, Operation::Get(key.clone())).await? else { continue };
        let Some(workload) = found.first() else { continue };
        let draw = task
            .with(|state| state.settings.seed.draw(Purpose::Script, Digest::of(key), state.now.as_millis()));
        let variable = json!({"name": VARIABLE, "value": super::random_text(Digest(draw), 10)});
        let edited = workload.manifest.edited(|body| {
            let containers = body.pointer_mut("/spec/template/spec/containers").and_then(Value::as_array_mut);
            for container in containers.into_iter().flatten().filter(|container| container.is_object()) {
                let others = items(&container["env"]).filter(|other| other["name"] != VARIABLE);
                container["env"] = others.chain([&variable]).cloned().collect();
            }
        });
        task.call(cluster, Operation::Replace(edited.map_err(JobError::failed)?)).await?;
        task.with(|state| state.tell(cluster, &reloader_of(changed), format!("rolls {key}")));
    }
    Ok(())
}
