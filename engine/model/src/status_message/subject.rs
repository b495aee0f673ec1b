//! Finding the checks, releases, objects and positions that a status message names.

use super::LIVENESS_CHECK;
use crate::Diagnostic;
use crate::api::{ObjectKey, ReleaseKey};

/// Something that a status message may name as the subject of a failure.
#[derive(Debug, Clone, Copy)]
pub enum MessageSubject<'a> {
    /// A check that does not pass.
    Check(&'a str),
    /// A release that fails, by its name alone.
    FailedRelease(&'a str),
    /// A release that another profile manages.
    ConflictingRelease(&'a ReleaseKey),
    /// A release that another profile manages, by its name alone.
    ConflictingReleaseName(&'a str),
    /// An object that another profile owns.
    ConflictingObject(&'a ObjectKey),
    /// The kind of a referenced object that does not exist.
    AbsentKind(&'a str),
    /// The name of a referenced object that does not exist.
    AbsentName(&'a str),
}

impl MessageSubject<'_> {
    /// Whether `message` names this subject.
    pub fn is_in(self, message: &str) -> bool {
        let phrase = match self {
            Self::Check(name) => format!("check '{name}'"),
            Self::FailedRelease(name) => format!("releaseName={name}:"),
            Self::ConflictingRelease(release) => format!("chart {release}. "),
            Self::ConflictingReleaseName(name) => format!("/{name}. ClusterSummary"),
            Self::ConflictingObject(key) => {
                format!("resource {}:{}/{}. ", key.kind, key.namespace, key.name)
            }
            Self::AbsentKind(kind) => format!("resource: {kind} "),
            Self::AbsentName(name) => format!("/{name} does not exist"),
        };
        message.contains(&phrase)
    }
}

/// The summary that a release's `conflictMessage` names.
pub fn managing_summary_in(message: &str) -> Option<&str> {
    message.split(' ').nth(1)
}

/// The kind and the name of the profile that owns the first object of a conflict message.
pub fn owning_profile_in(message: &str) -> Option<(&str, &str)> {
    let (_, rest) = message.split_once("currently deploying this resource is ")?;
    rest.split_once(';')?.0.split_once(' ')
}

/// Whether a line of a notification names a check that fails.
pub fn names_liveness_check(line: &str) -> bool {
    line.starts_with(LIVENESS_CHECK)
}

/// The key that a template read and a map lacks, as Go's message quotes it.
pub fn missing_key_in(message: &str) -> Option<&str> {
    let (_, rest) = message.split_once("no entry for key \"")?;
    rest.split('"').next()
}

/// The file, the line and the cause that a message holds, if it does.
pub fn diagnostic_in(message: &str) -> Option<Diagnostic> {
    let prefixes = [
        "template at ",
        "script at ",
        "chart values at ",
        "patch at ",
        "policy from data: ",
    ];
    let start = prefixes
        .iter()
        .filter_map(|prefix| Some(message.find(prefix)? + prefix.len()))
        .min()?;
    let rest = &message[start..];
    rest.match_indices(": ").find_map(|(end, _)| {
        let (file, line) = rest[..end].rsplit_once(':')?;
        Some(Diagnostic {
            line: Some(line.parse().ok()?),
            ..Diagnostic::in_file(file, &rest[end + 2..])
        })
    })
}
