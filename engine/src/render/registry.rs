//! Reads a chart entry's `registryCredentialsConfig` and signatures, with the Secrets that they name.
//!
//! Mirrors addon-controller v1.14, `controllers/handlers_helm.go` and `source_integrity.go`. These Secrets may be of
//! any type, and no hash covers them.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use fleet_twin_model::api::{HelmChart, Manifest, Profile, RefKind, SourceRef};
use fleet_twin_model::job::{JobError, Login, Registry, RegistrySecrets, Signature};
use fleet_twin_model::{Digest, Name};
use fleet_twin_yaml::Origin;
use serde_json::Value;

use super::Renderer;
use super::references::{decode, reference_digest};
use crate::failure::Failure;

const DOCKER_TYPE: &str = "kubernetes.io/dockerconfigjson";

/// Sveltos reads a registry's Secrets on every pass, also when the release needs no change.
pub(crate) fn check_registry_for_deploy(registry: &Registry) -> Result<(), Failure> {
    check_registry_for_teardown(registry)?;
    match registry.secrets.as_ref().map(|secrets| &secrets.login) {
        Some(Err(JobError::Failed(cause))) => Err(Failure::retriable(cause)),
        // Data that is redacted matters only to a backend that pulls the chart.
        _ => Ok(()),
    }
}

/// An uninstall pulls nothing, and yet it fails if the registry's Secrets are missing.
pub(crate) fn check_registry_for_teardown(registry: &Registry) -> Result<(), Failure> {
    match &registry.secrets {
        Some(secrets) => Ok(secrets.found.clone()?),
        None => Ok(()),
    }
}

/// A Secret if the entry names one, or why it cannot be had.
type OptionalSecret = Result<Option<Arc<Manifest>>, JobError>;

/// The Secrets that a chart entry names.
struct NamedSecrets {
    credentials: OptionalSecret,
    /// The Secret with the certificate of the registry's authority.
    authority: OptionalSecret,
    keyring: OptionalSecret,
}

impl Renderer<'_> {
    pub(super) fn registry(
        &mut self,
        profile: &Profile,
        entry: &HelmChart,
        origin: &Origin,
    ) -> Registry {
        let config = entry
            .registry_credentials_config
            .as_ref()
            .unwrap_or(&Value::Null);
        let signature = signature_of(entry);
        let has_secret_refs = !config["credentials"].is_null() || !config["ca"].is_null();
        let provenance = match signature {
            Some(Signature::Provenance) => entry.provenance_verification.as_ref(),
            _ => None,
        };
        let mut secrets = None;
        if has_secret_refs || provenance.is_some() {
            // A Profile is confined to its namespace, but for its keyring.
            let namespace = &profile.key.namespace;
            let config_origin = origin.key("registryCredentialsConfig");
            let named = NamedSecrets {
                credentials: self.secret(
                    &config["credentials"],
                    namespace,
                    &config_origin.key("credentials"),
                ),
                authority: self.secret(&config["ca"], namespace, &config_origin.key("ca")),
                keyring: provenance.map_or(Ok(None), |provenance| self.keyring(provenance, origin)),
            };
            let key = config["key"].as_str().unwrap_or_default();
            secrets = Some(Arc::new(read_secrets(
                named,
                key,
                host(&entry.repository_url),
            )));
        }
        Registry {
            plain_http: config["plainHTTP"] == true,
            insecure_skip_tls_verify: config["insecureSkipTLSVerify"] == true,
            has_secret_refs,
            signature,
            secrets,
        }
    }

    fn keyring(&mut self, provenance: &Value, entry: &Origin) -> OptionalSecret {
        let origin = entry.key("provenanceVerification").key("keyringSecretRef");
        match self.secret(&provenance["keyringSecretRef"], &Name::default(), &origin)? {
            None => Err(JobError::failed(
                "provenanceVerification has no keyringSecretRef",
            )),
            found => Ok(found),
        }
    }

    /// A `forced_namespace` that is not empty replaces the reference's own.
    fn secret(
        &mut self,
        reference: &Value,
        forced_namespace: &Name,
        origin: &Origin,
    ) -> OptionalSecret {
        if reference.is_null() {
            return Ok(None);
        }
        let mut field = |field: &str| {
            let written = Name::from(reference[field].as_str().unwrap_or_default());
            self.render_field(&written, || origin.key(field))
                .map(|text| Name::from(text.as_str()))
                .map_err(to_job_error)
        };
        let namespace = if forced_namespace.is_empty() {
            field("namespace")?
        } else {
            forced_namespace.clone()
        };
        let name = field("name")?;
        let key = RefKind::Secret.key(
            if namespace.is_empty() {
                &self.cluster.namespace
            } else {
                &namespace
            },
            &name,
        );
        match self.find(key.clone()) {
            Some(found) => Ok(Some(found.manifest.clone())),
            None => {
                let cause = format!(
                    "secrets \"{name}\" not found in namespace {}",
                    key.namespace
                );
                Err(to_job_error(
                    self.failure_for_absent(&key, Failure::retriable(cause)),
                ))
            }
        }
    }
}

