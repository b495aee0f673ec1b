//! A summary of a run, in which the same event on many clusters becomes one line.

use std::collections::BTreeMap;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use fleet_twin_model::api::{Feature, ObjectKey, ReleaseKey};
use fleet_twin_model::event::{
    Change, ClusterId, Event, FeatureStatus, HelmAction, Notification, ObjectAction, SettleOutcome,
    Unknown,
};
use fleet_twin_model::pod::{Network, PodChange, PodStatus, WorkloadName};
use fleet_twin_model::status_message::names_liveness_check;
use fleet_twin_model::{Name, Time};

use crate::view::{Blocker, Fleet};

/// The limit on distinct topics in one step. Events about further topics are only counted.
const MAX_TOPICS: usize = 500;

#[derive(Default)]
pub struct RunSummary {
    pub steps: Vec<StepSummary>,
    pub helm: BTreeMap<HelmOperation, Tally>,
    pub churn: BTreeMap<Arc<WorkloadName>, Churn>,
    pub unknowns: BTreeMap<Unknown, Tally>,
    pub notes: Vec<Name>,
    /// The cluster whose object the current step wrote last, and the time of that write.
    last_cluster_edit: Option<(ClusterId, Time)>,
}

#[derive(Default)]
pub struct StepSummary {
    pub began: Time,
    pub topics: BTreeMap<Topic, Tally>,
    pub(crate) omitted_events: usize,
    /// When and how the step settled, and what was blocked then.
    pub settled: Option<(Time, SettleOutcome, Vec<Blocker>)>,
    /// How many events the step has had, which orders the topics of one instant.
    events: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct HelmOperation {
    pub release: ReleaseKey,
    pub action: HelmAction,
    pub version: Name,
    pub ok: bool,
}

/// The subject of one line of the summary.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Helm(HelmOperation),
    Object(ObjectAction, Arc<ObjectKey>),
    Status(Name, Feature, FeatureStatus, Name),
    Waiting(Name, Name),
    Gone(Name),
    Network(Network),
    NodeNotReady,
    PodsCrash(Arc<WorkloadName>),
    Generated(Name, ObjectAction, ObjectKey),
    Controller(Name, Name),
    Stalled(Name, Name),
    Notification(Notification),
}

/// How often something happened, when, and on which clusters.
#[derive(Debug, Clone, Default)]
pub struct Tally {
    pub first: Time,
    pub last: Time,
    /// The position of the first such event within its step.
    pub order: u64,
    pub times: u64,
    clusters: FixedBitSet,
}

/// How many pods of one workload were started and stopped.
#[derive(Default)]
pub struct Churn {
    pub started: u64,
    pub stopped: u64,
    pub(crate) tally: Tally,
}

impl Tally {
    fn add(&mut self, event: &Event) {
        if self.times == 0 {
            self.first = event.t;
        }
        self.last = event.t;
        self.times += 1;
        if let Some(cluster) = &event.cluster {
            self.clusters.grow_and_insert(cluster.id.index());
        }
    }

    pub fn clusters(&self) -> impl Iterator<Item = ClusterId> {
        self.clusters.ones().map(|index| ClusterId(index as u32))
    }
}

/// Adds to the entry for `key`, and clones the key only when the entry is new.
#[inline(never)]
fn update_entry<K: Ord + Clone, V: Default>(
    map: &mut BTreeMap<K, V>,
    key: &K,
    update: impl FnOnce(&mut V),
) {
    match map.get_mut(key) {
        Some(entry) => update(entry),
        None => update(map.entry(key.clone()).or_default()),
    }
}

