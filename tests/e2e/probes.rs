//! SveltosCluster probes and windows.

mod kubeconfigs;
mod sets;

use rstest::rstest;
use serde_json::json;

use crate::fixtures::{FLEET, profile, web};
use crate::growth::work_of;
use crate::program::{Folder, run_text};

const LABEL: &str = "projectsveltos.io/k8s-version";

fn cluster(rest: &str) -> String {
    format!(
        "---\napiVersion: lib.projectsveltos.io/v1beta1\nkind: SveltosCluster\n\
         metadata: {{name: own, labels: {{env: prod}}}}\n{rest}\n"
    )
}

fn scenario(steps: &str) -> String {
    format!("{FLEET}manifests: [profiles.yaml]\nsteps:\n{steps}")
}

fn expect_cluster(name: &str, fields: &str) -> String {
    format!(
        "- expect: [object: {{clusters: management, kind: SveltosCluster, name: {name}, match: {fields}}}]\n"
    )
}

fn check(kind: &str, body: &str) -> String {
    format!(
        "[{{name: c, resourceSelectors: [{{group: '', version: v1, kind: {kind}}}], condition: 'function evaluate() {body} end'}}]"
    )
}

#[rstest]
#[case("{}", "2m10s", "{connectionFailures: 2, connectionStatus: null}")]
#[case(
    "{}",
    "3m10s",
    "{connectionFailures: 3, connectionStatus: Down, ready: true}"
)]
#[case(
    "{consecutiveFailureThreshold: 1}",
    "1m10s",
    "{connectionStatus: Down}"
)]
fn a_cluster_is_down_after_so_many_failed_probes(
    #[case] spec: &str,
    #[case] wait: &str,
    #[case] status: &str,
) {
    let steps = format!(
        "- fault: {{clusters: own, kind: unreachable}}\n- wait: {wait}\n{}- heal: {{}}\n- wait: 61s\n{}",
        expect_cluster("own", &format!("{{status: {status}}}")),
        expect_cluster(
            "own",
            "{status: {connectionStatus: Healthy, connectionFailures: 0}}"
        )
    );
    run_text(&scenario(&steps), &cluster(&format!("spec: {spec}")), &[]).exits(0);
}

#[test]
fn a_profile_can_select_by_version_and_follows_an_upgrade() {
    let manifests = cluster("status: {ready: true, version: v1.30.2+k3s1}")
        + &profile("web", &format!("{LABEL}: v1.31.0"), &web("1.0.0", ""));
    let steps = "- settle\n- expect: [release: {name: apps/web, absent: true}]\n\
                 - patch: {kind: SveltosCluster, name: own, merge: {status: {version: v1.31.0+k3s1}}}\n\
                 - settle\n- expect: [release: {clusters: own, name: apps/web}]";
    run_text(&scenario(steps), &manifests, &[]).exits(0);
}

#[test]
fn the_version_label_is_there_for_checks_and_in_the_state() {
    let steps = format!("- expect: [labels: {{match: {{{LABEL}: v1.36.5}}}}]");
    run_text(&scenario(&steps), &cluster(""), &[]).exits(0);
    let listed = Folder::with(&[(
        "c.yaml",
        &cluster("status: {ready: true, version: v1.30.2-eks-1}"),
    )])
    .run(&["get", "sveltoscluster", "own", "-f", "c.yaml", "-o", "json"])
    .json();
    assert_eq!(
        (
            &listed["metadata"]["labels"][LABEL],
            &listed["status"]["connectionStatus"]
        ),
        (&json!("v1.30.2"), &json!("Healthy"))
    );
}

#[rstest]
#[case(cluster("") + &profile("web", &format!("{LABEL}: v1.31.0"), ""), "gives no version")]
#[case(cluster(&format!("spec: {{livenessChecks: {}}}", check("Service", "return {pass = false}"))), "cluster check c fails")]
fn a_question_does_not_guess_what_a_probe_would_find(
    #[case] manifests: String,
    #[case] cause: &str,
) {
    let output =
        Folder::with(&[("m.yaml", &manifests)]).run(&["get", "sveltosclusters", "-f", "m.yaml"]);
    assert!(output.stderr.contains(cause), "{}", output.stderr);
}

#[test]
fn a_check_that_reads_the_clock_is_run_again_as_time_passes() {
    let spec = format!(
        "spec: {{readinessChecks: {}}}",
        check("Node", "return {pass = os.time() > 1767229200}")
    );
    let steps = format!(
        "- settle\n{}- wait: 1h\n{}",
        expect_cluster("own", "{status: {ready: false}}"),
        expect_cluster("own", "{status: {ready: true}}")
    );
    run_text(&scenario(&steps), &cluster(&spec), &[]).exits(0);
}

