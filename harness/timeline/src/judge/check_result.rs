//! A verdict in the form that viewers and traces get.

use fleet_twin_input::scenario::Scenario;
use fleet_twin_model::wording::some_of;
use fleet_twin_model::{Name, Time};
use serde::{Deserialize, Serialize};

use super::{Outcome, Verdict};

/// A check or an invariant and its verdict. It serializes as a `check` line of a trace.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckResult {
    /// The expectation, in words.
    pub name: String,
    /// Whether this is an invariant, which is judged on every event.
    pub invariant: bool,
    #[serde(with = "SerializedVerdict")]
    pub verdict: Verdict,
    /// When the check was judged, or first violated.
    pub at: Time,
    /// The findings that differ from the expectation.
    pub found: Vec<String>,
    /// One of the clusters with such a finding.
    pub example: Option<Name>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Verdict", rename_all = "lowercase")]
enum SerializedVerdict {
    Passed,
    Unknown,
    Failed,
    Error,
}

impl CheckResult {
    pub fn new(outcome: Outcome, scenario: &Scenario) -> Self {
        const MAX_FINDINGS: usize = 20;
        let groups =
            outcome
                .actual
                .iter()
                .take(MAX_FINDINGS)
                .map(|group| match &group.clusters[..] {
                    [] => group.found.clone(),
                    clusters => format!("{} [{}]", group.found, some_of(clusters)),
                });
        Self {
            found: groups
                .chain(outcome.problem.map(|problem| problem.cause))
                .collect(),
            example: outcome
                .actual
                .iter()
                .find_map(|group| group.clusters.first())
                .cloned(),
            name: outcome.expected,
            invariant: scenario.is_invariant(outcome.kind),
            verdict: outcome.verdict,
            at: outcome.at,
        }
    }

    /// The verdict as it stood at `time`. Returns `None` for a check that had not been judged yet.
    pub fn as_of(&self, time: Time) -> Option<Self> {
        match (self.at <= time, self.invariant) {
            (true, _) => Some(self.clone()),
            (false, true) if self.verdict == Verdict::Failed => {
                Some(self.clone().before_violation())
            }
            (false, true) => Some(self.clone()),
            (false, false) => None,
        }
    }

    /// The same invariant as it stood before its first violation.
    pub fn before_violation(self) -> Self {
        Self {
            verdict: Verdict::Passed,
            found: Vec::new(),
            example: None,
            ..self
        }
    }
}
