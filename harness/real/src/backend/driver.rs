//! The run loop's side of the real clusters: the wall clock, the inbox, and the jobs under way.
//!
//! A message carries the time at which it was sent. A run that has fallen behind catches up in that order, so its
//! times are the true ones.

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::Instant;

use fleet_twin_model::api::SourceRef;
use fleet_twin_model::backend::{Backend, Edit, Report};
use fleet_twin_model::event::{
    Change, ClusterId, ClusterRef, Event, Unknown, UnknownKind, UnknownScope,
};
use fleet_twin_model::job::{Job, JobError, JobResult, Operation, Reply};
use fleet_twin_model::{ClusterTopology, Diagnostic, Duration, Time};
use tokio::runtime::Runtime;
use tokio::task::JoinSet;

use super::connection::{ClusterConnection, Message, POLL_INTERVAL, Payload, Shared};
use super::{ClusterSource, lock, print_progress};
use crate::interrupt;

/// How long one call of `wait` may take.
const MAX_WAIT: std::time::Duration = std::time::Duration::from_millis(10);
/// How often clusters that are not at rest are looked at again.
const RECHECK_INTERVAL: Duration = Duration::millis(100);
/// How long jobs get to end after the last step. A helm that is killed leaves its release pending.
const GRACE_PERIOD: std::time::Duration = std::time::Duration::from_secs(30);

/// Real clusters as a backend. Dropping it ends its programs, and deletes the clusters that it has created.
pub struct RealBackend {
    jobs: JoinSet<()>,
    connections: Vec<Arc<ClusterConnection>>,
    /// The order of the fields drops the runtime after the jobs, and before the folder that its tasks use.
    runtime: Runtime,
    shared: Arc<Shared>,
    inbox: Receiver<Message>,
    /// The messages that are received and not yet delivered, oldest first.
    queue: VecDeque<Message>,
    /// These are in the order of `connections`.
    registrations: Vec<Registration>,
    index_by_id: BTreeMap<ClusterId, usize>,
    reports: Vec<Report>,
    /// The instant of time 0, which is when time first has to pass.
    began: Option<Instant>,
    now: Time,
    /// Whether a cluster could not be watched when the run last waited.
    was_unreachable: bool,
    /// Whether an export's releases were installed, and their pods may still be starting.
    is_preloading: bool,
    failure: Option<Diagnostic>,
}

/// Whether the run knows a connection's cluster yet.
enum Registration {
    /// The changes in the cluster wait here until it is registered.
    Pending(Vec<Change>),
    Registered(ClusterRef),
}

impl RealBackend {
    pub(super) fn new(
        runtime: Runtime,
        shared: Arc<Shared>,
        connections: Vec<Arc<ClusterConnection>>,
        inbox: Receiver<Message>,
    ) -> Self {
        let registrations = connections
            .iter()
            .map(|_| Registration::Pending(Vec::new()))
            .collect();
        Self {
            jobs: JoinSet::new(),
            connections,
            runtime,
            shared,
            inbox,
            queue: VecDeque::new(),
            registrations,
            index_by_id: BTreeMap::new(),
            reports: Vec::new(),
            began: None,
            now: Time::ZERO,
            was_unreachable: false,
            is_preloading: false,
            failure: None,
        }
    }

    /// The run's time at `instant`, but no earlier than the time that the run has reached.
    fn time_of(&self, instant: Instant) -> Time {
        let Some(began) = self.began else {
            return self.now;
        };
        let elapsed = instant.saturating_duration_since(began);
        self.now
            .max(Time::ZERO + Duration::millis(elapsed.as_millis() as u64))
    }

    fn wall_time(&self) -> Time {
        self.time_of(Instant::now())
    }

    fn next_message_time(&mut self) -> Option<Time> {
        self.queue.extend(self.inbox.try_iter());
        let first = self.queue.front()?;
        Some(self.time_of(first.sent_at))
    }

    fn connection(&self, cluster: ClusterId) -> Result<Arc<ClusterConnection>, JobError> {
        match self.index_by_id.get(&cluster) {
            Some(index) => Ok(self.connections[*index].clone()),
            None => Err(JobError::Unknown(unbound_cluster())),
        }
    }