/// The signature that the entry asks to verify. A chart from a Flux source has none.
fn signature_of(entry: &HelmChart) -> Option<Signature> {
    if SourceRef::from_chart_url(&entry.repository_url).is_some() {
        None
    } else if entry.repository_url.starts_with("oci://") {
        entry
            .signature_verification
            .is_some()
            .then_some(Signature::Cosign)
    } else {
        entry
            .provenance_verification
            .is_some()
            .then_some(Signature::Provenance)
    }
}

/// `key` is the `key` of `registryCredentialsConfig`.
fn read_secrets(named: NamedSecrets, key: &str, host: &str) -> RegistrySecrets {
    let contents =
        [&named.credentials, &named.authority, &named.keyring].map(|secret| match secret {
            Ok(Some(secret)) => Ok(Some((
                reference_digest(secret),
                secret.body()["type"].clone(),
            ))),
            Ok(None) => Ok(None),
            Err(error) => Err(format!("{error:?}")),
        });
    RegistrySecrets {
        found: check_presence(&named, key),
        login: match named.credentials {
            Ok(Some(secret)) => login(&secret, host).map(Some),
            Ok(None) => Ok(None),
            Err(error) => Err(error),
        },
        authority: required_entry(&named.authority, "ca.crt"),
        keyring: required_entry(&named.keyring, "keyring.gpg"),
        digest: Digest::of(&(contents, key)),
    }
}

/// Fails if the credentials or the authority's certificate are missing. Redacted data counts as present.
fn check_presence(named: &NamedSecrets, key: &str) -> Result<(), JobError> {
    let credentials = named.credentials.clone()?;
    named.authority.clone()?;
    let require = |secret: &OptionalSecret, key: &str| match required_entry(secret, key) {
        Err(missing @ JobError::Failed(_)) => Err(missing),
        Err(JobError::Unknown(_)) | Ok(_) => Ok(()),
    };
    // `key` must exist, and yet the login is never taken from it.
    if !key.is_empty() && credentials.is_some_and(|secret| is_docker_config(&secret)) {
        require(&named.credentials, key)?;
    }
    require(&named.authority, "ca.crt")
}

/// The data under `key`, which a Secret that is named must have.
fn required_entry(secret: &OptionalSecret, key: &str) -> Result<Option<Vec<u8>>, JobError> {
    let Some(secret) = secret.clone()? else {
        return Ok(None);
    };
    match data_entry(&secret, key)? {
        None => Err(JobError::failed(format!(
            "secret {} has no key {key}",
            secret.key().path()
        ))),
        found => Ok(found),
    }
}

fn to_job_error(failure: Failure) -> JobError {
    match failure {
        Failure::Unknown(unknown) => JobError::Unknown(unknown),
        other => JobError::failed(other.message()),
    }
}

fn is_docker_config(secret: &Manifest) -> bool {
    secret.body()["type"] == DOCKER_TYPE
}

fn data_entry(secret: &Manifest, key: &str) -> Result<Option<Vec<u8>>, JobError> {
    secret.body()["data"][key]
        .as_str()
        .map(|encoded| decode(secret, encoded).map_err(to_job_error))
        .transpose()
}

/// The host of a URL or an address, with its port.
fn host(address: &str) -> &str {
    let rest = address.split_once("://").map_or(address, |(_, rest)| rest);
    let authority = rest.split('/').next().unwrap_or_default();
    authority.rsplit('@').next().unwrap_or_default()
}

