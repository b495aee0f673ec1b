//! Strategic merge of one value into another.
//!
//! The whole object is visited, not only what the patch mentions, because kustomize drops repeated
//! items from every merged list that it passes.

mod list;

use serde_json::{Map, Value};

use crate::Error;
use crate::object::spelling;
use crate::schema::{Field, Kind, Shape};

pub const DIRECTIVE_KEY: &str = "$patch";

/// What a `$patch` entry asks for.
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

/// Where a value is, for choosing merge keys and for errors.
#[derive(Clone, Copy, Default)]
pub struct Place<'a> {
    pub field: Option<&'static Field>,
    parent: Option<(&'a Place<'a>, &'a str)>,
}

impl Place<'_> {
    pub fn blame(&self, error: Error) -> Error {
        let steps = std::iter::successors(self.parent, |(place, _)| place.parent);
        let mut keys: Vec<_> = steps.map(|(_, key)| key).collect();
        keys.reverse();
        if keys.is_empty() {
            error
        } else {
            error.about(keys.join("."))
        }
    }
}

/// The value that results from patching `current`; none if it is deleted.
pub fn merge(
    current: Option<Value>,
    patch: Option<&Value>,
    place: Place,
) -> Result<Option<Value>, Error> {
    let merges_items = place.field.is_some_and(|field| field.keys.is_some());
    match (current, patch) {
        (_, Some(Value::Null)) => Ok(None),
        (Some(Value::Null), Some(_)) => merge(None, patch, place),
        (Some(current), Some(patch)) if form(&current) != form(patch) => {
            let message = format!(
                "the patch has {} where the object has {}",
                form(patch),
                form(&current)
            );
            Err(place.blame(Error::new(message)))
        }
        (Some(Value::Object(fields)), _) => merge_map(fields, patch, place),
        (None, Some(Value::Object(_))) => merge_map(Map::new(), patch, place),
        (Some(Value::Array(items)), _) if merges_items => list::merge(Some(items), patch, place),
        (None, Some(Value::Array(_))) if merges_items => list::merge(None, patch, place),
        // Kustomize keeps the quotes of the scalar that it overwrites.
        (Some(Value::String(old)), Some(new)) if !new.is_string() && needs_quotes(&old) => {
            Ok(Some(spelling(new).into()))
        }
        (current, patch) => Ok(patch.cloned().or(current)),
    }
}

fn merge_map(
    mut fields: Map<String, Value>,
    patch: Option<&Value>,
    place: Place,
) -> Result<Option<Value>, Error> {
    let changes = patch.and_then(Value::as_object);
    let shape = place
        .field
        .and_then(Field::shape)
        .or_else(|| own_shape(&fields))
        .or_else(|| own_shape(changes?));
    match Directive::of(patch).map_err(|error| place.blame(error))? {
        Directive::Delete => return Ok(None),
        Directive::Replace => fields.clear(),
        Directive::Merge => {}
    }
    let added = changes.into_iter().flat_map(Map::keys);
    let added = added.filter(|key| *key != DIRECTIVE_KEY && !fields.contains_key(*key));
    let added: Vec<_> = added.map(|key| (key.clone(), None)).collect();

    let mut merged = Map::new();
    for (key, current) in fields
        .into_iter()
        .map(|(key, value)| (key, Some(value)))
        .chain(added)
    {
        let inner = Place {
            field: shape.and_then(|shape| shape.get(&key)),
            parent: Some((&place, &key)),
        };
        if let Some(value) = merge(
            current,
            changes.and_then(|changes| changes.get(&key)),
            inner,
        )? {
            merged.insert(key, value);
        }
    }
    Ok(Some(Value::Object(merged)))
}

/// A built-in object merges by its keys even when it is embedded in a custom resource.
fn own_shape(fields: &Map<String, Value>) -> Option<&'static Shape> {
    Kind::find(
        fields.get("apiVersion")?.as_str()?,
        fields.get("kind")?.as_str()?,
    )?
    .shape()
}

fn form(value: &Value) -> &'static str {
    match value {
        Value::Object(_) => "a map",
        Value::Array(_) => "a list",
        _ => "a scalar",
    }
}

fn needs_quotes(text: &str) -> bool {
    !fleet_twin_yaml::parse(text).is_ok_and(|read| read == text)
}
