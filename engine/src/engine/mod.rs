//! The engine's inputs and outputs.

mod components;

use std::cell::RefCell;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use fleet_twin_model::api::{Manifest, ObjectKey, SecretVisibility};
use fleet_twin_model::event::{ClusterId, ClusterRef, Event};
use fleet_twin_model::job::{Job, JobId, JobResult, NextJobs, Operation};
use fleet_twin_model::{Diagnostic, Duration, Name, Settings, Time};
use serde_json::Value;

use self::components::Components;
pub(crate) use self::components::{PassHandle, TaskHandle};
use crate::Counters;
use crate::addon::Pass;
use crate::controllers::Tasks;
use crate::failure::Failure;
use crate::management::Writer;
use crate::runtime::Timer;

type RunningPass = Pin<Box<dyn Future<Output = Result<(), Failure>>>>;

/// The Sveltos controllers and the management cluster that they run in.
///
/// A driver repeats these steps, with a time that never goes back:
///
/// 1. Move to the earlier of [`next_deadline`](Self::next_deadline) and the backend's next deadline,
///    with [`set_time`](Self::set_time).
/// 2. Pass on what the backend has: [`observe`](Self::observe) and [`finish`](Self::finish).
/// 3. Call [`run_timers`](Self::run_timers).
/// 4. Take the events and the jobs, and give the jobs to the backend.
///
/// Objects may be written between rounds.
pub struct Engine {
    components: Rc<RefCell<Components>>,
    /// Each worker's pass, suspended at an operation.
    passes: Vec<Option<RunningPass>>,
    tasks: Tasks,
}

impl Engine {
    /// An engine with an empty management cluster, at time 0.
    pub fn new(settings: Settings) -> Self {
        let components = Rc::new(RefCell::new(Components::new(settings)));
        Self {
            passes: (0..settings.workers.get()).map(|_| None).collect(),
            tasks: Tasks::new(TaskHandle(components.clone())),
            components,
        }
    }

    /// Creates or updates an object, as `kubectl apply` does.
    pub fn apply(&mut self, manifest: &Arc<Manifest>) -> Result<(), Diagnostic> {
        let mut components = self.components.borrow_mut();
        components.write(|management, runtime| management.apply(runtime, manifest, Writer::User))
    }

    /// Replaces the content of a stored object, as `kubectl edit` does.
    pub fn replace(&mut self, content: Arc<Manifest>) -> Result<(), Diagnostic> {
        let mut components = self.components.borrow_mut();
        components.write(|management, runtime| management.replace(runtime, content, Writer::User))
    }

    /// Deletes an object, without waiting for its finalizers.
    pub fn delete(&mut self, key: &Arc<ObjectKey>) {
        let mut components = self.components.borrow_mut();
        components.write(|management, runtime| management.delete(runtime, key, Writer::User));
    }

    /// The object of a cluster.
    pub fn cluster(&self, id: ClusterId) -> Option<Arc<Manifest>> {
        let components = self.components.borrow();
        let stored = components
            .management
            .get(&components.runtime.clusters[id].key)?;
        Some(stored.object.manifest.clone())
    }

    /// Starts the controllers on the objects written so far, which they see all at once.
    ///
    /// `summaries` are ClusterSummaries from an export. The result is what they say that the
    /// clusters already hold, as operations for the backend to take as done.
    pub fn start(
        &mut self,
        summaries: &[Arc<Manifest>],
    ) -> Result<Vec<(ClusterId, Operation)>, Diagnostic> {
        self.components.borrow_mut().start(summaries)
    }

    /// Says that the object exists only while the management cluster holds it, even if the input is partial.
    pub fn account_for(&mut self, key: &Arc<ObjectKey>) {
        self.components.borrow_mut().management.account_for(key);
    }

    /// Keeps a profile's exported summaries as they are, although the profile asks for something else,
    /// until it is edited or [`release_profiles`](Self::release_profiles) is called.
    pub fn hold_profile(&mut self, key: &ObjectKey) {
        let Components { addon, runtime, .. } = &mut *self.components.borrow_mut();
        addon.hold_profile(runtime, key);
    }

    /// Lets the profiles that are held go on.
    pub fn release_profiles(&mut self) {
        let Components { addon, runtime, .. } = &mut *self.components.borrow_mut();
        addon.release_profiles(runtime);
    }

    /// Makes the controllers lose their memory. Results of earlier jobs are dropped from now on.
    pub fn restart(&mut self) {
        self.passes.fill_with(|| None);
        self.tasks.clear();
        self.components.borrow_mut().restart();
    }

    /// Keeps writes to objects of `kind`, or to all, from the controllers for `duration`, or until a restart.
    pub fn stale_reads(&mut self, kind: Option<Name>, duration: Duration) {
        let Components {
            management,
            runtime,
            ..
        } = &mut *self.components.borrow_mut();
        management.watch_mut().hang(runtime, kind, duration);
    }

    /// Moves the clock.
    #[inline]
    pub fn set_time(&mut self, now: Time) {
        self.components.borrow_mut().runtime.timers.set_time(now);
    }

