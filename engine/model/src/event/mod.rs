//! The timeline: everything that happens in a run, in order.
//!
//! Checks, reports and the view of the fleet are functions of these events alone. An event
//! serializes as one line of a trace, so names here are a released format.

mod cluster;
mod notification;
mod profile;
mod release;
mod scope;

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::cluster::{ClusterId, ClusterRef};
pub use self::notification::Notification;
pub use self::profile::{Features, ProfileOutline};
pub use self::release::{ChartUnknowns, HelmAction, ReleaseStatus, Revision};
pub use self::scope::UnknownScope;
pub use crate::api::{Channel, FeatureStatus, ObjectAction};
use crate::api::{Feature, Labels, LiveObject, ObjectKey, ReleaseKey};
use crate::pod::{Network, PodChange, WorkloadName, WorkloadTarget};
pub use crate::stall::{Stall, StallKind};
pub use crate::unknown::{Unknown, UnknownKind};
use crate::{Name, Time};

/// One entry of the timeline.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Event {
    pub t: Time,
    #[serde(flatten)]
    pub change: Change,
    /// An event that concerns the whole fleet has no cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<ClusterRef>,
}

/// The content of an event. A `profile` field holds a ClusterProfile's name, or a Profile's `namespace/name`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(
    tag = "type",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
pub enum Change {
    /// A step of the scenario begins.
    StepStarted {
        index: usize,
    },
    /// A step of the scenario has ended.
    Step {
        index: usize,
    },
    /// A `settle` step has its result.
    Settled {
        outcome: SettleOutcome,
    },
    /// The controllers restarted, and lost their in-memory state.
    Restart,
    /// A cluster was registered, or its object was edited.
    Cluster {
        labels: Arc<Labels>,
        ready: bool,
        paused: bool,
    },
    /// A cluster's object is gone.
    ClusterDeleted,
    /// A profile was created or edited.
    Profile {
        profile: Name,
        #[serde(flatten)]
        outline: Arc<ProfileOutline>,
    },
    /// A profile is gone.
    ProfileDeleted {
        profile: Name,
    },
    /// The number of clusters that hold a `maxUpdate` slot (`updating`), or that wait for one (`held`), changed.
    Rollout {
        profile: Name,
        slots: usize,
        updating: usize,
        held: usize,
    },
    /// A cluster took or gave up a `maxUpdate` slot.
    Slot {
        profile: Name,
        taken: bool,
    },
    SummaryCreated {
        profile: Name,
        features: Features,
    },
    /// A summary was given a new spec.
    Spec {
        profile: Name,
        features: Features,
    },
    /// A feature's status or message changed.
    Summary {
        profile: Name,
        feature: Feature,
        status: FeatureStatus,
        message: Name,
        /// The kind is set whenever there is a message.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        kind: Option<StallKind>,
    },
    /// A summary waits for a reason that no feature's status shows. An empty reason means that the wait is over.
    Waiting {
        profile: Name,
        reason: Name,
        /// The kind is set whenever there is a reason.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        kind: Option<StallKind>,
    },
    /// A summary was marked for deletion.
    #[serde(rename = "leaving")]
    SummaryDeleting {
        profile: Name,
    },
    SummaryDeleted {
        profile: Name,
    },
    /// The profile that manages a release changed.
    Owner {
        release: ReleaseKey,
        profile: Option<Name>,
    },
    /// A Helm operation ended.
    Helm {
        release: ReleaseKey,
        action: HelmAction,
        version: Name,
        ok: bool,
    },
    /// A release's newest revision changed. `newest` is `None` when the release is gone.
    Release {
        release: ReleaseKey,
        newest: Option<Arc<Revision>>,
    },
    /// Sveltos wrote an object of policyRefs or kustomizationRefs.
    Object {
        action: ObjectAction,
        #[serde(flatten)]
        key: Arc<ObjectKey>,
    },
    /// An object changed or is gone, whoever did it. A trace stores the content apart.
    Resource {
        #[serde(flatten)]
        key: Arc<ObjectKey>,
        #[serde(skip)]
        object: Option<LiveObject>,
        by_hand: bool,
    },
    /// A workload wants another number of pods, or another revision of them. `target` is `None` when it is gone.
    Workload {
        #[serde(flatten)]
        name: Arc<WorkloadName>,
        target: Option<WorkloadTarget>,
    },
    Pod(PodChange),
    Node {
        name: Name,
        ready: bool,
    },
    /// A real cluster's node is gone. It has turned not ready before.
    NodeDeleted {
        name: Name,
    },
    /// The state of a node's pod network changed.
    Network {
        node: Name,
        state: Network,
    },
    /// A fault was injected or healed.
    Fault {
        kind: FaultKind,
        active: bool,
    },
    /// The controller of an object other than a profile did something. `by` is `Kind name`.
    Controller {
        by: Name,
        action: Name,
    },
    /// An EventTrigger wrote an object of the management cluster, for events in the event's cluster.
    Generated {
        trigger: Name,
        action: ObjectAction,
        #[serde(flatten)]
        key: Arc<ObjectKey>,
    },
    /// An object other than a profile makes no progress on a cluster. An empty reason ends the stall.
    Stalled {
        by: Name,
        reason: Name,
        /// The kind is set whenever there is a reason.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        kind: Option<StallKind>,
    },
    /// A ClusterHealthCheck notified someone, or tried to. Nothing is really sent.
    Notification(Arc<Notification>),
    /// Controllers keep causing each other's work, in this order.
    Cycle {
        links: Vec<Name>,
    },
    /// The twin cannot tell what happens here.
    Unknown {
        #[serde(flatten)]
        scope: UnknownScope,
        #[serde(flatten)]
        unknown: Unknown,
    },
    /// Sveltos does something that its users may not expect.
    Note {
        text: Name,
    },
}

