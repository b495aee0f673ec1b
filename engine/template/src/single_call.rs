//! Calls one function outside any template, with arguments and a result in JSON. Lua's `sprig`
//! module runs on this.

use serde_json::Value as Json;

use crate::encode::json;
use crate::error::{Error, Failure, Result};
use crate::functions::{self, Functions, Param};
use crate::go::regexp::PatternCache;
use crate::go::time::Time;
use crate::value::heap::{Heap, NumberType};
use crate::value::{IntType, Value, not_utf8};

/// Calls one template function, other than those that read `MgmtResources`.
///
/// A number is converted to the type that the function takes. Times and versions come back as
/// strings, and a function that takes a time accepts RFC 3339 text. Errors are placed at 1:1.
pub fn call_function(
    name: &str,
    args: &[Json],
    now_unix_seconds: i64,
    seed: u64,
) -> Result<Json, Error> {
    let patterns = PatternCache::default();
    let heap = Heap::new(&patterns, now_unix_seconds, seed);
    call_with_json(&heap, name, args).map_err(|failure| failure.into_error("", Vec::new()))
}

fn call_with_json<'a>(heap: &'a Heap<'a>, name: &str, args: &'a [Json]) -> Result<Json> {
    let (name, function) = functions::find(name, Functions::ReferenceName)
        .ok_or_else(|| Failure::parse(0, format!("function {name:?} not defined")))?;
    function.signature.check_count(name, args.len())?;
    let args = args.iter().enumerate().map(|(position, json)| {
        let param = function.signature.param(position);
        let value = convert(heap.borrow(json, NumberType::Kubernetes), param);
        param.accept(value, heap)
    });
    let result = function.call(name, heap, &args.collect::<Result<Vec<_>>>()?)?;
    if let Value::Binary(_) = result {
        return Err(not_utf8());
    }
    let text = json::write(result, json::Style::Raw, &heap.budget)?;
    Ok(serde_json::from_str(&text).expect("the JSON writer's output is JSON of bounded depth"))
}

/// Converts a value from JSON to the Go type of `param`, where JSON cannot express that type.
fn convert(value: Value<'_>, param: Param) -> Value<'_> {
    match (param, value) {
        (Param::Int, Value::Int(integer, _)) => Value::Int(integer, IntType::Int),
        (Param::Float, Value::Int(integer, _)) => Value::Float(integer as f64),
        (Param::Time | Param::AnyTime, Value::Str(text)) => {
            Time::from_rfc3339(text).map_or(value, Value::Time)
        }
        _ => value,
    }
}
