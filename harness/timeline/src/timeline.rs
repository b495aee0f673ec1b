//! Passes each event to the view, the judge, the run summary and the trace. Events stream through and are not stored.

use fleet_twin_input::scenario::Scenario;
use fleet_twin_model::Diagnostic;
use fleet_twin_model::event::{Change, Event};

use crate::judge::Judge;
use crate::report::Report;
use crate::run_summary::RunSummary;
use crate::surprises::Surprises;
use crate::trace::TraceWriter;
use crate::view::Fleet;

pub struct Timeline<'a> {
    scenario: &'a Scenario,
    pub fleet: Fleet,
    pub judge: Judge<'a>,
    pub summary: RunSummary,
    surprises: Surprises,
    pub trace: Option<TraceWriter<'a>>,
    /// The events that a viewer has not taken yet. This is `None` when there is no viewer.
    pub event_buffer: Option<Vec<Event>>,
}

impl<'a> Timeline<'a> {
    pub fn new(scenario: &'a Scenario) -> Self {
        Self {
            scenario,
            fleet: Fleet::default(),
            judge: Judge::new(scenario),
            summary: RunSummary::default(),
            surprises: Surprises::default(),
            trace: None,
            event_buffer: None,
        }
    }

    /// Records the event, and then the notes that it gives rise to.
    pub fn record(&mut self, event: &Event) {
        // Most events are about pods, and few readers care for those.
        if let (Change::Pod(pod), Some(cluster)) = (&event.change, &event.cluster) {
            self.fleet.fold_pod(event.t, cluster, pod);
            self.judge.observe_pod(event, pod, &self.fleet);
            self.summary.record_pod(event, pod);
            self.write_out(event);
            return;
        }
        self.surprises.observe(event, &self.fleet);
        self.dispatch(event);
        while let Some(text) = self.surprises.next_note() {
            self.dispatch(&Event {
                t: event.t,
                cluster: None,
                change: Change::Note { text },
            });
        }
    }

    fn dispatch(&mut self, event: &Event) {
        self.fleet.fold(event);
        self.judge.observe(event, &self.fleet);
        self.summary.record(event, &self.fleet);
        self.write_out(event);
    }

    #[inline]
    fn write_out(&mut self, event: &Event) {
        if let Some(trace) = &mut self.trace {
            trace.write(event);
        }
        if let Some(tap) = &mut self.event_buffer {
            tap.push(event.clone());
        }
    }

    /// Builds the report. `stopped_by` is the error that ended the run before its last step, if any.
    pub fn report(&self, stopped_by: Option<Diagnostic>) -> Report {
        Report::new(
            self.scenario,
            &self.fleet,
            &self.summary,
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
        crate::trace::read(name, trace, |event| timeline.dispatch(&event))?;
        Ok(timeline.report(None))
    }
}
