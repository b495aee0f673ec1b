//! The `math` library: C Lua's, with seeded randomness and gopher-lua's constants.

use mlua::{StdLib, Table, Value};

use crate::lua::call::{Call, Reply};
use crate::lua::fault::{Fault, Outcome};
use crate::lua::vm::Vm;

pub(in crate::lua) fn open(vm: Vm) -> Outcome<Value> {
    vm.lua.load_std_libs(StdLib::MATH)?;
    let math: Table = vm.lua.globals().raw_get("math")?;
    math.raw_set("huge", f64::MAX)?;
    math.raw_set("random", vm.function("random", random)?)?;
    // Go ignores the seed of its global generator.
    math.raw_set(
        "randomseed",
        vm.function("randomseed", |call| {
            call.integer(1).and_then(|_| call.give(()))
        })?,
    )?;
    Ok(Value::Table(math))
}

fn random(call: &Call) -> Reply {
    let range = match call.args.len() {
        0 => return call.give(call.vm.session.draw(fastrand::Rng::f64)),
        1 => 1..=call.integer(1)?,
        _ => call.integer(1)?..=call.integer(2)?,
    };
    if range.is_empty() {
        return Err(Fault::script("invalid argument to Intn"));
    }
    call.give(call.vm.session.draw(|random| random.i64(range)))
}
