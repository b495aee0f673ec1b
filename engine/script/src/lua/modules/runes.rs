//! The `runes` module. A rune is a character's code, and positions count from 1.

use fleet_twin_go::unicode::{in_category, is_printable, to_lower, to_title, to_upper};
use mlua::Value;

use super::unicode::{character, to_char};
use crate::lua::call::{Call, CallResult, NativeFn};
use crate::lua::key_order;
use crate::lua::native_error::{NativeError, NativeResult};
use crate::lua::value::as_number;

pub(in crate::lua) fn library(name: &str) -> Option<NativeFn> {
    Some(match name {
        "bytestorune" => |call| call.return_values(first_rune(&bytes(call)?)),
        "bytetostring" => |call| call.return_string(bytes(call)?),
        "containsrune" => |call| {
            let text = call.utf8(1)?;
            let wanted = to_char(call.integer(2)?);
            call.return_values(wanted.is_some_and(|wanted| text.contains(wanted)))
        },
        "iscontrol" => |call| is_in_category(call, &["Cc"]),
        "isdigit" => |call| is_in_category(call, &["Nd"]),
        "isgraphic" => |call| is_in_category(call, &["L", "M", "N", "P", "S", "Zs"]),
        "isinrange" => |call| {
            call.return_values((call.integer(2)?..=call.integer(3)?).contains(&call.integer(1)?))
        },
        "isletter" => |call| is_in_category(call, &["L"]),
        "islower" => |call| is_in_category(call, &["Ll"]),
        "ismark" => |call| is_in_category(call, &["M"]),
        "isnumber" => |call| is_in_category(call, &["N"]),
        "isprint" => |call| call.return_values(to_char(call.integer(1)?).is_some_and(is_printable)),
        "ispunct" => |call| is_in_category(call, &["P"]),
        "isspace" => {
            |call| call.return_values(to_char(call.integer(1)?).is_some_and(char::is_whitespace))
        }
        "issymbol" => |call| is_in_category(call, &["S"]),
        "istitle" => |call| is_in_category(call, &["Lt"]),
        "isupper" => |call| is_in_category(call, &["Lu"]),
        "isvalidutf8" => |call| call.return_values(str::from_utf8(&call.text(1)?).is_ok()),
        "reverserunes" => {
            |call| call.return_string(characters(call)?.iter().rev().collect::<String>())
        }
        "runeat" => |call| {
            let text = call.uncharged_text(1)?;
            let offset = usize::try_from(call.integer(2)? - 1).ok();
            call.return_values(offset.and_then(|offset| first_rune(text.get(offset..)?)))
        },
        "runecount" => |call| call.return_values(call.utf8(1)?.chars().count()),
        "runeindex" => index,
        "runerange" => range,
        "runeslice" => |call| number_list(call, call.utf8(1)?.chars().map(|letter| letter as i64)),
        "runesplit" => |call| {
            let separator = to_char(call.integer(2)?);
            let text = call.utf8(1)?;
            let pieces = text.split(|letter| Some(letter) == separator);
            call.return_values(call.vm.strings(pieces)?)
        },
        "runestring" => |call| {
            let characters =
                (1..=call.args.len()).map(|position| call.integer(position).map(character));
            call.return_string(characters.collect::<NativeResult<String>>()?)
        },
        "runetobytes" => |call| {
            let text: String = codes(call)?.into_iter().map(character).collect();
            number_list(call, text.bytes().map(i64::from))
        },
        "runewidth" => |call| call.return_values(to_char(call.integer(1)?).map(char::len_utf8)),
        "stringtobytes" => {
            |call| number_list(call, call.text(1)?.iter().map(|byte| i64::from(*byte)))
        }
        "tolower" => |call| map_rune(call, to_lower),
        "totitle" => |call| map_rune(call, to_title),
        "toupper" => |call| map_rune(call, to_upper),
        "validrune" => |call| call.return_values(to_char(call.integer(1)?).is_some()),
        _ => return None,
    })
}

fn is_in_category(call: &Call, categories: &[&str]) -> CallResult {
    call.return_values(
        to_char(call.integer(1)?).is_some_and(|letter| in_category(letter, categories)),
    )
}

fn map_rune(call: &Call, map: fn(char) -> char) -> CallResult {
    let code = call.integer(1)?;
    call.return_values(to_char(code).map_or(code, |letter| map(letter) as i64))
}

fn first_rune(bytes: &[u8]) -> Option<u32> {
    bstr::decode_utf8(bytes)
        .0
        .filter(|letter| *letter != char::REPLACEMENT_CHARACTER)
        .map(u32::from)
}

fn characters(call: &Call) -> NativeResult<Vec<char>> {
    let text = call.utf8(1)?;
    call.vm.spend(3 * text.len())?;
    Ok(text.chars().collect())
}

/// Returns the numbers in the first argument, and skips its other values.
pub(super) fn codes(call: &Call) -> NativeResult<Vec<i64>> {
    let mut codes = Vec::new();
    for value in key_order::values(call.vm, call.table(1)?)? {
        if let Some(code) = as_number(&value?) {
            codes.push(code as i64);
        }
    }
    Ok(codes)
}

fn bytes(call: &Call) -> NativeResult<Vec<u8>> {
    Ok(codes(call)?.into_iter().map(|code| code as u8).collect())
}

fn number_list(call: &Call, number_list: impl Iterator<Item = i64>) -> CallResult {
    call.return_values(
        call.vm
            .list(number_list.map(|number| Ok(Value::Integer(number))))?,
    )
}

fn index(call: &Call) -> CallResult {
    let characters = characters(call)?;
    let wanted = to_char(call.integer(2)?);
    let first = call.integer_or(3, 1)?;
    let found = (1..)
        .zip(characters)
        .find(|(position, letter)| *position >= first && Some(*letter) == wanted);
    call.return_values(found.map(|(position, _)| position))
}

/// Implements `runerange`. The end is exclusive, and a negative one takes the rest.
fn range(call: &Call) -> CallResult {
    let characters = characters(call)?;
    let offset = |position: i64| (position - 1).clamp(0, characters.len() as i64) as usize;
    let start = offset(call.integer_or(2, 1)?);
    let end = call.integer_or(3, -1)?;
    let end = if end < 0 {
        characters.len()
    } else {
        offset(end)
    };
    let range = characters
        .get(start..end)
        .ok_or_else(|| NativeError::script("slice bounds out of range"))?;
    call.return_string(range.iter().collect::<String>())
}
