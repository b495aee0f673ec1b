//! Templates on a cluster that was made up from selectors. What they need beyond its labels is unknown.

use fleet_twin_template::Gap;
use serde_json::{Map, Value};

use super::scope::Text;
use crate::api::keys::MADE_UP;
use crate::event::UnknownKind;
use crate::failure::Failure;

/// The fields that a made-up cluster has, with values that no real one need have. The first covers `namespace` too.
const INVENTED_FIELDS: [&str; 3] = ["Cluster.metadata.name", ".ClusterName", "Cluster.status.version"];
/// The functions by which a template tells one cluster from another.
const TESTS: [&str; 14] = [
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

pub(super) fn is_made_up(object: &Map<String, Value>) -> bool {
    object.get("metadata").is_some_and(|metadata| !metadata["annotations"][MADE_UP].is_null())
}

/// Fails if the template's result on `cluster` says nothing about real clusters.
pub(super) fn check(
    template: &Text,
    cluster: &Value,
    gap: Option<Gap>,
    reads_secret: bool,
) -> Result<(), Failure> {
    let what = match gap {
        // A key may have come from a Secret.
        Some(Gap::Key(_)) if reads_secret || !template.secrecy.is_public() => "a label or a field".to_owned(),
        Some(Gap::Key(key)) => format!("`{key}`"),
        Some(Gap::AllKeys) => "all the labels or fields".to_owned(),
        None if cluster.as_object().is_some_and(is_made_up) && tests_invented_field(template.as_str()) => {
            "the real name or version".to_owned()
        }
        None => return Ok(()),
    };
    let place = template.position(1);
    let cause = format!("the template at {place} needs {what} of a cluster, which a made-up cluster lacks");
    Err(Failure::unknown(UnknownKind::MadeUpCluster, cause, "pass your clusters with --fleet"))
}

/// Printing an invented name is harmless. Deciding by it, at once or through a variable, is not.
fn tests_invented_field(template: &str) -> bool {
    let actions = || template.split("{{").skip(1).filter_map(|rest| rest.split("}}").next());
    let is_test = |action: &str| action.split([' ', '(', '|']).any(|word| TESTS.contains(&word));
    let mut readers = actions().filter(|action| INVENTED_FIELDS.iter().any(|field| action.contains(field)));
    readers.any(|action| match action.split_once(":=") {
        Some((variable, _)) => {
            let variable = variable.split_whitespace().last().unwrap_or_default();
            actions().any(|other| other.contains(variable) && is_test(other))
        }
        None => is_test(action),
    })
}
