//! The `os` library: dates on the virtual clock, in UTC as in Sveltos's containers, and nothing else.

use bstr::ByteSlice;
use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::Offset;
use mlua::Value;

use crate::lua::call::{Call, CallResult, NativeFn};
use crate::lua::library::UNSUPPORTED;
use crate::lua::native_error::{NativeError, NativeResult};
use crate::lua::value::as_number;

pub(in crate::lua) fn library(name: &str) -> Option<NativeFn> {
    Some(match name {
        "date" => date,
        "difftime" => |call| call.return_values(call.integer(1)? - call.integer(2)?),
        "setlocale" => |call| call.return_values(false),
        "time" => time,
        "clock" | "execute" | "exit" | "getenv" | "remove" | "rename" | "setenv" | "tmpname" => {
            UNSUPPORTED
        }
        _ => return None,
    })
}

fn out_of_range<E>(_: E) -> NativeError {
    NativeError::unsupported("a date outside the years 0 to 9999")
}

/// Fields beyond their range carry over, and an absent year, month or day counts as -1.
fn time(call: &Call) -> CallResult {
    if call.get(1).is_nil() {
        return call.return_values(call.vm.session.now());
    }
    let table = call.table(1)?;
    call.vm.spend(200)?;
    let field = |name: &str, default: i32| -> NativeResult<i64> {
        let number = match table.raw_get(name)? {
            Value::String(text) => {
                call.vm.spend(text.as_bytes().len())?;
                text.to_string_lossy().trim().parse().ok()
            }
            other => as_number(&other),
        };
        let Some(number) = number else {
            return Ok(default.into());
        };
        Ok(i32::try_from(number as i64).map_err(out_of_range)?.into())
    };
    let months = field("year", -1)? * 12 + field("month", -1)? - 1;
    let year = i16::try_from(months.div_euclid(12)).map_err(out_of_range)?;
    let month = Date::new(year, months.rem_euclid(12) as i8 + 1, 1).map_err(out_of_range)?;
    let start = Offset::UTC
        .to_timestamp(month.at(0, 0, 0, 0))
        .map_err(out_of_range)?
        .as_second();
    let hours = (field("day", -1)? - 1) * 24 + field("hour", 12)?;
    call.return_values(start + (hours * 60 + field("min", 0)?) * 60 + field("sec", 0)?)
}

fn date(call: &Call) -> CallResult {
    let layout = if call.args.is_empty() {
        "%c".into()
    } else {
        call.utf8(1)?
    };
    let layout = layout.trim_start_matches('!');
    call.vm.spend(200 + 30 * layout.len())?;
    let seconds = if call.args.len() < 2 {
        call.vm.session.now()
    } else {
        call.integer(2)?
    };
    let datetime = Offset::UTC.to_datetime(Timestamp::from_second(seconds).map_err(out_of_range)?);
    if datetime.year() < 0 {
        return Err(out_of_range(()));
    }
    if layout.starts_with("*t") {
        return date_table(call, datetime);
    }
    let mut text = Vec::new();
    let mut bytes = layout.bytes();
    while let Some(byte) = bytes.next() {
        if byte == b'%'
            && let Some(letter) = bytes.next()
        {
            text.extend(format_directive(letter, datetime));
        } else {
            text.push(byte);
        }
    }
    call.return_string(text)
}

/// gopher-lua's `%a`, `%c` and `%x` are not C's, and it copies the letters that it does not know.
fn format_directive(letter: u8, datetime: DateTime) -> Vec<u8> {
    let unchanged = [b'%', letter];
    let layout = match letter {
        b'a' => "mon",
        b'c' => "%d %b %y %H:%M UTC",
        b'x' => "%H/%M/%S",
        b'X' => "%H:%M:%S",
        b'y' => return format!("{:02}", datetime.year() % 100).into(),
        b'z' => "+0000",
        b'Z' => "UTC",
        _ if b"AbBdFHImMpPSwY%".contains(&letter) => unchanged.to_str().unwrap_or_default(),
        _ => return unchanged.into(),
    };
    datetime
        .strftime(&layout.replace("%y", &format!("{:02}", datetime.year() % 100)))
        .to_string()
        .into()
}

fn date_table(call: &Call, datetime: DateTime) -> CallResult {
    let table = call.vm.lua.create_table_from([
        ("month", datetime.month()),
        ("day", datetime.day()),
        ("hour", datetime.hour()),
        ("min", datetime.minute()),
        ("sec", datetime.second()),
        ("wday", datetime.weekday().to_sunday_one_offset()),
        ("yday", 0),
    ])?;
    table.raw_set("year", datetime.year())?;
    table.raw_set("isdst", false)?;
    call.return_values(table)
}
