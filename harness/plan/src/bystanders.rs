//! Releases that a large fleet need not render on every cluster.
//!
//! A chart whose values differ by cluster takes a run of `helm` for each cluster. If the change does not reach the
//! release, its objects matter only where something new collides with them, and a few clusters of each kind show that.

use std::collections::{BTreeMap, BTreeSet};

use fleet_twin_model::Name;
use fleet_twin_model::api::{ReleaseKey, items};

use super::Proposal;
use super::facts::{Profile, is_cluster, is_profile};
use super::pattern::fits;

/// How many clusters render everything, of those that match the same profiles.
const RENDERED_OF_EACH_KIND: usize = 3;
const CHECKS: [&str; 3] = ["validateHealths", "preDeployChecks", "preDeleteChecks"];

impl Proposal {
    /// If the change does run Helm on such a release after all, the plan has no verdict.
    pub(super) fn spare_bystanders(&mut self) {
        let profiles: Vec<Profile> = self
            .objects()
            .filter(|it| is_profile(it.key()))
            .map(Profile::new)
            .collect();
        let has_checks = |profile: &Profile| {
            CHECKS
                .iter()
                .any(|list| items(&profile.spec()[list]).next().is_some())
        };
        let (needed, others): (Vec<&Profile>, Vec<&Profile>) = profiles
            .iter()
            .partition(|profile| has_checks(profile) || self.edits_reach(&profile.manifest));
        let needed: BTreeSet<String> = needed
            .iter()
            .flat_map(|profile| profile.releases())
            .collect();
        let mut bystanders = BTreeSet::new();
        for release in others.iter().flat_map(|profile| profile.releases()) {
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
                        .map(|it| it.selects(&name, &labels))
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
