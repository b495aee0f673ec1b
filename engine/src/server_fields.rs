//! The fields that an API server, a kubelet or a cloud adds to an object, and that a simulated one lacks.

use std::fmt::Display;

use fleet_twin_model::event::{Unknown, UnknownKind};
use serde_json::{Value, json};

/// By kind; an empty one stands for all. Every real object of that kind has, or soon gets, these fields.
const ADDED: [(&str, &[&str]); 5] = [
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

const TIMES: [&str; 6] = [
    "creationTimestamp",
    "startTime",
    "startedAt",
    "completionTime",
    "lastTransitionTime",
    "lastUpdateTime",
];
const CLOCKS: [&str; 4] = ["os.time()", "os.date(", ".now(", ".ago("];

/// More restarts than any script tolerates.
const MANY_RESTARTS: u32 = 1_000_000;

fn is_real(object: &Value) -> bool {
    ["uid", "resourceVersion"]
        .iter()
        .all(|field| !object["metadata"][field].is_null())
}

fn names(code: &str, field: &str) -> bool {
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
    let field = time_held_against_clock(code, object)?;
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
    let is_simulated = !is_real(object);
    let of_kind = ADDED
        .iter()
        .filter(|(kind, _)| is_simulated && (kind.is_empty() || object["kind"] == *kind));
    of_kind
        .flat_map(|(_, fields)| *fields)
        .copied()
        .find(|field| names(code, field) && !has_field(object, field))
}

/// A time that a real cluster wrote into `object`, if `code` names it and reads the clock.
fn time_held_against_clock(code: &str, object: &Value) -> Option<&'static str> {
    let reads_clock = is_real(object) && CLOCKS.iter().any(|clock| code.contains(clock));
    TIMES
        .into_iter()
        .find(|field| reads_clock && names(code, field) && has_field(object, field))
}

fn container_statuses(object: &mut Value) -> impl Iterator<Item = &mut Value> {
    let is_simulated_pod = object["kind"] == "Pod" && !is_real(object);
    let statuses = object
        .pointer_mut("/status/containerStatuses")
        .filter(|_| is_simulated_pod);
    statuses.and_then(Value::as_array_mut).into_iter().flatten()
}

fn crashes(container: &Value) -> bool {
    container["state"]["waiting"]["reason"] == "CrashLoopBackOff"
}

/// A simulated container that crashes counts one restart for ever. Returns whether the object has one.
pub(crate) fn simulate_many_restarts(object: &mut Value) -> bool {
    let crashing = container_statuses(object).filter(|container| crashes(container));
    crashing
        .map(|container| container["restartCount"] = MANY_RESTARTS.into())
        .count()
        > 0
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
    let default = |parent: &mut Value, field: &str, value: Value| {
        if let Some(fields) = parent.as_object_mut() {
            fields.entry(field).or_insert(value);
        }
    };
    if object["kind"] == "Service" || object["kind"] == "Ingress" {
        default(object, "status", json!({"loadBalancer": {}}));
    }
    if object["kind"] == "Namespace" {
        let label = json!({"metadata": {"labels": {"kubernetes.io/metadata.name": object["metadata"]["name"]}}});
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
        for port in spec
            .get_mut("ports")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
        {
            let number = port["port"].clone();
            default(port, "protocol", "TCP".into());
            default(port, "targetPort", number);
        }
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
