//! One cluster as the timeline has told it.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_twin_apiserver::frugal::Frugal;
use fleet_twin_apiserver::object_store::ObjectStore;
use fleet_twin_model::api::{Feature, Labels, LiveObject, ObjectKey, ReleaseKey};
use fleet_twin_model::event::{
    Change, ClusterRef, Event, FeatureStatus, Features, Notification, ReleaseStatus, Revision,
    Stall, StallKind, Unknown, UnknownScope,
};
use fleet_twin_model::pod::{Network, PodChange, PodName, PodStatus, WorkloadName, WorkloadTarget};
use fleet_twin_model::prefetch::prefetch;
use fleet_twin_model::{Duration, Name, Time};
use litemap::LiteMap;

#[derive(Clone)]
pub struct ClusterView {
    pub handle: ClusterRef,
    pub labels: Arc<Labels>,
    /// Whether its object is gone from the management cluster.
    pub deleted: bool,
    /// Whether it is paused or not ready, so that Sveltos leaves it alone.
    pub is_dormant: bool,
    pub summaries: Vec<SummaryView>,
    /// Every release that it ever had or that was ever claimed.
    pub releases: LiteMap<ReleaseKey, ReleaseView>,
    pub objects: ObjectStore,
    pub workloads: Vec<(Arc<WorkloadName>, WorkloadView)>,
    pub nodes: Vec<NodeView>,
    pub unknowns: Vec<(UnknownScope, Unknown)>,
    /// The objects other than profiles that do not get on here, each with the reason.
    pub stalls: BTreeMap<Name, Stall>,
    /// Every one so far, oldest first.
    pub notifications: Vec<Arc<Notification>>,
}

#[derive(Clone)]
pub struct SummaryView {
    pub profile: Name,
    /// What its spec configures.
    pub features: Features,
    statuses: [Option<(FeatureStatus, Name)>; 3],
    /// For each feature whose status has a message, the kind of failure that it tells of.
    kinds: [Option<StallKind>; 3],
    /// Why it does not get on, when no status says so.
    pub waiting: Option<Stall>,
    pub leaving: bool,
}

#[derive(Clone, Default)]
pub struct ReleaseView {
    pub newest: Option<Arc<Revision>>,
    pub owner: Option<Name>,
    /// The last revision that was deployed since it was last uninstalled.
    pub last_deployed: Option<Arc<Revision>>,
    /// Whether any revision was of a chart that was not rendered.
    pub was_modelled: bool,
    /// Whether its last change took away a release that had been deployed.
    pub just_lost: bool,
}

#[derive(Clone, Default)]
pub struct WorkloadView {
    /// None once its object is gone.
    pub target: Option<WorkloadTarget>,
    pub pods: Vec<PodView>,
    /// How many of those are ready.
    ready: u32,
    /// The most pods that were ready at once, of those that it still wants. It outlasts a deletion.
    peak: u32,
}

#[derive(Clone)]
pub struct PodView {
    pub name: PodName,
    pub node: Option<Name>,
    pub status: PodStatus,
    pub ready: bool,
    pub revision: u32,
}

#[derive(Clone)]
pub struct NodeView {
    pub name: Name,
    pub ready: bool,
    pub was_ready: bool,
    pub network: Network,
    since: Time,
    past: Downtime,
}

/// For how long a node's pod network was out, in each of the two ways.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Downtime {
    pub agent: Duration,
    pub network: Duration,
}

impl ClusterView {
    /// What is not known about what `summary` does.
    pub fn unknowns_of(&self, summary: &SummaryView) -> impl Iterator<Item = &Unknown> {
        let is_about = |scope: &UnknownScope| matches!(scope, UnknownScope::Profile { profile, .. } if *profile == summary.profile);
        self.unknowns
            .iter()
            .filter(move |(scope, _)| is_about(scope))
            .map(|(_, unknown)| unknown)
    }

    pub fn pod(&self, of: &WorkloadName, name: &PodName) -> Option<&PodView> {
        let (_, workload) = self.workloads.iter().find(|(known, _)| **known == *of)?;
        workload.pods.iter().find(|pod| pod.name == *name)
    }

    /// The object that a workload stands for.
    pub fn owner_of(&self, workload: &WorkloadName) -> Option<&LiveObject> {
        self.find_object(
            &workload.kind,
            Some(&workload.namespace),
            &workload.workload,
        )
    }

    pub(super) fn new(handle: ClusterRef) -> Self {
        let (summaries, workloads, nodes, unknowns) = Default::default();
        let (labels, releases, objects, stalls, notifications) = Default::default();
        Self {
            handle,
            labels,
            deleted: false,
            is_dormant: false,
            summaries,
            releases,
            objects,
            workloads,
            nodes,
            unknowns,
            stalls,
            notifications,
        }
    }

    /// Its name without the namespace.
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

