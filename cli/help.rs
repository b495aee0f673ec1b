//! The examples that end each command's `--help`, and `fleet-twin completions`.

use clap::{Command, CommandFactory};
use clap_complete::Shell;
use fleet_twin_model::Diagnostic;
use fleet_twin_timeline::judge::Verdict;

use crate::args::Arguments;
use crate::output;

/// The examples of each command that has no `after_help` text of its own.
const EXAMPLES: &[(&str, &[&str])] = &[
    (
        "run",
        &[
            "run cilium-transition",
            "run scenario.yaml --seed 7 --trace run.jsonl",
            "run scenarios/ --format junit > report.xml",
            "run rollout-stalls --tui",
        ],
    ),
    (
        "replay",
        &[
            "run rollout-stalls --trace run.jsonl",
            "replay run.jsonl --paused",
        ],
    ),
    (
        "compare",
        &[
            "run cilium-transition --sveltos 1.9 --trace old.jsonl",
            "compare old.jsonl new.jsonl",
        ],
    ),
    ("list", &["list", "list | grep rollout"]),
    ("init", &["init", "init upgrade.yaml"]),
    (
        "render",
        &[
            "render -f manifests/ --cluster edge-1",
            "render -f manifests/ --cluster test --labels env=prod",
        ],
    ),
    (
        "get",
        &[
            "get clustersummaries rollout-stalls",
            "get pods --cluster edge-1 -f manifests/ -o yaml",
        ],
    ),
    (
        "show",
        &[
            "show addons cilium-transition",
            "show dryrun -f manifests/ --raw-diff",
        ],
    ),
    (
        "tree",
        &[
            "tree ClusterProfile/web rollout-stalls",
            "tree ConfigMap/default/settings -f manifests/",
        ],
    ),
    (
        "why",
        &[
            "why edge-1 rollout-stalls --step 3",
            "why prod/edge-1 -f fleet.json --release cilium",
            "why test --labels env=prod -f manifests/",
        ],
    ),
    (
        "lint",
        &[
            "lint manifests/ clusters.yaml",
            "lint manifests/ --strict --ignore cni-uninstall",
            "lint manifests/ --format sarif > lint.sarif",
        ],
    ),
    (
        "snapshot",
        &["snapshot --management management.yaml --output fleet.json"],
    ),
    ("watch", &["watch --management management.yaml"]),
    ("schema", &["schema > scenario.schema.json"]),
    (
        "completions",
        &[
            "completions bash > ~/.local/share/bash-completion/completions/fleet-twin",
            "completions zsh > ~/.zfunc/_fleet-twin",
            "completions fish > ~/.config/fish/completions/fleet-twin.fish",
        ],
    ),
];

/// The command line, with its examples.
pub fn command() -> Command {
    Arguments::command().mut_subcommands(with_examples)
}

fn with_examples(command: Command) -> Command {
    let entry = EXAMPLES
        .iter()
        .find(|(name, _)| *name == command.get_name());
    match entry {
        Some((_, examples)) if command.get_after_help().is_none() => {
            let lines = examples.join("\n  fleet-twin ");
            command.after_help(format!("Examples:\n  fleet-twin {lines}"))
        }
        _ => command,
    }
}

pub fn completions(shell: Shell) -> Result<Verdict, Diagnostic> {
    // The generator panics if a write fails, as on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command(), "fleet-twin", &mut script);
    output::print(&String::from_utf8_lossy(&script))?;
    Ok(Verdict::Passed)
}
