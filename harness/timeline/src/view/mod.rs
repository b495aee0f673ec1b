//! The fleet as the timeline has told it so far. A clone shares every cluster that has not changed.

mod automation;
mod blockers;
mod cluster;
mod grouping;
mod node;
mod objects;
mod release;
mod selection;
mod stuck_workloads;
mod summary;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use fleet_twin_apiserver::Pool;
use fleet_twin_model::api::{LiveObject, ObjectKey, ReleaseKey};
use fleet_twin_model::event::{
    Change, ClusterId, ClusterRef, Event, ProfileOutline, Unknown, UnknownScope,
};
use fleet_twin_model::job::NextJobs;
use fleet_twin_model::pod::{PodChange, WorkloadName};
use fleet_twin_model::prefetch::prefetch;
use fleet_twin_model::{Name, Time};

use self::automation::AutomationView;
pub use self::blockers::Blocker;
pub use self::cluster::ClusterView;
pub use self::node::{Downtime, NodeView};
pub use self::release::ReleaseView;
pub use self::summary::SummaryView;

#[derive(Clone, Default)]
pub struct Fleet {
    pub now: Time,
    /// How many events have been folded.
    pub events: u64,
    pub summaries_created: u64,
    /// Indexed by cluster id.
    clusters: Vec<Option<Rc<ClusterView>>>,
    by_short_name: Arc<BTreeMap<Name, Vec<ClusterId>>>,
    /// Every profile that there ever was.
    pub profiles: BTreeMap<Name, ProfileView>,
    /// Every release that a profile listed or a cluster held.
    pub releases_seen: BTreeSet<ReleaseKey>,
    pub(crate) objects_seen: Arc<BTreeSet<Arc<ObjectKey>>>,
    pub(crate) workloads_seen: BTreeSet<Arc<WorkloadName>>,
    /// The first unknown that put the whole fleet in doubt.
    pub unknown: Option<Unknown>,
    /// Whether anything about any profile was ever unknown.
    pub(crate) has_profile_unknowns: bool,
    pub automation: AutomationView,
    pool: Pool,
}

#[derive(Clone, Default)]
pub struct ProfileView {
    pub outline: Arc<ProfileOutline>,
    /// How many clusters wait for a slot, or for their old summary to go.
    pub held: usize,
    /// How many of the slots that `maxUpdate` allows are taken.
    pub slots: usize,
    /// The first unknown about the profile, on any cluster.
    pub unknown: Option<Unknown>,
}

impl Fleet {
    /// Takes in the next event of the timeline.
    pub fn fold(&mut self, event: &Event) {
        self.now = event.t;
        self.events += 1;
        self.automation.fold(event);
        match &event.change {
            Change::Profile { profile, outline } => {
                self.profile_mut(profile).outline = outline.clone();
                self.releases_seen.extend(outline.releases.iter().cloned());
            }
            Change::SummaryCreated { .. } => self.summaries_created += 1,
            Change::Rollout {
                profile,
                slots,
                held,
                ..
            } => {
                let view = self.profile_mut(profile);
                view.slots = *slots;
                view.held = *held;
            }
            Change::Unknown {
                scope: UnknownScope::Fleet,
                unknown,
            } => {
                self.unknown.get_or_insert_with(|| unknown.clone());
            }
            Change::Unknown {
                scope: UnknownScope::Profile { profile, .. },
                unknown,
            } => {
                self.has_profile_unknowns = true;
                let view = self.profile_mut(profile);
                view.unknown.get_or_insert_with(|| unknown.clone());
            }
            Change::Owner { release, .. } | Change::Release { release, .. }
                if !self.releases_seen.contains(release) =>
            {
                self.releases_seen.insert(release.clone());
            }
            Change::Resource { key, object, .. } => match object {
                Some(object) => self.store_object(event.cluster.as_ref(), key, object),
                None => self.see_object(key),
            },
            Change::Workload { name, .. } if !self.workloads_seen.contains(name) => {
                self.workloads_seen.insert(name.clone());
            }
            _ => {}
        }
        if let Some(cluster) = &event.cluster {
            self.cluster_or_add(cluster).fold(event);
        }
    }

