//! A real cluster's pods, workloads and nodes, as changes of the timeline.
//!
//! Churn is counted from `Pending` and `Terminating`. So each is told at most once for a pod, and is told even
//! if the watch did not catch the pod in that state.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_twin_model::api::items;
use fleet_twin_model::event::Change;
use fleet_twin_model::pod::{PodChange, PodName, PodStatus, WorkloadName, WorkloadTarget};
use fleet_twin_model::{Digest, Name};
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use serde_json::Value;

use super::pod_status::{has_ended, holds};
use super::{Cluster, Error, Kind, Presence, WatchUpdate, metadata, pod_status};

/// In the order in which their first lists are told: a pod comes after its node and its workload.
const WATCHED: [(&str, &str); 6] = [
    ("v1", "Node"),
    ("apps/v1", "ReplicaSet"),
    ("apps/v1", "Deployment"),
    ("apps/v1", "DaemonSet"),
    ("apps/v1", "StatefulSet"),
    ("v1", "Pod"),
];

/// What a watch of a cluster's workloads tells.
#[derive(Debug, Clone)]
pub enum Observed {
    /// A `Pod`, `Workload` or node change.
    Change(Change),
    /// What has been told is up to date: at first, and after each interruption.
    Current,
    /// Changes may be missing until the next `Current`. Told once for each interruption.
    Interrupted(Error),
}

impl Cluster {
    /// Every node, workload and pod, and then every change of them, for ever.
    pub fn watch_workloads(&self) -> BoxStream<'static, Observed> {
        let kinds = WATCHED.map(|(api_version, kind)| Kind::built_in(api_version, kind));
        let mut workloads = Workloads::default();
        self.follow_together(kinds.into())
            .flat_map(move |sighting| stream::iter(workloads.take(sighting)))
            .boxed()
    }
}

#[derive(Default)]
struct Workloads {
    /// Whether the first lists have been told.
    has_listed: bool,
    workloads: BTreeMap<Arc<WorkloadName>, Workload>,
    /// The workload of each pod, by its uid. A pod keeps it even when it is orphaned.
    owners: BTreeMap<String, Arc<WorkloadName>>,
    nodes: BTreeMap<Name, bool>,
    told: Vec<Observed>,
}

#[derive(Default)]
struct Workload {
    target: Option<WorkloadTarget>,
    /// Of a Deployment: its newest ReplicaSet's number and template.
    newest: (u64, u32),
    /// Status, readiness and revision, by uid.
    pods: BTreeMap<String, (PodStatus, bool, u32)>,
}

impl Workloads {
    fn take(&mut self, sighting: WatchUpdate) -> Vec<Observed> {
        match sighting {
            WatchUpdate::Seen(object) => self.fold(&object, Presence::There),
            WatchUpdate::Gone(object) => self.fold(&object, Presence::Gone),
            WatchUpdate::Interrupted(error) => self.told.push(Observed::Interrupted(error)),
            WatchUpdate::Current => {
                self.has_listed = true;
                self.told.push(Observed::Current);
            }
        }
        std::mem::take(&mut self.told)
    }

    fn fold(&mut self, object: &Value, presence: Presence) {
        match object["kind"].as_str().unwrap_or_default() {
            "Node" => self.node(object, presence),
            "Pod" => self.pod(object, presence),
            "ReplicaSet" if presence.exists() => self.replica_set(object),
            "ReplicaSet" => {}
            kind => self.workload(kind, object, presence),
        }
    }

    fn node(&mut self, node: &Value, presence: Presence) {
        let (name, ready): (Name, _) = (
            metadata(node, "name").into(),
            presence.exists() && holds(node, "Ready"),
        );
        if self.nodes.insert(name.clone(), ready) != Some(ready) {
            self.told.push(Observed::Change(Change::Node {
                name: name.clone(),
                ready,
            }));
        }
        if !presence.exists() {
            self.nodes.remove(&name);
            self.told
                .push(Observed::Change(Change::NodeDeleted { name }));
        }
    }

    fn replica_set(&mut self, set: &Value) {
        let Some(("Deployment", owner)) = controller(set) else {
            return;
        };
        let number = set["metadata"]["annotations"]["deployment.kubernetes.io/revision"].as_str();
        let number = number.and_then(|number| number.parse().ok()).unwrap_or(0);
        let template = revision(&set["metadata"]["labels"]["pod-template-hash"]);
        let name = workload_name(set, "Deployment", owner);
        let workload = self.workloads.entry(name.clone()).or_default();
        if number >= workload.newest.0 {
            workload.newest = (number, template);
            let target = workload.target.map(|target| WorkloadTarget {
                revision: template,
                ..target
            });
            self.retarget(name, target);
        }
    }

