//! Reconciling a live summary: its gates, then each feature by its hash.
//!
//! Mirrors addon-controller v1.14, `controllers/clustersummary_deployer.go`.

use fleet_twin_model::api::{Feature, SyncMode};
use fleet_twin_model::event::FeatureStatus::{
    self, Failed, FailedNonRetriable, Provisioned, Provisioning,
};
use fleet_twin_model::event::{Stall, StallKind};
use fleet_twin_model::status_message::{CLUSTER_NOT_READY, TOO_MANY_ERRORS};
use fleet_twin_model::{Digest, Duration};

use super::retry::Parking;
use crate::failure::Failure;
use crate::render::Inputs;
use crate::state::{Next, State, SummaryId};
use crate::timers::POLL;
use crate::workers::Attempt;

const CHECK_RETRY: Duration = Duration::seconds(60);

/// What a feature needs of the next poll, from least to most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    Nothing,
    /// Only the result of the job that it has just asked for.
    Job,
    Poll,
    CheckRetry,
}

impl State {
    pub(super) fn deploy_pass(&mut self, id: SummaryId) -> Next {
        let summary = &self.summaries[id];
        let profile = summary.spec.clone();
        if !self.clusters[summary.cluster].is_ready() {
            self.fail_features(
                id,
                Failed,
                &Stall::new(StallKind::ClusterNotReady, CLUSTER_NOT_READY),
            );
            return Next::Done;
        }
        let done = |feature| {
            summary
                .status
                .feature(feature)
                .is_some_and(|state| state.status == Provisioned)
        };
        if (profile.spec.sync_mode == SyncMode::OneTime && profile.spec.features().all(done))
            || self.is_suspended(id)
        {
            return Next::Done;
        }
        if !self.passes(id, self.prerequisites_verdict(id)) {
            return Next::Poll(POLL);
        }
        let inputs = self.inputs(id);
        if !self.claim_charts(id, &inputs) {
            return Next::Poll(POLL);
        }
        if profile.spec.sync_mode != SyncMode::ContinuousWithDriftDetection {
            self.stop_tracking(id);
        }
        let mut need = Need::Nothing;
        for feature in Feature::ALL {
            if profile.spec.uses(feature) || self.summaries[id].status.feature(feature).is_some() {
                need = need.max(self.deploy_feature(id, feature, inputs.hash(feature)));
            }
        }
        match need {
            Need::Nothing => Next::Done,
            // Inputs that are not kept are rendered anew by every poll, and may then differ.
            Need::Job if self.summaries[id].memory.inputs.is_some() => {
                Next::Await(self.poll_period(id))
            }
            Need::Job | Need::Poll => Next::Poll(self.poll_period(id)),
            Need::CheckRetry => Next::Poll(CHECK_RETRY),
        }
    }

    fn fail_features(&mut self, id: SummaryId, failed: FeatureStatus, stall: &Stall) {
        let profile = self.summaries[id].spec.clone();
        self.update_status(id, |status| {
            profile.spec.features().for_each(|feature| {
                status.set(feature, failed, None).failure = Some(stall.clone())
            });
        });
    }

    /// Joins the queue of each release. False if the chart entries cannot be rendered, which stops all features.
    fn claim_charts(&mut self, id: SummaryId, inputs: &Inputs) -> bool {
        let mut stall = None;
        let charts = inputs.charts();
        match &charts {
            _ if self.summaries[id].spec.spec.is_dry_run() => {}
            Ok(charts) => charts
                .iter()
                .for_each(|chart| self.claim(id, &chart.release)),
            Err(Failure::NonRetriable(stall)) => self.fail_features(id, FailedNonRetriable, stall),
            Err(failure) => {
                if let Failure::Unknown(unknown) = failure {
                    self.doubt(id, None, unknown);
                }
                stall = Some(failure.stall());
            }
        }
        if stall != self.summaries[id].status.progress.silent_stall {
            self.update_status(id, |status| status.silent_stall = stall);
        }
        charts.is_ok() || self.summaries[id].spec.spec.is_dry_run()
    }

