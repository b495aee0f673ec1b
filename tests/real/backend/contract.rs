//! The contract between the engine and every backend: the scenarios in `contract/`, which between them use
//! every operation.

use std::path::PathBuf;

use super::{Helm, binding_arguments, passes_as_simulated};
use crate::control_plane::ControlPlanes;
use crate::fixtures::files_in;
use crate::program::Folder;

/// This comes from a Secret in `contract/releases.yaml`.
const PASSWORD: &str = "correct-horse-battery";

fn suite() -> Vec<PathBuf> {
    files_in("tests/real/backend/contract")
}

pub fn the_simulation_keeps_it() {
    for scenario in suite() {
        Folder::with(&[])
            .run(&["run", scenario.to_str().unwrap()])
            .exits(0);
    }
}

/// The scenarios mostly wait, so they run side by side, each on a cluster of its own.
pub fn real_clusters_keep_it(helm: Helm) {
    let mut scenarios = suite();
    scenarios.retain(|scenario| matches!(helm, Helm::Four) || !scenario.ends_with("objects.yaml"));
    let planes = ControlPlanes::start(&vec![1; scenarios.len()]);
    std::thread::scope(|scope| {
        for (scenario, plane) in scenarios.iter().zip(planes.chunks(1)) {
            let arguments = binding_arguments(&["edge"], plane, &[]);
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
