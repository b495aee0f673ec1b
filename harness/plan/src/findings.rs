//! The findings of one trial.
//!
//! Clusters are identified by name, since their ids differ between a fleet and a sample of it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::api::{Manifest, ObjectKey, ReleaseKey};
use fleet_twin_model::event::{HelmAction, ObjectAction, Revision, StallKind, Unknown};
use fleet_twin_model::pod::WorkloadName;
use fleet_twin_model::{Digest, Duration, Name};
use fleet_twin_timeline::view::Downtime;
use serde::Serialize;

use crate::analyze::cause::Cause;

pub(crate) type Clusters = BTreeSet<Name>;

/// The occurrences of one planned change, by cluster.
pub(crate) type Occurrences = BTreeMap<Name, Occurrence>;

#[derive(Default)]
pub(crate) struct Findings {
    pub changes: BTreeMap<PlannedChange, Occurrences>,
    pub stalls: BTreeMap<Stall, StallExtent>,
    pub observations: Observations,
    pub metrics: RolloutMetrics,
}

/// The findings that are merged over all trials, without counting how many trials showed them.
#[derive(Default)]
pub(crate) struct Observations {
    /// The managed clusters of both states.
    pub clusters: Clusters,
    pub handovers: BTreeMap<Handover, Clusters>,
    pub unknowns: BTreeMap<(Unknown, UnknownImpact), Clusters>,
    /// Whether an unknown is about pods, so that the pod counts may be too low.
    pub has_unknown_pods: bool,
    pub warnings: BTreeMap<Warning, Clusters>,
    pub notes: BTreeSet<Name>,
    /// The clusters that are paused or not ready in either state.
    pub paused_or_unready: Clusters,
    /// The profiles that have a ClusterSummary in either state.
    pub profiles_in_use: BTreeSet<Name>,
    /// Both versions of each profile that matches no cluster in one of the states. The list is empty
    /// unless the change touches one of them.
    pub unmatched_profiles: Vec<Arc<Manifest>>,
    /// The indexes of the edits that cause some finding.
    pub effective_edits: BTreeSet<usize>,
    /// For each cluster that the change reaches, digests of the profiles through which it does.
    pub fingerprints: BTreeMap<Name, BTreeSet<Digest>>,
}

impl Findings {
    pub fn add_change(&mut self, change: PlannedChange, cluster: Name, occurrence: Occurrence) {
        self.changes
            .entry(change)
            .or_default()
            .insert(cluster, occurrence);
    }

    /// Records an unknown. One that never gets a cluster is reported on all of them.
    pub fn add_unknown(&mut self, unknown: Unknown, impact: UnknownImpact, cluster: Option<&Name>) {
        let clusters = self
            .observations
            .unknowns
            .entry((unknown, impact))
            .or_default();
        clusters.extend(cluster.cloned());
    }

    /// Records an unknown that withholds the verdict.
    pub fn add_blocking_unknown(&mut self, unknown: Unknown, cluster: &Name) {
        self.add_unknown(unknown, UnknownImpact::BlocksVerdict, Some(cluster));
    }

    pub fn add_warning(&mut self, warning: Warning, clusters: impl IntoIterator<Item = Name>) {
        self.observations
            .warnings
            .entry(warning)
            .or_default()
            .extend(clusters);
    }

    /// Keeps the edits behind these causes from being listed as edits without effect.
    pub fn mark_effective(&mut self, causes: &[Cause]) {
        let edits = causes.iter().map(|cause| cause.edit);
        self.observations.effective_edits.extend(edits);
    }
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

/// Whether an unknown keeps the plan from passing (exit status 3).
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum UnknownImpact {
    Informational,
    BlocksVerdict,
}

/// The disruption that the rollout causes, and how long it takes.
#[derive(Default)]
pub(crate) struct RolloutMetrics {
    pub pods: BTreeMap<Arc<WorkloadName>, PodCounts>,
    pub peak_degraded: usize,
    pub duration: Duration,
    /// The longest CNI outage of any one node.
    pub downtime: Downtime,
    /// How many nodes end without their CNI's agent, although they had it before.
    pub nodes_without_agent: usize,
    /// How many nodes end without a pod network.
    pub nodes_without_network: usize,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PodCounts {
    /// The pods that are stopped and replaced by others.
    pub restarted: u64,
    pub removed: u64,
    pub added: u64,
    pub cluster_count: usize,
}

/// A Helm operation or an object write. The most harmful come first, as they do in a plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Action {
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

/// An action on a release or an object, such as "uninstall kube-system/cilium".
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PlannedChange {
    pub action: Action,
    pub target: Target,
    pub fails: bool,
}

/// A planned change on one cluster.
#[derive(Clone)]
pub(crate) struct Occurrence {
    /// The target's content in the old state.
    pub from: Option<Content>,
    /// The target's content after the action. A removal leaves none.
    pub to: Option<Content>,
    /// Whether the action is undone by the end.
    pub is_transient: bool,
    /// How long the target was gone, if a removal is undone.
    pub gone_for: Duration,
    pub removes_cni: bool,
    pub profile: Option<Name>,
    pub causes: Vec<Cause>,
}

#[derive(Clone)]
pub(crate) enum Content {
    /// A Helm revision, with its objects if they were rendered from the real chart.
    Release(Arc<Revision>, Vec<Arc<Manifest>>),
    Object(Arc<Manifest>),
}

/// A release or an object that stays in the cluster, under another profile or under none.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Handover {
    pub target: Target,
    pub from: Option<Name>,
    pub to: Option<Name>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stall {
    /// Whether the profile was stalled there in the same way before the change.
    pub is_preexisting: bool,
    /// Whether this stall only results from another.
    pub is_secondary: bool,
    pub profile: Name,
    pub kind: StallKind,
    pub reason: String,
}

impl Stall {
    /// A stall that the change introduces, and that results from no other.
    pub fn new(profile: Name, kind: StallKind, reason: String) -> Self {
        Self {
            is_preexisting: false,
            is_secondary: false,
            profile,
            kind,
            reason,
        }
    }
}

/// The clusters on which a stall occurs, and the edits that cause it.
#[derive(Default)]
pub(crate) struct StallExtent {
    pub clusters: Clusters,
    pub causes: BTreeSet<Cause>,
}

impl Action {
    pub fn as_str(self) -> &'static str {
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

    pub fn is_removal(self) -> bool {
        matches!(self, Self::Uninstall | Self::Delete)
    }
}

impl From<HelmAction> for Action {
    fn from(action: HelmAction) -> Self {
        match action {
            HelmAction::Install => Self::Install,
            HelmAction::Upgrade => Self::Upgrade,
            HelmAction::Rollback => Self::Rollback,
            HelmAction::Uninstall => Self::Uninstall,
        }
    }
}

impl From<ObjectAction> for Action {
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

    /// Two contents have the same digest if there is no difference to show between them.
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
