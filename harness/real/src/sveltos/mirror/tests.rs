use fleet_twin_explain::Scene;
use fleet_twin_model::api::Feature;
use fleet_twin_model::event::FeatureStatus;
use serde_json::json;

use super::*;
use crate::cluster::Presence::{Deleted, Present};

const CONFIG: &str = "config.projectsveltos.io/v1beta1";

fn summary(profile: &str, cluster: &str, status: &Value) -> Value {
    json!({
        "apiVersion": CONFIG,
        "kind": "ClusterSummary",
        "metadata": {
            "name": format!("{profile}-{cluster}"),
            "namespace": "a",
            "ownerReferences": [{"kind": "ClusterProfile", "name": profile}],
        },
        "spec": {"clusterName": cluster, "clusterProfileSpec": {"helmCharts": [{}]}},
        "status": status,
    })
}

fn helm(status: &str) -> Value {
    json!({"featureSummaries": [{"featureID": "Helm", "status": status}]})
}

fn take_changes(mirror: &mut Mirror) -> Vec<Change> {
    let events = mirror.take_events(Time::ZERO);
    events.map(|event| event.change).collect()
}

#[test]
fn the_later_of_two_managers_owns_a_release_until_it_goes() {
    let entry = json!({"releaseNamespace": "n", "releaseName": "r", "status": "Managing"});
    let status = json!({"helmReleaseSummaries": [entry]});
    let old = summary("old", "x", &status);
    let new = summary("new", "x", &status);
    let mut mirror = Mirror::default();
    mirror.observe(&old, Present);
    mirror.observe(&new, Present);
    mirror.observe(&old, Present);
    mirror.observe(&new, Deleted);
    mirror.observe(&old, Deleted);
    let changes = take_changes(&mut mirror);
    let mut owners = Vec::new();
    for change in &changes {
        if let Change::Owner { release, profile } = change {
            assert_eq!(*release, ReleaseKey::new("n", "r"));
            owners.push(profile.as_deref());
        }
    }
    assert_eq!(owners, [Some("old"), Some("new"), Some("old"), None]);
}

#[test]
fn a_blocked_summary_gives_its_dependencies_and_an_unheard_of_status_is_unknown() {
    let mut mirror = Mirror::default();
    let mut status = helm("Blocked");
    status["dependencies"] = "ClusterProfile q is a dependency".into();
    mirror.observe(&summary("p", "x", &status), Present);
    let changes = take_changes(&mut mirror);
    assert!(
        matches!(
            &changes[1],
            Change::Summary { profile, feature: Feature::Helm, status: FeatureStatus::Blocked, message, .. }
                if profile == "p" && message == "ClusterProfile q is a dependency"
        ),
        "{changes:?}"
    );

    mirror.observe(&summary("p", "x", &helm("Pondering")), Present);
    let changes = take_changes(&mut mirror);
    let [Change::Unknown { unknown, .. }, no_longer_waiting] = &changes[..] else {
        panic!("{changes:?}");
    };
    assert_eq!(unknown.cause, "Sveltos reports the status Pondering");
    assert_eq!(
        json!(no_longer_waiting),
        json!(Change::waiting("p".into(), None))
    );
}

#[test]
fn a_rollout_that_is_joined_halfway_shows_its_progress() {
    let references = |names: &[&str]| -> Value {
        names
            .iter()
            .map(|name| json!({"namespace": "a", "name": name}))
            .collect()
    };
    let profile = json!({
        "apiVersion": CONFIG,
        "kind": "ClusterProfile",
        "metadata": {"name": "p"},
        "spec": {"maxUpdate": "25%"},
        "status": {
            "matchingClusters": references(&["w", "x", "y", "z"]),
            "updatedClusters": {"clusters": references(&["w"])},
            "updatingClusters": {"clusters": references(&["x"])},
        },
    });
    let mut mirror = Mirror::default();
    mirror.observe(&profile, Present);
    for (cluster, status) in [
        ("w", "Provisioned"),
        ("x", "Provisioning"),
        ("y", "Provisioned"),
        ("z", "Provisioned"),
    ] {
        mirror.observe(&summary("p", cluster, &helm(status)), Present);
    }
    mirror.replay_rollouts();
    let mut scene = Scene::default();
    for event in mirror.take_events(Time::ZERO) {
        scene.fold(&event);
    }
    let progress = scene.progress("p");
    assert_eq!(
        (progress.updated, progress.updating, progress.held),
        (1, 1, 2)
    );
    let updating: Vec<_> = mirror.updating_clusters().collect();
    assert_eq!(updating, [ClusterId(2)]);
}
