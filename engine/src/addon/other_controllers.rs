//! All that the add-on controller asks of Sveltos's other controllers, or tells them.

use std::sync::Arc;

use fleet_twin_model::Name;
use fleet_twin_model::api::{Feature, Hidden, LiveObject, Manifest, ObjectKey, Tenant};
use fleet_twin_model::event::{ClusterId, Unknown};
use fleet_twin_model::job::JobError;
use serde_json::Value;

use super::SummaryEvent;
use crate::failure::Failure;
use crate::management::ManagementCluster;
use crate::runtime::Runtime;

/// In these methods, `profile` is a profile's name on the timeline.
pub(crate) trait OtherControllers {
    /// A summary has changed. This is called once the reconcile or the step of a pass is over, so it
    /// may set timers but must emit no event.
    fn on_summary_event(&mut self, runtime: &mut Runtime, profile: &Name, event: SummaryEvent);

    /// The timeline is about to say that what the profile does on the cluster is unknown.
    fn on_summary_unknown(
        &mut self,
        runtime: &mut Runtime,
        cluster: ClusterId,
        profile: &Name,
        unknown: &Unknown,
    );

    /// Why Sveltos cannot call the cluster at all, if its kubeconfig does not work.
    fn kubeconfig_error(&self, runtime: &Runtime, cluster: ClusterId) -> Option<JobError>;

    /// Fails if no RoleRequest has given the tenant a kubeconfig for the cluster.
    fn require_tenant_kubeconfig(
        &self,
        runtime: &Runtime,
        management: &ManagementCluster,
        cluster: ClusterId,
        tenant: &Tenant,
    ) -> Result<(), Failure>;

    /// Writes the Reloader for the objects that one feature of a profile has deployed, or deletes it
    /// if `objects` is none. Returns the mounted objects whose data is not known yet, which the
    /// caller reads for [`record_mounted`](Self::record_mounted).
    fn set_reloader(
        &mut self,
        runtime: &mut Runtime,
        cluster: ClusterId,
        profile: &Name,
        feature: Feature,
        objects: Option<&[Arc<Manifest>]>,
    ) -> Vec<ObjectKey>;

    fn record_mounted(&mut self, cluster: ClusterId, key: ObjectKey, object: Option<&LiveObject>);

    /// What Secrets have put into an object that was listed in the cluster.
    fn secret_data_in(&self, cluster: ClusterId, object: Option<&Value>) -> Hidden;

    /// Whether a ManagementClusterClassifier reads this object of the management cluster.
    fn is_read_by_classifier(&self, key: &ObjectKey) -> bool;
}
