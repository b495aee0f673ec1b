//! The queue of what the simulation does next: by time, and then in the order in which it was asked for.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use fleet_twin_model::Time;
use fleet_twin_model::event::ClusterId;
use fleet_twin_model::job::Job;

/// Why the simulation looks at a cluster again. A wake is never cancelled: one that is no longer due is ignored.
pub(crate) enum Wake {
    /// A job arrives.
    Job(Box<Job>),
    /// The Helm operation with this id has done its work, or times out.
    Helm(ClusterId, u32),
    /// A pod enters its next state.
    Pod {
        cluster: ClusterId,
        workload: u32,
        serial: u32,
    },
    /// The pods of this node, which is down, are evicted.
    Evict(ClusterId, u16),
}

impl Wake {
    pub fn cluster(&self) -> ClusterId {
        match self {
            Self::Job(job) => job.cluster,
            Self::Helm(cluster, _) | Self::Pod { cluster, .. } | Self::Evict(cluster, _) => {
                *cluster
            }
        }
    }
}

#[derive(Default)]
pub(crate) struct Queue {
    heap: BinaryHeap<Entry>,
    pushed: u64,
}

impl Queue {
    #[inline]
    pub fn push(&mut self, at: Time, wake: Wake) {
        self.pushed += 1;
        let sequence = self.pushed;
        self.heap.push(Entry { at, sequence, wake });
    }

    #[inline]
    pub fn peek(&self) -> Option<(Time, &Wake)> {
        self.heap.peek().map(|entry| (entry.at, &entry.wake))
    }

    /// Takes the earliest wake, if it is due by `now`.
    #[inline]
    pub fn pop(&mut self, now: Time) -> Option<(Time, Wake)> {
        if self.heap.peek()?.at > now {
            return None;
        }
        self.heap.pop().map(|entry| (entry.at, entry.wake))
    }

    /// Takes the earliest wake, whether or not it is due.
    #[inline]
    pub fn take_first(&mut self) -> Option<Wake> {
        self.heap.pop().map(|entry| entry.wake)
    }

    /// Drops the jobs that are on their way to a cluster.
    pub fn drop_jobs(&mut self) {
        self.heap
            .retain(|entry| !matches!(entry.wake, Wake::Job(_)));
    }
}

struct Entry {
    at: Time,
    sequence: u64,
    wake: Wake,
}

impl Entry {
    /// The time and then the sequence, as one number that compares without a branch.
    fn position(&self) -> u128 {
        u128::from(self.at.as_millis()) << 64 | u128::from(self.sequence)
    }
}

/// The earliest entry is the greatest, so that the heap yields it first.
impl Ord for Entry {
    fn cmp(&self, other: &Self) -> Ordering {
        other.position().cmp(&self.position())
    }
}

impl PartialOrd for Entry {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Entry {}

#[cfg(test)]
mod tests {
    use fleet_twin_model::Duration;

    use super::*;

    #[test]
    fn wakes_come_by_time_and_then_as_asked_for() {
        let second = |seconds| Time::ZERO + Duration::seconds(seconds);
        let mut queue = Queue::default();
        for (seconds, cluster) in [2, 1, 9, 2, 1, 2].into_iter().zip(0..) {
            queue.push(second(seconds), Wake::Helm(ClusterId(cluster), 0));
        }
        queue.drop_jobs();
        assert!(queue.pop(Time::ZERO).is_none());

        let due = std::iter::from_fn(|| queue.pop(second(2)));
        let clusters: Vec<u32> = due.map(|(_, wake)| wake.cluster().0).collect();
        assert_eq!(clusters, [1, 4, 0, 3, 5]);
        assert_eq!(queue.peek().map(|(at, _)| at), Some(second(9)));
        assert!(queue.take_first().is_some());
        assert!(queue.peek().is_none());
    }
}
