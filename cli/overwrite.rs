//! Checks, before anything is written, that `run` and `snapshot` would destroy no file.

use std::path::{Path, PathBuf};

use fleet_twin_input::output_files::{OutputFile, OutputKind};
use fleet_twin_input::scenario::Scenario;
use fleet_twin_model::Diagnostic;

use crate::run_arguments::RunArguments;

/// Checks `--trace` and `--state`. Kubeconfigs and the other files of a real backend are protected too, because
/// none of them looks like an earlier output.
pub fn check_run(scenario: &Scenario, arguments: &RunArguments) -> Result<(), Diagnostic> {
    let inputs = scenario.inputs();
    let mut checked: Vec<OutputFile> = Vec::new();
    for (option, path) in [("--trace", &arguments.trace), ("--state", &arguments.state)] {
        let Some(path) = path else { continue };
        let output = OutputFile {
            option,
            path,
            kind: OutputKind::Recording,
        };
        output.check(&inputs)?;
        for earlier in &checked {
            output.check_differs_from(earlier)?;
        }
        checked.push(output);
    }
    Ok(())
}

pub fn check_snapshot(path: &Path, kubeconfig: &Path) -> Result<(), Diagnostic> {
    OutputFile {
        option: "--output",
        path,
        kind: OutputKind::Snapshot,
    }
    .check(&[PathBuf::from(kubeconfig)])
}
