//! `fleet-twin run` with `--backend kubeconfig` and `--backend kind`.

pub mod contract;
pub mod controllers;
pub mod export;
pub mod faults;
pub mod kind;
pub mod library;
pub mod refusals;
pub mod repository;
pub mod tui;

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use crate::control_plane::{ControlPlane, eventually};
use crate::program::{Folder, Output, Played};

/// One cluster with one modelled chart.
const EDGE: &str = "\
fleet: [{name: edge, nodes: 2, labels: {env: prod}}]
charts: [{name: demo/web, workloads: [{kind: Deployment, replicas: 2}], neverReady: [8.0.0]}]
manifests: [profiles.yaml]
";

const CHART: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/real/backend/contract/files/chart"
);

/// The program that stands for `helm`.
#[derive(Debug, Clone, Copy)]
pub enum Helm {
    /// `helm3` on PATH.
    Three,
    /// `helm` on PATH.
    Four,
}

/// A run under way. It is killed when this is dropped.
pub struct Running<'f> {
    child: Child,
    folder: &'f Folder,
}

impl Folder {
    /// A shell script that the runs in this folder find on PATH. It finds other programs as the tests do.
    fn program(&self, name: &str, script: &str) {
        let path = format!("bin/{name}");
        self.write(&path, format!("#!/bin/sh\nPATH=${{PATH#*:}}\n{script}\n"));
        std::fs::set_permissions(self.path(&path), std::fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Has the runs in this folder use one version of Helm. Each call's process id and arguments go to `helm.log`.
    fn use_helm(&self, helm: Helm) {
        let (program, major) = match helm {
            Helm::Three => ("helm3", "v3."),
            Helm::Four => ("helm", "v4."),
        };
        let version =
            crate::control_plane::succeed(Command::new(program).args(["version", "--short"]), "");
        assert!(version.starts_with(major), "{program} is {version}");
        self.program(
            "helm",
            &format!(
                "echo \"$$ $*\" >>'{}'\nexec {program} \"$@\"",
                self.path("helm.log").display()
            ),
        );
    }

    fn environment(&self) -> [(&'static str, std::ffi::OsString); 5] {
        std::fs::create_dir_all(self.path("tmp")).unwrap();
        let path = format!(
            "{}:{}",
            self.path("bin").display(),
            std::env::var("PATH").unwrap()
        );
        let own = |name| self.path(name).into_os_string();
        [
            ("PATH", path.into()),
            ("TMPDIR", own("tmp")),
            ("HOME", own("home")),
            ("KUBECONFIG", own("none")),
            ("TERM", "xterm".into()),
        ]
    }

    pub fn start(&self, scenario: &str, arguments: &[impl AsRef<std::ffi::OsStr>]) -> Running<'_> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_fleet-twin"));
        command
            .args(["run", scenario, "--trace=trace.jsonl", "--state=state.json"])
            .args(arguments);
        let file = |name| std::fs::File::create(self.path(name)).unwrap();
        command.current_dir(self.path("")).envs(self.environment());
        let child = command
            .stdin(Stdio::null())
            .stdout(file("stdout"))
            .stderr(file("stderr"))
            .spawn()
            .unwrap();
        Running {
            child,
            folder: self,
        }
    }

    /// Whether the runs have removed their temporary files.
    fn has_no_temporary_files(&self) -> bool {
        self.path("tmp").read_dir().unwrap().next().is_none()
    }
}

impl Running<'_> {
    pub fn signal(&self, signal: nix::sys::signal::Signal) {
        nix::sys::signal::kill(nix::unistd::Pid::from_raw(self.child.id() as i32), signal).unwrap();
    }

    /// Waits for something that the run is to bring about.
    #[track_caller]
    pub fn until(&mut self, what: &str, mut holds: impl FnMut() -> bool) {
        eventually(what, || {
            let has_ended = self.child.try_wait().unwrap().is_some();
            if holds() {
                return Some(());
            }
            assert!(
                !has_ended,
                "it ended before {what}:\n{}\n{}",
                self.folder.read("stdout"),
                self.folder.read("stderr")
            );
            None
        });
    }

    fn end(mut self) -> Output {
        let status = self.child.wait().unwrap().code().unwrap();
        Output {
            status,
            stdout: self.folder.read("stdout"),
            stderr: self.folder.read("stderr"),
        }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Played {
        let folder = self.folder;
        folder.played(self.end().exits(status))
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl Played {
    /// What Helm did, and what Sveltos did to objects, in order, on each cluster.
    fn operations(&self) -> BTreeMap<String, Vec<String>> {
        let mut operations = BTreeMap::<_, Vec<_>>::new();
        for event in self.events("helm").chain(self.events("object")) {
            operations
                .entry(event["cluster"].as_str().unwrap().into())
                .or_default()
                .push(describe(event));
        }
        operations
    }

    /// Each cluster's releases in the end.
    fn releases(&self) -> Vec<&Value> {
        self.state["clusters"]
            .as_array()
            .unwrap()
            .iter()
            .map(|cluster| &cluster["releases"])
            .collect()
    }
}

/// The fields of an event that say what was done, as one line.
fn describe(event: &Value) -> String {
    let fields = [
        "by",
        "action",
        "release",
        "version",
        "ok",
        "kind",
        "namespace",
        "name",
    ];
    let set = fields
        .iter()
        .map(|field| &event[field])
        .filter(|value| !value.is_null());
    set.map(Value::to_string)
        .collect::<Vec<_>>()
        .join(" ")
        .replace('"', "")
}

/// The arguments that bind the scenario's clusters, in order, with `more`.
fn binding_arguments(names: &[&str], planes: &[ControlPlane], more: &[&str]) -> Vec<String> {
    let bindings = names
        .iter()
        .zip(planes)
        .map(|(name, plane)| format!("--cluster={name}={}", plane.target()));
    ["--backend=kubeconfig", "--yes", "--stand-in"]
        .iter()
        .chain(more)
        .map(ToString::to_string)
        .chain(bindings)
        .collect()
}

/// Runs the scenario on both backends. It must pass on both, by the same operations, and leave the same releases.
#[track_caller]
fn passes_as_simulated(folder: &Folder, scenario: &str, arguments: &[String]) -> Played {
    let simulated = folder
        .start(scenario, &["--backend=sim", "--seed=1"])
        .exits(0);
    let real = folder.start(scenario, arguments).exits(0);
    assert!(!simulated.operations().is_empty());
    assert_eq!(
        real.operations(),
        simulated.operations(),
        "{}",
        real.output.stdout
    );
    assert_eq!(real.releases(), simulated.releases());
    assert!(real.output.stdout.contains("Times are measured.") && folder.has_no_temporary_files());
    real
}
