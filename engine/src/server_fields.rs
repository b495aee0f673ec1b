//! The fields that an API server, a kubelet or a cloud adds to an object, and that a simulated one lacks.

use std::fmt::Display;

use fleet_twin_model::event::{Unknown, UnknownKind};
use serde_json::{Value, json};

/// The fields that every real object of a kind has, or soon gets. An empty kind stands for all.
const SERVER_FIELDS: [(&str, &[&str]); 5] = [
    ("", &["creationTimestamp", "uid", "resourceVersion"]),
    (
        "Pod",
        &[
            "startTime",
            "podIP",
            "hostIP",
            "ownerReferences",
            "lastTransitionTime",
        ],
    ),
    (
        "Node",
        &[
            "nodeInfo",
            "capacity",
            "allocatable",
            "addresses",
            "providerID",
            "lastTransitionTime",
        ],
    ),
    ("Service", &["clusterIP", "clusterIPs", "nodePort"]),
    ("Deployment", &["lastTransitionTime", "lastUpdateTime"]),
];

const TIMESTAMP_FIELDS: [&str; 6] = [
    "creationTimestamp",
    "startTime",
    "startedAt",
    "completionTime",
    "lastTransitionTime",
    "lastUpdateTime",
];
const CLOCK_CALLS: [&str; 4] = ["os.time()", "os.date(", ".now(", ".ago("];

/// More restarts than any script tolerates.
const MANY_RESTARTS: u32 = 1_000_000;

fn is_from_real_cluster(object: &Value) -> bool {
    ["uid", "resourceVersion"]
        .iter()
        .all(|field| !object["metadata"][field].is_null())
}

fn mentions(code: &str, field: &str) -> bool {
    code.contains(field)
        && code
            .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .any(|word| word == field)
}

/// Why `reader`, which runs `code` on an object of `kind`, might find something else in it under Sveltos.
pub(crate) fn unsimulated_input(
    reader: impl Display,
    kind: &str,
    code: &str,
    object: &Value,
) -> Option<Unknown> {
    if let Some(field) = missing_field(code, object) {
        let cause = format!("{reader} reads the {field} of a {kind}, which is not simulated");
        return Some(Unknown::new(
            UnknownKind::ClusterState,
            cause,
            "apply an object that has the field, with a step inside the clusters",
        ));
    }
    let field = timestamp_compared_with_clock(code, object)?;
    let cause = format!(
        "{reader} reads the clock and the {field} of a real {kind}, and a run has a clock of its own"
    );
    Some(Unknown::new(
        UnknownKind::ClusterState,
        cause,
        "have a real Sveltos run it, with --backend sveltos",
    ))
}

/// A field that `code` names, and that `object` would have in a real cluster but does not have here.
pub(crate) fn missing_field(code: &str, object: &Value) -> Option<&'static str> {
    if is_from_real_cluster(object) {
        return None;
    }
    let of_kind = SERVER_FIELDS
        .iter()
        .filter(|(kind, _)| kind.is_empty() || object["kind"] == *kind);
    of_kind
        .flat_map(|(_, fields)| *fields)
        .copied()
        .find(|field| mentions(code, field) && !has_field(object, field))
}

/// A time that a real cluster wrote into `object`, if `code` names it and reads the clock.
fn timestamp_compared_with_clock(code: &str, object: &Value) -> Option<&'static str> {
    if !is_from_real_cluster(object) || !CLOCK_CALLS.iter().any(|call| code.contains(call)) {
        return None;
    }
    TIMESTAMP_FIELDS
        .into_iter()
        .find(|field| mentions(code, field) && has_field(object, field))
}

/// The container statuses of a simulated pod. Any other object has none.
fn simulated_container_statuses(object: &mut Value) -> &mut [Value] {
    if object["kind"] != "Pod" || is_from_real_cluster(object) {
        return &mut [];
    }
    items_at(object, "/status/containerStatuses")
}

fn items_at<'a>(object: &'a mut Value, pointer: &str) -> &'a mut [Value] {
    match object.pointer_mut(pointer) {
        Some(Value::Array(items)) => items,
        _ => &mut [],
    }
}

fn is_crash_looping(container: &Value) -> bool {
    container["state"]["waiting"]["reason"] == "CrashLoopBackOff"
}

/// A simulated container that crashes counts one restart for ever. This gives it as many as it would
/// reach in time, and returns whether the object has such a container.
pub(crate) fn simulate_many_restarts(object: &mut Value) -> bool {
    let mut has_crashing_container = false;
    for container in simulated_container_statuses(object) {
        if is_crash_looping(container) {
            container["restartCount"] = MANY_RESTARTS.into();
            has_crashing_container = true;
        }
    }
    has_crashing_container
}

fn has_field(value: &Value, field: &str) -> bool {
    match value {
        Value::Object(entries) => entries
            .iter()
            .any(|(key, entry)| key == field || has_field(entry, field)),
        Value::Array(items) => items.iter().any(|item| has_field(item, field)),
        _ => false,
    }
}

/// Adds the defaults that scripts and templates commonly rely on.
pub(crate) fn add_defaults(object: &mut Value) {
    if object["kind"] == "Service" || object["kind"] == "Ingress" {
        set_default(object, "status", json!({"loadBalancer": {}}));
    }
    if object["kind"] == "Namespace" {
        let label = json!({"metadata": {"labels": {"kubernetes.io/metadata.name": object["metadata"]["name"]}}});
        json_patch::merge(object, &label);
    }
    for container in simulated_container_statuses(object) {
        let last = if is_crash_looping(container) {
            json!({"terminated": {"reason": "Error", "exitCode": 1}})
        } else {
            json!({})
        };
        set_default(container, "lastState", last);
    }
    if object["kind"] == "Service"
        && let Some(spec) = object.get_mut("spec")
    {
        set_default(spec, "type", "ClusterIP".into());
        for port in items_at(spec, "/ports") {
            let number = port["port"].clone();
            set_default(port, "protocol", "TCP".into());
            set_default(port, "targetPort", number);
        }
    }
}

fn set_default(parent: &mut Value, field: &str, value: Value) {
    if let Some(fields) = parent.as_object_mut() {
        fields.entry(field).or_insert(value);
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::age("return os.time() - parse(obj.metadata.creationTimestamp) > 60", true)]
    #[case::only_the_clock("return os.time() > 0", false)]
    #[case::only_the_timestamp("return obj.metadata.creationTimestamp ~= nil", false)]
    fn the_age_of_a_real_object_is_unknown(#[case] code: &str, #[case] is_unknown: bool) {
        let metadata = json!({"uid": "u", "resourceVersion": "7", "creationTimestamp": "2026-06-01T00:00:00Z"});
        let object = json!({"kind": "Pod", "metadata": metadata});
        assert_eq!(
            unsimulated_input("a script", "Pod", code, &object).is_some(),
            is_unknown
        );
    }
}
