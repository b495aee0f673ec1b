//! A run notes a surprising behaviour of Sveltos only when that behaviour affects the run.

use std::collections::BTreeSet;

use rstest::rstest;

use crate::fixtures::{FLEET, profile, web};
use crate::program::Folder;

fn notes(scenario: &str, seed: &str) -> String {
    let path = format!("{}/{scenario}.yaml", env!("CARGO_MANIFEST_DIR"));
    Folder::with(&[])
        .run(&["run", &path, "--format", "json", "--seed", seed])
        .json()["scenarios"][0]["notes"]
        .to_string()
}

#[rstest]
#[case(
    "scenarios/swap-raw-objects",
    "are deleted before proxy-next creates them again"
)]
#[case(
    "scenarios/cluster-turns-unready",
    "is removed in full and then deployed again"
)]
#[case(
    "tests/rules/match-again-during-teardown",
    "is removed in full and then deployed again"
)]
#[case(
    "scenarios/rollout-passes-one-failure",
    "goes on to more clusters after it has failed on one"
)]
#[case(
    "scenarios/rollout-passes-one-failure",
    "looks finished though it fails"
)]
#[case("scenarios/rollout-stalls", "first is chance")]
#[case("scenarios/values-from", "reaches every cluster of web at once")]
#[case("scenarios/order-depends-on", "is deployed outside its own selector")]
#[case("tests/rules/raw-adoption", "which was there before it")]
#[case("tests/recordings/core/swap-blocked-by-unrelated", "however unrelated")]
#[case(
    "tests/recordings/core/rollout-freezes-departures",
    "stays on clusters that no longer match"
)]
#[case(
    "tests/recordings/core/helm-wait",
    "is Provisioned though pods of apps/beta are not ready"
)]
#[case(
    "tests/recordings/core/conflict-stops-walk",
    "also stops its later charts"
)]
#[case(
    "tests/recordings/core/helm-adoption",
    "values that it merely omits stay in force"
)]
#[case(
    "tests/recordings/core/helm-adoption",
    "removes release apps/alpha, which was there before it"
)]
#[case(
    "tests/recordings/core/helm-rename-fails",
    "uninstalls apps/alpha although"
)]
#[case(
    "tests/recordings/core/raw-moved-between-sources",
    "conflicts with itself for ever"
)]
#[case(
    "tests/recordings/core/helm-wildcard-version",
    "upgrades and fails in a loop"
)]
#[case(
    "tests/recordings/content/template-error-in-values",
    "shows it in no status"
)]
#[case(
    "tests/recordings/content/template-label-change",
    "the old value of label zone"
)]
fn a_run_notes_the_surprise_that_bites(#[case] scenario: &str, #[case] note: &str) {
    let notes = notes(scenario, "1");
    assert!(notes.contains(note), "{notes}");
}

#[rstest]
fn a_run_without_surprises_has_no_notes(
    #[values(
        "cilium-transition",
        "transition-raw-objects",
        "swap-helm-handover",
        "rollout-finishes",
        "conflict-tiers"
    )]
    name: &str,
    #[values("1", "2")] seed: &str,
) {
    assert_eq!(notes(&format!("scenarios/{name}"), seed), "[]");
}

#[test]
fn a_run_notes_that_relabelling_exceeds_max_update() {
    let relabel =
        |name| format!("- label: {{clusters: {name}, set: {{track: new}}}}\n- wait: 2s\n");
    let steps = ["edge-1", "edge-2", "edge-3"].map(relabel).concat();
    let scenario = format!("{FLEET}manifests: [profiles.yaml]\nsteps:\n{steps}- settle");
    let profiles = profile(
        "web",
        "track: new",
        &format!("maxUpdate: 1\n{}", web("9.0.0", "")),
    );
    let folder = Folder::with(&[("s.yaml", &scenario), ("profiles.yaml", &profiles)]);
    let outcomes = (1..=8).map(|seed| {
        let played = folder.play("s.yaml", &["--seed", &seed.to_string()]);
        let is_noted = played
            .output
            .stdout
            .contains("web updates more clusters at once than its maxUpdate");
        (played.events("summaryCreated").count() > 1, is_noted)
    });
    assert_eq!(
        outcomes.collect::<BTreeSet<_>>(),
        [(false, false), (true, true)].into()
    );
}
