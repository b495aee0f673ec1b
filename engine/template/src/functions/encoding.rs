//! Base 64, base 32 and hashes. Given bad input, `b64dec` returns its error as text.

use data_encoding::{BASE32, HEXLOWER};
use fleet_twin_go::encoding::{from_base32, from_base64, to_base64};
use sha2::Digest;

use super::Param::Str;
use super::{Function, fixed};
use crate::error::Failure;

pub(super) const TABLE: &[Function] = &[
    fixed(&["b64enc"], &[Str], |call| {
        call.heap.string(to_base64(call.bytes(0)))
    }),
    fixed(&["b32enc"], &[Str], |call| {
        call.heap.string(BASE32.encode(call.bytes(0)))
    }),
    fixed(&["b64dec"], &[Str], |call| {
        call.heap
            .string(from_base64(call.bytes(0)).unwrap_or_else(String::into_bytes))
    }),
    fixed(&["b32dec"], &[Str], |call| {
        call.heap.string(
            from_base32(call.bytes(0))
                .ok_or_else(|| Failure::unsupported("text that is not base 32"))?,
        )
    }),
    fixed(&["sha1sum"], &[Str], |call| {
        call.heap
            .string(HEXLOWER.encode(&sha1::Sha1::digest(call.bytes(0))))
    }),
    fixed(&["sha256sum"], &[Str], |call| {
        call.heap
            .string(HEXLOWER.encode(&sha2::Sha256::digest(call.bytes(0))))
    }),
    fixed(&["sha512sum"], &[Str], |call| {
        call.heap
            .string(HEXLOWER.encode(&sha2::Sha512::digest(call.bytes(0))))
    }),
    fixed(&["adler32sum"], &[Str], |call| {
        call.heap
            .string(adler2::adler32_slice(call.bytes(0)).to_string())
    }),
];