impl Change {
    /// Builds a [`Change::Summary`]. `stall` is the feature's failure or wait, if it has one.
    pub fn summary(
        profile: Name,
        feature: Feature,
        status: FeatureStatus,
        stall: Option<&Stall>,
    ) -> Self {
        let (kind, message) = kind_and_message(stall);
        Self::Summary {
            profile,
            feature,
            status,
            message,
            kind,
        }
    }

    /// Builds a [`Change::Waiting`]. Without a `stall`, it says that the wait is over.
    pub fn waiting(profile: Name, stall: Option<&Stall>) -> Self {
        let (kind, reason) = kind_and_message(stall);
        Self::Waiting {
            profile,
            reason,
            kind,
        }
    }

    /// Builds a [`Change::Stalled`]. Without a `stall`, it says that the stall is over.
    pub fn stalled(by: Name, stall: Option<&Stall>) -> Self {
        let (kind, reason) = kind_and_message(stall);
        Self::Stalled { by, reason, kind }
    }

    /// The failure or the wait that the event reports. A trace may hold its message without a kind.
    pub fn stall(&self) -> Option<Stall> {
        let (message, kind) = match self {
            Self::Summary { message, kind, .. } => (message, kind),
            Self::Waiting { reason, kind, .. } | Self::Stalled { reason, kind, .. } => {
                (reason, kind)
            }
            _ => return None,
        };
        match kind {
            Some(kind) => Some(Stall::new(*kind, message.clone())),
            None => Stall::recognize(message),
        }
    }

    /// Whether the event is about a pod, a node or a node's network. Most events are.
    #[inline]
    pub fn is_pod_or_node_event(&self) -> bool {
        matches!(
            self,
            Self::Pod(_) | Self::Node { .. } | Self::Network { .. }
        )
    }
}

fn kind_and_message(stall: Option<&Stall>) -> (Option<StallKind>, Name) {
    match stall {
        Some(stall) => (Some(stall.kind), stall.message.clone()),
        None => (None, Name::default()),
    }
}

/// What can be made to go wrong in a cluster.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
)]
#[serde(rename_all = "camelCase")]
pub enum FaultKind {
    /// Every call to the cluster times out.
    Unreachable,
    /// Every install, upgrade and uninstall fails.
    HelmFails,
    /// Pods go into CrashLoopBackOff.
    PodsCrash,
    /// Nodes stop.
    NodeDown,
    /// Calls and pods take longer.
    Slow,
}

/// How a `settle` step ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SettleOutcome {
    /// Nothing is left to do.
    Converged,
    /// Only retries are left, and they change nothing.
    Blocked,
    /// The controllers keep undoing each other's work.
    Flapping,
    /// The fleet was still changing when the step's time was up.
    TimedOut,
}

/// Displays enums in the words that they serialize to.
macro_rules! display_as_serialized {
    ($($name:ty),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(f)
            }
        }
    )*};
}

display_as_serialized!(
    FeatureStatus,
    HelmAction,
    ObjectAction,
    ReleaseStatus,
    FaultKind,
    Network,
    Channel
);
