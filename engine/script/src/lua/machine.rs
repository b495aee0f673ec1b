//! One evaluation: a new interpreter, the script's top level, then its `evaluate` function.

use std::panic::{AssertUnwindSafe, catch_unwind};

use mlua::chunk::ChunkMode;
use mlua::{Function, HookTriggers, Lua, LuaOptions, StdLib, Value, VmState};
use serde_json::Value as Json;

use super::data::{self, Arrays};
use super::fault::{CHUNK, Fault, Outcome, locate};
use super::output::{ITEMS, Output};
use super::session::{HOOK_INSTRUCTIONS, Session};
use super::source::Source;
use super::vm::Vm;
use super::{Host, globals, modules, stdlib};
use crate::{Error, ErrorKind};

/// What Sveltos runs a script for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Entry {
    Health,
    Resources,
    /// Its input is only the argument of `evaluate`.
    Filter,
    /// As `Resources`, with a list for a result.
    List,
}

pub(super) fn evaluate(
    script: &str,
    entry: Entry,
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
            Ok(run(vm, &source, entry, input))
        })?
    }));
    session.verdict()?;
    match outcome {
        Ok(Ok(fields)) => Ok(Output {
            fields,
            volatile: session.volatile.get(),
        }),
        Ok(Err(fault)) => Err(fault.into_error()),
        Err(_) => Err(Error::limit("the script holds too many values at once")),
    }
}

fn run(
    vm: Vm,
    source: &Source,
    entry: Entry,
    input: Option<&Json>,
) -> Outcome<serde_json::Map<String, Json>> {
    let chunk = vm
        .lua
        .load(&source.text)
        .set_name(format!("={CHUNK}"))
        .set_mode(ChunkMode::Text);
    let chunk = chunk.into_function().map_err(refusal)?;
    let environment = vm.lua.globals();
    let pcall: Function = environment.raw_get("pcall")?;
    globals::install(vm, source)?;
    for literal in &source.long_literals {
        // An escape may stand for a zero byte.
        vm.session.admit(
            literal
                .trim_start_matches(['"', '\'', '[', '='])
                .replace("\\0", "\0")
                .as_bytes(),
        )?;
    }
    if entry == Entry::Health && source.mentions("metrics") {
        environment.raw_set("metrics", vm.lua.create_table()?)?;
    }
    let input = input.map_or(Ok(Value::Nil), |input| {
        data::to_lua(vm, input, Arrays::Lossy, 0)
    })?;
    let session = vm.session.clone();
    vm.lua.set_global_hook(
        HookTriggers::new().every_nth_instruction(HOOK_INSTRUCTIONS),
        move |lua, _| {
            let vm = Vm {
                lua,
                session: &session,
            };
            vm.tick()
                .map(|()| VmState::Continue)
                .map_err(|error| vm.raise(error.into()))
        },
    )?;

    // Through `pcall`, the error arrives as the script threw it, without addresses or a traceback.
    let call = |(succeeded, value): (bool, Value)| match succeeded {
        true => Ok(value),
        false => Err(stdlib::protected::thrown(&value)),
    };
    call(pcall.call(chunk)?)?;
    match entry {
        Entry::Health => environment.set("obj", &input)?,
        Entry::Resources | Entry::List => environment.set("resources", &input)?,
        Entry::Filter => {}
    }
    let evaluate: Value = environment.get("evaluate")?;
    if evaluate.is_nil() {
        return Err(Fault::script("the script defines no function `evaluate`"));
    }
    let Value::Table(result) = call(pcall.call((evaluate, input))?)? else {
        return Err(Fault::script("lua script output is not a lua table"));
    };
    match data::from_result(vm, &Value::Table(result), 0)? {
        Json::Object(_) if entry == Entry::List => Ok(serde_json::Map::new()),
        list if entry == Entry::List => Ok([(ITEMS.into(), list)].into_iter().collect()),
        Json::Object(fields) => Ok(fields),
        _ => Err(Fault::script(
            "the script's result is a list, not a table of named fields",
        )),
    }
}

/// Sorts a compile error by whether gopher-lua has it too.
fn refusal(error: mlua::Error) -> Error {
    const LIMITS: [&str; 5] = [
        "too many",
        "has more than",
        "too complex",
        "too long",
        "overflow",
    ];
    const DIALECT: [&str; 4] = [
        "nesting of [[",
        "escape sequence too large",
        "symbol near ';'",
        "expected near ';'",
    ];
    let mlua::Error::SyntaxError { message, .. } = error else {
        return Fault::from(error).into_error();
    };
    let mut error = locate(&Source::restore(&message));
    // What follows "near" is the script's own text.
    let complaint = message.split(" near '").next().unwrap_or_default();
    if LIMITS.iter().any(|words| complaint.contains(words)) {
        error.kind = ErrorKind::Limit;
    } else if DIALECT.iter().any(|words| message.contains(words)) {
        error.kind = ErrorKind::Unsupported;
    }
    error
}
