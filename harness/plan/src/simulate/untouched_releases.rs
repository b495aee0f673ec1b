//! Releases that a large fleet need not render on every cluster.
//!
//! A chart whose values differ by cluster takes a run of `helm` for each cluster. If the change does not reach the
//! release, its objects matter only where something new collides with them, and a few clusters of each kind show that.

use std::collections::{BTreeMap, BTreeSet};

use fleet_twin_model::Name;
use fleet_twin_model::api::{Profile, ReleaseKey};
use fleet_twin_model::pattern::fits;

use crate::Proposal;
use crate::objects::is_cluster;

/// How many clusters render everything, of those that match the same profiles.
const RENDERED_OF_EACH_KIND: usize = 3;

impl Proposal {
    /// If the change does run Helm on such a release after all, the plan has no verdict.
    pub(crate) fn spare_bystanders(&mut self) {
        let profiles: Vec<&Profile> = self
            .objects()
            .filter_map(|object| object.profile().map(AsRef::as_ref))
            .collect();
        let (needed, others): (Vec<&Profile>, Vec<&Profile>) = profiles
            .iter()
            .copied()
            .partition(|profile| profile.spec.has_checks() || self.edits_reach_profile(profile));
        let needed: BTreeSet<String> = needed
            .iter()
            .flat_map(|profile| profile.spec.wanted_releases())
            .collect();
        let mut bystanders = BTreeSet::new();
        for release in others
            .iter()
            .flat_map(|profile| profile.spec.wanted_releases())
        {
            if !needed.iter().any(|pattern| fits(pattern, &release)) {
                bystanders.extend(
                    release
                        .split_once('/')
                        .map(|(namespace, name)| ReleaseKey::new(namespace, name)),
                );
            }
        }
        let edited = self.edits.iter().filter(|edit| is_cluster(&edit.key));
        let mut rendered: BTreeSet<Name> = edited.map(|edit| edit.key.path().into()).collect();
        let mut kinds: BTreeMap<Vec<bool>, usize> = BTreeMap::new();
        for cluster in self
            .scenario
            .manifests
            .iter()
            .filter(|object| is_cluster(object.key()))
        {
            let (name, labels) = (cluster.key().path(), cluster.labels());
            let seen = kinds
                .entry(
                    profiles
                        .iter()
                        .map(|it| it.choice.matches_path(&name, &labels))
                        .collect(),
                )
                .or_default();
            *seen += 1;
            if *seen <= RENDERED_OF_EACH_KIND {
                rendered.insert(name.into());
            }
        }
        if let Some(old) = &mut self.scenario.old_charts {
            old.bystanders = bystanders;
            old.rendered_clusters = rendered;
        }
    }
}
