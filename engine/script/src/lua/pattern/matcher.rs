//! Backtracking without recursion. Every item tried and every byte read is paid for.

use super::{Capture, Item, Match, Pattern, Set};
use crate::Error;
use crate::budget::Budget;

const ITEM_STEPS: usize = 3;

/// A run that could have another length: it ends at `end` now, and may move as far as `bound`.
struct Choice {
    item: usize,
    end: usize,
    bound: usize,
}

struct Attempt<'a> {
    pattern: &'a Pattern,
    text: &'a [u8],
    budget: &'a Budget,
    choices: Vec<Choice>,
    /// Backtracking need not restore these: going forward again overwrites them.
    captures: Vec<Capture>,
}

impl Pattern {
    /// The first match that starts at or after `start`.
    pub fn find(&self, text: &[u8], start: usize, budget: &Budget) -> Result<Option<Match>, Error> {
        let captures = vec![Capture::Position(0); self.captures];
        budget.spend(10 + self.captures)?;
        let mut attempt = Attempt {
            pattern: self,
            text,
            budget,
            choices: Vec::new(),
            captures,
        };
        for start in start..=text.len() {
            if let Some(end) = attempt.run(start)? {
                return Ok(Some(Match {
                    range: start..end,
                    captures: attempt.captures,
                }));
            }
            if self.from_start {
                break;
            }
        }
        Ok(None)
    }

    /// Every match, none overlapping.
    pub fn find_all(
        &self,
        text: &[u8],
        budget: &Budget,
    ) -> impl Iterator<Item = Result<Match, Error>> {
        let mut next = Some(0);
        std::iter::from_fn(move || {
            let found = self.find(text, next.take()?, budget).transpose()?;
            if let (Ok(found), false) = (&found, self.from_start) {
                next = Some(found.range.end.max(found.range.start + 1));
            }
            Some(found)
        })
    }
}

impl Attempt<'_> {
    /// Where a match that starts at `offset` ends.
    fn run(&mut self, mut offset: usize) -> Result<Option<usize>, Error> {
        let mut item = 0;
        loop {
            self.budget.spend(ITEM_STEPS)?;
            let advanced = if item < self.pattern.items.len() {
                self.advance(item, offset)?
            } else if !self.pattern.to_end || offset == self.text.len() {
                return Ok(Some(offset));
            } else {
                None
            };
            match advanced.map(|end| (item, end)).or_else(|| self.backtrack()) {
                Some((done, end)) => (item, offset) = (done + 1, end),
                None => return Ok(None),
            }
        }
    }

    /// Where `item` ends when it starts at `offset`, on its first choice.
    fn advance(&mut self, item: usize, offset: usize) -> Result<Option<usize>, Error> {
        let rest = &self.text[offset..];
        match &self.pattern.items[item] {
            Item::Run { lazy: true, .. } => self.choices.push(Choice {
                item,
                end: offset,
                bound: self.text.len(),
            }),
            Item::Run {
                set, least, most, ..
            } => {
                let length = run_length(set, rest, *most);
                self.budget.spend(length)?;
                if length > *least {
                    self.choices.push(Choice {
                        item,
                        end: offset + length,
                        bound: offset + least,
                    });
                }
                return Ok((length >= *least).then_some(offset + length));
            }
            Item::Open(capture) => self.captures[*capture] = Capture::Text(offset..offset),
            Item::Close(capture) => {
                if let Capture::Text(range) = &mut self.captures[*capture] {
                    range.end = offset;
                }
            }
            Item::Position(capture) => self.captures[*capture] = Capture::Position(offset),
            Item::Again(capture) => {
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
                let mut depth = 1;
                let inner = rest[1..].iter().position(|byte| {
                    depth += if byte == last {
                        -1
                    } else {
                        i32::from(byte == first)
                    };
                    depth == 0
                });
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

fn run_length(set: &Set, text: &[u8], most: usize) -> usize {
    let text = &text[..most.min(text.len())];
    text.iter()
        .position(|byte| !set.contains(*byte))
        .unwrap_or(text.len())
}
