//! Parses a pattern. A malformed one is an error even where matching would never reach the mistake.

use super::{ByteSet, Item, Pattern};
use crate::Error;

const MAX_CAPTURES: usize = 100;

impl Pattern {
    pub fn parse(source: &[u8]) -> Result<Self, Error> {
        let anchored_at_start = source.starts_with(b"^");
        let mut pattern = Self {
            items: Vec::new(),
            captures: 0,
            anchored_at_start,
            anchored_at_end: false,
        };
        let mut rest = &source[usize::from(anchored_at_start)..];
        let mut open = Vec::new();
        while !rest.is_empty() {
            let (item, after) = match rest {
                b"$" => {
                    pattern.anchored_at_end = true;
                    break;
                }
                [b'(', b')', after @ ..] => (Item::Position(pattern.new_capture()?), after),
                [b'(', after @ ..] => {
                    open.push(pattern.captures);
                    (Item::Open(pattern.new_capture()?), after)
                }
                [b')', after @ ..] => (
                    Item::Close(open.pop().ok_or_else(|| Error::script("invalid ')'"))?),
                    after,
                ),
                [b'%', b'0', ..] => return Err(Error::script("invalid capture index")),
                [b'%', digit @ b'1'..=b'9', after @ ..] => {
                    (pattern.back_reference(usize::from(digit - b'1'))?, after)
                }
                [b'%', b'b', first, last, after @ ..] => (Item::Balanced(*first, *last), after),
                [b'%', b'b', ..] | b"%" => {
                    return Err(Error::unsupported("a pattern that ends inside a `%` item"));
                }
                _ => parse_run(rest)?,
            };
            pattern.items.push(item);
            rest = after;
        }
        if open.is_empty() {
            Ok(pattern)
        } else {
            Err(Error::script("unfinished capture"))
        }
    }

    fn new_capture(&mut self) -> Result<usize, Error> {
        if self.captures == MAX_CAPTURES {
            return Err(Error::limit(format!(
                "a pattern has more than {MAX_CAPTURES} captures"
            )));
        }
        self.captures += 1;
        Ok(self.captures - 1)
    }

    fn back_reference(&self, capture: usize) -> Result<Item, Error> {
        let closed = self
            .items
            .iter()
            .rev()
            .take(1000)
            .any(|item| matches!(item, Item::Close(index) if *index == capture));
        if !closed {
            return Err(Error::unsupported("a reference to an unfinished capture"));
        }
        Ok(Item::BackReference(capture))
    }
}

/// Parses a single-byte item and its quantifier.
fn parse_run(source: &[u8]) -> Result<(Item, &[u8]), Error> {
    let (set, rest) = match source {
        [b'.', rest @ ..] => (ByteSet::range(0, 255), rest),
        [b'[', b'^', rest @ ..] => {
            parse_bracket(rest).map(|(set, rest)| (set.complement(), rest))?
        }
        [b'[', rest @ ..] => parse_bracket(rest)?,
        _ => member(source).map(|(member, rest)| (member.set(), rest))?,
    };
    let (min, max, lazy, rest) = match rest {
        [b'*', rest @ ..] => (0, usize::MAX, false, rest),
        [b'+', rest @ ..] => (1, usize::MAX, false, rest),
        [b'-', rest @ ..] => (0, usize::MAX, true, rest),
        [b'?', rest @ ..] => (0, 1, false, rest),
        _ => (1, 1, false, rest),
    };
    Ok((
        Item::Run {
            set,
            min,
            max,
            lazy,
        },
        rest,
    ))
}

#[derive(Clone, Copy)]
enum Member {
    Plain(u8),
    Several(ByteSet),
}

impl Member {
    fn set(self) -> ByteSet {
        match self {
            Self::Plain(byte) => ByteSet::range(byte, byte),
            Self::Several(set) => set,
        }
    }
}

fn member(source: &[u8]) -> Result<(Member, &[u8]), Error> {
    match source {
        [b'%', letter, rest @ ..] => Ok((Member::Several(class(*letter)), rest)),
        [byte, rest @ ..] => Ok((Member::Plain(*byte), rest)),
        [] => Err(Error::script("unexpected EOS")),
    }
}

/// Parses the inside of `[...]`. In gopher-lua every inner `-` makes a range, and a range whose
/// ends are not both plain bytes is empty: `[%w-_]` matches nothing.
fn parse_bracket(source: &[u8]) -> Result<(ByteSet, &[u8]), Error> {
    let (mut last, mut rest) = member(source)?;
    let mut set = ByteSet::default();
    loop {
        let dashes = rest.iter().take_while(|byte| **byte == b'-').count();
        if let [b']', after @ ..] = &rest[dashes..] {
            let dash = if dashes > 0 {
                Member::Plain(b'-').set()
            } else {
                ByteSet::default()
            };
            return Ok((set.union(last.set()).union(dash), after));
        }
        let (next, after) = member(&rest[dashes..])?;
        rest = after;
        last = match (last, next) {
            _ if dashes == 0 => {
                set = set.union(last.set());
                next
            }
            (Member::Plain(first), Member::Plain(end)) => {
                Member::Several(ByteSet::range(first, end))
            }
            _ => Member::Several(ByteSet::default()),
        };
    }
}

/// Returns the bytes of a class such as `%a`. Any other character stands for itself, `f` included:
/// there is no frontier item.
fn class(letter: u8) -> ByteSet {
    let bounds: &[u8] = match letter.to_ascii_lowercase() {
        b'a' => b"AZaz",
        b'c' => b"\0\x1f\x7f\x7f",
        b'd' => b"09",
        b'l' => b"az",
        b'p' => b"!/:@[`{~",
        b's' => b"\t\r  ",
        b'u' => b"AZ",
        b'w' => b"09AZaz",
        b'x' => b"09AFaf",
        b'z' => b"\0\0",
        _ => return ByteSet::range(letter, letter),
    };
    let set = bounds.chunks(2).fold(ByteSet::default(), |set, pair| {
        set.union(ByteSet::range(pair[0], pair[1]))
    });
    if letter.is_ascii_uppercase() {
        set.complement()
    } else {
        set
    }
}
