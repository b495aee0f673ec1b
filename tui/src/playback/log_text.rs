//! Events as lines of a log.

use fleet_twin_model::api::kinds;
use fleet_twin_model::event::{Change, FeatureStatus, SettleOutcome};
use fleet_twin_model::pod::Network;
use fleet_twin_timeline::report::phrases;

/// Describes an event, in text that is not yet escaped. Returns `None` for an event that only repeats others.
/// `steps` are the titles of the scenario's steps.
pub(crate) fn describe_event(change: &Change, steps: &[String]) -> Option<String> {
    Some(match change {
        Change::StepStarted { index } => match steps.get(*index) {
            Some(title) => format!("step {} of {}: {title}", index + 1, steps.len()),
            None => "settling after the last step".into(),
        },
        Change::Settled { outcome } => match outcome {
            SettleOutcome::Converged => "the fleet has converged".into(),
            SettleOutcome::Blocked => "the fleet is blocked".into(),
            SettleOutcome::Flapping => "the fleet flaps".into(),
            SettleOutcome::TimedOut => "the fleet has not settled in time".into(),
        },
        Change::Restart => "the controllers restart".into(),
        Change::Profile { profile, .. } => format!("{profile}: profile applied"),
        Change::ProfileDeleted { profile } => format!("{profile}: profile deleted"),
        Change::Slot {
            profile,
            taken: true,
        } => format!("{profile}: takes a maxUpdate slot"),
        Change::Slot {
            profile,
            taken: false,
        } => format!("{profile}: frees its maxUpdate slot"),
        Change::Waiting {
            profile, reason, ..
        } if reason.is_empty() => format!("{profile} waits no longer"),
        Change::Owner {
            release,
            profile: Some(profile),
        } => format!("{profile}: now manages {release}"),
        Change::Owner {
            release,
            profile: None,
        } => format!("no profile manages {release}"),
        Change::NodeDeleted { name } => format!("{name} deleted"),
        Change::Note { text } => format!("note: {text}"),
        Change::Resource {
            key,
            object,
            by_hand: false,
        } if key.group == kinds::LIB_GROUP && key.kind.ends_with("Report") => {
            let verb = if object.is_some() {
                "collected"
            } else {
                "deleted"
            };
            format!("{key} {verb}")
        }
        Change::Resource { by_hand: false, .. } => return None,
        other => return phrases::event(other),
    })
}

/// Whether an event reports something going wrong.
pub(crate) fn is_failure(change: &Change) -> bool {
    match change {
        Change::Summary { status, .. } => {
            matches!(
                status,
                FeatureStatus::Failed | FeatureStatus::FailedNonRetriable
            )
        }
        Change::Helm { ok, .. } => !ok,
        Change::Pod(pod) => pod.status.is_failing(),
        Change::Network { state, .. } => *state == Network::Down,
        Change::Stalled { reason, .. } => !reason.is_empty(),
        Change::Notification(sent) => !sent.passing || sent.failure.is_some(),
        Change::Cycle { .. } => true,
        Change::Fault { active, .. } => *active,
        Change::Settled { outcome } => *outcome != SettleOutcome::Converged,
        _ => false,
    }
}
