//! The functions of `text/template` itself. Sprig replaces its `slice`.

use std::cmp::Ordering;

use super::Param::{Any, Str};
use super::{Call, Function, fixed, variadic};
use crate::error::{Failure, Result};
use crate::go::escape;
use crate::print::format::{self, append};
use crate::print::printf;
use crate::value::{IntType, Value};

pub(super) const TABLE: &[Function] = &[
    Function {
        short_circuits_on: Some(false),
        ..variadic(&["and"], &[Any], Any, |call| Ok(first_or_last(call, false)))
    },
    Function {
        short_circuits_on: Some(true),
        ..variadic(&["or"], &[Any], Any, |call| Ok(first_or_last(call, true)))
    },
    fixed(&["not"], &[Any], |call| {
        Ok(Value::Bool(!call.args[0].is_true()))
    }),
    variadic(&["eq"], &[Any], Any, |call| {
        equals_any(call).map(Value::Bool)
    }),
    fixed(&["ne"], &[Any, Any], |call| {
        Ok(Value::Bool(!equals_any(call)?))
    }),
    fixed(&["lt"], &[Any, Any], |call| {
        Ok(Value::Bool(order(call)?.is_some_and(Ordering::is_lt)))
    }),
    fixed(&["le"], &[Any, Any], |call| {
        Ok(Value::Bool(order(call)?.is_some_and(Ordering::is_le)))
    }),
    fixed(&["gt"], &[Any, Any], |call| {
        Ok(Value::Bool(order(call)?.is_none_or(Ordering::is_gt)))
    }),
    fixed(&["ge"], &[Any, Any], |call| {
        Ok(Value::Bool(order(call)?.is_none_or(Ordering::is_ge)))
    }),
    fixed(&["len"], &[Any], length),
    variadic(&["index"], &[Any], Any, index),
    variadic(&["call"], &[Any], Any, |call| {
        Err(Failure::exec(format!(
            "non-function of type {}",
            call.args[0].type_name()
        )))
    }),
    variadic(&["print"], &[], Any, |call| {
        call.heap.string(print(call, call.args)?)
    }),
    variadic(&["println"], &[], Any, println),
    variadic(&["printf"], &[Str], Any, |call| {
        call.heap
            .string(printf::printf(call.text(0)?, &call.args[1..], call.heap)?)
    }),
    variadic(&["html"], &[], Any, |call| {
        call.heap.string(escape::html(&print_for_escaper(call)?))
    }),
    variadic(&["js"], &[], Any, |call| {
        call.heap
            .string(escape::javascript(&print_for_escaper(call)?))
    }),
    variadic(&["urlquery"], &[], Any, |call| {
        call.heap.string(escape::query(&print_for_escaper(call)?))
    }),
];

/// Returns the first argument whose truth is `deciding_truth`, or else the last one.
fn first_or_last<'a>(call: &Call<'a, '_>, deciding_truth: bool) -> Value<'a> {
    *call
        .args
        .iter()
        .find(|value| value.is_true() == deciding_truth)
        .or(call.args.last())
        .unwrap_or(&Value::Null)
}

fn incompatible(left: Value<'_>, right: Value<'_>) -> Failure {
    Failure::exec(format!(
        "incompatible types for comparison: {} and {}",
        left.type_name(),
        right.type_name()
    ))
}

fn is_basic(value: Value<'_>) -> bool {
    matches!(
        value,
        Value::Bool(_) | Value::Int(..) | Value::Float(_) | Value::Str(_) | Value::Binary(_)
    )
}

