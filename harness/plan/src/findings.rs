//! What one trial saw. Clusters go by name, since their ids differ between a fleet and a sample of it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::api::{Manifest, ObjectKey, ReleaseKey};
use fleet_twin_model::event::{HelmAction, ObjectAction, Revision, StallKind, Unknown};
use fleet_twin_model::pod::WorkloadName;
use fleet_twin_model::{Digest, Duration, Name, SveltosVersion};
use fleet_twin_timeline::view::Downtime;
use serde::Serialize;

use crate::analyze::cause::Cause;
use crate::simulate::order::Order;

pub(crate) type Clusters = BTreeSet<Name>;

/// What a seed decides beside the races.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Conditions {
    pub order: Order,
    pub sveltos: SveltosVersion,
}

#[derive(Default)]
pub(crate) struct Findings {
    pub deeds: BTreeMap<PlannedChange, BTreeMap<Name, Occurrence>>,
    pub stalls: BTreeMap<Stall, Stalled>,
    pub remarks: Remarks,
    pub measures: Measures,
}

/// What is gathered over all trials on the whole fleet, whichever of them showed it.
#[derive(Default)]
pub(crate) struct Remarks {
    /// Those of the old state and of the new.
    pub clusters: Clusters,
    pub handovers: BTreeMap<Handover, Clusters>,
    pub unknowns: BTreeMap<(Unknown, UnknownImpact), Clusters>,
    /// Whether any of them is about pods, whose counts are then short.
    pub hides_pods: bool,
    pub warnings: BTreeMap<Warning, Clusters>,
    pub notes: BTreeSet<Name>,
    /// The clusters that are paused or not ready in either state.
    pub dormant: Clusters,
    /// The profiles that have a summary in either state.
    pub in_use: BTreeSet<Name>,
    /// Both versions of the profiles that are on no cluster in the state that first has them, if the change touches any of them.
    pub unmatched: Vec<Arc<Manifest>>,
    /// The positions of the edits that something here follows from.
    pub effective: BTreeSet<usize>,
    /// For each cluster that the change reaches, a fingerprint of the profiles through which it does.
    pub involvement: BTreeMap<Name, BTreeSet<Digest>>,
}

/// A surprise that the change brings in, and that neither removes nor stalls anything.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Warning {
    pub kind: WarningKind,
    pub message: String,
}

/// The sorts of warning. Their serialized names are part of the JSON output.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum WarningKind {
    /// More clusters update at once than `maxUpdate` allows.
    MaxUpdateBypassed,
    /// A pause, a cluster that is not ready or a lost conflict keeps the change from a cluster.
    NotReached,
    /// A chart's name or repository changes, which Sveltos acts on only at some later upgrade.
    ChartNotUpgraded,
    /// An object differs in the fleet from its old manifest, and the new manifest replaces it.
    LiveObjectOverwritten,
}

/// What an unknown has to do with the change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum UnknownImpact {
    Nothing,
    /// It withholds the verdict.
    Verdict,
}

#[derive(Default)]
pub(crate) struct Measures {
    pub pods: BTreeMap<Arc<WorkloadName>, Pods>,
    pub peak_degraded: usize,
    pub duration: Duration,
    /// Of the node that is out for longest.
    pub downtime: Downtime,
    /// How many nodes end without their CNI's agent, although they had it before.
    pub nodes_without_agent: usize,
    /// How many end without a pod network.
    pub nodes_without_network: usize,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Pods {
    /// Stopped, and replaced by another.
    pub restarted: u64,
    pub removed: u64,
    pub added: u64,
    pub cluster_count: usize,
}

/// What is done to a release or an object, the most harmful first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Verb {
    Uninstall,
    Delete,
    Rollback,
    Upgrade,
    Update,
    Install,
    Create,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Target {
    Release(ReleaseKey),
    Object(Arc<ObjectKey>),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PlannedChange {
    pub verb: Verb,
    pub target: Target,
    pub fails: bool,
}

/// A deed on one cluster.
#[derive(Clone)]
pub(crate) struct Occurrence {
    /// Before the change.
    pub from: Option<Content>,
    /// What the deed leaves; none if it removes.
    pub to: Option<Content>,
    /// Whether it is undone by the end.
    pub is_transient: bool,
    /// For a removal that is undone: how long that took.
    pub gone_for: Duration,
    pub removes_cni: bool,
    pub profile: Option<Name>,
    pub causes: Vec<Cause>,
}

#[derive(Clone)]
pub(crate) enum Content {
    /// With its objects, if they are those of the real chart.
    Release(Arc<Revision>, Vec<Arc<Manifest>>),
    Object(Arc<Manifest>),
}

/// Something stays in the cluster, under another profile or under none.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Handover {
    pub target: Target,
    pub from: Option<Name>,
    pub to: Option<Name>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stall {
    /// Whether the profile was stalled there in the same way before the change.
    pub is_old: bool,
    /// Whether it only follows from another stall.
    pub follows: bool,
    pub profile: Name,
    pub kind: StallKind,
    pub reason: String,
}

#[derive(Default)]
pub(crate) struct Stalled {
    pub clusters: Clusters,
    pub causes: BTreeSet<Cause>,
}

impl Verb {
    pub fn word(self) -> &'static str {
        match self {
            Self::Uninstall => "uninstall",
            Self::Delete => "delete",
            Self::Rollback => "rollback",
            Self::Upgrade => "upgrade",
            Self::Update => "update",
            Self::Install => "install",
            Self::Create => "create",
        }
    }

    pub fn removes(self) -> bool {
        matches!(self, Self::Uninstall | Self::Delete)
    }
}

impl From<HelmAction> for Verb {
    fn from(action: HelmAction) -> Self {
        match action {
            HelmAction::Install => Self::Install,
            HelmAction::Upgrade => Self::Upgrade,
            HelmAction::Rollback => Self::Rollback,
            HelmAction::Uninstall => Self::Uninstall,
        }
    }
}

impl From<ObjectAction> for Verb {
    fn from(action: ObjectAction) -> Self {
        match action {
            ObjectAction::Create => Self::Create,
            ObjectAction::Update => Self::Update,
            ObjectAction::Delete => Self::Delete,
        }
    }
}

impl Target {
    pub fn kind(&self) -> &str {
        match self {
            Self::Release(_) => "HelmRelease",
            Self::Object(key) => &key.kind,
        }
    }

    pub fn namespace(&self) -> &str {
        match self {
            Self::Release(release) => release.namespace(),
            Self::Object(key) => &key.namespace,
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Release(release) => release.name(),
            Self::Object(key) => &key.name,
        }
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Release(release) => release.fmt(f),
            Self::Object(key) => key.fmt(f),
        }
    }
}

impl Content {
    pub fn version(&self) -> Option<&Name> {
        match self {
            Self::Release(revision, _) => Some(&revision.version),
            Self::Object(_) => None,
        }
    }

    /// Equal for contents with no difference to show.
    pub fn digest(&self) -> Digest {
        match self {
            Self::Release(revision, objects) => {
                let objects = Digest::of_set(objects.iter().map(|object| object.digest()));
                Digest::of(&(&revision.version, revision.values.digest(), objects))
            }
            Self::Object(manifest) => manifest.digest(),
        }
    }
}
