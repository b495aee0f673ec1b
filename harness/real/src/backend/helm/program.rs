//! The `helm` program: which it is, what it is told of the cluster, and how its failures read.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use fleet_twin_model::Diagnostic;
use fleet_twin_model::api::{HelmOptions, Hidden, ReleaseKey};
use fleet_twin_model::job::JobError;
use tokio::sync::Semaphore;

use super::flags::Major;
use crate::backend::site::{Site, unknown};
use crate::backend::{Options, process};

/// For what does not wait for a cluster, and on top of what does.
pub(super) const TIME_TO_WORK: Duration = Duration::from_secs(120);
/// Helm gives its timeout to each wait anew: for hooks before and after, for pods, and for those of a rollback.
const WAITS: u32 = 6;
/// What a message may still say when the rest is withheld.
const HARMLESS: [&str; 5] = [
    "has been rolled back",
    "has been uninstalled",
    "context deadline exceeded",
    "another operation (install/upgrade/rollback) is in progress",
    "invalid ownership metadata",
];

pub(in crate::backend) struct Helm {
    pub(super) major: Major,
    running: Semaphore,
}

impl Helm {
    /// A run without releases does without the program.
    pub async fn find(options: &Options, is_needed: bool) -> Result<Self, Diagnostic> {
        let mut command = command("version");
        command.arg("--short");
        let major = match process::run(command, "", TIME_TO_WORK).await {
            Ok(version) if version.starts_with("v3.") => Major::Three,
            Ok(version) if version.starts_with("v4.") => Major::Four,
            _ if !is_needed => Major::Four,
            other => {
                let cause = other.map_or_else(
                    |error| error.to_string(),
                    |_| "it is neither Helm 3 nor 4".into(),
                );
                return Err(Diagnostic::new(format!("helm cannot be used: {cause}"))
                    .help("install Helm 3 or 4"));
            }
        };
        Ok(Self {
            major,
            running: Semaphore::new(options.parallel.get().into()),
        })
    }

    pub(super) fn command_on(&self, site: &Site, release: &ReleaseKey, verb: &str) -> Command {
        let mut kubeconfig = OsString::from("--kubeconfig=");
        kubeconfig.push(&site.target.kubeconfig);
        let mut command = command(verb);
        command
            .arg(kubeconfig)
            .arg(format!("--kube-context={}", site.cluster.context()));
        command.arg(format!("--namespace={}", release.namespace()));
        command.env("KUBECACHEDIR", site.shared.scratch.path().join("cache"));
        command
    }

    pub(super) async fn run(
        &self,
        command: Command,
        input: &str,
        options: &HelmOptions,
        hidden: &Hidden,
    ) -> Result<String, JobError> {
        let _permit = self.running.acquire().await;
        let timeout = TIME_TO_WORK + Duration::from_millis(options.timeout().as_millis()) * WAITS;
        process::run(command, input, timeout)
            .await
            .map_err(|error| failure(error, hidden))
    }

    /// The CRDs of a chart's `crds` folder.
    pub(super) async fn definitions(&self, chart: &Path) -> Result<String, JobError> {
        let mut command = command("show");
        command.args(["crds", "--"]).arg(chart);
        self.run(command, "", &HelmOptions::default(), &Hidden::default())
            .await
    }
}

/// Nothing of the user's applies that chooses a cluster or a storage.
pub(super) fn command(verb: &str) -> Command {
    let mut command = process::command("helm");
    for (name, _) in std::env::vars_os() {
        let chooses = [
            "HELM_KUBE",
            "HELM_DRIVER",
            "HELM_NAMESPACE",
            "HELM_DEBUG",
            "KUBECONFIG",
        ];
        if chooses
            .iter()
            .any(|prefix| name.to_string_lossy().starts_with(prefix))
        {
            command.env_remove(name);
        }
    }
    command.arg(verb);
    command
}

/// A template can encode a value before it fails with it, so no search could find every secret in a message.
fn failure(error: process::Error, hidden: &Hidden) -> JobError {
    let process::Error::Refused(message) = error else {
        return unknown(
            format!("helm gave no result: {error}"),
            "run helm on the cluster to see why",
        );
    };
    let message = ["INSTALLATION FAILED: ", "UPGRADE FAILED: "]
        .iter()
        .fold(&*message, |rest, prefix| rest.trim_start_matches(prefix));
    let shown = if hidden.is_empty() {
        message.to_owned()
    } else {
        let said: String = HARMLESS
            .iter()
            .filter(|part| message.contains(*part))
            .map(|part| format!(": {part}"))
            .collect();
        format!("helm failed{said}; the rest is withheld because the values may hold secrets")
    };
    match () {
        () if message.contains("unknown flag") => unknown(shown, "install Helm 3.17 or later"),
        () if message.contains("is forbidden: User \"") => {
            unknown(shown, "use a kubeconfig with the rights that Sveltos has")
        }
        () => JobError::failed(shown),
    }
}
