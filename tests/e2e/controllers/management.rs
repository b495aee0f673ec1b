//! ManagementClusterClassifiers.

use super::*;

fn entry(cluster: &str) -> String {
    format!(
        "---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {cluster}, namespace: registry}}, data: {{tier: gold}}}}\n"
    )
}

fn registry() -> String {
    REGISTRY.to_owned() + &entry("edge-1")
}

fn tier(cluster: &str, value: &str) -> String {
    format!("- expect: [labels: {{clusters: {cluster}, match: {{tier: {value}}}}}]\n")
}

/// A ManagementClusterClassifier that labels the SveltosClusters that `selector` selects.
fn cluster_classifier(selector: &str) -> String {
    let script = "function evaluate(all) local named = {} for i, it in ipairs(all) do \
                  named[i] = {kind = it.kind, namespace = it.metadata.namespace, name = it.metadata.name} end return named end";
    let spec = format!(
        "{{classifierLabels: [{{key: tier, value: gold}}], classificationLua: '{script}', \
         matchResources: [{{group: lib.projectsveltos.io, version: v1beta1, kind: SveltosCluster, {selector}}}]}}"
    );
    object("ManagementClusterClassifier", "gold", &spec)
}

#[rstest]
#[case::edited_by_hand("- label: {clusters: edge-1, remove: [tier]}\n", "edge-1")]
#[case::registered_later("- register: {name: late}\n", "late")]
fn a_cluster_waits_for_the_resync(#[case] step: &str, #[case] cluster: &str) {
    let steps = format!(
        "- settle\n{step}- wait: 9m\n{}- settle\n{}",
        tier(cluster, "null"),
        tier(cluster, "gold")
    );
    assert_contains_all(
        &play(&(registry() + &entry("late")), &steps)
            .output
            .exits(0)
            .stdout,
        &["at the next resync"],
    );
}

#[test]
fn it_shares_its_keys_with_classifiers() {
    let rival = object(
        "Classifier",
        "all",
        "{classifierLabels: [{key: tier, value: plain}]}",
    );
    let steps = [
        format!(
            "- settle\n{}{}",
            tier("edge-1", "gold"),
            tier("edge-2", "plain")
        ),
        format!(
            "- apply: {}\n- settle\n{}",
            json!({"manifest": entry("edge-2")}),
            tier("edge-2", "plain")
        ),
    ];
    let played = play(&(registry() + &rival), &steps.concat());
    let conflicts = |kind| {
        played
            .stored(kind)
            .map(|report| report["status"]["unmanagedLabels"].to_string())
            .collect::<String>()
    };
    assert_contains_all(
        &conflicts("ClassifierReport"),
        &["classifier mgmt:gold currently manage this"],
    );
    assert_contains_all(
        &conflicts("ManagementClusterClassifierReport"),
        &["classifier all currently manages this label"],
    );
    played.output.exits(0);

    let handover = format!(
        "- delete: {{kind: Classifier, name: all}}\n- wait: 70s\n{}",
        tier("[edge-1, edge-2]", "gold")
    );
    play(&(registry() + &rival), &(steps.concat() + &handover))
        .output
        .exits(0);
}

#[test]
fn the_questions_know_it_and_its_reports_go_with_it() {
    let folder = folder(&registry(), "- settle");
    assert_contains_all(
        &folder
            .run(&["get", "managementclusterclassifierreports", "s.yaml"])
            .exits(0)
            .stdout,
        &["gold", "edge-1", "tier"],
    );
    assert_contains_all(
        &folder
            .run(&["tree", "ManagementClusterClassifier/gold", "s.yaml"])
            .exits(0)
            .stdout,
        &["sets tier", "edge-1"],
    );
    let played = play(
        &registry(),
        "- settle\n- delete: {kind: ManagementClusterClassifier, name: gold}\n- settle",
    );
    assert_eq!(
        played.stored("ManagementClusterClassifierReport").count(),
        0
    );
}

