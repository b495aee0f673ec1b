//! Simulated clusters: a discrete-event loop on virtual time.

mod cluster;
mod faults;
mod helm;
mod listing;
mod network;
mod objects;
mod pods;
mod queue;
mod releases;
mod rollout;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use fleet_twin_apiserver::object_store::Pool;
use fleet_twin_charts::Renders;
use fleet_twin_charts::catalog::Catalog;
use fleet_twin_charts::sources::SourceReader;
use fleet_twin_input::scenario::{Scenario, Timings};
use fleet_twin_model::api::{Manifest, SourceRef};
use fleet_twin_model::backend::{Backend, Edit, Report};
use fleet_twin_model::event::{ClusterId, ClusterRef};
use fleet_twin_model::job::{Job, JobError, JobId, JobResult, Operation, Reply, Upcoming};
use fleet_twin_model::prefetch::prefetch;
use fleet_twin_model::{ClusterTopology, Duration, Name, Seed, Time};

use self::cluster::Cluster;
use self::helm::Deployment;
use self::queue::{Queue, Wake};

/// How long a call to an unreachable cluster takes to fail.
const DIAL_TIMEOUT: Duration = Duration::seconds(5);
/// How many reports may pile up while the simulation coasts. They should fit a cache.
const MAX_SKIPPED_POD_EVENTS: usize = 128;

pub struct Sim {
    world: World,
    clusters: Vec<Option<Cluster>>,
    catalog: Catalog,
    sources: SourceReader,
}

/// What every cluster shares: the clock, the queue and the outbox.
struct World {
    now: Time,
    seed: Seed,
    timings: Timings,
    queue: Queue,
    reports: Vec<Report>,
    namespaces: BTreeMap<Name, Arc<Manifest>>,
    node_names: Vec<Name>,
    pool: Pool,
    /// Set while preloading: pods are ready as they are created, and operations go unreported.
    instant: bool,
}

impl World {
    fn finish(&mut self, job: JobId, result: JobResult) {
        self.reports.push(Report::Finished(job, result));
    }
}

impl Sim {
    pub fn new(scenario: &Scenario) -> Self {
        Self::reusing(scenario, &Renders::default())
    }

    /// Clusters that reuse what earlier runs with the same charts and sources have rendered.
    pub fn reusing(scenario: &Scenario, renders: &Renders) -> Self {
        let chart_inputs = scenario.chart_inputs();
        let world = World {
            now: Time::ZERO,
            seed: scenario.settings.seed,
            timings: scenario.timings,
            queue: Queue::default(),
            reports: Vec::new(),
            namespaces: BTreeMap::new(),
            node_names: Vec::new(),
            pool: Pool::default(),
            instant: false,
        };
        Self {
            world,
            clusters: Vec::new(),
            catalog: Catalog::new(&chart_inputs, renders),
            sources: SourceReader::new(&chart_inputs, renders),
        }
    }

    /// Runs an operation that has reached its cluster. None if it goes on, and reports its own end.
    fn execute(
        &mut self,
        id: ClusterId,
        job: Option<JobId>,
        operation: Operation,
    ) -> Option<JobResult> {
        let (cluster, world) = (cluster(&mut self.clusters, id), &mut self.world);
        Some(match operation {
            Operation::ReadSource(request) => self.sources.read(&request).map(Reply::Files),
            Operation::Kustomize(request) => self.sources.build(*request).map(Reply::Files),
            _ if cluster.faults.unreachable => Err(JobError::failed(
                "cluster unreachable: dial tcp: i/o timeout",
            )),
            Operation::Install(request) => {
                return cluster.deploy(
                    world,
                    (&mut self.catalog, &self.sources),
                    job,
                    request,
                    Deployment::Install,
                );
            }
            Operation::Upgrade(request) => {
                return cluster.deploy(
                    world,
                    (&mut self.catalog, &self.sources),
                    job,
                    request,
                    Deployment::Upgrade,
                );
            }
            Operation::ReadRelease(release) => {
                Ok(Reply::Release(cluster.newest(&release).cloned()))
            }
            Operation::Uninstall {
                release,
                keep_history,
                ..
            } => cluster.uninstall(world, &release, keep_history),
            Operation::Test(release) => cluster.test(&release),
            Operation::DropRevision(release) => Ok(cluster.drop_revision(world, &release)),
            Operation::ListRelease(release) => {
                Ok(cluster.objects_where(|object| object.release.as_ref() == Some(&release)))
            }
            Operation::Get(key) => Ok(Reply::Objects(
                cluster.objects.get(&key).cloned().into_iter().collect(),
            )),
            Operation::Apply(request) => cluster.apply(world, *request),
            Operation::ListOwned(kinds) => Ok(cluster.objects_where(|object| {
                object.stamp.is_some() && kinds.contains(&object.manifest.key().kind)
            })),
            Operation::Delete(key) => Ok(cluster.delete(world, &key)),
            Operation::SetOwner(key, stamp) => Ok(cluster.set_owner(world, &key, stamp)),
            Operation::Replace(content) => cluster
                .replace(world, content, objects::Author::Controller)
                .map(|()| Reply::Done)
                .map_err(JobError::failed),
            Operation::List(request) => cluster.list(world, &request),
        })
    }

    /// Whether what the wake was for has since been given another time, or is gone.
    #[inline]
    fn is_stale(&self, at: Time, wake: &Wake) -> bool {
        let Some(cluster) = &self.clusters[wake.cluster().index()] else {
            return true;
        };
        match *wake {
            Wake::Call(_) => false,
            Wake::Helm(_, operation) => !cluster.helm_is_due(operation, at),
            Wake::Pod { workload, pod, .. } => cluster.due_pod(workload, pod, at).is_none(),
            Wake::Evict(_, node) => !cluster.eviction_is_due(node, at),
        }
    }
}