    /// The workload that an object stands for.
    pub fn workload_of(&self, key: &ObjectKey) -> Option<&WorkloadView> {
        let is_it = |name: &WorkloadName| {
            (&name.workload, &name.kind, &name.namespace) == (&key.name, &key.kind, &key.namespace)
        };
        self.workloads
            .iter()
            .find(|(name, _)| is_it(name))
            .map(|(_, workload)| workload)
    }

    /// The objects of a kind, in any API group.
    pub fn objects_of(&self, kind: &str) -> impl Iterator<Item = &LiveObject> {
        self.objects.of_kind(kind)
    }

    /// The object that a user means by these words. Without a namespace, `default` is tried before the others.
    pub fn find_object(
        &self,
        kind: &str,
        namespace: Option<&str>,
        name: &str,
    ) -> Option<&LiveObject> {
        let in_namespace = |namespace: &str| {
            let first = ObjectKey {
                namespace: namespace.into(),
                name: name.into(),
                ..ObjectKey::first_of(kind)
            };
            self.objects.starting_at(&first).next().filter(|object| {
                let key = object.manifest.key();
                (&*key.kind, &*key.namespace, &*key.name) == (kind, namespace, name)
            })
        };
        let found = in_namespace(namespace.unwrap_or("default")).or_else(|| in_namespace(""));
        found.or_else(|| {
            self.objects_of(kind)
                .find(|object| namespace.is_none() && object.manifest.key().name == *name)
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
        self.objects.prefetch();
    }

    pub(super) fn fold(&mut self, event: &Event) {
        match &event.change {
            Change::Cluster {
                labels,
                ready,
                paused,
            } => {
                self.labels = labels.clone();
                self.deleted = false;
                self.is_dormant = *paused || !ready;
            }
            Change::ClusterDeleted => self.deleted = true,
            Change::SummaryCreated { profile, features } => {
                self.summaries.make_room();
                self.summaries.push(SummaryView::new(profile, *features))
            }
            Change::SummaryDeleted { profile } => {
                self.summaries.retain(|summary| summary.profile != *profile)
            }
            Change::Spec { profile, features } => {
                self.edit_summary(profile, |summary| summary.features = *features)
            }
            Change::Summary {
                profile,
                feature,
                status,
                message,
                ..
            } => {
                self.edit_summary(profile, |summary| {
                    summary.statuses[*feature as usize] = Some((*status, message.clone()));
                    summary.kinds[*feature as usize] = event.change.stall().map(|stall| stall.kind);
                });
            }
            Change::Waiting { profile, .. } => {
                self.edit_summary(profile, |summary| summary.waiting = event.change.stall());
            }
            Change::Leaving { profile } => {
                self.edit_summary(profile, |summary| summary.leaving = true)
            }
            Change::Owner { release, profile } => self
                .releases
                .entry(release.clone())
                .or_default()
                .owner
                .clone_from(profile),
            Change::Release { release, newest } => self
                .releases
                .entry(release.clone())
                .or_default()
                .fold(newest),
            Change::Resource {
                key, object: None, ..
            } => _ = self.objects.remove(key),
            Change::Workload { name, target } => self.workload(name).retarget(*target),
            Change::Pod(change) => self.fold_pod(change),
            Change::Node { name, ready } => {
                let node = self.node(name, event.t);
                (node.ready, node.was_ready) = (*ready, node.was_ready || *ready);
            }
            Change::Network { node, state } => {
                let node = self.node(node, event.t);
                (node.past, node.network, node.since) = (node.downtime(event.t), *state, event.t);
            }
            Change::Stalled { by, .. } => match event.change.stall() {
                Some(stall) => _ = self.stalls.insert(by.clone(), stall),
                None => _ = self.stalls.remove(by),
            },
            Change::Notification(notification) => self.notifications.push(notification.clone()),
            Change::Unknown { scope, unknown }
                if !self
                    .unknowns
                    .iter()
                    .any(|known| (&known.0, &known.1) == (scope, unknown)) =>
            {
                self.unknowns.push((scope.clone(), unknown.clone()));
            }
            _ => {}
        }
    }

    pub(super) fn fold_pod(&mut self, change: &PodChange) {
        self.workload(&change.of).fold(change);
    }

    fn edit_summary(&mut self, profile: &Name, edit: impl FnOnce(&mut SummaryView)) {
        self.summaries
            .iter_mut()
            .find(|summary| summary.profile == *profile)
            .map(edit);
    }

    #[inline]
    fn workload(&mut self, name: &Arc<WorkloadName>) -> &mut WorkloadView {
        let same = self
            .workloads
            .iter()
            .rposition(|(known, _)| Arc::ptr_eq(known, name));
        let index = same.unwrap_or_else(|| self.file_workload(name));
        &mut self.workloads[index].1
    }

    /// Where the workload is, under this very allocation of its name from now on.
    #[inline(never)]
    fn file_workload(&mut self, name: &Arc<WorkloadName>) -> usize {
        let found = self.workloads.iter().position(|(known, _)| known == name);
        match found {
            Some(index) => self.workloads[index].0 = name.clone(),
            None => {
                self.workloads.make_room();
                self.workloads.push((name.clone(), WorkloadView::default()))
            }
        }
        found.unwrap_or(self.workloads.len() - 1)
    }

    fn node(&mut self, name: &Name, now: Time) -> &mut NodeView {
        let index = self
            .nodes
            .iter()
            .rposition(|node| node.name == *name)
            .unwrap_or_else(|| {
                let (network, past) = (Network::Absent, Downtime::default());
                self.nodes.push(NodeView {
                    name: name.clone(),
                    ready: false,
                    was_ready: false,
                    network,
                    since: now,
                    past,
                });
                self.nodes.len() - 1
            });
        &mut self.nodes[index]
    }
}

impl SummaryView {
    fn new(profile: &Name, features: Features) -> Self {
        Self {
            profile: profile.clone(),
            features,
            statuses: Default::default(),
            kinds: Default::default(),
            waiting: None,
            leaving: false,
        }
    }

    pub fn status(&self, feature: Feature) -> Option<(FeatureStatus, &Name)> {
        self.statuses[feature as usize]
            .as_ref()
            .map(|(status, message)| (*status, message))
    }

    /// The kind of failure or wait that the feature's message tells of.
    pub fn stall_kind(&self, feature: Feature) -> Option<StallKind> {
        self.kinds[feature as usize]
    }

    pub fn is_updating(&self) -> bool {
        !self.leaving
            && self.statuses.iter().flatten().any(|(status, _)| {
                matches!(status, FeatureStatus::Provisioning | FeatureStatus::Failed)
            })
    }
}

impl ReleaseView {
    /// Its newest revision, unless that only records an uninstall.
    pub fn installed(&self) -> Option<&Revision> {
        self.newest
            .as_deref()
            .filter(|newest| newest.status != ReleaseStatus::Uninstalled)
    }

    fn fold(&mut self, newest: &Option<Arc<Revision>>) {
        self.newest.clone_from(newest);
        let status = self.installed().map(|newest| newest.status);
        self.just_lost = self.last_deployed.is_some() && status.is_none();
        self.was_modelled |= newest.as_ref().is_some_and(|newest| newest.modelled);
        match status {
            None => self.last_deployed = None,
            Some(ReleaseStatus::Deployed) => self.last_deployed.clone_from(newest),
            Some(_) => {}
        }
    }
}

impl WorkloadView {
    pub fn new(target: WorkloadTarget, pods: Vec<PodView>) -> Self {
        let ready = pods.iter().filter(|pod| pod.ready).count() as u32;
        Self {
            target: Some(target),
            pods,
            ready,
            peak: 0,
        }
    }

    pub fn ready_pods(&self) -> usize {
        self.ready as usize
    }

    /// Whether any of its pods has been ready.
    pub fn was_ready(&self) -> bool {
        self.peak > 0
    }

    /// Whether it has fewer ready pods than it had and still wants.
    pub fn is_degraded(&self) -> bool {
        self.target
            .is_some_and(|target| self.ready_pods() < self.peak.min(target.pods) as usize)
    }

    fn retarget(&mut self, target: Option<WorkloadTarget>) {
        let wanted = target.map_or(0, |target| target.pods);
        self.pods
            .reserve_exact((wanted as usize).saturating_sub(self.pods.len()));
        (self.target, self.peak) = (target, target.map_or(self.peak, |_| self.peak.min(wanted)));
    }

    fn fold(&mut self, change: &PodChange) {
        self.peak = self.peak.max(
            change
                .ready_pods
                .min(self.target.map_or(0, |target| target.pods)),
        );
        match (
            self.pods.iter().rposition(|pod| pod.name == change.name),
            change.status,
        ) {
            (Some(index), PodStatus::Deleted) => {
                self.ready -= u32::from(self.pods.remove(index).ready)
            }
            (Some(index), status) => {
                let pod = &mut self.pods[index];
                self.ready = self.ready + u32::from(change.ready) - u32::from(pod.ready);
                (pod.status, pod.ready) = (status, change.ready);
                if pod.node.is_none() {
                    pod.node.clone_from(&change.node);
                }
            }
            (None, status) => {
                let PodChange {
                    name,
                    node,
                    ready,
                    revision,
                    ..
                } = change;
                self.ready += u32::from(*ready);
                self.pods.push(PodView {
                    name: name.clone(),
                    node: node.clone(),
                    status,
                    ready: *ready,
                    revision: *revision,
                });
            }
        }
    }
}

impl NodeView {
    /// False for a real node of which no more is seen than whether it is Ready.
    pub fn is_network_known(&self) -> bool {
        !(self.was_ready && self.network == Network::Absent)
    }

    /// From time 0 until `now`.
    pub fn downtime(&self, now: Time) -> Downtime {
        let so_far = |state| {
            if self.network == state {
                now - self.since
            } else {
                Duration::ZERO
            }
        };
        Downtime {
            agent: self.past.agent + so_far(Network::AgentDown),
            network: self.past.network + so_far(Network::Down),
        }
    }
}
