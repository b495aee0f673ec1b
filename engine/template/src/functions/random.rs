//! Sprig's random functions, drawn from the render's seed. They have Go's shape but not its values.

use data_encoding::{BASE64, HEXLOWER};

use super::Param::{Int, Str};
use super::{Call, Function, fixed};
use crate::error::{Fault, Outcome};
use crate::limits::Limit;
use crate::value::Value;

pub(super) const TABLE: &[Function] = &[
    fixed(&["randAlphaNum"], &[Int], |c| {
        text(c, u8::is_ascii_alphanumeric)
    }),
    fixed(&["randAlpha"], &[Int], |c| text(c, u8::is_ascii_alphabetic)),
    fixed(&["randNumeric"], &[Int], |c| text(c, u8::is_ascii_digit)),
    fixed(&["randAscii"], &[Int], |c| text(c, |_| true)),
    fixed(&["randBytes"], &[Int], |c| {
        c.heap.string(BASE64.encode(&bytes(c, c.count(0)?)?))
    }),
    fixed(&["randInt"], &[Int, Int], |c| match c.int(0)..c.int(1) {
        range if range.is_empty() => Err(Fault::exec("invalid argument to Intn")),
        range => Ok(Value::int(c.heap.random().i64(range))),
    }),
    fixed(&["shuffle"], &[Str], |c| {
        c.heap.budget.charge(c.bytes(0).len() * 8)?;
        let mut characters: Vec<_> = c.text(0)?.chars().collect();
        c.heap.random().shuffle(&mut characters);
        c.heap.string(String::from_iter(characters))
    }),
    fixed(&["uuidv4"], &[], |c| {
        let mut id = bytes(c, 16)?;
        (id[6], id[8]) = (id[6] & 0x0f | 0x40, id[8] & 0x3f | 0x80);
        c.heap.string(
            [0..4, 4..6, 6..8, 8..10, 10..16]
                .map(|group| HEXLOWER.encode(&id[group]))
                .join("-"),
        )
    }),
];

fn bytes(c: &Call<'_, '_>, count: usize) -> Outcome<Vec<u8>> {
    Limit::TextBytes.check(count)?;
    let mut bytes = vec![0; count];
    c.heap.random().fill(&mut bytes);
    Ok(bytes)
}

fn text<'a>(c: &Call<'a, '_>, allowed: fn(&u8) -> bool) -> Outcome<Value<'a>> {
    let count = c.count(0).unwrap_or(0);
    Limit::TextBytes.check(count)?;
    c.heap.budget.charge(count * 8)?;
    let alphabet: Vec<u8> = (b' '..=b'~').filter(allowed).collect();
    let mut random = c.heap.random();
    c.heap.string(
        (0..count)
            .map(|_| alphabet[random.u8(..alphabet.len() as u8) as usize])
            .collect::<Vec<_>>(),
    )
}
