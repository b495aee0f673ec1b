//! Playing a scenario: the loop between the engine and a backend, and the timeline that comes of it.

mod actions;
mod front_ends;
mod seeds;
mod steering;

use std::io::{self, Write};

use fleet_twin_engine::{Counters, Engine};
use fleet_twin_model::api::Secrets;
use fleet_twin_model::event::{Change, ClusterId, ClusterRef, Event, Settlement};
use fleet_twin_model::job::{Job, Reply};
use fleet_twin_model::{Diagnostic, Time};

pub use self::seeds::Seeds;
use fleet_twin_charts::Renders;
use fleet_twin_input::scenario::{Action, Inventory, Scenario};
use fleet_twin_model::ClusterTopology;
use fleet_twin_model::backend::{Backend, Report as BackendReport};
use fleet_twin_sim::Sim;
use fleet_twin_timeline::Timeline;
use fleet_twin_timeline::report::Report;
use fleet_twin_timeline::trace::TraceWriter;

/// One run of a scenario.
pub struct Run<'a> {
    scenario: &'a Scenario,
    pub engine: Engine,
    backend: Box<dyn Backend>,
    pub timeline: Timeline<'a>,
    front_ends: fleet_twin_frontends::Controllers,
    inventory: Inventory,
    now: Time,
    phase: Phase,
    /// What the clusters that are being registered are made of.
    shape: ClusterTopology,
    /// Why the run stopped early.
    problem: Option<Diagnostic>,
    /// Whether that was no fault of the scenario's.
    is_halted: bool,
    buffers: Buffers,
}

/// Empty between exchanges, and kept for their capacity.
#[derive(Default)]
struct Buffers {
    events: Vec<Event>,
    jobs: Vec<Job>,
    reports: Vec<BackendReport>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Phase {
    Unstarted,
    /// The step with this index is next. The index after the last step is the closing `settle`, which a run
    /// adds if the fleet may still be changing.
    Before(usize),
    /// The step with this index lets time pass, at most until then.
    During(usize, Option<Time>),
    Ended,
}

/// How far one move takes a step that lets time pass.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Pace {
    /// To the next instant.
    Instant,
    /// To the next instant at which anything may be decided. The timeline is the same.
    Decision,
}

impl<'a> Run<'a> {
    /// A run against simulated clusters.
    pub fn new(scenario: &'a Scenario) -> Self {
        Self::on(scenario, Box::new(Sim::new(scenario)))
    }

    /// A simulated run that shares what charts and kustomizations render with other runs.
    pub fn reusing(scenario: &'a Scenario, renders: &Renders) -> Self {
        Self::on(scenario, Box::new(Sim::reusing(scenario, renders)))
    }

    /// A run against the clusters of `backend`.
    pub fn on(scenario: &'a Scenario, backend: Box<dyn Backend>) -> Self {
        Self {
            scenario,
            engine: Engine::new(scenario.settings),
            backend,
            timeline: Timeline::new(scenario),
            front_ends: Default::default(),
            inventory: Inventory::new(scenario),
            now: Time::ZERO,
            phase: Phase::Unstarted,
            shape: ClusterTopology::default(),
            problem: None,
            is_halted: false,
            buffers: Default::default(),
        }
    }

    /// Writes the timeline to `out` as it happens. Call it before the first step.
    pub fn trace_to(&mut self, out: impl Write + 'a) {
        self.timeline.trace = Some(TraceWriter::new(Box::new(out), self.scenario));
    }

    /// Moves the run on by one step of the scenario, or by one instant within a step that takes time.
    /// False once the run has ended.
    pub fn step(&mut self) -> bool {
        self.go(Pace::Instant)
    }

    /// As [`step`](Self::step), for a caller that need not look at every instant.
    pub fn stride(&mut self) -> bool {
        self.go(Pace::Decision)
    }

    fn go(&mut self, pace: Pace) -> bool {
        let had_ended = self.phase == Phase::Ended;
        if let Err(problem) = self.move_on(pace) {
            (self.phase, self.problem) = (Phase::Ended, Some(problem));
        }
        if !had_ended && let Some(failure) = self.backend.failure() {
            self.stop_without_verdict(failure);
        }
        self.phase != Phase::Ended
    }

    #[inline]
    fn move_on(&mut self, pace: Pace) -> Result<(), Diagnostic> {
        let is_initial_state = self.phase == Phase::Unstarted;
        self.phase = match self.phase {
            Phase::Unstarted => self.start().map(|()| Phase::Before(0))?,
            Phase::Before(index) => self.begin_step(index)?,
            Phase::During(index, deadline) => self.pass_time(index, deadline, pace),
            Phase::Ended => Phase::Ended,
        };
        self.reconcile_front_ends(is_initial_state)
    }

    /// Ends a run that has not ended yet. What has not failed by now has no verdict.
    pub fn halt(&mut self, cause: Diagnostic) {
        if self.phase != Phase::Ended {
            self.stop_without_verdict(cause);
        }
    }

