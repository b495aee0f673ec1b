//! The kinds of cause, and the kind that each stall maps to.

use fleet_twin_model::event::StallKind;
use serde::Serialize;

/// The kind of a link in a chain of causes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Reason {
    /// A plain statement of state, which blocks nothing.
    Fact,
    /// A prerequisite, or a dependent that has yet to go.
    Dependency,
    /// Profiles that wait for each other.
    Cycle,
    /// A successor that has yet to deploy, or a profile that has yet to claim its charts.
    Handover,
    /// Another profile keeps a release or an object.
    Conflict,
    /// Other clusters hold the `maxUpdate` slots.
    Slot,
    /// A paused cluster or profile.
    Pause,
    /// A template or a script that fails.
    Template,
    /// A reference to something that is not there.
    Reference,
    /// A check that does not pass.
    Check,
    /// The cluster itself: unready, faulted, or with nodes or pods that are not ready.
    Cluster,
    /// Any other failure, and work that is under way.
    Deployment,
    /// The twin cannot tell.
    Unknown,
}

impl Reason {
    pub(super) fn of(kind: StallKind) -> Self {
        match kind {
            StallKind::TemplateError | StallKind::ScriptError => Self::Template,
            StallKind::PrerequisiteMissing
            | StallKind::PrerequisitePending
            | StallKind::DependentRemains => Self::Dependency,
            StallKind::SuccessorPending | StallKind::AwaitingClaims => Self::Handover,
            StallKind::ReleaseConflict | StallKind::ObjectConflict => Self::Conflict,
            StallKind::Paused => Self::Pause,
            StallKind::ReferenceMissing => Self::Reference,
            StallKind::PreDeployCheckFailed | StallKind::CheckFailed => Self::Check,
            StallKind::ClusterNotReady => Self::Cluster,
            StallKind::Unknown => Self::Unknown,
            _ => Self::Deployment,
        }
    }
}
