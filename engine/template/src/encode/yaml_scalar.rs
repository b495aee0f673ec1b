//! Quotes strings and folds them at 80 columns, as go-yaml v2 does.

use fleet_twin_go::number;

use crate::error::{Failure, Result};
use crate::go::layout;
use crate::limits::Limit;

const FOLD_AFTER_COLUMN: usize = 80;
const RESERVED_WORDS: [&str; 39] = [
    "", "~", "null", "Null", "NULL", "y", "Y", "yes", "Yes", "YES", "n", "N", "no", "No", "NO",
    "true", "True", "TRUE", "false", "False", "FALSE", "on", "On", "ON", "off", "Off", "OFF",
    ".nan", ".NaN", ".NAN", ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF", "-.inf", "-.Inf",
    "-.INF",
];
const TIMESTAMP_LAYOUTS: [&str; 4] = [
    "2006-1-2T15:4:5.999999999Z07:00",
    "2006-1-2t15:4:5.999999999Z07:00",
    "2006-1-2 15:4:5.999999999",
    "2006-1-2",
];

#[derive(Clone, Copy)]
pub(super) enum ScalarContext {
    /// A simple key stays on one line.
    SimpleKey,
    /// A value's further lines start at `indent`.
    Value { indent: usize },
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    Plain,
    SingleQuoted,
    DoubleQuoted,
    Block,
}

/// The output, and the position in its last line.
#[derive(Default)]
pub(super) struct Emitter {
    text: String,
    column: usize,
    line_has_words: bool,
}

impl Emitter {
    pub fn len(&self) -> usize {
        self.text.len()
    }

    pub fn finish(mut self) -> String {
        if self.column == 0 {
            self.text.pop();
        }
        self.text
    }

    pub fn push(&mut self, c: char) {
        self.text.push(c);
        self.column = if c == '\n' { 0 } else { self.column + 1 };
        self.line_has_words = c != '\n';
    }

    fn extend(&mut self, text: &str) {
        for c in text.chars() {
            self.push(c);
        }
    }

    pub fn word(&mut self, text: &str) {
        if self.line_has_words {
            self.push(' ');
        }
        self.extend(text);
    }

    pub fn start_line(&mut self, indent: usize) {
        if self.column > 0 {
            self.push('\n');
        }
        self.text.extend(std::iter::repeat_n(' ', indent));
        self.column = indent;
    }

    pub fn string(&mut self, text: &str, context: ScalarContext) -> Result<()> {
        // Go's JSON leaves these unescaped, and its YAML reader then refuses them.
        if text.contains(
            |c| matches!(c, '\x7f'..='\u{84}' | '\u{86}'..='\u{9f}' | '\u{fffe}' | '\u{ffff}'),
        ) {
            return Err(Failure::exec("yaml: control characters are not allowed"));
        }
        if text.contains(['\u{85}', '\u{2028}', '\u{2029}', '\u{feff}']) {
            return Err(Failure::unsupported(
                "Unicode line breaks and byte order marks in YAML output",
            ));
        }
        match (choose_style(text), context) {
            (Style::Block, ScalarContext::Value { indent }) => self.block(text, indent),
            (style, _) => self.inline(text, style, context),
        }
    }

    fn block(&mut self, text: &str, indent: usize) -> Result<()> {
        self.word(if text.starts_with([' ', '\n']) {
            "|2"
        } else {
            "|"
        });
        if !text.ends_with('\n') {
            self.push('-');
        } else if text == "\n" || text.ends_with("\n\n") {
            self.push('+');
        }
        self.push('\n');
        for line in text.split_inclusive('\n') {
            if line != "\n" {
                self.start_line(indent);
            }
            self.extend(line);
            Limit::TextBytes.check(self.len())?;
        }
        Ok(())
    }

