//! Kubernetes-shaped objects with a status that follows the pods, built when somebody looks.

use fleet_twin_model::Name;
use fleet_twin_model::api::{LiveObject, Secrets, items};
use fleet_twin_model::pod::PodStatus;
use serde_json::{Value, json};

use super::{ClusterView, PodView, WorkloadView};

impl ClusterView {
    /// The objects of a kind, pods and nodes included, with their status.
    pub fn shaped_objects(
        &self,
        kind: &str,
        namespace: &Option<Name>,
        secrets: Secrets,
    ) -> Vec<Value> {
        let in_namespace = |object: &&LiveObject| {
            namespace
                .as_ref()
                .is_none_or(|namespace| object.manifest.key().namespace == *namespace)
        };
        let workload = |object: &LiveObject| self.workload_of(object.manifest.key());
        let stored = self
            .objects_of(kind)
            .filter(in_namespace)
            .map(|stored| object(stored, workload(stored), secrets));
        let owners = self
            .objects
            .values()
            .filter(|_| kind == "Pod")
            .filter(in_namespace);
        let pods = owners.flat_map(|owner| {
            workload(owner)
                .into_iter()
                .flat_map(|view| &view.pods)
                .map(move |view| pod(owner, view, secrets))
        });
        let nodes = self
            .nodes
            .iter()
            .filter(|_| kind == "Node")
            .map(|view| node(&view.name, view.ready));
        stored.chain(pods).chain(nodes).collect()
    }
}

/// A stored object, with the status that its controller would give it.
pub fn object(object: &LiveObject, workload: Option<&WorkloadView>, secrets: Secrets) -> Value {
    let mut json = object.to_json(secrets);
    let status = match (workload, &*object.manifest.key().kind) {
        (Some(workload), kind) => workload_status(kind, object.generation, workload),
        (None, "Namespace") => json!({"phase": "Active"}),
        (None, "CustomResourceDefinition") => {
            json!({"conditions": [condition("NamesAccepted", true), condition("Established", true)]})
        }
        _ => return json,
    };
    if workload.is_some()
        && json["kind"] != "DaemonSet"
        && json["spec"].is_object()
        && json["spec"]["replicas"].is_null()
    {
        json["spec"]["replicas"] = 1.into();
    }
    json["status"] = status;
    json
}

fn workload_status(kind: &str, generation: u32, workload: &WorkloadView) -> Value {
    let (wanted, revision) = workload
        .target
        .map_or((0, 0), |target| (target.pods as usize, target.revision));
    let live = || {
        workload
            .pods
            .iter()
            .filter(|pod| pod.status != PodStatus::Terminating)
    };
    let (pods, ready, updated) = (
        live().count(),
        workload.ready_pods(),
        live().filter(|pod| pod.revision == revision).count(),
    );
    // The API leaves out some counts when they are zero, and scripts that forget this fail there too.
    let counted = |count: usize| (count > 0).then_some(count);
    let mut status = json!({"observedGeneration": generation});
    let fields = match kind {
        "DaemonSet" => json!({
            "desiredNumberScheduled": wanted,
            "currentNumberScheduled": pods,
            "numberMisscheduled": 0,
            "numberReady": ready,
            "numberAvailable": counted(ready),
            "numberUnavailable": counted(wanted.saturating_sub(ready)),
            "updatedNumberScheduled": counted(updated),
        }),
        "StatefulSet" => json!({
            "replicas": pods,
            "readyReplicas": counted(ready),
            "availableReplicas": ready,
            "updatedReplicas": counted(updated),
            "currentReplicas": counted(if updated == pods { pods } else { pods - updated }),
            "currentRevision": format!("{:x}", live().map(|pod| pod.revision).find(|old| *old != revision).unwrap_or(revision)),
            "updateRevision": format!("{revision:x}"),
        }),
        _ => {
            let complete = (pods, ready, updated) == (wanted, wanted, wanted);
            let mut progressing = condition("Progressing", true);
            progressing["reason"] = if complete {
                "NewReplicaSetAvailable"
            } else {
                "ReplicaSetUpdated"
            }
            .into();
            json!({
                "replicas": counted(pods),
                "readyReplicas": counted(ready),
                "availableReplicas": counted(ready),
                "unavailableReplicas": counted(pods.saturating_sub(ready)),
                "updatedReplicas": counted(updated),
                "conditions": [condition("Available", ready >= wanted - wanted / 4), progressing],
            })
        }
    };
    json_patch::merge(&mut status, &fields);
    status
}

/// A pod of the workload `owner`. Its spec is the workload's present template.
pub fn pod(owner: &LiveObject, pod: &PodView, secrets: Secrets) -> Value {
    let masked = (secrets == Secrets::Masked).then(|| owner.manifest.masked());
    let template = &masked.as_ref().unwrap_or(owner.manifest.body())["spec"]["template"];
    let state = match pod.status {
        PodStatus::Running | PodStatus::Terminating => json!({"running": {}}),
        PodStatus::CrashLoopBackOff | PodStatus::ContainerCreating => {
            json!({"waiting": {"reason": pod.status}})
        }
        _ => json!({"waiting": {"reason": "PodInitializing"}}),
    };
    let crashes = pod.status == PodStatus::CrashLoopBackOff;
    let containers = items(&template["spec"]["containers"])
        .map(|container| json!({"name": container["name"], "ready": pod.ready, "restartCount": u8::from(crashes), "state": state}));
    let started = crashes || state["running"].is_object();
    let mut json = json!({"apiVersion": "v1", "kind": "Pod", "spec": template["spec"]});
    let fields = json!({
        "metadata": {"name": pod.name, "namespace": owner.manifest.key().namespace, "labels": template["metadata"]["labels"]},
        "spec": {"nodeName": pod.node},
        "status": {
            "phase": if started { "Running" } else { "Pending" },
            "reason": pod.status,
            "conditions": [condition("Ready", pod.ready), condition("ContainersReady", pod.ready), condition("PodScheduled", pod.node.is_some())],
            "containerStatuses": containers.collect::<Value>(),
        },
    });
    json_patch::merge(&mut json, &fields);
    json
}

pub fn node(name: &str, ready: bool) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}},
        "status": {"conditions": [condition("Ready", ready)]},
    })
}

fn condition(name: &str, holds: bool) -> Value {
    json!({"type": name, "status": if holds { "True" } else { "False" }})
}
