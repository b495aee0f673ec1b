//! A chart repository or an OCI registry, reached as addon-controller v1.14 reaches it (`handlers_helm.go`).
//!
//! Helm takes a password as an argument or from its configuration. So each pull has a configuration of its own, in a
//! private folder that goes when the pull ends.

use std::path::{Path, PathBuf};
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use fleet_twin_model::api::Hidden;
use fleet_twin_model::job::{JobError, Login, ReleaseRequest};
use fleet_twin_programs::json_as_yaml;
use serde_json::json;
use tempfile::TempDir;

use super::program::{self, TIME_TO_WORK};
use crate::backend::process;
use crate::backend::site::{unknown, unwritable};

const HELP: &str = "check the network, give the chart's `path` under `charts`, or pass --stand-in";
/// The repository's name in the configuration. The profile's own may not be fit for a file's name.
const NAME: &str = "repository";

pub(super) struct Repository<'r> {
    request: &'r ReleaseRequest,
    /// Set for an OCI registry.
    registry: Option<&'r str>,
    login: Option<&'r Login>,
    authority: Option<&'r [u8]>,
    folder: TempDir,
}

impl<'r> Repository<'r> {
    pub fn open(request: &'r ReleaseRequest, folder: TempDir) -> Result<Self, JobError> {
        let (scheme, address) = request.repository_url.split_once("://").unwrap_or_default();
        let host = address.split('/').next().unwrap_or_default();
        if host.contains('@') {
            let cause = "a repository URL holds credentials, which would show in helm's messages";
            return Err(unknown(
                cause,
                "put them into the Secret of `registryCredentialsConfig.credentials`",
            ));
        }
        if !["http", "https", "oci"].contains(&scheme) {
            return Err(unknown(
                "a repository URL is not http://, https:// or oci://",
                HELP,
            ));
        }
        let (login, authority) = match &request.registry.secrets {
            Some(secrets) => (
                secrets.login.as_ref().map_err(Clone::clone)?.as_ref(),
                secrets.authority.as_ref().map_err(Clone::clone)?.as_deref(),
            ),
            None => (None, None),
        };
        Ok(Self {
            request,
            registry: (scheme == "oci").then_some(host),
            login,
            authority,
            folder,
        })
    }

    /// Puts the chart's archive into `destination`, and returns what helm said.
    pub async fn download(
        &self,
        destination: &Path,
        with_provenance: bool,
    ) -> Result<String, JobError> {
        let request = self.request;
        let chart = request
            .chart
            .strip_prefix(&format!("{}/", request.repository_name))
            .unwrap_or(&request.chart);
        let mut command = self.command("pull");
        let prefix = match self.registry {
            Some(host) => {
                self.log_in(host, &mut command)?;
                request.repository_url.trim_end_matches('/')
            }
            None => {
                self.read_index().await?;
                NAME
            }
        };
        let switches = [
            (request.options.pass_credentials_all, "--pass-credentials"),
            (request.registry.plain_http, "--plain-http"),
            (
                request.registry.insecure_skip_tls_verify,
                "--insecure-skip-tls-verify",
            ),
            (with_provenance, "--prov"),
        ];
        command.args(
            switches
                .into_iter()
                .filter(|(is_on, _)| *is_on)
                .map(|(_, flag)| flag),
        );
        if let Some(authority) = self.authority {
            command
                .arg("--ca-file")
                .arg(self.write("ca.crt", authority)?);
        }
        command.arg("--destination").arg(destination);
        command.args([
            format!("--version={}", request.version),
            "--".into(),
            format!("{prefix}/{chart}"),
        ]);
        process::run(command, "", TIME_TO_WORK)
            .await
            .map_err(|error| match error {
                process::Error::Refused(cause) if is_absent(&cause) => {
                    JobError::failed(self.masked(&cause))
                }
                error => self.out_of_reach(&error.to_string()),
            })
    }

    /// Checks the archive against the provenance file beside it. `said` tells why there is none.
    pub async fn verify(&self, archive: &Path, keyring: &[u8], said: &str) -> Result<(), JobError> {
        let chart = &self.request.chart;
        if !archive.with_added_extension("prov").exists() {
            return Err(if said.contains(" : 404") {
                JobError::failed(format!(
                    "failed to fetch provenance of chart {chart}: the repository has none"
                ))
            } else {
                self.out_of_reach(&process::paragraph(said))
            });
        }
        let mut command = self.command("verify");
        command
            .arg("--keyring")
            .arg(self.write("keyring.gpg", keyring)?)
            .arg("--")
            .arg(archive);
        process::run(command, "", TIME_TO_WORK)
            .await
            .map(drop)
            .map_err(|error| match error {
                process::Error::Refused(cause) => JobError::failed(format!(
                    "the provenance of chart {chart} does not hold: {cause}"
                )),
                error => self.out_of_reach(&error.to_string()),
            })
    }

