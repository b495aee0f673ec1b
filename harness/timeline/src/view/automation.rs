//! What the timeline has told of triggers, classifiers and health checks, as far as it concerns the whole fleet.

use std::collections::BTreeSet;
use std::sync::Arc;

use fleet_twin_model::Name;
use fleet_twin_model::api::{Manifest, items};
use fleet_twin_model::event::{Change, ClusterId, Event, Unknown, UnknownScope};

#[derive(Clone, Default)]
pub struct AutomationView {
    /// The links of the feedback loop that was found in the present step, if any.
    pub cycle: Vec<Name>,
    /// Each ClusterHealthCheck that there ever was, paired with each of its notifications and with `None`.
    pub(crate) recipients: Arc<BTreeSet<(Name, Option<Name>)>>,
    /// The first unknown that put a whole cluster in doubt.
    pub unknown_cluster: Option<Unknown>,
    /// The first unknown that put the health of a cluster in doubt.
    pub unknown_health: Option<Unknown>,
    /// Whether the labels of one cluster can decide what another gets.
    pub(crate) couples_clusters: bool,
}

impl AutomationView {
    #[inline]
    pub(super) fn fold(&mut self, event: &Event) {
        match &event.change {
            Change::StepStarted { .. } => self.cycle.clear(),
            Change::Cycle { links } => self.cycle.clone_from(links),
            Change::Unknown {
                scope: UnknownScope::Cluster,
                unknown,
            } => {
                self.unknown_cluster.get_or_insert_with(|| unknown.clone());
            }
            Change::Unknown {
                scope: UnknownScope::Health,
                unknown,
            } => {
                self.unknown_health.get_or_insert_with(|| unknown.clone());
            }
            Change::Profile { outline, .. } => self.couples_clusters |= outline.limited,
            Change::Resource {
                object: Some(object),
                ..
            } if is_in_management_cluster(event) => self.fold_object(&object.manifest),
            _ => {}
        }
    }

    fn fold_object(&mut self, object: &Manifest) {
        let key = object.key();
        match &*key.kind {
            "ClusterHealthCheck" => {
                let recipients = Arc::make_mut(&mut self.recipients);
                recipients.insert((key.name.clone(), None));
                for notification in items(&object.body()["spec"]["notifications"]) {
                    let name = notification["name"].as_str().map(Name::from);
                    recipients.insert((key.name.clone(), name));
                }
            }
            "EventTrigger" => {
                let spec = &object.body()["spec"];
                self.couples_clusters |= !spec["destinationCluster"].is_null()
                    || !spec["destinationClusterSelector"].is_null();
            }
            "ClusterSet" | "Set" | "ClusterPromotion" | "ManagementClusterClassifier" => {
                self.couples_clusters = true;
            }
            _ => {}
        }
    }
}

fn is_in_management_cluster(event: &Event) -> bool {
    let cluster = event.cluster.as_ref();
    cluster.is_some_and(|cluster| cluster.id == ClusterId::MANAGEMENT)
}
