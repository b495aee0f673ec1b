//! Sprig's string functions. As in Go, lengths and positions count bytes.

use std::borrow::Cow;

use fleet_twin_go::format::quoted;
use fleet_twin_go::strings::split;

use super::Param::{Any, Int, Str};
use super::{Call, Function, fixed, variadic};
use crate::error::{Fault, Outcome};
use crate::limits::{Limit, NODE_BYTES};
use crate::print::format;
use crate::value::{ListType, MapType, Value};

pub(super) const TABLE: &[Function] = &[
    fixed(&["hello"], &[], |_| Ok(Value::Str("Hello!"))),
    fixed(&["trim"], &[Str], |c| Ok(Value::Str(c.text(0)?.trim()))),
    fixed(&["trimAll", "trimall"], &[Str, Str], |c| {
        let cut: std::collections::BTreeSet<_> = c.text(0)?.chars().collect();
        Ok(Value::Str(
            c.text(1)?.trim_matches(|found| cut.contains(&found)),
        ))
    }),
    fixed(&["trimPrefix"], &[Str, Str], |c| {
        Ok(c.bytes(1)
            .strip_prefix(c.bytes(0))
            .map_or(c.args[1], Value::from_bytes))
    }),
    fixed(&["trimSuffix"], &[Str, Str], |c| {
        Ok(c.bytes(1)
            .strip_suffix(c.bytes(0))
            .map_or(c.args[1], Value::from_bytes))
    }),
    fixed(&["contains"], &[Str, Str], |c| {
        Ok(Value::Bool(c.text(1)?.contains(c.text(0)?)))
    }),
    fixed(&["hasPrefix"], &[Str, Str], |c| {
        Ok(Value::Bool(c.bytes(1).starts_with(c.bytes(0))))
    }),
    fixed(&["hasSuffix"], &[Str, Str], |c| {
        Ok(Value::Bool(c.bytes(1).ends_with(c.bytes(0))))
    }),
    fixed(&["nospace"], &[Str], no_space),
    fixed(&["trunc"], &[Int, Str], truncate),
    fixed(&["substr"], &[Int, Int, Str], substring),
    fixed(&["abbrev"], &[Int, Str], |c| {
        c.heap.string(abbreviate(c.bytes(1), 0, c.int(0)))
    }),
    fixed(&["abbrevboth"], &[Int, Int, Str], |c| {
        c.heap.string(abbreviate(c.bytes(2), c.int(0), c.int(1)))
    }),
    fixed(&["repeat"], &[Int, Str], |c| {
        Limit::TextBytes.check(c.count(0)?.saturating_mul(c.bytes(1).len()))?;
        c.heap.string(c.bytes(1).repeat(c.count(0)?))
    }),
    fixed(&["replace"], &[Str, Str, Str], |c| {
        c.heap
            .string(replace(c, c.text(2)?, c.text(0)?, c.text(1)?)?)
    }),
    fixed(&["indent"], &[Int, Str], |c| indent(c, "")),
    fixed(&["nindent"], &[Int, Str], |c| indent(c, "\n")),
    fixed(&["wrap"], &[Int, Str], |c| wrap(c, "\n", LongWords::Keep)),
    fixed(&["wrapWith"], &[Int, Str, Str], |c| {
        wrap(c, c.text(1)?, LongWords::Cut)
    }),
    fixed(&["plural"], &[Str, Str, Int], |c| {
        Ok(c.args[usize::from(c.int(2) != 1)])
    }),
    fixed(&["toString"], &[Any], |c| c.stringify(c.args[0])),
    variadic(&["cat"], &[], Any, |c| {
        words(c, |value| format::plain(value, c.heap))
    }),
    variadic(&["squote"], &[], Any, |c| {
        words(c, |value| {
            Ok(format!("'{}'", format::plain(value, c.heap)?).into())
        })
    }),
    variadic(&["quote"], &[], Any, |c| {
        words(c, |value| {
            Ok(quoted(c.stringify(value)?.bytes().unwrap_or_default()).into())
        })
    }),
    fixed(&["splitList"], &[Str, Str], |c| {
        c.heap.list(
            ListType::Strings,
            split(c.text(1)?, c.text(0)?, -1).map(Value::Str),
        )
    }),
    fixed(&["split"], &[Str, Str], |c| {
        numbered(c, split(c.text(1)?, c.text(0)?, -1))
    }),
    fixed(&["splitn"], &[Str, Int, Str], |c| {
        numbered(c, split(c.text(2)?, c.text(0)?, c.int(1)))
    }),
];

