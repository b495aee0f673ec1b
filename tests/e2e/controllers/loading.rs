//! Loading invalid specs, and specs in older formats.

use super::*;

#[rstest]
#[case(
    "EventTrigger",
    "{sourceClusterSelector: {}}",
    "m.yaml:5: spec: missing field `eventSourceName`"
)]
#[case(
    "EventTrigger",
    "{eventSourceName: s, tier: high}",
    "m.yaml:5: spec.tier"
)]
#[case(
    "EventSource",
    "{resourceSelectors: [{version: v1}]}",
    "spec.resourceSelectors[0]: missing field `kind`"
)]
#[case("EventSource", "[1]", "m.yaml:5: spec")]
#[case(
    "Classifier",
    "{classifierLabels: [{key: a, value: true}]}",
    "put the value in quotes"
)]
#[case(
    "HealthCheck",
    "{resourceSelectors: [{kind: Pod}]}",
    "missing field `evaluateHealth`"
)]
#[case(
    "ClusterHealthCheck",
    "{livenessChecks: [], notifications: [{name: chat, type: Slak}]}",
    "did you mean `Slack`?"
)]
fn a_spec_that_an_api_server_refuses_is_bad_input(
    #[case] kind: &str,
    #[case] spec: &str,
    #[case] message: &str,
) {
    assert_contains_all(
        &folder(&object(kind, "x", spec), "- settle")
            .run(&["run", "s.yaml"])
            .exits(2)
            .stderr,
        &[message],
    );
}

#[test]
fn a_summary_with_neither_a_status_nor_its_profile_is_left_out() {
    let summary = json!({
        "apiVersion": "config.projectsveltos.io/v1beta1",
        "kind": "ClusterSummary",
        "metadata": {"name": "s", "ownerReferences": [{"kind": "ClusterProfile", "name": "gone"}]},
        "spec": {"clusterNamespace": "default", "clusterName": "edge-1"},
    });
    assert_contains_all(
        &play(&summary.to_string(), "- settle")
            .output
            .exits(3)
            .stdout,
        &["ClusterSummary default/s is left out"],
    );
}

#[test]
fn a_list_under_todays_name_of_the_constraint_is_read_as_the_older_list() {
    let spec = "{classifierLabels: [{key: db, value: ok}], deployedResourceConstraint: [{group: apps, version: v1, kind: StatefulSet}]}";
    let checks = "- expect: [labels: {clusters: edge-1, match: {db: ok}}, labels: {clusters: edge-2, match: {db: null}}]";
    let played = play(
        &object("Classifier", "c", spec),
        &(apply_in_clusters("edge-1", DATABASE) + "- settle\n" + checks),
    );
    assert_contains_all(
        &played.output.exits(0).stderr,
        &["refuses a deployedResourceConstraint that is a list"],
    );
}

#[test]
fn older_shapes_get_todays_spelling() {
    let scenario = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/rules/agent-older-shapes.yaml"
    );
    let warnings = Folder::with(&[]).run(&["run", scenario]).exits(0).stderr;
    let spellings = [
        "write deployedResourceConstraint,",
        "script into evaluateHealth",
        "livenessSourceRef to",
        "use lib.projectsveltos.io/v1beta1",
    ];
    assert_contains_all(&warnings, &spellings);
}

#[test]
fn a_profile_with_an_owner_reference_goes_with_its_trigger() {
    let owned = profile("earlier", "env: prod", &web("1.0.0", "")).replace(
        "name: earlier",
        "name: earlier, ownerReferences: [{kind: EventTrigger, name: open-ports}]",
    );
    let steps = "- settle\n- expect: [release: {name: web}]\n- delete: {kind: EventTrigger, name: open-ports}\n\
                 - settle\n- expect: [release: {name: web, absent: true}]";
    play(&(POLICIES.to_owned() + &owned), steps).output.exits(0);
}
