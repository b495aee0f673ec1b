//! Base 64, base 32 and hashes. Given bad input, `b64dec` returns its error as text.

use std::sync::LazyLock;

use data_encoding::{BASE32, BASE64, Encoding, HEXLOWER};
use sha2::Digest;

use super::Param::Str;
use super::{Function, fixed};
use crate::error::Fault;

pub(super) const TABLE: &[Function] = &[
    fixed(&["b64enc"], &[Str], |c| c.heap.string(BASE64.encode(c.bytes(0)))),
    fixed(&["b32enc"], &[Str], |c| c.heap.string(BASE32.encode(c.bytes(0)))),
    fixed(&["b64dec"], &[Str], |c| {
        c.heap.string(decode(c.bytes(0), &LENIENT[0]).unwrap_or_else(|| base64_error(c.bytes(0)).into()))
    }),
    fixed(&["b32dec"], &[Str], |c| {
        c.heap.string(
            decode(c.bytes(0), &LENIENT[1]).ok_or_else(|| Fault::unsupported("text that is not base 32"))?,
        )
    }),
    fixed(&["sha1sum"], &[Str], |c| c.heap.string(HEXLOWER.encode(&sha1::Sha1::digest(c.bytes(0))))),
    fixed(&["sha256sum"], &[Str], |c| c.heap.string(HEXLOWER.encode(&sha2::Sha256::digest(c.bytes(0))))),
    fixed(&["sha512sum"], &[Str], |c| c.heap.string(HEXLOWER.encode(&sha2::Sha512::digest(c.bytes(0))))),
    fixed(&["adler32sum"], &[Str], |c| c.heap.string(adler2::adler32_slice(c.bytes(0)).to_string())),
];

/// Go skips line breaks, and accepts stray bits in the last character.
static LENIENT: LazyLock<[Encoding; 2]> = LazyLock::new(|| {
    [BASE64, BASE32].map(|strict| {
        let mut rules = strict.specification();
        rules.check_trailing_bits = false;
        rules.ignore.push_str("\r\n");
        rules.encoding().expect("line breaks are outside both alphabets")
    })
});

fn decode(text: &[u8], encoding: &Encoding) -> Option<Vec<u8>> {
    let padded_too_soon = text.iter().skip_while(|&&byte| byte != b'=').any(|byte| !b"=\r\n".contains(byte));
    encoding.decode(text).ok().filter(|_| !padded_too_soon)
}

/// Go's message names the first character that cannot be where it is, or the start of an unfinished group.
fn base64_error(text: &[u8]) -> String {
    let is_symbol = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/".contains(byte);
    let significant = || text.iter().enumerate().filter(|(_, byte)| !b"\r\n".contains(byte));
    let filled = significant().take_while(|(_, byte)| is_symbol(byte)).count() % 4;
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
