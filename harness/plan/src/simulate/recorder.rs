//! Follows the timeline from the moment of the change, to catch what the two settled states do not show.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::api::{ClusterType, LiveObject, ObjectKey};
use fleet_twin_model::event::{Change, ClusterId, Event, SettleOutcome, Unknown, UnknownScope};
use fleet_twin_model::pod::{Network, PodStatus, WorkloadName};
use fleet_twin_model::{Duration, Name, Time};
use fleet_twin_timeline::view::{ClusterView, Fleet};

use crate::analyze::targets::{content_of, has_cni, owner_of};
use crate::findings::{Action, Content, PlannedChange, RolloutMetrics, Target};

/// What the change does to a profile's ClusterSummary on one cluster.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum SummaryTransition {
    #[default]
    Updated,
    Created,
    Deleted,
}

/// The last time that a planned change was carried out on one cluster.
pub(crate) struct ChangeRecord {
    /// The target's content afterwards. A removal leaves none.
    pub content: Option<Content>,
    pub profile: Option<Name>,
    /// How long the target was gone, if a removal has been undone.
    pub gone_for: Duration,
    at: Time,
}

/// Everything that the change has done on one cluster.
#[derive(Default)]
pub(crate) struct ClusterRecord {
    pub changes: BTreeMap<PlannedChange, ChangeRecord>,
    /// The profiles whose ClusterSummary was created, updated or marked for deletion.
    pub transitions: BTreeMap<Name, SummaryTransition>,
    /// The releases and objects whose owner was written, and so may be another profile now.
    pub owner_writes: BTreeSet<Target>,
    pub unknowns: Vec<(UnknownScope, Unknown)>,
    workloads: BTreeMap<Arc<WorkloadName>, WorkloadRecord>,
    degraded_workloads: usize,
    has_lost_nodes: bool,
    /// Whether the CNI that Sveltos gave the cluster is gone. This counts even though a cluster from
    /// manifests is simulated with a CNI of its own.
    has_lost_cni: bool,
}

#[derive(Default)]
struct WorkloadRecord {
    pods_started: u64,
    pods_stopped: u64,
    is_degraded: bool,
}

pub(crate) struct Recorder<'a> {
    before: &'a Fleet,
    pub records: BTreeMap<ClusterId, ClusterRecord>,
    pub notes: BTreeSet<Name>,
    /// Whether the fleet was found to flap.
    pub flaps: bool,
    /// For each profile with `maxUpdate`, the most clusters that were updating at once.
    pub peak_updating: BTreeMap<Name, usize>,
    updating: BTreeMap<Name, BTreeSet<ClusterId>>,
    last_event_at: Time,
    degraded_clusters: usize,
    peak_degraded: usize,
}

impl<'a> Recorder<'a> {
    pub fn new(before: &'a Fleet) -> Self {
        Self {
            before,
            records: BTreeMap::new(),
            notes: BTreeSet::new(),
            flaps: false,
            peak_updating: BTreeMap::new(),
            updating: BTreeMap::new(),
            last_event_at: before.now,
            degraded_clusters: 0,
            peak_degraded: 0,
        }
    }

    /// Records the events of one instant. They have already been applied to `fleet`.
    pub fn record(&mut self, events: impl Iterator<Item = Event>, fleet: &Fleet) {
        for event in events {
            if let Change::Note { text } = &event.change {
                self.notes.insert(text.clone());
            } else if let Change::Settled {
                outcome: SettleOutcome::Flapping,
            } = &event.change
            {
                self.flaps = true;
            } else if let Some(cluster) = &event.cluster {
                self.record_on_cluster(&event, cluster.id, fleet);
            }
        }
        self.peak_degraded = self.peak_degraded.max(self.degraded_clusters);
    }

    fn record_on_cluster(&mut self, event: &Event, id: ClusterId, fleet: &Fleet) {
        if let Change::Summary { profile, .. } | Change::SummaryDeleted { profile } = &event.change
        {
            self.count_updating(profile, &fleet[id], fleet);
        }
        let record = self.records.entry(id).or_default();
        self.degraded_clusters -= usize::from(record.is_degraded());
        record.record(event, self.before.cluster(id), &fleet[id]);
        self.degraded_clusters += usize::from(record.is_degraded());
        self.last_event_at = event.t;
    }

