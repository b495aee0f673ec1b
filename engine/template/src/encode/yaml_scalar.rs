//! How go-yaml v2 quotes a string and folds it at 80 columns.

use fleet_twin_go::number;

use crate::error::{Fault, Outcome};
use crate::go::layout;
use crate::limits::Limit;

const FOLD_AFTER_COLUMN: usize = 80;
const RESERVED_WORDS: [&str; 39] = [
    "", "~", "null", "Null", "NULL", "y", "Y", "yes", "Yes", "YES", "n", "N", "no", "No", "NO",
    "true", "True", "TRUE", "false", "False", "FALSE", "on", "On", "ON", "off", "Off", "OFF",
    ".nan", ".NaN", ".NAN", ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF", "-.inf", "-.Inf",
    "-.INF",
];
const TIMESTAMPS: [&str; 4] = [
    "2006-1-2T15:4:5.999999999Z07:00",
    "2006-1-2t15:4:5.999999999Z07:00",
    "2006-1-2 15:4:5.999999999",
    "2006-1-2",
];

#[derive(Clone, Copy)]
pub(super) enum Place {
    /// Stays on one line.
    SimpleKey,
    /// Further lines start at `indent`.
    Value { indent: usize },
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    Plain,
    Single,
    Double,
    Block,
}

/// The output, and the position in its last line.
#[derive(Default)]
pub(super) struct Scalars {
    text: String,
    column: usize,
    line_has_words: bool,
}

impl Scalars {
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
        text.chars().for_each(|c| self.push(c));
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

    pub fn string(&mut self, text: &str, place: Place) -> Outcome<()> {
        // Go's JSON leaves these unescaped, and its YAML reader then refuses them.
        if text.contains(
            |c| matches!(c, '\x7f'..='\u{84}' | '\u{86}'..='\u{9f}' | '\u{fffe}' | '\u{ffff}'),
        ) {
            return Err(Fault::exec("yaml: control characters are not allowed"));
        }
        if text.contains(['\u{85}', '\u{2028}', '\u{2029}', '\u{feff}']) {
            return Err(Fault::unsupported(
                "Unicode line breaks and byte order marks in YAML output",
            ));
        }
        match (style(text), place) {
            (Style::Block, Place::Value { indent }) => self.block(text, indent),
            (style, _) => self.inline(text, style, place),
        }
    }

    fn block(&mut self, text: &str, indent: usize) -> Outcome<()> {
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

    fn inline(&mut self, text: &str, style: Style, place: Place) -> Outcome<()> {
        let mark = match style {
            Style::Plain => "",
            Style::Single => "'",
            Style::Double | Style::Block => "\"",
        };
        self.word(mark);
        for (at, c) in text.char_indices() {
            match (c, place) {
                (' ', Place::Value { indent })
                    if self.column > FOLD_AFTER_COLUMN && folds(text, at, style) =>
                {
                    self.start_line(indent);
                    self.extend(if text[at + 1..].starts_with(' ') {
                        "\\"
                    } else {
                        ""
                    });
                    Limit::TextBytes.check(self.len())?;
                }
                ('\'', _) if style == Style::Single => self.extend("''"),
                _ if style == Style::Double
                    && (is_special(c) || matches!(c, '\n' | '"' | '\\')) =>
                {
                    self.extend(&escape(c))
                }
                _ => self.push(c),
            }
        }
        self.extend(mark);
        Ok(())
    }
}

/// Whether the space at `at` may become a line break.
fn folds(text: &str, at: usize, style: Style) -> bool {
    let (before, after) = (&text[..at], &text[at + 1..]);
    !before.is_empty()
        && !after.is_empty()
        && !before.ends_with(' ')
        && (style == Style::Double || !after.starts_with(' '))
}

fn is_special(c: char) -> bool {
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

fn style(text: &str) -> Style {
    if text.contains(is_special) {
        Style::Double
    } else if text.contains('\n') {
        if text.ends_with(' ') || text.contains(" \n") {
            Style::Double
        } else {
            Style::Block
        }
    } else if reads_as_another_type(text) {
        Style::Double
    } else if reads_as_syntax(text) {
        Style::Single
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
            let bare = text.replace('_', "");
            let range = if bare.starts_with(['+', '-']) {
                i128::from(i64::MAX)
            } else {
                i128::from(u64::MAX)
            };
            number::parse_integer(&bare)
                .is_some_and(|whole| (i128::from(i64::MIN)..=range).contains(&whole))
                || !bare.contains(['n', 'N']) && bare.parse().is_ok_and(f64::is_finite)
                || bare
                    .strip_prefix("0b")
                    .is_some_and(|bits| i64::from_str_radix(bits, 2).is_ok())
                || is_base_60(text)
                || text.as_bytes().get(4) == Some(&b'-')
                    && TIMESTAMPS
                        .iter()
                        .any(|form| layout::parse(form, text).is_ok())
        }
        _ => false,
    }
}

/// YAML 1.1 reads `12:30` as a number.
fn is_base_60(text: &str) -> bool {
    let is_digits = |part: &str| {
        part.bytes()
            .all(|byte| byte == b'_' || byte.is_ascii_digit())
    };
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    whole.split_once(':').is_some_and(|(first, rest)| {
        first.starts_with(|c: char| c.is_ascii_digit())
            && is_digits(first)
            && is_digits(fraction)
            && rest
                .split(':')
                .all(|part| matches!(part.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']))
    })
}
