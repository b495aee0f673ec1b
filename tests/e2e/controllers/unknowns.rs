//! Cases in which the twin cannot tell what a cluster's agent would find.

use super::*;

fn unmodelled(selector: &str) -> String {
    profile(
        "other",
        selector,
        &web("1.0.0", "").replace("demo/web", "demo/other"),
    )
}

#[rstest]
#[case::the_cluster_with_the_chart("labels: {clusters: edge-1, match: {database: null}}", 3)]
#[case::what_follows_from_its_labels("release: {clusters: edge-1, name: backup, absent: true}", 3)]
#[case::another_cluster("labels: {clusters: edge-2, match: {database: null}}", 0)]
fn a_chart_without_a_model_may_hold_what_a_classifier_looks_for(
    #[case] check: &str,
    #[case] status: i32,
) {
    let steps =
        format!("- label: {{clusters: edge-1, set: {{x: z}}}}\n- settle\n- expect: [{check}]");
    play(&(CLASSIFIERS.to_owned() + &unmodelled("x: z")), &steps)
        .output
        .exits(status);
}

#[rstest]
#[case("notification: {passing: false, absent: true}", 3)]
#[case("release: {name: apps/web, owner: other}", 0)]
fn an_unknown_health_check_puts_only_health_in_doubt(#[case] check: &str, #[case] status: i32) {
    play(
        &(HEALTH.to_owned() + &unmodelled("env: prod")),
        &format!("- settle\n- expect: [{check}]"),
    )
    .output
    .exits(status);
}

#[test]
fn what_an_unknown_profile_deploys_may_be_an_event() {
    let flux = profile(
        "flux",
        "env: prod",
        "policyRefs: [{kind: GitRepository, namespace: flux, name: repo}]",
    );
    let other = profile("web", "env: prod", &web("1.0.0", ""));
    let steps = "- settle\n- expect: [release: {name: apps/web}]";
    play(&(other.clone() + &flux), steps).output.exits(0);
    play(&(POLICIES.to_owned() + &other + &flux), steps)
        .output
        .exits(3);
}

#[rstest]
#[case::script(
    "      kind: Service\n",
    "      kind: Service\n      evaluateCEL: [{name: old, rule: has(resource.metadata.creationTimestamp)}]\n",
    3
)]
#[case::template(".port }}", ".nodePort }}", 3)]
#[case::a_default(".port }}", ".targetPort }}", 0)]
fn fields_that_a_server_would_add_are_not_taken_for_absent(
    #[case] from: &str,
    #[case] to: &str,
    #[case] status: i32,
) {
    let steps = apply_in_clusters("edge-1", SERVICES)
        + "- settle\n- expect: [object: {clusters: edge-1, kind: NetworkPolicy, name: open-shop}]";
    play(&POLICIES.replace(from, to), &steps)
        .output
        .exits(status);
}

#[test]
fn a_folder_without_the_notifications_secret_still_renders() {
    let (without_secret, _) = HEALTH.split_once("---\napiVersion: v1").unwrap();
    render(&(without_secret.to_owned() + &profile("web", "env: prod", &web("1.0.0", "")))).exits(0);
}

#[test]
fn a_plan_does_not_take_a_label_that_a_classifier_may_set_for_absent() {
    let before = CLASSIFIERS.to_owned() + EDGE;
    let after = CLASSIFIERS.replace("1.0.0", "2.0.0") + EDGE;
    let folder = Folder::with(&[("a/m.yaml", &before), ("b/m.yaml", &after)]);
    assert_contains_all(
        &folder
            .run(&["plan", "--before", "a", "--after", "b"])
            .exits(3)
            .stdout,
        &["Classifier runs-postgresql reads objects"],
    );
}

fn render(manifests: &str) -> Output {
    Folder::with(&[("m.yaml", &(manifests.to_owned() + EDGE))]).run(&[
        "render",
        "-f",
        "m.yaml",
        "--cluster",
        "edge",
    ])
}

