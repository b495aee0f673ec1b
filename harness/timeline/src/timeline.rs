//! Everything that reads the timeline. Events stream through; none is kept for its own sake.

use fleet_twin_input::scenario::Scenario;
use fleet_twin_model::Diagnostic;
use fleet_twin_model::event::{Change, Event};

use crate::account::RunSummary;
use crate::judge::Judge;
use crate::report::Report;
use crate::surprises::Surprises;
use crate::trace::TraceWriter;
use crate::view::Fleet;

pub struct Timeline<'a> {
    scenario: &'a Scenario,
    pub fleet: Fleet,
    pub judge: Judge<'a>,
    pub account: RunSummary,
    surprises: Surprises,
    pub trace: Option<TraceWriter<'a>>,
    /// While somebody watches: the events that they have not taken yet.
    pub tap: Option<Vec<Event>>,
}

impl<'a> Timeline<'a> {
    pub fn new(scenario: &'a Scenario) -> Self {
        Self {
            scenario,
            fleet: Fleet::default(),
            judge: Judge::new(scenario),
            account: RunSummary::default(),
            surprises: Surprises::default(),
            trace: None,
            tap: None,
        }
    }

    /// Records the event, and then the notes that it gives rise to.
    pub fn record(&mut self, event: &Event) {
        // Most events are about pods, and few readers care for those.
        if let (Change::Pod(pod), Some(cluster)) = (&event.change, &event.cluster) {
            self.fleet.fold_pod(event.t, cluster, pod);
            self.judge.observe_pod(event, pod, &self.fleet);
            self.account.record_pod(event, pod);
            return self.pass_on(event);
        }
        self.surprises.observe(event, &self.fleet);
        self.replay(event);
        while let Some(text) = self.surprises.next_note() {
            self.replay(&Event {
                t: event.t,
                cluster: None,
                change: Change::Note { text },
            });
        }
    }

    fn replay(&mut self, event: &Event) {
        self.fleet.fold(event);
        self.judge.observe(event, &self.fleet);
        self.account.record(event, &self.fleet);
        self.pass_on(event);
    }

    #[inline]
    fn pass_on(&mut self, event: &Event) {
        if let Some(trace) = &mut self.trace {
            trace.write(event);
        }
        if let Some(tap) = &mut self.tap {
            tap.push(event.clone());
        }
    }

    /// `stopped_by` is why the run ended before its last step.
    pub fn report(&self, stopped_by: Option<Diagnostic>) -> Report {
        Report::new(
            self.scenario,
            &self.fleet,
            &self.account,
            &self.judge,
            stopped_by,
        )
    }
}

impl Report {
    /// The report of a run of `scenario`, from its trace alone.
    pub fn from_trace(
        scenario: &Scenario,
        name: &str,
        trace: impl std::io::BufRead,
    ) -> Result<Self, Diagnostic> {
        let mut timeline = Timeline::new(scenario);
        crate::trace::read(name, trace, |event| timeline.replay(&event))?;
        Ok(timeline.report(None))
    }
}
