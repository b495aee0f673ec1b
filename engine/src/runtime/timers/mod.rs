//! The clock, the timers, and polls that are computed instead of queued.
//!
//! Sveltos polls. A poll that changed nothing will change nothing next time either, so its owner
//! *parks*. When something that the poll reads changes, the owner is *woken* and runs on the very
//! tick on which a literal poller would have noticed.

mod queue;

use fleet_twin_model::{Digest, DrawPurpose, Duration, Seed, Strategy, Time};

use self::queue::{Entry, TimerQueue};
use crate::addon::{ProfileId, SetId, SummaryId};
use crate::controllers::ControllerTimer;

/// How often Sveltos polls for unfinished work.
pub(crate) const POLL_INTERVAL: Duration = Duration::seconds(10);
/// The least and the most time from a watch event to the end of the reconcile that it triggers.
const RECONCILE_LATENCY: (Duration, Duration) = (Duration::millis(5), Duration::millis(70));

/// What happens when a timer fires. The order of the variants breaks ties.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Timer {
    /// Writes to the management cluster reach the informer cache.
    DeliverWatchEvents,
    /// A write to a summary reaches its controller.
    SummaryWatchEvent(SummaryId, Urgency),
    /// Idle workers look at the queue.
    DispatchJobs,
    /// The status writes of this worker's job have passed the rate limit.
    ThrottleEnds(u16),
    /// Prerequisites hear which clusters need them.
    NotifyPrerequisites,
    CollectDrift,
    ReconcileSet(SetId),
    ReconcileProfile(ProfileId),
    ReconcileSummary(SummaryId),
    /// A controller other than the add-on controller runs.
    Controller(ControllerTimer),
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

/// The result of a reconcile.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Requeue {
    No,
    /// Poll again after this time.
    After(Duration),
    /// Poll with this period. The polls are known to change nothing until a job ends or an input changes.
    OnChange(Duration),
}

/// An object's timer, and the salt that keys the random draws about that object.
#[derive(Debug, Clone, Copy)]
pub(crate) struct KeyedTimer {
    pub timer: Timer,
    pub salt: Digest,
}

/// The clock never goes back. Timers fire by time, then in a seeded order, then by identity.
///
/// A timer cannot be cancelled. Its owner keeps the time that it wants, and the engine drops a timer
/// that fires at another.
pub(crate) struct Timers {
    seed: Seed,
    strategy: Strategy,
    now: Time,
    queue: TimerQueue,
    /// Every timer up to this time and tie-break has fired.
    fired_up_to: (Time, u64),
    /// Whether anything was written since the last timer fired. If not, a poll may park.
    has_written: bool,
}

impl Timers {
    pub(super) fn new(seed: Seed, strategy: Strategy) -> Self {
        Self {
            seed,
            strategy,
            now: Time::ZERO,
            queue: TimerQueue::default(),
            fired_up_to: (Time::ZERO, u64::MAX),
            has_written: false,
        }
    }

    pub fn now(&self) -> Time {
        self.now
    }

    pub fn set_time(&mut self, now: Time) {
        debug_assert!(now >= self.now, "the driver never turns the clock back");
        self.now = now;
    }

    /// The first multiple of `period` that is later than now.
    pub fn next_tick(&self, period: Duration) -> Time {
        Time::ZERO.next_tick(period, self.now + Duration::millis(1))
    }

    pub fn push(&mut self, at: Time, keyed: KeyedTimer) {
        self.queue.push(Entry {
            at,
            tie_break: self.tie_break(at, keyed),
            timer: keyed.timer,
        });
    }

    /// Sets a timer that belongs to no object.
    pub fn push_unkeyed(&mut self, at: Time, timer: Timer) {
        let salt = Digest::default();
        self.push(at, KeyedTimer { timer, salt });
    }

    #[inline]
    pub fn peek(&self) -> Option<(Time, Timer)> {
        self.queue.peek().map(|entry| (entry.at, entry.timer))
    }

    /// Drops the earliest timer without firing it.
    pub fn discard_first(&mut self) {
        self.queue.pop();
    }

