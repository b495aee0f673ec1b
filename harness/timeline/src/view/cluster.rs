//! One cluster as the timeline has told it.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_twin_apiserver::ObjectStore;
use fleet_twin_model::api::{Labels, ReleaseKey};
use fleet_twin_model::event::{
    Change, ClusterRef, Event, Notification, Stall, Unknown, UnknownScope,
};
use fleet_twin_model::pod::{PodChange, WorkloadName};
use fleet_twin_model::prefetch::prefetch;
use fleet_twin_model::workload::WorkloadView;
use fleet_twin_model::{Name, Time};
use litemap::LiteMap;

use super::{NodeView, ReleaseView, SummaryView};

#[derive(Clone)]
pub struct ClusterView {
    pub handle: ClusterRef,
    pub labels: Arc<Labels>,
    /// Whether its object is gone from the management cluster.
    pub deleted: bool,
    /// Whether it is paused or not ready, so that Sveltos leaves it alone.
    pub is_paused_or_unready: bool,
    pub summaries: Vec<SummaryView>,
    /// Every release that it ever had or that was ever claimed.
    pub releases: LiteMap<ReleaseKey, ReleaseView>,
    pub objects: ObjectStore,
    pub workloads: Vec<(Arc<WorkloadName>, WorkloadView)>,
    pub nodes: Vec<NodeView>,
    /// Each distinct unknown, oldest first.
    pub unknowns: Vec<(UnknownScope, Unknown)>,
    /// The objects other than profiles that make no progress here, each with the reason.
    pub stalls: BTreeMap<Name, Stall>,
    /// Every notification so far, oldest first.
    pub notifications: Vec<Arc<Notification>>,
}

impl ClusterView {
    pub(super) fn new(handle: ClusterRef) -> Self {
        Self {
            handle,
            labels: Arc::default(),
            deleted: false,
            is_paused_or_unready: false,
            summaries: Vec::new(),
            releases: LiteMap::new(),
            objects: ObjectStore::default(),
            workloads: Vec::new(),
            nodes: Vec::new(),
            unknowns: Vec::new(),
            stalls: BTreeMap::new(),
            notifications: Vec::new(),
        }
    }

    /// The cluster's name without its namespace.
    pub fn short_name(&self) -> &str {
        self.handle
            .name
            .split_once('/')
            .map_or(&self.handle.name, |(_, name)| name)
    }

    pub fn summary(&self, profile: &str) -> Option<&SummaryView> {
        self.summaries
            .iter()
            .find(|summary| summary.profile == *profile)
    }

    /// The cluster's first unknown of this scope.
    pub fn unknown(&self, wanted: &UnknownScope) -> Option<&Unknown> {
        let (_, unknown) = self.unknowns.iter().find(|(scope, _)| scope == wanted)?;
        Some(unknown)
    }

    /// The cluster's unknowns that are about the summary's profile.
    pub fn unknowns_of(&self, summary: &SummaryView) -> impl Iterator<Item = &Unknown> {
        self.unknowns
            .iter()
            .filter_map(|(scope, unknown)| match scope {
                UnknownScope::Profile { profile, .. } if *profile == summary.profile => {
                    Some(unknown)
                }
                _ => None,
            })
    }

    /// Starts loading what a reconcile changes.
    pub(super) fn prefetch_status(&self) {
        prefetch(&*self.summaries);
        prefetch(self.releases.as_slice());
    }

    /// Starts loading what a job changes besides.
    pub(super) fn prefetch_content(&self) {
        prefetch(&*self.workloads);
        prefetch(&*self.nodes);
    }

