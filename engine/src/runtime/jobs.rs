//! Jobs on their way to the backend, and a result on its way back to the future that waits for it.

use std::task::Poll;

use fleet_twin_model::job::{Job, JobResult};

/// Futures are resumed one at a time, and each takes its result at once. So there is at most one result.
#[derive(Default)]
pub(crate) struct Jobs {
    submitted: Vec<Job>,
    result: Option<JobResult>,
}

impl Jobs {
    pub(super) fn push(&mut self, job: Job) {
        self.submitted.push(job);
    }

    pub fn is_empty(&self) -> bool {
        self.submitted.is_empty()
    }

    /// Moves the submitted jobs to the end of `jobs`.
    pub fn drain_into(&mut self, jobs: &mut Vec<Job>) {
        jobs.append(&mut self.submitted);
    }

    /// Drops the jobs that the backend has not taken yet.
    pub fn clear(&mut self) {
        self.submitted.clear();
    }

    /// Leaves a result for the future that is polled next.
    pub fn put_result(&mut self, result: JobResult) {
        assert!(
            self.result.is_none(),
            "the future that was resumed last has taken its result"
        );
        self.result = Some(result);
    }

    /// The result for the future that is being polled, if it was resumed with one.
    pub fn poll_result(&mut self) -> Poll<JobResult> {
        self.result.take().map_or(Poll::Pending, Poll::Ready)
    }
}
