//! The `strings` module: Go's package of that name. Offsets count bytes from 0, and -1 is "not found".

use std::collections::BTreeSet;

use bstr::ByteSlice;
use fleet_twin_go::strings;
use fleet_twin_go::unicode::{to_lower, to_title, to_upper};
use mlua::Value;

use super::unicode::{self, to_char};
use crate::budget::check_length;
use crate::lua::call::{Call, CallResult, NativeFn};
use crate::lua::key_order;
use crate::lua::native_error::{NativeError, NativeResult};
use crate::lua::stdlib::string::repeat;
use crate::lua::value::as_number;

pub(in crate::lua) fn library(name: &str) -> Option<NativeFn> {
    Some(match name {
        "Compare" => |call| call.return_values(call.text(1)?.cmp(&call.text(2)?) as i8),
        "Contains" => |call| call.return_values(call.text(1)?.contains_str(&*call.text(2)?)),
        "ContainsAny" | "ContainsFunc" | "ContainsRune" => {
            |call| call.return_values(find_first(call, true)?.is_some())
        }
        "Count" => |call| call.return_values(call.utf8(1)?.matches(&call.utf8(2)?).count()),
        "Cut" | "CutPrefix" | "CutSuffix" => cut,
        "EqualFold" => equal_fold,
        "Fields" => |call| call.return_values(call.vm.strings(call.utf8(1)?.split_whitespace())?),
        "FieldsFunc" => fields,
        "HasPrefix" => {
            |call| call.return_values(call.uncharged_text(1)?.starts_with(&call.text(2)?))
        }
        "HasSuffix" => |call| call.return_values(call.uncharged_text(1)?.ends_with(&call.text(2)?)),
        "Index" => |call| return_offset(call, call.text(1)?.find(&*call.text(2)?)),
        "IndexAny" | "IndexFunc" | "IndexRune" => {
            |call| return_offset(call, find_first(call, true)?)
        }
        "IndexByte" => |call| return_offset(call, call.text(1)?.find_byte(call.integer(2)? as u8)),
        "Join" => join,
        "LastIndex" => |call| return_offset(call, call.text(1)?.rfind(&*call.text(2)?)),
        "LastIndexAny" | "LastIndexFunc" => {
            |call| return_offset(call, find_last(call, true)?.map(|(start, _)| start))
        }
        "LastIndexByte" => {
            |call| return_offset(call, call.text(1)?.rfind_byte(call.integer(2)? as u8))
        }
        "Map" => map,
        "Repeat" => |call| {
            let count = usize::try_from(call.integer(2)?);
            repeat(
                call,
                count.map_err(|_| NativeError::script("strings: negative Repeat count"))?,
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
            call.return_string(text.strip_prefix(&*call.text(2)?).unwrap_or(&text))
        },
        "TrimSpace" => |call| call.return_string(call.utf8(1)?.trim()),
        "TrimSuffix" => |call| {
            let text = call.text(1)?;
            call.return_string(text.strip_suffix(&*call.text(2)?).unwrap_or(&text))
        },
        _ => return None,
    })
}

fn equal_fold(call: &Call) -> CallResult {
    let fold = |letter| {
        if "İı".contains(letter) {
            letter
        } else {
            to_lower(to_upper(letter))
        }
    };
    let left = call.utf8(1)?;
    let right = call.utf8(2)?;
    call.vm.spend(20 * left.len().min(right.len()))?;
    call.return_values(left.chars().map(fold).eq(right.chars().map(fold)))
}

fn return_offset(call: &Call, offset: Option<usize>) -> CallResult {
    call.return_values(offset.map_or(-1, |offset| offset as i64))
}

type CharacterTest<'a> = Box<dyn Fn(char) -> NativeResult<bool> + 'a>;

/// Turns the second argument into a test of characters. The end of the function's name says whether
/// that argument is a function, a rune or a set.
fn character_test<'a>(call: &'a Call) -> NativeResult<CharacterTest<'a>> {
    if call.name.ends_with("Func") {
        let function = call.callback(2)?;
        return Ok(Box::new(move |letter| {
            let answer = call.invoke(function, u32::from(letter))?;
            answer
                .as_boolean()
                .ok_or_else(|| NativeError::script("the function must return a boolean"))
        }));
    }
    let set: BTreeSet<char> = if call.name.ends_with("Rune") {
        to_char(call.integer(2)?).into_iter().collect()
    } else {
        let letters = call.utf8(2)?;
        call.vm.spend(20 * letters.len())?;
        letters.chars().collect()
    };
    Ok(Box::new(move |letter| {
        call.vm.spend(8)?;
        Ok(set.contains(&letter))
    }))
}

