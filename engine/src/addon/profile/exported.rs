//! Profiles whose summaries come from an export, and may not yet be what the profile asks for.

use fleet_twin_model::api::ObjectKey;

use super::{ProfileController, ProfileId};
use crate::addon::{SetController, Summaries};
use crate::runtime::Runtime;

impl ProfileController {
    /// Gives every profile the status that its imported summaries imply.
    pub(in crate::addon) fn adopt_summaries(
        &mut self,
        runtime: &mut Runtime,
        summaries: &Summaries,
        sets: &SetController,
    ) {
        // A profile matched the clusters that it has live summaries on, and needed its prerequisites there.
        for id in self.ids() {
            let own = summaries.of_profile(id).iter();
            let live = own.filter(|(_, summary)| !summaries[**summary].is_deleting());
            self.profiles[id].status.matching = live.map(|(cluster, _)| *cluster).collect();
            self.rebuild_prerequisites(runtime, id);
        }
        for id in self.ids() {
            self.resume_round(runtime, summaries, sets, id);
        }
    }

    /// Takes up a `maxUpdate` round that the export shows under way. A cluster that has the profile's spec is
    /// done with the round if it is provisioned, and holds a slot if it is not.
    fn resume_round(
        &mut self,
        runtime: &mut Runtime,
        summaries: &Summaries,
        sets: &SetController,
        id: ProfileId,
    ) {
        let state = &mut self.profiles[id];
        let Some(profile) = state.cached.clone() else {
            return;
        };
        if profile.spec.slots(state.status.matching.len()).is_none() {
            return;
        }
        let up_to_date: Vec<_> = summaries
            .of_profile(id)
            .values()
            .map(|summary| &summaries[*summary])
            .filter(|summary| !summary.is_deleting() && summary.spec.digest == profile.digest)
            .collect();
        let lacks_a_summary = || {
            let candidates = self.candidates.clusters_for(id, &runtime.clusters);
            candidates.into_iter().any(|cluster| {
                summaries.find(id, cluster).is_none()
                    && state.matches(&profile, &runtime.clusters[cluster], sets)
            })
        };
        if up_to_date.len() >= state.status.matching.len() && !lacks_a_summary() {
            return;
        }
        state.status.updating.hash = Some(profile.digest);
        state.status.updated.hash = Some(profile.digest);
        for summary in up_to_date {
            if summary.is_provisioned() {
                state.status.updated.clusters.insert(summary.cluster);
            } else {
                state.occupy_slot(runtime, summary.cluster);
            }
        }
    }

    /// Keeps the profile from reconciling if that would rewrite or delete a summary.
    pub(in crate::addon) fn hold(
        &mut self,
        runtime: &Runtime,
        summaries: &Summaries,
        sets: &SetController,
        key: &ObjectKey,
    ) {
        let Some(id) = self.find(key) else {
            return;
        };
        let state = &mut self.profiles[id];
        let Some(profile) = &state.cached else {
            return;
        };
        state.is_held = summaries.of_profile(id).iter().any(|(cluster, summary)| {
            summaries[*summary].spec.digest != profile.digest
                || !state.matches(profile, &runtime.clusters[*cluster], sets)
        });
    }

    /// Lets the profiles that are held go on.
    pub(in crate::addon) fn release_all(&mut self, runtime: &mut Runtime) {
        for id in self.ids() {
            let state = &mut self.profiles[id];
            if state.is_held {
                state.is_held = false;
                state.trigger(runtime);
            }
        }
    }
}
