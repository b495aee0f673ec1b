//! Telling an override by tier, which is how Sveltos is meant to be used, from a conflict that does harm.

use std::collections::BTreeSet;

use fleet_twin_model::Name;
use fleet_twin_model::api::{Feature, items, text};
use fleet_twin_model::event::StallKind;
use fleet_twin_timeline::view::{Blocker, ClusterView};

use super::trial::Trial;

impl Trial<'_> {
    /// Whether the profile loses only to profiles of a lower tier, and that stops nothing else on the cluster.
    pub fn is_plain_override(&self, conflict: &Blocker, cluster: &ClusterView) -> bool {
        let (fleet, name) = (&self.new.fleet, &conflict.profile);
        let Some(loser) = fleet.declared(name) else {
            return false;
        };
        let outranks = |other: &Name| {
            fleet
                .declared(other)
                .is_some_and(|other| other.tier() < loser.tier())
        };
        let mut profiles = cluster
            .summaries
            .iter()
            .filter_map(|summary| fleet.profiles.get(&summary.profile));
        if profiles.any(|profile| profile.outline.depends_on.contains(name)) {
            return false;
        }
        let goes_on = *loser.field("continueOnConflict") == true;
        if conflict.kind == StallKind::ObjectConflict {
            let has_objects = |other: &Name| {
                fleet
                    .declared(other)
                    .is_some_and(|it| it.uses(Feature::Resources) || it.uses(Feature::Kustomize))
            };
            let has_winner = cluster
                .summaries
                .iter()
                .any(|it| outranks(&it.profile) && has_objects(&it.profile));
            return has_winner && (goes_on || self.deploys_one_object(name));
        }
        let mut has_lost = false;
        for chart in items(loser.field("helmCharts")) {
            let key = format!(
                "{}/{}",
                text(&chart["releaseNamespace"]),
                text(&chart["releaseName"])
            );
            let release = cluster
                .releases
                .iter()
                .find(|(release, _)| release.as_str() == key);
            match release.and_then(|(_, release)| release.owner.as_ref()) {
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
