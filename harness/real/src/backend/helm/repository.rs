//! A chart repository or an OCI registry, reached as addon-controller v1.14 reaches it (`handlers_helm.go`).
//!
//! Helm takes a password as an argument or from its configuration. So each pull has a configuration of its own, in a
//! private folder that goes when the pull ends.

use std::path::{Path, PathBuf};
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use fleet_twin_model::api::Hidden;
use fleet_twin_model::job::{JobError, Login, ReleaseRequest};
use fleet_twin_programs::process::{Exit, Program};
use fleet_twin_programs::{Pull, PullOptions, UrlError, json_as_yaml};
use serde_json::json;
use tempfile::TempDir;

use super::program::{BASE_TIMEOUT, helm_program};
use crate::backend::errors::{unknown, unwritable};
use crate::backend::process;

const HELP: &str = "check the network, give the chart's `path` under `charts`, or pass --stand-in";
/// The repository's name in the configuration. The name in the profile may not be fit for a file's name.
const CONFIGURED_NAME: &str = "repository";
/// The phrases by which helm reports that a login is missing or rejected.
const DENIED_PHRASES: [&str; 5] = [
    ": 401",
    ": 403",
    "code 401",
    "code 403",
    "credential not found",
];

pub(super) struct Repository<'r> {
    request: &'r ReleaseRequest,
    pull: Pull<'r>,
    login: Option<&'r Login>,
    /// The public keys against which the chart's provenance is checked, if it is.
    keyring: Option<&'r [u8]>,
    config_folder: TempDir,
}

impl<'r> Repository<'r> {
    pub fn open(
        request: &'r ReleaseRequest,
        keyring: Option<&'r [u8]>,
        config_folder: TempDir,
    ) -> Result<Self, JobError> {
        let pull = Pull::new(
            &request.repository_url,
            &request.repository_name,
            &request.chart,
            &request.version,
        );
        let mut repository = Self {
            request,
            pull: pull.map_err(unusable_url)?,
            login: None,
            keyring,
            config_folder,
        };
        let mut ca_file = None;
        if let Some(secrets) = &request.registry.secrets {
            repository.login = secrets.login.as_ref().map_err(Clone::clone)?.as_ref();
            if let Some(authority) = secrets.authority.as_ref().map_err(Clone::clone)?.as_deref() {
                ca_file = Some(repository.write_config("ca.crt", authority)?);
            }
        }
        repository.pull.options = PullOptions {
            configured_as: Some(CONFIGURED_NAME),
            pass_credentials: request.options.pass_credentials_all,
            plain_http: request.registry.plain_http,
            insecure_skip_tls_verify: request.registry.insecure_skip_tls_verify,
            provenance: keyring.is_some(),
            ca_file,
        };
        Ok(repository)
    }

    /// Puts the chart's archive into the empty folder `destination`, checks its provenance, and returns its path.
    pub async fn download(&self, destination: &Path) -> Result<PathBuf, JobError> {
        let mut helm = self.helm();
        match self.pull.registry() {
            Some(host) => self.configure_registry_login(host, &mut helm)?,
            None => self.fetch_index().await?,
        }
        self.pull.add_arguments(&mut helm, destination);
        let output = match process::run(helm, "", BASE_TIMEOUT).await {
            Ok(output) => output,
            // Only a repository that answers, and lacks the chart, proves that Sveltos fails too.
            Err(process::Error::Refused(cause)) if self.pull.says_absent(&cause) => {
                return Err(JobError::failed(self.mask_login(&cause)));
            }
            Err(error) => return Err(self.out_of_reach(&error.to_string())),
        };
        let Some(archive) = Pull::archive_in(destination).map_err(unwritable)? else {
            return Err(unknown(
                "helm pulled nothing",
                "run `helm pull` on the chart to see why",
            ));
        };
        if let Some(keyring) = self.keyring {
            self.verify(&archive, keyring, &output).await?;
        }
        Ok(archive)
    }

    /// Checks the archive against the provenance file beside it. If there is none, `pull_output` says why.
    async fn verify(
        &self,
        archive: &Path,
        keyring: &[u8],
        pull_output: &str,
    ) -> Result<(), JobError> {
        let chart = &self.request.chart;
        if !archive.with_added_extension("prov").exists() {
            if pull_output.contains(" : 404") {
                return Err(JobError::failed(format!(
                    "failed to fetch provenance of chart {chart}: the repository has none"
                )));
            }
            return Err(self.out_of_reach(&process::error_message(pull_output)));
        }
        let mut helm = self.helm();
        helm.args(["verify", "--keyring"])
            .arg(self.write_config("keyring.gpg", keyring)?)
            .arg("--")
            .arg(archive);
        match process::run(helm, "", BASE_TIMEOUT).await {
            Ok(_) => Ok(()),
            Err(process::Error::Refused(cause)) => Err(JobError::failed(format!(
                "the provenance of chart {chart} does not hold: {cause}"
            ))),
            Err(error) => Err(self.out_of_reach(&error.to_string())),
        }
    }

