//! The step interpreter: the order of a scenario's steps, when each ends, and the events that say so.

pub(crate) mod edits;
mod outputs;

use fleet_twin_input::scenario::{Action, Inventory, Scenario};
use fleet_twin_model::event::{Change, ClusterRef, Event, SettleOutcome};
use fleet_twin_model::{Diagnostic, Time};
use fleet_twin_timeline::Timeline;

use crate::sveltos::{SettleEnd, Wait};
use crate::{RunError, Sveltos, Twin};

/// One run of a scenario.
///
/// It advances in moves. A move does one step that takes no time, or a small part of a step that does.
pub struct Run<'a, S = Twin> {
    pub sveltos: S,
    pub timeline: Timeline<'a>,
    pub(crate) scenario: &'a Scenario,
    pub(crate) phase: Phase,
    /// Why the run stopped early. If there is an error, the phase is `Ended`.
    error: Option<RunError>,
    inventory: Inventory,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    Unstarted,
    /// The step with this index is next. The index after the last step is the closing `settle`, which a run
    /// adds if the fleet may still be changing.
    Before(usize),
    /// The step with this index is letting time pass.
    During(usize, Wait),
    Ended,
}

impl<'a, S: Sveltos> Run<'a, S> {
    pub fn with_sveltos(scenario: &'a Scenario, sveltos: S) -> Self {
        Self {
            sveltos,
            timeline: Timeline::new(scenario),
            scenario,
            phase: Phase::Unstarted,
            error: None,
            inventory: Inventory::new(scenario),
        }
    }

