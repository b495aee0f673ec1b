//! The watch from the API server to the controllers, which delivers writes in order and a little late.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use fleet_twin_model::api::{ClusterType, ObjectKey};
use fleet_twin_model::{Digest, DrawPurpose, Duration, Name, Time};

use crate::runtime::{Runtime, Timer};

/// The least and the most time from a write to its watch event.
pub(crate) const WATCH_LATENCY: (Duration, Duration) = (Duration::millis(2), Duration::millis(12));
/// The least and the most time between edits of two clusters, when they are made one call at a time.
const CLUSTER_EDIT_GAP: (Duration, Duration) = (Duration::millis(20), Duration::millis(200));

/// The watch events that are on their way. An object has at most one, so several writes arrive as one.
#[derive(Default)]
pub(crate) struct WatchQueue {
    /// The objects in `in_flight`, `held` and `released`.
    pending: BTreeSet<Arc<ObjectKey>>,
    /// The events with their times of arrival, the earliest first.
    in_flight: VecDeque<(Time, Arc<ObjectKey>)>,
    hangs: Vec<Hang>,
    /// The events that have arrived at a watch that hangs, in order.
    held: Vec<Arc<ObjectKey>>,
    /// The held events that the running delivery has yet to look at again.
    released: VecDeque<Arc<ObjectKey>>,
}

/// A watch that delivers nothing for a while, so that the controllers read stale objects.
struct Hang {
    /// The kind whose watch hangs, or none if all do.
    kind: Option<Name>,
    until: Time,
}

impl WatchQueue {
    pub(super) fn push(&mut self, runtime: &mut Runtime, key: &Arc<ObjectKey>) {
        if !self.pending.insert(key.clone()) {
            return;
        }
        let arrival = self.arrival_time(runtime, key);
        if self.in_flight.is_empty() {
            runtime
                .timers
                .push_unkeyed(arrival, Timer::DeliverWatchEvents);
        }
        self.in_flight.push_back((arrival, key.clone()));
    }

    fn arrival_time(&self, runtime: &Runtime, key: &Arc<ObjectKey>) -> Time {
        let now = runtime.now();
        let seed = runtime.settings().seed;
        let draw = |range| {
            seed.between(
                DrawPurpose::Delivery,
                Digest::of(key),
                now.as_millis(),
                range,
            )
        };
        let Some(previous) = self.last_arrival() else {
            return now + draw(WATCH_LATENCY);
        };
        // On half of the seeds the controllers see a batch of cluster edits one by one.
        let one_by_one = seed.draw(DrawPurpose::EditBatching, Digest::default(), 0) % 2 == 1;
        let gap = match ClusterType::of(key) {
            Some(_) if one_by_one => draw(CLUSTER_EDIT_GAP),
            Some(_) => Duration::ZERO,
            None => draw((Duration::ZERO, WATCH_LATENCY.1)),
        };
        // Gaps shrink along a batch, so that even a large one arrives within seconds.
        let gap = Duration::millis(gap.as_millis() / (1 + self.in_flight.len() as u64 / 4));
        (previous + gap).max(now + Duration::millis(1))
    }

    /// When the last event that is in flight arrives.
    pub fn last_arrival(&self) -> Option<Time> {
        self.in_flight.back().map(|(arrival, _)| *arrival)
    }

    /// Whether the next event arrives at this time, or a hang ends then.
    pub fn is_due_at(&self, time: Time) -> bool {
        let next = self.in_flight.front();
        next.is_some_and(|(arrival, _)| *arrival == time)
            || self.hangs.iter().any(|hang| hang.until == time)
    }

    /// Holds back the events of `kind`, or of all kinds, for `duration`.
    pub fn hang(&mut self, runtime: &mut Runtime, kind: Option<Name>, duration: Duration) {
        let until = runtime.now() + duration;
        self.hangs.push(Hang { kind, until });
        runtime
            .timers
            .push_unkeyed(until, Timer::DeliverWatchEvents);
    }

    /// Ends every hang, and returns whether there was one.
    pub fn end_all_hangs(&mut self) -> bool {
        !std::mem::take(&mut self.hangs).is_empty()
    }

    /// Ends the hangs that are over by `until`. Held events go first in the delivery that follows.
    pub fn begin_delivery(&mut self, until: Time) {
        assert!(
            self.released.is_empty(),
            "a delivery takes every event before the next begins"
        );
        self.hangs.retain(|hang| hang.until > until);
        self.released.extend(self.held.drain(..));
    }

    /// Takes the next event that has arrived by `until`. If there is none, it sets the timer for the next delivery.
    pub(super) fn pop_arrived(
        &mut self,
        runtime: &mut Runtime,
        until: Time,
    ) -> Option<Arc<ObjectKey>> {
        while let Some(key) = self.pop_released_or_arrived(until) {
            if self.hangs_for(&key) {
                self.held.push(key);
                continue;
            }
            let was_pending = self.pending.remove(&key);
            assert!(was_pending, "an object has one watch event at a time");
            return Some(key);
        }
        if let Some((arrival, _)) = self.in_flight.front() {
            runtime
                .timers
                .push_unkeyed(*arrival, Timer::DeliverWatchEvents);
        }
        None
    }

    fn pop_released_or_arrived(&mut self, until: Time) -> Option<Arc<ObjectKey>> {
        self.released.pop_front().or_else(|| {
            let (_, key) = self.in_flight.pop_front_if(|(at, _)| *at <= until)?;
            Some(key)
        })
    }

    fn hangs_for(&self, key: &ObjectKey) -> bool {
        let covers = |hang: &Hang| hang.kind.as_ref().is_none_or(|kind| *kind == key.kind);
        self.hangs.iter().any(covers)
    }
}
