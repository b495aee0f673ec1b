//! Strategic merge of one value into another.
//!
//! The whole object is visited, not only what the patch mentions, because kustomize drops repeated
//! items from every merged list that it passes.

mod list;

use serde_json::{Map, Value};

use crate::Error;
use crate::object::scalar_text;
use crate::schema::{Definition, Field, Kind};

pub const DIRECTIVE_KEY: &str = "$patch";

/// The value of a `$patch` entry.
#[derive(Clone, Copy, PartialEq)]
pub enum Directive {
    Merge,
    Replace,
    Delete,
}

impl Directive {
    pub fn of(patch: Option<&Value>) -> Result<Self, Error> {
        match patch
            .and_then(|patch| patch.get(DIRECTIVE_KEY))
            .map(Value::as_str)
        {
            None | Some(Some("merge")) => Ok(Self::Merge),
            Some(Some("replace")) => Ok(Self::Replace),
            Some(Some("delete")) => Ok(Self::Delete),
            Some(_) => Err(Error::new("`$patch` must be merge, replace or delete")),
        }
    }
}

/// The path of a value within its object. It chooses the merge keys, and errors name it.
#[derive(Clone, Copy, Default)]
pub struct FieldPath<'a> {
    pub field: Option<&'static Field>,
    parent: Option<(&'a FieldPath<'a>, &'a str)>,
}

impl FieldPath<'_> {
    /// Puts this path in front of the error's message.
    pub fn annotate(&self, error: Error) -> Error {
        let steps = std::iter::successors(self.parent, |(path, _)| path.parent);
        let mut keys: Vec<_> = steps.map(|(_, key)| key).collect();
        keys.reverse();
        if keys.is_empty() {
            error
        } else {
            error.about(keys.join("."))
        }
    }
}

/// Returns the value that results from patching `current`, or `None` if the patch deletes it.
pub fn merge(
    current: Option<Value>,
    patch: Option<&Value>,
    path: FieldPath,
) -> Result<Option<Value>, Error> {
    let merges_items = path.field.is_some_and(|field| field.keys.is_some());
    match (current, patch) {
        (_, Some(Value::Null)) => Ok(None),
        (Some(Value::Null), Some(_)) => merge(None, patch, path),
        (Some(current), Some(patch)) if describe_type(&current) != describe_type(patch) => {
            let message = format!(
                "the patch has {} where the object has {}",
                describe_type(patch),
                describe_type(&current)
            );
            Err(path.annotate(Error::new(message)))
        }
        (Some(Value::Object(fields)), _) => merge_map(fields, patch, path),
        (None, Some(Value::Object(_))) => merge_map(Map::new(), patch, path),
        (Some(Value::Array(items)), _) if merges_items => list::merge(Some(items), patch, path),
        (None, Some(Value::Array(_))) if merges_items => list::merge(None, patch, path),
        // Kustomize keeps the quotes of the scalar that it overwrites.
        (Some(Value::String(old)), Some(new)) if !new.is_string() && needs_quotes(&old) => {
            Ok(Some(scalar_text(new).into()))
        }
        (current, patch) => Ok(patch.cloned().or(current)),
    }
}

fn merge_map(
    mut fields: Map<String, Value>,
    patch: Option<&Value>,
    path: FieldPath,
) -> Result<Option<Value>, Error> {
    let changes = patch.and_then(Value::as_object);
    let definition = path
        .field
        .and_then(Field::definition)
        .or_else(|| builtin_definition(&fields))
        .or_else(|| builtin_definition(changes?));
    match Directive::of(patch).map_err(|error| path.annotate(error))? {
        Directive::Delete => return Ok(None),
        Directive::Replace => fields.clear(),
        Directive::Merge => {}
    }
    let added = changes.into_iter().flat_map(Map::keys);
    let added = added.filter(|key| *key != DIRECTIVE_KEY && !fields.contains_key(*key));
    let added: Vec<_> = added.map(|key| (key.clone(), None)).collect();

    let mut merged = Map::new();
    let existing = fields.into_iter().map(|(key, value)| (key, Some(value)));
    for (key, current) in existing.chain(added) {
        let inner = FieldPath {
            field: definition.and_then(|definition| definition.get(&key)),
            parent: Some((&path, &key)),
        };
        let change = changes.and_then(|changes| changes.get(&key));
        if let Some(value) = merge(current, change, inner)? {
            merged.insert(key, value);
        }
    }
    Ok(Some(Value::Object(merged)))
}

/// A built-in object merges by its keys even when it is embedded in a custom resource.
fn builtin_definition(fields: &Map<String, Value>) -> Option<&'static Definition> {
    let api_version = fields.get("apiVersion")?.as_str()?;
    let kind = fields.get("kind")?.as_str()?;
    Kind::find(api_version, kind)?.definition()
}

fn describe_type(value: &Value) -> &'static str {
    match value {
        Value::Object(_) => "a map",
        Value::Array(_) => "a list",
        _ => "a scalar",
    }
}

fn needs_quotes(text: &str) -> bool {
    !fleet_twin_yaml::parse(text).is_ok_and(|read| read == text)
}
