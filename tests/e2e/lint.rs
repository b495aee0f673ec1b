//! `lint`: each rule fires on its mistake, at its line, and is silent on the correct form.

mod generated;

use std::collections::BTreeSet;

use rstest::rstest;
use serde_json::{Value, json};

use crate::fixtures::{prod, profile, web};
use crate::program::Folder;

const CLUSTERS: &str = "\
---
{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, metadata: {name: east, labels: {env: prod, zone: east}}}
---
{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, metadata: {name: west, labels: {env: prod}}}
";
const CLASSIFIER: &str = "\
---
{apiVersion: lib.projectsveltos.io/v1beta1, kind: Classifier, metadata: {name: a}, spec: {classifierLabels: [{key: gpu, value: a}]}}
";
const WAIT: &str = "options: {wait: true}";
const POLICY: &str = "policyRefs: [{kind: ConfigMap, namespace: default, name: content}]";
const TEMPLATE: &str = "annotations: {projectsveltos.io/template: 'true'}";
const NAMESPACE: &str = "{apiVersion: v1, kind: Namespace, metadata: {name: apps}}";
const OTHER_CHART: &str = "- {repositoryURL: 'oci://example.test', repositoryName: demo, chartName: db, chartVersion: 1.0.0, releaseName: db, releaseNamespace: apps}";

/// The ConfigMap or Secret default/content. Its text begins on its seventh line.
fn content(kind: &str, metadata: &str, text: &str) -> String {
    let field = if kind == "Secret" {
        "stringData"
    } else {
        "data"
    };
    let text = text.replace('\n', "\n    ");
    format!(
        "---\napiVersion: v1\nkind: {kind}\nmetadata: {{name: content, {metadata}}}\n{field}:\n  a.yaml: |\n    {text}\n"
    )
}

/// A chart whose values begin on the fifth line of the list.
fn values(text: &str) -> String {
    format!(
        "helmCharts:\n- repositoryURL: gitrepository://flux/charts/web\n  releaseName: web\n  values: |\n    {}\n  releaseNamespace: apps",
        text.replace('\n', "\n    ")
    )
}

fn check(list: &str, fields: &str) -> String {
    format!(
        "{list}: [{{name: up, version: v1, {fields}}}]\n{}",
        web("1.0.0", "")
    )
}

fn cilium() -> String {
    web("1.19.7", "").replace("demo/web", "cilium/cilium")
}

fn lint(text: &str) -> Value {
    let output = Folder::with(&[("p.yaml", text)]).run(&["lint", "p.yaml", "--format", "json"]);
    let has_error = output.stdout.contains("\"level\": \"error\"");
    output.exits(i32::from(has_error)).json()
}

/// Formats each finding as `rule:line`.
fn found(report: &Value) -> String {
    let findings = report["findings"].as_array().unwrap().iter();
    findings
        .map(|finding| format!("{}:{}", finding["rule"].as_str().unwrap(), finding["line"]))
        .collect::<Vec<_>>()
        .join(" ")
}

/// Mistakes in one profile's spec, with the findings that each gives.
fn mistakes() -> Vec<(String, &'static str)> {
    let limited = |rest: &str| prod("a", &format!("maxUpdate: 1\n{rest}"));
    vec![
        (
            prod("a", "tier: 0\n") + &prod("b", "dependsOn: [a]"),
            "invalid-object:7",
        ),
        (prod("a", "dependOn: [b]"), "unknown-field:7"),
        (
            prod("a", "").replace("v1beta1", "v1alpha1"),
            "outdated-api:2",
        ),
        (prod("a", "").repeat(2), "duplicate-object:9"),
        (prod("a", "tier: 5\ntier: 6"), "duplicate-key:8"),
        (
            prod(
                "a",
                &values("operator: {replicas: 1}\nimage: x\noperator: {debug: true}"),
            ),
            "duplicate-key:13",
        ),
        (
            content("ConfigMap", "", "a: 1\na: 2")
                + &prod(
                    "a",
                    &web("1.0.0", "valuesFrom: [{kind: ConfigMap, name: content}]"),
                ),
            "duplicate-key:8",
        ),
        (prod(&"a".repeat(64), ""), "name-too-long:4"),
        (prod(&"a".repeat(254), ""), "name-too-long:2"),
        (CLUSTERS.replace("west", &"w".repeat(64)), "name-too-long:4"),
        (
            prod(
                "a",
                &web("1.0.0", "").replace(
                    "releaseName: web",
                    &format!("releaseName: {}", "w".repeat(54)),
                ),
            ),
            "name-too-long:9",
        ),
        (profile("a", "", ""), "empty-selector:6"),
        (
            prod("a", "").replace(
                "prod}",
                "prod}, matchExpressions: [{key: env, operator: DoesNotExist}]",
            ),
            "empty-selector:6",
        ),
        (prod("a", &cilium()), "cni-uninstall:6"),
        (
            prod("a", POLICY)
                + &content(
                    "ConfigMap",
                    "",
                    "{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: calico-node}}",
                ),
            "cni-uninstall:6",
        ),
        (limited(&web("1.0.0", "")), "max-update-ungated:7"),
        (
            prod("a", &format!("maxUpdate: '3'\n{}", web("1.0.0", WAIT))),
            "max-update-quoted:7",
        ),
        (
            limited(&web(
                "1.0.0",
                &format!("{WAIT}, valuesFrom: [{{kind: ConfigMap, name: content}}]"),
            )),
            "max-update-reference:10",
        ),
        (
            limited(&web(
                "1.0.0",
                &format!("{WAIT}, values: 'a: {{{{ .Cluster.metadata.labels.env }}}}'"),
            )),
            "max-update-relabel:10",
        ),
        (
            prod("a", &web("1.10", "").replace("'1.10'", "1.10")) + &prod("b", "dependsOn: [a]"),
            "chart-version-number:9",
        ),
        (prod("a", &web("1.x", "")), "chart-version-range:9"),
        (prod("a", &web("*", "")), "chart-version-range:9"),
    ]
}

