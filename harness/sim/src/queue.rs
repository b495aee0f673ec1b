//! What the simulation does next: by time, and then in the order in which it was asked for.
//!
//! Nearly everything is due within seconds. That goes on a wheel with a slot for each millisecond, where
//! adding and taking cost the same however much is queued.

use std::collections::BTreeMap;

use fleet_twin_model::event::ClusterId;
use fleet_twin_model::job::Job;
use fleet_twin_model::{Duration, Time};

const SLOTS: usize = 1 << 14;
const WORD: usize = u64::BITS as usize;

/// Why the simulation looks at a cluster again.
pub(crate) enum Wake {
    /// A job arrives.
    Job(Box<Job>),
    /// A Helm operation's next phase, or its timeout.
    Helm(ClusterId, u32),
    Pod {
        cluster: ClusterId,
        workload: u32,
        serial: u32,
    },
    /// The pods of a node that is down are given up.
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
    /// Nothing is due before this. The wheel holds one turn from here on.
    floor: Time,
    wheel: Wheel,
    /// What was beyond the wheel when it was asked for, and so goes before the wheel's wakes of its time.
    far: BTreeMap<(Time, u64), Wake>,
    /// The first time in `far`.
    first_far: Option<Time>,
    pushed_far: u64,
}

impl Queue {
    #[inline]
    pub fn push(&mut self, at: Time, wake: Wake) {
        if at - self.floor < Duration::millis(SLOTS as u64) {
            return self.wheel.push(at, wake);
        }
        self.pushed_far += 1;
        self.far.insert((at, self.pushed_far), wake);
        self.first_far = Time::earlier(self.first_far, Some(at));
    }

    #[inline]
    pub fn peek(&self) -> Option<(Time, &Wake)> {
        if self.is_far_first() {
            return self
                .far
                .first_key_value()
                .map(|((at, _), wake)| (*at, wake));
        }
        self.wheel.peek()
    }

    /// The earliest, if it is due by `now`. Nothing may be pushed for a time before `now` afterwards.
    #[inline]
    pub fn pop(&mut self, now: Time) -> Option<(Time, Wake)> {
        let due = Time::earlier(self.first_far, self.wheel.first).filter(|first| *first <= now);
        self.floor = due.unwrap_or(now);
        Some((due?, self.take_first()?))
    }

    /// Takes the earliest out, due or not.
    #[inline]
    pub fn take_first(&mut self) -> Option<Wake> {
        if !self.is_far_first() {
            return self.wheel.pop();
        }
        let (_, wake) = self.far.pop_first()?;
        self.first_far = self.far.first_key_value().map(|((at, _), _)| *at);
        Some(wake)
    }

    /// Drops the jobs that are on their way to a cluster.
    pub fn drop_jobs(&mut self) {
        let all: Vec<_> =
            std::iter::from_fn(|| Some((self.peek()?.0, self.take_first()?))).collect();
        for (at, wake) in all
            .into_iter()
            .filter(|(_, wake)| !matches!(wake, Wake::Job(_)))
        {
            self.push(at, wake);
        }
    }

    #[inline]
    fn is_far_first(&self) -> bool {
        self.first_far
            .is_some_and(|far| self.wheel.first.is_none_or(|near| far <= near))
    }
}

/// Wakes that lie less than one turn apart. Those of a slot form a ring, of which the slot knows the last.
struct Wheel {
    first: Option<Time>,
    last: Box<[u32; SLOTS]>,
    /// A bit for each slot that holds anything.
    filled: Box<[u64; SLOTS / WORD]>,
    links: Vec<Link>,
    unused: Vec<u32>,
}

struct Link {
    wake: Option<Wake>,
    next: u32,
}

impl Default for Wheel {
    fn default() -> Self {
        let (last, filled) = (Box::new([0; SLOTS]), Box::new([0; SLOTS / WORD]));
        Self {
            first: None,
            last,
            filled,
            links: Vec::new(),
            unused: Vec::new(),
        }
    }
}

