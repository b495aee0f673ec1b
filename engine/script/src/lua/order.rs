//! The one order in which tables are walked: list positions, other numbers, strings by bytes, booleans.
//!
//! C Lua's own order depends on addresses and on a table's history, so it never reaches a script.

use std::cmp::Ordering;

use mlua::{Table, Value};

use super::fault::{Fault, Outcome};
use super::library;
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
    pub fn of(value: &Value) -> Outcome<Self> {
        Ok(match value {
            Value::Integer(position @ 1..) => Self::Position(*position),
            Value::String(text) => Self::Text(text.as_bytes().to_vec()),
            Value::Boolean(flag) => Self::Boolean(*flag),
            other => Self::Number(as_number(other).ok_or_else(|| {
                Fault::unsupported(format!(
                    "walking a table with a {} as a key",
                    other.type_name()
                ))
            })?),
        })
    }

    pub fn value(&self, vm: Vm) -> Outcome<Value> {
        Ok(match self {
            Self::Position(position) => Value::Integer(*position),
            Self::Number(number) => Value::Number(*number),
            Self::Text(text) => vm.string(text)?,
            Self::Boolean(flag) => Value::Boolean(*flag),
        })
    }
}

pub(super) fn keys(vm: Vm, table: &Table) -> Outcome<Vec<Key>> {
    library::check_listable(table)?;
    let mut keys = Vec::new();
    for entry in table.pairs::<Value, Value>() {
        let key = Key::of(&entry?.0)?;
        vm.spend(
            KEY_STEPS
                + if let Key::Text(text) = &key {
                    text.len() / 16
                } else {
                    0
                },
        )?;
        keys.push(key);
    }
    // A key is never NaN.
    keys.sort_by(|left, right| left.partial_cmp(right).unwrap_or(Ordering::Equal));
    Ok(keys)
}

/// The values of `table`, fetched one at a time: the interpreter can lend out only a few thousand.
pub(super) fn values<'a>(
    vm: Vm<'a>,
    table: &'a Table,
) -> Outcome<impl Iterator<Item = Outcome<Value>> + 'a> {
    Ok(keys(vm, table)?
        .into_iter()
        .map(move |key| Ok(table.raw_get(key.value(vm)?)?)))
}
