//! The bounds on what a text may cost to read.

use crate::Error;

/// The largest text that is read.
pub const MAX_BYTES: usize = 64 << 20;
pub(crate) const MAX_DEPTH: usize = 64;
pub(crate) const MAX_SEPARATORS: usize = 5_000_000;
pub(crate) const MAX_ALIASED_NODES: usize = 100_000;
/// Without aliases, no separator brings more values than this.
const NODES_PER_SEPARATOR: usize = 3;

/// The number of nodes that one text may expand to.
#[derive(Clone, Copy)]
pub(crate) struct NodeLimit {
    pub nodes: usize,
}

impl NodeLimit {
    /// Refuses a text that is too large before any of it is parsed.
    pub fn for_text(text: &str) -> Result<Self, Error> {
        if text.len() > MAX_BYTES {
            return Err(Error::limit(format!(
                "larger than the limit of {} MiB",
                MAX_BYTES >> 20
            )));
        }
        let separators = count_separators(text.as_bytes());
        if separators > MAX_SEPARATORS {
            return Err(Error::limit(format!(
                "more lines, keys and items than the limit of {MAX_SEPARATORS}"
            )));
        }
        Ok(Self {
            nodes: NODES_PER_SEPARATOR * separators + MAX_ALIASED_NODES,
        })
    }
}

/// Counts the characters that can start a new value. That bounds the number of values much more
/// quickly than parsing up to the limit would.
fn count_separators(text: &[u8]) -> usize {
    let punctuation: usize = b"\n,:[{"
        .iter()
        .map(|separator| memchr::memchr_iter(*separator, text).count())
        .sum();
    let dashes =
        memchr::memchr2_iter(b'-', b'?', text).filter(|offset| text.get(offset + 1) == Some(&b' '));
    punctuation + dashes.count()
}
