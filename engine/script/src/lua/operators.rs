//! The operations whose work has no bound per instruction: `..`, `...` and removing a key.
//!
//! `a .. b` is compiled as `a .. JOIN .. b`, which keeps its precedence. Lua applies the metamethod
//! from the right: first to `JOIN` and `b`, then at once to `a` and `JOIN`. That lets the copy be
//! counted, and numbers be written as gopher-lua writes them.

use mlua::Value;

use super::call::{Call, CallResult, check_count};
use super::native_error::{NativeError, NativeResult};
use super::value::{coerce_to_text, type_name};
use super::vm::Vm;

pub(super) const JOIN: &str = "__fleet_twin_join";
/// `...` is compiled as `SPREAD(...)`.
pub(super) const SPREAD: &str = "__fleet_twin_spread";
/// `t[k] = nil` is compiled as `t[k] = ERASE()`.
pub(super) const ERASE: &str = "__fleet_twin_erase";

pub(super) fn join_marker(vm: Vm) -> NativeResult<Value> {
    let marker = vm.lua.create_table()?;
    // The marker holds the right operand between the two applications.
    let holder = marker.clone();
    let join = vm.function("..", move |call| {
        if call.get(1).as_table() == Some(&holder) {
            holder.raw_set(1, call.get(2))?;
            return call.return_values(&holder);
        }
        let left = call.get(1);
        let right: Value = holder.raw_get(1)?;
        let (Some(head), Some(tail)) = (coerce_to_text(left), coerce_to_text(&right)) else {
            let left = type_name(left);
            let right = type_name(&right);
            return Err(NativeError::script(format!(
                "cannot perform concat operation between {left} and {right}"
            )));
        };
        call.return_string([&*head, &*tail].concat())
    })?;
    marker.set_metatable(Some(vm.lua.create_table_from([("__concat", join)])?))?;
    Ok(Value::Table(marker))
}

pub(super) fn spread(call: &Call) -> CallResult {
    check_count(call.args.len())?;
    Ok(call.args.iter().cloned().collect())
}

/// After a removal, the next new key can make Lua rebuild a full table without growing it, again and
/// again. The table's size is out of sight, so the price follows the size of the heap.
pub(super) fn erase(call: &Call) -> CallResult {
    call.vm.spend(call.vm.lua.used_memory() / 64)?;
    call.return_values(Value::Nil)
}
