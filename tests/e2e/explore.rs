//! `explore`: seeds, outcomes, faults, shards, and the scenario that replays a failure.

use std::collections::BTreeSet;

use rstest::rstest;
use serde_json::{Value, json};

use crate::fixtures::{FLEET, fleet_of, profile, sveltos_cluster, web};
use crate::program::{Folder, Output};

const NEVER_UNINSTALLED: &str = "invariants:\n- noUninstall: {release: apps/web}\n";

/// A label swap between two profiles of one release, in `s.yaml`.
fn swap(head: &str, successor: &str, steps: &str) -> Folder {
    let profiles = profile("old", "track: old", &web("1.0.0", ""))
        + &profile(
            "new",
            "track: new",
            &format!("{}\n{successor}", web("2.0.0", "")),
        );
    let scenario = format!(
        "{head}manifests: [profiles.yaml]\nsteps:\n- settle\n- label: {{set: {{track: new}}}}\n- settle\n{steps}"
    );
    Folder::with(&[("s.yaml", &scenario), ("profiles.yaml", &profiles)])
}

fn racy() -> Folder {
    let checks = "- expect:\n  - release: {clusters: edge-3, name: apps/web, version: 2.0.0}";
    swap(
        &format!("sveltos: '1.9'\n{FLEET}{NEVER_UNINSTALLED}"),
        "",
        checks,
    )
}

fn explore(folder: &Folder, more: &[&str]) -> Output {
    folder.run(&[&["explore", "s.yaml", "--format", "json"], more].concat())
}

fn outcomes(found: &Value) -> &[Value] {
    found["outcomes"].as_array().unwrap()
}

fn failing_seeds(found: &Value) -> u64 {
    outcomes(found)
        .iter()
        .filter(|outcome| outcome["passed"] == false)
        .map(|outcome| outcome["seeds"].as_u64().unwrap())
        .sum()
}

#[rstest]
fn each_format_has_its_snapshot(#[values("text", "json")] format: &str) {
    let output = racy()
        .run(&["explore", "s.yaml", "--seeds", "40", "--format", format])
        .exits(1);
    assert_eq!(output.stderr, "");
    insta::assert_snapshot!(format!("explore_{format}"), output.stdout);
}

#[test]
fn the_race_before_1_10_is_found_and_each_outcome_replays() {
    let folder = racy();
    let found = explore(&folder, &["--seeds", "60"]).exits(1).json();
    assert_eq!(
        outcomes(&found)
            .iter()
            .map(|outcome| outcome["seeds"].as_u64().unwrap())
            .sum::<u64>(),
        60
    );
    assert!((1..30).contains(&failing_seeds(&found)), "{found:#}");
    for outcome in outcomes(&found) {
        folder
            .run(&["run", "s.yaml", "--seed", &outcome["seed"].to_string()])
            .exits((outcome["passed"] == false).into());
    }
}

#[rstest]
fn transition_from_has_no_race(#[values(&[][..], &["--faults"][..])] flags: &[&str]) {
    let folder = Folder::with(&[]);
    let output = folder.run(
        &[
            &[
                "explore",
                "cilium-transition",
                "--seeds",
                "100",
                "--format",
                "json",
            ],
            flags,
        ]
        .concat(),
    );
    let found = output.exits(0).json();
    assert_eq!(
        (failing_seeds(&found), &found["smallest"]),
        (0, &Value::Null)
    );
    assert_eq!(folder.path("").read_dir().unwrap().count(), 0);
}

#[test]
fn a_failure_is_shrunk_to_one_cluster_and_replays() {
    let folder = racy();
    let found = explore(
        &folder,
        &["--seeds", "40", "--faults", "--out", "small.yaml"],
    )
    .exits(1)
    .json();
    assert_eq!(
        (
            &found["smallest"]["clusterCount"],
            &found["smallest"]["faults"]
        ),
        (&json!(1), &json!([]))
    );
    let report = &folder
        .run(&["run", "small.yaml", "--format", "json"])
        .exits(1)
        .json()["scenarios"][0];
    assert_eq!(
        (&report["clusters"], &report["checks"][0]["verdict"]),
        (&json!(1), &json!("failed"))
    );
    folder
        .run(&["run", "small.yaml", "--sveltos", "1.10"])
        .exits(0);
}

#[test]
fn a_failure_that_takes_several_clusters_keeps_just_those() {
    let head = fleet_of(20) + "invariants:\n- maxUpdating: {profile: new, clusters: 2, from: 1}\n";
    let folder = swap(&head, "", "");
    assert_eq!(
        explore(&folder, &["--seeds", "2"]).exits(1).json()["smallest"]["clusterCount"],
        3
    );
    insta::assert_snapshot!(folder.read("s.failure.yaml"));
    folder.run(&["run", "s.failure.yaml"]).exits(1);
}

#[test]
fn clusters_from_manifests_are_shrunk_too() {
    let folder = swap(&format!("sveltos: '1.9'\n{NEVER_UNINSTALLED}"), "", "");
    let clusters: String = (1..5)
        .map(|it| sveltos_cluster(&format!("edge-{it}"), "track: old"))
        .collect();
    folder.write("profiles.yaml", folder.read("profiles.yaml") + &clusters);
    explore(&folder, &["--seeds", "40"]).exits(1);
    assert_eq!(
        folder
            .run(&["run", "s.failure.yaml", "--format", "json"])
            .exits(1)
            .json()["scenarios"][0]["clusters"],
        1
    );
}