    fn workload(&mut self, kind: &str, object: &Value, presence: Presence) {
        let name = workload_name(object, kind, metadata(object, "name"));
        let workload = self.workloads.entry(name.clone()).or_default();
        let (replicas, status) = (&object["spec"]["replicas"], &object["status"]);
        let (pods, revision) = match kind {
            "DaemonSet" => {
                let generation =
                    &object["metadata"]["annotations"]["deprecated.daemonset.template.generation"];
                (&status["desiredNumberScheduled"], revision(generation))
            }
            "StatefulSet" => (replicas, revision(&status["updateRevision"])),
            _ => (replicas, workload.newest.1),
        };
        if !presence.exists() {
            workload.newest = (0, 0);
        }
        self.retarget(
            name,
            presence.exists().then(|| WorkloadTarget {
                pods: pods.as_u64().unwrap_or(0) as u32,
                revision,
            }),
        );
    }

    fn retarget(&mut self, name: Arc<WorkloadName>, target: Option<WorkloadTarget>) {
        if std::mem::replace(
            &mut self.workloads.entry(name.clone()).or_default().target,
            target,
        ) != target
        {
            self.told
                .push(Observed::Change(Change::Workload { name, target }));
        }
    }

    fn pod(&mut self, pod: &Value, presence: Presence) {
        let uid = metadata(pod, "uid");
        let of = self
            .owners
            .entry(uid.to_owned())
            .or_insert_with(|| owner_of(pod))
            .clone();
        let before = self
            .workloads
            .entry(of.clone())
            .or_default()
            .pods
            .get(uid)
            .map(|known| known.0);
        let status = if presence.exists() {
            pod_status(pod)
        } else {
            PodStatus::Deleted
        };
        if before.is_none() && self.has_listed && presence.exists() && status != PodStatus::Pending
        {
            self.tell_pod(&of, pod, PodStatus::Pending);
        }
        if !presence.exists() && before.is_some() && !has_ended(pod) {
            self.tell_pod(&of, pod, PodStatus::Terminating);
        }
        // A pod's containers end, often with an error, just before it goes.
        if !presence.exists() || before != Some(PodStatus::Terminating) {
            self.tell_pod(&of, pod, status);
        }
        if !presence.exists() {
            self.owners.remove(uid);
            if self
                .workloads
                .get(&of)
                .is_some_and(|left| left.pods.is_empty() && left.target.is_none())
            {
                self.workloads.remove(&of);
            }
        }
    }

    fn tell_pod(&mut self, of: &Arc<WorkloadName>, pod: &Value, status: PodStatus) {
        let label = match &*of.kind {
            "DaemonSet" => "pod-template-generation",
            "StatefulSet" => "controller-revision-hash",
            _ => "pod-template-hash",
        };
        let revision = revision(&pod["metadata"]["labels"][label]);
        let in_passing = matches!(
            status,
            PodStatus::Pending | PodStatus::Terminating | PodStatus::Deleted
        );
        let ready = !in_passing && holds(pod, "Ready");
        let (pods, uid) = (
            &mut self.workloads.entry(of.clone()).or_default().pods,
            metadata(pod, "uid"),
        );
        let now = (status, ready, revision);
        let changed = match status {
            PodStatus::Deleted => pods.remove(uid).is_some(),
            _ => pods.insert(uid.to_owned(), now) != Some(now),
        };
        if changed {
            let counted = pods
                .values()
                .map(|pod| Digest::of(&(pod.0 == PodStatus::Terminating, pod.1, pod.2)));
            self.told.push(Observed::Change(Change::Pod(PodChange {
                of: of.clone(),
                name: PodName::Given(metadata(pod, "name").into()),
                node: pod["spec"]["nodeName"].as_str().map(Name::from),
                status,
                ready,
                revision,
                ready_pods: pods.values().filter(|pod| pod.1).count() as u32,
                census: Digest::of_set(counted).0,
            })));
        }
    }
}

/// The kind and name of what controls an object.
fn controller(object: &Value) -> Option<(&str, &str)> {
    let owner =
        items(&object["metadata"]["ownerReferences"]).find(|owner| owner["controller"] == true)?;
    owner["kind"].as_str().zip(owner["name"].as_str())
}

/// A pod that nothing controls, or only its node, is a workload of its own.
fn owner_of(pod: &Value) -> Arc<WorkloadName> {
    let hash = pod["metadata"]["labels"]["pod-template-hash"].as_str();
    let (kind, name) = match controller(pod) {
        Some(("ReplicaSet", set)) => hash
            .and_then(|hash| set.strip_suffix(hash)?.strip_suffix('-'))
            .map_or(("ReplicaSet", set), |deployment| ("Deployment", deployment)),
        Some(("Node", _)) | None => ("Pod", metadata(pod, "name")),
        Some(owner) => owner,
    };
    workload_name(pod, kind, name)
}

fn workload_name(neighbour: &Value, kind: &str, name: &str) -> Arc<WorkloadName> {
    let namespace = metadata(neighbour, "namespace").into();
    Arc::new(WorkloadName {
        namespace,
        workload: name.into(),
        kind: kind.into(),
    })
}

fn revision(mark: &Value) -> u32 {
    mark.as_str().map_or(0, |mark| Digest::of(mark).0 as u32)
}
