//! Everything that catches errors: `pcall`, `xpcall` and coroutines.
//!
//! They hand a script only the errors that Sveltos would have too, and hand them over as strings.

use mlua::{Function, IntoLuaMulti, MultiValue, Table, Value};

use crate::lua::call::{Call, CallResult};
use crate::lua::native_error::{NativeError, NativeResult, format_message, parse_message};
use crate::lua::session::HOOK_INSTRUCTIONS;
use crate::lua::value::{coerce_to_text, type_name};
use crate::lua::vm::Vm;
use crate::{Error, ErrorKind};

const PCALL: &str = "pcall";

/// Sets C Lua's `pcall` aside before the global is replaced.
pub(in crate::lua) fn keep_pcall(vm: Vm) -> NativeResult<()> {
    let pcall: Value = vm.lua.globals().raw_get(PCALL)?;
    Ok(vm.lua.set_named_registry_value(PCALL, pcall)?)
}

/// Returns the error that a thrown value stands for.
pub(in crate::lua) fn thrown_error(value: &Value) -> Error {
    match (value, coerce_to_text(value)) {
        (Value::Error(error), _) => NativeError::Lua((**error).clone()).into_error(),
        (_, Some(text)) => parse_message(&String::from_utf8_lossy(&text)),
        _ => Error::script(format!(
            "the script raised a {} as an error",
            type_name(value)
        )),
    }
}

/// Calls `function` for one result and passes its error on.
pub(in crate::lua) fn invoke(
    vm: Vm,
    function: &Function,
    args: impl IntoLuaMulti,
) -> NativeResult<Value> {
    let pcall: Function = vm.lua.named_registry_value(PCALL)?;
    let mut args = args.into_lua_multi(vm.lua)?;
    args.push_front(Value::Function(function.clone()));
    match pcall.call(args)? {
        (true, value) => Ok(value),
        (false, value @ (Value::String(_) | Value::Error(_))) => Err(thrown_error(&value).into()),
        _ => Err(NativeError::unsupported(
            "raising a value other than a string through a library function",
        )),
    }
}

/// Calls `catcher`, which answers `true, ...` or `false, error`.
fn catch(vm: Vm, catcher: &Function, args: impl IntoLuaMulti) -> CallResult {
    vm.spend(100)?;
    let mut results: MultiValue = catcher.call(args)?;
    vm.session.check_fatal_error()?;
    if let (Some(Value::Boolean(false)), Some(value)) = (results.front(), results.get(1)) {
        let error = thrown_error(value);
        vm.spend(100 + error.message.len())?;
        if error.kind != ErrorKind::Script {
            return Err(error.into());
        }
        if value.is_error() {
            results[1] = vm.string(format_message(&error))?;
        }
    }
    Ok(results)
}

pub(in crate::lua) fn pcall(call: &Call) -> CallResult {
    call.any(1)?;
    catch(
        call.vm,
        &call.vm.lua.named_registry_value(PCALL)?,
        &call.args,
    )
}

/// The handler runs after unwinding. Without the `debug` library, a script cannot tell.
pub(in crate::lua) fn xpcall(call: &Call) -> CallResult {
    let body = call.callback(1)?;
    let handler = call.callback(2)?;
    let pcall = call.vm.lua.named_registry_value(PCALL)?;
    let mut results = catch(call.vm, &pcall, body)?;
    if results.front() != Some(&Value::Boolean(false)) {
        return Ok(results);
    }
    let handled = catch(call.vm, &pcall, (handler, results.pop_back()))?;
    call.return_values((false, handled.get(1).cloned()))
}

pub(in crate::lua) fn coroutines(vm: Vm) -> NativeResult<Value> {
    let library: Table = vm.lua.globals().raw_get("coroutine")?;
    let resume: Function = library.raw_get("resume")?;
    library.raw_set(
        "resume",
        vm.function("resume", move |call| catch(call.vm, &resume, &call.args))?,
    )?;
    for name in ["create", "wrap"] {
        let start: Function = library.raw_get(name)?;
        let counted = vm.function(name, move |call| {
            // Each coroutine counts its own instructions, and may end before its first hook.
            call.vm.check_budgets()?;
            call.vm.spend(HOOK_INSTRUCTIONS as usize)?;
            let body = call.callback(1)?;
            if body.info().what == "C" {
                return Err(NativeError::unsupported(
                    "a library function as the body of a coroutine",
                ));
            }
            call.return_values(start.call::<Value>(body)?)
        })?;
        library.raw_set(name, counted)?;
    }
    Ok(Value::Table(library))
}
