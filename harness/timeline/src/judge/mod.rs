//! Judging a run. The verdicts are a function of the scenario and the timeline, and of nothing else,
//! so they are the same for any backend and for a saved trace.
//!
//! Every result goes through [`Judge::outcomes`]. Beside the scenario's own checks, it asks whether they judged
//! anything, whether each step found what it names, and whether the fleet ended in an unexpected failure.

mod cel;
mod check_result;
mod checks;
mod coverage;
mod deleted_workloads;
mod ending;
mod evidence;
mod expectation;
mod expected;
mod failures;
mod faults;
mod ignored_fields;
mod invariant;
mod limits;
mod names;
mod notification;
mod partial;
mod settling;
mod steps;
mod unknowns;
mod unseen;

use std::collections::BTreeMap;

use fleet_twin_input::scenario::{Action, Scenario};
use fleet_twin_model::event::{Change, ClusterId, Event, SettleOutcome, Unknown};
use fleet_twin_model::pod::PodChange;
use fleet_twin_model::{Diagnostic, Name, Time};
use fleet_twin_yaml::Origin;
use serde::Serialize;

pub use self::check_result::CheckResult;
pub use self::ending::END;
use self::ending::EndState;
use self::evidence::{EventClass, Evidence};
use self::expectation::{Expectation, StepResult};
use self::expected::ExpectedFailures;
use self::faults::ActiveFaults;
use self::invariant::InvariantMonitor;
pub use self::settling::SETTLE;
pub use self::steps::STEP;
use self::steps::StepChecker;
use crate::view::Fleet;

/// The result of a check, from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// The check held.
    Passed,
    /// The check depends on something that the twin cannot evaluate, or it had nothing to judge.
    Unknown,
    /// The check did not hold.
    Failed,
    /// The check names something that the run never saw.
    Error,
}

/// One check or invariant, judged.
#[derive(Debug, Clone)]
pub struct Outcome {
    /// The check's key in the scenario file.
    pub kind: &'static str,
    pub expected: String,
    pub origin: Origin,
    pub verdict: Verdict,
    /// When the check was judged, or first violated.
    pub at: Time,
    pub actual: Vec<Group>,
    /// The events that led to the failure, on the first failing cluster.
    pub events: Vec<Event>,
    /// An error in the check itself.
    pub problem: Option<Diagnostic>,
    /// Advice for the case that the failure is intended.
    pub help: Option<String>,
}

/// The clusters on which one thing was found.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Group {
    pub found: String,
    pub clusters: Vec<Name>,
}

/// The result of a check on one cluster.
#[derive(Debug, Clone, PartialEq, Eq)]
enum Finding {
    Holds,
    Fails(String),
    Unknown(Unknown),
}

impl Outcome {
    fn passed(kind: &'static str, expected: String, origin: Origin, at: Time) -> Self {
        Self {
            kind,
            expected,
            origin,
            verdict: Verdict::Passed,
            at,
            actual: Vec::new(),
            events: Vec::new(),
            problem: None,
            help: None,
        }
    }

    /// A failure anywhere outranks unknowns elsewhere.
    fn with_findings(mut self, findings: &BTreeMap<ClusterId, Finding>, fleet: &Fleet) -> Self {
        let any_failure = findings
            .values()
            .any(|finding| matches!(finding, Finding::Fails(_)));
        let mut groups: BTreeMap<String, Vec<Name>> = BTreeMap::new();
        for (id, finding) in findings {
            let found = match finding {
                Finding::Fails(actual) => fleet[*id].generalize(actual),
                Finding::Unknown(Unknown { cause, help, .. }) if !any_failure => {
                    format!("{cause}; {help}")
                }
                _ => continue,
            };
            groups
                .entry(found)
                .or_default()
                .push(fleet[*id].handle.name.clone());
        }
        self.actual = groups
            .into_iter()
            .map(|(found, clusters)| Group { found, clusters })
            .collect();
        for group in &mut self.actual {
            group.clusters.sort_by(|a, b| natord::compare(a, b));
        }
        self.actual
            .sort_by_key(|group| std::cmp::Reverse(group.clusters.len()));
        self.verdict = match (any_failure, self.actual.is_empty()) {
            (true, _) => Verdict::Failed,
            (false, false) => Verdict::Unknown,
            (false, true) => Verdict::Passed,
        };
        self
    }

    fn without_verdict(self, unknown: &Unknown) -> Self {
        let found = format!("{}; {}", unknown.cause, unknown.help);
        Self {
            verdict: Verdict::Unknown,
            actual: vec![Group {
                found,
                clusters: Vec::new(),
            }],
            ..self
        }
    }

    fn with_problem(self, problem: Diagnostic) -> Self {
        Self {
            verdict: Verdict::Error,
            actual: Vec::new(),
            events: Vec::new(),
            problem: Some(problem),
            ..self
        }
    }
}

