//! The fleet at one point of its timeline, with the ages and totals that only a watcher needs.
//!
//! Totals are kept up event by event, so that showing them never walks the fleet. They are apart from
//! [`Fleet`] so that a run that nobody watches does not pay for them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::event::{Change, ClusterId, Event, FaultKind, Settlement, UnknownScope};
use fleet_twin_model::pod::{PodName, PodStatus};
use fleet_twin_model::{Name, Time};
use fleet_twin_timeline::feed::Position;
use fleet_twin_timeline::stage::Stage;
use fleet_twin_timeline::view::{ClusterView, Fleet, SummaryView};

use super::Health;

/// The fleet after some events. A clone shares every cluster that has not changed.
#[derive(Clone, Default)]
pub struct Scene {
    /// What the checks see too.
    pub fleet: Fleet,
    /// How many events it has seen.
    pub position: Position,
    /// The position after the last event that changed a summary, a release, a profile or a cluster's labels.
    pub summaries_changed: Position,
    /// The index of the step that began last.
    pub step: Option<usize>,
    /// When the last `settle` ended, and how.
    pub settled: Option<(Time, Settlement)>,
    /// How often the controllers have restarted.
    pub restarts: usize,
    details: Vec<Arc<Details>>,
    health: Vec<Health>,
    rollouts: BTreeMap<Name, Rollout>,
}

#[derive(Clone, Default)]
pub(super) struct Details {
    pub unready: bool,
    pub paused: bool,
    /// Why a live cluster's pods and nodes are not followed at present.
    unwatched: Option<Name>,
    pub faults: BTreeSet<FaultKind>,
    /// In the order of the cluster's summaries.
    summaries: Vec<SummaryTimes>,
    /// By namespace and name: when each pod was created, and how often it has crashed.
    pods: BTreeMap<(Name, Name), (Time, u32)>,
}

#[derive(Clone, Copy)]
pub(super) struct SummaryTimes {
    pub created: Time,
    /// When it last moved to another [`Stage`].
    pub staged: Time,
    spec: Position,
}

#[derive(Clone, Default)]
struct Rollout {
    edited: Position,
    is_holding: bool,
    /// Its live summaries, by [`Stage`].
    stages: [usize; 4],
    /// Those that are done, but with an earlier spec.
    stale: usize,
    leaving: usize,
    holders: BTreeSet<ClusterId>,
}

/// How far a profile has come, in clusters.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Progress {
    /// Provisioned with the profile's spec.
    pub updated: usize,
    /// At work, or waiting for a prerequisite.
    pub updating: usize,
    /// Waiting for a `maxUpdate` slot.
    pub held: usize,
    /// Failing.
    pub failed: usize,
    /// No longer matched, and not torn down yet.
    pub leaving: usize,
}

impl Scene {
    /// The worst that is true of a cluster.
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

    /// What is out of the ordinary about a cluster itself: `paused`, `fault slow`.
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

    /// Whether what has been told of a cluster's nodes is still kept up to date.
    pub fn is_watched(&self, cluster: &ClusterView) -> bool {
        self.details(cluster).unwatched.is_none()
    }

    /// Since when a summary has been at its [`Stage`].
    pub fn staged(&self, cluster: &ClusterView, summary: &SummaryView) -> Time {
        self.times(cluster, summary).staged
    }

