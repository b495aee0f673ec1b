//! Telling an override by tier, which is how Sveltos is meant to be used, from a conflict that does harm.

use std::collections::BTreeSet;

use fleet_twin_model::Name;
use fleet_twin_model::api::{Feature, ReleaseKey};
use fleet_twin_model::event::StallKind;
use fleet_twin_timeline::view::{Blocker, ClusterView};

use crate::simulate::trial::Trial;

impl Trial<'_> {
    /// Whether the profile loses only to profiles of a lower tier, and that stops nothing else on the cluster.
    pub fn is_plain_override(&self, conflict: &Blocker, cluster: &ClusterView) -> bool {
        let (fleet, name) = (&self.new.fleet, &conflict.profile);
        let Some(loser) = fleet.profile(name) else {
            return false;
        };
        let outranks = |other: &Name| {
            fleet
                .profile(other)
                .is_some_and(|other| other.spec.tier() < loser.spec.tier())
        };
        let mut profiles = cluster
            .summaries
            .iter()
            .filter_map(|summary| fleet.profiles.get(&summary.profile));
        if profiles.any(|profile| profile.outline.depends_on.contains(name)) {
            return false;
        }
        let goes_on = loser.spec.continue_on_conflict;
        if conflict.kind == StallKind::ObjectConflict {
            let has_objects = |other: &Name| {
                fleet.profile(other).is_some_and(|it| {
                    it.spec.uses(Feature::Resources) || it.spec.uses(Feature::Kustomize)
                })
            };
            let has_winner = cluster
                .summaries
                .iter()
                .any(|it| outranks(&it.profile) && has_objects(&it.profile));
            return has_winner && (goes_on || self.deploys_one_object(name));
        }
        let mut has_lost = false;
        for chart in &loser.spec.helm_charts {
            let key = ReleaseKey::new(&chart.release_namespace, &chart.release_name);
            let release = cluster.releases.get(&key);
            match release.and_then(|release| release.owner.as_ref()) {
                // Sveltos stops at the first chart that it loses.
                Some(owner) if owner == name && (goes_on || !has_lost) => {}
                Some(owner) if outranks(owner) => has_lost = true,
                Some(_) | None => return false,
            }
        }
        true
    }

    /// Sveltos stops at the first object that it loses, so any other may never be applied.
    fn deploys_one_object(&self, name: &Name) -> bool {
        let mut keys = BTreeSet::new();
        for cluster in self.old.fleet.managed().chain(self.new.fleet.managed()) {
            for object in cluster.objects.values() {
                let owner = object
                    .stamp
                    .as_ref()
                    .and_then(|stamp| stamp.profile(&cluster.handle.name));
                if owner.as_ref() == Some(name) {
                    keys.insert(object.manifest.key());
                }
            }
        }
        keys.len() == 1
    }
}
