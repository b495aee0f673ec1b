//! The `strings` module: Go's package of that name. Offsets count bytes from 0, and -1 is "not found".

use std::collections::BTreeSet;

use bstr::ByteSlice;
use fleet_twin_go::strings;
use fleet_twin_go::unicode::{to_lower, to_title, to_upper};
use mlua::Value;

use super::unicode::{self, valid};
use crate::budget::check_length;
use crate::lua::call::{Call, Native, Reply};
use crate::lua::fault::{Fault, Outcome};
use crate::lua::order;
use crate::lua::stdlib::string::repeat;
use crate::lua::value::as_number;

pub(in crate::lua) fn library(name: &str) -> Option<Native> {
    Some(match name {
        "Compare" => |call| call.give(call.text(1)?.cmp(&call.text(2)?) as i8),
        "Contains" => |call| call.give(call.text(1)?.contains_str(&*call.text(2)?)),
        "ContainsAny" | "ContainsFunc" | "ContainsRune" => {
            |call| call.give(first(call, true)?.is_some())
        }
        "Count" => |call| call.give(call.utf8(1)?.matches(&call.utf8(2)?).count()),
        "Cut" | "CutPrefix" | "CutSuffix" => cut,
        "EqualFold" => |call| {
            let fold = |letter| {
                if "İı".contains(letter) {
                    letter
                } else {
                    to_lower(to_upper(letter))
                }
            };
            let (left, right) = (call.utf8(1)?, call.utf8(2)?);
            call.vm.spend(20 * left.len().min(right.len()))?;
            call.give(left.chars().map(fold).eq(right.chars().map(fold)))
        },
        "Fields" => |call| call.give(call.vm.strings(call.utf8(1)?.split_whitespace())?),
        "FieldsFunc" => fields,
        "HasPrefix" => |call| call.give(call.unread_text(1)?.starts_with(&call.text(2)?)),
        "HasSuffix" => |call| call.give(call.unread_text(1)?.ends_with(&call.text(2)?)),
        "Index" => |call| offset(call, call.text(1)?.find(&*call.text(2)?)),
        "IndexAny" | "IndexFunc" | "IndexRune" => |call| offset(call, first(call, true)?),
        "IndexByte" => |call| offset(call, call.text(1)?.find_byte(call.integer(2)? as u8)),
        "Join" => join,
        "LastIndex" => |call| offset(call, call.text(1)?.rfind(&*call.text(2)?)),
        "LastIndexAny" | "LastIndexFunc" => {
            |call| offset(call, last(call, true)?.map(|(start, _)| start))
        }
        "LastIndexByte" => |call| offset(call, call.text(1)?.rfind_byte(call.integer(2)? as u8)),
        "Map" => map,
        "Repeat" => |call| {
            let count = usize::try_from(call.integer(2)?);
            repeat(
                call,
                count.map_err(|_| Fault::script("strings: negative Repeat count"))?,
            )
        },
        "Replace" => |call| replace(call, call.integer(4)?),
        "ReplaceAll" => |call| replace(call, -1),
        "Split" | "SplitAfter" => |call| split(call, -1),
        "SplitN" | "SplitAfterN" => |call| split(call, call.integer(3)?),
        "Title" => |call| unicode::rewrite(call, strings::title),
        "ToLower" => |call| unicode::convert(call, to_lower),
        "ToTitle" => |call| unicode::convert(call, to_title),
        "ToUpper" => |call| unicode::convert(call, to_upper),
        "Trim" | "TrimFunc" | "TrimLeft" | "TrimLeftFunc" | "TrimRight" | "TrimRightFunc" => trim,
        "TrimPrefix" => |call| {
            let text = call.text(1)?;
            call.give_string(text.strip_prefix(&*call.text(2)?).unwrap_or(&text))
        },
        "TrimSpace" => |call| call.give_string(call.utf8(1)?.trim()),
        "TrimSuffix" => |call| {
            let text = call.text(1)?;
            call.give_string(text.strip_suffix(&*call.text(2)?).unwrap_or(&text))
        },
        _ => return None,
    })
}

fn offset(call: &Call, offset: Option<usize>) -> Reply {
    call.give(offset.map_or(-1, |offset| offset as i64))
}

type Test<'a> = Box<dyn Fn(char) -> Outcome<bool> + 'a>;

/// The second argument as a test of characters: a function, a rune or a set, as the name's end says.
fn test<'a>(call: &'a Call) -> Outcome<Test<'a>> {
    if call.name.ends_with("Func") {
        let function = call.callback(2)?;
        return Ok(Box::new(move |letter| {
            let answer = call.invoke(function, u32::from(letter))?;
            answer
                .as_boolean()
                .ok_or_else(|| Fault::script("the function must return a boolean"))
        }));
    }
    let set: BTreeSet<char> = if call.name.ends_with("Rune") {
        valid(call.integer(2)?).into_iter().collect()
    } else {
        let letters = call.utf8(2)?;
        call.vm.spend(20 * letters.len())?;
        letters.chars().collect()
    };
    Ok(Box::new(move |letter| {
        Ok(call.vm.spend(8).map(|()| set.contains(&letter))?)
    }))
}

