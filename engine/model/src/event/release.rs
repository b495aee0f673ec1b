//! The details of Helm releases that events carry.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Name;
use crate::api::Values;
use crate::event::Unknown;

/// A Helm operation.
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
    /// The values that the profile supplied.
    pub values: Arc<Values>,
    /// The chart's default values, if the real chart is available.
    #[serde(skip)]
    pub defaults: Option<Arc<Values>>,
    /// Whether the chart was not rendered, so that at most its workloads are in the cluster.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub modelled: bool,
    /// The parts of the chart that a plan could not evaluate. This is `None` if there are none, and outside a plan.
    #[serde(skip)]
    pub unseen: Option<Arc<ChartUnknowns>>,
}

/// The ways in which Helm may do more with a revision's chart than the simulation does.
#[derive(Debug, Default)]
pub struct ChartUnknowns {
    /// The simulated objects may not be the real ones. This matters to any upgrade to or from the revision.
    pub objects: Option<Unknown>,
    /// The files that were rendered belong to another version of the chart.
    pub other_version: Option<Unknown>,
    /// An install may run hooks.
    pub install_hooks: Option<Unknown>,
    /// An upgrade to the revision may run hooks.
    pub upgrade_hooks: Option<Unknown>,
    /// An uninstall runs hooks.
    pub delete_hooks: Option<Unknown>,
    /// Sveltos verifies the chart's signature.
    pub signature: Option<Unknown>,
    /// The chart renders differently for an upgrade than for an install.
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
