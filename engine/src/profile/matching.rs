//! Which clusters a profile matches.

use fleet_twin_model::api::{ClusterChoice, Profile};
use fleet_twin_model::event::ClusterId;

use crate::state::{ProfileId, State};

impl State {
    /// Whether `choice` names the cluster, or selects it. A selector sees only ready clusters.
    pub fn is_chosen(&self, choice: &ClusterChoice, cluster: ClusterId) -> bool {
        let slot = &self.clusters[cluster];
        let visible = slot
            .cached
            .as_ref()
            .filter(|cached| cached.ready && !slot.deleting && choice.sees(&slot.key));
        visible.is_some_and(|cached| choice.selector.matches(&cached.labels))
            || choice.names(&slot.key)
    }

    pub(super) fn matches(&self, id: ProfileId, profile: &Profile, cluster: ClusterId) -> bool {
        !self.profiles[id].deleting
            && (self.is_chosen(&profile.choice, cluster)
                || self.is_in_a_set_of(profile, cluster)
                || self.profiles[id].memory.required.contains_key(&cluster))
    }

    /// Tells the profiles that matched or now match the cluster that it changed.
    pub fn cluster_changed_for_profiles(&mut self, cluster: ClusterId, triggers: bool) {
        for id in self.profiles_near(cluster) {
            let slot = &self.profiles[id];
            let Some(profile) = &slot.cached else {
                continue;
            };
            let concerned =
                slot.status.matching.contains(&cluster) || self.matches(id, profile, cluster);
            if concerned || slot.summaries.contains_key(&cluster) {
                self.revisit(id, cluster);
            }
            if concerned && triggers {
                self.trigger_profile(id);
            }
        }
    }

    /// Brings `status.matching` up to date, and sorts the changed clusters for the later steps.
    pub(super) fn update_matching(&mut self, id: ProfileId, profile: &Profile) {
        let memory = &mut self.profiles[id].memory;
        let unseen = std::mem::take(&mut memory.unseen);
        let was_indexed = std::mem::replace(&mut memory.indexed, true);
        let changed = if was_indexed {
            unseen.into_iter().collect()
        } else {
            self.clusters_near(id)
        };
        self.counters.clusters_visited += changed.len() as u64;
        for cluster in changed {
            let matches = self.matches(id, profile, cluster);
            let slot = &mut self.profiles[id];
            let flipped = if matches {
                slot.status.matching.insert(cluster)
            } else {
                slot.status.matching.remove(&cluster)
            };
            let memory = &mut slot.memory;
            if flipped {
                memory.published.note_change(cluster);
                self.wrote = true;
            }
            memory.blocked.remove(&cluster);
            let summary = slot.summaries.get(&cluster).filter(|_| !matches);
            match summary {
                Some(_) => memory.departing.insert(cluster),
                None => memory.departing.remove(&cluster) | memory.departed.remove(&cluster),
            };
            if matches {
                memory.stale.insert(cluster);
            } else if flipped {
                self.leave_rollout(id, cluster);
            }
        }
    }
}
