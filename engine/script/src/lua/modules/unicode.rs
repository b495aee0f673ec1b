//! Characters as Go's `unicode` package sees them: each case mapping gives exactly one character.

use unicode_general_category::get_general_category;

use crate::lua::call::{Call, Reply};

/// The character with this code, if there is one. Go keeps the low 32 bits.
pub(super) fn valid(code: i64) -> Option<char> {
    char::from_u32(code as u32)
}

/// The character that Go writes for this code.
pub(in crate::lua) fn character(code: i64) -> char {
    valid(code).unwrap_or(char::REPLACEMENT_CHARACTER)
}

/// Whether the general category of `letter` starts with one of `prefixes`.
pub(super) fn in_category(letter: char, prefixes: &[&str]) -> bool {
    let category = get_general_category(letter).abbreviation();
    prefixes.iter().any(|prefix| category.starts_with(prefix))
}

pub(in crate::lua) fn lower(letter: char) -> char {
    letter.to_lowercase().next().unwrap_or(letter)
}

pub(in crate::lua) fn upper(letter: char) -> char {
    let mut mapped = letter.to_uppercase();
    match letter {
        // Greek with a subscript iota, whose full mapping is two characters.
        'ᾀ'..='ᾇ' | 'ᾐ'..='ᾗ' | 'ᾠ'..='ᾧ' => character(letter as i64 + 8),
        'ᾳ' | 'ῃ' | 'ῳ' => character(letter as i64 + 9),
        _ if mapped.len() == 1 => mapped.next().unwrap_or(letter),
        _ => letter,
    }
}

pub(super) fn title(letter: char) -> char {
    match letter {
        'Ǆ'..='ǆ' => 'ǅ',
        'Ǉ'..='ǉ' => 'ǈ',
        'Ǌ'..='ǌ' => 'ǋ',
        'Ǳ'..='ǳ' => 'ǲ',
        'ა'..='ჿ' => letter,
        _ => upper(letter),
    }
}

/// The first argument with every character mapped.
pub(in crate::lua) fn convert(call: &Call, map: impl FnMut(char) -> char) -> Reply {
    let text = call.utf8(1)?;
    call.vm.spend(4 * text.len())?;
    call.give_string(text.chars().map(map).collect::<String>())
}
