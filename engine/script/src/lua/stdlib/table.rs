//! The `table` library.

use mlua::{Table, Value};

use super::base::metafield;
use crate::budget::check_length;
use crate::lua::call::{Call, Native, Reply, check_count};
use crate::lua::fault::{Fault, Outcome};
use crate::lua::order::{self, Key};
use crate::lua::value::{as_number, coerce, truthy, type_name};

const ITEM_STEPS: usize = 30;

pub(in crate::lua) fn library(name: &str) -> Option<Native> {
    Some(match name {
        "concat" => concat,
        "getn" => |call| call.give(call.table(1)?.raw_len()),
        "insert" => insert,
        "maxn" => |call| call.give(last_position(call, call.table(1)?)?),
        "remove" => remove,
        "sort" => sort,
        _ => return None,
    })
}

fn last_position(call: &Call, table: &Table) -> Outcome<i64> {
    let position = |key: &Key| {
        if let Key::Position(position) = key {
            Some(*position)
        } else {
            None
        }
    };
    Ok(order::keys(call.vm, table)?
        .iter()
        .rev()
        .find_map(position)
        .unwrap_or(0))
}

/// Bounds outside the list are pulled into it.
fn concat(call: &Call) -> Reply {
    let table = call.table(1)?;
    let length = table.raw_len() as i64;
    if !matches!(call.get(2), Value::Nil | Value::String(_)) {
        return Err(call.bad(2, "string"));
    }
    let separator = if call.get(2).is_nil() {
        Vec::new()
    } else {
        call.text(2)?.to_vec()
    };
    let (first, last) = (
        call.integer_or(3, 1)?,
        call.integer_or(4, length)?.min(length),
    );
    if call.args.len() == 3 && !(1..=length).contains(&first) {
        return call.give_string("");
    }
    let first = first.min(length).max(1);
    // gopher-lua puts every item and separator on its stack of 5120 slots.
    check_count((last - first).max(0) as usize)?;
    let mut text = Vec::new();
    for position in first..=last {
        call.vm.spend(ITEM_STEPS)?;
        let item: Value = table.raw_get(position)?;
        let piece = coerce(&item).ok_or_else(|| {
            let kind = type_name(&item);
            Fault::script(format!(
                "invalid value ({kind}) at index {position} in table for concat"
            ))
        })?;
        text.extend_from_slice(&piece);
        if position < last {
            text.extend_from_slice(&separator);
        }
        check_length(text.len())?;
    }
    call.give_string(text)
}

fn insert(call: &Call) -> Reply {
    let table = call.table(1)?;
    match call.args.len() {
        1 => return Err(Fault::script("wrong number of arguments")),
        2 => table.raw_push(call.get(2))?,
        _ => {
            let (position, length) = (call.integer(2)?, table.raw_len() as i64);
            if (1..=length).contains(&position) {
                call.vm.spend(2 * (length - position) as usize)?;
                table.raw_insert(position, call.get(3))?;
            } else {
                table.raw_set(position, call.get(3))?;
            }
        }
    }
    call.give(())
}

fn remove(call: &Call) -> Reply {
    let table = call.table(1)?;
    let length = table.raw_len() as i64;
    let position = if call.args.len() == 1 {
        length
    } else {
        call.integer(2)?
    };
    let position = if position < 1 { length } else { position };
    if !(1..=length).contains(&position) {
        return call.give(Value::Nil);
    }
    call.vm.spend(2 * (length - position) as usize)?;
    let item: Value = table.raw_get(position)?;
    table.raw_remove(position)?;
    call.give(item)
}

/// A stable binary insertion sort, which ends whatever the script's comparison answers.
fn sort(call: &Call) -> Reply {
    let table = call.table(1)?;
    let comparison = if call.args.len() == 1 {
        None
    } else {
        Some(call.callback(2)?)
    };
    let length = table.raw_len();
    let items = call.vm.lua.create_table()?;
    let mut ranking: Vec<usize> = Vec::new();
    for position in 1..=length {
        let item: Value = table.raw_get(position)?;
        items.raw_set(position, &item)?;
        let (mut low, mut high) = (0, ranking.len());
        while low < high {
            call.vm.spend(ITEM_STEPS)?;
            let middle = low.midpoint(high);
            let other: Value = items.raw_get(ranking[middle])?;
            let before = match comparison {
                Some(comparison) => truthy(&call.invoke(comparison, (&item, other))?),
                None => less(call, &item, &other)?,
            };
            (low, high) = if before {
                (low, middle)
            } else {
                (middle + 1, high)
            };
        }
        call.vm.spend(2 * ITEM_STEPS)?;
        ranking.insert(low, position);
    }
    for (position, source) in (1..).zip(ranking) {
        table.raw_set(position, items.raw_get::<Value>(source)?)?;
    }
    call.give(())
}

fn less(call: &Call, left: &Value, right: &Value) -> Outcome<bool> {
    if let (Value::String(left), Value::String(right)) = (left, right) {
        let (left, right) = (left.as_bytes(), right.as_bytes());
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
        _ => Err(Fault::script(format!(
            "attempt to compare {} with {}",
            type_name(left),
            type_name(right)
        ))),
    }
}
