//! A change that does not complete fails, and says in which way.

use rstest::rstest;

use super::*;
use crate::fixtures::{FLEET, prod};

fn modelled() -> String {
    format!("{FLEET}steps: [settle]")
}

fn checked(message: &str, content: &str) -> String {
    let script =
        format!("function evaluate() return {{healthy = false, message = '{message}'}} end");
    let check = json!([{"name": "gate", "featureID": "Resources", "script": script}]);
    prod(
        "p",
        &format!("{}\npreDeployChecks: {check}", refers_to("a")),
    ) + &settings_config_map("a", content)
}

#[rstest]
#[case::a_failed_upgrade(prod_web("9.0.0"), "helm-failed")]
#[case::pods_that_never_turn_ready(prod_web("8.0.0"), "pods-not-ready")]
#[case::a_template_error(prod("web", &web("1.0.0", "values: '{{ nope }}'")), "template-error")]
#[case::values_that_are_no_map(prod("web", &web("1.0.0", "values: '[a]'")), "invalid-values")]
#[case::a_missing_prerequisite(prod("web", &format!("dependsOn: [db]\n{}", web("2.0.0", ""))), "prerequisite-missing")]
#[case::a_check(prod_web("1.0.0") + &checked("no", "info"), "pre-deploy-check-failed")]
#[case::content_that_is_no_object(prod_web("1.0.0") + &prod("p", &refers_to("a")) + &holding("a", "a: b"), "invalid-content")]
#[case::a_second_owner(prod_web("1.0.0") + &prod("rival", &web("1.0.0", "")), "release-conflict")]
fn a_stall_fails_the_plan_whatever_is_allowed(#[case] new: String, #[case] kind: &str) {
    let output = plan_on(
        &modelled(),
        &prod_web("1.0.0"),
        &new,
        &[JSON, &["--allow", "all"]].concat(),
    )
    .exits(1);
    assert_eq!(kinds(&output, "stalls"), [kind]);
}

#[test]
fn deleting_content_that_a_profile_still_needs_is_a_stall() {
    let profile = prod("p", &refers_to("a"));
    let output = plan(
        &(profile.clone() + &settings_config_map("a", "info")),
        &profile,
    )
    .exits(1);
    assert_eq!(
        (kinds(&output, "stalls"), changes(&output)),
        (vec!["reference-missing".into()], vec![])
    );
}

#[test]
fn an_edit_that_the_management_cluster_refuses_is_a_stall() {
    let side =
        |level| prod("p", &refers_to("a")) + &settings_config_map("a", level) + "immutable: true\n";
    assert_eq!(
        kinds(&plan(&side("info"), &side("debug")).exits(1), "stalls"),
        ["write-refused"]
    );
}

#[rstest]
fn the_words_of_a_check_decide_nothing(
    #[values("on hold", "it is paused", "cannot manage chart")] message: &str,
) {
    let output = plan(&checked(message, "info"), &checked(message, "debug")).exits(3);
    assert_eq!(kinds(&output, "unknown"), ["held-up"]);
}

#[test]
fn a_fault_in_a_feature_that_the_change_does_not_meet_does_not_count() {
    let side = |version| {
        checked("no", "info").replacen(
            "\nspec:\n",
            &format!("\nspec:\n  {}\n", web(version, "").replace('\n', "\n  ")),
            1,
        )
    };
    assert_eq!(
        changes(&plan(&side("1.0.0"), &side("2.0.0")).exits(0)),
        ["upgrade web on edge-1 edge-2"]
    );
}

fn profile_with_anti_affinity(image: &str) -> String {
    let term = json!({"labelSelector": {"matchLabels": {"app": "db"}}, "topologyKey": "kubernetes.io/hostname"});
    let affinity =
        json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
    prod("p", &refers_to("a"))
        + &holding(
            "a",
            &deployment("db", image, 3, &json!({"spec": {"affinity": affinity}})),
        )
}

#[rstest]
#[case::on_as_many_nodes("fleet: [{name: edge, nodes: 3, labels: {env: prod}}]\nsteps: [settle]".into(), 1)]
#[case::with_a_node_to_spare("fleet: [{name: edge, nodes: 4, labels: {env: prod}}]\nsteps: [settle]".into(), 0)]
#[case::on_nodes_that_are_assumed(fleet(), 3)]
fn a_rollout_needs_a_node_for_its_new_pod(#[case] fleet: String, #[case] status: i32) {
    let text = plan_on(
        &fleet,
        &profile_with_anti_affinity("db:1"),
        &profile_with_anti_affinity("db:2"),
        &[],
    )
    .exits(status)
    .stdout;
    assert_eq!(
        text.contains("Deployment apps/db cannot finish its rollout"),
        status != 0,
        "{text}"
    );
}

#[test]
fn an_outage_that_never_ends_is_said_to_be_that() {
    let fleet = "fleet: [{name: edge, cni: none, labels: {env: prod}}]\n\
                 charts: [{name: demo/cilium, neverReady: [2.0.0]}]\nsteps: [settle]";
    let side = |version| prod_web(version).replace("demo/web", "demo/cilium");
    let text = plan_on(fleet, &side("1.0.0"), &side("2.0.0"), &[])
        .exits(1)
        .stdout;
    assert!(
        text.contains("CNI agent down: for good, on 2 nodes"),
        "{text}"
    );
}