/// The bounds of the first of `letters` for which the test gives `wanted`.
fn seek(
    call: &Call,
    letters: impl Iterator<Item = (usize, char)>,
    wanted: bool,
) -> Outcome<Option<(usize, usize)>> {
    let test = test(call)?;
    for (offset, letter) in letters {
        if test(letter)? == wanted {
            return Ok(Some((offset, offset + letter.len_utf8())));
        }
    }
    Ok(None)
}

fn first(call: &Call, wanted: bool) -> Outcome<Option<usize>> {
    Ok(seek(call, call.utf8(1)?.char_indices(), wanted)?.map(|(start, _)| start))
}

fn last(call: &Call, wanted: bool) -> Outcome<Option<(usize, usize)>> {
    seek(call, call.utf8(1)?.char_indices().rev(), wanted)
}

fn trim(call: &Call) -> Reply {
    let text = call.text(1)?;
    let start = if call.name.contains("Right") {
        0
    } else {
        first(call, false)?.unwrap_or(text.len())
    };
    let end = if call.name.contains("Left") {
        text.len()
    } else {
        last(call, false)?.map_or(0, |(_, end)| end)
    };
    call.give_string(text.get(start..end).unwrap_or_default())
}

fn fields(call: &Call) -> Reply {
    let (text, separates) = (call.utf8(1)?, test(call)?);
    let mut fields = vec![String::new()];
    for letter in text.chars() {
        match (separates(letter)?, fields.last_mut()) {
            (false, Some(field)) => field.push(letter),
            _ => fields.push(String::new()),
        }
    }
    call.give(
        call.vm
            .strings(fields.iter().filter(|field| !field.is_empty()))?,
    )
}

/// The result is one table, with `found` and whichever of `before` and `after` apply.
fn cut(call: &Call) -> Reply {
    let (text, mark) = (call.text(1)?, call.text(2)?);
    let (text, mark) = (&*text, &*mark);
    let (found, parts) = match call.name {
        "CutPrefix" => (
            text.starts_with(mark),
            vec![("after", text.strip_prefix(mark).unwrap_or(text))],
        ),
        "CutSuffix" => (
            text.ends_with(mark),
            vec![("before", text.strip_suffix(mark).unwrap_or(text))],
        ),
        _ => {
            let halves = text.split_once_str(mark);
            let (before, after) = halves.unwrap_or((text, b""));
            (halves.is_some(), vec![("before", before), ("after", after)])
        }
    };
    let table = call.vm.lua.create_table_from([("found", found)])?;
    for (name, part) in parts {
        table.raw_set(name, call.vm.string(part)?)?;
    }
    call.give(table)
}

/// Items that are not strings are skipped, numbers too.
fn join(call: &Call) -> Reply {
    let (table, separator) = (call.table(1)?, call.text(2)?);
    let mut text = Vec::new();
    for item in order::values(call.vm, table)? {
        if let Value::String(item) = item? {
            check_length(text.len())?;
            text.extend_from_slice(&separator);
            text.extend_from_slice(&item.as_bytes());
        }
    }
    call.give_string(text.get(separator.len()..).unwrap_or_default())
}

/// A negative rune drops the character.
fn map(call: &Call) -> Reply {
    let function = call.callback(1)?;
    let mut text = String::new();
    for letter in call.utf8(2)?.chars() {
        let code = as_number(&call.invoke(function, u32::from(letter))?);
        let code = code.ok_or_else(|| Fault::script("the function must return a number"))? as i64;
        text.extend((code >= 0).then(|| unicode::character(code)));
    }
    call.give_string(text)
}

fn replace(call: &Call, limit: i64) -> Reply {
    let (text, old, new) = (call.utf8(1)?, call.utf8(2)?, call.utf8(3)?);
    let count = text
        .matches(&old)
        .take(usize::try_from(limit).unwrap_or(usize::MAX))
        .count();
    call.vm.spend(10 * count)?;
    check_length(text.len() - count * old.len() + count * new.len())?;
    call.give_string(text.replacen(&old, &new, count))
}

/// An empty separator splits after every character.
fn split(call: &Call, limit: i64) -> Reply {
    let (text, separator) = (call.utf8(1)?, call.utf8(2)?);
    if limit == 0 {
        return call.give(Value::Nil);
    }
    let kept = if call.name.contains("After") {
        &*separator
    } else {
        ""
    };
    let mut pieces = strings::split(&text, &separator, limit).peekable();
    call.give(call.vm.strings(std::iter::from_fn(|| {
        Some([pieces.next()?, pieces.peek().map_or("", |_| kept)].concat())
    }))?)
}