    fn deploy_feature(
        &mut self,
        id: SummaryId,
        feature: Feature,
        hash: Result<Digest, Stall>,
    ) -> Need {
        let hash = match hash {
            Ok(hash) => Some(hash),
            Err(stall) => {
                self.update_status(id, |status| {
                    status.set(feature, Failed, None).failure = Some(stall)
                });
                return Need::Poll;
            }
        };
        let Some(status) = self.summaries[id]
            .status
            .feature(feature)
            .filter(|s| s.hash == hash)
            .map(|s| s.status)
        else {
            self.summaries[id].work_mut(feature).retry = None;
            self.update_status(id, |status| {
                status.set(feature, Provisioning, hash).failures = 0
            });
            self.queue_job(id, feature);
            return Need::Job;
        };
        if matches!(status, Provisioned | FailedNonRetriable) {
            return Need::Nothing;
        }
        if let Some(attempt) = self.summaries[id].work_mut(feature).result.take() {
            self.wrote = true;
            return self.conclude(id, feature, hash, *attempt);
        }
        let work = self.summaries[id].work(feature);
        let (busy, checking) = (
            work.is_busy(),
            work.retry
                .as_ref()
                .is_some_and(|r| matches!(r.failure, Failure::Check(_))),
        );
        match self.review_parking(id, feature) {
            Parking::Stays => {
                return if checking {
                    Need::CheckRetry
                } else {
                    Need::Poll
                };
            }
            // Had it not been parked, the job would have been queued again without a change of status.
            Parking::Ended if !checking => {}
            _ if status == Provisioning => {}
            _ => self.update_status(id, |status| _ = status.set(feature, Provisioning, hash)),
        }
        if !busy {
            self.queue_job(id, feature);
        }
        Need::Poll
    }

    /// Acts on the result of a deploy job.
    fn conclude(
        &mut self,
        id: SummaryId,
        feature: Feature,
        hash: Option<Digest>,
        attempt: Attempt,
    ) -> Need {
        let now = self.now;
        let Err(failure) = attempt.outcome else {
            self.summaries[id].work_mut(feature).retry = None;
            self.update_status(id, |status| status.succeed(feature, Provisioned, hash, now));
            return Need::Nothing;
        };
        let summary = &self.summaries[id];
        let failures = summary
            .status
            .feature(feature)
            .map_or(0, |state| state.failures)
            .saturating_add(1);
        let limit = summary.spec.spec.max_consecutive_failures;
        let fail = |state: &mut State, status, stall: Stall, weight| {
            state.update_status(id, |progress| {
                progress.set(feature, status, hash).fail(stall, weight, now)
            });
        };
        match &failure {
            Failure::NonRetriable(_)
                if feature == Feature::Helm && self.conflicts_are_resolved(id) =>
            {
                fail(self, Provisioning, failure.stall(), 1);
                return Need::Poll;
            }
            Failure::NonRetriable(_) => {
                fail(self, FailedNonRetriable, failure.stall(), 2);
                return Need::Nothing;
            }
            Failure::Retriable(_) if limit.is_some_and(|limit| failures >= limit) => {
                fail(
                    self,
                    FailedNonRetriable,
                    Stall::new(StallKind::TooManyFailures, TOO_MANY_ERRORS),
                    2,
                );
                return Need::Nothing;
            }
            Failure::Check(_) => {
                fail(self, Failed, failure.stall(), 2);
                self.park_if_idle(id, feature, &failure, attempt.started);
                return Need::CheckRetry;
            }
            Failure::Unknown(unknown) => self.doubt(id, Some(feature), unknown),
            Failure::DryRun if feature != Feature::Helm => {}
            Failure::DryRun => fail(self, Failed, failure.stall(), 0),
            Failure::Retriable(_) | Failure::AwaitingClaims => {
                fail(self, Failed, failure.stall(), 1)
            }
        }
        if !self.park_if_idle(id, feature, &failure, attempt.started) {
            self.queue_job(id, feature);
        }
        Need::Poll
    }

    /// Whether the summary has come to own every release that it lost in its last job.
    fn conflicts_are_resolved(&self, id: SummaryId) -> bool {
        let summary = &self.summaries[id];
        let mut lost = summary
            .status
            .releases
            .iter()
            .filter(|entry| entry.conflict.is_some())
            .peekable();
        lost.peek().is_some()
            && lost.all(|entry| self.owner(summary.cluster, &entry.release) == Some(id))
    }
}
