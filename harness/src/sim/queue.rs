//! What the simulation does next: by time, and then in the order in which it was asked for.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use fleet_twin_engine::Time;
use fleet_twin_engine::event::ClusterId;
use fleet_twin_engine::job::Job;

/// Why the simulation looks at a cluster again.
pub(super) enum Wake {
    /// A job arrives.
    Call(Box<Job>),
    /// A Helm operation's next phase, or its timeout.
    Helm(ClusterId, u32),
    Pod {
        cluster: ClusterId,
        workload: u32,
        pod: u32,
    },
    /// The pods of a node that is down are given up.
    Evict(ClusterId, u16),
}

#[derive(Default)]
pub(super) struct Queue {
    heap: BinaryHeap<Entry>,
    pushed: u64,
}

struct Entry {
    at: Time,
    sequence: u64,
    wake: Wake,
}

impl Wake {
    pub fn cluster(&self) -> ClusterId {
        match self {
            Self::Call(job) => job.cluster,
            Self::Helm(cluster, _) | Self::Pod { cluster, .. } | Self::Evict(cluster, _) => *cluster,
        }
    }
}

impl Queue {
    #[inline]
    pub fn push(&mut self, at: Time, wake: Wake) {
        self.pushed += 1;
        self.heap.push(Entry { at, sequence: self.pushed, wake });
    }

    pub fn peek(&self) -> Option<(Time, &Wake)> {
        self.heap.peek().map(|entry| (entry.at, &entry.wake))
    }

    /// The earliest, if it is due by `now`.
    #[inline]
    pub fn pop(&mut self, now: Time) -> Option<(Time, Wake)> {
        self.heap.peek().filter(|entry| entry.at <= now)?;
        self.heap.pop().map(|entry| (entry.at, entry.wake))
    }

    /// Drops the jobs that are on their way to a cluster.
    pub fn drop_calls(&mut self) {
        self.heap.retain(|entry| !matches!(entry.wake, Wake::Call(_)));
    }
}

impl Entry {
    /// One number, so that the heap compares without a branch. The earliest is the greatest.
    fn rank(&self) -> u128 {
        !(u128::from(self.at.as_millis()) << 64 | u128::from(self.sequence))
    }
}

impl Ord for Entry {
    fn cmp(&self, other: &Self) -> Ordering {
        self.rank().cmp(&other.rank())
    }
}

impl PartialOrd for Entry {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.sequence == other.sequence
    }
}

impl Eq for Entry {}