    /// When a pod was created, and how often it has crashed.
    pub fn pod_life(&self, cluster: &ClusterView, namespace: &Name, pod: &PodName) -> (Time, u32) {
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
                && !summary.leaving
                && self.times(cluster, summary).spec < rollout.edited
        })
    }

    /// The profile that takes over from a summary which is on its way out.
    pub fn successor(&self, cluster: &ClusterView, summary: &SummaryView) -> Option<&Name> {
        if !summary.leaving {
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
                .is_some_and(|successor| !successor.leaving)
                || summary
                    .waiting
                    .as_ref()
                    .is_some_and(|reason| super::causes::mentions(&reason.message, name))
        })
    }

    pub(super) fn details(&self, cluster: &ClusterView) -> &Details {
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
            return self.fold_for_fleet(event);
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
            | Change::Leaving { profile }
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
        self.assess(id);
    }

    fn fold_for_fleet(&mut self, event: &Event) {
        match &event.change {
            Change::StepStarted { index } => self.step = Some(*index),
            Change::Settled { outcome } => self.settled = Some((event.t, *outcome)),
            Change::Restart => self.restarts += 1,
            Change::Profile { profile, .. } => {
                let rollout = self.rollouts.entry(profile.clone()).or_default();
                (rollout.edited, rollout.stale) =
                    (self.position, rollout.stages[Stage::Done as usize]);
                if rollout.is_holding {
                    self.assess_all();
                }
            }
            Change::Rollout { profile, held, .. } => {
                let rollout = self.rollouts.entry(profile.clone()).or_default();
                if std::mem::replace(&mut rollout.is_holding, *held > 0) != (*held > 0) {
                    self.assess_all();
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
                (details.unready, details.paused, self.summaries_changed) =
                    (!ready, *paused, self.position);
            }
            Change::NodeDeleted { name } => self
                .fleet
                .cluster_mut(id)
                .into_iter()
                .for_each(|it| it.nodes.retain(|node| node.name != *name)),
            Change::Owner { .. } | Change::Release { .. } => self.summaries_changed = self.position,
            Change::Fault { kind, active: true } => _ = Arc::make_mut(details).faults.insert(*kind),
            Change::Fault {
                kind,
                active: false,
            } => _ = Arc::make_mut(details).faults.remove(kind),
            Change::Slot { profile, taken } => {
                let holders = &mut self.rollouts.entry(profile.clone()).or_default().holders;
                _ = if *taken {
                    holders.insert(id)
                } else {
                    holders.remove(&id)
                };
            }
            Change::Pod(pod) => {
                let (pods, key) = (
                    &mut Arc::make_mut(details).pods,
                    pod_key(&pod.of.namespace, &pod.name),
                );
                if pod.status == PodStatus::Deleted {
                    pods.remove(&key);
                } else {
                    pods.entry(key).or_insert((event.t, 0)).1 +=
                        u32::from(pod.status == PodStatus::CrashLoopBackOff);
                }
            }
            _ => {}
        }
    }

    /// Pods and nodes that nobody follows any longer would stay as they were last seen.
    fn forget_pods(&mut self, id: ClusterId, cause: &Name) {
        if let Some(cluster) = self.fleet.cluster_mut(id) {
            (cluster.workloads, cluster.nodes) = Default::default();
        }
        let details = Arc::make_mut(&mut self.details[id.index()]);
        (details.pods, details.unwatched) = (BTreeMap::new(), Some(cause.clone()));
    }

    fn fold_summary(&mut self, id: ClusterId, profile: &Name, event: &Event) {
        self.summaries_changed = self.position;
        let before = self.tally(id, profile, -1);
        // Only a damaged trace creates a summary twice.
        let is_new = matches!(event.change, Change::SummaryCreated { .. });
        if !(is_new && before.is_some()) {
            self.fleet.fold(event);
        }
        let times = &mut Arc::make_mut(&mut self.details[id.index()]).summaries;
        match (&event.change, before) {
            (_, None) if is_new => times.push(SummaryTimes {
                created: event.t,
                staged: event.t,
                spec: self.position,
            }),
            (Change::SummaryDeleted { .. }, Some((index, _))) => _ = times.remove(index),
            (Change::Spec { .. }, Some((index, _))) => times[index].spec = self.position,
            _ => {}
        }
        if let Some((index, _)) = self
            .tally(id, profile, 1)
            .filter(|after| Some(*after) != before)
        {
            Arc::make_mut(&mut self.details[id.index()]).summaries[index].staged = event.t;
        }
    }

    /// Adds a summary to its profile's totals or takes it off, and gives its index and its stage.
    fn tally(&mut self, id: ClusterId, profile: &Name, by: isize) -> Option<(usize, Stage)> {
        let summaries = &self.fleet.cluster(id)?.summaries;
        let index = summaries
            .iter()
            .position(|summary| summary.profile == *profile)?;
        let (summary, rollout) = (
            &summaries[index],
            self.rollouts.entry(profile.clone()).or_default(),
        );
        let stage = summary.stage();
        let total = if summary.leaving {
            &mut rollout.leaving
        } else {
            &mut rollout.stages[stage as usize]
        };
        *total = total.saturating_add_signed(by);
        let is_stale = self.details[id.index()].summaries[index].spec < rollout.edited;
        if is_stale && stage == Stage::Done && !summary.leaving {
            rollout.stale = rollout.stale.saturating_add_signed(by);
        }
        Some((index, stage))
    }

    fn assess_all(&mut self) {
        self.summaries_changed = self.position;
        (1..self.health.len()).for_each(|index| self.assess(ClusterId(index as u32)));
    }

    fn assess(&mut self, id: ClusterId) {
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