impl RunSummary {
    pub fn record(&mut self, event: &Event, fleet: &Fleet) {
        let general_message = |message: &Name| match &event.cluster {
            Some(cluster) if !message.is_empty() => fleet[cluster.id].generalize(message).into(),
            _ => message.clone(),
        };
        let general_name_of = |profile: &Name| match &event.cluster {
            Some(cluster) => fleet.general_profile(profile, &fleet[cluster.id]),
            None => profile.clone(),
        };
        let topic = match &event.change {
            Change::StepStarted { .. } => {
                self.last_cluster_edit = None;
                self.steps.push(StepSummary {
                    began: event.t,
                    ..StepSummary::default()
                });
                return;
            }
            Change::Note { text } if !self.notes.contains(text) => {
                self.notes.push(text.clone());
                return;
            }
            Change::Unknown { unknown, .. } => {
                update_entry(&mut self.unknowns, unknown, |tally| tally.add(event));
                return;
            }
            // The scenario did not cause anything that happens before its first step.
            _ if self.steps.is_empty() => return,
            Change::Settled { outcome } => {
                let blockers = if *outcome == SettleOutcome::Blocked {
                    fleet.blockers()
                } else {
                    Vec::new()
                };
                if let Some(step) = self.steps.last_mut() {
                    step.settled = Some((event.t, *outcome, blockers));
                }
                return;
            }
            Change::Helm {
                release,
                action,
                version,
                ok,
            } => {
                let operation = HelmOperation {
                    release: release.clone(),
                    action: *action,
                    version: version.clone(),
                    ok: *ok,
                };
                update_entry(&mut self.helm, &operation, |tally| tally.add(event));
                Topic::Helm(operation)
            }
            Change::Pod(pod) => return self.record_pod(event, pod),
            Change::Object { action, key } => Topic::Object(*action, key.clone()),
            Change::Summary {
                status:
                    FeatureStatus::Provisioning | FeatureStatus::Removing | FeatureStatus::Removed,
                ..
            } => return,
            Change::Summary {
                profile,
                feature,
                status,
                message,
                ..
            } => Topic::Status(
                general_name_of(profile),
                *feature,
                *status,
                general_message(message),
            ),
            Change::Waiting {
                profile, reason, ..
            } if !reason.is_empty() => {
                Topic::Waiting(general_name_of(profile), general_message(reason))
            }
            Change::SummaryDeleted { profile } => Topic::Gone(general_name_of(profile)),
            Change::Cluster { .. } => {
                self.last_cluster_edit =
                    event.cluster.as_ref().map(|cluster| (cluster.id, event.t));
                return;
            }
            // The nodes and the network that a cluster is registered with are initial state, not changes.
            Change::Network { .. } | Change::Node { .. }
                if event.cluster.as_ref().is_some_and(|cluster| {
                    self.last_cluster_edit == Some((cluster.id, event.t))
                }) =>
            {
                return;
            }
            Change::Node { ready: false, .. } => Topic::NodeNotReady,
            Change::Network { state, .. } if *state != Network::Absent => Topic::Network(*state),
            _ if let Some(topic) = automation_topic(event, fleet) => topic,
            _ => return,
        };
        self.add_to_step(topic, event);
    }

    /// The fast path of [`record`](Self::record) for a pod event.
    #[inline]
    pub(crate) fn record_pod(&mut self, event: &Event, pod: &PodChange) {
        if self.steps.is_empty() {
            return;
        }
        match pod.status {
            PodStatus::CrashLoopBackOff => {
                self.add_to_step(Topic::PodsCrash(pod.of.clone()), event)
            }
            PodStatus::Pending | PodStatus::Terminating => {
                update_entry(&mut self.churn, &pod.of, |churn| {
                    if pod.status == PodStatus::Pending {
                        churn.started += 1;
                    } else {
                        churn.stopped += 1;
                    }
                    churn.tally.add(event);
                })
            }
            _ => {}
        }
    }

    fn add_to_step(&mut self, topic: Topic, event: &Event) {
        if let Some(step) = self.steps.last_mut() {
            step.add(topic, event);
        }
    }
}

/// The topic for an event of a controller other than the add-on controller, with cluster names left out.
fn automation_topic(event: &Event, fleet: &Fleet) -> Option<Topic> {
    Some(match &event.change {
        Change::Generated {
            trigger,
            action,
            key,
        } => {
            let name = fleet[event.cluster.as_ref()?.id]
                .general_name(&key.name)
                .into();
            Topic::Generated(
                trigger.clone(),
                *action,
                ObjectKey {
                    name,
                    ..ObjectKey::clone(key)
                },
            )
        }
        Change::Controller { by, action } => Topic::Controller(by.clone(), action.clone()),
        Change::Stalled { by, reason, .. } if !reason.is_empty() => {
            Topic::Stalled(by.clone(), reason.clone())
        }
        Change::Notification(sent) => {
            // The first line names the cluster, and later ones name pods.
            let checks = sent
                .message
                .lines()
                .filter(|line| names_liveness_check(line));
            let message = [""]
                .into_iter()
                .chain(checks)
                .collect::<Vec<_>>()
                .join("\n")
                .into();
            Topic::Notification(Notification {
                message,
                ..Notification::clone(sent)
            })
        }
        _ => return None,
    })
}

impl StepSummary {
    fn add(&mut self, topic: Topic, event: &Event) {
        self.events += 1;
        if self.topics.len() < MAX_TOPICS || self.topics.contains_key(&topic) {
            self.topics
                .entry(topic)
                .or_insert_with(|| Tally {
                    order: self.events,
                    ..Tally::default()
                })
                .add(event);
        } else {
            self.omitted_events += 1;
        }
    }
}
