//! Tables of native functions. Each function is built when a script first reads it, because building
//! them all would cost more than a typical script does.

use mlua::{Table, Value};

use super::call::NativeFn;
use super::native_error::{NativeError, NativeResult};
use super::vm::Vm;

/// Finds a library's function by name.
pub(super) type Library = fn(&str) -> Option<NativeFn>;

/// Marks the metatable of a table whose members appear on demand.
const ON_DEMAND: &str = "__on_demand";

pub(super) fn open(vm: Vm, library: Library) -> NativeResult<Table> {
    let find = vm.function("index", move |call| {
        let name = function_name(call.get(2));
        let Some(native) = library(&name) else {
            return call.return_values(Value::Nil);
        };
        call.vm.spend(200)?;
        let function = call.vm.function(name, native)?;
        call.table(1)?.raw_set(call.get(2), &function)?;
        call.return_values(function)
    })?;
    let table = vm.lua.create_table()?;
    let metatable = vm
        .lua
        .create_table_from([("__index", &find), (ON_DEMAND, &find)])?;
    table.set_metatable(Some(metatable))?;
    Ok(table)
}

/// Returns the name that a key spells, or an empty one if no function could have that key.
fn function_name(key: &Value) -> String {
    match key.as_string().map(|name| name.as_bytes()) {
        Some(name) if name.len() < 32 => String::from_utf8_lossy(&name).into_owned(),
        _ => String::new(),
    }
}

/// Refuses to list a library, which would show only the functions read so far.
pub(super) fn check_listable(table: &Table) -> NativeResult<()> {
    match table.metatable() {
        Some(metatable) if !metatable.raw_get::<Value>(ON_DEMAND)?.is_nil() => {
            Err(NativeError::unsupported("listing a library's functions"))
        }
        _ => Ok(()),
    }
}

/// A function that gopher-lua has and this crate does not.
pub(super) const UNSUPPORTED: NativeFn =
    |call| Err(NativeError::unsupported(format!("`{}`", call.name)));

/// Makes a library of which any use is unsupported.
pub(super) fn unsupported(vm: Vm, name: &'static str) -> NativeResult<Table> {
    let refuse = vm.function(name, UNSUPPORTED)?;
    let table = vm.lua.create_table()?;
    let events = ["__index", "__newindex", ON_DEMAND].map(|event| (event, &refuse));
    table.set_metatable(Some(vm.lua.create_table_from(events)?))?;
    Ok(table)
}
