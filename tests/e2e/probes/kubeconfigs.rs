//! The kubeconfig Secret of a cluster, and the renewal of its token.

use super::*;

const SECRET: &str = "own-sveltos-kubeconfig";

fn secret(name: &str) -> String {
    format!(
        "---\n{{apiVersion: v1, kind: Secret, metadata: {{name: {name}}}, stringData: {{config: hunter2}}}}\n"
    )
}

fn manifests(spec: &str, secret_name: &str) -> String {
    cluster(&format!("spec: {spec}"))
        + &secret(secret_name)
        + &profile("web", "env: prod", &web("1.0.0", ""))
}

fn patch(spec: &str) -> String {
    format!("- patch: {{kind: SveltosCluster, name: own, merge: {{spec: {spec}}}}}\n")
}

fn upgrade() -> String {
    format!(
        "- apply: {}\n- settle\n",
        json!({"manifest": profile("web", "env: prod", &web("2.0.0", ""))})
    )
}

fn renewing(more: &str) -> String {
    format!(
        "{{kubeconfigKeyName: config, tokenRequestRenewalOption: {{renewTokenRequestInterval: 1h0m0s, {more}}}}}"
    )
}

#[rstest]
#[case("{}", SECRET, format!("- delete: {{kind: Secret, name: {SECRET}}}\n"), "Failed to get secret default/own-")]
#[case("{kubeconfigName: mine}", "mine", "- delete: {kind: Secret, name: mine}\n".into(), "secret default/mine")]
#[case("{kubeconfigSecretRef: {name: mine}}", "mine", "- delete: {kind: Secret, name: mine}\n".into(), "secret default/mine")]
#[case("{}", SECRET, patch("{kubeconfigName: other}"), "secret default/other")]
#[case(
    "{}",
    SECRET,
    patch("{kubeconfigKeyName: other}"),
    "does not contain key: other"
)]
fn a_cluster_whose_kubeconfig_is_taken_away_gets_nothing_until_it_is_back(
    #[case] spec: &str,
    #[case] name: &str,
    #[case] step: String,
    #[case] message: &str,
) {
    let failed =
        json!({"clusters": "own", "profile": "web", "status": "Failed", "message": message});
    let steps = [
        format!(
            "- settle\n{step}{}- expect: [summary: {failed}]\n",
            upgrade()
        ),
        "- expect: [release: {clusters: edge-1, name: web, version: 2.0.0}]\n".into(),
        expect_cluster("own", "{status: {connectionStatus: Down}}"),
        patch("{kubeconfigName: new, kubeconfigKeyName: config}"),
        format!(
            "- apply: {}\n- settle\n",
            json!({"manifest": secret("new")})
        ),
        "- expect: [release: {name: web, version: 2.0.0}]\n".into(),
        expect_cluster("own", "{status: {connectionStatus: Healthy}}"),
    ];
    run_text(&scenario(&steps.concat()), &manifests(spec, name), &[]).exits(0);
}

#[test]
fn a_plan_does_not_call_the_removal_of_a_kubeconfig_safe() {
    let before = manifests("{}", SECRET);
    let after = before.replace(&secret(SECRET), "");
    let folder = Folder::with(&[("a/m.yaml", &before), ("b/m.yaml", &after)]);
    let output = folder
        .run(&["plan", "--before", "a", "--after", "b"])
        .exits(3);
    assert!(
        output.stdout.contains("kubeconfig leaves the input"),
        "{}",
        output.stdout
    );
}

#[rstest]
#[case("", "re-kubeconfig", "1h0m0s", "00:50")]
#[case("kubeconfigKeyName: config", "config", "1h0m0s", "00:50")]
#[case("tokenDuration: 30m", "re-kubeconfig", "30m", "01:10")]
fn a_renewal_writes_the_secret_and_points_the_cluster_at_it(
    #[case] option: &str,
    #[case] key: &str,
    #[case] interval: &str,
    #[case] last: &str,
) {
    let spec = json!({"kubeconfigKeyName": key, "tokenRequestRenewalOption": {"renewTokenRequestInterval": interval}});
    let status = json!({"lastReconciledTokenRequestAt": format!("2026-01-01T{last}:00Z")});
    let renewed = json!({"clusters": "management", "kind": "Secret", "name": SECRET, "rule": format!("resource.data['{key}'] != 'aHVudGVyMg=='")});
    let steps = [
        "- wait: 49m\n".into(),
        expect_cluster("own", "{status: {lastReconciledTokenRequestAt: null}}"),
        "- wait: 30m\n".into(),
        expect_cluster("own", &json!({"spec": spec, "status": status}).to_string()),
        format!(
            "- expect: [cel: {renewed}]\n- wait: 72h\n{}- expect: [release: {{name: web, version: 2.0.0}}]",
            upgrade()
        ),
    ];
    run_text(
        &scenario(&steps.concat()),
        &manifests(&renewing(option), SECRET),
        &[],
    )
    .exits(0);
}

fn outage(length: &str) -> String {
    format!("- fault: {{clusters: own, kind: unreachable}}\n- wait: {length}\n- heal: {{}}\n")
}

#[rstest]
#[case("", outage("1h"), "Provisioned")]
#[case("", outage("2h"), "Failed")]
#[case("tokenDuration: 5h", outage("2h"), "Provisioned")]
#[case("", patch("{tokenRequestRenewalOption: null}") + "- wait: 2h\n", "Failed")]
fn a_token_that_is_not_renewed_in_time_locks_sveltos_out(
    #[case] option: &str,
    #[case] steps: String,
    #[case] status: &str,
) {
    let steps = format!(
        "- wait: 1h\n{steps}{}- expect: [summary: {{clusters: own, profile: web, status: {status}}}]",
        upgrade()
    );
    run_text(
        &scenario(&steps),
        &manifests(&renewing(option), SECRET),
        &[],
    )
    .exits(0);
}

#[test]
fn a_token_that_is_too_short_to_be_issued_is_never_renewed() {
    let steps =
        "- wait: 3h\n".to_owned() + &expect_cluster("own", "{spec: {kubeconfigKeyName: config}}");
    let output = run_text(
        &scenario(&steps),
        &manifests(&renewing("tokenDuration: 5m"), SECRET),
        &[],
    )
    .exits(0);
    assert!(
        output.stderr.contains("no token for less than 10 minutes"),
        "{}",
        output.stderr
    );
}
