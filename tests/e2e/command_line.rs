//! What holds for every command: help with examples that parse, completions, and a closed pipe.

use std::process::Stdio;

use rstest::rstest;

use crate::fixtures::{profile, sveltos_cluster, web};
use crate::manual::{assert_parses, invocations};
use crate::program::Folder;

/// A way to run each command that prints something, and needs no terminal and no real cluster.
const PRINTING: &[&str] = &[
    "--help",
    "--version",
    "run cilium-transition",
    "run cilium-transition --format json",
    "list",
    "init",
    "render --cluster edge-1 rollout-stalls",
    "get pods rollout-stalls",
    "show addons rollout-stalls",
    "tree ClusterProfile/web rollout-stalls",
    "why edge-1 rollout-stalls",
    "lint cilium-transition",
    "lint --rules",
    "plan --before old.yaml --after new.yaml --fleet cluster.yaml",
    "explore cilium-transition --seeds 2",
    "compare trace.jsonl trace.jsonl",
    "bench --clusters 2 --profiles 1",
    "schema",
    "completions bash",
];
/// The commands that need a terminal or a real cluster.
const OTHERS: &[&str] = &["replay", "watch", "snapshot"];

pub fn commands() -> Vec<String> {
    let help = Folder::with(&[]).run(&["--help"]).exits(0).stdout;
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    listed
        .filter_map(|line| line.split_whitespace().next())
        .filter(|name| *name != "help")
        .map(Into::into)
        .collect()
}

#[test]
fn every_command_ends_its_help_with_examples_that_parse() {
    let folder = Folder::with(&[]);
    let commands = commands();
    assert!(commands.len() > 10, "{commands:?}");
    for name in commands {
        let help = folder.run(&[&name, "--help"]).exits(0).stdout;
        let examples = invocations(
            help.split_once("\nExamples:\n")
                .map_or("", |(_, examples)| examples),
        );
        assert!(
            examples.iter().any(|arguments| arguments[0] == name),
            "{name} has no example:\n{help}"
        );
        for arguments in &examples {
            assert_parses(&folder, arguments);
        }
    }
    let help = folder.run(&["--help"]).stdout;
    let (_, examples) = help.split_once("\nExamples:\n").unwrap();
    for arguments in &invocations(examples) {
        assert_parses(&folder, arguments);
    }
}

#[test]
fn the_version_is_the_package_s() {
    let output = Folder::with(&[]).run(&["--version"]).exits(0).stdout;
    assert_eq!(
        output,
        concat!("fleet-twin ", env!("CARGO_PKG_VERSION"), "\n")
    );
}

#[rstest]
fn completions_know_every_command(
    #[values("bash", "zsh", "fish", "powershell", "elvish")] shell: &str,
) {
    let script = Folder::with(&[])
        .run(&["completions", shell])
        .exits(0)
        .stdout;
    for word in commands().iter().map(String::as_str).chain(["pull-charts"]) {
        assert!(script.contains(word), "{word}");
    }
}

#[test]
fn every_command_is_quiet_on_a_closed_pipe() {
    let cluster = sveltos_cluster("a", "env: prod");
    let old = profile(
        "web",
        "env: prod",
        &web("1.0.0", "").replace("demo/web", "demo/kyverno"),
    );
    let new = old.clone() + &profile("idle", "env: prod", "");
    let folder = Folder::with(&[
        ("old.yaml", &old),
        ("new.yaml", &new),
        ("cluster.yaml", &cluster),
    ]);
    folder.play("cilium-transition", &[]);
    for name in commands()
        .iter()
        .filter(|name| !OTHERS.contains(&name.as_str()))
    {
        assert!(
            PRINTING
                .iter()
                .any(|line| line.split(' ').next() == Some(name)),
            "{name} is not tried"
        );
    }
    for line in PRINTING {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let arguments: Vec<&str> = line.split(' ').collect();
        let output = folder
            .command(&arguments)
            .stdin(Stdio::null())
            .stdout(writer)
            .output()
            .unwrap();
        assert_eq!(
            (
                output.status.code(),
                &*String::from_utf8_lossy(&output.stderr)
            ),
            (Some(0), ""),
            "{line}"
        );
    }
}
