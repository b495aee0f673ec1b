//! The basic functions that differ from C Lua's, or would show an address.

use bstr::ByteSlice;
use mlua::{Table, Value};

use crate::lua::call::{Call, CallResult, check_count};
use crate::lua::key_order::{self, Key};
use crate::lua::native_error::{NativeError, NativeResult};
use crate::lua::value::{as_number, coerce_to_text, truthy};
use crate::lua::vm::Vm;

pub(in crate::lua) fn assert(call: &Call) -> CallResult {
    if truthy(call.get(1)) {
        return Ok(call.args.iter().cloned().collect());
    }
    if call.get(2).is_nil() {
        return Err(NativeError::script("assertion failed!"));
    }
    Err(NativeError::script(call.text(2)?.to_str_lossy()))
}

pub(in crate::lua) fn next(call: &Call) -> CallResult {
    let table = call.table(1)?;
    let after = if call.get(2).is_nil() {
        None
    } else {
        Some(Key::of(call.get(2))?)
    };
    let keys = key_order::keys(call.vm, table)?;
    let Some(key) = keys.iter().find(|key| Some(*key) > after.as_ref()) else {
        return call.return_values(Value::Nil);
    };
    let key = key.value(call.vm)?;
    call.return_values((&key, table.raw_get::<Value>(&key)?))
}

/// Walks the keys that the table has now, skipping those removed on the way.
pub(in crate::lua) fn pairs(call: &Call) -> CallResult {
    let vm = call.vm;
    let table = call.table(1)?;
    let pending = vm.list(
        key_order::keys(vm, table)?
            .iter()
            .rev()
            .map(|key| key.value(vm)),
    )?;
    let step = shared_iterator(vm, "pairs", next_pair)?;
    let state = vm.lua.create_sequence_from([call.get(1), &pending])?;
    call.return_values((step, state, Value::Nil))
}

/// The iterator of `pairs`. Its state holds the table, and the remaining keys in reverse order.
fn next_pair(call: &Call) -> CallResult {
    let state = call.table(1)?;
    let table: Table = state.raw_get(1)?;
    let pending: Table = state.raw_get(2)?;
    loop {
        let key: Value = pending.raw_pop()?;
        if key.is_nil() {
            return call.return_values(());
        }
        let value: Value = table.raw_get(&key)?;
        if !value.is_nil() {
            return call.return_values((key, value));
        }
    }
}

/// Returns an iterator function, which is built once for each evaluation.
pub(super) fn shared_iterator(
    vm: Vm,
    name: &'static str,
    native: fn(&Call) -> CallResult,
) -> NativeResult<Value> {
    vm.spend(100)?;
    if vm.lua.named_registry_value::<Value>(name)?.is_nil() {
        vm.lua
            .set_named_registry_value(name, vm.function(name, native)?)?;
    }
    Ok(vm.lua.named_registry_value(name)?)
}

pub(in crate::lua) fn set_metatable(call: &Call) -> CallResult {
    let metatable = if call.get(2).is_nil() {
        None
    } else {
        Some(call.table(2)?.clone())
    };
    let table = match call.get(1) {
        Value::Table(table) => table,
        Value::Nil => return Err(call.bad_argument(1, "table")),
        _ => {
            return Err(NativeError::unsupported(
                "a metatable on a value that is not a table",
            ));
        }
    };
    if !metafield(call.get(1), "__metatable")?.is_nil() {
        return Err(NativeError::script("cannot change a protected metatable"));
    }
    table.set_metatable(metatable)?;
    call.return_values(table)
}

pub(super) fn metafield(value: &Value, name: &str) -> NativeResult<Value> {
    let metatable = value.as_table().and_then(Table::metatable);
    Ok(metatable.map_or(Ok(Value::Nil), |metatable| metatable.raw_get(name))?)
}

/// Only text with a dot is read as a float, so `1e3` is not a number.
pub(in crate::lua) fn to_number(call: &Call) -> CallResult {
    let base = call.integer_or(2, 10)?;
    if !call.any(1)?.is_string() {
        return call.return_values(as_number(call.get(1)));
    }
    let text = call.text(1)?;
    let text = text
        .to_str_lossy()
        .trim_matches([' ', '\n', '\t'])
        .to_ascii_lowercase();
    if base == 0 || (text.contains('.') && text.contains("0x")) {
        return Err(NativeError::unsupported(
            "`tonumber` with base 0 or a hexadecimal fraction",
        ));
    }
    let integer = |digits, base| {
        i64::from_str_radix(digits, base)
            .ok()
            .map(|integer| integer as f64)
    };
    call.return_values(match text.strip_prefix("0x") {
        _ if text.contains('.') => text.parse().ok().filter(|number: &f64| number.is_finite()),
        Some(digits) if call.get(2).is_nil() => integer(digits, 16),
        _ if (2..=36).contains(&base) => integer(&text, base as u32),
        _ => None,
    })
}

pub(in crate::lua) fn to_string(call: &Call) -> CallResult {
    let value = call.any(1)?;
    match metafield(value, "__tostring")? {
        Value::Function(describe) => call.return_values(call.invoke(&describe, value)?),
        _ if value.is_string() => call.return_values(value),
        _ => call.return_string(describe(call.vm, value)?),
    }
}

/// Converts a value to text without metamethods. In place of addresses, objects are numbered as
/// they are shown.
pub(in crate::lua) fn describe(vm: Vm, value: &Value) -> NativeResult<Vec<u8>> {
    const SHOWN: &str = "shown objects";
    if let Some(text) = coerce_to_text(value) {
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

pub(in crate::lua) fn unpack(call: &Call) -> CallResult {
    let table = call.table(1)?;
    let first = call.integer_or(2, 1)?;
    let last = call.integer_or(3, table.raw_len() as i64)?;
    check_count((last - first + 1).max(0) as usize)?;
    (first..=last)
        .map(|position| Ok(table.raw_get::<Value>(position)?))
        .collect()
}
