//! The fields that an API server, a kubelet or a cloud adds to an object, and that a simulated one lacks.

use serde_json::{Value, json};

/// By kind; an empty one stands for all. Every real object of that kind has, or soon gets, these fields.
const ADDED: [(&str, &[&str]); 5] = [
    ("", &["creationTimestamp", "uid", "resourceVersion"]),
    ("Pod", &["startTime", "podIP", "hostIP", "ownerReferences", "lastTransitionTime"]),
    ("Node", &["nodeInfo", "capacity", "allocatable", "addresses", "providerID", "lastTransitionTime"]),
    ("Service", &["clusterIP", "clusterIPs", "nodePort"]),
    ("Deployment", &["lastTransitionTime", "lastUpdateTime"]),
];

/// A field that `code` names, and that `object` would have in a real cluster but does not have here.
pub(in crate::controllers) fn missing_field(code: &str, object: &Value) -> Option<&'static str> {
    let is_real = ["uid", "resourceVersion"].iter().all(|field| !object["metadata"][field].is_null());
    let of_kind = ADDED.iter().filter(|(kind, _)| !is_real && (kind.is_empty() || object["kind"] == *kind));
    let is_named =
        |field: &str| code.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').any(|word| word == field);
    of_kind
        .flat_map(|(_, fields)| *fields)
        .copied()
        .find(|field| is_named(field) && !has_field(object, field))
}

fn has_field(value: &Value, field: &str) -> bool {
    match value {
        Value::Object(entries) => entries.iter().any(|(key, entry)| key == field || has_field(entry, field)),
        Value::Array(items) => items.iter().any(|item| has_field(item, field)),
        _ => false,
    }
}

/// Adds the defaults that scripts and templates commonly rely on.
pub(super) fn add_defaults(object: &mut Value) {
    let default = |parent: &mut Value, field: &str, value: Value| {
        if let Some(fields) = parent.as_object_mut() {
            fields.entry(field).or_insert(value);
        }
    };
    if object["kind"] == "Service" || object["kind"] == "Ingress" {
        default(object, "status", json!({"loadBalancer": {}}));
    }
    let is_service = object["kind"] == "Service";
    if let Some(spec) = object.get_mut("spec").filter(|_| is_service) {
        default(spec, "type", "ClusterIP".into());
        for port in spec.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten() {
            let number = port["port"].clone();
            default(port, "protocol", "TCP".into());
            default(port, "targetPort", number);
        }
    }
}
