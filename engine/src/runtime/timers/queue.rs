//! A priority queue of timers.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BinaryHeap};

use fleet_twin_model::Time;

use super::Timer;

/// With this many timers in the heap, later ones wait outside it.
const MAX_HEAP_LENGTH: usize = 128;

/// A change of a profile sets a timer for every cluster, and a heap of them all would not fit a CPU
/// cache. So only the earliest timers are in the heap, which always has the very first.
#[derive(Default)]
pub(super) struct TimerQueue {
    heap: BinaryHeap<Entry>,
    /// The timers of one instant that have come from `later`, the earliest last.
    sorted: Vec<Entry>,
    later: BTreeMap<Time, Vec<Entry>>,
}

/// The earliest entry compares as the greatest, because `BinaryHeap` pops the greatest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Entry {
    pub at: Time,
    pub tie_break: u64,
    pub timer: Timer,
}

impl Entry {
    fn rank(&self) -> u128 {
        u128::from(self.at.as_millis()) << 64 | u128::from(self.tie_break)
    }
}

impl Ord for Entry {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        other
            .rank()
            .cmp(&self.rank())
            .then_with(|| other.timer.cmp(&self.timer))
    }
}

impl PartialOrd for Entry {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }

    /// The heap compares with this operator.
    #[inline(always)]
    fn le(&self, other: &Self) -> bool {
        if self.rank() == other.rank() {
            self.cmp(other).is_le()
        } else {
            self.rank() > other.rank()
        }
    }
}

impl TimerQueue {
    pub fn push(&mut self, entry: Entry) {
        let is_crowded = self.heap.len() >= MAX_HEAP_LENGTH || !self.sorted.is_empty();
        if is_crowded && self.peek().is_some_and(|first| first.at < entry.at) {
            self.later.entry(entry.at).or_default().push(entry);
        } else {
            self.heap.push(entry);
        }
    }

    #[inline]
    pub fn peek(&self) -> Option<&Entry> {
        self.heap.peek()
    }

    pub fn pop(&mut self) -> Option<Entry> {
        let first = self.heap.pop();
        if let Some(instant) = self.later.first_entry() {
            let mut rivals = self.heap.peek().into_iter().chain(self.sorted.last());
            if rivals.all(|rival| *instant.key() <= rival.at) {
                let rest = std::mem::replace(&mut self.sorted, instant.remove());
                self.heap.extend(rest);
                self.sorted.sort_unstable();
            }
        }
        let is_first = |entry: &mut Entry| self.heap.peek().is_none_or(|top| *entry > *top);
        if let Some(entry) = self.sorted.pop_if(is_first) {
            self.heap.push(entry);
        }
        first
    }

    /// Among many timers of one instant, the one that fires about so many places after the next.
    #[inline]
    pub fn ahead(&self, places: usize) -> Option<&Entry> {
        self.sorted.iter().nth_back(places)
    }
}
