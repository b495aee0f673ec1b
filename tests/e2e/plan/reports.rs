//! What a plan says of a change that the twin can evaluate.

use rstest::rstest;
use serde_json::json;

use super::*;

fn chart(name: &str, namespace: &str, version: &str, values: &str) -> String {
    format!(
        "helmCharts:\n- repositoryURL: https://charts.example.test\n  repositoryName: demo\n  chartName: demo/{name}\n  \
         chartVersion: {version}\n  releaseName: {name}\n  releaseNamespace: {namespace}\n  values: |\n    {values}"
    )
}

/// A selector mistake that removes the CNI, an upgrade, a renamed profile of objects, and a template with a typo.
pub fn folder_with_mixed_changes() -> Folder {
    let cilium = chart(
        "cilium",
        "kube-system",
        "1.19.7",
        "kubeProxyReplacement: true",
    );
    let certs = |version, values| {
        profile(
            "certs",
            "env: prod",
            &chart("cert-manager", "certs", version, values),
        )
    };
    let labels = [
        ["cni: cilium, env: prod"; 4].as_slice(),
        &["cni: cilium, env: dev"; 5],
        &["env: lab"; 2],
    ]
    .concat();
    Folder::with(&[
        ("fleet.yaml", &clusters(&labels)),
        ("old/cni.yaml", &profile("cni", "cni: cilium", &cilium)),
        (
            "new/cni.yaml",
            &profile("cni", "cni: cilium, env: prod", &cilium),
        ),
        ("old/certs.yaml", &certs("v1.16.0", "replicaCount: 1")),
        ("new/certs.yaml", &certs("v1.17.0", "replicaCount: 2")),
        (
            "old/settings.yaml",
            &(profile("settings", "env: dev", &refers_to("a")) + &settings_config_map("a", "info")),
        ),
        (
            "new/settings.yaml",
            &(profile("dev-settings", "env: dev", &refers_to("a"))
                + &settings_config_map("a", "info")),
        ),
        ("old/web.yaml", &prod_web("1.0.0")),
        (
            "new/web.yaml",
            &profile(
                "web",
                "env: prod",
                &web("1.0.0", "values: 'name: {{ .Cluster.metadata.name'"),
            ),
        ),
    ])
}

#[rstest]
fn each_format_has_its_snapshot(#[values("text", "markdown", "json")] format: &str) {
    let output = plan_in(&folder_with_mixed_changes(), &["--format", format]).exits(1);
    insta::assert_snapshot!(format!("plan_{format}"), output.stdout);
}

#[test]
fn a_plan_with_no_change_is_short() {
    let output = plan_on(
        &fleet(),
        &prod_web("1.0.0"),
        &(prod_web("1.0.0") + "# a comment\n"),
        &[],
    )
    .exits(0);
    insta::assert_snapshot!(output.stdout);
}

#[test]
fn the_first_line_names_the_worst_and_its_cause() {
    let old = prod_web("1.0.0");
    let output = plan_on(&fleet(), &old, &old.replace("env: prod", "env: prd"), &[]).exits(1);
    assert_eq!(
        output.stdout.lines().next(),
        Some("Plan: uninstalls web on 2 clusters; 1 unchanged; caused by new/p.yaml:6")
    );
}

