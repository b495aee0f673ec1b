//! Every check and invariant, once where it holds and once where it does not.

use rstest::rstest;

use crate::fixtures::{FLEET, holding, profile, web};
use crate::program::run_text;

/// All three clusters upgrade in place, and then edge-1 loses everything.
const STEPS: &str = "\
steps:
  - settle
  - label: {set: {track: new}}
  - settle
  - label: {clusters: edge-1, remove: [track, env]}
  - settle
  - wait: 1m
";

fn profiles() -> String {
    let settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {k: v}}";
    profile("old", "track: old", &web("1.0.0", ""))
        + &profile("new", "track: new", &web("2.0.0", "values: 'size: 3'"))
        + &profile(
            "raw",
            "env: prod",
            "policyRefs: [{kind: ConfigMap, name: raw}]",
        )
        + &holding("raw", settings)
}

fn verdict(scenario: &str, status: i32) -> serde_json::Value {
    run_text(
        &format!("{FLEET}manifests: [profiles.yaml]\n{scenario}"),
        &profiles(),
        &["--format", "json"],
    )
    .exits(status)
    .json()["scenarios"][0]["checks"][0]
        .take()
}

#[rstest]
#[case(
    "noUninstall: {release: apps/web, clusters: edge-2}",
    "noUninstall: {release: apps/web}",
    "apps/web was uninstalled"
)]
#[case(
    "noUninstall: {from: 4}",
    "noUninstall: {clusters: {selector: track=old}}",
    "apps/web was uninstalled"
)]
#[case(
    "{noDelete: {kind: ConfigMap, name: settings}, clusters: edge-3}",
    "noDelete: {kind: ConfigMap, name: settings}",
    "it was deleted"
)]
#[case(
    "maxUpdating: {profile: new, clusters: 3}",
    "maxUpdating: {profile: new, clusters: 2}",
    "3 clusters updating at once"
)]
#[case(
    "maxPodChurn: {pods: 4}",
    "maxPodChurn: {pods: 3, workload: web}",
    "4 pods stopped"
)]
#[case(
    "always: {pods: {ready: 0, clusters: edge-1}, from: 4}",
    "{always: {release: {name: web}}, from: 0}",
    "there is no such release"
)]
#[case(
    "never: {summary: {profile: new, status: Failed, message: chart=}}",
    "never: {release: {name: apps/web, version: 2.0.0}}",
    "it held"
)]
#[case(
    "order: {first: {release: {name: web, version: 1.0.0}}, then: {release: {name: web, version: 2.0.0}}}",
    "order: {first: {release: {name: web, version: 2.0.0}}, then: {release: {name: web, version: 1.0.0}}}",
    "the second held before the first"
)]
fn invariants_hold_or_fail(#[case] holding: &str, #[case] failing: &str, #[case] found: &str) {
    assert_eq!(
        verdict(&format!("invariants:\n- {holding}\n{STEPS}"), 0)["passed"],
        true
    );
    assert_eq!(
        verdict(&format!("invariants:\n- {failing}\n{STEPS}"), 1)["actual"][0]["found"],
        found
    );
}

#[rstest]
#[case(
    "summary: {profile: old, absent: true}",
    "summary: {profile: new, status: Provisioned}",
    "there is no summary"
)]
#[case(
    "release: {name: web, clusters: edge-2, owner: new}",
    "release: {name: web, clusters: edge-2, owner: old}",
    "2.0.0, deployed, owned by new"
)]
#[case(
    "release: {name: web, clusters: edge-2, values: {size: 3}}",
    "release: {name: web, clusters: edge-2, values: {size: 4}}",
    "size is 3, not 4"
)]
#[case(
    "object: {kind: ConfigMap, name: settings, clusters: edge-1, absent: true}",
    "object: {kind: ConfigMap, name: settings, absent: true}",
    "it exists"
)]
#[case(
    "object: {kind: ConfigMap, name: raw, clusters: management}",
    "object: {kind: ConfigMap, name: settings, clusters: edge-2, match: {data: {k: w}}}",
    "data.k is \"v\", not \"w\""
)]
#[case(
    "pods: {clusters: [edge-2, edge-3], workload: web, ready: 2}",
    "pods: {workload: web, ready: 2}",
    "0 of 0 pods ready"
)]
#[case("nodes: {ready: true}", "nodes: {ready: false}", "3 of 3 nodes Ready")]
#[case(
    "labels: {clusters: {first: 1}, match: {track: null}}",
    "labels: {match: {track: new}}",
    "track is not set"
)]
#[case(
    "cel: {clusters: edge-2, kind: Deployment, rule: 'resource.status.readyReplicas == resource.spec.replicas'}",
    "cel: {clusters: edge-2, kind: Deployment, rule: 'resource.spec.replicas > 2'}",
    "it is false for web"
)]
fn checks_hold_or_fail(#[case] holding: &str, #[case] failing: &str, #[case] found: &str) {
    assert_eq!(
        verdict(&format!("{STEPS}  - expect:\n    - {holding}"), 0)["passed"],
        true
    );
    assert_eq!(
        verdict(&format!("{STEPS}  - expect:\n    - {failing}"), 1)["actual"][0]["found"],
        found
    );
}

