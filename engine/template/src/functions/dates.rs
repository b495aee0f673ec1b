//! Sprig's date functions. Where a time is expected, anything but a time or a whole number means now.

use jiff::tz::TimeZoneDatabase;

use super::Param::{self, Any, AnyTime, Str};
use super::{Call, Function, fixed};
use crate::error::{Failure, Result, Swallow};
use crate::go::duration::{self, SECOND};
use crate::go::layout;
use crate::go::time::Time;
use crate::limits::NODE_BYTES;
use crate::value::{IntType, Value};

const HTML_DATE: &str = "2006-01-02";

pub(super) const TABLE: &[Function] = &[
    fixed(&["now"], &[], |call| now(call).map(Value::Time)),
    fixed(&["date"], &[Str, AnyTime], |call| {
        format_date(call, call.text(0)?, call.args[1], "UTC")
    }),
    fixed(
        &["dateInZone", "date_in_zone"],
        &[Str, AnyTime, Str],
        |call| format_date(call, call.text(0)?, call.args[1], call.text(2)?),
    ),
    fixed(&["htmlDate"], &[AnyTime], |call| {
        format_date(call, HTML_DATE, call.args[0], "UTC")
    }),
    fixed(&["htmlDateInZone"], &[AnyTime, Str], |call| {
        format_date(call, HTML_DATE, call.args[0], call.text(1)?)
    }),
    fixed(
        &["dateModify", "date_modify"],
        &[Str, Param::Time],
        |call| modify(call).or_swallow(|_| call.args[1]),
    ),
    fixed(
        &["mustDateModify", "must_date_modify"],
        &[Str, Param::Time],
        modify,
    ),
    fixed(&["toDate"], &[Str, Str], |call| {
        parse_time(call)
            .or_swallow(|_| Time::zero())
            .map(Value::Time)
    }),
    fixed(&["mustToDate"], &[Str, Str], |call| {
        parse_time(call).map(Value::Time)
    }),
    fixed(&["unixEpoch"], &[Param::Time], unix_epoch),
    fixed(&["ago"], &[AnyTime], ago),
    fixed(&["duration"], &[Any], format_duration),
    fixed(&["durationRound"], &[AnyTime], round_duration),
];

fn unix_epoch<'a>(call: &Call<'a, '_>) -> Result<Value<'a>> {
    let nanoseconds = call.time(0)?.instant.as_nanosecond();
    call.heap
        .string(nanoseconds.div_euclid(SECOND.into()).to_string())
}

/// Formats the time since the argument, rounded to the nearest second.
fn ago<'a>(call: &Call<'a, '_>) -> Result<Value<'a>> {
    let nanoseconds = i128::from(nanoseconds_since(call, time_or_now(call, call.args[0])?)?);
    let seconds =
        (nanoseconds + nanoseconds.signum() * i128::from(SECOND / 2)) / i128::from(SECOND);
    if seconds.abs() > i128::from(i64::MAX / SECOND) {
        return Err(too_long());
    }
    call.heap.string(duration::format_seconds(seconds as i64))
}

fn format_duration<'a>(call: &Call<'a, '_>) -> Result<Value<'a>> {
    let seconds = match call.args[0] {
        Value::Str(text) => {
            call.heap.budget.charge(text.len())?;
            text.parse().unwrap_or(0)
        }
        Value::Int(seconds, IntType::Int64) => seconds,
        _ => 0,
    };
    if seconds.checked_mul(SECOND).is_none() {
        return Err(too_long());
    }
    call.heap.string(duration::format_seconds(seconds))
}

fn too_long() -> Failure {
    Failure::unsupported("durations of more than 292 years")
}

fn now(call: &Call<'_, '_>) -> Result<Time> {
    Time::from_unix(call.heap.now_unix_seconds())
}

fn time_or_now(call: &Call<'_, '_>, value: Value<'_>) -> Result<Time> {
    match value {
        Value::Time(time) => Ok(time),
        Value::Int(seconds, IntType::Int | IntType::Int64) => Time::from_unix(seconds),
        _ => now(call),
    }
}

/// Returns the nanoseconds since `time`, saturating as Go's durations do.
fn nanoseconds_since(call: &Call<'_, '_>, time: Time) -> Result<i64> {
    let nanoseconds = now(call)?.instant.as_nanosecond() - time.instant.as_nanosecond();
    Ok(nanoseconds.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
}

/// Formats a time in `zone`. An unknown zone means UTC, and zone names are case-sensitive in Go.
fn format_date<'a>(
    call: &Call<'a, '_>,
    date_layout: &str,
    value: Value<'a>,
    zone: &str,
) -> Result<Value<'a>> {
    call.heap.budget.charge(date_layout.len() * NODE_BYTES)?;
    let instant = time_or_now(call, value)?.instant;
    let found = TimeZoneDatabase::bundled()
        .get(zone)
        .ok()
        .filter(|found| found.iana_name() == Some(zone));
    let zone = found.unwrap_or(jiff::tz::TimeZone::UTC);
    let local = zone.to_offset_info(instant);
    let time = Time {
        instant,
        offset: local.offset(),
    };
    call.heap.string(layout::format_in_zone(
        date_layout,
        time,
        Some(local.abbreviation()),
    )?)
}

fn parse_time(call: &Call<'_, '_>) -> Result<Time> {
    call.heap.budget.charge(call.bytes(0).len() * NODE_BYTES)?;
    layout::parse(call.text(0)?, call.text(1)?)
}

fn parse_duration(call: &Call<'_, '_>, text: &str) -> Result<Option<i64>> {
    call.heap.budget.charge(text.len() * NODE_BYTES)?;
    Ok(duration::parse(text))
}

fn modify<'a>(call: &Call<'a, '_>) -> Result<Value<'a>> {
    let change = parse_duration(call, call.text(0)?)?
        .ok_or_else(|| Failure::exec("time: invalid duration"))?;
    call.time(1)?.add_nanoseconds(change).map(Value::Time)
}

fn round_duration<'a>(call: &Call<'a, '_>) -> Result<Value<'a>> {
    const DAY: u64 = 86_400;
    const UNITS: [(u64, &str); 6] = [
        (365 * DAY, "y"),
        (30 * DAY, "mo"),
        (DAY, "d"),
        (3600, "h"),
        (60, "m"),
        (1, "s"),
    ];
    let length = match call.args[0] {
        Value::Str(text) => parse_duration(call, text)?.unwrap_or(0),
        Value::Int(length, IntType::Int64) => length,
        Value::Time(time) => nanoseconds_since(call, time)?,
        _ => 0,
    }
    .unsigned_abs();
    let unit = UNITS
        .iter()
        .map(|&(seconds, name)| (seconds * SECOND as u64, name))
        .find(|&(unit, _)| length > unit);
    match unit {
        Some((unit, name)) => call.heap.string(format!("{}{name}", length / unit)),
        None => call.heap.string("0s".to_owned()),
    }
}
