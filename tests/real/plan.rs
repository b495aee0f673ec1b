//! `plan` with its default options, on charts that it downloads from loopback.

use crate::chart_server::{self, Access};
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
    for version in versions {
        chart_server::push(&served, "web", version);
    }
    let host = chart_server::serve(&served, Access::default());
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

/// A change of a profile's chart entry, and what `plan` says about it.
pub struct ChartChange {
    old_version: &'static str,
    new_version: &'static str,
    new_values: &'static str,
    status: i32,
    /// A part of the output.
    words: &'static str,
}

pub const CHANGES: [(&str, ChartChange); 4] = [
    (
        "a_version_bump",
        ChartChange {
            old_version: "1.0.0",
            new_version: "2.0.0",
            new_values: "",
            status: 0,
            words: "upgrades apps/web 1.0.0 -> 2.0.0",
        },
    ),
    (
        "a_value_that_drops_a_workload",
        ChartChange {
            old_version: "1.0.0",
            new_version: "1.0.0",
            new_values: "workloads: {cache: false}",
            status: 1,
            words: "deletes Deployment apps/cache",
        },
    ),
    (
        "a_version_that_is_not_there",
        ChartChange {
            old_version: "1.0.0",
            new_version: "3.0.0",
            new_values: "",
            status: 1,
            words: "FAILED: the change stalls",
        },
    ),
    (
        "an_old_version_that_is_gone",
        ChartChange {
            old_version: "0.1.0",
            new_version: "2.0.0",
            new_values: "",
            status: 3,
            words: "chart demo/web 0.1.0 was not rendered",
        },
    ),
];

pub fn an_http_chart_decides_the_verdict(change: ChartChange) {
    assert_verdict("http", &change);
}

pub fn an_oci_chart_decides_the_verdict(change: ChartChange) {
    assert_verdict("oci", &change);
}

fn assert_verdict(scheme: &str, change: &ChartChange) {
    let folder = Folder::with(&[]);
    write_states(
        &folder,
        scheme,
        change.old_version,
        change.new_version,
        change.new_values,
    );
    let text = folder.run_with_downloads(&PLAN).exits(change.status).stdout;
    assert!(text.contains(change.words), "{text}");
}

pub fn without_downloads_only_the_cache_supplies_a_chart() {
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
