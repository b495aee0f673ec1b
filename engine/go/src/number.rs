//! Numbers as Go's `strconv` reads and writes them.

/// Reads a whole number with Go's prefixes: `0x`, `0o`, `0b`, and a leading zero for octal.
pub fn parse_integer(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        [b'1'..=b'9', ..] => (10, unsigned),
        _ => return None,
    };
    if digits.ends_with('_') || digits.contains("__") || digits.contains(['+', '-']) {
        return None;
    }
    let magnitude = i128::from_str_radix(&digits.replace('_', ""), radix).ok()?;
    Some(if text.starts_with('-') {
        -magnitude
    } else {
        magnitude
    })
}

/// Reads a decimal or hexadecimal float; nothing when it is out of range.
pub fn parse_float(text: &str) -> Option<f64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if let Some(hex) = unsigned
        .strip_prefix("0x")
        .or_else(|| unsigned.strip_prefix("0X"))
    {
        let hex = hex.replace('_', "");
        let (mantissa, exponent) = hex.split_once(['p', 'P'])?;
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok()?;
        let scale = exponent
            .parse::<i32>()
            .ok()?
            .checked_sub(4 * i32::try_from(fraction.len()).ok()?)?;
        let value = digits as f64 * 2f64.powi(scale);
        return value
            .is_finite()
            .then_some(if text.starts_with('-') { -value } else { value });
    }
    let is_digit = |c: char| c.is_ascii_digit();
    let between_digits =
        |(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit);
    let value: f64 = text.replace('_', "").parse().ok()?;
    (text.match_indices('_').all(between_digits) && (value.is_finite() || !text.contains(is_digit)))
        .then_some(value)
}

/// `number` as a 64-bit integer, when it is one exactly.
pub fn whole(number: f64) -> Option<i64> {
    (number.fract() == 0.0 && (i64::MIN as f64..i64::MAX as f64).contains(&number))
        .then_some(number as i64)
}

/// The integer that a Kubernetes client decodes `number` to. The API server writes `1.0` as `1`.
pub fn decoded_integer(number: &serde_json::Number) -> Option<i64> {
    number.as_i64().or_else(|| number.as_f64().and_then(whole))
}

/// Splits Rust's scientific notation into mantissa and exponent.
fn scientific(value: f64, decimals: Option<usize>) -> (String, i32) {
    let text = decimals.map_or_else(
        || format!("{value:e}"),
        |decimals| format!("{value:.decimals$e}"),
    );
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (mantissa.to_owned(), exponent.parse().unwrap_or(0))
}

/// `%e`, for a finite value.
pub(crate) fn exponential(value: f64, decimals: usize) -> String {
    let (mantissa, exponent) = scientific(value, Some(decimals));
    format!("{mantissa}e{exponent:+03}")
}

/// `%g`, and `%v` when there is no precision.
pub fn general(value: f64, precision: Option<usize>) -> String {
    if !value.is_finite() {
        return if value.is_nan() {
            "NaN"
        } else if value > 0.0 {
            "+Inf"
        } else {
            "-Inf"
        }
        .to_owned();
    }
    let digits = precision.map(|digits| digits.max(1));
    let (mantissa, exponent) = scientific(value, digits.map(|digits| digits - 1));
    let trim = |text: &str| {
        if text.contains('.') {
            text.trim_end_matches('0').trim_end_matches('.')
        } else {
            text
        }
        .to_owned()
    };
    if exponent < -4 || i64::from(exponent) >= digits.unwrap_or(6) as i64 {
        return format!("{}e{exponent:+03}", trim(&mantissa));
    }
    match digits {
        None => value.to_string(),
        Some(digits) => trim(&format!(
            "{value:.*}",
            (digits as i64 - 1 - i64::from(exponent)) as usize
        )),
    }
}

/// A finite value as `encoding/json` writes it.
pub fn json(value: f64) -> String {
    if value == 0.0 || (1e-6..1e21).contains(&value.abs()) {
        return value.to_string();
    }
    let (mantissa, exponent) = scientific(value, None);
    format!("{mantissa}e{exponent:+}")
}
