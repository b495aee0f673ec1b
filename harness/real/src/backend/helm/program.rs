//! The `helm` program: its version, what it is told of the cluster, and what its failures mean.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use fleet_twin_model::Diagnostic;
use fleet_twin_model::api::{HelmOptions, Hidden, ReleaseKey};
use fleet_twin_model::job::JobError;
use fleet_twin_programs::process::Program;
use fleet_twin_programs::{HelmMajor, HelmVersion, VersionError};
use tokio::sync::Semaphore;

use crate::backend::connection::ClusterConnection;
use crate::backend::errors::unknown;
use crate::backend::{Options, process};

/// The time limit of a command that waits for no cluster. Other commands get their waits on top of it.
pub(super) const BASE_TIMEOUT: Duration = Duration::from_secs(120);
/// Helm gives its timeout to each wait anew: for hooks before and after, for pods, and for those of a rollback.
const MAX_WAITS: u32 = 6;
/// The variables by which the user's environment would choose a cluster or a storage driver.
const CLEARED_PREFIXES: [&str; 5] = [
    "HELM_KUBE",
    "HELM_DRIVER",
    "HELM_NAMESPACE",
    "HELM_DEBUG",
    "KUBECONFIG",
];
/// The phrases that a message keeps when the rest of it is withheld.
const SAFE_PHRASES: [&str; 5] = [
    "has been rolled back",
    "has been uninstalled",
    "context deadline exceeded",
    "another operation (install/upgrade/rollback) is in progress",
    "invalid ownership metadata",
];

pub(in crate::backend) struct Helm {
    pub(super) major: HelmMajor,
    /// Limits the programs that run at once.
    permits: Semaphore,
}

impl Helm {
    /// Fails if there is no usable helm and it `is_needed`. A run without releases does without it.
    pub fn find(options: &Options, is_needed: bool) -> Result<Self, Diagnostic> {
        let major = match HelmVersion::probe(helm_program(), BASE_TIMEOUT) {
            Ok(version) => version.major,
            Err(_) if !is_needed => HelmMajor::Four,
            Err(error) => {
                let cause = match error {
                    VersionError::Process(error) => process::Error::from(error).to_string(),
                    VersionError::Refused(output) => process::error_message(&output.stderr),
                    VersionError::Unsupported => "it is neither Helm 3 nor 4".into(),
                };
                let problem = Diagnostic::new(format!("helm cannot be used: {cause}"));
                return Err(problem.help("install Helm 3 or 4"));
            }
        };
        Ok(Self {
            major,
            permits: Semaphore::new(options.parallel.get().into()),
        })
    }

    pub(super) async fn run(
        &self,
        helm: Program,
        input: &str,
        options: &HelmOptions,
        hidden: &Hidden,
    ) -> Result<String, JobError> {
        let _permit = self.permits.acquire().await;
        let one_wait = Duration::from_millis(options.timeout().as_millis());
        process::run(helm, input, BASE_TIMEOUT + one_wait * MAX_WAITS)
            .await
            .map_err(|error| to_job_error(error, hidden))
    }

    /// The CRDs of a chart's `crds` folder, as YAML.
    pub(super) async fn show_crds(&self, chart: &Path) -> Result<String, JobError> {
        let mut helm = helm_program();
        helm.args(["show", "crds", "--"]).arg(chart);
        self.run(helm, "", &HelmOptions::default(), &Hidden::default())
            .await
    }
}

impl ClusterConnection {
    /// A helm command about a release in this cluster.
    pub(super) fn helm_command(&self, subcommand: &str, release: &ReleaseKey) -> Program {
        let mut kubeconfig = OsString::from("--kubeconfig=");
        kubeconfig.push(&self.target.kubeconfig);
        let mut helm = helm_program();
        helm.arg(subcommand)
            .arg(kubeconfig)
            .arg(format!("--kube-context={}", self.cluster.context()))
            .arg(format!("--namespace={}", release.namespace()))
            .env("KUBECACHEDIR", self.shared.run_folder.path().join("cache"));
        helm
    }
}

/// Helm without arguments. It keeps the user's registry logins, but nothing that chooses a cluster.
pub(super) fn helm_program() -> Program {
    let mut helm = Program::supervised("helm");
    helm.clear_env_prefixes(&CLEARED_PREFIXES);
    helm
}

fn to_job_error(error: process::Error, hidden: &Hidden) -> JobError {
    let process::Error::Refused(message) = error else {
        return unknown(
            format!("helm gave no result: {error}"),
            "run helm on the cluster to see why",
        );
    };
    let message = message
        .trim_start_matches("INSTALLATION FAILED: ")
        .trim_start_matches("UPGRADE FAILED: ");
    let shown = if hidden.is_empty() {
        message.to_owned()
    } else {
        withhold(message)
    };
    if message.contains("unknown flag") {
        unknown(shown, "install Helm 3.17 or later")
    } else if message.contains("is forbidden: User \"") {
        unknown(shown, "use a kubeconfig with the rights that Sveltos has")
    } else {
        JobError::failed(shown)
    }
}

/// A template can encode a value before it fails with it, so no search could find every secret in a message.
fn withhold(message: &str) -> String {
    let kept: String = SAFE_PHRASES
        .iter()
        .filter(|phrase| message.contains(*phrase))
        .map(|phrase| format!(": {phrase}"))
        .collect();
    format!("helm failed{kept}; the rest is withheld because the values may hold secrets")
}
