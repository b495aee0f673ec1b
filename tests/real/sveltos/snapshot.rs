//! `fleet-twin snapshot`.

use serde_json::{Value, json};

use super::{charts, cluster, grant, managing, profile, put, summary};
use crate::control_plane::ControlPlane;
use crate::program::Folder;

const TOKEN: &str = "battery-staple";
/// So many ConfigMaps take more than one page of a list.
const CROWD: usize = 505;

pub fn a_cluster_without_sveltos_is_refused(plane: &ControlPlane) {
    let folder = Folder::with(&[]);
    assert!(
        folder
            .run(&["snapshot", "--management", plane.target()])
            .exits(2)
            .stderr
            .contains("it has no Sveltos")
    );
}

pub fn a_snapshot_loads_and_holds_no_secret(plane: &ControlPlane) {
    fill(plane);
    let folder = Folder::with(&[]);
    let guest = plane.guest_kubeconfig();
    let snapshot = |more: &[&str]| {
        folder.run(&[&["snapshot", "--management", guest.to_str().unwrap()], more].concat())
    };
    assert!(
        snapshot(&["-o", "fleet.json"])
            .exits(3)
            .stderr
            .contains("forbidden")
    );
    assert!(!folder.path("fleet.json").exists());
    grant(plane, "fleet-twin-snapshot");
    snapshot(&["-o", "fleet.json"]).exits(0);
    let text = folder.read("fleet.json");
    assert_eq!(text, snapshot(&[]).exits(0).stdout);
    for absent in [
        TOKEN,
        "YmF0dGVye",
        "dG9rZW46",
        "kubeconfig",
        "crowd",
        "managedFields",
    ] {
        assert!(!text.contains(absent), "{absent}");
    }
    let crowded = snapshot(&["--all", "ConfigMap"]).exits(0).stdout;
    assert_eq!(crowded.matches("\"name\":\"crowd-").count(), CROWD);
    assert!(
        snapshot(&["--all", "Deployment"])
            .exits(2)
            .stderr
            .contains("no kind Deployment in the core API group")
    );

    let scenario =
        |check: &str| format!("manifests: [fleet.json]\nsteps: [settle, {{expect: [{check}]}}]");
    let run = |check: &str| {
        folder.write("s.yaml", scenario(check));
        folder.run(&["run", "s.yaml"])
    };
    run("release: {clusters: open, name: apps/shop, version: 1.2.0, values: {motto: \"a\\u2028b\\x7f\"}}")
        .exits(0);
    let secret_values =
        format!("release: {{clusters: closed, name: apps/vault, values: {{token: {TOKEN}}}}}");
    assert!(run(&secret_values).exits(3).stdout.contains("redacted"));
    assert!(
        folder
            .run(&["get", "clustersummaries", "-f", "fleet.json"])
            .stdout
            .contains("shop-sveltos-open")
    );
    snapshot(&["-o", "fleet.json", "--show-secrets"]).exits(0);
    run(&secret_values).exits(0);
    folder.write(
        "fleet.json",
        text.replace("\"version\":1}", "\"version\":2}"),
    );
    assert!(
        run(&secret_values)
            .exits(2)
            .stderr
            .contains("snapshot of version 2")
    );
    plane.kubectl(&["delete", "clustersummaries,clusterprofiles", "--all"]);
    plane.kubectl(&["delete", "sveltosclusters", "open", "closed"]);
}

/// Cluster `open` has values from a ConfigMap, and `closed` from a Secret whose name is a template.
fn fill(plane: &ControlPlane) {
    let object = |kind: &str, name: &str| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": "default"}});
    let with = |mut object: Value, field: &str, value: Value| {
        object[field] = value;
        object
    };
    for number in 0..CROWD {
        put(plane, &object("ConfigMap", &format!("crowd-{number}")));
    }
    put(
        plane,
        &with(
            object("ConfigMap", "shop"),
            "data",
            json!({"values": "motto: \"a\\u2028b\\x7f\"", "note": "# \u{2028}"}),
        ),
    );
    let mut secret = with(
        object("Secret", "closed-values"),
        "stringData",
        json!({"values": format!("token: {TOKEN}")}),
    );
    secret["metadata"]["annotations"] = json!({"kapp.k14s.io/original": TOKEN});
    put(
        plane,
        &with(
            secret,
            "type",
            "addons.projectsveltos.io/cluster-profile".into(),
        ),
    );
    let uses = [
        ("shop", "open", "ConfigMap", "shop"),
        (
            "vault",
            "closed",
            "Secret",
            "{{ .Cluster.metadata.name }}-values",
        ),
    ];
    for (name, on, kind, source) in uses {
        let mut spec = json!({"clusterSelector": {"matchLabels": {"site": on}}, "helmCharts": charts(name, "1.2.0")});
        spec["helmCharts"][0]["valuesFrom"] = json!([{"kind": kind, "name": source}]);
        put(plane, &cluster(on, &json!({"site": on})));
        put(plane, &profile(name, &spec));
        put(
            plane,
            &summary(name, on, &spec, &managing(name, "1.2.0", "Provisioned")),
        );
    }
}
