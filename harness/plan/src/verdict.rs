//! The one place where a plan gets its verdict.
//!
//! A plan passes only if all four hold:
//!
//! - *Read*: every changed file was evaluated, or has nothing to do with the fleet.
//! - *Kept*: nothing is uninstalled or deleted, unless the user has accepted that.
//! - *Completes*: every write is accepted, every rollout finishes, and nothing newly fails or waits for good.
//! - *Known*: none of this rests on something that the twin did not see.
//!
//! Each finding is matched without a `_` arm, so that a new sort of finding cannot pass by being forgotten.

use fleet_twin_timeline::judge::Verdict;

use crate::Policy;
use crate::output::report::{Change, Stall, Unknown};

/// Anything in a plan that may keep it from passing.
#[derive(Clone, Copy)]
pub(crate) enum Finding<'a> {
    Change(&'a Change),
    Stall(&'a Stall),
    Unknown(&'a Unknown),
    Warning,
}

/// Returns the worst verdict that any finding calls for.
pub(crate) fn decide<'a>(findings: impl Iterator<Item = Finding<'a>>, policy: &Policy) -> Verdict {
    findings
        .map(|finding| verdict_of(finding, policy))
        .max()
        .unwrap_or(Verdict::Passed)
}

fn verdict_of(finding: Finding<'_>, policy: &Policy) -> Verdict {
    match finding {
        Finding::Change(change) => match (change.destructive, change.allowed) {
            (true, false) => Verdict::Failed,
            (true, true) | (false, true) | (false, false) => Verdict::Passed,
        },
        // An older stall that only the simulation shows may not be there on the real fleet.
        Finding::Stall(stall) => match stall.fails_plan {
            true => Verdict::Failed,
            false => Verdict::Unknown,
        },
        Finding::Unknown(unknown) => match unknown.withholds_verdict {
            true => Verdict::Unknown,
            false => Verdict::Passed,
        },
        Finding::Warning => match policy.strict {
            true => Verdict::Failed,
            false => Verdict::Passed,
        },
    }
}
