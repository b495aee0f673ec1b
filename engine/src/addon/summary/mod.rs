//! ClusterSummaries: each is one profile's work on one cluster.
//!
//! The controllers read summaries directly, with no cache in between. Only the watch event of a
//! write is late.

mod object;
mod status;
mod work;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Index;
use std::sync::Arc;

use fleet_twin_model::api::{DeploymentType, Feature, LiveObject, Profile, ReleaseKey, SyncMode};
use fleet_twin_model::event::{
    Change, ClusterId, FeatureStatus, Unknown, UnknownKind, UnknownScope,
};
use fleet_twin_model::prefetch::prefetch;
use fleet_twin_model::{Digest, DrawPurpose, Duration, InputCompleteness, Name};

use self::object::Memory;
pub(crate) use self::object::Summary;
pub(super) use self::status::{
    Dependencies, DeployedObject, ExportedFailure, ObjectReport, Progress, Records, ReleaseEntries,
    ReleaseEntry, ReleaseReport, ReportAction, Status,
};
pub(super) use self::work::{Attempt, Parking, Ticket, Work};
use super::export::cluster_report;
use super::{OtherControllers, ProfileId};
use crate::failure::Failure;
use crate::management::WATCH_LATENCY;
use crate::render::Inputs;
use crate::runtime::{KeyedTimer, Requeue, Runtime, Schedule, Timer, Urgency};
use crate::table::{Id, SideTable, define_id};

/// The time for what the profile controller does before it creates a summary, such as the ClusterConfiguration.
const CREATION_LATENCY: Duration = Duration::millis(30);

define_id!(
    /// Ids are never reused, so a stale one finds nothing rather than another summary.
    SummaryId
);

/// A change of a summary, for the controllers that watch summaries.
#[derive(Debug, Clone, Copy)]
pub(crate) struct SummaryEvent {
    pub profile: ProfileId,
    pub cluster: ClusterId,
    pub change: SummaryChange,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum SummaryChange {
    Created,
    /// It has a new spec or new annotations.
    SpecChanged,
    /// A feature has a new status or message.
    FeatureStatusChanged,
    /// It has begun or ceased to wait, or waits for another reason.
    WaitReasonChanged,
    /// A status update has made it provisioned, or no longer so.
    ProvisionedChanged,
    DeletionStarted,
    Removed,
}

/// Every ClusterSummary. Each is listed under exactly one profile and one cluster, and a profile has
/// at most one for a cluster. `deleting` lists exactly those with a deletion timestamp.
///
/// A summary changes only through these methods, which keep the timeline in step.
#[derive(Default)]
pub(crate) struct Summaries {
    rows: Vec<Option<Box<Summary>>>,
    by_profile: SideTable<ProfileId, ProfileIndex>,
    by_cluster: SideTable<ClusterId, ClusterIndex>,
    deleting: BTreeSet<SummaryId>,
    events: VecDeque<SummaryEvent>,
}

#[derive(Default)]
struct ProfileIndex {
    /// The profile's name on the timeline.
    name: Name,
    summaries: BTreeMap<ClusterId, SummaryId>,
}

#[derive(Default)]
struct ClusterIndex {
    /// The cluster's summaries, in the order of their creation.
    summaries: Vec<SummaryId>,
    /// The parked summaries whose polls read the cluster's other summaries or its retry generation.
    waiting: Vec<SummaryId>,
}

/// The profile that a new summary belongs to.
pub(super) struct Owner<'a> {
    pub id: ProfileId,
    pub name: &'a Name,
    pub salt: Digest,
}

impl Index<SummaryId> for Summaries {
    type Output = Summary;

    fn index(&self, id: SummaryId) -> &Summary {
        self.get(id)
            .expect("removing a summary ends its claims and its passes")
    }
}

/// Reading.
impl Summaries {
    pub fn get(&self, id: SummaryId) -> Option<&Summary> {
        self.rows[id.index()].as_deref()
    }

    /// The summary that a profile has for a cluster.
    pub fn find(&self, profile: ProfileId, cluster: ClusterId) -> Option<SummaryId> {
        self.of_profile(profile).get(&cluster).copied()
    }

