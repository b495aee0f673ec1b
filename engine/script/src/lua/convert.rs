//! Converts JSON to a script's input, and the script's result back to JSON.
//!
//! Mirrors `MapToTable` and `ToGoValue` in libsveltos's `lib/lua/methods.go`.

use fleet_twin_go::number;
use mlua::Value;
use serde_json::Value as Json;

use super::key_order::{self, Key};
use super::native_error::{NativeError, NativeResult};
use super::value::{as_number, type_name};
use super::vm::Vm;
use crate::budget::child_depth;

/// The items of a list that reach the script. Nulls are dropped either way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ArrayItems {
    All,
    /// Sveltos drops the integers and lists that are directly inside a list of a Kubernetes object.
    Lossy,
}

pub(super) fn to_lua(vm: Vm, json: &Json, arrays: ArrayItems, depth: usize) -> NativeResult<Value> {
    match json {
        Json::Null => Ok(Value::Nil),
        Json::Bool(flag) => Ok(Value::Boolean(*flag)),
        Json::Number(number) => Ok(number.as_f64().map_or(Value::Nil, Value::Number)),
        Json::String(text) => vm.string(text),
        Json::Array(items) => {
            let depth = child_depth(depth)?;
            let dropped = |item: &Json| {
                item.is_array() || item.as_number().and_then(number::decoded_integer).is_some()
            };
            let kept = items
                .iter()
                .filter(|item| arrays == ArrayItems::All || !dropped(item));
            vm.list(kept.map(|item| to_lua(vm, item, arrays, depth)))
        }
        Json::Object(fields) => {
            let depth = child_depth(depth)?;
            let table = vm.lua.create_table_with_capacity(0, fields.len())?;
            for (key, value) in fields {
                vm.spend(20)?;
                table.raw_set(vm.string(key)?, to_lua(vm, value, arrays, depth)?)?;
            }
            Ok(Value::Table(table))
        }
    }
}

/// Converts a value that is not a table, as Go's JSON encoder does.
pub(super) fn scalar(vm: Vm, value: &Value) -> NativeResult<Json> {
    match (value, as_number(value)) {
        (Value::Nil, _) => Ok(Json::Null),
        (Value::Boolean(flag), _) => Ok(Json::Bool(*flag)),
        (Value::String(text), _) => {
            let bytes = text.as_bytes();
            vm.spend(bytes.len() / 8)?;
            Ok(Json::String(replace_invalid(&bytes)))
        }
        (_, Some(float)) if float.is_finite() => {
            Ok(number::exact_integer(float).map_or(float.into(), Json::from))
        }
        (_, Some(float)) => Err(NativeError::script(format!(
            "json: unsupported value: {}",
            number::format_general(float, None)
        ))),
        _ => Err(NativeError::script(format!(
            "cannot encode {} to JSON",
            type_name(value)
        ))),
    }
}

/// Go replaces each invalid byte, where Rust would replace each invalid sequence.
fn replace_invalid(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|_| char::REPLACEMENT_CHARACTER));
    }
    text
}

/// Converts a script's result. A table with any list position is a list, and its other keys are
/// lost. Any other table is an object.
pub(super) fn from_result(vm: Vm, value: &Value, depth: usize) -> NativeResult<Json> {
    let Value::Table(table) = value else {
        return scalar(vm, value);
    };
    let depth = child_depth(depth)?;
    vm.spend(60)?;
    let keys = key_order::keys(vm, table)?;
    let read = |key: &Key| from_result(vm, &table.raw_get(key.value(vm)?)?, depth);
    if let Some(Key::Position(_)) = keys.first() {
        return keys
            .iter()
            .filter(|key| matches!(key, Key::Position(_)))
            .map(read)
            .collect();
    }
    let name = |key: &Key| match key {
        Key::Text(text) => replace_invalid(text),
        other => format!("{other:?}"),
    };
    keys.iter().map(|key| Ok((name(key), read(key)?))).collect()
}
