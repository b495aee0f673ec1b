//! Sprig's arithmetic and conversions. What is not a number counts as zero, and integers wrap.

use std::str::FromStr;

use bigdecimal::{BigDecimal, RoundingMode, Zero};
use fleet_twin_go::number;

use super::Param::{Any, Float, Int, Str};
use super::{Call, Function, fixed, variadic};
use crate::error::{Fault, Outcome};
use crate::limits::{Limit, NODE_BYTES};
use crate::print::format;
use crate::value::{ListType, Value};

/// The decimal places that `divf` keeps.
const DIVISION_PLACES: i64 = 16;

pub(super) const TABLE: &[Function] = &[
    fixed(&["int"], &[Any], |c| to_int(c, c.args[0]).map(Value::int)),
    fixed(&["int64"], &[Any], |c| {
        to_int(c, c.args[0]).map(Value::int64)
    }),
    fixed(&["float64"], &[Any], |c| {
        to_float(c, c.args[0]).map(Value::Float)
    }),
    fixed(&["atoi"], &[Str], |c| Ok(Value::int(atoi(c.text(0)?)))),
    fixed(&["toDecimal"], &[Any], |c| {
        Ok(Value::int64(
            i64::from_str_radix(&format::plain(c.args[0], c.heap)?, 8).unwrap_or(0),
        ))
    }),
    fixed(&["add1"], &[Any], |c| {
        Ok(Value::int64(to_int(c, c.args[0])?.wrapping_add(1)))
    }),
    variadic(&["add"], &[], Any, |c| integers(c, i64::wrapping_add)),
    fixed(&["sub"], &[Any, Any], |c| integers(c, i64::wrapping_sub)),
    variadic(&["mul"], &[Any], Any, |c| integers(c, i64::wrapping_mul)),
    fixed(&["div"], &[Any, Any], |c| divide(c, i64::wrapping_div)),
    fixed(&["mod"], &[Any, Any], |c| divide(c, i64::wrapping_rem)),
    variadic(&["max", "biggest"], &[Any], Any, |c| integers(c, i64::max)),
    variadic(&["min"], &[Any], Any, |c| integers(c, i64::min)),
    variadic(&["maxf"], &[Any], Any, |c| {
        floats(c, |a, b| if a > b || a.is_nan() { a } else { b })
    }),
    variadic(&["minf"], &[Any], Any, |c| {
        floats(c, |a, b| if a < b || a.is_nan() { a } else { b })
    }),
    fixed(&["add1f"], &[Any], |c| {
        decimals(c, &[c.args[0], Value::int(1)], |a, b| Some(a + b))
    }),
    variadic(&["addf"], &[], Any, |c| {
        decimals(c, c.args, |a, b| Some(a + b))
    }),
    variadic(&["subf"], &[Any], Any, |c| {
        decimals(c, c.args, |a, b| Some(a - b))
    }),
    variadic(&["mulf"], &[Any], Any, |c| {
        decimals(c, c.args, |a, b| Some(a * b))
    }),
    variadic(&["divf"], &[Any], Any, |c| {
        decimals(c, c.args, |a, b| {
            (!b.is_zero()).then(|| (a / b).with_scale_round(DIVISION_PLACES, RoundingMode::HalfUp))
        })
    }),
    fixed(&["floor"], &[Any], |c| {
        Ok(Value::Float(to_float(c, c.args[0])?.floor()))
    }),
    fixed(&["ceil"], &[Any], |c| {
        Ok(Value::Float(to_float(c, c.args[0])?.ceil()))
    }),
    variadic(&["round"], &[Any, Int], Float, round),
    fixed(&["until"], &[Int], |c| {
        c.heap.list(
            ListType::Ints,
            steps(0, c.int(0), c.int(0).signum())?.map(Value::int),
        )
    }),
    fixed(&["untilStep"], &[Int, Int, Int], |c| {
        c.heap.list(
            ListType::Ints,
            steps(c.int(0), c.int(1), c.int(2))?.map(Value::int),
        )
    }),
    variadic(&["seq"], &[], Int, sequence),
];

/// As spf13/cast 1.10 converts: `"010"` is 8, and `"1.9"` is 1.
pub(super) fn to_int(c: &Call<'_, '_>, value: Value<'_>) -> Outcome<i64> {
    Ok(match value {
        Value::Int(whole, _) => whole,
        Value::Bool(flag) => flag.into(),
        Value::Float(float) if (i64::MIN as f64..i64::MAX as f64).contains(&float) => float as i64,
        Value::Float(_) => {
            return Err(Fault::unsupported(
                "a float past 64-bit integers, where Go's result depends on the CPU",
            ));
        }
        Value::Str(text) => {
            c.heap.budget.charge(text.len())?;
            let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
            let parts = text.split_once('.').filter(|(whole, fraction)| {
                is_digits(whole.trim_start_matches(['+', '-'])) && is_digits(fraction)
            });
            let whole = number::parse_integer(parts.map_or(text, |(whole, _)| whole));
            whole.and_then(|whole| whole.try_into().ok()).unwrap_or(0)
        }
        _ => 0,
    })
}

