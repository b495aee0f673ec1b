//! Saves rendering the charts that the change does not touch on every cluster of a large fleet.
//!
//! A chart whose values differ by cluster takes a run of `helm` for each cluster. If the change does not
//! reach the release, its objects matter only where something new collides with them. A few clusters of
//! each group that matches the same profiles are enough to show that.

use std::collections::{BTreeMap, BTreeSet};

use fleet_twin_model::Name;
use fleet_twin_model::api::{Profile, ReleaseKey};
use fleet_twin_model::pattern::glob_matches;

use crate::Proposal;
use crate::objects::is_cluster;

/// How many clusters render every chart, of those that match the same profiles.
const RENDERED_PER_GROUP: usize = 3;

impl Proposal {
    /// Tells the scenario which releases to render on only some clusters. If the change does run Helm
    /// on such a release elsewhere after all, the plan has no verdict.
    pub(crate) fn limit_chart_rendering(&mut self) {
        let profiles: Vec<&Profile> = self
            .objects()
            .filter_map(|object| object.profile().map(AsRef::as_ref))
            .collect();
        let releases = self.untouched_releases(&profiles);
        let clusters = self.fully_rendered_clusters(&profiles);
        if let Some(old_charts) = &mut self.scenario.old_charts {
            old_charts.untouched_releases = releases;
            old_charts.rendered_clusters = clusters;
        }
    }

    /// The releases that belong to no profile which has checks or which the change reaches.
    fn untouched_releases(&self, profiles: &[&Profile]) -> BTreeSet<ReleaseKey> {
        let mut needed = BTreeSet::new();
        let mut others = BTreeSet::new();
        for profile in profiles {
            if profile.spec.has_checks() || self.edits_reach_profile(profile) {
                needed.extend(profile.spec.releases_to_install());
            } else {
                others.extend(profile.spec.releases_to_install());
            }
        }
        others
            .iter()
            .filter(|release| !needed.iter().any(|pattern| glob_matches(pattern, release)))
            .filter_map(|release| release.split_once('/'))
            .map(|(namespace, name)| ReleaseKey::new(namespace, name))
            .collect()
    }

    /// The clusters that the change edits, and the first few of each group.
    fn fully_rendered_clusters(&self, profiles: &[&Profile]) -> BTreeSet<Name> {
        let edited = self.edits.iter().filter(|edit| edit.is_of_cluster());
        let mut rendered: BTreeSet<Name> = edited.map(|edit| edit.key.path().into()).collect();
        let mut group_sizes: BTreeMap<Vec<bool>, usize> = BTreeMap::new();
        let objects = self.scenario.manifests.iter();
        for cluster in objects.filter(|object| is_cluster(object.key())) {
            let name = cluster.key().path();
            let labels = cluster.labels();
            let matches = profiles
                .iter()
                .map(|profile| profile.choice.matches_path(&name, &labels));
            let size = group_sizes.entry(matches.collect()).or_default();
            *size += 1;
            if *size <= RENDERED_PER_GROUP {
                rendered.insert(name.into());
            }
        }
        rendered
    }
}
