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

const TIMES: [&str; 6] =
    ["creationTimestamp", "startTime", "startedAt", "completionTime", "lastTransitionTime", "lastUpdateTime"];
const CLOCKS: [&str; 4] = ["os.time()", "os.date(", ".now(", ".ago("];

/// More restarts than any script tolerates.
const MANY_RESTARTS: u32 = 1_000_000;

fn is_real(object: &Value) -> bool {
    ["uid", "resourceVersion"].iter().all(|field| !object["metadata"][field].is_null())
}

fn names(code: &str, field: &str) -> bool {
    code.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').any(|word| word == field)
}

/// A field that `code` names, and that `object` would have in a real cluster but does not have here.
pub(in crate::controllers) fn missing_field(code: &str, object: &Value) -> Option<&'static str> {
    let is_simulated = !is_real(object);
    let of_kind =
        ADDED.iter().filter(|(kind, _)| is_simulated && (kind.is_empty() || object["kind"] == *kind));
    of_kind
        .flat_map(|(_, fields)| *fields)
        .copied()
        .find(|field| names(code, field) && !has_field(object, field))
}

/// A time that a real cluster wrote into `object`, if `code` names it and reads the clock.
pub(super) fn time_held_against_clock(code: &str, object: &Value) -> Option<&'static str> {
    let reads_clock = is_real(object) && CLOCKS.iter().any(|clock| code.contains(clock));
    TIMES.into_iter().find(|field| reads_clock && names(code, field) && has_field(object, field))
}

fn container_statuses(object: &mut Value) -> impl Iterator<Item = &mut Value> {
    let is_simulated_pod = object["kind"] == "Pod" && !is_real(object);
    let statuses = object.pointer_mut("/status/containerStatuses").filter(|_| is_simulated_pod);
    statuses.and_then(Value::as_array_mut).into_iter().flatten()
}

fn crashes(container: &Value) -> bool {
    container["state"]["waiting"]["reason"] == "CrashLoopBackOff"
}

/// A simulated container that crashes counts one restart for ever. Returns whether the object has one.
pub(super) fn add_restarts(object: &mut Value) -> bool {
    let crashing = container_statuses(object).filter(|container| crashes(container));
    crashing.map(|container| container["restartCount"] = MANY_RESTARTS.into()).count() > 0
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
    if object["kind"] == "Namespace" {
        let label =
            json!({"metadata": {"labels": {"kubernetes.io/metadata.name": object["metadata"]["name"]}}});
        json_patch::merge(object, &label);
    }
    for container in container_statuses(object) {
        let last = if crashes(container) {
            json!({"terminated": {"reason": "Error", "exitCode": 1}})
        } else {
            json!({})
        };
        default(container, "lastState", last);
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
