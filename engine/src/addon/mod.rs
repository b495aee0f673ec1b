//! The add-on controller: it deploys profiles to the clusters that they match.
//!
//! ```text
//! ProfileController  writes a ClusterSummary for each matching cluster
//! SetController      picks the clusters of ClusterSets and Sets
//! SummaryReconciler  compares a summary's hashes, and asks for jobs
//! WorkerPool         runs each job as a Pass
//! ReleaseClaims      decides which summary owns a Helm release
//! DriftDetector      asks for a job when a deployed object changes
//! RetryTracker       knows when a failed job is worth running again
//! ```
//!
//! [`AddonController`] owns these and only routes calls to them. A component that changes a summary
//! leaves a [`SummaryEvent`], which reaches those who watch summaries before the next timer fires.
//!
//! A field called `memory` is what the real controller keeps in RAM, and a restart resets it. The
//! other fields stand for objects in the management cluster.

mod claims;
mod drift;
mod export;
mod import;
mod inputs;
mod other_controllers;
mod pass;
mod prefetch;
mod profile;
mod reconcile;
mod retries;
mod set;
mod summary;
mod throttle;
mod view;
mod workers;

use std::sync::Arc;

use fleet_twin_model::api::{Manifest, ObjectKey, SecretVisibility, Set};
use fleet_twin_model::event::{Change, ClusterId};
use fleet_twin_model::job::{NextJobs, Operation};
use fleet_twin_model::{Diagnostic, Settings, Time};

use self::claims::ReleaseClaims;
use self::drift::DriftDetector;
use self::export::Exporter;
use self::import::Importer;
use self::inputs::InputCache;
pub(crate) use self::other_controllers::OtherControllers;
pub(crate) use self::pass::{Pass, PassContext};
pub(crate) use self::profile::{ProfileController, ProfileId};
use self::reconcile::SummaryReconciler;
use self::retries::RetryTracker;
pub(crate) use self::set::{SelectionChange, SetController, SetId};
pub(crate) use self::summary::{Summaries, SummaryChange, SummaryEvent, SummaryId};
pub(crate) use self::view::{AddonRequest, AddonView};
pub(crate) use self::workers::StartedWorkers;
use self::workers::{FinishedJob, WorkerPool};
use crate::failure::Failure;
use crate::flapping::FlapDetector;
use crate::management::{InformerCache, ManagementCluster, StoredObject, Writer};
use crate::render::RenderCache;
use crate::runtime::{Runtime, Schedule, Urgency};
use crate::scripts::ScriptRunner;

/// What a pass uses from outside the add-on controller.
pub(crate) struct PassServices<'a> {
    pub runtime: &'a mut Runtime,
    pub management: &'a mut ManagementCluster,
    pub render_cache: &'a mut RenderCache,
    pub scripts: &'a mut ScriptRunner,
    pub flapping: &'a mut FlapDetector,
    pub others: &'a mut dyn OtherControllers,
}

pub(crate) struct AddonController {
    profiles: ProfileController,
    sets: SetController,
    summaries: Summaries,
    inputs: InputCache,
    claims: ReleaseClaims,
    workers: WorkerPool,
    drift: DriftDetector,
    retries: RetryTracker,
    /// The clusters at the head of the workers' queue, until the driver takes them.
    upcoming: Option<NextJobs>,
}

/// Watch events and observations.
impl AddonController {
    /// An object has changed that the inputs of some summaries may have been rendered from.
    pub fn on_object_event(&mut self, runtime: &mut Runtime, key: &ObjectKey) {
        for id in self.inputs.invalidate(key) {
            if let Some(summary) = self.summaries.get(id) {
                let cluster = summary.cluster;
                self.summaries.on_inputs_changed(runtime, id);
                self.retries.advance(runtime, &mut self.summaries, cluster);
            }
        }
    }

    /// A cluster's object has changed. `passes_predicates` is false for a change that the profile
    /// and set controllers do not watch.
    pub fn on_cluster_event(
        &mut self,
        runtime: &mut Runtime,
        cluster: ClusterId,
        passes_predicates: bool,
    ) {
        for id in self.summaries.on_cluster(cluster).to_vec() {
            self.summaries.on_inputs_changed(runtime, id);
        }
        self.retries.advance(runtime, &mut self.summaries, cluster);
        self.sets
            .on_cluster_event(runtime, cluster, passes_predicates);
        self.profiles.on_cluster_event(
            runtime,
            &self.summaries,
            &self.sets,
            cluster,
            passes_predicates,
        );
        self.drift.schedule_collection(runtime);
    }

