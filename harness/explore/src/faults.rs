//! Injected faults, and the steps that they turn into.
//!
//! The faults of a step go before it, with `settleFor` between them, and every one of them ends. The fleet
//! then settles before the step is judged, so a fault fails no check merely by costing time.

use std::fmt;

use fleet_twin_input::scenario::{Action, Keyed, Scenario, Step};
use fleet_twin_model::event::FaultKind;
use fleet_twin_model::{Duration, Name};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Fault {
    /// The index of the step during which the fault happens. That step is one that takes time.
    pub step: usize,
    /// The time from the beginning of that step to the fault.
    pub offset: Duration,
    pub duration: Duration,
    pub disruption: Disruption,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Disruption {
    Restart,
    OnCluster(FaultKind, Name),
    /// The controllers read stale copies of the objects of this kind.
    StaleReads(Name),
}

/// One step of a scenario with faults.
pub(super) enum PlannedStep {
    /// A step of the original scenario. If it is an `eventually`, its time limit grows by `extra_time`.
    Original { index: usize, extra_time: Duration },
    /// An added step, as a scenario file writes it.
    Added(Value),
}

/// The steps of the scenario, with the steps that start and end the faults among them.
pub(super) fn plan_steps(scenario: &Scenario, faults: &[Fault]) -> Vec<PlannedStep> {
    let mut planned = Vec::new();
    for (index, step) in scenario.steps.iter().enumerate() {
        let step_faults: Vec<&Fault> = faults.iter().filter(|fault| fault.step == index).collect();
        planned.extend(fault_steps(&step_faults));

        // The state that an `eventually` waits for may be over once the fleet has settled. Stale reads only delay
        // that state, so they get more time instead of a `settle`.
        let only_delays = matches!(step.action, Action::Eventually(_))
            && step_faults
                .iter()
                .all(|fault| matches!(fault.disruption, Disruption::StaleReads(_)));
        let mut extra_time = Duration::ZERO;
        if let Some(longest) = step_faults.iter().map(|fault| fault.duration).max() {
            if only_delays {
                extra_time = longest;
            } else if !matches!(step.action, Action::Settle(None)) {
                planned.push(PlannedStep::Added(json!("settle")));
            }
        }
        planned.push(PlannedStep::Original { index, extra_time });
    }
    planned
}

/// The steps that start and end the faults, in order of time, with a `settleFor` in each gap.
fn fault_steps(faults: &[&Fault]) -> Vec<PlannedStep> {
    let mut timed_steps: Vec<(Duration, Value)> =
        faults.iter().flat_map(|fault| fault.steps()).collect();
    timed_steps.sort_by_key(|(offset, _)| *offset);
    let mut planned = Vec::new();
    let mut now = Duration::ZERO;
    for (offset, step) in timed_steps {
        let gap = Duration::millis(offset.as_millis() - now.as_millis());
        if gap > Duration::ZERO {
            planned.push(PlannedStep::Added(json!({"settleFor": gap})));
        }
        planned.push(PlannedStep::Added(step));
        now = offset;
    }
    planned
}

/// The new position of each step of the original scenario.
pub(super) fn original_positions(planned: &[PlannedStep]) -> Vec<usize> {
    (0..planned.len())
        .filter(|position| matches!(planned[*position], PlannedStep::Original { .. }))
        .collect()
}

/// Replaces the steps of `copy` with the planned ones, and renumbers its invariants to match.
pub(super) fn set_steps(copy: &mut Scenario, original: &Scenario, planned: &[PlannedStep]) {
    let step = |planned_step: &PlannedStep| match planned_step {
        PlannedStep::Original { index, extra_time } => {
            let mut step = original.steps[*index].clone();
            if let Action::Eventually(eventually) = &mut step.action {
                eventually.within += *extra_time;
            }
            step
        }
        PlannedStep::Added(written) => {
            let action = Keyed::<Action>::deserialize(written)
                .expect("faults are written as valid steps")
                .item;
            Step::new(action, original.origin.key("steps"))
        }
    };
    copy.steps = planned.iter().map(step).collect();
    copy.invariants.clone_from(&original.invariants);
    let original_positions = original_positions(planned);
    for invariant in &mut copy.invariants {
        invariant.renumber(&original_positions);
    }
}

impl Fault {
    pub fn cluster(&self) -> Option<&Name> {
        if let Disruption::OnCluster(_, cluster) = &self.disruption {
            Some(cluster)
        } else {
            None
        }
    }

    /// The scenario steps that start and end this fault, each with its offset.
    fn steps(&self) -> Vec<(Duration, Value)> {
        match &self.disruption {
            Disruption::Restart => vec![(self.offset, json!("restart"))],
            Disruption::StaleReads(kind) => {
                vec![(
                    self.offset,
                    json!({"staleReads": {"kind": kind, "for": self.duration}}),
                )]
            }
            Disruption::OnCluster(kind, cluster) => {
                let target = json!({"clusters": cluster, "kind": kind});
                vec![
                    (self.offset, json!({"fault": target})),
                    (self.offset + self.duration, json!({"heal": target})),
                ]
            }
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            step,
            offset,
            duration,
            disruption,
        } = self;
        match disruption {
            Disruption::Restart => write!(f, "the controllers restart, {offset} into step {step}"),
            Disruption::StaleReads(kind) => {
                write!(
                    f,
                    "reads of {kind} objects are stale for the first {duration} of step {step}"
                )
            }
            Disruption::OnCluster(kind, cluster) => {
                write!(
                    f,
                    "{kind} on {cluster} for {duration}, {offset} into step {step}"
                )
            }
        }
    }
}