    /// Takes in an event of this cluster. A stored object is put in by the fleet, which shares it.
    pub(super) fn fold(&mut self, event: &Event) {
        match &event.change {
            Change::Cluster {
                labels,
                ready,
                paused,
            } => {
                self.labels = labels.clone();
                self.deleted = false;
                self.is_paused_or_unready = *paused || !ready;
            }
            Change::ClusterDeleted => self.deleted = true,
            Change::SummaryCreated { profile, features } => {
                self.summaries.push(SummaryView::new(profile, *features));
            }
            Change::SummaryDeleted { profile } => {
                self.summaries.retain(|summary| summary.profile != *profile);
            }
            Change::Spec { profile, features } => {
                self.edit_summary(profile, |summary| summary.features = *features);
            }
            Change::Summary {
                profile,
                feature,
                status,
                message,
                ..
            } => {
                let stall_kind = event.change.stall().map(|stall| stall.kind);
                self.edit_summary(profile, |summary| {
                    summary.set_status(*feature, *status, message, stall_kind);
                });
            }
            Change::Waiting { profile, .. } => {
                self.edit_summary(profile, |summary| summary.waiting = event.change.stall());
            }
            Change::SummaryDeleting { profile } => {
                self.edit_summary(profile, |summary| summary.is_deleting = true);
            }
            Change::Owner { release, profile } => {
                self.release_mut(release).owner.clone_from(profile);
            }
            Change::Release { release, newest } => self.release_mut(release).set_newest(newest),
            Change::Resource {
                key, object: None, ..
            } => {
                self.objects.remove(key);
            }
            Change::Workload { name, target } => self.workload_mut(name).set_target(*target),
            Change::Pod(change) => self.fold_pod(change),
            Change::Node { name, ready } => self.node_mut(name, event.t).set_ready(*ready),
            Change::Network { node, state } => {
                self.node_mut(node, event.t).set_network(*state, event.t);
            }
            Change::Stalled { by, .. } => {
                match event.change.stall() {
                    Some(stall) => self.stalls.insert(by.clone(), stall),
                    None => self.stalls.remove(by),
                };
            }
            Change::Notification(notification) => self.notifications.push(notification.clone()),
            Change::Unknown { scope, unknown } => self.add_unknown(scope, unknown),
            _ => {}
        }
    }

    pub(super) fn fold_pod(&mut self, change: &PodChange) {
        self.workload_mut(&change.of).fold(change);
    }

    fn add_unknown(&mut self, scope: &UnknownScope, unknown: &Unknown) {
        let entry = (scope.clone(), unknown.clone());
        if !self.unknowns.contains(&entry) {
            self.unknowns.push(entry);
        }
    }

    fn edit_summary(&mut self, profile: &Name, edit: impl FnOnce(&mut SummaryView)) {
        let mut summaries = self.summaries.iter_mut();
        if let Some(summary) = summaries.find(|summary| summary.profile == *profile) {
            edit(summary);
        }
    }

    fn release_mut(&mut self, release: &ReleaseKey) -> &mut ReleaseView {
        self.releases.entry(release.clone()).or_default()
    }

    /// The events of one workload share the allocation of its name, so a comparison of pointers mostly finds it.
    #[inline]
    fn workload_mut(&mut self, name: &Arc<WorkloadName>) -> &mut WorkloadView {
        let index = self
            .workloads
            .iter()
            .rposition(|(known, _)| Arc::ptr_eq(known, name))
            .unwrap_or_else(|| self.find_or_add_workload(name));
        &mut self.workloads[index].1
    }

    /// Returns the workload's index, and keeps this allocation of its name from now on.
    fn find_or_add_workload(&mut self, name: &Arc<WorkloadName>) -> usize {
        if let Some(index) = self.workloads.iter().position(|(known, _)| known == name) {
            self.workloads[index].0 = name.clone();
            return index;
        }
        self.workloads.push((name.clone(), WorkloadView::default()));
        self.workloads.len() - 1
    }

    fn node_mut(&mut self, name: &Name, now: Time) -> &mut NodeView {
        let index = match self.nodes.iter().rposition(|node| node.name == *name) {
            Some(index) => index,
            None => {
                self.nodes.push(NodeView::new(name.clone(), now));
                self.nodes.len() - 1
            }
        };
        &mut self.nodes[index]
    }
}
