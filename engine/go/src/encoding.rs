//! Go's `encoding/base64` and `encoding/base32`, with the standard alphabets.

use std::sync::LazyLock;

use data_encoding::{BASE32, BASE64, Encoding};

/// Base 64, padded.
pub fn to_base64(bytes: &[u8]) -> String {
    BASE64.encode(bytes)
}

/// The bytes, or Go's message.
pub fn from_base64(text: &[u8]) -> Result<Vec<u8>, String> {
    static LENIENT: LazyLock<Encoding> = LazyLock::new(|| lenient(&BASE64));
    decode(text, &LENIENT).ok_or_else(|| base64_error(text))
}

/// The bytes, if the text is base 32.
pub fn from_base32(text: &[u8]) -> Option<Vec<u8>> {
    static LENIENT: LazyLock<Encoding> = LazyLock::new(|| lenient(&BASE32));
    decode(text, &LENIENT)
}

/// Go skips line breaks, and accepts stray bits in the last character.
fn lenient(strict: &Encoding) -> Encoding {
    let mut rules = strict.specification();
    rules.check_trailing_bits = false;
    rules.ignore.push_str("\r\n");
    rules
        .encoding()
        .expect("line breaks are outside both alphabets")
}

fn decode(text: &[u8], encoding: &Encoding) -> Option<Vec<u8>> {
    let padded_too_soon = text
        .iter()
        .skip_while(|&&byte| byte != b'=')
        .any(|byte| !b"=\r\n".contains(byte));
    encoding.decode(text).ok().filter(|_| !padded_too_soon)
}

/// Go's message names the first character that cannot be where it is, or the start of an unfinished group.
fn base64_error(text: &[u8]) -> String {
    let is_symbol = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/".contains(byte);
    let significant = || {
        text.iter()
            .enumerate()
            .filter(|(_, byte)| !b"\r\n".contains(byte))
    };
    let filled = significant()
        .take_while(|(_, byte)| is_symbol(byte))
        .count()
        % 4;
    let mut tail = significant().skip_while(|(_, byte)| is_symbol(byte));
    let at = match (filled, [tail.next(), tail.next(), tail.next()]) {
        (_, [None, ..]) => text.len() - filled,
        (2, [Some((_, b'=')), Some((_, b'=')), after]) | (3, [Some((_, b'=')), after, _]) => {
            after.map_or(text.len(), |(at, _)| at)
        }
        (2, [Some((_, b'=')), other, _]) => other.map_or(text.len(), |(at, _)| at - 1),
        (_, [Some((at, _)), ..]) => at,
    };
    format!("illegal base64 data at input byte {at}")
}
