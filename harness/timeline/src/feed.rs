//! Sources of events for a viewer such as the TUI, and the simplest of them: a trace file.

use std::io::BufRead;
use std::path::Path;

use fleet_twin_input::scenario::Scenario;
use fleet_twin_model::event::{ClusterId, Event};
use fleet_twin_model::{Diagnostic, Time};
use serde::Deserialize;

use crate::judge::CheckResult;
use crate::trace::Reader;

/// A point of a timeline: how many events lie before it.
pub type Position = usize;

/// A source of events, in the order of their times.
pub trait Feed {
    /// The metadata that is known before the first event.
    fn info(&self) -> FeedInfo;

    /// The time that the viewer's clock must reach before the next [`pull`](Self::pull). Returns `None` when no more
    /// events will come.
    fn due(&mut self) -> Option<Time>;

    /// Moves the next events, which may be none, to the end of `events`.
    fn pull(&mut self, events: &mut Vec<Event>) -> Result<(), Diagnostic>;

    /// The verdicts so far. This may walk the fleet.
    fn check_results(&self) -> Vec<CheckResult>;

    /// The current time, if the feed follows real clusters. Such a feed must be pulled continuously, wherever the
    /// viewer's clock is.
    fn wall_clock(&self) -> Option<Time> {
        None
    }

    /// Tells the feed which cluster the viewer has selected, for feeds that do not follow every cluster in detail.
    fn select(&mut self, _cluster: Option<ClusterId>) {}

    /// The reason why the events of real clusters are out of date, if they are.
    fn stale_reason(&self) -> Option<&str> {
        None
    }

    /// The controls, if the fleet can be acted on.
    fn steering(&mut self) -> Option<&mut dyn Steering> {
        None
    }
}

/// The controls of a simulation.
pub trait Steering {
    /// Runs a step, written as in a scenario file, at `time`, and returns its title. The resulting events are appended
    /// to `events`, even if the step then fails.
    fn inject(
        &mut self,
        step: &str,
        time: Time,
        events: &mut Vec<Event>,
    ) -> Result<String, Diagnostic>;

    /// Writes a scenario that does what the run has done, injected steps included.
    fn save(&self, path: &Path) -> Result<(), Diagnostic>;
}

/// The scenario that a feed plays.
#[derive(Debug, Clone, Default)]
pub struct FeedInfo {
    /// The scenario's name.
    pub name: String,
    /// The title of each step.
    pub steps: Vec<String>,
    /// Whether all its events exist already, so that they can be read ahead of the clock.
    pub is_recorded: bool,
}

impl FeedInfo {
    /// Describes a live run of `scenario`.
    pub fn of(scenario: &Scenario) -> Self {
        let steps = scenario.steps.iter().map(|step| step.title()).collect();
        Self {
            name: scenario.name().into(),
            steps,
            is_recorded: false,
        }
    }
}

/// A saved run.
pub struct TraceFile<R> {
    reader: Reader<R>,
    /// Whether the reader has reached the end of the trace or a broken line.
    has_ended: bool,
}

impl<R: BufRead> TraceFile<R> {
    /// Reads the header of the trace called `name`.
    pub fn open(name: &str, trace: R) -> Result<Self, Diagnostic> {
        Ok(Self {
            reader: Reader::open(name, trace)?,
            has_ended: false,
        })
    }
}

impl<R: BufRead> Feed for TraceFile<R> {
    fn info(&self) -> FeedInfo {
        let header = &self.reader.header;
        FeedInfo {
            name: header["scenario"].as_str().unwrap_or_default().into(),
            steps: Vec::deserialize(&header["steps"]).unwrap_or_default(),
            is_recorded: true,
        }
    }

    fn due(&mut self) -> Option<Time> {
        (!self.has_ended).then_some(Time::ZERO)
    }

    fn pull(&mut self, events: &mut Vec<Event>) -> Result<(), Diagnostic> {
        const EVENTS_PER_PULL: usize = 256;
        let wanted = events.len() + EVENTS_PER_PULL;
        while !self.has_ended && events.len() < wanted {
            let next = self.reader.next_event();
            self.has_ended = !matches!(next, Ok(Some(_)));
            events.extend(next?);
        }
        Ok(())
    }

    fn check_results(&self) -> Vec<CheckResult> {
        self.reader.check_results.clone()
    }
}