fn cluster(clusters: &mut [Option<Cluster>], id: ClusterId) -> &mut Cluster {
    clusters[id.index()]
        .as_mut()
        .expect("a cluster is provisioned when it is registered")
}

impl Backend for Sim {
    fn provision(&mut self, now: Time, handle: &ClusterRef, shape: ClusterTopology) {
        if self.clusters.len() <= handle.id.index() {
            self.clusters.resize_with(handle.id.index() + 1, || None);
        }
        (self.world.now, self.world.instant) = (now, true);
        let cluster = Cluster::new(
            &mut self.world,
            handle,
            shape,
            self.catalog.bundled_cni(shape),
        );
        self.clusters[handle.id.index()] = Some(cluster);
        self.world.instant = false;
    }

    fn preload(&mut self, now: Time, cluster: ClusterId, operation: Operation) -> JobResult {
        (self.world.now, self.world.instant) = (now, true);
        let result = self.execute(cluster, None, operation);
        self.world.instant = false;
        result.unwrap_or(Ok(Reply::Done))
    }

    fn start(&mut self, now: Time, job: Job) {
        let (cluster, timings) = (cluster(&mut self.clusters, job.cluster), self.world.timings);
        let duration = match job.operation {
            Operation::ReadSource(..) | Operation::Kustomize(_) => timings.api_call,
            _ if cluster.faults.unreachable => DIAL_TIMEOUT,
            // The first half of an install or an upgrade is fetching and rendering the chart.
            Operation::Install(_) | Operation::Upgrade(_) => {
                Duration::millis(timings.helm.as_millis() / 2)
            }
            Operation::Uninstall { .. } | Operation::Test(_) => timings.helm,
            _ => timings.api_call,
        };
        self.world.now = now;
        let at = cluster.after(&self.world, duration);
        self.world.queue.push(at, Wake::Call(Box::new(job)));
    }

    fn abandon_jobs(&mut self) {
        self.world.queue.drop_calls();
        self.clusters
            .iter_mut()
            .flatten()
            .for_each(|cluster| cluster.operations.clear());
    }

    fn edit(&mut self, now: Time, id: ClusterId, edit: Edit<'_>) -> Result<(), String> {
        self.world.now = now;
        let (cluster, world) = (cluster(&mut self.clusters, id), &mut self.world);
        match edit {
            Edit::Apply(manifest) => cluster.apply_by_hand(world, manifest)?,
            Edit::Replace(content) => cluster.replace(world, content, objects::Author::Hand)?,
            Edit::Delete(key) => cluster.remove(world, key, objects::Author::Hand),
            Edit::Inject(fault) => cluster.inject(world, fault),
            Edit::Heal(kind) => cluster.heal(world, kind),
        }
        cluster.review_waits(world);
        Ok(())
    }

    fn map_source(&mut self, source: SourceRef, path: PathBuf) {
        self.sources.map(source, path);
    }

    fn begin_change(&mut self) {
        self.catalog.begin_change();
    }

    fn next_deadline(&mut self) -> Option<Time> {
        loop {
            let (at, wake) = self.world.queue.peek()?;
            if !self.is_stale(at, wake) {
                return Some(at);
            }
            self.world.queue.take_first();
        }
    }

    fn advance(&mut self, now: Time) {
        self.world.now = now;
        while let Some((at, wake)) = self.world.queue.pop(now) {
            let id = wake.cluster();
            let (here, world) = (cluster(&mut self.clusters, id), &mut self.world);
            match wake {
                Wake::Call(job) => {
                    if let Some(result) = self.execute(id, Some(job.id), job.operation) {
                        self.world.finish(job.id, result);
                    }
                }
                Wake::Helm(_, operation) if here.helm_is_due(operation, at) => {
                    here.continue_helm(world, operation)
                }
                Wake::Pod { workload, pod, .. }
                    if let Some(position) = here.due_pod(workload, pod, at) =>
                {
                    here.advance_pod(world, workload as usize, position)
                }
                Wake::Evict(_, node) if here.eviction_is_due(node, at) => here.evict(world, node),
                _ => continue,
            }
            let here = cluster(&mut self.clusters, id);
            if !here.operations.is_empty() {
                here.review_waits(&mut self.world);
            }
        }
    }

    fn skip_pod_events(&mut self, mut now: Time, limit: Time) -> Time {
        let is_churn =
            |report: &Report| matches!(report, Report::Saw(event) if event.change.is_churn());
        loop {
            let earlier = self.world.reports.len();
            self.advance(now);
            if earlier > MAX_SKIPPED_POD_EVENTS
                || !self.world.reports[earlier..].iter().all(is_churn)
            {
                return now;
            }
            match self.next_deadline() {
                Some(next) if next <= limit => now = next,
                _ => return now,
            }
        }
    }

    fn prefetch(&self, Upcoming { next, then }: Upcoming) {
        self.clusters.get(then.index()).map(prefetch);
        self.clusters
            .get(next.index())
            .and_then(Option::as_ref)
            .map(Cluster::prefetch);
    }

    fn take_reports(&mut self, reports: &mut Vec<Report>) {
        if reports.is_empty() {
            std::mem::swap(reports, &mut self.world.reports);
        } else {
            reports.append(&mut self.world.reports);
        }
    }
}
