//! The first place at which two objects, or two sets of values, differ.

use std::collections::BTreeSet;

use fleet_twin_model::api::{MASK, Manifest};
use serde_json::{Value, json};

/// What an API server or a controller picks anew in each cluster.
const ASSIGNED: [&str; 6] = [
    "clusterIP",
    "clusterIPs",
    "nodePort",
    "healthCheckNodePort",
    "volumeName",
    "deployment.kubernetes.io/revision",
];

#[derive(Clone, Copy)]
struct Sides<'a> {
    /// Whether each was read from an API server, which adds defaults and drops empty fields.
    is_stored: [bool; 2],
    /// The names of the two clusters, which templates may have put into the content.
    names: Option<[&'a str; 2]>,
}

pub(super) fn of_values(values: [&Value; 2], names: Option<[&str; 2]>) -> Option<[String; 2]> {
    Sides {
        is_stored: [false; 2],
        names,
    }
    .difference("", values)
}

pub(super) fn of_objects(objects: [&Manifest; 2], names: Option<[&str; 2]>) -> Option<[String; 2]> {
    let is_stored = objects.map(|object| object.body()["metadata"]["uid"].is_string());
    let [first, second] = objects.map(|object| {
        let theirs = |field: &str| -> Value {
            let entries = object.body()["metadata"][field]
                .as_object()
                .into_iter()
                .flatten();
            entries
                .filter(|(key, _)| !key.starts_with("projectsveltos.io/"))
                .map(|(k, v)| (k, v.clone()))
                .collect()
        };
        let mut body = object.body().clone();
        body["metadata"] =
            json!({"labels": theirs("labels"), "annotations": theirs("annotations")});
        (body["status"], body["apiVersion"]) = (Value::Null, Value::Null);
        body
    });
    Sides { is_stored, names }.difference("", [&first, &second])
}

fn is_masked(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.contains(MASK))
}

impl Sides<'_> {
    fn difference(self, path: &str, values: [&Value; 2]) -> Option<[String; 2]> {
        match values {
            [a, b] if a == b || is_masked(a) || is_masked(b) => None,
            [Value::Object(a), Value::Object(b)] => {
                // Nothing is defaulted inside a ConfigMap's or a Secret's data.
                let sides = if path == "data" {
                    Self {
                        is_stored: [false; 2],
                        ..self
                    }
                } else {
                    self
                };
                let keys: BTreeSet<&String> = a.keys().chain(b.keys()).collect();
                let mut keys = keys.into_iter().filter(|key| {
                    sides.is_stored != [true; 2] || !ASSIGNED.contains(&key.as_str())
                });
                // A key that only one side has may be among the masked keys of the other.
                let has_masked_keys = a.contains_key(MASK) || b.contains_key(MASK);
                keys.find_map(|key| {
                    if has_masked_keys
                        && (key.starts_with(MASK) || !a.contains_key(key) || !b.contains_key(key))
                    {
                        return None;
                    }
                    let inner = if path.is_empty() {
                        key.clone()
                    } else {
                        format!("{path}.{key}")
                    };
                    sides.difference(&inner, values.map(|value| &value[key]))
                })
            }
            [Value::Array(a), Value::Array(b)] if a.len() == b.len() => {
                let mut pairs = a.iter().zip(b).enumerate();
                pairs.find_map(|(index, (a, b))| {
                    self.difference(&format!("{path}[{index}]"), [a, b])
                })
            }
            [Value::String(a), Value::String(b)]
                if self
                    .names
                    .is_some_and(|[ours, theirs]| a.replace(ours, theirs) == *b) =>
            {
                None
            }
            _ if self.is_the_servers_doing(values) => None,
            _ => Some(values.map(|value| match value {
                Value::Null => format!("{path} is not set"),
                value => format!("{path} is {value}"),
            })),
        }
    }

    fn is_the_servers_doing(self, [a, b]: [&Value; 2]) -> bool {
        let (stored, written) = match self.is_stored {
            [true, false] => (a, b),
            [false, true] => (b, a),
            _ => return false,
        };
        let is_empty = [json!(false), json!(0), json!(""), json!([]), json!({})].contains(written);
        // Quantities are stored as text.
        written.is_null()
            || (stored.is_null() && is_empty)
            || (written.is_number() && stored.as_str() == Some(&written.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use fleet_twin_yaml::Origin;
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::defaulted(json!({"spec": {"a": 1}}), json!({"spec": {"a": 1, "b": 2}}), None)]
    #[case::dropped(json!({"spec": {"a": false}}), json!({"spec": {}}), None)]
    #[case::masked_key(json!({"data": {MASK: MASK}}), json!({"data": {"a": "x"}}), None)]
    #[case::masked(json!({"data": {"a": MASK}}), json!({"data": {"a": "x"}}), None)]
    #[case::changed(json!({"spec": {"a": [1]}}), json!({"spec": {"a": [2]}}), Some(["spec.a[0] is 1", "spec.a[0] is 2"]))]
    #[case::lost(json!({"spec": {"a": 1}}), json!({"spec": {}}), Some(["spec.a is 1", "spec.a is not set"]))]
    #[case::data(json!({"data": {}}), json!({"data": {"a": "x"}}), Some(["data.a is not set", "data.a is \"x\""]))]
    fn only_what_an_api_server_does_is_forgiven(
        #[case] written: Value,
        #[case] stored: Value,
        #[case] expected: Option<[&str; 2]>,
    ) {
        let object = |mut body: Value, uid: Value| {
            json_patch::merge(
                &mut body,
                &json!({"apiVersion": "v1", "kind": "Thing", "metadata": {"name": "x", "uid": uid}}),
            );
            Manifest::generated(body, Origin::generated("test"))
        };
        let found = of_objects(
            [&object(written, Value::Null), &object(stored, "1".into())],
            None,
        );
        assert_eq!(found, expected.map(|words| words.map(str::to_owned)));
    }
}
