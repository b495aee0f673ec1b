//! `plan`: what it reports, and the many ways in which it could wrongly say "no changes".

mod assumptions;
mod charts;
mod exports;
mod files;
mod inputs;
mod properties;
mod readers;
mod reports;
mod stalls;
mod unknowns;
mod what_if;

use std::process::Command;

use serde_json::{Value, json};

pub use self::reports::folder_with_mixed_changes;
use crate::fixtures::{holding, profile, web};
use crate::program::{Folder, Output};

/// SveltosClusters `edge-1` and so on, one for each set of labels.
fn clusters(labels: &[&str]) -> String {
    let cluster = |(index, labels): (usize, &&str)| {
        format!(
            "---\napiVersion: lib.projectsveltos.io/v1beta1\nkind: SveltosCluster\nmetadata:\n  \
             name: edge-{}\n  namespace: default\n  labels: {{{labels}}}\n",
            index + 1
        )
    };
    labels.iter().enumerate().map(cluster).collect()
}

/// Two clusters with `env: prod`, and one with `env: dev`.
fn fleet() -> String {
    clusters(&["env: prod", "env: prod", "env: dev"])
}

/// The profile `web`, which puts that version of release apps/web on the clusters with `env: prod`.
fn prod_web(version: &str) -> String {
    profile("web", "env: prod", &web(version, ""))
}

/// A ConfigMap that holds the ConfigMap apps/settings.
fn settings_config_map(name: &str, level: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}, namespace: default}}\ndata:\n  all.yaml: |\n    \
         apiVersion: v1\n    kind: ConfigMap\n    metadata: {{name: settings, namespace: apps}}\n    data:\n      level: {level}\n"
    )
}

fn refers_to(name: &str) -> String {
    format!("policyRefs: [{{kind: ConfigMap, namespace: default, name: {name}}}]")
}

/// Plans from the folder `old` to the folder `new`, with `fleet.yaml` if there is one. A few seeds are enough for most tests.
fn plan_in(folder: &Folder, more: &[&str]) -> Output {
    for side in ["old", "new"] {
        std::fs::create_dir_all(folder.path(side)).unwrap();
    }
    let fleet: &[&str] = if folder.path("fleet.yaml").exists() {
        &["--fleet", "fleet.yaml"]
    } else {
        &[]
    };
    let seeds: &[&str] = if more.contains(&"--seeds") {
        &[]
    } else {
        &["--seeds", "3"]
    };
    folder.run(
        &[
            &["plan", "--before", "old", "--after", "new"],
            fleet,
            seeds,
            more,
        ]
        .concat(),
    )
}

/// A scenario that has a model of the chart demo/web and the clusters of `file`.
fn scenario_with_chart_model(file: &str) -> String {
    format!("manifests: [{file}]\ncharts: [{{name: demo/web, workloads: []}}]\nsteps: [settle]\n")
}

/// Plans on the clusters of `fleet`, where demo/web has a model. A scenario is taken as it is.
fn plan_on(fleet: &str, old: &str, new: &str, more: &[&str]) -> Output {
    let scenario = if fleet.contains("steps: ") {
        fleet.to_owned()
    } else {
        scenario_with_chart_model("clusters.yaml")
    };
    let files = [
        ("fleet.yaml", &*scenario),
        ("clusters.yaml", fleet),
        ("old/p.yaml", old),
        ("new/p.yaml", new),
    ];
    plan_in(&Folder::with(&files), more)
}

/// Plans with no fleet, on made-up clusters.
fn plan_without_fleet(old: &str, new: &str) -> Output {
    plan_in(
        &Folder::with(&[("old/p.yaml", old), ("new/p.yaml", new)]),
        JSON,
    )
}

/// Plans on the clusters of [`fleet`], with JSON output.
fn plan(old: &str, new: &str) -> Output {
    plan_on(&fleet(), old, new, JSON)
}

const JSON: &[&str] = &["--format", "json"];

/// Formats each change as `ACTION NAME on CLUSTERS`, without the namespaces.
fn changes(output: &Output) -> Vec<String> {
    let line = |change: &Value| {
        let clusters = change["clusters"]
            .as_array()
            .unwrap()
            .iter()
            .map(|name| name.as_str().unwrap().replace("default/", ""));
        let action = change["action"].as_str().unwrap();
        let name = change["name"].as_str().unwrap();
        format!(
            "{action} {name} on {}",
            clusters.collect::<Vec<_>>().join(" ")
        )
    };
    output.json()["changes"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

/// Asserts that the plan has no verdict, because of an unknown that mentions `words`.
#[track_caller]
fn assert_unknown(output: Output, words: &str) {
    let plan = output.exits(3).json();
    let decisive = |it: &&Value| {
        it["withholdsVerdict"] == true && it["cause"].as_str().unwrap().contains(words)
    };
    assert!(
        plan["unknown"]
            .as_array()
            .unwrap()
            .iter()
            .any(|unknown| decisive(&unknown)),
        "{plan:#}"
    );
    assert!(!plan["summary"].as_str().unwrap().contains("no changes"));
}

/// Returns the `kind` of each entry in a list of the plan, except for unknowns that do not block the verdict.
fn kinds(output: &Output, list: &str) -> Vec<String> {
    let plan = output.json();
    let entries = plan[list]
        .as_array()
        .unwrap()
        .iter()
        .filter(|entry| entry["withholdsVerdict"] != false);
    let mut kinds: Vec<String> = entries
        .map(|entry| entry["kind"].as_str().unwrap().to_owned())
        .collect();
    kinds.sort();
    kinds.dedup();
    kinds
}

/// A Deployment apps/`name` with this image, as one line. `pod` adds to the metadata and the spec of its pods.
fn deployment(name: &str, image: &str, replicas: u32, pod: &Value) -> String {
    let mut template = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "main", "image": image}]}});
    for (part, fields) in pod.as_object().into_iter().flatten() {
        template[part]
            .as_object_mut()
            .unwrap()
            .extend(fields.as_object().unwrap().clone());
    }
    let spec = json!({"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template});
    let metadata = json!({"name": name, "namespace": "apps"});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec})
        .to_string()
}

/// Applies each version of the manifests in turn, and exports the management cluster.
fn export_after(versions: &[&str]) -> String {
    let step = |text: &&str| [json!({"apply": {"manifest": text}}), json!("settle")];
    let scenario = json!({"manifests": ["fleet.yaml"], "steps": versions.iter().flat_map(step).collect::<Value>()});
    let played = Folder::with(&[("s.yaml", &scenario.to_string()), ("fleet.yaml", &fleet())])
        .play("s.yaml", &[]);
    played.export().to_string()
}

fn git(folder: &Folder, arguments: &str) {
    let mut command = Command::new("git");
    command.args([
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.test",
        "-c",
        "commit.gpgsign=false",
    ]);
    let output = command
        .args(arguments.split(' '))
        .current_dir(folder.path(""))
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}

/// A repository with one commit of these files.
fn repository(files: &[(&str, &str)]) -> Folder {
    let folder = Folder::with(files);
    for step in [
        "init --initial-branch main",
        "add --all",
        "commit --message first",
    ] {
        git(&folder, step);
    }
    folder
}

fn since_main(folder: &Folder, more: &[&str]) -> Output {
    folder.run(&[&["plan", "--base", "main", "--seeds", "2"], JSON, more].concat())
}
