//! What the timeline has told of triggers, classifiers and health checks, as far as it concerns the whole fleet.

use std::collections::BTreeSet;
use std::sync::Arc;

use fleet_twin_model::Name;
use fleet_twin_model::api::{Manifest, items};
use fleet_twin_model::event::{Change, ClusterId, Event, Unknown, UnknownScope};

use super::{ClusterView, Fleet};

#[derive(Clone, Default)]
pub struct Automation {
    /// What flaps in the present step.
    pub cycle: Vec<Name>,
    /// Each ClusterHealthCheck that there ever was, with each of its notifications and with none.
    pub recipients: Arc<BTreeSet<(Name, Option<Name>)>>,
    /// The first thing that put a whole cluster in doubt.
    pub unknown_cluster: Option<Unknown>,
    /// The first thing that put the health of a cluster in doubt.
    pub unknown_health: Option<Unknown>,
    /// Whether the labels of one cluster can decide what another gets.
    pub ties_clusters: bool,
}

impl Automation {
    #[inline]
    pub(super) fn fold(&mut self, event: &Event) {
        match &event.change {
            Change::StepStarted { .. } => self.cycle.clear(),
            Change::Cycle { links } => self.cycle.clone_from(links),
            Change::Unknown {
                scope: UnknownScope::Cluster,
                unknown,
            } => _ = self.unknown_cluster.get_or_insert(unknown.clone()),
            Change::Unknown {
                scope: UnknownScope::Health,
                unknown,
            } => _ = self.unknown_health.get_or_insert(unknown.clone()),
            Change::Profile { outline, .. } => self.ties_clusters |= outline.limited,
            Change::Resource {
                object: Some(object),
                ..
            } if event
                .cluster
                .as_ref()
                .is_some_and(|it| it.id == ClusterId::MANAGEMENT) =>
            {
                self.fold_stored(&object.manifest)
            }
            _ => {}
        }
    }

    #[inline(never)]
    fn fold_stored(&mut self, object: &Manifest) {
        let spec = || &object.body()["spec"];
        match &*object.key().kind {
            "ClusterHealthCheck" => {
                let names = items(&spec()["notifications"])
                    .map(|entry| entry["name"].as_str().map(Name::from));
                Arc::make_mut(&mut self.recipients).extend(
                    names
                        .chain([None])
                        .map(|name| (object.key().name.clone(), name)),
                );
            }
            "EventTrigger" => {
                self.ties_clusters |= ["destinationCluster", "destinationClusterSelector"]
                    .iter()
                    .any(|field| !spec()[field].is_null())
            }
            "ClusterSet" | "Set" | "ClusterPromotion" | "ManagementClusterClassifier" => {
                self.ties_clusters = true
            }
            _ => {}
        }
    }
}

impl Fleet {
    /// A profile's name, such that the profiles which one trigger generated for different clusters read alike.
    pub fn general_profile(&self, profile: &Name, cluster: &ClusterView) -> Name {
        match self
            .profiles
            .get(profile)
            .and_then(|view| view.outline.trigger.as_ref())
        {
            Some(trigger) if is_drawn(profile) => format!("{DRAWN} of {trigger}").into(),
            Some(_) => cluster.general_name(profile).into(),
            None => profile.clone(),
        }
    }
}

const DRAWN: &str = "sveltos-*";

/// Whether it is `sveltos-` and twenty random characters.
fn is_drawn(name: &str) -> bool {
    name.strip_prefix("sveltos-").is_some_and(|rest| {
        rest.len() == 20 && rest.bytes().all(|byte| byte.is_ascii_alphanumeric())
    })
}

impl ClusterView {
    /// The name of a generated object, without what differs from cluster to cluster.
    pub fn general_name(&self, name: &str) -> String {
        if is_drawn(name) {
            return DRAWN.into();
        }
        let general =
            format!("-{name}-").replace(&format!("-{}-", self.short_name()), "-<cluster>-");
        general[1..general.len() - 1].into()
    }

    /// The first thing that is unknown here, of that scope.
    pub fn unknown(&self, wanted: &UnknownScope) -> Option<&Unknown> {
        self.unknowns
            .iter()
            .find(|(scope, _)| scope == wanted)
            .map(|(_, unknown)| unknown)
    }
}
