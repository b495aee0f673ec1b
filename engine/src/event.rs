//! The timeline: everything that happens in a run, in order.
//!
//! Checks, reports and the view of the fleet are functions of these events alone. An event
//! serializes as one line of a trace, so names here are a released format.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::api::{Feature, Labels, LiveObject, ObjectKey, ReleaseKey, Values};
use crate::pod::{Network, PodChange, WorkloadName, WorkloadTarget};
use crate::{Name, Time};

/// A cluster's position in tables that have a row for each.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClusterId(pub u32);

impl ClusterId {
    /// The management cluster.
    pub const MANAGEMENT: Self = Self(0);

    /// As an index.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A cluster's id and name. Only the name is serialized; a reader assigns ids anew.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ClusterRef {
    /// Its id within this run.
    #[serde(skip)]
    pub id: ClusterId,
    /// `namespace/name`, or `management`.
    pub name: Name,
}

impl ClusterRef {
    /// The management cluster.
    pub fn management() -> Self {
        Self { id: ClusterId::MANAGEMENT, name: "management".into() }
    }
}

/// Something that happened.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Event {
    /// When.
    pub t: Time,
    /// What.
    #[serde(flatten)]
    pub change: Change,
    /// Where, unless it concerns the whole fleet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<ClusterRef>,
}

/// What an event says. `profile` is a profile's name, or `namespace/name` for a Profile.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[allow(missing_docs)]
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
        outcome: Settlement,
    },
    /// The controllers lost their memory.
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
    /// How many clusters hold a `maxUpdate` slot, and how many wait for one.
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
    },
    /// Why a summary does not get on, when no feature's status says so; empty when it does get on.
    Waiting {
        profile: Name,
        reason: Name,
    },
    /// A summary was marked for deletion.
    Leaving {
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
    /// A release's newest revision changed; none when the release is gone.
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
    /// A workload wants another number of pods, or another revision of them; none when it is gone.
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
    /// The state of a node's pod network.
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
    /// Why an object other than a profile does not get on with a cluster; empty when it does get on.
    Stalled {
        by: Name,
        reason: Name,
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

/// One message of a ClusterHealthCheck about one cluster.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Notification {
    /// Whose it is.
    pub cluster_health_check: Name,
    /// The name of its entry in `notifications`.
    pub name: Name,
    /// That entry's `type`.
    pub channel: Channel,
    /// Whether every liveness check passes.
    pub passing: bool,
    /// The text.
    pub message: Name,
    /// Why it could not be delivered.
    pub failure: Option<Name>,
}

/// Where a notification goes.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema,
)]
#[allow(missing_docs)]
pub enum Channel {
    KubernetesEvent,
    Slack,
    Discord,
    Teams,
    Webex,
    Telegram,
    #[serde(rename = "SMTP")]
    Smtp,
}

/// How a profile relates to others, and what it may own.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[allow(missing_docs)]
pub struct ProfileOutline {
    pub depends_on: Vec<Name>,
    pub transition_from: Vec<Name>,
    /// As the spec writes them, templates included.
    pub releases: Vec<ReleaseKey>,
    /// Whether it sets `maxUpdate`.
    pub limited: bool,
    /// The EventTrigger that generated it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trigger: Option<Name>,
}

/// The features that a spec configures.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<Feature>", into = "Vec<Feature>")]
pub struct Features([bool; 3]);

impl Features {
    /// Each of them.
    pub fn iter(self) -> impl Iterator<Item = Feature> {
        Feature::ALL.into_iter().filter(move |feature| self.0[*feature as usize])
    }
}

impl FromIterator<Feature> for Features {
    fn from_iter<I: IntoIterator<Item = Feature>>(features: I) -> Self {
        let mut set = Self::default();
        features.into_iter().for_each(|feature| set.0[feature as usize] = true);
        set
    }
}

impl From<Vec<Feature>> for Features {
    fn from(features: Vec<Feature>) -> Self {
        features.into_iter().collect()
    }
}

impl From<Features> for Vec<Feature> {
    fn from(features: Features) -> Self {
        features.iter().collect()
    }
}

/// A feature's status, in Sveltos's words.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema,
)]
#[allow(missing_docs)]
pub enum FeatureStatus {
    Provisioning,
    Provisioned,
    Failed,
    FailedNonRetriable,
    Removing,
    Removed,
    Blocked,
}

/// What Helm did.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[allow(missing_docs)]
pub enum HelmAction {
    Install,
    Upgrade,
    Rollback,
    Uninstall,
}

/// What was done to an object.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[allow(missing_docs)]
pub enum ObjectAction {
    Create,
    Update,
    Delete,
}

/// One revision of a release.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Revision {
    pub chart: Name,
    pub version: Name,
    pub revision: u32,
    pub status: ReleaseStatus,
    /// The values supplied.
    pub values: Arc<Values>,
    /// The chart's own values, when the real chart is at hand.
    #[serde(skip)]
    pub defaults: Option<Arc<Values>>,
}

/// A revision's status, in Helm's words.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs)]
pub enum ReleaseStatus {
    Deployed,
    Failed,
    Superseded,
    Uninstalled,
    PendingInstall,
    PendingUpgrade,
}

impl ReleaseStatus {
    /// Whether an operation began and did not end.
    pub fn is_pending(self) -> bool {
        matches!(self, Self::PendingInstall | Self::PendingUpgrade)
    }
}

/// What can be made to go wrong in a cluster.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema,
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
pub enum Settlement {
    /// Nothing is left to do.
    Converged,
    /// Only retries are left, and they change nothing.
    Blocked,
    /// The controllers keep undoing each other's work.
    Flapping,
    /// The fleet was still changing when the step's time was up.
    TimedOut,
}

/// Something that the twin cannot evaluate.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Unknown {
    /// What is missing.
    pub cause: Name,
    /// How to supply it.
    pub help: Name,
}

impl Unknown {
    /// An unknown with this cause, and this way to make it known.
    pub fn new(cause: impl Into<Name>, help: impl Into<Name>) -> Self {
        Self { cause: cause.into(), help: help.into() }
    }
}

/// How far an unknown reaches.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "scope", rename_all = "camelCase")]
#[allow(missing_docs)]
pub enum UnknownScope {
    /// The pods of a release, or of a workload too large to simulate.
    Pods { namespace: Name },
    /// What a profile does on the event's cluster: with one feature, or with all.
    Profile { profile: Name, feature: Option<Feature> },
    /// The health reports and notifications about the event's cluster.
    Health,
    /// Anything on the event's cluster, and what follows from that elsewhere.
    Cluster,
    /// Anything, anywhere.
    Fleet,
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

display_as_serialized!(FeatureStatus, HelmAction, ObjectAction, ReleaseStatus, FaultKind, Network, Channel);
