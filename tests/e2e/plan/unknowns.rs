//! Changes whose effect the twin cannot see have no verdict. An unknown elsewhere does not withhold one.

use rstest::rstest;

use super::*;

const FLUX: &str = "policyRefs: [{kind: GitRepository, namespace: flux, name: repo, path: apps}]";

fn object(kind: &str, name: &str, rest: &str) -> String {
    format!("---\napiVersion: {kind}\nmetadata: {{name: {name}}}\n{rest}\n")
}

fn needs_absent(selector: &str) -> String {
    profile("vague", selector, &refers_to("absent"))
}

fn with_values_of(secret: &str) -> String {
    profile(
        "web",
        "env: prod",
        &web("1.0.0", "valuesFrom: [{kind: Secret, name: values}]"),
    ) + secret
}

fn encrypted(text: &str) -> String {
    object(
        "v1\nkind: Secret",
        "values",
        &format!(
            "type: addons.projectsveltos.io/cluster-profile\nstringData: {{v: 'ENC[{text}]'}}"
        ),
    )
}

fn broken(selector: &str, version: &str) -> String {
    profile(
        "web",
        selector,
        &web(version, "values: '{{ fail \"no\" }}'"),
    )
}

fn paused(text: &str) -> String {
    text.replace(
        "{name: web}",
        "{name: web, annotations: {profile.projectsveltos.io/paused: 'true'}}",
    )
}

#[rstest]
#[case::a_new_profile(
    String::new(),
    needs_absent("env: prod"),
    "ConfigMap default/absent is not in the input"
)]
#[case::a_deleted_profile(needs_absent("env: prod"), String::new(), "absent is not in the input")]
#[case::a_selector(
    needs_absent("env: prod"),
    needs_absent("env: none"),
    "absent is not in the input"
)]
#[case::a_dependent(
    needs_absent("env: prod") + &profile("web", "env: prod", &format!("dependsOn: [vague]\n{}", web("1.0.0", ""))),
    needs_absent("env: prod") + &profile("web", "env: prod", &format!("dependsOn: [vague]\n{}", web("2.0.0", ""))),
    "absent is not in the input"
)]
#[case::content_beside_the_unknown(
    profile("p", "env: dev", &refers_to("absent}, {kind: ConfigMap, name: a")) + &settings_config_map("a", "info"),
    profile("p", "env: dev", &refers_to("absent}, {kind: ConfigMap, name: a")) + &settings_config_map("a", "debug"),
    "absent is not in the input"
)]
#[case::ciphertext(with_values_of(&encrypted("a")), with_values_of(&encrypted("b")), "redacted or encrypted")]
#[case::a_sealed_secret(
    with_values_of(&object("bitnami.com/v1alpha1\nkind: SealedSecret", "values", "spec: {encryptedData: {v: a}}")),
    with_values_of(&object("bitnami.com/v1alpha1\nkind: SealedSecret", "values", "spec: {encryptedData: {v: b}}")),
    "may define Secret values"
)]
#[case::what_a_source_may_hold(
    profile("p", "env: dev", FLUX) + &object("v1\nkind: Service", "web", ""),
    profile("p", "env: dev", FLUX),
    "GitRepository flux/repo is not known, and may include old/p.yaml"
)]
#[case::a_flux_kustomization(
    prod_web("1.0.0") + &object("kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization", "all", "spec: {path: a}"),
    prod_web("1.0.0") + &object("kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization", "all", "spec: {path: b}"),
    "which is not followed"
)]
#[case::a_definition_that_is_shadowed(
    prod_web("1.0.0") + &prod_web("3.0.0"),
    prod_web("2.0.0") + &prod_web("3.0.0"),
    "ClusterProfile web is defined more than once"
)]
#[case::deleting_what_never_deployed(
    broken("env: prod", "1.0.0"),
    String::new(),
    "web is stalled in the old state"
)]
#[case::editing_what_stays_broken(
    broken("env: prod", "1.0.0"),
    broken("env: prod", "2.0.0"),
    "web is stalled in the old state"
)]
#[case::resuming_a_profile(paused(&prod_web("1.0.0")), prod_web("1.0.0"), "web is paused in the old state")]
#[case::a_removal_behind_a_pause(
    prod_web("1.0.0"),
    paused(&prod_web("1.0.0").replace("env: prod", "env: none")),
    "web is held up, and may remove apps/web"
)]
fn an_edit_that_reaches_an_unknown_has_no_verdict(
    #[case] old: String,
    #[case] new: String,
    #[case] words: &str,
) {
    assert_unknown(plan(&old, &new), words);
}