fn words<'a>(
    c: &Call<'a, '_>,
    show: impl Fn(Value<'a>) -> Outcome<Cow<'a, str>>,
) -> Outcome<Value<'a>> {
    c.join(
        " ",
        c.args
            .iter()
            .copied()
            .filter(|value| !value.is_nil())
            .map(show),
    )
}

/// Sprig reads each byte as a character, which garbles other scripts whenever it removes anything.
fn no_space<'a>(c: &Call<'a, '_>) -> Outcome<Value<'a>> {
    let characters = c.bytes(0).iter().copied().map(char::from);
    if !characters.clone().any(char::is_whitespace) {
        return Ok(c.args[0]);
    }
    c.heap.string(
        characters
            .filter(|c| !c.is_whitespace())
            .collect::<String>(),
    )
}

fn truncate<'a>(c: &Call<'a, '_>) -> Outcome<Value<'a>> {
    let text = c.bytes(1);
    let kept = c.int(0).unsigned_abs().min(text.len() as u64) as usize;
    Ok(Value::from_bytes(if c.int(0) < 0 {
        &text[text.len() - kept..]
    } else {
        &text[..kept]
    }))
}

fn substring<'a>(c: &Call<'a, '_>) -> Outcome<Value<'a>> {
    let text = c.bytes(2);
    let part = match (usize::try_from(c.int(0)), usize::try_from(c.int(1))) {
        (Ok(start), end) => text.get(start..end.unwrap_or(usize::MAX).min(text.len())),
        (Err(_), end) => end.ok().and_then(|end| text.get(..end)),
    };
    part.map(Value::from_bytes)
        .ok_or_else(|| Fault::exec("runtime error: slice bounds out of range"))
}

fn abbreviate(text: &[u8], offset: i64, width: i64) -> Vec<u8> {
    const DOTS: &[u8] = b"...";
    if width < 4 || offset > 0 && width < 7 || text.len() as i64 <= width {
        return text.to_vec();
    }
    let room = width as usize - DOTS.len();
    match offset.clamp(0, (text.len() - room) as i64) as usize {
        ..=4 => [&text[..room], DOTS].concat(),
        start => [DOTS, &abbreviate(&text[start..], 0, room as i64)].concat(),
    }
}

fn replace(c: &Call<'_, '_>, text: &str, old: &str, new: &str) -> Outcome<String> {
    let count = text.matches(old).count();
    Limit::TextBytes.check(count.saturating_mul(new.len()))?;
    c.heap.budget.charge(count * 8)?;
    Ok(text.replace(old, new))
}

fn indent<'a>(c: &Call<'a, '_>, lead: &str) -> Outcome<Value<'a>> {
    Limit::TextBytes.check(c.count(0)?)?;
    let pad = " ".repeat(c.count(0)?);
    c.heap.string(
        [
            lead,
            &pad,
            &replace(c, c.text(1)?, "\n", &format!("\n{pad}"))?,
        ]
        .concat(),
    )
}

#[derive(PartialEq, Eq)]
enum LongWords {
    Keep,
    Cut,
}

fn wrap<'a>(c: &Call<'a, '_>, newline: &str, long_words: LongWords) -> Outcome<Value<'a>> {
    let (width, mut rest) = (c.int(0).max(1) as usize, c.bytes(c.args.len() - 1));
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
    c.heap.string([&out, rest].concat())
}

fn numbered<'a>(c: &Call<'a, '_>, pieces: impl Iterator<Item = &'a str>) -> Outcome<Value<'a>> {
    let map = c.heap.map(MapType::Strings, [])?;
    for (index, piece) in pieces.enumerate() {
        c.heap.budget.charge(NODE_BYTES)?;
        map.set(c.heap.text(format!("_{index}"))?, Value::Str(piece))?;
    }
    Ok(Value::Map(map))
}
