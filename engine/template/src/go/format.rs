//! Values as Go's `fmt` prints them under one verb.

use std::borrow::Cow;

use super::escape::{self, Alphabet};
use super::number;
use super::unicode::is_printable;
use crate::error::{Fault, Outcome};
use crate::heap::Heap;
use crate::limits::Limit;
use crate::value::{Value, not_utf8};

/// Rust's formatter takes no larger precision for floats.
const MAX_FLOAT_PRECISION: usize = 10_000;

/// A verb with its flags, as in `%-08.2f`.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Spec {
    pub verb: char,
    pub left: bool,
    pub plus: bool,
    pub space: bool,
    pub zero: bool,
    pub sharp: bool,
    pub width: usize,
    pub precision: Option<usize>,
}

impl Spec {
    pub fn plain() -> Self {
        Self { verb: 'v', ..Self::default() }
    }

    fn sign(self, negative: bool) -> &'static str {
        match () {
            () if negative => "-",
            () if self.plus && self.verb != 'v' => "+",
            () if self.space => " ",
            () => "",
        }
    }

    fn pad(self, text: &str) -> String {
        let fill = if self.zero && !self.left { "0" } else { " " };
        let padding = fill.repeat(self.width.saturating_sub(text.chars().count()));
        if self.left { [text, &padding].concat() } else { padding + text }
    }

    fn pad_with_spaces(self, text: &str) -> String {
        Self { zero: false, ..self }.pad(text)
    }

    fn alphabet(self) -> Alphabet {
        if self.plus { Alphabet::Ascii } else { Alphabet::Unicode }
    }
}

pub(crate) fn append(out: &mut String, text: &str) -> Outcome<()> {
    Limit::TextBytes.check(out.len() + text.len())?;
    out.push_str(text);
    Ok(())
}

/// `%v`.
pub(crate) fn plain<'a>(value: Value<'a>, heap: &Heap<'a>) -> Outcome<Cow<'a, str>> {
    if let Value::Str(text) = value {
        heap.budget.charge(text.len())?;
        return Ok(Cow::Borrowed(text));
    }
    let mut out = String::new();
    write(&mut out, value, Spec::plain(), heap, 0)?;
    Ok(Cow::Owned(out))
}

/// What an action prints.
pub(crate) fn display<'a>(value: Value<'a>, heap: &Heap<'a>) -> Outcome<Cow<'a, str>> {
    match value {
        Value::Absent | Value::Null => Ok("<no value>".into()),
        Value::Root(_) => Ok(plain(value, heap)?.trim_start_matches('&').to_owned().into()),
        _ => plain(value, heap),
    }
}

pub(crate) fn write<'a>(
    out: &mut String,
    value: Value<'a>,
    spec: Spec,
    heap: &Heap<'a>,
    depth: usize,
) -> Outcome<()> {
    heap.budget.visit(depth)?;
    let is_struct = matches!(value, Value::Root(_) | Value::Time(_) | Value::Version(_));
    let is_composite = is_struct || matches!(value, Value::List(_) | Value::Map(_));
    if spec.verb == 'p' && is_composite || spec.verb == 'v' && spec.sharp && is_composite {
        return Err(Fault::unsupported("%p and %#v of maps, lists and structs"));
    }
    let (open, close, entries): (_, _, Vec<_>) = match value {
        Value::List(list) => ("[", "]", list.items().iter().map(|&item| (None, item)).collect()),
        Value::Map(map) => ("map[", "]", map.entries().into_iter().map(|(k, v)| (Some(k), v)).collect()),
        Value::Root(root) if spec.verb == 'v' && !spec.plus && depth == 0 => {
            let open = if value.kind_name() == "ptr" { "&{" } else { "{" };
            (open, "}", root.fields.iter().map(|&(_, field)| (None, field)).collect())
        }
        Value::Absent | Value::Null if depth > 0 => return append(out, "<nil>"),
        _ => {
            let text = scalar(value, spec)?;
            heap.budget.charge(text.len() + spec.precision.unwrap_or(0).min(MAX_FLOAT_PRECISION))?;
            return append(out, &text);
        }
    };
    append(out, open)?;
    for (index, (key, item)) in entries.into_iter().enumerate() {
        append(out, if index > 0 { " " } else { "" })?;
        if let Some(key) = key {
            write(out, Value::Str(key), spec, heap, depth + 1)?;
            append(out, ":")?;
        }
        write(out, item, spec, heap, depth + 1)?;
    }
    append(out, close)
}

pub(crate) fn type_name(value: Value<'_>, spec: Spec) -> String {
    spec.pad(truncate(value.type_name(), spec.precision.filter(|_| !value.is_nil())))
}

