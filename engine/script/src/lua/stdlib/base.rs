//! The basic functions that differ from C Lua's, or would show an address.

use bstr::ByteSlice;
use mlua::{Table, Value};

use crate::lua::call::{Call, Reply, check_count};
use crate::lua::fault::{Fault, Outcome};
use crate::lua::order::{self, Key};
use crate::lua::value::{as_number, coerce, truthy};
use crate::lua::vm::Vm;

pub(in crate::lua) fn assert(call: &Call) -> Reply {
    match call.get(2) {
        _ if truthy(call.get(1)) => Ok(call.args.iter().cloned().collect()),
        Value::Nil => Err(Fault::script("assertion failed!")),
        _ => Err(Fault::script(call.text(2)?.to_str_lossy())),
    }
}

pub(in crate::lua) fn next(call: &Call) -> Reply {
    let table = call.table(1)?;
    let after = if call.get(2).is_nil() {
        None
    } else {
        Some(Key::of(call.get(2))?)
    };
    match order::keys(call.vm, table)?
        .iter()
        .find(|key| Some(*key) > after.as_ref())
    {
        Some(key) => {
            let key = key.value(call.vm)?;
            call.give((&key, table.raw_get::<Value>(&key)?))
        }
        None => call.give(Value::Nil),
    }
}

/// Walks the keys that the table has now, skipping those removed on the way.
pub(in crate::lua) fn pairs(call: &Call) -> Reply {
    let (vm, table) = (call.vm, call.table(1)?);
    let pending = vm.list(
        order::keys(vm, table)?
            .iter()
            .rev()
            .map(|key| key.value(vm)),
    )?;
    let step = shared(vm, "pairs", |call| {
        let (table, pending): (Table, Table) =
            (call.table(1)?.raw_get(1)?, call.table(1)?.raw_get(2)?);
        loop {
            let key: Value = pending.raw_pop()?;
            if key.is_nil() {
                return call.give(());
            }
            let value: Value = table.raw_get(&key)?;
            if !value.is_nil() {
                return call.give((key, value));
            }
        }
    })?;
    call.give((
        step,
        vm.lua.create_sequence_from([call.get(1), &pending])?,
        Value::Nil,
    ))
}

/// An iterator function, built once for each evaluation.
pub(super) fn shared(vm: Vm, name: &'static str, native: fn(&Call) -> Reply) -> Outcome<Value> {
    vm.spend(100)?;
    if vm.lua.named_registry_value::<Value>(name)?.is_nil() {
        vm.lua
            .set_named_registry_value(name, vm.function(name, native)?)?;
    }
    Ok(vm.lua.named_registry_value(name)?)
}

pub(in crate::lua) fn set_metatable(call: &Call) -> Reply {
    let metatable = if call.get(2).is_nil() {
        None
    } else {
        Some(call.table(2)?.clone())
    };
    let table = match call.get(1) {
        Value::Table(table) => table,
        Value::Nil => return Err(call.bad(1, "table")),
        _ => {
            return Err(Fault::unsupported(
                "a metatable on a value that is not a table",
            ));
        }
    };
    if !metafield(call.get(1), "__metatable")?.is_nil() {
        return Err(Fault::script("cannot change a protected metatable"));
    }
    table.set_metatable(metatable)?;
    call.give(table)
}

pub(super) fn metafield(value: &Value, name: &str) -> Outcome<Value> {
    let metatable = value.as_table().and_then(Table::metatable);
    Ok(metatable.map_or(Ok(Value::Nil), |metatable| metatable.raw_get(name))?)
}

/// Only text with a dot is read as a float, so `1e3` is not a number.
pub(in crate::lua) fn to_number(call: &Call) -> Reply {
    let base = call.integer_or(2, 10)?;
    if !call.any(1)?.is_string() {
        return call.give(as_number(call.get(1)));
    }
    let text = call.text(1)?;
    let text = text
        .to_str_lossy()
        .trim_matches([' ', '\n', '\t'])
        .to_ascii_lowercase();
    if base == 0 || (text.contains('.') && text.contains("0x")) {
        return Err(Fault::unsupported(
            "`tonumber` with base 0 or a hexadecimal fraction",
        ));
    }
    let integer = |digits, base| {
        i64::from_str_radix(digits, base)
            .ok()
            .map(|integer| integer as f64)
    };
    call.give(match text.strip_prefix("0x") {
        _ if text.contains('.') => text.parse().ok().filter(|number: &f64| number.is_finite()),
        Some(digits) if call.get(2).is_nil() => integer(digits, 16),
        _ if (2..=36).contains(&base) => integer(&text, base as u32),
        _ => None,
    })
}

pub(in crate::lua) fn to_string(call: &Call) -> Reply {
    let value = call.any(1)?;
    match metafield(value, "__tostring")? {
        Value::Function(describe) => call.give(call.invoke(&describe, value)?),
        _ if value.is_string() => call.give(value),
        _ => call.give_string(describe(call.vm, value)?),
    }
}

/// A value as text, without metamethods. In place of addresses, objects are numbered as they are shown.
pub(in crate::lua) fn describe(vm: Vm, value: &Value) -> Outcome<Vec<u8>> {
    const SHOWN: &str = "shown objects";
    if let Some(text) = coerce(value) {
        vm.spend(text.len() / 8)?;
        return Ok(text.to_vec());
    }
    match value {
        Value::Nil => return Ok("nil".into()),
        Value::Boolean(flag) => return Ok(flag.to_string().into()),
        _ => vm.spend(100)?,
    }
    let shown = vm
        .lua
        .named_registry_value::<Option<Table>>(SHOWN)?
        .map_or_else(|| vm.lua.create_table(), Ok)?;
    vm.lua.set_named_registry_value(SHOWN, &shown)?;
    if !shown.contains_key(value)? {
        shown.raw_push(true)?;
        shown.raw_set(value, shown.raw_len())?;
    }
    Ok(format!(
        "{}: 0xc{:09x}",
        value.type_name(),
        shown.raw_get::<usize>(value)?
    )
    .into())
}

pub(in crate::lua) fn unpack(call: &Call) -> Reply {
    let table = call.table(1)?;
    let (first, last) = (
        call.integer_or(2, 1)?,
        call.integer_or(3, table.raw_len() as i64)?,
    );
    check_count((last - first + 1).max(0) as usize)?;
    (first..=last)
        .map(|position| Ok(table.raw_get::<Value>(position)?))
        .collect()
}
