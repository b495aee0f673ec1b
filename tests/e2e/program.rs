//! Running the program in a folder of its own, and building scenarios for it.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

/// A scenario's head: three clusters, and one modelled chart.
pub const FLEET: &str = "\
fleet:
  - {name: edge, count: 3, labels: {env: prod, track: old}}
charts:
  - {name: demo/web, workloads: [{kind: Deployment, replicas: 2}], failsToApply: [9.0.0], neverReady: [8.0.0]}
";

pub struct Folder(TempDir);

pub struct Output {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

/// A run with its trace and state.
pub struct Played {
    pub output: Output,
    pub trace: Vec<Value>,
    pub state: Value,
}

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        for (name, text) in files {
            std::fs::create_dir_all(folder.path(name).parent().unwrap()).unwrap();
            std::fs::write(folder.path(name), text).unwrap();
        }
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        self.pipe("", arguments)
    }

    pub fn pipe(&self, input: &str, arguments: &[&str]) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_fleet-twin"));
        command.args(arguments).current_dir(&self.0).env("FLEET_TWIN_CACHE", self.path(".cache"));
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Output {
            status: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    pub fn play(&self, scenario: &str, more: &[&str]) -> Played {
        let output =
            self.run(&[&["run", scenario, "--trace", "trace.jsonl", "--state", "state.json"], more].concat());
        assert!(self.path("trace.jsonl").exists(), "{}", output.stderr);
        let trace =
            self.read("trace.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        Played { output, trace, state: serde_json::from_str(&self.read("state.json")).unwrap() }
    }
}

impl Output {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

impl Played {
    pub fn events<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Value> {
        self.trace.iter().filter(move |event| event["type"] == kind)
    }
}

/// Runs scenario text, with `profiles.yaml` beside it.
pub fn run_text(scenario: &str, profiles: &str, more: &[&str]) -> Output {
    Folder::with(&[("s.yaml", scenario), ("profiles.yaml", profiles)])
        .run(&[&["run", "s.yaml"], more].concat())
}

/// A ClusterProfile for the clusters with `selector`, with `spec` as further lines of its spec.
pub fn profile(name: &str, selector: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: config.projectsveltos.io/v1beta1\nkind: ClusterProfile\nmetadata: {{name: {name}}}\nspec:\n  \
         clusterSelector: {{matchLabels: {{{selector}}}}}\n  {}\n",
        spec.replace('\n', "\n  ")
    )
}

/// A `helmCharts` list of release apps/web, with `more` as further fields of its entry.
pub fn web(version: &str, more: &str) -> String {
    format!(
        "helmCharts:\n- {{repositoryURL: 'https://charts.example.test', repositoryName: demo, chartName: demo/web,\n   \
         chartVersion: '{version}', releaseName: web, releaseNamespace: apps, {more}}}"
    )
}

/// The YAML files in a folder of the repository, by name.
pub fn files_in(folder: &str) -> Vec<PathBuf> {
    let entries = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).read_dir().unwrap();
    let mut files: Vec<_> = entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|end| end == "yaml"))
        .collect();
    files.sort();
    assert!(!files.is_empty());
    files
}
