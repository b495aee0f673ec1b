//! Reads a script's numbers as Go's runes, and its strings as sequences of them.

use crate::lua::call::{Call, CallResult};

/// Returns the character with this code, if there is one. Go keeps the low 32 bits.
pub(super) fn to_char(code: i64) -> Option<char> {
    char::from_u32(code as u32)
}

/// Returns the character that Go writes for this code.
pub(in crate::lua) fn character(code: i64) -> char {
    to_char(code).unwrap_or(char::REPLACEMENT_CHARACTER)
}

/// Returns the first argument with every character mapped.
pub(in crate::lua) fn convert(call: &Call, map: fn(char) -> char) -> CallResult {
    rewrite(call, |text| text.chars().map(map).collect())
}

/// Returns the first argument after a change that visits each character once.
pub(super) fn rewrite(call: &Call, change: impl FnOnce(&str) -> String) -> CallResult {
    let text = call.utf8(1)?;
    call.vm.spend(4 * text.len())?;
    call.return_string(change(&text))
}
