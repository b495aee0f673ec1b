use fleet_twin_tui::playback::{Recording, tell};
use serde_json::json;

use super::*;
use crate::cluster::Presence::{Gone, There};

const CONFIG: &str = "config.projectsveltos.io/v1beta1";

fn summary(profile: &str, cluster: &str, status: &Value) -> Value {
    let owners = json!([{"kind": "ClusterProfile", "name": profile}]);
    let metadata = json!({"name": format!("{profile}-{cluster}"), "namespace": "a", "ownerReferences": owners});
    let spec = json!({"clusterName": cluster, "clusterProfileSpec": {"helmCharts": [{}]}});
    json!({"apiVersion": CONFIG, "kind": "ClusterSummary", "metadata": metadata, "spec": spec, "status": status})
}

fn helm(status: &str) -> Value {
    json!({"featureSummaries": [{"featureID": "Helm", "status": status}]})
}

fn told(mirror: &mut Mirror) -> Vec<String> {
    mirror
        .events(Time::ZERO)
        .filter_map(|event| tell(&event.change, &[]))
        .collect()
}

#[test]
fn the_later_of_two_managers_owns_a_release_until_it_goes() {
    let status = json!({"helmReleaseSummaries": [{"releaseNamespace": "n", "releaseName": "r", "status": "Managing"}]});
    let (mut mirror, old, new) = (
        Mirror::default(),
        summary("old", "x", &status),
        summary("new", "x", &status),
    );
    for (object, presence) in [
        (&old, There),
        (&new, There),
        (&old, There),
        (&new, Gone),
        (&old, Gone),
    ] {
        mirror.fold(object, presence);
    }
    let owners: Vec<String> = told(&mut mirror)
        .into_iter()
        .filter(|line| line.contains("manages"))
        .collect();
    assert_eq!(
        owners,
        [
            "old: now manages n/r",
            "new: now manages n/r",
            "old: now manages n/r",
            "no profile manages n/r"
        ]
    );
}

#[test]
fn a_blocked_summary_gives_its_dependencies_and_an_unheard_of_status_is_unknown() {
    let (mut mirror, mut status) = (Mirror::default(), helm("Blocked"));
    status["dependencies"] = "ClusterProfile q is a dependency".into();
    mirror.fold(&summary("p", "x", &status), There);
    assert_eq!(
        told(&mut mirror)[1],
        "p: Helm Blocked: ClusterProfile q is a dependency"
    );
    mirror.fold(&summary("p", "x", &helm("Pondering")), There);
    assert_eq!(
        told(&mut mirror),
        [
            "unknown: Sveltos reports the status Pondering",
            "p waits no longer"
        ]
    );
}

#[test]
fn a_rollout_that_is_joined_halfway_shows_its_progress() {
    let refs = |names: &[&str]| -> Value {
        names
            .iter()
            .map(|name| json!({"namespace": "a", "name": name}))
            .collect()
    };
    let status = json!({
        "matchingClusters": refs(&["w", "x", "y", "z"]),
        "updatedClusters": {"clusters": refs(&["w"])},
        "updatingClusters": {"clusters": refs(&["x"])},
    });
    let profile = json!({"apiVersion": CONFIG, "kind": "ClusterProfile", "metadata": {"name": "p"}, "spec": {"maxUpdate": "25%"}, "status": status});
    let (mut mirror, mut recording) = (Mirror::default(), Recording::new().unwrap());
    mirror.fold(&profile, There);
    for (cluster, status) in [
        ("w", "Provisioned"),
        ("x", "Provisioning"),
        ("y", "Provisioned"),
        ("z", "Provisioned"),
    ] {
        mirror.fold(&summary("p", cluster, &helm(status)), There);
    }
    mirror.join_rollouts();
    mirror
        .events(Time::ZERO)
        .for_each(|event| recording.push(event).unwrap());
    let progress = recording.scene().progress("p");
    assert_eq!(
        (progress.updated, progress.updating, progress.held),
        (1, 1, 2)
    );
    assert_eq!(mirror.updating().collect::<Vec<_>>(), [ClusterId(2)]);
}
