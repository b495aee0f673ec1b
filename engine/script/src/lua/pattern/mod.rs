//! Lua patterns, matched under a budget.
//!
//! A pattern is parsed whole into a flat list of items, then matched by backtracking from an explicit
//! stack of choices. Where gopher-lua's dialect departs from C Lua's, this follows gopher-lua.

mod matcher;
mod parse;

use std::ops::Range;

pub(super) struct Pattern {
    items: Vec<Item>,
    captures: usize,
    anchored_at_start: bool,
    anchored_at_end: bool,
}

enum Item {
    /// A run of `min` to `max` bytes of a set. The longest run is tried first unless `lazy` is set.
    Run {
        set: ByteSet,
        min: usize,
        max: usize,
        lazy: bool,
    },
    Open(usize),
    Close(usize),
    Position(usize),
    /// The text of an earlier capture.
    BackReference(usize),
    /// `%bxy` matches from an `x` to the `y` that balances it.
    Balanced(u8, u8),
}

/// A set of bytes, one bit each.
#[derive(Clone, Copy, Default)]
struct ByteSet([u128; 2]);

impl ByteSet {
    fn range(first: u8, last: u8) -> Self {
        let from = |bit: u32| u128::MAX.checked_shl(bit).unwrap_or(0);
        let start = u32::from(first);
        let end = u32::from(last) + 1;
        Self(
            [0, 128].map(|base| from(start.saturating_sub(base)) & !from(end.saturating_sub(base))),
        )
    }

    fn union(self, other: Self) -> Self {
        Self([self.0[0] | other.0[0], self.0[1] | other.0[1]])
    }

    fn complement(self) -> Self {
        Self([!self.0[0], !self.0[1]])
    }

    fn contains(&self, byte: u8) -> bool {
        self.0[(byte >> 7) as usize] >> (byte & 127) & 1 == 1
    }
}

#[derive(Clone)]
pub(super) enum Capture {
    Text(Range<usize>),
    Position(usize),
}

pub(super) struct Match {
    pub range: Range<usize>,
    pub captures: Vec<Capture>,
}