#[rstest]
#[case::upgrade(prod_web("1.0.0"), prod_web("2.0.0"), 0, &["upgrade web on edge-1 edge-2"])]
#[case::first_profile(String::new(), prod_web("1.0.0"), 0, &["install web on edge-1 edge-2"])]
#[case::last_profile(prod_web("1.0.0"), String::new(), 1, &["uninstall web on edge-1 edge-2"])]
#[case::renamed_release(
    prod_web("1.0.0"),
    prod_web("1.0.0").replace("releaseName: web", "releaseName: www"),
    1,
    &["uninstall web on edge-1 edge-2", "install www on edge-1 edge-2"]
)]
#[case::referenced_content(
    profile("p", "env: dev", &refers_to("a")) + &settings_config_map("a", "info"),
    profile("p", "env: dev", &refers_to("a")) + &settings_config_map("a", "debug"),
    0,
    &["update settings on edge-3"]
)]
#[case::content_and_its_reference(
    profile("p", "env: prod", &format!("maxUpdate: 1\n{}", refers_to("a"))) + &settings_config_map("a", "info"),
    profile("p", "env: prod", "maxUpdate: 1"),
    1,
    &["delete settings on edge-1 edge-2"]
)]
#[case::optional_content(
    profile("p", "env: dev", &refers_to("a, optional: true")) + &settings_config_map("a", "info"),
    profile("p", "env: dev", &refers_to("a, optional: true")),
    1,
    &["delete settings on edge-3"]
)]
fn edits_lead_to_changes(
    #[case] old: String,
    #[case] new: String,
    #[case] status: i32,
    #[case] expected: &[&str],
) {
    assert_eq!(changes(&plan(&old, &new).exits(status)), expected);
}

#[test]
fn a_label_of_a_cluster_is_an_edit_too() {
    let old = fleet() + &prod_web("1.0.0");
    let new = clusters(&["env: prod", "env: dev", "env: dev"]) + &prod_web("1.0.0");
    let output = plan_in(
        &Folder::with(&[("old/p.yaml", &old), ("new/p.yaml", &new)]),
        JSON,
    )
    .exits(1);
    assert_eq!(changes(&output), ["uninstall web on edge-2"]);
    let cause = &output.json()["changes"][0]["causes"][0];
    assert_eq!(
        (&cause["line"], &cause["field"]),
        (&json!(14), &json!("metadata.labels.env"))
    );
}

#[test]
fn a_cluster_that_is_deleted_keeps_its_add_ons_and_needs_consent() {
    let old = fleet() + &prod_web("1.0.0");
    let new = clusters(&["env: prod"]) + &prod_web("1.0.0");
    let output = plan_in(
        &Folder::with(&[("old/p.yaml", &old), ("new/p.yaml", &new)]),
        JSON,
    )
    .exits(1);
    assert_eq!(
        changes(&output),
        ["delete edge-2 on edge-2", "delete edge-3 on edge-3"]
    );
}

#[test]
fn a_namespace_takes_its_releases_with_it() {
    let namespace = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: ns}\n\
                     data: {ns: '{apiVersion: v1, kind: Namespace, metadata: {name: apps}}'}\n";
    let old = prod_web("1.0.0") + namespace + &profile("ns", "env: prod", &refers_to("ns"));
    let output = plan(&old, &prod_web("1.0.0")).exits(1);
    assert_eq!(
        changes(&output),
        [
            "uninstall web on edge-1 edge-2",
            "delete apps on edge-1 edge-2"
        ]
    );
}

#[test]
fn what_is_left_behind_is_not_called_unchanged() {
    let old = profile(
        "web",
        "env: prod",
        &format!("stopMatchingBehavior: LeavePolicies\n{}", web("1.0.0", "")),
    );
    let plan = plan(&old, "").exits(0).json();
    assert_eq!(
        plan["summary"],
        "leaves apps/web in place, managed by no profile, on 2 clusters; 1 unchanged"
    );
}

#[rstest]
#[case(&["--allow"], 2)]
#[case(&["--allow", "all"], 0)]
#[case(&["--allow", "uninstall,delete"], 0)]
#[case(&["--allow", "web", "--allow", "ConfigMap/apps/settings"], 0)]
#[case(&["--allow", "HelmRelease/apps/web,configmap/settings"], 0)]
#[case(&["--allow", "apps/*"], 0)]
#[case(&["--allow", "uninstall:apps/web,delete:ConfigMap"], 0)]
#[case(&["--allow", "uninstall"], 1)]
#[case(&["--allow", "apps/web"], 1)]
#[case(&["--allow", "delete:web,settings"], 1)]
#[case(&["--allow", "other/*"], 1)]
#[case(&["--allow", ""], 2)]
fn only_what_is_allowed_passes(#[case] flags: &[&str], #[case] status: i32) {
    let old = prod_web("1.0.0")
        + &profile("p", "env: dev", &refers_to("a"))
        + &settings_config_map("a", "info");
    let output = plan_on(&fleet(), &old, "", flags).exits(status);
    assert!(status == 2 || output.stdout.contains("uninstalls apps/web"));
}

