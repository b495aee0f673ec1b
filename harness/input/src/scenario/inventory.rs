//! Tracks the objects that a scenario has applied to each cluster, so that a `sync` knows what to prune.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::api::{Manifest, is_summary};
use fleet_twin_model::event::ClusterId;

use super::{Action, Scenario, Step};

/// For each cluster, the objects that were applied since its last `sync`, oldest first.
#[derive(Default)]
pub struct Inventory(BTreeMap<ClusterId, Vec<Arc<Manifest>>>);

impl Inventory {
    /// The inventory before the first step. Exported ClusterSummaries belong to Sveltos, and are never pruned.
    pub fn new(scenario: &Scenario) -> Self {
        let objects = scenario
            .manifests
            .iter()
            .filter(|object| !is_summary(object.key()));
        Self(BTreeMap::from([(
            ClusterId::MANAGEMENT,
            objects.cloned().collect(),
        )]))
    }

    /// Records an `apply` or a `sync` in a cluster, and returns the objects that it deletes there.
    /// They are in the reverse of the order in which they were applied.
    pub fn record(&mut self, cluster: ClusterId, step: &Step) -> Vec<Arc<Manifest>> {
        let applied = self.0.entry(cluster).or_default();
        let mut pruned = Vec::new();
        if matches!(step.action, Action::Sync(_)) {
            let mut handled: BTreeSet<_> = step
                .manifests
                .iter()
                .map(|object| object.key().clone())
                .collect();
            while let Some(object) = applied.pop() {
                if handled.insert(object.key().clone()) {
                    pruned.push(object);
                }
            }
        }
        applied.extend(step.manifests.iter().cloned());
        pruned
    }
}
