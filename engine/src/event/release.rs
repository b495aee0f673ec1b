//! What events say of Helm releases.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Name;
use crate::api::Values;

/// What Helm did.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[allow(missing_docs)]
pub enum HelmAction {
    Install,
    Upgrade,
    Rollback,
    Uninstall,
}

/// One revision of a release.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Revision {
    pub chart: Name,
    pub version: Name,
    pub revision: u32,
    pub status: ReleaseStatus,
    /// The values supplied.
    pub values: Arc<Values>,
    /// The chart's own values, when the real chart is at hand.
    #[serde(skip)]
    pub defaults: Option<Arc<Values>>,
}

/// A revision's status, in Helm's words.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs)]
pub enum ReleaseStatus {
    Deployed,
    Failed,
    Superseded,
    Uninstalled,
    PendingInstall,
    PendingUpgrade,
}

impl ReleaseStatus {
    /// Whether an operation began and did not end.
    pub fn is_pending(self) -> bool {
        matches!(self, Self::PendingInstall | Self::PendingUpgrade)
    }
}
