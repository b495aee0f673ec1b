//! The profile controller: which clusters a profile matches, and their summaries.
//!
//! Mirrors addon-controller v1.14, `controllers/profile_utils.go`.

mod candidates;
mod exported;
mod prerequisites;
mod reconcile;
mod rollout;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Index;
use std::sync::Arc;

use fleet_twin_model::api::{ObjectKey, Profile, Resource};
use fleet_twin_model::event::ClusterId;
use fleet_twin_model::{Digest, Name, Strategy, Time};

use self::candidates::CandidateIndex;
use self::prerequisites::Requirements;
use self::reconcile::{Outcome, ProfileReconciler};
use super::set::set_key;
use super::summary::Owner;
use super::{SelectionChange, SetController, Summaries, SummaryChange, SummaryEvent, SummaryId};
use crate::management::{ManagementCluster, StoredObject, Writer};
use crate::runtime::{ClusterEntry, KeyedTimer, POLL_INTERVAL, Requeue, Runtime, Schedule, Timer};
use crate::table::{Table, define_id};

define_id!(ProfileId);

/// Every ClusterProfile and Profile that was ever stored or referred to. Others get only shared
/// references to them.
///
/// A profile's object is removed only once it has no summary left. Every cluster that a profile
/// matches or has a summary for is among its candidates.
pub(crate) struct ProfileController {
    profiles: Table<ProfileId, ProfileState>,
    candidates: CandidateIndex,
    /// The prerequisites whose dependents have moved to other clusters since they were last notified.
    unnotified_prerequisites: BTreeSet<ProfileId>,
}

pub(crate) struct ProfileState {
    id: ProfileId,
    /// The profile's name on the timeline.
    pub name: Name,
    /// Keys the random draws about this profile.
    salt: Digest,
    /// The profile as the controller last saw it, if it exists.
    pub cached: Option<Arc<Profile>>,
    pub created: Time,
    pub deleting: bool,
    /// Whether an EventTrigger made it. There may be as many of those as there are clusters.
    is_generated: bool,
    /// Whether it is kept from reconciling, so that its summaries stay as an export has them.
    is_held: bool,
    pub status: ProfileStatus,
    memory: Memory,
}

#[derive(Default)]
pub(crate) struct ProfileStatus {
    pub matching: BTreeSet<ClusterId>,
    /// The clusters that hold a `maxUpdate` slot.
    pub updating: ClusterList,
    /// The clusters that are done with the current round.
    pub updated: ClusterList,
    /// The clusters whose summary cannot be created, and since when.
    pub failed: BTreeMap<ClusterId, Time>,
    last_reported: rollout::RolloutCounts,
}

#[derive(Default)]
pub(crate) struct ClusterList {
    /// The hash of the spec that the list is about, or none between rounds.
    pub hash: Option<Digest>,
    pub clusters: BTreeSet<ClusterId>,
}

/// The sets sort clusters by what is left to do for them, so that a reconcile looks at no others.
#[derive(Default)]
struct Memory {
    schedule: Schedule,
    /// Whether the sets below account for every cluster. If not, the next reconcile scans all candidates.
    is_indexed: bool,
    /// The clusters that have changed since the last reconcile.
    changed: BTreeSet<ClusterId>,
    /// Matching clusters whose summary may need a write.
    stale: BTreeSet<ClusterId>,
    /// Matching clusters that wait for a slot, in the round's random order.
    queued: BTreeSet<rollout::QueuePosition>,
    /// Matching clusters whose summary cannot be written: it is being deleted, or its name is too long.
    blocked: BTreeSet<ClusterId>,
    /// Clusters that no longer match, whose summary has yet to be dealt with.
    departing: BTreeSet<ClusterId>,
    /// Clusters that no longer match, whose summary is being deleted.
    departed: BTreeSet<ClusterId>,
    /// Whether the last reconcile did nothing but find the summaries of departed clusters still there.
    only_awaits_teardowns: bool,
    round_began: Time,
    requirements: Requirements,
    /// For each cluster, how many dependents need this profile there.
    required_by: BTreeMap<ClusterId, u32>,
}

impl Index<ProfileId> for ProfileController {
    type Output = ProfileState;

    fn index(&self, id: ProfileId) -> &ProfileState {
        &self.profiles[id]
    }
}

