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

/// Reads a decimal or hexadecimal float. Returns `None` if it is malformed or out of range.
pub fn parse_float(text: &str) -> Option<f64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if let Some(hex) = unsigned
        .strip_prefix("0x")
        .or_else(|| unsigned.strip_prefix("0X"))
    {
        let magnitude = parse_hex_float(hex)?;
        return Some(if text.starts_with('-') {
            -magnitude
        } else {
            magnitude
        });
    }
    let is_digit = |c: char| c.is_ascii_digit();
    let underscores_separate_digits = text.match_indices('_').all(|(offset, _)| {
        text[..offset].ends_with(is_digit) && text[offset + 1..].starts_with(is_digit)
    });
    let value: f64 = text.replace('_', "").parse().ok()?;
    // `Inf` and `NaN` are valid when they are spelled out.
    let overflows = !value.is_finite() && text.contains(is_digit);
    (underscores_separate_digits && !overflows).then_some(value)
}

/// Reads the part of a hexadecimal float after `0x`, such as `1.8p3`.
fn parse_hex_float(text: &str) -> Option<f64> {
    let text = text.replace('_', "");
    let (mantissa, exponent) = text.split_once(['p', 'P'])?;
    let (integer, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = u128::from_str_radix(&format!("{integer}{fraction}"), 16).ok()?;
    let fraction_bits = 4 * i32::try_from(fraction.len()).ok()?;
    let scale = exponent.parse::<i32>().ok()?.checked_sub(fraction_bits)?;
    let value = digits as f64 * 2f64.powi(scale);
    value.is_finite().then_some(value)
}

/// Converts `number` to a 64-bit integer if it is exactly one.
pub fn exact_integer(number: f64) -> Option<i64> {
    (number.fract() == 0.0 && (i64::MIN as f64..i64::MAX as f64).contains(&number))
        .then_some(number as i64)
}

/// Returns the integer that a Kubernetes client decodes `number` to. The API server writes `1.0` as
/// `1`.
pub fn decoded_integer(number: &serde_json::Number) -> Option<i64> {
    number
        .as_i64()
        .or_else(|| number.as_f64().and_then(exact_integer))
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

/// Formats a finite value as `%e` does.
pub(crate) fn format_exponential(value: f64, decimals: usize) -> String {
    let (mantissa, exponent) = scientific(value, Some(decimals));
    format!("{mantissa}e{exponent:+03}")
}

/// Formats a value as `%g` does. Without a precision, this is also `%v`.
pub fn format_general(value: f64, precision: Option<usize>) -> String {
    if value.is_nan() {
        return "NaN".to_owned();
    }
    if value.is_infinite() {
        let infinity = if value > 0.0 { "+Inf" } else { "-Inf" };
        return infinity.to_owned();
    }
    let digits = precision.map(|digits| digits.max(1));
    let (mantissa, exponent) = scientific(value, digits.map(|digits| digits - 1));
    if exponent < -4 || i64::from(exponent) >= digits.unwrap_or(6) as i64 {
        return format!("{}e{exponent:+03}", trim_fraction(&mantissa));
    }
    let Some(digits) = digits else {
        return value.to_string();
    };
    let decimals = (digits as i64 - 1 - i64::from(exponent)) as usize;
    trim_fraction(&format!("{value:.decimals$}")).to_owned()
}

/// Drops the zeros at the end of a fraction, and the dot if no digit is left after it.
fn trim_fraction(number: &str) -> &str {
    if number.contains('.') {
        number.trim_end_matches('0').trim_end_matches('.')
    } else {
        number
    }
}

/// Formats a finite value as `encoding/json` does.
pub fn format_json(value: f64) -> String {
    if value == 0.0 || (1e-6..1e21).contains(&value.abs()) {
        return value.to_string();
    }
    let (mantissa, exponent) = scientific(value, None);
    format!("{mantissa}e{exponent:+}")
}
