//! The fleet at one point of its timeline, with the ages and totals that only a viewer needs.
//!
//! Totals are updated event by event, so that showing them never walks the fleet. They are kept apart from [`Fleet`] so
//! that a run without a viewer does not pay for them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::event::{Change, ClusterId, Event, FaultKind, SettleOutcome, UnknownScope};
use fleet_twin_model::pod::{PodName, PodStatus};
use fleet_twin_model::{Name, Time};
use fleet_twin_timeline::feed::Position;
use fleet_twin_timeline::stage::Stage;
use fleet_twin_timeline::view::{ClusterView, Fleet, SummaryView};

use super::Health;

/// The fleet after some events. A clone shares every cluster that has not changed.
#[derive(Clone, Default)]
pub struct Scene {
    /// The same view of the fleet that the checks see.
    pub fleet: Fleet,
    /// How many events have been folded.
    pub position: Position,
    /// The position after the last event that changed a summary, a release, a profile or a cluster's labels.
    pub summaries_changed: Position,
    /// The index of the step that began last.
    pub step: Option<usize>,
    /// When the last `settle` ended, and how.
    pub settled: Option<(Time, SettleOutcome)>,
    /// How often the controllers have restarted.
    pub restarts: usize,
    details: Vec<Arc<ClusterDetails>>,
    health: Vec<Health>,
    rollouts: BTreeMap<Name, Rollout>,
}

#[derive(Clone, Default)]
pub(super) struct ClusterDetails {
    pub unready: bool,
    pub paused: bool,
    /// The reason why a live cluster's pods and nodes are not being followed, if they are not.
    unwatched: Option<Name>,
    pub faults: BTreeSet<FaultKind>,
    /// One entry for each of the cluster's summaries, in the same order.
    summaries: Vec<SummaryTimes>,
    /// When each pod was created and how often it has crashed, by its namespace and name.
    pods: BTreeMap<(Name, Name), (Time, u32)>,
}

#[derive(Clone, Copy)]
pub(super) struct SummaryTimes {
    pub created: Time,
    /// When the summary last moved to another [`Stage`].
    pub stage_since: Time,
    /// The position at which the summary last got a spec.
    spec: Position,
}

#[derive(Clone, Default)]
struct Rollout {
    /// The position of the profile's last edit.
    edited: Position,
    is_holding: bool,
    /// How many of the profile's summaries are at each [`Stage`]. Those being deleted are left out.
    stages: [usize; 4],
    /// How many summaries are done, but with an earlier spec.
    stale: usize,
    leaving: usize,
    holders: BTreeSet<ClusterId>,
}

/// How far a profile has come, in clusters.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Progress {
    /// Clusters that are provisioned with the profile's current spec.
    pub updated: usize,
    /// Clusters that are in progress or waiting for a prerequisite.
    pub updating: usize,
    /// Clusters that wait for a `maxUpdate` slot.
    pub held: usize,
    /// Clusters on which the profile fails.
    pub failed: usize,
    /// Clusters that no longer match, and are not torn down yet.
    pub leaving: usize,
}

impl Scene {
    /// The worst state that applies to a cluster.
    pub fn health(&self, id: ClusterId) -> Health {
        self.health.get(id.index()).copied().unwrap_or_default()
    }

    /// One more than the highest cluster id. It changes only when clusters are added.
    pub fn id_count(&self) -> usize {
        self.health.len()
    }

    /// How far a profile has come.
    pub fn progress(&self, profile: &str) -> Progress {
        let Some(rollout) = self.rollouts.get(profile) else {
            return Progress::default();
        };
        let [done, blocked, working, failed] = rollout.stages;
        let held = self
            .fleet
            .profiles
            .get(profile)
            .map_or(0, |profile| profile.held);
        let updated = done - rollout.stale.min(held);
        Progress {
            updated,
            updating: blocked + working,
            held,
            failed,
            leaving: rollout.leaving,
        }
    }

