//! Objects as `kubectl get -o json` prints them, with a status that follows the pods.
//!
//! They are built only when somebody looks, so that the event loop handles no JSON.

use serde_json::{Value, json};

use super::{PodView, WorkloadView};
use crate::api::{LiveObject, SecretVisibility, items};
use crate::pod::PodStatus;

/// A stored object, with the status that its controller would give it.
pub fn object(
    object: &LiveObject,
    workload: Option<&WorkloadView>,
    secrets: SecretVisibility,
) -> Value {
    let mut json = object.to_json(secrets);
    match (workload, &*object.manifest.key().kind) {
        (Some(workload), kind) => {
            let spec = &json["spec"];
            if kind != "DaemonSet" && spec.is_object() && spec["replicas"].is_null() {
                json["spec"]["replicas"] = 1.into();
            }
            json["status"] = workload_status(kind, object.generation, workload);
        }
        (None, "Namespace") => json["status"] = json!({"phase": "Active"}),
        (None, "CustomResourceDefinition") => {
            let conditions = [
                condition("NamesAccepted", true),
                condition("Established", true),
            ];
            json["status"] = json!({"conditions": conditions});
        }
        (None, _) => {}
    }
    json
}

/// The numbers from which a workload's status is made.
struct PodCounts {
    desired: usize,
    /// The pods that are not terminating.
    active: usize,
    ready: usize,
    /// The active pods of the newest revision.
    updated: usize,
}

fn workload_status(kind: &str, generation: u32, workload: &WorkloadView) -> Value {
    let revision = workload.target.map_or(0, |target| target.revision);
    let revisions = || workload.active_pods().map(|pod| pod.revision);
    let counts = PodCounts {
        desired: workload.target.map_or(0, |target| target.pods as usize),
        active: workload.active_pods().count(),
        ready: workload.ready_pods(),
        updated: revisions().filter(|other| *other == revision).count(),
    };
    let fields = match kind {
        "DaemonSet" => daemon_set_status(&counts),
        "StatefulSet" => {
            let old_revision = revisions().find(|other| *other != revision);
            stateful_set_status(&counts, old_revision.unwrap_or(revision), revision)
        }
        _ => deployment_status(&counts),
    };
    // The merge drops the fields that are null.
    let mut status = json!({"observedGeneration": generation});
    json_patch::merge(&mut status, &fields);
    status
}

/// The API leaves out some counts when they are zero, and scripts that forget this fail there too.
fn omit_zero(count: usize) -> Option<usize> {
    (count > 0).then_some(count)
}

fn daemon_set_status(counts: &PodCounts) -> Value {
    json!({
        "desiredNumberScheduled": counts.desired,
        "currentNumberScheduled": counts.active,
        "numberMisscheduled": 0,
        "numberReady": counts.ready,
        "numberAvailable": omit_zero(counts.ready),
        "numberUnavailable": omit_zero(counts.desired.saturating_sub(counts.ready)),
        "updatedNumberScheduled": omit_zero(counts.updated),
    })
}

fn stateful_set_status(counts: &PodCounts, current_revision: u32, update_revision: u32) -> Value {
    let outdated = counts.active - counts.updated;
    let current = if outdated == 0 {
        counts.active
    } else {
        outdated
    };
    json!({
        "replicas": counts.active,
        "readyReplicas": omit_zero(counts.ready),
        "availableReplicas": counts.ready,
        "updatedReplicas": omit_zero(counts.updated),
        "currentReplicas": omit_zero(current),
        "currentRevision": format!("{current_revision:x}"),
        "updateRevision": format!("{update_revision:x}"),
    })
}

fn deployment_status(counts: &PodCounts) -> Value {
    let desired = counts.desired;
    let is_complete =
        counts.active == desired && counts.ready == desired && counts.updated == desired;
    let reason = if is_complete {
        "NewReplicaSetAvailable"
    } else {
        "ReplicaSetUpdated"
    };
    let mut progressing = condition("Progressing", true);
    progressing["reason"] = reason.into();
    let available = condition("Available", counts.ready >= desired - desired / 4);
    json!({
        "replicas": omit_zero(counts.active),
        "readyReplicas": omit_zero(counts.ready),
        "availableReplicas": omit_zero(counts.ready),
        "unavailableReplicas": omit_zero(counts.active.saturating_sub(counts.ready)),
        "updatedReplicas": omit_zero(counts.updated),
        "conditions": [available, progressing],
    })
}

/// A pod of the workload `owner`. Its spec is the workload's present template.
pub fn pod(owner: &LiveObject, pod: &PodView, secrets: SecretVisibility) -> Value {
    let masked = (secrets == SecretVisibility::Masked).then(|| owner.manifest.masked());
    let template = &masked.as_ref().unwrap_or(owner.manifest.body())["spec"]["template"];
    let mut json = json!({"apiVersion": "v1", "kind": "Pod", "spec": template["spec"]});
    let fields = json!({
        "metadata": {
            "name": pod.name,
            "namespace": owner.manifest.key().namespace,
            "labels": template["metadata"]["labels"],
        },
        "spec": {"nodeName": pod.node},
        "status": pod_status(pod, &template["spec"]["containers"]),
    });
    json_patch::merge(&mut json, &fields);
    json
}

fn pod_status(pod: &PodView, containers: &Value) -> Value {
    let waiting = || json!({"waiting": {"reason": pod.status}});
    let (phase, state) = match pod.status {
        PodStatus::Running | PodStatus::Terminating => ("Running", json!({"running": {}})),
        PodStatus::CrashLoopBackOff => ("Running", waiting()),
        PodStatus::ContainerCreating => ("Pending", waiting()),
        _ => ("Pending", json!({"waiting": {"reason": "PodInitializing"}})),
    };
    let container_status = |container: &Value| {
        json!({
            "name": container["name"],
            "ready": pod.ready,
            "restartCount": u8::from(pod.status == PodStatus::CrashLoopBackOff),
            "state": state,
        })
    };
    json!({
        "phase": phase,
        "reason": pod.status,
        "conditions": [
            condition("Ready", pod.ready),
            condition("ContainersReady", pod.ready),
            condition("PodScheduled", pod.node.is_some()),
        ],
        "containerStatuses": items(containers).map(container_status).collect::<Value>(),
    })
}

pub fn node(name: &str, ready: bool) -> Value {
    let labels = json!({"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"});
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels},
        "status": {"conditions": [condition("Ready", ready)]},
    })
}

fn condition(name: &str, holds: bool) -> Value {
    json!({"type": name, "status": if holds { "True" } else { "False" }})
}
