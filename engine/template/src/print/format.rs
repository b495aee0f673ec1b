//! A template's values as Go's `fmt` prints them under one verb.

use std::borrow::Cow;

use fleet_twin_go::format::{self, MAX_FLOAT_PRECISION, Spec, integer, string};

use crate::error::{Fault, Outcome};
use crate::limits::Limit;
use crate::value::heap::Heap;
use crate::value::{Value, not_utf8};

/// What a template prints for nil.
pub(crate) const NO_VALUE: &str = "<no value>";

pub(crate) fn append(out: &mut String, text: &str) -> Outcome<()> {
    Limit::TextBytes.check(out.len() + text.len())?;
    out.push_str(text);
    Ok(())
}

/// `%v`.
pub(crate) fn plain<'a>(value: Value<'a>, heap: &Heap<'a>) -> Outcome<Cow<'a, str>> {
    if let Value::Str(text) = value {
        heap.budget.charge(text.len())?;
        return Ok(Cow::Borrowed(text));
    }
    let mut out = String::new();
    write(&mut out, value, Spec::plain(), heap, 0)?;
    Ok(Cow::Owned(out))
}

/// What an action prints.
pub(crate) fn display<'a>(value: Value<'a>, heap: &Heap<'a>) -> Outcome<Cow<'a, str>> {
    match value {
        Value::Absent | Value::Null => Ok(NO_VALUE.into()),
        Value::Root(_) => Ok(plain(value, heap)?
            .trim_start_matches('&')
            .to_owned()
            .into()),
        _ => plain(value, heap),
    }
}

pub(crate) fn write<'a>(
    out: &mut String,
    value: Value<'a>,
    spec: Spec,
    heap: &Heap<'a>,
    depth: usize,
) -> Outcome<()> {
    heap.budget.visit(depth)?;
    let is_struct = matches!(value, Value::Root(_) | Value::Time(_) | Value::Version(_));
    let is_composite = is_struct || matches!(value, Value::List(_) | Value::Map(_));
    if spec.verb == 'p' && is_composite || spec.verb == 'v' && spec.sharp && is_composite {
        return Err(Fault::unsupported("%p and %#v of maps, lists and structs"));
    }
    let (open, close, entries): (_, _, Vec<_>) = match value {
        Value::List(list) => (
            "[",
            "]",
            list.items().iter().map(|&item| (None, item)).collect(),
        ),
        Value::Map(map) => (
            "map[",
            "]",
            map.entries()
                .into_iter()
                .map(|(k, v)| (Some(k), v))
                .collect(),
        ),
        Value::Root(root) if spec.verb == 'v' && !spec.plus && depth == 0 => {
            let open = if value.kind_name() == "ptr" {
                "&{"
            } else {
                "{"
            };
            (
                open,
                "}",
                root.fields
                    .iter()
                    .map(|&(_, field)| (None, field))
                    .collect(),
            )
        }
        Value::Absent | Value::Null if depth > 0 => return append(out, "<nil>"),
        _ => {
            let text = scalar(value, spec)?;
            heap.budget
                .charge(text.len() + spec.precision.unwrap_or(0).min(MAX_FLOAT_PRECISION))?;
            return append(out, &text);
        }
    };
    append(out, open)?;
    for (index, (key, item)) in entries.into_iter().enumerate() {
        append(out, if index > 0 { " " } else { "" })?;
        if let Some(key) = key {
            write(out, Value::Str(key), spec, heap, depth + 1)?;
            append(out, ":")?;
        }
        write(out, item, spec, heap, depth + 1)?;
    }
    append(out, close)
}

pub(crate) fn type_name(value: Value<'_>, spec: Spec) -> String {
    let precision = spec.precision.filter(|_| !value.is_nil());
    string(
        value.type_name(),
        Spec {
            verb: 's',
            precision,
            ..spec
        },
    )
    .unwrap_or_default()
}

fn scalar(value: Value<'_>, spec: Spec) -> Outcome<String> {
    let is_for_text = "vsqxX".contains(spec.verb);
    let text = match value {
        Value::Absent | Value::Null if spec.verb == 'v' => Some(spec.pad("<nil>")),
        Value::Absent | Value::Null => return Ok(format!("%!{}(<nil>)", spec.verb)),
        Value::Bool(value) => "vt"
            .contains(spec.verb)
            .then(|| spec.pad(&value.to_string())),
        Value::Int(value, _) => integer(value, spec),
        Value::Float(value) => float(value, spec)?,
        Value::Str(text) => string(text, spec),
        Value::Binary(bytes) => Some(format::bytes(bytes, spec).ok_or_else(not_utf8)?),
        Value::Time(time) if is_for_text => string(&time.display()?, spec),
        Value::Version(version) if is_for_text => string(&version.to_string(), spec),
        _ => {
            return Err(Fault::unsupported(&format!(
                "this way of printing a {}",
                value.type_name()
            )));
        }
    };
    match text {
        Some(text) => Ok(text),
        None => {
            let shown = match value {
                Value::Int(value, _) => integer(value, Spec { verb: 'd', ..spec }),
                Value::Float(value) => float(value, Spec { verb: 'g', ..spec })?,
                _ => Some(scalar(
                    value,
                    Spec {
                        verb: 'v',
                        sharp: false,
                        ..spec
                    },
                )?),
            };
            Ok(format!(
                "%!{}({}={})",
                spec.verb,
                value.type_name(),
                shown.unwrap_or_default()
            ))
        }
    }
}

fn float(value: f64, spec: Spec) -> Outcome<Option<String>> {
    format::float(value, spec).map_err(|_| Fault::unsupported("this format of a float"))
}
