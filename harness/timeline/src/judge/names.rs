//! A check about something that the run never saw would pass by a slip of the pen. It is an error.

use fleet_twin_input::scenario::Check;
use fleet_twin_model::api::ObjectKey;
use fleet_twin_model::{Diagnostic, Name};
use fleet_twin_yaml::Origin;

use super::checks::names_release;
use crate::view::{Fleet, is_selected};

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

/// `origin` is that of the list item that holds the check.
pub(super) fn vet(check: &Check, origin: &Origin, fleet: &Fleet) -> Result<(), Diagnostic> {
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
        Check::Notification(check) => super::notification::vet(check, &origin, fleet),
        // Any other number cannot hold by mistake.
        Check::Pods(check) if check.ready == 0 => {
            workload(&check.namespace, &check.workload, &origin, fleet)
        }
        Check::Object(fleet_twin_input::scenario::ObjectCheck { kind, .. })
        | Check::Cel(fleet_twin_input::scenario::CelCheck { kind, .. }) => {
            if NOT_ON_THE_TIMELINE.contains(&&**kind) {
                return Err(Diagnostic::at(
                    &origin.key("kind"),
                    format!("this check cannot read a {kind}"),
                )
                .help("use a `summary` check"));
            }
            let reads_status = match check {
                Check::Object(check) => check
                    .fields
                    .as_ref()
                    .is_some_and(|fields| fields.contains_key("status")),
                Check::Cel(check) => check
                    .compiled
                    .as_ref()
                    .is_some_and(|rule| rule.may_read("status")),
                _ => false,
            };
            if reads_status && WITHOUT_STATUS.contains(&&**kind) {
                let problem = Diagnostic::at(
                    &origin,
                    format!("this check cannot read the status of a {kind}"),
                );
                return Err(problem.help(
                    "use `summary` or `notification` checks; --state and `fleet-twin get` show that status",
                ));
            }
            if !kind.starts_with(char::is_uppercase) {
                return Err(Diagnostic::at(
                    &origin.key("kind"),
                    format!("there is no kind {kind}"),
                )
                .help("write it as manifests do, like ConfigMap"));
            }
            Ok(())
        }
        _ => Ok(()),
    }
}

/// For a check that must not hold, where any number of pods passes by a slip in a name.
pub(super) fn vet_forbidden(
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
        _ => vet(check, origin, fleet),
    }
}

/// Whether a user means this object by these words.
pub(super) fn is_target(
    kind: &Name,
    namespace: &Option<Name>,
    name: &Name,
    key: &ObjectKey,
) -> bool {
    (&key.name, &key.kind) == (name, kind)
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
    let unrendered = |profile: &crate::view::ProfileView| {
        profile.unknown.is_some()
            && profile
                .outline
                .releases
                .iter()
                .any(|r| r.as_str().contains("{{"))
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
        (None, _) if !fleet.may_lack_profiles() && !fleet.profiles.values().any(unrendered) => {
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

/// A release that never got as far as its workloads vouches for the names that it would give them.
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
    let in_doubt =
        fleet.may_lack_profiles() || fleet.managed().any(|cluster| !cluster.unknowns.is_empty());
    let asks_nothing = namespace.is_none() && workload.is_none();
    if asks_nothing
        || by_release
        || in_doubt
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
