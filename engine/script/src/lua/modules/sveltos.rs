//! The global functions of libsveltos's `lib/lua/methods.go`.

use fleet_twin_go::encoding::{from_base64, to_base64};
use mlua::Value;

use crate::lua::call::{Call, Reply};

const EMPTY: &str = "provided string is empty";

pub(in crate::lua) fn base64_encode(call: &Call) -> Reply {
    let bytes = call.text(1)?;
    if bytes.is_empty() {
        call.give_failure(EMPTY)
    } else {
        call.give_string(to_base64(&bytes))
    }
}

pub(in crate::lua) fn base64_decode(call: &Call) -> Reply {
    let text = call.text(1)?;
    match from_base64(&text) {
        _ if text.is_empty() => call.give_failure(EMPTY),
        Ok(bytes) => call.give_string(bytes),
        // Sveltos's spelling.
        Err(_) => call.give_failure("deconding failed"),
    }
}

/// The entry that the second argument names, in the table at `path` of the first. Under a path, only a
/// string counts.
pub(in crate::lua) fn lookup(call: &Call, path: &[&str]) -> Reply {
    if call.args.len() != 2 {
        return call.give_failure("expected 2 arguments (table, key)");
    }
    let (mut table, key) = (call.table(1)?.clone(), call.vm.string(&*call.text(2)?)?);
    for name in path {
        let Value::Table(inner) = table.raw_get(*name)? else {
            return call.give(Value::Nil);
        };
        table = inner;
    }
    let value: Value = table.raw_get(key)?;
    call.give((path.is_empty() || value.is_string()).then_some(value))
}
