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

use super::site::{Message, News, POLL, Shared, Site};
use super::{Fleet, lock, say};
use crate::interrupt;

/// How long one call of `wait` may take.
const MOMENT: std::time::Duration = std::time::Duration::from_millis(10);
/// How often clusters that are not at rest are looked at again.
const TICK: Duration = Duration::millis(100);
/// How long jobs get to end after the last step. A helm that is killed leaves its release pending.
const LAST_CALL: std::time::Duration = std::time::Duration::from_secs(30);

/// Real clusters as a backend. Dropping it ends its programs, and deletes the clusters that it has created.
pub struct Real {
    jobs: JoinSet<()>,
    sites: Vec<Arc<Site>>,
    /// Dropped after the sites' tasks, and before the folder that they use.
    runtime: Runtime,
    shared: Arc<Shared>,
    inbox: Receiver<Message>,
    queue: VecDeque<Message>,
    /// Each site's name in the run; until it has one, what has been seen of it.
    handles: Vec<Result<ClusterRef, Vec<Change>>>,
    by_id: BTreeMap<ClusterId, usize>,
    reports: Vec<Report>,
    /// Time 0 is when time first has to pass.
    began: Option<Instant>,
    now: Time,
    /// Whether a cluster could not be seen when the run last waited.
    was_blind: bool,
    is_preloaded: bool,
    failure: Option<Diagnostic>,
}

impl Real {
    pub(super) fn new(
        runtime: Runtime,
        shared: Arc<Shared>,
        sites: Vec<Arc<Site>>,
        inbox: Receiver<Message>,
    ) -> Self {
        let handles = sites.iter().map(|_| Err(Vec::new())).collect();
        let (jobs, queue, by_id, reports, began, now, failure) = Default::default();
        let (was_blind, is_preloaded) = (false, false);
        Self {
            jobs,
            sites,
            runtime,
            shared,
            inbox,
            queue,
            handles,
            by_id,
            reports,
            began,
            now,
            was_blind,
            is_preloaded,
            failure,
        }
    }

    fn time_of(&self, instant: Instant) -> Time {
        let passed = self.began.map_or(std::time::Duration::ZERO, |began| {
            instant.saturating_duration_since(began)
        });
        self.now
            .max(Time::ZERO + Duration::millis(passed.as_millis() as u64))
    }

    fn site(&self, cluster: ClusterId) -> Result<Arc<Site>, JobError> {
        self.by_id
            .get(&cluster)
            .map(|index| self.sites[*index].clone())
            .ok_or_else(|| JobError::Unknown(unbound()))
    }

    /// Moves what was sent by `until`, or all, to the reports. To the run it all happens now.
    fn deliver(&mut self, until: Option<Time>) {
        self.queue.extend(self.inbox.try_iter());
        while self
            .queue
            .front()
            .is_some_and(|first| until.is_none_or(|until| self.time_of(first.at) <= until))
            && let Some(Message { site, news, .. }) = self.queue.pop_front()
        {
            match (news, &mut self.handles[site]) {
                (News::Finished(job, result), _) => {
                    self.reports.push(Report::Finished(job, result))
                }
                (News::Saw(change), Ok(handle)) => {
                    self.reports.push(Report::Saw(Event {
                        t: self.now,
                        cluster: Some(handle.clone()),
                        change,
                    }));
                }
                (News::Saw(change), Err(held)) => held.push(change),
            }
        }
    }

    /// Runs something to its end while the run stands still.
    fn block_on(&mut self, work: impl Future<Output = JobResult>) -> JobResult {
        let result = self.runtime.block_on(interrupt::unless_interrupted(work));
        self.deliver(None);
        result.unwrap_or(Ok(Reply::Done))
    }

    fn has_jobs(&mut self) -> bool {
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
        self.sites
            .iter()
            .all(|site| site.seen(|seen| seen.is_at_rest(self.shared.options.patience)))
    }

    /// The first cluster that has been out of sight for at least `limit`.
    fn lost_cluster(&self, limit: std::time::Duration) -> Option<Diagnostic> {
        self.sites.iter().find_map(|site| {
            let (error, _) = site
                .seen(|seen| seen.outage())
                .filter(|(_, lasted)| *lasted >= limit)?;
            let cause = format!("cluster {} cannot be watched: {error}", site.name);
            Some(
                Diagnostic::new(cause)
                    .help("check it with kubectl; --patience says how long to wait for it"),
            )
        })
    }
}

fn unbound() -> Unknown {
    Unknown::new(
        UnknownKind::Unsupported,
        "a cluster that the run did not foresee has no real one",
        "add it to the scenario's `fleet`",
    )
}

impl Backend for Real {
    fn provision(&mut self, now: Time, cluster: &ClusterRef, _: ClusterTopology) {
        self.deliver(Some(now));
        let index = self.sites.iter().position(|site| site.name == cluster.name);
        let held = match index {
            Some(index) => std::mem::replace(&mut self.handles[index], Ok(cluster.clone()))
                .err()
                .unwrap_or_default(),
            None => vec![Change::Unknown {
                scope: UnknownScope::Cluster,
                unknown: unbound(),
            }],
        };
        self.by_id.extend(index.map(|index| (cluster.id, index)));
        let events = held.into_iter().map(|change| Event {
            t: now,
            cluster: Some(cluster.clone()),
            change,
        });
        self.reports.extend(events.map(Report::Saw));
    }

