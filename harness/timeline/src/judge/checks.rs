//! Evaluates each kind of check on one cluster.

use std::collections::BTreeSet;

use fleet_twin_input::scenario::{
    CelCheck, Check, LabelsCheck, ObjectCheck, PodsCheck, ReleaseCheck, SummaryCheck,
};
use fleet_twin_model::api::{
    Feature, LiveObject, ReleaseKey, SecretVisibility, is_same_version, kinds,
};
use fleet_twin_model::event::{
    Change, FeatureStatus, ReleaseStatus, Revision, Unknown, UnknownKind,
};
use fleet_twin_model::semver;
use fleet_twin_model::wording::count;
use fleet_twin_model::workload::{is_selected, status};

use super::unknowns::Unknowns;
use super::{EventClass, Finding, cel, partial};
use crate::view::{ClusterView, Fleet, ReleaseView, SummaryView};

pub(super) fn evaluate(check: &Check, fleet: &Fleet, cluster: &ClusterView) -> Finding {
    if let Some(unknown) = blocking_unknown(check, Unknowns { fleet, cluster }) {
        return Finding::Unknown(unknown.clone());
    }
    match check {
        Check::Summary(check) => summary(check, cluster),
        Check::Release(check) => deployed_release(check, cluster),
        Check::Object(check) => object(check, cluster, find_object(check, cluster)),
        Check::Pods(check) => pods(check, cluster),
        Check::Nodes(check) => nodes(check.ready, cluster),
        Check::Labels(check) => labels(check, cluster),
        Check::Cel(check) => cel::holds_for_all(check, cluster),
        Check::Notification(check) => super::notification::evaluate(check, cluster),
    }
}

/// Evaluates a check that must not hold. It counts as holding if any one feature of a summary, or any one object, meets
/// it. A failed or pending revision counts too, since it may have changed the cluster.
pub(super) fn evaluate_forbidden(check: &Check, fleet: &Fleet, cluster: &ClusterView) -> Finding {
    match (check, blocking_unknown(check, Unknowns { fleet, cluster })) {
        (Check::Cel(rule), None) => return cel::holds_for_any(rule, cluster),
        (Check::Release(check), None) => return release(check, find_release(check, cluster)),
        _ => {}
    }
    let whole = evaluate(check, fleet, cluster);
    match check {
        Check::Summary(
            check @ SummaryCheck {
                feature: None,
                absent: false,
                ..
            },
        ) if matches!(whole, Finding::Fails(_)) => {
            let for_feature = |feature| {
                summary(
                    &SummaryCheck {
                        feature: Some(feature),
                        ..check.clone()
                    },
                    cluster,
                )
            };
            Feature::ALL
                .into_iter()
                .map(for_feature)
                .find(|finding| *finding == Finding::Holds)
                .unwrap_or(whole)
        }
        _ => whole,
    }
}

/// The unknown that keeps the check from a verdict on the cluster, if any.
pub(super) fn blocking_unknown<'a>(check: &Check, unknowns: Unknowns<'a>) -> Option<&'a Unknown> {
    match check {
        Check::Summary(check) => unknowns.for_profile(&check.profile, check.feature),
        Check::Release(check) => unknowns.for_release(&check.name),
        Check::Object(check) => {
            unknowns.for_object(&check.kind, find_object(check, unknowns.cluster))
        }
        Check::Pods(check) => unknowns.for_pods(&check.namespace, &check.workload),
        Check::Nodes(_) => unknowns.for_network(),
        Check::Labels(_) => unknowns.for_cluster(),
        Check::Notification(_) => unknowns.for_health(),
        Check::Cel(CelCheck {
            kind,
            namespace,
            name,
            ..
        }) => unknowns.for_object(
            kind,
            name.as_ref().and_then(|name| {
                unknowns
                    .cluster
                    .find_object(kind, namespace.as_deref(), name)
            }),
        ),
    }
}

fn find_object<'a>(check: &ObjectCheck, cluster: &'a ClusterView) -> Option<&'a LiveObject> {
    cluster.find_object(&check.kind, check.namespace.as_deref(), &check.name)
}

/// Whether an event of a cluster can change what the check finds there.
pub(super) fn may_change(check: &Check, change: &Change) -> bool {
    match (check, change) {
        (_, Change::Unknown { .. } | Change::Cluster { .. }) => true,
        (Check::Object(_) | Check::Cel(_), Change::Resource { .. } | Change::Node { .. }) => true,
        (check, Change::Pod(_) | Change::Workload { .. }) => {
            is_about_pods(check) && !matches!(check, Check::Nodes(_))
        }
        (Check::Nodes(_), Change::Node { .. })
        | (Check::Notification(_), Change::Notification(_))
        | (Check::Release(_), Change::Release { .. } | Change::Owner { .. }) => true,
        (Check::Summary(_), change) => matches!(
            change,
            Change::Summary { .. }
                | Change::SummaryCreated { .. }
                | Change::SummaryDeleted { .. }
                | Change::Spec { .. }
                | Change::Waiting { .. }
        ),
        _ => false,
    }
}

