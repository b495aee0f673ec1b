//! Templates on a cluster that holds less than the real one does. What they need of the rest is unknown.
//!
//! A cluster that was made up from selectors has only some labels. One from Git lacks what controllers fill in.

use fleet_twin_model::api::keys::MADE_UP;
use fleet_twin_model::event::UnknownKind;
use fleet_twin_template::Gap;
use serde_json::{Map, Value};

use super::text::Text;
use crate::failure::Failure;

/// The fields that a made-up cluster has, with values that no real one need have. The first covers `namespace` too.
const INVENTED_FIELDS: [&str; 3] = [
    "Cluster.metadata.name",
    ".ClusterName",
    "Cluster.status.version",
];
/// The functions by which a template tells one cluster from another.
const COMPARING_FUNCTIONS: [&str; 14] = [
    "eq",
    "ne",
    "lt",
    "le",
    "gt",
    "ge",
    "contains",
    "has",
    "hasKey",
    "hasPrefix",
    "hasSuffix",
    "regexMatch",
    "semverCompare",
    "get",
];

/// The fields that controllers give a cluster's object.
const RUNTIME_FIELDS: [&str; 3] = ["status", "version", "controlPlaneEndpoint"];

/// Whether the object is a cluster that was not read from an API server.
pub(super) fn is_partial(object: &Map<String, Value>) -> bool {
    let is_cluster = object
        .get("kind")
        .is_some_and(|kind| kind == "SveltosCluster" || kind == "Cluster");
    is_cluster
        && object
            .get("metadata")
            .is_some_and(|metadata| metadata["uid"].is_null())
}

/// Fails if a template has failed for lack of a field that the real cluster gets from a controller.
pub(super) fn check_failure(
    template: &Text,
    cluster: &Value,
    gap: Option<&Gap>,
) -> Result<(), Failure> {
    let Some(Gap::Key(field)) = gap else {
        return Ok(());
    };
    let is_for_other_kind = field == "controlPlaneEndpoint" && cluster["kind"] != "Cluster";
    if !RUNTIME_FIELDS.contains(&field.as_str())
        || is_for_other_kind
        || !template.as_str().contains(field)
    {
        return Ok(());
    }
    let place = template.position(1);
    let cause = format!(
        "the template at {place} needs `{field}` of a cluster, which a controller fills in"
    );
    Err(Failure::unknown(
        UnknownKind::ClusterState,
        cause,
        "export the clusters, or write that field into their manifests",
    ))
}

pub(super) fn is_made_up(cluster: &Value) -> bool {
    !cluster["metadata"]["annotations"][MADE_UP].is_null()
}

/// Fails if the template's result on a made-up cluster says nothing about real clusters.
pub(super) fn check_made_up(
    template: &Text,
    gap: Option<Gap>,
    reads_secret: bool,
) -> Result<(), Failure> {
    let needed = match gap {
        // A key may have come from a Secret.
        Some(Gap::Key(_)) if reads_secret || !template.secrecy.is_public() => {
            "a label or a field".to_owned()
        }
        Some(Gap::Key(key)) => format!("`{key}`"),
        Some(Gap::AllKeys) => "all the labels or fields".to_owned(),
        None if tests_invented_field(template.as_str()) => "the real name or version".to_owned(),
        None => return Ok(()),
    };
    let place = template.position(1);
    let cause = format!(
        "the template at {place} needs {needed} of a cluster, which a made-up cluster lacks"
    );
    Err(Failure::unknown(
        UnknownKind::MadeUpCluster,
        cause,
        "pass your clusters with --fleet",
    ))
}

/// Printing an invented name is harmless. Deciding by it, at once or through a variable, is not.
fn tests_invented_field(template: &str) -> bool {
    let actions = || {
        template
            .split("{{")
            .skip(1)
            .filter_map(|rest| rest.split("}}").next())
    };
    let is_test = |action: &str| {
        action
            .split([' ', '(', '|'])
            .any(|word| COMPARING_FUNCTIONS.contains(&word))
    };
    let mut readers =
        actions().filter(|action| INVENTED_FIELDS.iter().any(|field| action.contains(field)));
    readers.any(|action| match action.split_once(":=") {
        Some((variable, _)) => {
            let variable = variable.split_whitespace().last().unwrap_or_default();
            actions().any(|other| other.contains(variable) && is_test(other))
        }
        None => is_test(action),
    })
}