/// Mistakes in a profile's content and checks, with the findings that each gives.
fn flaws() -> Vec<(String, &'static str)> {
    let deployment = "featureID: Helm, group: apps, kind: Deployment";
    vec![
        (prod("a", &values("a: 1\nb: {{ if }}")), "template-error:12"),
        (
            prod("a", &values("a: {{ .Cluster.metadata.nmae }}")),
            "template-error:11",
        ),
        (
            prod("a", &values("a: {{ .Clustr.metadata.name }}")),
            "template-error:11",
        ),
        (
            prod("a", &values("a: {{ .Cluster.metadata.labels.zone }}")) + CLUSTERS,
            "template-error:11",
        ),
        (
            content("ConfigMap", TEMPLATE, "a: {{ nope }}")
                + &prod("a", &format!("syncMode: DryRun\n{POLICY}")),
            "template-error:7",
        ),
        (
            content(
                "ConfigMap",
                "",
                &NAMESPACE.replace("apps", "a, labels: {b: '{{ .Cluster.metadata.name }}'}"),
            ) + &prod("a", POLICY),
            "missing-template-annotation:7",
        ),
        (prod("a", &values("a: [")), "invalid-content:11"),
        (
            content("ConfigMap", "", "kind: Namespace") + &prod("a", POLICY),
            "invalid-content:7",
        ),
        (
            content("Secret", "", NAMESPACE) + &prod("a", &POLICY.replace("ConfigMap", "Secret")),
            "secret-type:2",
        ),
        (
            content("Secret", "", "a: 1")
                + &prod(
                    "a",
                    &web(
                        "1.0.0",
                        "valuesFrom: [{kind: Secret, name: content, optional: true}]",
                    ),
                ),
            "secret-type:2",
        ),
        (
            prod("a", &format!("{POLICY}\n{}", web("1.0.0", "")))
                + &content(
                    "ConfigMap",
                    "",
                    "{apiVersion: web.io/v1, kind: Site, metadata: {name: a}}",
                ),
            "unordered-features:7",
        ),
        (
            prod(
                "a",
                &check(
                    "validateHealths",
                    "featureID: Helm, group: apps, kind: Deploymnet",
                ),
            ),
            "unknown-check-kind:7",
        ),
        (
            prod(
                "a",
                &check("validateHealths", "featureID: Helm, kind: Deployment"),
            ),
            "unknown-check-kind:7",
        ),
        (
            prod(
                "a",
                &check("validateHealths", &deployment.replace("Helm", "Resources")),
            ),
            "unused-check:7",
        ),
        (
            prod("a", &check("postDeleteChecks", deployment)),
            "unused-check:7",
        ),
        (
            prod(
                "a",
                &check(
                    "preDeployChecks",
                    &format!("{deployment}, evaluateCEL: [{{name: a, rule: '1 +'}}]"),
                ),
            ),
            "invalid-cel:7",
        ),
    ]
}

