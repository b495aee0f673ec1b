//! A prerequisite follows its dependents onto their clusters, whatever its own selector says.
//!
//! Mirrors addon-controller v1.14, `controllers/dependencymanager`.

use std::collections::BTreeSet;

use fleet_twin_model::api::Profile;
use fleet_twin_model::event::ClusterId;
use fleet_twin_model::{Duration, Time};

use crate::state::{ProfileId, State};
use crate::timers::Timer;

/// How often prerequisites are told of changes.
const ROUND: Duration = Duration::seconds(30);

/// What a dependent has asked of its prerequisites.
#[derive(Default)]
pub(super) struct Published {
    prerequisites: BTreeSet<ProfileId>,
    clusters: BTreeSet<ClusterId>,
    /// Clusters that began or ceased to match since.
    changed: BTreeSet<ClusterId>,
}

impl Published {
    /// The cluster began or ceased to match.
    pub fn note_change(&mut self, cluster: ClusterId) {
        if !self.prerequisites.is_empty() {
            self.changed.insert(cluster);
        }
    }
}

/// Of one dependent, on one cluster.
#[derive(Clone, Copy)]
enum Need {
    Begins,
    Ends,
}

impl State {
    pub(super) fn publish_prerequisites(&mut self, id: ProfileId, profile: &Profile) {
        let wanted: BTreeSet<_> = profile
            .spec
            .depends_on
            .iter()
            .map(|name| self.profile_id(&profile.sibling(name)))
            .collect();
        let mut published = std::mem::take(&mut self.profiles[id].memory.published);
        if published.prerequisites != wanted {
            for cluster in std::mem::take(&mut published.clusters) {
                self.require(&published.prerequisites, cluster, Need::Ends);
            }
            published.prerequisites = wanted;
            published
                .changed
                .clone_from(&self.profiles[id].status.matching);
        }
        for cluster in std::mem::take(&mut published.changed)
            .into_iter()
            .filter(|_| !published.prerequisites.is_empty())
        {
            let matches = self.profiles[id].status.matching.contains(&cluster);
            let clusters = &mut published.clusters;
            let changed = if matches {
                clusters.insert(cluster)
            } else {
                clusters.remove(&cluster)
            };
            if changed {
                self.require(
                    &published.prerequisites,
                    cluster,
                    if matches { Need::Begins } else { Need::Ends },
                );
            }
        }
        self.profiles[id].memory.published = published;
    }

    /// After a restart, what is needed where is read from the profiles' statuses.
    pub fn rebuild_prerequisites(&mut self, id: ProfileId) {
        if let Some(profile) = self.profiles[id].cached.clone() {
            self.publish_prerequisites(id, &profile);
        }
    }

    /// An exported profile matched the clusters that it has live summaries on, and needed its prerequisites there.
    pub fn assume_matching_summaries(&mut self, id: ProfileId) {
        let live = self.profiles[id]
            .summaries
            .iter()
            .filter(|(_, summary)| self.summaries[**summary].deleted.is_none());
        self.profiles[id].status.matching = live.map(|(cluster, _)| *cluster).collect();
        self.rebuild_prerequisites(id);
    }

    fn require(&mut self, prerequisites: &BTreeSet<ProfileId>, cluster: ClusterId, need: Need) {
        for &prerequisite in prerequisites {
            let required = &mut self.profiles[prerequisite].memory.required;
            let count = required.entry(cluster).or_default();
            *count = match need {
                Need::Begins => *count + 1,
                Need::Ends => count.saturating_sub(1),
            };
            if *count == 0 {
                required.remove(&cluster);
            }
            self.wrote = true;
            self.reach.add(prerequisite, cluster);
            self.revisit(prerequisite, cluster);
            if self.memory.prerequisites.is_empty() {
                self.timers.push_shared(
                    Time::ZERO.next_tick(ROUND, self.now + Duration::millis(1)),
                    Timer::Prerequisites,
                );
            }
            self.memory.prerequisites.insert(prerequisite);
        }
    }

    pub fn trigger_prerequisites(&mut self) {
        for prerequisite in std::mem::take(&mut self.memory.prerequisites) {
            self.trigger_profile(prerequisite);
        }
    }
}
