//! `plan`: what it reports, and the many ways in which it could wrongly say "no changes".

mod inputs;
mod reports;
mod unknowns;
mod what_if;

use serde_json::Value;

pub use self::reports::eventful;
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
fn holder(name: &str, level: &str) -> String {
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
    ["old", "new"].iter().for_each(|side| std::fs::create_dir_all(folder.path(side)).unwrap());
    let fleet: &[&str] = if folder.path("fleet.yaml").exists() { &["--fleet", "fleet.yaml"] } else { &[] };
    let seeds: &[&str] = if more.contains(&"--seeds") { &[] } else { &["--seeds", "3"] };
    folder.run(&[&["plan", "--before", "old", "--after", "new"], fleet, seeds, more].concat())
}

fn plan_on(fleet: &str, old: &str, new: &str, more: &[&str]) -> Output {
    plan_in(&Folder::with(&[("fleet.yaml", fleet), ("old/p.yaml", old), ("new/p.yaml", new)]), more)
}

/// As JSON, on [`fleet`].
fn plan(old: &str, new: &str) -> Output {
    plan_on(&fleet(), old, new, JSON)
}

const JSON: &[&str] = &["--format", "json"];

/// Each change as `ACTION NAME on CLUSTERS`, without the namespaces.
fn changes(output: &Output) -> Vec<String> {
    let line = |change: &Value| {
        let clusters = change["clusters"]
            .as_array()
            .unwrap()
            .iter()
            .map(|name| name.as_str().unwrap().replace("default/", ""));
        let (action, name) = (change["action"].as_str().unwrap(), change["name"].as_str().unwrap());
        format!("{action} {name} on {}", clusters.collect::<Vec<_>>().join(" "))
    };
    output.json()["changes"].as_array().unwrap().iter().map(line).collect()
}

/// Holds that there is no verdict, because of an unknown with these words.
#[track_caller]
fn assert_unknown(output: Output, words: &str) {
    let plan = output.exits(3).json();
    let decisive =
        |it: &&Value| it["withholdsVerdict"] == true && it["cause"].as_str().unwrap().contains(words);
    assert!(plan["unknown"].as_array().unwrap().iter().any(|it| decisive(&it)), "{plan:#}");
    assert!(!plan["summary"].as_str().unwrap().contains("no changes"));
}
