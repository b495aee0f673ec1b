//! The fleet as the timeline has told it so far. A clone shares every cluster that has not changed.

mod automation;
mod blockers;
mod cluster;
mod selection;
pub mod shapes;
mod workloads;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use fleet_twin_model::api::{ObjectKey, ReleaseKey};
use fleet_twin_model::event::{
    Change, ClusterId, ClusterRef, Event, ProfileOutline, Unknown, UnknownScope,
};
use fleet_twin_model::job::Upcoming;
use fleet_twin_model::pod::{PodChange, WorkloadName};
use fleet_twin_model::prefetch::prefetch;
use fleet_twin_model::{Name, Time};

pub use blockers::Blocker;
pub use cluster::{ClusterView, Downtime, PodView, ReleaseView, SummaryView, WorkloadView};

use fleet_twin_apiserver::object_store::Pool;

#[derive(Clone, Default)]
pub struct Fleet {
    pub now: Time,
    /// How many events have been folded.
    pub events: u64,
    pub summaries_created: u64,
    clusters: Vec<Option<Rc<ClusterView>>>,
    /// The clusters of each name, without its namespace.
    by_name: Arc<BTreeMap<Name, Vec<ClusterId>>>,
    /// Every profile that there ever was.
    pub profiles: BTreeMap<Name, ProfileView>,
    /// Every release that a profile listed or a cluster held.
    pub releases_seen: BTreeSet<ReleaseKey>,
    pub objects_seen: Arc<BTreeSet<Arc<ObjectKey>>>,
    pub workloads_seen: BTreeSet<Arc<WorkloadName>>,
    /// What puts the whole fleet in doubt.
    pub unknown: Option<Unknown>,
    /// Whether anything about any profile was ever unknown.
    pub doubts_profiles: bool,
    pub automation: automation::Automation,
    pool: Pool,
}

#[derive(Clone, Default)]
pub struct ProfileView {
    pub outline: Arc<ProfileOutline>,
    /// How many clusters wait for a slot, or for their old summary to go.
    pub held: usize,
    pub slots: usize,
    /// The first thing about it that was unknown, on any cluster.
    pub unknown: Option<Unknown>,
}

impl Fleet {
    pub fn fold(&mut self, event: &Event) {
        (self.now, self.events) = (event.t, self.events + 1);
        self.automation.fold(event);
        match &event.change {
            Change::Profile { profile, outline } => {
                self.profiles.entry(profile.clone()).or_default().outline = outline.clone();
                self.releases_seen.extend(outline.releases.iter().cloned());
            }
            Change::SummaryCreated { .. } => self.summaries_created += 1,
            Change::Rollout {
                profile,
                slots,
                held,
                ..
            } => {
                let view = self.profiles.entry(profile.clone()).or_default();
                (view.slots, view.held) = (*slots, *held);
            }
            Change::Unknown {
                scope: UnknownScope::Fleet,
                unknown,
            } => _ = self.unknown.get_or_insert(unknown.clone()),
            Change::Unknown {
                scope: UnknownScope::Profile { profile, .. },
                unknown,
            } => {
                self.doubts_profiles = true;
                self.profiles
                    .entry(profile.clone())
                    .or_default()
                    .unknown
                    .get_or_insert(unknown.clone());
            }
            Change::Owner { release, .. } | Change::Release { release, .. }
                if !self.releases_seen.contains(release) =>
            {
                self.releases_seen.insert(release.clone());
            }
            Change::Resource {
                key,
                object: Some(object),
                ..
            } => {
                let shared = self.pool.find(object).unwrap_or_else(|| {
                    self.see_object(key);
                    self.pool.add(object)
                });
                if let Some(cluster) = &event.cluster {
                    return self.enter(cluster).objects.insert(key, shared);
                }
            }
            Change::Resource { key, .. } => self.see_object(key),
            Change::Workload { name, .. } if !self.workloads_seen.contains(name) => {
                _ = self.workloads_seen.insert(name.clone())
            }
            _ => {}
        }
        if let Some(cluster) = &event.cluster {
            self.enter(cluster).fold(event);
        }
    }

    fn see_object(&mut self, key: &Arc<ObjectKey>) {
        if !self.objects_seen.contains(key) {
            Arc::make_mut(&mut self.objects_seen).insert(key.clone());
        }
    }

    /// What [`fold`](Self::fold) does with a change of a pod.
    #[inline]
    pub fn fold_pod(&mut self, now: Time, cluster: &ClusterRef, pod: &PodChange) {
        (self.now, self.events) = (now, self.events + 1);
        self.enter(cluster).fold_pod(pod);
    }

    #[inline]
    fn enter(&mut self, cluster: &ClusterRef) -> &mut ClusterView {
        if self.cluster(cluster.id).is_none() {
            self.add(cluster);
        }
        self.cluster_mut(cluster.id)
            .expect("the cluster has been added")
    }

    #[cold]
    fn add(&mut self, cluster: &ClusterRef) {
        self.clusters
            .resize(self.clusters.len().max(cluster.id.index() + 1), None);
        let view = ClusterView::new(cluster.clone());
        Arc::make_mut(&mut self.by_name)
            .entry(view.short_name().into())
            .or_default()
            .push(cluster.id);
        self.clusters[cluster.id.index()] = Some(Rc::new(view));
    }

    /// Starts loading what the events of the upcoming jobs will change.
    pub fn prefetch_for_jobs(&self, Upcoming { next, then }: Upcoming) {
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
    pub fn may_lack_profiles(&self) -> bool {
        self.unknown.is_some() || self.automation.unknown_cluster.is_some()
    }

    pub fn cluster(&self, id: ClusterId) -> Option<&ClusterView> {
        self.clusters.get(id.index())?.as_deref()
    }

    /// For a watcher, who lets go of what is no longer followed. Checks must not: they compare with the past.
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

/// Whether the workload is in this namespace and has this name. What is left out matches any.
pub fn is_selected(name: &WorkloadName, namespace: &Option<Name>, workload: &Option<Name>) -> bool {
    namespace
        .as_ref()
        .is_none_or(|namespace| *namespace == name.namespace)
        && workload
            .as_ref()
            .is_none_or(|workload| *workload == name.workload)
}
