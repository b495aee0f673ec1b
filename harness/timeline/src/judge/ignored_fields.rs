//! Steps that write a field or a kind which an API server would refuse or drop, or that Sveltos would never see.

use std::sync::Arc;

use fleet_twin_apiserver::validate;
use fleet_twin_input::scenario::{Scenario, Step};
use fleet_twin_model::api::{Manifest, kinds};
use fleet_twin_model::event::ClusterId;
use fleet_twin_model::{Diagnostic, DiagnosticKind};
use fleet_twin_yaml::Origin;
use serde_json::Value;

use crate::view::Fleet;

const SVELTOS_FIELDS: &[&str] = &["apiVersion", "kind", "metadata", "spec", "status"];
const CONFIG_MAP_FIELDS: &[&str] = &[
    "apiVersion",
    "kind",
    "metadata",
    "data",
    "binaryData",
    "immutable",
];
const SECRET_FIELDS: &[&str] = &[
    "apiVersion",
    "kind",
    "metadata",
    "data",
    "stringData",
    "type",
    "immutable",
];
const METADATA_FIELDS: &[&str] = &[
    "annotations",
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "generation",
    "labels",
    "managedFields",
    "name",
    "namespace",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// Checks the objects of an `apply` or a `sync`.
pub(super) fn check_applied(
    step: &Step,
    scenario: &Scenario,
    fleet: &Fleet,
) -> Result<(), Diagnostic> {
    if let Some(clusters) = step.action.target_clusters()
        && fleet
            .select(clusters, &step.origin)
            .is_ok_and(|ids| !ids.contains(&ClusterId::MANAGEMENT))
    {
        let Some(object) = step
            .manifests
            .iter()
            .find(|object| object.key().group == kinds::CONFIG_GROUP)
        else {
            return Ok(());
        };
        let cause = format!(
            "Sveltos does not see a {} inside a managed cluster",
            object.key().kind
        );
        return Err(Diagnostic::at(&step.origin, cause).help("leave out `clusters`"));
    }
    for object in &step.manifests {
        let stored = fleet
            .cluster(ClusterId::MANAGEMENT)
            .and_then(|management| management.objects.get(object.key()));
        check_known(stored.map(|stored| &stored.manifest), object, scenario)?;
    }
    Ok(())
}

/// Checks a merge patch of `object`. The patch is written at `origin`.
pub(super) fn check_patched(
    object: &Arc<Manifest>,
    merge: &Value,
    origin: &Origin,
    scenario: &Scenario,
) -> Result<(), Diagnostic> {
    let key = object.key();
    let owner = format!("a {}", key.kind);
    match (&*key.group, &*key.kind) {
        ("", "ConfigMap") => check_keys(merge, CONFIG_MAP_FIELDS, &owner, origin)?,
        ("", "Secret") => check_keys(merge, SECRET_FIELDS, &owner, origin)?,
        (group, _) if group.ends_with("projectsveltos.io") => {
            check_keys(merge, SVELTOS_FIELDS, &owner, origin)?
        }
        _ => {}
    }
    check_keys(
        &merge["metadata"],
        METADATA_FIELDS,
        "metadata",
        &origin.key("metadata"),
    )?;
    // A patch that is refused stops the run with an error of its own.
    let Ok(patched) = object.merge_patched(merge, origin) else {
        return Ok(());
    };
    check_known(Some(object), &patched, scenario)
}

fn check_keys(
    mapping: &Value,
    known: &[&str],
    owner: &str,
    origin: &Origin,
) -> Result<(), Diagnostic> {
    let mut keys = mapping
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, _)| key.as_str());
    let Some(key) = keys.find(|key| !known.contains(key)) else {
        return Ok(());
    };
    let problem = Diagnostic::at(&origin.key(key), format!("{owner} has no field {key}"));
    Err(problem.suggest_or(
        key,
        known.iter().copied(),
        "write the whole path, from the top of the object",
    ))
}

/// A field or a kind that Sveltos does not know is an error only in the step that introduces it.
fn check_known(
    old: Option<&Arc<Manifest>>,
    new: &Arc<Manifest>,
    scenario: &Scenario,
) -> Result<(), Diagnostic> {
    let unknown_parts = |object: &Arc<Manifest>| {
        let mut warnings = validate(object, scenario.settings.version).unwrap_or_default();
        warnings.retain(|warning| {
            matches!(
                warning.kind,
                DiagnosticKind::UnknownField | DiagnosticKind::UnknownKind
            )
        });
        warnings
    };
    let before = old.map(unknown_parts).unwrap_or_default();
    match unknown_parts(new)
        .into_iter()
        .find(|new| before.iter().all(|old| old.cause != new.cause))
    {
        Some(problem) => Err(problem),
        None => Ok(()),
    }
}
