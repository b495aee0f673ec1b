//! The operations whose work has no bound per instruction: `..`, `...` and removing a key.
//!
//! `a .. b` is compiled as `a .. JOIN .. b`, which keeps its precedence. Lua applies the metamethod
//! from the right: first to `JOIN` and `b`, then at once to `a` and `JOIN`. That lets the copy be
//! counted, and numbers be written as gopher-lua writes them.

use mlua::Value;

use super::call::{Call, Reply, check_count};
use super::fault::{Fault, Outcome};
use super::value::{coerce, type_name};
use super::vm::Vm;

pub(super) const JOIN: &str = "__fleet_twin_join";
/// `...` is compiled as `SPREAD(...)`.
pub(super) const SPREAD: &str = "__fleet_twin_spread";
/// `t[k] = nil` is compiled as `t[k] = ERASE()`.
pub(super) const ERASE: &str = "__fleet_twin_erase";

pub(super) fn join_marker(vm: Vm) -> Outcome<Value> {
    let marker = vm.lua.create_table()?;
    let own = marker.clone();
    let join = vm.function("..", move |call| {
        if call.get(1).as_table() == Some(&own) {
            own.raw_set(1, call.get(2))?;
            return call.give(&own);
        }
        let (left, right): (_, Value) = (call.get(1), own.raw_get(1)?);
        let (Some(head), Some(tail)) = (coerce(left), coerce(&right)) else {
            let (left, right) = (type_name(left), type_name(&right));
            return Err(Fault::script(format!(
                "cannot perform concat operation between {left} and {right}"
            )));
        };
        call.give_string([&*head, &*tail].concat())
    })?;
    marker.set_metatable(Some(vm.lua.create_table_from([("__concat", join)])?))?;
    Ok(Value::Table(marker))
}

pub(super) fn spread(call: &Call) -> Reply {
    check_count(call.args.len())?;
    Ok(call.args.iter().cloned().collect())
}

/// After a removal, the next new key can make Lua rebuild a full table without growing it, again and
/// again. The table's size is out of sight, so the price follows the size of the heap.
pub(super) fn erase(call: &Call) -> Reply {
    call.vm.spend(call.vm.lua.used_memory() / 64)?;
    call.give(Value::Nil)
}
