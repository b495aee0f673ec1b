//! Sveltos's functions on `MgmtResources`, from `template_instantiation.go`.
//!
//! They change the resource itself, so the rest of the render sees the change. An unknown identifier
//! or an impossible path gives an empty result, not an error.

use super::Param::{Any, Map as Dict, Str};
use super::call::as_map;
use super::dicts::deep_copy;
use super::{Call, Function, fixed};
use crate::encode::yaml;
use crate::error::{Fault, Outcome};
use crate::value::{IntType, ListType, Map, MapType, Value};

pub(super) const TABLE: &[Function] = &[
    fixed(&["getResource"], &[Str], get_resource),
    fixed(&["copy"], &[Str], |c| as_yaml(c, resource(c)?)),
    fixed(&["getField"], &[Str, Str], get_field),
    fixed(&["removeField"], &[Str, Str], remove_field),
    fixed(&["setField"], &[Str, Str, Any], set_field),
    CHAIN_REMOVE,
    CHAIN_SET,
];

/// The same functions in an EventTrigger, from event-manager's `template_helper.go`.
pub(super) const ON_OBJECTS: &[Function] = &[
    fixed(&["getResource"], &[Dict], get_resource),
    fixed(&["copy"], &[Dict], |c| as_yaml(c, resource(c)?)),
    fixed(&["getField"], &[Dict, Str], get_field),
    fixed(&["removeField"], &[Dict, Str], remove_field),
    fixed(&["setField"], &[Dict, Str, Any], set_field),
    CHAIN_REMOVE,
    CHAIN_SET,
];

const CHAIN_REMOVE: Function = fixed(&["chainRemoveField"], &[Dict, Str], |c| {
    remove(c.map(0)?, c.text(1)?);
    Ok(c.args[0])
});

const CHAIN_SET: Function = fixed(&["chainSetField"], &[Dict, Str, Any], |c| {
    Ok(Value::Map(
        set(c, c.map(0)?)?.unwrap_or_else(|| c.heap.nil_map(MapType::Any)),
    ))
});

fn get_resource<'a>(c: &Call<'a, '_>) -> Outcome<Value<'a>> {
    Ok(Value::Map(
        resource(c)?.map_or_else(|| c.heap.nil_map(MapType::Any), cleaned),
    ))
}

fn get_field<'a>(c: &Call<'a, '_>) -> Outcome<Value<'a>> {
    let path = c.text(1)?;
    resource(c)?
        .and_then(|map| get(map, path))
        .map_or(Ok(Value::Str("")), |found| copy_json(c, found))
}

fn remove_field<'a>(c: &Call<'a, '_>) -> Outcome<Value<'a>> {
    let path = c.text(1)?;
    as_yaml(c, resource(c)?.inspect(|map| remove(map, path)))
}

fn set_field<'a>(c: &Call<'a, '_>) -> Outcome<Value<'a>> {
    as_yaml(c, resource(c)?.map_or(Ok(None), |map| set(c, map))?)
}

/// The first argument, or the resource that it identifies.
fn resource<'a>(c: &Call<'a, '_>) -> Outcome<Option<&'a Map<'a>>> {
    if let Value::Map(object) = c.args[0] {
        return Ok(Some(object));
    }
    let identifier = c.text(0)?;
    Ok(c.heap
        .resources
        .get()
        .and_then(|all| as_map(all.get(identifier)?).ok()))
}

fn cleaned<'a>(resource: &'a Map<'a>) -> &'a Map<'a> {
    for path in [
        "metadata.managedFields",
        "metadata.resourceVersion",
        "metadata.uid",
    ] {
        remove(resource, path);
    }
    resource
}

fn as_yaml<'a>(c: &Call<'a, '_>, resource: Option<&'a Map<'a>>) -> Outcome<Value<'a>> {
    resource.map_or(Ok(Value::Str("")), |map| {
        c.heap
            .string(yaml::write(Value::Map(cleaned(map)), &c.heap.budget)?)
    })
}

fn get<'a>(map: &'a Map<'a>, path: &str) -> Option<Value<'a>> {
    path.split('.')
        .try_fold(Value::Map(map), |value, key| as_map(value).ok()?.get(key))
}

fn remove<'a>(map: &'a Map<'a>, path: &str) {
    let (parent, key) = path
        .rsplit_once('.')
        .map_or((Some(Value::Map(map)), path), |(parent, key)| {
            (get(map, parent), key)
        });
    if let Some(Ok(parent)) = parent.map(as_map) {
        parent.remove(key);
    }
}

/// Sets argument 2 at the path in argument 1; nothing if the path runs into something that is not a map.
fn set<'a>(c: &Call<'a, '_>, root: &'a Map<'a>) -> Outcome<Option<&'a Map<'a>>> {
    let value = copy_json(c, c.args[2])?;
    let mut keys = c.text(1)?.split('.');
    let last = keys.next_back().unwrap_or_default();
    let mut parent = root;
    for key in keys {
        if parent.get(key).is_none() {
            parent.set(key, Value::Map(c.heap.map(MapType::Any, [])?))?;
        }
        let Some(Ok(inner)) = parent.get(key).map(as_map) else {
            return Ok(None);
        };
        parent = inner;
    }
    parent.set(last, value).map(|()| Some(root))
}

/// Kubernetes copies only the types that decoded JSON has: a plain `3` must be written `(int64 3)`.
fn copy_json<'a>(c: &Call<'a, '_>, value: Value<'a>) -> Outcome<Value<'a>> {
    let check = |value: Value<'a>| match value {
        Value::Null | Value::Bool(_) | Value::Int(_, IntType::Int64) | Value::Float(_) => Ok(()),
        Value::Str(_) | Value::Binary(_) => Ok(()),
        Value::Map(map) if map.of == MapType::Any => Ok(()),
        Value::List(list) if list.of == ListType::Any => Ok(()),
        other => Err(Fault::exec(format!(
            "cannot deep copy {}",
            other.type_name()
        ))),
    };
    deep_copy(value, c.heap, &check, 0)
}