/// Mistakes between profiles.
fn disagreements() -> Vec<(String, &'static str)> {
    let one = web("1.0.0", "");
    let limit = format!("maxUpdate: 1\n{}", web("1.0.0", WAIT));
    let namespaced = prod("b", "").replace("kind: ClusterProfile", "kind: Profile");
    let twice = "policyRefs:\n- {kind: ConfigMap, name: content}\n- {kind: ConfigMap, name: copy}";
    let namespace = content("ConfigMap", "", NAMESPACE);
    vec![
        (prod("a", "dependsOn: [b]"), "unknown-dependency:7"),
        (
            prod("a", "dependsOn: [b]") + &namespaced,
            "unknown-dependency:7",
        ),
        (prod("a", "transitionFrom: [b]"), "unknown-predecessor:7"),
        (prod("a", "transitionFrom: [a]"), "unknown-predecessor:7"),
        (prod("a", "dependsOn: [a]"), "dependency-cycle:7"),
        (
            prod("a", "dependsOn: [b]")
                + &prod("b", "dependsOn: [c]")
                + &prod("c", "dependsOn: [a]"),
            "dependency-cycle:7",
        ),
        (
            prod("a", "transitionFrom: [b]\ndependsOn: [b]") + &prod("b", ""),
            "transition-deadlock:7",
        ),
        (prod("a", &one) + &prod("b", &one), "tier-conflict:17"),
        (
            prod("a", &one) + &profile("b", "env: prod, zone: east", &one),
            "tier-conflict:17",
        ),
        (
            prod("a", &one) + &profile("b", "zone: east", &one) + CLUSTERS,
            "tier-conflict:17",
        ),
        (
            prod("a", POLICY) + &prod("b", POLICY) + &namespace,
            "tier-conflict:14",
        ),
        (
            prod("a", twice) + &namespace + &namespace.replace("content", "copy"),
            "tier-conflict:9",
        ),
        (
            prod("a", &format!("{one}\n{OTHER_CHART}")) + &prod("b", &format!("tier: 5\n{one}")),
            "override-blocks:8",
        ),
        (
            prod("a", &one) + &prod("b", &format!("tier: 5\n{one}")) + &prod("c", "dependsOn: [a]"),
            "override-blocks:8",
        ),
        (
            profile("b", "track: new", &format!("{limit}\ntransitionFrom: [a]"))
                + &profile("a", "track: old", &one),
            "max-update-relabel:7",
        ),
        (
            prod("a", &format!("dependsOn: [b]\n{limit}")) + &profile("b", "", ""),
            "max-update-deadlock:7",
        ),
    ]
}

#[rstest]
fn each_mistake_gives_its_finding_and_no_other(
    #[values(mistakes(), flaws(), disagreements())] cases: Vec<(String, &str)>,
) {
    let results = cases
        .iter()
        .map(|(text, expected)| (text, expected, found(&lint(text))));
    let wrong: Vec<_> = results
        .filter(|(_, expected, found)| found != *expected)
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[rstest]
#[case::one_release_in_two_environments(prod("a", &web("1.0.0", "")) + &profile("b", "env: dev", &web("v2.0.0", "")))]
#[case::selectors_that_no_cluster_joins(prod("a", &web("1.0.0", "")) + &profile("b", "zone: north", &web("2.0.0", "")) + CLUSTERS)]
#[case::an_override(prod("a", &web("1.0.0", "")) + &prod("b", &format!("tier: 5\n{}", web("2.0.0", ""))))]
#[case::a_transition(prod("a", &web("1.0.0", "")) + &prod("b", &format!("transitionFrom: [a]\n{}", web("2.0.0", ""))))]
#[case::a_dry_run(prod("a", &web("1.0.0", "")) + &prod("b", &format!("syncMode: DryRun\n{}", cilium())))]
#[case::a_prerequisite_without_a_selector(prod("a", "dependsOn: [b]") + &profile("b", "", ""))]
#[case::a_cni_that_stays(prod("a", &format!("stopMatchingBehavior: LeavePolicies\n{}", cilium())))]
#[case::a_gated_rollout(prod("a", &format!("maxUpdate: 10%\n{}", check("validateHealths", "featureID: Helm, group: apps, kind: Deployment"))))]
#[case::keys_in_two_branches(prod("a", &values("{{ if .Cluster.metadata.name }}\na: 1\n{{ else }}\na: 2\n{{ end }}")))]
#[case::an_optional_label(prod("a", &values("a: '{{ index .Cluster.metadata.labels \"zone\" }}'")) + CLUSTERS)]
#[case::another_tools_template(prod("a", POLICY) + &content("ConfigMap", "", &NAMESPACE.replace("apps", "a, annotations: {b: '{{ request.object }}'}")))]
#[case::a_deployed_prerequisite(prod("a", POLICY) + &prod("c", "dependsOn: [b]") + &content("ConfigMap", "", &prod("b", "")))]
#[case::a_secret_that_only_templates_read(prod("a", "templateResourceRefs: [{identifier: S, resource: {kind: Secret, name: content}}]") + &content("Secret", "", "a"))]
fn correct_manifests_give_no_noise(#[case] text: String) {
    let report = lint(&text);
    assert_eq!(
        (&report["findings"], &report["unknown"]),
        (&json!([]), &json!([]))
    );
}

#[rstest]
#[case::an_absent_reference(prod("a", POLICY), "ConfigMap default/content is not in the input")]
#[case::no_cluster(prod("a", &values("a: {{ .Cluster.metadata.labels.zone }}")), "need more of a cluster")]
#[case::no_status(prod("a", &values("a: {{ .Cluster.status.version }}")) + CLUSTERS, "need more of a cluster")]
#[case::a_classified_label(
    prod("a", &values("a: {{ .Cluster.metadata.labels.gpu }}")) + CLUSTERS + CLASSIFIER,
    "need more of a cluster"
)]
#[case::a_source(
    prod("a", "policyRefs: [{kind: GitRepository, name: git}]"),
    "is not known"
)]
fn what_cannot_be_checked_is_said_and_fails_only_if_strict(
    #[case] text: String,
    #[case] cause: &str,
) {
    let folder = Folder::with(&[("p.yaml", &text)]);
    let output = folder.run(&["lint", "p.yaml"]).exits(0).stdout;
    assert!(
        output.contains(cause) && output.contains("No findings"),
        "{output}"
    );
    folder.run(&["lint", "p.yaml", "--strict"]).exits(3);
}

