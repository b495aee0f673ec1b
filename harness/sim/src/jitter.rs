//! The random variation in how long things take in one cluster.

use fleet_twin_model::{Digest, DrawPurpose, Duration, RandomStream, Seed};

pub(crate) struct Jitter {
    stream: RandomStream,
    draws: u32,
}

impl Jitter {
    pub fn new(seed: Seed, cluster: Digest) -> Self {
        Self {
            stream: seed.random_stream(DrawPurpose::Operation, cluster),
            draws: 0,
        }
    }

    /// A duration within a quarter of `usual`, and of at least one millisecond.
    #[inline]
    pub fn vary(&mut self, usual: Duration) -> Duration {
        self.draws = self.draws.wrapping_add(1);
        let millis = usual.as_millis();
        let shortest = Duration::millis((millis - millis / 4).max(1));
        let longest = Duration::millis((millis + millis / 4).max(1));
        self.stream
            .between(u64::from(self.draws), (shortest, longest))
    }

    /// How many durations have been drawn.
    pub fn draws(&self) -> u32 {
        self.draws
    }
}
