//! How far the controller of an object has got with a cluster, for its status and for the timeline.

use fleet_twin_model::Name;
use fleet_twin_model::api::keys::PAUSED;
use fleet_twin_model::api::{Manifest, ObjectKey};
use fleet_twin_model::event::{Change, ClusterId, Stall, StallKind};
use serde_json::{Value, json};

use crate::controllers::{Controllers, State};
use crate::runtime::Runtime;

/// How far an object has got with one cluster.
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
}

/// Whether the object itself tells its controller to deploy nothing.
pub(super) fn is_paused(object: &Manifest) -> bool {
    object.annotation(PAUSED).is_some()
}

impl State<'_> {
    /// Says that the controller of `by` fails on a cluster with this message, or no longer does.
    pub(super) fn set_failure(
        &mut self,
        cluster: ClusterId,
        by: &ObjectKey,
        message: Option<Name>,
    ) {
        self.set_stall(
            cluster,
            by,
            message.map(|message| Stall::new(StallKind::Failed, message)),
        );
    }

    /// Says why `by` does not get on with a cluster, or that it does. While it does not, the fleet is blocked.
    pub(super) fn set_stall(&mut self, cluster: ClusterId, by: &ObjectKey, reason: Option<Stall>) {
        let (by, stalls) = (Name::from(by.to_string()), &mut self.controllers.stalls);
        let before = match &reason {
            Some(reason) => stalls.insert((cluster, by.clone()), reason.clone()),
            None => stalls.remove(&(cluster, by.clone())),
        };
        if before != reason {
            self.runtime
                .emit(cluster, Change::stalled(by, reason.as_ref()));
        }
    }
}

impl Controllers {
    /// Whether a pause, or a cluster that is not ready, keeps the controller of `object` from the cluster.
    pub(super) fn holds_back(
        &self,
        runtime: &Runtime,
        cluster: ClusterId,
        object: &Manifest,
    ) -> bool {
        let slot = &runtime.clusters[cluster];
        let is_paused = slot.is_paused() || is_paused(object);
        slot.cached.is_some() && !slot.deleting && (is_paused || !slot.is_ready())
    }

    /// An entry of `status.clusterInfo`.
    pub(super) fn cluster_info(
        &self,
        runtime: &Runtime,
        cluster: ClusterId,
        progress: &Progress,
    ) -> Value {
        let status = match progress {
            Progress::Provisioning(_) => "Provisioning",
            Progress::Provisioned => "Provisioned",
            Progress::Failed(_) => "Failed",
            Progress::Removing => "Removing",
        };
        json!({"cluster": runtime.clusters[cluster].object_reference(), "status": status, "failureMessage": progress.message()})
    }
}
