//! Sprig's date functions. Where a time is expected, anything but a time or a whole number means now.

use jiff::tz::TimeZoneDatabase;

use super::Param::{Any, Moment, Str, Time as When};
use super::{Call, Function, fixed};
use crate::error::{Fault, Outcome, Swallow};
use crate::go::duration::{self, SECOND};
use crate::go::layout;
use crate::go::time::Time;
use crate::limits::NODE_BYTES;
use crate::value::{IntType, Value};

const HTML_DATE: &str = "2006-01-02";

pub(super) const TABLE: &[Function] = &[
    fixed(&["now"], &[], |c| now(c).map(Value::Time)),
    fixed(&["date"], &[Str, Moment], |c| {
        date(c, c.text(0)?, c.args[1], "UTC")
    }),
    fixed(&["dateInZone", "date_in_zone"], &[Str, Moment, Str], |c| {
        date(c, c.text(0)?, c.args[1], c.text(2)?)
    }),
    fixed(&["htmlDate"], &[Moment], |c| {
        date(c, HTML_DATE, c.args[0], "UTC")
    }),
    fixed(&["htmlDateInZone"], &[Moment, Str], |c| {
        date(c, HTML_DATE, c.args[0], c.text(1)?)
    }),
    fixed(&["dateModify", "date_modify"], &[Str, When], |c| {
        modify(c).or_swallow(|_| c.args[1])
    }),
    fixed(
        &["mustDateModify", "must_date_modify"],
        &[Str, When],
        modify,
    ),
    fixed(&["toDate"], &[Str, Str], |c| {
        read(c).or_swallow(|_| Time::zero()).map(Value::Time)
    }),
    fixed(&["mustToDate"], &[Str, Str], |c| read(c).map(Value::Time)),
    fixed(&["unixEpoch"], &[When], |c| {
        c.heap.string(
            c.time(0)?
                .instant
                .as_nanosecond()
                .div_euclid(SECOND.into())
                .to_string(),
        )
    }),
    fixed(&["ago"], &[Moment], |c| {
        let nanoseconds = i128::from(since(c, moment(c, c.args[0])?)?);
        let seconds =
            (nanoseconds + nanoseconds.signum() * i128::from(SECOND / 2)) / i128::from(SECOND);
        if seconds.abs() > i128::from(i64::MAX / SECOND) {
            return Err(too_long());
        }
        c.heap.string(duration::format_seconds(seconds as i64))
    }),
    fixed(&["duration"], &[Any], |c| {
        let seconds = match c.args[0] {
            Value::Str(text) => c
                .heap
                .budget
                .charge(text.len())
                .map(|()| text.parse().unwrap_or(0))?,
            Value::Int(seconds, IntType::Int64) => seconds,
            _ => 0,
        };
        seconds.checked_mul(SECOND).ok_or_else(too_long)?;
        c.heap.string(duration::format_seconds(seconds))
    }),
    fixed(&["durationRound"], &[Moment], rounded),
];

fn too_long() -> Fault {
    Fault::unsupported("durations of more than 292 years")
}

fn now(c: &Call<'_, '_>) -> Outcome<Time> {
    Time::from_unix(c.heap.now_unix_seconds())
}

fn moment(c: &Call<'_, '_>, value: Value<'_>) -> Outcome<Time> {
    match value {
        Value::Time(time) => Ok(time),
        Value::Int(seconds, IntType::Int | IntType::Int64) => Time::from_unix(seconds),
        _ => now(c),
    }
}

/// In nanoseconds, saturating as Go's durations do.
fn since(c: &Call<'_, '_>, time: Time) -> Outcome<i64> {
    let nanoseconds = now(c)?.instant.as_nanosecond() - time.instant.as_nanosecond();
    Ok(nanoseconds.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
}

/// An unknown zone means UTC. Zone names are case-sensitive in Go.
fn date<'a>(c: &Call<'a, '_>, form: &str, value: Value<'a>, zone: &str) -> Outcome<Value<'a>> {
    c.heap.budget.charge(form.len() * NODE_BYTES)?;
    let instant = moment(c, value)?.instant;
    let found = TimeZoneDatabase::bundled()
        .get(zone)
        .ok()
        .filter(|found| found.iana_name() == Some(zone));
    let zone = found.unwrap_or(jiff::tz::TimeZone::UTC);
    let local = zone.to_offset_info(instant);
    c.heap.string(layout::format_in_zone(
        form,
        Time {
            instant,
            offset: local.offset(),
        },
        Some(local.abbreviation()),
    )?)
}

fn read(c: &Call<'_, '_>) -> Outcome<Time> {
    c.heap.budget.charge(c.bytes(0).len() * NODE_BYTES)?;
    layout::parse(c.text(0)?, c.text(1)?)
}

fn nanoseconds(c: &Call<'_, '_>, text: &str) -> Outcome<Option<i64>> {
    c.heap
        .budget
        .charge(text.len() * NODE_BYTES)
        .map(|()| duration::parse(text))
}

fn modify<'a>(c: &Call<'a, '_>) -> Outcome<Value<'a>> {
    let change =
        nanoseconds(c, c.text(0)?)?.ok_or_else(|| Fault::exec("time: invalid duration"))?;
    c.time(1)?.add_nanoseconds(change).map(Value::Time)
}

fn rounded<'a>(c: &Call<'a, '_>) -> Outcome<Value<'a>> {
    const DAY: u64 = 86_400;
    const UNITS: [(u64, &str); 6] = [
        (365 * DAY, "y"),
        (30 * DAY, "mo"),
        (DAY, "d"),
        (3600, "h"),
        (60, "m"),
        (1, "s"),
    ];
    let length = match c.args[0] {
        Value::Str(text) => nanoseconds(c, text)?.unwrap_or(0),
        Value::Int(length, IntType::Int64) => length,
        Value::Time(time) => since(c, time)?,
        _ => 0,
    }
    .unsigned_abs();
    let unit = UNITS
        .iter()
        .map(|&(seconds, name)| (seconds * SECOND as u64, name))
        .find(|&(unit, _)| length > unit);
    c.heap.string(unit.map_or_else(
        || "0s".to_owned(),
        |(unit, name)| format!("{}{name}", length / unit),
    ))
}