pub struct Judge<'a> {
    scenario: &'a Scenario,
    monitors: Vec<InvariantMonitor<'a>>,
    /// Whether a pod event can affect any invariant.
    monitors_pods: bool,
    /// The checks of the step that is under way.
    expectations: Vec<Expectation<'a>>,
    /// When the step's checks first held together.
    met_at: Option<Time>,
    step: usize,
    /// When the step under way began.
    step_began: Time,
    /// When the last edit was made.
    edited_at: Option<Time>,
    /// The results of the steps so far.
    results: Vec<StepResult<'a>>,
    /// The indexes in `results` of the latest checks, if they may have come too early to see the last edit.
    early_checks: Vec<usize>,
    /// Whether a `settle`, or an `eventually` that had to wait, has given the last edit time to take effect.
    has_awaited_edit: bool,
    /// Whether the fleet has settled, and nothing but `expect` steps has come since.
    is_settled: bool,
    has_played_steps: bool,
    expected_failures: ExpectedFailures,
    faults: ActiveFaults,
    step_checker: StepChecker,
    evidence: Evidence,
}

impl<'a> Judge<'a> {
    pub fn new(scenario: &'a Scenario) -> Self {
        let monitors = (0..scenario.invariants.len())
            .map(|index| InvariantMonitor::new(scenario, index))
            .collect();
        Self {
            scenario,
            monitors,
            monitors_pods: scenario
                .invariants
                .iter()
                .any(|invariant| limits::follows_pods(&invariant.item)),
            expectations: Vec::new(),
            met_at: None,
            step: 0,
            step_began: Time::ZERO,
            edited_at: None,
            results: Vec::new(),
            early_checks: Vec::new(),
            has_awaited_edit: false,
            is_settled: false,
            has_played_steps: false,
            expected_failures: ExpectedFailures::default(),
            faults: ActiveFaults::default(),
            step_checker: StepChecker::default(),
            evidence: Evidence::new(scenario),
        }
    }

    /// Takes an event that `fleet` has just folded.
    pub fn observe(&mut self, event: &Event, fleet: &Fleet) {
        self.evidence.record(event);
        self.expected_failures.observe(event, fleet);
        self.faults.observe(
            event,
            self.scenario.steps.get(self.step).map(|step| &step.action),
            fleet,
        );
        self.step_checker.observe(event, self.scenario, fleet);
        self.judge(event, fleet);
    }

    /// The fast path of [`observe`](Self::observe) for a pod event.
    #[inline]
    pub(crate) fn observe_pod(&mut self, event: &Event, pod: &PodChange, fleet: &Fleet) {
        self.evidence.record_pod(event, pod);
        if self.monitors_pods || !self.expectations.is_empty() {
            self.judge(event, fleet);
        }
    }

    fn judge(&mut self, event: &Event, fleet: &Fleet) {
        for monitor in &mut self.monitors {
            monitor.observe(event, fleet, &self.evidence);
        }
        match event.change {
            Change::StepStarted { index } => self.begin_step(index, fleet),
            Change::Step { index } => self.end_step(index, fleet),
            Change::Settled { outcome } => self.judge_settling(outcome, event, fleet),
            _ if self.met_at.is_none() => {
                for expectation in &mut self.expectations {
                    expectation.observe(event, fleet);
                }
            }
            _ => {}
        }
        if self.met_at.is_none()
            && !self.expectations.is_empty()
            && self.expectations.iter().all(Expectation::holds)
        {
            self.met_at = Some(event.t);
        }
    }

    /// Whether there is no point in waiting longer for the step's checks.
    pub fn is_decided(&self) -> bool {
        self.met_at.is_some() || self.expectations.iter().any(Expectation::is_broken)
    }

    #[inline(never)]
    pub fn begin_step(&mut self, index: usize, fleet: &Fleet) {
        self.step = index;
        self.step_began = fleet.now;
        self.met_at = None;
        if index == 0 {
            self.expected_failures.add_inherited(fleet);
        }
        let Some(step) = self.scenario.steps.get(index) else {
            self.is_settled = false;
            return;
        };
        self.is_settled &= matches!(step.action, Action::Expect(_));
        if step.action.is_edit() {
            self.edited_at = Some(fleet.now);
            self.has_awaited_edit = false;
            self.early_checks.clear();
        }
        let within = if let Action::Eventually(eventually) = &step.action {
            Some(eventually.within)
        } else {
            None
        };
        let checks = step.action.checks().iter().enumerate();
        self.expectations = checks
            .map(|(position, check)| {
                Expectation::new(check, step.checks_origin().index(position), within, fleet)
            })
            .collect();
    }

