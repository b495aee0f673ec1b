//! How far the controller of an object has got with a cluster, as the object's status shows it.

use fleet_twin_model::Name;
use fleet_twin_model::api::Manifest;
use fleet_twin_model::api::keys::PAUSED;
use serde_json::{Value, json};

use crate::runtime::ClusterEntry;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Progress {
    Provisioning(Option<Name>),
    Provisioned,
    Failed(Name),
    Removing,
}

impl Progress {
    pub fn message(&self) -> Option<&Name> {
        match self {
            Self::Provisioning(message) => message.as_ref(),
            Self::Failed(message) => Some(message),
            Self::Provisioned | Self::Removing => None,
        }
    }

    /// The cluster's entry in `status.clusterInfo`.
    pub fn cluster_info(&self, cluster: &ClusterEntry) -> Value {
        let status = match self {
            Self::Provisioning(_) => "Provisioning",
            Self::Provisioned => "Provisioned",
            Self::Failed(_) => "Failed",
            Self::Removing => "Removing",
        };
        json!({
            "cluster": cluster.object_reference(),
            "status": status,
            "failureMessage": self.message(),
        })
    }
}

/// Whether the object itself tells its controller to deploy nothing.
pub(super) fn is_paused(object: &Manifest) -> bool {
    object.annotation(PAUSED).is_some()
}

/// Whether a pause, or a cluster that is not ready, keeps the controller of `object` from the cluster.
pub(super) fn is_paused_or_not_ready(cluster: &ClusterEntry, object: &Manifest) -> bool {
    !cluster.is_gone() && (!cluster.accepts_deployments() || is_paused(object))
}
