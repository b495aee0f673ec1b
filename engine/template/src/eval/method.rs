//! The methods of the two Go types that Sprig hands out: times and semantic versions.

use crate::error::{Fault, Outcome};
use crate::functions::Param::{Int, Str, Time as When, Version as Other};
use crate::functions::{Call, Function, fixed};
use crate::go::layout;
use crate::go::time::Time;
use crate::limits::NODE_BYTES;
use crate::value::{IntType, Value};

/// A method's receiver is its argument 0, and is left out of its parameters.
pub(super) fn find(receiver: Value<'_>, name: &str) -> Outcome<Option<&'static Function>> {
    let (methods, missing) = match receiver {
        Value::Time(_) => (TIME, MISSING_FROM_TIME),
        Value::Version(_) => (VERSION, MISSING_FROM_VERSION),
        _ => return Ok(None),
    };
    if missing.split(' ').any(|known| known == name) {
        return Err(Fault::unsupported(&format!(
            "the method {name} of {}",
            receiver.type_name()
        )));
    }
    Ok(methods.iter().find(|method| method.names.contains(&name)))
}

const MISSING_FROM_TIME: &str = "Add AppendBinary AppendFormat AppendText Clock Compare Date GoString GobEncode \
    ISOWeek In IsDST Location MarshalBinary MarshalJSON MarshalText Month Round Sub Truncate Weekday Zone ZoneBounds";
const MISSING_FROM_VERSION: &str =
    "IncMajor IncMinor IncPatch MarshalJSON MarshalText Scan SetMetadata SetPrerelease Value";

const TIME: &[Function] = &[
    fixed(&["Format"], &[Str], |c| {
        c.heap.budget.charge(c.bytes(1).len() * NODE_BYTES)?;
        c.heap.string(layout::format(c.text(1)?, c.time(0)?)?)
    }),
    fixed(&["String"], &[], |c| c.heap.string(c.time(0)?.display()?)),
    fixed(&["UTC", "Local"], &[], |c| {
        Ok(Value::Time(c.time(0)?.in_utc()))
    }),
    fixed(&["Unix"], &[], |c| since_epoch(c, 1_000_000_000)),
    fixed(&["UnixMilli"], &[], |c| since_epoch(c, 1_000_000)),
    fixed(&["UnixMicro"], &[], |c| since_epoch(c, 1000)),
    fixed(&["UnixNano"], &[], |c| since_epoch(c, 1)),
    fixed(&["Year"], &[], |c| {
        Ok(Value::int(c.time(0)?.civil().year().into()))
    }),
    fixed(&["YearDay"], &[], |c| {
        Ok(Value::int(c.time(0)?.civil().day_of_year().into()))
    }),
    fixed(&["Day"], &[], |c| {
        Ok(Value::int(c.time(0)?.civil().day().into()))
    }),
    fixed(&["Hour"], &[], |c| {
        Ok(Value::int(c.time(0)?.civil().hour().into()))
    }),
    fixed(&["Minute"], &[], |c| {
        Ok(Value::int(c.time(0)?.civil().minute().into()))
    }),
    fixed(&["Second"], &[], |c| {
        Ok(Value::int(c.time(0)?.civil().second().into()))
    }),
    fixed(&["Nanosecond"], &[], |c| {
        Ok(Value::int(c.time(0)?.civil().subsec_nanosecond().into()))
    }),
    fixed(&["IsZero"], &[], |c| {
        Ok(Value::Bool(c.time(0)?.instant == Time::zero().instant))
    }),
    fixed(&["Before"], &[When], |c| {
        Ok(Value::Bool(c.time(0)?.instant < c.time(1)?.instant))
    }),
    fixed(&["After"], &[When], |c| {
        Ok(Value::Bool(c.time(0)?.instant > c.time(1)?.instant))
    }),
    fixed(&["Equal"], &[When], |c| {
        Ok(Value::Bool(c.time(0)?.instant == c.time(1)?.instant))
    }),
    fixed(&["AddDate"], &[Int, Int, Int], |c| {
        c.time(0)?
            .add_date(c.int(1), c.int(2), c.int(3))
            .map(Value::Time)
    }),
];

const VERSION: &[Function] = &[
    fixed(&["Major"], &[], |c| version_number(c, 0)),
    fixed(&["Minor"], &[], |c| version_number(c, 1)),
    fixed(&["Patch"], &[], |c| version_number(c, 2)),
    fixed(&["Prerelease"], &[], |c| {
        Ok(Value::Str(c.version(0)?.prerelease.as_str()))
    }),
    fixed(&["Metadata"], &[], |c| {
        Ok(Value::Str(&c.version(0)?.metadata))
    }),
    fixed(&["Original"], &[], |c| {
        Ok(Value::Str(&c.version(0)?.original))
    }),
    fixed(&["String"], &[], |c| {
        c.heap.string(c.version(0)?.to_string())
    }),
    fixed(&["Compare"], &[Other], |c| Ok(Value::int(order(c)? as i64))),
    fixed(&["Equal"], &[Other], |c| Ok(Value::Bool(order(c)?.is_eq()))),
    fixed(&["LessThan"], &[Other], |c| {
        Ok(Value::Bool(order(c)?.is_lt()))
    }),
    fixed(&["LessThanEqual"], &[Other], |c| {
        Ok(Value::Bool(order(c)?.is_le()))
    }),
    fixed(&["GreaterThan"], &[Other], |c| {
        Ok(Value::Bool(order(c)?.is_gt()))
    }),
    fixed(&["GreaterThanEqual"], &[Other], |c| {
        Ok(Value::Bool(order(c)?.is_ge()))
    }),
];

fn since_epoch<'a>(c: &Call<'a, '_>, unit_nanoseconds: i128) -> Outcome<Value<'a>> {
    Ok(Value::int64(
        c.time(0)?
            .instant
            .as_nanosecond()
            .div_euclid(unit_nanoseconds) as i64,
    ))
}

fn version_number<'a>(c: &Call<'a, '_>, index: usize) -> Outcome<Value<'a>> {
    let number = i64::try_from(c.version(0)?.numbers[index]);
    Ok(Value::Int(
        number.map_err(|_| Fault::unsupported("version numbers past 63 bits"))?,
        IntType::Uint64,
    ))
}

fn order(c: &Call<'_, '_>) -> Outcome<std::cmp::Ordering> {
    Ok(c.version(0)?.cmp(c.version(1)?))
}
