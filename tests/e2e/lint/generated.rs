//! The profiles that promotions and triggers generate are held to the rules, at the lines of their source.

use rstest::rstest;

use super::*;

const INSTANTIATE: &str = "annotations: {projectsveltos.io/instantiate: ok}";

/// A ClusterPromotion whose stages are on lines 6 and 7. The first line of `spec` is line 9.
fn promotion(gate: &str, spec: &str) -> String {
    format!(
        "apiVersion: config.projectsveltos.io/v1beta1\nkind: ClusterPromotion\nmetadata: {{name: roll}}\nspec:\n  stages:\n  \
         - {{name: dev, clusterSelector: {{matchLabels: {{env: dev}}}}, trigger: {{auto: {{{gate}}}}}}}\n  \
         - {{name: prod, clusterSelector: {{matchLabels: {{env: prod}}}}}}\n  profileSpec:\n    {}\n",
        spec.replace('\n', "\n    ")
    )
}

/// An EventTrigger. The first line of `spec` is line 9.
fn trigger(name: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: lib.projectsveltos.io/v1beta1\nkind: EventTrigger\nmetadata: {{name: {name}}}\nspec:\n  \
         sourceClusterSelector: {{matchLabels: {{env: prod}}}}\n  eventSourceName: services\n  oneForEvent: true\n  {}\n",
        spec.replace('\n', "\n  ")
    )
}

fn per_event() -> String {
    web(
        "{{ .Resource.spec.version }}",
        "values: 'a: {{ .Resource.spec.a }}'",
    )
    .replace(
        "releaseName: web",
        "releaseName: '{{ .MatchingResource.Name }}'",
    )
}

#[rstest]
#[case::a_template(promotion("", &values("a: 1\nb: {{ if }}")), "template-error:14")]
#[case::a_range(promotion("", &web("1.x", "")), "chart-version-range:11")]
#[case::a_quoted_limit(promotion("", &format!("maxUpdate: '3'\n{}", web("1.0.0", WAIT))), "max-update-quoted:9")]
#[case::a_cni(promotion("", &cilium()), "cni-uninstall:6 cni-uninstall:7")]
#[case::a_rival(promotion("", &web("1.0.0", "")) + &prod("a", &web("2.0.0", "")), "tier-conflict:10")]
#[case::a_check_of_a_gate(
    promotion(
        "postDelayHealthChecks: [{name: up, featureID: Helm, version: v1, kind: Deploymnet}]",
        "tier: 5"
    ),
    "unknown-check-kind:6"
)]
#[case::a_dependency(trigger("t", "dependsOn: [absent]"), "unknown-dependency:9")]
#[case::an_event_template(trigger("t", &values("a: 1\nb: {{ .Resource | nope }}")), "template-error:14")]
#[case::a_field_of_the_other_mode(trigger("t", &values("a: {{ len .Resources }}")), "template-error:13")]
#[case::a_field_of_the_cluster(trigger("t", &values("a: {{ .Cluster.metadata.nmae }}")), "template-error:13")]
#[case::a_name_format(trigger("t", "profileNameFormat: '{{ .Cluster'"), "template-error:9")]
#[case::instantiated_content(content("ConfigMap", INSTANTIATE, "a: {{ end }}") + &trigger("t", POLICY), "template-error:7")]
#[case::plain_content(content("ConfigMap", "", "kind: Namespace") + &trigger("t", POLICY), "invalid-content:7")]
#[case::a_range_beside_a_template(trigger("t", &web("1.x", "values: 'a: {{ .Resource.a }}'")), "chart-version-range:11")]
#[case::a_rival_of_a_trigger(trigger("t", &web("1.0.0", "")) + &prod("a", &web("2.0.0", "")), "tier-conflict:10")]
fn a_mistake_is_found_at_its_line(#[case] text: String, #[case] findings: &str) {
    assert_eq!(found(&lint(&text)), findings);
}

#[rstest]
#[case::a_promotion(promotion("postDelayHealthChecks: [{name: up, featureID: Helm, version: v1, kind: Pod}]", &web("1.0.0", "")), 0)]
#[case::a_dependent_of_a_stage(promotion("", &web("1.0.0", "")) + &prod("a", "dependsOn: [roll-prod]"), 0)]
#[case::a_suppressed_rule(promotion("", &cilium()).replace("name: roll", "name: roll, annotations: {fleet-twin.io/lint-ignore: cni-uninstall}"), 0)]
#[case::triggers_for_other_events(trigger("a", &web("1.0.0", "")) + &trigger("b", &web("2.0.0", "")), 0)]
#[case::a_limit_on_one_cluster(trigger(&"t".repeat(60), &format!("maxUpdate: 1\n{}", web("1.0.0", ""))), 0)]
#[case::another_destination(
    trigger("t", &format!("destinationCluster: {{kind: SveltosCluster, name: '{{{{ .Resource.a }}}}'}}\n{}", web("1.0.0", "")))
        + &prod("a", &web("2.0.0", "")),
    0
)]
#[case::a_chart_for_each_event(trigger("t", &per_event()), 1)]
#[case::instantiated_content(content("ConfigMap", INSTANTIATE, "{{ toYaml .Resource }}") + &trigger("t", POLICY), 1)]
#[case::generated_content(
    trigger(
        "t",
        "configMapGenerator: [{name: a, nameFormat: copy}]\npolicyRefs: [{kind: ConfigMap, name: copy}]"
    ),
    1
)]
fn a_correct_one_has_no_finding_and_says_what_needs_an_event(
    #[case] text: String,
    #[case] unknowns: usize,
) {
    let report = lint(&text);
    let causes = report["unknown"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| entry["cause"].as_str().unwrap());
    let causes: Vec<_> = causes
        .map(|cause| cause.ends_with("depends on an event"))
        .collect();
    assert_eq!(
        (found(&report), causes),
        (String::new(), vec![true; unknowns]),
        "{report:#}"
    );
}
