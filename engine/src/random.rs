//! Randomness without state. A draw is a function of what it is for, so no draw shifts another.

use serde::{Deserialize, Serialize};

use crate::{Digest, Span};

/// The number that fixes every race of a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Seed(pub u64);

/// What a draw decides.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs)]
pub enum Purpose {
    TieBreak,
    Delivery,
    Reconcile,
    EditPace,
    WorkerPhase,
    Backoff,
    RolloutOrder,
    KeyOrder,
    SetOrder,
    Script,
    Operation,
    Pod,
    Fault,
}

impl Default for Seed {
    fn default() -> Self {
        Self(1)
    }
}

impl Seed {
    /// The `counter`th draw for `purpose` about `entity`.
    pub fn draw(self, purpose: Purpose, entity: Digest, counter: u64) -> u64 {
        [purpose as u64, entity.0, counter]
            .into_iter()
            .fold(scramble(self.0), |state, word| scramble(state ^ word))
    }

    /// A draw from `low..=high`.
    pub fn between(self, purpose: Purpose, entity: Digest, counter: u64, (low, high): (Span, Span)) -> Span {
        let width = high.as_millis().saturating_sub(low.as_millis()).saturating_add(1);
        low + Span::millis(self.draw(purpose, entity, counter) % width)
    }
}

/// The SplitMix64 output function.
fn scramble(word: u64) -> u64 {
    let mut word = word.wrapping_add(0x9e37_79b9_7f4a_7c15);
    word = (word ^ (word >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ (word >> 31)
}
