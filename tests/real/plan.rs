//! `plan` with its default options, on charts that it downloads from loopback.

use rstest::rstest;

use crate::chart_server::{self, Guard};
use crate::fixtures::{prod, sveltos_cluster, web};
use crate::program::Folder;

const WORKLOADS: &str = "\
{{- range $name, $enabled := .Values.workloads }}{{ if $enabled }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $name }}}
spec:
  selector: {matchLabels: {app: {{ $name }}}}
  template:
    metadata: {labels: {app: {{ $name }}}}
    spec: {containers: [{name: main, image: 'web:{{ $.Chart.Version }}'}]}
{{ end }}{{ end }}";

/// Serves versions 1.0.0 and 2.0.0 of the chart `web`, and gives the fields of a profile's entry that lead to it.
fn publish(folder: &Folder, scheme: &str) -> (String, &'static str) {
    let versions = ["1.0.0", "2.0.0"];
    for version in versions {
        folder.write(
            &format!("{version}/Chart.yaml"),
            format!("apiVersion: v2\nname: web\nversion: {version}"),
        );
        folder.write(
            &format!("{version}/values.yaml"),
            "workloads: {front: true, cache: true}",
        );
        folder.write(&format!("{version}/templates/all.yaml"), WORKLOADS);
    }
    let served = folder.path("served");
    chart_server::publish(&served, &versions.map(|version| folder.path(version)));
    versions
        .iter()
        .for_each(|version| chart_server::push(&served, "web", version));
    let host = chart_server::serve(&served, Guard::default());
    match scheme {
        "oci" => (
            format!("oci://{host}/charts"),
            "registryCredentialsConfig: {plainHTTP: true},",
        ),
        _ => (format!("http://{host}"), ""),
    }
}

fn write_states(folder: &Folder, scheme: &str, old: &str, new: &str, values: &str) {
    let (url, more) = publish(folder, scheme);
    let side = |version, values| {
        prod("web", &web(version, &format!("{more} values: '{values}'")))
            .replace("https://charts.example.test", &url)
    };
    folder.write("old.yaml", side(old, ""));
    folder.write("new.yaml", side(new, values));
    folder.write("fleet.yaml", sveltos_cluster("edge", "env: prod"));
}

const PLAN: [&str; 7] = [
    "plan",
    "--before",
    "old.yaml",
    "--after",
    "new.yaml",
    "--fleet",
    "fleet.yaml",
];

#[rstest]
#[case::a_version_bump("1.0.0", "2.0.0", "", 0, "upgrades apps/web 1.0.0 -> 2.0.0")]
#[case::a_value_that_drops_a_workload(
    "1.0.0",
    "1.0.0",
    "workloads: {cache: false}",
    1,
    "deletes Deployment apps/cache"
)]
#[case::a_version_that_is_not_there("1.0.0", "3.0.0", "", 1, "FAILED: the change stalls")]
#[case::an_old_version_that_is_gone(
    "0.1.0",
    "2.0.0",
    "",
    3,
    "chart demo/web 0.1.0 was not rendered"
)]
#[ignore = "needs helm"]
fn a_downloaded_chart_decides_the_verdict(
    #[case] old: &str,
    #[case] new: &str,
    #[case] values: &str,
    #[case] status: i32,
    #[case] words: &str,
    #[values("http", "oci")] scheme: &str,
) {
    let folder = Folder::with(&[]);
    write_states(&folder, scheme, old, new, values);
    let text = folder.run_with_downloads(&PLAN).exits(status).stdout;
    assert!(text.contains(words), "{text}");
}

#[test]
#[ignore = "needs helm"]
fn without_downloads_only_the_cache_supplies_a_chart() {
    let folder = Folder::with(&[]);
    write_states(&folder, "http", "1.0.0", "2.0.0", "");
    folder.run(&PLAN).exits(3);
    folder
        .run_with_downloads(&[&PLAN[..], &["--pull-charts=false"]].concat())
        .exits(3);
    folder
        .run(&[&PLAN[..], &["--pull-charts"]].concat())
        .exits(0);
    folder.run(&PLAN).exits(0);
}
