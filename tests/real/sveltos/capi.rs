//! Clusters that Cluster API has made.

use std::path::Path;

use fleet_twin_model::api::kinds::CAPI_GROUP;
use serde_json::{Value, json};

use super::{charts, define_kind, managing, profile, put, summary};
use crate::control_plane::ControlPlane;
use crate::program::Folder;
use crate::terminal::Terminal;

const PROVIDER: &str = "infrastructure.cluster.x-k8s.io";

/// The Cluster as it is in Git, without a status.
pub fn manifest() -> Value {
    json!({
        "apiVersion": format!("{CAPI_GROUP}/v1beta2"),
        "kind": "Cluster",
        "metadata": {"name": "made", "namespace": "default", "labels": {"site": "made"}},
        "spec": {"infrastructureRef": {"apiGroup": PROVIDER, "kind": "TestCluster", "name": "made"}},
    })
}

/// Defines the kinds that the cluster does not serve yet, and does what Cluster API does for `managed`.
pub fn create(management: &ControlPlane, managed: &ControlPlane) {
    if management
        .kubectl(&["api-resources", "--api-group", CAPI_GROUP, "-o=name"])
        .is_empty()
    {
        define_kind(management, CAPI_GROUP, "v1beta2", "Cluster");
    }
    define_kind(management, PROVIDER, "v1beta2", "TestCluster");
    let metadata = |name| json!({"name": name, "namespace": "default"});
    let mut cluster = manifest();
    cluster["status"] = json!({"conditions": [{
        "type": "ControlPlaneInitialized", "status": "True", "reason": "Initialized", "message": "",
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    }]});
    let data = json!({"a-note": "no kubeconfig", "value": std::fs::read_to_string(&managed.kubeconfig).unwrap()});
    for object in [
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata("made-kubeconfig"), "stringData": data}),
        json!({"apiVersion": format!("{PROVIDER}/v1beta2"), "kind": "TestCluster", "metadata": metadata("made"), "spec": {"region": "north"}}),
        cluster,
    ] {
        put(management, &object);
    }
}

/// This leaves no profile and no summary.
pub fn the_cluster_is_exported_and_watched(planes: &[ControlPlane]) {
    let mut spec = json!({"clusterSelector": {"matchLabels": {"site": "made"}}, "helmCharts": charts("till", "1.0.0")});
    spec["helmCharts"][0]["values"] = "region: {{ .InfrastructureProvider.spec.region }}".into();
    let mut summary = summary(
        "till",
        "made",
        &spec,
        &managing("till", "1.0.0", "Provisioned"),
    );
    summary["metadata"]["name"] = "till-capi-made".into();
    summary["spec"]["clusterType"] = "Capi".into();
    put(&planes[0], &profile("till", &spec));
    put(&planes[0], &summary);

    let check = "release: {clusters: made, name: apps/till, owner: till, values: {region: north}}";
    let folder = Folder::with(&[(
        "s.yaml",
        &format!("manifests: [fleet.json]\nsteps: [settle, {{expect: [{check}]}}]"),
    )]);
    folder
        .run(&[
            "snapshot",
            "--management",
            planes[0].target(),
            "-o",
            "fleet.json",
        ])
        .exits(0);
    assert!(!folder.read("fleet.json").contains("made-kubeconfig"));
    folder.run(&["run", "s.yaml"]).exits(0);

    let mut terminal = Terminal::start(
        Path::new("/"),
        &["watch", "--management", planes[0].target()],
        "",
    );
    terminal.press("", "● live");
    terminal.resize(170, 50);
    terminal.press(":cluster made\r", "apps/till");
    terminal.press("", "node-1");
    terminal.press("q", "");
    assert!(terminal.finish().success());
    planes[0].kubectl(&[
        "delete",
        "clustersummary/till-capi-made",
        "clusterprofile/till",
    ]);
}

/// The tests' controller answers only the canary.
pub fn a_run_sets_its_labels_and_no_more(management: &ControlPlane) {
    let folder = Folder::with(&[("made.json", &manifest().to_string())]);
    let run = |scenario: &str| {
        folder.write("s.yaml", scenario);
        let arguments = [
            "run",
            "s.yaml",
            "--backend=sveltos",
            "--yes",
            "--management",
            management.target(),
        ];
        folder.run(&[&arguments[..], &["--trace=trace.jsonl"]].concat())
    };
    let mistaken = run("fleet: [{name: made}]\nsteps: [settle]")
        .exits(2)
        .stderr;
    assert!(
        mistaken.contains("the management cluster has Cluster default/made"),
        "{mistaken}"
    );
    let deleting = run("manifests: [made.json]\nsteps: [{delete: {kind: Cluster, name: made}}]")
        .exits(2)
        .stderr;
    assert!(
        deleting.contains("which this run does not register"),
        "{deleting}"
    );
    let steps = "[{label: {set: {tried: once}}}, {expect: [{labels: {match: {tried: once}}}, {nodes: {ready: true}}]}]";
    super::run::with_canaries(management, || {
        run(&format!("manifests: [made.json]\nsteps: {steps}")).exits(0)
    });
    let trace = folder.read("trace.jsonl");
    let states: Vec<&str> = trace
        .lines()
        .filter(|line| line.contains(r#""type":"cluster""#))
        .collect();
    assert!(
        !states.is_empty() && states.iter().all(|line| line.contains(r#""ready":true"#)),
        "{states:?}"
    );
    let stored = management
        .get(
            &format!("{CAPI_GROUP}/v1beta2"),
            "Cluster",
            "default",
            "made",
        )
        .unwrap();
    assert_eq!(
        (&stored["metadata"]["labels"]["tried"], &stored["spec"]),
        (&json!("once"), &manifest()["spec"])
    );
}
