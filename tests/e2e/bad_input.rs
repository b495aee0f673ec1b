//! Bad input gets its file, its line, the cause and a suggestion, and exit status 2.

use rstest::rstest;

use crate::fixtures::{FLEET, profile, web};
use crate::program::{Folder, run_text};

fn assert_explains(stderr: &str, error: &str, help: &str) {
    let advice = stderr.contains("  help: ") && stderr.contains(help);
    assert!(
        stderr.starts_with(&format!("error: {error}")) && advice,
        "{stderr}"
    );
}

#[rstest]
#[case("stepz: []", "s.yaml:6: unknown key `stepz`", "did you mean `steps`?")]
#[case(
    "steps:\n- settle\n- setle",
    "s.yaml:8: steps[1]: unknown name `setle`",
    "did you mean `settle`?"
)]
#[case(
    "steps:\n- wait: 5",
    "s.yaml:7: steps[0].wait: `5` is not a duration",
    "90s"
)]
#[case(
    "steps:\n- label:\n  set: {a: b}",
    "s.yaml:7: steps[0]: `set` is out of place",
    "indent"
)]
#[case(
    "steps:\n- expect:\n  - summary: {profile: web, status: Ready}",
    "s.yaml:8: steps[0].expect[0].summary.status: unknown name `Ready`",
    "Provisioned"
)]
#[case(
    "steps: [settle\nseed: 2",
    "s.yaml:7: invalid YAML",
    "check the indentation"
)]
#[case(
    "version: 2\nsteps: [settle]",
    "s.yaml:6: there is no scenario version 2",
    "reads version 1"
)]
#[case(
    "sveltos: latest\nsteps: [settle]",
    "s.yaml:6: sveltos: `latest` is not a Sveltos version",
    "1.16"
)]
#[case(
    "steps:\n- apply: profile.yaml",
    "s.yaml:7: profile.yaml cannot be read",
    "did you mean `profiles.yaml`?"
)]
#[case(
    "steps:\n- apply:\n    manifest: |\n      kind: ConfigMap\n      apiVersion: v1",
    "s.yaml:9: the object has no metadata.name",
    "every object needs"
)]
#[case(
    "steps:\n- label: {clusters: edge-9, set: {a: b}}",
    "s.yaml:7: there is no cluster edge-9",
    "did you mean `edge-1`?"
)]
#[case(
    "steps:\n- fault: {kind: slow, clusters: {selector: env=dev}}",
    "s.yaml:7: there are no clusters with env=dev",
    "env=prod"
)]
#[case(
    "steps:\n- register: {name: edge-1, namespace: b}\n- heal: {clusters: edge-1}",
    "s.yaml:8: cluster name edge-1 is ambiguous",
    "b/edge-1"
)]
#[case(
    "steps:\n- delete: {kind: ClusterProfile, name: wbe}",
    "s.yaml:7: there is no ClusterProfile wbe",
    "did you mean `ClusterProfile web`?"
)]
#[case(
    "steps:\n- patch:\n    kind: ClusterProfile\n    name: web\n    merge:\n      spec: {tier: low}",
    "s.yaml:11: spec.tier: invalid type",
    ""
)]
#[case(
    "steps:\n- expect: [summary: {profile: webb, absent: true}]",
    "s.yaml:7: the run never saw a profile webb",
    "did you mean `web`?"
)]
#[case(
    "invariants: [noUninstall: {release: app/web}]\nsteps: [settle]",
    "s.yaml:6: the run never saw a release app/web",
    "did you mean `apps/web`?"
)]
#[case(
    "invariants: [noDelete: {kind: Secret, name: s}]\nsteps: [settle]",
    "s.yaml:6: the run never saw a Secret s",
    "check its kind"
)]
#[case(
    "invariants: [noUninstall: {from: 1}]\nsteps: [settle]",
    "s.yaml:6: there is no step 1",
    "numbered from 0"
)]
#[case(
    "steps:\n- register: {name: big, count: 999999999}",
    "s.yaml:7: 999999999 clusters is over the limit of 200000",
    "smaller"
)]
fn a_mistake_in_a_scenario_is_placed_and_explained(
    #[case] rest: &str,
    #[case] error: &str,
    #[case] help: &str,
) {
    let output = run_text(
        &format!("{FLEET}manifests: [profiles.yaml]\n{rest}"),
        &profile("web", "env: prod", &web("1.0.0", "")),
        &[],
    )
    .exits(2);
    assert_explains(&output.stderr, error, help);
}

#[rstest]
#[case(web("1.10", "").replace("'1.10'", "1.10"), "profiles.yaml:9: spec.helmCharts[0].chartVersion: invalid type", "put the value in quotes")]
#[case("syncMode: Dryrun".into(), "profiles.yaml:7: spec.syncMode: unknown name `Dryrun`", "did you mean `DryRun`?")]
#[case("maxUpdate: 200%".into(), "profiles.yaml:7: spec.maxUpdate: expected a number of clusters", "")]
#[case("helmCharts:\n- {repositoryURL: x, releaseName: a, releaseNamespace: a, options: []}".into(), "profiles.yaml:8: spec.helmCharts[0].options: a list is given", "remove the dash")]
#[case("tier: 0".into(), "profiles.yaml:7: spec.tier is below 1", "the lowest tier")]
#[case("policyRefs:\n- name: a".into(), "profiles.yaml:8: spec.policyRefs[0] needs exactly one of kind and remoteURL", "kind: ConfigMap")]
fn a_mistake_in_a_profile_is_placed_and_explained(
    #[case] spec: String,
    #[case] error: &str,
    #[case] help: &str,
) {
    let output = run_text(
        "manifests: [profiles.yaml]\nsteps: [settle]",
        &profile("web", "env: prod", &spec),
        &[],
    )
    .exits(2);
    assert_explains(&output.stderr, error, help);
}

#[rstest]
#[case(&["run", "cilium-transitoin"], "did you mean `cilium-transition`?")]
#[case(&["run", "cilium-transition", "--trace", "absent/t.jsonl"], "absent/t.jsonl: cannot be written")]
#[case(&["run", "cilium-transition", "rollout-stalls", "--state", "s.json"], "--trace and --state are for one scenario")]
#[case(&["run", "."], "this folder holds no scenario")]
#[case(&["get", "clustersumaries", "cilium-transition"], "did you mean `ClusterSummary`?")]
fn a_mistake_on_the_command_line_is_explained(#[case] arguments: &[&str], #[case] message: &str) {
    let output = Folder::with(&[]).run(arguments).exits(2);
    assert!(
        output.stderr.contains(message) && output.stdout.is_empty(),
        "{}",
        output.stderr
    );
}

#[test]
fn a_run_that_stops_early_still_writes_its_trace_and_state() {
    let folder = Folder::with(&[(
        "s.yaml",
        &format!("{FLEET}steps: [settle, heal: {{clusters: nowhere}}]"),
    )]);
    let played = folder.play("s.yaml", &[]);
    assert_eq!(
        (
            played.output.status,
            played.events("step").count(),
            played.state["clusters"].as_array().unwrap().len()
        ),
        (2, 1, 3)
    );
}