#[rstest]
#[case("never: {summary: {profile: web, status: Failed}}")]
#[case(
    "order: {first: {labels: {match: {no: such}}}, then: {summary: {profile: web, status: Failed}}}"
)]
fn one_failing_feature_of_several_is_one_too_many(#[case] invariant: &str) {
    let profiles = profile(
        "web",
        "env: prod",
        &format!(
            "policyRefs: [{{kind: ConfigMap, name: a, optional: true}}]\n{}",
            web("9.0.0", "")
        ),
    );
    let scenario =
        format!("{FLEET}manifests: [profiles.yaml]\ninvariants: [{invariant}]\nsteps: [settle]");
    run_text(&scenario, &profiles, &[]).exits(1);
}

#[rstest]
#[case::one_of_several(
    r#"cel: {kind: Node, rule: "resource.metadata.name == 'node-2'"}"#,
    1,
    "it held"
)]
#[case::none_of_several(
    r#"cel: {kind: Node, rule: "resource.metadata.name == 'node-9'"}"#,
    0,
    "PASSED"
)]
#[case::misspelt_field(
    "cel: {kind: Deployment, rule: resource.spec.replicaz > 0}",
    3,
    "with has()"
)]
#[case::misspelt_kind(
    "cel: {kind: Deploymnt, rule: 'true'}",
    3,
    "a Deploymnt in it cannot be seen"
)]
#[case::misspelt_namespace("pods: {namespace: appz, ready: 2}", 2, "never saw a workload appz/*")]
fn a_never_does_not_pass_by_mistake(#[case] check: &str, #[case] status: i32, #[case] says: &str) {
    let scenario =
        format!("{FLEET}manifests: [profiles.yaml]\ninvariants: [never: {{{check}}}]\n{STEPS}");
    let output = run_text(&scenario, &profiles(), &[]).exits(status);
    assert!((output.stdout + &output.stderr).contains(says));
}

#[test]
fn a_workload_that_is_deleted_and_recreated_is_degraded() {
    let steps = "steps: [settle, label: {remove: [track]}, settle, label: {clusters: edge-1, set: {track: old}}, settle, \
        expect: [release: {clusters: edge-2, name: web, absent: true}]]";
    assert_eq!(
        verdict(
            &format!("invariants: [maxDegraded: {{clusters: 0}}]\n{steps}"),
            1
        )["actual"][0]["found"],
        "1 cluster degraded at once"
    );
}

#[test]
fn degraded_clusters_are_those_that_lost_ready_pods() {
    let steps = "steps: [settle, fault: {kind: podsCrash, clusters: {first: 2}}, settle]";
    assert_eq!(
        verdict(
            &format!("invariants: [maxDegraded: {{clusters: 2}}]\n{steps}"),
            0
        )["passed"],
        true
    );
    assert_eq!(
        verdict(
            &format!("invariants: [maxDegraded: {{clusters: 1}}]\n{steps}"),
            1
        )["actual"][0]["found"],
        "2 clusters degraded at once"
    );
}

#[rstest]
#[case("network: 61s", 0)]
#[case("agent: 0s", 0)]
#[case("network: 59s", 1)]
fn an_outage_counts_while_it_lasts(#[case] limit: &str, #[case] status: i32) {
    let steps = "steps: [delete: {clusters: edge, kind: DaemonSet, namespace: kube-system, name: kindnet}, wait: 60s, \
        expect: [nodes: {ready: false}]]";
    let report = run_text(
        &format!(
            "fleet: [{{name: edge, distro: kind}}]\ninvariants: [maxDowntime: {{{limit}}}]\n{steps}"
        ),
        "",
        &["--format", "json"],
    );
    assert_eq!(
        report.exits(status).json()["scenarios"][0]["downtime"]["network"]["worstSeconds"],
        60.0
    );
}