#[test]
fn a_folder_does_not_say_what_runs_in_a_cluster_unless_it_has_the_report() {
    assert_contains_all(
        &render(CLASSIFIERS).exits(3).stderr,
        &["kubectl get classifierreports"],
    );
    let spec = "{classifierName: runs-postgresql, clusterNamespace: default, clusterName: edge, clusterType: Sveltos, match: true}";
    let rendered = render(&(CLASSIFIERS.to_owned() + &object("ClassifierReport", "r", spec)));
    assert_contains_all(&rendered.stdout, &["demo/backup"]);
}

/// A Classifier that sets `found`, beside a profile with a modelled chart.
fn classifier_and_profile(selector: &str) -> String {
    let spec = format!(
        "{{classifierLabels: [{{key: found, value: ok}}], deployedResourceConstraint: {{resourceSelectors: [{{{selector}}}]}}}}"
    );
    object("Classifier", "c", &spec) + &profile("web", "env: prod", &web("1.0.0", ""))
}

fn pods_whose_container(rule: &str) -> String {
    format!(
        "version: v1, kind: Pod, evaluateCEL: [{{name: r, rule: 'resource.status.containerStatuses[0].{rule}'}}]"
    )
}

#[rstest]
#[case("group: apps, version: v1, kind: Deployment".into(), 0)]
#[case("group: apps, version: v1beta1, kind: Deployment".into(), 3)]
#[case("group: apps, version: v1, kind: ReplicaSet".into(), 3)]
#[case(pods_whose_container("restartCount > 0"), 0)]
#[case(pods_whose_container("restartCount > 3"), 3)]
#[case(pods_whose_container("lastState.terminated.exitCode != 0"), 0)]
#[case(r#"version: v1, kind: Namespace, labelFilters: [{key: kubernetes.io/metadata.name, operation: Equal, value: apps}]"#.into(), 0)]
fn what_kubernetes_would_make_is_there_or_is_unknown(
    #[case] selector: String,
    #[case] status: i32,
) {
    play(
        &classifier_and_profile(&selector),
        &format!("{CRASH}\n- expect: [labels: {{match: {{found: ok}}}}]"),
    )
    .output
    .exits(status);
}

#[rstest]
#[case("kind: Namespace", true)]
#[case("kind: Service", true)]
#[case("kind: Service, namespace: apps", false)]
#[case("kind: Namespace, name: apps", false)]
#[case(
    "group: apps, kind: Deployment, namespace: kube-system, name: coredns",
    true
)]
#[case("group: apps, kind: Deployment, namespace: apps, name: coredns", false)]
#[case("group: example.com, kind: Widget, namespace: kube-system", false)]
#[case("kind: Event, namespace: apps", true)]
#[case("group: coordination.k8s.io, kind: Lease", true)]
fn a_selector_that_would_find_kubernetes_own_objects_is_pointed_out(
    #[case] selector: &str,
    #[case] is_noted: bool,
) {
    let output = play(
        &classifier_and_profile(&format!("version: v1, {selector}")),
        "- settle",
    )
    .output
    .exits(0);
    assert_eq!(
        output.stdout.contains("of a real cluster"),
        is_noted,
        "{}",
        output.stdout
    );
}

#[rstest]
#[case("Remote", 0)]
#[case("Local", 3)]
fn an_unknown_source_that_is_deployed_locally_may_hold_profiles(
    #[case] target: &str,
    #[case] status: i32,
) {
    let reference =
        format!("policyRefs: [{{kind: GitRepository, name: repo, deploymentType: {target}}}]");
    let manifests = profile("factory", "role: hub", &reference)
        + &profile("web", "env: prod", &web("1.0.0", ""));
    let steps = "- register: {name: hub, labels: {role: hub}}\n- settle\n- expect: [release: {clusters: edge-1, name: web}]";
    play(&manifests, steps).output.exits(status);
}
