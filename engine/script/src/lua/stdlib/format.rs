//! `string.format`, which in gopher-lua is Go's `Sprintf`.
//!
//! Go never fails on a verb that does not suit its argument: it prints a complaint in its place. Those
//! cases are unsupported here.

use bstr::ByteSlice;
use fleet_twin_go::format::{self, Spec};
use mlua::Value;

use super::base::describe;
use crate::budget::check_length;
use crate::lua::call::{Call, CallResult};
use crate::lua::modules::unicode::character;
use crate::lua::native_error::{NativeError, NativeResult};
use crate::lua::value::{as_number, number_text, type_name};

pub(super) fn format(call: &Call) -> CallResult {
    let template = call.utf8(1)?;
    let mut text = Vec::new();
    let mut rest = template.as_str();
    let mut position = 1;
    while let Some((literal, after)) = rest.split_once('%') {
        call.vm.spend(60)?;
        text.extend(literal.as_bytes());
        let (spec, after) =
            parse_directive(after).ok_or_else(|| NativeError::unsupported("this format string"))?;
        rest = after;
        if spec.verb == '%' {
            text.push(b'%');
            continue;
        }
        position += 1;
        if position > call.args.len() {
            text.extend(format!("%!{}(MISSING)", spec.verb).as_bytes());
            continue;
        }
        call.vm
            .spend(spec.width + 10 * spec.precision.unwrap_or(0))?;
        text.extend(render(spec, call, position)?);
        check_length(text.len())?;
    }
    if position < call.args.len() && template.contains("%%") {
        return Err(NativeError::unsupported(
            "`%%` in a format string with spare arguments",
        ));
    }
    text.extend(rest.as_bytes());
    call.return_string(text)
}

/// Parses the directive after a `%`, and returns it with the rest of the text.
fn parse_directive(text: &str) -> Option<(Spec, &str)> {
    let (flags, rest) = text.split_at(text.find(|next| !"-+ 0".contains(next))?);
    let (width, rest) = parse_number(rest)?;
    let (precision, rest) = match rest.strip_prefix('.') {
        Some(rest) => parse_number(rest).map(|(precision, rest)| (Some(precision), rest))?,
        None => (None, rest),
    };
    let verb = rest.chars().next().filter(char::is_ascii)?;
    Some((
        Spec {
            width,
            precision,
            verb,
            ..Spec::with_flags(flags)
        },
        &rest[1..],
    ))
}

/// Parses a width or precision, which is 0 if it is left out.
fn parse_number(text: &str) -> Option<(usize, &str)> {
    let (digits, rest) = text.split_at(text.find(|next: char| !next.is_ascii_digit())?);
    let count = if digits.is_empty() {
        0
    } else {
        digits.parse().ok()?
    };
    (count <= 10_000).then_some((count, rest))
}

fn render(spec: Spec, call: &Call, position: usize) -> NativeResult<Vec<u8>> {
    let value = call.get(position);
    let unsuited = || {
        NativeError::unsupported(format!(
            "formatting this {} with `%{}`",
            type_name(value),
            spec.verb
        ))
    };
    let printable = |text: &[u8]| {
        text.iter()
            .all(|byte| matches!(byte, b' '..=b'~' | b'\n' | b'\t' | b'\r'))
    };
    let shown = || describe(call.vm, value).map(|text| truncate(text, spec.precision));
    let text = match (spec.verb, as_number(value)) {
        ('s' | 'v', None) | ('s', _) => shown()?,
        ('q', _) if printable(&describe(call.vm, value)?) => format::quoted(&shown()?).into(),
        ('d' | 'i', None) if matches!(value, Value::String(_)) && call.number(position).is_ok() => {
            shown()?
        }
        ('c', Some(_)) => character(call.integer(position)?).to_string().into(),
        ('d' | 'i' | 'x' | 'X' | 'o' | 'b', Some(_)) => {
            let spec = Spec {
                verb: if spec.verb == 'i' { 'd' } else { spec.verb },
                ..spec
            };
            return format::integer(call.integer(position)?, spec)
                .map(Vec::from)
                .ok_or_else(unsuited);
        }
        (_, Some(number)) => {
            return format_float(number, spec)
                .map(Vec::from)
                .ok_or_else(unsuited);
        }
        _ => return Err(unsuited()),
    };
    let [before, after] = spec.padding(text.chars().take(spec.width).count());
    Ok([before.as_bytes(), &text, after.as_bytes()].concat())
}

fn truncate(mut text: Vec<u8>, characters: Option<usize>) -> Vec<u8> {
    if let Some((end, ..)) = characters.and_then(|count| text.char_indices().nth(count)) {
        text.truncate(end);
    }
    text
}

fn format_float(number: f64, spec: Spec) -> Option<String> {
    match (spec.verb, spec.precision) {
        _ if !number.is_finite() => None,
        ('f' | 'F' | 'e', _) | ('g', None) => format::float(number, spec).ok()?,
        ('v', None) if !spec.plus => {
            Some(spec.signed(number.is_sign_negative(), number_text(number.abs())))
        }
        _ => None,
    }
}
