//! Go's character classes, which are narrower than Rust's, and its one-to-one case mapping.

use unicode_general_category::{GeneralCategory, get_general_category};

fn class(c: char) -> u8 {
    get_general_category(c).abbreviation().as_bytes()[0]
}

pub(crate) fn is_letter(c: char) -> bool {
    if c.is_ascii() { c.is_ascii_alphabetic() } else { class(c) == b'L' }
}

pub(crate) fn is_digit(c: char) -> bool {
    if c.is_ascii() { c.is_ascii_digit() } else { get_general_category(c) == GeneralCategory::DecimalNumber }
}

pub(crate) fn is_punctuation(c: char) -> bool {
    class(c) == b'P'
}

pub(crate) fn is_printable(c: char) -> bool {
    if c.is_ascii() { !c.is_ascii_control() } else { !matches!(class(c), b'C' | b'Z') }
}

pub(crate) fn to_upper(c: char) -> char {
    let mut upper = c.to_uppercase();
    if upper.len() == 1 { upper.next().unwrap_or(c) } else { c }
}

pub(crate) fn to_lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}
