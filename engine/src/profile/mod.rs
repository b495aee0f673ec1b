//! The profile controller: which clusters a profile matches, and their summaries.
//!
//! A pass matches, writes summaries, deletes those of departed clusters, and publishes its
//! prerequisites. A step that cannot finish skips the later ones, and the pass is polled again.
//! Each step looks only at the clusters that changed since the last pass.
//!
//! Mirrors addon-controller v1.14, `controllers/profile_utils.go`.

mod departures;
mod exported;
mod matching;
mod prerequisites;
mod reach;
mod rollout;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub(crate) use reach::Reach;

use fleet_twin_model::api::{ObjectKey, Profile, Resource};
use fleet_twin_model::event::ClusterId;
use fleet_twin_model::{Digest, Name, Strategy, Time};

use crate::state::{Next, ProfileId, State, SummaryId};
use crate::store::{Stored, Writer};
use crate::timers::{Alarm, POLL, Schedule, Timer};

pub(crate) struct ProfileSlot {
    /// As the timeline names it.
    pub name: Name,
    pub alarm: Alarm,
    /// As the controllers last saw it.
    pub cached: Option<Arc<Profile>>,
    pub created: Time,
    pub deleting: bool,
    /// Whether an EventTrigger made it. There may be as many of those as there are clusters.
    generated: bool,
    /// Whether it is kept from reconciling, so that its summaries stay as an export has them.
    is_held: bool,
    pub summaries: BTreeMap<ClusterId, SummaryId>,
    pub status: Status,
    pub memory: Memory,
}

#[derive(Default)]
pub(crate) struct Status {
    pub matching: BTreeSet<ClusterId>,
    /// The clusters that hold a `maxUpdate` slot.
    pub updating: ClusterList,
    /// The clusters that are done with the current round.
    pub updated: ClusterList,
    /// The clusters whose summary cannot be created.
    pub failed: BTreeMap<ClusterId, Time>,
    /// Slots, updating and held, as last put on the timeline.
    reported: (usize, usize, usize),
}

#[derive(Default)]
pub(crate) struct ClusterList {
    /// The spec that the list is about; none between rounds.
    pub spec: Option<Digest>,
    pub clusters: BTreeSet<ClusterId>,
}

#[derive(Default)]
pub(crate) struct Memory {
    pub schedule: Schedule,
    /// Whether the sets below account for every cluster. If not, the next pass scans the fleet.
    indexed: bool,
    /// Changed since the last pass.
    unseen: BTreeSet<ClusterId>,
    /// Matching, with a summary that may need a write.
    stale: BTreeSet<ClusterId>,
    /// Waiting for a slot, in the round's random order.
    held: BTreeSet<(u64, ClusterId)>,
    /// Matching, with a summary that cannot be written: it is being deleted, or its name is too long.
    blocked: BTreeSet<ClusterId>,
    /// No longer matching, with a summary that has yet to be dealt with.
    departing: BTreeSet<ClusterId>,
    /// No longer matching, with a summary that is being deleted.
    departed: BTreeSet<ClusterId>,
    /// Whether the last pass did nothing but find departed summaries still there.
    awaits_departures: bool,
    round_began: Time,
    published: prerequisites::Published,
    /// For each cluster, how many dependents need this profile there.
    required: BTreeMap<ClusterId, u32>,
}

impl ProfileSlot {
    pub fn new(id: ProfileId, key: &ObjectKey) -> Self {
        Self {
            name: key.path().into(),
            alarm: Alarm {
                timer: Timer::Profile(id),
                salt: Digest::of(key),
            },
            cached: None,
            created: Time::ZERO,
            deleting: false,
            generated: false,
            is_held: false,
            summaries: BTreeMap::new(),
            status: Status::default(),
            memory: Memory::default(),
        }
    }
}

