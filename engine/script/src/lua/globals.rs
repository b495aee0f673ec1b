//! A script's global environment.
//!
//! Invariant: every global of C Lua that reaches outside, shows an address or does uncounted work is
//! replaced before a script that can name it starts.

use mlua::{LuaString, Value};

use super::call::{Call, CallResult, NativeFn};
use super::library::{self, Library, UNSUPPORTED};
use super::modules::{json, runes, sprig, strings, sveltos};
use super::native_error::{NativeError, NativeResult};
use super::operators::{self, ERASE, JOIN, SPREAD};
use super::source::Source;
use super::stdlib::{base, math, os, protected, string, table};
use super::vm::Vm;

enum Global {
    Function(NativeFn),
    Library(Library),
    /// A library that gopher-lua has and the twin does not model.
    UnsupportedLibrary,
    /// A value that needs code of its own to build.
    Built(fn(Vm) -> NativeResult<Value>),
    Removed,
}

const GLOBALS: &[(&str, Global)] = &[
    (ERASE, Global::Function(operators::erase)),
    (JOIN, Global::Built(operators::join_marker)),
    (SPREAD, Global::Function(operators::spread)),
    ("_printregs", Global::Function(UNSUPPORTED)),
    ("assert", Global::Function(base::assert)),
    ("base64Decode", Global::Function(sveltos::base64_decode)),
    ("base64Encode", Global::Function(sveltos::base64_encode)),
    ("channel", Global::UnsupportedLibrary),
    (
        "collectgarbage",
        Global::Function(|call| call.return_values(())),
    ),
    ("coroutine", Global::Built(protected::coroutines)),
    ("debug", Global::UnsupportedLibrary),
    ("dofile", Global::Function(UNSUPPORTED)),
    ("gcinfo", Global::Removed),
    (
        "getAnnotation",
        Global::Function(|call| sveltos::lookup(call, &["metadata", "annotations"])),
    ),
    (
        "getLabel",
        Global::Function(|call| sveltos::lookup(call, &["metadata", "labels"])),
    ),
    (
        "getResource",
        Global::Function(|call| sveltos::lookup(call, &[])),
    ),
    ("getfenv", Global::Function(UNSUPPORTED)),
    ("io", Global::UnsupportedLibrary),
    ("load", Global::Function(UNSUPPORTED)),
    ("loadfile", Global::Function(UNSUPPORTED)),
    ("loadstring", Global::Function(UNSUPPORTED)),
    ("math", Global::Built(math::open)),
    ("module", Global::Function(UNSUPPORTED)),
    ("newproxy", Global::Function(UNSUPPORTED)),
    ("next", Global::Function(base::next)),
    ("os", Global::Library(os::library)),
    ("package", Global::UnsupportedLibrary),
    ("pairs", Global::Function(base::pairs)),
    ("pcall", Global::Function(protected::pcall)),
    ("print", Global::Function(|call| call.return_values(()))),
    ("require", Global::Function(require)),
    ("setfenv", Global::Function(UNSUPPORTED)),
    ("setmetatable", Global::Function(base::set_metatable)),
    ("table", Global::Library(table::library)),
    ("tonumber", Global::Function(base::to_number)),
    ("tostring", Global::Function(base::to_string)),
    ("unpack", Global::Function(base::unpack)),
    ("xpcall", Global::Function(protected::xpcall)),
];

pub(super) fn install(vm: Vm, source: &Source) -> NativeResult<()> {
    let environment = vm.lua.globals();
    protected::keep_pcall(vm)?;
    // The ways out of the interpreter are closed whatever the scan of the script found.
    for name in ["dofile", "load", "loadfile", "loadstring", "print"] {
        environment.raw_set(name, Value::Nil)?;
    }
    // Any string leads to this library, whether or not the script names it.
    let string = library::open(vm, string::library)?;
    string.raw_set("__index", &string)?;
    vm.lua.set_type_metatable::<LuaString>(Some(string.clone()));
    environment.raw_set("string", string)?;

    let may_read_any_global = source.mentions("_G");
    for (name, global) in GLOBALS {
        if may_read_any_global || source.names().binary_search(name).is_ok() {
            environment.raw_set(*name, build(vm, name, global)?)?;
        }
    }
    Ok(())
}

fn build(vm: Vm, name: &'static str, global: &Global) -> NativeResult<Value> {
    Ok(match global {
        Global::Function(native) => Value::Function(vm.function(name, *native)?),
        Global::Library(library) => Value::Table(library::open(vm, *library)?),
        Global::UnsupportedLibrary => Value::Table(library::unsupported(vm, name)?),
        Global::Built(build) => build(vm)?,
        Global::Removed => Value::Nil,
    })
}

fn require(call: &Call) -> CallResult {
    let vm = call.vm;
    let name = call.utf8(1)?;
    let registry_key = format!("module {name}");
    if let Value::Table(loaded) = vm.lua.named_registry_value(&registry_key)? {
        return call.return_values(loaded);
    }
    let module = match name.as_str() {
        "json" => library::open(vm, json::library)?,
        "runes" => library::open(vm, runes::library)?,
        "sprig" => library::open(vm, sprig::library)?,
        "strings" => library::open(vm, strings::library)?,
        "string" => vm.lua.globals().raw_get("string")?,
        "table" => library::open(vm, table::library)?,
        "os" => library::open(vm, os::library)?,
        "math" => vm.lua.unpack(math::open(vm)?)?,
        "_G" | "channel" | "coroutine" | "debug" | "io" | "package" => {
            return Err(NativeError::unsupported(format!("requiring `{name}`")));
        }
        _ => return Err(NativeError::script(format!("module {name} not found"))),
    };
    // This is the only module of Sveltos that also becomes a global.
    if name == "sprig" {
        vm.lua.globals().raw_set("sprig", &module)?;
    }
    vm.lua.set_named_registry_value(&registry_key, &module)?;
    call.return_values(module)
}