#[test]
fn a_failure_that_takes_a_fault_keeps_just_that() {
    let head = format!(
        "{FLEET}invariants:\n- never: {{release: {{name: apps/web, status: failed}}}}\n  from: 1\n"
    );
    let folder = swap(&head, "transitionFrom: [old]", "");
    explore(&folder, &["--seeds", "60"]).exits(0);
    let found = explore(&folder, &["--seeds", "60", "--faults"])
        .exits(1)
        .json();
    let faults = found["smallest"]["faults"].as_array().unwrap();
    assert!(
        faults.len() == 1 && faults[0].as_str().unwrap().starts_with("helmFails"),
        "{found:#}"
    );
    folder.run(&["run", "s.failure.yaml"]).exits(1);
    explore(
        &folder,
        &[
            "--faults",
            "--seed",
            &found["outcomes"][0]["seed"].to_string(),
        ],
    )
    .exits(1);
}

#[test]
fn every_sort_of_fault_is_injected() {
    let folder = swap(&fleet_of(1), "", "");
    let of_seed = |seed: u32| {
        explore(&folder, &["--faults", "--seed", &seed.to_string()]).json()["outcomes"][0]["faults"]
            .to_string()
    };
    let all: String = (1..=12).map(of_seed).collect();
    for sort in ["restart", "unreachable", "helmFails", "stale"] {
        assert!(all.contains(sort), "{sort} is not in {all}");
    }
}

#[test]
fn stale_reads_keep_a_write_from_the_controllers_for_their_time() {
    let version =
        |version| format!("- expect: [{{release: {{name: apps/web, version: {version}}}}}]\n");
    let relabel = "- label: {set: {track: old}}\n- wait: 50s\n";
    let steps = |fault: &str, after| {
        format!(
            "- {fault}\n{relabel}{}- settle\n{}",
            version(after),
            version("1.0.0")
        )
    };
    for steps in [
        steps("staleReads: {kind: SveltosCluster, for: 1m}", "2.0.0"),
        steps("staleReads: {for: 1m}", "2.0.0"),
        steps("staleReads: {kind: ClusterProfile, for: 1m}", "1.0.0"),
        steps("staleReads: {for: 1m}\n- restart", "1.0.0"),
    ] {
        assert_eq!(
            swap(FLEET, "", &steps)
                .run(&["run", "s.yaml"])
                .exits(0)
                .stderr,
            ""
        );
    }
}

#[test]
fn shards_share_the_seeds_out() {
    let folder = racy();
    let whole = explore(&folder, &["--seeds", "41", "--no-shrink"]).json();
    let shards = ["0/3", "1/3", "2/3"]
        .map(|shard| explore(&folder, &["--seeds", "41", "--no-shrink", "--shard", shard]).json());
    assert_eq!(
        shards
            .each_ref()
            .map(|shard| shard["seeds"].as_u64().unwrap()),
        [14, 14, 13]
    );
    assert_eq!(
        shards.iter().map(failing_seeds).sum::<u64>(),
        failing_seeds(&whole)
    );
    for (index, shard) in (0..).zip(&shards) {
        let remainders: BTreeSet<u64> = outcomes(shard)
            .iter()
            .map(|outcome| (outcome["seed"].as_u64().unwrap() - 1) % 3)
            .collect();
        assert_eq!(remainders, [index].into());
    }
}

#[rstest]
#[case(&["--shard", "3/3"])]
#[case(&["--shard", "0/0"])]
#[case(&["--shard", "2/3", "--seeds", "2"])]
#[case(&["--seeds", "0"])]
fn a_search_of_nothing_is_refused(#[case] flags: &[&str]) {
    assert_eq!(explore(&racy(), flags).exits(2).stdout, "");
}

#[rstest]
#[case::a_slip("- expect: [{release: {name: apps/wbe}}]", 2)]
#[case::an_unknown("- expect: [{pods: {workload: web, ready: 2}}]", 3)]
fn what_cannot_be_judged_does_not_pass(#[case] steps: &str, #[case] status: i32) {
    explore(
        &swap("fleet: [{name: edge, labels: {track: old}}]\n", "", steps),
        &["--seeds", "3"],
    )
    .exits(status);
}

#[test]
fn a_file_of_the_user_is_never_overwritten() {
    let folder = racy();
    let before = folder.read("s.yaml");
    let output = explore(&folder, &["--seeds", "40", "--out", "s.yaml"]).exits(1);
    assert!(
        output.stderr.contains("s.yaml: is an input"),
        "{}",
        output.stderr
    );
    assert_eq!(
        (folder.read("s.yaml"), &output.json()["smallest"]["file"]),
        (before, &Value::Null)
    );
}

#[test]
fn the_same_search_gives_the_same_bytes() {
    let folder = racy();
    let once = || {
        (
            explore(&folder, &["--seeds", "50", "--faults"]).stdout,
            folder.read("s.failure.yaml"),
        )
    };
    assert_eq!(once(), once());
}

#[test]
fn a_profile_that_is_seen_late_cannot_take_over_in_time() {
    let successor = profile(
        "new",
        "track: new",
        &format!("{}\ntransitionFrom: [old]", web("2.0.0", "")),
    );
    let head = fleet_of(1) + NEVER_UNINSTALLED;
    let scenario = head
        + "manifests: [old.yaml]\nsteps:\n- settle\n- apply: new.yaml\n- label: {set: {track: new}}\n- settle";
    let old = profile("old", "track: old", &web("1.0.0", ""));
    let folder = Folder::with(&[
        ("s.yaml", &scenario),
        ("old.yaml", &old),
        ("new.yaml", &successor),
    ]);
    let faults = &explore(&folder, &["--seeds", "40", "--faults"])
        .exits(1)
        .json()["smallest"]["faults"];
    assert!(
        faults[1].is_null()
            && faults[0]
                .as_str()
                .unwrap()
                .starts_with("reads of ClusterProfile objects are stale"),
        "{faults}"
    );
    folder.run(&["run", "s.failure.yaml"]).exits(1);
}
