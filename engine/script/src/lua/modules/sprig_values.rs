//! The `sprig` functions that need no host: those on Lua's own values, raw bytes or the session's seed.

use std::collections::BTreeSet;

use fleet_twin_go::encoding::{from_base64, to_base64};
use mlua::Value;

use crate::lua::call::{Call, CallResult, NativeFn};
use crate::lua::key_order;
use crate::lua::native_error::NativeResult;
use crate::lua::stdlib::base::describe;
use crate::lua::value::as_number;

pub(super) fn library(name: &str) -> Option<NativeFn> {
    Some(match name {
        "all" => |call| call.return_values(!emptiness(call)?.contains(&true)),
        "any" => |call| call.return_values(emptiness(call)?.contains(&false)),
        "b64dec" => |call| match from_base64(&call.text(1)?) {
            Ok(bytes) => call.return_values((call.vm.string(bytes)?, Value::Nil)),
            Err(_) => call.return_failure("b64dec: illegal base64 data"),
        },
        "b64enc" => |call| call.return_string(to_base64(&call.text(1)?)),
        "coalesce" => |call| {
            call.any(1)?;
            call.return_values(call.args.iter().find(|value| !is_empty(value)))
        },
        "compact" => |call| filter_values(call, |value| Ok(!is_empty(value))),
        "empty" => |call| call.return_values(is_empty(call.any(1)?)),
        "randInt" => |call| {
            let low = call.number(1)? as i64;
            let high = call.number(2)? as i64;
            if high <= low {
                return call.return_values(low);
            }
            call.return_values(call.vm.session.with_rng(|random| random.i64(low..high)))
        },
        "sortAlpha" => sort_alpha,
        "ternary" => |call| {
            let condition = call
                .get(3)
                .as_boolean()
                .ok_or_else(|| call.bad_argument(3, "boolean"))?;
            call.return_values(call.get(if condition { 1 } else { 2 }))
        },
        "uniq" => |call| {
            let mut seen = BTreeSet::new();
            filter_values(call, |value| Ok(seen.insert(describe(call.vm, value)?)))
        },
        _ => return None,
    })
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Nil | Value::Boolean(false) => true,
        Value::String(text) => text.as_bytes().is_empty(),
        Value::Table(table) => table.is_empty(),
        other => as_number(other) == Some(0.0),
    }
}

fn emptiness(call: &Call) -> NativeResult<Vec<bool>> {
    key_order::values(call.vm, call.table(1)?)?
        .map(|value| Ok(is_empty(&value?)))
        .collect()
}

fn filter_values(call: &Call, mut keep: impl FnMut(&Value) -> NativeResult<bool>) -> CallResult {
    let values = key_order::values(call.vm, call.table(1)?)?;
    // `Vm::list` leaves out nil.
    let kept = values.map(|value| {
        let value = value?;
        Ok(if keep(&value)? { value } else { Value::Nil })
    });
    call.return_values(call.vm.list(kept)?)
}

fn sort_alpha(call: &Call) -> CallResult {
    let mut texts = match call.any(1)? {
        Value::Table(table) => key_order::values(call.vm, table)?
            .map(|value| describe(call.vm, &value?))
            .collect(),
        other => describe(call.vm, other).map(|text| vec![text]),
    }?;
    texts.sort();
    call.return_values(call.vm.strings(texts)?)
}
