//! When a fleet counts as settled, and which retries go on.

use rstest::rstest;

use crate::fixtures::{FLEET, prod, profile, web};
use crate::program::{Folder, run_text};

#[test]
fn a_settle_that_runs_out_of_time_fails_and_the_run_goes_on() {
    let steps = "steps: [settle: {within: 5s}, settle, expect: [pods: {ready: 2}]]";
    let report = run_text(
        &format!("{FLEET}manifests: [profiles.yaml]\n{steps}"),
        &prod("web", &web("1.0.0", "")),
        &["--format", "json"],
    )
    .exits(1)
    .json();
    let checks = &report["scenarios"][0]["checks"];
    assert_eq!(
        (
            &checks[0]["kind"],
            &checks[0]["passed"],
            &checks[1]["passed"]
        ),
        (&"settle".into(), &false.into(), &true.into())
    );
}

#[rstest]
#[case::mutual_successors(profile("a", "env: prod", &format!("transitionFrom: [b]\n{}", web("1.0.0", ""))) + &profile("b", "env: prod", &format!("transitionFrom: [a]\n{}", web("2.0.0", ""))))]
#[case::random_values(profile("a", "env: prod", &web("1.0.0", "values: 'token: x{{ randAlpha 8 }}'")))]
fn a_fleet_that_flaps_does_not_settle(#[case] profiles: String) {
    let output = run_text(
        &format!("{FLEET}manifests: [profiles.yaml]\nsteps: [settle]"),
        &profiles,
        &[],
    )
    .exits(1);
    assert!(output.stdout.contains("it flaps"), "{}", output.stdout);
}

#[rstest]
fn a_retry_that_waits_for_slow_pods_is_not_given_up(#[values("1", "6", "18")] seed: &str) {
    Folder::with(&[])
        .run(&["run", "fault-slow", "--seed", seed])
        .exits(0);
}

#[test]
fn a_retry_that_replaces_pods_goes_on_while_time_passes() {
    let profiles = profile(
        "web",
        "env: prod",
        &web("8.0.0", "options: {atomic: true, timeout: 1m}"),
    );
    let scenario = |wait| {
        format!(
            "{FLEET}manifests: [profiles.yaml]\ninvariants: [maxPodChurn: {{pods: 40}}]\nsteps: [settle, wait: {wait}, settle: {{stuck: [web]}}]"
        )
    };
    run_text(&scenario("1m"), &profiles, &[]).exits(0);
    run_text(&scenario("2h"), &profiles, &[]).exits(1);
}
