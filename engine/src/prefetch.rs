//! Asking the processor early for memory that is about to be read. No result depends on it.
//!
//! Controllers take the clusters of a large fleet in random order, so none is in a cache when its turn comes.
//! But the queues say whose turn is near. An address is known only once the memory that holds it has arrived,
//! so a reader follows its pointers one at a time, as the turn comes nearer.

use crate::event::ClusterId;
use crate::state::{State, SummaryId};

const CACHE_LINE: usize = 64;
/// An `Arc` keeps its counts just before its content.
const COUNTS: usize = 2 * size_of::<usize>();
/// Of a longer list only a part is read.
const MOST_BYTES: usize = 2048;

/// The clusters of the jobs that wait at the head of the workers' queue.
#[derive(Debug, Clone, Copy)]
pub struct Upcoming {
    /// Of the first. It was `then` the time before, so its record has arrived.
    pub next: ClusterId,
    /// Of the second.
    pub then: ClusterId,
}

/// Starts loading `value`, and does not wait for it.
#[inline]
pub fn prefetch<T: ?Sized>(value: &T) {
    let start = std::ptr::from_ref(value).cast::<u8>();
    let end = start.wrapping_add(size_of_val(value).min(MOST_BYTES));
    let mut line = start.wrapping_sub(COUNTS).map_addr(|address| address & !(CACHE_LINE - 1));
    while line < end && size_of_val(value) > 0 {
        branches::prefetch_read_data::<_, 0>(line);
        line = line.wrapping_add(CACHE_LINE);
    }
}

impl State {
    /// Prefetches for a line of summaries. `ahead` gives the one that stands so many places from its head.
    #[inline]
    pub(crate) fn prefetch_summaries(&self, ahead: impl Fn(usize) -> Option<SummaryId>) -> Option<Upcoming> {
        self.summaries.prefetch_address(ahead(3)?);
        prefetch(self.summaries.get(ahead(2)?)?);
        let then = self.summaries.get(ahead(1)?)?.cluster;
        prefetch(&self.clusters[then]);
        let next = self.summaries.get(ahead(0)?)?.cluster;
        let slot = &self.clusters[next];
        slot.handle.name.prefetch();
        slot.cached.as_deref().map(prefetch);
        prefetch(slot.memory.claims.as_slice());
        Some(Upcoming { next, then })
    }
}