    fn count_updating(&mut self, profile: &Name, cluster: &ClusterView, fleet: &Fleet) {
        let has_max_update = fleet
            .profiles
            .get(profile)
            .is_some_and(|view| view.outline.limited);
        if !has_max_update {
            return;
        }
        let updating = self.updating.entry(profile.clone()).or_default();
        if cluster
            .summary(profile)
            .is_some_and(|summary| summary.is_updating())
        {
            updating.insert(cluster.handle.id);
        } else {
            updating.remove(&cluster.handle.id);
        }
        let peak = self.peak_updating.entry(profile.clone()).or_default();
        *peak = updating.len().max(*peak);
    }

    pub fn metrics(&self, after: &Fleet) -> RolloutMetrics {
        let mut metrics = RolloutMetrics {
            peak_degraded: self.peak_degraded,
            duration: self.last_event_at - self.before.now,
            ..RolloutMetrics::default()
        };
        for (id, record) in &self.records {
            record.add_pod_counts(&mut metrics);
            self.add_outages(*id, after, &mut metrics);
        }
        metrics
    }

    /// Adds the CNI outages that the nodes of one cluster have had since the change began.
    fn add_outages(&self, id: ClusterId, after: &Fleet, metrics: &mut RolloutMetrics) {
        let Some(old_cluster) = self.before.cluster(id) else {
            return;
        };
        let new_cluster = &after[id];
        let growth =
            |old: Duration, new: Duration| Duration::millis(new.as_millis() - old.as_millis());
        for (old_node, new_node) in old_cluster.nodes.iter().zip(&new_cluster.nodes) {
            if old_node.network != new_node.network && !new_cluster.deleted {
                metrics.nodes_without_agent += usize::from(new_node.network == Network::AgentDown);
                metrics.nodes_without_network += usize::from(new_node.network == Network::Down);
            }
            let old = old_node.downtime(self.before.now);
            let new = new_node.downtime(after.now);
            let longest = &mut metrics.downtime;
            longest.agent = longest.agent.max(growth(old.agent, new.agent));
            longest.network = longest.network.max(growth(old.network, new.network));
        }
    }
}

impl ClusterRecord {
    fn is_degraded(&self) -> bool {
        self.degraded_workloads > 0 || self.has_lost_nodes || self.has_lost_cni
    }

    /// `before` is the cluster before the change, and `now` is the cluster after the event.
    fn record(&mut self, event: &Event, before: Option<&ClusterView>, now: &ClusterView) {
        if let Some(change) = planned_change(&event.change, before, now) {
            self.record_change(change, event.t, before, now);
        }
        match &event.change {
            Change::Resource {
                key,
                object: Some(LiveObject { owner: Some(_), .. }),
                ..
            } => {
                self.owner_writes.insert(Target::Object(key.clone()));
            }
            Change::Owner { release, .. } => {
                self.owner_writes.insert(Target::Release(release.clone()));
            }
            Change::SummaryCreated { profile, .. } => {
                self.transitions
                    .entry(profile.clone())
                    .or_insert(SummaryTransition::Created);
            }
            Change::Spec { profile, .. } => {
                self.transitions
                    .entry(profile.clone())
                    .or_insert(SummaryTransition::Updated);
            }
            Change::SummaryDeleting { profile } => {
                self.transitions
                    .insert(profile.clone(), SummaryTransition::Deleted);
            }
            Change::Unknown { scope, unknown } => {
                self.unknowns.push((scope.clone(), unknown.clone()));
            }
            Change::Pod(pod)
                if pod.ready
                    || matches!(pod.status, PodStatus::Pending | PodStatus::Terminating) =>
            {
                let workload = self.refresh_workload(&pod.of, now);
                workload.pods_started += u64::from(pod.status == PodStatus::Pending);
                workload.pods_stopped += u64::from(pod.status == PodStatus::Terminating);
            }
            Change::Workload { name, target } => {
                self.refresh_workload(name, now);
                if name.kind == "DaemonSet" && (target.is_none() || self.has_lost_cni) {
                    self.has_lost_cni = before.is_some_and(has_cni) && !has_cni(now);
                }
            }
            Change::Node { .. } => {
                self.has_lost_nodes = now.nodes.iter().any(|node| node.was_ready && !node.ready);
            }
            _ => {}
        }
    }

