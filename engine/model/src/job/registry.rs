//! The credentials, TLS settings and signature checks for pulling a chart.

use std::fmt;
use std::sync::Arc;

use super::JobError;
use crate::Digest;

/// The repository settings of an entry of `helmCharts`, apart from the URL.
#[derive(Debug, Clone, Default, Hash)]
pub struct Registry {
    pub plain_http: bool,
    pub insecure_skip_tls_verify: bool,
    /// Whether the entry has `credentials` or `ca`.
    pub has_secret_refs: bool,
    /// The signature that Sveltos verifies before each install and upgrade.
    pub signature: Option<Signature>,
    /// The content of the Secrets that the entry names, if it names any.
    pub secrets: Option<Arc<RegistrySecrets>>,
}

/// How a chart is signed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Signature {
    /// `signatureVerification`, of a chart in an OCI registry.
    Cosign,
    /// `provenanceVerification`, of a chart in an HTTP repository.
    Provenance,
}

/// The content of a chart entry's Secrets. A field holds an error if its part cannot be read.
pub struct RegistrySecrets {
    /// The user name and password of `credentials`.
    pub login: Result<Option<Login>, JobError>,
    /// The certificates of `ca`.
    pub authority: Result<Option<Vec<u8>>, JobError>,
    /// The public keys of `provenanceVerification`.
    pub keyring: Result<Option<Vec<u8>>, JobError>,
    /// Whether the Secrets of `credentials` and `ca` are there, with their keys.
    pub found: Result<(), JobError>,
    pub digest: Digest,
}

/// Credentials for a repository. Either both fields are set, or both are empty.
pub struct Login {
    pub username: String,
    pub password: String,
}

impl fmt::Debug for RegistrySecrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RegistrySecrets").finish_non_exhaustive()
    }
}

impl std::hash::Hash for RegistrySecrets {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.digest.hash(state);
    }
}
