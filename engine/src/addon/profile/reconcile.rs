//! One reconcile of a profile: it matches clusters, writes their summaries, and deletes the summaries
//! of departed clusters.
//!
//! A step that cannot finish skips the later ones, and the profile is polled again. Each step looks
//! only at the clusters that have changed since the last reconcile.

use std::sync::Arc;

use fleet_twin_model::Strategy;
use fleet_twin_model::api::{Profile, SyncMode};
use fleet_twin_model::event::ClusterId;

use super::ProfileState;
use super::candidates::CandidateIndex;
use crate::addon::{SetController, Summaries, SummaryId};
use crate::runtime::Runtime;

/// The names of the profile and of the cluster both become label values of the summary.
const MAX_NAME_LENGTH: usize = 63;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    /// Every matching cluster has the profile's spec, and no summary is being deleted.
    Finished,
    Unfinished,
    /// The profile is being deleted, and its summaries with it.
    Deleting,
}

pub(super) struct ProfileReconciler<'a> {
    pub profile: &'a Arc<Profile>,
    pub state: &'a mut ProfileState,
    pub candidates: &'a mut CandidateIndex,
    pub runtime: &'a mut Runtime,
    pub summaries: &'a mut Summaries,
    pub sets: &'a SetController,
}

impl ProfileReconciler<'_> {
    pub fn run(mut self) -> Outcome {
        self.update_matching();
        if self.state.deleting {
            self.state.end_round(self.runtime);
            self.state.report_rollout(self.runtime, 0);
            self.delete_departed_summaries();
            return Outcome::Deleting;
        }
        // Sveltos would walk the fleet again and again for as long as a teardown is stuck, to no effect.
        let memory = &self.state.memory;
        if memory.only_awaits_teardowns && !memory.departed.is_empty() {
            return Outcome::Unfinished;
        }
        if !self.write_summaries() {
            return Outcome::Unfinished;
        }
        let has_deleted_any = self.delete_departed_summaries();
        if !self.state.memory.departed.is_empty() {
            self.state.memory.only_awaits_teardowns = !has_deleted_any;
            return Outcome::Unfinished;
        }
        Outcome::Finished
    }

    /// Brings `status.matching` up to date, and sorts the changed clusters for the later steps.
    fn update_matching(&mut self) {
        let memory = &mut self.state.memory;
        let changed = std::mem::take(&mut memory.changed);
        let clusters = if memory.is_indexed && self.runtime.settings().strategy != Strategy::Literal
        {
            changed.into_iter().collect()
        } else {
            self.candidates
                .clusters_for(self.state.id, &self.runtime.clusters)
        };
        self.state.memory.is_indexed = true;
        self.runtime.counters.clusters_visited += clusters.len() as u64;
        for cluster in clusters {
            self.state.memory.blocked.remove(&cluster);
            let entry = &self.runtime.clusters[cluster];
            if self.state.matches(self.profile, entry, self.sets) {
                self.on_matching(cluster);
            } else {
                self.on_not_matching(cluster);
            }
        }
    }

    fn on_matching(&mut self, cluster: ClusterId) {
        debug_assert!(
            self.candidates.contains(self.state.id, cluster),
            "a matching cluster is among the profile's candidates"
        );
        let memory = &mut self.state.memory;
        if self.state.status.matching.insert(cluster) {
            memory.requirements.on_matching_changed(cluster);
            self.runtime.timers.record_write();
        }
        memory.departing.remove(&cluster);
        memory.departed.remove(&cluster);
        memory.stale.insert(cluster);
    }

    fn on_not_matching(&mut self, cluster: ClusterId) {
        let has_summary = self.summary_for(cluster).is_some();
        let memory = &mut self.state.memory;
        if has_summary {
            memory.departing.insert(cluster);
        } else {
            memory.departing.remove(&cluster);
            memory.departed.remove(&cluster);
        }
        if self.state.status.matching.remove(&cluster) {
            memory.requirements.on_matching_changed(cluster);
            self.runtime.timers.record_write();
            self.state.leave_rollout(self.runtime, cluster);
        }
    }

    pub(super) fn summary_for(&self, cluster: ClusterId) -> Option<SummaryId> {
        self.summaries.find(self.state.id, cluster)
    }

    /// Creates or updates the cluster's summary. If that cannot be done, the cluster is blocked.
    pub(super) fn write_summary(&mut self, cluster: ClusterId) {
        match self.summary_for(cluster) {
            Some(id) if !self.summaries[id].is_deleting() => self.update_spec(id),
            None if self.check_name_lengths(cluster) => {
                self.candidates.add(self.state.id, cluster);
                let owner = self.state.as_owner();
                self.summaries
                    .create(self.runtime, owner, self.profile, cluster);
            }
            _ => {
                self.state.memory.blocked.insert(cluster);
            }
        }
    }

    /// Returns whether a summary for the cluster can be created, and records the failure if not.
    pub(super) fn check_name_lengths(&mut self, cluster: ClusterId) -> bool {
        let keys = [&*self.profile.key, &self.runtime.clusters[cluster].key];
        let Some(too_long) = keys.iter().find(|key| key.name.len() > MAX_NAME_LENGTH) else {
            return true;
        };
        self.runtime.note(format!(
            "{too_long} gets no ClusterSummary: its name is longer than a label's {MAX_NAME_LENGTH} characters"
        ));
        let failed = &mut self.state.status.failed;
        failed.entry(cluster).or_insert(self.runtime.now());
        false
    }

    /// Gives a summary the profile's spec. Of a OneTime profile only the sync mode gets through.
    fn update_spec(&mut self, id: SummaryId) {
        let current = &self.summaries[id].spec;
        if self.profile.spec.sync_mode != SyncMode::OneTime {
            self.summaries.set_spec(self.runtime, id, self.profile);
        } else if current.spec.sync_mode != SyncMode::OneTime {
            let frozen = Profile::clone(current).edited(|spec| spec.sync_mode = SyncMode::OneTime);
            self.summaries.set_spec(self.runtime, id, &Arc::new(frozen));
        }
    }

    /// Marks the summaries of departed clusters for deletion. Returns whether any was not marked before.
    fn delete_departed_summaries(&mut self) -> bool {
        let mut has_deleted_any = false;
        for cluster in std::mem::take(&mut self.state.memory.departing) {
            self.runtime.counters.clusters_visited += 1;
            let Some(id) = self.summary_for(cluster) else {
                continue;
            };
            if !self.profile.spec.is_dry_run() {
                self.update_spec(id);
            } else if !self.summaries[id].is_deleting() {
                self.empty_summary(id);
                continue;
            }
            has_deleted_any |= self.summaries.mark_deleted(self.runtime, id);
            self.state.memory.departed.insert(cluster);
        }
        has_deleted_any
    }

    /// Under DryRun a departed cluster's summary stays with nothing in it, so that its report shows
    /// what would be removed.
    fn empty_summary(&mut self, id: SummaryId) {
        let emptied = Profile::clone(&self.summaries[id].spec).edited(|spec| {
            spec.helm_charts.clear();
            spec.policy_refs.clear();
            spec.kustomization_refs.clear();
            spec.sync_mode = SyncMode::DryRun;
        });
        self.summaries
            .set_spec(self.runtime, id, &Arc::new(emptied));
    }
}
