//! The `sprig` module: the part of Sprig that Sveltos offers to Lua, run by the host.
//!
//! Sveltos changes the arguments or results of several functions, and those changes are made here.
//! The host's work cannot be counted, so it is paid for in advance, by an estimate.

use mlua::{Function, MultiValue, Value};
use serde_json::Value as Json;

use super::{runes, sprig_values};
use crate::ErrorKind;
use crate::budget::check_length;
use crate::lua::Sprig;
use crate::lua::call::{Call, CallResult, NativeFn};
use crate::lua::convert::{self, ArrayItems};
use crate::lua::key_order::{self, Key};
use crate::lua::native_error::{NativeError, NativeResult};
use crate::lua::stdlib::base::describe;
use crate::lua::value::as_number;
use crate::lua::vm::Vm;

/// The registry entry of the function that leads to [`serve`]. Only that one may borrow the host.
pub(in crate::lua) const BRIDGE: &str = "sprig bridge";

pub(in crate::lua) fn library(name: &str) -> Option<NativeFn> {
    let hosted: NativeFn = |call| {
        let bridge: Function = call.vm.lua.named_registry_value(BRIDGE)?;
        Ok(bridge.call((call.name, &call.args))?)
    };
    sprig_values::library(name).or_else(|| parameters(name).map(|_| hosted))
}

#[derive(Clone, Copy)]
enum Parameter {
    Text,
    Integer,
    /// The arguments are read by the function's own rule in [`special_arguments`].
    Special,
}

fn parameters(name: &str) -> Option<&'static [Parameter]> {
    use Parameter::{Integer, Special, Text};
    Some(match name {
        "adler32sum" | "b32dec" | "b32enc" | "base" | "bcrypt" | "camelcase" | "clean" | "dir"
        | "ext" | "genPrivateKey" | "initials" | "isAbs" | "kebabcase" | "nospace" | "osBase"
        | "osClean" | "osDir" | "osExt" | "osIsAbs" | "sha1sum" | "sha256sum" | "sha512sum"
        | "shuffle" | "snakecase" | "swapcase" | "untitle" | "urlParse" => &[Text],
        "decryptAES" | "encryptAES" | "htpasswd" | "regexFind" | "regexMatch" | "semverCompare" => {
            &[Text, Text]
        }
        "abbrev" | "indent" | "nindent" | "trunc" | "wrap" => &[Integer, Text],
        "abbrevboth" | "substr" => &[Integer, Integer, Text],
        "ago" => &[Integer],
        "derivePassword" => &[Integer, Text, Text, Text, Text],
        "plural" | "regexFindAll" | "regexSplit" => &[Text, Text, Integer],
        "regexReplaceAll" | "regexReplaceAllLiteral" => &[Text, Text, Text],
        "wrapWith" => &[Integer, Text, Text],
        "cat" | "duration" | "durationRound" | "quote" | "round" | "seq" | "squote"
        | "toDecimal" | "urlJoin" => &[Special],
        _ => return None,
    })
}

/// Answers a call of the bridge: a function's name, then its arguments.
pub(in crate::lua) fn serve(
    vm: Vm,
    sprig: Sprig,
    mut args: MultiValue,
) -> mlua::Result<MultiValue> {
    let name: String = vm.lua.unpack(args.pop_front().unwrap_or(Value::Nil))?;
    vm.enter(&name, args, &|call| run(call, sprig))
}

fn run(call: &Call, sprig: Sprig) -> CallResult {
    let vm = call.vm;
    let name = call.name;
    let mut args = Vec::new();
    for (position, parameter) in (1..).zip(parameters(name).unwrap_or_default()) {
        match parameter {
            Parameter::Text => args.push(call.utf8(position)?.into()),
            Parameter::Integer => args.push((call.number(position)? as i64).into()),
            Parameter::Special => args = special_arguments(call)?,
        }
    }
    match (name, args.as_mut_slice()) {
        ("wrapWith", [_, text, separator]) => std::mem::swap(text, separator),
        ("substr", [start, end, Json::String(text)]) => {
            let start = start.as_i64().unwrap_or(0).max(0) as usize;
            let end = end.as_i64().unwrap_or(0).clamp(0, text.len() as i64) as usize;
            return call.return_string(text.as_bytes().get(start..end).unwrap_or_default());
        }
        _ => {}
    }
    charge_host_work(call, &args)?;
    if matches!(
        name,
        "ago" | "bcrypt" | "encryptAES" | "genPrivateKey" | "htpasswd" | "shuffle"
    ) {
        vm.session.volatile.set(true);
    }
    let regex = name
        .strip_prefix("regex")
        .map(|rest| format!("mustRegex{rest}"));
    // These functions return `value, nil` or `nil, message`. The others raise their errors.
    let returns_errors = regex.is_some()
        || matches!(
            name,
            "b32dec" | "decryptAES" | "encryptAES" | "semverCompare"
        );
    match sprig(regex.as_deref().unwrap_or(name), &args) {
        Ok(Json::Null) if regex.is_some() => {
            call.return_values((vm.lua.create_table()?, Value::Nil))
        }
        Ok(result) if returns_errors => call.return_values((
            convert::to_lua(vm, &result, ArrayItems::All, 0)?,
            Value::Nil,
        )),
        Ok(result) => call.return_values(convert::to_lua(vm, &result, ArrayItems::All, 0)?),
        Err(error) if returns_errors && error.kind == ErrorKind::Script => {
            call.return_failure(error.message)
        }
        Err(mut error) => {
            error.line = None;
            Err(error.into())
        }
    }
}

