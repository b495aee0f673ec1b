//! The recordings, played to a real add-on controller and compared with the simulation.
//!
//! | Variable | Value |
//! |---|---|
//! | `SVELTOS_CONTROLLER` | The controller's program |
//! | `SVELTOS_CRDS` | The folders of its CRDs and of libsveltos's, joined like PATH |
//! | `SVELTOS_RECORDINGS` | Optional: names under tests/recordings, such as `core/helm-atomic`, joined by commas |

use std::path::Path;
use std::process::Command;

use fleet_twin_engine::api::items;
use serde_json::Value;

use super::charts;
use crate::control_plane::{ControlPlanes, Process, free_port};
use crate::program::Folder;

const RECORDINGS: &str =
    "core/tier-takeover,core/swap-raw-objects,core/depends-order,core/helm-atomic,core/rollout-stalls";

#[test]
#[ignore = "needs Sveltos's add-on controller, named by SVELTOS_CONTROLLER"]
fn a_real_sveltos_does_what_the_twin_does() {
    let names = std::env::var("SVELTOS_RECORDINGS").unwrap_or(RECORDINGS.into());
    let differing: Vec<&str> = names.split(',').filter(|name| !agrees(name)).collect();
    assert_eq!(differing, [""; 0]);
}

fn agrees(name: &str) -> bool {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/recordings/{name}.yaml"));
    let text = std::fs::read_to_string(path).unwrap();
    let (scenario, repository): (Value, _) =
        (serde_yaml::from_str(&text).unwrap(), tempfile::tempdir().unwrap());
    let versions = items(&scenario["charts"]).flat_map(|chart| {
        let name = chart["name"].as_str().unwrap().trim_start_matches("demo/");
        items(&chart["versions"]).map(move |version| (name, version.as_str().unwrap()))
    });
    let address = charts::serve(repository.path(), &versions.collect::<Vec<_>>());
    let folder = Folder::with(&[("s.yaml", &text.replace("https://charts.example.test/demo", &address))]);
    let clusters: Vec<String> = items(&scenario["fleet"]).flat_map(cluster_names).collect();
    let planes = ControlPlanes::start(&[vec![0], vec![1; clusters.len()]].concat());
    let _controller = start_controller(&planes, &folder);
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
    println!("{}{name}: {}{}", real.stdout, compared.stderr, compared.stdout);
    compared.status == 0
}

fn cluster_names(entry: &Value) -> Vec<String> {
    let name =
        format!("{}/{}", entry["namespace"].as_str().unwrap_or("default"), entry["name"].as_str().unwrap());
    entry["count"]
        .as_u64()
        .map_or(vec![name.clone()], |count| (1..=count).map(|number| format!("{name}-{number}")).collect())
}

fn start_controller(planes: &ControlPlanes, folder: &Folder) -> Process {
    let variable = |name| std::env::var_os(name).unwrap_or_else(|| panic!("{name} is not set"));
    for definitions in std::env::split_paths(&variable("SVELTOS_CRDS")) {
        planes[0].kubectl(&["apply", "--server-side", "-f", definitions.to_str().unwrap()]);
    }
    planes[0].kubectl(&["wait", "--for=condition=Established", "crd", "--all", "--timeout=2m"]);
    planes[0].kubectl(&["create", "namespace", "projectsveltos"]);
    let mut command = Command::new(variable("SVELTOS_CONTROLLER"));
    command.args(["--disable-telemetry", "--helm-chart-update-check-interval=0", "--insecure-diagnostics"]);
    command.args(
        ["--diagnostics-address", "--health-addr"].map(|flag| format!("{flag}=127.0.0.1:{}", free_port())),
    );
    command.env("NAMESPACE", "projectsveltos").env("KUBECONFIG", &planes[0].kubeconfig);
    command.env("HOME", folder.path("")).env("TMPDIR", folder.path(""));
    Process::start(&mut command, &folder.path("controller.log"))
}