fn equals_any(call: &Call<'_, '_>) -> Result<bool> {
    if call.args.len() < 2 {
        return Err(Failure::exec("missing argument for comparison"));
    }
    for &other in &call.args[1..] {
        if equals(call, call.args[0], other)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn equals<'a>(call: &Call<'a, '_>, left: Value<'a>, right: Value<'a>) -> Result<bool> {
    match (left, right) {
        _ if left.is_nil() || right.is_nil() => Ok(left.is_any_nil() == right.is_any_nil()),
        (Value::Bool(a), Value::Bool(b)) => Ok(a == b),
        _ if is_basic(left) || is_basic(right) => {
            Ok(compare(call, left, right)? == Some(Ordering::Equal))
        }
        _ if left.kind_name() != right.kind_name() => Err(Failure::exec("non-comparable types")),
        _ if left.is_any_nil() || right.is_any_nil() => Ok(left.is_any_nil() == right.is_any_nil()),
        (Value::Map(_) | Value::List(_), _) => Err(Failure::exec(format!(
            "non-comparable type {}",
            right.type_name()
        ))),
        (Value::Version(a), Value::Version(b)) => Ok(std::ptr::eq(a, b)),
        _ => Err(Failure::unsupported("comparing structs")),
    }
}

fn compare(call: &Call<'_, '_>, left: Value<'_>, right: Value<'_>) -> Result<Option<Ordering>> {
    if let Some((a, b)) = left.bytes().zip(right.bytes()) {
        call.heap.budget.charge(a.len().min(b.len()))?;
        return Ok(Some(a.cmp(b)));
    }
    match (left, right) {
        (Value::Int(a, _), Value::Int(b, _)) => Ok(Some(a.cmp(&b))),
        (Value::Float(a), Value::Float(b)) => Ok(a.partial_cmp(&b)),
        _ => Err(incompatible(left, right)),
    }
}

fn order(call: &Call<'_, '_>) -> Result<Option<Ordering>> {
    let left = call.args[0];
    let right = call.args[1];
    if !is_basic(left)
        || !is_basic(right)
        || matches!((left, right), (Value::Bool(_), Value::Bool(_)))
    {
        return Err(Failure::exec("invalid type for comparison"));
    }
    compare(call, left, right)
}

fn length<'a>(call: &Call<'a, '_>) -> Result<Value<'a>> {
    let length = match call.args[0] {
        Value::List(list) => list.len(),
        Value::Map(map) => map.len(),
        other => other
            .bytes()
            .ok_or_else(|| Failure::exec(format!("len of type {}", other.type_name())))?
            .len(),
    };
    Ok(Value::int(length as i64))
}

fn index<'a>(call: &Call<'a, '_>) -> Result<Value<'a>> {
    if call.args[0].is_nil() {
        return Err(Failure::exec("index of untyped nil"));
    }
    call.args[1..]
        .iter()
        .try_fold(call.args[0], |item, &key| index_once(item, key))
}

fn index_once<'a>(item: Value<'a>, key: Value<'a>) -> Result<Value<'a>> {
    if let Some(bytes) = item.bytes() {
        let byte = bytes[checked_index(key, bytes.len())?];
        return Ok(Value::Int(byte.into(), IntType::Uint8));
    }
    match item {
        Value::List(list) => Ok(list.items()[checked_index(key, list.len())?]),
        Value::Map(map) => match key {
            Value::Str(_) | Value::Binary(_) => {
                Ok(map.get(key.text()?).unwrap_or_else(|| map.zero_value()))
            }
            Value::Null => Err(Failure::exec("value is nil; should be of type string")),
            _ => Err(Failure::exec(format!(
                "value has type {}; should be string",
                key.type_name()
            ))),
        },
        Value::Null => Err(Failure::exec("index of nil pointer")),
        _ => Err(Failure::exec(format!(
            "can't index item of type {}",
            item.type_name()
        ))),
    }
}

fn checked_index(key: Value<'_>, length: usize) -> Result<usize> {
    match key {
        Value::Int(index, _) => usize::try_from(index)
            .ok()
            .filter(|&index| index < length)
            .ok_or_else(|| Failure::exec("index out of range")),
        Value::Null => Err(Failure::exec("cannot index slice/array with nil")),
        _ => Err(Failure::exec(format!(
            "cannot index slice/array with type {}",
            key.type_name()
        ))),
    }
}

/// A space goes between two values when neither is a string.
fn print<'a>(call: &Call<'a, '_>, values: &[Value<'a>]) -> Result<String> {
    let mut out = String::new();
    for (index, &value) in values.iter().enumerate() {
        if index > 0 && value.bytes().is_none() && values[index - 1].bytes().is_none() {
            out.push(' ');
        }
        append(&mut out, &format::plain(value, call.heap)?)?;
    }
    Ok(out)
}

/// Prints the arguments for `html`, `js` or `urlquery`, which see nil as a string.
fn print_for_escaper(call: &Call<'_, '_>) -> Result<String> {
    let values = call.args.iter().map(|&value| {
        if value.is_nil() {
            Value::Str(format::NO_VALUE)
        } else {
            value
        }
    });
    print(call, &values.collect::<Vec<_>>())
}

fn println<'a>(call: &Call<'a, '_>) -> Result<Value<'a>> {
    let line = call.join(
        " ",
        call.args
            .iter()
            .map(|&value| format::plain(value, call.heap)),
    )?;
    call.heap.string([line.text()?, "\n"].concat())
}