    /// Does what [`fold`](Self::fold) does with a change of a pod.
    #[inline]
    pub(crate) fn fold_pod(&mut self, now: Time, cluster: &ClusterRef, pod: &PodChange) {
        self.now = now;
        self.events += 1;
        self.cluster_or_add(cluster).fold_pod(pod);
    }

    fn store_object(
        &mut self,
        cluster: Option<&ClusterRef>,
        key: &Arc<ObjectKey>,
        object: &LiveObject,
    ) {
        // The key of an object that is in the pool has been seen already.
        let shared = self.pool.find(object).unwrap_or_else(|| {
            self.see_object(key);
            self.pool.share(object)
        });
        if let Some(cluster) = cluster {
            let objects = &mut self.cluster_or_add(cluster).objects;
            objects.insert(key.clone(), shared);
        }
    }

    fn see_object(&mut self, key: &Arc<ObjectKey>) {
        if !self.objects_seen.contains(key) {
            Arc::make_mut(&mut self.objects_seen).insert(key.clone());
        }
    }

    fn profile_mut(&mut self, profile: &Name) -> &mut ProfileView {
        self.profiles.entry(profile.clone()).or_default()
    }

    #[inline]
    fn cluster_or_add(&mut self, cluster: &ClusterRef) -> &mut ClusterView {
        if self.cluster(cluster.id).is_none() {
            self.add_cluster(cluster);
        }
        self.cluster_mut(cluster.id)
            .expect("the cluster has been added")
    }

    #[cold]
    fn add_cluster(&mut self, cluster: &ClusterRef) {
        let index = cluster.id.index();
        if self.clusters.len() <= index {
            self.clusters.resize(index + 1, None);
        }
        let view = ClusterView::new(cluster.clone());
        Arc::make_mut(&mut self.by_short_name)
            .entry(view.short_name().into())
            .or_default()
            .push(cluster.id);
        self.clusters[index] = Some(Rc::new(view));
    }

    /// Starts loading what the events of the upcoming jobs will change.
    pub fn prefetch_for_jobs(&self, NextJobs { next, then }: NextJobs) {
        self.cluster(then).map(prefetch);
        if let Some(cluster) = self.cluster(next) {
            cluster.prefetch_status();
            cluster.prefetch_content();
        }
    }

    /// Starts loading what some of these events will change, a few places from the first.
    #[inline]
    pub fn prefetch_for_events(&self, events: &[Event]) {
        let ahead = |places: usize| self.cluster(events.get(places)?.cluster.as_ref()?.id);
        if let (Some(next), Some(then)) = (ahead(4), ahead(8)) {
            prefetch(then);
            next.prefetch_status();
        }
    }

    /// Whether there may be profiles that the run has not seen.
    pub(crate) fn may_lack_profiles(&self) -> bool {
        self.unknown.is_some() || self.automation.unknown_cluster.is_some()
    }

    pub fn cluster(&self, id: ClusterId) -> Option<&ClusterView> {
        self.clusters.get(id.index())?.as_deref()
    }

    /// Lets a viewer of a live fleet drop what it no longer follows. Checks must not use this, because they
    /// compare with the past.
    #[inline]
    pub fn cluster_mut(&mut self, id: ClusterId) -> Option<&mut ClusterView> {
        self.clusters
            .get_mut(id.index())?
            .as_mut()
            .map(Rc::make_mut)
    }

    /// Every managed cluster, deleted ones included, in the order of their ids.
    pub fn managed(&self) -> impl Iterator<Item = &ClusterView> {
        self.clusters.iter().skip(1).filter_map(Option::as_deref)
    }
}

impl std::ops::Index<ClusterId> for Fleet {
    type Output = ClusterView;

    fn index(&self, id: ClusterId) -> &ClusterView {
        self.cluster(id)
            .expect("ids come from events that have been folded")
    }
}
