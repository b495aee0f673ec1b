//! The engine's timers, and polls that are computed instead of queued.
//!
//! Sveltos polls. A poll that changed nothing will change nothing next time either, so its owner
//! *parks*. When something that the poll reads changes, the owner is *woken* and runs on the very
//! tick on which a literal poller would have noticed.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::controllers::Wake;
use crate::state::{ProfileId, SetId, SummaryId};
use crate::{Digest, Purpose, Seed, Span, Time};

/// How often Sveltos polls for unfinished work.
pub(crate) const POLL: Span = Span::seconds(10);
/// From a watch event to the end of the reconcile that it triggers.
const RECONCILE_LATENCY: (Span, Span) = (Span::millis(5), Span::millis(70));

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Timer {
    /// Writes to the store reach the controllers' cache.
    Deliver,
    /// A write to a summary reaches its controller. True if the spec changed.
    Notify(SummaryId, bool),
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
        period: Span,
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
    heap: BinaryHeap<Reverse<(Time, u64, Timer)>>,
    /// Everything up to this position has fired.
    cursor: (Time, u64),
}

impl Timers {
    pub fn new(seed: Seed) -> Self {
        Self { seed, heap: BinaryHeap::new(), cursor: (Time::ZERO, u64::MAX) }
    }

    pub fn push(&mut self, at: Time, alarm: Alarm) {
        self.heap.push(Reverse((at, self.tie_break(at, alarm), alarm.timer)));
    }

    /// Sets a timer that belongs to no object.
    pub fn push_shared(&mut self, at: Time, timer: Timer) {
        self.push(at, Alarm { timer, salt: Digest::default() });
    }

    pub fn peek(&self) -> Option<(Time, Timer)> {
        self.heap.peek().map(|Reverse((at, _, timer))| (*at, *timer))
    }

    /// Drops the earliest timer without firing it.
    pub fn discard(&mut self) {
        self.heap.pop();
    }

    /// The earliest timer that is due by `now`.
    pub fn pop(&mut self, now: Time) -> Option<(Time, Timer)> {
        if self.peek().is_none_or(|(at, _)| at > now) {
            self.cursor = (now, u64::MAX);
            return None;
        }
        let Reverse((at, tie_break, timer)) = self.heap.pop()?;
        self.cursor = (at, tie_break);
        Some((at, timer))
    }

    pub fn clear(&mut self) {
        self.heap.clear();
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
        let soon =
            now + self.seed.between(Purpose::Reconcile, alarm.salt, now.as_millis(), RECONCILE_LATENCY);
        if !matches!(*schedule, Schedule::Due(due) if due <= soon) {
            self.set(schedule, alarm, soon);
        }
    }

    pub fn set(&mut self, schedule: &mut Schedule, alarm: Alarm, at: Time) {
        *schedule = Schedule::Due(at);
        self.push(at, alarm);
    }

    fn tie_break(&self, at: Time, alarm: Alarm) -> u64 {
        self.seed.draw(Purpose::TieBreak, alarm.salt, at.as_millis())
    }
}
