//! The `string` library, apart from searching and formatting.

use fleet_twin_go::unicode::{to_lower, to_upper};
use mlua::Value;

use super::{format, search};
use crate::budget::check_length;
use crate::lua::call::{Call, Native, Reply, check_count};
use crate::lua::fault::Fault;
use crate::lua::modules::unicode;

pub(in crate::lua) fn library(name: &str) -> Option<Native> {
    Some(match name {
        "byte" => byte,
        "char" => |call| {
            let bytes =
                (1..=call.args.len()).map(|position| call.integer(position).map(|code| code as u8));
            call.give_string(bytes.collect::<Result<Vec<_>, _>>()?)
        },
        "dump" => |_| Err(Fault::script("GopherLua does not support the string.dump")),
        "find" => search::find,
        "format" => format::format,
        "gfind" | "gmatch" => search::gmatch,
        "gsub" => search::gsub,
        "len" => |call| call.give(call.unread_text(1)?.len()),
        "lower" => |call| unicode::convert(call, to_lower),
        "match" => search::first_match,
        "rep" => |call| repeat(call, call.integer(2)?.max(0) as usize),
        "reverse" => {
            |call| call.give_string(call.text(1)?.iter().rev().copied().collect::<Vec<_>>())
        }
        "sub" => |call| {
            let text = call.unread_text(1)?;
            let (start, end) = (
                start_offset(call.integer(2)?, text.len()),
                end_offset(call.integer_or(3, -1)?, text.len()),
            );
            call.give_string(text.get(start..end).unwrap_or_default())
        },
        "upper" => |call| unicode::convert(call, to_upper),
        _ => return None,
    })
}

/// The offset of the byte at a Lua position, which counts from 1 or backwards from -1.
pub(super) fn start_offset(position: i64, length: usize) -> usize {
    (if position < 0 {
        length as i64 + position
    } else {
        position - 1
    })
    .max(0) as usize
}

/// The offset just past the byte at a Lua position.
fn end_offset(position: i64, length: usize) -> usize {
    (if position < 0 {
        length as i64 + position + 1
    } else {
        position
    })
    .clamp(0, length as i64) as usize
}

/// The first argument, `count` times.
pub(in crate::lua) fn repeat(call: &Call, count: usize) -> Reply {
    let text = call.unread_text(1)?;
    check_length(text.len().saturating_mul(count))?;
    call.give_string(text.repeat(count))
}

/// With no position at all, gopher-lua gives every byte.
fn byte(call: &Call) -> Reply {
    let text = call.unread_text(1)?;
    let (first, length) = (call.integer_or(2, 1)?, text.len() as i64);
    let start = if first < 1 { length + first } else { first - 1 };
    let range = match call.args.len() {
        2 if start < 0 => 0..0,
        2 => start as usize..start as usize + 1,
        _ => start.max(0) as usize..end_offset(call.integer_or(3, -1)?, text.len()),
    };
    let bytes = text.get(range).unwrap_or_default();
    check_count(bytes.len())?;
    Ok(bytes
        .iter()
        .map(|byte| Value::Integer((*byte).into()))
        .collect())
}