/// The most detailed class of events that a failure of the check shows.
pub(super) fn evidence_class(check: &Check) -> EventClass {
    if is_about_pods(check) {
        EventClass::Churn
    } else {
        EventClass::Decisions
    }
}

fn is_about_pods(check: &Check) -> bool {
    match check {
        Check::Pods(_) | Check::Nodes(_) => true,
        Check::Object(ObjectCheck { kind, .. }) | Check::Cel(CelCheck { kind, .. }) => {
            kinds::is_workload(kind) || *kind == "Pod"
        }
        _ => false,
    }
}

/// Whether a user means this release by `name`, with or without its namespace.
pub(super) fn names_release(name: &str, release: &ReleaseKey) -> bool {
    release.as_str() == name || release.name() == name
}

fn holds_or(holds: bool, actual: impl FnOnce() -> String) -> Finding {
    if holds {
        Finding::Holds
    } else {
        Finding::Fails(actual())
    }
}

fn summary(check: &SummaryCheck, cluster: &ClusterView) -> Finding {
    let Some(summary) = cluster.summary(&check.profile) else {
        return holds_or(check.absent, || "there is no summary".into());
    };
    let mut features: Vec<Feature> = check.feature.map_or_else(
        || summary.features.iter().collect(),
        |feature| vec![feature],
    );
    if features.is_empty() {
        features.extend(
            Feature::ALL
                .into_iter()
                .filter(|feature| summary.status(*feature).is_some()),
        );
    }
    let message_matches = |text: &str| {
        check
            .message
            .as_ref()
            .is_none_or(|part| text.contains(&**part))
    };
    let wait_message_matches = summary
        .waiting
        .as_ref()
        .is_some_and(|stall| message_matches(&stall.message));
    let meets = |feature: &Feature| match summary.status(*feature) {
        Some((status, message)) => {
            check.status.is_none_or(|wanted| wanted == status)
                && (message_matches(message) || wait_message_matches)
        }
        None if check.message.is_some() => check.status.is_none() && wait_message_matches,
        None => check.status.is_none() && check.feature.is_none(),
    };
    let holds = match (check.absent, check.feature) {
        (true, Some(feature)) => summary.status(feature).is_none(),
        (true, None) => false,
        // A profile with no content is provisioned at once.
        _ if features.is_empty() => {
            check
                .status
                .is_none_or(|status| status == FeatureStatus::Provisioned)
                && (message_matches("") || wait_message_matches)
        }
        _ => features.iter().all(meets),
    };
    holds_or(holds, || describe_summary(summary, &features))
}

fn describe_summary(summary: &SummaryView, features: &[Feature]) -> String {
    let describe = |feature: &Feature| match summary.status(*feature) {
        None => format!("{feature} has no status"),
        Some((status, message)) if message.is_empty() => format!("{feature} is {status}"),
        Some((status, message)) => format!("{feature} is {status}: {}", message.trim_end()),
    };
    let mut parts: Vec<String> = features.iter().map(describe).collect();
    if let Some(stall) = &summary.waiting {
        let reason = stall.to_string();
        if !parts.concat().contains(&reason) {
            parts.push(reason);
        }
    }
    if parts.is_empty() {
        "it exists, with no feature".into()
    } else {
        parts.join("; ")
    }
}

fn find_release<'a>(check: &ReleaseCheck, cluster: &'a ClusterView) -> Option<&'a ReleaseView> {
    let named = cluster
        .releases
        .iter()
        .filter(|(key, _)| names_release(&check.name, key));
    named
        .map(|(_, view)| view)
        .max_by_key(|view| view.installed().is_some())
}

/// Like [`release`], except that a `version` or `values` without a `status` must be those of a deployed revision.
fn deployed_release(check: &ReleaseCheck, cluster: &ClusterView) -> Finding {
    let view = find_release(check, cluster);
    let finding = release(check, view);
    let means_deployed =
        check.status.is_none() && (check.version.is_some() || check.values.is_some());
    if finding != Finding::Holds || !means_deployed {
        return finding;
    }
    let Some((view, newest)) = view.zip(view.and_then(ReleaseView::installed)) else {
        return finding;
    };
    let is_deployed = match newest.status {
        ReleaseStatus::Deployed => true,
        // An upgrade under way does not interrupt what is true both before and after it.
        ReleaseStatus::PendingUpgrade => {
            let before = ReleaseView {
                newest: view.last_deployed.clone(),
                ..view.clone()
            };
            release(check, Some(&before)) == Finding::Holds
        }
        ReleaseStatus::Failed
        | ReleaseStatus::PendingInstall
        | ReleaseStatus::Superseded
        | ReleaseStatus::Uninstalled => false,
    };
    holds_or(is_deployed, || describe_release(view, newest))
}

