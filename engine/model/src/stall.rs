//! The reasons why a ClusterSummary, a controller or a workload makes no progress.
//!
//! Decisions are made on the [`StallKind`]. The message is for people, and may quote text that a user wrote.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Name;

/// A failure or a wait, with the words that Sveltos shows for it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Stall {
    pub kind: StallKind,
    pub message: Name,
}

/// The kinds of failure and wait. Their serialized names are part of traces and of JSON output.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StallKind {
    /// The cluster or the profile is paused.
    Paused,
    /// The cluster is not ready.
    ClusterNotReady,
    /// A profile of `dependsOn` has no summary on the cluster.
    PrerequisiteMissing,
    /// A profile of `dependsOn` is not fully deployed.
    PrerequisitePending,
    /// A teardown waits for a profile that depends on this one.
    DependentRemains,
    /// A teardown waits for a profile that lists this one in `transitionFrom`.
    SuccessorPending,
    /// A teardown waits for other profiles to claim their charts.
    AwaitingClaims,
    /// Another profile manages a Helm release.
    ReleaseConflict,
    /// Another profile owns an object.
    ObjectConflict,
    /// A ConfigMap, a Secret or a template's resource does not exist.
    ReferenceMissing,
    /// A Go template fails.
    TemplateError,
    /// A Lua script fails.
    ScriptError,
    /// A chart's values are not a YAML map.
    InvalidValues,
    /// A patch cannot be read or applied.
    InvalidPatch,
    /// A reference's content is not Kubernetes objects.
    InvalidContent,
    /// An entry of `preDeployChecks` does not pass.
    PreDeployCheckFailed,
    /// A health check or a pre-delete check does not pass.
    CheckFailed,
    /// Helm cannot find, render or apply a chart.
    HelmFailed,
    /// Sveltos cannot upgrade a release whose version is a range.
    InexactVersion,
    /// An API server refuses an object.
    WriteRefused,
    /// Sveltos has given up after `maxConsecutiveFailures`.
    TooManyFailures,
    /// All went well, but DryRun never counts as done.
    DryRun,
    /// Any other failure.
    Failed,
    /// A feature never finishes, and shows no failure.
    Unfinished,
    /// Clusters wait for a `maxUpdate` slot, or cannot be given a summary.
    RolloutHeld,
    /// Pods of a workload never turn ready.
    PodsNotReady,
    /// A new pod of a workload finds no node.
    PodsUnschedulable,
    /// The controllers keep undoing their work.
    Flapping,
    /// The twin cannot tell whether the work goes on.
    Unknown,
    /// A real Sveltos reports a failure in words that the twin does not know.
    Unrecognized,
}

impl Stall {
    pub fn new(kind: StallKind, message: impl Into<Name>) -> Self {
        Self {
            kind,
            message: message.into(),
        }
    }

    /// The same stall, with `prefix` before its message.
    #[must_use]
    pub fn prefixed(self, prefix: impl fmt::Display) -> Self {
        Self::new(self.kind, format!("{prefix}{}", self.message))
    }
}

impl StallKind {
    /// Whether another profile owns a release or an object that this one wants.
    pub fn is_conflict(self) -> bool {
        matches!(self, Self::ReleaseConflict | Self::ObjectConflict)
    }

    /// Whether a summary waits for another summary.
    pub fn waits_for_other_summary(self) -> bool {
        matches!(
            self,
            Self::PrerequisiteMissing
                | Self::PrerequisitePending
                | Self::DependentRemains
                | Self::SuccessorPending
                | Self::AwaitingClaims
        )
    }
}

impl fmt::Display for Stall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
