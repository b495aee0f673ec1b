//! The engine's inputs and outputs.

use std::cell::RefCell;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use fleet_twin_model::api::{Manifest, ObjectKey, Secrets};
use fleet_twin_model::event::{ClusterId, ClusterRef, Event};
use fleet_twin_model::job::{Job, JobId, JobResult, Operation, Upcoming};
use fleet_twin_model::{Diagnostic, Duration, Name, Settings, Time};
use serde_json::Value;

use crate::Counters;
use crate::controllers::Tasks;
use crate::failure::Failure;
use crate::pass::Pass;
use crate::state::State;
use crate::store::Writer;
use crate::timers::{Schedule, Timer};
use crate::workers::Started;

type RunningPass = Pin<Box<dyn Future<Output = Result<(), Failure>>>>;

/// The Sveltos controllers and the management cluster that they run in.
///
/// A driver repeats these steps, with a time that never goes back:
///
/// 1. Move to the earlier of [`next_deadline`](Self::next_deadline) and the backend's next news,
///    with [`set_time`](Self::set_time).
/// 2. Pass on what the backend has: [`observe`](Self::observe) and [`finish`](Self::finish).
/// 3. Call [`run_timers`](Self::run_timers).
/// 4. Take the events and the jobs, and give the jobs to the backend.
///
/// Objects may be written between rounds.
pub struct Engine {
    state: Rc<RefCell<State>>,
    /// Each worker's pass, suspended at an operation.
    passes: Vec<Option<RunningPass>>,
    tasks: Tasks,
}

impl Engine {
    /// An engine with an empty management cluster, at time 0.
    pub fn new(settings: Settings) -> Self {
        let passes = (0..settings.workers.get()).map(|_| None).collect();
        Self {
            state: Rc::new(RefCell::new(State::new(settings))),
            passes,
            tasks: Tasks::default(),
        }
    }

    /// Creates or updates an object, as `kubectl apply` does.
    pub fn apply(&mut self, manifest: &Arc<Manifest>) -> Result<(), Diagnostic> {
        self.state.borrow_mut().apply(manifest)
    }

    /// Replaces the content of a stored object, as `kubectl edit` does.
    pub fn replace(&mut self, content: Arc<Manifest>) -> Result<(), Diagnostic> {
        self.state.borrow_mut().replace(content, Writer::User)
    }

    /// Deletes an object, without waiting for its finalizers.
    pub fn delete(&mut self, key: &Arc<ObjectKey>) {
        self.state.borrow_mut().delete(key, Writer::User);
    }

    /// The object of a cluster.
    pub fn cluster(&self, id: ClusterId) -> Option<Arc<Manifest>> {
        let state = self.state.borrow();
        state
            .store
            .get(&state.clusters[id].key)
            .map(|stored| stored.object.manifest.clone())
    }

    /// Starts the controllers on the objects written so far, which they see all at once.
    ///
    /// `summaries` are ClusterSummaries from an export. The result is what they say that the
    /// clusters already hold, as operations for the backend to take as done.
    pub fn start(
        &mut self,
        summaries: &[Arc<Manifest>],
    ) -> Result<Vec<(ClusterId, Operation)>, Diagnostic> {
        let mut state = self.state.borrow_mut();
        state.deliver_all();
        state.import(summaries)
    }

    /// Says that the object exists only while the store holds it, even if the input is partial.
    pub fn account_for(&mut self, key: &Arc<ObjectKey>) {
        self.state.borrow_mut().accounted_for.insert(key.clone());
    }

    /// Keeps a profile's exported summaries as they are, although the profile asks for something else,
    /// until it is edited or [`release_profiles`](Self::release_profiles) is called.
    pub fn hold_profile(&mut self, key: &ObjectKey) {
        self.state.borrow_mut().hold_profile(key);
    }

    /// Lets the profiles that are held go on.
    pub fn release_profiles(&mut self) {
        self.state.borrow_mut().release_profiles();
    }

