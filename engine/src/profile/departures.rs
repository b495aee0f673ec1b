//! The summaries of clusters that a profile no longer matches.

use std::sync::Arc;

use fleet_twin_model::api::{Profile, SyncMode};

use crate::state::{ProfileId, State};

impl State {
    /// Marks them for deletion, and says whether any was not marked before. Under DryRun a summary
    /// stays with nothing in it instead, so that its report shows what would be removed.
    pub(super) fn delete_departed(&mut self, id: ProfileId, profile: &Arc<Profile>) -> bool {
        let mut deleted_any = false;
        for cluster in std::mem::take(&mut self.profiles[id].memory.departing) {
            self.counters.clusters_visited += 1;
            let Some(&summary) = self.profiles[id].summaries.get(&cluster) else {
                continue;
            };
            if profile.spec.is_dry_run() && self.summaries[summary].deleted.is_none() {
                let emptied = Profile::clone(&self.summaries[summary].spec).edited(|spec| {
                    (spec.helm_charts, spec.policy_refs, spec.kustomization_refs) =
                        Default::default();
                    spec.sync_mode = SyncMode::DryRun;
                });
                self.set_spec(summary, &Arc::new(emptied));
                continue;
            }
            if !profile.spec.is_dry_run() {
                self.refresh_spec(summary, profile);
            }
            deleted_any |= self.mark_deleted(summary);
            self.profiles[id].memory.departed.insert(cluster);
        }
        deleted_any
    }
}
