//! The `runes` module. A rune is a character's code, and positions count from 1.

use fleet_twin_go::unicode::{in_category, is_printable, to_lower, to_title, to_upper};
use mlua::Value;

use super::unicode::{character, valid};
use crate::lua::call::{Call, Native, Reply};
use crate::lua::fault::{Fault, Outcome};
use crate::lua::order;
use crate::lua::value::as_number;

pub(in crate::lua) fn library(name: &str) -> Option<Native> {
    Some(match name {
        "bytestorune" => |call| call.give(first_rune(&bytes(call)?)),
        "bytetostring" => |call| call.give_string(bytes(call)?),
        "containsrune" => |call| {
            let (text, wanted) = (call.utf8(1)?, valid(call.integer(2)?));
            call.give(wanted.is_some_and(|wanted| text.contains(wanted)))
        },
        "iscontrol" => |call| is(call, &["Cc"]),
        "isdigit" => |call| is(call, &["Nd"]),
        "isgraphic" => |call| is(call, &["L", "M", "N", "P", "S", "Zs"]),
        "isinrange" => {
            |call| call.give((call.integer(2)?..=call.integer(3)?).contains(&call.integer(1)?))
        }
        "isletter" => |call| is(call, &["L"]),
        "islower" => |call| is(call, &["Ll"]),
        "ismark" => |call| is(call, &["M"]),
        "isnumber" => |call| is(call, &["N"]),
        "isprint" => |call| call.give(valid(call.integer(1)?).is_some_and(is_printable)),
        "ispunct" => |call| is(call, &["P"]),
        "isspace" => |call| call.give(valid(call.integer(1)?).is_some_and(char::is_whitespace)),
        "issymbol" => |call| is(call, &["S"]),
        "istitle" => |call| is(call, &["Lt"]),
        "isupper" => |call| is(call, &["Lu"]),
        "isvalidutf8" => |call| call.give(str::from_utf8(&call.text(1)?).is_ok()),
        "reverserunes" => |call| call.give_string(letters(call)?.iter().rev().collect::<String>()),
        "runeat" => |call| {
            let (text, offset) = (
                call.unread_text(1)?,
                usize::try_from(call.integer(2)? - 1).ok(),
            );
            call.give(offset.and_then(|offset| first_rune(text.get(offset..)?)))
        },
        "runecount" => |call| call.give(call.utf8(1)?.chars().count()),
        "runeindex" => index,
        "runerange" => range,
        "runeslice" => |call| numbers(call, call.utf8(1)?.chars().map(|letter| letter as i64)),
        "runesplit" => |call| {
            let separator = valid(call.integer(2)?);
            call.give(
                call.vm
                    .strings(call.utf8(1)?.split(|letter| Some(letter) == separator))?,
            )
        },
        "runestring" => |call| {
            let letters =
                (1..=call.args.len()).map(|position| call.integer(position).map(character));
            call.give_string(letters.collect::<Outcome<String>>()?)
        },
        "runetobytes" => |call| {
            numbers(
                call,
                codes(call)?
                    .into_iter()
                    .map(character)
                    .collect::<String>()
                    .bytes()
                    .map(i64::from),
            )
        },
        "runewidth" => |call| call.give(valid(call.integer(1)?).map(char::len_utf8)),
        "stringtobytes" => |call| numbers(call, call.text(1)?.iter().map(|byte| i64::from(*byte))),
        "tolower" => |call| map(call, to_lower),
        "totitle" => |call| map(call, to_title),
        "toupper" => |call| map(call, to_upper),
        "validrune" => |call| call.give(valid(call.integer(1)?).is_some()),
        _ => return None,
    })
}

fn is(call: &Call, categories: &[&str]) -> Reply {
    call.give(valid(call.integer(1)?).is_some_and(|letter| in_category(letter, categories)))
}

fn map(call: &Call, map: fn(char) -> char) -> Reply {
    let code = call.integer(1)?;
    call.give(valid(code).map_or(code, |letter| map(letter) as i64))
}

fn first_rune(bytes: &[u8]) -> Option<u32> {
    bstr::decode_utf8(bytes)
        .0
        .filter(|letter| *letter != char::REPLACEMENT_CHARACTER)
        .map(u32::from)
}

fn letters(call: &Call) -> Outcome<Vec<char>> {
    let text = call.utf8(1)?;
    call.vm.spend(3 * text.len())?;
    Ok(text.chars().collect())
}

/// The numbers in the first argument; its other values are skipped.
pub(super) fn codes(call: &Call) -> Outcome<Vec<i64>> {
    let values = order::values(call.vm, call.table(1)?)?;
    values
        .filter_map(|value| {
            value
                .map(|value| as_number(&value).map(|code| code as i64))
                .transpose()
        })
        .collect()
}

fn bytes(call: &Call) -> Outcome<Vec<u8>> {
    Ok(codes(call)?.into_iter().map(|code| code as u8).collect())
}

fn numbers(call: &Call, numbers: impl Iterator<Item = i64>) -> Reply {
    call.give(
        call.vm
            .list(numbers.map(|number| Ok(Value::Integer(number))))?,
    )
}

fn index(call: &Call) -> Reply {
    let (letters, wanted, first) = (
        letters(call)?,
        valid(call.integer(2)?),
        call.integer_or(3, 1)?,
    );
    let found = (1..)
        .zip(letters)
        .find(|(position, letter)| *position >= first && Some(*letter) == wanted);
    call.give(found.map(|(position, _)| position))
}

/// The end is left out, and a negative one takes the rest.
fn range(call: &Call) -> Reply {
    let letters = letters(call)?;
    let offset = |position: i64| (position - 1).clamp(0, letters.len() as i64) as usize;
    let (start, end) = (offset(call.integer_or(2, 1)?), call.integer_or(3, -1)?);
    let range = letters.get(start..if end < 0 { letters.len() } else { offset(end) });
    call.give_string(
        range
            .ok_or_else(|| Fault::script("slice bounds out of range"))?
            .iter()
            .collect::<String>(),
    )
}