fn to_float(c: &Call<'_, '_>, value: Value<'_>) -> Outcome<f64> {
    match value {
        Value::Float(float) => Ok(float),
        Value::Str(text) => c
            .heap
            .budget
            .charge(text.len())
            .map(|()| number::parse_float(text).unwrap_or(0.0)),
        _ => to_int(c, value).map(|whole| whole as f64),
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

fn integers<'a>(c: &Call<'a, '_>, combine: fn(i64, i64) -> i64) -> Outcome<Value<'a>> {
    let numbers = c.args.iter().map(|&value| to_int(c, value));
    numbers
        .reduce(|a, b| Ok(combine(a?, b?)))
        .unwrap_or(Ok(0))
        .map(Value::int64)
}

fn divide<'a>(c: &Call<'a, '_>, combine: fn(i64, i64) -> i64) -> Outcome<Value<'a>> {
    if to_int(c, c.args[1])? == 0 {
        return Err(Fault::exec("runtime error: integer divide by zero"));
    }
    integers(c, combine)
}

fn floats<'a>(c: &Call<'a, '_>, combine: fn(f64, f64) -> f64) -> Outcome<Value<'a>> {
    let numbers = c.args.iter().map(|&value| to_float(c, value));
    numbers
        .reduce(|a, b| Ok(combine(a?, b?)))
        .unwrap_or(Ok(0.0))
        .map(Value::Float)
}

/// Sprig computes in decimal, so `addf 0.1 0.2` is 0.3. `combine` gives nothing for a division by zero.
fn decimals<'a>(
    c: &Call<'a, '_>,
    values: &[Value<'a>],
    combine: fn(BigDecimal, BigDecimal) -> Option<BigDecimal>,
) -> Outcome<Value<'a>> {
    let mut total: Option<BigDecimal> = None;
    for &value in values {
        let next = BigDecimal::from_str(&format!("{:e}", to_float(c, value)?))
            .map_err(|_| Fault::exec("Cannot create a Decimal from an infinity or NaN"))?;
        let size = total.as_ref().map_or(0, |total| {
            total.digits() + total.fractional_digit_count().unsigned_abs()
        });
        c.heap.budget.charge((32 + size as usize) * NODE_BYTES)?;
        total = match total {
            None => Some(next),
            Some(total) => {
                Some(combine(total, next).ok_or_else(|| Fault::exec("decimal division by 0"))?)
            }
        };
    }
    Ok(Value::Float(
        total
            .and_then(|total| total.to_scientific_notation().parse().ok())
            .unwrap_or(0.0),
    ))
}

fn round<'a>(c: &Call<'a, '_>) -> Outcome<Value<'a>> {
    let threshold = c.args.get(2).map_or(Ok(0.5), |&value| to_float(c, value))?;
    let scale = 10_f64.powf(c.int(1) as f64);
    let scaled = scale * to_float(c, c.args[0])?;
    Ok(Value::Float(
        if scaled.fract() >= threshold {
            scaled.ceil()
        } else {
            scaled.floor()
        } / scale,
    ))
}

/// From `start` up to but not including `stop`; nothing if `step` leads away from it.
fn steps(start: i64, stop: i64, step: i64) -> Outcome<impl Iterator<Item = i64>> {
    let heads_there = step.signum() == stop.cmp(&start) as i64 && step != 0;
    let count = if heads_there {
        stop.abs_diff(start).div_ceil(step.unsigned_abs())
    } else {
        0
    };
    Limit::Items.check(usize::try_from(count).unwrap_or(usize::MAX))?;
    Ok((0..count as i64).map(move |index| start.wrapping_add(index.wrapping_mul(step))))
}

fn sequence<'a>(c: &Call<'a, '_>) -> Outcome<Value<'a>> {
    let (start, step, end) = match c.args.len() {
        1 => (1, None, c.int(0)),
        2 => (c.int(0), None, c.int(1)),
        3 => (c.int(0), Some(c.int(1)), c.int(2)),
        _ => return Ok(Value::Str("")),
    };
    let direction = if end < start { -1 } else { 1 };
    let numbers = steps(
        start,
        end.wrapping_add(direction),
        step.unwrap_or(direction),
    )?;
    c.join(
        " ",
        numbers.map(|number| c.heap.budget.charge(32).map(|()| number.to_string().into())),
    )
}
