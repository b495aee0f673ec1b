//! Sprig's arithmetic and conversions. A value that is not a number counts as zero, and integers
//! wrap.

use std::str::FromStr;

use bigdecimal::{BigDecimal, RoundingMode, Zero};
use fleet_twin_go::number;

use super::Param::{Any, Float, Int, Str};
use super::{Call, Function, fixed, variadic};
use crate::error::{Failure, Result};
use crate::limits::{Limit, NODE_BYTES};
use crate::print::format;
use crate::value::{ListType, Value};

/// The decimal places that `divf` keeps.
const DIVISION_PLACES: i64 = 16;

pub(super) const TABLE: &[Function] = &[
    fixed(&["int"], &[Any], |call| {
        to_int(call, call.args[0]).map(Value::int)
    }),
    fixed(&["int64"], &[Any], |call| {
        to_int(call, call.args[0]).map(Value::int64)
    }),
    fixed(&["float64"], &[Any], |call| {
        to_float(call, call.args[0]).map(Value::Float)
    }),
    fixed(&["atoi"], &[Str], |call| {
        Ok(Value::int(atoi(call.text(0)?)))
    }),
    fixed(&["toDecimal"], &[Any], |call| {
        Ok(Value::int64(
            i64::from_str_radix(&format::plain(call.args[0], call.heap)?, 8).unwrap_or(0),
        ))
    }),
    fixed(&["add1"], &[Any], |call| {
        Ok(Value::int64(to_int(call, call.args[0])?.wrapping_add(1)))
    }),
    variadic(&["add"], &[], Any, |call| {
        reduce_integers(call, i64::wrapping_add)
    }),
    fixed(&["sub"], &[Any, Any], |call| {
        reduce_integers(call, i64::wrapping_sub)
    }),
    variadic(&["mul"], &[Any], Any, |call| {
        reduce_integers(call, i64::wrapping_mul)
    }),
    fixed(&["div"], &[Any, Any], |call| {
        divide(call, i64::wrapping_div)
    }),
    fixed(&["mod"], &[Any, Any], |call| {
        divide(call, i64::wrapping_rem)
    }),
    variadic(&["max", "biggest"], &[Any], Any, |call| {
        reduce_integers(call, i64::max)
    }),
    variadic(&["min"], &[Any], Any, |call| {
        reduce_integers(call, i64::min)
    }),
    variadic(&["maxf"], &[Any], Any, |call| {
        reduce_floats(call, |a, b| if a > b || a.is_nan() { a } else { b })
    }),
    variadic(&["minf"], &[Any], Any, |call| {
        reduce_floats(call, |a, b| if a < b || a.is_nan() { a } else { b })
    }),
    fixed(&["add1f"], &[Any], |call| {
        reduce_decimals(call, &[call.args[0], Value::int(1)], |a, b| Some(a + b))
    }),
    variadic(&["addf"], &[], Any, |call| {
        reduce_decimals(call, call.args, |a, b| Some(a + b))
    }),
    variadic(&["subf"], &[Any], Any, |call| {
        reduce_decimals(call, call.args, |a, b| Some(a - b))
    }),
    variadic(&["mulf"], &[Any], Any, |call| {
        reduce_decimals(call, call.args, |a, b| Some(a * b))
    }),
    variadic(&["divf"], &[Any], Any, |call| {
        reduce_decimals(call, call.args, |a, b| {
            (!b.is_zero()).then(|| (a / b).with_scale_round(DIVISION_PLACES, RoundingMode::HalfUp))
        })
    }),
    fixed(&["floor"], &[Any], |call| {
        Ok(Value::Float(to_float(call, call.args[0])?.floor()))
    }),
    fixed(&["ceil"], &[Any], |call| {
        Ok(Value::Float(to_float(call, call.args[0])?.ceil()))
    }),
    variadic(&["round"], &[Any, Int], Float, round),
    fixed(&["until"], &[Int], |call| {
        call.heap.list(
            ListType::Ints,
            stepped_range(0, call.int(0), call.int(0).signum())?.map(Value::int),
        )
    }),
    fixed(&["untilStep"], &[Int, Int, Int], |call| {
        call.heap.list(
            ListType::Ints,
            stepped_range(call.int(0), call.int(1), call.int(2))?.map(Value::int),
        )
    }),
    variadic(&["seq"], &[], Int, sequence),
];

/// Converts `value` as spf13/cast 1.10 does: `"010"` is 8, and `"1.9"` is 1.
pub(super) fn to_int(call: &Call<'_, '_>, value: Value<'_>) -> Result<i64> {
    Ok(match value {
        Value::Int(integer, _) => integer,
        Value::Bool(flag) => flag.into(),
        Value::Float(float) if (i64::MIN as f64..i64::MAX as f64).contains(&float) => float as i64,
        Value::Float(_) => {
            return Err(Failure::unsupported(
                "a float past 64-bit integers, where Go's result depends on the CPU",
            ));
        }
        Value::Str(text) => {
            call.heap.budget.charge(text.len())?;
            let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
            let parts = text.split_once('.').filter(|(integer, fraction)| {
                is_digits(integer.trim_start_matches(['+', '-'])) && is_digits(fraction)
            });
            let integer = number::parse_integer(parts.map_or(text, |(integer, _)| integer));
            integer
                .and_then(|integer| integer.try_into().ok())
                .unwrap_or(0)
        }
        _ => 0,
    })
}

