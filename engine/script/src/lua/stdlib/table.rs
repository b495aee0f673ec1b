//! The `table` library.

use mlua::{Table, Value};

use super::base::metafield;
use crate::budget::check_length;
use crate::lua::call::{Call, CallResult, NativeFn, check_count};
use crate::lua::key_order::{self, Key};
use crate::lua::native_error::{NativeError, NativeResult};
use crate::lua::value::{as_number, coerce_to_text, truthy, type_name};

const ITEM_STEPS: usize = 30;

pub(in crate::lua) fn library(name: &str) -> Option<NativeFn> {
    Some(match name {
        "concat" => concat,
        "getn" => |call| call.return_values(call.table(1)?.raw_len()),
        "insert" => insert,
        "maxn" => |call| call.return_values(last_position(call, call.table(1)?)?),
        "remove" => remove,
        "sort" => sort,
        _ => return None,
    })
}

fn last_position(call: &Call, table: &Table) -> NativeResult<i64> {
    let position = |key: &Key| {
        if let Key::Position(position) = key {
            Some(*position)
        } else {
            None
        }
    };
    Ok(key_order::keys(call.vm, table)?
        .iter()
        .rev()
        .find_map(position)
        .unwrap_or(0))
}

/// Bounds outside the list are pulled into it.
fn concat(call: &Call) -> CallResult {
    let table = call.table(1)?;
    let length = table.raw_len() as i64;
    if !matches!(call.get(2), Value::Nil | Value::String(_)) {
        return Err(call.bad_argument(2, "string"));
    }
    let separator = if call.get(2).is_nil() {
        Vec::new()
    } else {
        call.text(2)?.to_vec()
    };
    let first = call.integer_or(3, 1)?;
    let last = call.integer_or(4, length)?.min(length);
    if call.args.len() == 3 && !(1..=length).contains(&first) {
        return call.return_string("");
    }
    let first = first.min(length).max(1);
    // gopher-lua puts every item and separator on its stack of 5120 slots.
    check_count((last - first).max(0) as usize)?;
    let mut text = Vec::new();
    for position in first..=last {
        call.vm.spend(ITEM_STEPS)?;
        let item: Value = table.raw_get(position)?;
        let piece = coerce_to_text(&item).ok_or_else(|| {
            let kind = type_name(&item);
            NativeError::script(format!(
                "invalid value ({kind}) at index {position} in table for concat"
            ))
        })?;
        text.extend_from_slice(&piece);
        if position < last {
            text.extend_from_slice(&separator);
        }
        check_length(text.len())?;
    }
    call.return_string(text)
}

fn insert(call: &Call) -> CallResult {
    let table = call.table(1)?;
    match call.args.len() {
        1 => return Err(NativeError::script("wrong number of arguments")),
        2 => table.raw_push(call.get(2))?,
        _ => {
            let position = call.integer(2)?;
            let length = table.raw_len() as i64;
            if (1..=length).contains(&position) {
                call.vm.spend(2 * (length - position) as usize)?;
                table.raw_insert(position, call.get(3))?;
            } else {
                table.raw_set(position, call.get(3))?;
            }
        }
    }
    call.return_values(())
}

fn remove(call: &Call) -> CallResult {
    let table = call.table(1)?;
    let length = table.raw_len() as i64;
    let position = if call.args.len() == 1 {
        length
    } else {
        call.integer(2)?
    };
    let position = if position < 1 { length } else { position };
    if !(1..=length).contains(&position) {
        return call.return_values(Value::Nil);
    }
    call.vm.spend(2 * (length - position) as usize)?;
    let item: Value = table.raw_get(position)?;
    table.raw_remove(position)?;
    call.return_values(item)
}

/// A stable binary insertion sort, which ends whatever the script's comparison answers.
fn sort(call: &Call) -> CallResult {
    let table = call.table(1)?;
    let comparison = if call.args.len() == 1 {
        None
    } else {
        Some(call.callback(2)?)
    };
    let length = table.raw_len();
    let items = call.vm.lua.create_table()?;
    let mut sorted_positions: Vec<usize> = Vec::new();
    for position in 1..=length {
        let item: Value = table.raw_get(position)?;
        items.raw_set(position, &item)?;
        let mut low = 0;
        let mut high = sorted_positions.len();
        while low < high {
            call.vm.spend(ITEM_STEPS)?;
            let middle = low.midpoint(high);
            let other: Value = items.raw_get(sorted_positions[middle])?;
            let before = match comparison {
                Some(comparison) => truthy(&call.invoke(comparison, (&item, other))?),
                None => less(call, &item, &other)?,
            };
            if before {
                high = middle;
            } else {
                low = middle + 1;
            }
        }
        call.vm.spend(2 * ITEM_STEPS)?;
        sorted_positions.insert(low, position);
    }
    for (position, source) in (1..).zip(sorted_positions) {
        table.raw_set(position, items.raw_get::<Value>(source)?)?;
    }
    call.return_values(())
}

fn less(call: &Call, left: &Value, right: &Value) -> NativeResult<bool> {
    if let (Value::String(left), Value::String(right)) = (left, right) {
        let left = left.as_bytes();
        let right = right.as_bytes();
        call.vm.spend(left.len().min(right.len()) / 128)?;
        return Ok(*left < *right);
    }
    if let (Some(left), Some(right)) = (as_number(left), as_number(right)) {
        return Ok(left < right);
    }
    match metafield(left, "__lt")? {
        Value::Function(less) if right.is_table() => {
            Ok(truthy(&call.invoke(&less, (left, right))?))
        }
        _ => Err(NativeError::script(format!(
            "attempt to compare {} with {}",
            type_name(left),
            type_name(right)
        ))),
    }
}