    /// Updates whether the workload is degraded, and returns its record.
    fn refresh_workload(
        &mut self,
        name: &Arc<WorkloadName>,
        now: &ClusterView,
    ) -> &mut WorkloadRecord {
        // Comparing pointers is quicker, and usually finds the workload.
        let found = now
            .workloads
            .iter()
            .find(|(known, _)| Arc::ptr_eq(known, name))
            .or_else(|| now.workloads.iter().find(|(known, _)| known == name));
        let record = self.workloads.entry(name.clone()).or_default();
        self.degraded_workloads -= usize::from(record.is_degraded);
        record.is_degraded = found.is_some_and(|(_, workload)| workload.is_degraded());
        self.degraded_workloads += usize::from(record.is_degraded);
        record
    }

    fn record_change(
        &mut self,
        change: PlannedChange,
        at: Time,
        before: Option<&ClusterView>,
        now: &ClusterView,
    ) {
        if let Some(removal) = removal_undone_by(&change)
            && let Some(record) = self.changes.get_mut(&removal)
        {
            record.gone_for = record.gone_for.max(at - record.at);
        }
        let old_owner = before.and_then(|before| owner_of(before, &change.target));
        let new_owner = owner_of(now, &change.target);
        let (content, profile) = if change.action.is_removal() {
            (None, old_owner.or(new_owner))
        } else {
            (content_of(now, &change.target), new_owner.or(old_owner))
        };
        let record = ChangeRecord {
            content,
            profile,
            gone_for: Duration::ZERO,
            at,
        };
        self.changes.insert(change, record);
    }

    fn add_pod_counts(&self, metrics: &mut RolloutMetrics) {
        for (name, workload) in &self.workloads {
            if workload.pods_started + workload.pods_stopped == 0 {
                continue;
            }
            let restarted = workload.pods_started.min(workload.pods_stopped);
            let total = metrics.pods.entry(name.clone()).or_default();
            total.restarted += restarted;
            total.removed += workload.pods_stopped - restarted;
            total.added += workload.pods_started - restarted;
            total.cluster_count += 1;
        }
    }
}

/// The Helm operation or object write that an event amounts to, if any.
fn planned_change(
    change: &Change,
    before: Option<&ClusterView>,
    now: &ClusterView,
) -> Option<PlannedChange> {
    let successful = |action, target| PlannedChange {
        action,
        target,
        fails: false,
    };
    match change {
        Change::Helm {
            release,
            action,
            ok,
            ..
        } => Some(PlannedChange {
            action: (*action).into(),
            target: Target::Release(release.clone()),
            fails: !ok,
        }),
        Change::Object { action, key } => {
            Some(successful((*action).into(), Target::Object(key.clone())))
        }
        // Deleting a namespace or a CRD removes releases and objects without any operation on them.
        Change::Release {
            release,
            newest: None,
        } => {
            let target = Target::Release(release.clone());
            let was_installed = content_of(before?, &target).is_some();
            was_installed.then(|| successful(Action::Uninstall, target))
        }
        Change::Resource {
            key, object: None, ..
        } if is_listed_deletion(key, before?, now) => {
            Some(successful(Action::Delete, Target::Object(key.clone())))
        }
        _ => None,
    }
}

/// Whether a plan lists the disappearance of this object as a deletion. It does for an object that a
/// profile deployed, for a cluster, and for an object that an upgrade drops from a chart. The objects of
/// an uninstalled release are covered by the uninstall.
fn is_listed_deletion(key: &Arc<ObjectKey>, before: &ClusterView, now: &ClusterView) -> bool {
    let Some(object) = before.objects.get(key) else {
        return false;
    };
    let release = object
        .release
        .as_ref()
        .and_then(|release| now.releases.get(release));
    object.owner.is_some()
        || release.is_some_and(|release| release.installed().is_some())
        || ClusterType::of(key).is_some()
}

/// The removal that an install or a creation would undo.
fn removal_undone_by(change: &PlannedChange) -> Option<PlannedChange> {
    let action = match change.action {
        Action::Install => Action::Uninstall,
        Action::Create => Action::Delete,
        Action::Uninstall
        | Action::Delete
        | Action::Rollback
        | Action::Upgrade
        | Action::Update => return None,
    };
    Some(PlannedChange {
        action,
        ..change.clone()
    })
}
