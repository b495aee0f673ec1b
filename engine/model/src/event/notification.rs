//! The notifications that a ClusterHealthCheck sends.

use serde::{Deserialize, Serialize};

use crate::Name;
use crate::api::Channel;

/// One message of a ClusterHealthCheck about one cluster.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Notification {
    pub cluster_health_check: Name,
    /// The name of the entry in `notifications`.
    pub name: Name,
    /// The `type` of the notification in the ClusterHealthCheck.
    pub channel: Channel,
    /// Whether every liveness check passes.
    pub passing: bool,
    pub message: Name,
    /// The reason why the message could not be delivered.
    pub failure: Option<Name>,
}
