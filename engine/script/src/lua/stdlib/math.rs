//! The `math` library: C Lua's, with seeded randomness and gopher-lua's constants.

use mlua::{StdLib, Table, Value};

use crate::lua::call::{Call, CallResult};
use crate::lua::native_error::{NativeError, NativeResult};
use crate::lua::vm::Vm;

pub(in crate::lua) fn open(vm: Vm) -> NativeResult<Value> {
    vm.lua.load_std_libs(StdLib::MATH)?;
    let math: Table = vm.lua.globals().raw_get("math")?;
    math.raw_set("huge", f64::MAX)?;
    math.raw_set("random", vm.function("random", random)?)?;
    // Go ignores the seed of its global generator.
    let ignore_seed = vm.function("randomseed", |call| {
        call.integer(1)?;
        call.return_values(())
    })?;
    math.raw_set("randomseed", ignore_seed)?;
    Ok(Value::Table(math))
}

fn random(call: &Call) -> CallResult {
    let range = match call.args.len() {
        0 => return call.return_values(call.vm.session.with_rng(fastrand::Rng::f64)),
        1 => 1..=call.integer(1)?,
        _ => call.integer(1)?..=call.integer(2)?,
    };
    if range.is_empty() {
        return Err(NativeError::script("invalid argument to Intn"));
    }
    call.return_values(call.vm.session.with_rng(|random| random.i64(range)))
}
