//! What the twin cannot evaluate gives no verdict, and spoils no check that does not depend on it.

use rstest::rstest;

use crate::fixtures::{FLEET, profile, web};
use crate::program::{Folder, run_text};

fn status(profiles: &str, check: &str) -> i32 {
    run_text(
        &format!("{FLEET}manifests: [profiles.yaml]\nsteps:\n- settle\n- expect:\n  - {check}"),
        profiles,
        &[],
    )
    .status
}

#[rstest]
#[case("release: {name: apps/web, version: 1.0.0, owner: web}", 0)]
#[case("pods: {namespace: apps, workload: web, ready: 0}", 3)]
#[case(
    "object: {kind: Deployment, namespace: apps, name: web, absent: true}",
    3
)]
#[case("release: {name: apps/web, version: 2.0.0}", 1)]
fn of_a_chart_without_a_model_only_the_pods_are_unknown(
    #[case] check: &str,
    #[case] expected: i32,
) {
    assert_eq!(
        status(
            &profile(
                "web",
                "env: prod",
                &web("1.0.0", "").replace("demo/web", "demo/other")
            ),
            check
        ),
        expected
    );
}

const REDACTED: &str = "---\n{apiVersion: v1, kind: Secret, type: addons.projectsveltos.io/cluster-profile, metadata: {name: s}, data: {v: REDACTED}}\n";

#[rstest]
#[case::remote_url("policyRefs: [remoteURL: {url: 'https://example.test/a.yaml'}]".into())]
#[case::flux_source("policyRefs: [{kind: GitRepository, namespace: flux-system, name: platform}]".into())]
#[case::redacted_secret("policyRefs: [{kind: Secret, name: s}]".into())]
#[case::missing_function(web("1.0.0", "values: 'ca: {{ genCA \"x\" 1 }}'").replace("Name: web", "Name: vague"))]
#[case::deep_values(web("1.0.0", &format!("values: 'a: {}'", "[".repeat(70) + &"]".repeat(70))).replace("Name: web", "Name: vague"))]
#[case::metrics(web("1.0.0", "").replace("Name: web", "Name: vague") + "\nvalidateHealths: [{name: m, featureID: Helm, metricSource: {url: u}}]")]
#[case::server_field_in_lua(chart_with_health_check(
    "script: 'function evaluate() return {healthy = obj.metadata.creationTimestamp == nil} end'"
))]
#[case::server_field_in_cel(chart_with_health_check(
    "evaluateCEL: [{name: r, rule: '!has(resource.metadata.uid)'}]"
))]
fn unknown_content_puts_its_profile_and_its_dependents_in_doubt(#[case] spec: String) {
    let profiles = profile("vague", "env: prod", &spec)
        + &profile("after", "env: prod", "dependsOn: [vague]")
        + &profile("web", "env: prod", &web("1.0.0", ""))
        + REDACTED;
    assert_eq!(
        status(&profiles, "summary: {profile: vague, status: Provisioned}"),
        3
    );
    assert_eq!(
        status(&profiles, "summary: {profile: after, message: dependency}"),
        3
    );
    assert_eq!(
        status(
            &profiles,
            "object: {kind: ConfigMap, name: anything, absent: true}"
        ),
        3
    );
    assert_eq!(
        status(&profiles, "release: {name: apps/web, version: 1.0.0}"),
        0
    );
}

#[test]
fn bad_input_outranks_a_failure_which_outranks_an_unknown() {
    let scenario =
        |check| format!("{FLEET}manifests: [p.yaml]\nsteps: [settle, expect: [{check}]]");
    let profiles = profile(
        "web",
        "env: prod",
        &web("1.0.0", "").replace("demo/web", "demo/other"),
    );
    let unknown = scenario("pods: {ready: 1}");
    let failed = scenario("nodes: {ready: false}");
    let folder = Folder::with(&[
        ("p.yaml", &profiles),
        ("unknown.yaml", &unknown),
        ("failed.yaml", &failed),
        ("bad.yaml", "steps: [setle]"),
    ]);
    folder.run(&["run", "unknown.yaml"]).exits(3);
    folder.run(&["run", "unknown.yaml", "failed.yaml"]).exits(1);
    folder.run(&["run", "."]).exits(2);
}

/// A separate chart, with a `validateHealths` entry for its Deployment that has `how` as further fields.
fn chart_with_health_check(how: &str) -> String {
    let selects = "name: c, featureID: Helm, group: apps, version: v1, kind: Deployment";
    web("1.0.0", "").replace("Name: web", "Name: vague")
        + &format!("\nvalidateHealths: [{{{selects}, {how}}}]")
}

#[rstest]
#[case::absent("", "Failed, message: not found", (3, "login is not in the input"))]
#[case::half_a_login("stringData: {password: pw}", "Failed, message: username", (1, "web stalls"))]
#[case::redacted("data: {username: <masked>, password: <masked>}", "Provisioned", (3, "upgrades"))]
fn a_chart_needs_the_secret_of_its_registry(
    #[case] data: &str,
    #[case] ends: &str,
    #[case] planned: (i32, &str),
) {
    let spec = web(
        "1.0.0",
        "registryCredentialsConfig: {credentials: {name: login}}",
    );
    let secret =
        format!("---\n{{apiVersion: v1, kind: Secret, metadata: {{name: login}}, {data}}}\n");
    let manifests = profile("web", "env: prod", &spec) + if data.is_empty() { "" } else { &secret };
    assert_eq!(
        status(
            &manifests,
            &format!("summary: {{profile: web, status: {ends}}}")
        ),
        0
    );
    let before = profile("web", "env: prod", &web("0.9.0", ""));
    let folder = Folder::with(&[("before.yaml", &before), ("after.yaml", &manifests)]);
    let plan = folder
        .run(&["plan", "--before", "before.yaml", "--after", "after.yaml"])
        .exits(planned.0);
    assert!(plan.stdout.contains(planned.1), "{}", plan.stdout);
}

#[rstest]
#[case("Managing", 3)]
#[case("Conflict", 0)]
fn an_exported_release_that_has_left_its_profile_is_unknown(
    #[case] role: &str,
    #[case] expected: i32,
) {
    let summary = format!(
        "---
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterSummary
metadata: {{name: web-sveltos-edge-1, labels: {{projectsveltos.io/cluster-profile-name: web}}}}
spec: {{clusterNamespace: default, clusterName: edge-1}}
status: {{helmReleaseSummaries: [{{releaseNamespace: apps, releaseName: gone, status: {role}}}]}}
"
    );
    let export = profile("web", "env: prod", &web("1.0.0", "")) + &summary;
    let scenario = format!(
        "{FLEET}manifests: [profiles.yaml]\ninvariants: [noUninstall: {{}}]\nsteps: [settle]"
    );
    run_text(&scenario, &export, &[]).exits(expected);
}
