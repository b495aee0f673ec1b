//! Calls and watches, against a real API server.

use std::time::Duration;

use fleet_twin_model::event::Change;
use fleet_twin_real::cluster::{
    ApplyOptions, Error, Kind, Scope, WorkloadUpdate, metadata, pod_status,
};
use futures::StreamExt;
use futures::stream::BoxStream;
use serde_json::{Value, json};

use crate::control_plane::{ControlPlane, ControlPlanes, block_on};

pub fn calls_and_watches_work_on_a_real_api_server() {
    let mut planes = ControlPlanes::start(&[2]);
    a_new_kind_can_be_used_at_once(&planes[0]);
    pod_statuses_are_kubectls(&planes[0]);
    a_watch_reports_each_pod_once_across_a_restart(&mut planes[0]);
}

fn apply(plane: &ControlPlane, object: &Value) -> Result<Value, Error> {
    block_on(plane.cluster.apply(object, ApplyOptions::default()))
}

fn a_new_kind_can_be_used_at_once(plane: &ControlPlane) {
    let goose = json!({"apiVersion": "farm.test/v1", "kind": "Goose", "metadata": {"name": "g", "namespace": "pond"}});
    assert!(matches!(apply(plane, &goose), Err(Error::NotServed { .. })));
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "geese.farm.test"},
        "spec": {"group": "farm.test", "scope": "Namespaced", "names": {"kind": "Goose", "plural": "geese"}, "versions": [version]},
    });
    apply(plane, &definition).unwrap();
    apply(plane, &goose).unwrap();
    let kind = block_on(plane.cluster.kind_in_group("farm.test", "Goose")).unwrap();
    let deletions = [(); 2].map(|()| block_on(plane.cluster.delete(&kind, "pond", "g")).unwrap());
    assert_eq!(deletions, [true, false]);
}

fn pod_statuses_are_kubectls(plane: &ControlPlane) {
    let container = |name: &str, state: &Value| json!({"name": name, "image": "x", "imageID": "", "restartCount": 0, "ready": state["running"].is_object(), "state": state});
    let waits = |reason: &str| json!({"waiting": {"reason": reason}});
    let ended = |reason: &str, code: u8, signal: u8| json!({"terminated": {"reason": reason, "exitCode": code, "signal": signal}});
    let runs = json!({"running": {}});
    let done = ended("Completed", 0, 0);
    let pairs = [
        (waits("ContainerCreating"), waits("ErrImagePull")),
        (runs.clone(), waits("CrashLoopBackOff")),
        (ended("OOMKilled", 137, 0), runs.clone()),
        (ended("", 2, 0), runs.clone()),
        (ended("", 1, 9), runs.clone()),
        (done.clone(), runs.clone()),
        (done.clone(), ended("Error", 1, 0)),
        (done.clone(), waits("PodInitializing")),
        (done.clone(), done.clone()),
    ];
    let statuses = pairs.iter().flat_map(|(a, b)| {
        let of = |field: &str, names: [&str; 2]| json!({"phase": "Running", field: [container(names[0], a), container(names[1], b)]});
        [of("containerStatuses", ["a", "b"]), of("initContainerStatuses", ["i", "j"])]
    });
    let pods = Kind::built_in("v1", "Pod");
    let others = [
        json!({"phase": "Failed", "reason": "Evicted"}),
        json!({"phase": "Pending"}),
    ];
    for (index, status) in statuses.chain(others).enumerate() {
        let named = |names: [&str; 2]| names.map(|name| json!({"name": name, "image": "x"}));
        let spec = json!({"schedulerName": "none", "containers": named(["a", "b"]), "initContainers": named(["i", "j"])});
        let name = format!("p{index:02}");
        apply(
            plane,
            &json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}),
        )
        .unwrap();
        block_on(plane.cluster.merge_status(&pods, "default", &name, &status)).unwrap();
    }
    let listed = block_on(plane.cluster.list(&pods, &Scope::default())).unwrap();
    let ours: Vec<String> = listed
        .iter()
        .map(|pod| format!("{} {}", metadata(pod, "name"), pod_status(pod)))
        .collect();
    let table = plane.kubectl(&["get", "pods", "--no-headers"]);
    let theirs = table.lines().map(|line| {
        line.split_whitespace()
            .step_by(2)
            .take(2)
            .collect::<Vec<_>>()
            .join(" ")
    });
    assert_eq!(ours, theirs.collect::<Vec<_>>());
    assert_eq!(ours.len(), 20);
}

fn a_watch_reports_each_pod_once_across_a_restart(plane: &mut ControlPlane) {
    let web = |image: &str| {
        let labels = json!({"app": "web"});
        let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "web", "image": image}]}});
        let spec =
            json!({"replicas": 2, "selector": {"matchLabels": labels}, "template": template});
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec})
    };
    let mut watch = plane.cluster.watch_workloads();
    let first = changes_until(&mut watch, |update| {
        matches!(update, WorkloadUpdate::Current)
    });
    assert_eq!(
        first
            .iter()
            .filter(|change| matches!(change, Change::Node { ready: true, .. }))
            .count(),
        2
    );
    apply(plane, &web("web:1")).unwrap();
    let mut changes = changes_until(
        &mut watch,
        |update| matches!(update, WorkloadUpdate::Change(Change::Pod(pod)) if pod.ready_pods == 2),
    );
    plane.stop_api_server();
    changes.extend(changes_until(&mut watch, |update| {
        matches!(update, WorkloadUpdate::Interrupted(_))
    }));
    plane.start_api_server();
    changes.extend(changes_until(&mut watch, |update| {
        matches!(update, WorkloadUpdate::Current)
    }));
    apply(plane, &web("web:2")).unwrap();
    for _ in 0..2 {
        changes.extend(changes_until(
            &mut watch,
            |update| matches!(update, WorkloadUpdate::Change(Change::Pod(pod)) if pod.status.to_string() == "Deleted"),
        ));
    }
    let pods: Vec<_> = changes
        .iter()
        .filter_map(|change| {
            if let Change::Pod(pod) = change {
                Some(pod)
            } else {
                None
            }
        })
        .collect();
    let counts = ["Pending", "Running", "Terminating", "Deleted"].map(|status| {
        pods.iter()
            .filter(|pod| pod.status.to_string() == status && pod.of.workload == "web")
            .count()
    });
    assert_eq!(counts, [4, 4, 2, 2]);
    let target = changes.iter().rev().find_map(|change| {
        if let Change::Workload { target, .. } = change {
            *target
        } else {
            None
        }
    });
    assert_eq!(
        target.map(|target| target.revision),
        pods.iter().rfind(|pod| pod.ready).map(|pod| pod.revision)
    );
}

/// The changes up to and including the first update that is awaited.
fn changes_until(
    watch: &mut BoxStream<'static, WorkloadUpdate>,
    is_awaited: impl Fn(&WorkloadUpdate) -> bool,
) -> Vec<Change> {
    let mut changes = Vec::new();
    loop {
        let update =
            block_on(async { tokio::time::timeout(Duration::from_secs(240), watch.next()).await })
                .unwrap()
                .unwrap();
        if let WorkloadUpdate::Change(change) = &update {
            changes.push(change.clone());
        }
        if is_awaited(&update) {
            return changes;
        }
    }
}
