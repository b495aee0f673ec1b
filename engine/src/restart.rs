//! A controller restart: memory is lost, and rebuilt from the stored objects.

use std::collections::BTreeSet;

use fleet_twin_model::event::Change;

use crate::state::{ClusterMemory, Memory, State};
use crate::timers::{Schedule, Urgency};

impl State {
    pub fn restart(&mut self) {
        self.emit_for_fleet(Change::Restart);
        self.deliver_all();
        self.timers.clear();
        self.workers.restart(&self.settings);
        self.jobs.clear();
        self.memory = Memory::default();
        self.renders.forget_inputs();
        for id in self.summaries.ids() {
            self.summaries[id].memory = Default::default();
            self.trigger_summary(id, Urgency::Now);
        }
        self.rebuild_claims();
        for id in self.profiles.ids() {
            self.profiles[id].memory = Default::default();
        }
        for id in self.profiles.ids() {
            self.rebuild_prerequisites(id);
            self.trigger_profile(id);
        }
        for id in self.sets.ids() {
            self.sets[id].schedule = Schedule::Idle;
            self.trigger_set(id);
        }
        self.resume_drift_collection();
        self.restart_controllers();
    }

    /// Queues those that show `Managing` first, then those that show `Conflict`.
    pub fn rebuild_claims(&mut self) {
        for cluster in self.clusters.ids() {
            let mut memory = ClusterMemory::default();
            for managing in [true, false] {
                for id in &self.clusters[cluster].summaries {
                    let entries = self.summaries[*id].status.releases.iter();
                    for entry in entries.filter(|entry| entry.conflict.is_none() == managing) {
                        memory
                            .claims
                            .entry(entry.release.clone())
                            .or_default()
                            .push(*id);
                    }
                }
            }
            let before = std::mem::replace(&mut self.clusters[cluster].memory, memory).claims;
            let releases: BTreeSet<_> = before
                .keys()
                .chain(self.clusters[cluster].memory.claims.keys())
                .cloned()
                .collect();
            for release in releases {
                if before
                    .get(&release)
                    .and_then(|queue| queue.first())
                    .copied()
                    != self.owner(cluster, &release)
                {
                    self.announce_owner(cluster, &release);
                }
            }
        }
    }
}