    /// Says that time will pass up to `until` even if the fleet is settled.
    pub fn expect_time(&mut self, until: Time) {
        let Components { addon, runtime, .. } = &mut *self.components.borrow_mut();
        addon.expect_time(until.max(runtime.now()));
    }

    /// Takes note of something that the backend saw in a cluster.
    #[inline]
    pub fn observe(&mut self, event: &Event) {
        if let Some(cluster) = &event.cluster
            && (!event.change.is_pod_or_node_event() || self.watches_pods_and_nodes())
        {
            self.components
                .borrow_mut()
                .observe(cluster.id, &event.change);
        }
    }

    /// Whether any controller has a use for the changes of pods and nodes.
    #[inline]
    fn watches_pods_and_nodes(&self) -> bool {
        let Components {
            addon, controllers, ..
        } = &*self.components.borrow();
        addon.watches_pods_and_nodes()
            || controllers.watches_pods_and_nodes()
            || controllers.next_recurring_work().is_some()
    }

    /// The clusters whose jobs come next, if that has changed since the last call.
    #[inline]
    pub fn take_upcoming(&mut self) -> Option<NextJobs> {
        self.components.borrow_mut().addon.take_upcoming()
    }

    /// Gives the agent of a cluster a CloudEvent that was published under `nats_subject`.
    pub fn receive_cloud_event(&mut self, cluster: ClusterId, nats_subject: &str, event: &Value) {
        self.components
            .borrow_mut()
            .with_controllers(|controllers, context| {
                controllers.on_cloud_event(context, cluster, nats_subject, event);
            });
    }

    /// Resumes the pass or the task that waits for this job.
    pub fn finish(&mut self, job: JobId, result: JobResult) {
        match job.worker {
            None => self.tasks.finish(job.serial, result),
            Some(worker) if self.components.borrow().addon.awaits(worker, job.serial) => {
                self.components.borrow_mut().runtime.jobs.put_result(result);
                self.resume_pass(worker);
            }
            Some(_) => {}
        }
        self.start_spawned_tasks();
    }

    /// Fires every timer that is due.
    #[inline]
    pub fn run_timers(&mut self) {
        loop {
            let Some((at, timer)) = self.components.borrow_mut().next_due_timer() else {
                return;
            };
            self.fire(at, timer);
        }
    }

    #[inline(never)]
    fn fire(&mut self, at: Time, timer: Timer) {
        let started = self.components.borrow_mut().fire(at, timer);
        for worker in started {
            let pass = Pass::run(PassHandle(self.components.clone()), worker);
            self.passes[usize::from(worker)] = Some(Box::pin(pass));
            self.resume_pass(worker);
        }
        self.start_spawned_tasks();
    }

    fn resume_pass(&mut self, worker: u16) {
        let slot = &mut self.passes[usize::from(worker)];
        let pass = slot
            .as_mut()
            .expect("a worker that waits for a job has a pass");
        let poll = pass.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        let mut components = self.components.borrow_mut();
        if let Poll::Ready(outcome) = poll {
            *slot = None;
            components.on_pass_ended(worker, outcome);
        }
        components.propagate_writes();
    }

    fn start_spawned_tasks(&mut self) {
        if self.components.borrow().controllers.has_spawned_tasks() {
            self.tasks.start_spawned();
        }
    }

    /// When the engine next has something to do by itself. That is never if only parked work is left.
    #[inline]
    pub fn next_deadline(&mut self) -> Option<Time> {
        self.components.borrow_mut().next_deadline()
    }

    /// Whether there are new events or jobs.
    #[inline]
    pub fn has_output(&self) -> bool {
        let runtime = &self.components.borrow().runtime;
        !runtime.timeline.is_empty() || !runtime.jobs.is_empty()
    }

    /// Moves the new events to the end of `events`.
    #[inline]
    pub fn take_events(&mut self, events: &mut Vec<Event>) {
        self.components
            .borrow_mut()
            .runtime
            .timeline
            .drain_into(events);
    }

    /// Moves the new jobs to the end of `jobs`.
    #[inline]
    pub fn take_jobs(&mut self, jobs: &mut Vec<Job>) {
        self.components.borrow_mut().runtime.jobs.drain_into(jobs);
    }

    /// A cluster that has run far more jobs than its profiles explain, or that repeats a cycle of
    /// decisions and writes, since the budget was renewed.
    #[inline]
    pub fn flapping(&self) -> Option<ClusterRef> {
        let components = self.components.borrow();
        let cluster = components.flapping.flapping_cluster()?;
        Some(components.runtime.clusters[cluster].reference.clone())
    }

    /// Starts counting anew for [`flapping`](Self::flapping).
    pub fn renew_budget(&mut self) {
        self.components.borrow_mut().flapping.renew_budget();
    }

    /// How much work has been done.
    pub fn counters(&self) -> Counters {
        self.components.borrow().runtime.counters
    }

    /// Calls `visit` with each object of the management cluster, shaped as Sveltos stores it.
    pub fn export(&self, secrets: SecretVisibility, visit: &mut dyn FnMut(Value)) {
        self.components.borrow().export(secrets, visit);
    }
}
