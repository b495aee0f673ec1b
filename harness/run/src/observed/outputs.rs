//! What an observed run gives: its report, trace and state, and a feed to watch.

use std::io;

use fleet_twin_model::api::Secrets;
use fleet_twin_model::event::{ClusterId, Event};
use fleet_twin_model::{Diagnostic, Time};
use fleet_twin_timeline::feed::{Feed, FeedInfo};
use fleet_twin_timeline::judge::{Group, Standing, Verdict};
use fleet_twin_timeline::report::Report;
use serde_json::Value;

use super::{ObservedRun, Phase, Setback};

/// The invariant that nothing here measures.
const UNMEASURED: &str = "maxDowntime";

fn unmeasured() -> Group {
    Group {
        found: "this backend does not measure downtime; use --backend kind with --probe".into(),
        clusters: Vec::new(),
    }
}

impl ObservedRun<'_> {
    /// What has happened, and the verdicts.
    pub fn report(&self) -> Report {
        let report = |error| {
            Report::new(
                self.scenario,
                &self.fleet,
                &self.account,
                &self.judge,
                error,
            )
        };
        let report = match self.setback.clone() {
            None => report(None),
            Some(Setback::Input(problem)) => report(Some(problem)),
            Some(Setback::Cluster(cause)) => report(None).cut_short(cause, self.scenario),
        };
        report.observed(UNMEASURED, &unmeasured())
    }

    /// Finishes the trace, and says whether all of it was written.
    pub fn close_trace(&mut self) -> io::Result<()> {
        self.trace.take().map_or(Ok(()), |trace| {
            trace.close(self.fleet.now, &self.standings())
        })
    }

    /// Writes what was seen of the management cluster and of each cluster as one JSON object.
    pub fn write_state(&self, out: impl io::Write, secrets: Secrets) -> io::Result<()> {
        let objects = self
            .fleet
            .cluster(ClusterId::MANAGEMENT)
            .into_iter()
            .flat_map(|view| view.objects.values());
        let export =
            |push: &mut dyn FnMut(Value)| objects.for_each(|object| push(object.to_json(secrets)));
        crate::state_file::write_with(out, export, &self.fleet, secrets)
    }
}

impl Feed for ObservedRun<'_> {
    fn info(&self) -> FeedInfo {
        FeedInfo::of(self.scenario)
    }

    fn due(&mut self) -> Option<Time> {
        (self.phase != Phase::Ended).then(|| self.site.now())
    }

    fn pull(&mut self, events: &mut Vec<Event>) -> Result<(), Diagnostic> {
        self.step();
        events.append(&mut self.fresh);
        self.setback.clone().map_or(
            Ok(()),
            |(Setback::Input(problem) | Setback::Cluster(problem))| Err(problem),
        )
    }

    fn standings(&self) -> Vec<Standing> {
        let is_halted = matches!(self.setback, Some(Setback::Cluster(_)));
        let standings = self
            .judge
            .outcomes(&self.fleet)
            .into_iter()
            .map(|mut outcome| {
                match outcome.verdict {
                    Verdict::Passed if outcome.kind == UNMEASURED => {
                        (outcome.verdict, outcome.actual) = (Verdict::Unknown, vec![unmeasured()]);
                    }
                    Verdict::Error
                        if self.scenario.is_invariant(outcome.kind)
                            && self.phase != Phase::Ended =>
                    {
                        return Standing::new(outcome, self.scenario).unbroken();
                    }
                    verdict if is_halted => {
                        outcome.verdict = verdict.cut_short(outcome.kind, self.scenario)
                    }
                    _ => {}
                }
                Standing::new(outcome, self.scenario)
            });
        standings.collect()
    }

    fn wall_clock(&self) -> Option<Time> {
        Some(self.site.now())
    }
}
