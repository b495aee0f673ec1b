//! The client-side limit on calls to the management cluster, which sets the pace of a large fleet.
//!
//! The add-on controller gives each kind a bucket of calls. The one that runs dry is that of
//! ClusterSummaries, whose status is written several times in every job. All writes on behalf of a job are
//! charged as it ends, and its worker stays busy until they are through.
//!
//! Mirrors `--kube-api-qps` and `--kube-api-burst` of addon-controller v1.14.

use std::num::NonZeroU16;

use fleet_twin_model::{Duration, Time};

/// Three writes create the summary, the job makes about seven, and each of three reconciles makes one.
const WRITES_PER_JOB: u64 = 13;
/// How many calls go through at once after a quiet time.
const BURST: u64 = 60;

/// A token bucket, counted in the time that its tokens take to come back.
pub(super) struct Throttle {
    time_per_job: Duration,
    time_per_burst: Duration,
    /// When the bucket will be full again.
    full_at: Time,
}

impl Throttle {
    pub fn new(calls_per_second: NonZeroU16) -> Self {
        let time_for =
            |calls: u64| Duration::millis(calls * 1000 / u64::from(calls_per_second.get()));
        Self {
            time_per_job: time_for(WRITES_PER_JOB),
            time_per_burst: time_for(BURST),
            full_at: Time::ZERO,
        }
    }

    /// Charges one job, and returns how long it has to wait.
    pub fn charge(&mut self, now: Time) -> Duration {
        self.full_at = self.full_at.max(now) + self.time_per_job;
        let debt = (self.full_at - now).as_millis();
        Duration::millis(debt.saturating_sub(self.time_per_burst.as_millis()))
    }
}