    /// Makes the controllers lose their memory. Results of earlier jobs are dropped from now on.
    pub fn restart(&mut self) {
        self.passes.fill_with(|| None);
        self.tasks.clear();
        self.state.borrow_mut().restart();
    }

    /// Keeps writes to objects of `kind`, or to all, from the controllers for `span`, or until a restart.
    pub fn stale_reads(&mut self, kind: Option<Name>, span: Duration) {
        self.state.borrow_mut().hold_deliveries(kind, span);
    }

    /// Moves the clock.
    #[inline]
    pub fn set_time(&mut self, now: Time) {
        self.state.borrow_mut().now = now;
    }

    /// Says that time will pass up to `until` even if the fleet is settled.
    pub fn expect_time(&mut self, until: Time) {
        let mut state = self.state.borrow_mut();
        state.memory.news.horizon = until.max(state.now);
    }

    /// Takes note of something that the backend saw in a cluster.
    #[inline]
    pub fn observe(&mut self, event: &Event) {
        if let Some(cluster) = &event.cluster
            && (!event.change.is_churn() || self.follows_churn())
        {
            self.state.borrow_mut().observe(cluster.id, &event.change);
        }
    }

    /// Whether it has any use for [churn](fleet_twin_model::event::Change::is_churn). While it has none, a driver may pass
    /// over the instants that hold nothing else, up to the next deadline.
    #[inline]
    pub fn follows_churn(&self) -> bool {
        let state = self.state.borrow();
        state.memory.news.has_failures
            || state.controllers.follow_churn()
            || state.has_background_retries()
    }

    /// Whose jobs come next, if that has changed since the last call.
    #[inline]
    pub fn take_upcoming(&mut self) -> Option<Upcoming> {
        self.state.borrow_mut().workers.upcoming.take()
    }

    /// Gives the agent of a cluster a CloudEvent that was published under `nats_subject`.
    pub fn receive_cloud_event(&mut self, cluster: ClusterId, nats_subject: &str, event: &Value) {
        self.state
            .borrow_mut()
            .receive_cloud_event(cluster, nats_subject, event);
    }

    /// Resumes the pass or the task that waits for this job.
    pub fn finish(&mut self, job: JobId, result: JobResult) {
        match job.worker {
            None => self.tasks.finish(&self.state, job.serial, result),
            Some(worker) if self.state.borrow().workers.awaits(worker, job.serial) => {
                self.state.borrow_mut().result = Some(result);
                self.resume(worker);
            }
            Some(_) => {}
        }
        self.tasks.start_spawned(&self.state);
    }

    /// Fires every timer that is due.
    pub fn run_timers(&mut self) {
        loop {
            let Some((at, timer)) = self.state.borrow_mut().next_due_timer() else {
                return;
            };
            self.fire(at, timer);
        }
    }

    #[inline(never)]
    fn fire(&mut self, at: Time, timer: Timer) {
        let started = self.state.borrow_mut().fire(at, timer);
        for worker in started {
            self.passes[usize::from(worker)] =
                Some(Box::pin(Pass::run(self.state.clone(), worker)));
            self.resume(worker);
        }
        self.tasks.start_spawned(&self.state);
    }

    fn resume(&mut self, worker: u16) {
        let pass = &mut self.passes[usize::from(worker)];
        let poll = pass
            .as_mut()
            .map(|pass| pass.as_mut().poll(&mut Context::from_waker(Waker::noop())));
        if let Some(Poll::Ready(outcome)) = poll {
            *pass = None;
            self.state.borrow_mut().end_pass(worker, outcome);
        }
    }