#[rstest]
#[case::an_absent_reference(needs_absent("env: prod"), 1)]
#[case::an_unmapped_source(profile("p", "env: prod", FLUX), 1)]
#[case::a_stall(broken("env: prod", "1.0.0").replace("name: web}", "name: other}").replace("releaseName: web", "releaseName: other"), 0)]
fn trouble_that_the_change_does_not_touch_leaves_the_verdict(
    #[case] other: String,
    #[case] unknowns: usize,
) {
    let output = plan(&(prod_web("1.0.0") + &other), &(prod_web("2.0.0") + &other)).exits(0);
    assert_eq!(changes(&output), ["upgrade web on edge-1 edge-2"]);
    let plan = output.json();
    assert_eq!(
        (
            plan["unknown"].as_array().unwrap().len(),
            plan["stalls"].as_array().unwrap().len()
        ),
        (unknowns, 0)
    );
}

#[test]
fn mending_a_broken_profile_has_a_verdict() {
    assert_eq!(
        changes(&plan(&broken("env: prod", "1.0.0"), &prod_web("1.0.0")).exits(0)),
        ["install web on edge-1 edge-2"]
    );
}

#[test]
fn a_removal_outranks_an_unknown_until_it_is_allowed() {
    plan(&prod_web("1.0.0"), &needs_absent("env: dev")).exits(1);
    plan_on(
        &fleet(),
        &prod_web("1.0.0"),
        &needs_absent("env: dev"),
        &["--allow", "web"],
    )
    .exits(3);
}

#[test]
fn a_plan_with_no_verdict_has_its_snapshot() {
    insta::assert_snapshot!(
        plan_on(
            &fleet(),
            &needs_absent("env: prod"),
            &needs_absent("env: none"),
            &[]
        )
        .exits(3)
        .stdout
    );
}

#[test]
fn a_chart_of_profiles_is_not_passed_over() {
    let template = prod_web("{{ .Values.version }}");
    let files = ["old", "new"]
        .into_iter()
        .zip(["version: 1.0.0", "version: 2.0.0"])
        .flat_map(|(side, values)| {
            let files = [
                ("chart/Chart.yaml", "name: all"),
                ("chart/values.yaml", values),
                ("chart/templates/p.yaml", &template),
            ];
            files
                .map(|(name, text)| (format!("{side}/{name}"), text.to_owned()))
                .into_iter()
                .chain([(format!("{side}/p.yaml"), profile("p", "a: b", ""))])
        });
    let files: Vec<(String, String)> = files.collect();
    let folder = Folder::with(
        &files
            .iter()
            .map(|(name, text)| (&**name, &**text))
            .collect::<Vec<_>>(),
    );
    assert_unknown(
        plan_in(&folder, JSON),
        "this Helm chart holds Sveltos objects",
    );
}

#[rstest]
#[case::changed("apiVersion: v1", 3)]
#[case::unchanged("apiVersion: [", 0)]
fn a_broken_file_counts_if_it_changed(#[case] was: &str, #[case] status: i32) {
    let web = prod_web("1.0.0");
    let folder = Folder::with(&[
        ("old/p.yaml", &web),
        ("new/p.yaml", &web),
        ("old/x.yaml", was),
        ("new/x.yaml", "apiVersion: ["),
    ]);
    plan_in(&folder, &[]).exits(status);
}

#[test]
fn a_removal_from_a_paused_cluster_is_not_forgotten() {
    let fleet = clusters(&["env: prod"]) + "spec: {paused: true}\n";
    assert_unknown(plan_on(&fleet, &prod_web("1.0.0"), "", JSON), "web");
}