    pub fn of_profile(&self, profile: ProfileId) -> &BTreeMap<ClusterId, SummaryId> {
        let index = self.by_profile.get(profile);
        index.map_or(const { &BTreeMap::new() }, |index| &index.summaries)
    }

    /// The cluster's summaries, in the order of their creation.
    pub fn on_cluster(&self, cluster: ClusterId) -> &[SummaryId] {
        let index = self.by_cluster.get(cluster);
        index.map_or(&[], |index| &index.summaries)
    }

    pub(super) fn deleting(&self) -> &BTreeSet<SummaryId> {
        &self.deleting
    }

    /// The name of the summary's profile on the timeline.
    pub(super) fn profile_name(&self, id: SummaryId) -> &Name {
        let index = self.by_profile.get(self[id].profile);
        &index.expect("a summary is listed under its profile").name
    }

    pub(super) fn prefetch_row(&self, cluster: ClusterId) {
        self.by_cluster.prefetch(cluster);
    }

    pub(super) fn prefetch_address(&self, id: SummaryId) {
        prefetch(&self.rows[id.index()]);
    }

    /// Takes the oldest event that has not been taken yet.
    pub(super) fn pop_event(&mut self) -> Option<SummaryEvent> {
        self.events.pop_front()
    }

    fn row_mut(&mut self, id: SummaryId) -> &mut Summary {
        let row = self.rows[id.index()].as_deref_mut();
        row.expect("removing a summary ends its claims and its passes")
    }

    fn push_event(&mut self, id: SummaryId, change: SummaryChange) {
        self.events.push_back(SummaryEvent {
            profile: self[id].profile,
            cluster: self[id].cluster,
            change,
        });
    }

    /// Puts on the timeline the change that `describe` makes of the profile's name.
    fn emit(&self, runtime: &mut Runtime, id: SummaryId, describe: impl FnOnce(Name) -> Change) {
        runtime.emit(self[id].cluster, describe(self.profile_name(id).clone()));
    }
}

/// The life of a summary.
impl Summaries {
    pub(super) fn create(
        &mut self,
        runtime: &mut Runtime,
        owner: Owner<'_>,
        spec: &Arc<Profile>,
        cluster: ClusterId,
    ) -> SummaryId {
        let id = SummaryId::new(self.rows.len() as u32);
        self.rows.push(Some(Box::new(Summary {
            profile: owner.id,
            cluster,
            salt: Digest(owner.salt.0.rotate_left(17) ^ runtime.clusters[cluster].salt.0),
            spec: spec.clone(),
            labels: spec.labels.clone(),
            generation: 1,
            created: runtime.now(),
            deleted: None,
            status: Status::default(),
            memory: Memory::default(),
        })));
        let index = self.by_profile.entry(owner.id);
        if index.summaries.is_empty() {
            index.name = owner.name.clone();
        }
        let previous = index.summaries.insert(cluster, id);
        assert_eq!(previous, None, "a profile has one summary for a cluster");
        self.by_cluster.entry(cluster).summaries.push(id);

        self.emit(runtime, id, |profile| Change::SummaryCreated {
            profile,
            features: spec.spec.features().collect(),
        });
        self.push_event(id, SummaryChange::Created);
        runtime.timers.record_write();
        self.send_watch_event_after(runtime, id, Urgency::Now, CREATION_LATENCY);
        id
    }

    pub(super) fn set_spec(&mut self, runtime: &mut Runtime, id: SummaryId, spec: &Arc<Profile>) {
        let summary = self.row_mut(id);
        let is_new_spec = summary.spec.digest != spec.digest;
        if !is_new_spec && summary.spec.annotations == spec.annotations {
            return;
        }
        let leaves_dry_run = summary.spec.spec.is_dry_run() && !spec.spec.is_dry_run();
        let urgency = if is_new_spec && !summary.is_deleting() {
            Urgency::Now
        } else {
            Urgency::NextPoll
        };
        summary.spec = spec.clone();
        summary.memory.inputs = None;
        summary.generation += u32::from(is_new_spec);

        self.emit(runtime, id, |profile| Change::Spec {
            profile,
            features: spec.spec.features().collect(),
        });
        if leaves_dry_run {
            self.delete_report(runtime, id);
        }
        self.push_event(id, SummaryChange::SpecChanged);
        runtime.timers.record_write();
        self.send_watch_event(runtime, id, urgency);
    }

