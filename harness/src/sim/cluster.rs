//! One simulated cluster. Its parts are the methods in the sibling modules.

use fleet_twin_engine::api::{LiveObject, ReleaseKey};
use fleet_twin_engine::event::{Change, ClusterRef, Event};
use fleet_twin_engine::prefetch::prefetch;
use fleet_twin_engine::{Dice, Digest, Name, Purpose, Span, Time};
use litemap::LiteMap;
use smallvec::SmallVec;

use super::World;
use super::catalog::BundledCni;
use super::faults::Faults;
use super::helm::HelmOperation;
use super::network::Node;
use super::objects::Author;
use super::pods::Workload;
use super::releases::Release;
use crate::backend::Report;
use crate::object_store::ObjectStore;
use crate::scenario::Shape;

pub(super) struct Cluster {
    pub handle: ClusterRef,
    pub salt: Digest,
    durations: Dice,
    pub shape: Shape,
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
        shape: Shape,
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
    pub fn after(&mut self, world: &World, usual: Span) -> Time {
        self.counter = self.counter.wrapping_add(1);
        let millis = (usual * self.faults.slowdown()).as_millis();
        let range = (
            Span::millis((millis - millis / 4).max(1)),
            Span::millis((millis + millis / 4).max(1)),
        );
        world.now + self.durations.between(u64::from(self.counter), range)
    }
}
