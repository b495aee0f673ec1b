//! Strings and numbers as Go's `fmt` prints them under one verb.

use crate::number;
use crate::unicode::is_printable;

/// Rust's formatter takes no larger precision for floats.
pub const MAX_FLOAT_PRECISION: usize = 10_000;

/// A verb with its flags, as in `%-08.2f`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Spec {
    /// The letter that ends the directive.
    pub verb: char,
    /// The flag `-`.
    pub left: bool,
    /// The flag `+`.
    pub plus: bool,
    /// The flag ` `.
    pub space: bool,
    /// The flag `0`.
    pub zero: bool,
    /// The flag `#`.
    pub sharp: bool,
    /// The minimum width, in characters.
    pub width: usize,
    /// The number after the dot.
    pub precision: Option<usize>,
}

impl Spec {
    /// Returns `%v` with these flags, such as `-0`.
    pub fn with_flags(flags: &str) -> Self {
        Self {
            left: flags.contains('-'),
            plus: flags.contains('+'),
            space: flags.contains(' '),
            zero: flags.contains('0'),
            sharp: flags.contains('#'),
            ..Self::plain()
        }
    }

    /// Returns `%v` without flags.
    pub fn plain() -> Self {
        Self {
            verb: 'v',
            ..Self::default()
        }
    }

    fn sign(self, negative: bool) -> &'static str {
        if negative {
            "-"
        } else if self.plus && self.verb != 'v' {
            "+"
        } else if self.space {
            " "
        } else {
            ""
        }
    }

    /// Returns the padding that goes before and after a text of this many characters.
    pub fn padding(self, characters: usize) -> [String; 2] {
        let fill = if self.zero && !self.left { "0" } else { " " };
        let padding = fill.repeat(self.width.saturating_sub(characters));
        if self.left {
            [String::new(), padding]
        } else {
            [padding, String::new()]
        }
    }

    /// Pads `text` to the minimum width.
    pub fn pad(self, text: &str) -> String {
        let [before, after] = self.padding(text.chars().count());
        [&before, text, &after].concat()
    }

    /// Puts the sign before `digits` and pads to the minimum width. Zeros go between the sign and
    /// the digits.
    pub fn signed(self, negative: bool, digits: String) -> String {
        let sign = self.sign(negative);
        self.pad_with_spaces(&[sign, &zero_fill(digits, self.filled_width(sign))].concat())
    }

    /// Returns the number of digits that the `0` flag fills up to.
    fn filled_width(self, sign: &str) -> usize {
        if self.zero && !self.left {
            self.width.saturating_sub(sign.len())
        } else {
            0
        }
    }

    fn pad_with_spaces(self, text: &str) -> String {
        Self {
            zero: false,
            ..self
        }
        .pad(text)
    }

    fn charset(self) -> Charset {
        if self.plus {
            Charset::Ascii
        } else {
            Charset::Unicode
        }
    }
}

fn truncate(text: &str, characters: Option<usize>) -> &str {
    characters
        .and_then(|count| text.char_indices().nth(count))
        .map_or(text, |(end, _)| &text[..end])
}

/// Formats a string that is not UTF-8. Returns `None` if the verb would print the bytes as they
/// are, or does not suit a string.
pub fn bytes(bytes: &[u8], spec: Spec) -> Option<String> {
    match spec.verb {
        'q' if spec.precision.is_none() => Some(spec.pad(&quote(bytes, '"', spec.charset()))),
        'x' | 'X' => Some(hexadecimal(bytes, spec)),
        _ => None,
    }
}

/// Formats a string, or returns `None` if the verb does not suit one.
pub fn string(full_text: &str, spec: Spec) -> Option<String> {
    let text = truncate(full_text, spec.precision);
    let fits_backquotes =
        || !text.contains(|c: char| "`\u{feff}".contains(c) || c.is_ascii_control() && c != '\t');
    Some(match spec.verb {
        'v' if spec.sharp => spec.pad(&quoted(text.as_bytes())),
        'v' | 's' => spec.pad(text),
        'q' if spec.sharp && fits_backquotes() => spec.pad(&format!("`{text}`")),
        'q' => spec.pad(&quote(text.as_bytes(), '"', spec.charset())),
        'x' | 'X' => hexadecimal(full_text.as_bytes(), spec),
        _ => return None,
    })
}

fn hexadecimal(bytes: &[u8], spec: Spec) -> String {
    let bytes = &bytes[..bytes.len().min(spec.precision.unwrap_or(usize::MAX))];
    let group_size = if spec.space { 1 } else { usize::MAX };
    let mut text = String::new();
    for group in bytes.chunks(group_size) {
        if !text.is_empty() {
            text.push(' ');
        }
        if spec.sharp {
            text += "0x";
        }
        data_encoding::HEXLOWER.encode_append(group, &mut text);
    }
    if spec.verb == 'X' {
        text = text.to_uppercase();
    }
    spec.pad(&text)
}

