//! Reading a chart entry's `registryCredentialsConfig` and signatures, with the Secrets that they name.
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

use super::renderer::Renderer;
use super::resources::{decode, reference_digest};
use crate::failure::Failure;

const DOCKER_TYPE: &str = "kubernetes.io/dockerconfigjson";

/// Sveltos reads a registry's Secrets on every pass, also when the release needs no change.
pub(crate) fn check_registry_for_deploy(registry: &Registry) -> Result<(), Failure> {
    check_registry_for_teardown(registry)?;
    match &registry.secrets {
        Some(secrets) => unless_failed(&secrets.login),
        None => Ok(()),
    }
}

/// An uninstall pulls nothing, and yet it fails if the registry's Secrets are missing.
pub(crate) fn check_registry_for_teardown(registry: &Registry) -> Result<(), Failure> {
    match &registry.secrets {
        Some(secrets) => Ok(secrets.found.clone()?),
        None => Ok(()),
    }
}

/// Data that is redacted matters only to a backend that pulls the chart.
fn unless_failed<T>(result: &Result<T, JobError>) -> Result<(), Failure> {
    match result {
        Err(JobError::Failed(cause)) => Err(Failure::retriable(cause)),
        _ => Ok(()),
    }
}

/// A Secret that the entry may name.
type Named = Result<Option<Arc<Manifest>>, JobError>;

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
        let signature = match &entry.repository_url {
            url if SourceRef::from_chart_url(url).is_some() => None,
            url if url.starts_with("oci://") => entry
                .signature_verification
                .as_ref()
                .map(|_| Signature::Cosign),
            _ => entry
                .provenance_verification
                .as_ref()
                .map(|_| Signature::Provenance),
        };
        let names_secrets = !(config["credentials"].is_null() && config["ca"].is_null());
        let provenance = entry
            .provenance_verification
            .as_ref()
            .filter(|_| signature == Some(Signature::Provenance));
        let secrets = (names_secrets || provenance.is_some()).then(|| {
            // A Profile is confined to its namespace, but for its keyring.
            let (own, at) = (
                &profile.key.namespace,
                origin.key("registryCredentialsConfig"),
            );
            let [credentials, authority] =
                ["credentials", "ca"].map(|field| self.secret(&config[field], own, &at.key(field)));
            let keyring = provenance.map_or(Ok(None), |provenance| {
                let at = origin.key("provenanceVerification").key("keyringSecretRef");
                let named = self.secret(&provenance["keyringSecretRef"], &Name::default(), &at)?;
                named.map(Some).ok_or_else(|| {
                    JobError::failed("provenanceVerification has no keyringSecretRef")
                })
            });
            let key = config["key"].as_str().unwrap_or_default();
            Arc::new(read_secrets(
                [credentials, authority, keyring],
                key,
                host(&entry.repository_url),
            ))
        });
        Registry {
            plain_http: config["plainHTTP"] == true,
            insecure_skip_tls_verify: config["insecureSkipTLSVerify"] == true,
            names_secrets,
            signature,
            secrets,
        }
    }

    /// A `confinement` that is not empty replaces the reference's namespace.
    fn secret(&mut self, reference: &Value, confinement: &Name, origin: &Origin) -> Named {
        if reference.is_null() {
            return Ok(None);
        }
        let mut field = |field: &str| {
            let written = Name::from(reference[field].as_str().unwrap_or_default());
            self.expand_field(&written, || origin.key(field))
                .map(|text| Name::from(text.as_str()))
                .map_err(as_error)
        };
        let namespace = if confinement.is_empty() {
            field("namespace")?
        } else {
            confinement.clone()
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
                Err(as_error(self.absent(&key, Failure::retriable(cause))))
            }
        }
    }
}

fn read_secrets(named: [Named; 3], key: &str, host: &str) -> RegistrySecrets {
    let outline =
        |secret: &Arc<Manifest>| (reference_digest(secret), secret.body()["type"].clone());
    let outlines = named.each_ref().map(|it| match it {
        Ok(secret) => Ok(secret.as_ref().map(outline)),
        Err(error) => Err(format!("{error:?}")),
    });
    let [credentials, authority, keyring] = named;
    let absence = credentials.as_ref().and(authority.as_ref()).err().cloned();
    let required = |named: Named, key: &str| {
        let entry = |secret: Arc<Manifest>| {
            let path = secret.key().path();
            entry(&secret, key)?
                .ok_or_else(|| JobError::failed(format!("secret {path} has no key {key}")))
        };
        named?.map(entry).transpose()
    };
    // `key` must exist, and yet the login is never taken from it.
    let keyed = credentials
        .clone()
        .map(|secret| secret.filter(|it| is_docker(it) && !key.is_empty()));
    let authority = required(authority, "ca.crt");
    let faults = [
        required(keyed, key).err(),
        authority.as_ref().err().cloned(),
    ];
    RegistrySecrets {
        found: absence
            .or(faults
                .into_iter()
                .flatten()
                .find(|fault| matches!(fault, JobError::Failed(_))))
            .map_or(Ok(()), Err),
        login: credentials.and_then(|secret| secret.map(|secret| login(&secret, host)).transpose()),
        authority,
        keyring: required(keyring, "keyring.gpg"),
        digest: Digest::of(&(outlines, key)),
    }
}

fn as_error(failure: Failure) -> JobError {
    match failure {
        Failure::Unknown(unknown) => JobError::Unknown(unknown),
        other => JobError::failed(other.message()),
    }
}

fn is_docker(secret: &Manifest) -> bool {
    secret.body()["type"] == DOCKER_TYPE
}

fn entry(secret: &Manifest, key: &str) -> Result<Option<Vec<u8>>, JobError> {
    secret.body()["data"][key]
        .as_str()
        .map(|encoded| decode(secret, encoded).map_err(as_error))
        .transpose()
}

/// With its port.
fn host(address: &str) -> &str {
    let rest = address.split_once("://").map_or(address, |(_, rest)| rest);
    let authority = rest.split('/').next().unwrap_or_default();
    authority.rsplit('@').next().unwrap_or_default()
}

fn login(secret: &Manifest, registry: &str) -> Result<Login, JobError> {
    let name = &secret.key().name;
    let text =
        |key| Ok(String::from_utf8_lossy(&entry(secret, key)?.unwrap_or_default()).into_owned());
    let (username, password) = if is_docker(secret) {
        let config: Value = serde_json::from_str(&text(".dockerconfigjson")?).map_err(|_| {
            JobError::failed(format!("unable to load Docker config from Secret '{name}'"))
        })?;
        let mut entries = config["auths"].as_object().into_iter().flatten();
        let like = || {
            entries
                .find(|(address, _)| host(address) == registry)
                .map(|(_, entry)| entry)
        };
        let entry = config["auths"].get(registry).or_else(like).ok_or_else(|| {
            JobError::failed(format!(
                "no auth config for '{registry}' in the docker-registry Secret '{name}'"
            ))
        })?;
        docker_login(entry).ok_or_else(|| {
            JobError::failed(format!("unable to load Docker config from Secret '{name}'"))
        })?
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

/// `auth` wins over the two fields.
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
        let secrets = read_secrets([Ok(Some(secret)), Ok(None), Ok(None)], key, "r.test:5000");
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
