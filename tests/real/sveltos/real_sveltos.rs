//! The recordings, played to a real add-on controller and compared with the simulation.
//!
//! | Variable | Value |
//! |---|---|
//! | `SVELTOS_CONTROLLER` | The controller's program |
//! | `SVELTOS_CRDS` | The folders of its CRDs and of libsveltos's, joined like PATH; Cluster API's may be among them |
//! | `SVELTOS_RECORDINGS` | Optional: names under tests/recordings, such as `core/helm-atomic`, or `registries` or `cluster-api`, joined by commas |

use std::path::Path;
use std::process::Command;

use fleet_twin_model::api::items;
use serde_json::{Value, json};

use super::{capi, charts, profile};
use crate::chart_server::{Access, publish, serve};
use crate::control_plane::{ControlPlane, ControlPlanes, Process, free_port};
use crate::program::Folder;
use crate::registries::Registries;

const RECORDINGS: &str = "core/tier-takeover,core/swap-raw-objects,core/depends-order,core/helm-atomic,core/rollout-stalls,registries,cluster-api";

pub fn a_real_sveltos_does_what_the_twin_does() {
    let names = std::env::var("SVELTOS_RECORDINGS").unwrap_or(RECORDINGS.into());
    let mut differing = Vec::new();
    for name in names.split(',') {
        match name {
            "registries" => it_reaches_registries_as_the_real_backend_does(),
            "cluster-api" => it_treats_a_cluster_of_cluster_api_as_the_twin_does(),
            recording if agrees(recording) => {}
            recording => differing.push(recording),
        }
    }
    assert_eq!(differing, [""; 0]);
}

fn it_reaches_registries_as_the_real_backend_does() {
    let planes = ControlPlanes::start(&[0, 0]);
    let registries = Registries::start();
    let cases: Vec<_> = [
        registries.working(),
        registries.failing(),
        registries.doubtful(),
    ]
    .into_iter()
    .flatten()
    .collect();
    registries.write_scenario(&cases);
    define_kinds(&planes[0]);
    let _controller = start_controller(&planes[0], &registries.folder);
    let arguments = [
        "--backend=sveltos",
        "--yes",
        "--management",
        planes[0].target(),
        &format!("--cluster=edge={}", planes[1].target()),
    ];
    println!(
        "{}",
        registries
            .folder
            .start("s.yaml", &arguments)
            .exits(0)
            .output
            .stdout
    );
}

fn it_treats_a_cluster_of_cluster_api_as_the_twin_does() {
    let planes = ControlPlanes::start(&[0, 1]);
    let repository = tempfile::tempdir().unwrap();
    let mut spec = json!({"clusterSelector": {"matchLabels": {"site": "made"}}, "helmCharts": charts("web", "1.0.0")});
    spec["helmCharts"][0]["repositoryURL"] =
        repository_of(repository.path(), [("web", "1.0.0")]).into();
    spec["helmCharts"][0]["values"] = "site: {{ .Cluster.metadata.name }}".into();
    let model = "charts: [{name: demo/web, workloads: [{kind: Deployment, replicas: 2}]}]";
    let check = "{expect: [{release: {name: web, owner: web, values: {site: made}}}, {pods: {workload: web, ready: 2}}]}";
    let folder = Folder::with(&[
        (
            "s.yaml",
            &format!(
                "{model}\nmanifests: [all.yaml]\nsteps: [settle, {{label: {{set: {{site: other}}}}}}, settle, {{label: {{set: {{site: made}}}}}}, settle, {check}]"
            ),
        ),
        (
            "all.yaml",
            &format!("{}\n---\n{}", capi::manifest(), profile("web", &spec)),
        ),
        (
            "exported.yaml",
            &format!("{model}\nmanifests: [fleet.json]\nsteps: [{check}]"),
        ),
    ]);
    define_kinds(&planes[0]);
    capi::create(&planes[0], &planes[1]);
    let _controller = start_controller(&planes[0], &folder);
    let management = format!("--management={}", planes[0].target());
    folder
        .run(&[
            "run",
            "s.yaml",
            "--backend=sveltos",
            &management,
            "--yes",
            "--quiet-period=25s",
            "--trace=real.jsonl",
        ])
        .exits(0);
    folder.run(&["run", "s.yaml", "--trace=sim.jsonl"]).exits(0);
    folder.run(&["compare", "sim.jsonl", "real.jsonl"]).exits(0);
    folder
        .run(&["snapshot", &management, "-o", "fleet.json"])
        .exits(0);
    folder.run(&["run", "exported.yaml"]).exits(0);
}