    /// Starts the summary's deletion, which nothing can take back. Returns false if it had begun already.
    pub(super) fn mark_deleted(&mut self, runtime: &mut Runtime, id: SummaryId) -> bool {
        if !self.deleting.insert(id) {
            return false;
        }
        self.row_mut(id).deleted = Some(runtime.now());
        self.emit(runtime, id, |profile| Change::SummaryDeleting { profile });
        self.push_event(id, SummaryChange::DeletionStarted);
        runtime.timers.record_write();
        self.send_watch_event(runtime, id, Urgency::Now);
        true
    }

    /// Removes a summary whose teardown is over.
    pub(super) fn remove(&mut self, runtime: &mut Runtime, id: SummaryId) {
        self.emit(runtime, id, |profile| Change::SummaryDeleted { profile });
        self.push_event(id, SummaryChange::Removed);

        let summary = self.rows[id.index()].take();
        let summary = summary.expect("a summary is removed once");
        assert!(
            !summary.has_running_job(),
            "a summary's jobs are cancelled before it is removed"
        );
        let was_deleting = self.deleting.remove(&id);
        assert!(was_deleting, "a summary is marked for deletion first");
        let of_profile = &mut self.by_profile.entry(summary.profile).summaries;
        let indexed = of_profile.remove(&summary.cluster);
        assert_eq!(indexed, Some(id), "the profile's index names this summary");
        let on_cluster = &mut self.by_cluster.entry(summary.cluster).summaries;
        let position = on_cluster.iter().position(|other| *other == id);
        on_cluster.remove(position.expect("the cluster's index names this summary"));
    }

    /// Every summary loses its memory, and is reconciled.
    pub(super) fn restart(&mut self, runtime: &mut Runtime) {
        for index in self.by_cluster.values_mut() {
            index.waiting.clear();
        }
        for summary in self.rows.iter_mut().flatten() {
            summary.memory = Memory::default();
        }
        for id in (0..self.rows.len() as u32).map(SummaryId::new) {
            self.trigger(runtime, id, Urgency::Now);
        }
    }
}

/// The status.
impl Summaries {
    /// Edits the part of a status that the timeline follows, and tells whoever waits on it.
    pub(super) fn update_progress(
        &mut self,
        runtime: &mut Runtime,
        id: SummaryId,
        edit: impl FnOnce(&mut Progress),
    ) {
        let summary = self.row_mut(id);
        let before = summary.status.progress.clone();
        let was_provisioned = summary.is_provisioned();
        edit(&mut summary.status.progress);
        if summary.status.progress != before {
            self.on_progress_changed(runtime, id, &before, was_provisioned);
        }
    }

    fn on_progress_changed(
        &mut self,
        runtime: &mut Runtime,
        id: SummaryId,
        before: &Progress,
        was_provisioned: bool,
    ) {
        runtime.timers.record_write();
        if self[id].is_provisioned() != was_provisioned {
            self.wake_waiting(runtime, self[id].cluster);
            self.push_event(id, SummaryChange::ProvisionedChanged);
        }
        for feature in Feature::ALL {
            let shown = self[id].status.progress.shown(feature);
            if let Some((status, stall)) = shown
                && shown != before.shown(feature)
            {
                self.emit(runtime, id, |profile| {
                    Change::summary(profile, feature, status, stall)
                });
                self.push_event(id, SummaryChange::FeatureStatusChanged);
            }
        }
        let reason = self[id].status.progress.wait_reason();
        if reason != before.wait_reason() {
            self.emit(runtime, id, |profile| {
                Change::waiting(profile, reason.as_ref())
            });
            self.push_event(id, SummaryChange::WaitReasonChanged);
        }
    }

