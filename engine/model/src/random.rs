//! Randomness without state. A draw is a function of what it is for, so no draw shifts another.

use serde::{Deserialize, Serialize};

use crate::{Digest, Duration};

/// The number that fixes every race of a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Seed(pub u64);

/// The decision that a random draw is for. A new variant goes last, since its position is part of every draw.
#[derive(Debug, Clone, Copy)]
pub enum DrawPurpose {
    TieBreak,
    Delivery,
    Reconcile,
    EditBatching,
    WorkerPhase,
    Backoff,
    RolloutOrder,
    KeyOrder,
    SetOrder,
    Script,
    Operation,
    Pod,
    Fault,
    EditOrder,
}

impl Default for Seed {
    fn default() -> Self {
        Self(1)
    }
}

impl Seed {
    /// The `counter`th draw for `purpose` about `entity`.
    #[inline]
    pub fn draw(self, purpose: DrawPurpose, entity: Digest, counter: u64) -> u64 {
        self.random_stream(purpose, entity).draw(counter)
    }

    /// The `counter`th draw as a duration within `range`, both ends included.
    #[inline]
    pub fn between(
        self,
        purpose: DrawPurpose,
        entity: Digest,
        counter: u64,
        range: (Duration, Duration),
    ) -> Duration {
        self.random_stream(purpose, entity).between(counter, range)
    }

    /// All the draws for `purpose` about `entity`.
    #[inline]
    pub fn random_stream(self, purpose: DrawPurpose, entity: Digest) -> RandomStream {
        let state = split_mix(self.0);
        let state = split_mix(state ^ purpose as u64);
        RandomStream(split_mix(state ^ entity.0))
    }
}

/// The SplitMix64 output function.
#[inline]
pub(crate) fn split_mix(word: u64) -> u64 {
    let mut word = word.wrapping_add(0x9e37_79b9_7f4a_7c15);
    word = (word ^ (word >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ (word >> 31)
}

/// The draws of one seed, for one purpose, about one entity.
#[derive(Debug, Clone, Copy)]
pub struct RandomStream(u64);

impl RandomStream {
    #[inline]
    fn draw(self, counter: u64) -> u64 {
        split_mix(self.0 ^ counter)
    }

    /// The `counter`th draw, from `low..=high`.
    #[inline]
    pub fn between(self, counter: u64, (low, high): (Duration, Duration)) -> Duration {
        let width = high
            .as_millis()
            .saturating_sub(low.as_millis())
            .saturating_add(1);
        low + Duration::millis(self.draw(counter) % width)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Users replay a failure by its seed, also with a program that another compiler has built.
    #[test]
    fn a_draw_is_the_same_in_every_build() {
        let entity = Digest::of(&("default/edge-1", vec![Some(7_u32)]));
        assert_eq!(
            Seed(1).draw(DrawPurpose::Fault, entity, 2),
            13_940_657_825_235_382_959
        );
    }
}
