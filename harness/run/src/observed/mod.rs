//! Playing a scenario to a real Sveltos. The engine has no part in it: the steps are written to a [`Site`], and
//! what is seen there becomes the timeline, which is judged like any other.

mod needs;
mod outputs;
mod quiet;
mod steps;

use std::io;
use std::sync::Arc;

use fleet_twin_model::api::Manifest;
use fleet_twin_model::event::{Change, ClusterId, ClusterRef, Event, Settlement};
use fleet_twin_model::{Diagnostic, Duration, Time};
use serde_json::Value;

pub use self::needs::Needs;
use fleet_twin_input::scenario::{Action, Inventory, Scenario};
use fleet_twin_timeline::account::RunSummary;
use fleet_twin_timeline::judge::Judge;
use fleet_twin_timeline::trace::TraceWriter;
use fleet_twin_timeline::view::Fleet;

use self::quiet::Quiet;

/// How long a `settle` without `within` may take.
const MAX_SETTLE_TIME: Duration = Duration::seconds(30 * 60);

/// A management cluster with a real Sveltos, and the scenario's clusters.
pub trait Site {
    /// The time on the wall.
    fn now(&self) -> Time;

    /// Moves what has been seen to the end of `events`, waiting a moment if there is nothing yet.
    /// It fails when the run cannot go on.
    fn take_events(&mut self, events: &mut Vec<Event>) -> Result<(), Diagnostic>;

    /// Whether the events taken are up to date, and include every write.
    fn is_current(&self) -> bool;

    /// Writes an object. Applying a cluster's object registers the cluster.
    fn write(
        &mut self,
        cluster: ClusterId,
        object: &Arc<Manifest>,
        write: Write<'_>,
    ) -> Result<(), Setback>;

    /// Fails unless Sveltos is at work. Without it, a fleet would seem to have settled with no harm done.
    fn check_controller(&mut self) -> Result<(), Diagnostic>;
}

/// What is done to an object.
#[derive(Clone, Copy)]
pub enum Write<'a> {
    /// A server-side apply.
    Apply,
    /// A JSON merge patch.
    Merge(&'a Value),
    /// A deletion.
    Delete,
}

/// Why work with a real cluster ends early.
#[derive(Debug, Clone)]
pub enum Setback {
    /// The input is wrong, which is for the user to correct.
    Input(Diagnostic),
    /// A cluster failed, or the user stopped the run. There is no verdict.
    Cluster(Diagnostic),
}

/// One run of a scenario on a real Sveltos.
pub struct ObservedRun<'a> {
    scenario: &'a Scenario,
    needs: Arc<Needs>,
    site: Box<dyn Site>,
    fleet: Fleet,
    judge: Judge<'a>,
    account: RunSummary,
    trace: Option<TraceWriter<'a>>,
    /// The events of the last move, for whoever watches.
    fresh: Vec<Event>,
    inventory: Inventory,
    quiet: Quiet,
    phase: Phase,
    setback: Option<Setback>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Unstarted,
    Before(usize),
    /// With the time at which the step began.
    During(usize, Time),
    Ended,
}

impl<'a> ObservedRun<'a> {
    /// A run in which the fleet counts as settled after `quiet_period` without news.
    pub fn new(
        scenario: &'a Scenario,
        needs: Arc<Needs>,
        site: Box<dyn Site>,
        quiet_period: Duration,
    ) -> Self {
        let (fleet, account, trace, fresh, setback) = Default::default();
        let (judge, quiet, phase) = (
            Judge::new(scenario),
            Quiet::new(quiet_period),
            Phase::Unstarted,
        );
        let inventory = Inventory::new(scenario);
        Self {
            scenario,
            needs,
            site,
            fleet,
            judge,
            account,
            trace,
            fresh,
            inventory,
            quiet,
            phase,
            setback,
        }
    }

    /// Writes the timeline to `out` as it happens. Call it before the first step.
    pub fn trace_to(&mut self, out: impl io::Write + 'a) {
        self.trace = Some(TraceWriter::new(Box::new(out), self.scenario));
    }

    /// Runs to the end.
    pub fn play(&mut self) {
        while self.phase != Phase::Ended {
            self.step();
        }
    }

    /// Ends a run that has not ended yet. What has not failed by now has no verdict.
    pub fn halt(&mut self, cause: Diagnostic) {
        if std::mem::replace(&mut self.phase, Phase::Ended) != Phase::Ended {
            self.setback = Some(Setback::Cluster(cause));
        }
    }

