//! Every kind beside profiles does to real API servers what it does in a simulation, from creation to removal.

use serde_json::Value;

use super::{Helm, binding_arguments, describe};
use crate::control_plane::{ControlPlane, ControlPlanes};
use crate::program::{Folder, Played};

/// The scenarios in `controllers/`, each with its clusters and the control plane of the first.
const SCENARIOS: [(&str, &[&str], usize); 4] = [
    // It deletes a namespace, and another run that ended meanwhile on that cluster would have no verdict.
    ("agent", &["edge"], 2),
    ("clusters", &["primary", "standby"], 0),
    // It removes the CNI, which would fail any other run on that cluster.
    ("eks", &["retail/shop"], 3),
    ("management", &["dev", "edge"], 0),
];

/// The scenarios mostly wait, and write different objects. So they run side by side and share clusters, and they settle
/// only at the end, since that waits for the others' pods.
pub fn every_kind_works_as_simulated() {
    let planes = ControlPlanes::start(&[1, 0, 1, 1]);
    planes[3].apply(include_str!("controllers/files/aws-node.yaml"));
    std::thread::scope(|scope| {
        for (name, clusters, first) in SCENARIOS {
            let arguments = binding_arguments(clusters, &planes[first..], &[]);
            scope.spawn(move || play(name, &arguments));
        }
    });
    assert_left_clean(&planes);
}

fn play(name: &str, arguments: &[String]) {
    let scenario = format!(
        "{}/tests/real/backend/controllers/{name}.yaml",
        env!("CARGO_MANIFEST_DIR")
    );
    let folder = Folder::with(&[]);
    folder.use_helm(Helm::Four);
    let simulated = folder
        .start(&scenario, &["--backend=sim", "--seed=1"])
        .exits(0);
    let real = folder.start(&scenario, arguments).exits(0);
    assert_eq!(
        actions(&real),
        actions(&simulated),
        "{}",
        real.output.stdout
    );
    let logs = |played: &Played| played.output.stderr.contains("component=AddonManager");
    assert_eq!(
        (logs(&real), logs(&simulated)),
        (name == "management", name == "management")
    );
}

/// What was done to each cluster, and what the controllers decided. Kinds run at once, so the order is left out.
fn actions(played: &Played) -> Vec<String> {
    // A run also sees the releases of the others.
    let is_own = |event: &&Value| {
        played
            .events("owner")
            .any(|owner| owner["release"] == event["release"])
    };
    let events = played
        .events("helm")
        .filter(is_own)
        .chain(played.events("object"))
        .chain(played.events("controller"));
    let mut actions: Vec<_> = events
        .map(|event| format!("{} {}", event["cluster"], describe(event)))
        .collect();
    actions.sort();
    assert!(!actions.is_empty());
    actions
}

/// Asks the API servers themselves, and not the runs' timelines.
fn assert_left_clean(planes: &[ControlPlane]) {
    for plane in planes {
        let kinds =
            "configmaps,deployments,networkpolicies,roles,rolebindings,serviceaccounts,secrets";
        for label in [
            "projectsveltos.io/reason",
            "projectsveltos.io/role-request",
            "owner=helm",
        ] {
            assert_eq!(
                plane.kubectl(&[
                    "get",
                    kinds,
                    "--all-namespaces",
                    "--output=name",
                    "--selector",
                    label
                ]),
                ""
            );
        }
    }
    assert_eq!(
        planes[3].get("apps/v1", "DaemonSet", "kube-system", "aws-node"),
        None
    );
}
