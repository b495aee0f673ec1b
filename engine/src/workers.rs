//! The pool of workers that runs deploy and teardown jobs from one first-in, first-out queue.
//!
//! An idle worker looks at the queue once a second, counted from when it last finished.

use std::collections::{BTreeSet, VecDeque};
use std::num::NonZeroU64;

use fleet_twin_model::api::Feature;
use fleet_twin_model::event::ClusterId;
use fleet_twin_model::job::{JobId, Upcoming};
use fleet_twin_model::prefetch::prefetch;
use fleet_twin_model::{Digest, Duration, Purpose, Settings, Time};
use smallvec::SmallVec;

use crate::failure::Failure;
use crate::news::REPEATS_PER_JOB;
use crate::state::{State, SummaryId};
use crate::throttle::Throttle;
use crate::timers::Timer;

const IDLE_MILLIS: u64 = 1000;

/// Tells a place in the queue from an earlier one of the same job, which was given up.
type Ticket = NonZeroU64;

/// The workers that have just been given a job.
pub(crate) type Started = SmallVec<[u16; 8]>;

/// The state of one feature of one summary in the pool. Its jobs never overlap.
#[derive(Debug, Default)]
pub(crate) struct Work {
    /// Whether its jobs tear down rather than deploy.
    pub teardown: bool,
    /// A job is wanted. It is in the queue under this ticket, or will be when the running one ends.
    queued: Option<Ticket>,
    running: Option<u16>,
    pub result: Option<Box<Attempt>>,
    pub retry: Option<Box<Retry>>,
}

/// How a job ended, kept until the summary's next poll.
#[derive(Debug)]
pub(crate) struct Attempt {
    pub outcome: Result<(), Failure>,
    pub started: Mark,
}

/// A cluster's counts of news and of writes to workloads at some moment.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Mark {
    pub news: u64,
    pub workload_writes: u64,
}

/// The last failure, and whether trying again is pointless for now.
#[derive(Debug)]
pub(crate) struct Retry {
    pub failure: Failure,
    pub parked: Option<Parked>,
}

/// How long a retry waits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Parked {
    /// While the cluster's count of news is this.
    WhileNewsIs(u64),
    /// Until the next poll, news or not.
    UntilNextPoll,
}

impl Work {
    pub fn is_busy(&self) -> bool {
        self.queued.is_some() || self.running.is_some()
    }

    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    pub fn is_deploying(&self) -> bool {
        self.is_running() && !self.teardown
    }

    pub fn is_parked(&self) -> bool {
        self.retry
            .as_ref()
            .is_some_and(|retry| retry.parked.is_some())
    }

    pub fn expire_parking(&mut self) {
        if let Some(parked) = self.retry.as_mut().and_then(|retry| retry.parked.as_mut()) {
            *parked = Parked::UntilNextPoll;
        }
    }

