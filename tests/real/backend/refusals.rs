//! What is refused before any cluster is touched.

use rstest::rstest;

use super::{CHART, EDGE, Helm, bound};
use crate::control_plane::{ControlPlanes, free_port};
use crate::fixtures::{profile, web};
use crate::program::Folder;

fn folder(scenario: &str) -> Folder {
    let profiles = profile("web", "env: prod", &web("1.0.0", ""));
    Folder::with(&[
        ("s.yaml", scenario),
        ("profiles.yaml", &profiles),
        ("list.yaml", "[]"),
    ])
}

#[rstest]
#[case(
    "[settle]",
    "--backend=kubeconfig",
    "no real cluster is named for default/edge"
)]
#[case(
    "[{register: {name: late}}]",
    "--backend=kubeconfig --cluster=edge=k",
    "no real cluster is named for default/late"
)]
#[case(
    "[settle]",
    "--backend=kubeconfig --cluster=egde=k",
    "did you mean `edge`?"
)]
#[case(
    "[settle]",
    "--backend=kubeconfig --cluster=edge=k --cluster=default/edge=k",
    "is bound twice"
)]
#[case(
    "[settle]",
    "--backend=kubeconfig --cluster=edge=k",
    "k: cannot read it"
)]
#[case(
    "[settle]",
    "--backend=kubeconfig --cluster=edge=k#",
    "expected a kubeconfig file"
)]
#[case(
    "[settle, {fault: {kind: nodeDown}}]",
    "--backend=kind",
    "s.yaml:4: `fault nodeDown on all clusters` cannot be done"
)]
#[case(
    "[{label: {clusters: egde, set: {a: b}}}]",
    "--backend=kind",
    "did you mean"
)]
#[case(
    "[{register: {name: many, count: 3000}}]",
    "--backend=kind",
    "the fleet is too large for this machine"
)]
#[case(
    "[settle]",
    "--backend=kind --kind-config=list.yaml",
    "this is not one kind configuration"
)]
#[case(
    "[settle]",
    "--backend=kind --load-image=absent.tar",
    "absent.tar: there is no such file"
)]
#[case(
    "[settle]",
    "--backend=kind --cluster=edge=k",
    "--cluster means nothing to this backend"
)]
#[case("[settle]", "--stand-in", "--stand-in means nothing to this backend")]
#[case(
    "[settle]",
    "--backend=sveltos --stand-in",
    "--backend sveltos has no stand-ins"
)]
#[case(
    "[settle]",
    "--backend=kubeconfig --cluster=edge=/dev/null",
    "this is no regular file"
)]
fn bad_input_starts_nothing(#[case] steps: &str, #[case] arguments: &str, #[case] cause: &str) {
    let folder = folder(&format!("{EDGE}steps: {steps}"));
    folder.program("kind", "touch started");
    folder.program("helm", "echo v4.0.0");
    let output = folder
        .start("s.yaml", &arguments.split(' ').collect::<Vec<_>>())
        .end()
        .exits(2);
    assert!(output.stderr.contains(cause), "{}", output.stderr);
    assert!(!folder.path("started").exists() && folder.is_tidy());
}

#[rstest]
#[case(
    "oci://r.example.test",
    "signatureVerification: {provider: Keyless}",
    "--yes",
    "Cosign signature of chart demo/web"
)]
#[case(
    "https://r.example.test",
    "provenanceVerification: {keyringSecretRef: {name: k}}",
    "--stand-in",
    "provenance of chart demo/web"
)]
fn a_signature_that_cannot_be_checked_starts_nothing(
    #[case] url: &str,
    #[case] field: &str,
    #[case] option: &str,
    #[case] cause: &str,
) {
    let folder = folder(&format!("{EDGE}steps: [settle]"));
    let entry = web("1.0.0", field).replace("https://charts.example.test", url);
    folder.write("profiles.yaml", profile("web", "env: prod", &entry));
    folder.program("helm", "echo v4.0.0");
    let stderr = folder
        .start(
            "s.yaml",
            &["--backend=kubeconfig", "--cluster=edge=k", option],
        )
        .end()
        .exits(2)
        .stderr;
    assert!(
        stderr.contains(cause) && stderr.contains("--skip-signatures"),
        "{stderr}"
    );
}

