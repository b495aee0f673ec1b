//! The fleet as the timeline has told it so far. A clone shares every cluster that has not changed.

mod automation;
mod blockers;
mod cluster;
mod cluster_set;
mod selection;
pub(crate) mod shapes;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_engine::api::{ObjectKey, ReleaseKey};
use fleet_twin_engine::event::{Change, ClusterId, Event, ProfileOutline, Unknown, UnknownScope};
use fleet_twin_engine::pod::WorkloadName;
use fleet_twin_engine::{Name, Time};

pub(crate) use blockers::Blocker;
pub use cluster::{ClusterView, Downtime, PodView, ReleaseView, SummaryView, WorkloadView};
pub(crate) use cluster_set::ClusterSet;

#[derive(Clone, Default)]
pub struct Fleet {
    pub now: Time,
    /// How many events have been folded.
    pub events: u64,
    pub summaries_created: u64,
    clusters: Vec<Option<Arc<ClusterView>>>,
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
            Change::Rollout { profile, slots, held, .. } => {
                let view = self.profiles.entry(profile.clone()).or_default();
                (view.slots, view.held) = (*slots, *held);
            }
            Change::Unknown { scope: UnknownScope::Fleet, unknown } => {
                _ = self.unknown.get_or_insert(unknown.clone())
            }
            Change::Unknown { scope: UnknownScope::Profile { profile, .. }, unknown } => {
                self.doubts_profiles = true;
                self.profiles.entry(profile.clone()).or_default().unknown.get_or_insert(unknown.clone());
            }
            Change::Owner { release, .. } | Change::Release { release, .. }
                if !self.releases_seen.contains(release) =>
            {
                self.releases_seen.insert(release.clone());
            }
            Change::Resource { key, .. } if !self.objects_seen.contains(key) => {
                _ = Arc::make_mut(&mut self.objects_seen).insert(key.clone())
            }
            Change::Workload { name, .. } if !self.workloads_seen.contains(name) => {
                _ = self.workloads_seen.insert(name.clone())
            }
            _ => {}
        }
        let Some(cluster) = &event.cluster else { return };
        if self.clusters.len() <= cluster.id.index() {
            self.clusters.resize(cluster.id.index() + 1, None);
        }
        let view = self.clusters[cluster.id.index()].get_or_insert_with(|| {
            let view = ClusterView::new(cluster.clone());
            Arc::make_mut(&mut self.by_name).entry(view.short_name().into()).or_default().push(cluster.id);
            Arc::new(view)
        });
        Arc::make_mut(view).fold(event);
    }

    /// Whether there may be profiles that the run has not seen.
    pub fn may_lack_profiles(&self) -> bool {
        self.unknown.is_some() || self.automation.unknown_cluster.is_some()
    }

    pub fn cluster(&self, id: ClusterId) -> Option<&ClusterView> {
        self.clusters.get(id.index())?.as_deref()
    }

    /// For a watcher, who lets go of what is no longer followed. Checks must not: they compare with the past.
    pub(crate) fn cluster_mut(&mut self, id: ClusterId) -> Option<&mut ClusterView> {
        self.clusters.get_mut(id.index())?.as_mut().map(Arc::make_mut)
    }

    /// Every managed cluster, deleted ones included, in the order of their ids.
    pub fn managed(&self) -> impl Iterator<Item = &ClusterView> {
        self.clusters.iter().skip(1).filter_map(Option::as_deref)
    }
}

impl std::ops::Index<ClusterId> for Fleet {
    type Output = ClusterView;

    fn index(&self, id: ClusterId) -> &ClusterView {
        self.cluster(id).expect("ids come from events that have been folded")
    }
}

/// Whether the workload is in this namespace and has this name. What is left out matches any.
pub(crate) fn is_selected(name: &WorkloadName, namespace: &Option<Name>, workload: &Option<Name>) -> bool {
    namespace.as_ref().is_none_or(|namespace| *namespace == name.namespace)
        && workload.as_ref().is_none_or(|workload| *workload == name.workload)
}
