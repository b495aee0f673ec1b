//! One simulated cluster. This module routes jobs and edits, and each child module plays one actor in
//! the cluster.

mod faults;
mod helm;
mod listing;
mod objects;
mod pods;

use fleet_twin_apiserver::{ApiServer, Namespaces};
use fleet_twin_charts::{BundledCni, Catalog};
use fleet_twin_model::backend::Edit;
use fleet_twin_model::event::{Change, ClusterRef};
use fleet_twin_model::job::{Job, JobError, JobId, JobResult, Operation, Reply};
use fleet_twin_model::prefetch::prefetch;
use fleet_twin_model::{ClusterTopology, Digest, Duration, Time};

use self::helm::{HelmOperation, HelmVerb};
use self::objects::Author;
use crate::faults::Faults;
use crate::jitter::Jitter;
use crate::node::Node;
use crate::queue::Wake;
use crate::releases::Releases;
use crate::workload::Workload;
use crate::world::World;

/// How long a call to an unreachable cluster takes to fail.
const DIAL_TIMEOUT: Duration = Duration::seconds(5);

pub(crate) struct Cluster {
    handle: ClusterRef,
    /// Keys the cluster's random draws.
    name_digest: Digest,
    jitter: Jitter,
    topology: ClusterTopology,
    api: ApiServer,
    releases: Releases,
    /// The installs and upgrades that are under way.
    helm_operations: Vec<HelmOperation>,
    /// A deleted workload stays in this list, so that the indexes in queued wakes stay valid.
    workloads: Vec<Workload>,
    nodes: Box<[Node]>,
    faults: Faults,
}

impl Cluster {
    pub fn new(
        world: &mut World,
        handle: &ClusterRef,
        topology: ClusterTopology,
        cni: Option<BundledCni>,
    ) -> Self {
        let name_digest = Digest::of(&handle.name);
        world.name_nodes(topology.nodes);
        let mut cluster = Self {
            handle: handle.clone(),
            name_digest,
            jitter: Jitter::new(world.seed(), name_digest),
            topology,
            api: ApiServer::new(Namespaces::MustBeCreated),
            releases: Releases::default(),
            helm_operations: Vec::new(),
            workloads: Vec::new(),
            nodes: (0..topology.nodes).map(|_| Node::default()).collect(),
            faults: Faults::default(),
        };
        if let Some(cni) = cni {
            cluster.install_bundled_cni(world, &cni);
        }
        cluster.refresh_nodes(world);
        cluster
    }

    /// Schedules the job's arrival in the cluster.
    pub fn start_job(&mut self, world: &mut World, job: Job) {
        let timings = world.timings();
        let usual = match job.operation {
            Operation::ReadSource(_) | Operation::Kustomize(_) => timings.api_call,
            _ if self.faults.is_unreachable() => DIAL_TIMEOUT,
            Operation::Install(_) | Operation::Upgrade(_) => helm::phase_duration(world),
            Operation::Uninstall { .. } | Operation::Test(_) => timings.helm,
            _ => timings.api_call,
        };
        let arrival = self.end_time(world, usual);
        world.schedule(arrival, Wake::Job(Box::new(job)));
    }

    /// Runs an operation that has arrived. Returns `None` if it goes on, and will report its own end.
    pub fn execute(
        &mut self,
        world: &mut World,
        catalog: &mut Catalog,
        job: Option<JobId>,
        operation: Operation,
    ) -> Option<JobResult> {
        let result = match operation {
            Operation::ReadSource(request) => {
                catalog.sources_mut().read(&request).map(Reply::Files)
            }
            Operation::Kustomize(request) => catalog.sources().build(*request).map(Reply::Files),
            _ if self.faults.is_unreachable() => Err(JobError::failed(
                "cluster unreachable: dial tcp: i/o timeout",
            )),
            Operation::Install(request) => {
                self.start_helm(world, catalog, job, request, HelmVerb::Install)?
            }
            Operation::Upgrade(request) => {
                self.start_helm(world, catalog, job, request, HelmVerb::Upgrade)?
            }
            Operation::ReadRelease(release) => Ok(self.read_release(&release)),
            Operation::Uninstall {
                release,
                keep_history,
                ..
            } => self.uninstall(world, &release, keep_history),
            Operation::Test(release) => self.test_release(&release),
            Operation::DropRevision(release) => {
                self.drop_revision(world, &release);
                Ok(Reply::Done)
            }
            Operation::ListRelease(release) => {
                Ok(self.list_objects(|object| object.release.as_ref() == Some(&release)))
            }
            Operation::Get(key) => {
                let object = self.api.get(&key).cloned();
                Ok(Reply::Objects(object.into_iter().collect()))
            }
            Operation::Apply(request) => self
                .sveltos_apply(world, &request)
                .map(|object| Reply::Objects(vec![object]))
                .map_err(JobError::failed),
            Operation::ListOwned(kinds) => Ok(self.list_objects(|object| {
                object.owner.is_some() && kinds.contains(&object.manifest.key().kind)
            })),
            Operation::Delete(key) => {
                self.sveltos_delete(world, &key);
                Ok(Reply::Done)
            }
            Operation::SetOwner(key, owner) => {
                if let Some(write) = self.api.prepare_set_owner(&key, owner) {
                    self.commit(world, write, Author::Controller);
                }
                Ok(Reply::Done)
            }
            Operation::Replace(content) => self
                .replace(world, content, Author::Controller)
                .map(|()| Reply::Done)
                .map_err(JobError::failed),
            Operation::List(request) => Ok(self.list_with_status(world, &request)),
        };
        Some(result)
    }

    /// Makes the edit of a scenario's step. Fails with the API server's message.
    pub fn edit(&mut self, world: &mut World, edit: Edit<'_>) -> Result<(), String> {
        match edit {
            Edit::Apply(manifest) => self.create_or_merge(world, manifest)?,
            Edit::Replace(content) => self
                .replace(world, content, Author::User)
                .map_err(|error| error.to_string())?,
            Edit::Delete(key) => self.delete(world, key, Author::User),
            Edit::Inject(fault) => self.inject(world, fault),
            Edit::Heal(kind) => self.heal(world, kind),
        }
        self.end_satisfied_waits(world);
        Ok(())
    }

    /// Starts loading what a Helm operation reads.
    pub fn prefetch(&self) {
        self.releases.prefetch();
        prefetch(&*self.workloads);
        prefetch(&*self.nodes);
    }

    #[inline]
    fn emit(&self, world: &mut World, change: Change) {
        world.emit(&self.handle, change);
    }

    /// When something that usually takes `usual` ends here, if it starts now.
    #[inline]
    fn end_time(&mut self, world: &World, usual: Duration) -> Time {
        world.now() + self.jitter.vary(usual * self.faults.slowdown())
    }
}
