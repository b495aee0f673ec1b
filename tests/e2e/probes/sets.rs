//! The sets that pick clusters, and follow their probes.

use serde_json::Value;

use super::*;

fn set(spec: &str) -> String {
    format!(
        "---\napiVersion: lib.projectsveltos.io/v1beta1\nkind: ClusterSet\nmetadata: {{name: pool}}\n{spec}\n"
    )
}

fn pooled() -> String {
    profile("web", "", &format!("setRefs: [pool]\n{}", web("1.0.0", "")))
}

fn set_status(manifests: &str, steps: &str) -> Value {
    let steps = &format!(
        "{steps}\n- expect: [object: {{clusters: management, kind: ClusterSet, name: pool}}]"
    );
    let played = Folder::with(&[("s.yaml", &scenario(steps)), ("profiles.yaml", manifests)])
        .play("s.yaml", &[]);
    let status = played.stored("ClusterSet").next().unwrap()["status"].clone();
    played.output.exits(0);
    status
}

fn names(references: &Value) -> Vec<&str> {
    references
        .as_array()
        .unwrap()
        .iter()
        .map(|reference| reference["name"].as_str().unwrap())
        .collect()
}

fn references(names: &[&str]) -> Value {
    names
        .iter()
        .map(|name| json!({"kind": "SveltosCluster", "namespace": "default", "name": name}))
        .collect()
}

#[test]
fn a_set_fills_up_from_its_selector_and_then_from_its_references_in_order() {
    let spec = format!(
        "spec: {{maxReplicas: 2, clusterSelector: {{matchLabels: {{first: 'yes'}}}}, clusterRefs: {}}}",
        references(&["edge-2", "edge-1"])
    );
    let status = set_status(
        &set(&spec),
        "- label: {clusters: edge-3, set: {first: 'yes'}}\n- settle\n- delete: {kind: ClusterSet, name: pool}\n- settle\n- apply: profiles.yaml\n- settle",
    );
    assert_eq!(
        names(&status["matchingClusterRefs"]),
        ["edge-3", "edge-2", "edge-1"]
    );
    assert_eq!(names(&status["selectedClusterRefs"]), ["edge-3", "edge-2"]);
}

#[rstest]
fn an_exported_set_keeps_its_clusters(#[values("edge-1", "edge-2", "edge-3")] selected: &str) {
    let spec = format!(
        "spec: {{maxReplicas: 1, clusterSelector: {{matchLabels: {{env: prod}}}}}}\nstatus: {{selectedClusterRefs: {}}}",
        references(&[selected])
    );
    assert_eq!(
        names(&set_status(&set(&spec), "- settle")["selectedClusterRefs"]),
        [selected]
    );
}

#[test]
fn a_lower_max_replicas_drops_one_too_many_for_a_moment() {
    let manifests = set("spec: {maxReplicas: 3, clusterSelector: {matchLabels: {env: prod}}}");
    let steps = "- settle\n- patch: {kind: ClusterSet, name: pool, merge: {spec: {maxReplicas: 2}}}\n- settle";
    let played = Folder::with(&[("s.yaml", &scenario(steps)), ("profiles.yaml", &manifests)])
        .play("s.yaml", &[]);
    let actions: Vec<_> = played
        .events("controller")
        .skip(3)
        .map(|event| event["action"].as_str().unwrap())
        .collect();
    assert_eq!(
        actions,
        [
            "drops the cluster",
            "drops the cluster",
            "selects the cluster"
        ]
    );
}

#[test]
fn a_failover_waits_for_the_resync() {
    let manifests = set(&format!(
        "spec: {{maxReplicas: 1, clusterRefs: {}}}",
        references(&["edge-1", "edge-2"])
    )) + &pooled();
    let steps = "- settle\n- fault: {clusters: edge-1, kind: unreachable}\n- wait: 9m\n\
                 - expect: [release: {clusters: edge-2, name: apps/web, absent: true}]\n- wait: 2m\n\
                 - expect: [release: {clusters: edge-2, name: apps/web}]";
    assert!(
        run_text(&scenario(steps), &manifests, &[])
            .exits(0)
            .stdout
            .contains("next resync")
    );
}

#[test]
fn a_set_among_the_cluster_refs_is_followed_with_a_warning() {
    let manifests = set(&format!(
        "spec: {{maxReplicas: 1, clusterRefs: {}}}",
        references(&["edge-2"])
    )) + &pooled().replace(
        "setRefs: [pool]",
        "clusterRefs: [{kind: ClusterSet, name: pool}]",
    );
    let output = run_text(
        &scenario("- settle\n- expect: [release: {clusters: edge-2, name: apps/web}]"),
        &manifests,
        &[],
    );
    assert!(output.exits(0).stderr.contains("setRefs: [pool]"));
}
