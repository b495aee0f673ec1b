//! Numbers as Go reads and prints them.

/// `number` as a 64-bit integer, when it is one exactly.
pub(crate) fn whole(number: f64) -> Option<i64> {
    (number.fract() == 0.0 && number >= i64::MIN as f64 && number < i64::MAX as f64).then_some(number as i64)
}

/// The integer that a Kubernetes client decodes `number` to. The API server writes `1.0` as `1`.
pub(crate) fn decoded_integer(number: &serde_json::Number) -> Option<i64> {
    number.as_i64().or_else(|| number.as_f64().and_then(whole))
}

/// Go's `%g`: the shortest digits that read back, with an exponent outside 1e-4 to 1e6.
pub(crate) fn shortest(number: f64) -> String {
    match number {
        f64::INFINITY => "+Inf".into(),
        f64::NEG_INFINITY => "-Inf".into(),
        _ if number.is_nan() || number == 0.0 || (1e-4..1e6).contains(&number.abs()) => number.to_string(),
        _ => widen_exponent(&format!("{number:e}")),
    }
}

/// Gives the exponent in Rust's `{:e}` form a sign and at least two digits.
pub(crate) fn widen_exponent(text: &str) -> String {
    match text.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<i32>())) {
        Some((digits, Ok(exponent))) => format!("{digits}e{exponent:+03}"),
        _ => text.into(),
    }
}

/// A number as gopher-lua's `tostring` gives it.
pub(crate) fn lua_text(number: f64) -> String {
    whole(number).map_or_else(|| shortest(number), |integer| integer.to_string())
}