impl ProfileController {
    pub(super) fn new(strategy: Strategy) -> Self {
        Self {
            profiles: Table::default(),
            candidates: CandidateIndex::new(strategy),
            unnotified_prerequisites: BTreeSet::new(),
        }
    }

    pub fn find(&self, key: &ObjectKey) -> Option<ProfileId> {
        self.profiles.find(key)
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = ProfileId> + use<> {
        self.profiles.ids()
    }

    /// The id of the profile with this key, whether or not there is one yet.
    pub(super) fn intern(&mut self, key: &ObjectKey) -> ProfileId {
        self.profiles.intern(key, |id| ProfileState::new(id, key))
    }

    /// The profiles that can have to do with the cluster, in the order of their ids.
    pub(super) fn candidates_for(&self, cluster: ClusterId) -> Vec<ProfileId> {
        self.candidates.profiles_for(cluster, self.ids())
    }

    pub(super) fn schedule(&self, id: ProfileId) -> Schedule {
        self.profiles[id].memory.schedule
    }

    /// Returns the profile's id, unless the event changes nothing that the controller watches.
    pub(super) fn on_watch_event(
        &mut self,
        runtime: &mut Runtime,
        management: &ManagementCluster,
        key: &ObjectKey,
        stored: Option<&StoredObject>,
    ) -> Option<ProfileId> {
        let id = self.intern(key);
        let state = &mut self.profiles[id];
        let Some(StoredObject {
            resource: Resource::Profile(profile),
            created,
            deleted,
            ..
        }) = stored
        else {
            state.cached = None;
            return Some(id);
        };
        let is_unchanged = state.cached.as_ref().is_some_and(|old| {
            old.digest == profile.digest
                && old.labels == profile.labels
                && old.annotations == profile.annotations
                && state.deleting == deleted.is_some()
        });
        if is_unchanged {
            return None;
        }
        state.cached = Some(profile.clone());
        state.created = *created;
        state.deleting = deleted.is_some();
        state.is_generated = profile.trigger().is_some();
        state.is_held = false;
        state.memory.is_indexed = false;
        state.trigger(runtime);
        if !profile.choice.selector.is_empty() || !profile.spec.set_refs.is_empty() {
            self.candidates.add_fleet_wide(id);
        }
        for named in &profile.choice.named {
            self.candidates
                .add(id, management.cluster_id(runtime, named));
        }
        Some(id)
    }

    /// The summaries that are being deleted on clusters which a changed profile may match.
    pub(super) fn affected_teardowns(
        &self,
        runtime: &Runtime,
        summaries: &Summaries,
        changed: ProfileId,
    ) -> Vec<SummaryId> {
        if !self.profiles[changed].is_generated || self.candidates.is_fleet_wide(changed) {
            return summaries.deleting().iter().copied().collect();
        }
        let clusters = self.candidates.clusters_for(changed, &runtime.clusters);
        clusters
            .into_iter()
            .flat_map(|cluster| summaries.on_cluster(cluster))
            .copied()
            .filter(|id| summaries[*id].is_deleting())
            .collect()
    }

    /// Tells the profiles that matched or now match the cluster that it has changed.
    pub(super) fn on_cluster_event(
        &mut self,
        runtime: &mut Runtime,
        summaries: &Summaries,
        sets: &SetController,
        cluster: ClusterId,
        passes_predicates: bool,
    ) {
        for id in self.candidates_for(cluster) {
            let state = &mut self.profiles[id];
            let Some(profile) = &state.cached else {
                continue;
            };
            let is_concerned = state.status.matching.contains(&cluster)
                || state.matches(profile, &runtime.clusters[cluster], sets);
            if is_concerned || summaries.find(id, cluster).is_some() {
                state.mark_changed(runtime, cluster);
            }
            if is_concerned && passes_predicates {
                state.trigger(runtime);
            }
        }
    }

    pub(super) fn on_selection_changed(&mut self, runtime: &mut Runtime, change: &SelectionChange) {
        if change.clusters.is_empty() {
            return;
        }
        let refers_to_set = |profile: &Profile| {
            let mut names = profile.spec.set_refs.iter();
            names.any(|name| set_key(profile, name) == change.set)
        };
        for id in self.ids() {
            let state = &mut self.profiles[id];
            if state.cached.as_deref().is_some_and(refers_to_set) {
                for (cluster, _) in &change.clusters {
                    state.mark_changed(runtime, *cluster);
                }
                state.trigger(runtime);
            }
        }
    }

    /// A profile's polls look for summaries that are gone, or that are done with their slot.
    pub(super) fn on_summary_event(&mut self, runtime: &mut Runtime, event: SummaryEvent) {
        let state = &mut self.profiles[event.profile];
        let matters = match event.change {
            SummaryChange::Removed => true,
            SummaryChange::ProvisionedChanged => {
                state.status.updating.clusters.contains(&event.cluster)
            }
            _ => false,
        };
        if matters {
            state.mark_changed(runtime, event.cluster);
        }
    }

    pub(super) fn reconcile(
        &mut self,
        runtime: &mut Runtime,
        management: &mut ManagementCluster,
        summaries: &mut Summaries,
        sets: &SetController,
        id: ProfileId,
    ) {
        let state = &mut self.profiles[id];
        runtime.log_reconcile(|| format!("profile {}", state.name));
        state.memory.schedule = Schedule::Idle;
        let profile = match &state.cached {
            Some(profile) if !profile.is_paused() && !state.is_held => profile.clone(),
            _ => return,
        };
        let reconciler = ProfileReconciler {
            profile: &profile,
            state,
            candidates: &mut self.candidates,
            runtime,
            summaries,
            sets,
        };
        let outcome = reconciler.run();
        if outcome != Outcome::Unfinished {
            self.update_prerequisites(runtime, id, &profile);
        }
        let state = &mut self.profiles[id];
        let requeue = match outcome {
            Outcome::Finished => Requeue::No,
            Outcome::Deleting if summaries.of_profile(id).is_empty() => {
                state.cached = None;
                management.finalize(runtime, &profile.key, Writer::Controller);
                Requeue::No
            }
            Outcome::Unfinished | Outcome::Deleting => Requeue::After(POLL_INTERVAL),
        };
        state.memory.schedule = runtime.timers.requeue(requeue, state.timer());
    }

    /// Creates a summary that an export has.
    pub(super) fn import_summary(
        &mut self,
        runtime: &mut Runtime,
        summaries: &mut Summaries,
        id: ProfileId,
        spec: &Arc<Profile>,
        cluster: ClusterId,
    ) -> SummaryId {
        self.candidates.add(id, cluster);
        summaries.create(runtime, self.profiles[id].as_owner(), spec, cluster)
    }

    /// Every profile loses its memory, and is reconciled.
    pub(super) fn restart(&mut self, runtime: &mut Runtime) {
        self.unnotified_prerequisites.clear();
        for id in self.ids() {
            self.profiles[id].memory = Memory::default();
        }
        for id in self.ids() {
            self.rebuild_prerequisites(runtime, id);
            self.profiles[id].trigger(runtime);
        }
    }
}

impl ProfileState {
    fn new(id: ProfileId, key: &ObjectKey) -> Self {
        Self {
            id,
            name: key.path().into(),
            salt: Digest::of(key),
            cached: None,
            created: Time::ZERO,
            deleting: false,
            is_generated: false,
            is_held: false,
            status: ProfileStatus::default(),
            memory: Memory::default(),
        }
    }

