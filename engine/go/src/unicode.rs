//! Go's character classes, which are narrower than Rust's, and its one-to-one case mapping.

use unicode_general_category::get_general_category;

/// Whether the general category of `c`, such as `Lu`, starts with one of `prefixes`.
pub fn in_category(c: char, prefixes: &[&str]) -> bool {
    let category = get_general_category(c).abbreviation();
    prefixes.iter().any(|prefix| category.starts_with(prefix))
}

/// Go's `unicode.IsLetter`.
pub fn is_letter(c: char) -> bool {
    if c.is_ascii() {
        c.is_ascii_alphabetic()
    } else {
        in_category(c, &["L"])
    }
}

/// Go's `unicode.IsDigit`.
pub fn is_digit(c: char) -> bool {
    if c.is_ascii() {
        c.is_ascii_digit()
    } else {
        in_category(c, &["Nd"])
    }
}

/// Go's `unicode.IsPunct`.
pub fn is_punctuation(c: char) -> bool {
    in_category(c, &["P"])
}

/// Go's `unicode.IsPrint`. The only space that is printable is the ASCII one.
pub fn is_printable(c: char) -> bool {
    if c.is_ascii() {
        !c.is_ascii_control()
    } else {
        !in_category(c, &["C", "Z"])
    }
}

/// Go's `unicode.ToLower`.
pub fn to_lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

/// Go's `unicode.ToUpper`.
pub fn to_upper(c: char) -> char {
    let mut upper = c.to_uppercase();
    match c {
        // These Greek letters have a subscript iota, and their full mapping is two characters.
        'ᾀ'..='ᾇ' | 'ᾐ'..='ᾗ' | 'ᾠ'..='ᾧ' => char::from_u32(u32::from(c) + 8),
        'ᾳ' | 'ῃ' | 'ῳ' => char::from_u32(u32::from(c) + 9),
        _ if upper.len() == 1 => upper.next(),
        _ => None,
    }
    .unwrap_or(c)
}

/// Go's `unicode.ToTitle`.
pub fn to_title(c: char) -> char {
    match c {
        'Ǆ'..='ǆ' => 'ǅ',
        'Ǉ'..='ǉ' => 'ǈ',
        'Ǌ'..='ǌ' => 'ǋ',
        'Ǳ'..='ǳ' => 'ǲ',
        'ა'..='ჿ' => c,
        _ => to_upper(c),
    }
}
