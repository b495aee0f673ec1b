//! Which profiles can have to do with which clusters.
//!
//! An EventTrigger makes a profile for each cluster, which names that cluster and has no selector. Looking
//! at every such profile for every cluster would cost the square of the fleet. Entries are never removed.

use std::collections::{BTreeMap, BTreeSet};

use fleet_twin_model::Strategy;
use fleet_twin_model::event::ClusterId;

use crate::state::{ProfileId, State};

#[derive(Default)]
pub(crate) struct Reach {
    /// The profiles that ever had a selector or a set, and so can reach any cluster.
    roaming: BTreeSet<ProfileId>,
    profiles: BTreeMap<ClusterId, BTreeSet<ProfileId>>,
    clusters: BTreeMap<ProfileId, BTreeSet<ClusterId>>,
}

impl Reach {
    pub fn roam(&mut self, profile: ProfileId) {
        self.roaming.insert(profile);
    }

    pub fn roams(&self, profile: ProfileId) -> bool {
        self.roaming.contains(&profile)
    }

    pub fn add(&mut self, profile: ProfileId, cluster: ClusterId) {
        if !self.roams(profile) {
            self.profiles.entry(cluster).or_default().insert(profile);
            self.clusters.entry(profile).or_default().insert(cluster);
        }
    }
}

impl State {
    /// In the order of their ids.
    pub fn profiles_near(&self, cluster: ClusterId) -> Vec<ProfileId> {
        let Reach {
            roaming, profiles, ..
        } = &self.reach;
        match (self.settings.strategy, profiles.get(&cluster)) {
            (Strategy::Literal, _) => self.profiles.ids().collect(),
            (_, Some(pinned)) => roaming.union(pinned).copied().collect(),
            (_, None) => roaming.iter().copied().collect(),
        }
    }

    /// In the order of their ids.
    pub(super) fn clusters_near(&self, profile: ProfileId) -> Vec<ClusterId> {
        if self.settings.strategy == Strategy::Literal || self.reach.roams(profile) {
            return self.clusters.ids().skip(1).collect();
        }
        self.reach
            .clusters
            .get(&profile)
            .into_iter()
            .flatten()
            .copied()
            .collect()
    }
}
