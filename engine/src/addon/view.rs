//! What Sveltos's other controllers may read of the add-on controller, and what they may ask of it.

use fleet_twin_model::Name;
use fleet_twin_model::api::{LiveObject, ObjectKey};
use fleet_twin_model::event::ClusterId;

use super::claims::ReleaseClaims;
use super::{ProfileController, SetController, Summaries, SummaryId};

/// Read-only access to profiles, summaries and sets.
#[derive(Clone, Copy)]
pub(crate) struct AddonView<'a> {
    pub profiles: &'a ProfileController,
    pub summaries: &'a Summaries,
    pub sets: &'a SetController,
    pub(super) claims: &'a ReleaseClaims,
}

/// A change that another controller has made, after which a failed job may succeed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum AddonRequest {
    /// A tenant's kubeconfig for the cluster was issued or deleted.
    TenantKubeconfigChanged(ClusterId),
    /// Sveltos's own kubeconfig for the cluster has stopped working, or works again.
    ConnectionChanged(ClusterId),
}

impl AddonView<'_> {
    /// Says which profile has written or deleted an object in a managed cluster, as a link of a
    /// feedback loop. The object's metadata tells which of the running jobs it was, where it can.
    /// Returns none if no job is running there.
    pub fn describe_write(
        &self,
        cluster: ClusterId,
        key: &ObjectKey,
        object: Option<&LiveObject>,
    ) -> Option<Name> {
        let is_likely_writer = |id: &SummaryId| match object {
            Some(LiveObject {
                owner: Some(metadata),
                ..
            }) => metadata.owner() == Some(&self.summaries[*id].spec.key.name),
            Some(LiveObject {
                release: Some(release),
                ..
            }) => self.claims.owner(cluster, release) == Some(*id),
            _ => self.summaries[*id].is_deleting(),
        };
        let on_cluster = self.summaries.on_cluster(cluster).iter().copied();
        let writer = on_cluster
            .filter(|id| self.summaries[*id].has_running_job())
            .max_by_key(is_likely_writer)?;
        Some(self.summaries[writer].describe_write(key, object.is_some()))
    }
}
