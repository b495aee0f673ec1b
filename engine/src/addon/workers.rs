//! The pool of workers that runs deploy and teardown jobs from one first-in, first-out queue.
//!
//! An idle worker looks at the queue once a second, counted from when it last finished.

use std::collections::{BTreeSet, VecDeque};

use fleet_twin_model::api::Feature;
use fleet_twin_model::event::ClusterId;
use fleet_twin_model::job::JobId;
use fleet_twin_model::{Digest, DrawPurpose, Duration, Settings, Time};
use smallvec::SmallVec;

use super::retries::{ClusterVersion, RetryTracker};
use super::summary::{Attempt, Ticket};
use super::throttle::Throttle;
use super::{Summaries, SummaryId};
use crate::failure::Failure;
use crate::runtime::{Runtime, Timer};

const IDLE_PERIOD_MILLIS: u64 = 1000;

/// The workers that have just been given a job.
pub(crate) type StartedWorkers = SmallVec<[u16; 8]>;

/// Each worker is either idle or has an assignment. The summary of an assignment exists, and names
/// that worker as running the feature's job. A dispatch is due whenever a job and a worker both wait.
pub(super) struct WorkerPool {
    /// An entry is void if its summary is gone, or no longer holds its ticket.
    queue: VecDeque<QueuedJob>,
    /// The idle workers, each after the millisecond of every second at which it looks at the queue.
    idle: BTreeSet<(u64, u16)>,
    assignments: Vec<Option<Assignment>>,
    throttle: Throttle,
    is_dispatch_due: bool,
    /// Numbers tickets and backend jobs. It survives a restart, so that no old result matches a new job.
    serial: u64,
}

struct QueuedJob {
    ticket: Ticket,
    summary: SummaryId,
    feature: Feature,
}

#[derive(Clone)]
struct Assignment {
    summary: SummaryId,
    feature: Feature,
    started: ClusterVersion,
    /// The serial number of the backend job whose result the pass waits for.
    awaited_serial: u64,
    /// Set once the pass is over, while its status writes wait for the rate limit.
    throttled: Option<Throttled>,
}

#[derive(Clone)]
struct Throttled {
    until: Time,
    outcome: Result<(), Failure>,
}

pub(super) struct FinishedJob {
    pub summary: SummaryId,
    pub cluster: ClusterId,
    pub started: ClusterVersion,
    pub succeeded: bool,
    /// Whether it failed exactly as the job before it.
    pub is_repeat: bool,
}

impl WorkerPool {
    pub fn new(settings: &Settings) -> Self {
        let count = settings.workers.get();
        let phase = |worker: u16| {
            let seed = settings.seed;
            seed.draw(DrawPurpose::WorkerPhase, Digest::default(), worker.into())
                % IDLE_PERIOD_MILLIS
        };
        Self {
            queue: VecDeque::new(),
            idle: (0..count).map(|worker| (phase(worker), worker)).collect(),
            assignments: vec![None; count.into()],
            throttle: Throttle::new(settings.kube_api_qps),
            is_dispatch_due: false,
            serial: 0,
        }
    }

    pub fn restart(&mut self, settings: &Settings) {
        *self = Self {
            serial: self.serial,
            ..Self::new(settings)
        };
    }

    /// Asks for a job, unless one is wanted already. If one is running, the new one follows it.
    pub fn request_job(
        &mut self,
        runtime: &mut Runtime,
        summaries: &mut Summaries,
        summary: SummaryId,
        feature: Feature,
    ) {
        let work = summaries.work_mut(summary, feature);
        if work.ticket().is_some() {
            return;
        }
        runtime.timers.record_write();
        let ticket = Ticket::MIN.saturating_add(self.serial);
        self.serial += 1;
        work.request(ticket);
        if !work.is_running() {
            self.queue.push_back(QueuedJob {
                ticket,
                summary,
                feature,
            });
            self.schedule_dispatch(runtime);
        }
    }

    /// Sets the timer for the next moment at which an idle worker looks at the queue.
    fn schedule_dispatch(&mut self, runtime: &mut Runtime) {
        if self.is_dispatch_due || self.queue.is_empty() {
            return;
        }
        let now = runtime.now();
        let phase = phase_of(now);
        let later_this_second = self.idle.range((phase + 1, 0)..).next();
        let Some((next_phase, _)) = later_this_second.or(self.idle.first()) else {
            return;
        };
        let wait = (next_phase + IDLE_PERIOD_MILLIS - phase - 1) % IDLE_PERIOD_MILLIS + 1;
        self.is_dispatch_due = true;
        runtime
            .timers
            .push_unkeyed(now + Duration::millis(wait), Timer::DispatchJobs);
    }

    /// Gives a job to each idle worker that looks at this moment, and returns those workers.
    pub fn dispatch(
        &mut self,
        runtime: &mut Runtime,
        summaries: &mut Summaries,
        retries: &RetryTracker,
    ) -> StartedWorkers {
        assert!(self.is_dispatch_due, "one dispatch timer is set at a time");
        self.is_dispatch_due = false;
        let phase = phase_of(runtime.now());
        let mut started = StartedWorkers::new();
        while let Some(&(_, worker)) = self.idle.range((phase, 0)..(phase + 1, 0)).next()
            && let Some(job) = self.queue.pop_front()
        {
            let Some(summary) = summaries.get(job.summary) else {
                continue;
            };
            if summary.work(job.feature).ticket() != Some(job.ticket) {
                continue;
            }
            let previous = self.assignments[usize::from(worker)].replace(Assignment {
                summary: job.summary,
                feature: job.feature,
                started: retries.version(summary.cluster),
                awaited_serial: 0,
                throttled: None,
            });
            assert!(previous.is_none(), "an idle worker has no assignment");
            summaries.work_mut(job.summary, job.feature).start(worker);
            self.idle.remove(&(phase, worker));
            started.push(worker);
        }
        self.schedule_dispatch(runtime);
        started
    }

