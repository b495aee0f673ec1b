//! Writing a profile's spec to the summaries of its clusters, `maxUpdate` at a time.
//!
//! A *round* takes every matching cluster through a slot once, in random order. It ends, and the
//! lists are forgotten, when the last cluster is admitted rather than when that cluster finishes.

use std::sync::Arc;

use fleet_twin_model::Purpose;
use fleet_twin_model::api::{Profile, SyncMode};
use fleet_twin_model::event::{Change, ClusterId};

use super::ClusterList;
use crate::state::{ProfileId, State};

/// Both names become label values of the summary.
const MAX_NAME_LENGTH: usize = 63;

impl State {
    /// True when no matching cluster is left waiting.
    pub(super) fn write_summaries(&mut self, id: ProfileId, profile: &Arc<Profile>) -> bool {
        let slots = profile.spec.slots(self.profiles[id].status.matching.len());
        match slots {
            Some(slots) => self.advance_round(id, profile, slots),
            None => {
                if self.profiles[id].status.updated.spec.is_some() {
                    self.end_round(id);
                }
                for cluster in self.take_stale(id) {
                    if self.clusters[cluster].is_ready() {
                        self.write_summary(id, profile, cluster);
                    }
                }
            }
        }
        let memory = &self.profiles[id].memory;
        let finished = memory.held.is_empty() && memory.blocked.is_empty();
        if finished {
            self.end_round(id);
        }
        self.report_rollout(id, slots.filter(|_| !finished).unwrap_or(0));
        finished
    }

    fn take_stale(&mut self, id: ProfileId) -> std::collections::BTreeSet<ClusterId> {
        let stale = std::mem::take(&mut self.profiles[id].memory.stale);
        self.counters.clusters_visited += stale.len() as u64;
        stale
    }

    fn advance_round(&mut self, id: ProfileId, profile: &Arc<Profile>, slots: usize) {
        let slot = &mut self.profiles[id];
        if slot.status.updated.spec != Some(profile.digest) {
            slot.status.updated = ClusterList {
                spec: Some(profile.digest),
                ..ClusterList::default()
            };
            slot.memory.round_began = self.now;
            slot.memory.stale.clone_from(&slot.status.matching);
            slot.memory.held.clear();
            slot.memory.blocked.clear();
            self.wrote = true;
        }
        // After a spec edit the slots stay with their holders, who get the new spec first.
        let holders_are_current =
            slot.status.updating.spec.replace(profile.digest) == Some(profile.digest);
        let mut unwritable = Vec::new();
        for cluster in self.take_stale(id) {
            if self.profiles[id].status.updated.clusters.contains(&cluster)
                || self.review_slot(id, profile, cluster, holders_are_current)
            {
                continue;
            }
            let (place, writable) = (self.place_in_round(id, cluster), self.is_writable(cluster));
            let summary = self.profiles[id]
                .summaries
                .get(&cluster)
                .map(|summary| &self.summaries[*summary]);
            let (exists, leaving) = (
                summary.is_some(),
                summary.is_some_and(|summary| summary.deleted.is_some()),
            );
            let blocked =
                writable && (leaving || (!exists && self.refuses_summary(id, profile, cluster)));
            let memory = &mut self.profiles[id].memory;
            memory.held.remove(&place);
            if blocked {
                memory.blocked.insert(cluster);
            } else if writable || exists {
                memory.held.insert(place);
                unwritable.extend((!writable).then_some(place));
            }
        }
        while let Some(&place) = self.profiles[id].memory.held.first()
            && self.profiles[id].status.updating.clusters.len() < slots
        {
            self.admit(id, profile, place);
        }
        // Sveltos lists a paused or unready cluster as updating, slot or no slot, and writes nothing.
        unwritable
            .into_iter()
            .for_each(|place| self.admit(id, profile, place));
    }

    /// Frees the cluster's slot if it is done with it. True if the cluster needs no place in the queue.
    fn review_slot(
        &mut self,
        id: ProfileId,
        profile: &Arc<Profile>,
        cluster: ClusterId,
        is_current: bool,
    ) -> bool {
        let slot = &self.profiles[id];
        if !slot.status.updating.clusters.contains(&cluster) {
            return false;
        }
        let Some(&summary) = slot.summaries.get(&cluster) else {
            self.vacate_slot(id, cluster);
            return false;
        };
        if is_current && self.summaries[summary].is_provisioned() {
            self.vacate_slot(id, cluster);
            self.profiles[id].status.updated.clusters.insert(cluster);
            return true;
        }
        if self.is_writable(cluster) {
            self.write_summary(id, profile, cluster);
        }
        if !is_current {
            self.profiles[id].memory.stale.insert(cluster);
        }
        true
    }

