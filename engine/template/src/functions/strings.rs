//! Sprig's string functions. As in Go, lengths and positions count bytes.

use std::borrow::Cow;
use std::collections::BTreeSet;

use fleet_twin_go::format::quoted;
use fleet_twin_go::strings::split;

use super::Param::{Any, Int, Str};
use super::{Call, Function, fixed, variadic};
use crate::error::{Failure, Result};
use crate::limits::{Limit, NODE_BYTES};
use crate::print::format;
use crate::value::{ListType, MapType, Value};

pub(super) const TABLE: &[Function] = &[
    fixed(&["hello"], &[], |_| Ok(Value::Str("Hello!"))),
    fixed(&["trim"], &[Str], |call| {
        Ok(Value::Str(call.text(0)?.trim()))
    }),
    fixed(&["trimAll", "trimall"], &[Str, Str], |call| {
        let cutset: BTreeSet<_> = call.text(0)?.chars().collect();
        Ok(Value::Str(
            call.text(1)?.trim_matches(|found| cutset.contains(&found)),
        ))
    }),
    fixed(&["trimPrefix"], &[Str, Str], |call| {
        Ok(call
            .bytes(1)
            .strip_prefix(call.bytes(0))
            .map_or(call.args[1], Value::from_bytes))
    }),
    fixed(&["trimSuffix"], &[Str, Str], |call| {
        Ok(call
            .bytes(1)
            .strip_suffix(call.bytes(0))
            .map_or(call.args[1], Value::from_bytes))
    }),
    fixed(&["contains"], &[Str, Str], |call| {
        Ok(Value::Bool(call.text(1)?.contains(call.text(0)?)))
    }),
    fixed(&["hasPrefix"], &[Str, Str], |call| {
        Ok(Value::Bool(call.bytes(1).starts_with(call.bytes(0))))
    }),
    fixed(&["hasSuffix"], &[Str, Str], |call| {
        Ok(Value::Bool(call.bytes(1).ends_with(call.bytes(0))))
    }),
    fixed(&["nospace"], &[Str], no_space),
    fixed(&["trunc"], &[Int, Str], truncate),
    fixed(&["substr"], &[Int, Int, Str], substring),
    fixed(&["abbrev"], &[Int, Str], |call| {
        call.heap.string(abbreviate(call.bytes(1), 0, call.int(0)))
    }),
    fixed(&["abbrevboth"], &[Int, Int, Str], |call| {
        call.heap
            .string(abbreviate(call.bytes(2), call.int(0), call.int(1)))
    }),
    fixed(&["repeat"], &[Int, Str], |call| {
        Limit::TextBytes.check(call.count(0)?.saturating_mul(call.bytes(1).len()))?;
        call.heap.string(call.bytes(1).repeat(call.count(0)?))
    }),
    fixed(&["replace"], &[Str, Str, Str], |call| {
        call.heap
            .string(replace(call, call.text(2)?, call.text(0)?, call.text(1)?)?)
    }),
    fixed(&["indent"], &[Int, Str], |call| indent(call, "")),
    fixed(&["nindent"], &[Int, Str], |call| indent(call, "\n")),
    fixed(&["wrap"], &[Int, Str], |call| {
        wrap(call, "\n", LongWords::Keep)
    }),
    fixed(&["wrapWith"], &[Int, Str, Str], |call| {
        wrap(call, call.text(1)?, LongWords::Cut)
    }),
    fixed(&["plural"], &[Str, Str, Int], |call| {
        if call.int(2) == 1 {
            Ok(call.args[0])
        } else {
            Ok(call.args[1])
        }
    }),
    fixed(&["toString"], &[Any], |call| call.stringify(call.args[0])),
    variadic(&["cat"], &[], Any, |call| {
        join_arguments(call, |value| format::plain(value, call.heap))
    }),
    variadic(&["squote"], &[], Any, |call| {
        join_arguments(call, |value| {
            Ok(format!("'{}'", format::plain(value, call.heap)?).into())
        })
    }),
    variadic(&["quote"], &[], Any, |call| {
        join_arguments(call, |value| {
            Ok(quoted(call.stringify(value)?.bytes().unwrap_or_default()).into())
        })
    }),
    fixed(&["splitList"], &[Str, Str], |call| {
        call.heap.list(
            ListType::Strings,
            split(call.text(1)?, call.text(0)?, -1).map(Value::Str),
        )
    }),
    fixed(&["split"], &[Str, Str], |call| {
        numbered_map(call, split(call.text(1)?, call.text(0)?, -1))
    }),
    fixed(&["splitn"], &[Str, Int, Str], |call| {
        numbered_map(call, split(call.text(2)?, call.text(0)?, call.int(1)))
    }),
];