    pub fn scenario(&self) -> &'a Scenario {
        self.scenario
    }

    pub fn now(&self) -> Time {
        self.sveltos.now()
    }

    /// The time on the wall, if the run's clusters are real.
    pub fn wall_clock(&self) -> Option<Time> {
        self.sveltos.wall_clock()
    }

    /// Whether the run's clusters are real, so that its times are those on the wall.
    pub fn is_real(&self) -> bool {
        self.wall_clock().is_some()
    }

    /// Makes one move, which within a step that takes time is one instant. Returns false once the run has ended.
    pub fn step(&mut self) -> bool {
        let had_ended = self.phase == Phase::Ended;
        if let Err(error) = self.advance_phase() {
            self.stop(error);
        }
        if !had_ended && let Some(failure) = self.sveltos.failure() {
            self.stop(RunError::Cluster(failure));
        }
        self.phase != Phase::Ended
    }

    /// Runs to the end.
    pub fn play(&mut self) {
        while self.step() {}
    }

    /// Runs to the end of the scenario's last step, where the fleet may still be changing.
    pub fn play_steps(&mut self) {
        while self.has_steps_left() {
            self.step();
        }
    }

    /// Whether a step of the scenario has yet to end.
    pub fn has_steps_left(&self) -> bool {
        match self.phase {
            Phase::Unstarted => true,
            Phase::Before(index) | Phase::During(index, _) => index < self.scenario.steps.len(),
            Phase::Ended => false,
        }
    }

    /// Ends a run that has not ended yet. What has not failed by now has no verdict.
    pub fn halt(&mut self, cause: Diagnostic) {
        if self.phase != Phase::Ended {
            self.stop(RunError::Cluster(cause));
        }
    }

    /// Why the run stopped before its last step, if it did.
    pub fn error(&self) -> Option<&Diagnostic> {
        self.error.as_ref().map(RunError::diagnostic)
    }

    /// As [`error`](Self::error), for a caller that passes the error on.
    pub fn result(&self) -> Result<(), Diagnostic> {
        self.error().cloned().map_or(Ok(()), Err)
    }

    fn stop(&mut self, error: RunError) {
        self.phase = Phase::Ended;
        self.error = Some(error);
    }

    fn advance_phase(&mut self) -> Result<(), RunError> {
        match self.phase {
            Phase::Unstarted => self.start()?,
            Phase::Before(index) => self.begin_step(index)?,
            Phase::During(index, wait) => {
                if self.continue_waiting(wait)? {
                    self.end_step(index);
                }
            }
            Phase::Ended => {}
        }
        self.sveltos.end_move(&mut self.timeline)
    }

    fn start(&mut self) -> Result<(), RunError> {
        let scenario = self.scenario;
        self.sveltos
            .start(&scenario.fleet, &scenario.manifests, &mut self.timeline)?;
        self.phase = Phase::Before(0);
        Ok(())
    }

    fn begin_step(&mut self, index: usize) -> Result<(), RunError> {
        let Some(step) = self.scenario.steps.get(index) else {
            return self.settle_or_finish(index);
        };
        let wait = wait_of(&step.action, self.now());
        self.announce_step(index, wait);
        if let Some(wait) = wait {
            self.phase = Phase::During(index, wait);
            return Ok(());
        }
        self.perform(step)?;
        if step.action.is_edit() && !S::WRITES_ARE_INSTANT {
            // The step goes on until the timeline is up to date, so that the next one finds its writes.
            self.phase = Phase::During(index, Wait::Elapse { end: self.now() });
        } else {
            self.end_step(index);
        }
        Ok(())
    }

    /// After the last step comes the closing `settle`, unless the scenario ends with its own.
    fn settle_or_finish(&mut self, index: usize) -> Result<(), RunError> {
        if index == self.scenario.steps.len() && !self.scenario.ends_with_settle() {
            let wait = Wait::Settle { deadline: None };
            self.announce_step(index, Some(wait));
            self.phase = Phase::During(index, wait);
        } else {
            self.sveltos.finish(&mut self.timeline)?;
            self.phase = Phase::Ended;
        }
        Ok(())
    }

    fn announce_step(&mut self, index: usize, wait: Option<Wait>) {
        self.emit(None, Change::StepStarted { index });
        self.sveltos.begin_step(index, wait, &mut self.timeline);
    }

    /// Lets a little time pass, and returns whether the step is over.
    fn continue_waiting(&mut self, wait: Wait) -> Result<bool, RunError> {
        match wait {
            Wait::Settle { deadline } => {
                let end = self.sveltos.settle(deadline, &mut self.timeline)?;
                let Some(end) = end else {
                    return Ok(false);
                };
                self.record_settlement(end);
                Ok(true)
            }
            Wait::SettleFor { end } | Wait::Elapse { end } => {
                if self.timeline.judge.is_decided() && self.sveltos.is_current() {
                    return Ok(true);
                }
                self.sveltos.pass_time(end, &mut self.timeline)
            }
        }
    }

    fn record_settlement(&mut self, end: SettleEnd) {
        let (cluster, outcome) = match end {
            SettleEnd::AtRest if self.timeline.fleet.blockers().is_empty() => {
                (None, SettleOutcome::Converged)
            }
            SettleEnd::AtRest => (None, SettleOutcome::Blocked),
            SettleEnd::Flapping(cluster) => (Some(cluster), SettleOutcome::Flapping),
            SettleEnd::TimedOut => (None, SettleOutcome::TimedOut),
        };
        self.emit(cluster, Change::Settled { outcome });
    }

    fn end_step(&mut self, index: usize) {
        // Readers of a trace look this index up in the scenario, which lacks the closing `settle`.
        if index < self.scenario.steps.len() {
            self.emit(None, Change::Step { index });
        }
        self.phase = Phase::Before(index + 1);
    }

    pub(crate) fn emit(&mut self, cluster: Option<ClusterRef>, change: Change) {
        let t = self.now();
        self.timeline.record(&Event { t, cluster, change });
    }
}

/// What a step that begins at `now` waits for. An edit and an `expect` wait for nothing.
fn wait_of(action: &Action, now: Time) -> Option<Wait> {
    match action {
        Action::Settle(_) => Some(Wait::Settle {
            deadline: action.settle_limit().map(|within| now + within),
        }),
        Action::SettleFor(duration) => Some(Wait::SettleFor {
            end: now + *duration,
        }),
        Action::Wait(duration) => Some(Wait::Elapse {
            end: now + *duration,
        }),
        Action::Eventually(eventually) => Some(Wait::Elapse {
            end: now + eventually.within,
        }),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use fleet_twin_input::bench_workloads::{app, apply};
    use fleet_twin_input::scenario::Overrides;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_template_error_is_a_cause_whatever_it_says() {
        let mut spec = app(0, "1.0.0");
        spec["helmCharts"][0]["chartVersion"] =
            r#"{{ fail "this profile needs a version" }}"#.into();
        let fleet = json!([{"name": "edge", "labels": {"env": "prod"}}]);
        let text = json!({"fleet": fleet, "steps": [apply("app", &spec), "settle"]}).to_string();
        let scenario = Scenario::from_text(&text, &Overrides::default()).unwrap();
        let mut run = Run::new(&scenario);
        run.play();
        let blockers = run.timeline.fleet.blockers();
        assert!(
            matches!(&blockers[..], [only] if only.is_cause && only.reason.contains("needs a version")),
            "{blockers:?}"
        );
    }
}