    /// Takes the earliest timer, if it is due.
    #[inline]
    pub fn pop_due(&mut self) -> Option<(Time, Timer)> {
        if self.peek().is_none_or(|(at, _)| at > self.now) {
            self.fired_up_to = (self.now, u64::MAX);
            return None;
        }
        let entry = self.queue.pop()?;
        self.fired_up_to = (entry.at, entry.tie_break);
        self.has_written = false;
        Some((entry.at, entry.timer))
    }

    /// Among many timers of one instant, the summary whose timer fires about so many places after the next.
    #[inline]
    pub fn summary_ahead(&self, places: usize) -> Option<SummaryId> {
        match self.queue.ahead(places)?.timer {
            Timer::SummaryWatchEvent(id, _) | Timer::ReconcileSummary(id) => Some(id),
            _ => None,
        }
    }

    pub fn clear(&mut self) {
        self.queue = TimerQueue::default();
    }

    /// Records that the running reconcile has changed something, so that its next poll really runs.
    pub fn record_write(&mut self) {
        self.has_written = true;
    }

    /// The schedule of an object whose reconcile has just ended.
    pub fn requeue(&mut self, requeue: Requeue, keyed: KeyedTimer) -> Schedule {
        let (period, may_park) = match requeue {
            Requeue::No => return Schedule::Idle,
            Requeue::After(period) => (period, !self.has_written),
            Requeue::OnChange(period) => (period, true),
        };
        if may_park && self.strategy != Strategy::Literal {
            let since = self.now;
            return Schedule::Parked { since, period };
        }
        self.schedule_at(self.now + period, keyed)
    }

    /// Makes a parked poller run on its next tick.
    pub fn wake(&mut self, schedule: &mut Schedule, keyed: KeyedTimer) {
        if let Schedule::Parked { since, period } = *schedule {
            let mut tick = since.next_tick(period, self.now);
            if (tick, self.tie_break(tick, keyed)) <= self.fired_up_to {
                tick = tick + period;
            }
            *schedule = self.schedule_at(tick, keyed);
        }
    }

    /// Asks for a reconcile as soon as the controller gets to it.
    pub fn trigger(&mut self, schedule: &mut Schedule, keyed: KeyedTimer) {
        self.wake(schedule, keyed);
        let soon = self.after_reconcile_latency(keyed.salt);
        if !matches!(*schedule, Schedule::Due(due) if due <= soon) {
            *schedule = self.schedule_at(soon, keyed);
        }
    }

    /// When a reconcile ends that is triggered now, of the object with this salt.
    pub fn after_reconcile_latency(&self, salt: Digest) -> Time {
        let counter = self.now.as_millis();
        let latency = self
            .seed
            .between(DrawPurpose::Reconcile, salt, counter, RECONCILE_LATENCY);
        self.now + latency
    }

    /// Sets the timer, and returns the schedule for its owner to keep.
    #[must_use]
    pub fn schedule_at(&mut self, at: Time, keyed: KeyedTimer) -> Schedule {
        self.push(at, keyed);
        Schedule::Due(at)
    }

    fn tie_break(&self, at: Time, keyed: KeyedTimer) -> u64 {
        self.seed
            .draw(DrawPurpose::TieBreak, keyed.salt, at.as_millis())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(timers: &mut Timers, number: u16) {
        let salt = Digest(number.into());
        let timer = Timer::ThrottleEnds(number);
        let at = timers.after_reconcile_latency(salt);
        timers.push(at, KeyedTimer { timer, salt });
    }

    #[test]
    fn a_crowd_of_timers_fires_in_order_while_more_are_set() {
        let mut timers = Timers::new(Seed(3), Strategy::default());
        for number in 0..2000 {
            set(&mut timers, number);
        }
        let mut more = 2000..6000;
        let mut fired = Vec::new();
        while let Some(entry) = timers.queue.pop() {
            timers.set_time(entry.at);
            if let Some(number) = more.next() {
                set(&mut timers, number);
            }
            fired.push((entry.at, entry.tie_break));
        }
        assert_eq!(fired.len(), 6000);
        assert!(fired.is_sorted());
    }
}