#[test]
fn a_new_stall_leads_the_plan() {
    let new = profile(
        "web",
        "env: prod",
        &format!("dependsOn: [absent]\n{}", web("2.0.0", "")),
    );
    let output = plan_on(&fleet(), &prod_web("1.0.0"), &new, &[]).exits(1);
    assert!(
        output.stdout.starts_with("Plan: web stalls on 2 clusters"),
        "{}",
        output.stdout
    );
}

#[test]
fn a_scenario_as_the_fleet_lends_its_chart_models() {
    let fleet = format!("{}steps: [settle]", crate::fixtures::FLEET);
    let limited = |version| {
        profile(
            "web",
            "env: prod",
            &format!("maxUpdate: 1\n{}", web(version, "")),
        )
    };
    let plan = plan_on(&fleet, &limited("1.0.0"), &limited("9.0.0"), JSON)
        .exits(1)
        .json();
    assert_eq!(
        (
            &plan["changes"][0]["ok"],
            &plan["changes"][0]["race"]["clustersPerSeed"]
        ),
        (&json!(false), &json!([1, 1]))
    );
    assert!(
        plan["stalls"][1]["reason"]
            .as_str()
            .unwrap()
            .starts_with("maxUpdate holds back 2 clusters"),
        "{plan:#}"
    );
}

#[rstest]
#[case::a_small_fleet(2, "1.9", true)]
#[case::a_sample_of_a_large_one(2500, "1.9", true)]
#[case::with_the_guard(2, "1.16", false)]
fn a_race_that_few_seeds_show_is_found(
    #[case] size: usize,
    #[case] version: &str,
    #[case] races: bool,
) {
    let profiles = profile("old", "track: old", &web("1.0.0", ""))
        + &profile("new", "track: new", &web("2.0.0", ""));
    let side = |first| clusters(&[vec![first], vec!["track: none"; size - 1]].concat()) + &profiles;
    let folder = Folder::with(&[
        ("old.yaml", &side("track: old")),
        ("new.yaml", &side("track: new")),
    ]);
    let output = folder.run(&[
        "plan",
        "--before",
        "old.yaml",
        "--after",
        "new.yaml",
        "--sveltos",
        version,
        "--format",
        "json",
    ]);
    let plan = output.exits(if races { 1 } else { 3 }).json();
    assert_eq!(
        (&plan["race"], &plan["seeds"]["tried"]),
        (&json!(races), &json!(100))
    );
    assert_eq!(plan["seeds"]["onWholeFleet"] == 100, size == 2);
    let worst = &plan["changes"][0];
    assert_eq!(
        (worst["action"] == "uninstall", &worst["transient"]),
        (races, &json!(races))
    );
    assert_eq!(worst["clusters"], json!(["default/edge-1"]));
}

#[test]
fn values_that_differ_by_cluster_are_variants_of_one_change() {
    let new = profile(
        "web",
        "env: prod",
        &web("1.0.0", "values: 'name: {{ .Cluster.metadata.name }}'"),
    );
    let variants = &plan(&prod_web("1.0.0"), &new).exits(0).json()["changes"][0]["variants"];
    assert_eq!(
        (&variants[0]["diff"], &variants[1]["diff"]),
        (&json!("+name: edge-1\n"), &json!("+name: edge-2\n"))
    );
}

