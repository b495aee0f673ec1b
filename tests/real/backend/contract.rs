//! What every backend owes the engine: the scenarios in `contract/`, which between them use every operation.

use std::path::PathBuf;

use rstest::rstest;

use super::{Helm, bound, passes_as_simulated};
use crate::control_plane::ControlPlanes;
use crate::fixtures::files_in;
use crate::program::Folder;

/// From a Secret in `contract/releases.yaml`.
const PASSWORD: &str = "correct-horse-battery";

fn suite() -> Vec<PathBuf> {
    files_in("tests/real/backend/contract")
}

#[test]
#[ignore = "needs helm and kustomize"]
fn the_simulation_keeps_it() {
    suite().iter().for_each(|scenario| {
        _ = Folder::with(&[])
            .run(&["run", scenario.to_str().unwrap()])
            .exits(0)
    });
}

/// The scenarios mostly wait, so they run side by side, each on a cluster of its own.
#[rstest]
#[ignore = "needs a control plane, helm, helm3 and kustomize"]
fn real_clusters_keep_it(#[values(Helm::Three, Helm::Four)] helm: Helm) {
    let mut scenarios = suite();
    scenarios.retain(|scenario| matches!(helm, Helm::Four) || !scenario.ends_with("objects.yaml"));
    let planes = ControlPlanes::start(&vec![1; scenarios.len()]);
    std::thread::scope(|scope| {
        for (scenario, plane) in scenarios.iter().zip(planes.chunks(1)) {
            let arguments = bound(&["edge"], plane, &[]);
            scope.spawn(move || {
                let folder = Folder::with(&[]);
                folder.use_helm(helm);
                passes_as_simulated(&folder, scenario.to_str().unwrap(), &arguments);
                for file in ["stdout", "stderr", "trace.jsonl", "state.json", "helm.log"] {
                    assert!(
                        !folder.read(file).contains(PASSWORD),
                        "{file} holds a secret"
                    );
                }
            });
        }
    });
}
