//! The engine's timers, and polls that are computed instead of queued.
//!
//! Sveltos polls. A poll that changed nothing will change nothing next time either, so its owner
//! *parks*. When something that the poll reads changes, the owner is *woken* and runs on the very
//! tick on which a literal poller would have noticed.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BinaryHeap};

use fleet_twin_model::{Digest, Duration, Purpose, Seed, Time};

use crate::controllers::Wake;
use crate::state::{ProfileId, SetId, SummaryId};

/// How often Sveltos polls for unfinished work.
pub(crate) const POLL: Duration = Duration::seconds(10);
/// With this many timers in the heap, later ones wait outside it.
const CROWD: usize = 128;
/// From a watch event to the end of the reconcile that it triggers.
const RECONCILE_LATENCY: (Duration, Duration) = (Duration::millis(5), Duration::millis(70));

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Timer {
    /// Writes to the store reach the controllers' cache.
    Deliver,
    /// A write to a summary reaches its controller.
    Notify(SummaryId, Urgency),
    /// Idle workers look at the queue.
    Dispatch,
    /// The writes of this worker's job have passed the rate limit.
    Written(u16),
    /// Prerequisites hear which clusters need them.
    Prerequisites,
    /// Drift flags are collected.
    Drift,
    Set(SetId),
    Profile(ProfileId),
    Summary(SummaryId),
    /// A controller other than the add-on controller.
    Controller(Wake),
}

/// How soon a change has a summary reconciled.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Urgency {
    /// By the poll that is pending, or at once if none is.
    NextPoll,
    /// At once, as a new spec does.
    Now,
}

/// When an object is next reconciled.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Schedule {
    /// When something triggers it.
    #[default]
    Idle,
    Due(Time),
    /// On the first tick after it is woken.
    Parked {
        since: Time,
        period: Duration,
    },
}

/// A reconciled object's timer and the key of its random draws.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Alarm {
    pub timer: Timer,
    pub salt: Digest,
}

/// Timers fire by time, then in a seeded order, then by identity.
#[derive(Debug)]
pub(crate) struct Timers {
    seed: Seed,
    /// It has the earliest timer.
    heap: BinaryHeap<Entry>,
    /// The timers of one instant that have come from `later`, the earliest last.
    sorted: Vec<Entry>,
    /// A change of a profile sets a timer for every cluster, and a heap of them all would not fit a cache.
    later: BTreeMap<Time, Vec<Entry>>,
    /// Everything up to this position has fired.
    cursor: (Time, u64),
}

/// The earliest is the greatest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Entry {
    at: Time,
    tie_break: u64,
    timer: Timer,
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

impl Entry {
    fn rank(&self) -> u128 {
        u128::from(self.at.as_millis()) << 64 | u128::from(self.tie_break)
    }
}

impl PartialOrd for Entry {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }

    /// What the heap asks.
    #[inline(always)]
    fn le(&self, other: &Self) -> bool {
        if self.rank() == other.rank() {
            self.cmp(other).is_le()
        } else {
            self.rank() > other.rank()
        }
    }
}

impl Timers {
    pub fn new(seed: Seed) -> Self {
        let (heap, sorted, later) = Default::default();
        Self {
            seed,
            heap,
            sorted,
            later,
            cursor: (Time::ZERO, u64::MAX),
        }
    }

    pub fn push(&mut self, at: Time, alarm: Alarm) {
        let entry = Entry {
            at,
            tie_break: self.tie_break(at, alarm),
            timer: alarm.timer,
        };
        let is_crowded = self.heap.len() >= CROWD || !self.sorted.is_empty();
        if is_crowded && self.peek().is_some_and(|(first, _)| first < at) {
            self.later.entry(at).or_default().push(entry);
        } else {
            self.heap.push(entry);
        }
    }

    /// Sets a timer that belongs to no object.
    pub fn push_shared(&mut self, at: Time, timer: Timer) {
        self.push(
            at,
            Alarm {
                timer,
                salt: Digest::default(),
            },
        );
    }

