//! When a failed job is tried again, and when it is parked instead.

use std::cmp::Reverse;

use fleet_twin_model::api::{DeploymentType, Feature};
use fleet_twin_model::{Duration, Purpose};

use crate::failure::Failure;
use crate::state::{State, SummaryId};
use crate::timers::POLL;
use crate::workers::{Mark, Parked, Retry};

/// A `maxConsecutiveFailures` above this is not played out attempt by attempt.
const MAX_COUNTED_FAILURES: u32 = 1000;

/// Whether a feature's retry is parked.
pub(super) enum Parking {
    No,
    Stays,
    /// It was, and there is news.
    Ended,
}

impl State {
    /// Remembers a failure. True if another attempt would only repeat it, so that none should be made.
    pub(super) fn park_if_idle(
        &mut self,
        id: SummaryId,
        feature: Feature,
        failure: &Failure,
        started: Mark,
    ) -> bool {
        let (cluster, period) = (self.summaries[id].cluster, self.poll_period(id));
        let now = self.mark(cluster);
        let summary = &mut self.summaries[id];
        let repeated = summary
            .work(feature)
            .retry
            .as_ref()
            .is_some_and(|retry| retry.failure == *failure);
        let limit = summary
            .spec
            .spec
            .max_consecutive_failures
            .filter(|limit| *limit <= MAX_COUNTED_FAILURES);
        let counts_down = limit.is_some()
            && summary.deleted.is_none()
            && matches!(failure, Failure::Retriable(_));
        let idle = repeated && now.news == started.news && !counts_down;
        summary.work_mut(feature).retry = Some(Box::new(Retry {
            failure: failure.clone(),
            parked: idle.then_some(Parked::WhileNewsIs(now.news)),
        }));
        if summary
            .spec
            .spec
            .refs(feature)
            .iter()
            .any(|entry| entry.deployment_type == DeploymentType::Local)
        {
            self.memory.news.local_retries.insert(cluster);
        }
        if idle && now.workload_writes != started.workload_writes {
            self.memory
                .news
                .background
                .push(Reverse((self.now + period, id, feature)));
            let profile = self.profile_name(id);
            self.note(format!(
                "{profile} retries for ever, and replaces pods on every attempt"
            ));
        }
        idle
    }

    pub(super) fn review_parking(&mut self, id: SummaryId, feature: Feature) -> Parking {
        let news = self.mark(self.summaries[id].cluster).news;
        match self.summaries[id].work_mut(feature).retry.as_deref_mut() {
            Some(retry) if retry.parked == Some(Parked::WhileNewsIs(news)) => Parking::Stays,
            Some(Retry {
                parked: parked @ Some(_),
                ..
            }) => {
                *parked = None;
                Parking::Ended
            }
            _ => Parking::No,
        }
    }

    /// Ten seconds, times a random 2 to 6 once a feature has failed more than once.
    pub(super) fn poll_period(&self, id: SummaryId) -> Duration {
        let summary = &self.summaries[id];
        let states = Feature::ALL
            .into_iter()
            .filter_map(|feature| summary.status.feature(feature));
        match states.map(|state| u64::from(state.failures)).max() {
            Some(failures @ 2..) => {
                POLL * (2 + self
                    .settings
                    .seed
                    .draw(Purpose::Backoff, summary.salt, failures)
                    % (failures.min(6) - 1))
            }
            _ => POLL,
        }
    }
}