    #[inline(never)]
    fn end_step(&mut self, index: usize, fleet: &Fleet) {
        self.has_played_steps |= index + 1 == self.scenario.steps.len();
        if self.expectations.is_empty() {
            return;
        }
        let is_eventually = matches!(self.scenario.steps[index].action, Action::Eventually(_));
        self.has_awaited_edit |=
            is_eventually && self.met_at.is_some_and(|met_at| met_at > self.step_began);
        // Checks that are followed by later ones describe a passing state on purpose. One that Sveltos had no
        // time at all to affect is taken so only if a check of its own kind follows.
        let checks = self.scenario.steps[index].action.checks();
        self.early_checks.retain(|position| {
            let earlier = &self.results[*position].outcome;
            let is_repeated = checks.iter().any(|check| check.item.key() == earlier.kind);
            earlier.at == fleet.now || (Some(earlier.at) == self.edited_at && !is_repeated)
        });
        let failures = failures::find(fleet);
        for expectation in std::mem::take(&mut self.expectations) {
            let result = expectation.conclude(self.met_at, fleet, &self.evidence);
            if let Some((check, clusters)) = result.held() {
                self.expected_failures
                    .add_check(check, clusters, &failures, fleet);
            }
            if !self.has_awaited_edit {
                self.early_checks.push(self.results.len());
            }
            self.results.push(result);
        }
    }

    #[inline(never)]
    fn judge_settling(&mut self, settlement: SettleOutcome, event: &Event, fleet: &Fleet) {
        let step = self.scenario.steps.get(self.step);
        self.is_settled = matches!(
            settlement,
            SettleOutcome::Converged | SettleOutcome::Blocked
        );
        self.has_awaited_edit = true;
        let early_checks = std::mem::take(&mut self.early_checks);
        if !self.is_settled {
            let origin = step
                .or(self.scenario.steps.last())
                .map_or(&self.scenario.origin, |step| &step.origin);
            let within = step.and_then(|step| step.action.settle_limit());
            let outcome =
                settling::unsettled(settlement, within, origin, event, fleet, &self.evidence);
            self.results.push(StepResult::of_step(outcome));
            return;
        }
        match step {
            Some(step) => {
                let outcomes = settling::stuck(step, fleet, &mut self.expected_failures);
                self.results
                    .extend(outcomes.into_iter().map(StepResult::of_step));
            }
            // This is the closing `settle`. One of the scenario's own would say that the checks are meant to be early.
            None => {
                for position in early_checks {
                    self.results[position].confirm(fleet);
                }
            }
        }
    }

    /// Whether every step has been played, and the fleet has settled.
    fn has_ended(&self) -> bool {
        self.has_played_steps && self.is_settled
    }

    /// The index of the first step that names something which is not there.
    pub fn first_wrong_step(&self, fleet: &Fleet) -> Option<usize> {
        self.step_checker
            .errors(self.has_ended(), self.scenario, fleet)
            .first()
            .map(|(index, _)| *index)
    }

    /// Every verdict so far, invariants first. Names are validated only now, when the run has seen all that it will.
    pub fn outcomes(&self, fleet: &Fleet) -> Vec<Outcome> {
        let has_ended = self.has_ended();
        let mut outcomes = Vec::new();
        for monitor in &self.monitors {
            let Some(mut outcome) = monitor.outcome(fleet) else {
                continue;
            };
            if has_ended
                && outcome.verdict == Verdict::Passed
                && let Some(gap) = monitor.coverage_gap(fleet)
            {
                outcome = outcome.without_verdict(&gap);
            }
            outcomes.push(outcome);
        }
        outcomes.extend(
            self.results
                .iter()
                .map(|result| result.final_outcome(has_ended, self.scenario, fleet)),
        );
        let has_own_checks = !outcomes.is_empty();
        let wrong_steps = self.step_checker.errors(has_ended, self.scenario, fleet);
        outcomes.extend(wrong_steps.into_iter().map(|(_, outcome)| outcome));
        // Once another check has failed, reporting a broken fleet adds nothing.
        if has_ended
            && outcomes
                .iter()
                .all(|outcome| outcome.verdict <= Verdict::Unknown)
        {
            let ending = self.judge_ending(!has_own_checks, fleet);
            if ending.verdict != Verdict::Passed || !has_own_checks {
                outcomes.push(ending);
            }
        }
        outcomes
    }

    fn judge_ending(&self, is_only_check: bool, fleet: &Fleet) -> Outcome {
        let failures = failures::find(fleet);
        let mut expected = self.expected_failures.clone();
        for (check, clusters) in self
            .monitors
            .iter()
            .filter_map(InvariantMonitor::always_check)
        {
            expected.add_check(check, &clusters, &failures, fleet);
        }
        let ending = EndState {
            fleet,
            failures: &failures,
            expected: &expected,
            faults: &self.faults,
        };
        ending.judge(self.scenario, is_only_check)
    }
}