    pub fn on_profile_event(
        &mut self,
        runtime: &mut Runtime,
        management: &ManagementCluster,
        key: &ObjectKey,
        stored: Option<&StoredObject>,
    ) {
        let Some(changed) = self
            .profiles
            .on_watch_event(runtime, management, key, stored)
        else {
            return;
        };
        // A teardown depends on which other profiles match its cluster, so it may now get further.
        for id in self
            .profiles
            .affected_teardowns(runtime, &self.summaries, changed)
        {
            let cluster = self.summaries[id].cluster;
            self.retries.advance(runtime, &mut self.summaries, cluster);
        }
    }

    pub fn on_set_event(
        &mut self,
        runtime: &mut Runtime,
        management: &ManagementCluster,
        key: &ObjectKey,
        set: Option<Arc<Set>>,
    ) {
        self.sets.on_watch_event(runtime, management, key, set);
    }

    /// A backend has seen a change in a managed cluster.
    pub fn observe(&mut self, runtime: &mut Runtime, cluster: ClusterId, change: &Change) {
        if let Change::Resource {
            key,
            object,
            by_hand,
        } = change
        {
            let object = object.as_ref();
            self.drift
                .on_object_changed(runtime, &self.summaries, cluster, key, object, *by_hand);
        }
        self.retries
            .observe(runtime, &mut self.summaries, cluster, change);
    }

    /// Whether changes of pods and nodes can matter to a retry.
    pub fn watches_pods_and_nodes(&self) -> bool {
        self.retries.any_job_has_failed() || self.retries.has_background_retries()
    }

    pub fn on_request(&mut self, runtime: &mut Runtime, request: AddonRequest) {
        let summaries = &mut self.summaries;
        match request {
            AddonRequest::TenantKubeconfigChanged(cluster) => {
                self.retries.advance(runtime, summaries, cluster);
            }
            AddonRequest::ConnectionChanged(cluster) => {
                self.retries.on_outside_change(runtime, summaries, cluster);
            }
        }
    }

    /// Passes on the writes to the management cluster and to summaries since the last call.
    #[inline]
    pub fn propagate_writes(
        &mut self,
        runtime: &mut Runtime,
        management: &mut ManagementCluster,
        others: &mut impl OtherControllers,
    ) {
        propagate_management_writes(
            runtime,
            management,
            &mut self.summaries,
            &mut self.drift,
            &mut self.retries,
        );
        while let Some(event) = self.summaries.pop_event() {
            if let SummaryChange::Created | SummaryChange::SpecChanged | SummaryChange::Removed =
                event.change
            {
                self.retries
                    .advance(runtime, &mut self.summaries, event.cluster);
            }
            self.profiles.on_summary_event(runtime, event);
            others.on_summary_event(runtime, &self.profiles[event.profile].name, event);
        }
    }
}

/// Drift detection and retries watch the management cluster as a deployment target, with no delay.
#[inline]
fn propagate_management_writes(
    runtime: &mut Runtime,
    management: &mut ManagementCluster,
    summaries: &mut Summaries,
    drift: &mut DriftDetector,
    retries: &mut RetryTracker,
) {
    while let Some(write) = management.pop_write() {
        drift.on_object_changed(
            runtime,
            summaries,
            ClusterId::MANAGEMENT,
            &write.key,
            write.object.as_ref(),
            write.writer == Writer::User,
        );
        retries.on_management_write(runtime, summaries);
    }
}

/// Timers.
impl AddonController {
    pub fn is_set_due(&self, id: SetId, at: Time) -> bool {
        self.sets.schedule(id) == Schedule::Due(at)
    }

    pub fn is_profile_due(&self, id: ProfileId, at: Time) -> bool {
        self.profiles.schedule(id) == Schedule::Due(at)
    }

    pub fn is_summary_due(&self, id: SummaryId, at: Time) -> bool {
        let summary = self.summaries.get(id);
        summary.is_some_and(|summary| summary.schedule() == Schedule::Due(at))
    }

