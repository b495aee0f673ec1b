//! Observing a management cluster.

mod capi;
pub mod real_sveltos;
mod run;
mod snapshot;
mod watch;

use fleet_twin_model::api::kinds::{CONFIG_GROUP, LIB_GROUP, is_cluster_scoped, plural};
use fleet_twin_real::cluster::ApplyOptions;
use serde_json::{Value, json};

use crate::control_plane::{ControlPlane, ControlPlanes, block_on};

/// One test, because control planes are slow to start. Each part leaves nothing that disturbs the next.
pub fn a_management_cluster_is_played_to_exported_and_watched() {
    let mut planes = ControlPlanes::start(&[0, 2]);
    snapshot::a_cluster_without_sveltos_is_refused(&planes[0]);
    define_kinds(&planes[0]);
    run::nothing_is_written_without_consent_or_a_controller(&planes);
    run::a_signal_ends_the_run_in_good_order(&planes);
    run::the_trace_equals_the_simulations(&planes);
    snapshot::a_snapshot_loads_and_holds_no_secret(&planes[0]);
    watch::a_watch_follows_summaries_and_pods_through_an_outage(&mut planes);
    capi::create(&planes[0], &planes[1]);
    capi::the_cluster_is_exported_and_watched(&planes);
    capi::a_run_sets_its_labels_and_no_more(&planes[0]);
}

/// Sveltos's kinds, with no schema. The tests play its controller.
fn define_kinds(plane: &ControlPlane) {
    let config = ["ClusterProfile", "Profile", "ClusterSummary"].map(|kind| (CONFIG_GROUP, kind));
    for (group, kind) in config.into_iter().chain([(LIB_GROUP, "SveltosCluster")]) {
        define_kind(plane, group, "v1beta1", kind);
    }
}

fn define_kind(plane: &ControlPlane, group: &str, version: &str, kind: &str) {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    // Cluster API finds a provider's version by this label.
    let labels = json!({"cluster.x-k8s.io/v1beta2": version});
    let version = json!({"name": version, "served": true, "storage": true, "subresources": {"status": {}}, "schema": schema});
    let scope = if is_cluster_scoped(group, kind, true) {
        "Cluster"
    } else {
        "Namespaced"
    };
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{group}", plural(kind)), "labels": labels},
        "spec": {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural(kind)}, "versions": [version]},
    });
    put(plane, &definition);
}

/// Applies an object as somebody other than the program, and then its status.
fn put(plane: &ControlPlane, object: &Value) {
    block_on(async {
        plane
            .cluster
            .apply(
                object,
                ApplyOptions {
                    manager: "test",
                    ..ApplyOptions::default()
                },
            )
            .await?;
        let Some(status) = object.get("status") else {
            return Ok(Value::Null);
        };
        let text = |pointer| {
            object
                .pointer(pointer)
                .and_then(Value::as_str)
                .unwrap_or_default()
        };
        let kind = plane
            .cluster
            .kind(text("/apiVersion"), text("/kind"))
            .await?;
        plane
            .cluster
            .merge_status(
                &kind,
                text("/metadata/namespace"),
                text("/metadata/name"),
                status,
            )
            .await
    })
    .unwrap();
}

pub fn cluster(name: &str, labels: &Value) -> Value {
    let metadata = json!({"name": name, "namespace": "default", "labels": labels});
    json!({"apiVersion": format!("{LIB_GROUP}/v1beta1"), "kind": "SveltosCluster", "metadata": metadata, "status": {"ready": true}})
}

pub fn profile(name: &str, spec: &Value) -> Value {
    json!({"apiVersion": format!("{CONFIG_GROUP}/v1beta1"), "kind": "ClusterProfile", "metadata": {"name": name}, "spec": spec})
}

pub fn summary(profile: &str, cluster: &str, spec: &Value, status: &Value) -> Value {
    let labels = json!({"projectsveltos.io/cluster-profile-name": profile});
    json!({
        "apiVersion": format!("{CONFIG_GROUP}/v1beta1"),
        "kind": "ClusterSummary",
        "metadata": {"name": format!("{profile}-sveltos-{cluster}"), "namespace": "default", "labels": labels},
        "spec": {"clusterNamespace": "default", "clusterName": cluster, "clusterType": "Sveltos", "clusterProfileSpec": spec},
        "status": status,
    })
}

/// The `helmCharts` of release apps/`name`.
pub fn charts(name: &str, version: &str) -> Value {
    json!([{
        "repositoryURL": "https://charts.example.test",
        "repositoryName": "demo",
        "chartName": format!("demo/{name}"),
        "chartVersion": version,
        "releaseName": name,
        "releaseNamespace": "apps",
    }])
}

/// The status of a summary that manages release apps/`name`.
pub fn managing(name: &str, version: &str, status: &str) -> Value {
    let release = json!({"releaseName": name, "releaseNamespace": "apps", "status": "Managing", "chartVersion": version});
    json!({"featureSummaries": [{"featureID": "Helm", "status": status}], "helmReleaseSummaries": [release]})
}

/// Gives the user `guest` exactly the role of this name that the manual lists.
fn grant(plane: &ControlPlane, role: &str) {
    let manual = include_str!("../../../docs/live-sveltos.md");
    let mut blocks = manual
        .split("```yaml\n")
        .skip(1)
        .filter_map(|block| Some(block.split_once("```")?.0));
    plane.apply(
        blocks
            .find(|block| block.contains(&format!("{{name: {role}}}")))
            .unwrap(),
    );
    plane.kubectl(&[
        "delete",
        "clusterrolebinding",
        "guest",
        "--ignore-not-found",
    ]);
    plane.kubectl(&[
        "create",
        "clusterrolebinding",
        "guest",
        "--user=guest",
        "--clusterrole",
        role,
    ]);
}
