//! Finds the first field in which two objects, or two sets of Helm values, differ.

use std::collections::BTreeSet;

use fleet_twin_model::api::{MASK, Manifest};
use serde_json::{Map, Value, json};

/// The fields whose values an API server or a controller assigns anew in each cluster.
const SERVER_ASSIGNED_FIELDS: [&str; 6] = [
    "clusterIP",
    "clusterIPs",
    "nodePort",
    "healthCheckNodePort",
    "volumeName",
    "deployment.kubernetes.io/revision",
];

/// Compares two JSON values. A difference is returned as one description for each side.
#[derive(Clone, Copy)]
struct Comparer<'a> {
    /// Whether each side was read from an API server, which adds defaults and drops empty fields.
    is_stored: [bool; 2],
    /// The names of the two clusters, which templates may have put into the content.
    cluster_names: Option<[&'a str; 2]>,
}

pub(super) fn values_difference(
    values: [&Value; 2],
    cluster_names: Option<[&str; 2]>,
) -> Option<[String; 2]> {
    Comparer {
        is_stored: [false; 2],
        cluster_names,
    }
    .difference("", values)
}

pub(super) fn object_difference(
    objects: [&Manifest; 2],
    cluster_names: Option<[&str; 2]>,
) -> Option<[String; 2]> {
    let is_stored = objects.map(|object| object.body()["metadata"]["uid"].is_string());
    let [first, second] = objects.map(comparable_body);
    Comparer {
        is_stored,
        cluster_names,
    }
    .difference("", [&first, &second])
}

/// The object without its status and its API version. Of its metadata, only the labels and annotations that are
/// not Sveltos's own remain.
fn comparable_body(object: &Manifest) -> Value {
    let user_entries = |field: &str| -> Value {
        let entries = object.body()["metadata"][field]
            .as_object()
            .into_iter()
            .flatten();
        entries
            .filter(|(key, _)| !key.starts_with("projectsveltos.io/"))
            .map(|(key, value)| (key, value.clone()))
            .collect()
    };
    let mut body = object.body().clone();
    body["metadata"] =
        json!({"labels": user_entries("labels"), "annotations": user_entries("annotations")});
    body["status"] = Value::Null;
    body["apiVersion"] = Value::Null;
    body
}

fn is_masked(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.contains(MASK))
}

impl Comparer<'_> {
    fn difference(self, path: &str, values: [&Value; 2]) -> Option<[String; 2]> {
        match values {
            [a, b] if a == b || is_masked(a) || is_masked(b) => None,
            [Value::Object(a), Value::Object(b)] => self.mapping_difference(path, a, b),
            [Value::Array(a), Value::Array(b)] if a.len() == b.len() => {
                let mut pairs = a.iter().zip(b).enumerate();
                pairs.find_map(|(index, (a, b))| {
                    self.difference(&format!("{path}[{index}]"), [a, b])
                })
            }
            [Value::String(a), Value::String(b)]
                if self.cluster_names.is_some_and(|[first_name, second_name]| {
                    a.replace(first_name, second_name) == *b
                }) =>
            {
                None
            }
            _ if self.is_api_server_change(values) => None,
            _ => Some(values.map(|value| match value {
                Value::Null => format!("{path} is not set"),
                value => format!("{path} is {value}"),
            })),
        }
    }

    fn mapping_difference(
        mut self,
        path: &str,
        a: &Map<String, Value>,
        b: &Map<String, Value>,
    ) -> Option<[String; 2]> {
        // Nothing is defaulted inside a ConfigMap's or a Secret's data.
        if path == "data" {
            self.is_stored = [false; 2];
        }
        let has_masked_keys = a.contains_key(MASK) || b.contains_key(MASK);
        let keys: BTreeSet<&String> = a.keys().chain(b.keys()).collect();
        for key in keys {
            if self.is_stored == [true; 2] && SERVER_ASSIGNED_FIELDS.contains(&key.as_str()) {
                continue;
            }
            // A key that only one side has may be among the masked keys of the other.
            let is_on_both_sides = a.contains_key(key) && b.contains_key(key);
            if has_masked_keys && (key.starts_with(MASK) || !is_on_both_sides) {
                continue;
            }
            let field_path = if path.is_empty() {
                key.clone()
            } else {
                format!("{path}.{key}")
            };
            let values = [a, b].map(|fields| fields.get(key).unwrap_or(&Value::Null));
            if let Some(difference) = self.difference(&field_path, values) {
                return Some(difference);
            }
        }
        None
    }

    /// Whether an API server could have turned the written value into the stored one.
    fn is_api_server_change(self, [a, b]: [&Value; 2]) -> bool {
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
        let found = object_difference(
            [&object(written, Value::Null), &object(stored, "1".into())],
            None,
        );
        assert_eq!(found, expected.map(|words| words.map(str::to_owned)));
    }
}
