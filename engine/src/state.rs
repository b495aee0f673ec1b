//! Everything the engine knows. Each controller is a module of methods on [`State`].
//!
//! A field called `memory` is what a controller keeps in RAM, and a restart resets it. The rest
//! stands for objects in the management cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use fleet_twin_model::api::{Cluster, ClusterType, LiveObject, ObjectKey, ReleaseKey};
use fleet_twin_model::event::{Change, ClusterId, ClusterRef, Event};
use fleet_twin_model::job::{Job, JobResult};
use fleet_twin_model::prefetch::prefetch;
use fleet_twin_model::{Behaviours, Digest, Duration, Name, Settings, Strategy, Time};
use litemap::LiteMap;

use crate::claims::Claimants;
use crate::controllers::Controllers;
use crate::delivery::Deliveries;
use crate::drift::Drift;
use crate::news::{ClusterNews, FleetNews};
use crate::profile::{ProfileSlot, Reach};
use crate::render::RenderCache;
use crate::set::SetSlot;
use crate::store::Stored;
use crate::summary::Summary;
use crate::timers::{Alarm, Schedule, Timers};
use crate::workers::Workers;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ProfileId(u32);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SetId(u32);

/// Never reused, so a stale id finds nothing rather than another summary.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SummaryId(u32);

/// How much work the engine has done. Tests use these to show how work grows with the fleet.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counters {
    /// Reconciles, by every controller.
    pub reconciles: u64,
    /// Clusters that those reconciles looked at.
    pub clusters_visited: u64,
    /// Operations given to the backend.
    pub jobs: u64,
}

/// What a reconcile asks for when it ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Next {
    Done,
    Poll(Duration),
    /// A poll that is known to change nothing until a job has ended or something else has changed.
    Await(Duration),
}

pub(crate) struct State {
    pub settings: Settings,
    pub behaviours: Behaviours,
    pub now: Time,
    pub timers: Timers,
    /// What the management cluster's API server holds, other than what controllers write.
    pub store: BTreeMap<Arc<ObjectKey>, Stored>,
    /// What the controllers have seen of the store.
    pub cache: BTreeMap<Arc<ObjectKey>, LiveObject>,
    /// The objects that are certainly absent while the store lacks them, even in an open world.
    pub accounted_for: BTreeSet<Arc<ObjectKey>>,
    pub deliveries: Deliveries,
    pub clusters: Table<ClusterId, ClusterSlot>,
    pub profiles: Table<ProfileId, ProfileSlot>,
    pub reach: Reach,
    pub sets: Table<SetId, SetSlot>,
    pub summaries: Summaries,
    /// The summaries that are marked for deletion.
    pub leaving: BTreeSet<SummaryId>,
    pub drift: Drift,
    pub controllers: Controllers,
    pub workers: Workers,
    pub memory: Memory,
    pub renders: RenderCache,
    /// Whether the running reconcile has changed anything.
    pub wrote: bool,
    /// The result that the pass being resumed waits for.
    pub result: Option<JobResult>,
    pub events: Vec<Event>,
    pub jobs: Vec<Job>,
    pub counters: Counters,
    noted: BTreeSet<Name>,
}

#[derive(Default)]
pub(crate) struct Memory {
    /// The summaries whose inputs read each object.
    pub watchers: BTreeMap<ObjectKey, BTreeSet<SummaryId>>,
    /// Prerequisites whose dependents have moved to other clusters.
    pub prerequisites: BTreeSet<ProfileId>,
    pub news: FleetNews,
}

pub(crate) struct ClusterSlot {
    pub key: ObjectKey,
    pub handle: ClusterRef,
    pub salt: Digest,
    /// As the controllers last saw it.
    pub cached: Option<Arc<Cluster>>,
    pub deleting: bool,
    pub summaries: Vec<SummaryId>,
    pub memory: ClusterMemory,
}

#[derive(Default)]
pub(crate) struct ClusterMemory {
    /// Who wants each release. The first owns it.
    pub claims: LiteMap<ReleaseKey, Claimants>,
    pub news: ClusterNews,
}

impl ClusterSlot {
    fn new(key: ObjectKey, handle: ClusterRef) -> Self {
        let salt = Digest::of(&key);
        Self {
            key,
            handle,
            salt,
            cached: None,
            deleting: false,
            summaries: Vec::new(),
            memory: ClusterMemory::default(),
        }
    }

    pub fn cluster_type(&self) -> ClusterType {
        ClusterType::of(&self.key).unwrap_or(ClusterType::Sveltos)
    }

    pub fn is_ready(&self) -> bool {
        self.cached.as_ref().is_some_and(|cluster| cluster.ready)
    }

    pub fn is_paused(&self) -> bool {
        self.cached.as_ref().is_some_and(|cluster| cluster.paused)
    }
}

impl State {
    pub fn new(settings: Settings) -> Self {
        let mut clusters = Table::default();
        let management = ObjectKey::first_of("");
        clusters.intern(&management, |_| {
            ClusterSlot::new(management.clone(), ClusterRef::management())
        });
        Self {
            settings,
            behaviours: settings.version.behaviours(),
            now: Time::ZERO,
            timers: Timers::new(settings.seed),
            store: BTreeMap::new(),
            cache: BTreeMap::new(),
            accounted_for: BTreeSet::new(),
            deliveries: Deliveries::default(),
            clusters,
            profiles: Table::default(),
            reach: Reach::default(),
            sets: Table::default(),
            summaries: Summaries::default(),
            leaving: BTreeSet::new(),
            drift: Drift::default(),
            controllers: Controllers::default(),
            workers: Workers::new(&settings),
            memory: Memory::default(),
            renders: RenderCache::default(),
            wrote: false,
            result: None,
            events: Vec::new(),
            jobs: Vec::new(),
            counters: Counters::default(),
            noted: BTreeSet::new(),
        }
    }