    /// Moves the messages that were sent by `until` to the reports. To the run, they all happen now.
    fn deliver_until(&mut self, until: Time) {
        self.queue.extend(self.inbox.try_iter());
        while let Some(first) = self.queue.front()
            && self.time_of(first.sent_at) <= until
        {
            let message = self.queue.pop_front().expect("the queue has a front");
            self.deliver(message);
        }
    }

    fn deliver_all(&mut self) {
        self.deliver_until(Time::NEVER);
    }

    fn deliver(&mut self, message: Message) {
        let change = match message.payload {
            Payload::JobFinished(job, result) => {
                return self.reports.push(Report::Finished(job, result));
            }
            Payload::Change(change) => change,
        };
        match &mut self.registrations[message.connection] {
            Registration::Pending(changes) => changes.push(change),
            Registration::Registered(cluster) => self.reports.push(Report::Observed(Event {
                t: self.now,
                cluster: Some(cluster.clone()),
                change,
            })),
        }
    }

    /// Runs something to its end while the run stands still. An interrupt is left for `failure` to report.
    fn block_on(&mut self, work: impl Future<Output = JobResult>) -> JobResult {
        let result = self.runtime.block_on(interrupt::unless_interrupted(work));
        self.deliver_all();
        result.unwrap_or(Ok(Reply::Done))
    }

    fn has_running_jobs(&mut self) -> bool {
        while let Some(ended) = self.jobs.try_join_next() {
            if ended.is_err_and(|error| error.is_panic()) {
                self.failure.get_or_insert(
                    Diagnostic::new("a job broke down").help("this is a bug in fleet-twin"),
                );
            }
        }
        !self.jobs.is_empty()
    }

    fn is_at_rest(&self) -> bool {
        self.connections
            .iter()
            .all(|connection| connection.is_at_rest())
    }

    /// The error of the first cluster whose watches have been failing for at least `limit`.
    fn unreachable_cluster(&self, limit: std::time::Duration) -> Option<Diagnostic> {
        for connection in &self.connections {
            let outage = connection.with_observer(|observer| observer.cache.outage());
            if let Some((error, lasted)) = outage
                && lasted >= limit
            {
                let cause = format!("cluster {} cannot be watched: {error}", connection.name);
                let help = "check it with kubectl; --patience says how long to wait for it";
                return Some(Diagnostic::new(cause).help(help));
            }
        }
        None
    }

