//! Feedback loops between controllers.

use super::*;

fn assert_flaps(manifests: &str, steps: &str, links: &[&str]) {
    let played = play(manifests, steps);
    assert_eq!(
        played.events("settled").last().unwrap()["outcome"],
        "flapping"
    );
    let cycle = played.events("cycle").next().unwrap()["links"].to_string();
    assert_contains_all(&cycle, links);
    assert_contains_all(
        &played.output.exits(1).stdout,
        &[&["it flaps in a cycle: "], links].concat(),
    );
}

#[test]
fn a_classifier_that_undoes_itself_flaps() {
    let classifier = "\n  classifierLabels: [{key: agent, value: missing}]\n  deployedResourceConstraint:\n    \
                      resourceSelectors: [{group: '', version: v1, kind: ConfigMap, name: agent}]\n    \
                      aggregatedClassification: 'function evaluate() return {matching = #resources == 0} end'";
    let manifests = object("Classifier", "lacks-agent", classifier)
        + &content(
            "agent",
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: agent, namespace: apps}}",
        )
        + &profile(
            "agent",
            "agent: missing",
            "policyRefs: [{kind: ConfigMap, name: agent}]",
        );
    let links = [
        "Classifier lacks-agent sets the label agent=missing",
        "ClusterProfile agent writes ConfigMap apps/agent",
        "Classifier lacks-agent removes the label agent",
        "ClusterProfile agent deletes ConfigMap apps/agent",
    ];
    assert_flaps(&manifests, "- settle", &links);
}

#[test]
fn a_trigger_that_feeds_itself_flaps() {
    let (head, _) = POLICIES.split_once("---\napiVersion: v1").unwrap();
    let another = "{apiVersion: v1, kind: Service, metadata: {name: '{{ .Resource.metadata.name }}x', namespace: apps, labels: {expose: 'true'}}}";
    let links = [
        "EventTrigger open-ports creates a ClusterProfile",
        "a profile of EventTrigger open-ports writes a Service",
    ];
    assert_flaps(
        &(head.to_owned() + &content("open-ports", another)),
        &(apply_in_clusters("edge-1", SERVICES) + "- settle"),
        &links,
    );
}

#[test]
fn a_trigger_that_follows_a_long_rollout_does_not_flap() {
    let source = "{resourceSelectors: [{group: '', version: v1, kind: Pod, namespace: data}]}";
    let trigger = "{sourceClusterSelector: {matchLabels: {env: prod}}, eventSourceName: s, oneForEvent: true, policyRefs: [{kind: ConfigMap, name: c}]}";
    let exporter = DATABASE.replace(
        "name: db, namespace: data",
        "name: 'of-{{ .MatchingResource.Name }}', namespace: metrics",
    );
    let manifests = object("EventSource", "s", source)
        + &object("EventTrigger", "t", trigger)
        + &content("c", &exporter);
    let steps = apply_in_clusters(
        "edge-1",
        &DATABASE.replace("  serviceName", "  replicas: 40\n  serviceName"),
    ) + "- settle\n- expect: [pods: {clusters: edge-1, namespace: metrics, ready: 40}]";
    let played = play(&manifests, &steps);
    assert!(times(&played, "generated", |_| true).last().unwrap() > &100.0);
    played.output.exits(0);
}

#[test]
fn a_profile_that_unmatches_itself_flaps() {
    let classifier = object(
        "Classifier",
        "done",
        "{classifierLabels: [{key: done, value: ok}]}",
    );
    let manifests = content("c", &classifier)
        + &object("ClusterProfile", "once", "{clusterSelector: {matchExpressions: [{key: done, operator: DoesNotExist}]}, policyRefs: [{kind: ConfigMap, name: c, deploymentType: Local}]}")
            .replace("lib.projectsveltos", "config.projectsveltos");
    assert_flaps(
        &manifests,
        "- settle",
        &[
            "ClusterProfile once writes Classifier done",
            "Classifier done sets the label done=ok",
        ],
    );
}
