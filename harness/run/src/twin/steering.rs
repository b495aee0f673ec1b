//! Steering a run by hand: looking ahead to its next instant, and doing steps that its scenario lacks.
//!
//! An injected step cuts the step under way in two. The run then does exactly what it would do for a
//! scenario that spelled out the two parts, which is what lets a session be saved.

use fleet_twin_input::scenario::{InjectionPlace, Step};
use fleet_twin_model::event::Change;
use fleet_twin_model::{Diagnostic, Time};

use crate::Run;
use crate::interpreter::Phase;
use crate::sveltos::Wait;

impl Run<'_> {
    /// Does a step that the scenario does not hold, now, even in the middle of another. It is written
    /// as in a scenario file, with paths from the current folder, and must be one that takes no time.
    /// A run that has ended goes on until the fleet has settled again.
    pub fn inject(&mut self, step: &str) -> Result<(), Diagnostic> {
        let step = self.parse_injected_step(step)?;
        self.catch_up(self.now());
        self.inject_step(&step)?;
        Ok(())
    }

    /// The time that the next [`step`](Self::step) moves to. There is none once the run has ended.
    pub fn due(&mut self) -> Option<Time> {
        let wait = match self.phase {
            Phase::Ended => return None,
            Phase::Unstarted | Phase::Before(_) => return Some(self.now()),
            Phase::During(_, wait) => wait,
        };
        let next = self.sveltos.next_deadline();
        let is_over = match wait {
            Wait::Settle { .. } => next.is_none() || self.sveltos.engine.flapping().is_some(),
            Wait::SettleFor { .. } | Wait::Elapse { .. } => self.timeline.judge.is_decided(),
        };
        if is_over {
            return Some(self.now());
        }
        let candidates = [next, wait.deadline(), self.wall_clock()];
        Some(candidates.into_iter().flatten().min().unwrap_or(self.now()))
    }

    /// Parses a step that is to be injected.
    pub fn parse_injected_step(&self, step: &str) -> Result<Step, Diagnostic> {
        let step = self.scenario.read_step(step)?;
        if !step.action.is_edit() {
            return Err(Diagnostic::at(
                &step.origin,
                "only a step that changes something can be injected",
            ));
        }
        Ok(step)
    }

    /// Does all that is due by `time`.
    pub fn catch_up(&mut self, time: Time) {
        while self.has_move_due_by(time) {
            self.step();
        }
        let time_passes = match self.phase {
            Phase::During(..) => true,
            // Real clusters go on after the run has ended.
            Phase::Ended => self.is_real() && self.error().is_none(),
            Phase::Unstarted | Phase::Before(_) => false,
        };
        if time_passes {
            let to = time.max(self.now());
            self.sveltos.advance(to, &mut self.timeline);
        }
    }

    fn has_move_due_by(&mut self, time: Time) -> bool {
        match self.phase {
            // Invariants hold from the first step on, so that step must have begun.
            Phase::Unstarted | Phase::Before(0) => true,
            Phase::Before(_) => self.now() < time && !self.is_real(),
            Phase::During(..) => self.due().is_some_and(|due| due <= time),
            Phase::Ended => false,
        }
    }

    /// Does `step` in a run that has caught up, and returns where in the scenario that was.
    pub fn inject_step(&mut self, step: &Step) -> Result<InjectionPlace, Diagnostic> {
        if let Some(problem) = self.error() {
            return Err(Diagnostic::new(format!("the run has stopped: {problem}")));
        }
        self.perform(step)
            .map_err(|error| error.diagnostic().clone())?;
        let closing = self.scenario.steps.len();
        let place = match self.phase {
            Phase::Unstarted => InjectionPlace::Before(0),
            Phase::Before(index) if index <= closing => InjectionPlace::Before(index),
            Phase::During(index, _) => InjectionPlace::During(index),
            Phase::Before(_) | Phase::Ended => InjectionPlace::AfterEnd,
        };
        if !self.has_steps_left() && !matches!(self.phase, Phase::During(..)) {
            self.emit(None, Change::StepStarted { index: closing });
            self.phase = Phase::During(closing, Wait::Settle { deadline: None });
        }
        if let Phase::During(index, wait) = self.phase {
            self.sveltos.begin_wait(wait);
            self.timeline.judge.begin_step(index, &self.timeline.fleet);
        }
        let text = format!("by hand at {}: {}", self.now(), step.title()).into();
        self.emit(None, Change::Note { text });
        Ok(place)
    }
}