    /// The clusters that hold a profile's `maxUpdate` slots.
    pub fn slot_holders(&self, profile: &str) -> impl Iterator<Item = ClusterId> + use<'_> {
        self.rollouts
            .get(profile)
            .into_iter()
            .flat_map(|rollout| rollout.holders.iter().copied())
    }

    /// The unusual conditions of the cluster itself, such as `paused` or `fault slow`.
    pub fn conditions(&self, cluster: &ClusterView) -> Vec<String> {
        let details = self.details(cluster);
        let flags = [
            (cluster.deleted, "deleted"),
            (details.unready, "not ready"),
            (details.paused, "paused"),
        ];
        let flags = flags
            .into_iter()
            .filter(|(holds, _)| *holds)
            .map(|(_, word)| word.to_owned());
        let faults = details.faults.iter().map(|kind| format!("fault {kind}"));
        flags
            .chain(faults)
            .chain(details.unwatched.iter().map(Name::to_string))
            .collect()
    }

    /// Whether the cluster's nodes and pods are still being followed.
    pub(crate) fn is_watched(&self, cluster: &ClusterView) -> bool {
        self.details(cluster).unwatched.is_none()
    }

    /// The time at which a summary reached its current [`Stage`].
    pub fn stage_since(&self, cluster: &ClusterView, summary: &SummaryView) -> Time {
        self.times(cluster, summary).stage_since
    }

    /// When a pod was created, and how often it has crashed.
    pub fn pod_creation_and_crashes(
        &self,
        cluster: &ClusterView,
        namespace: &Name,
        pod: &PodName,
    ) -> (Time, u32) {
        self.details(cluster)
            .pods
            .get(&pod_key(namespace, pod))
            .copied()
            .unwrap_or_default()
    }

    /// Whether `maxUpdate` keeps a newer spec from this summary.
    pub fn is_held(&self, cluster: &ClusterView, summary: &SummaryView) -> bool {
        self.rollouts.get(&summary.profile).is_some_and(|rollout| {
            rollout.is_holding
                && !summary.is_deleting
                && self.times(cluster, summary).spec < rollout.edited
        })
    }

    /// The profile that takes over from a summary which is on its way out.
    pub fn successor(&self, cluster: &ClusterView, summary: &SummaryView) -> Option<&Name> {
        if !summary.is_deleting {
            return None;
        }
        let successors = self
            .fleet
            .profiles
            .iter()
            .filter(|(_, view)| view.outline.transition_from.contains(&summary.profile));
        successors.map(|(name, _)| name).find(|name| {
            cluster
                .summary(name)
                .is_some_and(|successor| !successor.is_deleting)
                || summary
                    .waiting
                    .as_ref()
                    .is_some_and(|reason| super::causes::mentions(&reason.message, name))
        })
    }

    pub(super) fn details(&self, cluster: &ClusterView) -> &ClusterDetails {
        &self.details[cluster.handle.id.index()]
    }

    pub(super) fn times(&self, cluster: &ClusterView, summary: &SummaryView) -> SummaryTimes {
        let index = cluster
            .summaries
            .element_offset(summary)
            .expect("the summary is one of the cluster's");
        self.details(cluster).summaries[index]
    }

    pub fn fold(&mut self, event: &Event) {
        self.position += 1;
        let Some(id) = event.cluster.as_ref().map(|cluster| cluster.id) else {
            self.fleet.fold(event);
            self.fold_for_fleet(event);
            return;
        };
        if self.health.len() <= id.index() {
            self.health.resize(id.index() + 1, Health::Idle);
            self.details.resize_with(id.index() + 1, Arc::default);
        }
        match &event.change {
            Change::SummaryCreated { profile, .. }
            | Change::Spec { profile, .. }
            | Change::Summary { profile, .. }
            | Change::Waiting { profile, .. }
            | Change::SummaryDeleting { profile }
            | Change::SummaryDeleted { profile } => self.fold_summary(id, profile, event),
            Change::Unknown {
                scope: UnknownScope::Pods { namespace },
                unknown,
            } if namespace.is_empty() => {
                self.fleet.now = event.t;
                self.forget_pods(id, &unknown.cause);
            }
            _ => {
                self.fleet.fold(event);
                self.fold_for_cluster(id, event);
            }
        }
        self.update_health(id);
    }

    fn fold_for_fleet(&mut self, event: &Event) {
        match &event.change {
            Change::StepStarted { index } => self.step = Some(*index),
            Change::Settled { outcome } => self.settled = Some((event.t, *outcome)),
            Change::Restart => self.restarts += 1,
            Change::Profile { profile, .. } => {
                let rollout = self.rollouts.entry(profile.clone()).or_default();
                rollout.edited = self.position;
                rollout.stale = rollout.stages[Stage::Done as usize];
                if rollout.is_holding {
                    self.update_all_health();
                }
            }
            Change::Rollout { profile, held, .. } => {
                let rollout = self.rollouts.entry(profile.clone()).or_default();
                let is_holding = *held > 0;
                if rollout.is_holding != is_holding {
                    rollout.is_holding = is_holding;
                    self.update_all_health();
                }
            }
            _ => {}
        }
    }

    fn fold_for_cluster(&mut self, id: ClusterId, event: &Event) {
        let details = &mut self.details[id.index()];
        if details.unwatched.is_some()
            && matches!(event.change, Change::Node { .. } | Change::Pod(_))
        {
            Arc::make_mut(details).unwatched = None;
        }
        match &event.change {
            Change::Settled { outcome } => self.settled = Some((event.t, *outcome)),
            Change::Cluster { ready, paused, .. } => {
                let details = Arc::make_mut(details);
                details.unready = !ready;
                details.paused = *paused;
                self.summaries_changed = self.position;
            }
            Change::NodeDeleted { name } => {
                if let Some(cluster) = self.fleet.cluster_mut(id) {
                    cluster.nodes.retain(|node| node.name != *name);
                }
            }
            Change::Owner { .. } | Change::Release { .. } => self.summaries_changed = self.position,
            Change::Fault { kind, active } => {
                let faults = &mut Arc::make_mut(details).faults;
                if *active {
                    faults.insert(*kind);
                } else {
                    faults.remove(kind);
                }
            }
            Change::Slot { profile, taken } => {
                let holders = &mut self.rollouts.entry(profile.clone()).or_default().holders;
                if *taken {
                    holders.insert(id);
                } else {
                    holders.remove(&id);
                }
            }
            Change::Pod(pod) => {
                let pods = &mut Arc::make_mut(details).pods;
                let key = pod_key(&pod.of.namespace, &pod.name);
                if pod.status == PodStatus::Deleted {
                    pods.remove(&key);
                } else {
                    let (_, crashes) = pods.entry(key).or_insert((event.t, 0));
                    if pod.status == PodStatus::CrashLoopBackOff {
                        *crashes += 1;
                    }
                }
            }
            _ => {}
        }
    }

    /// Drops the pods and nodes of a cluster that is no longer followed. They would otherwise stay as last seen.
    fn forget_pods(&mut self, id: ClusterId, cause: &Name) {
        if let Some(cluster) = self.fleet.cluster_mut(id) {
            cluster.workloads = Default::default();
            cluster.nodes = Default::default();
        }
        let details = Arc::make_mut(&mut self.details[id.index()]);
        details.pods.clear();
        details.unwatched = Some(cause.clone());
    }

    fn fold_summary(&mut self, id: ClusterId, profile: &Name, event: &Event) {
        self.summaries_changed = self.position;
        let before = self.adjust_totals(id, profile, -1);
        // Only a damaged trace creates a summary twice.
        let is_new = matches!(event.change, Change::SummaryCreated { .. });
        if !(is_new && before.is_some()) {
            self.fleet.fold(event);
        }
        let times = &mut Arc::make_mut(&mut self.details[id.index()]).summaries;
        match (&event.change, before) {
            (_, None) if is_new => times.push(SummaryTimes {
                created: event.t,
                stage_since: event.t,
                spec: self.position,
            }),
            (Change::SummaryDeleted { .. }, Some((index, _))) => {
                times.remove(index);
            }
            (Change::Spec { .. }, Some((index, _))) => times[index].spec = self.position,
            _ => {}
        }
        if let Some((index, _)) = self
            .adjust_totals(id, profile, 1)
            .filter(|after| Some(*after) != before)
        {
            Arc::make_mut(&mut self.details[id.index()]).summaries[index].stage_since = event.t;
        }
    }

    /// Adds a summary to its profile's totals or subtracts it, and returns its index and its stage.
    fn adjust_totals(
        &mut self,
        id: ClusterId,
        profile: &Name,
        delta: isize,
    ) -> Option<(usize, Stage)> {
        let summaries = &self.fleet.cluster(id)?.summaries;
        let index = summaries
            .iter()
            .position(|summary| summary.profile == *profile)?;
        let summary = &summaries[index];
        let rollout = self.rollouts.entry(profile.clone()).or_default();
        let stage = summary.stage();
        let total = if summary.is_deleting {
            &mut rollout.leaving
        } else {
            &mut rollout.stages[stage as usize]
        };
        *total = total.saturating_add_signed(delta);
        let is_stale = self.details[id.index()].summaries[index].spec < rollout.edited;
        if is_stale && stage == Stage::Done && !summary.is_deleting {
            rollout.stale = rollout.stale.saturating_add_signed(delta);
        }
        Some((index, stage))
    }

    fn update_all_health(&mut self) {
        self.summaries_changed = self.position;
        for index in 1..self.health.len() {
            self.update_health(ClusterId(index as u32));
        }
    }

    fn update_health(&mut self, id: ClusterId) {
        let Some(cluster) = self.fleet.cluster(id) else {
            return;
        };
        self.health[id.index()] = match Health::of(cluster, self.is_watched(cluster)) {
            _ if cluster.deleted && cluster.summaries.is_empty() => Health::Idle,
            health if !self.details(cluster).faults.is_empty() => health.max(Health::Faulted),
            Health::Ready
                if cluster
                    .summaries
                    .iter()
                    .any(|summary| self.is_held(cluster, summary)) =>
            {
                Health::Held
            }
            health => health,
        };
    }
}

fn pod_key(namespace: &Name, pod: &PodName) -> (Name, Name) {
    match pod {
        PodName::Given(name) => (namespace.clone(), name.clone()),
        generated => (namespace.clone(), generated.to_string().into()),
    }
}
