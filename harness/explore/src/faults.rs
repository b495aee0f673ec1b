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
    /// The step of the scenario, one that takes time, in whose place it happens.
    pub step: usize,
    /// From the beginning of that step.
    pub after: Duration,
    pub lasts: Duration,
    pub trouble: Trouble,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Trouble {
    Restart,
    OnCluster(FaultKind, Name),
    /// Of objects of this kind.
    StaleReads(Name),
}

/// One step of a scenario with faults.
pub(super) enum Piece {
    /// A step of the original. An `eventually` gets so much longer.
    Own(usize, Duration),
    /// As a scenario file writes it.
    Added(Value),
}

pub(super) fn weave(scenario: &Scenario, faults: &[Fault]) -> Vec<Piece> {
    let mut pieces = Vec::new();
    for (index, step) in scenario.steps.iter().enumerate() {
        let here = || faults.iter().filter(|fault| fault.step == index);
        let mut moments: Vec<(Duration, Value)> = here().flat_map(Fault::steps).collect();
        moments.sort_by_key(|(after, _)| *after);
        let mut now = Duration::ZERO;
        for (after, added) in moments {
            let gap = Duration::millis(after.as_millis() - now.as_millis());
            pieces.extend((gap > Duration::ZERO).then(|| Piece::Added(json!({"settleFor": gap}))));
            pieces.push(Piece::Added(added));
            now = after;
        }
        // What an `eventually` waits for may be over once the fleet has settled. Stale reads only put it off.
        let only_delays = matches!(step.action, Action::Eventually(_))
            && here().all(|fault| matches!(fault.trouble, Trouble::StaleReads(_)));
        let delay = here().map(|fault| fault.lasts).max();
        if delay.is_some() && !only_delays && !matches!(step.action, Action::Settle(None)) {
            pieces.push(Piece::Added(json!("settle")));
        }
        pieces.push(Piece::Own(
            index,
            delay.filter(|_| only_delays).unwrap_or_default(),
        ));
    }
    pieces
}

/// The position among the pieces of each step of the original.
pub(super) fn positions(pieces: &[Piece]) -> Vec<usize> {
    (0..pieces.len())
        .filter(|at| matches!(pieces[*at], Piece::Own(..)))
        .collect()
}

/// Gives `copy` the steps of `original` as the pieces arrange them.
pub(super) fn weave_into(copy: &mut Scenario, original: &Scenario, pieces: &[Piece]) {
    let step = |piece: &Piece| match piece {
        Piece::Own(index, longer) => {
            let mut step = original.steps[*index].clone();
            if let Action::Eventually(eventually) = &mut step.action {
                eventually.within += *longer;
            }
            step
        }
        Piece::Added(written) => {
            let action = Keyed::<Action>::deserialize(written)
                .expect("faults are written as valid steps")
                .item;
            Step::new(action, original.origin.key("steps"))
        }
    };
    copy.steps = pieces.iter().map(step).collect();
    copy.invariants.clone_from(&original.invariants);
    let positions = positions(pieces);
    copy.invariants
        .iter_mut()
        .for_each(|invariant| invariant.renumber(&positions));
}

impl Fault {
    pub fn cluster(&self) -> Option<&Name> {
        if let Trouble::OnCluster(_, cluster) = &self.trouble {
            Some(cluster)
        } else {
            None
        }
    }

    fn steps(&self) -> Vec<(Duration, Value)> {
        match &self.trouble {
            Trouble::Restart => vec![(self.after, json!("restart"))],
            Trouble::StaleReads(kind) => {
                vec![(
                    self.after,
                    json!({"staleReads": {"kind": kind, "for": self.lasts}}),
                )]
            }
            Trouble::OnCluster(kind, cluster) => {
                let target = json!({"clusters": cluster, "kind": kind});
                vec![
                    (self.after, json!({"fault": target})),
                    (self.after + self.lasts, json!({"heal": target})),
                ]
            }
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            step,
            after,
            lasts,
            trouble,
        } = self;
        match trouble {
            Trouble::Restart => write!(f, "the controllers restart, {after} into step {step}"),
            Trouble::StaleReads(kind) => {
                write!(
                    f,
                    "reads of {kind} objects are stale for the first {lasts} of step {step}"
                )
            }
            Trouble::OnCluster(kind, cluster) => {
                write!(
                    f,
                    "{kind} on {cluster} for {lasts}, {after} into step {step}"
                )
            }
        }
    }
}
