//! Go's ways of escaping text for the web.

use fleet_twin_go::unicode::is_printable;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

/// The characters that some part of a URL escapes.
pub(crate) const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

pub(crate) fn html(text: &str) -> String {
    let replacements = [
        ('&', "&amp;"),
        ('"', "&#34;"),
        ('\'', "&#39;"),
        ('<', "&lt;"),
        ('>', "&gt;"),
        ('\0', "\u{fffd}"),
    ];
    replacements
        .iter()
        .fold(text.to_owned(), |text, &(from, to)| text.replace(from, to))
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
    percent_encode(text.as_bytes(), RESERVED)
        .to_string()
        .replace("%20", "+")
}