    fn wait_for_running_jobs(&mut self) {
        let began = Instant::now();
        while self.failure().is_none() && self.has_running_jobs() && began.elapsed() < GRACE_PERIOD
        {
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    fn remove_probes(&self) {
        for connection in &self.connections {
            if let Err(error) = self.runtime.block_on(connection.remove_probe()) {
                print_progress(&format!(
                    "warning: the probe is left in cluster {}: {error}",
                    connection.name
                ));
            }
        }
    }
}

fn unbound_cluster() -> Unknown {
    Unknown::new(
        UnknownKind::Unsupported,
        "a cluster that the run did not foresee has no real one",
        "add it to the scenario's `fleet`",
    )
}

impl Backend for RealBackend {
    fn provision(&mut self, now: Time, cluster: &ClusterRef, _: ClusterTopology) {
        self.deliver_until(now);
        let index = self
            .connections
            .iter()
            .position(|connection| connection.name == cluster.name);
        let changes = match index {
            Some(index) => {
                self.index_by_id.insert(cluster.id, index);
                let registered = Registration::Registered(cluster.clone());
                match std::mem::replace(&mut self.registrations[index], registered) {
                    Registration::Pending(changes) => changes,
                    Registration::Registered(_) => Vec::new(),
                }
            }
            None => vec![Change::Unknown {
                scope: UnknownScope::Cluster,
                unknown: unbound_cluster(),
            }],
        };
        for change in changes {
            self.reports.push(Report::Observed(Event {
                t: now,
                cluster: Some(cluster.clone()),
                change,
            }));
        }
    }

    fn preload(&mut self, _: Time, cluster: ClusterId, operation: Operation) -> JobResult {
        let connection = self.connection(cluster)?;
        let result = self.block_on(connection.preload(operation));
        self.is_preloading = true;
        // The timeline is to show the result of the operation, and not the operation itself.
        self.reports.retain(|report| {
            !matches!(
                report,
                Report::Observed(Event {
                    change: Change::Helm { .. } | Change::Object { .. },
                    ..
                })
            )
        });
        result
    }

    fn start(&mut self, _: Time, job: Job) {
        match self.connection(job.cluster) {
            Ok(connection) => {
                let work = async move {
                    let result = connection.run(job.operation).await;
                    connection.send(Payload::JobFinished(job.id, result));
                };
                self.jobs.spawn_on(work, self.runtime.handle());
            }
            Err(error) => self.reports.push(Report::Finished(job.id, Err(error))),
        }
    }

    fn abandon_jobs(&mut self) {
        self.runtime.block_on(self.jobs.shutdown());
    }

    fn edit(&mut self, _: Time, cluster: ClusterId, edit: Edit<'_>) -> Result<(), String> {
        let connection = self
            .connection(cluster)
            .map_err(|_| unbound_cluster().cause.to_string())?;
        match self.block_on(connection.edit(edit)) {
            Ok(_) => Ok(()),
            // If the API server answers, the failure is a refusal, and so the fault of the step.
            Err(JobError::Failed(cause))
                if self.runtime.block_on(connection.cluster.version()).is_ok() =>
            {
                Err(cause.to_string())
            }
            Err(JobError::Failed(cause) | JobError::Unknown(Unknown { cause, .. })) => {
                let cause = format!("cluster {} cannot be edited: {cause}", connection.name);
                self.failure.get_or_insert(Diagnostic::new(cause));
                Ok(())
            }
        }
    }

    fn map_source(&mut self, source: SourceRef, path: PathBuf) {
        Arc::make_mut(&mut lock(&self.shared.local_charts)).map_source(source, path);
    }

    fn next_deadline(&mut self) -> Option<Time> {
        // The jobs are looked at first, so that the result of one that has just ended is found in the inbox.
        let is_busy = self.has_running_jobs() || !self.is_at_rest();
        self.next_message_time()
            .or(is_busy.then(|| self.wall_time() + RECHECK_INTERVAL))
    }

    fn advance(&mut self, now: Time) {
        self.now = now;
        self.deliver_until(now);
    }

    fn take_reports(&mut self, reports: &mut Vec<Report>) {
        reports.append(&mut self.reports);
    }

    fn wall_clock(&self) -> Option<Time> {
        Some(self.wall_time())
    }

    /// While a cluster cannot be watched the run stands still, so that no check is judged on a stale view.
    /// It does so too until the pods of an export have started.
    fn wait(&mut self, until: Time) -> Time {
        let is_unreachable = self
            .unreachable_cluster(std::time::Duration::ZERO)
            .is_some();
        if is_unreachable || (self.is_preloading && !self.is_at_rest()) {
            self.was_unreachable |= is_unreachable;
            std::thread::sleep(MAX_WAIT);
            return self.now;
        }
        if self.is_preloading || self.was_unreachable {
            self.is_preloading = false;
            self.was_unreachable = false;
            self.now = self.wall_time().min(until);
            self.deliver_all();
            return self.now;
        }
        self.began.get_or_insert_with(Instant::now);
        if self.queue.is_empty() && self.wall_time() < until {
            self.queue.extend(self.inbox.recv_timeout(MAX_WAIT));
        }
        // The clock is read first, so that no message from before that time can be missed.
        let wall_time = self.wall_time();
        self.next_message_time().unwrap_or(wall_time).min(until)
    }

    fn conclude(&mut self) {
        if self.failure.is_none() {
            self.failure = self.unreachable_cluster(std::time::Duration::ZERO);
        }
        for connection in &self.connections {
            connection.with_observer(|observer| observer.conclude());
        }
        self.deliver_all();
        // The results of jobs are dropped, so that the engine starts no more.
        self.reports
            .retain(|report| matches!(report, Report::Observed(_)));
    }

    fn failure(&mut self) -> Option<Diagnostic> {
        interrupt::check()
            .err()
            .or(self.failure.clone())
            .or_else(|| self.unreachable_cluster(self.shared.options.patience))
    }
}

impl Drop for RealBackend {
    fn drop(&mut self) {
        let clusters_remain = match &self.shared.options.source {
            ClusterSource::Kind(options) => options.keep,
            ClusterSource::Existing { .. } => true,
        };
        if clusters_remain {
            self.wait_for_running_jobs();
        }
        self.abandon_jobs();
        if clusters_remain && self.shared.options.probe {
            self.remove_probes();
        }
    }
}
