//! Asks the processor early for the memory of the summaries that are next in a queue.

use fleet_twin_model::job::Upcoming;
use fleet_twin_model::prefetch::prefetch;

use super::claims::ReleaseClaims;
use super::{Summaries, SummaryId};
use crate::runtime::Runtime;

/// `ahead` gives the summary that stands so many places from the head of the queue.
#[inline]
pub(super) fn summaries(
    runtime: &Runtime,
    summaries: &Summaries,
    claims: &ReleaseClaims,
    ahead: impl Fn(usize) -> Option<SummaryId>,
) -> Option<Upcoming> {
    summaries.prefetch_address(ahead(3)?);
    prefetch(summaries.get(ahead(2)?)?);
    let then = summaries.get(ahead(1)?)?.cluster;
    prefetch(&runtime.clusters[then]);
    let next = summaries.get(ahead(0)?)?.cluster;
    let cluster = &runtime.clusters[next];
    cluster.reference.name.prefetch();
    if let Some(object) = &cluster.cached {
        prefetch(&**object);
    }
    claims.prefetch(next);
    Some(Upcoming { next, then })
}