    fn inline(&mut self, text: &str, style: Style, context: ScalarContext) -> Result<()> {
        let quote = match style {
            Style::Plain => "",
            Style::SingleQuoted => "'",
            Style::DoubleQuoted | Style::Block => "\"",
        };
        self.word(quote);
        for (offset, c) in text.char_indices() {
            match (c, context) {
                (' ', ScalarContext::Value { indent })
                    if self.column > FOLD_AFTER_COLUMN && can_fold(text, offset, style) =>
                {
                    self.start_line(indent);
                    if text[offset + 1..].starts_with(' ') {
                        self.push('\\');
                    }
                    Limit::TextBytes.check(self.len())?;
                }
                ('\'', _) if style == Style::SingleQuoted => self.extend("''"),
                _ if style == Style::DoubleQuoted
                    && (needs_escape(c) || matches!(c, '\n' | '"' | '\\')) =>
                {
                    self.extend(&escape(c))
                }
                _ => self.push(c),
            }
        }
        self.extend(quote);
        Ok(())
    }
}

/// Whether the space at `offset` may become a line break.
fn can_fold(text: &str, offset: usize, style: Style) -> bool {
    let before = &text[..offset];
    let after = &text[offset + 1..];
    !before.is_empty()
        && !after.is_empty()
        && !before.ends_with(' ')
        && (style == Style::DoubleQuoted || !after.starts_with(' '))
}

fn needs_escape(c: char) -> bool {
    c != '\n' && !(' '..='\u{ffff}').contains(&c)
}

fn escape(c: char) -> String {
    match u32::from(c) {
        0 => "\\0".to_owned(),
        27 => "\\e".to_owned(),
        code @ 7..=13 => format!("\\{}", char::from(b"abtnvfr"[code as usize - 7])),
        code @ ..32 => format!("\\x{code:02X}"),
        code @ 0x10000.. => format!("\\U{code:08X}"),
        _ => format!("\\{c}"),
    }
}

fn choose_style(text: &str) -> Style {
    if text.contains(needs_escape) {
        Style::DoubleQuoted
    } else if text.contains('\n') {
        if text.ends_with(' ') || text.contains(" \n") {
            Style::DoubleQuoted
        } else {
            Style::Block
        }
    } else if reads_as_another_type(text) {
        Style::DoubleQuoted
    } else if reads_as_syntax(text) {
        Style::SingleQuoted
    } else {
        Style::Plain
    }
}

fn reads_as_syntax(text: &str) -> bool {
    text.starts_with(|c| " #,[]{}&*!|>'\"%@`".contains(c))
        || ["---", "...", "- ", "? "]
            .iter()
            .any(|start| text.starts_with(start))
        || ["-", "?"].contains(&text)
        || text.ends_with([' ', ':'])
        || text.contains(": ")
        || text.contains(" #")
}

fn reads_as_another_type(text: &str) -> bool {
    match text.bytes().next() {
        _ if RESERVED_WORDS.contains(&text) => true,
        Some(b'.') => number::parse_float(text).is_some(),
        Some(b'0'..=b'9' | b'+' | b'-') => {
            is_number(text) || is_base_60(text) || is_timestamp(text)
        }
        _ => false,
    }
}

fn is_number(text: &str) -> bool {
    let digits = text.replace('_', "");
    let max = if digits.starts_with(['+', '-']) {
        i128::from(i64::MAX)
    } else {
        i128::from(u64::MAX)
    };
    let integers = i128::from(i64::MIN)..=max;
    if number::parse_integer(&digits).is_some_and(|integer| integers.contains(&integer)) {
        return true;
    }
    if !digits.contains(['n', 'N']) && digits.parse().is_ok_and(f64::is_finite) {
        return true;
    }
    digits
        .strip_prefix("0b")
        .is_some_and(|bits| i64::from_str_radix(bits, 2).is_ok())
}

fn is_timestamp(text: &str) -> bool {
    text.as_bytes().get(4) == Some(&b'-')
        && TIMESTAMP_LAYOUTS
            .iter()
            .any(|candidate| layout::parse(candidate, text).is_ok())
}

/// YAML 1.1 reads `12:30` as a number.
fn is_base_60(text: &str) -> bool {
    let is_digits = |part: &str| {
        part.bytes()
            .all(|byte| byte == b'_' || byte.is_ascii_digit())
    };
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (integer, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    integer.split_once(':').is_some_and(|(first, rest)| {
        first.starts_with(|c: char| c.is_ascii_digit())
            && is_digits(first)
            && is_digits(fraction)
            && rest
                .split(':')
                .all(|part| matches!(part.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']))
    })
}
