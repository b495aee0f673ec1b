//! The report of a run that ended early through no fault of its scenario.

use fleet_twin_input::scenario::Scenario;
use fleet_twin_model::Diagnostic;

use super::Report;
use crate::judge::{Group, Verdict};

impl Verdict {
    /// An invariant that has held so far might yet have broken, and a name that is missing might yet have come.
    /// `kind` is the key under which `scenario` has what was judged.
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
                (check.verdict, check.passed, check.error) = (verdict, false, None);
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

    /// The same report, of a real Sveltos. No version or seed was followed and no downtime measured, so no check
    /// of that `kind` passes.
    pub fn observed(mut self, kind: &str, why: &Group) -> Self {
        (
            self.sveltos,
            self.seed,
            self.measured,
            self.downtime.unmeasured,
        ) = (None, None, true, true);
        for check in self
            .checks
            .iter_mut()
            .filter(|check| check.kind == kind && check.passed)
        {
            (check.verdict, check.passed, check.actual) =
                (Verdict::Unknown, false, vec![why.clone()]);
            (self.verdict, self.passed) = (self.verdict.max(Verdict::Unknown), false);
        }
        self
    }

    /// Whether there is a run to tell of, and not only a reason why there is none.
    pub(super) fn has_begun(&self) -> bool {
        self.sveltos.is_some() || self.measured
    }

    /// The same report, saying that its times are those of real clusters.
    #[must_use]
    pub fn measured(self) -> Self {
        Self {
            measured: true,
            ..self
        }
    }
}
