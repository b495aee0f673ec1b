//! Asking the processor early for memory that is about to be read. No result depends on it.
//!
//! Controllers take the clusters of a large fleet in random order, so none is in a cache when its turn comes.
//! But the queues say whose turn is near. An address is known only once the memory that holds it has arrived,
//! so a reader follows its pointers one at a time, as the turn comes nearer.

const CACHE_LINE: usize = 64;
/// An `Arc` keeps its counts just before its content.
const COUNTS: usize = 2 * size_of::<usize>();
/// No more than this is prefetched of one value, since only a part of a longer list is read.
const MAX_BYTES: usize = 2048;

/// Starts loading `value`, and does not wait for it.
#[inline]
pub fn prefetch<T: ?Sized>(value: &T) {
    let start = std::ptr::from_ref(value).cast::<u8>();
    let end = start.wrapping_add(size_of_val(value).min(MAX_BYTES));
    let mut line = start
        .wrapping_sub(COUNTS)
        .map_addr(|address| address & !(CACHE_LINE - 1));
    while line < end && size_of_val(value) > 0 {
        branches::prefetch_read_data::<_, 0>(line);
        line = line.wrapping_add(CACHE_LINE);
    }
}
