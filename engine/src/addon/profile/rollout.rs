//! Writes a profile's spec to the summaries of its clusters, `maxUpdate` at a time.
//!
//! A *round* takes every matching cluster through a slot once, in random order. It ends, and the
//! lists are forgotten, when the last cluster is admitted rather than when that cluster finishes.

use std::collections::BTreeSet;

use fleet_twin_model::DrawPurpose;
use fleet_twin_model::event::{Change, ClusterId};

use super::reconcile::ProfileReconciler;
use super::{ClusterList, ProfileState};
use crate::runtime::Runtime;

/// A cluster's place in the queue for a slot.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct QueuePosition {
    draw: u64,
    cluster: ClusterId,
}

/// The progress of a rollout, as the timeline shows it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct RolloutCounts {
    slots: usize,
    updating: usize,
    held: usize,
}

impl ProfileReconciler<'_> {
    /// Returns true when no matching cluster is left waiting.
    pub(super) fn write_summaries(&mut self) -> bool {
        let slots = self.profile.spec.slots(self.state.status.matching.len());
        match slots {
            Some(slots) => self.advance_round(slots),
            None => self.write_all_at_once(),
        }
        let memory = &self.state.memory;
        let is_finished = memory.queued.is_empty() && memory.blocked.is_empty();
        if is_finished {
            self.state.end_round(self.runtime);
            self.state.report_rollout(self.runtime, 0);
        } else {
            self.state.report_rollout(self.runtime, slots.unwrap_or(0));
        }
        is_finished
    }

    fn write_all_at_once(&mut self) {
        if self.state.status.updated.hash.is_some() {
            self.state.end_round(self.runtime);
        }
        for cluster in self.take_stale() {
            if self.runtime.clusters[cluster].is_ready() {
                self.write_summary(cluster);
            }
        }
    }

    fn take_stale(&mut self) -> BTreeSet<ClusterId> {
        let stale = std::mem::take(&mut self.state.memory.stale);
        self.runtime.counters.clusters_visited += stale.len() as u64;
        stale
    }

    fn advance_round(&mut self, slots: usize) {
        let hash = Some(self.profile.digest);
        if self.state.status.updated.hash != hash {
            self.begin_round();
        }
        // After a spec edit the slots stay with their holders, who get the new spec first.
        let holders_have_spec = self.state.status.updating.hash == hash;
        self.state.status.updating.hash = hash;

        let mut unwritable = Vec::new();
        for cluster in self.take_stale() {
            if self.state.status.updated.clusters.contains(&cluster)
                || self.review_slot(cluster, holders_have_spec)
            {
                continue;
            }
            if let Some(position) = self.enqueue(cluster)
                && !self.is_writable(cluster)
            {
                unwritable.push(position);
            }
        }
        while let Some(&position) = self.state.memory.queued.first()
            && self.state.status.updating.clusters.len() < slots
        {
            self.admit(position);
        }
        // Sveltos lists a paused or unready cluster as updating, slot or no slot, and writes nothing.
        for position in unwritable {
            self.admit(position);
        }
    }

    fn begin_round(&mut self) {
        let ProfileState { status, memory, .. } = self.state;
        status.updated = ClusterList {
            hash: Some(self.profile.digest),
            clusters: BTreeSet::new(),
        };
        memory.round_began = self.runtime.now();
        memory.stale.clone_from(&status.matching);
        memory.queued.clear();
        memory.blocked.clear();
        self.runtime.timers.record_write();
    }

    /// Frees the cluster's slot if it is done with it. Returns true if the cluster needs no place in the queue.
    fn review_slot(&mut self, cluster: ClusterId, has_spec: bool) -> bool {
        if !self.state.status.updating.clusters.contains(&cluster) {
            return false;
        }
        let Some(summary) = self.summary_for(cluster) else {
            self.state.vacate_slot(self.runtime, cluster);
            return false;
        };
        if has_spec && self.summaries[summary].is_provisioned() {
            self.state.vacate_slot(self.runtime, cluster);
            self.state.status.updated.clusters.insert(cluster);
            return true;
        }
        if self.is_writable(cluster) {
            self.write_summary(cluster);
        }
        if !has_spec {
            self.state.memory.stale.insert(cluster);
        }
        true
    }

    /// Queues the cluster for a slot, unless it is blocked, or has no summary and cannot get one now.
    fn enqueue(&mut self, cluster: ClusterId) -> Option<QueuePosition> {
        let position = self.state.queue_position(self.runtime, cluster);
        self.state.memory.queued.remove(&position);
        let summary = self.summary_for(cluster);
        if self.is_writable(cluster) {
            let is_blocked = match summary {
                Some(id) => self.summaries[id].is_deleting(),
                None => !self.check_name_lengths(cluster),
            };
            if is_blocked {
                self.state.memory.blocked.insert(cluster);
                return None;
            }
        } else if summary.is_none() {
            return None;
        }
        self.state.memory.queued.insert(position);
        Some(position)
    }

    /// Gives a slot to a cluster, if it is still in the queue.
    fn admit(&mut self, position: QueuePosition) {
        if !self.state.memory.queued.remove(&position) {
            return;
        }
        let cluster = position.cluster;
        debug_assert!(
            self.state.status.matching.contains(&cluster),
            "a cluster leaves the queue when it stops matching"
        );
        self.state.occupy_slot(self.runtime, cluster);
        self.state.memory.stale.insert(cluster);
        if self.is_writable(cluster) {
            self.write_summary(cluster);
        }
    }

    fn is_writable(&self, cluster: ClusterId) -> bool {
        self.runtime.clusters[cluster].accepts_deployments()
    }
}

