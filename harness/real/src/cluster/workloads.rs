//! A real cluster's pods, workloads and nodes, as changes of the timeline.
//!
//! Churn is counted from `Pending` and `Terminating`. So each is reported at most once for a pod, and is reported even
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

use super::pod_status::has_ended;
use super::{Cluster, Error, Kind, Presence, WatchUpdate, has_condition, metadata, pod_status};

/// The first lists are reported in this order, so that a pod comes after its node and its workload.
const WATCHED: [(&str, &str); 6] = [
    ("v1", "Node"),
    ("apps/v1", "ReplicaSet"),
    ("apps/v1", "Deployment"),
    ("apps/v1", "DaemonSet"),
    ("apps/v1", "StatefulSet"),
    ("v1", "Pod"),
];

/// An update from the watch of a cluster's workloads.
#[derive(Debug, Clone)]
pub enum WorkloadUpdate {
    /// A change of a pod, a workload or a node.
    Change(Change),
    /// The changes so far are up to date. This comes after the first lists, and after each interruption.
    Current,
    /// Changes may be missing until the next `Current`. This comes once for each interruption.
    Interrupted(Error),
}

impl Cluster {
    /// Every node, workload and pod, and then every change of them, for ever.
    pub fn watch_workloads(&self) -> BoxStream<'static, WorkloadUpdate> {
        let kinds = WATCHED.map(|(api_version, kind)| Kind::built_in(api_version, kind));
        let mut tracker = WorkloadTracker::default();
        self.watch_kinds(kinds.into())
            .flat_map(move |update| stream::iter(tracker.handle(update)))
            .boxed()
    }
}

/// Remembers what has been reported, so that only changes are.
#[derive(Default)]
struct WorkloadTracker {
    has_listed: bool,
    workloads: BTreeMap<Arc<WorkloadName>, Workload>,
    /// The workload of each pod, by the pod's uid. A pod keeps it even when it is orphaned.
    owners: BTreeMap<String, Arc<WorkloadName>>,
    /// Whether each node is Ready.
    nodes: BTreeMap<Name, bool>,
    updates: Vec<WorkloadUpdate>,
}

#[derive(Default)]
struct Workload {
    target: Option<WorkloadTarget>,
    /// Only a Deployment has ReplicaSets.
    newest_replica_set: ReplicaSet,
    /// The pods, by uid.
    pods: BTreeMap<String, PodState>,
}

#[derive(Clone, Copy, Default)]
struct ReplicaSet {
    /// Its annotation `deployment.kubernetes.io/revision`.
    number: u64,
    /// The revision of its pod template.
    revision: u32,
}

#[derive(Clone, Copy, PartialEq)]
struct PodState {
    status: PodStatus,
    ready: bool,
    revision: u32,
}

impl WorkloadTracker {
    fn handle(&mut self, update: WatchUpdate) -> Vec<WorkloadUpdate> {
        match update {
            WatchUpdate::Applied(object) => self.on_object(&object, Presence::Present),
            WatchUpdate::Deleted(object) => self.on_object(&object, Presence::Deleted),
            WatchUpdate::Interrupted(error) => {
                self.updates.push(WorkloadUpdate::Interrupted(error));
            }
            WatchUpdate::Current => {
                self.has_listed = true;
                self.updates.push(WorkloadUpdate::Current);
            }
        }
        std::mem::take(&mut self.updates)
    }

    fn emit(&mut self, change: Change) {
        self.updates.push(WorkloadUpdate::Change(change));
    }

    fn on_object(&mut self, object: &Value, presence: Presence) {
        match object["kind"].as_str().unwrap_or_default() {
            "Node" => self.on_node(object, presence),
            "Pod" if presence.exists() => self.on_pod(object),
            "Pod" => self.on_pod_deleted(object),
            "ReplicaSet" if presence.exists() => self.on_replica_set(object),
            "ReplicaSet" => {}
            kind => self.on_workload(kind, object, presence),
        }
    }

    fn on_node(&mut self, node: &Value, presence: Presence) {
        let name = Name::from(metadata(node, "name"));
        let ready = presence.exists() && has_condition(node, "Ready");
        if self.nodes.insert(name.clone(), ready) != Some(ready) {
            let name = name.clone();
            self.emit(Change::Node { name, ready });
        }
        if !presence.exists() {
            self.nodes.remove(&name);
            self.emit(Change::NodeDeleted { name });
        }
    }

    fn on_replica_set(&mut self, set: &Value) {
        let Some(("Deployment", owner)) = controller(set) else {
            return;
        };
        let number = set["metadata"]["annotations"]["deployment.kubernetes.io/revision"].as_str();
        let number = number.and_then(|number| number.parse().ok()).unwrap_or(0);
        let revision = revision_of(&set["metadata"]["labels"]["pod-template-hash"]);
        let name = workload_name(set, "Deployment", owner);
        let workload = self.workloads.entry(name.clone()).or_default();
        if number >= workload.newest_replica_set.number {
            workload.newest_replica_set = ReplicaSet { number, revision };
            let target = workload
                .target
                .map(|target| WorkloadTarget { revision, ..target });
            self.set_target(name, target);
        }
    }

