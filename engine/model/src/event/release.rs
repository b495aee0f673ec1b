//! What events say of Helm releases.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Name;
use crate::api::Values;
use crate::event::Unknown;

/// What Helm did.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum HelmAction {
    Install,
    Upgrade,
    Rollback,
    Uninstall,
}

/// One revision of a release.
#[derive(Debug, Clone, Serialize, Deserialize)]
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
    /// Whether the chart was not rendered, so that at most its workloads are in the cluster.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub modelled: bool,
    /// What a plan has not seen of the chart. None if it has seen everything, and outside a plan.
    #[serde(skip)]
    pub unseen: Option<Arc<UnseenChart>>,
}

/// The ways in which Helm may do more with a revision's chart than the simulation does.
#[derive(Debug, Default)]
pub struct UnseenChart {
    /// Why its objects may not be the real ones. This matters to any upgrade to it or from it.
    pub objects: Option<Unknown>,
    /// Set when the files that stood for it are those of another version of the chart.
    pub other_version: Option<Unknown>,
    /// What an install of it may run.
    pub install_hooks: Option<Unknown>,
    /// What an upgrade to it may run.
    pub upgrade_hooks: Option<Unknown>,
    /// What an uninstall of it runs.
    pub delete_hooks: Option<Unknown>,
    /// Set when Sveltos verifies its signature.
    pub signature: Option<Unknown>,
    /// Set when it renders otherwise for an upgrade.
    pub upgrade: Option<Unknown>,
}

/// A revision's status, in Helm's words.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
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