    /// Has a summary deploy a feature again because of a conflict. That fails while it is deploying it.
    pub(super) fn request_redeploy(
        &mut self,
        runtime: &mut Runtime,
        id: SummaryId,
        feature: Feature,
    ) -> Result<(), Failure> {
        if self[id].work(feature).is_deploying() {
            return Err(Failure::retriable(
                "profile with conflict is still in progress",
            ));
        }
        if !self[id].is_deleting() {
            self.work_mut(id, feature).take_result();
            self.update_progress(runtime, id, |progress| {
                progress.set(feature, FeatureStatus::Provisioning, None);
            });
            self.send_watch_event(runtime, id, Urgency::NextPoll);
        }
        Ok(())
    }

    /// The summary's `helmReleaseSummaries`, which the timeline does not follow.
    pub(super) fn releases_mut(&mut self, id: SummaryId) -> &mut ReleaseEntries {
        &mut self.row_mut(id).status.releases
    }

    pub(super) fn release_mut(
        &mut self,
        id: SummaryId,
        release: &ReleaseKey,
    ) -> Option<&mut ReleaseEntry> {
        let mut entries = self.releases_mut(id).iter_mut();
        entries.find(|entry| entry.release == *release)
    }

    pub(super) fn records_mut(&mut self, id: SummaryId) -> &mut Records {
        self.row_mut(id).status.records_mut()
    }

    /// Records the raw objects that a feature's job has applied.
    pub(super) fn record_deployed(
        &mut self,
        runtime: &Runtime,
        id: SummaryId,
        feature: Feature,
        applied: &[(DeploymentType, LiveObject)],
    ) {
        if !applied.is_empty() || self[id].status.records().is_some() {
            self.records_mut(id)
                .set_deployed(feature, applied, runtime.now());
        }
    }

    pub(super) fn work_mut(&mut self, id: SummaryId, feature: Feature) -> &mut Work {
        &mut self.row_mut(id).memory.work[feature as usize]
    }

    /// Puts the summary's ClusterReport on the timeline. It exists only under DryRun.
    pub(super) fn emit_report(&self, runtime: &mut Runtime, id: SummaryId) {
        let summary = &self[id];
        let report = cluster_report(summary, &runtime.clusters[summary.cluster]);
        runtime.emit_derived_object(
            ClusterId::MANAGEMENT,
            report,
            summary.spec.spec.is_dry_run(),
        );
    }

    pub(super) fn delete_report(&mut self, runtime: &mut Runtime, id: SummaryId) {
        let records = self.records_mut(id);
        records.release_reports = Vec::new();
        records.object_reports = Default::default();
        let report = cluster_report(&self[id], &runtime.clusters[self[id].cluster]);
        runtime.emit_derived_object(ClusterId::MANAGEMENT, report, false);
    }

    /// Puts on the timeline that what this summary does is not known. Each unknown appears once.
    pub(super) fn report_unknown(
        &mut self,
        runtime: &mut Runtime,
        others: &mut dyn OtherControllers,
        id: SummaryId,
        feature: Option<Feature>,
        unknown: &Unknown,
    ) {
        if !self.row_mut(id).memory.record_unknown(feature, unknown) {
            return;
        }
        let summary = &self[id];
        let profile = self.profile_name(id);
        others.on_summary_unknown(runtime, summary.cluster, profile, unknown);
        // A source that is deployed locally and is not known may hold profiles for any cluster.
        if runtime.settings().completeness == InputCompleteness::Complete
            && feature.is_some_and(|feature| summary.deploys_source_locally(feature))
        {
            let cause = format!(
                "profile {profile} may deploy other profiles, and {}",
                unknown.cause
            );
            runtime.emit_for_fleet(Change::Unknown {
                scope: UnknownScope::Fleet,
                unknown: Unknown::new(UnknownKind::ClusterState, cause, unknown.help.clone()),
            });
        }
        self.emit(runtime, id, |profile| Change::Unknown {
            scope: UnknownScope::Profile { profile, feature },
            unknown: unknown.clone(),
        });
    }
}

/// When a summary is reconciled. While a poll is pending, every trigger but a change of spec waits for it.
impl Summaries {
    /// Sends the watch event for a write to the summary.
    pub(super) fn send_watch_event(
        &mut self,
        runtime: &mut Runtime,
        id: SummaryId,
        urgency: Urgency,
    ) {
        self.send_watch_event_after(runtime, id, urgency, Duration::ZERO);
    }