impl ProfileState {
    fn queue_position(&self, runtime: &Runtime, cluster: ClusterId) -> QueuePosition {
        let salt = runtime.clusters[cluster].salt;
        let counter = salt.0.wrapping_add(self.memory.round_began.as_millis());
        let seed = runtime.settings().seed;
        QueuePosition {
            draw: seed.draw(DrawPurpose::RolloutOrder, self.salt, counter),
            cluster,
        }
    }

    pub(super) fn occupy_slot(&mut self, runtime: &mut Runtime, cluster: ClusterId) {
        if self.status.updating.clusters.insert(cluster) {
            self.emit_slot(runtime, cluster, true);
        }
    }

    fn vacate_slot(&mut self, runtime: &mut Runtime, cluster: ClusterId) {
        if self.status.updating.clusters.remove(&cluster) {
            self.emit_slot(runtime, cluster, false);
        }
    }

    fn emit_slot(&self, runtime: &mut Runtime, cluster: ClusterId, taken: bool) {
        runtime.timers.record_write();
        let profile = self.name.clone();
        runtime.emit(cluster, Change::Slot { profile, taken });
    }

    /// Takes a cluster that no longer matches off every list.
    pub(super) fn leave_rollout(&mut self, runtime: &mut Runtime, cluster: ClusterId) {
        let position = self.queue_position(runtime, cluster);
        self.vacate_slot(runtime, cluster);
        self.status.updated.clusters.remove(&cluster);
        self.status.failed.remove(&cluster);
        self.memory.queued.remove(&position);
        self.memory.stale.remove(&cluster);
    }

    pub(super) fn end_round(&mut self, runtime: &mut Runtime) {
        for cluster in std::mem::take(&mut self.status.updating).clusters {
            self.emit_slot(runtime, cluster, false);
        }
        self.status.updated = ClusterList::default();
        self.memory.queued.clear();
    }

    /// Puts the rollout's counts on the timeline if they have changed.
    pub(super) fn report_rollout(&mut self, runtime: &mut Runtime, slots: usize) {
        let counts = RolloutCounts {
            slots,
            updating: self.status.updating.clusters.len(),
            held: self.memory.queued.len() + self.memory.blocked.len(),
        };
        if counts != self.status.last_reported {
            self.status.last_reported = counts;
            runtime.emit_for_fleet(Change::Rollout {
                profile: self.name.clone(),
                slots,
                updating: counts.updating,
                held: counts.held,
            });
        }
    }
}
