//! From an untyped object to a typed one, with errors and warnings that name the line.

use fleet_twin_yaml::Origin;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

use crate::Problem;

/// Reads `value`, which stands at `origin` and is called `field`. A null means "not set", as in
/// Kubernetes. Fields that `T` lacks are added to `warnings`.
pub(crate) fn parse_at<T: DeserializeOwned + serde::Serialize>(
    value: &Value,
    origin: &Origin,
    field: &str,
    warnings: &mut Vec<Problem>,
) -> Result<T, Problem> {
    let mut value = if value.is_null() { Value::Object(serde_json::Map::new()) } else { value.clone() };
    retain(&mut value, &|entry| !entry.is_null());
    let mut unknown = Vec::new();
    let mut note = |path: serde_ignored::Path<'_>| unknown.push(steps(&path));
    let parsed: T = serde_path_to_error::deserialize(serde_ignored::Deserializer::new(&value, &mut note))
        .map_err(|error| {
            let origin = error.path().iter().fold(origin.clone(), |origin, segment| match segment {
                Segment::Seq { index } => origin.index(*index),
                Segment::Map { key } => origin.key(key),
                Segment::Enum { .. } | Segment::Unknown => origin,
            });
            let path = error.path().to_string();
            let path = if path == "." { field.to_owned() } else { format!("{field}.{path}") };
            Problem::at(&origin, format!("{path}: {}", error.inner())).reworded()
        })?;
    if !unknown.is_empty() {
        let known = serde_json::to_value(&parsed).unwrap_or_default();
        warnings.extend(unknown.iter().map(|path| unknown_field(path, origin, field, &known)));
    }
    Ok(parsed)
}

/// `value` without the nulls, empty lists, empty strings and falses that Go leaves out.
pub(crate) fn without_empty(mut value: Value) -> Value {
    retain(&mut value, &|entry| match entry {
        Value::Null => false,
        Value::Bool(set) => *set,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(entries) => !entries.is_empty(),
        Value::Number(_) => true,
    });
    value
}

fn retain(value: &mut Value, keep: &impl Fn(&Value) -> bool) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| retain(item, keep)),
        Value::Object(entries) => entries.retain(|_, entry| {
            retain(entry, keep);
            keep(entry)
        }),
        _ => {}
    }
}

enum Step {
    Key(String),
    Index(usize),
}

fn steps(path: &serde_ignored::Path<'_>) -> Vec<Step> {
    use serde_ignored::Path;
    let (parent, step) = match path {
        Path::Root => return Vec::new(),
        Path::Seq { parent, index } => (parent, Some(Step::Index(*index))),
        Path::Map { parent, key } => (parent, Some(Step::Key(key.clone()))),
        Path::Some { parent } | Path::NewtypeStruct { parent } | Path::NewtypeVariant { parent } => {
            (parent, None)
        }
    };
    steps(parent).into_iter().chain(step).collect()
}

fn unknown_field(path: &[Step], origin: &Origin, field: &str, known: &Value) -> Problem {
    let (mut origin, mut name, mut given) = (origin.clone(), field.to_owned(), "");
    let (mut siblings, mut here) = (known, known);
    for step in path {
        siblings = here;
        match step {
            Step::Key(key) => {
                (origin, name, here, given) = (origin.key(key), format!("{name}.{key}"), &here[key], key)
            }
            Step::Index(index) => {
                (origin, name, here) = (origin.index(*index), format!("{name}[{index}]"), &here[index])
            }
        }
    }
    let candidates = siblings.as_object().into_iter().flat_map(|entries| entries.keys().map(String::as_str));
    Problem::at(&origin, format!("unknown field {name}, which Sveltos ignores")).suggest(given, candidates)
}
