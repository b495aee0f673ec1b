//! Steering a run by hand: looking ahead to its next instant, and doing steps that its scenario lacks.
//!
//! An injected step cuts the step under way in two. The run then does exactly what it would do for a
//! scenario that spelled out the two parts, which is what lets a session be saved.

use fleet_twin_input::scenario::{Action, Place, Scenario, Step};
use fleet_twin_model::event::Change;
use fleet_twin_model::{Diagnostic, Time};
use fleet_twin_timeline::judge::{Standing, Verdict};

use super::{Phase, Run};

impl<'a> Run<'a> {
    /// Does a step that the scenario does not hold, now, even in the middle of another. It is written
    /// as in a scenario file, with paths from the current folder, and must be one that takes no time.
    /// A run that has ended goes on until the fleet has settled again.
    pub fn inject(&mut self, step: &str) -> Result<(), Diagnostic> {
        let step = self.read_edit(step)?;
        self.catch_up(self.now);
        self.interrupt(&step).map(drop)
    }

    pub fn scenario(&self) -> &'a Scenario {
        self.scenario
    }

    pub fn now(&self) -> Time {
        self.now
    }

    pub fn wall_clock(&self) -> Option<Time> {
        self.backend.wall_clock()
    }

    /// Why the run stopped before its last step.
    pub fn problem(&self) -> Option<&Diagnostic> {
        self.problem.as_ref()
    }

    /// The time that the next [`step`](Self::step) moves to; none once the run has ended.
    pub fn due(&mut self) -> Option<Time> {
        let Phase::During(index, deadline) = self.phase else {
            return (self.phase != Phase::Ended).then_some(self.now);
        };
        let next = self.next_deadline();
        let is_over = if self.settles(index) {
            next.is_none() || self.engine.flapping().is_some()
        } else {
            self.timeline.judge.is_decided()
        };
        let due = next
            .into_iter()
            .chain(deadline)
            .chain(self.backend.wall_clock())
            .min();
        Some(due.filter(|_| !is_over).unwrap_or(self.now))
    }

    /// The verdicts so far, invariants first.
    pub fn standings(&self) -> Vec<Standing> {
        let outcomes = self
            .timeline
            .judge
            .outcomes(&self.timeline.fleet)
            .into_iter();
        let standings = outcomes.map(|outcome| {
            let kind = outcome.kind;
            let mut standing = Standing::new(outcome, self.scenario);
            // What an invariant names may be yet to come.
            let is_early = standing.invariant
                && standing.verdict == Verdict::Error
                && self.phase != Phase::Ended;
            if self.is_halted {
                standing.verdict = standing.verdict.cut_short(kind, self.scenario);
            }
            if is_early {
                standing.unbroken()
            } else {
                standing
            }
        });
        standings.collect()
    }

    pub fn read_edit(&self, step: &str) -> Result<Step, Diagnostic> {
        let step = self.scenario.read_step(step)?;
        if !step.action.is_edit() {
            return Err(Diagnostic::at(
                &step.origin,
                "only a step that changes something can be injected",
            ));
        }
        Ok(step)
    }

    /// Does all that is due by `time`. Invariants begin with the first step, so that one begins too.
    pub fn catch_up(&mut self, time: Time) {
        while match self.phase {
            Phase::Unstarted | Phase::Before(0) => true,
            Phase::Before(_) => self.now < time && !self.is_real(),
            Phase::During(..) => self.due().is_some_and(|due| due <= time),
            Phase::Ended => false,
        } {
            self.step();
        }
        if matches!(self.phase, Phase::During(..))
            || (self.phase == Phase::Ended && self.is_real() && self.problem.is_none())
        {
            self.advance(time.max(self.now));
        }
    }

    /// Does `step` in a run that has caught up, and says where in the scenario that was.
    pub fn interrupt(&mut self, step: &Step) -> Result<Place, Diagnostic> {
        if let Some(problem) = &self.problem {
            return Err(Diagnostic::new(format!("the run has stopped: {problem}")));
        }
        self.act(step)?;
        let last = self.scenario.steps.len();
        let place = match self.phase {
            Phase::Unstarted => Place::Before(0),
            Phase::Before(index) if index < last => Place::Before(index),
            Phase::During(index, _) => Place::During(index),
            Phase::Before(_) | Phase::Ended => {
                self.emit(None, Change::StepStarted { index: last });
                let place = if self.phase == Phase::Before(last) {
                    Place::Before(last)
                } else {
                    Place::AfterEnd
                };
                self.phase = Phase::During(last, None);
                place
            }
        };
        if let Phase::During(index, deadline) = self.phase {
            let action = self.scenario.steps.get(index).map(|step| &step.action);
            let runs_its_time = matches!(action, Some(Action::Wait(_) | Action::Eventually(_)));
            self.engine
                .expect_time(deadline.filter(|_| runs_its_time).unwrap_or(self.now));
            self.engine.renew_budget();
            self.timeline.judge.begin_step(index, &self.timeline.fleet);
        }
        self.emit(
            None,
            Change::Note {
                text: format!("by hand at {}: {}", self.now, step.title()).into(),
            },
        );
        Ok(place)
    }

    /// Whether the step is a `settle`, as the one after the scenario's last always is.
    pub(super) fn settles(&self, index: usize) -> bool {
        self.scenario
            .steps
            .get(index)
            .is_none_or(|step| matches!(step.action, Action::Settle(_)))
    }
}