fn login(secret: &Manifest, registry: &str) -> Result<Login, JobError> {
    let name = &secret.key().name;
    let text = |key| {
        let bytes = data_entry(secret, key)?.unwrap_or_default();
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    };
    let (username, password) = if is_docker_config(secret) {
        login_in_docker_config(name, &text(".dockerconfigjson")?, registry)?
    } else {
        (text("username")?, text("password")?)
    };
    if username.is_empty() != password.is_empty() {
        let cause =
            format!("invalid '{name}' secret data: required fields 'username' and 'password'");
        return Err(JobError::failed(cause));
    }
    Ok(Login { username, password })
}

/// The user name and the password for a registry. An address in the config may be a whole URL.
fn login_in_docker_config(
    secret_name: &str,
    config: &str,
    registry: &str,
) -> Result<(String, String), JobError> {
    let unreadable = || {
        JobError::failed(format!(
            "unable to load Docker config from Secret '{secret_name}'"
        ))
    };
    let config: Value = serde_json::from_str(config).map_err(|_| unreadable())?;
    let with_same_host = || {
        let mut entries = config["auths"].as_object()?.iter();
        entries
            .find(|(address, _)| host(address) == registry)
            .map(|(_, entry)| entry)
    };
    let Some(entry) = config["auths"].get(registry).or_else(with_same_host) else {
        return Err(JobError::failed(format!(
            "no auth config for '{registry}' in the docker-registry Secret '{secret_name}'"
        )));
    };
    docker_login(entry).ok_or_else(unreadable)
}

/// The user name and the password in an entry of `auths`. Its `auth` wins over the two plain fields.
fn docker_login(entry: &Value) -> Option<(String, String)> {
    let field = |name: &str| entry[name].as_str().unwrap_or_default();
    if field("auth").is_empty() {
        return Some((field("username").into(), field("password").into()));
    }
    let pair = String::from_utf8(BASE64_STANDARD.decode(field("auth")).ok()?).ok()?;
    pair.split_once(':')
        .map(|(username, password)| (username.into(), password.into()))
}

#[cfg(test)]
mod tests {
    use fleet_twin_model::api::Hidden;
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    fn read(body: Value, key: &str) -> String {
        let mut secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s", "namespace": "a"}});
        json_patch::merge(&mut secret, &body);
        let secret = Manifest::new(secret, Origin::generated("a test"), Hidden::default()).unwrap();
        let named = NamedSecrets {
            credentials: Ok(Some(secret)),
            authority: Ok(None),
            keyring: Ok(None),
        };
        let secrets = read_secrets(named, key, "r.test:5000");
        match secrets.found.and(secrets.login) {
            Ok(login) => login
                .map(|login| format!("{}/{}", login.username, login.password))
                .unwrap(),
            Err(JobError::Failed(cause)) => cause.to_string(),
            Err(JobError::Unknown(_)) => "unknown".into(),
        }
    }

    fn docker(auths: &Value) -> Value {
        json!({"type": DOCKER_TYPE, "stringData": {".dockerconfigjson": json!({"auths": auths}).to_string()}})
    }

    #[rstest]
    #[case(json!({"stringData": {"username": "me", "password": "pw"}}), "ignored", "me/pw")]
    #[case(json!({"stringData": {"token": "pw"}}), "token", "/")]
    #[case(json!({"stringData": {"password": "pw"}}), "", "invalid 's' secret data: required fields 'username' and 'password'")]
    #[case(json!({"data": {"username": "<masked>", "password": "<masked>"}}), "", "unknown")]
    #[case(docker(&json!({"https://r.test:5000/v1/": {"username": "me", "password": "pw"}})), ".dockerconfigjson", "me/pw")]
    #[case(docker(&json!({"r.test:5000": {"auth": "bWU6YTpi", "username": "other"}})), "", "me/a:b")]
    #[case(docker(&json!({"r.test:5000": {"auth": "?"}})), "", "unable to load Docker config from Secret 's'")]
    #[case(docker(&json!({"r.test": {"auth": "bWU6YTpi"}})), "", "no auth config for 'r.test:5000' in the docker-registry Secret 's'")]
    #[case(docker(&json!({"r.test:5000": {"auth": "bWU6YTpi"}})), "config.json", "secret a/s has no key config.json")]
    fn a_login_is_read_as_sveltos_reads_it(
        #[case] body: Value,
        #[case] key: &str,
        #[case] expected: &str,
    ) {
        assert_eq!(read(body, key), expected);
    }
}