    fn admit(&mut self, id: ProfileId, profile: &Arc<Profile>, place: (u64, ClusterId)) {
        if self.profiles[id].memory.held.remove(&place) {
            self.occupy_slot(id, place.1);
            self.profiles[id].memory.stale.insert(place.1);
            if self.is_writable(place.1) {
                self.write_summary(id, profile, place.1);
            }
        }
    }

    fn is_writable(&self, cluster: ClusterId) -> bool {
        self.clusters[cluster].is_ready() && !self.clusters[cluster].is_paused()
    }

    fn place_in_round(&self, id: ProfileId, cluster: ClusterId) -> (u64, ClusterId) {
        let slot = &self.profiles[id];
        let counter = self.clusters[cluster]
            .salt
            .0
            .wrapping_add(slot.memory.round_began.as_millis());
        (
            self.settings
                .seed
                .draw(Purpose::RolloutOrder, slot.alarm.salt, counter),
            cluster,
        )
    }

    pub(super) fn occupy_slot(&mut self, id: ProfileId, cluster: ClusterId) {
        if self.profiles[id].status.updating.clusters.insert(cluster) {
            self.wrote = true;
            self.emit(
                cluster,
                Change::Slot {
                    profile: self.profiles[id].name.clone(),
                    taken: true,
                },
            );
        }
    }

    fn vacate_slot(&mut self, id: ProfileId, cluster: ClusterId) {
        if self.profiles[id].status.updating.clusters.remove(&cluster) {
            self.wrote = true;
            self.emit(
                cluster,
                Change::Slot {
                    profile: self.profiles[id].name.clone(),
                    taken: false,
                },
            );
        }
    }

    /// Takes a cluster that no longer matches off every list.
    pub(super) fn leave_rollout(&mut self, id: ProfileId, cluster: ClusterId) {
        let place = self.place_in_round(id, cluster);
        self.vacate_slot(id, cluster);
        let slot = &mut self.profiles[id];
        slot.status.updated.clusters.remove(&cluster);
        slot.status.failed.remove(&cluster);
        slot.memory.held.remove(&place);
        slot.memory.stale.remove(&cluster);
    }

    pub(super) fn end_round(&mut self, id: ProfileId) {
        for cluster in self.profiles[id].status.updating.clusters.clone() {
            self.vacate_slot(id, cluster);
        }
        let slot = &mut self.profiles[id];
        (slot.status.updating, slot.status.updated) = Default::default();
        slot.memory.held.clear();
    }

    pub(super) fn report_rollout(&mut self, id: ProfileId, slots: usize) {
        let slot = &mut self.profiles[id];
        let (updating, held) = (
            slot.status.updating.clusters.len(),
            slot.memory.held.len() + slot.memory.blocked.len(),
        );
        if std::mem::replace(&mut slot.status.reported, (slots, updating, held))
            != (slots, updating, held)
        {
            let profile = slot.name.clone();
            self.emit_for_fleet(Change::Rollout {
                profile,
                slots,
                updating,
                held,
            });
        }
    }

    fn refuses_summary(&mut self, id: ProfileId, profile: &Profile, cluster: ClusterId) -> bool {
        let names = [&*profile.key, &self.clusters[cluster].key];
        let Some(long) = names
            .into_iter()
            .find(|key| key.name.len() > MAX_NAME_LENGTH)
        else {
            return false;
        };
        self.note(format!(
            "{long} gets no ClusterSummary: its name is longer than a label's {MAX_NAME_LENGTH} characters"
        ));
        self.profiles[id]
            .status
            .failed
            .entry(cluster)
            .or_insert(self.now);
        true
    }

    fn write_summary(&mut self, id: ProfileId, profile: &Arc<Profile>, cluster: ClusterId) {
        match self.profiles[id].summaries.get(&cluster).copied() {
            Some(summary) if self.summaries[summary].deleted.is_none() => {
                self.refresh_spec(summary, profile)
            }
            None if !self.refuses_summary(id, profile, cluster) => {
                self.create_summary(id, profile, cluster);
            }
            _ => {
                self.profiles[id].memory.blocked.insert(cluster);
            }
        }
    }

    /// Gives a summary the profile's spec. Of a OneTime profile only the sync mode gets through.
    pub(super) fn refresh_spec(
        &mut self,
        summary: crate::state::SummaryId,
        profile: &Arc<Profile>,
    ) {
        let current = &self.summaries[summary].spec;
        if profile.spec.sync_mode != SyncMode::OneTime {
            self.set_spec(summary, profile);
        } else if current.spec.sync_mode != SyncMode::OneTime {
            let frozen = Profile::clone(current).edited(|spec| spec.sync_mode = SyncMode::OneTime);
            self.set_spec(summary, &Arc::new(frozen));
        }
    }
}
