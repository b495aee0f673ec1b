//! How a chart's repository is reached, and what the chart must prove.

use std::fmt;
use std::sync::Arc;

use super::JobError;
use crate::Digest;

/// What a chart entry says of its repository, beside the address.
#[derive(Debug, Clone, Default, Hash)]
pub struct Registry {
    pub plain_http: bool,
    pub insecure_skip_tls_verify: bool,
    /// Whether the entry has `credentials` or `ca`.
    pub names_secrets: bool,
    /// What Sveltos verifies before each install and upgrade.
    pub signature: Option<Signature>,
    /// None unless the entry names one.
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

/// What the entry's Secrets hold, each with why it cannot be had.
pub struct RegistrySecrets {
    /// From `credentials`.
    pub login: Result<Option<Login>, JobError>,
    /// The certificates of `ca`.
    pub authority: Result<Option<Vec<u8>>, JobError>,
    /// The public keys of `provenanceVerification`.
    pub keyring: Result<Option<Vec<u8>>, JobError>,
    /// Whether the Secrets of `credentials` and `ca` are there, with their keys.
    pub found: Result<(), JobError>,
    pub digest: Digest,
}

/// Both are set, or both are empty.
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
