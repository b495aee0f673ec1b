//! Profiles whose exported summaries are not yet what the profile asks for.

use fleet_twin_model::api::ObjectKey;

use crate::state::{ProfileId, State};

impl State {
    /// Takes up a `maxUpdate` round that the export shows under way. A cluster that has the profile's spec is
    /// done with the round if it is provisioned, and holds a slot if it is not.
    pub fn resume_round(&mut self, id: ProfileId) {
        let slot = &self.profiles[id];
        let Some(profile) = slot.cached.clone() else {
            return;
        };
        if profile.spec.slots(slot.status.matching.len()).is_none() {
            return;
        }
        let mut reached = Vec::new();
        for (cluster, summary) in &slot.summaries {
            let summary = &self.summaries[*summary];
            if summary.deleted.is_none() && summary.spec.digest == profile.digest {
                reached.push((*cluster, summary.is_provisioned()));
            }
        }
        let is_behind = reached.len() < slot.status.matching.len();
        let awaits_summary = || {
            let mut near = self.clusters_near(id).into_iter();
            near.any(|cluster| {
                !slot.summaries.contains_key(&cluster) && self.matches(id, &profile, cluster)
            })
        };
        if !is_behind && !awaits_summary() {
            return;
        }
        let status = &mut self.profiles[id].status;
        status.updating.spec = Some(profile.digest);
        status.updated.spec = Some(profile.digest);
        for (cluster, is_done) in reached {
            if is_done {
                self.profiles[id].status.updated.clusters.insert(cluster);
            } else {
                self.occupy_slot(id, cluster);
            }
        }
    }

    /// Holds the profile if its next pass would rewrite or delete a summary.
    pub fn hold_profile(&mut self, key: &ObjectKey) {
        let Some(id) = self.profiles.find(key) else {
            return;
        };
        let Some(profile) = self.profiles[id].cached.clone() else {
            return;
        };
        let is_behind = self.profiles[id]
            .summaries
            .iter()
            .any(|(cluster, summary)| {
                self.summaries[*summary].spec.digest != profile.digest
                    || !self.matches(id, &profile, *cluster)
            });
        self.profiles[id].is_held = is_behind;
    }

    pub fn release_profiles(&mut self) {
        for id in self.profiles.ids() {
            if std::mem::take(&mut self.profiles[id].is_held) {
                self.trigger_profile(id);
            }
        }
    }
}
