//! Tells a retry that may now succeed from one that cannot, so that a blocked fleet falls quiet.
//!
//! Each cluster has a *retry generation*, which advances with every change that could make a failing
//! job end otherwise. A job that failed twice alike, with no advance since its second attempt began,
//! is parked until there is one. What a retry itself does over and over (upgrade, time out, roll
//! back) advances the generation only the first time.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use fleet_twin_model::api::{DeploymentType, Feature};
use fleet_twin_model::event::{Change, ClusterId};
use fleet_twin_model::{Digest, Duration, Time};

use super::workers::FinishedJob;
use super::{Summaries, SummaryId};
use crate::failure::Failure;
use crate::flapping::JobCost;
use crate::runtime::Runtime;
use crate::table::SideTable;

/// How long a check that reads the clock is retried before the fleet counts as blocked on it.
const CLOCK_RETRY_LIMIT: Duration = Duration::seconds(3600);
/// A `maxConsecutiveFailures` above this is not played out attempt by attempt.
const MAX_COUNTED_FAILURES: u32 = 1000;

/// How much had changed in a cluster at some moment.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct ClusterVersion {
    pub retry_generation: u64,
    workload_writes: u64,
}

/// A generation only grows, and whenever it does, the summaries that wait on the cluster are woken.
/// All of this is memory, which a restart loses.
#[derive(Default)]
pub(super) struct RetryTracker {
    clusters: SideTable<ClusterId, ClusterRetries>,
    any_job_has_failed: bool,
    /// The clusters with a failing job that also deploys to the management cluster.
    failing_locally: BTreeSet<ClusterId>,
    /// Retries that go on whenever time passes for another reason. Parking them for good would hide
    /// that they replace pods on every attempt, or that time alone may cure them.
    background: BinaryHeap<Reverse<(Time, SummaryId, Feature)>>,
    /// Up to when time passes anyway.
    horizon: Time,
    /// When each job first failed a check that reads the clock.
    first_clock_failures: BTreeMap<(SummaryId, Feature), Time>,
}

#[derive(Default)]
struct ClusterRetries {
    version: ClusterVersion,
    /// Whether any job has failed here. Until one has, observations do not matter.
    has_failed: bool,
    /// The fingerprints of the repeatable changes since the last change that no retry makes.
    repeatable_changes: BTreeSet<Digest>,
}

impl RetryTracker {
    pub fn version(&self, cluster: ClusterId) -> ClusterVersion {
        let retries = self.clusters.get(cluster);
        retries.map(|retries| retries.version).unwrap_or_default()
    }

    pub fn prefetch_row(&self, cluster: ClusterId) {
        self.clusters.prefetch(cluster);
    }

    pub fn any_job_has_failed(&self) -> bool {
        self.any_job_has_failed
    }

    fn has_failed(&self, cluster: ClusterId) -> bool {
        let retries = self.clusters.get(cluster);
        self.any_job_has_failed && retries.is_some_and(|retries| retries.has_failed)
    }

    /// Records a change that no retry makes by itself.
    pub fn advance(
        &mut self,
        runtime: &mut Runtime,
        summaries: &mut Summaries,
        cluster: ClusterId,
    ) {
        self.clusters.entry(cluster).repeatable_changes.clear();
        self.next_generation(runtime, summaries, cluster);
    }

    /// Records a change that a retry may make again and again. It counts once for each fingerprint.
    pub fn advance_once(
        &mut self,
        runtime: &mut Runtime,
        summaries: &mut Summaries,
        cluster: ClusterId,
        fingerprint: impl FnOnce() -> Digest,
    ) {
        let retries = self.clusters.entry(cluster);
        if !retries.has_failed || retries.repeatable_changes.insert(fingerprint()) {
            self.next_generation(runtime, summaries, cluster);
        }
    }

    fn next_generation(
        &mut self,
        runtime: &mut Runtime,
        summaries: &mut Summaries,
        cluster: ClusterId,
    ) {
        self.clusters.entry(cluster).version.retry_generation += 1;
        self.horizon = self.horizon.max(runtime.now());
        summaries.wake_waiting(runtime, cluster);
    }

    pub fn on_management_write(&mut self, runtime: &mut Runtime, summaries: &mut Summaries) {
        for cluster in std::mem::take(&mut self.failing_locally) {
            self.advance(runtime, summaries, cluster);
        }
    }

    /// Something other than Sveltos has changed the cluster, or the way to it.
    pub fn on_outside_change(
        &mut self,
        runtime: &mut Runtime,
        summaries: &mut Summaries,
        cluster: ClusterId,
    ) {
        if self.has_failed(cluster) {
            self.advance(runtime, summaries, cluster);
        }
    }

    /// A backend has seen a change in a managed cluster.
    pub fn observe(
        &mut self,
        runtime: &mut Runtime,
        summaries: &mut Summaries,
        cluster: ClusterId,
        change: &Change,
    ) {
        if self.has_failed(cluster) {
            self.observe_after_failure(runtime, summaries, cluster, change);
        }
    }

