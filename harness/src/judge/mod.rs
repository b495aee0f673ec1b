//! Judging a run. The verdicts are a function of the scenario and the timeline, and of nothing else,
//! so they are the same for any backend and for a saved trace.

mod cel;
mod checks;
mod doubt;
mod evidence;
mod expectation;
mod invariant;
mod limits;
mod names;
mod notification;
mod partial;
mod standing;

use std::collections::BTreeMap;

use fleet_twin_engine::event::{Change, ClusterId, Event, Settlement, Unknown};
use fleet_twin_engine::pod::PodChange;
use fleet_twin_engine::{Name, Problem, Time};
use fleet_twin_yaml::Origin;
use serde::Serialize;

use self::evidence::{Evidence, Sort};
use self::expectation::Expectation;
use self::invariant::Watch;
pub use self::standing::Standing;
use crate::scenario::{Action, Check, Scenario, Settle};
use crate::view::Fleet;
use crate::words::cycle;

/// What became of a check, from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// It held.
    Passed,
    /// It depends on something that the twin cannot evaluate.
    Unknown,
    /// It did not hold.
    Failed,
    /// It names something that the run never saw.
    Error,
}

/// One check or invariant, judged.
#[derive(Debug, Clone)]
pub(crate) struct Outcome {
    /// The key under which it is written.
    pub kind: &'static str,
    pub expected: String,
    pub origin: Origin,
    pub verdict: Verdict,
    /// When it was judged, or first violated.
    pub at: Time,
    pub actual: Vec<Group>,
    /// What led there, on the first of the clusters.
    pub events: Vec<Event>,
    /// What is wrong with the check itself.
    pub problem: Option<Problem>,
}

/// The clusters on which one thing was found.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub(crate) struct Group {
    pub found: String,
    pub clusters: Vec<Name>,
}

/// What a check finds on one cluster.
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
        }
    }

    /// A failure anywhere outranks unknowns elsewhere.
    fn with_findings(mut self, findings: &BTreeMap<ClusterId, Finding>, fleet: &Fleet) -> Self {
        let any_failure = findings.values().any(|finding| matches!(finding, Finding::Fails(_)));
        let mut groups: BTreeMap<String, Vec<Name>> = BTreeMap::new();
        for (id, finding) in findings {
            let found = match finding {
                Finding::Fails(actual) => fleet[*id].generalize(actual),
                Finding::Unknown(Unknown { cause, help, .. }) if !any_failure => format!("{cause}; {help}"),
                _ => continue,
            };
            groups.entry(found).or_default().push(fleet[*id].handle.name.clone());
        }
        self.actual = groups.into_iter().map(|(found, clusters)| Group { found, clusters }).collect();
        self.actual.iter_mut().for_each(|group| group.clusters.sort_by(|a, b| natord::compare(a, b)));
        self.actual.sort_by_key(|group| std::cmp::Reverse(group.clusters.len()));
        self.verdict = match (any_failure, self.actual.is_empty()) {
            (true, _) => Verdict::Failed,
            (false, false) => Verdict::Unknown,
            (false, true) => Verdict::Passed,
        };
        self
    }

    fn with_problem(self, problem: Problem) -> Self {
        Self {
            verdict: Verdict::Error,
            actual: Vec::new(),
            events: Vec::new(),
            problem: Some(problem),
            ..self
        }
    }
}

pub(crate) struct Judge<'a> {
    scenario: &'a Scenario,
    watches: Vec<Watch<'a>>,
    /// Whether a change of a pod can bear on any of them.
    watches_pods: bool,
    /// The checks of the step that is under way.
    expectations: Vec<Expectation<'a>>,
    /// When they first held together.
    met: Option<Time>,
    step: usize,
    /// Those of the steps so far, each with its check.
    outcomes: Vec<(Outcome, Option<&'a Check>)>,
    evidence: Evidence,
}

impl<'a> Judge<'a> {
    pub fn new(scenario: &'a Scenario) -> Self {
        let invariants = scenario.invariants.iter().enumerate();
        let watches: Vec<_> = invariants
            .map(|(index, spec)| Watch::new(spec, scenario.origin.key("invariants").index(index)))
            .collect();
        Self {
            scenario,
            watches,
            watches_pods: scenario.invariants.iter().any(|invariant| limits::follows_pods(&invariant.item)),
            expectations: Vec::new(),
            met: None,
            step: 0,
            outcomes: Vec::new(),
            evidence: Evidence::new(scenario),
        }
    }

    /// Takes an event that `fleet` has just folded.
    pub fn observe(&mut self, event: &Event, fleet: &Fleet) {
        self.evidence.record(event);
        self.judge(event, fleet);
    }