#[rstest]
fn secret_data_is_in_no_format(#[values("text", "markdown", "json")] format: &str) {
    let side = |password: &str| {
        let secret = |name, text: String| {
            let metadata = json!({"name": name});
            let kind = "addons.projectsveltos.io/cluster-profile";
            format!(
                "---\n{}\n",
                json!({"apiVersion": "v1", "kind": "Secret", "type": kind, "metadata": metadata, "stringData": {"v": text}})
            )
        };
        let inner = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"password": password}});
        let spec = format!(
            "policyRefs: [{{kind: Secret, name: raw}}]\n{}",
            web("1.0.0", "valuesFrom: [{kind: Secret, name: values}]")
        );
        profile("web", "env: prod", &spec)
            + &secret("values", format!("password: {password}"))
            + &secret("raw", inner.to_string())
    };
    let output = plan_on(
        &fleet(),
        &side("hunter2"),
        &side("swordfish"),
        &["--format", format, "--verbose"],
    )
    .exits(0);
    assert!(
        output.stdout.contains("only Secret data differs"),
        "{}",
        output.stdout
    );
    for secret in ["hunter2", "swordfish", "aHVudGVyMg", "c3dvcmRmaXNo"] {
        assert!(!output.stdout.contains(secret), "{}", output.stdout);
    }
}

#[test]
fn markdown_fits_a_comment_and_keeps_text_as_text() {
    let side = |value: &str| -> String {
        let values = (0..80)
            .map(|key| format!("key{key}: '{value} ``` <b>@team</b> {}'", "x".repeat(60)))
            .collect::<Vec<_>>();
        (0..45)
            .map(|at| {
                profile(
                    &format!("p{at}"),
                    "env: dev",
                    &chart(&format!("c{at}"), "apps", "1.0.0", &values.join("\n    ")),
                )
            })
            .collect()
    };
    let folder = Folder::with(&[("old/p.yaml", &side("a")), ("new/<i>|@x.yaml", &side("b"))]);
    let text = plan_in(&folder, &["--format", "markdown", "--seeds", "1"])
        .exits(3)
        .stdout;
    assert!(
        text.len() < 65_536 && text.ends_with("`--format json` has them all.\n"),
        "{}",
        text.len()
    );
    assert!(
        text.contains("new/&lt;i&gt;\\|@&#8203;x.yaml")
            && text.contains("\n````diff\n")
            && !text.contains("<i>")
    );
}

#[test]
fn the_same_input_gives_the_same_bytes() {
    let folder = folder_with_mixed_changes();
    let once = || {
        plan_in(&folder, &["--format", "json", "--seeds", "6"])
            .exits(1)
            .stdout
    };
    assert_eq!(once(), once());
}

#[test]
#[ignore = "needs helm"]
fn what_an_upgrade_drops_from_a_real_chart_is_a_deletion() {
    let chart = "apiVersion: v2\nname: web\nversion: 1.0.0\n";
    let claim = "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: data}\n";
    let settings = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\ndata: {chart: '{{ .Chart.Version }}'}\n";
    let fleet = "fleet: [{name: edge, labels: {env: prod}}]\ncharts: [{name: demo/web, path: 'web-{version}'}]\nsteps: [settle]";
    let folder = Folder::with(&[
        ("fleet.yaml", fleet),
        ("old/p.yaml", &prod_web("1.0.0")),
        ("new/p.yaml", &prod_web("2.0.0")),
        ("web-1.0.0/Chart.yaml", chart),
        (
            "web-1.0.0/templates/all.yaml",
            &format!("{claim}---\n{settings}"),
        ),
        ("web-2.0.0/Chart.yaml", &chart.replace("1.0.0", "2.0.0")),
        ("web-2.0.0/templates/all.yaml", settings),
    ]);
    let output = plan_in(&folder, JSON).exits(1);
    assert_eq!(
        changes(&output),
        ["delete data on edge", "upgrade web on edge"]
    );
    assert!(
        output.json()["changes"][1]["variants"][0]["diff"]
            .as_str()
            .unwrap()
            .contains("-  chart: \"1.0.0\"\n+  chart: \"2.0.0\"")
    );
}
