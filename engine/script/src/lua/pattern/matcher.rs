//! Matches a pattern by backtracking, without recursion. Every item tried and every byte read is
//! charged to the budget.

use super::{ByteSet, Capture, Item, Match, Pattern};
use crate::Error;
use crate::budget::Budget;

const ITEM_STEPS: usize = 3;

/// A run that could have another length: it ends at `end` now, and may move as far as `bound`.
struct Choice {
    item: usize,
    end: usize,
    bound: usize,
}

struct Matcher<'a> {
    pattern: &'a Pattern,
    text: &'a [u8],
    budget: &'a Budget,
    choices: Vec<Choice>,
    /// Backtracking need not restore these: going forward again overwrites them.
    captures: Vec<Capture>,
}

impl Pattern {
    /// Finds the first match that starts at or after `start`.
    pub fn find(&self, text: &[u8], start: usize, budget: &Budget) -> Result<Option<Match>, Error> {
        let captures = vec![Capture::Position(0); self.captures];
        budget.spend(10 + self.captures)?;
        let mut matcher = Matcher {
            pattern: self,
            text,
            budget,
            choices: Vec::new(),
            captures,
        };
        for start in start..=text.len() {
            if let Some(end) = matcher.run(start)? {
                return Ok(Some(Match {
                    range: start..end,
                    captures: matcher.captures,
                }));
            }
            if self.anchored_at_start {
                break;
            }
        }
        Ok(None)
    }

    /// Finds every match. No two of them overlap.
    pub fn find_all(
        &self,
        text: &[u8],
        budget: &Budget,
    ) -> impl Iterator<Item = Result<Match, Error>> {
        let mut next = Some(0);
        std::iter::from_fn(move || {
            let found = self.find(text, next.take()?, budget).transpose()?;
            if !self.anchored_at_start
                && let Ok(found) = &found
            {
                next = Some(found.range.end.max(found.range.start + 1));
            }
            Some(found)
        })
    }
}

impl Matcher<'_> {
    /// Returns the end of the match that starts at `offset`, if there is one.
    fn run(&mut self, mut offset: usize) -> Result<Option<usize>, Error> {
        let mut item = 0;
        loop {
            self.budget.spend(ITEM_STEPS)?;
            let advanced = if item < self.pattern.items.len() {
                self.advance(item, offset)?
            } else if !self.pattern.anchored_at_end || offset == self.text.len() {
                return Ok(Some(offset));
            } else {
                None
            };
            let matched = advanced.map(|end| (item, end)).or_else(|| self.backtrack());
            let Some((matched_item, end)) = matched else {
                return Ok(None);
            };
            item = matched_item + 1;
            offset = end;
        }
    }

    /// Matches `item` at `offset` with its first choice of length, and returns where it ends.
    fn advance(&mut self, item: usize, offset: usize) -> Result<Option<usize>, Error> {
        let rest = &self.text[offset..];
        match &self.pattern.items[item] {
            Item::Run { lazy: true, .. } => self.choices.push(Choice {
                item,
                end: offset,
                bound: self.text.len(),
            }),
            Item::Run { set, min, max, .. } => {
                let length = run_length(set, rest, *max);
                self.budget.spend(length)?;
                if length > *min {
                    self.choices.push(Choice {
                        item,
                        end: offset + length,
                        bound: offset + min,
                    });
                }
                return Ok((length >= *min).then_some(offset + length));
            }
            Item::Open(capture) => self.captures[*capture] = Capture::Text(offset..offset),
            Item::Close(capture) => {
                if let Capture::Text(range) = &mut self.captures[*capture] {
                    range.end = offset;
                }
            }
            Item::Position(capture) => self.captures[*capture] = Capture::Position(offset),
            Item::BackReference(capture) => {
                let Capture::Text(range) = &self.captures[*capture] else {
                    return Ok(None);
                };
                self.budget.spend(range.len() / 64)?;
                return Ok(rest
                    .starts_with(&self.text[range.clone()])
                    .then_some(offset + range.len()));
            }
            Item::Balanced(first, _) if rest.first() != Some(first) => return Ok(None),
            Item::Balanced(first, last) => {
                let inner = closing_offset(&rest[1..], *first, *last);
                self.budget.spend(inner.unwrap_or(rest.len()))?;
                return Ok(inner.map(|inner| offset + inner + 2));
            }
        }
        Ok(Some(offset))
    }

    /// Moves the latest run that still can, and gives its item and new end.
    fn backtrack(&mut self) -> Option<(usize, usize)> {
        loop {
            let choice = self.choices.last_mut()?;
            match &self.pattern.items[choice.item] {
                Item::Run { lazy: false, .. } if choice.end > choice.bound => choice.end -= 1,
                Item::Run {
                    lazy: true, set, ..
                } if choice.end < choice.bound && set.contains(self.text[choice.end]) => {
                    choice.end += 1;
                }
                _ => {
                    self.choices.pop();
                    continue;
                }
            }
            return Some((choice.item, choice.end));
        }
    }
}

fn run_length(set: &ByteSet, text: &[u8], max: usize) -> usize {
    let text = &text[..max.min(text.len())];
    text.iter()
        .position(|byte| !set.contains(*byte))
        .unwrap_or(text.len())
}

/// Returns the offset of the `close` that balances an `open` just before `text`.
fn closing_offset(text: &[u8], open: u8, close: u8) -> Option<usize> {
    let mut depth = 1;
    for (offset, &byte) in text.iter().enumerate() {
        if byte == close {
            depth -= 1;
            if depth == 0 {
                return Some(offset);
            }
        } else if byte == open {
            depth += 1;
        }
    }
    None
}