fn describe_release(view: &ReleaseView, newest: &Revision) -> String {
    let owner = view
        .owner
        .as_ref()
        .map_or("no owner".into(), |owner| format!("owned by {owner}"));
    format!("{}, {}, {owner}", newest.version, newest.status)
}

/// Compares the check with the newest revision.
fn release(check: &ReleaseCheck, view: Option<&ReleaseView>) -> Finding {
    let newest = view.and_then(|view| {
        if check.status.is_some() {
            view.newest.as_deref()
        } else {
            view.installed()
        }
    });
    let (Some(view), Some(newest)) = (view, newest) else {
        return holds_or(check.absent, || "there is no such release".into());
    };
    let version_holds = check
        .version
        .as_ref()
        .is_none_or(|version| is_same_version(version, &newest.version));
    if !version_holds && semver::Version::parse(&newest.version).is_none() {
        let cause = format!(
            "the version that `{}` resolves to is not known",
            newest.version
        );
        return Finding::Unknown(Unknown::new(
            UnknownKind::ChartUnmodelled,
            cause,
            "list the chart's `versions` under `charts`",
        ));
    }
    let holds = !check.absent
        && version_holds
        && check.status.is_none_or(|status| status == newest.status)
        && check
            .owner
            .as_ref()
            .is_none_or(|owner| view.owner.as_ref() == Some(owner));
    if !holds {
        return Finding::Fails(describe_release(view, newest));
    }
    match &check.values {
        Some(values) if values.is_empty() => {
            holds_or(newest.values.is_empty(), || "it has values".into())
        }
        Some(values) => partial::compare(values, newest.values.json(), || newest.values.masked()),
        None => Finding::Holds,
    }
}

fn object(check: &ObjectCheck, cluster: &ClusterView, found: Option<&LiveObject>) -> Finding {
    let object_json = |secrets| match found {
        Some(found) => Some(status::object(
            found,
            cluster.workload_of(found.manifest.key()),
            secrets,
        )),
        None => cluster
            .objects_with_status(&check.kind, &check.namespace, secrets)
            .into_iter()
            .find(|json| json["metadata"]["name"] == *check.name),
    };
    let may_exist = found.is_some() || check.kind == "Pod" || check.kind == "Node";
    let actual = if may_exist {
        object_json(SecretVisibility::Shown)
    } else {
        None
    };
    match (actual, &check.fields) {
        (None, _) => holds_or(check.absent, || "there is no such object".into()),
        (Some(_), None) => holds_or(!check.absent, || "it exists".into()),
        (Some(actual), Some(fields)) => partial::compare(fields, &actual, || {
            object_json(SecretVisibility::Masked).unwrap_or_default()
        }),
    }
}

fn pods(check: &PodsCheck, cluster: &ClusterView) -> Finding {
    let selected = cluster
        .workloads
        .iter()
        .filter(|(name, _)| is_selected(name, &check.namespace, &check.workload));
    let pods: Vec<_> = selected.flat_map(|(_, workload)| &workload.pods).collect();
    let ready = pods.iter().filter(|pod| pod.ready).count();
    holds_or(ready == check.ready, || {
        let others: BTreeSet<String> = pods
            .iter()
            .filter(|pod| !pod.ready)
            .map(|pod| pod.status.to_string())
            .collect();
        let others = if others.is_empty() {
            String::new()
        } else {
            format!(" (others: {})", Vec::from_iter(others).join(", "))
        };
        format!("{ready} of {} ready{others}", count(pods.len(), "pod"))
    })
}

fn nodes(all_ready: bool, cluster: &ClusterView) -> Finding {
    let ready = cluster.nodes.iter().filter(|node| node.ready).count();
    let total = cluster.nodes.len();
    holds_or((ready == total) == all_ready, || {
        format!("{ready} of {} Ready", count(total, "node"))
    })
}

fn labels(check: &LabelsCheck, cluster: &ClusterView) -> Finding {
    for (key, expected) in &check.labels {
        let actual = cluster.labels.get(key);
        if actual != expected.as_ref() {
            return Finding::Fails(match actual {
                Some(value) => format!("{key}={value}"),
                None => format!("{key} is not set"),
            });
        }
    }
    Finding::Holds
}
