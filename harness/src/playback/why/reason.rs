//! The kinds of cause, and which of them a message of Sveltos's tells of.

use fleet_twin_engine::sentence::Gist;
use serde::Serialize;

/// What a link of a chain is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Reason {
    /// How something stands. It is in nobody's way.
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
    pub(super) fn of(message: &str) -> Self {
        match Gist::of(message) {
            Some(Gist::Template | Gist::Script) => Self::Template,
            Some(Gist::Prerequisite | Gist::Dependent) => Self::Dependency,
            Some(Gist::Successor | Gist::Unclaimed) => Self::Handover,
            Some(Gist::ReleaseConflict | Gist::ObjectConflict) => Self::Conflict,
            Some(Gist::ClusterPaused | Gist::Paused) => Self::Pause,
            Some(Gist::AbsentReference) => Self::Reference,
            Some(Gist::Check) => Self::Check,
            Some(Gist::ClusterNotReady | Gist::TeardownAwaitsCluster) => Self::Cluster,
            _ => Self::Deployment,
        }
    }
}
