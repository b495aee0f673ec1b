//! The methods of the two Go types that Sprig hands out: times and semantic versions.

use crate::error::{Failure, Result};
use crate::functions::Param::{self, Int, Str};
use crate::functions::{Call, Function, fixed};
use crate::go::layout;
use crate::go::time::Time;
use crate::limits::NODE_BYTES;
use crate::value::{IntType, Value};

/// Finds the method `name` of `receiver`. A method's receiver is its argument 0, and is left out of
/// its parameters.
pub(super) fn find(receiver: Value<'_>, name: &str) -> Result<Option<&'static Function>> {
    let (methods, unsupported_names) = match receiver {
        Value::Time(_) => (TIME_METHODS, UNSUPPORTED_TIME_METHODS),
        Value::Version(_) => (VERSION_METHODS, UNSUPPORTED_VERSION_METHODS),
        _ => return Ok(None),
    };
    if unsupported_names.split(' ').any(|known| known == name) {
        return Err(Failure::unsupported(&format!(
            "the method {name} of {}",
            receiver.type_name()
        )));
    }
    Ok(methods.iter().find(|method| method.names.contains(&name)))
}

const UNSUPPORTED_TIME_METHODS: &str = "Add AppendBinary AppendFormat AppendText Clock Compare Date GoString GobEncode \
    ISOWeek In IsDST Location MarshalBinary MarshalJSON MarshalText Month Round Sub Truncate Weekday Zone ZoneBounds";
const UNSUPPORTED_VERSION_METHODS: &str =
    "IncMajor IncMinor IncPatch MarshalJSON MarshalText Scan SetMetadata SetPrerelease Value";

const TIME_METHODS: &[Function] = &[
    fixed(&["Format"], &[Str], |call| {
        call.heap.budget.charge(call.bytes(1).len() * NODE_BYTES)?;
        call.heap
            .string(layout::format(call.text(1)?, call.time(0)?)?)
    }),
    fixed(&["String"], &[], |call| {
        call.heap.string(call.time(0)?.display()?)
    }),
    fixed(&["UTC", "Local"], &[], |call| {
        Ok(Value::Time(call.time(0)?.in_utc()))
    }),
    fixed(&["Unix"], &[], |call| since_epoch(call, 1_000_000_000)),
    fixed(&["UnixMilli"], &[], |call| since_epoch(call, 1_000_000)),
    fixed(&["UnixMicro"], &[], |call| since_epoch(call, 1000)),
    fixed(&["UnixNano"], &[], |call| since_epoch(call, 1)),
    fixed(&["Year"], &[], |call| {
        Ok(Value::int(call.time(0)?.civil().year().into()))
    }),
    fixed(&["YearDay"], &[], |call| {
        Ok(Value::int(call.time(0)?.civil().day_of_year().into()))
    }),
    fixed(&["Day"], &[], |call| {
        Ok(Value::int(call.time(0)?.civil().day().into()))
    }),
    fixed(&["Hour"], &[], |call| {
        Ok(Value::int(call.time(0)?.civil().hour().into()))
    }),
    fixed(&["Minute"], &[], |call| {
        Ok(Value::int(call.time(0)?.civil().minute().into()))
    }),
    fixed(&["Second"], &[], |call| {
        Ok(Value::int(call.time(0)?.civil().second().into()))
    }),
    fixed(&["Nanosecond"], &[], |call| {
        Ok(Value::int(call.time(0)?.civil().subsec_nanosecond().into()))
    }),
    fixed(&["IsZero"], &[], |call| {
        Ok(Value::Bool(call.time(0)?.instant == Time::zero().instant))
    }),
    fixed(&["Before"], &[Param::Time], |call| {
        Ok(Value::Bool(call.time(0)?.instant < call.time(1)?.instant))
    }),
    fixed(&["After"], &[Param::Time], |call| {
        Ok(Value::Bool(call.time(0)?.instant > call.time(1)?.instant))
    }),
    fixed(&["Equal"], &[Param::Time], |call| {
        Ok(Value::Bool(call.time(0)?.instant == call.time(1)?.instant))
    }),
    fixed(&["AddDate"], &[Int, Int, Int], |call| {
        call.time(0)?
            .add_date(call.int(1), call.int(2), call.int(3))
            .map(Value::Time)
    }),
];

const VERSION_METHODS: &[Function] = &[
    fixed(&["Major"], &[], |call| version_number(call, 0)),
    fixed(&["Minor"], &[], |call| version_number(call, 1)),
    fixed(&["Patch"], &[], |call| version_number(call, 2)),
    fixed(&["Prerelease"], &[], |call| {
        Ok(Value::Str(call.version(0)?.prerelease.as_str()))
    }),
    fixed(&["Metadata"], &[], |call| {
        Ok(Value::Str(&call.version(0)?.metadata))
    }),
    fixed(&["Original"], &[], |call| {
        Ok(Value::Str(&call.version(0)?.original))
    }),
    fixed(&["String"], &[], |call| {
        call.heap.string(call.version(0)?.to_string())
    }),
    fixed(&["Compare"], &[Param::Version], |call| {
        Ok(Value::int(compare_versions(call)? as i64))
    }),
    fixed(&["Equal"], &[Param::Version], |call| {
        Ok(Value::Bool(compare_versions(call)?.is_eq()))
    }),
    fixed(&["LessThan"], &[Param::Version], |call| {
        Ok(Value::Bool(compare_versions(call)?.is_lt()))
    }),
    fixed(&["LessThanEqual"], &[Param::Version], |call| {
        Ok(Value::Bool(compare_versions(call)?.is_le()))
    }),
    fixed(&["GreaterThan"], &[Param::Version], |call| {
        Ok(Value::Bool(compare_versions(call)?.is_gt()))
    }),
    fixed(&["GreaterThanEqual"], &[Param::Version], |call| {
        Ok(Value::Bool(compare_versions(call)?.is_ge()))
    }),
];

fn since_epoch<'a>(call: &Call<'a, '_>, unit_nanoseconds: i128) -> Result<Value<'a>> {
    Ok(Value::int64(
        call.time(0)?
            .instant
            .as_nanosecond()
            .div_euclid(unit_nanoseconds) as i64,
    ))
}

fn version_number<'a>(call: &Call<'a, '_>, index: usize) -> Result<Value<'a>> {
    let number = i64::try_from(call.version(0)?.numbers[index]);
    Ok(Value::Int(
        number.map_err(|_| Failure::unsupported("version numbers past 63 bits"))?,
        IntType::Uint64,
    ))
}

fn compare_versions(call: &Call<'_, '_>) -> Result<std::cmp::Ordering> {
    Ok(call.version(0)?.cmp(call.version(1)?))
}