    /// As in Sveltos, the index is read without `ca`, and the login goes to the repository's own host alone.
    async fn fetch_index(&self) -> Result<(), JobError> {
        let entry = json!({
            "name": CONFIGURED_NAME,
            "url": self.request.repository_url,
            "username": self.login.map(|login| &login.username),
            "password": self.login.map(|login| &login.password),
            "insecure_skip_tls_verify": self.request.registry.insecure_skip_tls_verify,
        });
        let config = json_as_yaml(&json!({"repositories": [entry]}));
        self.write_config("repositories.yaml", config.as_bytes())?;
        let mut helm = self.helm();
        helm.args(["repo", "update"]);
        let exit = process::run_to_exit(helm, "", BASE_TIMEOUT)
            .await
            .map_err(|error| self.out_of_reach(&error.to_string()))?;
        let Some(cause) = index_failure(&exit) else {
            return Ok(());
        };
        if self.pull.options.ca_file.is_some() && cause.contains("x509:") {
            return Err(self.cannot_pull(
                &format!("Sveltos 1.14 reads a repository's index without `ca`: {cause}"),
                "if your controller itself trusts that authority, name its file in SSL_CERT_FILE",
            ));
        }
        Err(self.out_of_reach(&cause))
    }

    /// Without `credentials` the user's own logins apply. The login is written to a file, because
    /// `helm registry login` could write to the user's keychain.
    fn configure_registry_login(&self, host: &str, helm: &mut Command) -> Result<(), JobError> {
        let Some(login) = self.login else {
            return Ok(());
        };
        let options = &self.pull.options;
        if options.plain_http && options.ca_file.is_none() && !options.insecure_skip_tls_verify {
            return Err(self.cannot_pull(
                "Sveltos 1.14 logs in over HTTPS even with `plainHTTP`, and so fails",
                "use HTTPS, or try your version with --backend sveltos",
            ));
        }
        let address = match host {
            "docker.io" | "registry-1.docker.io" => "https://index.docker.io/v1/",
            other => other,
        };
        let entry = if login.username.is_empty() {
            json!({})
        } else {
            json!({"auth": BASE64_STANDARD.encode(basic_auth(login))})
        };
        let config = json!({"auths": {address: entry}}).to_string();
        let file = self.write_config("config.json", config.as_bytes())?;
        helm.env("HELM_REGISTRY_CONFIG", file)
            .env("DOCKER_CONFIG", self.config_folder.path());
        Ok(())
    }

    /// Helm with an empty cache, since a chart in the user's would pass for one that the repository has handed out.
    fn helm(&self) -> Program {
        let folder = self.config_folder.path();
        let mut helm = helm_program();
        helm.env("HELM_REPOSITORY_CONFIG", folder.join("repositories.yaml"))
            .env("HELM_REPOSITORY_CACHE", folder)
            .env("HELM_CONTENT_CACHE", folder);
        helm
    }

    fn write_config(&self, name: &str, content: &[u8]) -> Result<PathBuf, JobError> {
        let path = self.config_folder.path().join(name);
        std::fs::write(&path, content).map_err(unwritable)?;
        Ok(path)
    }

    /// This is an unknown and no failure: Sveltos runs elsewhere, and may be let in where this machine is not.
    fn out_of_reach(&self, cause: &str) -> JobError {
        let help = if DENIED_PHRASES.iter().any(|phrase| cause.contains(phrase)) {
            "check the Secret that `registryCredentialsConfig.credentials` names"
        } else if cause.contains("x509:") {
            "check the Secret that `registryCredentialsConfig.ca` names"
        } else {
            HELP
        };
        self.cannot_pull(cause, help)
    }

    fn cannot_pull(&self, cause: &str, help: &str) -> JobError {
        let cause = self.mask_login(cause);
        unknown(
            format!("cannot pull chart {}: {cause}", self.request.chart),
            help,
        )
    }

    /// A server may quote what it was sent. A user's name that is part of the chart's address is no secret.
    fn mask_login(&self, message: &str) -> String {
        let Some(login) = self.login else {
            return message.into();
        };
        let public = format!("{}/{}", self.request.repository_url, self.request.chart);
        let whole_login = Hidden::scalars(&basic_auth(login).into(), "");
        let parts = Hidden::scalars(&json!([login.username, login.password]), &public);
        parts.mask_text(&whole_login.mask_text(message))
    }
}

fn unusable_url(error: UrlError) -> JobError {
    match error {
        UrlError::HoldsCredentials => unknown(
            "a repository URL holds credentials, which would show in helm's messages",
            "put them into the Secret of `registryCredentialsConfig.credentials`",
        ),
        UrlError::UnsupportedScheme => {
            unknown("a repository URL is not http://, https:// or oci://", HELP)
        }
    }
}

/// Why `helm repo update` has failed, if it has. The cause is on standard output, and an older Helm 3 exits with 0.
fn index_failure(exit: &Exit) -> Option<String> {
    let (Exit::Succeeded(output) | Exit::Refused(output)) = exit;
    if let Some((_, rest)) = output.stdout.split_once("):\n\t")
        && let Some(cause) = rest.lines().next()
    {
        return Some(process::error_message(cause));
    }
    matches!(exit, Exit::Refused(_)).then(|| process::error_message(&output.stderr))
}

fn basic_auth(login: &Login) -> String {
    format!("{}:{}", login.username, login.password)
}
