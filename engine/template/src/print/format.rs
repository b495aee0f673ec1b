//! A template's values as Go's `fmt` prints them under one verb.

use std::borrow::Cow;

use fleet_twin_go::format::{self, MAX_FLOAT_PRECISION, Spec, integer, string};

use crate::error::{Failure, Result};
use crate::limits::Limit;
use crate::value::heap::Heap;
use crate::value::{Value, not_utf8};

/// The text that a template prints for nil.
pub(crate) const NO_VALUE: &str = "<no value>";

/// Appends `text`, unless that would make `out` too long.
pub(crate) fn append(out: &mut String, text: &str) -> Result<()> {
    Limit::TextBytes.check(out.len() + text.len())?;
    out.push_str(text);
    Ok(())
}

/// Formats `value` as `%v` does.
pub(crate) fn plain<'a>(value: Value<'a>, heap: &Heap<'a>) -> Result<Cow<'a, str>> {
    if let Value::Str(text) = value {
        heap.budget.charge(text.len())?;
        return Ok(Cow::Borrowed(text));
    }
    let mut out = String::new();
    write(&mut out, value, Spec::plain(), heap, 0)?;
    Ok(Cow::Owned(out))
}

/// Formats `value` as an action such as `{{ . }}` prints it.
pub(crate) fn display<'a>(value: Value<'a>, heap: &Heap<'a>) -> Result<Cow<'a, str>> {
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
) -> Result<()> {
    heap.budget.visit(depth)?;
    let is_struct = matches!(value, Value::Root(_) | Value::Time(_) | Value::Version(_));
    let is_composite = is_struct || matches!(value, Value::List(_) | Value::Map(_));
    if is_composite && (spec.verb == 'p' || spec.verb == 'v' && spec.sharp) {
        return Err(Failure::unsupported(
            "%p and %#v of maps, lists and structs",
        ));
    }
    match value {
        Value::List(list) => {
            let items = list.items().iter().copied();
            append(out, "[")?;
            write_spaced(out, items, spec, heap, depth + 1)?;
            append(out, "]")
        }
        Value::Map(map) => {
            let entries = map.entries();
            append(out, "map[")?;
            for (index, (key, item)) in entries.into_iter().enumerate() {
                if index > 0 {
                    append(out, " ")?;
                }
                write(out, Value::Str(key), spec, heap, depth + 1)?;
                append(out, ":")?;
                write(out, item, spec, heap, depth + 1)?;
            }
            append(out, "]")
        }
        Value::Root(root) if spec.verb == 'v' && !spec.plus && depth == 0 => {
            if value.kind_name() == "ptr" {
                append(out, "&")?;
            }
            append(out, "{")?;
            let fields = root.fields.iter().map(|&(_, field)| field);
            write_spaced(out, fields, spec, heap, depth + 1)?;
            append(out, "}")
        }
        Value::Absent | Value::Null if depth > 0 => append(out, "<nil>"),
        _ => {
            let text = scalar(value, spec)?;
            let precision = spec.precision.unwrap_or(0).min(MAX_FLOAT_PRECISION);
            heap.budget.charge(text.len() + precision)?;
            append(out, &text)
        }
    }
}

fn write_spaced<'a>(
    out: &mut String,
    values: impl Iterator<Item = Value<'a>>,
    spec: Spec,
    heap: &Heap<'a>,
    depth: usize,
) -> Result<()> {
    for (index, value) in values.enumerate() {
        if index > 0 {
            append(out, " ")?;
        }
        write(out, value, spec, heap, depth)?;
    }
    Ok(())
}

/// Formats `value` as `%T` does.
pub(crate) fn type_name(value: Value<'_>, mut spec: Spec) -> String {
    spec.verb = 's';
    if value.is_nil() {
        spec.precision = None;
    }
    string(value.type_name(), spec).unwrap_or_default()
}

fn scalar(value: Value<'_>, spec: Spec) -> Result<String> {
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
            return Err(Failure::unsupported(&format!(
                "this way of printing a {}",
                value.type_name()
            )));
        }
    };
    match text {
        Some(text) => Ok(text),
        None => bad_verb(value, spec),
    }
}

/// Formats Go's complaint about a verb that does not suit the value, such as `%!d(string=a)`.
fn bad_verb(value: Value<'_>, spec: Spec) -> Result<String> {
    let shown = match value {
        Value::Int(value, _) => integer(value, Spec { verb: 'd', ..spec }),
        Value::Float(value) => float(value, Spec { verb: 'g', ..spec })?,
        _ => {
            let plain = Spec {
                verb: 'v',
                sharp: false,
                ..spec
            };
            Some(scalar(value, plain)?)
        }
    };
    let shown = shown.unwrap_or_default();
    Ok(format!("%!{}({}={shown})", spec.verb, value.type_name()))
}

fn float(value: f64, spec: Spec) -> Result<Option<String>> {
    format::float(value, spec).map_err(|_| Failure::unsupported("this format of a float"))
}
