//! The values of number, character and string constants.

use fleet_twin_go::number::{parse_float, parse_integer};

use super::Literal;

pub(super) fn number(text: &str) -> Option<Literal> {
    if let Some(integer) = parse_integer(text) {
        return match i64::try_from(integer) {
            Ok(integer) => Some(Literal::Int(integer)),
            Err(_) => u64::try_from(integer).ok().map(|_| Literal::Uint64),
        };
    }
    let is_float = |part: &str| !part.contains(['n', 'N']) && parse_float(part).is_some();
    if let Some(parts) = text.strip_suffix('i') {
        let is_sum = |(sign, _)| is_float(&parts[..sign]) && is_float(&parts[sign..]);
        let is_complex = is_float(parts) || parts.match_indices(['+', '-']).take(4).any(is_sum);
        return is_complex.then_some(Literal::Complex);
    }
    let has_point = text.contains(['.', 'e', 'E', 'p', 'P']);
    if !has_point {
        return None;
    }
    parse_float(text).map(Literal::Float)
}

pub(super) fn character(quoted: &str) -> Option<Literal> {
    let mut rest = quoted[1..quoted.len() - 1].chars();
    let code = match read_unit(&mut rest, '\'')? {
        Unit::Byte(byte) => u32::from(byte),
        Unit::Char(c) => u32::from(c),
    };
    rest.next().is_none().then_some(Literal::Int(code.into()))
}

pub(super) fn string(quoted: &str) -> Option<Vec<u8>> {
    let inner = &quoted[1..quoted.len() - 1];
    if quoted.starts_with('`') {
        return Some(inner.replace('\r', "").into_bytes());
    }
    let mut bytes = Vec::with_capacity(inner.len());
    let mut rest = inner.chars();
    while !rest.as_str().is_empty() {
        match read_unit(&mut rest, '"')? {
            Unit::Byte(byte) => bytes.push(byte),
            Unit::Char(c) => bytes.extend(c.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    Some(bytes)
}

/// The value of one character or escape in a constant.
enum Unit {
    Byte(u8),
    Char(char),
}

fn read_unit(rest: &mut std::str::Chars<'_>, quote: char) -> Option<Unit> {
    let first = rest.next()?;
    if first != '\\' {
        return Some(Unit::Char(first));
    }
    let escape = rest.next()?;
    let mut digits = |start: u32, count: usize, radix: u32| {
        (0..count).try_fold(start, |sum, _| {
            Some(sum * radix + rest.next()?.to_digit(radix)?)
        })
    };
    Some(match escape {
        'x' => Unit::Byte(digits(0, 2, 16)?.try_into().ok()?),
        '0'..='7' => Unit::Byte(digits(escape.to_digit(8)?, 2, 8)?.try_into().ok()?),
        'u' => Unit::Char(char::from_u32(digits(0, 4, 16)?)?),
        'U' => Unit::Char(char::from_u32(digits(0, 8, 16)?)?),
        c if c == '\\' || c == quote => Unit::Char(c),
        // These name the control characters 7 to 13.
        c => Unit::Byte(7 + "abtnvfr".find(c)? as u8),
    })
}
