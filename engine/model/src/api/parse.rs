//! Parsing JSON into typed objects, with errors and warnings that name the line.

use std::borrow::Cow;

use fleet_twin_yaml::Origin;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use serde_path_to_error::Segment;

use crate::{Diagnostic, DiagnosticKind};

/// Reads `value`, which stands at `origin` and is called `field`. A null means "not set", as in
/// Kubernetes. Fields that `T` lacks are added to `warnings`.
pub(crate) fn parse_at<T: DeserializeOwned + serde::Serialize>(
    value: &Value,
    origin: &Origin,
    field: &str,
    warnings: &mut Vec<Diagnostic>,
) -> Result<T, Diagnostic> {
    let value = without_nulls(value);
    let mut unknown = Vec::new();
    // Tracking the path of an error costs more than parsing a second time when there is one.
    let parsed: T = serde_ignored::deserialize(&*value, |path| unknown.push(steps(&path)))
        .or_else(|_| serde_path_to_error::deserialize(&*value))
        .map_err(|error| parse_error(&error, origin, field))?;
    if !unknown.is_empty() || holds_a_list(&value) {
        let known = serde_json::to_value(&parsed).unwrap_or_default();
        if let Some(path) = list_for_mapping(&value, &known) {
            let (origin, name) = locate(&path, origin, field);
            let problem = Diagnostic::at(
                &origin,
                format!("{name}: a list is given, and a mapping is expected"),
            );
            return Err(problem.help("remove the dash or the square brackets"));
        }
        warnings.extend(
            unknown
                .iter()
                .map(|path| unknown_field(path, origin, field, &known)),
        );
    }
    Ok(parsed)
}

fn parse_error(
    error: &serde_path_to_error::Error<serde_json::Error>,
    origin: &Origin,
    field: &str,
) -> Diagnostic {
    let origin = error
        .path()
        .iter()
        .fold(origin.clone(), |origin, segment| match segment {
            Segment::Seq { index } => origin.index(*index),
            Segment::Map { key } => origin.key(key),
            Segment::Enum { .. } | Segment::Unknown => origin,
        });
    let path = error.path().to_string();
    let path = if path == "." {
        field.to_owned()
    } else {
        format!("{field}.{path}")
    };
    Diagnostic::at(&origin, format!("{path}: {}", error.inner())).reword_serde_error()
}

/// Drops the null entries of `value`, and turns null itself into an empty mapping. It copies only if it has to.
fn without_nulls(value: &Value) -> Cow<'_, Value> {
    match value {
        Value::Null => Cow::Owned(Map::new().into()),
        _ if holds_a_null(value) => {
            let mut value = value.clone();
            retain(&mut value, &|entry| !entry.is_null());
            Cow::Owned(value)
        }
        _ => Cow::Borrowed(value),
    }
}

fn holds_a_null(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(holds_a_null),
        Value::Object(entries) => entries.values().any(holds_a_null),
        _ => value.is_null(),
    }
}

/// Drops the nulls, falses and empty strings, lists and mappings that Go's `omitempty` leaves out.
pub fn without_empty(mut value: Value) -> Value {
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
        Value::Array(items) => {
            for item in items {
                retain(item, keep);
            }
        }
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
        Path::Some { parent }
        | Path::NewtypeStruct { parent }
        | Path::NewtypeVariant { parent } => (parent, None),
    };
    steps(parent).into_iter().chain(step).collect()
}

fn holds_a_list(value: &Value) -> bool {
    value.is_array()
        || value
            .as_object()
            .is_some_and(|entries| entries.values().any(holds_a_list))
}

/// Finds a list in place of a mapping. serde fills a struct from a list, but an API server refuses it.
fn list_for_mapping(given: &Value, known: &Value) -> Option<Vec<Step>> {
    let (step, rest) = match given {
        Value::Array(_) if known.is_object() => return Some(Vec::new()),
        Value::Array(items) => items.iter().enumerate().find_map(|(index, item)| {
            list_for_mapping(item, &known[index]).map(|rest| (Step::Index(index), rest))
        })?,
        Value::Object(entries) => entries.iter().find_map(|(key, entry)| {
            list_for_mapping(entry, &known[key]).map(|rest| (Step::Key(key.clone()), rest))
        })?,
        _ => return None,
    };
    Some([step].into_iter().chain(rest).collect())
}

/// The position and the dotted name of the value at `path` below `field`.
fn locate(path: &[Step], origin: &Origin, field: &str) -> (Origin, String) {
    path.iter().fold(
        (origin.clone(), field.to_owned()),
        |(origin, name), step| match step {
            Step::Key(key) => (origin.key(key), format!("{name}.{key}")),
            Step::Index(index) => (origin.index(*index), format!("{name}[{index}]")),
        },
    )
}

fn unknown_field(path: &[Step], origin: &Origin, field: &str, known: &Value) -> Diagnostic {
    let (origin, name) = locate(path, origin, field);
    let problem = Diagnostic::at(
        &origin,
        format!("unknown field {name}, which Sveltos ignores"),
    )
    .about(DiagnosticKind::UnknownField);
    let Some((Step::Key(given), parents)) = path.split_last() else {
        return problem;
    };
    let siblings = parents.iter().fold(known, |here, step| match step {
        Step::Key(key) => &here[key],
        Step::Index(index) => &here[index],
    });
    problem.suggest(
        given,
        siblings
            .as_object()
            .into_iter()
            .flat_map(Map::keys)
            .map(String::as_str),
    )
}
