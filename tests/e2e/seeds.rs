//! `run` plays several seeds unless one is named.

use rstest::rstest;

use crate::fixtures::{FLEET, prod, profile, web};
use crate::program::Folder;

/// Three clusters join a failing profile with one slot. On some seeds a second one gets the bad version.
fn race(head: &str) -> Folder {
    let scenario = format!(
        "{head}{FLEET}manifests: [profiles.yaml]\ninvariants: [maxUpdating: {{profile: new, clusters: 1}}]\n\
         steps: [settle, label: {{set: {{track: new}}}}, settle: {{stuck: [new]}}]"
    );
    let profiles = profile(
        "new",
        "track: new",
        &format!("maxUpdate: 1\n{}", web("9.0.0", "")),
    );
    Folder::with(&[("s.yaml", &scenario), ("profiles.yaml", &profiles)])
}

#[test]
fn the_first_seed_that_fails_is_reported_with_its_trace_and_state() {
    let folder = race("");
    let outputs = ["--trace", "trace.jsonl", "--state", "state.json"];
    let report = folder
        .pipe(
            "",
            &[&["run", "s.yaml", "--format", "json"], &outputs[..]].concat(),
        )
        .exits(1)
        .json();
    let seed = report["scenarios"][0]["seed"].as_u64().unwrap();
    assert!(
        seed > 1 && report["scenarios"][0]["seeds"] == seed,
        "{report}"
    );
    let written = [folder.read("trace.jsonl"), folder.read("state.json")];

    folder
        .run(&["run", "s.yaml", "--seeds", &(seed - 1).to_string()])
        .exits(0);
    folder
        .play("s.yaml", &["--seed", &seed.to_string()])
        .output
        .exits(1);
    assert!(written == [folder.read("trace.jsonl"), folder.read("state.json")]);
    let text = folder.pipe("", &["run", "s.yaml"]).stdout;
    assert!(
        text.contains(&format!(
            "{seed} seeds were played; --seed {seed} replays this one"
        )),
        "{text}"
    );
}

#[rstest]
#[case::in_the_file("seed: 1\n", &[])]
#[case::as_an_option("", &["--seed", "1"])]
fn a_named_seed_is_the_only_one_played(#[case] head: &str, #[case] options: &[&str]) {
    let report = race(head)
        .pipe(
            "",
            &[&["run", "s.yaml", "--format", "json"], options].concat(),
        )
        .exits(0)
        .json();
    assert_eq!(report["scenarios"][0]["seeds"], 1);
}

#[test]
fn a_pass_says_on_how_many_seeds() {
    let scenario = format!("{FLEET}manifests: [profiles.yaml]\nsteps: [settle]");
    let folder = Folder::with(&[
        ("s.yaml", &scenario),
        ("profiles.yaml", &prod("web", &web("1.0.0", ""))),
    ]);
    let text = folder.pipe("", &["run", "s.yaml"]).exits(0).stdout;
    assert!(
        text.contains("seed 1, 3 clusters. Times are modelled. All 50 seeds passed"),
        "{text}"
    );
}