impl State {
    pub fn profile_delivered(&mut self, key: &ObjectKey, stored: Option<Stored>) {
        let id = self.profile_id(key);
        let slot = &mut self.profiles[id];
        let Some(Stored {
            resource: Resource::Profile(profile),
            created,
            deleted,
            ..
        }) = stored
        else {
            slot.cached = None;
            return self.profiles_changed(id);
        };
        let triggers = slot.cached.as_ref().is_none_or(|old| {
            (old.digest, &old.labels, &old.annotations, slot.deleting)
                != (
                    profile.digest,
                    &profile.labels,
                    &profile.annotations,
                    deleted.is_some(),
                )
        });
        if triggers {
            (slot.cached, slot.created, slot.deleting) =
                (Some(profile.clone()), created, deleted.is_some());
            slot.memory.indexed = false;
            slot.is_held = false;
            slot.generated = profile.trigger().is_some();
            if !profile.choice.selector.is_empty() || !profile.spec.set_refs.is_empty() {
                self.reach.roam(id);
            }
            for named in &profile.choice.named {
                let cluster = self.cluster_id(named);
                self.reach.add(id, cluster);
            }
            self.trigger_profile(id);
            self.profiles_changed(id);
        }
    }

    /// A leaving summary waits on which other profiles match its cluster.
    fn profiles_changed(&mut self, changed: ProfileId) {
        let leaving = if self.profiles[changed].generated && !self.reach.roams(changed) {
            let near = self
                .clusters_near(changed)
                .into_iter()
                .flat_map(|cluster| &self.clusters[cluster].summaries);
            near.copied()
                .filter(|id| self.leaving.contains(id))
                .collect()
        } else {
            self.leaving.clone()
        };
        for id in leaving {
            self.news(self.summaries[id].cluster);
        }
    }

    pub fn trigger_profile(&mut self, id: ProfileId) {
        let slot = &mut self.profiles[id];
        slot.memory.awaits_departures = false;
        self.timers
            .trigger(&mut slot.memory.schedule, slot.alarm, self.now);
    }

    /// Has the profile's next pass look at `cluster`, without causing a pass that Sveltos would not run.
    pub fn revisit(&mut self, id: ProfileId, cluster: ClusterId) {
        let slot = &mut self.profiles[id];
        slot.memory.unseen.insert(cluster);
        self.timers
            .wake(&mut slot.memory.schedule, slot.alarm, self.now);
    }

    pub fn reconcile_profile(&mut self, id: ProfileId) {
        self.log_reconcile(|| format!("profile {}", self.profiles[id].name));
        self.profiles[id].memory.schedule = Schedule::Idle;
        let next = match self.profiles[id].cached.clone() {
            Some(profile) if !profile.is_paused() && !self.profiles[id].is_held => {
                self.profile_pass(id, &profile)
            }
            _ => Next::Done,
        };
        self.profiles[id].memory.schedule = self.reschedule(next, self.profiles[id].alarm);
    }

    fn profile_pass(&mut self, id: ProfileId, profile: &Arc<Profile>) -> Next {
        if self.settings.strategy == Strategy::Literal {
            self.profiles[id].memory.indexed = false;
        }
        self.update_matching(id, profile);
        let slot = &self.profiles[id];
        if slot.deleting {
            return self.deletion_pass(id, profile);
        }
        // Sveltos would walk the fleet again and again for as long as a teardown is stuck, to no effect.
        if slot.memory.awaits_departures && !slot.memory.departed.is_empty() {
            return Next::Poll(POLL);
        }
        if !self.write_summaries(id, profile) {
            return Next::Poll(POLL);
        }
        let deleted_any = self.delete_departed(id, profile);
        let memory = &mut self.profiles[id].memory;
        if !memory.departed.is_empty() {
            memory.awaits_departures = !deleted_any;
            return Next::Poll(POLL);
        }
        self.publish_prerequisites(id, profile);
        Next::Done
    }

    fn deletion_pass(&mut self, id: ProfileId, profile: &Arc<Profile>) -> Next {
        self.end_round(id);
        self.report_rollout(id, 0);
        self.publish_prerequisites(id, profile);
        self.delete_departed(id, profile);
        if !self.profiles[id].summaries.is_empty() {
            return Next::Poll(POLL);
        }
        self.profiles[id].cached = None;
        self.remove(&profile.key, Writer::Controller);
        Next::Done
    }
}
