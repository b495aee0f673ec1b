//! Every kind beside profiles does to real API servers what it does in a simulation, from creation to removal.

use serde_json::Value;

use super::{Helm, bound, in_words};
use crate::control_plane::{ControlPlane, ControlPlanes};
use crate::program::{Folder, Played};

/// The scenarios in `controllers/`, each with its clusters.
const SCENARIOS: [(&str, &[&str]); 4] = [
    ("agent", &["edge"]),
    ("clusters", &["primary", "standby"]),
    ("eks", &["retail/shop"]),
    ("management", &["dev", "edge"]),
];

/// They mostly wait, and write different objects. So they run side by side on the same two clusters, and none uses
/// `settle`, which would wait for the others' pods.
#[test]
#[ignore = "needs a control plane and helm"]
fn every_kind_works_as_simulated() {
    let planes = ControlPlanes::start(&[1, 0]);
    planes[0].apply(include_str!("controllers/files/aws-node.yaml"));
    std::thread::scope(|scope| {
        for (name, clusters) in SCENARIOS {
            let arguments = bound(clusters, &planes, &[]);
            scope.spawn(move || play(name, &arguments));
        }
    });
    is_left_clean(&planes[0], &planes[1]);
}

fn play(name: &str, arguments: &[String]) {
    let scenario = format!("{}/tests/real/backend/controllers/{name}.yaml", env!("CARGO_MANIFEST_DIR"));
    let folder = Folder::with(&[]);
    folder.use_helm(Helm::Four);
    let simulated = folder.start(&scenario, &["--backend=sim"]).exits(0);
    let real = folder.start(&scenario, arguments).exits(0);
    assert_eq!(deeds(&real), deeds(&simulated), "{}", real.output.stdout);
    let logs = |played: &Played| played.output.stderr.contains("component=AddonManager");
    assert_eq!((logs(&real), logs(&simulated)), (name == "management", name == "management"));
}

/// What was done to each cluster, and what the controllers decided. Kinds run at once, so the order is left out.
fn deeds(played: &Played) -> Vec<String> {
    // A run also sees the releases of the others.
    let is_own = |event: &&Value| played.events("owner").any(|owner| owner["release"] == event["release"]);
    let events = played
        .events("helm")
        .filter(is_own)
        .chain(played.events("object"))
        .chain(played.events("controller"));
    let mut deeds: Vec<_> = events.map(|event| format!("{} {}", event["cluster"], in_words(event))).collect();
    deeds.sort();
    assert!(!deeds.is_empty());
    deeds
}

/// Asks the API servers themselves, and not the runs' timelines.
fn is_left_clean(first: &ControlPlane, second: &ControlPlane) {
    for plane in [first, second] {
        let kinds = "configmaps,deployments,networkpolicies,roles,rolebindings,serviceaccounts,secrets";
        for label in ["projectsveltos.io/reason", "projectsveltos.io/role-request", "owner=helm"] {
            assert_eq!(
                plane.kubectl(&["get", kinds, "--all-namespaces", "--output=name", "--selector", label]),
                ""
            );
        }
    }
    assert_eq!(first.get("apps/v1", "DaemonSet", "kube-system", "aws-node"), None);
}
