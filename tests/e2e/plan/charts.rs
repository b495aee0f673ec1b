//! A Helm operation passes only if its chart was rendered, or the user's scenario has a model of it.

use rstest::rstest;

use super::*;
use crate::fixtures::prod;

const SETTINGS: &str =
    "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {a: '{{ .Values.a }}'}\n";
const CLAIM: &str = "---\napiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: data}\n";

fn scenario(chart: &str) -> String {
    format!("fleet: [{{name: edge, labels: {{env: prod}}}}]\ncharts: [{chart}]\nsteps: [settle]")
}

fn chart_yaml(version: &str) -> String {
    format!("apiVersion: v2\nname: web\nversion: {version}\n")
}

fn with_value(value: &str) -> String {
    prod("web", &web("1.0.0", &format!("values: 'a: {value}'")))
}

#[rstest]
#[case::no_entry("", "demo/web", 3)]
#[case::a_built_in_model("", "demo/cilium", 3)]
#[case::an_entry_that_keeps_the_built_in_model(
    "{name: demo/cilium, versions: [1.0.0]}",
    "demo/cilium",
    3
)]
#[case::a_path_with_no_chart("{name: demo/web, path: absent}", "demo/web", 3)]
#[case::a_version_that_is_not_listed(
    "{name: demo/web, workloads: [], versions: [0.1.0]}",
    "demo/web",
    3
)]
#[case::the_users_own_model("{name: demo/web, workloads: []}", "demo/web", 0)]
fn a_chart_that_was_never_opened_gives_no_verdict(
    #[case] entry: &str,
    #[case] chart: &str,
    #[case] status: i32,
    #[values(String::new(), with_value("1"))] old: String,
) {
    let [old, new] = [old, with_value("2")].map(|side| side.replace("demo/web", chart));
    let output = plan_on(&scenario(entry), &old, &new, JSON).exits(status);
    assert_eq!(
        kinds(&output, "unknown"),
        if status == 3 {
            vec!["chart-unavailable"]
        } else {
            vec![]
        }
    );
}

#[test]
fn an_uninstall_needs_no_chart() {
    plan_on(&scenario(""), &prod_web("1.0.0"), "", &[]).exits(1);
    plan_on(
        &scenario(""),
        &prod_web("1.0.0"),
        "",
        &["--allow", "apps/web"],
    )
    .exits(0);
}

fn hook(event: &str) -> String {
    format!(
        "apiVersion: batch/v1\nkind: Job\nmetadata: {{name: job, annotations: {{helm.sh/hook: '{event}'}}}}\n"
    )
}

#[rstest]
#[case::a_hook(hook("pre-upgrade"), &["chart-hooks"])]
#[case::a_hook_among_tests(hook("test, post-upgrade"), &["chart-hooks"])]
#[case::a_hook_of_upgrades_only(format!("{{{{ if .Release.IsUpgrade }}}}\n{}{{{{ end }}}}", hook("pre-upgrade")), &["chart-hooks"])]
#[case::a_test(hook("test"), &[])]
#[case::a_hook_that_is_turned_off(format!("{{{{ if .Values.hook }}}}\n{}{{{{ end }}}}", hook("pre-upgrade")), &[])]
#[case::a_lookup(format!("{{{{ if not (lookup \"v1\" \"Secret\" \"a\" \"b\") }}}}\n{CLAIM}{{{{ end }}}}"), &["chart-lookup"])]
#[case::a_lookup_that_is_turned_off("{{ if .Values.keep }}{{ lookup \"v1\" \"Secret\" \"a\" \"b\" }}{{ end }}".into(), &[])]
#[case::the_mere_word("# {{ \"a lookup table\" }} lookup {{/* lookup */}}".into(), &[])]
#[case::an_object_of_installs_only(format!("{{{{ if .Release.IsInstall }}}}\n{CLAIM}{{{{ end }}}}"), &["unsupported"])]
#[case::one_that_helm_keeps(
    format!("{{{{ if .Release.IsInstall }}}}\n{}{{{{ end }}}}", CLAIM.replace("data}", "data, annotations: {helm.sh/resource-policy: keep}}")),
    &[]
)]
#[ignore = "needs helm"]
fn what_is_not_played_of_a_real_chart_gives_no_verdict(
    #[case] template: String,
    #[case] expected: &[&str],
) {
    let folder = Folder::with(&[
        ("fleet.yaml", &scenario("{name: demo/web, path: chart}")),
        ("chart/Chart.yaml", &chart_yaml("1.0.0")),
        ("chart/templates/settings.yaml", SETTINGS),
        ("chart/templates/more.yaml", &template),
        ("old/p.yaml", &with_value("1")),
        ("new/p.yaml", &with_value("2")),
    ]);
    let output = plan_in(&folder, JSON).exits(if expected.is_empty() { 0 } else { 3 });
    assert_eq!(kinds(&output, "unknown"), expected);
}