fn scalar(value: Value<'_>, spec: Spec) -> Outcome<String> {
    let is_for_text = "vsqxX".contains(spec.verb);
    let text = match value {
        Value::Absent | Value::Null if spec.verb == 'v' => Some(spec.pad("<nil>")),
        Value::Absent | Value::Null => return Ok(format!("%!{}(<nil>)", spec.verb)),
        Value::Bool(value) => "vt".contains(spec.verb).then(|| spec.pad(&value.to_string())),
        Value::Int(value, _) => integer(value, spec),
        Value::Float(value) => float(value, spec)?,
        Value::Str(text) => string(text, spec),
        Value::Binary(bytes) if spec.precision.is_none() && spec.verb == 'q' => {
            Some(spec.pad(&escape::quote(bytes, '"', spec.alphabet())))
        }
        Value::Binary(bytes) if "xX".contains(spec.verb) => Some(hexadecimal(bytes, spec)),
        Value::Binary(_) => return Err(not_utf8()),
        Value::Time(time) if is_for_text => string(&time.display()?, spec),
        Value::Version(version) if is_for_text => string(&version.to_string(), spec),
        _ => return Err(Fault::unsupported(&format!("this way of printing a {}", value.type_name()))),
    };
    match text {
        Some(text) => Ok(text),
        None => {
            let shown = match value {
                Value::Int(value, _) => integer(value, Spec { verb: 'd', ..spec }),
                Value::Float(value) => float(value, Spec { verb: 'g', ..spec })?,
                _ => Some(scalar(value, Spec { verb: 'v', sharp: false, ..spec })?),
            };
            Ok(format!("%!{}({}={})", spec.verb, value.type_name(), shown.unwrap_or_default()))
        }
    }
}

fn truncate(text: &str, characters: Option<usize>) -> &str {
    characters.and_then(|count| text.char_indices().nth(count)).map_or(text, |(end, _)| &text[..end])
}

fn string(whole: &str, spec: Spec) -> Option<String> {
    let text = truncate(whole, spec.precision);
    let fits_backquotes =
        || !text.contains(|c: char| "`\u{feff}".contains(c) || c.is_ascii_control() && c != '\t');
    Some(match spec.verb {
        'v' if spec.sharp => spec.pad(&escape::quote(text.as_bytes(), '"', Alphabet::Unicode)),
        'v' | 's' => spec.pad(text),
        'q' if spec.sharp && fits_backquotes() => spec.pad(&format!("`{text}`")),
        'q' => spec.pad(&escape::quote(text.as_bytes(), '"', spec.alphabet())),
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
    spec.pad(&if spec.verb == 'X' { text.to_uppercase() } else { text })
}

fn integer(value: i64, spec: Spec) -> Option<String> {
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
        'q' => return Some(spec.pad(&escape::quote(shown.as_bytes(), '\'', spec.alphabet()))),
        'U' => {
            let suffix = character.filter(|&c| spec.sharp && is_printable(c)).map(|c| format!(" '{c}'"));
            let digits = zero_fill(format!("{value:X}"), spec.precision.unwrap_or(0).max(4));
            return Some(spec.pad_with_spaces(&format!("U+{digits}{}", suffix.unwrap_or_default())));
        }
        _ => return None,
    };
    if value == 0 && spec.precision == Some(0) {
        return Some(spec.pad_with_spaces(""));
    }
    let sign = spec.sign(value < 0);
    let filled_width = if spec.zero && !spec.left { spec.width.saturating_sub(sign.len()) } else { 0 };
    let digits = zero_fill(digits, spec.precision.unwrap_or(filled_width));
    let prefix = if spec.sharp && !(prefix == "0" && digits.starts_with('0')) { prefix } else { "" };
    let base = if spec.verb == 'O' { "0o" } else { "" };
    Some(spec.pad_with_spaces(&format!("{sign}{base}{prefix}{digits}")))
}

fn zero_fill(digits: String, width: usize) -> String {
    "0".repeat(width.saturating_sub(digits.len())) + &digits
}

fn float(value: f64, spec: Spec) -> Outcome<Option<String>> {
    if "bxX".contains(spec.verb) || spec.sharp || spec.precision > Some(MAX_FLOAT_PRECISION) {
        return Err(Fault::unsupported("this format of a float"));
    }
    let (magnitude, decimals) = (value.abs(), spec.precision.unwrap_or(6));
    let digits = match spec.verb {
        verb if !"veEfFgG".contains(verb) => return Ok(None),
        _ if value.is_nan() => return Ok(Some(spec.pad_with_spaces(&[spec.sign(false), "NaN"].concat()))),
        _ if value.is_infinite() => return Ok(Some(spec.pad_with_spaces(&number::general(value, None)))),
        'e' | 'E' => number::exponential(magnitude, decimals),
        'f' | 'F' => format!("{magnitude:.decimals$}"),
        _ => number::general(magnitude, spec.precision),
    };
    let digits = if spec.verb.is_ascii_uppercase() { digits.to_uppercase() } else { digits };
    let sign = spec.sign(value.is_sign_negative());
    let filled_width = if spec.zero && !spec.left { spec.width.saturating_sub(sign.len()) } else { 0 };
    Ok(Some(spec.pad_with_spaces(&[sign, &zero_fill(digits, filled_width)].concat())))
}
