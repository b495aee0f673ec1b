//! Go's ways of quoting and escaping text.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use super::unicode::is_printable;

/// Everything but the characters that no part of a URL escapes.
pub(crate) const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Alphabet {
    Unicode,
    Ascii,
}

/// A Go string or character constant.
pub(crate) fn quote(bytes: &[u8], mark: char, alphabet: Alphabet) -> String {
    let mut out = String::from(mark);
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            match u32::from(c) {
                _ if c == mark || c == '\\' => out.extend(['\\', c]),
                _ if is_printable(c) && (c.is_ascii() || alphabet == Alphabet::Unicode) => out.push(c),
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

pub(crate) fn html(text: &str) -> String {
    let replacements =
        [('&', "&amp;"), ('"', "&#34;"), ('\'', "&#39;"), ('<', "&lt;"), ('>', "&gt;"), ('\0', "\u{fffd}")];
    replacements.iter().fold(text.to_owned(), |text, &(from, to)| text.replace(from, to))
}

pub(crate) fn javascript(text: &str) -> String {
    let mut out = String::new();
    for c in text.chars() {
        match c {
            '\\' | '\'' | '"' => out.extend(['\\', c]),
            _ if "<>&=".contains(c) || !is_printable(c) && c != '\x7f' => {
                out += &format!("\\u{:04X}", u32::from(c))
            }
            _ => out.push(c),
        }
    }
    out
}

pub(crate) fn query(text: &str) -> String {
    percent_encode(text.as_bytes(), RESERVED).to_string().replace("%20", "+")
}