#[test]
fn a_profile_that_is_deployed_to_a_managed_cluster_is_not_followed() {
    let side = |version| {
        let inner = serde_json::json!({"data": {"p": prod_web(version)}});
        profile("hub", "env: dev", &refers_to("inner"))
            + &object(
                "v1\nkind: ConfigMap",
                "inner",
                &format!("data: {}", inner["data"]),
            )
    };
    assert_unknown(
        plan(&side("1.0.0"), &side("2.0.0")),
        "ClusterProfile web changes inside a managed cluster",
    );
    let local =
        |version| side(version).replace("name: inner}]", "name: inner, deploymentType: Local}]");
    assert_eq!(
        changes(&plan(&local("1.0.0"), &local("2.0.0")).exits(0)),
        ["upgrade web on edge-1 edge-2", "update web on management"]
    );
}

#[test]
fn a_label_that_a_classifier_keeps_up_does_not_hide_an_uninstall() {
    let spec = "spec:\n  classifierLabels: [{key: env, value: prod}]\n  deployedResourceConstraint:\n    \
                resourceSelectors: [{group: apps, version: v1, kind: Deployment, name: shop}]";
    let fleet = fleet()
        + &object(
            "lib.projectsveltos.io/v1beta1\nkind: Classifier",
            "shop",
            spec,
        );
    assert_eq!(
        changes(&plan_on(&fleet, &prod_web("1.0.0"), "", JSON).exits(1)),
        ["uninstall web on edge-1 edge-2"]
    );
}

#[test]
fn an_edit_of_an_event_trigger_depends_on_the_clusters() {
    let trigger = |version| {
        let spec = format!(
            "spec:\n  sourceClusterSelector: {{matchLabels: {{env: prod}}}}\n  eventSourceName: e\n  {}",
            web(version, "").replace('\n', "\n  ")
        );
        object(
            "lib.projectsveltos.io/v1beta1\nkind: EventTrigger",
            "t",
            &spec,
        )
    };
    assert_unknown(
        plan(&trigger("1.0.0"), &trigger("2.0.0")),
        "depends on what runs in the clusters",
    );
}

#[test]
#[ignore = "needs kustomize"]
fn a_profile_below_a_kustomization_that_does_not_list_it_is_not_passed_over() {
    let list = "resources: [p.yaml]\n";
    let listed = profile("p", "env: dev", "");
    let folder = Folder::with(&[
        ("old/kustomization.yaml", list),
        ("new/kustomization.yaml", list),
        ("old/p.yaml", &listed),
        ("new/p.yaml", &listed),
        ("old/more/web.yaml", &prod_web("1.0.0")),
    ]);
    assert_unknown(
        plan_in(&folder, JSON),
        "old/more/web.yaml changes, and no kustomization that was loaded lists it",
    );
}

#[rstest]
#[case::a_cluster("env: dev", &web("1.0.0", ""))]
#[case::a_chart("env: prod", "")]
fn what_a_profile_drops_as_it_enters_dry_run_is_yet_to_go(
    #[case] selector: &str,
    #[case] spec: &str,
) {
    let new = profile("web", selector, &format!("syncMode: DryRun\n{spec}"));
    assert_unknown(
        plan(&prod_web("1.0.0"), &new),
        "web may remove what it has deployed once it leaves DryRun",
    );
}

#[test]
fn a_removal_that_waits_for_a_dependent_is_a_stall_and_is_named() {
    let site = profile("site", "env: prod", "dependsOn: [web]");
    let output = plan(&(prod_web("1.0.0") + &site), &site).exits(1);
    assert!(
        output
            .stdout
            .contains("web is held up, and may remove apps/web"),
        "{}",
        output.stdout
    );
}

#[test]
fn another_chart_at_the_same_version_is_a_warning() {
    let output = plan(
        &prod_web("1.0.0"),
        &prod_web("1.0.0").replace("demo/web", "demo/other"),
    )
    .exits(0);
    assert_eq!(kinds(&output, "warnings"), ["chart-not-upgraded"]);
}
