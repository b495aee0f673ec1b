//! Which profiles can have to do with which clusters.
//!
//! An EventTrigger makes a profile for each cluster, which names that cluster and has no selector.
//! Looking at every such profile for every cluster would cost the square of the fleet.

use std::collections::{BTreeMap, BTreeSet};

use fleet_twin_model::Strategy;
use fleet_twin_model::event::ClusterId;

use super::ProfileId;
use crate::runtime::Clusters;

/// The two maps hold the same pairs, and no pair is ever removed. Under the literal strategy, every
/// profile is a candidate for every cluster.
pub(super) struct CandidateIndex {
    strategy: Strategy,
    /// The profiles that ever had a selector or a set, and so can match any cluster.
    fleet_wide: BTreeSet<ProfileId>,
    by_cluster: BTreeMap<ClusterId, BTreeSet<ProfileId>>,
    by_profile: BTreeMap<ProfileId, BTreeSet<ClusterId>>,
}

impl CandidateIndex {
    pub fn new(strategy: Strategy) -> Self {
        Self {
            strategy,
            fleet_wide: BTreeSet::new(),
            by_cluster: BTreeMap::new(),
            by_profile: BTreeMap::new(),
        }
    }

    pub fn add_fleet_wide(&mut self, profile: ProfileId) {
        self.fleet_wide.insert(profile);
    }

    pub fn is_fleet_wide(&self, profile: ProfileId) -> bool {
        self.fleet_wide.contains(&profile)
    }

    pub fn add(&mut self, profile: ProfileId, cluster: ClusterId) {
        if !self.is_fleet_wide(profile) {
            let is_new_for_cluster = self.by_cluster.entry(cluster).or_default().insert(profile);
            let is_new_for_profile = self.by_profile.entry(profile).or_default().insert(cluster);
            assert_eq!(
                is_new_for_cluster, is_new_for_profile,
                "the two maps hold the same pairs"
            );
        }
    }

    pub fn contains(&self, profile: ProfileId, cluster: ClusterId) -> bool {
        let clusters = self.by_profile.get(&profile);
        self.is_fleet_wide(profile) || clusters.is_some_and(|clusters| clusters.contains(&cluster))
    }

    /// The candidates among `all` profiles for a cluster, in the order of their ids.
    pub fn profiles_for(
        &self,
        cluster: ClusterId,
        all: impl Iterator<Item = ProfileId>,
    ) -> Vec<ProfileId> {
        if self.strategy == Strategy::Literal {
            return all.collect();
        }
        match self.by_cluster.get(&cluster) {
            Some(own) => self.fleet_wide.union(own).copied().collect(),
            None => self.fleet_wide.iter().copied().collect(),
        }
    }

    /// The candidate clusters for a profile, in the order of their ids.
    pub fn clusters_for(&self, profile: ProfileId, clusters: &Clusters) -> Vec<ClusterId> {
        if self.strategy == Strategy::Literal || self.is_fleet_wide(profile) {
            return clusters.managed_ids().collect();
        }
        let own = self.by_profile.get(&profile);
        own.into_iter().flatten().copied().collect()
    }
}
