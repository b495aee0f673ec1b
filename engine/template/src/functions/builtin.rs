//! The functions of `text/template` itself. Sprig replaces its `slice`.

use std::cmp::Ordering;

use super::Param::{Any, Str};
use super::{Call, Function, fixed, variadic};
use crate::error::{Fault, Outcome};
use crate::go::escape;
use crate::print::format::{self, append};
use crate::print::printf;
use crate::value::{IntType, Value};

pub(super) const TABLE: &[Function] = &[
    Function {
        stops_at: Some(false),
        ..variadic(&["and"], &[Any], Any, |c| Ok(first_or_last(c, false)))
    },
    Function {
        stops_at: Some(true),
        ..variadic(&["or"], &[Any], Any, |c| Ok(first_or_last(c, true)))
    },
    fixed(&["not"], &[Any], |c| Ok(Value::Bool(!c.args[0].is_true()))),
    variadic(&["eq"], &[Any], Any, |c| equals_any(c).map(Value::Bool)),
    fixed(&["ne"], &[Any, Any], |c| Ok(Value::Bool(!equals_any(c)?))),
    fixed(&["lt"], &[Any, Any], |c| {
        Ok(Value::Bool(order(c)?.is_some_and(Ordering::is_lt)))
    }),
    fixed(&["le"], &[Any, Any], |c| {
        Ok(Value::Bool(order(c)?.is_some_and(Ordering::is_le)))
    }),
    fixed(&["gt"], &[Any, Any], |c| {
        Ok(Value::Bool(order(c)?.is_none_or(Ordering::is_gt)))
    }),
    fixed(&["ge"], &[Any, Any], |c| {
        Ok(Value::Bool(order(c)?.is_none_or(Ordering::is_ge)))
    }),
    fixed(&["len"], &[Any], length),
    variadic(&["index"], &[Any], Any, index),
    variadic(&["call"], &[Any], Any, |c| {
        Err(Fault::exec(format!(
            "non-function of type {}",
            c.args[0].type_name()
        )))
    }),
    variadic(&["print"], &[], Any, |c| c.heap.string(print(c, c.args)?)),
    variadic(&["println"], &[], Any, println),
    variadic(&["printf"], &[Str], Any, |c| {
        c.heap
            .string(printf::printf(c.text(0)?, &c.args[1..], c.heap)?)
    }),
    variadic(&["html"], &[], Any, |c| {
        c.heap.string(escape::html(&for_escaper(c)?))
    }),
    variadic(&["js"], &[], Any, |c| {
        c.heap.string(escape::javascript(&for_escaper(c)?))
    }),
    variadic(&["urlquery"], &[], Any, |c| {
        c.heap.string(escape::query(&for_escaper(c)?))
    }),
];

fn first_or_last<'a>(c: &Call<'a, '_>, decisive: bool) -> Value<'a> {
    *c.args
        .iter()
        .find(|value| value.is_true() == decisive)
        .or(c.args.last())
        .unwrap_or(&Value::Null)
}