fn to_float(call: &Call<'_, '_>, value: Value<'_>) -> Result<f64> {
    match value {
        Value::Float(float) => Ok(float),
        Value::Str(text) => {
            call.heap.budget.charge(text.len())?;
            Ok(number::parse_float(text).unwrap_or(0.0))
        }
        _ => to_int(call, value).map(|integer| integer as f64),
    }
}

fn atoi(text: &str) -> i64 {
    text.parse()
        .unwrap_or_else(|error: std::num::ParseIntError| match error.kind() {
            std::num::IntErrorKind::PosOverflow => i64::MAX,
            std::num::IntErrorKind::NegOverflow => i64::MIN,
            _ => 0,
        })
}

fn reduce_integers<'a>(call: &Call<'a, '_>, combine: fn(i64, i64) -> i64) -> Result<Value<'a>> {
    let numbers = call.args.iter().map(|&value| to_int(call, value));
    numbers
        .reduce(|a, b| Ok(combine(a?, b?)))
        .unwrap_or(Ok(0))
        .map(Value::int64)
}

fn divide<'a>(call: &Call<'a, '_>, combine: fn(i64, i64) -> i64) -> Result<Value<'a>> {
    if to_int(call, call.args[1])? == 0 {
        return Err(Failure::exec("runtime error: integer divide by zero"));
    }
    reduce_integers(call, combine)
}

fn reduce_floats<'a>(call: &Call<'a, '_>, combine: fn(f64, f64) -> f64) -> Result<Value<'a>> {
    let numbers = call.args.iter().map(|&value| to_float(call, value));
    numbers
        .reduce(|a, b| Ok(combine(a?, b?)))
        .unwrap_or(Ok(0.0))
        .map(Value::Float)
}

/// Sprig computes in decimal, so `addf 0.1 0.2` is 0.3. `combine` returns `None` for a division by
/// zero.
fn reduce_decimals<'a>(
    call: &Call<'a, '_>,
    values: &[Value<'a>],
    combine: fn(BigDecimal, BigDecimal) -> Option<BigDecimal>,
) -> Result<Value<'a>> {
    let mut total: Option<BigDecimal> = None;
    for &value in values {
        let next = BigDecimal::from_str(&format!("{:e}", to_float(call, value)?))
            .map_err(|_| Failure::exec("Cannot create a Decimal from an infinity or NaN"))?;
        let size = total.as_ref().map_or(0, |total| {
            total.digits() + total.fractional_digit_count().unsigned_abs()
        });
        call.heap.budget.charge((32 + size as usize) * NODE_BYTES)?;
        total = match total {
            None => Some(next),
            Some(total) => {
                Some(combine(total, next).ok_or_else(|| Failure::exec("decimal division by 0"))?)
            }
        };
    }
    Ok(Value::Float(
        total
            .and_then(|total| total.to_scientific_notation().parse().ok())
            .unwrap_or(0.0),
    ))
}

fn round<'a>(call: &Call<'a, '_>) -> Result<Value<'a>> {
    let threshold = call
        .args
        .get(2)
        .map_or(Ok(0.5), |&value| to_float(call, value))?;
    let scale = 10_f64.powf(call.int(1) as f64);
    let scaled = scale * to_float(call, call.args[0])?;
    let rounded = if scaled.fract() >= threshold {
        scaled.ceil()
    } else {
        scaled.floor()
    };
    Ok(Value::Float(rounded / scale))
}

/// Counts from `start` up to but not including `stop`. The range is empty if `step` leads away from
/// `stop`.
fn stepped_range(start: i64, stop: i64, step: i64) -> Result<impl Iterator<Item = i64>> {
    let approaches_stop = step.signum() == stop.cmp(&start) as i64 && step != 0;
    let count = if approaches_stop {
        stop.abs_diff(start).div_ceil(step.unsigned_abs())
    } else {
        0
    };
    Limit::Items.check(usize::try_from(count).unwrap_or(usize::MAX))?;
    Ok((0..count as i64).map(move |index| start.wrapping_add(index.wrapping_mul(step))))
}

fn sequence<'a>(call: &Call<'a, '_>) -> Result<Value<'a>> {
    let (start, step, end) = match call.args.len() {
        1 => (1, None, call.int(0)),
        2 => (call.int(0), None, call.int(1)),
        3 => (call.int(0), Some(call.int(1)), call.int(2)),
        _ => return Ok(Value::Str("")),
    };
    let direction = if end < start { -1 } else { 1 };
    let numbers = stepped_range(
        start,
        end.wrapping_add(direction),
        step.unwrap_or(direction),
    )?;
    let words = numbers.map(|number| {
        call.heap.budget.charge(32)?;
        Ok(number.to_string().into())
    });
    call.join(" ", words)
}
