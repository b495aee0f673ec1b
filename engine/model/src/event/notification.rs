//! What a ClusterHealthCheck sends.

use serde::{Deserialize, Serialize};

use crate::Name;
use crate::api::Channel;

/// One message of a ClusterHealthCheck about one cluster.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Notification {
    /// Whose it is.
    pub cluster_health_check: Name,
    /// The name of its entry in `notifications`.
    pub name: Name,
    /// That entry's `type`.
    pub channel: Channel,
    /// Whether every liveness check passes.
    pub passing: bool,
    /// The text.
    pub message: Name,
    /// Why it could not be delivered.
    pub failure: Option<Name>,
}