    fn stop_without_verdict(&mut self, cause: Diagnostic) {
        (self.phase, self.problem, self.is_halted) = (Phase::Ended, Some(cause), true);
    }

    /// Whether its clusters are real, so that its times are those on the wall.
    pub fn is_real(&self) -> bool {
        self.backend.wall_clock().is_some()
    }

    /// Runs to the end.
    pub fn play(&mut self) {
        while self.stride() {}
    }

    /// Runs to the end of the scenario's last step, where the fleet may still be changing.
    pub fn play_steps(&mut self) {
        while self.has_steps_left() {
            self.stride();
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

    /// What has happened so far, and the verdicts.
    pub fn report(&self) -> Report {
        let report = match self.problem.clone() {
            Some(cause) if self.is_halted => {
                self.timeline.report(None).cut_short(cause, self.scenario)
            }
            problem => self.timeline.report(problem),
        };
        if self.is_real() {
            report.measured()
        } else {
            report
        }
    }

    /// Why the run stopped before its last step, if it did.
    pub fn stopped_by(&self) -> Result<(), Diagnostic> {
        self.problem.clone().map_or(Ok(()), Err)
    }

    /// Makes the edits of a plan from now on meet the charts of its new state.
    pub fn begin_change(&mut self) {
        self.backend.begin_change();
    }

    /// Lets the controllers and the clusters go on for one instant, but not past `until`. False once it is then.
    pub fn step_until(&mut self, until: Time) -> bool {
        self.exchange();
        let next = self.next_deadline().filter(|next| *next < until);
        self.advance(next.unwrap_or(until));
        next.is_some()
    }

    /// How much work the engine has done.
    pub fn counters(&self) -> Counters {
        self.engine.counters()
    }

    /// Finishes the trace, and says whether all of it was written.
    pub fn close_trace(&mut self) -> io::Result<()> {
        self.timeline
            .trace
            .take()
            .map_or(Ok(()), |trace| trace.close(self.now, &self.standings()))
    }

    /// Writes the management cluster's objects and each cluster's content as one JSON object.
    pub fn write_state(&self, out: impl Write, secrets: Secrets) -> io::Result<()> {
        crate::state_file::write(out, &self.engine, &self.timeline.fleet, secrets)
    }

    #[inline(never)]
    fn begin_step(&mut self, index: usize) -> Result<Phase, Diagnostic> {
        let Some(step) = self.scenario.steps.get(index) else {
            if index == self.scenario.steps.len() && !self.scenario.ends_with_settle() {
                self.emit(None, Change::StepStarted { index });
                self.engine.expect_time(self.now);
                self.engine.renew_budget();
                return Ok(Phase::During(index, None));
            }
            self.backend.conclude();
            self.exchange();
            return Ok(Phase::Ended);
        };
        self.emit(None, Change::StepStarted { index });
        let (deadline, runs_its_time) = match &step.action {
            Action::SettleFor(span) => (Some(self.now + *span), false),
            Action::Wait(span) => (Some(self.now + *span), true),
            Action::Eventually(eventually) => (Some(self.now + eventually.within), true),
            Action::Settle(_) => (
                step.action.settle_limit().map(|within| self.now + within),
                false,
            ),
            _ => {
                self.act(step)?;
                return Ok(self.end_step(index));
            }
        };
        self.engine
            .expect_time(deadline.filter(|_| runs_its_time).unwrap_or(self.now));
        self.engine.renew_budget();
        Ok(Phase::During(index, deadline))
    }

    fn end_step(&mut self, index: usize) -> Phase {
        // Readers of a trace look this index up in the scenario, which lacks the closing `settle`.
        if index < self.scenario.steps.len() {
            self.emit(None, Change::Step { index });
        }
        Phase::Before(index + 1)
    }

    fn pass_time(&mut self, index: usize, deadline: Option<Time>, pace: Pace) -> Phase {
        let settles = self.settles(index);
        let timer = self.engine.next_deadline();
        let next = Time::earlier(timer, self.backend.next_deadline());
        if let Some(flapping) = self.engine.flapping().filter(|_| settles) {
            self.emit(
                Some(flapping),
                Change::Settled {
                    outcome: Settlement::Flapping,
                },
            );
        } else if settles && next.is_none() {
            let blocked = !self.timeline.fleet.blockers().is_empty();
            self.emit(
                None,
                Change::Settled {
                    outcome: if blocked {
                        Settlement::Blocked
                    } else {
                        Settlement::Converged
                    },
                },
            );
        } else if settles || !self.timeline.judge.is_decided() {
            let due = next.filter(|next| deadline.is_none_or(|deadline| *next <= deadline));
            let until = due.or(deadline).unwrap_or(self.now);
            let reached = self.backend.wait(until);
            if pace == Pace::Decision && !self.reacts_to_churn() {
                let to = self.backend.skip_pod_events(
                    reached,
                    Time::earlier(timer, deadline).unwrap_or(Time::NEVER),
                );
                self.arrive(to);
            } else {
                self.advance(reached);
            }
            if due.is_some() || reached < until {
                return self.phase;
            }
            if settles {
                self.emit(
                    None,
                    Change::Settled {
                        outcome: Settlement::TimedOut,
                    },
                );
            }
        }
        self.end_step(index)
    }

    fn next_deadline(&mut self) -> Option<Time> {
        Time::earlier(self.engine.next_deadline(), self.backend.next_deadline())
    }

    /// Whether a change of a pod or a node can make anything else happen, or end the step.
    fn reacts_to_churn(&self) -> bool {
        self.engine.follows_churn()
            || self.front_ends.watch_pods()
            || self.timeline.judge.is_waiting()
    }

    /// Within one instant the clusters go first, and then the controllers.
    fn advance(&mut self, to: Time) {
        self.backend.advance(to);
        self.arrive(to);
    }

    /// Brings the rest of the run to the time that the backend has reached.
    fn arrive(&mut self, to: Time) {
        self.now = to;
        self.engine.set_time(to);
        self.exchange();
        self.engine.run_timers();
        if self.engine.has_output() {
            self.exchange();
        }
    }

    /// Passes on whatever the engine and the backend have for each other and for the timeline.
    fn exchange(&mut self) {
        self.drain_engine();
        let mut reports = std::mem::take(&mut self.buffers.reports);
        // A backend has more to say only after the engine has given it something.
        let mut has_more = true;
        while std::mem::take(&mut has_more) {
            self.backend.take_reports(&mut reports);
            for report in &mut reports {
                match report {
                    BackendReport::Saw(event) => {
                        self.engine.observe(event);
                        self.record(event);
                    }
                    BackendReport::Finished(job, result) => {
                        self.engine
                            .finish(*job, std::mem::replace(result, Ok(Reply::Done)));
                        has_more |= self.drain_engine();
                    }
                }
            }
            reports.clear();
            has_more |= self.drain_engine();
        }
        self.buffers.reports = reports;
    }

    #[inline]
    fn record(&mut self, event: &Event) {
        self.front_ends.observe(event);
        self.timeline.record(event);
    }

    /// True if the engine had anything.
    #[inline]
    fn drain_engine(&mut self) -> bool {
        self.engine
            .has_output()
            .then(|| self.take_output())
            .is_some()
    }

    #[inline(never)]
    fn take_output(&mut self) {
        let mut events = std::mem::take(&mut self.buffers.events);
        self.engine.take_events(&mut events);
        for (index, event) in events.iter().enumerate() {
            self.timeline.fleet.prefetch_for_events(&events[index..]);
            if let Some(new) = event.cluster.as_ref().filter(|cluster| {
                cluster.id != ClusterId::MANAGEMENT
                    && self.timeline.fleet.cluster(cluster.id).is_none()
            }) {
                let object = self.engine.cluster(new.id);
                let shape = object.map_or(self.shape, |object| self.shape.as_reported_by(&object));
                self.backend.provision(self.now, new, shape);
            }
            self.record(event);
        }
        events.clear();
        self.buffers.events = events;
        self.engine.take_jobs(&mut self.buffers.jobs);
        self.buffers
            .jobs
            .drain(..)
            .for_each(|job| self.backend.start(self.now, job));
        if let Some(upcoming) = self.engine.take_upcoming() {
            self.backend.prefetch(upcoming);
            self.timeline.fleet.prefetch_for_jobs(upcoming);
        }
    }

    fn emit(&mut self, cluster: Option<ClusterRef>, change: Change) {
        self.timeline.record(&Event {
            t: self.now,
            cluster,
            change,
        });
    }
}

#[cfg(test)]
mod tests {
    use fleet_twin_input::bench_workloads::{Workload, app, apply};
    use fleet_twin_input::scenario::Overrides;
    use serde_json::json;

    use super::*;

    #[test]
    fn strides_pass_over_the_instants_in_which_pods_start() {
        let text = Workload::Converge.scenario(1, 1).to_string();
        let scenario = Scenario::from_text(&text, &Overrides::default()).unwrap();
        let moves = |pace| {
            let mut run = Run::new(&scenario);
            (
                std::iter::repeat_with(|| run.go(pace))
                    .take_while(|goes_on| *goes_on)
                    .count(),
                run.now(),
            )
        };
        let ((steps, end), (strides, same_end)) = (moves(Pace::Instant), moves(Pace::Decision));
        assert!(strides + 10 <= steps, "{strides} strides, {steps} steps");
        assert_eq!(end, same_end);
    }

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
            matches!(&blockers[..], [it] if it.is_cause && it.reason.contains("needs a version")),
            "{blockers:?}"
        );
    }
}
