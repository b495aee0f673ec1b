//! What triggers generate, and what they keep secret.

use super::*;

#[test]
fn a_generated_profile_has_labels_and_a_reference_to_its_cluster_but_no_owner() {
    let played = play(
        POLICIES,
        &(apply_in_clusters("edge-1", SERVICES) + "- settle"),
    );
    let of_shop = |object: &&Value| {
        object["metadata"]["labels"]["eventtrigger.lib.projectsveltos.io/resourcename"] == "shop"
    };
    let profile = played.stored("ClusterProfile").find(of_shop).unwrap();
    let copy = played.stored("ConfigMap").find(of_shop).unwrap();
    assert!(
        regex::Regex::new("^sveltos-[0-9a-z]{20}$")
            .unwrap()
            .is_match(profile["metadata"]["name"].as_str().unwrap())
    );
    assert_eq!(profile["metadata"]["ownerReferences"], Value::Null);
    assert_eq!(
        profile["metadata"]["labels"]["eventtrigger.lib.projectsveltos.io/clustertype"],
        "Sveltos"
    );
    assert_eq!(profile["spec"]["clusterRefs"][0]["name"], "edge-1");
    assert_eq!(
        profile["spec"]["policyRefs"][0]["name"],
        copy["metadata"]["name"]
    );
    assert_eq!(copy["metadata"]["namespace"], "projectsveltos");
    assert_eq!(
        (
            played.stored("ClusterProfile").count(),
            played.stored("EventReport").count()
        ),
        (2, 3)
    );
    let status = &played.stored("EventTrigger").next().unwrap()["status"];
    assert_eq!(
        (
            status["matchingClusters"].as_array().unwrap().len(),
            &status["clusterInfo"][0]["status"]
        ),
        (3, &json!("Provisioned"))
    );
}

#[test]
fn a_copy_is_deleted_only_once_its_profile_is_gone() {
    let played = play(
        POLICIES,
        &(apply_in_clusters("edge-1", SERVICES)
            + "- settle\n- delete: {clusters: edge-1, kind: Service, name: shop}\n- settle"),
    );
    let copies = times(&played, "generated", |event| {
        event["action"] == "delete" && event["kind"] == "ConfigMap"
    });
    let profiles = times(&played, "profileDeleted", |_| true);
    assert!(
        copies.len() == 1 && profiles.len() == 1 && profiles[0] < copies[0],
        "{profiles:?} {copies:?}"
    );
}

#[test]
fn the_objects_in_an_export_are_adopted() {
    let first = play(
        POLICIES,
        &(apply_in_clusters("edge-1", SERVICES) + "- settle"),
    );
    let kinds = [
        "ClusterProfile",
        "ConfigMap",
        "EventReport",
        "EventSource",
        "EventTrigger",
    ];
    let export: String = kinds
        .iter()
        .flat_map(|kind| first.stored(kind))
        .map(|object| format!("---\n{object}\n"))
        .collect();
    let renamed = regex::Regex::new("sveltos-([0-9a-z]{20})")
        .unwrap()
        .replace_all(&export, "earlier-$1");
    let second = play(
        &renamed,
        "- settle\n- expect: [object: {clusters: edge-1, kind: NetworkPolicy, name: open-shop}]",
    );
    assert!(
        second
            .events("generated")
            .all(|event| event["action"] == "update")
    );
    assert_eq!(second.stored("ClusterProfile").count(), 2);
    second.output.exits(0);
}

#[test]
fn a_template_error_blocks_the_fleet_and_names_its_line() {
    let played = play(
        &POLICIES.replace(".Resource.spec.ports", ".Resource.spec.prots"),
        &(apply_in_clusters("edge-1", SERVICES) + "- settle"),
    );
    assert_contains_all(
        &played.output.stdout,
        &[
            "blocked:",
            "EventTrigger open-ports: template at m.yaml:43",
            "prots",
        ],
    );
    assert!(
        played
            .stored("EventReport")
            .any(|report| report["status"]["failureMessage"].is_string())
    );
}

#[test]
fn why_names_a_trigger_that_is_stuck() {
    let manifests = POLICIES.replace(".spec.ports", ".spec.prots")
        + &profile("web", "env: prod", &web("1.0.0", ""));
    let folder = folder(
        &manifests,
        &(apply_in_clusters("[edge-1, edge-2]", SERVICES) + "- settle"),
    );
    assert_contains_all(
        &folder.run(&["why", "edge-1", "s.yaml"]).exits(0).stdout,
        &["EventTrigger open-ports is stuck: template at m.yaml:43"],
    );
    let narrowed = folder
        .run(&["why", "edge-1", "s.yaml", "--release", "apps/web"])
        .exits(0)
        .stdout;
    assert!(
        narrowed.contains("apps/web  1.0.0 deployed") && !narrowed.contains("is stuck"),
        "{narrowed}"
    );
}