/// Joins the arguments that are not nil with spaces.
fn join_arguments<'a>(
    call: &Call<'a, '_>,
    show: impl Fn(Value<'a>) -> Result<Cow<'a, str>>,
) -> Result<Value<'a>> {
    let values = call.args.iter().copied().filter(|value| !value.is_nil());
    call.join(" ", values.map(show))
}

/// Sprig reads each byte as a character, which garbles other scripts whenever it removes anything.
fn no_space<'a>(call: &Call<'a, '_>) -> Result<Value<'a>> {
    let characters = call.bytes(0).iter().copied().map(char::from);
    if !characters.clone().any(char::is_whitespace) {
        return Ok(call.args[0]);
    }
    let kept: String = characters
        .filter(|character| !character.is_whitespace())
        .collect();
    call.heap.string(kept)
}

fn truncate<'a>(call: &Call<'a, '_>) -> Result<Value<'a>> {
    let text = call.bytes(1);
    let kept = call.int(0).unsigned_abs().min(text.len() as u64) as usize;
    Ok(Value::from_bytes(if call.int(0) < 0 {
        &text[text.len() - kept..]
    } else {
        &text[..kept]
    }))
}

fn substring<'a>(call: &Call<'a, '_>) -> Result<Value<'a>> {
    let text = call.bytes(2);
    let part = match (usize::try_from(call.int(0)), usize::try_from(call.int(1))) {
        (Ok(start), end) => text.get(start..end.unwrap_or(usize::MAX).min(text.len())),
        (Err(_), end) => end.ok().and_then(|end| text.get(..end)),
    };
    part.map(Value::from_bytes)
        .ok_or_else(|| Failure::exec("runtime error: slice bounds out of range"))
}

fn abbreviate(text: &[u8], offset: i64, width: i64) -> Vec<u8> {
    const ELLIPSIS: &[u8] = b"...";
    if width < 4 || offset > 0 && width < 7 || text.len() as i64 <= width {
        return text.to_vec();
    }
    let room = width as usize - ELLIPSIS.len();
    match offset.clamp(0, (text.len() - room) as i64) as usize {
        ..=4 => [&text[..room], ELLIPSIS].concat(),
        start => [ELLIPSIS, &abbreviate(&text[start..], 0, room as i64)].concat(),
    }
}

fn replace(call: &Call<'_, '_>, text: &str, old: &str, new: &str) -> Result<String> {
    let count = text.matches(old).count();
    Limit::TextBytes.check(count.saturating_mul(new.len()))?;
    call.heap.budget.charge(count * 8)?;
    Ok(text.replace(old, new))
}

fn indent<'a>(call: &Call<'a, '_>, prefix: &str) -> Result<Value<'a>> {
    Limit::TextBytes.check(call.count(0)?)?;
    let pad = " ".repeat(call.count(0)?);
    let indented = replace(call, call.text(1)?, "\n", &format!("\n{pad}"))?;
    call.heap.string([prefix, &pad, &indented].concat())
}

#[derive(PartialEq, Eq)]
enum LongWords {
    Keep,
    Cut,
}

fn wrap<'a>(call: &Call<'a, '_>, newline: &str, long_words: LongWords) -> Result<Value<'a>> {
    let width = call.int(0).max(1) as usize;
    let mut rest = call.bytes(call.args.len() - 1);
    let newline = if newline.is_empty() { "\n" } else { newline };
    let is_space = |byte: &u8| *byte == b' ';
    let mut out = Vec::new();
    while rest.len() > width {
        if rest[0] == b' ' {
            rest = &rest[1..];
            continue;
        }
        let (end, skipped) = match rest[..=width].iter().rposition(is_space) {
            Some(space) => (space, 1),
            None if long_words == LongWords::Cut => (width, 0),
            None => match rest.iter().position(is_space) {
                Some(space) => (space, 1),
                None => break,
            },
        };
        out.extend(rest[..end].iter().chain(newline.as_bytes()));
        Limit::TextBytes.check(out.len())?;
        rest = &rest[end + skipped..];
    }
    call.heap.string([&out, rest].concat())
}

/// Makes the map that `split` and `splitn` return, whose keys are `_0`, `_1` and so on.
fn numbered_map<'a>(
    call: &Call<'a, '_>,
    pieces: impl Iterator<Item = &'a str>,
) -> Result<Value<'a>> {
    let map = call.heap.map(MapType::Strings, [])?;
    for (index, piece) in pieces.enumerate() {
        call.heap.budget.charge(NODE_BYTES)?;
        map.set(call.heap.text(format!("_{index}"))?, Value::Str(piece))?;
    }
    Ok(Value::Map(map))
}
