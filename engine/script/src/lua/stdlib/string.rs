//! The `string` library, apart from searching and formatting.

use fleet_twin_go::unicode::{to_lower, to_upper};
use mlua::Value;

use super::{format, search};
use crate::budget::check_length;
use crate::lua::call::{Call, CallResult, NativeFn, check_count};
use crate::lua::modules::unicode;
use crate::lua::native_error::NativeError;

pub(in crate::lua) fn library(name: &str) -> Option<NativeFn> {
    Some(match name {
        "byte" => byte,
        "char" => |call| {
            let bytes =
                (1..=call.args.len()).map(|position| call.integer(position).map(|code| code as u8));
            call.return_string(bytes.collect::<Result<Vec<_>, _>>()?)
        },
        "dump" => |_| {
            Err(NativeError::script(
                "GopherLua does not support the string.dump",
            ))
        },
        "find" => search::find,
        "format" => format::format,
        "gfind" | "gmatch" => search::gmatch,
        "gsub" => search::gsub,
        "len" => |call| call.return_values(call.uncharged_text(1)?.len()),
        "lower" => |call| unicode::convert(call, to_lower),
        "match" => search::first_match,
        "rep" => |call| repeat(call, call.integer(2)?.max(0) as usize),
        "reverse" => {
            |call| call.return_string(call.text(1)?.iter().rev().copied().collect::<Vec<_>>())
        }
        "sub" => |call| {
            let text = call.uncharged_text(1)?;
            let start = start_offset(call.integer(2)?, text.len());
            let end = end_offset(call.integer_or(3, -1)?, text.len());
            call.return_string(text.get(start..end).unwrap_or_default())
        },
        "upper" => |call| unicode::convert(call, to_upper),
        _ => return None,
    })
}

/// Returns the offset of the byte at a Lua position, which counts from 1 or backwards from -1.
pub(super) fn start_offset(position: i64, length: usize) -> usize {
    let offset = if position < 0 {
        length as i64 + position
    } else {
        position - 1
    };
    offset.max(0) as usize
}

/// Returns the offset just past the byte at a Lua position.
fn end_offset(position: i64, length: usize) -> usize {
    let offset = if position < 0 {
        length as i64 + position + 1
    } else {
        position
    };
    offset.clamp(0, length as i64) as usize
}

/// Repeats the first argument `count` times.
pub(in crate::lua) fn repeat(call: &Call, count: usize) -> CallResult {
    let text = call.uncharged_text(1)?;
    check_length(text.len().saturating_mul(count))?;
    call.return_string(text.repeat(count))
}

/// With no position at all, gopher-lua gives every byte.
fn byte(call: &Call) -> CallResult {
    let text = call.uncharged_text(1)?;
    let first = call.integer_or(2, 1)?;
    let length = text.len() as i64;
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