    /// The id of the cluster with this key, whether or not there is one yet.
    pub fn cluster_id(&mut self, key: &ObjectKey) -> ClusterId {
        if let Some(known) = self.clusters.find(key) {
            return known;
        }
        // A cluster that is registered in both ways needs two names.
        let is_other = |other: ObjectKey| other != *key && self.store.contains_key(&other);
        let taken = [ClusterType::Capi, ClusterType::Sveltos]
            .map(|t| is_other(t.key(&key.namespace, &key.name)));
        let suffix = ClusterType::of(key)
            .filter(|_| taken.contains(&true))
            .map(|own| format!(".{}", own.infix()));
        self.clusters.intern(key, |id| {
            let name = format!("{}{}", key.path(), suffix.unwrap_or_default()).into();
            ClusterSlot::new(key.clone(), ClusterRef { id, name })
        })
    }

    /// The id of the profile with this key, whether or not there is one yet.
    pub fn profile_id(&mut self, key: &ObjectKey) -> ProfileId {
        self.profiles.intern(key, |id| ProfileSlot::new(id, key))
    }

    pub fn emit(&mut self, cluster: ClusterId, change: Change) {
        self.controllers_follow(cluster, &change);
        let cluster = Some(self.clusters[cluster].handle.clone());
        self.events.push(Event {
            t: self.now,
            cluster,
            change,
        });
    }

    pub fn emit_for_fleet(&mut self, change: Change) {
        self.events.push(Event {
            t: self.now,
            cluster: None,
            change,
        });
    }

    /// Points out a quirk of Sveltos, once a run.
    pub fn note(&mut self, text: String) {
        let text = Name::from(text);
        if self.noted.insert(text.clone()) {
            self.emit_for_fleet(Change::Note { text });
        }
    }

    /// When to reconcile again after a reconcile that ended in `next`.
    pub fn reschedule(&mut self, next: Next, alarm: Alarm) -> Schedule {
        let mut schedule = Schedule::Idle;
        match next {
            Next::Done => {}
            Next::Poll(period) if self.wrote => {
                self.timers.set(&mut schedule, alarm, self.now + period)
            }
            Next::Poll(period) | Next::Await(period)
                if self.settings.strategy == Strategy::Literal =>
            {
                self.timers.set(&mut schedule, alarm, self.now + period);
            }
            Next::Poll(period) | Next::Await(period) => {
                schedule = Schedule::Parked {
                    since: self.now,
                    period,
                }
            }
        }
        schedule
    }
}

/// An index into a [`Table`].
pub(crate) trait Id: Copy {
    fn new(index: u32) -> Self;
    fn index(self) -> usize;
}

macro_rules! ids {
    ($($id:ident),*) => {$(
        impl Id for $id {
            fn new(index: u32) -> Self {
                Self(index)
            }

            fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

ids!(ClusterId, ProfileId, SetId);

/// A row for every object that was ever stored or referred to.
pub(crate) struct Table<I, T> {
    rows: Vec<T>,
    ids: BTreeMap<ObjectKey, I>,
}

impl<I, T> Default for Table<I, T> {
    fn default() -> Self {
        Self {
            rows: Vec::new(),
            ids: BTreeMap::new(),
        }
    }
}

impl<I: Id, T> Table<I, T> {
    pub fn intern(&mut self, key: &ObjectKey, row: impl FnOnce(I) -> T) -> I {
        self.find(key).unwrap_or_else(|| {
            let id = I::new(self.rows.len() as u32);
            self.rows.push(row(id));
            self.ids.insert(key.clone(), id);
            id
        })
    }

    pub fn find(&self, key: &ObjectKey) -> Option<I> {
        self.ids.get(key).copied()
    }

    pub fn ids(&self) -> impl Iterator<Item = I> + use<I, T> {
        (0..self.rows.len() as u32).map(I::new)
    }
}

impl<I: Id, T> Index<I> for Table<I, T> {
    type Output = T;
    fn index(&self, id: I) -> &T {
        &self.rows[id.index()]
    }
}

impl<I: Id, T> IndexMut<I> for Table<I, T> {
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.rows[id.index()]
    }
}

/// Every ClusterSummary.
#[derive(Default)]
pub(crate) struct Summaries(Vec<Option<Box<Summary>>>);

impl Summaries {
    pub fn insert(&mut self, summary: Summary) -> SummaryId {
        self.0.push(Some(Box::new(summary)));
        SummaryId(self.0.len() as u32 - 1)
    }

    pub fn remove(&mut self, id: SummaryId) {
        self.0[id.0 as usize] = None;
    }

    pub fn get(&self, id: SummaryId) -> Option<&Summary> {
        self.0[id.0 as usize].as_deref()
    }

    pub fn prefetch_address(&self, id: SummaryId) {
        prefetch(&self.0[id.0 as usize]);
    }

    pub fn get_mut(&mut self, id: SummaryId) -> Option<&mut Summary> {
        self.0[id.0 as usize].as_deref_mut()
    }

    pub fn ids(&self) -> Vec<SummaryId> {
        (0..self.0.len() as u32)
            .map(SummaryId)
            .filter(|id| self.get(*id).is_some())
            .collect()
    }
}

impl Index<SummaryId> for Summaries {
    type Output = Summary;
    fn index(&self, id: SummaryId) -> &Summary {
        self.get(id)
            .expect("removing a summary ends its claims and its passes")
    }
}

impl IndexMut<SummaryId> for Summaries {
    fn index_mut(&mut self, id: SummaryId) -> &mut Summary {
        self.get_mut(id)
            .expect("removing a summary ends its claims and its passes")
    }
}
