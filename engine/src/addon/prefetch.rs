//! Asks the processor early for the memory of the summaries that are next in a queue.

use fleet_twin_model::job::NextJobs;
use fleet_twin_model::prefetch::prefetch;

use super::claims::ReleaseClaims;
use super::retries::RetryTracker;
use super::{Summaries, SummaryId};
use crate::runtime::Runtime;

/// `ahead` gives the summary that stands so many places from the head of the queue. An address is known
/// only once the memory that holds it has arrived, so one more pointer is followed at each place.
#[inline]
pub(super) fn summaries(
    runtime: &Runtime,
    summaries: &Summaries,
    claims: &ReleaseClaims,
    retries: &RetryTracker,
    ahead: impl Fn(usize) -> Option<SummaryId>,
) -> Option<NextJobs> {
    summaries.prefetch_address(ahead(3)?);
    prefetch(summaries.get(ahead(2)?)?);
    let then = summaries.get(ahead(1)?)?.cluster;
    prefetch(&runtime.clusters[then]);
    summaries.prefetch_row(then);
    claims.prefetch_row(then);
    retries.prefetch_row(then);
    let next = summaries.get(ahead(0)?)?.cluster;
    let cluster = &runtime.clusters[next];
    cluster.reference.name.prefetch();
    if let Some(object) = &cluster.cached {
        prefetch(&**object);
    }
    claims.prefetch_queues(next);
    Some(NextJobs { next, then })
}
