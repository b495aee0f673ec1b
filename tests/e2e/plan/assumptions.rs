//! What the input does not say is never assumed in the change's favour.

use rstest::rstest;

use super::*;
use crate::fixtures::prod;

#[rstest]
#[case::by_any_tool("", &[], 1)]
#[case::by_one_that_prunes_last("", &["--prune-last"], 0)]
#[case::with_argo_cd_told_to(", annotations: {argocd.argoproj.io/sync-options: PruneLast=true}", &[], 0)]
fn a_renamed_profile_may_be_pruned_before_it_is_applied(
    #[case] metadata: &str,
    #[case] flags: &[&str],
    #[case] status: i32,
) {
    let old = prod_web("1.0.0").replace("{name: web}", &format!("{{name: web{metadata}}}"));
    let flags = [flags, &["--seeds", "18"]].concat();
    let text = plan_on(&fleet(), &old, &prod("site", &web("1.0.0", "")), &flags)
        .exits(status)
        .stdout;
    assert_eq!(
        text.contains("only if deletions are applied first"),
        status == 1,
        "{text}"
    );
}

#[test]
fn a_chart_that_moves_between_profiles_may_be_dropped_before_it_is_taken() {
    let old = prod_web("1.0.0") + &prod("site", "");
    let new = prod("web", "") + &prod("site", &web("1.0.0", ""));
    let output = plan_on(
        &fleet(),
        &old,
        &new,
        &[JSON, &["--seeds", "18", "--prune-last"]].concat(),
    )
    .exits(1);
    assert_eq!(changes(&output)[0], "uninstall web on edge-1 edge-2");
}

fn controller(tag: &str) -> String {
    let image = format!("docker.io/projectsveltos/addon-controller:{tag}");
    format!(
        "---\n{}\n",
        deployment("addon-controller", &image, 1, &Value::Null)
    )
}

fn chart_of_sveltos(version: &str) -> String {
    let spec = json!({"chart": {"spec": {"chart": "projectsveltos", "version": version}}});
    let release = json!({"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "metadata": {"name": "s"}, "spec": spec});
    format!("---\n{release}\n")
}

#[rstest]
#[case::an_image(controller("v1.14.0"), &["1.14"], 0)]
#[case::a_chart(chart_of_sveltos("1.15.2"), &["1.15"], 0)]
#[case::a_range_of_patches(chart_of_sveltos("1.14.x"), &["1.14"], 0)]
#[case::a_branch(controller("main"), &["1.14", "1.16"], 0)]
#[case::nothing(String::new(), &["1.14", "1.16"], 0)]
#[case::a_newer_field(prod("next", "transitionFrom: [old]"), &["1.16"], 0)]
#[case::one_that_is_not_modelled(controller("v1.99.0"), &["1.16"], 3)]
fn the_version_of_sveltos_is_taken_from_the_input(
    #[case] hint: String,
    #[case] versions: &[&str],
    #[case] status: i32,
) {
    let plan = plan(&(prod_web("1.0.0") + &hint), &(prod_web("2.0.0") + &hint))
        .exits(status)
        .json();
    assert_eq!(plan["sveltosVersions"], json!(versions));
}

fn templated(condition: &str, level: &str) -> String {
    let content = format!(
        "{{{{ if {condition} }}}}\n{}\n{{{{ end }}}}",
        deployment("gpu", level, 1, &Value::Null)
    );
    let holder = holding("a", &content).replace(
        "\"name\":\"a\"",
        "\"name\":\"a\",\"annotations\":{\"projectsveltos.io/template\":\"\"}",
    );
    prod("p", &refers_to("a")) + &holder
}

#[rstest]
#[case::a_label_that_it_has("eq .Cluster.metadata.labels.env `prod`", 0)]
#[case::its_name_as_text("print .Cluster.metadata.name", 0)]
#[case::a_label_that_it_lacks("index .Cluster.metadata.labels `gpu`", 3)]
#[case::a_test_for_one("hasKey .Cluster.metadata.labels `gpu`", 3)]
#[case::a_field(".Cluster.spec.controlPlaneEndpoint.host", 3)]
#[case::all_its_labels("toYaml .Cluster.metadata.labels", 3)]
#[case::its_name_in_a_test("hasPrefix `eu-` .Cluster.metadata.name", 3)]
fn what_a_made_up_cluster_lacks_is_unknown(#[case] condition: &str, #[case] status: i32) {
    let output =
        plan_without_fleet(&templated(condition, "v1"), &templated(condition, "v2")).exits(status);
    assert_eq!(
        kinds(&output, "unknown"),
        if status == 3 {
            vec!["made-up-cluster"]
        } else {
            vec![]
        }
    );
}

#[rstest]
#[case::selectors_that_can_overlap("zone: east", 3)]
#[case::selectors_that_cannot("env: dev", 0)]
fn a_real_cluster_may_match_two_selectors(#[case] selector: &str, #[case] status: i32) {
    let old = prod("p", &refers_to("a")) + &settings_config_map("a", "info");
    plan_without_fleet(
        &old,
        &(old.clone() + &profile("rival", selector, &refers_to("a"))),
    )
    .exits(status);
}

#[test]
fn ending_dry_run_without_an_export_has_no_verdict() {
    let dry = prod("web", &format!("syncMode: DryRun\n{}", web("1.0.0", "")));
    assert_eq!(
        kinds(&plan(&dry, &prod_web("1.0.0")).exits(3), "unknown"),
        ["dry-run"]
    );
}

#[test]
fn an_uninstall_entry_is_taken_to_find_its_release() {
    let new = prod("cleanup", &web("1.0.0", "helmChartAction: Uninstall"));
    assert_eq!(
        changes(&plan("", &new).exits(1)),
        ["uninstall web on edge-1 edge-2"]
    );
    plan(&new, &(new.clone() + &prod("p", ""))).exits(0);
}

#[rstest]
#[case::a_pause(clusters(&["env: prod"]) + "spec: {paused: true}\n" + &prod_web("1.0.0"))]
#[case::one_time(clusters(&["env: prod"]) + &prod("web", &format!("syncMode: OneTime\n{}", web("1.0.0", ""))))]
fn ending_a_freeze_without_an_export_has_no_verdict(#[case] old: String) {
    let output = plan_on(
        &clusters(&["env: prod"]),
        &old,
        &(clusters(&["env: prod"]) + &prod_web("1.0.0")),
        JSON,
    );
    assert_unknown(output, "removes whatever it has dropped meanwhile");
}

#[test]
fn each_value_that_a_selector_lists_gets_a_cluster() {
    let side = |condition| {
        let selector = "{matchExpressions: [{key: env, operator: In, values: [prod, dev]}]}";
        templated(condition, "v1").replace("{matchLabels: {env: prod}}", selector)
    };
    assert_unknown(
        plan_without_fleet(
            &side("true"),
            &side("ne .Cluster.metadata.labels.env `dev`"),
        ),
        "removes Deployment apps/gpu",
    );
}

#[test]
fn a_set_gets_as_many_clusters_as_it_may_choose() {
    let side = |replicas| {
        let set = prod("some", &format!("maxReplicas: {replicas}"))
            .replace("config.", "lib.")
            .replace("ClusterProfile", "ClusterSet");
        profile("p", "", &format!("setRefs: [some]\n{}", refers_to("a")))
            + &settings_config_map("a", "info")
            + &set
    };
    assert_unknown(
        plan_without_fleet(&side(3), &side(2)),
        "removes ConfigMap apps/settings",
    );
}