    fn on_workload(&mut self, kind: &str, object: &Value, presence: Presence) {
        let name = workload_name(object, kind, metadata(object, "name"));
        let workload = self.workloads.entry(name.clone()).or_default();
        if !presence.exists() {
            workload.newest_replica_set = ReplicaSet::default();
            return self.set_target(name, None);
        }
        let annotations = &object["metadata"]["annotations"];
        let revision = match kind {
            "DaemonSet" => revision_of(&annotations["deprecated.daemonset.template.generation"]),
            "StatefulSet" => revision_of(&object["status"]["updateRevision"]),
            _ => workload.newest_replica_set.revision,
        };
        let pods = match kind {
            "DaemonSet" => &object["status"]["desiredNumberScheduled"],
            _ => &object["spec"]["replicas"],
        };
        let pods = pods.as_u64().unwrap_or(0) as u32;
        self.set_target(name, Some(WorkloadTarget { pods, revision }));
    }

    fn set_target(&mut self, name: Arc<WorkloadName>, target: Option<WorkloadTarget>) {
        let workload = self.workloads.entry(name.clone()).or_default();
        if workload.target != target {
            workload.target = target;
            self.emit(Change::Workload { name, target });
        }
    }

    fn on_pod(&mut self, pod: &Value) {
        let uid = metadata(pod, "uid");
        let owner = self
            .owners
            .entry(uid.to_owned())
            .or_insert_with(|| owner_of(pod))
            .clone();
        let workload = self.workloads.entry(owner.clone()).or_default();
        let status_before = workload.pods.get(uid).map(|state| state.status);
        // A pod's containers end, often with an error, just before it goes.
        if status_before == Some(PodStatus::Terminating) {
            return;
        }
        if status_before.is_none() && self.has_listed {
            self.set_pod_status(&owner, pod, PodStatus::Pending);
        }
        self.set_pod_status(&owner, pod, pod_status(pod));
    }

    fn on_pod_deleted(&mut self, pod: &Value) {
        let Some(owner) = self.owners.remove(metadata(pod, "uid")) else {
            return;
        };
        if !has_ended(pod) {
            self.set_pod_status(&owner, pod, PodStatus::Terminating);
        }
        self.set_pod_status(&owner, pod, PodStatus::Deleted);
        let workload = &self.workloads[&owner];
        if workload.pods.is_empty() && workload.target.is_none() {
            self.workloads.remove(&owner);
        }
    }

    /// Emits a change, unless the pod has been reported in this state last.
    fn set_pod_status(&mut self, owner: &Arc<WorkloadName>, pod: &Value, status: PodStatus) {
        let revision_label = match &*owner.kind {
            "DaemonSet" => "pod-template-generation",
            "StatefulSet" => "controller-revision-hash",
            _ => "pod-template-hash",
        };
        let can_be_ready = !matches!(
            status,
            PodStatus::Pending | PodStatus::Terminating | PodStatus::Deleted
        );
        let state = PodState {
            status,
            ready: can_be_ready && has_condition(pod, "Ready"),
            revision: revision_of(&pod["metadata"]["labels"][revision_label]),
        };
        let uid = metadata(pod, "uid");
        let pods = &mut self.workloads.entry(owner.clone()).or_default().pods;
        let has_changed = match status {
            PodStatus::Deleted => pods.remove(uid).is_some(),
            _ => pods.insert(uid.to_owned(), state) != Some(state),
        };
        if !has_changed {
            return;
        }
        let digests = pods.values().map(|pod| {
            let is_terminating = pod.status == PodStatus::Terminating;
            Digest::of(&(is_terminating, pod.ready, pod.revision))
        });
        let change = PodChange {
            of: owner.clone(),
            name: PodName::Given(metadata(pod, "name").into()),
            node: pod["spec"]["nodeName"].as_str().map(Name::from),
            status,
            ready: state.ready,
            revision: state.revision,
            ready_pods: pods.values().filter(|pod| pod.ready).count() as u32,
            pod_counts_digest: Digest::of_set(digests).0,
        };
        self.emit(Change::Pod(change));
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

/// The name of a workload in the namespace of `object`.
fn workload_name(object: &Value, kind: &str, name: &str) -> Arc<WorkloadName> {
    Arc::new(WorkloadName {
        namespace: metadata(object, "namespace").into(),
        workload: name.into(),
        kind: kind.into(),
    })
}

/// The timeline's number for the label or annotation by which a controller tells its pod templates apart.
fn revision_of(hash: &Value) -> u32 {
    hash.as_str().map_or(0, |hash| Digest::of(hash).0 as u32)
}
