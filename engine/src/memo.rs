//! A cache for the results of pure functions.

use std::collections::BTreeMap;

use fleet_twin_model::Digest;

/// Results by the digest of their inputs. The digest covers every input, so no entry goes stale.
pub(crate) struct Memo<T>(BTreeMap<Digest, T>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Clone> Memo<T> {
    pub fn get_or_compute(&mut self, inputs: Digest, compute: impl FnOnce() -> T) -> T {
        self.0.entry(inputs).or_insert_with(compute).clone()
    }

    pub fn get(&self, inputs: Digest) -> Option<T> {
        self.0.get(&inputs).cloned()
    }

    pub fn insert(&mut self, inputs: Digest, result: T) {
        self.0.insert(inputs, result);
    }
}
