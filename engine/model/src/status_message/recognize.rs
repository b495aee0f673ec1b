//! Telling the kind of a stall from its message alone.
//!
//! This is only for text that enters from outside: the status of a real Sveltos, and a trace whose events
//! have no `kind`.

use super::INEXACT_VERSION;
use crate::event::{Stall, StallKind};

/// The phrases that identify each kind. They come from Sveltos, or from traces that have no `kind`.
const PHRASES: [(&str, StallKind); 23] = [
    ("Cluster is paused", StallKind::Paused),
    ("Either cluster is paused or not ready", StallKind::Paused),
    ("cluster is not ready", StallKind::ClusterNotReady),
    ("for the cluster to be ready", StallKind::ClusterNotReady),
    (" is a dependency. ", StallKind::PrerequisiteMissing),
    (" is a dependency", StallKind::PrerequisitePending),
    (
        " still depends on this profile",
        StallKind::DependentRemains,
    ),
    (" is replacing this profile", StallKind::SuccessorPending),
    (" to claim their charts", StallKind::AwaitingClaims),
    ("cannot manage chart", StallKind::ReleaseConflict),
    ("A conflict was detected", StallKind::ObjectConflict),
    // Sveltos writes both "Referenced" and "referenced".
    ("eferenced resource: ", StallKind::ReferenceMissing),
    ("template at ", StallKind::TemplateError),
    ("script at ", StallKind::ScriptError),
    (
        "failed to unmarshal chart values at ",
        StallKind::InvalidValues,
    ),
    ("patch at ", StallKind::InvalidPatch),
    ("policy from data: ", StallKind::InvalidContent),
    (
        "failed to validate preDeployChecks",
        StallKind::PreDeployCheckFailed,
    ),
    ("health check '", StallKind::CheckFailed),
    (", releaseNamespace=", StallKind::HelmFailed),
    ("(deploy to management cluster: ", StallKind::WriteRefused),
    (
        "maximum number of consecutive errors",
        StallKind::TooManyFailures,
    ),
    ("mode is DryRun", StallKind::DryRun),
];

impl Stall {
    /// Classifies a message from outside. An empty message means that there is no stall.
    pub fn recognize(message: &str) -> Option<Self> {
        if message.is_empty() {
            return None;
        }
        Some(Self::new(kind_of(message), message))
    }
}

/// Sveltos's words come before any text that it quotes, so the first phrase in the message decides.
fn kind_of(message: &str) -> StallKind {
    let found = PHRASES
        .iter()
        .filter_map(|(phrase, kind)| Some((message.find(phrase)?, *kind)));
    match found.min() {
        None => StallKind::Unrecognized,
        Some((_, StallKind::HelmFailed)) => kind_of_chart_failure(message),
        Some((_, kind)) => kind,
    }
}

/// The failure of a chart names the chart, and then gives its cause.
fn kind_of_chart_failure(message: &str) -> StallKind {
    let cause = message.split_once(": ").map_or("", |(_, cause)| cause);
    if cause.starts_with(INEXACT_VERSION) {
        StallKind::InexactVersion
    } else if cause.starts_with("Referenced resource: ") {
        StallKind::ReferenceMissing
    } else {
        StallKind::HelmFailed
    }
}
