//! What goes wrong with the run itself, or under it.

use nix::sys::signal::Signal;
use serde_json::json;

use super::{EDGE, Helm, binding_arguments};
use crate::control_plane::{ControlPlane, ControlPlanes, block_on, eventually};
use crate::fixtures::{profile, web};
use crate::program::Folder;

fn statuses(plane: &ControlPlane) -> String {
    plane.kubectl(&[
        "get",
        "secrets",
        "--namespace=apps",
        "--output=jsonpath={.items[*].metadata.labels.status}",
    ])
}

/// Whether the last helm that was started still runs.
fn helm_runs(folder: &Folder) -> bool {
    let log = folder.read("helm.log");
    let id = log.lines().last().unwrap().split(' ').next().unwrap();
    let state = std::process::Command::new("ps")
        .args(["-o", "stat=", "-p", id])
        .output()
        .unwrap()
        .stdout;
    state
        .trim_ascii()
        .first()
        .is_some_and(|state| *state != b'Z')
}

pub fn a_run_that_is_killed_mid_upgrade_leaves_no_helm_and_the_next_recovers() {
    let scenario = format!(
        "{EDGE}invariants: [{{noUninstall: {{}}}}]\n\
         steps: [settle, {{apply: next.yaml}}, settle, {{expect: [{{release: {{name: web, version: 2.0.0, status: deployed}}}}]}}]"
    );
    let version = |version| {
        profile(
            "web",
            "env: prod",
            &web(version, "options: {wait: true, atomic: true}"),
        )
    };
    let folder = Folder::with(&[
        ("s.yaml", &scenario),
        ("profiles.yaml", &version("1.0.0")),
        ("next.yaml", &version("8.0.0")),
    ]);
    let planes = ControlPlanes::start(&[2]);
    let arguments = binding_arguments(&["edge"], &planes, &[]);
    folder.use_helm(Helm::Four);

    let mut run = folder.start("s.yaml", &arguments);
    run.until("the upgrade", || {
        statuses(&planes[0]) == "deployed pending-upgrade"
    });
    assert!(helm_runs(&folder));
    run.signal(Signal::SIGKILL);
    eventually("the end of helm", || {
        (!helm_runs(&folder) && folder.has_no_temporary_files()).then_some(())
    });
    assert_eq!(statuses(&planes[0]), "deployed pending-upgrade");

    let identity = || {
        planes[0]
            .get("apps/v1", "Deployment", "apps", "web")
            .unwrap()["metadata"]["uid"]
            .clone()
    };
    let before = identity();
    folder.write("next.yaml", version("2.0.0"));
    let played = folder
        .start(
            "s.yaml",
            &[&arguments[..], &["--patience=10s".into()]].concat(),
        )
        .exits(0);
    assert_eq!(
        played.operations()["default/edge"],
        ["upgrade apps/web 2.0.0 true"]
    );
    assert!(
        played
            .output
            .stderr
            .contains("an operation on apps/web has not ended")
    );
    assert_eq!(identity(), before);
    let token = std::fs::read_to_string(&planes[0].kubeconfig).unwrap();
    let token = token
        .split("token: ")
        .nth(1)
        .unwrap()
        .lines()
        .next()
        .unwrap();
    for file in ["stdout", "stderr", "trace.jsonl", "state.json", "helm.log"] {
        assert!(!folder.read(file).contains(token), "{file} holds the token");
    }
}

pub fn a_short_outage_is_survived_and_a_long_one_gives_no_verdict() {
    let scenario = "
fleet: [{name: edge}]
invariants: [{never: {object: {kind: ConfigMap, name: forbidden}}}]
steps:
  - apply: {clusters: edge, manifest: '{apiVersion: v1, kind: ConfigMap, metadata: {name: begun}}'}
  - eventually: {within: 10m, checks: [{object: {kind: ConfigMap, name: awaited}}]}
";
    let mut planes = ControlPlanes::start(&[0]);
    let folder = Folder::with(&[("s.yaml", scenario)]);
    let has_begun =
        |plane: &ControlPlane| plane.get("v1", "ConfigMap", "default", "begun").is_some();

    let mut run = folder.start(
        "s.yaml",
        &binding_arguments(&["edge"], &planes, &["--patience=4m"]),
    );
    run.until("the first step", || has_begun(&planes[0]));
    planes[0].kubectl(&["delete", "configmap", "begun"]);
    planes[0].stop_api_server();
    // A new server listens at once, so the outage shows only if it lasts until the run has called in vain.
    let address = planes[0].cluster.server().trim_start_matches("https://");
    drop(
        std::net::TcpListener::bind(address)
            .unwrap()
            .accept()
            .unwrap(),
    );
    planes[0].start_api_server();
    planes[0].kubectl(&["create", "configmap", "awaited"]);
    let played = run.exits(0);
    assert_eq!(
        played
            .events("fault")
            .map(|fault| fault["active"] == true)
            .collect::<Vec<_>>(),
        [true, false]
    );

    planes[0].kubectl(&["delete", "configmap", "awaited"]);
    let mut run = folder.start(
        "s.yaml",
        &binding_arguments(&["edge"], &planes, &["--patience=3s"]),
    );
    run.until("the first step", || has_begun(&planes[0]));
    planes[0].stop_api_server();
    let played = run.exits(3);
    assert!(
        played
            .output
            .stdout
            .contains("NO VERDICT: cluster default/edge cannot be"),
        "{}",
        played.output.stdout
    );
    assert!(
        played
            .events("check")
            .all(|check| check["verdict"] == "unknown")
    );
}

pub fn the_seconds_in_which_the_probe_fails_are_downtime() {
    let scenario = "
fleet: [{name: edge, nodes: 2}]
invariants: [{maxDowntime: {network: 0s}}]
steps:
  - apply: {clusters: edge, manifest: '{apiVersion: v1, kind: ConfigMap, metadata: {name: begun}}'}
  - eventually: {within: 10m, checks: [{object: {kind: ConfigMap, name: done}}]}
  - settle
";
    let planes = ControlPlanes::start(&[2]);
    let folder = Folder::with(&[("s.yaml", scenario)]);
    let mut run = folder.start(
        "s.yaml",
        &binding_arguments(&["edge"], &planes, &["--probe"]),
    );
    run.until("the first step", || {
        planes[0]
            .get("v1", "ConfigMap", "default", "begun")
            .is_some()
    });
    for ready in ["False", "True"] {
        let pods = fleet_twin_real::cluster::Kind::built_in("v1", "Pod");
        let status = json!({"conditions": [{"type": "Ready", "status": ready}]});
        block_on(
            planes[0]
                .cluster
                .merge_status(&pods, "fleet-twin-probe", "client", &status),
        )
        .unwrap();
        planes[0].kubectl(&["get", "pods", "--all-namespaces"]);
    }
    planes[0].kubectl(&["create", "configmap", "done"]);
    let played = run.exits(1);
    let states: Vec<_> = played
        .events("network")
        .map(|network| network["state"].as_str().unwrap())
        .collect();
    assert_eq!(states, ["up", "up", "down", "up"]);
    assert!(
        played.output.stdout.contains("network down for"),
        "{}",
        played.output.stdout
    );
    let probe = planes[0].get("v1", "Namespace", "", "fleet-twin-probe");
    assert!(probe.is_none_or(|namespace| namespace["status"]["phase"] == "Terminating"));
}
