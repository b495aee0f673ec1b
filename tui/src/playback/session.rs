//! A run that somebody watches and steers.

use std::path::Path;

use fleet_twin_input::scenario::{Injection, InjectionPlace};
use fleet_twin_model::event::{Change, Event};
use fleet_twin_model::{Diagnostic, Time};
use fleet_twin_run::Run;
use fleet_twin_timeline::feed::{Feed, FeedInfo, Steering};
use fleet_twin_timeline::judge::CheckResult;

/// A run as a [`Feed`]. It remembers the steps that are injected, so that it can be saved.
pub struct Session<'r, 'a> {
    run: &'r mut Run<'a>,
    injections: Vec<Injection>,
    /// The time at which the current step began, or was last interrupted.
    resumed_at: Time,
    /// Whether the run has not moved since the last injection.
    is_at_last_injection: bool,
    /// Describes the first injected step that failed halfway. No scenario can replay that, so it prevents
    /// saving.
    partial_failure: Option<String>,
}

impl<'r, 'a> Session<'r, 'a> {
    /// Watches `run`, which has not begun.
    pub fn new(run: &'r mut Run<'a>) -> Self {
        run.timeline.event_buffer = Some(Vec::new());
        Self {
            run,
            injections: Vec::new(),
            resumed_at: Time::ZERO,
            is_at_last_injection: false,
            partial_failure: None,
        }
    }

    fn drain(&mut self, events: &mut Vec<Event>) {
        for event in self
            .run
            .timeline
            .event_buffer
            .iter_mut()
            .flat_map(|tap| tap.drain(..))
        {
            if matches!(event.change, Change::StepStarted { .. }) {
                self.resumed_at = event.t;
            }
            events.push(event);
        }
    }
}

impl Drop for Session<'_, '_> {
    fn drop(&mut self) {
        self.run.timeline.event_buffer = None;
    }
}

impl Feed for Session<'_, '_> {
    fn info(&self) -> FeedInfo {
        FeedInfo::of(self.run.scenario())
    }

    fn due(&mut self) -> Option<Time> {
        self.run.due()
    }

    fn pull(&mut self, events: &mut Vec<Event>) -> Result<(), Diagnostic> {
        self.run.step();
        self.is_at_last_injection = false;
        self.drain(events);
        self.run.error().cloned().map_or(Ok(()), Err)
    }

    fn check_results(&self) -> Vec<CheckResult> {
        self.run.check_results()
    }

    fn wall_clock(&self) -> Option<Time> {
        self.run.wall_clock()
    }

    fn steering(&mut self) -> Option<&mut dyn Steering> {
        Some(self)
    }
}

impl Steering for Session<'_, '_> {
    fn inject(
        &mut self,
        text: &str,
        time: Time,
        events: &mut Vec<Event>,
    ) -> Result<String, Diagnostic> {
        let step = self.run.parse_injected_step(text)?;
        let time = self.run.wall_clock().unwrap_or(time);
        if time > self.run.now() {
            self.is_at_last_injection = false;
        }
        if !self.is_at_last_injection {
            self.run.catch_up(time);
        }
        self.drain(events);
        let at = self.run.now();
        let title = step.title();
        let events_before = events.len();
        let spent = at - self.resumed_at;
        let outcome = self.run.inject_step(&step);
        self.drain(events);
        if outcome.is_err() && events.len() > events_before {
            self.partial_failure
                .get_or_insert(format!("`{title}` failed halfway at {at}"));
        }
        let place = outcome?;
        let after = (matches!(place, InjectionPlace::During(_)) && !self.is_at_last_injection)
            .then_some(spent);
        self.injections.push(Injection {
            text: text.into(),
            step,
            place,
            after,
            at,
        });
        self.resumed_at = at;
        self.is_at_last_injection = true;
        Ok(title)
    }

    fn save(&self, path: &Path) -> Result<(), Diagnostic> {
        match &self.partial_failure {
            Some(cause) => Err(Diagnostic::new(format!(
                "no scenario can replay this session: {cause}"
            ))),
            None => self.run.scenario().save(&self.injections, path),
        }
    }
}
