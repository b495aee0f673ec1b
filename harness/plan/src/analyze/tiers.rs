//! Tells an override by tier, which is how Sveltos is meant to be used, from a conflict that does harm.

use std::collections::BTreeSet;

use fleet_twin_model::Name;
use fleet_twin_model::api::{Feature, Profile, ReleaseKey};
use fleet_twin_model::event::StallKind;
use fleet_twin_timeline::view::{Blocker, ClusterView};

use crate::simulate::trial::Trial;

impl Trial<'_> {
    /// Whether the profile loses only to profiles of a lower tier, and that stops nothing else on the
    /// cluster.
    pub fn is_harmless_override(&self, conflict: &Blocker, cluster: &ClusterView) -> bool {
        let fleet = &self.new.fleet;
        let name = &conflict.profile;
        let Some(loser) = fleet.profile(name) else {
            return false;
        };
        let has_dependent = cluster
            .summaries
            .iter()
            .filter_map(|summary| fleet.profiles.get(&summary.profile))
            .any(|profile| profile.outline.depends_on.contains(name));
        if has_dependent {
            return false;
        }
        if conflict.kind == StallKind::ObjectConflict {
            self.loses_objects_harmlessly(name, loser, cluster)
        } else {
            self.loses_releases_harmlessly(name, loser, cluster)
        }
    }

    /// Whether the profile named `other` has a lower tier than `loser`, and so wins over it.
    fn outranks(&self, other: &Name, loser: &Profile) -> bool {
        self.new
            .fleet
            .profile(other)
            .is_some_and(|other| other.spec.tier() < loser.spec.tier())
    }

    fn loses_objects_harmlessly(
        &self,
        name: &Name,
        loser: &Profile,
        cluster: &ClusterView,
    ) -> bool {
        let deploys_objects = |other: &Name| {
            self.new.fleet.profile(other).is_some_and(|other| {
                other.spec.uses(Feature::Resources) || other.spec.uses(Feature::Kustomize)
            })
        };
        let has_winner = cluster.summaries.iter().any(|summary| {
            self.outranks(&summary.profile, loser) && deploys_objects(&summary.profile)
        });
        // Without continueOnConflict, Sveltos stops at the first object that it loses, so any other may
        // never be applied.
        has_winner && (loser.spec.continue_on_conflict || self.deploys_one_object(name))
    }

    fn loses_releases_harmlessly(
        &self,
        name: &Name,
        loser: &Profile,
        cluster: &ClusterView,
    ) -> bool {
        let mut has_lost = false;
        for chart in &loser.spec.helm_charts {
            let key = ReleaseKey::new(&chart.release_namespace, &chart.release_name);
            let release = cluster.releases.get(&key);
            match release.and_then(|release| release.owner.as_ref()) {
                // Without continueOnConflict, Sveltos stops at the first chart that it loses.
                Some(owner) if owner == name && (loser.spec.continue_on_conflict || !has_lost) => {}
                Some(owner) if self.outranks(owner, loser) => has_lost = true,
                Some(_) | None => return false,
            }
        }
        true
    }

    /// Whether the profile owns exactly one object, over all clusters of both states.
    fn deploys_one_object(&self, name: &Name) -> bool {
        let mut keys = BTreeSet::new();
        for cluster in self.old.fleet.managed().chain(self.new.fleet.managed()) {
            for object in cluster.objects.values() {
                let owner = object
                    .owner
                    .as_ref()
                    .and_then(|owner| owner.profile(&cluster.handle.name));
                if owner.as_ref() == Some(name) {
                    keys.insert(object.manifest.key());
                }
            }
        }
        keys.len() == 1
    }
}