    fn as_owner(&self) -> Owner<'_> {
        Owner {
            id: self.id,
            name: &self.name,
            salt: self.salt,
        }
    }

    fn timer(&self) -> KeyedTimer {
        KeyedTimer {
            timer: Timer::ReconcileProfile(self.id),
            salt: self.salt,
        }
    }

    /// Whether the profile matches the cluster: by itself, through a set, or as a prerequisite.
    fn matches(&self, profile: &Profile, cluster: &ClusterEntry, sets: &SetController) -> bool {
        let is_selected_by = |name| sets.selects(&set_key(profile, name), cluster.id());
        !self.deleting
            && (cluster.matches(&profile.choice)
                || profile.spec.set_refs.iter().any(is_selected_by)
                || self.memory.required_by.contains_key(&cluster.id()))
    }

    fn trigger(&mut self, runtime: &mut Runtime) {
        self.memory.only_awaits_teardowns = false;
        let timer = self.timer();
        runtime.timers.trigger(&mut self.memory.schedule, timer);
    }

    /// Has the next reconcile look at `cluster`, without causing a reconcile that Sveltos would not run.
    fn mark_changed(&mut self, runtime: &mut Runtime, cluster: ClusterId) {
        self.memory.changed.insert(cluster);
        let timer = self.timer();
        runtime.timers.wake(&mut self.memory.schedule, timer);
    }
}