    /// The summary of the job that stands so many places from the head of the queue.
    pub fn queued_summary(&self, places: usize) -> Option<SummaryId> {
        self.queue.get(places).map(|job| job.summary)
    }

    /// The summary and the feature that a busy worker works on.
    pub fn job_of(&self, worker: u16) -> (SummaryId, Feature) {
        let assignment = self.assignment(worker);
        let assignment = assignment.expect("a pass starts when its worker is given a job");
        (assignment.summary, assignment.feature)
    }

    fn assignment(&self, worker: u16) -> Option<&Assignment> {
        self.assignments[usize::from(worker)].as_ref()
    }

    fn assignment_mut(&mut self, worker: u16) -> &mut Assignment {
        let assignment = self.assignments[usize::from(worker)].as_mut();
        assignment.expect("a pass runs only while its worker has the assignment")
    }

    /// The id for a worker's next backend job. Its pass waits for that job from now on.
    pub fn next_job_id(&mut self, worker: u16) -> JobId {
        self.serial += 1;
        let serial = self.serial;
        self.assignment_mut(worker).awaited_serial = serial;
        JobId {
            worker: Some(worker),
            serial,
        }
    }

    pub fn awaits(&self, worker: u16, serial: u64) -> bool {
        self.assignment(worker)
            .is_some_and(|assignment| assignment.awaited_serial == serial)
    }

    pub fn throttle_ends_at(&self, worker: u16, at: Time) -> bool {
        self.assignment(worker)
            .and_then(|assignment| assignment.throttled.as_ref())
            .is_some_and(|throttled| throttled.until == at)
    }

    /// A pass is over. Returns its job, unless that has to wait for the rate limit.
    pub fn end_pass(
        &mut self,
        runtime: &mut Runtime,
        summaries: &mut Summaries,
        worker: u16,
        outcome: Result<(), Failure>,
    ) -> Option<FinishedJob> {
        let wait = self.throttle.charge(runtime.now());
        if wait == Duration::ZERO {
            return Some(self.finish_job(runtime, summaries, worker, outcome));
        }
        let until = runtime.now() + wait;
        self.assignment_mut(worker).throttled = Some(Throttled { until, outcome });
        runtime
            .timers
            .push_unkeyed(until, Timer::ThrottleEnds(worker));
        None
    }

    pub fn end_throttled_job(
        &mut self,
        runtime: &mut Runtime,
        summaries: &mut Summaries,
        worker: u16,
    ) -> FinishedJob {
        let throttled = self.assignment_mut(worker).throttled.take();
        let throttled =
            throttled.expect("the timer of a job that is no longer throttled is dropped");
        self.finish_job(runtime, summaries, worker, throttled.outcome)
    }

    /// Keeps a job's outcome for the summary's next poll, unless a newer job is already wanted.
    fn finish_job(
        &mut self,
        runtime: &mut Runtime,
        summaries: &mut Summaries,
        worker: u16,
        outcome: Result<(), Failure>,
    ) -> FinishedJob {
        let Assignment {
            summary,
            feature,
            started,
            ..
        } = self.free_worker(runtime.now(), worker);
        let cluster = summaries[summary].cluster;
        let work = summaries.work_mut(summary, feature);
        let finished = FinishedJob {
            summary,
            cluster,
            started,
            succeeded: outcome.is_ok(),
            is_repeat: outcome
                .as_ref()
                .is_err_and(|failure| work.last_failure() == Some(failure)),
        };
        work.finish(worker, Attempt { outcome, started });
        if let Some(ticket) = work.ticket() {
            self.queue.push_back(QueuedJob {
                ticket,
                summary,
                feature,
            });
        }
        self.schedule_dispatch(runtime);
        finished
    }

    /// Ends a summary's jobs without an outcome.
    pub fn cancel_jobs(&mut self, runtime: &mut Runtime, summaries: &mut Summaries, id: SummaryId) {
        for feature in Feature::ALL {
            if let Some(worker) = summaries.work_mut(id, feature).cancel() {
                let assignment = self.free_worker(runtime.now(), worker);
                assert_eq!(assignment.summary, id, "a summary names its own workers");
            }
        }
        self.schedule_dispatch(runtime);
    }

    fn free_worker(&mut self, now: Time, worker: u16) -> Assignment {
        let assignment = self.assignments[usize::from(worker)].take();
        self.idle.insert((phase_of(now), worker));
        debug_assert_eq!(
            self.idle.len() + self.assignments.iter().flatten().count(),
            self.assignments.len(),
            "each worker is either idle or has an assignment"
        );
        assignment.expect("only a busy worker is freed")
    }
}

/// The millisecond within the second.
fn phase_of(time: Time) -> u64 {
    time.as_millis() % IDLE_PERIOD_MILLIS
}