/// The address of a repository of these names and versions.
fn repository_of<'a>(
    folder: &Path,
    charts: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> String {
    let write = |(name, version)| crate::charts::write(folder, name, version);
    publish(folder, &charts.into_iter().map(write).collect::<Vec<_>>());
    format!("http://{}", serve(folder, Access::default()))
}

fn agrees(name: &str) -> bool {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/recordings/{name}.yaml"));
    let text = std::fs::read_to_string(path).unwrap();
    let scenario: Value = serde_yaml::from_str(&text).unwrap();
    let repository = tempfile::tempdir().unwrap();
    let versions = items(&scenario["charts"]).flat_map(|chart| {
        let name = chart["name"].as_str().unwrap().trim_start_matches("demo/");
        items(&chart["versions"]).map(move |version| (name, version.as_str().unwrap()))
    });
    let address = repository_of(repository.path(), versions);
    let folder = Folder::with(&[(
        "s.yaml",
        &text.replace("https://charts.example.test/demo", &address),
    )]);
    let clusters: Vec<String> = items(&scenario["fleet"]).flat_map(cluster_names).collect();
    let planes = ControlPlanes::start(&[vec![0], vec![1; clusters.len()]].concat());
    define_kinds(&planes[0]);
    let _controller = start_controller(&planes[0], &folder);
    let bindings: Vec<String> = clusters
        .iter()
        .zip(&planes[1..])
        .map(|(name, plane)| format!("--cluster={name}={}", plane.target()))
        .collect();
    let mut arguments = vec![
        "run",
        "s.yaml",
        "--backend=sveltos",
        "--management",
        planes[0].target(),
        "--yes",
        "--trace=real.jsonl",
    ];
    arguments.extend(bindings.iter().map(String::as_str));
    let real = folder.run(&arguments).exits(0);
    folder.run(&["run", "s.yaml", "--trace=sim.jsonl"]).exits(0);
    let compared = folder.run(&["compare", "sim.jsonl", "real.jsonl"]);
    println!(
        "{}{name}: {}{}",
        real.stdout, compared.stderr, compared.stdout
    );
    compared.status == 0
}

fn cluster_names(entry: &Value) -> Vec<String> {
    let name = format!(
        "{}/{}",
        entry["namespace"].as_str().unwrap_or("default"),
        entry["name"].as_str().unwrap()
    );
    entry["count"].as_u64().map_or(vec![name.clone()], |count| {
        (1..=count)
            .map(|number| format!("{name}-{number}"))
            .collect()
    })
}

fn variable(name: &str) -> std::ffi::OsString {
    std::env::var_os(name).unwrap_or_else(|| panic!("{name} is not set"))
}

fn define_kinds(management: &ControlPlane) {
    for definitions in std::env::split_paths(&variable("SVELTOS_CRDS")) {
        management.kubectl(&[
            "apply",
            "--server-side",
            "-f",
            definitions.to_str().unwrap(),
        ]);
    }
    management.kubectl(&[
        "wait",
        "--for=condition=Established",
        "crd",
        "--all",
        "--timeout=2m",
    ]);
}

fn start_controller(management: &ControlPlane, folder: &Folder) -> Process {
    management.kubectl(&["create", "namespace", "projectsveltos"]);
    let mut command = Command::new(variable("SVELTOS_CONTROLLER"));
    command.args([
        "--disable-telemetry",
        "--helm-chart-update-check-interval=0",
        "--insecure-diagnostics",
    ]);
    command.args(
        ["--diagnostics-address", "--health-addr"]
            .map(|flag| format!("{flag}=127.0.0.1:{}", free_port())),
    );
    command
        .env("NAMESPACE", "projectsveltos")
        .env("KUBECONFIG", &management.kubeconfig);
    command
        .env("HOME", folder.path(""))
        .env("TMPDIR", folder.path(""));
    Process::start(&mut command, &folder.path("controller.log"))
}
