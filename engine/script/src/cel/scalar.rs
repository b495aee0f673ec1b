//! Arithmetic, comparison, conversion and time on scalars. The `cel` crate computes them, except where
//! its answer is not cel-go's.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};

use ::cel::common::ast::{CallExpr, Expr, operators as op};
use ::cel::{Context, Env, IdedExpr, Value as Scalar};
use fleet_twin_go::number;
use regex::Regex;

use crate::Error;
use crate::budget::{Budget, check_length};

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(Env::stdlib()));
/// The timestamps and durations that Go reads. The `cel` crate accepts more.
static TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| {
    compile(r"^[0-9-]{10}T[0-9:]{6}[0-5][0-9](\.[0-9]+)?(Z|[+-][0-9]{2}:[0-9]{2})$")
});
static DURATION: LazyLock<Regex> =
    LazyLock::new(|| compile(r"^[+-]?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)([nuµμm]?s|m|h))+)$"));

fn compile(source: &str) -> Regex {
    Regex::new(source).expect("the built-in expressions are valid")
}

/// Returns the length in bytes of a string or a byte string, and 0 for any other scalar.
pub(super) fn length(scalar: &Scalar) -> usize {
    match scalar {
        Scalar::String(text) => text.len(),
        Scalar::Bytes(bytes) => bytes.len(),
        _ => 0,
    }
}

/// Applies the function of `call` to `args`, of which a member's receiver is the first.
pub(super) fn apply(
    call: &CallExpr,
    mut args: Vec<Scalar>,
    budget: &Budget,
) -> Result<Scalar, Error> {
    let bytes = args.iter().map(length).sum();
    check_length(bytes)?;
    budget.spend(150 + bytes)?;
    if let Some(result) = cel_go_override(&call.func_name, &args) {
        return result;
    }
    normalize(&call.func_name, &mut args);
    let mut context = Context::with_env(ENVIRONMENT.clone());
    let mut operands = ["a", "b"].into_iter().zip(args).map(|(name, value)| {
        context.add_variable_from_value(name, value);
        IdedExpr {
            id: 0,
            expr: Expr::Ident(name.into()),
        }
    });
    let target = if call.target.is_some() {
        operands.next().map(Box::new)
    } else {
        None
    };
    let expr = Expr::Call(CallExpr {
        func_name: call.func_name.clone(),
        target,
        args: operands.collect(),
    });
    // Date arithmetic at the far ends of its range can panic.
    match catch_unwind(AssertUnwindSafe(|| {
        context.resolve(&IdedExpr { id: 0, expr })
    })) {
        Ok(result) => result.map_err(|error| Error::script(error.to_string())),
        Err(_) => Err(Error::unsupported(format!(
            "`{}` on these values",
            call.func_name
        ))),
    }
}

/// Returns cel-go's answer in the cases where the `cel` crate's would differ.
fn cel_go_override(name: &str, args: &[Scalar]) -> Option<Result<Scalar, Error>> {
    let conversion_error = || {
        Some(Err(Error::script(format!(
            "type conversion error in '{name}'"
        ))))
    };
    let is_number =
        |arg: &Scalar| matches!(arg, Scalar::Int(_) | Scalar::UInt(_) | Scalar::Float(_));
    let is_nan = |arg: &Scalar| matches!(arg, Scalar::Float(float) if float.is_nan());
    Some(Ok(match (name, args) {
        ("size", [Scalar::String(text)]) => Scalar::Int(text.chars().count() as i64),
        ("string", [Scalar::Float(float)]) => number::format_general(*float, None).into(),
        ("string", [Scalar::Timestamp(time)]) => {
            let local = time.format("%Y-%m-%dT%H:%M:%S%.9f").to_string();
            let zone = time.format("%:z").to_string().replace("+00:00", "Z");
            format!(
                "{}{zone}",
                local.trim_end_matches('0').trim_end_matches('.')
            )
            .into()
        }
        ("bool", [Scalar::String(text)]) => match text.as_str() {
            "1" | "t" | "T" | "true" | "True" | "TRUE" => Scalar::Bool(true),
            "0" | "f" | "F" | "false" | "False" | "FALSE" => Scalar::Bool(false),
            _ => return conversion_error(),
        },
        ("double", [Scalar::String(text)])
            if text.contains('_') || text.to_lowercase().contains("0x") =>
        {
            return Some(Err(Error::unsupported(
                "`double` of hexadecimal or grouped digits",
            )));
        }
        ("double", [Scalar::String(text)])
            if text.contains(|next: char| next.is_ascii_digit())
                && text.parse().is_ok_and(f64::is_infinite) =>
        {
            return conversion_error();
        }
        ("uint", [Scalar::String(text)]) if text.starts_with('+') => return conversion_error(),
        ("int", [Scalar::Duration(duration)]) => Scalar::Int(duration.num_nanoseconds()?),
        ("timestamp", [Scalar::String(text)]) if !TIMESTAMP.is_match(text) => {
            return conversion_error();
        }
        ("duration", [Scalar::String(text)]) if !DURATION.is_match(text) => {
            return conversion_error();
        }
        (op::NEGATE, [Scalar::Duration(duration)]) => Scalar::Duration(-*duration),
        (op::LESS | op::LESS_EQUALS | op::GREATER | op::GREATER_EQUALS, _)
            if args.iter().all(is_number) && args.iter().any(is_nan) =>
        {
            return Some(Err(Error::unsupported("ordering NaN")));
        }
        _ => return None,
    }))
}

/// Rewrites an argument into the form in which the `cel` crate reads it as cel-go does.
fn normalize(name: &str, args: &mut [Scalar]) {
    match args {
        [Scalar::String(text)] if name == "duration" => {
            *text = text.trim_start_matches('+').replace(['µ', 'μ'], "u").into();
        }
        [Scalar::Timestamp(time)] if name.starts_with("get") => {
            *time = time.to_utc().fixed_offset()
        }
        _ => {}
    }
}
