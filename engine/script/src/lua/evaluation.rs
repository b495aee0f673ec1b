//! One evaluation: a new interpreter, the script's top level, then its `evaluate` function.

use std::panic::{AssertUnwindSafe, catch_unwind};

use mlua::chunk::ChunkMode;
use mlua::{Function, HookTriggers, IntoLuaMulti, Lua, LuaOptions, StdLib, Value, VmState};
use serde_json::Value as Json;

use super::convert::{self, ArrayItems};
use super::native_error::{CHUNK_NAME, NativeError, NativeResult, parse_message};
use super::output::{ITEMS, Output};
use super::session::{HOOK_INSTRUCTIONS, Session};
use super::source::Source;
use super::vm::Vm;
use super::{Host, globals, modules, stdlib};
use crate::{Error, ErrorKind};

/// The way in which Sveltos hands a script its input and reads its result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Convention {
    /// The input is also the global `obj`.
    Health,
    /// The input is also the global `resources`.
    Resources,
    /// The input is only the argument of `evaluate`.
    Filter,
    /// The input is passed as for `Resources`, and the result is a list.
    List,
}

pub(super) fn evaluate(
    script: &str,
    convention: Convention,
    input: Option<&Json>,
    host: &Host,
) -> Result<Output, Error> {
    let source = Source::scan(script)?;
    let session = Session::new(host);
    // mlua panics when it has to hold more values than a Lua stack can.
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let lua = Lua::new_with(StdLib::NONE, LuaOptions::new())?;
        let vm = Vm {
            lua: &lua,
            session: &session,
        };
        lua.scope(|scope| {
            if source.mentions("require") {
                let bridge =
                    scope.create_function(|_, args| modules::sprig::serve(vm, host.sprig, args))?;
                lua.set_named_registry_value(modules::sprig::BRIDGE, bridge)?;
            }
            Ok(run(vm, &source, convention, input))
        })?
    }));
    session.check_fatal_error()?;
    match outcome {
        Ok(Ok(fields)) => Ok(Output {
            fields,
            volatile: session.volatile.get(),
        }),
        Ok(Err(native_error)) => Err(native_error.into_error()),
        Err(_) => Err(Error::limit("the script holds too many values at once")),
    }
}

fn run(
    vm: Vm,
    source: &Source,
    convention: Convention,
    input: Option<&Json>,
) -> NativeResult<serde_json::Map<String, Json>> {
    let chunk = vm
        .lua
        .load(&source.text)
        .set_name(format!("={CHUNK_NAME}"))
        .set_mode(ChunkMode::Text);
    let chunk = chunk.into_function().map_err(compile_error)?;
    let environment = vm.lua.globals();
    let pcall: Function = environment.raw_get("pcall")?;
    globals::install(vm, source)?;
    for literal in &source.long_literals {
        let content = literal.trim_start_matches(['"', '\'', '[', '=']);
        // An escape may stand for a zero byte.
        vm.session
            .charge_long_string(content.replace("\\0", "\0").as_bytes())?;
    }
    if convention == Convention::Health && source.mentions("metrics") {
        environment.raw_set("metrics", vm.lua.create_table()?)?;
    }
    let input = match input {
        Some(input) => convert::to_lua(vm, input, ArrayItems::Lossy, 0)?,
        None => Value::Nil,
    };
    install_budget_hook(vm)?;

    call_protected(&pcall, chunk)?;
    match convention {
        Convention::Health => environment.set("obj", &input)?,
        Convention::Resources | Convention::List => environment.set("resources", &input)?,
        Convention::Filter => {}
    }
    let evaluate: Value = environment.get("evaluate")?;
    if evaluate.is_nil() {
        return Err(NativeError::script(
            "the script defines no function `evaluate`",
        ));
    }
    let Value::Table(result) = call_protected(&pcall, (evaluate, input))? else {
        return Err(NativeError::script("lua script output is not a lua table"));
    };
    match convert::from_result(vm, &Value::Table(result), 0)? {
        Json::Object(_) if convention == Convention::List => Ok(serde_json::Map::new()),
        list if convention == Convention::List => Ok([(ITEMS.into(), list)].into_iter().collect()),
        Json::Object(fields) => Ok(fields),
        _ => Err(NativeError::script(
            "the script's result is a list, not a table of named fields",
        )),
    }
}

/// Has the interpreter check the budgets after every few instructions.
fn install_budget_hook(vm: Vm) -> mlua::Result<()> {
    let session = vm.session.clone();
    let triggers = HookTriggers::new().every_nth_instruction(HOOK_INSTRUCTIONS);
    vm.lua.set_global_hook(triggers, move |lua, _| {
        let vm = Vm {
            lua,
            session: &session,
        };
        vm.check_budgets().map_err(|error| vm.raise(error.into()))?;
        Ok(VmState::Continue)
    })
}

/// Calls a function through `pcall`, so that an error arrives as the script threw it, without
/// addresses or a traceback.
fn call_protected(pcall: &Function, function_and_args: impl IntoLuaMulti) -> NativeResult<Value> {
    let (succeeded, value): (bool, Value) = pcall.call(function_and_args)?;
    if !succeeded {
        return Err(stdlib::protected::thrown_error(&value).into());
    }
    Ok(value)
}

/// Converts a compile error, and decides whether gopher-lua would have it too.
fn compile_error(error: mlua::Error) -> Error {
    const LIMIT_MESSAGES: [&str; 5] = [
        "too many",
        "has more than",
        "too complex",
        "too long",
        "overflow",
    ];
    const DIALECT_MESSAGES: [&str; 4] = [
        "nesting of [[",
        "escape sequence too large",
        "symbol near ';'",
        "expected near ';'",
    ];
    let mlua::Error::SyntaxError { message, .. } = error else {
        return NativeError::from(error).into_error();
    };
    let mut error = parse_message(&Source::restore(&message));
    // The part after "near" is the script's own text.
    let complaint = message.split(" near '").next().unwrap_or_default();
    if LIMIT_MESSAGES.iter().any(|words| complaint.contains(words)) {
        error.kind = ErrorKind::Limit;
    } else if DIALECT_MESSAGES.iter().any(|words| message.contains(words)) {
        error.kind = ErrorKind::Unsupported;
    }
    error
}