#[test]
fn a_probe_outlives_a_restart() {
    let spec = format!(
        "spec: {{readinessChecks: {}}}",
        check("Node", "return {pass = true}")
    );
    let steps = format!(
        "- wait: 5ms\n- restart\n- settle\n{}",
        expect_cluster("own", "{status: {ready: true}}")
    );
    run_text(&scenario(&steps), &cluster(&spec), &[]).exits(0);
}

#[rstest]
#[case::set_while_open("", true)]
#[case::exported_while_open("status: {ready: true, nextPause: '2025-01-01T06:00:00Z'}", false)]
fn a_window_that_is_set_while_it_is_open_never_unpauses(
    #[case] status: &str,
    #[case] paused: bool,
) {
    let manifest = cluster(&format!(
        "spec: {{paused: true, activeWindow: {{from: '0 22 * * *', to: '0 6 * * *'}}}}\n{status}"
    ));
    let expectation = expect_cluster("own", &format!("{{spec: {{paused: {paused}}}}}"));
    let output = run_text(
        &scenario(&format!(
            "- wait: 1h\n{expectation}- wait: 48h\n{expectation}"
        )),
        &manifest,
        &[],
    )
    .exits(0);
    assert_eq!(output.stdout.contains("never unpauses"), paused);
}

#[test]
fn a_window_overrules_an_unpause_by_hand() {
    let steps = format!(
        "- settle\n- patch: {{kind: SveltosCluster, name: own, merge: {{spec: {{paused: false}}}}}}\n- settle\n{}",
        expect_cluster("own", "{spec: {paused: true}}")
    );
    run_text(
        &scenario(&steps),
        &cluster("spec: {activeWindow: {from: '0 1 * * *', to: '0 2 * * *'}}"),
        &[],
    )
    .exits(0);
}

#[rstest]
#[case(
    cluster("spec: {kubeconfigSecretRef: {name: key, namespace: default}}"),
    "write `kubeconfigName: key`"
)]
#[case(
    cluster("spec: {activeWindow: {from: soon, to: '0 2 * * *'}}"),
    "`soon` is not a cron schedule"
)]
#[case(cluster("spec: {livenesChecks: []}"), "did you mean `livenessChecks`?")]
fn a_doubtful_spec_gets_a_warning(#[case] manifest: String, #[case] warning: &str) {
    let output = run_text(&scenario("- settle"), &manifest, &[]).exits(3);
    assert!(output.stderr.contains(warning), "{}", output.stderr);
}

#[test]
fn probes_are_linear_in_the_fleet_and_free_while_nothing_happens() {
    let work = |clusters: usize, wait: &str| {
        let spec = format!(
            "spec: {{livenessChecks: {}}}",
            check("Node", "return {pass = true}")
        );
        let fleet: String = (0..clusters)
            .map(|number| cluster(&spec).replace("own", &format!("c{number}")))
            .collect();
        work_of(&format!(
            "steps: [apply: {}, wait: {wait}, expect: [nodes: {{ready: true}}]]",
            json!({"manifest": fleet})
        ))
    };
    assert_eq!(work(10, "72h"), work(10, "5m"));
    assert_eq!(work(100, "5m"), 10 * work(10, "5m"));
}

#[rstest]
#[case("2025-12-01", false)]
#[case("2025-06-01", true)]
fn a_new_window_never_opens_on_a_cluster_that_is_older_than_100_of_its_firings(
    #[case] created: &str,
    #[case] paused: bool,
) {
    let manifest = cluster("spec: {activeWindow: {from: '0 1 * * *', to: '0 3 * * *'}}").replace(
        "name: own,",
        &format!("name: own, creationTimestamp: '{created}T00:00:00Z',"),
    );
    let steps = "- wait: 2h\n".to_owned()
        + &expect_cluster("own", &format!("{{spec: {{paused: {paused}}}}}"));
    run_text(&scenario(&steps), &manifest, &[]).exits(0);
}

#[test]
fn a_check_that_reads_what_only_a_real_node_has_gives_no_verdict() {
    let checks = check(
        "Node",
        "return {pass = resources[1].status.nodeInfo == nil}",
    );
    let steps = "- settle\n".to_owned() + &expect_cluster("own", "{status: {ready: true}}");
    run_text(
        &scenario(&steps),
        &cluster(&format!("spec: {{readinessChecks: {checks}}}")),
        &[],
    )
    .exits(3);
}
