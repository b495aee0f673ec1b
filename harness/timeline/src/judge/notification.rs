//! The `notification` check.

use fleet_twin_input::scenario::NotificationCheck;
use fleet_twin_model::event::Notification;
use fleet_twin_model::wording::{count, notification};
use fleet_twin_model::{Diagnostic, Name};
use fleet_twin_yaml::Origin;

use super::Finding;
use crate::view::{ClusterView, Fleet};

fn matches_if_given<T: PartialEq>(wanted: Option<T>, actual: T) -> bool {
    wanted.is_none_or(|wanted| wanted == actual)
}

/// With `count` or `absent`, the check looks at all notifications so far. Otherwise it looks at the newest.
pub(super) fn evaluate(check: &NotificationCheck, cluster: &ClusterView) -> Finding {
    let is_selected = |sent: &&Notification| {
        matches_if_given(
            check.cluster_health_check.as_ref(),
            &sent.cluster_health_check,
        ) && matches_if_given(check.name.as_ref(), &sent.name)
            && matches_if_given(check.channel, sent.channel)
    };
    let meets = |sent: &Notification| {
        matches_if_given(check.passing, sent.passing)
            && matches_if_given(check.delivered, sent.failure.is_none())
            && check
                .message
                .as_ref()
                .is_none_or(|part| sent.message.contains(&**part))
    };
    let mut selected = cluster
        .notifications
        .iter()
        .map(|sent| &**sent)
        .filter(is_selected);
    if let Some(wanted) = check.count.or(check.absent.then_some(0)) {
        let found = selected.filter(|sent| meets(sent)).count();
        return if found == wanted {
            Finding::Holds
        } else {
            Finding::Fails(count(found, "such notification"))
        };
    }
    match selected.next_back() {
        Some(newest) if meets(newest) => Finding::Holds,
        Some(newest) => Finding::Fails(format!("the newest is: {}", notification(newest))),
        None => Finding::Fails("there has been no notification".into()),
    }
}

/// Validates the names in the check. With a misspelt sender, a check that nothing was sent would hold by mistake.
pub(super) fn validate(
    check: &NotificationCheck,
    origin: &Origin,
    fleet: &Fleet,
) -> Result<(), Diagnostic> {
    let all = fleet.automation.recipients.iter();
    let of_sender: Vec<_> = all
        .clone()
        .filter(|(sender, _)| matches_if_given(check.cluster_health_check.as_ref(), sender))
        .collect();
    let never_saw = |what: &str, given: &Option<Name>| {
        let given = given.as_deref().unwrap_or_default();
        Diagnostic::at(
            origin,
            format!("the run never saw a {what} {given}").trim_end(),
        )
        .help("apply it in `manifests` or in a step")
    };
    if of_sender.is_empty() {
        let senders = all
            .filter(|(_, name)| name.is_none())
            .map(|(sender, _)| &**sender);
        let given = &check.cluster_health_check;
        return Err(never_saw("ClusterHealthCheck", given)
            .suggest(given.as_deref().unwrap_or_default(), senders));
    }
    if of_sender.iter().all(|(_, name)| *name != check.name) {
        let names = of_sender.iter().filter_map(|(_, name)| name.as_deref());
        return Err(never_saw("notification called", &check.name)
            .suggest(check.name.as_deref().unwrap_or_default(), names));
    }
    Ok(())
}
