//! One pass over a script's text before it is compiled.
//!
//! It collects the names in use, so that only those globals are built, and it routes `..`, `...`
//! and `t[k] = nil` through [`super::operators`]. Line numbers do not change.

use super::operators::{ERASE, JOIN, SPREAD};
use crate::Error;

const MAX_SCRIPT_BYTES: usize = 1 << 20;
/// Metamethods that C Lua would treat differently from gopher-lua, or that [`JOIN`] would confuse.
const UNSUPPORTED_METAMETHODS: [&str; 3] = ["__concat", "__len", "__mode"];

pub(super) struct Source<'a> {
    /// The text to compile.
    pub text: String,
    /// The strings that are long enough to make an instruction slow.
    pub long_literals: Vec<&'a str>,
    /// The names that the script uses, sorted. Field names are left out.
    names: Vec<&'a str>,
}

impl<'a> Source<'a> {
    pub fn scan(script: &'a str) -> Result<Self, Error> {
        if script.len() > MAX_SCRIPT_BYTES {
            return Err(Error::limit(format!(
                "the script is longer than {} MiB",
                MAX_SCRIPT_BYTES >> 20
            )));
        }
        let mut source = Self {
            text: String::with_capacity(script.len() + 64),
            long_literals: Vec::new(),
            names: Vec::new(),
        };
        let mut rest = script;
        // These are the last two tokens other than space and comments.
        let mut previous = ["", ""];
        let mut in_parameters = false;
        while !rest.is_empty() {
            let (token, after) = rest.split_at(token_length(rest));
            let word = token.trim_matches(['"', '\'']);
            if token == "goto" || token == "::" || UNSUPPORTED_METAMETHODS.contains(&word) {
                let line = 1 + source.text.matches('\n').count();
                return Err(Error::unsupported(format!("`{word}`")).at(u32::try_from(line).ok()));
            }
            in_parameters = token == "function" || (in_parameters && token != ")");
            match token {
                ".." => {
                    source.names.push(JOIN);
                    source.text.extend([".. ", JOIN, " .."]);
                }
                "..." if !in_parameters => {
                    source.names.push(SPREAD);
                    source.text.extend([" ", SPREAD, "(...)"]);
                }
                "nil" if previous == ["]", "="] && !after.trim_start().starts_with('(') => {
                    source.names.push(ERASE);
                    source.text.extend([ERASE, "()"]);
                }
                _ => source.text.push_str(token),
            }
            if token.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
                && previous[1] != "."
            {
                source.names.push(token);
            }
            if token.len() > 1024 && token.starts_with(['"', '\'', '[']) {
                source.long_literals.push(token);
            }
            if !token.trim_start().is_empty() && !token.starts_with("--") {
                previous = [previous[1], token];
            }
            rest = after;
        }
        source.names.sort_unstable();
        source.names.dedup();
        Ok(source)
    }

    /// Whether the script can reach the global `name`.
    pub fn mentions(&self, name: &str) -> bool {
        self.names.binary_search(&name).is_ok() || self.names.binary_search(&"_G").is_ok()
    }

    /// The names that the script spells out.
    pub fn names(&self) -> &[&'a str] {
        &self.names
    }

    /// Puts the script's own words back into a compiler message.
    pub fn restore(message: &str) -> String {
        message.replace(SPREAD, "...")
    }
}

/// Returns the length of the token at the start of `text`. One that is never closed takes the rest.
fn token_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let count_while = |keep: fn(&u8) -> bool| bytes.iter().take_while(|byte| keep(byte)).count();
    match bytes {
        [b'-', b'-', ..] => long_bracket_length(&text[2..]).map_or_else(
            || count_while(|byte| !b"\n\r".contains(byte)),
            |length| length + 2,
        ),
        [b'[', ..] => long_bracket_length(text).unwrap_or(1),
        [quote @ (b'"' | b'\''), ..] => {
            let mut index = 1;
            while index < bytes.len() && bytes[index] != *quote {
                index += if bytes[index] == b'\\' { 2 } else { 1 };
            }
            bytes.len().min(index + 1)
        }
        [b'.', b'.', b'.', ..] => 3,
        [b'.', b'.', ..] | [b':', b':', ..] => 2,
        [b'0'..=b'9', ..] => {
            let digits = count_while(|byte| byte.is_ascii_digit() || *byte == b'.');
            let sign = if let [b'e' | b'E', b'+' | b'-', ..] = bytes[digits..] {
                2
            } else {
                0
            };
            let tail = bytes[digits + sign..]
                .iter()
                .take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_');
            digits + sign + tail.count()
        }
        [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => {
            count_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
        }
        [b' ' | b'\n', ..] => count_while(u8::is_ascii_whitespace),
        _ => text.chars().next().map_or(0, char::len_utf8),
    }
}

/// The length of the `[==[ ... ]==]` at the start of `text`.
fn long_bracket_length(text: &str) -> Option<usize> {
    let after = text.strip_prefix('[')?;
    let level = after.len() - after.trim_start_matches('=').len();
    let body = after[level..].strip_prefix('[')?;
    let close = format!("]{}]", &after[..level]);
    Some(
        body.find(&close)
            .map_or(text.len(), |end| end + 2 * close.len()),
    )
}