    pub fn throttle_ends_at(&self, worker: u16, at: Time) -> bool {
        self.workers.throttle_ends_at(worker, at)
    }

    /// Returns the clusters that the set has selected or dropped.
    pub fn reconcile_set(&mut self, runtime: &mut Runtime, id: SetId) -> SelectionChange {
        let change = self.sets.reconcile(runtime, id);
        self.profiles.on_selection_changed(runtime, &change);
        change
    }

    pub fn reconcile_profile(
        &mut self,
        runtime: &mut Runtime,
        management: &mut ManagementCluster,
        id: ProfileId,
    ) {
        self.profiles
            .reconcile(runtime, management, &mut self.summaries, &self.sets, id);
    }

    pub fn notify_prerequisites(&mut self, runtime: &mut Runtime) {
        self.profiles.notify_prerequisites(runtime);
    }

    pub fn on_summary_watch_event(
        &mut self,
        runtime: &mut Runtime,
        id: SummaryId,
        urgency: Urgency,
    ) {
        self.summaries.trigger(runtime, id, urgency);
    }

    pub fn reconcile_summary(
        &mut self,
        runtime: &mut Runtime,
        cache: &InformerCache,
        render_cache: &mut RenderCache,
        others: &mut dyn OtherControllers,
        id: SummaryId,
    ) {
        let reconciler = SummaryReconciler {
            id,
            runtime,
            cache,
            render_cache,
            others,
            profiles: &self.profiles,
            summaries: &mut self.summaries,
            inputs: &mut self.inputs,
            claims: &mut self.claims,
            workers: &mut self.workers,
            drift: &mut self.drift,
            retries: &mut self.retries,
        };
        reconciler.run();
    }

    pub fn collect_drift(&mut self, runtime: &mut Runtime) {
        self.drift.collect(runtime, &mut self.summaries);
    }

    /// Says that time will pass up to `until` even if the fleet is settled.
    pub fn expect_time(&mut self, until: Time) {
        self.retries.set_horizon(until);
    }

    /// Up to when time passes for another reason than a background retry.
    pub fn horizon(&self) -> Time {
        self.retries.horizon()
    }

    /// When the next background retry runs, if time gets that far.
    pub fn next_background_retry(&self) -> Option<Time> {
        self.retries.next_background_retry()
    }

    #[inline]
    pub fn resume_background_retries(&mut self, runtime: &mut Runtime) {
        self.retries
            .resume_background_retries(runtime, &mut self.summaries);
    }

    /// Starts loading the summaries whose timers fire next.
    #[inline]
    pub fn prefetch_for_timers(&self, runtime: &Runtime) {
        // A reconcile is over sooner than memory arrives, so each pointer is given the time of two.
        prefetch::summaries(
            runtime,
            &self.summaries,
            &self.claims,
            &self.retries,
            |places| runtime.timers.summary_ahead(2 * places + 1),
        );
    }
}

/// Jobs.
impl AddonController {
    /// Gives a job to each idle worker that looks at the queue now. The caller starts their passes.
    pub fn dispatch_jobs(
        &mut self,
        runtime: &mut Runtime,
        flapping: &FlapDetector,
    ) -> StartedWorkers {
        let started = self
            .workers
            .dispatch(runtime, &mut self.summaries, &self.retries);
        self.upcoming = prefetch::summaries(
            runtime,
            &self.summaries,
            &self.claims,
            &self.retries,
            |places| self.workers.queued_summary(places),
        );
        if let Some(upcoming) = self.upcoming {
            flapping.prefetch_row(upcoming.next);
        }
        started
    }

    pub fn take_upcoming(&mut self) -> Option<NextJobs> {
        self.upcoming.take()
    }

    /// Whether the pass of `worker` waits for the backend job with this serial number.
    pub fn awaits(&self, worker: u16, serial: u64) -> bool {
        self.workers.awaits(worker, serial)
    }

    #[inline]
    pub fn pass_context<'a>(&'a mut self, services: PassServices<'a>) -> PassContext<'a> {
        PassContext {
            runtime: services.runtime,
            management: services.management,
            render_cache: services.render_cache,
            scripts: services.scripts,
            flapping: services.flapping,
            others: services.others,
            profiles: &self.profiles,
            summaries: &mut self.summaries,
            inputs: &mut self.inputs,
            claims: &mut self.claims,
            workers: &mut self.workers,
            drift: &mut self.drift,
            retries: &mut self.retries,
        }
    }

