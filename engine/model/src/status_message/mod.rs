//! The messages that a ClusterSummary's status shows. Most are Sveltos's own words.

mod recognize;
mod subject;

use std::fmt;

pub use self::subject::{
    MessageSubject, diagnostic_in, managing_summary_in, missing_key_in, names_liveness_check,
    owning_profile_in,
};
use crate::api::{Claim, Feature, ObjectKey, ReleaseKey, kinds};
use crate::event::{Stall, StallKind};

pub const AWAITING_CLAIMS: &str =
    "waiting for the other profiles that match the cluster to claim their charts";
pub const PAUSED_OR_NOT_READY: &str =
    "cannot proceed deploying. Either cluster is paused or not ready.";
pub const CLUSTER_NOT_READY: &str = "cluster is not ready";
pub const CLUSTER_PAUSED: &str = "Cluster is paused";
pub const DRY_RUN: &str = "mode is DryRun. Nothing is reconciled";
/// This prefix starts each line about a check in a notification.
pub const LIVENESS_CHECK: &str = "Liveness check";
pub const INEXACT_VERSION: &str = "invalid semantic version";
/// This prefix goes before the message of the check that fails.
pub const PRE_DEPLOY_FAILS: &str = "failed to validate preDeployChecks ";
pub const TEARDOWN_AWAITS_CLUSTER: &str = "teardown waits for the cluster to be ready";
pub const TOO_MANY_ERRORS: &str = "the maximum number of consecutive errors has been reached";

/// A message with parts that vary. `at` is `file:line`, and `summary` is a ClusterSummary's name.
#[derive(Debug, Clone, Copy)]
pub enum StatusMessage<'a> {
    TemplateFails {
        at: &'a str,
        cause: &'a str,
    },
    ScriptFails {
        at: &'a str,
        cause: &'a str,
    },
    PatchFails {
        at: &'a str,
        cause: &'a str,
    },
    UnreadableValues {
        at: &'a str,
        cause: &'a str,
    },
    /// `cause` begins with its `file:line`.
    UnreadableContent {
        cause: &'a str,
    },
    /// A prerequisite has no summary on the cluster.
    AbsentPrerequisite {
        kind: &'a str,
        name: &'a str,
    },
    PendingPrerequisite {
        kind: &'a str,
        name: &'a str,
    },
    Dependent {
        summary: &'a str,
    },
    /// A successor has no summary on the cluster.
    AbsentSuccessor(&'a ObjectKey),
    PendingSuccessor(&'a ObjectKey),
    /// The `conflictMessage` of a release.
    ManagedBy {
        summary: &'a str,
    },
    /// `keeper` is such a `conflictMessage`.
    ReleaseConflict {
        release: &'a ReleaseKey,
        keeper: &'a str,
    },
    ObjectConflict {
        object: &'a ObjectKey,
        theirs: &'a Claim,
    },
    /// An absent ConfigMap or Secret.
    AbsentData(&'a ObjectKey),
    /// An absent object of `templateResourceRefs`.
    AbsentResource {
        kind: &'a str,
        namespace: &'a str,
        name: &'a str,
    },
    CheckFails {
        name: &'a str,
        feature: Feature,
        cause: &'a str,
    },
    /// A prefix for the message that says what went wrong with the chart.
    ChartFails {
        chart: &'a str,
        release: &'a ReleaseKey,
    },
}

impl fmt::Display for StatusMessage<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const REPLACES: &str = "is replacing this profile on this cluster but";
        match *self {
            Self::TemplateFails { at, cause } => write!(f, "template at {at}: {cause}"),
            Self::ScriptFails { at, cause } => write!(f, "script at {at}: {cause}"),
            Self::PatchFails { at, cause } => write!(f, "patch at {at}: {cause}"),
            Self::UnreadableValues { at, cause } => {
                write!(f, "failed to unmarshal chart values at {at}: {cause}")
            }
            Self::UnreadableContent { cause } => {
                write!(f, "failed to get policy from data: {cause}")
            }
            Self::AbsentPrerequisite { kind, name } => write!(
                f,
                "{kind} {name} is a dependency. The ClusterSummary instance for this profile/cluster was not found"
            ),
            Self::PendingPrerequisite { kind, name } => {
                write!(
                    f,
                    "{kind} {name} is a dependency and it is not fully deployed yet"
                )
            }
            Self::Dependent { summary } => {
                write!(
                    f,
                    "{summary} still depends on this profile and has not been removed yet"
                )
            }
            Self::AbsentSuccessor(key) => {
                write!(
                    f,
                    "{} {} {REPLACES} has not deployed yet",
                    key.kind, key.name
                )
            }
            Self::PendingSuccessor(key) => {
                write!(
                    f,
                    "{} {} {REPLACES} is not fully deployed yet",
                    key.kind, key.name
                )
            }
            Self::ManagedBy { summary } => write!(f, "ClusterSummary {summary} managing it"),
            Self::ReleaseConflict { release, keeper } => {
                write!(f, "cannot manage chart {release}. {keeper}.")
            }
            Self::ObjectConflict { object, theirs } => {
                let ObjectKey {
                    kind,
                    namespace,
                    name,
                    ..
                } = object;
                let Claim {
                    owner_kind,
                    owner_name,
                    reference_kind,
                    reference_namespace,
                    reference_name,
                    ..
                } = theirs;
                write!(
                    f,
                    "A conflict was detected while deploying resource {kind}:{namespace}/{name}. The Sveltos profile \
                     currently deploying this resource is {owner_kind} {owner_name};\nThis resource is currently \
                     deployed because of {reference_kind} {reference_namespace}/{reference_name}.\n"
                )
            }
            Self::AbsentData(key) => write!(f, "Referenced resource: {key} does not exist"),
            Self::AbsentResource {
                kind,
                namespace,
                name,
            } => write!(
                f,
                "referenced resource: {kind} {namespace}/{name} does not exist: {} \"{name}\" not found",
                kinds::plural(kind)
            ),
            Self::CheckFails {
                name,
                feature,
                cause,
            } => {
                write!(
                    f,
                    "health check '{name}' for feature {feature} failed: {cause}"
                )
            }
            Self::ChartFails { chart, release } => write!(
                f,
                "chart={chart}, releaseNamespace={}, releaseName={}: ",
                release.namespace(),
                release.name()
            ),
        }
    }
}