    /// Drops the deploy job that waits, and turns to teardown unless one is still running.
    pub fn turn_to_teardown(&mut self) {
        if self.is_deploying() {
            self.queued = None;
        } else if !self.teardown {
            *self = Self {
                teardown: true,
                ..Self::default()
            };
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Assignment {
    pub summary: SummaryId,
    pub feature: Feature,
    started: Mark,
    /// The job whose result the pass waits for.
    awaited: u64,
    /// Once the pass is over: until when its writes wait for the rate limit, and its outcome.
    ending: Option<(Time, Result<(), Failure>)>,
}

pub(crate) struct Workers {
    queue: VecDeque<(Ticket, SummaryId, Feature)>,
    /// By the millisecond of each second at which they look.
    idle: BTreeSet<(u64, u16)>,
    busy: Vec<Option<Assignment>>,
    throttle: Throttle,
    dispatch_due: bool,
    pub upcoming: Option<Upcoming>,
    /// Numbers tickets and jobs. It survives a restart, so that no old result matches a new job.
    serial: u64,
}

impl Workers {
    pub fn new(settings: &Settings) -> Self {
        let count = settings.workers.get();
        let phase = |worker| {
            settings
                .seed
                .draw(Purpose::WorkerPhase, Digest::default(), u64::from(worker))
                % IDLE_MILLIS
        };
        let idle = (0..count).map(|worker| (phase(worker), worker)).collect();
        Self {
            queue: VecDeque::new(),
            idle,
            busy: vec![None; count.into()],
            throttle: Throttle::new(settings.kube_api_qps),
            dispatch_due: false,
            upcoming: None,
            serial: 0,
        }
    }

    pub fn restart(&mut self, settings: &Settings) {
        *self = Self {
            serial: self.serial,
            ..Self::new(settings)
        };
    }

    pub fn assignment(&self, worker: u16) -> Option<&Assignment> {
        self.busy[usize::from(worker)].as_ref()
    }

    pub fn ends_at(&self, worker: u16, at: Time) -> bool {
        self.assignment(worker)
            .and_then(|it| it.ending.as_ref())
            .is_some_and(|(end, _)| *end == at)
    }

    pub fn next_job(&mut self, worker: u16) -> JobId {
        self.serial += 1;
        if let Some(assignment) = &mut self.busy[usize::from(worker)] {
            assignment.awaited = self.serial;
        }
        JobId {
            worker: Some(worker),
            serial: self.serial,
        }
    }

    pub fn awaits(&self, worker: u16, serial: u64) -> bool {
        self.assignment(worker)
            .is_some_and(|assignment| assignment.awaited == serial)
    }
}

impl State {
    pub fn queue_job(&mut self, id: SummaryId, feature: Feature) {
        let work = self.summaries[id].work_mut(feature);
        if work.queued.is_some() {
            return;
        }
        self.wrote = true;
        let ticket = Ticket::MIN.saturating_add(self.workers.serial);
        self.workers.serial += 1;
        (work.queued, work.result) = (Some(ticket), None);
        if work.running.is_none() {
            self.workers.queue.push_back((ticket, id, feature));
            self.schedule_dispatch();
        }
    }

    fn schedule_dispatch(&mut self) {
        let Workers {
            queue,
            idle,
            dispatch_due,
            ..
        } = &mut self.workers;
        let phase = self.now.as_millis() % IDLE_MILLIS;
        let next = idle.range((phase + 1, 0)..).next().or(idle.first());
        if let Some((next, _)) = next.filter(|_| !*dispatch_due && !queue.is_empty()) {
            *dispatch_due = true;
            let wait = (next + IDLE_MILLIS - phase - 1) % IDLE_MILLIS + 1;
            self.timers
                .push_shared(self.now + Duration::millis(wait), Timer::Dispatch);
        }
    }

    /// Gives a job to each idle worker that looks at this moment, and returns those workers.
    pub fn dispatch(&mut self) -> Started {
        self.workers.dispatch_due = false;
        let phase = self.now.as_millis() % IDLE_MILLIS;
        let mut started = Started::new();
        while let Some(&(_, worker)) = self.workers.idle.range((phase, 0)..(phase + 1, 0)).next()
            && let Some((ticket, id, feature)) = self.workers.queue.pop_front()
        {
            let Some(summary) = self
                .summaries
                .get_mut(id)
                .filter(|s| s.work(feature).queued == Some(ticket))
            else {
                continue;
            };
            let work = summary.work_mut(feature);
            (work.queued, work.running) = (None, Some(worker));
            let cluster = summary.cluster;
            self.workers.idle.remove(&(phase, worker));
            let assignment = Assignment {
                summary: id,
                feature,
                started: self.mark(cluster),
                awaited: 0,
                ending: None,
            };
            self.workers.busy[usize::from(worker)] = Some(assignment);
            started.push(worker);
        }
        self.workers.upcoming =
            self.prefetch_summaries(|places| Some(self.workers.queue.get(places)?.1));
        self.schedule_dispatch();
        started
    }

    pub fn mark(&self, cluster: ClusterId) -> Mark {
        let news = &self.clusters[cluster].memory.news;
        Mark {
            news: news.count,
            workload_writes: news.workload_writes,
        }
    }

    /// A pass is over. Its job ends once the rate limit lets its writes through.
    pub fn end_pass(&mut self, worker: u16, outcome: Result<(), Failure>) {
        let wait = self.workers.throttle.charge(self.now);
        if wait == Duration::ZERO {
            return self.finish_job(worker, outcome);
        }
        if let Some(assignment) = &mut self.workers.busy[usize::from(worker)] {
            assignment.ending = Some((self.now + wait, outcome));
        }
        self.timers
            .push_shared(self.now + wait, Timer::Written(worker));
    }

    pub fn job_written(&mut self, worker: u16) {
        if let Some((_, outcome)) = self.workers.busy[usize::from(worker)]
            .as_mut()
            .and_then(|it| it.ending.take())
        {
            self.finish_job(worker, outcome);
        }
    }

    /// Keeps a job's outcome for the summary's next poll, unless a newer job is already wanted.
    fn finish_job(&mut self, worker: u16, outcome: Result<(), Failure>) {
        let Some(Assignment {
            summary: id,
            feature,
            started,
            ..
        }) = self.free_worker(worker)
        else {
            return;
        };
        let cluster = self.summaries[id].cluster;
        let work = self.summaries[id].work_mut(feature);
        let succeeded = outcome.is_ok();
        let repeated = work
            .retry
            .as_ref()
            .is_some_and(|retry| outcome.as_ref().err() == Some(&retry.failure));
        work.running = None;
        match work.queued {
            Some(ticket) => self.workers.queue.push_back((ticket, id, feature)),
            None => work.result = Some(Box::new(Attempt { outcome, started })),
        }
        let had_news = self.mark(cluster).news != started.news;
        self.spend_budget(
            cluster,
            if repeated {
                usize::from(had_news)
            } else {
                REPEATS_PER_JOB
            },
        );
        if succeeded {
            self.news(cluster);
        } else {
            self.clusters[cluster].memory.news.has_failures = true;
            self.memory.news.has_failures = true;
        }
        self.wake_summary(id);
        self.schedule_dispatch();
    }

    /// Ends a summary's running jobs without an outcome.
    pub fn cancel_jobs(&mut self, id: SummaryId) {
        for worker in Feature::ALL
            .map(|feature| self.summaries[id].work(feature).running)
            .into_iter()
            .flatten()
        {
            self.free_worker(worker);
        }
        self.schedule_dispatch();
    }

    fn free_worker(&mut self, worker: u16) -> Option<Assignment> {
        let assignment = self.workers.busy[usize::from(worker)].take()?;
        self.workers
            .idle
            .insert((self.now.as_millis() % IDLE_MILLIS, worker));
        Some(assignment)
    }
}

impl State {
    /// Prefetches for a line of summaries. `ahead` gives the one that stands so many places from its head.
    #[inline]
    pub fn prefetch_summaries(
        &self,
        ahead: impl Fn(usize) -> Option<SummaryId>,
    ) -> Option<Upcoming> {
        self.summaries.prefetch_address(ahead(3)?);
        prefetch(self.summaries.get(ahead(2)?)?);
        let then = self.summaries.get(ahead(1)?)?.cluster;
        prefetch(&self.clusters[then]);
        let next = self.summaries.get(ahead(0)?)?.cluster;
        let slot = &self.clusters[next];
        slot.handle.name.prefetch();
        slot.cached.as_deref().map(prefetch);
        prefetch(slot.memory.claims.as_slice());
        Some(Upcoming { next, then })
    }
}