#[test]
fn a_mapped_source_is_linted_too() {
    let profiles = prod(
        "a",
        "policyRefs: [{kind: GitRepository, namespace: flux, name: git}]",
    );
    let folder = Folder::with(&[("p.yaml", &profiles), ("git/a.yaml", "kind: Namespace\n")]);
    let output = folder
        .run(&["lint", "p.yaml", "--source", "GitRepository/flux/git=git"])
        .exits(1);
    assert!(
        output
            .stdout
            .starts_with("git/a.yaml:1: error[invalid-content]"),
        "{}",
        output.stdout
    );
}

#[test]
fn a_failing_template_names_only_the_clusters_that_it_fails_for() {
    let report = lint(&(prod("a", &values("a: {{ .Cluster.metadata.labels.zone }}")) + CLUSTERS));
    assert_eq!(report["findings"][0]["clusters"], json!(["default/west"]));
}

#[rstest]
#[case::on_the_line("dependsOn: [b]", "dependsOn: [b] # fleet-twin: ignore unknown-dependency", &[])]
#[case::above_it("dependsOn", "# fleet-twin: ignore tier-conflict, unknown-dependency\n  # It is elsewhere.\n  dependsOn", &[])]
#[case::in_the_file("---", "# fleet-twin: ignore-file unknown-dependency\n---", &[])]
#[case::on_the_object("name: a", "name: a, annotations: {fleet-twin.io/lint-ignore: unknown-dependency}", &[])]
#[case::on_the_command_line("", "", &["--ignore", "unknown-dependency"])]
fn one_rule_can_be_suppressed(#[case] old: &str, #[case] new: &str, #[case] flags: &[&str]) {
    let text = prod("a", "dependsOn: [b]\ntransitionFrom: [b]").replace(old, new);
    let folder = Folder::with(&[("p.yaml", &text)]);
    let report = folder
        .run(&[&["lint", "p.yaml", "--format", "json"], flags].concat())
        .exits(1)
        .json();
    assert!(
        found(&report).starts_with("unknown-predecessor") && report["findings"][1].is_null(),
        "{report}"
    );
    assert_eq!(report["suppressed"], 1);
}

#[test]
fn a_suppression_reaches_no_other_line_or_object() {
    let annotated = prod(
        "a, annotations: {fleet-twin.io/lint-ignore: unknown-dependency}",
        "dependsOn: [x]",
    );
    let commented = prod(
        "b",
        "dependsOn:\n- x # fleet-twin: ignore unknown-dependency\n- z",
    );
    assert_eq!(
        found(&lint(&(annotated + &commented))),
        "unknown-dependency:16"
    );
}

