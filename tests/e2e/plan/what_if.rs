//! Removals that happen only if the fleet is larger than the manifests say, or a profile was live before DryRun.

use rstest::rstest;

use super::*;

fn hub() -> String {
    clusters(&["role: management"])
}

fn plan_beside_the_hub(old: &str, new: &str, more: &[&str]) -> Output {
    let old = hub() + old;
    let new = hub() + new;
    plan_in(
        &Folder::with(&[("old/p.yaml", &old), ("new/p.yaml", &new)]),
        &[JSON, more].concat(),
    )
}

fn promotion(selector: &str) -> String {
    let spec = web("1.0.0", "").replace('\n', "\n    ");
    format!(
        "---\napiVersion: config.projectsveltos.io/v1beta1\nkind: ClusterPromotion\nmetadata: {{name: web}}\nspec:\n  \
         stages: [{{name: all, clusterSelector: {{matchLabels: {{{selector}}}}}}}]\n  profileSpec:\n    {spec}\n"
    )
}

fn through_a_set(selector: &str) -> String {
    profile("web", "", &format!("setRefs: [all]\n{}", web("1.0.0", "")))
        + &profile("all", selector, "maxReplicas: 9")
            .replace("config.", "lib.")
            .replace("ClusterProfile", "ClusterSet")
}

/// A profile `hub` that deploys the manifest `inner` to the management cluster.
fn nested(inner: &str) -> String {
    profile(
        "hub",
        "role: management",
        &refers_to("inner, deploymentType: Local"),
    ) + &holding("inner", inner)
}

fn settings(name: &str) -> String {
    settings_config_map("a", "info").replace("name: settings", &format!("name: {name}"))
}

#[rstest]
#[case::deleted(prod_web("1.0.0"), String::new())]
#[case::added_with_a_chart_that_is_not_seen(String::new(), prod_web("1.0.0"))]
#[case::narrowed(prod_web("1.0.0"), profile("web", "env: prod, a: b", &web("1.0.0", "")))]
#[case::moved_to_the_hub(
    profile("web", "env: prod", &refers_to("a")) + &settings("one"),
    profile("web", "role: management", &refers_to("a")) + &settings("one")
)]
#[case::without_its_chart(prod_web("1.0.0"), profile("web", "env: prod", ""))]
#[case::with_other_content(
    profile("web", "env: prod", &refers_to("a")) + &settings("one"),
    profile("web", "env: prod", &refers_to("a")) + &settings("two")
)]
#[case::a_promotion(promotion("env: prod"), String::new())]
#[case::a_set(through_a_set("env: prod"), through_a_set("env: dev"))]
#[case::nested(nested(&prod_web("1.0.0")), nested(&profile("web", "env: prod", "")))]
#[case::with_unknown_content(profile("web", "env: prod", &refers_to("absent")), String::new())]
fn a_removal_by_a_profile_that_matches_none_of_the_manifests_clusters_has_no_verdict(
    #[case] old: String,
    #[case] new: String,
) {
    assert_unknown(
        plan_beside_the_hub(&old, &new, &[]),
        "clusters that the manifests",
    );
}

#[rstest]
#[case::added(String::new(), profile("p", "env: prod", &refers_to("a")) + &settings("one"), &[])]
#[case::edited(
    profile("p", "env: prod", &refers_to("a")) + &settings_config_map("a", "info"),
    profile("p", "env: prod", &refers_to("a")) + &settings_config_map("a", "debug"),
    &[]
)]
#[case::leaving_its_release(prod_web("1.0.0") + "  stopMatchingBehavior: LeavePolicies\n", String::new(), &[])]
#[case::accepted(prod_web("1.0.0"), String::new(), &["--allow", "web"])]
#[case::with_the_whole_fleet(prod_web("1.0.0"), String::new(), &["--fleet", "new/p.yaml"])]
fn an_edit_of_it_that_removes_nothing_unaccepted_passes(
    #[case] old: String,
    #[case] new: String,
    #[case] flags: &[&str],
) {
    assert_eq!(
        changes(&plan_beside_the_hub(&old, &new, flags).exits(0)),
        [""; 0]
    );
}

#[test]
fn without_clusters_the_stages_of_a_promotion_get_some() {
    let other = profile("p", "env: dev", "");
    let folder = Folder::with(&[
        ("old/p.yaml", &(promotion("env: prod") + &other)),
        ("new/p.yaml", &other),
    ]);
    assert_eq!(
        changes(&plan_in(&folder, JSON).exits(1)),
        ["uninstall web on env-prod"]
    );
}

fn dry(profile: &str) -> String {
    profile.replacen("\nspec:\n", "\nspec:\n  syncMode: DryRun\n", 1)
}

fn dev_web() -> String {
    profile("web", "env: dev", &web("1.0.0", ""))
}

#[rstest]
#[case::narrowed_in_dry_run(dry(&prod_web("1.0.0")), dry(&dev_web()))]
#[case::without_its_chart(dry(&prod_web("1.0.0")), dry(&profile("web", "env: prod", "")))]
#[case::relabelled(dry(&prod_web("1.0.0")) + &fleet(), dry(&prod_web("1.0.0")) + &clusters(&["env: prod", "env: dev", "env: dev"]))]
#[case::with_other_content(
    dry(&profile("web", "env: prod", &refers_to("a"))) + &settings("one"),
    dry(&profile("web", "env: prod", &refers_to("a"))) + &settings("two")
)]
fn a_removal_that_dry_run_may_only_put_off_has_no_verdict_until_it_is_accepted(
    #[case] old: String,
    #[case] new: String,
) {
    assert_unknown(
        plan(&old, &new),
        "if web was live before DryRun, it removes",
    );
    plan_on(&fleet(), &old, &new, &["--allow", "all"]).exits(0);
}

#[rstest]
#[case::added(String::new(), dry(&prod_web("1.0.0")))]
#[case::upgraded(dry(&prod_web("1.0.0")), dry(&prod_web("2.0.0")))]
#[case::deleted(dry(&prod_web("1.0.0")), String::new())]
fn a_dry_run_that_loses_nothing_passes(#[case] old: String, #[case] new: String) {
    plan(&old, &new).exits(0);
}

#[rstest]
#[case::a_cluster(dev_web())]
#[case::a_chart(profile("web", "env: prod", ""))]
fn an_export_shows_what_a_profile_dropped_in_dry_run(#[case] narrowed: String) {
    let wide = prod_web("1.0.0");
    let old = dry(&narrowed);
    let was_live = export_after(&[&wide, &dry(&wide), &old]);
    assert_unknown(
        plan_on(&was_live, &old, &narrowed, JSON),
        "web leaves DryRun, and may remove apps/web",
    );
    plan_on(&export_after(&[&dry(&wide), &old]), &old, &narrowed, JSON).exits(0);
    plan_on(&export_after(&[&dry(&wide)]), &dry(&wide), &old, JSON).exits(0);
}
