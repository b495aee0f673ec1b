//! What is refused before any cluster is touched.

use super::{CHART, EDGE, Helm, binding_arguments};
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

pub struct BadInput {
    steps: &'static str,
    arguments: &'static str,
    /// A part of the error.
    cause: &'static str,
}

pub const BAD_INPUTS: [(&str, BadInput); 15] = [
    (
        "unbound",
        BadInput {
            steps: "[settle]",
            arguments: "--backend=kubeconfig",
            cause: "no real cluster is named for default/edge",
        },
    ),
    (
        "unbound_registered",
        BadInput {
            steps: "[{register: {name: late}}]",
            arguments: "--backend=kubeconfig --cluster=edge=k",
            cause: "no real cluster is named for default/late",
        },
    ),
    (
        "misspelt_binding",
        BadInput {
            steps: "[settle]",
            arguments: "--backend=kubeconfig --cluster=egde=k",
            cause: "did you mean `edge`?",
        },
    ),
    (
        "bound_twice",
        BadInput {
            steps: "[settle]",
            arguments: "--backend=kubeconfig --cluster=edge=k --cluster=default/edge=k",
            cause: "is bound twice",
        },
    ),
    (
        "missing_kubeconfig",
        BadInput {
            steps: "[settle]",
            arguments: "--backend=kubeconfig --cluster=edge=k",
            cause: "k: cannot read it",
        },
    ),
    (
        "empty_context",
        BadInput {
            steps: "[settle]",
            arguments: "--backend=kubeconfig --cluster=edge=k#",
            cause: "expected a kubeconfig file",
        },
    ),
    (
        "fault_step",
        BadInput {
            steps: "[settle, {fault: {kind: nodeDown}}]",
            arguments: "--backend=kind",
            cause: "s.yaml:4: `fault nodeDown on all clusters` cannot be done",
        },
    ),
    (
        "misspelt_step",
        BadInput {
            steps: "[{label: {clusters: egde, set: {a: b}}}]",
            arguments: "--backend=kind",
            cause: "did you mean",
        },
    ),
    (
        "too_large",
        BadInput {
            steps: "[{register: {name: many, count: 3000}}]",
            arguments: "--backend=kind",
            cause: "the fleet is too large for this machine",
        },
    ),
    (
        "bad_kind_config",
        BadInput {
            steps: "[settle]",
            arguments: "--backend=kind --kind-config=list.yaml",
            cause: "this is not one kind configuration",
        },
    ),
    (
        "missing_image",
        BadInput {
            steps: "[settle]",
            arguments: "--backend=kind --load-image=absent.tar",
            cause: "absent.tar: there is no such file",
        },
    ),
    (
        "binding_with_kind",
        BadInput {
            steps: "[settle]",
            arguments: "--backend=kind --cluster=edge=k",
            cause: "--cluster means nothing to this backend",
        },
    ),
    (
        "stand_in_with_sim",
        BadInput {
            steps: "[settle]",
            arguments: "--stand-in",
            cause: "--stand-in means nothing to this backend",
        },
    ),
    (
        "stand_in_with_sveltos",
        BadInput {
            steps: "[settle]",
            arguments: "--backend=sveltos --stand-in",
            cause: "--backend sveltos has no stand-ins",
        },
    ),
    (
        "kubeconfig_is_no_file",
        BadInput {
            steps: "[settle]",
            arguments: "--backend=kubeconfig --cluster=edge=/dev/null",
            cause: "this is no regular file",
        },
    ),
];

pub fn bad_input_starts_nothing(input: BadInput) {
    let BadInput {
        steps,
        arguments,
        cause,
    } = input;
    let folder = folder(&format!("{EDGE}steps: {steps}"));
    folder.program("kind", "touch started");
    folder.program("helm", "echo v4.0.0");
    let output = folder
        .start("s.yaml", &arguments.split(' ').collect::<Vec<_>>())
        .end()
        .exits(2);
    assert!(output.stderr.contains(cause), "{}", output.stderr);
    assert!(!folder.path("started").exists() && folder.has_no_temporary_files());
}

pub struct Signature {
    url: &'static str,
    /// The field of the chart entry that asks for the check.
    field: &'static str,
    option: &'static str,
    /// A part of the error.
    cause: &'static str,
}

pub const UNCHECKABLE_SIGNATURES: [(&str, Signature); 2] = [
    (
        "cosign",
        Signature {
            url: "oci://r.example.test",
            field: "signatureVerification: {provider: Keyless}",
            option: "--yes",
            cause: "Cosign signature of chart demo/web",
        },
    ),
    (
        "provenance_of_a_stand_in",
        Signature {
            url: "https://r.example.test",
            field: "provenanceVerification: {keyringSecretRef: {name: k}}",
            option: "--stand-in",
            cause: "provenance of chart demo/web",
        },
    ),
];

pub fn a_signature_that_cannot_be_checked_starts_nothing(signature: Signature) {
    let Signature {
        url,
        field,
        option,
        cause,
    } = signature;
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

pub fn a_cluster_that_does_not_answer_gives_no_verdict() {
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

pub fn what_is_in_a_cluster_is_safe() {
    let planes = ControlPlanes::start(&[0]);
    let folder = folder(&format!("{EDGE}steps: [settle]"));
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
    let modelled = format!("{EDGE}steps: [settle]");
    let on_disk = EDGE.replace(
        "workloads: [{kind: Deployment, replicas: 2}]",
        &format!("path: '{CHART}'"),
    ) + "steps: [settle]";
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
        .start("s.yaml", &binding_arguments(&["edge"], &planes, &[]))
        .exits(0);
    assert_eq!(played.releases()[0][0]["revision"], 1);
    assert!(!(folder.read("trace.jsonl") + &folder.read("state.json")).contains("hunter2"));
    assert!(!folder.read("helm.log").contains("--kubeconfig"));
}
