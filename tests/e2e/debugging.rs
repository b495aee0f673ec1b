//! DebuggingConfigurations, and the log.

use rstest::rstest;
use serde_json::json;

use crate::fixtures::{FLEET, profile, web};
use crate::program::{Folder, run_text};

fn configuration(name: &str, levels: &[(&str, &str)]) -> String {
    let entries: Vec<_> = levels
        .iter()
        .map(|(component, level)| json!({"component": component, "logLevel": format!("LogLevel{level}")}))
        .collect();
    let object = json!({"apiVersion": "lib.projectsveltos.io/v1beta1", "kind": "DebuggingConfiguration", "metadata": {"name": name}, "spec": {"configuration": entries}});
    format!("---\n{object}\n")
}

fn scenario() -> String {
    format!(
        "{FLEET}manifests: [profiles.yaml]\nsteps: [settle, fault: {{clusters: edge-1, kind: unreachable}}, settle]"
    )
}

#[rstest]
#[case(String::new(), &[])]
#[case(configuration("a", &[("AddonManager", "Info"), ("Classifier", "NotSet")]), &[])]
#[case(configuration("a", &[("AddonManager", "Debug")]), &["DEBUG AddonManager"])]
#[case(configuration("a", &[("AddonManager", "Verbose")]), &["DEBUG AddonManager", "TRACE AddonManager"])]
#[case(configuration("a", &[("SveltosClusterManager", "Debug")]), &["DEBUG SveltosClusterManager"])]
#[case(configuration("a", &[("AddonManager", "Debug"), ("AddonManager", "Info")]), &[])]
#[case(configuration("b", &[("AddonManager", "Debug")]) + &configuration("a", &[]), &[])]
fn each_component_logs_at_its_level(#[case] manifests: String, #[case] expected: &[&str]) {
    let output = run_text(
        &scenario(),
        &(manifests + &profile("web", "env: prod", &web("1.0.0", ""))),
        &[],
    )
    .exits(0);
    let source = |line: &str| {
        let component = line
            .split(" component=")
            .nth(1)
            .unwrap()
            .split(' ')
            .next()
            .unwrap();
        format!("{} {component}", line.split_whitespace().next().unwrap())
    };
    let sources: std::collections::BTreeSet<String> = output.stderr.lines().map(source).collect();
    assert_eq!(Vec::from_iter(sources), expected);
}

#[test]
fn the_log_ends_with_the_deletion_and_changes_nothing_else() {
    let output = Folder::with(&[]).run(&["run", "debugging"]).exits(0);
    assert_eq!(
        output.stderr.matches("\"status\":\"Provisioned\"").count(),
        1,
        "{}",
        output.stderr
    );
    let report = |levels: &[(&str, &str)]| {
        run_text(
            &scenario(),
            &(configuration("a", levels) + &profile("web", "env: prod", &web("1.0.0", ""))),
            &[],
        )
        .exits(0)
        .stdout
    };
    assert_eq!(report(&[("AddonManager", "Verbose")]), report(&[]));
}

#[test]
fn the_log_holds_no_secret() {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"},
        "type": "addons.projectsveltos.io/cluster-profile", "stringData": {"v": "password: hunter2"}});
    let profile = profile(
        "web",
        "env: prod",
        &web("1.0.0", "valuesFrom: [{kind: Secret, name: s}]"),
    );
    let manifests = format!(
        "{}{profile}---\n{secret}",
        configuration("a", &[("AddonManager", "Verbose")])
    );
    let log = run_text(&scenario(), &manifests, &[]).exits(0).stderr;
    assert!(log.contains("install apps/web") && !log.contains("hunter2"));
}

#[test]
fn an_unknown_component_is_refused() {
    let output = run_text(
        &scenario(),
        &configuration("a", &[("AddonManger", "Debug")]),
        &[],
    )
    .exits(2);
    assert!(output.stderr.contains("did you mean `AddonManager`?"));
}
