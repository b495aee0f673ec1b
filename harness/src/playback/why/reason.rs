//! The kinds of cause, and which of them a message of Sveltos's tells of.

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

/// The first entry whose words are in a message decides.
const WORDS: [(&str, Reason); 13] = [
    ("template at ", Reason::Template),
    ("script at ", Reason::Template),
    (" is a dependency", Reason::Dependency),
    (" still depends on this profile", Reason::Dependency),
    (" is replacing this profile", Reason::Handover),
    (" to claim their charts", Reason::Handover),
    ("cannot manage chart", Reason::Conflict),
    ("A conflict was detected", Reason::Conflict),
    (" is paused", Reason::Pause),
    ("eferenced resource: ", Reason::Reference),
    ("health check '", Reason::Check),
    ("cluster is not ready", Reason::Cluster),
    ("for the cluster to be ready", Reason::Cluster),
];

impl Reason {
    pub(crate) fn of(message: &str) -> Self {
        WORDS
            .iter()
            .find(|(words, _)| message.contains(words))
            .map_or(Self::Deployment, |(_, reason)| *reason)
    }
}
