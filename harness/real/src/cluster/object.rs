//! Reads the fields that every Kubernetes object has.

use fleet_twin_model::api::{ObjectKey, items, text};
use serde_json::Value;

/// A text field of an object's metadata. It is empty if the object lacks it.
pub fn metadata<'a>(object: &'a Value, field: &str) -> &'a str {
    text(&object["metadata"][field])
}

/// The object's API group, which is empty for the core group.
pub(crate) fn api_group(object: &Value) -> &str {
    let api_version = text(&object["apiVersion"]);
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// The key of an object that an API server has returned.
pub(crate) fn object_key(object: &Value) -> ObjectKey {
    ObjectKey::new(
        api_group(object),
        text(&object["kind"]),
        metadata(object, "namespace"),
        metadata(object, "name"),
    )
}

/// The object's `namespace/name`, or its name alone if it has no namespace.
pub(crate) fn object_path(object: &Value) -> String {
    let name = metadata(object, "name");
    match metadata(object, "namespace") {
        "" => name.into(),
        namespace => format!("{namespace}/{name}"),
    }
}

/// Whether the object's deletion has begun.
pub(crate) fn is_terminating(object: &Value) -> bool {
    !metadata(object, "deletionTimestamp").is_empty()
}

/// Whether the object's condition of this type is `True`.
pub(crate) fn has_condition(object: &Value, condition_type: &str) -> bool {
    items(&object["status"]["conditions"])
        .any(|condition| condition["type"] == condition_type && condition["status"] == "True")
}