#[test]
#[ignore = "needs helm and git"]
fn each_state_has_its_own_copy_of_a_chart_in_the_repository() {
    let folder = repository(&[
        ("fleet.yaml", &scenario("{name: demo/web, path: chart}")),
        ("chart/Chart.yaml", &chart_yaml("1.0.0")),
        ("chart/templates/all.yaml", &format!("{SETTINGS}{CLAIM}")),
        ("p/web.yaml", &prod_web("1.0.0")),
    ]);
    let flags = ["--after", "p", "--fleet", "fleet.yaml"];
    folder.write("p/web.yaml", prod_web("2.0.0"));
    assert_unknown(
        since_main(&folder, &flags),
        "the chart at its `path` is version 1.0.0",
    );
    folder.write("chart/Chart.yaml", chart_yaml("2.0.0"));
    since_main(&folder, &flags).exits(0);
    folder.write("chart/templates/all.yaml", SETTINGS);
    assert_eq!(
        changes(&since_main(&folder, &flags).exits(1)),
        ["delete data on edge", "upgrade web on edge"]
    );
}

#[rstest]
#[case::an_object_of_its_own("one", 0)]
#[case::an_object_of_the_other_chart("settings", 1)]
#[ignore = "needs helm"]
fn a_chart_beside_the_change_is_rendered_on_few_clusters(#[case] name: &str, #[case] status: i32) {
    let fleet = "fleet: [{name: edge, count: 30, labels: {env: prod}}]\n\
                 charts: [{name: demo/web, path: web}, {name: demo/shop, path: shop}]\nsteps: [settle]";
    let old = with_value("{{ .Cluster.metadata.name }}");
    let shop = prod("shop", &web("1.0.0", "").replace("web", "shop"));
    let folder = Folder::with(&[
        ("fleet.yaml", fleet),
        ("web/Chart.yaml", &chart_yaml("1.0.0")),
        ("web/templates/all.yaml", SETTINGS),
        ("shop/Chart.yaml", &chart_yaml("1.0.0")),
        (
            "shop/templates/all.yaml",
            &SETTINGS.replace("settings", name),
        ),
        ("old/p.yaml", &old),
        ("new/p.yaml", &(old.clone() + &shop)),
    ]);
    plan_in(&folder, JSON).exits(status);
    let cached = folder.path(".cache").read_dir().unwrap().count();
    assert!(cached < 15, "{cached} renders are cached");
}

#[rstest]
#[case::within_the_range("v1.33.2", 0)]
#[case::with_a_suffix("v1.33.2-eks-1", 0)]
#[case::too_old("v1.31.0", 1)]
#[ignore = "needs helm"]
fn a_chart_is_rendered_for_the_version_that_the_cluster_reports(
    #[case] version: &str,
    #[case] status: i32,
) {
    let cluster = |name: &str, version: &str| {
        let metadata = json!({"name": name, "labels": {"env": "prod"}});
        let status = json!({"ready": true, "version": version});
        let api = "lib.projectsveltos.io/v1beta1";
        json!({"apiVersion": api, "kind": "SveltosCluster", "metadata": metadata, "status": status})
            .to_string()
    };
    let folder = Folder::with(&[
        (
            "fleet.yaml",
            "manifests: [a.json, b.json]\ncharts: [{name: demo/web, path: chart}]\nsteps: [settle]",
        ),
        ("a.json", &cluster("a", "v1.33.0")),
        ("b.json", &cluster("b", version)),
        (
            "chart/Chart.yaml",
            &(chart_yaml("1.0.0") + "kubeVersion: '>=1.32.0-0 <1.34.0-0'"),
        ),
        ("chart/templates/settings.yaml", SETTINGS),
        ("old/README.md", ""),
        ("new.yaml", &with_value("1")),
    ]);
    folder
        .run(&[
            "plan",
            "--before",
            "old",
            "--after",
            "new.yaml",
            "--fleet",
            "fleet.yaml",
        ])
        .exits(status);
}