fn to_utf8(vm: Vm, value: &Value) -> NativeResult<String> {
    String::from_utf8(describe(vm, value)?)
        .map_err(|_| NativeError::unsupported("Sprig on text that is not UTF-8"))
}

fn special_arguments(call: &Call) -> NativeResult<Vec<Json>> {
    let vm = call.vm;
    let text = |value: &Value| to_utf8(vm, value).map(Json::from);
    if call.name == "cat" {
        return call
            .args
            .iter()
            .filter(|value| !value.is_nil())
            .map(text)
            .collect();
    }
    let first = call.any(1)?;
    Ok(match (call.name, as_number(first)) {
        ("quote" | "squote", _) => key_order::values(vm, call.table(1)?)?
            .map(|value| text(&value?))
            .collect::<NativeResult<_>>()?,
        ("seq", _) => runes::codes(call)?.into_iter().map(Json::from).collect(),
        ("duration", Some(seconds)) => vec![(seconds as i64).to_string().into()],
        ("durationRound", Some(seconds)) => vec![format!("{}s", seconds as i64).into()],
        ("toDecimal", _) if first == &Value::Boolean(true) => vec!["1".into()],
        ("round", number) => {
            let mut args = vec![number.map_or_else(|| text(first), |number| Ok(number.into()))?];
            args.push((call.number(2)? as i64).into());
            if call.args.len() > 2 {
                args.push(call.number(3)?.into());
            }
            args
        }
        ("urlJoin", _) => {
            let table = call.table(1)?;
            let mut parts = serde_json::Map::new();
            for key in key_order::keys(vm, table)? {
                if !matches!(key, Key::Text(_)) {
                    continue;
                }
                let key = key.value(vm)?;
                parts.insert(to_utf8(vm, &key)?, text(&table.raw_get(&key)?)?);
            }
            vec![parts.into()]
        }
        _ => vec![text(first)?],
    })
}

/// Pays for the host's work, and refuses a call whose result could be too long.
fn charge_host_work(call: &Call, args: &[Json]) -> NativeResult<()> {
    let text = |index: usize| args.get(index).and_then(Json::as_str).unwrap_or_default();
    let size = |index: usize| {
        args.get(index)
            .and_then(Json::as_i64)
            .map_or(0, |size| size.unsigned_abs() as usize)
    };
    let growth = match call.name {
        "indent" | "nindent" => size(0).saturating_mul(text(1).split('\n').count()),
        "seq" => {
            let count = match args {
                [first, .., last] => {
                    let first = first.as_i64().unwrap_or(0);
                    let last = last.as_i64().unwrap_or(0);
                    first.abs_diff(last) as usize
                }
                _ => size(0),
            };
            count.saturating_mul(8)
        }
        "regexReplaceAll" | "regexReplaceAllLiteral" => (text(1).len() + 1) * text(2).len(),
        "wrapWith" => text(1).len() * text(2).len() / size(0).max(1),
        _ => 0,
    };
    check_length(growth)?;
    let work = match call.name {
        "bcrypt" | "derivePassword" | "genPrivateKey" | "htpasswd" => 2_000_000,
        name if name.starts_with("regex") => 10_000 + text(0).len() * (100 + text(1).len() / 8),
        _ => 500,
    };
    let bytes: usize = (0..args.len()).map(|index| text(index).len()).sum();
    Ok(call.vm.spend(work + growth + 4 * bytes)?)
}
