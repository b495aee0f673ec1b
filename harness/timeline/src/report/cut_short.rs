//! Adjusts the report of a run that ended early through no fault of its scenario, or that ran on real clusters.

use fleet_twin_input::scenario::Scenario;
use fleet_twin_model::Diagnostic;

use super::Report;
use crate::judge::{Group, Verdict};

impl Verdict {
    /// The verdict once the run is known to have ended early. An invariant that has held so far might still have
    /// broken, and a missing name might still have appeared. `kind` is the check's key in `scenario`.
    pub fn cut_short(self, kind: &str, scenario: &Scenario) -> Self {
        match self {
            Self::Passed if scenario.is_invariant(kind) => Self::Unknown,
            Self::Error => Self::Unknown,
            other => other,
        }
    }
}

impl Report {
    /// The report of a scenario whose backend could not be set up.
    pub fn unstarted(name: &str, cause: Diagnostic) -> Self {
        Self {
            verdict: Verdict::Unknown,
            ..Self::unreadable(name, cause)
        }
    }

    pub fn cut_short(mut self, cause: Diagnostic, scenario: &Scenario) -> Self {
        for check in &mut self.checks {
            let verdict = check.verdict.cut_short(check.kind, scenario);
            if verdict != check.verdict {
                check.verdict = verdict;
                check.passed = false;
                check.error = None;
                check.actual = vec![Group {
                    found: "the run ended early".into(),
                    clusters: Vec::new(),
                }];
            }
        }
        let verdict = self
            .checks
            .iter()
            .map(|check| check.verdict)
            .fold(Verdict::Unknown, Verdict::max);
        Self {
            verdict,
            passed: false,
            error: Some(cause),
            ..self
        }
    }

    /// Marks the report as that of a real Sveltos. Such a run follows no version or seed and measures no downtime, so a
    /// passing check of the given `kind` becomes unknown, with `why` as its reason.
    pub fn observed(mut self, kind: &str, why: &Group) -> Self {
        self.sveltos = None;
        self.seed = None;
        self.measured = true;
        self.downtime.unmeasured = true;
        for check in &mut self.checks {
            if check.kind == kind && check.passed {
                check.verdict = Verdict::Unknown;
                check.passed = false;
                check.actual = vec![why.clone()];
                self.verdict = self.verdict.max(Verdict::Unknown);
                self.passed = false;
            }
        }
        self
    }

    /// Whether the run started. If it did not, the report holds only the error.
    pub(super) fn has_begun(&self) -> bool {
        self.sveltos.is_some() || self.measured
    }

    /// Marks the report's times as measured on real clusters.
    #[must_use]
    pub fn measured(self) -> Self {
        Self {
            measured: true,
            ..self
        }
    }
}
