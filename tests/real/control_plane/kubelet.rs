//! Plays the kubelet of the nodes `node-1`, `node-2`, ...
//!
//! A pod is ready at once, unless an image's name holds `broken` (ImagePullBackOff), `crash` (CrashLoopBackOff)
//! or `unready` (Running, but never ready, as also with a readiness check of `false`).
//! A pod that may not be restarted succeeds at once.

use fleet_twin_model::api::items;
use fleet_twin_real::cluster::{ApplyOptions, Cluster, Kind, Scope, WatchUpdate, metadata};
use futures::StreamExt;
use kube::api::{DeleteParams, Preconditions};
use serde_json::{Value, json};

use super::{RUNTIME, block_on};

pub struct Kubelet(tokio::task::JoinHandle<()>);

impl Kubelet {
    pub fn start(cluster: &Cluster, nodes: usize) -> Self {
        for name in (1..=nodes).map(|number| format!("node-{number}")) {
            let labels = json!({"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"});
            let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}});
            block_on(cluster.apply(&node, ApplyOptions::default())).unwrap();
            let capacity = json!({"cpu": "64", "memory": "256Gi", "pods": "250"});
            let status = json!({"capacity": capacity, "allocatable": capacity, "conditions": [{"type": "Ready", "status": "True"}]});
            block_on(cluster.merge_status(&Kind::built_in("v1", "Node"), "", &name, &status))
                .unwrap();
        }
        let cluster = cluster.clone();
        Self(RUNTIME.spawn(async move {
            let mut pods = cluster.watch(Kind::built_in("v1", "Pod"), Scope::default());
            while let Some(update) = pods.next().await {
                let WatchUpdate::Applied(pod) = update else {
                    continue;
                };
                while sync_pod(&cluster, &pod)
                    .await
                    .is_err_and(|error| error.is_transient())
                {
                    tokio::time::sleep(std::time::Duration::from_millis(200)).await;
                }
            }
        }))
    }
}

impl Drop for Kubelet {
    fn drop(&mut self) {
        self.0.abort();
    }
}

async fn sync_pod(cluster: &Cluster, pod: &Value) -> Result<(), fleet_twin_real::cluster::Error> {
    let namespace = metadata(pod, "namespace");
    let name = metadata(pod, "name");
    if !metadata(pod, "deletionTimestamp").is_empty() {
        let this_pod = Preconditions {
            uid: Some(metadata(pod, "uid").into()),
            resource_version: None,
        };
        let at_once = DeleteParams::default()
            .grace_period(0)
            .preconditions(this_pod);
        let request = kube::core::Request::new(format!("/api/v1/namespaces/{namespace}/pods"))
            .delete(name, &at_once)?;
        cluster.call(cluster.client().request_text(request)).await?;
    } else if pod["spec"]["nodeName"].is_string() && pod["status"]["startTime"].is_null() {
        cluster
            .merge_status(&Kind::built_in("v1", "Pod"), namespace, name, &status(pod))
            .await?;
    }
    Ok(())
}

fn status(pod: &Value) -> Value {
    let containers = &pod["spec"]["containers"];
    let since = metadata(pod, "creationTimestamp");
    let has_image_with = |word| {
        items(containers).any(|container| container["image"].as_str().unwrap().contains(word))
    };
    let fails_readiness_probe = items(containers)
        .any(|container| container["readinessProbe"]["exec"]["command"][0] == "false");
    let (phase, state, ready) = if has_image_with("broken") {
        (
            "Pending",
            json!({"waiting": {"reason": "ImagePullBackOff"}}),
            false,
        )
    } else if has_image_with("crash") {
        (
            "Running",
            json!({"waiting": {"reason": "CrashLoopBackOff"}}),
            false,
        )
    } else if pod["spec"]["restartPolicy"] != "Always" {
        (
            "Succeeded",
            json!({"terminated": {"reason": "Completed", "exitCode": 0}}),
            false,
        )
    } else {
        (
            "Running",
            json!({"running": {"startedAt": since}}),
            !has_image_with("unready") && !fails_readiness_probe,
        )
    };
    let condition = |name, holds| json!({"type": name, "status": if holds { "True" } else { "False" }, "lastTransitionTime": since});
    let container = |spec: &Value| json!({"name": spec["name"], "image": spec["image"], "imageID": "", "ready": ready, "restartCount": 0, "state": state});
    json!({
        "phase": phase,
        "startTime": since,
        "podIP": "127.0.0.2",
        "conditions": [condition("PodScheduled", true), condition("ContainersReady", ready), condition("Ready", ready)],
        "containerStatuses": items(containers).map(container).collect::<Value>(),
    })
}