    fn preload(&mut self, _: Time, cluster: ClusterId, operation: Operation) -> JobResult {
        let site = self.site(cluster)?;
        let result = self.block_on(site.preload(operation));
        self.is_preloaded = true;
        self.reports.retain(|report| {
            !matches!(
                report,
                Report::Saw(Event {
                    change: Change::Helm { .. } | Change::Object { .. },
                    ..
                })
            )
        });
        result
    }

    fn start(&mut self, _: Time, job: Job) {
        match self.site(job.cluster) {
            Ok(site) => {
                let work =
                    async move { site.send(News::Finished(job.id, site.run(job.operation).await)) };
                self.jobs.spawn_on(work, self.runtime.handle());
            }
            Err(error) => self.reports.push(Report::Finished(job.id, Err(error))),
        }
    }

    fn abandon_jobs(&mut self) {
        self.runtime.block_on(self.jobs.shutdown());
    }

    fn edit(&mut self, _: Time, cluster: ClusterId, edit: Edit<'_>) -> Result<(), String> {
        let site = self
            .site(cluster)
            .map_err(|_| unbound().cause.to_string())?;
        match self.block_on(site.edit(edit)) {
            Ok(_) => Ok(()),
            Err(JobError::Failed(cause))
                if self.runtime.block_on(site.cluster.version()).is_ok() =>
            {
                Err(cause.to_string())
            }
            Err(JobError::Failed(cause) | JobError::Unknown(Unknown { cause, .. })) => {
                self.failure.get_or_insert(Diagnostic::new(format!(
                    "cluster {} cannot be edited: {cause}",
                    site.name
                )));
                Ok(())
            }
        }
    }

    fn map_source(&mut self, source: SourceRef, path: PathBuf) {
        Arc::make_mut(&mut lock(&self.shared.supplies)).map_source(source, path);
    }

    fn next_deadline(&mut self) -> Option<Time> {
        // In this order, so that a job which has just ended is found in the inbox.
        let is_busy = self.has_jobs() || !self.is_at_rest();
        self.queue.extend(self.inbox.try_iter());
        let first = self.queue.front().map(|first| self.time_of(first.at));
        first.or(is_busy.then(|| self.time_of(Instant::now()) + TICK))
    }

    fn advance(&mut self, now: Time) {
        self.now = now;
        self.deliver(Some(now));
    }

    fn take_reports(&mut self, reports: &mut Vec<Report>) {
        reports.append(&mut self.reports);
    }

    fn wall_clock(&self) -> Option<Time> {
        Some(self.time_of(Instant::now()))
    }

    /// While a cluster is out of sight the run stands still, so that no check is judged on what is stale.
    fn wait(&mut self, until: Time) -> Time {
        let is_blind = self.lost_cluster(std::time::Duration::ZERO).is_some();
        if is_blind || (self.is_preloaded && !self.is_at_rest()) {
            self.was_blind |= is_blind;
            std::thread::sleep(MOMENT);
            return self.now;
        }
        if std::mem::take(&mut self.is_preloaded) | std::mem::take(&mut self.was_blind) {
            self.now = self.time_of(Instant::now()).min(until);
            self.deliver(None);
            return self.now;
        }
        self.began.get_or_insert_with(Instant::now);
        if self.queue.is_empty() && self.time_of(Instant::now()) < until {
            self.queue.extend(self.inbox.recv_timeout(MOMENT));
        }
        let wall = self.time_of(Instant::now());
        self.queue.extend(self.inbox.try_iter());
        self.queue
            .front()
            .map_or(wall, |first| self.time_of(first.at))
            .min(until)
    }

    fn conclude(&mut self) {
        self.failure = self
            .failure
            .take()
            .or(self.lost_cluster(std::time::Duration::ZERO));
        self.sites
            .iter()
            .for_each(|site| site.seen(|seen| seen.conclude()));
        self.deliver(None);
        // No new job is to come of these.
        self.reports
            .retain(|report| matches!(report, Report::Saw(_)));
    }

    fn failure(&mut self) -> Option<Diagnostic> {
        interrupt::check()
            .err()
            .or(self.failure.clone())
            .or_else(|| self.lost_cluster(self.shared.options.patience))
    }
}

impl Drop for Real {
    fn drop(&mut self) {
        let is_left = !matches!(&self.shared.options.fleet, Fleet::Kind(kind) if !kind.keep);
        let began = Instant::now();
        while is_left && self.failure().is_none() && self.has_jobs() && began.elapsed() < LAST_CALL
        {
            std::thread::sleep(POLL);
        }
        self.abandon_jobs();
        for site in self
            .sites
            .iter()
            .filter(|_| is_left && self.shared.options.probe)
        {
            if let Err(error) = self.runtime.block_on(site.remove_probe()) {
                say(&format!(
                    "warning: the probe is left in cluster {}: {error}",
                    site.name
                ));
            }
        }
    }
}