#[rstest]
#[case::content("debug", "info", &["max-update-bypassed"])]
#[case::the_profile("info", "debug", &[])]
fn an_edit_that_bypasses_max_update_is_a_warning(
    #[case] content: &str,
    #[case] patch: &str,
    #[case] warnings: &[&str],
) {
    let side = |content, patch| {
        let patches = json!([{"target": {"kind": "ConfigMap"}, "patch": json!([{"op": "add", "path": "/data/b", "value": patch}]).to_string()}]);
        prod(
            "p",
            &format!("maxUpdate: 1\npatches: {patches}\n{}", refers_to("a")),
        ) + &settings_config_map("a", content)
    };
    let old = side("info", "info");
    let new = side(content, patch);
    assert_eq!(kinds(&plan(&old, &new).exits(0), "warnings"), warnings);
    plan_on(&fleet(), &old, &new, &["--strict"]).exits(i32::from(!warnings.is_empty()));
}

#[rstest]
#[case::harmless("2.0.0", 0)]
#[case::failing("9.0.0", 3)]
fn a_pause_hides_no_harm(#[case] version: &str, #[case] status: i32) {
    let fleet = "manifests: [clusters.yaml]\ncharts: [{name: demo/web, workloads: [], failsToApply: [9.0.0]}]\nsteps: [settle]";
    let folder = Folder::with(&[
        ("fleet.yaml", fleet),
        (
            "clusters.yaml",
            &(clusters(&["env: prod"]) + "spec: {paused: true}\n"),
        ),
        ("old/p.yaml", &prod_web("1.0.0")),
        ("new/p.yaml", &prod_web(version)),
    ]);
    assert_eq!(
        kinds(&plan_in(&folder, JSON).exits(status), "warnings"),
        ["not-reached"]
    );
}

#[rstest]
#[case::by_a_lower_tier("", "tier: 50", 0)]
#[case::that_stops_a_later_chart("later", "tier: 50", 1)]
#[case::at_the_same_tier("", "", 1)]
fn an_override_is_no_stall_unless_it_stops_more(
    #[case] later: &str,
    #[case] tier: &str,
    #[case] status: i32,
) {
    let entry = web("1.0.0", "")
        .replace("helmCharts:", "")
        .replace("releaseName: web", "releaseName: later");
    let old = prod(
        "web",
        &(web("1.0.0", "") + if later.is_empty() { "" } else { &entry }),
    );
    plan(
        &old,
        &(old.clone() + &prod("override", &format!("{tier}\n{}", web("2.0.0", "")))),
    )
    .exits(status);
}

#[rstest]
#[case::alone("kept: 1\nalso: 2\nbroken: 3", 0)]
#[case::with_more_than_that("broken: 3", 3)]
fn a_change_that_mends_a_template_may_also_drop_something(
    #[case] values: &str,
    #[case] status: i32,
) {
    let side = |values: &str| prod("web", &web("1.0.0", &format!("values: {}", json!(values))));
    plan(&side("kept: 1\nalso: 2\nbroken: {{ nope }}"), &side(values)).exits(status);
}

#[rstest]
#[case::without_a_limit("", 0)]
#[case::with_one_slot("maxUpdate: 1\n", 1)]
fn a_cluster_that_is_down_is_not_reached(#[case] limit: &str, #[case] status: i32) {
    let fleet = clusters(&["env: prod"; 2]) + "status: {ready: true, connectionStatus: Down}\n";
    let side = |version| prod("web", &format!("{limit}{}", web(version, "")));
    let output = plan_on(&fleet, &side("1.0.0"), &side("2.0.0"), &[]).exits(status);
    assert!(
        output.stdout.contains("connectionStatus is Down"),
        "{}",
        output.stdout
    );
}

#[rstest]
#[case::that_only_a_real_cluster_has("kube-system", 3)]
#[case::that_the_profile_should_have_deployed("apps", 1)]
fn a_check_that_finds_no_object(#[case] namespace: &str, #[case] status: i32) {
    let check = json!([{"name": "up", "featureID": "Resources", "group": "apps", "version": "v1", "kind": "Deployment", "namespace": namespace}]);
    plan(
        "",
        &(prod(
            "p",
            &format!("{}\nvalidateHealths: {check}", refers_to("a")),
        ) + &settings_config_map("a", "info")),
    )
    .exits(status);
}

#[rstest]
#[case::that_a_controller_fills_in(".Cluster.status.version", 3)]
#[case::that_is_misspelt(".Cluster.metadata.nmae", 1)]
fn a_template_that_reads_an_absent_field(#[case] field: &str, #[case] status: i32) {
    plan(
        &prod_web("1.0.0"),
        &prod(
            "web",
            &web("1.0.0", &format!("values: 'a: {{{{ {field} }}}}'")),
        ),
    )
    .exits(status);
}