    /// When the engine next has something to do by itself. None when only parked work is left.
    pub fn next_deadline(&mut self) -> Option<Time> {
        let mut state = self.state.borrow_mut();
        while state
            .timers
            .peek()
            .is_some_and(|(at, timer)| state.is_superseded(at, timer))
        {
            state.timers.discard();
        }
        let timer = state.timers.peek().map(|(at, _)| at);
        if !state.has_background_retries() {
            return timer;
        }
        Time::earlier(
            timer,
            state.next_background_retry().map(|due| due.max(state.now)),
        )
    }

    /// Whether there are new events or jobs.
    #[inline]
    pub fn has_output(&self) -> bool {
        let state = self.state.borrow();
        !(state.events.is_empty() && state.jobs.is_empty())
    }

    /// Moves the new events to the end of `events`.
    #[inline]
    pub fn take_events(&mut self, events: &mut Vec<Event>) {
        events.append(&mut self.state.borrow_mut().events);
    }

    /// Moves the new jobs to the end of `jobs`.
    #[inline]
    pub fn take_jobs(&mut self, jobs: &mut Vec<Job>) {
        jobs.append(&mut self.state.borrow_mut().jobs);
    }

    /// A cluster that has run far more jobs than its profiles explain, since the budget was renewed.
    #[inline]
    pub fn flapping(&self) -> Option<ClusterRef> {
        let state = self.state.borrow();
        state
            .memory
            .news
            .flapping
            .map(|cluster| state.clusters[cluster].handle.clone())
    }

    /// Starts counting jobs anew for [`flapping`](Self::flapping).
    pub fn renew_budget(&mut self) {
        self.state.borrow_mut().renew_budget();
    }

    /// How much work has been done.
    pub fn counters(&self) -> Counters {
        self.state.borrow().counters
    }

    /// Calls `visit` with each object of the management cluster, shaped as Sveltos stores it.
    pub fn export(&self, secrets: Secrets, visit: &mut dyn FnMut(Value)) {
        self.state.borrow().export(secrets, visit);
    }
}

impl State {
    #[inline]
    fn next_due_timer(&mut self) -> Option<(Time, Timer)> {
        if self.has_background_retries() {
            self.resume_background_retries();
        }
        self.timers.pop(self.now)
    }

    fn fire(&mut self, at: Time, timer: Timer) -> Started {
        // A reconcile is over sooner than memory arrives, so each pointer is given the time of two.
        self.prefetch_summaries(|places| self.timers.summary_ahead(2 * places + 1));
        if self.is_superseded(at, timer) {
            return Started::new();
        }
        self.wrote = false;
        self.counters.reconciles += u64::from(matches!(
            timer,
            Timer::Set(_) | Timer::Profile(_) | Timer::Summary(_)
        ));
        match timer {
            Timer::Dispatch => return self.dispatch(),
            Timer::Written(worker) => self.job_written(worker),
            Timer::Deliver => self.deliver(self.now),
            Timer::Notify(id, urgency) => self.trigger_summary(id, urgency),
            Timer::Prerequisites => self.trigger_prerequisites(),
            Timer::Drift => self.collect_drift(),
            Timer::Set(id) => self.reconcile_set(id),
            Timer::Profile(id) => self.reconcile_profile(id),
            Timer::Summary(id) => self.reconcile_summary(id),
            Timer::Controller(wake) => self.wake_controller(wake),
        }
        Started::new()
    }

    /// Whether the timer's object has since been given another time, or is gone.
    #[inline]
    fn is_superseded(&self, at: Time, timer: Timer) -> bool {
        let schedule = match timer {
            Timer::Set(id) => Some(self.sets[id].schedule),
            Timer::Profile(id) => Some(self.profiles[id].memory.schedule),
            Timer::Summary(id) => self
                .summaries
                .get(id)
                .map(|summary| summary.memory.schedule),
            Timer::Written(worker) => return !self.workers.ends_at(worker, at),
            Timer::Deliver => return !self.deliveries.is_next_at(at),
            Timer::Controller(wake) => return !self.controllers.is_due(wake, at),
            _ => return false,
        };
        schedule != Some(Schedule::Due(at))
    }
}
