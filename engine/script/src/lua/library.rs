//! Tables of native functions. Each function is built when a script first reads it, because building
//! them all would cost more than a typical script does.

use mlua::{Table, Value};

use super::call::Native;
use super::fault::{Fault, Outcome};
use super::vm::Vm;

/// Finds a library's function by name.
pub(super) type Library = fn(&str) -> Option<Native>;

/// Marks the metatable of a table whose members appear on demand.
const ON_DEMAND: &str = "__on_demand";

pub(super) fn open(vm: Vm, library: Library) -> Outcome<Table> {
    let find = vm.function("index", move |call| {
        let name = call
            .get(2)
            .as_string()
            .map(|name| name.as_bytes())
            .filter(|name| name.len() < 32);
        let name = name
            .map(|name| String::from_utf8_lossy(&name).into_owned())
            .unwrap_or_default();
        let Some(native) = library(&name) else {
            return call.give(Value::Nil);
        };
        call.vm.spend(200)?;
        let session = call.vm.session.clone();
        let function = move |lua: &_, args| {
            Vm {
                lua,
                session: &session,
            }
            .enter(&name, args, &native)
        };
        let function = call.vm.lua.create_function(function)?;
        call.table(1)?.raw_set(call.get(2), &function)?;
        call.give(function)
    })?;
    let table = vm.lua.create_table()?;
    table.set_metatable(Some(
        vm.lua
            .create_table_from([("__index", &find), (ON_DEMAND, &find)])?,
    ))?;
    Ok(table)
}

/// Refuses to list a library, which would show only the functions read so far.
pub(super) fn check_listable(table: &Table) -> Outcome<()> {
    match table.metatable() {
        Some(metatable) if !metatable.raw_get::<Value>(ON_DEMAND)?.is_nil() => {
            Err(Fault::unsupported("listing a library's functions"))
        }
        _ => Ok(()),
    }
}

/// A function that gopher-lua has and this crate does not.
pub(super) const UNSUPPORTED: Native = |call| Err(Fault::unsupported(format!("`{}`", call.name)));

/// A library of which any use is unsupported.
pub(super) fn absent(vm: Vm, name: &'static str) -> Outcome<Table> {
    let refuse = vm.function(name, UNSUPPORTED)?;
    let table = vm.lua.create_table()?;
    let events = ["__index", "__newindex", ON_DEMAND].map(|event| (event, &refuse));
    table.set_metatable(Some(vm.lua.create_table_from(events)?))?;
    Ok(table)
}
