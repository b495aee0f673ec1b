//! The `notification` check.

use fleet_twin_input::scenario::NotificationCheck;
use fleet_twin_model::event::Notification;
use fleet_twin_model::wording::{count, notification};
use fleet_twin_model::{Diagnostic, Name};
use fleet_twin_yaml::Origin;

use super::Finding;
use crate::view::{ClusterView, Fleet};

fn allows<T: PartialEq>(wanted: Option<T>, actual: T) -> bool {
    wanted.is_none_or(|wanted| wanted == actual)
}

/// With `count` or `absent` it looks at all the notifications so far, and otherwise at the newest.
pub(super) fn evaluate(check: &NotificationCheck, cluster: &ClusterView) -> Finding {
    let is_meant = |sent: &&Notification| {
        allows(
            check.cluster_health_check.as_ref(),
            &sent.cluster_health_check,
        ) && allows(check.name.as_ref(), &sent.name)
            && allows(check.channel, sent.channel)
    };
    let meets = |sent: &Notification| {
        allows(check.passing, sent.passing)
            && allows(check.delivered, sent.failure.is_none())
            && check
                .message
                .as_ref()
                .is_none_or(|part| sent.message.contains(&**part))
    };
    let mut meant = cluster
        .notifications
        .iter()
        .map(|sent| &**sent)
        .filter(is_meant);
    if let Some(wanted) = check.count.or(check.absent.then_some(0)) {
        let found = meant.filter(|sent| meets(sent)).count();
        return if found == wanted {
            Finding::Holds
        } else {
            Finding::Fails(count(found, "such notification"))
        };
    }
    match meant.next_back() {
        Some(newest) if meets(newest) => Finding::Holds,
        Some(newest) => Finding::Fails(format!("the newest is: {}", notification(newest))),
        None => Finding::Fails("there has been no notification".into()),
    }
}

/// That nothing was sent by a sender that never was would hold by mistake.
pub(super) fn vet(
    check: &NotificationCheck,
    origin: &Origin,
    fleet: &Fleet,
) -> Result<(), Diagnostic> {
    let all = fleet.automation.recipients.iter();
    let of_sender: Vec<_> = all
        .clone()
        .filter(|(sender, _)| allows(check.cluster_health_check.as_ref(), sender))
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