    fn step(&mut self) {
        self.fresh.clear();
        let next = match self.phase {
            Phase::Unstarted => self.start(),
            Phase::Before(index) => self.begin_step(index, Vec::new()),
            Phase::During(index, began) => self.pass_time(index, began),
            Phase::Ended => Ok(Phase::Ended),
        };
        self.phase = next.unwrap_or_else(|setback| {
            self.setback = Some(setback);
            Phase::Ended
        });
    }

    /// `overdue` is what happened just before, and belongs to the step.
    fn begin_step(&mut self, index: usize, overdue: Vec<Event>) -> Result<Phase, Setback> {
        let Some(step) = self.scenario.steps.get(index) else {
            if index == self.scenario.steps.len() && !self.scenario.ends_with_settle() {
                self.emit(None, Change::StepStarted { index });
                self.quiet.restart(self.fleet.now);
                return Ok(Phase::During(index, self.site.now()));
            }
            return self
                .site
                .check_controller()
                .map(|()| Phase::Ended)
                .map_err(Setback::Cluster);
        };
        self.emit(None, Change::StepStarted { index });
        self.quiet.restart(self.fleet.now);
        overdue.into_iter().for_each(|event| self.record(event));
        if matches!(step.action, Action::Expect(_)) {
            return Ok(self.end_step(index));
        }
        self.perform(index, step)?;
        Ok(Phase::During(index, self.site.now()))
    }

    /// No step ends while a watch is behind, so the next one acts on, or judges, what is there.
    fn pass_time(&mut self, index: usize, began: Time) -> Result<Phase, Setback> {
        self.take_events()?
            .into_iter()
            .for_each(|event| self.record(event));
        let spent = self.site.now() - began;
        let closing_settle = Action::Settle(None);
        let action = self
            .scenario
            .steps
            .get(index)
            .map_or(&closing_settle, |step| &step.action);
        let is_over = match action {
            _ if !self.site.is_current() => {
                self.quiet.disturb(self.site.now());
                false
            }
            Action::Wait(span) | Action::SettleFor(span) => spent >= *span,
            Action::Eventually(eventually) => self.judge.is_decided() || spent >= eventually.within,
            Action::Settle(_) => {
                self.settle(began + action.settle_limit().unwrap_or(MAX_SETTLE_TIME))?
            }
            _ => true,
        };
        Ok(if is_over {
            self.end_step(index)
        } else {
            self.phase
        })
    }

    /// Whether the step has its result. `within` bounds the last change, and not the quiet that follows it.
    fn settle(&mut self, deadline: Time) -> Result<bool, Setback> {
        let now = self.site.now();
        let (cluster, outcome) = match self.quiet.flapping() {
            Some(cluster) => (Some(cluster.clone()), Settlement::Flapping),
            None if self.quiet.is_settled(now) => {
                self.site.check_controller().map_err(Setback::Cluster)?;
                (
                    None,
                    if self.fleet.blockers().is_empty() {
                        Settlement::Converged
                    } else {
                        Settlement::Blocked
                    },
                )
            }
            None if self.quiet.last_busy(now) > deadline => (None, Settlement::TimedOut),
            None => return Ok(false),
        };
        self.emit(cluster, Change::Settled { outcome });
        Ok(true)
    }

    fn end_step(&mut self, index: usize) -> Phase {
        if index < self.scenario.steps.len() {
            self.emit(None, Change::Step { index });
        }
        Phase::Before(index + 1)
    }

    fn take_events(&mut self) -> Result<Vec<Event>, Setback> {
        let mut events = Vec::new();
        self.site
            .take_events(&mut events)
            .map_err(Setback::Cluster)?;
        Ok(events)
    }

    fn emit(&mut self, cluster: Option<ClusterRef>, change: Change) {
        self.record(Event {
            t: self.site.now(),
            cluster,
            change,
        });
    }

    fn record(&mut self, mut event: Event) {
        event.t = event.t.max(self.fleet.now);
        self.quiet.record(&event);
        self.fleet.fold(&event);
        self.judge.observe(&event, &self.fleet);
        self.account.record(&event, &self.fleet);
        self.trace.iter_mut().for_each(|trace| trace.write(&event));
        self.fresh.push(event);
    }
}