    #[inline(never)]
    fn observe_after_failure(
        &mut self,
        runtime: &mut Runtime,
        summaries: &mut Summaries,
        cluster: ClusterId,
        change: &Change,
    ) {
        match change {
            Change::Fault { .. } | Change::Node { .. } | Change::Resource { by_hand: true, .. } => {
                self.advance(runtime, summaries, cluster);
            }
            Change::Workload { .. } => self.clusters.entry(cluster).version.workload_writes += 1,
            _ => {
                if let Some(fingerprint) = fingerprint(change) {
                    self.advance_once(runtime, summaries, cluster, || fingerprint);
                }
            }
        }
    }

    /// How much a job that has just finished counts toward flapping.
    pub fn cost(&self, job: &FinishedJob) -> JobCost {
        if !job.is_repeat {
            JobCost::NewOutcome
        } else if self.version(job.cluster).retry_generation != job.started.retry_generation {
            JobCost::RepeatAfterChange
        } else {
            JobCost::IdleRepeat
        }
    }

    pub fn on_job_finished(
        &mut self,
        runtime: &mut Runtime,
        summaries: &mut Summaries,
        job: &FinishedJob,
    ) {
        if job.succeeded {
            self.advance(runtime, summaries, job.cluster);
        } else {
            self.clusters.entry(job.cluster).has_failed = true;
            self.any_job_has_failed = true;
        }
    }

    /// Remembers the failure of a job that began at `started`. Parks its retry and returns true if
    /// another attempt would only repeat the failure.
    pub fn record_failure(
        &mut self,
        runtime: &mut Runtime,
        summaries: &mut Summaries,
        id: SummaryId,
        feature: Feature,
        failure: &Failure,
        started: ClusterVersion,
    ) -> bool {
        let summary = &summaries[id];
        let spec = &summary.spec.spec;
        let current = self.version(summary.cluster);
        assert!(
            started.retry_generation <= current.retry_generation,
            "a restart, which resets the generations, also drops the results of jobs"
        );
        let mut references = spec.refs(feature).iter();
        if references.any(|entry| entry.deployment_type == DeploymentType::Local) {
            self.failing_locally.insert(summary.cluster);
        }
        let counts_toward_limit = matches!(failure, Failure::Retriable(_))
            && !summary.is_deleting()
            && spec
                .max_consecutive_failures
                .is_some_and(|limit| limit <= MAX_COUNTED_FAILURES);
        let parks = summary.work(feature).last_failure() == Some(failure)
            && current.retry_generation == started.retry_generation
            && !counts_toward_limit;
        if parks && current.workload_writes != started.workload_writes {
            let due = runtime.now() + summary.poll_period(runtime.settings().seed);
            self.background.push(Reverse((due, id, feature)));
            let profile = summaries.profile_name(id);
            runtime.note(format!(
                "{profile} retries for ever, and replaces pods on every attempt"
            ));
        }
        let parked_at = parks.then_some(current.retry_generation);
        summaries
            .work_mut(id, feature)
            .record_failure(failure.clone(), parked_at);
        parks
    }

    /// A job has failed a check that reads the clock, so the mere passing of time may cure it. For an
    /// hour from the first such failure its retries are not parked. After that they run in the background.
    pub fn on_clock_dependent_failure(
        &mut self,
        runtime: &mut Runtime,
        summaries: &mut Summaries,
        id: SummaryId,
        feature: Feature,
    ) {
        let now = runtime.now();
        let first = *self
            .first_clock_failures
            .entry((id, feature))
            .or_insert(now);
        if now - first < CLOCK_RETRY_LIMIT {
            let cluster = summaries[id].cluster;
            self.clusters.entry(cluster).version.retry_generation += 1;
            summaries.wake_waiting(runtime, cluster);
        } else {
            let due = now + CLOCK_RETRY_LIMIT;
            self.background.push(Reverse((due, id, feature)));
        }
    }

    pub fn horizon(&self) -> Time {
        self.horizon
    }

    pub fn set_horizon(&mut self, horizon: Time) {
        self.horizon = horizon;
    }

    pub fn has_background_retries(&self) -> bool {
        !self.background.is_empty()
    }

    /// When the next background retry runs, if time gets that far.
    pub fn next_background_retry(&self) -> Option<Time> {
        let Reverse((due, ..)) = self.background.peek()?;
        (*due <= self.horizon).then_some(*due)
    }

    #[inline]
    pub fn resume_background_retries(&mut self, runtime: &mut Runtime, summaries: &mut Summaries) {
        while self
            .next_background_retry()
            .is_some_and(|due| due <= runtime.now())
            && let Some(Reverse((_, id, feature))) = self.background.pop()
        {
            if summaries.get(id).is_some() {
                summaries.work_mut(id, feature).expire_parking();
                summaries.wake(runtime, id);
            }
        }
    }
}

/// Identifies a change that a retry can cause, so that its repetition is recognized.
fn fingerprint(change: &Change) -> Option<Digest> {
    match change {
        Change::Resource { key, object, .. } => {
            let object = object.as_ref();
            let content = object.map(|object| (object.manifest.digest(), &object.owner));
            Some(Digest::of(&(key, content)))
        }
        Change::Release { release, newest } => {
            let newest = newest.as_ref();
            let revision = newest.map(|new| (&new.version, new.status, new.values.digest()));
            Some(Digest::of(&(release, revision)))
        }
        Change::Pod(pod) => Some(Digest::of(&(&pod.of, pod.status, pod.pod_counts_digest))),
        _ => None,
    }
}