#[test]
fn a_cloud_event_that_nobody_asks_for_is_pointed_out() {
    let output = play(
        POLICIES,
        "- settle\n- cloudEvent: {source: auth, type: login}\n- settle",
    )
    .output
    .exits(3);
    assert_contains_all(&output.stdout, &["is lost: no EventSource"]);
}

#[test]
fn one_for_event_cannot_be_edited() {
    let edit =
        "- patch: {kind: EventTrigger, name: open-ports, merge: {spec: {oneForEvent: false}}}";
    assert_contains_all(
        &play(POLICIES, edit).output.exits(2).stderr,
        &["spec.oneForEvent: Value is immutable"],
    );
}

#[test]
fn a_secret_elsewhere_in_the_cluster_masks_nothing_that_is_generated() {
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "type": "addons.projectsveltos.io/cluster-profile",
        "metadata": {"name": "s"},
        "stringData": {"content": "{apiVersion: v1, kind: Service, metadata: {name: vault, namespace: apps}}"},
    });
    let manifests = format!(
        "{POLICIES}---\n{secret}\n{}",
        profile(
            "vault",
            "env: prod",
            "policyRefs: [{kind: Secret, name: s}]"
        )
    );
    let played = play(
        &manifests,
        &("- settle\n".to_owned() + &apply_in_clusters("edge-1", SERVICES) + "- settle"),
    );
    let objects = played.state["clusters"][0]["objects"].as_array().unwrap();
    let policy = objects
        .iter()
        .find(|object| object["metadata"]["name"] == "open-shop")
        .unwrap();
    assert_eq!(
        policy["spec"]["podSelector"]["matchLabels"],
        json!({"app": "shop"})
    );
}

#[test]
fn collected_secrets_reach_the_cluster_and_no_output() {
    let source = "{collectResources: true, resourceSelectors: [{group: '', version: v1, kind: Secret, namespace: vault}]}";
    let trigger = format!(
        "\n  sourceClusterSelector: {{matchLabels: {{env: prod}}}}\n  eventSourceName: s\n  oneForEvent: true\n  policyRefs: [{{kind: ConfigMap, name: c}}]\n  {}",
        web(
            "1.0.0",
            "values: 'token: {{ .Resource.data.k | b64dec | upper }}'"
        )
        .replace('\n', "\n  ")
    );
    let copy = "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {k: '{{ .Resource.data.k | b64dec | upper }}'}}";
    let manifests = object("EventSource", "s", source)
        + &object("EventTrigger", "t", &trigger)
        + &content("c", copy);
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: k, namespace: vault}, stringData: {k: hunter2}}";
    let folder = folder(
        &manifests,
        &(apply_in_clusters("edge-1", secret)
            + "- settle\n- expect:\n  - release: {clusters: edge-1, name: web, values: {token: HUNTER2}}\n  - object: {clusters: edge-1, kind: ConfigMap, name: c, match: {data: {k: HUNTER2}}}"),
    );
    let played = folder.play("s.yaml", &[]);
    let report = played
        .stored("EventReport")
        .find(|report| report["spec"]["clusterName"] == "edge-1")
        .unwrap();
    assert_eq!(report["spec"]["resources"], "<masked>");
    for text in [
        folder.read("trace.jsonl"),
        folder.read("state.json"),
        played.output.exits(0).stdout,
    ] {
        assert!(
            ["hunter2", "HUNTER2", "aHVudGVyMg"]
                .iter()
                .all(|secret| !text.contains(secret)),
            "{text}"
        );
    }
}

#[rstest]
#[case("ada@example.test", "must consist of alphanumeric")]
#[case(&"a".repeat(64), "no more than 63 characters")]
fn an_event_whose_subject_is_no_label_generates_nothing(
    #[case] subject: &str,
    #[case] refusal: &str,
) {
    let event = format!(
        "{{natsSubject: users, source: auth, type: login, subject: {subject}, data: {{team: red}}}}"
    );
    let manifests = include_str!("../../../scenarios/manifests/workspaces.yaml");
    let played = play(
        manifests,
        &format!("- settle\n- cloudEvent: {event}\n- settle"),
    );
    assert_eq!(played.events("generated").count(), 0);
    assert_contains_all(&played.output.stdout, &["blocked:", refusal]);
}