fn incompatible(left: Value<'_>, right: Value<'_>) -> Fault {
    Fault::exec(format!(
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

fn equals_any(c: &Call<'_, '_>) -> Outcome<bool> {
    if c.args.len() < 2 {
        return Err(Fault::exec("missing argument for comparison"));
    }
    for &other in &c.args[1..] {
        if equals(c, c.args[0], other)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn equals<'a>(c: &Call<'a, '_>, left: Value<'a>, right: Value<'a>) -> Outcome<bool> {
    match (left, right) {
        _ if left.is_nil() || right.is_nil() => Ok(left.is_any_nil() == right.is_any_nil()),
        (Value::Bool(a), Value::Bool(b)) => Ok(a == b),
        _ if is_basic(left) || is_basic(right) => {
            Ok(compare(c, left, right)? == Some(Ordering::Equal))
        }
        _ if left.kind_name() != right.kind_name() => Err(Fault::exec("non-comparable types")),
        _ if left.is_any_nil() || right.is_any_nil() => Ok(left.is_any_nil() == right.is_any_nil()),
        (Value::Map(_) | Value::List(_), _) => Err(Fault::exec(format!(
            "non-comparable type {}",
            right.type_name()
        ))),
        (Value::Version(a), Value::Version(b)) => Ok(std::ptr::eq(a, b)),
        _ => Err(Fault::unsupported("comparing structs")),
    }
}

fn compare(c: &Call<'_, '_>, left: Value<'_>, right: Value<'_>) -> Outcome<Option<Ordering>> {
    match (left, right, left.bytes().zip(right.bytes())) {
        (_, _, Some((a, b))) => c
            .heap
            .budget
            .charge(a.len().min(b.len()))
            .map(|()| Some(a.cmp(b))),
        (Value::Int(a, _), Value::Int(b, _), _) => Ok(Some(a.cmp(&b))),
        (Value::Float(a), Value::Float(b), _) => Ok(a.partial_cmp(&b)),
        _ => Err(incompatible(left, right)),
    }
}

fn order(c: &Call<'_, '_>) -> Outcome<Option<Ordering>> {
    let (left, right) = (c.args[0], c.args[1]);
    if !is_basic(left)
        || !is_basic(right)
        || matches!((left, right), (Value::Bool(_), Value::Bool(_)))
    {
        return Err(Fault::exec("invalid type for comparison"));
    }
    compare(c, left, right)
}

fn length<'a>(c: &Call<'a, '_>) -> Outcome<Value<'a>> {
    let length = match c.args[0] {
        Value::List(list) => list.len(),
        Value::Map(map) => map.len(),
        other => other
            .bytes()
            .ok_or_else(|| Fault::exec(format!("len of type {}", other.type_name())))?
            .len(),
    };
    Ok(Value::int(length as i64))
}

fn index<'a>(c: &Call<'a, '_>) -> Outcome<Value<'a>> {
    if c.args[0].is_nil() {
        return Err(Fault::exec("index of untyped nil"));
    }
    c.args[1..]
        .iter()
        .try_fold(c.args[0], |item, &key| match (item, item.bytes()) {
            (_, Some(bytes)) => Ok(Value::Int(
                bytes[position(key, bytes.len())?].into(),
                IntType::Uint8,
            )),
            (Value::List(list), _) => Ok(list.items()[position(key, list.len())?]),
            (Value::Map(map), _) => match key {
                Value::Str(_) | Value::Binary(_) => {
                    Ok(map.get(key.text()?).unwrap_or_else(|| map.zero_value()))
                }
                Value::Null => Err(Fault::exec("value is nil; should be of type string")),
                _ => Err(Fault::exec(format!(
                    "value has type {}; should be string",
                    key.type_name()
                ))),
            },
            (Value::Null, _) => Err(Fault::exec("index of nil pointer")),
            _ => Err(Fault::exec(format!(
                "can't index item of type {}",
                item.type_name()
            ))),
        })
}

fn position(key: Value<'_>, length: usize) -> Outcome<usize> {
    match key {
        Value::Int(at, _) => usize::try_from(at)
            .ok()
            .filter(|&at| at < length)
            .ok_or_else(|| Fault::exec("index out of range")),
        Value::Null => Err(Fault::exec("cannot index slice/array with nil")),
        _ => Err(Fault::exec(format!(
            "cannot index slice/array with type {}",
            key.type_name()
        ))),
    }
}

/// A space goes between two values when neither is a string.
fn print<'a>(c: &Call<'a, '_>, values: &[Value<'a>]) -> Outcome<String> {
    let mut out = String::new();
    for (index, &value) in values.iter().enumerate() {
        if index > 0 && value.bytes().is_none() && values[index - 1].bytes().is_none() {
            out.push(' ');
        }
        append(&mut out, &format::plain(value, c.heap)?)?;
    }
    Ok(out)
}

/// The escapers see nil as a string.
fn for_escaper(c: &Call<'_, '_>) -> Outcome<String> {
    let values = c.args.iter().map(|&value| {
        if value.is_nil() {
            Value::Str(format::NO_VALUE)
        } else {
            value
        }
    });
    print(c, &values.collect::<Vec<_>>())
}

fn println<'a>(c: &Call<'a, '_>) -> Outcome<Value<'a>> {
    let line = c.join(
        " ",
        c.args.iter().map(|&value| format::plain(value, c.heap)),
    )?;
    c.heap.string([line.text()?, "\n"].concat())
}