impl From<StatusMessage<'_>> for Stall {
    fn from(message: StatusMessage<'_>) -> Self {
        let kind = match message {
            StatusMessage::TemplateFails { .. } => StallKind::TemplateError,
            StatusMessage::ScriptFails { .. } => StallKind::ScriptError,
            StatusMessage::PatchFails { .. } => StallKind::InvalidPatch,
            StatusMessage::UnreadableValues { .. } => StallKind::InvalidValues,
            StatusMessage::UnreadableContent { .. } => StallKind::InvalidContent,
            StatusMessage::AbsentPrerequisite { .. } => StallKind::PrerequisiteMissing,
            StatusMessage::PendingPrerequisite { .. } => StallKind::PrerequisitePending,
            StatusMessage::Dependent { .. } => StallKind::DependentRemains,
            StatusMessage::AbsentSuccessor(_) | StatusMessage::PendingSuccessor(_) => {
                StallKind::SuccessorPending
            }
            StatusMessage::ManagedBy { .. } | StatusMessage::ReleaseConflict { .. } => {
                StallKind::ReleaseConflict
            }
            StatusMessage::ObjectConflict { .. } => StallKind::ObjectConflict,
            StatusMessage::AbsentData(_) | StatusMessage::AbsentResource { .. } => {
                StallKind::ReferenceMissing
            }
            StatusMessage::CheckFails { .. } => StallKind::CheckFailed,
            StatusMessage::ChartFails { .. } => StallKind::HelmFailed,
        };
        Self::new(kind, message.to_string())
    }
}

#[cfg(test)]
mod tests;
