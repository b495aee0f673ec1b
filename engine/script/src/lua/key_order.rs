//! The one order in which tables are walked: list positions, other numbers, strings by bytes, booleans.
//!
//! C Lua's own order depends on addresses and on a table's history, so it never reaches a script.

use std::cmp::Ordering;

use mlua::{Table, Value};

use super::library;
use super::native_error::{NativeError, NativeResult};
use super::value::as_number;
use super::vm::Vm;

const KEY_STEPS: usize = 60;

/// A table key, held outside the interpreter.
#[derive(Debug, PartialEq, PartialOrd)]
pub(super) enum Key {
    Position(i64),
    Number(f64),
    Text(Vec<u8>),
    Boolean(bool),
}

impl Key {
    pub fn of(value: &Value) -> NativeResult<Self> {
        Ok(match value {
            Value::Integer(position @ 1..) => Self::Position(*position),
            Value::String(text) => Self::Text(text.as_bytes().to_vec()),
            Value::Boolean(flag) => Self::Boolean(*flag),
            other => Self::Number(as_number(other).ok_or_else(|| {
                NativeError::unsupported(format!(
                    "walking a table with a {} as a key",
                    other.type_name()
                ))
            })?),
        })
    }

    pub fn value(&self, vm: Vm) -> NativeResult<Value> {
        Ok(match self {
            Self::Position(position) => Value::Integer(*position),
            Self::Number(number) => Value::Number(*number),
            Self::Text(text) => vm.string(text)?,
            Self::Boolean(flag) => Value::Boolean(*flag),
        })
    }
}

pub(super) fn keys(vm: Vm, table: &Table) -> NativeResult<Vec<Key>> {
    library::check_listable(table)?;
    let mut keys = Vec::new();
    for entry in table.pairs::<Value, Value>() {
        let key = Key::of(&entry?.0)?;
        let text_bytes = match &key {
            Key::Text(text) => text.len(),
            _ => 0,
        };
        vm.spend(KEY_STEPS + text_bytes / 16)?;
        keys.push(key);
    }
    // A key is never NaN.
    keys.sort_by(|left, right| left.partial_cmp(right).unwrap_or(Ordering::Equal));
    Ok(keys)
}

/// Returns the values of `table`. They are fetched one at a time, because the interpreter can lend
/// out only a few thousand.
pub(super) fn values<'a>(
    vm: Vm<'a>,
    table: &'a Table,
) -> NativeResult<impl Iterator<Item = NativeResult<Value>> + 'a> {
    Ok(keys(vm, table)?
        .into_iter()
        .map(move |key| Ok(table.raw_get(key.value(vm)?)?)))
}
