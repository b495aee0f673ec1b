//! One simulated cluster. Its parts are the methods in the sibling modules.

use fleet_twin_apiserver::object_store::ObjectStore;
use fleet_twin_charts::catalog::BundledCni;
use fleet_twin_model::api::{LiveObject, ReleaseKey};
use fleet_twin_model::backend::Report;
use fleet_twin_model::event::{Change, ClusterRef, Event};
use fleet_twin_model::prefetch::prefetch;
use fleet_twin_model::{ClusterTopology, Digest, Duration, Name, Purpose, RandomStream, Time};
use litemap::LiteMap;
use smallvec::SmallVec;

use super::World;
use super::faults::Faults;
use super::helm::HelmOperation;
use super::network::Node;
use super::objects::Author;
use super::pods::Workload;
use super::releases::Release;

pub(super) struct Cluster {
    pub handle: ClusterRef,
    pub salt: Digest,
    durations: RandomStream,
    pub shape: ClusterTopology,
    pub objects: ObjectStore,
    /// The names of the Namespaces among the objects, in order.
    pub namespaces: SmallVec<[Name; 2]>,
    pub releases: LiteMap<ReleaseKey, Release>,
    /// The installs and upgrades under way.
    pub operations: Vec<HelmOperation>,
    /// Never shortened, so that an index stays valid.
    pub workloads: Vec<Workload>,
    pub nodes: Vec<Node>,
    pub faults: Faults,
    /// Counts the draws, and numbers the Helm operations.
    pub counter: u32,
}

impl Cluster {
    pub fn new(
        world: &mut World,
        handle: &ClusterRef,
        shape: ClusterTopology,
        cni: Option<BundledCni>,
    ) -> Self {
        let salt = Digest::of(&handle.name);
        let mut cluster = Self {
            handle: handle.clone(),
            salt,
            durations: world.seed.dice(Purpose::Operation, salt),
            shape,
            objects: ObjectStore::default(),
            namespaces: SmallVec::new(),
            releases: LiteMap::new(),
            operations: Vec::new(),
            workloads: Vec::new(),
            nodes: (0..shape.nodes)
                .map(|index| Node::new(index, world))
                .collect(),
            faults: Faults::default(),
            counter: 0,
        };
        match cni {
            Some(BundledCni {
                release: Some(release),
                rendering,
            }) => cluster.install_bundled(world, release, rendering),
            Some(BundledCni {
                release: None,
                rendering,
            }) => {
                for manifest in &rendering.objects {
                    cluster.store(
                        world,
                        LiveObject::existing(manifest.clone()),
                        Author::Controller,
                    );
                }
            }
            None => {}
        }
        (0..shape.nodes).for_each(|node| cluster.refresh_node(world, node));
        cluster
    }

    /// Starts loading what a Helm operation reads.
    pub fn prefetch(&self) {
        prefetch(self.releases.as_slice());
        prefetch(&*self.workloads);
        prefetch(&*self.nodes);
        self.objects.prefetch();
    }

    #[inline]
    pub fn emit(&self, world: &mut World, change: Change) {
        world.reports.push(Report::Saw(Event {
            t: world.now,
            cluster: Some(self.handle.clone()),
            change,
        }));
    }

    /// When something that usually takes `usual` ends here, if it starts now. Always later than now.
    #[inline]
    pub fn after(&mut self, world: &World, usual: Duration) -> Time {
        self.counter = self.counter.wrapping_add(1);
        let millis = (usual * self.faults.slowdown()).as_millis();
        let range = (
            Duration::millis((millis - millis / 4).max(1)),
            Duration::millis((millis + millis / 4).max(1)),
        );
        world.now + self.durations.between(u64::from(self.counter), range)
    }
}
