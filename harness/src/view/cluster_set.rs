//! A set of clusters, at one bit each.

use fleet_twin_engine::event::ClusterId;

#[derive(Debug, Clone, Default)]
pub(crate) struct ClusterSet {
    words: Vec<u64>,
    len: usize,
}

impl ClusterSet {
    pub fn insert(&mut self, id: ClusterId) {
        if !self.contains(id) {
            self.words.resize(self.words.len().max(id.index() / 64 + 1), 0);
            self.words[id.index() / 64] |= 1 << (id.index() % 64);
            self.len += 1;
        }
    }

    pub fn contains(&self, id: ClusterId) -> bool {
        self.words.get(id.index() / 64).is_some_and(|word| word >> (id.index() % 64) & 1 == 1)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// In the order of the ids.
    pub fn iter(&self) -> impl Iterator<Item = ClusterId> {
        let bits = |(&word, base): (&u64, u32)| {
            (0..64).filter(move |bit| word >> bit & 1 == 1).map(move |bit| ClusterId(base * 64 + bit))
        };
        self.words.iter().zip(0..).filter(|(word, _)| **word != 0).flat_map(bits)
    }
}