/// Formats an integer, or returns `None` if the verb does not suit one.
pub fn integer(value: i64, spec: Spec) -> Option<String> {
    let magnitude = value.unsigned_abs();
    let character = u32::try_from(value).ok().and_then(char::from_u32);
    let shown = character.unwrap_or(char::REPLACEMENT_CHARACTER).to_string();
    let (prefix, digits) = match spec.verb {
        'v' | 'd' => ("", magnitude.to_string()),
        'b' => ("0b", format!("{magnitude:b}")),
        'o' | 'O' => ("0", format!("{magnitude:o}")),
        'x' => ("0x", format!("{magnitude:x}")),
        'X' => ("0X", format!("{magnitude:X}")),
        'c' => return Some(spec.pad(&shown)),
        'q' => return Some(spec.pad(&quote(shown.as_bytes(), '\'', spec.charset()))),
        'U' => return Some(code_point(value, character, spec)),
        _ => return None,
    };
    if value == 0 && spec.precision == Some(0) {
        return Some(spec.pad_with_spaces(""));
    }
    let sign = spec.sign(value < 0);
    let digits = zero_fill(digits, spec.precision.unwrap_or(spec.filled_width(sign)));
    let prefix = if spec.sharp && !(prefix == "0" && digits.starts_with('0')) {
        prefix
    } else {
        ""
    };
    let base = if spec.verb == 'O' { "0o" } else { "" };
    Some(spec.pad_with_spaces(&format!("{sign}{base}{prefix}{digits}")))
}

/// Formats `%U`, as in `U+0041`. The `#` flag adds the character itself.
fn code_point(value: i64, character: Option<char>, spec: Spec) -> String {
    let digits = zero_fill(format!("{value:X}"), spec.precision.unwrap_or(0).max(4));
    let text = match character {
        Some(c) if spec.sharp && is_printable(c) => format!("U+{digits} '{c}'"),
        _ => format!("U+{digits}"),
    };
    spec.pad_with_spaces(&text)
}

fn zero_fill(digits: String, width: usize) -> String {
    "0".repeat(width.saturating_sub(digits.len())) + &digits
}

/// The error for a float format that Go has and this module lacks.
#[derive(Debug)]
pub struct Unsupported;

/// Formats a float, or returns `None` if the verb does not suit one.
pub fn float(value: f64, spec: Spec) -> Result<Option<String>, Unsupported> {
    if "bxX".contains(spec.verb) || spec.sharp || spec.precision > Some(MAX_FLOAT_PRECISION) {
        return Err(Unsupported);
    }
    if !"veEfFgG".contains(spec.verb) {
        return Ok(None);
    }
    if value.is_nan() {
        return Ok(Some(
            spec.pad_with_spaces(&[spec.sign(false), "NaN"].concat()),
        ));
    }
    if value.is_infinite() {
        return Ok(Some(
            spec.pad_with_spaces(&number::format_general(value, None)),
        ));
    }
    let magnitude = value.abs();
    let decimals = spec.precision.unwrap_or(6);
    let digits = match spec.verb {
        'e' | 'E' => number::format_exponential(magnitude, decimals),
        'f' | 'F' => format!("{magnitude:.decimals$}"),
        _ => number::format_general(magnitude, spec.precision),
    };
    let digits = if spec.verb.is_ascii_uppercase() {
        digits.to_uppercase()
    } else {
        digits
    };
    Ok(Some(spec.signed(value.is_sign_negative(), digits)))
}

/// The characters that a quoted string may hold unescaped.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Charset {
    Unicode,
    Ascii,
}

/// Formats any bytes as `%q` does.
pub fn quoted(bytes: &[u8]) -> String {
    quote(bytes, '"', Charset::Unicode)
}

/// Writes `bytes` as a Go string or character constant between two `delimiter`s.
fn quote(bytes: &[u8], delimiter: char, charset: Charset) -> String {
    let mut out = String::from(delimiter);
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            match u32::from(c) {
                _ if c == delimiter || c == '\\' => out.extend(['\\', c]),
                _ if is_printable(c) && (c.is_ascii() || charset == Charset::Unicode) => {
                    out.push(c)
                }
                code @ 7..=13 => out.extend(['\\', char::from(b"abtnvfr"[code as usize - 7])]),
                code @ ..0x80 => out += &format!("\\x{code:02x}"),
                code @ ..0x10000 => out += &format!("\\u{code:04x}"),
                code => out += &format!("\\U{code:08x}"),
            }
        }
        out.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02x}")));
    }
    out.push(delimiter);
    out
}