    /// What [`observe`](Self::observe) does with a change of a pod.
    #[inline]
    pub fn observe_pod(&mut self, event: &Event, pod: &PodChange, fleet: &Fleet) {
        self.evidence.record_pod(event, pod);
        if self.watches_pods || !self.expectations.is_empty() {
            self.judge(event, fleet);
        }
    }

    fn judge(&mut self, event: &Event, fleet: &Fleet) {
        for watch in &mut self.watches {
            watch.observe(event, fleet, &self.evidence);
        }
        match event.change {
            Change::StepStarted { index } => self.begin_step(index, fleet),
            Change::Step { .. } => {
                let ended = self
                    .expectations
                    .drain(..)
                    .map(|expectation| expectation.conclude(self.met, fleet, &self.evidence));
                self.outcomes.extend(ended.map(|(outcome, check)| (outcome, Some(check))));
            }
            Change::Settled { outcome } => self.judge_settling(outcome, event, fleet),
            _ if self.met.is_none() => {
                self.expectations.iter_mut().for_each(|expectation| expectation.observe(event, fleet))
            }
            _ => {}
        }
        if self.met.is_none()
            && !self.expectations.is_empty()
            && self.expectations.iter().all(Expectation::holds)
        {
            self.met = Some(event.t);
        }
    }

    /// Whether the step has checks, which any event may fulfil.
    pub fn is_waiting(&self) -> bool {
        !self.expectations.is_empty()
    }

    /// Whether there is no point in waiting longer for the step's checks.
    pub fn is_decided(&self) -> bool {
        self.met.is_some() || self.expectations.iter().any(Expectation::is_broken)
    }

    #[inline(never)]
    pub fn begin_step(&mut self, index: usize, fleet: &Fleet) {
        let Some(step) = self.scenario.steps.get(index) else { return };
        let within =
            if let Action::Eventually(eventually) = &step.action { Some(eventually.within) } else { None };
        let checks = step.action.checks().iter().enumerate();
        self.expectations = checks
            .map(|(position, check)| {
                Expectation::new(check, step.checks_origin().index(position), within, fleet)
            })
            .collect();
        (self.step, self.met) = (index, None);
    }

    #[inline(never)]
    fn judge_settling(&mut self, settlement: Settlement, event: &Event, fleet: &Fleet) {
        let Some(step) = self.scenario.steps.get(self.step) else { return };
        let expected = match step.action {
            Action::Settle(Some(Settle { within: Some(within) })) => {
                format!("the fleet settles within {within}")
            }
            _ => "the fleet settles".to_owned(),
        };
        let mut outcome = Outcome {
            verdict: Verdict::Failed,
            ..Outcome::passed("settle", expected, step.origin.clone(), event.t)
        };
        match (settlement, &event.cluster) {
            (Settlement::Converged | Settlement::Blocked, _) => return,
            (Settlement::Flapping, Some(cluster)) => {
                let found = match &fleet.automation.cycle[..] {
                    [] => "it flaps: the same work is done again and again".to_owned(),
                    links => format!("it flaps in a cycle: {}", cycle(links)),
                };
                outcome.actual = vec![Group { found, clusters: vec![cluster.name.clone()] }];
                outcome.events = self.evidence.about(cluster, Sort::Decisions);
            }
            _ => {
                let blockers = fleet.blockers().into_iter();
                let busy = Group { found: "it is still changing".into(), clusters: Vec::new() };
                let unfinished = blockers
                    .map(|b| Group { found: format!("{}: {}", b.profile, b.reason), clusters: b.clusters });
                outcome.actual = [busy].into_iter().chain(unfinished).collect();
            }
        }
        self.outcomes.push((outcome, None));
    }

    /// What the reader should know about checks that passed.
    pub fn caveats(&self, fleet: &Fleet) -> Vec<Name> {
        let of_steps = self
            .outcomes
            .iter()
            .filter(|(outcome, _)| outcome.verdict == Verdict::Passed)
            .filter_map(|(_, check)| *check);
        let wrapped = self
            .scenario
            .invariants
            .iter()
            .flat_map(|invariant| invariant.item.checks())
            .map(|check| &check.item);
        let caveats: std::collections::BTreeSet<Name> =
            of_steps.chain(wrapped).filter_map(|check| names::caveat(check, fleet)).collect();
        caveats.into_iter().collect()
    }

    /// Every verdict so far, invariants first. Names are vetted now, when the run has seen all it will.
    pub fn outcomes(&self, fleet: &Fleet) -> Vec<Outcome> {
        let of_steps = self.outcomes.iter().map(|(outcome, check)| {
            match check.map(|check| names::vet(check, &outcome.origin, fleet)) {
                Some(Err(problem)) if outcome.problem.is_none() => outcome.clone().with_problem(problem),
                _ => outcome.clone(),
            }
        });
        self.watches.iter().filter_map(|watch| watch.outcome(fleet)).chain(of_steps).collect()
    }
}