/// Returns the start and end of the first of `letters` for which the test gives `wanted`.
fn find_character(
    call: &Call,
    letters: impl Iterator<Item = (usize, char)>,
    wanted: bool,
) -> NativeResult<Option<(usize, usize)>> {
    let test = character_test(call)?;
    for (offset, letter) in letters {
        if test(letter)? == wanted {
            return Ok(Some((offset, offset + letter.len_utf8())));
        }
    }
    Ok(None)
}

fn find_first(call: &Call, wanted: bool) -> NativeResult<Option<usize>> {
    Ok(find_character(call, call.utf8(1)?.char_indices(), wanted)?.map(|(start, _)| start))
}

fn find_last(call: &Call, wanted: bool) -> NativeResult<Option<(usize, usize)>> {
    find_character(call, call.utf8(1)?.char_indices().rev(), wanted)
}

fn trim(call: &Call) -> CallResult {
    let text = call.text(1)?;
    let start = if call.name.contains("Right") {
        0
    } else {
        find_first(call, false)?.unwrap_or(text.len())
    };
    let end = if call.name.contains("Left") {
        text.len()
    } else {
        find_last(call, false)?.map_or(0, |(_, end)| end)
    };
    call.return_string(text.get(start..end).unwrap_or_default())
}

fn fields(call: &Call) -> CallResult {
    let text = call.utf8(1)?;
    let separates = character_test(call)?;
    let mut fields = vec![String::new()];
    for letter in text.chars() {
        match (separates(letter)?, fields.last_mut()) {
            (false, Some(field)) => field.push(letter),
            _ => fields.push(String::new()),
        }
    }
    call.return_values(
        call.vm
            .strings(fields.iter().filter(|field| !field.is_empty()))?,
    )
}

/// The result is one table, with `found` and whichever of `before` and `after` apply.
fn cut(call: &Call) -> CallResult {
    let text = call.text(1)?;
    let separator = call.text(2)?;
    let text = &*text;
    let separator = &*separator;
    let (found, parts) = match call.name {
        "CutPrefix" => (
            text.starts_with(separator),
            vec![("after", text.strip_prefix(separator).unwrap_or(text))],
        ),
        "CutSuffix" => (
            text.ends_with(separator),
            vec![("before", text.strip_suffix(separator).unwrap_or(text))],
        ),
        _ => {
            let halves = text.split_once_str(separator);
            let (before, after) = halves.unwrap_or((text, b""));
            (halves.is_some(), vec![("before", before), ("after", after)])
        }
    };
    let table = call.vm.lua.create_table_from([("found", found)])?;
    for (name, part) in parts {
        table.raw_set(name, call.vm.string(part)?)?;
    }
    call.return_values(table)
}

/// Items that are not strings are skipped, numbers too.
fn join(call: &Call) -> CallResult {
    let table = call.table(1)?;
    let separator = call.text(2)?;
    let mut text = Vec::new();
    for item in key_order::values(call.vm, table)? {
        if let Value::String(item) = item? {
            check_length(text.len())?;
            text.extend_from_slice(&separator);
            text.extend_from_slice(&item.as_bytes());
        }
    }
    call.return_string(text.get(separator.len()..).unwrap_or_default())
}

/// A negative rune drops the character.
fn map(call: &Call) -> CallResult {
    let function = call.callback(1)?;
    let mut text = String::new();
    for letter in call.utf8(2)?.chars() {
        let code = as_number(&call.invoke(function, u32::from(letter))?);
        let code =
            code.ok_or_else(|| NativeError::script("the function must return a number"))? as i64;
        if code >= 0 {
            text.push(unicode::character(code));
        }
    }
    call.return_string(text)
}

fn replace(call: &Call, limit: i64) -> CallResult {
    let text = call.utf8(1)?;
    let old = call.utf8(2)?;
    let new = call.utf8(3)?;
    let count = text
        .matches(&old)
        .take(usize::try_from(limit).unwrap_or(usize::MAX))
        .count();
    call.vm.spend(10 * count)?;
    check_length(text.len() - count * old.len() + count * new.len())?;
    call.return_string(text.replacen(&old, &new, count))
}

/// An empty separator splits after every character.
fn split(call: &Call, limit: i64) -> CallResult {
    let text = call.utf8(1)?;
    let separator = call.utf8(2)?;
    if limit == 0 {
        return call.return_values(Value::Nil);
    }
    let kept_separator = if call.name.contains("After") {
        &*separator
    } else {
        ""
    };
    let mut pieces = strings::split(&text, &separator, limit).peekable();
    let pieces_with_suffix = std::iter::from_fn(|| {
        let piece = pieces.next()?;
        let suffix = if pieces.peek().is_some() {
            kept_separator
        } else {
            ""
        };
        Some([piece, suffix].concat())
    });
    call.return_values(call.vm.strings(pieces_with_suffix)?)
}