#[rstest]
#[case::text("text")]
#[case::json("json")]
#[case::sarif("sarif")]
fn findings_come_in_each_format(#[case] format: &str) {
    let profiles = prod(
        "ingress",
        &format!("maxUpdate: 2\ndependsOn: [cert]\n{POLICY}"),
    ) + &prod(
        "certs",
        &values("zone: {{ .Cluster.metadata.labels.zone }}"),
    );
    let folder = Folder::with(&[
        ("my repo/profiles.yaml", &profiles),
        ("my repo/fleet.yaml", CLUSTERS),
    ]);
    let output = folder
        .run(&["lint", "./my repo", "--format", format])
        .exits(1)
        .stdout;
    insta::assert_snapshot!(format, output.replace(env!("CARGO_PKG_VERSION"), "VERSION"));
}

#[test]
fn warnings_fail_only_if_strict() {
    let folder = Folder::with(&[]);
    folder.run(&["lint", "cilium-transition"]).exits(0);
    folder
        .run(&["lint", "cilium-transition", "--strict"])
        .exits(1);
}

#[test]
fn the_steps_of_a_scenario_are_linted_with_its_fleet() {
    let scenario = "fleet: [{name: edge, labels: {env: prod}}]\nsteps: [settle, apply: p.yaml]";
    let profiles = prod("a", &values("a: {{ .Cluster.metadata.labels.zone }}"));
    let output = Folder::with(&[("s.yaml", scenario), ("p.yaml", &profiles)])
        .run(&["lint", "s.yaml"])
        .exits(1);
    assert!(
        output.stdout.contains("(on default/edge)"),
        "{}",
        output.stdout
    );
}

#[rstest]
#[case(&["lint", "absent.yaml"], "absent.yaml: cannot be read")]
#[case(&["lint", "broken.yaml"], "broken.yaml:1: invalid YAML")]
#[case(&["lint", "empty"], "there is no Kubernetes object")]
#[case(&["lint", "empty", "--ignore", "tier-conflicts"], "did you mean `tier-conflict`?")]
fn bad_input_is_no_finding(#[case] arguments: &[&str], #[case] message: &str) {
    let output = Folder::with(&[("broken.yaml", "a: b: c"), ("empty/a.txt", "")])
        .run(arguments)
        .exits(2);
    assert!(
        output.stderr.contains(message) && output.stdout.is_empty(),
        "{}",
        output.stderr
    );
}

#[rstest]
fn no_finding_quotes_a_secret(
    #[values(
        "hunter2: 1\nhunter2: 2",
        "a: {{ hunter2 }}",
        "hunter2",
        "a: *hunter2",
        "{apiVersion: v1, kind: Pod, metadata: {name: Hunter2}}"
    )]
    text: &str,
    #[values(POLICY.replace("ConfigMap", "Secret"), web("1.0.0", "valuesFrom: [{kind: Secret, name: content}]"))]
    spec: String,
) {
    let secret =
        content("Secret", TEMPLATE, text) + "type: addons.projectsveltos.io/cluster-profile\n";
    let report = lint(&(secret + &prod("a", &spec)));
    assert!(
        !report.to_string().to_lowercase().contains("hunter2"),
        "{report}"
    );
    // As values, a manifest is no mistake.
    assert_eq!(
        found(&report).is_empty(),
        text.contains("Pod") && spec.contains("valuesFrom"),
        "{report}"
    );
}

#[test]
fn every_rule_has_a_test_and_a_row_in_the_manual() {
    let listed = Folder::with(&[]).run(&["lint", "--rules"]).exits(0).stdout;
    let rules: Vec<(&str, &str)> = listed
        .lines()
        .map(str::split_whitespace)
        .map(|mut it| (it.next().unwrap(), it.next().unwrap()))
        .collect();
    let manual = include_str!("../../docs/lint.md")
        .split_once("\n## Rules")
        .unwrap()
        .1;
    let rows = manual
        .split("\n## ")
        .next()
        .unwrap()
        .lines()
        .filter_map(|row| row.strip_prefix("| `"));
    let rows: Vec<_> = rows
        .map(|row| row.split_once("` | ").unwrap())
        .map(|(name, rest)| (name, rest.split(' ').next().unwrap()))
        .collect();
    assert_eq!(rows, rules);
    let cases = mistakes().into_iter().chain(flaws()).chain(disagreements());
    let tested: BTreeSet<&str> = cases
        .map(|(_, finding)| finding.split(':').next().unwrap())
        .collect();
    assert_eq!(tested, rules.iter().map(|(name, _)| *name).collect());
}