    #[inline]
    pub fn peek(&self) -> Option<(Time, Timer)> {
        self.heap.peek().map(|entry| (entry.at, entry.timer))
    }

    /// Drops the earliest timer without firing it.
    pub fn discard(&mut self) {
        self.take_first();
    }

    fn take_first(&mut self) -> Option<Entry> {
        let first = self.heap.pop();
        if let Some(next) = self.later.first_entry()
            && self
                .heap
                .peek()
                .into_iter()
                .chain(self.sorted.last())
                .all(|other| *next.key() <= other.at)
        {
            self.heap
                .extend(std::mem::replace(&mut self.sorted, next.remove()));
            self.sorted.sort_unstable();
        }
        if let Some(next) = self
            .sorted
            .pop_if(|next| self.heap.peek().is_none_or(|top| *next > *top))
        {
            self.heap.push(next);
        }
        first
    }

    /// In a crowd, the summary whose timer fires about so many places after the next.
    #[inline]
    pub fn summary_ahead(&self, places: usize) -> Option<SummaryId> {
        match self.sorted.iter().nth_back(places)?.timer {
            Timer::Notify(id, _) | Timer::Summary(id) => Some(id),
            _ => None,
        }
    }

    /// The earliest timer that is due by `now`.
    #[inline]
    pub fn pop(&mut self, now: Time) -> Option<(Time, Timer)> {
        if self.peek().is_none_or(|(at, _)| at > now) {
            self.cursor = (now, u64::MAX);
            return None;
        }
        let Entry {
            at,
            tie_break,
            timer,
        } = self.take_first()?;
        self.cursor = (at, tie_break);
        Some((at, timer))
    }

    pub fn clear(&mut self) {
        self.heap.clear();
        self.sorted.clear();
        self.later.clear();
    }

    /// Makes a parked poller run on its next tick.
    pub fn wake(&mut self, schedule: &mut Schedule, alarm: Alarm, now: Time) {
        if let Schedule::Parked { since, period } = *schedule {
            let tick = since.next_tick(period, now);
            let passed = (tick, self.tie_break(tick, alarm)) <= self.cursor;
            self.set(schedule, alarm, if passed { tick + period } else { tick });
        }
    }

    /// Asks for a reconcile as soon as the controller gets to it.
    pub fn trigger(&mut self, schedule: &mut Schedule, alarm: Alarm, now: Time) {
        self.wake(schedule, alarm, now);
        let soon = now
            + self.seed.between(
                Purpose::Reconcile,
                alarm.salt,
                now.as_millis(),
                RECONCILE_LATENCY,
            );
        if !matches!(*schedule, Schedule::Due(due) if due <= soon) {
            self.set(schedule, alarm, soon);
        }
    }

    pub fn set(&mut self, schedule: &mut Schedule, alarm: Alarm, at: Time) {
        *schedule = Schedule::Due(at);
        self.push(at, alarm);
    }

    fn tie_break(&self, at: Time, alarm: Alarm) -> u64 {
        self.seed
            .draw(Purpose::TieBreak, alarm.salt, at.as_millis())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crowd_of_timers_fires_in_order_while_more_are_set() {
        let (mut timers, mut fired) = (Timers::new(Seed(3)), Vec::new());
        let set = |timers: &mut Timers, now: Time, number: u16| {
            let delay = Seed(4).between(
                Purpose::Delivery,
                Digest(0),
                number.into(),
                RECONCILE_LATENCY,
            );
            timers.push(
                now + delay,
                Alarm {
                    timer: Timer::Written(number),
                    salt: Digest(number.into()),
                },
            );
        };
        (0..2000).for_each(|number| set(&mut timers, Time::ZERO, number));
        let mut more = 2000..6000;
        while let Some(entry) = timers.take_first() {
            more.next()
                .into_iter()
                .for_each(|number| set(&mut timers, entry.at, number));
            fired.push((entry.at, entry.tie_break));
        }
        assert_eq!(fired.len(), 6000);
        assert!(fired.is_sorted());
    }
}
