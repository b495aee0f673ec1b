//! Go's `encoding/base64` and `encoding/base32`, with the standard alphabets.

use std::sync::LazyLock;

use data_encoding::{BASE32, BASE64, Encoding};

/// Encodes `bytes` as padded base 64.
pub fn to_base64(bytes: &[u8]) -> String {
    BASE64.encode(bytes)
}

/// Decodes base 64. The error is Go's message.
pub fn from_base64(text: &[u8]) -> Result<Vec<u8>, String> {
    static LENIENT: LazyLock<Encoding> = LazyLock::new(|| lenient(&BASE64));
    decode(text, &LENIENT).ok_or_else(|| base64_error(text))
}

/// Decodes base 32, or returns `None` if the text is malformed.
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
    if padded_too_soon {
        return None;
    }
    encoding.decode(text).ok()
}

/// Go's message names the first character that cannot be where it is, or the start of an unfinished group.
fn base64_error(text: &[u8]) -> String {
    let is_symbol = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/".contains(byte);
    let significant = || {
        text.iter()
            .enumerate()
            .filter(|(_, byte)| !b"\r\n".contains(byte))
    };
    let symbols_in_last_group = significant()
        .take_while(|(_, byte)| is_symbol(byte))
        .count()
        % 4;
    let mut tail = significant().skip_while(|(_, byte)| is_symbol(byte));
    let offset = match (
        symbols_in_last_group,
        [tail.next(), tail.next(), tail.next()],
    ) {
        (_, [None, ..]) => text.len() - symbols_in_last_group,
        (2, [Some((_, b'=')), Some((_, b'=')), after]) | (3, [Some((_, b'=')), after, _]) => {
            after.map_or(text.len(), |(offset, _)| offset)
        }
        (2, [Some((_, b'=')), other, _]) => other.map_or(text.len(), |(offset, _)| offset - 1),
        (_, [Some((offset, _)), ..]) => offset,
    };
    format!("illegal base64 data at input byte {offset}")
}
