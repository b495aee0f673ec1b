//! The verdicts of a `settle`: whether the fleet came to rest, and whether what it lists as `stuck` is.

use fleet_twin_input::scenario::{Action, Step};
use fleet_twin_model::Duration;
use fleet_twin_model::event::{Event, SettleOutcome};
use fleet_twin_model::wording::{cycle, some_of};
use fleet_twin_yaml::Origin;

use super::evidence::{EventClass, Evidence};
use super::expected::ExpectedFailures;
use super::{Group, Outcome, Verdict, failures};
use crate::view::Fleet;

/// The `kind` of these verdicts in reports.
pub const SETTLE: &str = "settle";

/// The failure of a fleet that flaps, or that is still changing when the time is up.
pub(super) fn unsettled(
    settlement: SettleOutcome,
    within: Option<Duration>,
    origin: &Origin,
    event: &Event,
    fleet: &Fleet,
    evidence: &Evidence,
) -> Outcome {
    let limit = within
        .map(|within| format!(" within {within}"))
        .unwrap_or_default();
    let mut outcome = Outcome::passed(
        SETTLE,
        format!("the fleet settles{limit}"),
        origin.clone(),
        event.t,
    );
    outcome.verdict = Verdict::Failed;
    if let (SettleOutcome::Flapping, Some(cluster)) = (settlement, &event.cluster) {
        let found = match &fleet.automation.cycle[..] {
            [] => "it flaps: the same work is done again and again".to_owned(),
            links => format!("it flaps in a cycle: {}", cycle(links)),
        };
        outcome.actual = vec![Group {
            found,
            clusters: vec![cluster.name.clone()],
        }];
        outcome.events = evidence.recent_events(cluster, EventClass::Decisions);
        return outcome;
    }
    outcome.actual = vec![Group {
        found: "it is still changing".into(),
        clusters: Vec::new(),
    }];
    for blocker in fleet.blockers() {
        let found = format!("{}: {}", blocker.profile, blocker.reason);
        outcome.actual.push(Group {
            found,
            clusters: blocker.clusters,
        });
    }
    outcome
}

/// One verdict for each name in the step's `stuck` list. The failures that they name are `expected` from now on.
pub(super) fn stuck(step: &Step, fleet: &Fleet, expected: &mut ExpectedFailures) -> Vec<Outcome> {
    let names = match &step.action {
        Action::Settle(Some(settle)) if !settle.stuck.is_empty() => &settle.stuck,
        _ => return Vec::new(),
    };
    let failures: Vec<_> = failures::find(fleet)
        .into_keys()
        .map(|failure| (failure.name(fleet), failure))
        .collect();
    let mut outcomes = Vec::new();
    for (position, name) in names.iter().enumerate() {
        let origin = step.origin.key("settle").key("stuck").index(position);
        let mut outcome = Outcome::passed(SETTLE, format!("{name} is stuck"), origin, fleet.now);
        let mut is_stuck = false;
        let mut last_unknown = None;
        for (shown, failure) in &failures {
            if shown == name || failure.subject.profile() == Some(name) {
                expected.add(failure.clone());
                match failure.blocking_unknown(fleet) {
                    Some(unknown) => last_unknown = Some(unknown),
                    None => is_stuck = true,
                }
            }
        }
        match last_unknown {
            _ if is_stuck => {}
            Some(unknown) => outcome = outcome.without_verdict(unknown),
            None => {
                let mut others: Vec<_> = failures.iter().map(|(shown, _)| shown.clone()).collect();
                others.sort();
                others.dedup();
                let found = match others[..] {
                    [] => "nothing is stuck".to_owned(),
                    _ => format!("what is stuck is {}", some_of(&others)),
                };
                outcome.verdict = Verdict::Failed;
                outcome.actual = vec![Group {
                    found,
                    clusters: Vec::new(),
                }];
            }
        }
        outcomes.push(outcome);
    }
    outcomes
}
