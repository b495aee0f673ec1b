//! One function called outside any template, for those who hold their arguments as JSON.

use serde_json::Value as Json;

use crate::encode::json;
use crate::error::{Error, Fault, Outcome};
use crate::functions::{self, Functions, Param};
use crate::go::regexp::Patterns;
use crate::go::time::Time;
use crate::value::heap::{Heap, Numbers};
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
    let patterns = Patterns::default();
    let heap = Heap::new(&patterns, now_unix_seconds, seed);
    call_with_json(&heap, name, args).map_err(|fault| fault.into_error("", Vec::new()))
}

fn call_with_json<'a>(heap: &'a Heap<'a>, name: &str, args: &'a [Json]) -> Outcome<Json> {
    let (name, function) = functions::find(name, Functions::ReferenceName)
        .ok_or_else(|| Fault::parse(0, format!("function {name:?} not defined")))?;
    function.signature.check_count(name, args.len())?;
    let args = args.iter().enumerate().map(|(position, json)| {
        let param = function.signature.param(position);
        param.accept(
            match (param, heap.borrow(json, Numbers::Kubernetes)) {
                (Param::Int, Value::Int(whole, _)) => Value::Int(whole, IntType::Int),
                (Param::Float, Value::Int(whole, _)) => Value::Float(whole as f64),
                (Param::Time | Param::Moment, Value::Str(text)) => {
                    Time::from_rfc3339(text).map_or(Value::Str(text), Value::Time)
                }
                (_, value) => value,
            },
            heap,
        )
    });
    let result = function.call(name, heap, &args.collect::<Outcome<Vec<_>>>()?)?;
    if let Value::Binary(_) = result {
        return Err(not_utf8());
    }
    let text = json::write(result, json::Style::Raw, &heap.budget)?;
    Ok(serde_json::from_str(&text).expect("the JSON writer's output is JSON of bounded depth"))
}