fn slot_of(time: Time) -> usize {
    (time.as_millis() % SLOTS as u64) as usize
}

impl Wheel {
    #[inline]
    fn push(&mut self, at: Time, wake: Wake) {
        let new = self.unused.pop().unwrap_or_else(|| {
            self.links.push(Link {
                wake: None,
                next: 0,
            });
            self.links.len() as u32 - 1
        });
        let slot = slot_of(at);
        let (word, bit) = (&mut self.filled[slot / WORD], 1 << (slot % WORD));
        let next = match *word & bit {
            0 => new,
            _ => std::mem::replace(&mut self.links[self.last[slot] as usize].next, new),
        };
        self.links[new as usize] = Link {
            wake: Some(wake),
            next,
        };
        (*word, self.last[slot]) = (*word | bit, new);
        self.first = Time::earlier(self.first, Some(at));
    }

    #[inline]
    fn peek(&self) -> Option<(Time, &Wake)> {
        let last = self.last[slot_of(self.first?)];
        self.first.zip(
            self.links[self.links[last as usize].next as usize]
                .wake
                .as_ref(),
        )
    }

    #[inline]
    fn pop(&mut self) -> Option<Wake> {
        let at = self.first?;
        let (slot, last) = (slot_of(at), self.last[slot_of(at)]);
        let head = self.links[last as usize].next;
        self.unused.push(head);
        if head == last {
            self.filled[slot / WORD] &= !(1 << (slot % WORD));
            self.first = (self.unused.len() < self.links.len()).then(|| at + self.gap_after(slot));
        } else {
            self.links[last as usize].next = self.links[head as usize].next;
        }
        self.links[head as usize].wake.take()
    }

    /// From an empty slot to the next that is not. There must be one.
    #[inline]
    fn gap_after(&self, slot: usize) -> Duration {
        let mut gap = 0;
        loop {
            let place = (slot + gap) % SLOTS;
            match self.filled[place / WORD] >> (place % WORD) {
                0 => gap += WORD - place % WORD,
                rest => return Duration::millis(gap as u64 + u64::from(rest.trailing_zeros())),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use fleet_twin_model::{Digest, Purpose, Seed};
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::crowded(1, 5)]
    #[case::around_one_turn(SLOTS as u64 - 3, SLOTS as u64 + 3)]
    #[case::near_and_far(1, 3 * SLOTS as u64)]
    fn wakes_come_by_time_and_then_as_asked_for(#[case] least: u64, #[case] most: u64) {
        let (mut queue, mut model, mut now) = (Queue::default(), BTreeMap::new(), Time::ZERO);
        let draw = |number: u32, low, high| {
            Seed(1).between(
                Purpose::Pod,
                Digest(high),
                number.into(),
                (Duration::millis(low), Duration::millis(high)),
            )
        };
        let number_of = |wake: Wake| wake.cluster().0;
        for number in 0..20_000 {
            let at = now + draw(number, least, most);
            queue.push(at, Wake::Helm(ClusterId(number), 0));
            model.insert((at, number), ());
            match number % 7 {
                0 => assert_eq!(
                    queue.take_first().map(number_of),
                    model.pop_first().map(|((_, it), ())| it)
                ),
                1 if number % 1000 == 1 => queue.drop_jobs(),
                2 => now = now + draw(number, 0, most / 4),
                _ => {}
            }
            let due: Vec<_> = model
                .extract_if(..=(now, u32::MAX), |_, ()| true)
                .map(|(it, ())| it)
                .collect();
            let popped =
                std::iter::from_fn(|| queue.pop(now)).map(|(at, wake)| (at, number_of(wake)));
            assert_eq!(popped.collect::<Vec<_>>(), due);
            assert_eq!(
                queue.peek().map(|(at, wake)| (at, wake.cluster().0)),
                model.keys().next().copied()
            );
        }
    }
}
