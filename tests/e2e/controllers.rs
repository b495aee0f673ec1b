//! Events, classifiers, health checks and reloaders: what a scenario's own checks cannot show.

mod cost;
mod events;
mod loading;
mod loops;
mod management;
mod notifications;
mod unknowns;

use rstest::rstest;
use serde_json::{Value, json};

use crate::fixtures::{FLEET, fleet_of, profile, web};
use crate::program::{Folder, Output, Played};

const POLICIES: &str = include_str!("../../scenarios/manifests/service-policies.yaml");
const SERVICES: &str = include_str!("../../scenarios/manifests/services.yaml");
const CLASSIFIERS: &str = include_str!("../../scenarios/manifests/classifiers.yaml");
const DATABASE: &str = include_str!("../../scenarios/manifests/database.yaml");
const REGISTRY: &str = include_str!("../../scenarios/manifests/cluster-registry.yaml");
const HEALTH: &str = include_str!("../../scenarios/manifests/health.yaml");
const RELOADER: &str = include_str!("../../scenarios/manifests/reloader.yaml");

const CRASH: &str = "- settle\n- fault: {kind: podsCrash, namespace: apps}\n- settle";

const EDGE: &str = "---\n{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, \
                    metadata: {name: edge, labels: {env: prod}}, status: {ready: true, version: v1.33.1}}\n";

fn object(kind: &str, name: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: lib.projectsveltos.io/v1beta1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec: {spec}\n"
    )
}

/// A ConfigMap in the management cluster whose `content` is a template for EventTriggers.
fn content(name: &str, content: &str) -> String {
    let metadata = json!({"name": name, "annotations": {"projectsveltos.io/instantiate": "ok"}});
    format!(
        "---\n{}\n",
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"content": content}})
    )
}

/// A step that applies `manifest` inside clusters.
fn apply_in_clusters(clusters: &str, manifest: &str) -> String {
    format!(
        "- apply: {{clusters: {clusters}, manifest: {}}}\n",
        json!(manifest)
    )
}

fn folder(manifests: &str, steps: &str) -> Folder {
    Folder::with(&[
        (
            "s.yaml",
            &format!("{FLEET}manifests: [m.yaml]\nsteps:\n{steps}"),
        ),
        ("m.yaml", manifests),
    ])
}

fn play(manifests: &str, steps: &str) -> Played {
    folder(manifests, steps).play("s.yaml", &[])
}

fn times(played: &Played, kind: &str, wanted: impl Fn(&Value) -> bool) -> Vec<f64> {
    played
        .events(kind)
        .filter(|event| wanted(event))
        .map(|event| event["t"].as_f64().unwrap())
        .collect()
}

#[track_caller]
fn assert_contains_all(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}

#[test]
fn questions_know_the_kinds() {
    let manifests = [
        POLICIES,
        CLASSIFIERS,
        HEALTH,
        &profile("web", "env: prod", &web("1.0.0", "")),
    ]
    .join("---\n");
    let charts = FLEET.to_owned() + "  - {name: demo/backup, workloads: [{kind: Deployment}]}\n";
    let steps = apply_in_clusters("[edge-1, edge-2]", SERVICES)
        + &apply_in_clusters("edge-1", DATABASE)
        + CRASH;
    let folder = Folder::with(&[
        (
            "s.yaml",
            &format!("{charts}manifests: [m.yaml]\nsteps:\n{steps}"),
        ),
        ("m.yaml", &manifests),
    ]);
    let questions = [
        "get eventtriggers",
        "get eventreports",
        "get classifierreports",
        "get clusterhealthchecks",
        "get healthcheckreports",
        "show resources --cluster edge-1",
        "tree EventTrigger/open-ports",
        "tree Classifier/runs-postgresql",
        "tree ClusterHealthCheck/production",
    ];
    let answer = |question: &str| {
        let arguments: Vec<_> = question.split(' ').chain(["s.yaml"]).collect();
        format!("$ {question}\n{}\n", folder.run(&arguments).exits(0).stdout)
    };
    insta::assert_snapshot!(questions.map(answer).concat());
}

#[test]
#[ignore = "needs helm"]
fn a_reloader_rolls_the_workloads_of_a_chart_once_for_each_edit() {
    let (_, deployment) = RELOADER.split_once("  deployment.yaml: |\n").unwrap();
    let settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {level: {{ .Values.level }} } }";
    let with_level = |level| {
        profile(
            "web",
            "env: prod",
            &format!(
                "reloader: true\n{}",
                web("1.0.0", &format!("values: 'level: {level}'"))
            ),
        )
    };
    let steps = "[apply: info.yaml, settle, apply: debug.yaml, settle, expect: [object: {kind: Reloader, name: web--helm}]]";
    let scenario = format!(
        "fleet: [{{name: edge, labels: {{env: prod}}}}]\ncharts: [{{name: demo/web, path: web}}]\nsteps: {steps}"
    );
    let files = [
        (
            "web/Chart.yaml",
            "{apiVersion: v2, name: web, version: 1.0.0}",
        ),
        (
            "web/templates/settings.yaml",
            &format!("# The level of logging.\n{settings}"),
        ),
        (
            "web/templates/deployment.yaml",
            &deployment.trim_start().replace("\n    ", "\n"),
        ),
        ("info.yaml", &with_level("info")),
        ("debug.yaml", &with_level("debug")),
        ("s.yaml", &scenario),
    ];
    let played = Folder::with(&files).play("s.yaml", &[]);
    assert_eq!(
        times(&played, "pod", |pod| pod["status"] == "Deleted").len(),
        2,
        "{}",
        played.output.stdout
    );
    assert_contains_all(
        &played.output.exits(0).stdout,
        &["Reloader of ConfigMap apps/settings rolls Deployment apps/proxy"],
    );
}

#[test]
fn the_report_tells_the_chain() {
    insta::assert_snapshot!(
        Folder::with(&[])
            .run(&["run", "chain-classify-transition-health"])
            .exits(0)
            .stdout
    );
}

#[rstest]
fn the_built_in_scenarios_hold_on_other_seeds(#[values("2", "3", "4", "5")] seed: &str) {
    let names = "event-per-resource event-other-cluster event-cloud-events classifier-labels health-notifications reloader \
                 profile-of-profiles chain-classify-transition-health classifier-management cluster-token-renewal";
    Folder::with(&[])
        .run(
            &["run", "--seed", seed]
                .into_iter()
                .chain(names.split(' '))
                .collect::<Vec<_>>(),
        )
        .exits(0);
}
