//! Validates the names in checks. A check about something that the run never saw could pass through a typing error, so
//! it is an error.

use fleet_twin_input::scenario::Check;
use fleet_twin_model::api::ObjectKey;
use fleet_twin_model::workload::is_selected;
use fleet_twin_model::{Diagnostic, Name};
use fleet_twin_yaml::Origin;

use super::checks::names_release;
use crate::view::Fleet;

/// Kinds that only the controllers hold, and that the timeline does not carry as objects.
const NOT_ON_THE_TIMELINE: &[&str] = &["ClusterSummary", "ClusterConfiguration"];

/// Kinds whose status only the controllers hold.
const WITHOUT_STATUS: &[&str] = &[
    "ClusterProfile",
    "Profile",
    "ClusterSet",
    "Set",
    "EventTrigger",
    "ClusterHealthCheck",
    "RoleRequest",
];

/// Validates the names in a check. `origin` is that of the list item that holds the check.
pub(super) fn validate(check: &Check, origin: &Origin, fleet: &Fleet) -> Result<(), Diagnostic> {
    let origin = origin.key(check.key());
    match check {
        Check::Summary(check) => profile(&check.profile, &origin.key("profile"), fleet),
        Check::Release(check) => {
            release(&check.name, &origin.key("name"), fleet)?;
            check
                .owner
                .as_ref()
                .map_or(Ok(()), |owner| profile(owner, &origin.key("owner"), fleet))
        }
        Check::Notification(check) => super::notification::validate(check, &origin, fleet),
        // A check for any other number of pods cannot hold by mistake.
        Check::Pods(check) if check.ready == 0 => {
            workload(&check.namespace, &check.workload, &origin, fleet)
        }
        Check::Object(check) => {
            let reads_status = check
                .fields
                .as_ref()
                .is_some_and(|fields| fields.contains_key("status"));
            validate_kind(&check.kind, reads_status, &origin)
        }
        Check::Cel(check) => {
            let reads_status = check
                .compiled
                .as_ref()
                .is_some_and(|rule| rule.may_read("status"));
            validate_kind(&check.kind, reads_status, &origin)
        }
        _ => Ok(()),
    }
}

/// Refuses a kind, or a kind's status, that an `object` or `cel` check cannot read.
fn validate_kind(kind: &str, reads_status: bool, origin: &Origin) -> Result<(), Diagnostic> {
    if NOT_ON_THE_TIMELINE.contains(&kind) {
        let cause = format!("this check cannot read a {kind}");
        return Err(Diagnostic::at(&origin.key("kind"), cause).help("use a `summary` check"));
    }
    if reads_status && WITHOUT_STATUS.contains(&kind) {
        let cause = format!("this check cannot read the status of a {kind}");
        return Err(Diagnostic::at(origin, cause).help(
            "use `summary` or `notification` checks; --state and `fleet-twin get` show that status",
        ));
    }
    if !kind.starts_with(char::is_uppercase) {
        let cause = format!("there is no kind {kind}");
        return Err(Diagnostic::at(&origin.key("kind"), cause)
            .help("write it as manifests do, like ConfigMap"));
    }
    Ok(())
}

/// Validates a check that must not hold. There, a misspelt name passes with any number of pods.
pub(super) fn validate_forbidden(
    check: &Check,
    origin: &Origin,
    fleet: &Fleet,
) -> Result<(), Diagnostic> {
    match check {
        Check::Pods(pods) => workload(
            &pods.namespace,
            &pods.workload,
            &origin.key(check.key()),
            fleet,
        ),
        _ => validate(check, origin, fleet),
    }
}

/// Whether `key` is the object that a check names by kind, namespace and name.
pub(super) fn is_target(
    kind: &Name,
    namespace: &Option<Name>,
    name: &Name,
    key: &ObjectKey,
) -> bool {
    key.name == *name
        && key.kind == *kind
        && (key.namespace.is_empty()
            || namespace
                .as_ref()
                .is_none_or(|namespace| *namespace == key.namespace))
}

pub(super) fn profile(name: &Name, origin: &Origin, fleet: &Fleet) -> Result<(), Diagnostic> {
    if fleet.profiles.contains_key(name) || fleet.may_lack_profiles() {
        return Ok(());
    }
    let problem = Diagnostic::at(origin, format!("the run never saw a profile {name}"))
        .help("apply it in `manifests` or in a step");
    Err(problem.suggest(name, fleet.profiles.keys().map(|name| &**name)))
}

pub(super) fn release(name: &Name, origin: &Origin, fleet: &Fleet) -> Result<(), Diagnostic> {
    let has_unrendered_name = |profile: &crate::view::ProfileView| {
        profile.unknown.is_some()
            && profile
                .outline
                .releases
                .iter()
                .any(|release| release.as_str().contains("{{"))
    };
    let mut named = fleet
        .releases_seen
        .iter()
        .filter(|release| names_release(name, release));
    match (named.next(), named.next()) {
        (Some(one), Some(another)) => Err(Diagnostic::at(
            origin,
            format!("release name {name} is ambiguous"),
        )
        .help(format!("write {one} or {another}"))),
        (None, _)
            if !fleet.may_lack_profiles() && !fleet.profiles.values().any(has_unrendered_name) =>
        {
            let problem = Diagnostic::at(origin, format!("the run never saw a release {name}"))
                .help("a release is named namespace/name");
            Err(problem.suggest(
                name,
                fleet.releases_seen.iter().map(|release| release.as_str()),
            ))
        }
        _ => Ok(()),
    }
}

/// Validates a workload's name. A release that never created its workloads vouches for the names that it would give
/// them.
pub(super) fn workload(
    namespace: &Option<Name>,
    workload: &Option<Name>,
    origin: &Origin,
    fleet: &Fleet,
) -> Result<(), Diagnostic> {
    let by_release = fleet.releases_seen.iter().any(|release| {
        namespace
            .as_ref()
            .is_none_or(|namespace| *namespace == release.namespace())
            && workload.as_ref().is_none_or(|name| *name == release.name())
    });
    let may_be_hidden =
        fleet.may_lack_profiles() || fleet.managed().any(|cluster| !cluster.unknowns.is_empty());
    let asks_nothing = namespace.is_none() && workload.is_none();
    if asks_nothing
        || by_release
        || may_be_hidden
        || fleet
            .workloads_seen
            .iter()
            .any(|name| is_selected(name, namespace, workload))
    {
        return Ok(());
    }
    let given = fleet_twin_input::scenario::path(namespace, workload.as_deref().unwrap_or("*"));
    let seen: Vec<String> = fleet
        .workloads_seen
        .iter()
        .map(|name| format!("{}/{}", name.namespace, name.workload))
        .collect();
    let problem = Diagnostic::at(origin, format!("the run never saw a workload {given}"))
        .help("model the chart's workloads under `charts`");
    Err(problem.suggest(&given, seen.iter().map(String::as_str)))
}
