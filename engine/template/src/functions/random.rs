//! Sprig's random functions, drawn from the render's seed. Their results have the same form as
//! Go's, but not the same values.

use data_encoding::{BASE64, HEXLOWER};

use super::Param::{Int, Str};
use super::{Call, Function, fixed};
use crate::error::{Failure, Result};
use crate::limits::Limit;
use crate::value::Value;

pub(super) const TABLE: &[Function] = &[
    fixed(&["randAlphaNum"], &[Int], |call| {
        random_text(call, u8::is_ascii_alphanumeric)
    }),
    fixed(&["randAlpha"], &[Int], |call| {
        random_text(call, u8::is_ascii_alphabetic)
    }),
    fixed(&["randNumeric"], &[Int], |call| {
        random_text(call, u8::is_ascii_digit)
    }),
    fixed(&["randAscii"], &[Int], |call| random_text(call, |_| true)),
    fixed(&["randBytes"], &[Int], |call| {
        call.heap
            .string(BASE64.encode(&random_bytes(call, call.count(0)?)?))
    }),
    fixed(&["randInt"], &[Int, Int], |call| {
        match call.int(0)..call.int(1) {
            range if range.is_empty() => Err(Failure::exec("invalid argument to Intn")),
            range => Ok(Value::int(call.heap.random().i64(range))),
        }
    }),
    fixed(&["shuffle"], &[Str], |call| {
        call.heap.budget.charge(call.bytes(0).len() * 8)?;
        let mut characters: Vec<_> = call.text(0)?.chars().collect();
        call.heap.random().shuffle(&mut characters);
        call.heap.string(String::from_iter(characters))
    }),
    fixed(&["uuidv4"], &[], uuid_v4),
];

fn uuid_v4<'a>(call: &Call<'a, '_>) -> Result<Value<'a>> {
    let mut id = random_bytes(call, 16)?;
    // These bits hold the version and the variant.
    id[6] = id[6] & 0x0f | 0x40;
    id[8] = id[8] & 0x3f | 0x80;
    let groups = [0..4, 4..6, 6..8, 8..10, 10..16].map(|group| HEXLOWER.encode(&id[group]));
    call.heap.string(groups.join("-"))
}

fn random_bytes(call: &Call<'_, '_>, count: usize) -> Result<Vec<u8>> {
    Limit::TextBytes.check(count)?;
    let mut bytes = vec![0; count];
    call.heap.random().fill(&mut bytes);
    Ok(bytes)
}

fn random_text<'a>(call: &Call<'a, '_>, allowed: fn(&u8) -> bool) -> Result<Value<'a>> {
    let count = call.count(0).unwrap_or(0);
    Limit::TextBytes.check(count)?;
    call.heap.budget.charge(count * 8)?;
    let alphabet: Vec<u8> = (b' '..=b'~').filter(allowed).collect();
    let mut random = call.heap.random();
    let text: Vec<u8> = (0..count)
        .map(|_| alphabet[random.u8(..alphabet.len() as u8) as usize])
        .collect();
    call.heap.string(text)
}