#[rstest]
#[case("entry.data.tier", "entry.date.tier", "gold", "script at m.yaml:13")]
#[case(
    "\"SveltosCluster\"",
    "\"Node\"",
    "null",
    "invalid kind for cluster default/edge-1"
)]
fn a_script_that_goes_wrong_blocks_the_fleet(
    #[case] from: &str,
    #[case] to: &str,
    #[case] label: &str,
    #[case] why: &str,
) {
    let steps = format!(
        "- settle\n- apply: m.yaml\n- settle\n{}",
        tier("edge-1", label)
    );
    let scenario = format!("{FLEET}manifests: [good.yaml]\nsteps:\n{steps}");
    let files = [
        ("s.yaml", &*scenario),
        ("good.yaml", &registry()),
        ("m.yaml", &REGISTRY.replace(from, to)),
    ];
    let played = Folder::with(&files).play("s.yaml", &[]);
    assert_contains_all(
        &played.stored("ManagementClusterClassifier").next().unwrap()["status"].to_string(),
        &[why],
    );
    assert_contains_all(
        &played.output.exits(1).stdout,
        &["blocked:", why, "FAILED: 1 of 2 checks"],
    );
}

#[rstest]
#[case("evaluate(obj)", "gold")]
#[case("evaluate()", "null")]
fn a_selectors_script_gets_its_object_only_as_an_argument(#[case] head: &str, #[case] label: &str) {
    let manifests = cluster_classifier(&format!(
        "evaluate: 'function {head} return {{matching = obj.status.ready}} end'"
    ));
    play(&manifests, &format!("- settle\n{}", tier("edge-2", label)))
        .output
        .exits(0);
}

#[test]
fn one_that_undoes_itself_flaps() {
    let output = play(
        &cluster_classifier("labelFilters: [{key: tier, operation: DoesNotHave}]"),
        "- settle",
    )
    .output
    .exits(1);
    assert_contains_all(
        &output.stdout,
        &["it flaps in a cycle: ", "gold removes the label tier"],
    );
}

#[rstest]
#[case("[scans]", "gold")]
#[case("[]", "null")]
fn the_extra_role_limits_what_it_lists(#[case] resources: &str, #[case] label: &str) {
    let role = format!(
        "---\n{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {{name: classifier-controller-role-extra}}, \
         rules: [{{apiGroups: [example.test], resources: {resources}, verbs: [list]}}]}}"
    );
    let manifests = registry()
        .replace("ConfigMap", "Scan")
        .replace("group: \"\"", "group: example.test")
        .replace("{apiVersion: v1", "{apiVersion: example.test/v1");
    let stuck = if label == "null" {
        "ManagementClusterClassifier gold"
    } else {
        ""
    };
    play(
        &(manifests + &role),
        &format!("- settle: {{stuck: [{stuck}]}}\n{}", tier("edge-1", label)),
    )
    .output
    .exits(0);
}

#[test]
fn one_that_reads_summaries_puts_everything_in_doubt() {
    let manifests = cluster_classifier("")
        .replace("kind: SveltosCluster", "kind: ClusterSummary")
        .replace("group: lib.", "group: config.");
    play(&manifests, &format!("- settle\n{}", tier("edge-1", "null")))
        .output
        .exits(3);
}

#[rstest]
#[case::the_labels_agree(REGISTRY.to_owned() + &entry("edge") + &EDGE.replace("env: prod", "tier: gold"), 0)]
#[case::an_entry_is_missing(REGISTRY.to_owned() + &EDGE.replace("env: prod", "tier: gold"), 3)]
#[case::nothing_confirms_it(REGISTRY.to_owned() + &entry("edge") + EDGE, 3)]
#[case::it_reads_only_clusters(cluster_classifier("") + EDGE, 0)]
fn a_folder_is_believed_as_far_as_it_can_be_checked(
    #[case] manifests: String,
    #[case] status: i32,
) {
    let folder = Folder::with(&[(
        "m.yaml",
        &(manifests + &profile("web", "tier: gold", &web("1.0.0", ""))),
    )]);
    let output = folder
        .run(&["render", "-f", "m.yaml", "--cluster", "edge"])
        .exits(status);
    assert_contains_all(
        &(output.stdout + &output.stderr),
        &[if status == 0 {
            "demo/web"
        } else {
            "may not hold them all"
        }],
    );
}

#[test]
fn work_is_linear_in_the_fleet() {
    let steps = "- settle\n- expect: [labels: {match: {tier: gold}}]";
    let [small, large] =
        [40, 400].map(|clusters| cost::work(clusters, &cluster_classifier(""), steps));
    assert!(
        large <= small * 12,
        "{small} operations for 40 clusters, {large} for 400"
    );
}
