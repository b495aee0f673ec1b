//! The `sprig` functions that need no host: those on Lua's own values, raw bytes or the session's seed.

use std::collections::BTreeSet;

use fleet_twin_go::encoding::{from_base64, to_base64};
use mlua::Value;

use crate::lua::call::{Call, Native, Reply};
use crate::lua::fault::Outcome;
use crate::lua::order;
use crate::lua::stdlib::base::describe;
use crate::lua::value::as_number;

pub(super) fn library(name: &str) -> Option<Native> {
    Some(match name {
        "all" => |call| call.give(!emptiness(call)?.contains(&true)),
        "any" => |call| call.give(emptiness(call)?.contains(&false)),
        "b64dec" => |call| match from_base64(&call.text(1)?) {
            Ok(bytes) => call.give((call.vm.string(bytes)?, Value::Nil)),
            Err(_) => call.give_failure("b64dec: illegal base64 data"),
        },
        "b64enc" => |call| call.give_string(to_base64(&call.text(1)?)),
        "coalesce" => |call| {
            call.any(1)?;
            call.give(call.args.iter().find(|value| !is_empty(value)))
        },
        "compact" => |call| keep(call, |value| Ok(!is_empty(value))),
        "empty" => |call| call.give(is_empty(call.any(1)?)),
        "randInt" => |call| {
            let (low, high) = (call.number(1)? as i64, call.number(2)? as i64);
            call.give(if high <= low {
                low
            } else {
                call.vm.session.draw(|random| random.i64(low..high))
            })
        },
        "sortAlpha" => sort_alpha,
        "ternary" => |call| {
            let condition = call
                .get(3)
                .as_boolean()
                .ok_or_else(|| call.bad(3, "boolean"))?;
            call.give(call.get(if condition { 1 } else { 2 }))
        },
        "uniq" => |call| {
            let mut seen = BTreeSet::new();
            keep(call, |value| Ok(seen.insert(describe(call.vm, value)?)))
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

fn emptiness(call: &Call) -> Outcome<Vec<bool>> {
    order::values(call.vm, call.table(1)?)?
        .map(|value| Ok(is_empty(&value?)))
        .collect()
}

fn keep(call: &Call, mut wanted: impl FnMut(&Value) -> Outcome<bool>) -> Reply {
    let values = order::values(call.vm, call.table(1)?)?;
    let kept = values
        .map(|value| value.and_then(|value| Ok(if wanted(&value)? { value } else { Value::Nil })));
    call.give(call.vm.list(kept)?)
}

fn sort_alpha(call: &Call) -> Reply {
    let mut texts = match call.any(1)? {
        Value::Table(table) => order::values(call.vm, table)?
            .map(|value| describe(call.vm, &value?))
            .collect(),
        other => describe(call.vm, other).map(|text| vec![text]),
    }?;
    texts.sort();
    call.give(call.vm.strings(texts)?)
}
