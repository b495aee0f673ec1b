//! Compares a value with the subset of its fields that a check gives.

use fleet_twin_model::api::MASK;
use fleet_twin_model::event::{Unknown, UnknownKind};
use serde_json::{Map, Value};

use super::Finding;

/// The first place at which the actual value is not as expected.
struct Mismatch<'a> {
    path: String,
    pointer: String,
    expected: &'a Value,
}

impl<'a> Mismatch<'a> {
    /// A mismatch in the compared value itself. Callers prefix the path on the way up.
    fn here(expected: &'a Value) -> Self {
        Self {
            path: String::new(),
            pointer: String::new(),
            expected,
        }
    }
}

/// Compares `actual` with the `expected` fields. `shown` returns `actual` with its secrets masked, for the message.
pub(super) fn compare(
    expected: &Map<String, Value>,
    actual: &Value,
    shown: impl FnOnce() -> Value,
) -> Finding {
    let Some(Mismatch {
        path,
        pointer,
        expected,
    }) = mapping_mismatch(expected, actual)
    else {
        return Finding::Holds;
    };
    if is_masked_at(actual, &pointer) {
        return Finding::Unknown(masked());
    }
    let path = path.trim_start_matches('.');
    let shown = shown();
    Finding::Fails(match shown.pointer(&pointer) {
        _ if actual.pointer(&pointer).is_some() && is_masked_at(&shown, &pointer) => {
            format!("{path} is another secret value")
        }
        None | Some(Value::Null) => format!("{path} is not set"),
        Some(Value::Array(items)) if expected.is_array() => {
            format!("{path} has {} items", items.len())
        }
        Some(Value::Array(_) | Value::Object(_)) => format!("{path} is a list or a mapping"),
        Some(value) => format!("{path} is {value}, not {expected}"),
    })
}

/// Whether the value at `pointer` is masked, or may be under a masked key.
fn is_masked_at(value: &Value, pointer: &str) -> bool {
    if let Some(found) = value.pointer(pointer) {
        return found.as_str().is_some_and(|text| text.contains(MASK));
    }
    let nearest = pointer
        .rmatch_indices('/')
        .find_map(|(end, _)| value.pointer(&pointer[..end]));
    nearest.is_some_and(|parent| parent.get(MASK).is_some())
}

pub(super) fn masked() -> Unknown {
    Unknown::new(
        UnknownKind::SecretMasked,
        "the value is secret, and a trace does not hold it",
        "run the scenario itself",
    )
}

fn mapping_mismatch<'a>(expected: &'a Map<String, Value>, actual: &Value) -> Option<Mismatch<'a>> {
    expected.iter().find_map(|(key, expected)| {
        let inner = mismatch(expected, &actual[key])?;
        let token = key.replace('~', "~0").replace('/', "~1");
        Some(Mismatch {
            path: format!(".{key}{}", inner.path),
            pointer: format!("/{token}{}", inner.pointer),
            ..inner
        })
    })
}

fn mismatch<'a>(expected: &'a Value, actual: &Value) -> Option<Mismatch<'a>> {
    let holds = match (expected, actual) {
        (Value::Object(fields), Value::Object(_)) => return mapping_mismatch(fields, actual),
        (Value::Object(fields), Value::Null) if !fields.is_empty() => {
            return mapping_mismatch(fields, actual);
        }
        (Value::Array(wanted), Value::Array(items)) => {
            let by_name = !wanted.is_empty() && wanted.iter().all(|item| item["name"].is_string());
            if by_name || wanted.len() == items.len() {
                return list_mismatch(wanted, items, by_name);
            }
            false
        }
        (Value::Number(a), Value::Number(b)) => {
            a == b || (a.is_f64() != b.is_f64() && a.as_f64() == b.as_f64())
        }
        // Labels and ConfigMap data are always text, so `80` may stand for "80".
        (Value::Number(_) | Value::Bool(_), Value::String(text)) => {
            text.parse::<Value>().is_ok_and(|read| read == *expected)
        }
        _ => expected == actual,
    };
    (!holds).then(|| Mismatch::here(expected))
}

/// Pairs the items by their `name` or by position, and compares each pair.
fn list_mismatch<'a>(wanted: &'a [Value], items: &[Value], by_name: bool) -> Option<Mismatch<'a>> {
    wanted.iter().enumerate().find_map(|(index, item)| {
        let found = if by_name {
            items.iter().position(|other| other["name"] == item["name"])
        } else {
            Some(index)
        };
        let inner = match found {
            Some(found) => mismatch(item, &items[found])?,
            None => Mismatch::here(item),
        };
        let label = match item["name"].as_str() {
            Some(name) if by_name => name.to_owned(),
            _ => index.to_string(),
        };
        Some(Mismatch {
            path: format!("[{label}]{}", inner.path),
            pointer: format!("/{}{}", found.unwrap_or(items.len()), inner.pointer),
            ..inner
        })
    })
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case(json!({"a": {"b": 1}}), None)]
    #[case(json!({"a": {"port": 80, "absent": null}}), None)]
    #[case(json!({"list": [{"name": "y", "v": 2}]}), None)]
    #[case(json!({"a": {"b": 2}}), Some("a.b is 1, not 2"))]
    #[case(json!({"a": {"b": null}}), Some("a.b is 1, not null"))]
    #[case(json!({"c": {"d": 1}}), Some("c.d is not set"))]
    #[case(json!({"list": [{"name": "y", "v": 3}]}), Some("list[y].v is 2, not 3"))]
    #[case(json!({"list": [{"name": "z"}]}), Some("list[z] is not set"))]
    #[case(json!({"list": []}), Some("list has 2 items"))]
    fn the_first_difference_is_named(#[case] expected: Value, #[case] difference: Option<&str>) {
        let actual =
            json!({"a": {"b": 1, "port": "80"}, "list": [{"name": "x"}, {"name": "y", "v": 2}]});
        let finding = compare(expected.as_object().unwrap(), &actual, || actual.clone());
        assert_eq!(
            finding,
            difference.map_or(Finding::Holds, |text| Finding::Fails(text.into()))
        );
    }

    #[test]
    fn neither_side_of_a_secret_difference_is_shown() {
        let finding = compare(
            json!({"k": "guess"}).as_object().unwrap(),
            &json!({"k": "hunter2"}),
            || json!({"k": MASK}),
        );
        assert_eq!(finding, Finding::Fails("k is another secret value".into()));
    }
}