    /// A pass is over. Its job ends once the rate limit lets its status writes through.
    pub fn on_pass_ended(
        &mut self,
        runtime: &mut Runtime,
        flapping: &mut FlapDetector,
        worker: u16,
        outcome: Result<(), Failure>,
    ) {
        let summaries = &mut self.summaries;
        if let Some(job) = self.workers.end_pass(runtime, summaries, worker, outcome) {
            self.on_job_finished(runtime, flapping, &job);
        }
    }

    pub fn on_throttle_ended(
        &mut self,
        runtime: &mut Runtime,
        flapping: &mut FlapDetector,
        worker: u16,
    ) {
        let job = self
            .workers
            .end_throttled_job(runtime, &mut self.summaries, worker);
        self.on_job_finished(runtime, flapping, &job);
    }

    fn on_job_finished(
        &mut self,
        runtime: &mut Runtime,
        flapping: &mut FlapDetector,
        job: &FinishedJob,
    ) {
        let summary_count = self.summaries.on_cluster(job.cluster).len();
        flapping.charge_job(runtime, job.cluster, summary_count, self.retries.cost(job));
        self.retries
            .on_job_finished(runtime, &mut self.summaries, job);
        self.summaries.wake(runtime, job.summary);
    }
}

/// Start, restart and export.
impl AddonController {
    pub fn new(settings: &Settings) -> Self {
        Self {
            profiles: ProfileController::new(settings.strategy),
            sets: SetController::default(),
            summaries: Summaries::default(),
            inputs: InputCache::default(),
            claims: ReleaseClaims::default(),
            workers: WorkerPool::new(settings),
            drift: DriftDetector::default(),
            retries: RetryTracker::default(),
            upcoming: None,
        }
    }

    /// Recreates the ClusterSummaries of an export. Returns what they say that the clusters already hold.
    pub fn import(
        &mut self,
        runtime: &mut Runtime,
        management: &mut ManagementCluster,
        render_cache: &mut RenderCache,
        others: &mut impl OtherControllers,
        exported: &[Arc<Manifest>],
    ) -> Result<Vec<(ClusterId, Operation)>, Diagnostic> {
        if exported.is_empty() {
            return Ok(Vec::new());
        }
        let importer = Importer {
            runtime,
            management,
            render_cache,
            others,
            profiles: &mut self.profiles,
            summaries: &mut self.summaries,
            inputs: &mut self.inputs,
            existing: Vec::new(),
        };
        let existing = importer.run(exported)?;
        self.propagate_writes(runtime, management, others);
        self.claims.rebuild(runtime, &self.summaries);
        self.profiles
            .adopt_summaries(runtime, &self.summaries, &self.sets);
        Ok(existing)
    }

    pub fn hold_profile(&mut self, runtime: &Runtime, key: &ObjectKey) {
        self.profiles
            .hold(runtime, &self.summaries, &self.sets, key);
    }

    pub fn release_profiles(&mut self, runtime: &mut Runtime) {
        self.profiles.release_all(runtime);
    }

    /// Loses all memory, and rebuilds it from the objects. The timers have been cleared.
    pub fn restart(&mut self, runtime: &mut Runtime) {
        self.workers.restart(runtime.settings());
        self.upcoming = None;
        self.inputs = InputCache::default();
        self.retries = RetryTracker::default();
        self.summaries.restart(runtime);
        self.claims.rebuild(runtime, &self.summaries);
        self.profiles.restart(runtime);
        self.sets.restart(runtime);
        self.drift.restart(runtime);
    }

    pub fn view(&self) -> AddonView<'_> {
        AddonView {
            profiles: &self.profiles,
            summaries: &self.summaries,
            sets: &self.sets,
            claims: &self.claims,
        }
    }

    pub fn exporter<'a>(&'a self, runtime: &'a Runtime, secrets: SecretVisibility) -> Exporter<'a> {
        Exporter {
            runtime,
            secrets,
            profiles: &self.profiles,
            sets: &self.sets,
            summaries: &self.summaries,
            drift: &self.drift,
        }
    }
}