    fn send_watch_event_after(
        &mut self,
        runtime: &mut Runtime,
        id: SummaryId,
        urgency: Urgency,
        delay: Duration,
    ) {
        self.wake(runtime, id);
        let salt = self[id].salt;
        let now = runtime.now();
        let seed = runtime.settings().seed;
        let latency = seed.between(DrawPurpose::Delivery, salt, now.as_millis(), WATCH_LATENCY);
        let timer = KeyedTimer {
            timer: Timer::SummaryWatchEvent(id, urgency),
            salt: Digest(!salt.0),
        };
        runtime.timers.push(now + delay + latency, timer);
    }

    /// Asks for a reconcile, if the summary still exists.
    pub(super) fn trigger(&mut self, runtime: &mut Runtime, id: SummaryId, urgency: Urgency) {
        let Some(summary) = self.rows[id.index()].as_deref_mut() else {
            return;
        };
        let timer = reconcile_timer(id, summary);
        let schedule = &mut summary.memory.schedule;
        if urgency == Urgency::Now || *schedule == Schedule::Idle {
            runtime.timers.trigger(schedule, timer);
        } else {
            runtime.timers.wake(schedule, timer);
        }
    }

    /// Resumes a parked poll, if the summary still exists.
    pub(super) fn wake(&mut self, runtime: &mut Runtime, id: SummaryId) {
        if let Some(summary) = self.rows[id.index()].as_deref_mut() {
            let timer = reconcile_timer(id, summary);
            runtime.timers.wake(&mut summary.memory.schedule, timer);
        }
    }

    /// Resumes the polls that read the cluster's other summaries or its retry generation.
    pub(super) fn wake_waiting(&mut self, runtime: &mut Runtime, cluster: ClusterId) {
        for id in std::mem::take(&mut self.by_cluster.entry(cluster).waiting) {
            self.wake(runtime, id);
        }
    }

    pub(super) fn keep_inputs(&mut self, id: SummaryId, inputs: Arc<Inputs>) {
        self.row_mut(id).memory.inputs = Some(inputs);
    }

    /// The cluster has changed, or an object that the summary's content was rendered from.
    pub(super) fn on_inputs_changed(&mut self, runtime: &mut Runtime, id: SummaryId) {
        let summary = self.row_mut(id);
        summary.memory.inputs = None;
        if summary.spec.spec.sync_mode != SyncMode::OneTime {
            self.trigger(runtime, id, Urgency::NextPoll);
            return;
        }
        let has_work_left = !summary.is_provisioned() || summary.is_deleting();
        if has_work_left && summary.schedule() == Schedule::Idle {
            let profile = self.profile_name(id);
            runtime.note(format!(
                "{profile} is OneTime, so no change of a cluster or a reference wakes it; a restart of Sveltos does"
            ));
        }
        self.wake(runtime, id);
    }

    pub(super) fn begin_reconcile(&mut self, runtime: &Runtime, id: SummaryId) {
        let schedule = std::mem::take(&mut self.row_mut(id).memory.schedule);
        assert!(
            matches!(schedule, Schedule::Due(due) if due <= runtime.now()),
            "a summary is reconciled only when it is due"
        );
    }

    /// Schedules the next poll, unless the reconcile has removed the summary.
    pub(super) fn end_reconcile(&mut self, runtime: &mut Runtime, id: SummaryId, requeue: Requeue) {
        let Some(summary) = self.rows[id.index()].as_deref_mut() else {
            return;
        };
        summary.memory.schedule = runtime
            .timers
            .requeue(requeue, reconcile_timer(id, summary));
        if matches!(summary.schedule(), Schedule::Parked { .. }) && summary.waits_on_cluster() {
            self.by_cluster.entry(summary.cluster).waiting.push(id);
        }
    }
}

fn reconcile_timer(id: SummaryId, summary: &Summary) -> KeyedTimer {
    KeyedTimer {
        timer: Timer::ReconcileSummary(id),
        salt: summary.salt,
    }
}
