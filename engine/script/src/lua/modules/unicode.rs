//! A script's numbers as Go's runes, and its strings as runs of them.

use crate::lua::call::{Call, Reply};

/// The character with this code, if there is one. Go keeps the low 32 bits.
pub(super) fn valid(code: i64) -> Option<char> {
    char::from_u32(code as u32)
}

/// The character that Go writes for this code.
pub(in crate::lua) fn character(code: i64) -> char {
    valid(code).unwrap_or(char::REPLACEMENT_CHARACTER)
}

/// The first argument with every character mapped.
pub(in crate::lua) fn convert(call: &Call, map: fn(char) -> char) -> Reply {
    rewrite(call, |text| text.chars().map(map).collect())
}

/// The first argument after a change that visits each character once.
pub(super) fn rewrite(call: &Call, change: impl FnOnce(&str) -> String) -> Reply {
    let text = call.utf8(1)?;
    call.vm.spend(4 * text.len())?;
    call.give_string(change(&text))
}
