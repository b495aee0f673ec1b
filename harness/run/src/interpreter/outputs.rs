//! What a run produces: its report, its verdicts so far, its trace and its state file.

use std::io::{self, Write};

use fleet_twin_model::api::Secrets;
use fleet_twin_timeline::judge::{Outcome, Standing, Verdict};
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
    pub fn standings(&self) -> Vec<Standing> {
        let outcomes = self.timeline.judge.outcomes(&self.timeline.fleet);
        outcomes
            .into_iter()
            .map(|outcome| self.standing(outcome))
            .collect()
    }

    fn standing(&self, mut outcome: Outcome) -> Standing {
        self.sveltos.qualify_outcome(&mut outcome);
        if matches!(self.error, Some(RunError::Cluster(_))) {
            outcome.verdict = outcome.verdict.cut_short(outcome.kind, self.scenario);
        }
        let standing = Standing::new(outcome, self.scenario);
        // An invariant that names something absent is not wrong yet: a later step may create it.
        if standing.invariant && standing.verdict == Verdict::Error && self.phase != Phase::Ended {
            return standing.unbroken();
        }
        standing
    }

    /// Writes the timeline to `out` as it happens. Call it before the first step.
    pub fn trace_to(&mut self, out: impl Write + 'a) {
        self.timeline.trace = Some(TraceWriter::new(Box::new(out), self.scenario));
    }

    /// Finishes the trace. Fails if any of it could not be written.
    pub fn close_trace(&mut self) -> io::Result<()> {
        match self.timeline.trace.take() {
            Some(trace) => trace.close(self.now(), &self.standings()),
            None => Ok(()),
        }
    }

    /// Writes the management cluster's objects and each managed cluster's content as one JSON object.
    pub fn write_state(&self, mut out: impl Write, secrets: Secrets) -> io::Result<()> {
        let fleet = &self.timeline.fleet;
        state_file::write(&mut out, fleet, secrets, |visit| {
            self.sveltos.export(fleet, secrets, visit);
        })
    }
}
