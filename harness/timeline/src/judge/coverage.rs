//! Decides whether an invariant had anything to judge. One that had nothing held by accident, and gets no verdict.

use fleet_twin_input::scenario::{
    Action, Check, Invariant, Keyed, MaxDegraded, MaxPodChurn, Scenario,
};
use fleet_twin_model::Name;
use fleet_twin_model::event::{Change, Unknown, UnknownKind};
use fleet_twin_model::workload::is_selected;

use super::{Finding, checks};
use crate::view::{ClusterView, Fleet};

const ACTIVITY: &str = "a profile, a fault or an edit";

/// Whether the cluster has the thing that the invariant is about. `change` is `None` on the first evaluation.
pub(super) fn has_subject(
    invariant: &Invariant,
    fleet: &Fleet,
    cluster: &ClusterView,
    change: Option<&Change>,
) -> bool {
    let is_acted_on = || {
        !cluster.summaries.is_empty()
            || matches!(
                change,
                Some(Change::Fault { .. } | Change::Resource { by_hand: true, .. })
            )
    };
    match invariant {
        Invariant::NoUninstall(spec) => match &spec.release {
            Some(name) => has_release(name, cluster),
            // A release that came with the distribution counts only where something could remove it.
            None => !cluster.releases.is_empty() && is_acted_on(),
        },
        Invariant::NoDelete(spec) => cluster
            .find_object(&spec.kind, spec.namespace.as_deref(), &spec.name)
            .is_some(),
        Invariant::MaxUpdating(spec) => cluster.summary(&spec.profile).is_some(),
        Invariant::MaxDowntime(_)
        | Invariant::MaxDegraded(MaxDegraded {
            namespace: None,
            workload: None,
            ..
        }) => is_acted_on(),
        Invariant::MaxDegraded(MaxDegraded {
            namespace,
            workload,
            ..
        })
        | Invariant::MaxPodChurn(MaxPodChurn {
            namespace,
            workload,
            ..
        }) => has_workload(namespace, workload, cluster),
        Invariant::Order(order) => {
            change.is_none_or(|change| checks::may_change(&order.then.item, change))
                && checks::evaluate_forbidden(&order.then.item, fleet, cluster) == Finding::Holds
        }
        Invariant::Always(check) | Invariant::Never(check)
            if matches!(check.item, Check::Nodes(_)) =>
        {
            is_acted_on()
        }
        Invariant::Always(_) => true,
        Invariant::Never(check) => could_hold(&check.item, cluster),
    }
}

/// Whether the cluster has the subject of a `never` check. A check that only asks whether something exists is judged by
/// its absence too. Any other check needs its subject to exist.
fn could_hold(check: &Check, cluster: &ClusterView) -> bool {
    match check {
        Check::Summary(check) if check.status.is_some() || check.message.is_some() => {
            let summary = cluster.summary(&check.profile);
            summary.is_some_and(|summary| {
                check
                    .feature
                    .is_none_or(|feature| summary.shown_features().any(|shown| shown == feature))
            })
        }
        Check::Release(check)
            if check.version.is_some() || check.status.is_some() || check.values.is_some() =>
        {
            has_release(&check.name, cluster)
        }
        Check::Pods(check) => has_workload(&check.namespace, &check.workload, cluster),
        Check::Object(check) if check.fields.is_some() => {
            has_object(&check.kind, &check.namespace, Some(&check.name), cluster)
        }
        Check::Cel(check) => {
            has_object(&check.kind, &check.namespace, check.name.as_ref(), cluster)
        }
        Check::Summary(_)
        | Check::Release(_)
        | Check::Object(_)
        | Check::Nodes(_)
        | Check::Labels(_)
        | Check::Notification(_) => true,
    }
}

fn has_release(name: &str, cluster: &ClusterView) -> bool {
    cluster
        .releases
        .keys()
        .any(|release| checks::names_release(name, release))
}

fn has_workload(namespace: &Option<Name>, workload: &Option<Name>, cluster: &ClusterView) -> bool {
    cluster
        .workloads
        .iter()
        .any(|(name, _)| is_selected(name, namespace, workload))
}

fn has_object(
    kind: &str,
    namespace: &Option<Name>,
    name: Option<&Name>,
    cluster: &ClusterView,
) -> bool {
    match kind {
        "Node" => true,
        "Pod" => has_workload(namespace, &None, cluster),
        _ => cluster
            .objects_of(kind)
            .map(|object| object.manifest.key())
            .any(|key| {
                super::names::is_target(&key.kind, namespace, name.unwrap_or(&key.name), key)
            }),
    }
}

/// Returns an unknown if an invariant held without judging anything. `saw_subject` says whether [`has_subject`] was
/// ever true.
pub(super) fn gap(
    spec: &Keyed<Invariant>,
    saw_subject: bool,
    scenario: &Scenario,
    fleet: &Fleet,
) -> Option<Unknown> {
    if let Some(from) = spec.scope().1
        && spec.item.checks().is_empty()
        && scenario.ends_with_settle()
        && scenario.steps[from + 1..]
            .iter()
            .all(|step| matches!(step.action, Action::Expect(_)))
    {
        let cause = format!("it judged nothing: nothing happens after step {from}");
        return Some(Unknown::new(
            UnknownKind::InputMissing,
            cause,
            "lower `from`; steps are numbered from 0",
        ));
    }
    if saw_subject {
        return None;
    }
    let missing = match &spec.item {
        // If only other clusters have the subject, that is just what the invariant asks for.
        Invariant::Never(check)
            if !matches!(check.item, Check::Nodes(_))
                && fleet
                    .managed()
                    .any(|cluster| could_hold(&check.item, cluster)) =>
        {
            return None;
        }
        // In a blocked fleet, the scenario may well intend that the second check never holds.
        Invariant::Order(_) if !fleet.blockers().is_empty() => return None,
        Invariant::Order(_) => {
            return Some(Unknown::new(
                UnknownKind::InputMissing,
                "it judged nothing: `then` never held",
                "correct that check, or use `never` if it must not hold",
            ));
        }
        Invariant::NoUninstall(_) => "such a release".to_owned(),
        Invariant::NoDelete(_) => "this object".to_owned(),
        Invariant::MaxUpdating(spec) => format!("a summary of {}", spec.profile),
        Invariant::MaxDowntime(_)
        | Invariant::MaxDegraded(MaxDegraded {
            namespace: None,
            workload: None,
            ..
        }) => ACTIVITY.to_owned(),
        Invariant::MaxDegraded(_) | Invariant::MaxPodChurn(_) => "such a workload".to_owned(),
        Invariant::Always(check) | Invariant::Never(check)
            if matches!(check.item, Check::Nodes(_)) =>
        {
            ACTIVITY.to_owned()
        }
        Invariant::Always(_) | Invariant::Never(_) => "what the check is about".to_owned(),
    };
    Some(Unknown::new(
        UnknownKind::InputMissing,
        format!("it judged nothing: none of its clusters ever had {missing}"),
        "check that the profiles select these clusters, or remove the invariant",
    ))
}
