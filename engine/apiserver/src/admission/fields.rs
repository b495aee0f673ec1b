//! Checks of a manifest's own fields.

use fleet_twin_model::api::{Manifest, ObjectKey, kinds};
use serde_json::Value;

/// A field that admission refuses.
#[derive(Clone)]
pub(super) struct InvalidField {
    pub defect: Defect,
    /// The field's path, and what is wrong with it.
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Defect {
    /// A label, an annotation or an entry of data is not a string.
    NotAString,
    /// A required field is missing.
    Missing,
    Other,
}

pub(super) fn invalid(defect: Defect, message: impl Into<String>) -> Result<(), InvalidField> {
    let message = message.into();
    Err(InvalidField { defect, message })
}

/// The value at a path such as `spec.selector`.
pub(super) fn field<'a>(manifest: &'a Manifest, path: &str) -> Option<&'a Value> {
    let mut keys = path.split('.');
    keys.try_fold(manifest.body(), |value, key| value.get(key))
}

pub(super) fn check(manifest: &Manifest) -> Result<(), InvalidField> {
    let key = manifest.key();
    check_string_map(manifest, "metadata.labels")?;
    check_string_map(manifest, "metadata.annotations")?;
    if key.group.is_empty() && (key.kind == "ConfigMap" || key.kind == "Secret") {
        check_string_map(manifest, "data")?;
    }
    check_names(key)?;
    if key.group == "apps" && kinds::is_workload(&key.kind) {
        check_workload(&manifest.body()["spec"])?;
    }
    Ok(())
}

fn check_string_map(manifest: &Manifest, path: &str) -> Result<(), InvalidField> {
    let entries = match field(manifest, path) {
        None | Some(Value::Null) => return Ok(()),
        Some(Value::Object(entries)) => entries,
        Some(_) => return invalid(Defect::Other, format!("{path}: expected a mapping")),
    };
    for (name, value) in entries {
        if !value.is_string() && !value.is_null() {
            let name = manifest.hidden().shown_key(name);
            let message = format!("{path}.{name}: expected a string");
            return invalid(Defect::NotAString, message);
        }
    }
    Ok(())
}

fn check_names(key: &ObjectKey) -> Result<(), InvalidField> {
    let is_label_byte = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    let is_subdomain = key
        .name
        .bytes()
        .all(|byte| is_label_byte(byte) || byte == b'.');
    // Roles and bindings may have names such as `system:node`.
    if key.name.len() > 253 || (!is_subdomain && key.group != kinds::RBAC_GROUP) {
        let message =
            "metadata.name: must be a lowercase RFC 1123 subdomain of at most 253 characters";
        return invalid(Defect::Other, message);
    }
    if key.namespace.len() > 63 || !key.namespace.bytes().all(is_label_byte) {
        let message =
            "metadata.namespace: must be a lowercase RFC 1123 label of at most 63 characters";
        return invalid(Defect::Other, message);
    }
    Ok(())
}

fn check_workload(spec: &Value) -> Result<(), InvalidField> {
    if !spec["replicas"].is_null() && !spec["replicas"].is_u64() {
        let message = "spec.replicas: must be a number greater than or equal to 0";
        return invalid(Defect::Other, message);
    }
    if spec["selector"].is_null() {
        return invalid(Defect::Missing, "spec.selector: Required value");
    }
    let labels = &spec["template"]["metadata"]["labels"];
    if let Some(selected) = spec["selector"]["matchLabels"].as_object()
        && selected.iter().any(|(key, value)| labels[key] != *value)
    {
        let message = "spec.template.metadata.labels: `selector` does not match template `labels`";
        return invalid(Defect::Other, message);
    }
    let containers = spec["template"]["spec"]["containers"].as_array();
    if containers.is_none_or(Vec::is_empty) {
        let message = "spec.template.spec.containers: Required value";
        return invalid(Defect::Missing, message);
    }
    Ok(())
}
