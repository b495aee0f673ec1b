//! The global functions of libsveltos's `lib/lua/methods.go`.

use fleet_twin_go::encoding::{from_base64, to_base64};
use mlua::Value;

use crate::lua::call::{Call, CallResult};

const EMPTY: &str = "provided string is empty";

pub(in crate::lua) fn base64_encode(call: &Call) -> CallResult {
    let bytes = call.text(1)?;
    if bytes.is_empty() {
        call.return_failure(EMPTY)
    } else {
        call.return_string(to_base64(&bytes))
    }
}

pub(in crate::lua) fn base64_decode(call: &Call) -> CallResult {
    let text = call.text(1)?;
    if text.is_empty() {
        return call.return_failure(EMPTY);
    }
    match from_base64(&text) {
        Ok(bytes) => call.return_string(bytes),
        // The misspelling is Sveltos's.
        Err(_) => call.return_failure("deconding failed"),
    }
}

/// Looks up the key in the second argument, in the table at `path` within the first. Under a path,
/// only a string counts.
pub(in crate::lua) fn lookup(call: &Call, path: &[&str]) -> CallResult {
    if call.args.len() != 2 {
        return call.return_failure("expected 2 arguments (table, key)");
    }
    let mut table = call.table(1)?.clone();
    let key = call.vm.string(&*call.text(2)?)?;
    for name in path {
        let Value::Table(inner) = table.raw_get(*name)? else {
            return call.return_values(Value::Nil);
        };
        table = inner;
    }
    let value: Value = table.raw_get(key)?;
    call.return_values((path.is_empty() || value.is_string()).then_some(value))
}
