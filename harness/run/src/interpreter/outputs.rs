//! What a run produces: its report, its verdicts so far, its trace and its state file.

use std::io::{self, Write};

use fleet_twin_model::api::SecretVisibility;
use fleet_twin_timeline::judge::{CheckResult, Outcome, Verdict};
use fleet_twin_timeline::report::Report;
use fleet_twin_timeline::trace::TraceWriter;

use super::Phase;
use crate::{Run, RunError, Sveltos, state_file};

impl<'a, S: Sveltos> Run<'a, S> {
    /// What has happened so far, and the verdicts.
    pub fn report(&self) -> Report {
        let report = match self.error.clone() {
            None => self.timeline.report(None),
            Some(RunError::Input(problem)) => self.timeline.report(Some(problem)),
            Some(RunError::Cluster(cause)) => {
                self.timeline.report(None).cut_short(cause, self.scenario)
            }
        };
        self.sveltos.qualify_report(report)
    }

    /// The verdicts so far, invariants first.
    pub fn check_results(&self) -> Vec<CheckResult> {
        let outcomes = self.timeline.judge.outcomes(&self.timeline.fleet);
        outcomes
            .into_iter()
            .map(|outcome| self.check_result(outcome))
            .collect()
    }

    fn check_result(&self, mut outcome: Outcome) -> CheckResult {
        self.sveltos.qualify_outcome(&mut outcome);
        if matches!(self.error, Some(RunError::Cluster(_))) {
            outcome.verdict = outcome.verdict.cut_short(outcome.kind, self.scenario);
        }
        let check_result = CheckResult::new(outcome, self.scenario);
        // An invariant that names something absent is not wrong yet: a later step may create it.
        if check_result.invariant
            && check_result.verdict == Verdict::Error
            && self.phase != Phase::Ended
        {
            return check_result.before_violation();
        }
        check_result
    }

    /// Writes the timeline to `out` as it happens. Call it before the first step.
    pub fn trace_to(&mut self, out: impl Write + 'a) {
        self.timeline.trace = Some(TraceWriter::new(Box::new(out), self.scenario));
    }

    /// Finishes the trace. Fails if any of it could not be written.
    pub fn close_trace(&mut self) -> io::Result<()> {
        match self.timeline.trace.take() {
            Some(trace) => trace.close(self.now(), &self.check_results()),
            None => Ok(()),
        }
    }

    /// Writes the management cluster's objects and each managed cluster's content as one JSON object.
    pub fn write_state(&self, mut out: impl Write, secrets: SecretVisibility) -> io::Result<()> {
        let fleet = &self.timeline.fleet;
        state_file::write(&mut out, fleet, secrets, |visit| {
            self.sveltos.export(fleet, secrets, visit);
        })
    }
}