    /// As in Sveltos, the index is read without `ca`, and the login goes to the repository's own host alone.
    async fn read_index(&self) -> Result<(), JobError> {
        let entry = json!({
            "name": NAME,
            "url": self.request.repository_url,
            "username": self.login.map(|login| &login.username),
            "password": self.login.map(|login| &login.password),
            "insecure_skip_tls_verify": self.request.registry.insecure_skip_tls_verify,
        });
        self.write(
            "repositories.yaml",
            json_as_yaml(&json!({"repositories": [entry]})).as_bytes(),
        )?;
        let mut command = self.command("repo");
        command.arg("update");
        let attempt = process::attempt(command, "", TIME_TO_WORK).await;
        let (said, refusal) = attempt.map_err(|error| self.out_of_reach(&error.to_string()))?;
        // The cause is among the output, and an older Helm 3 reports no error at all.
        let cause = said
            .split_once("):\n\t")
            .and_then(|(_, rest)| rest.lines().next());
        match cause.map(process::paragraph).or(refusal) {
            Some(cause) if self.authority.is_some() && cause.contains("x509:") => Err(unknown(
                self.complaint(&format!(
                    "Sveltos 1.14 reads a repository's index without `ca`: {cause}"
                )),
                "if your controller itself trusts that authority, name its file in SSL_CERT_FILE",
            )),
            Some(cause) => Err(self.out_of_reach(&cause)),
            None => Ok(()),
        }
    }

    /// Without `credentials` the user's own logins apply. `helm registry login` could write to their keychain.
    fn log_in(&self, host: &str, command: &mut Command) -> Result<(), JobError> {
        let Some(login) = self.login else {
            return Ok(());
        };
        if self.request.registry.plain_http
            && self.authority.is_none()
            && !self.request.registry.insecure_skip_tls_verify
        {
            return Err(unknown(
                self.complaint(
                    "Sveltos 1.14 logs in over HTTPS even with `plainHTTP`, and so fails",
                ),
                "use HTTPS, or try your version with --backend sveltos",
            ));
        }
        let is_hub = matches!(host, "docker.io" | "registry-1.docker.io");
        let address = if is_hub {
            "https://index.docker.io/v1/"
        } else {
            host
        };
        let entry = if login.username.is_empty() {
            json!({})
        } else {
            json!({"auth": BASE64_STANDARD.encode(pair(login))})
        };
        let file = self.write(
            "config.json",
            json!({"auths": {address: entry}}).to_string().as_bytes(),
        )?;
        command
            .env("HELM_REGISTRY_CONFIG", file)
            .env("DOCKER_CONFIG", self.folder.path());
        Ok(())
    }

    /// A chart in the user's cache would pass for one that the repository has handed out.
    fn command(&self, verb: &str) -> Command {
        let (mut command, folder) = (program::command(verb), self.folder.path());
        command.env("HELM_REPOSITORY_CONFIG", folder.join("repositories.yaml"));
        command.envs(["HELM_REPOSITORY_CACHE", "HELM_CONTENT_CACHE"].map(|name| (name, folder)));
        command
    }

    fn write(&self, name: &str, content: &[u8]) -> Result<PathBuf, JobError> {
        let path = self.folder.path().join(name);
        std::fs::write(&path, content)
            .map(|()| path)
            .map_err(unwritable)
    }

    /// Sveltos runs elsewhere, and may be let in where this machine is not.
    fn out_of_reach(&self, cause: &str) -> JobError {
        let is_denied = [
            ": 401",
            ": 403",
            "code 401",
            "code 403",
            "credential not found",
        ]
        .iter()
        .any(|sign| cause.contains(sign));
        let help = match () {
            () if is_denied => {
                "check the Secret that `registryCredentialsConfig.credentials` names"
            }
            () if cause.contains("x509:") => {
                "check the Secret that `registryCredentialsConfig.ca` names"
            }
            () => HELP,
        };
        unknown(self.complaint(cause), help)
    }

    fn complaint(&self, cause: &str) -> String {
        format!(
            "cannot pull chart {}: {}",
            self.request.chart,
            self.masked(cause)
        )
    }

    /// A server may quote what it was sent. A user's name that is part of the chart's address is no secret.
    fn masked(&self, message: &str) -> String {
        let Some(login) = self.login else {
            return message.into();
        };
        let public = format!("{}/{}", self.request.repository_url, self.request.chart);
        let whole = Hidden::scalars(&pair(login).into(), "");
        Hidden::scalars(&json!([login.username, login.password]), &public)
            .mask_text(&whole.mask_text(message))
    }
}

fn pair(login: &Login) -> String {
    format!("{}:{}", login.username, login.password)
}

/// Only a repository that answers, and lacks the chart, proves that Sveltos fails too.
fn is_absent(cause: &str) -> bool {
    (cause.starts_with("chart \"") && cause.contains(" not found in "))
        || (cause.starts_with("failed to perform \"FetchReference\"")
            && cause.ends_with(": not found"))
        || cause.contains("locate a version matching provided version string")
}
