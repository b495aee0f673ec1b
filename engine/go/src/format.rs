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
    /// The least number of characters.
    pub width: usize,
    /// The number after the dot.
    pub precision: Option<usize>,
}

impl Spec {
    /// `%v` with these flags, such as `-0`.
    pub fn flagged(flags: &str) -> Self {
        let [left, plus, space, zero, sharp] =
            ['-', '+', ' ', '0', '#'].map(|flag| flags.contains(flag));
        Self {
            left,
            plus,
            space,
            zero,
            sharp,
            ..Self::plain()
        }
    }

    /// `%v`.
    pub fn plain() -> Self {
        Self {
            verb: 'v',
            ..Self::default()
        }
    }

    fn sign(self, negative: bool) -> &'static str {
        match () {
            () if negative => "-",
            () if self.plus && self.verb != 'v' => "+",
            () if self.space => " ",
            () => "",
        }
    }

    /// What goes before and after a text of this many characters.
    pub fn padding(self, characters: usize) -> [String; 2] {
        let fill = if self.zero && !self.left { "0" } else { " " };
        let padding = fill.repeat(self.width.saturating_sub(characters));
        if self.left {
            [String::new(), padding]
        } else {
            [padding, String::new()]
        }
    }

    /// The text, at the full width.
    pub fn pad(self, text: &str) -> String {
        let [before, after] = self.padding(text.chars().count());
        [&before, text, &after].concat()
    }

    /// The digits of a number with their sign, at the full width. Zeros go between the two.
    pub fn signed(self, negative: bool, digits: String) -> String {
        let sign = self.sign(negative);
        self.pad_with_spaces(&[sign, &zero_fill(digits, self.filled_width(sign))].concat())
    }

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

    fn alphabet(self) -> Alphabet {
        if self.plus {
            Alphabet::Ascii
        } else {
            Alphabet::Unicode
        }
    }
}

fn truncate(text: &str, characters: Option<usize>) -> &str {
    characters
        .and_then(|count| text.char_indices().nth(count))
        .map_or(text, |(end, _)| &text[..end])
}

/// A string that is not UTF-8; nothing if the verb would print it as it is, or does not suit it.
pub fn bytes(bytes: &[u8], spec: Spec) -> Option<String> {
    match spec.verb {
        'q' if spec.precision.is_none() => Some(spec.pad(&quote(bytes, '"', spec.alphabet()))),
        'x' | 'X' => Some(hexadecimal(bytes, spec)),
        _ => None,
    }
}

/// A string; nothing if the verb does not suit it.
pub fn string(whole: &str, spec: Spec) -> Option<String> {
    let text = truncate(whole, spec.precision);
    let fits_backquotes =
        || !text.contains(|c: char| "`\u{feff}".contains(c) || c.is_ascii_control() && c != '\t');
    Some(match spec.verb {
        'v' if spec.sharp => spec.pad(&quoted(text.as_bytes())),
        'v' | 's' => spec.pad(text),
        'q' if spec.sharp && fits_backquotes() => spec.pad(&format!("`{text}`")),
        'q' => spec.pad(&quote(text.as_bytes(), '"', spec.alphabet())),
        'x' | 'X' => hexadecimal(whole.as_bytes(), spec),
        _ => return None,
    })
}

fn hexadecimal(bytes: &[u8], spec: Spec) -> String {
    let bytes = &bytes[..bytes.len().min(spec.precision.unwrap_or(usize::MAX))];
    let mut text = String::new();
    for group in bytes.chunks(if spec.space { 1 } else { usize::MAX }) {
        text += if text.is_empty() { "" } else { " " };
        text += if spec.sharp { "0x" } else { "" };
        data_encoding::HEXLOWER.encode_append(group, &mut text);
    }
    spec.pad(&if spec.verb == 'X' {
        text.to_uppercase()
    } else {
        text
    })
}

/// An integer; nothing if the verb does not suit it.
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
        'q' => return Some(spec.pad(&quote(shown.as_bytes(), '\'', spec.alphabet()))),
        'U' => {
            let suffix = character
                .filter(|&c| spec.sharp && is_printable(c))
                .map(|c| format!(" '{c}'"));
            let digits = zero_fill(format!("{value:X}"), spec.precision.unwrap_or(0).max(4));
            return Some(
                spec.pad_with_spaces(&format!("U+{digits}{}", suffix.unwrap_or_default())),
            );
        }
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

fn zero_fill(digits: String, width: usize) -> String {
    "0".repeat(width.saturating_sub(digits.len())) + &digits
}

/// A way of printing a float that Go has, and this module lacks.
#[derive(Debug)]
pub struct Unsupported;

/// A float; nothing if the verb does not suit it.
pub fn float(value: f64, spec: Spec) -> Result<Option<String>, Unsupported> {
    if "bxX".contains(spec.verb) || spec.sharp || spec.precision > Some(MAX_FLOAT_PRECISION) {
        return Err(Unsupported);
    }
    let (magnitude, decimals) = (value.abs(), spec.precision.unwrap_or(6));
    let digits = match spec.verb {
        verb if !"veEfFgG".contains(verb) => return Ok(None),
        _ if value.is_nan() => {
            return Ok(Some(
                spec.pad_with_spaces(&[spec.sign(false), "NaN"].concat()),
            ));
        }
        _ if value.is_infinite() => {
            return Ok(Some(spec.pad_with_spaces(&number::general(value, None))));
        }
        'e' | 'E' => number::exponential(magnitude, decimals),
        'f' | 'F' => format!("{magnitude:.decimals$}"),
        _ => number::general(magnitude, spec.precision),
    };
    let digits = if spec.verb.is_ascii_uppercase() {
        digits.to_uppercase()
    } else {
        digits
    };
    Ok(Some(spec.signed(value.is_sign_negative(), digits)))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Alphabet {
    Unicode,
    Ascii,
}

/// `%q` of any bytes.
pub fn quoted(bytes: &[u8]) -> String {
    quote(bytes, '"', Alphabet::Unicode)
}

/// A Go string or character constant.
fn quote(bytes: &[u8], mark: char, alphabet: Alphabet) -> String {
    let mut out = String::from(mark);
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            match u32::from(c) {
                _ if c == mark || c == '\\' => out.extend(['\\', c]),
                _ if is_printable(c) && (c.is_ascii() || alphabet == Alphabet::Unicode) => {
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
    out.push(mark);
    out
}