#[test]
fn a_cluster_that_does_not_answer_gives_no_verdict() {
    let folder = folder(&format!("{EDGE}steps: [settle]"));
    folder.program("helm", "echo v4.0.0");
    let kubeconfig = format!(
        "clusters: [{{name: c, cluster: {{server: 'http://127.0.0.1:{}'}}}}]\n\
         users: [{{name: u, user: {{token: hunter2}}}}]\ncontexts: [{{name: c, context: {{cluster: c, user: u}}}}]",
        free_port()
    );
    folder.write("k", kubeconfig);
    let output = folder
        .start(
            "s.yaml",
            &["--backend=kubeconfig", "--cluster=edge=k", "--format=json"],
        )
        .end()
        .exits(3);
    assert!(
        output
            .stderr
            .contains("cluster default/edge (http://127.0.0.1:"),
        "{}",
        output.stderr
    );
    assert_eq!(output.json()["scenarios"][0]["verdict"], "unknown");
    assert!(!(output.stdout + &output.stderr).contains("hunter2"));
}

/// A release as RKE2's Helm controller leaves it, with a password among its values.
fn install_bundled(folder: &Folder, plane: &crate::control_plane::ControlPlane) {
    plane.apply(
        &include_str!("contract/files/source/widgets.yaml")
            .replace("example.test", "helm.cattle.io")
            .replace("widget", "helmchart")
            .replace("Widget", "HelmChart"),
    );
    plane.kubectl(&[
        "wait",
        "--for=condition=Established",
        "crd/helmcharts.helm.cattle.io",
    ]);
    plane.apply("{\"apiVersion\": \"helm.cattle.io/v1\", \"kind\": \"HelmChart\", \"metadata\": {\"name\": \"web\", \"namespace\": \"kube-system\"}, \"spec\": {\"targetNamespace\": \"apps\"}}");
    let mut helm = std::process::Command::new("helm");
    helm.args([
        "install",
        "web",
        CHART,
        "--namespace=apps",
        "--create-namespace",
        "--set=password=hunter2",
    ]);
    crate::control_plane::succeed(
        helm.env("KUBECONFIG", &plane.kubeconfig)
            .env("HOME", folder.path("home")),
        "",
    );
}

#[test]
#[ignore = "needs a control plane and helm"]
fn what_is_in_a_cluster_is_safe() {
    let (planes, folder) = (
        ControlPlanes::start(&[0]),
        folder(&format!("{EDGE}steps: [settle]")),
    );
    folder.use_helm(Helm::Four);
    install_bundled(&folder, &planes[0]);
    let binding = format!("--cluster=edge={}", planes[0].target());
    let fails = |scenario: &str, arguments: &[&str], status, cause: &str| {
        folder.write("s.yaml", scenario);
        let output = folder
            .start("s.yaml", &[&["--backend=kubeconfig"], arguments].concat())
            .end()
            .exits(status);
        assert!(output.stderr.contains(cause), "{}", output.stderr);
    };
    let (modelled, on_disk) = (
        format!("{EDGE}steps: [settle]"),
        EDGE.replace(
            "workloads: [{kind: Deployment, replicas: 2}]",
            &format!("path: '{CHART}'"),
        ) + "steps: [settle]",
    );
    fails(
        &modelled,
        &[&binding, "--yes", "--stand-in"],
        2,
        "is of the real chart app 1.0.0, which a stand-in never replaces",
    );
    fails(
        &on_disk,
        &[&binding],
        2,
        "nothing was changed: there is no terminal to ask on",
    );
    assert!(
        folder
            .read("stderr")
            .contains("warning: RKE2 manages apps/web too")
    );
    let twice = modelled.replace("name: edge,", "name: edge, count: 2,");
    let [one, two] =
        ["edge-1", "edge-2"].map(|name| binding.replace("=edge=", &format!("={name}=")));
    fails(
        &twice,
        &[&one, &two, "--yes", "--stand-in"],
        2,
        "are bound to the same cluster",
    );
    let guest = format!("--cluster=edge={}", planes[0].guest_kubeconfig().display());
    fails(&on_disk, &[&guest, "--yes"], 3, "is forbidden");

    let bystander = "fleet: [{name: edge}]\nsteps: [{expect: [{release: {name: web}}, {object: {kind: ConfigMap, name: web}}]}]";
    folder.write("s.yaml", bystander);
    let played = folder
        .start("s.yaml", &bound(&["edge"], &planes, &[]))
        .exits(0);
    assert_eq!(played.releases()[0][0]["revision"], 1);
    assert!(!(folder.read("trace.jsonl") + &folder.read("state.json")).contains("hunter2"));
    assert!(!folder.read("helm.log").contains("--kubeconfig"));
}
