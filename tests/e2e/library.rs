//! The built-in scenarios, the scenarios that pin Sveltos's rules, and the commands around them.

use rstest::rstest;

use crate::fixtures::files_in;
use crate::program::Folder;

const NEED_PROGRAMS: [&str; 2] = ["kustomize-overlay", "real-chart"];

pub fn built_in_names() -> Vec<String> {
    files_in("scenarios")
        .iter()
        .map(|path| path.file_stem().unwrap().to_string_lossy().into_owned())
        .collect()
}

#[test]
fn every_built_in_scenario_passes_from_any_folder() {
    let names = built_in_names();
    let names: Vec<&str> = names
        .iter()
        .map(String::as_str)
        .filter(|name| !NEED_PROGRAMS.contains(name))
        .collect();
    let report = Folder::with(&[])
        .run(&[&["run", "--format", "json"], &names[..]].concat())
        .exits(0)
        .json();
    let scenarios = report["scenarios"].as_array().unwrap();
    assert_eq!(scenarios.len(), names.len());
    for (scenario, name) in scenarios.iter().zip(&names) {
        assert_eq!(scenario["name"], *name);
        assert_ne!(
            scenario["checks"],
            serde_json::json!([]),
            "{name} checks nothing"
        );
    }
}

#[test]
#[ignore = "needs helm and kustomize"]
fn the_scenarios_that_run_programs_pass() {
    Folder::with(&[])
        .run(&[&["run"], &NEED_PROGRAMS[..]].concat())
        .exits(0);
}

#[rstest]
fn the_rules_read_from_source_hold(#[values("1", "2", "3")] seed: &str) {
    Folder::with(&[])
        .run(&[
            "run",
            concat!(env!("CARGO_MANIFEST_DIR"), "/tests/rules"),
            "--seed",
            seed,
        ])
        .exits(0);
}

#[test]
fn list_names_every_scenario_with_its_description() {
    let listed = Folder::with(&[]).run(&["list"]).exits(0).stdout;
    let mut names = built_in_names();
    names.sort();
    assert_eq!(
        listed
            .lines()
            .map(|line| line.split_once("  ").unwrap().0)
            .collect::<Vec<_>>(),
        names
    );
}

#[test]
fn the_starter_scenario_passes_and_is_not_overwritten() {
    let folder = Folder::with(&[]);
    folder.run(&["init"]).exits(0);
    assert!(
        folder
            .run(&["run", "scenario.yaml"])
            .exits(0)
            .stdout
            .contains("PASSED: 4 checks held")
    );
    assert!(
        folder
            .run(&["init"])
            .exits(2)
            .stderr
            .contains("scenario.yaml: cannot be created")
    );
}

#[test]
fn the_schema_covers_the_format() {
    insta::assert_snapshot!(Folder::with(&[]).run(&["schema"]).exits(0).stdout);
}

#[test]
fn the_cilium_transition_rolls_three_workloads_without_an_uninstall() {
    let played = Folder::with(&[]).play("cilium-transition", &[]);
    let actions: Vec<_> = played
        .events("helm")
        .map(|event| {
            (
                event["action"].as_str().unwrap(),
                event["version"].as_str().unwrap(),
            )
        })
        .collect();
    assert_eq!(actions, [("install", "1.19.7"), ("upgrade", "1.19.8")]);
    let mut replaced: Vec<_> = played
        .events("pod")
        .filter(|pod| pod["status"] == "Deleted")
        .map(|pod| pod["workload"].as_str().unwrap())
        .collect();
    replaced.sort_unstable();
    assert_eq!(
        replaced,
        [
            "cilium",
            "cilium",
            "cilium-envoy",
            "cilium-envoy",
            "cilium-operator",
            "cilium-operator"
        ]
    );
    assert!(played.events("pod").any(|pod| pod["status"] == "Init:2/6"));
}
