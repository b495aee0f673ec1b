//! Sveltos's functions on `MgmtResources`, from `template_instantiation.go`.
//!
//! They change the resource itself, so the rest of the render sees the change. An unknown identifier
//! or an impossible path gives an empty result, not an error.

use super::Param::{Any, Map as Dict, Str};
use super::call::as_map;
use super::dicts::deep_copy;
use super::{Call, Function, fixed};
use crate::encode::yaml;
use crate::error::{Failure, Result};
use crate::value::{IntType, ListType, Map, MapType, Value};

pub(super) const TABLE: &[Function] = &[
    fixed(&["getResource"], &[Str], get_resource),
    fixed(&["copy"], &[Str], |call| as_yaml(call, resource(call)?)),
    fixed(&["getField"], &[Str, Str], get_field),
    fixed(&["removeField"], &[Str, Str], remove_field),
    fixed(&["setField"], &[Str, Str, Any], set_field),
    CHAIN_REMOVE,
    CHAIN_SET,
];

/// The same functions in an EventTrigger, from event-manager's `template_helper.go`.
pub(super) const ON_OBJECTS: &[Function] = &[
    fixed(&["getResource"], &[Dict], get_resource),
    fixed(&["copy"], &[Dict], |call| as_yaml(call, resource(call)?)),
    fixed(&["getField"], &[Dict, Str], get_field),
    fixed(&["removeField"], &[Dict, Str], remove_field),
    fixed(&["setField"], &[Dict, Str, Any], set_field),
    CHAIN_REMOVE,
    CHAIN_SET,
];

const CHAIN_REMOVE: Function = fixed(&["chainRemoveField"], &[Dict, Str], |call| {
    remove(call.map(0)?, call.text(1)?);
    Ok(call.args[0])
});

const CHAIN_SET: Function = fixed(&["chainSetField"], &[Dict, Str, Any], |call| {
    Ok(Value::Map(
        set(call, call.map(0)?)?.unwrap_or_else(|| call.heap.nil_map(MapType::Any)),
    ))
});

fn get_resource<'a>(call: &Call<'a, '_>) -> Result<Value<'a>> {
    Ok(Value::Map(resource(call)?.map_or_else(
        || call.heap.nil_map(MapType::Any),
        strip_server_metadata,
    )))
}

fn get_field<'a>(call: &Call<'a, '_>) -> Result<Value<'a>> {
    let path = call.text(1)?;
    resource(call)?
        .and_then(|map| get(map, path))
        .map_or(Ok(Value::Str("")), |found| copy_json(call, found))
}

fn remove_field<'a>(call: &Call<'a, '_>) -> Result<Value<'a>> {
    let path = call.text(1)?;
    let resource = resource(call)?;
    if let Some(map) = resource {
        remove(map, path);
    }
    as_yaml(call, resource)
}

fn set_field<'a>(call: &Call<'a, '_>) -> Result<Value<'a>> {
    as_yaml(
        call,
        resource(call)?.map_or(Ok(None), |map| set(call, map))?,
    )
}

/// Returns the first argument if it is an object, or else the resource that it identifies.
fn resource<'a>(call: &Call<'a, '_>) -> Result<Option<&'a Map<'a>>> {
    if let Value::Map(object) = call.args[0] {
        return Ok(Some(object));
    }
    let identifier = call.text(0)?;
    Ok(call
        .heap
        .resources
        .get()
        .and_then(|all| as_map(all.get(identifier)?).ok()))
}

/// Removes the metadata that the API server manages from the resource itself.
fn strip_server_metadata<'a>(resource: &'a Map<'a>) -> &'a Map<'a> {
    for path in [
        "metadata.managedFields",
        "metadata.resourceVersion",
        "metadata.uid",
    ] {
        remove(resource, path);
    }
    resource
}

fn as_yaml<'a>(call: &Call<'a, '_>, resource: Option<&'a Map<'a>>) -> Result<Value<'a>> {
    let Some(map) = resource else {
        return Ok(Value::Str(""));
    };
    let text = yaml::write(Value::Map(strip_server_metadata(map)), &call.heap.budget)?;
    call.heap.string(text)
}

fn get<'a>(map: &'a Map<'a>, path: &str) -> Option<Value<'a>> {
    path.split('.')
        .try_fold(Value::Map(map), |value, key| as_map(value).ok()?.get(key))
}

fn remove<'a>(map: &'a Map<'a>, path: &str) {
    let (parent, key) = match path.rsplit_once('.') {
        Some((parent, key)) => (get(map, parent), key),
        None => (Some(Value::Map(map)), path),
    };
    if let Some(Ok(parent)) = parent.map(as_map) {
        parent.remove(key);
    }
}

/// Sets argument 2 at the path in argument 1. Returns `None` if the path runs into something that
/// is not a map.
fn set<'a>(call: &Call<'a, '_>, root: &'a Map<'a>) -> Result<Option<&'a Map<'a>>> {
    let value = copy_json(call, call.args[2])?;
    let mut keys = call.text(1)?.split('.');
    let last = keys.next_back().unwrap_or_default();
    let mut parent = root;
    for key in keys {
        if parent.get(key).is_none() {
            parent.set(key, Value::Map(call.heap.map(MapType::Any, [])?))?;
        }
        let Some(Ok(inner)) = parent.get(key).map(as_map) else {
            return Ok(None);
        };
        parent = inner;
    }
    parent.set(last, value)?;
    Ok(Some(root))
}

/// Kubernetes copies only the types that decoded JSON has: a plain `3` must be written `(int64 3)`.
fn copy_json<'a>(call: &Call<'a, '_>, value: Value<'a>) -> Result<Value<'a>> {
    let check = |value: Value<'a>| match value {
        Value::Null | Value::Bool(_) | Value::Int(_, IntType::Int64) | Value::Float(_) => Ok(()),
        Value::Str(_) | Value::Binary(_) => Ok(()),
        Value::Map(map) if map.go_type == MapType::Any => Ok(()),
        Value::List(list) if list.go_type == ListType::Any => Ok(()),
        other => Err(Failure::exec(format!(
            "cannot deep copy {}",
            other.type_name()
        ))),
    };
    deep_copy(value, call.heap, &check, 0)
}
