//! Simulated clusters: a discrete-event loop on virtual time.
//!
//! [`Sim`] is the backend. It holds the clusters, and the `World` that they share. A `Cluster` joins an
//! API server with the state of Helm, the workloads, the nodes and the faults. Each of those parts owns
//! its data and checks its own invariants, and only `cluster` makes them act on each other.

mod cluster;
mod faults;
mod jitter;
mod node;
mod queue;
mod releases;
mod rollout;
mod workload;
mod world;

use std::path::PathBuf;

use fleet_twin_charts::Catalog;
use fleet_twin_model::api::SourceRef;
use fleet_twin_model::backend::{Backend, Edit, Report, Timings};
use fleet_twin_model::event::{ClusterId, ClusterRef};
use fleet_twin_model::job::{Job, JobId, JobResult, NextJobs, Operation, Reply};
use fleet_twin_model::prefetch::prefetch;
use fleet_twin_model::{ClusterTopology, Seed, Time};

use self::cluster::Cluster;
use self::queue::Wake;
use self::world::World;

pub struct Sim {
    world: World,
    /// Indexed by cluster id. The management cluster has no entry.
    clusters: Vec<Option<Cluster>>,
    catalog: Catalog,
}

impl Sim {
    pub fn new(seed: Seed, timings: Timings, catalog: Catalog) -> Self {
        Self {
            world: World::new(seed, timings),
            clusters: Vec::new(),
            catalog,
        }
    }

    /// Returns `None` if the operation goes on, and will report its own end.
    fn execute(
        &mut self,
        id: ClusterId,
        job: Option<JobId>,
        operation: Operation,
    ) -> Option<JobResult> {
        let cluster = provisioned(&mut self.clusters, id);
        cluster.execute(&mut self.world, &mut self.catalog, job, operation)
    }

    /// Does what a wake asks for, unless it has been rescheduled or cancelled since.
    #[inline]
    fn handle(&mut self, at: Time, wake: Wake) {
        let cluster = provisioned(&mut self.clusters, wake.cluster());
        let world = &mut self.world;
        match wake {
            Wake::Job(job) => {
                let id = job.id;
                if let Some(result) =
                    cluster.execute(world, &mut self.catalog, Some(id), job.operation)
                {
                    world.finish_job(id, result);
                }
            }
            Wake::Helm(_, operation) if cluster.is_helm_due(operation, at) => {
                cluster.continue_helm(world, operation);
            }
            Wake::Pod {
                workload, serial, ..
            } if let Some(pod) = cluster.due_pod(workload, serial, at) => {
                cluster.advance_pod(world, pod);
            }
            Wake::Evict(_, node) if cluster.is_eviction_due(node, at) => cluster.evict(world, node),
            _ => return,
        }
        cluster.end_satisfied_waits(world);
    }

    /// Whether the wake has been rescheduled or cancelled since it was queued.
    #[inline]
    fn is_stale(&self, at: Time, wake: &Wake) -> bool {
        let Some(cluster) = &self.clusters[wake.cluster().index()] else {
            return true;
        };
        match *wake {
            Wake::Job(_) => false,
            Wake::Helm(_, operation) => !cluster.is_helm_due(operation, at),
            Wake::Pod {
                workload, serial, ..
            } => cluster.due_pod(workload, serial, at).is_none(),
            Wake::Evict(_, node) => !cluster.is_eviction_due(node, at),
        }
    }
}

fn provisioned(clusters: &mut [Option<Cluster>], id: ClusterId) -> &mut Cluster {
    clusters[id.index()]
        .as_mut()
        .expect("a cluster is provisioned when it is registered")
}

impl Backend for Sim {
    fn provision(&mut self, now: Time, handle: &ClusterRef, topology: ClusterTopology) {
        let index = handle.id.index();
        if self.clusters.len() <= index {
            self.clusters.resize_with(index + 1, || None);
        }
        self.world.set_time(now);
        self.world.set_preloading(true);
        let cni = self.catalog.bundled_cni(topology);
        self.clusters[index] = Some(Cluster::new(&mut self.world, handle, topology, cni));
        self.world.set_preloading(false);
    }

    fn preload(&mut self, now: Time, cluster: ClusterId, operation: Operation) -> JobResult {
        self.world.set_time(now);
        self.world.set_preloading(true);
        let result = self.execute(cluster, None, operation);
        self.world.set_preloading(false);
        result.unwrap_or(Ok(Reply::Done))
    }

    fn start(&mut self, now: Time, job: Job) {
        self.world.set_time(now);
        provisioned(&mut self.clusters, job.cluster).start_job(&mut self.world, job);
    }

    fn abandon_jobs(&mut self) {
        self.world.drop_queued_jobs();
        for cluster in self.clusters.iter_mut().flatten() {
            cluster.abandon_helm_operations();
        }
    }

    fn edit(&mut self, now: Time, id: ClusterId, edit: Edit<'_>) -> Result<(), String> {
        self.world.set_time(now);
        provisioned(&mut self.clusters, id).edit(&mut self.world, edit)
    }

    fn map_source(&mut self, source: SourceRef, path: PathBuf) {
        self.catalog.sources_mut().map(source, path);
    }

    fn begin_change(&mut self) {
        self.catalog.begin_change();
    }

    fn next_deadline(&mut self) -> Option<Time> {
        loop {
            let (at, wake) = self.world.next_wake()?;
            if !self.is_stale(at, wake) {
                return Some(at);
            }
            self.world.discard_next_wake();
        }
    }

    fn advance(&mut self, now: Time) {
        self.world.set_time(now);
        while let Some((at, wake)) = self.world.pop_due_wake() {
            self.handle(at, wake);
        }
    }

    fn prefetch(&self, NextJobs { next, then }: NextJobs) {
        if let Some(cluster) = self.clusters.get(then.index()) {
            prefetch(cluster);
        }
        if let Some(Some(cluster)) = self.clusters.get(next.index()) {
            cluster.prefetch();
        }
    }

    fn take_reports(&mut self, reports: &mut Vec<Report>) {
        self.world.take_reports(reports);
    }
}
