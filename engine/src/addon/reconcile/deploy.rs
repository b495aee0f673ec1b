//! Reconciles a live summary: first what it waits for, then each feature by its hash.
//!
//! Mirrors addon-controller v1.14, `controllers/clustersummary_deployer.go`.

use fleet_twin_model::api::{Feature, SyncMode};
use fleet_twin_model::event::FeatureStatus::{
    self, Failed, FailedNonRetriable, Provisioned, Provisioning,
};
use fleet_twin_model::event::{Stall, StallKind};
use fleet_twin_model::status_message::{CLUSTER_NOT_READY, TOO_MANY_ERRORS};
use fleet_twin_model::{Digest, Duration};

use super::SummaryReconciler;
use crate::addon::summary::{Attempt, Parking};
use crate::failure::Failure;
use crate::render::Inputs;
use crate::runtime::{POLL_INTERVAL, Requeue};

const CHECK_RETRY_INTERVAL: Duration = Duration::seconds(60);

/// Why a feature needs another poll. Of a summary's features, the greatest decides.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum NextPoll {
    NotNeeded,
    /// It only waits for the job that it has just asked for.
    ForJobResult,
    Regular,
    AfterFailedCheck,
}

impl SummaryReconciler<'_> {
    pub(super) fn deploy(&mut self) -> Requeue {
        if !self.cluster().is_ready() {
            let stall = Stall::new(StallKind::ClusterNotReady, CLUSTER_NOT_READY);
            self.fail_all_features(Failed, &stall);
            return Requeue::No;
        }
        if self.is_one_time_and_done() || self.update_suspension() {
            return Requeue::No;
        }
        if !self.update_dependencies(self.deploy_dependencies()) {
            return Requeue::After(POLL_INTERVAL);
        }
        let inputs = self.inputs.get(
            self.runtime,
            self.cache,
            self.render_cache,
            self.summaries,
            self.id,
        );
        if !self.claim_charts(&inputs) {
            return Requeue::After(POLL_INTERVAL);
        }
        if self.summary().spec.spec.sync_mode != SyncMode::ContinuousWithDriftDetection {
            self.drift
                .stop_tracking(self.runtime, self.summaries, self.id);
        }
        let mut next_poll = NextPoll::NotNeeded;
        for feature in Feature::ALL {
            let summary = self.summary();
            if summary.spec.spec.uses(feature) || summary.status.feature(feature).is_some() {
                next_poll = next_poll.max(self.deploy_feature(feature, &inputs));
            }
        }
        let period = || self.summary().poll_period(self.runtime.settings().seed);
        match next_poll {
            NextPoll::NotNeeded => Requeue::No,
            // Volatile inputs are rendered anew by every poll, and may then differ.
            NextPoll::ForJobResult if !inputs.is_volatile() => Requeue::OnChange(period()),
            NextPoll::ForJobResult | NextPoll::Regular => Requeue::After(period()),
            NextPoll::AfterFailedCheck => Requeue::After(CHECK_RETRY_INTERVAL),
        }
    }

    fn is_one_time_and_done(&self) -> bool {
        let summary = self.summary();
        let spec = &summary.spec.spec;
        spec.sync_mode == SyncMode::OneTime
            && spec
                .features()
                .all(|feature| summary.status.of(feature) == Some(Provisioned))
    }

    fn fail_all_features(&mut self, status: FeatureStatus, stall: &Stall) {
        let profile = self.summary().spec.clone();
        self.update_progress(|progress| {
            for feature in profile.spec.features() {
                progress.set(feature, status, None).failure = Some(stall.clone());
            }
        });
    }

    /// Joins the queue of each release. Returns false if the chart entries cannot be rendered, which
    /// stops all features.
    fn claim_charts(&mut self, inputs: &Inputs) -> bool {
        if self.summary().spec.spec.is_dry_run() {
            self.set_silent_stall(None);
            return true;
        }
        match inputs.charts() {
            Ok(charts) => {
                for chart in charts {
                    self.claimant().claim(&chart.release);
                }
                self.set_silent_stall(None);
                return true;
            }
            Err(Failure::NonRetriable(stall)) => {
                self.fail_all_features(FailedNonRetriable, &stall);
                self.set_silent_stall(None);
            }
            Err(failure) => {
                if let Failure::Unknown(unknown) = &failure {
                    self.report_unknown(None, unknown);
                }
                self.set_silent_stall(Some(failure.stall()));
            }
        }
        false
    }

    fn deploy_feature(&mut self, feature: Feature, inputs: &Inputs) -> NextPoll {
        let hash = match inputs.hash(feature) {
            Ok(hash) => hash,
            Err(stall) => {
                self.update_progress(|progress| {
                    progress.set(feature, Failed, None).failure = Some(stall);
                });
                return NextPoll::Regular;
            }
        };
        let status = match self.summary().status.feature(feature) {
            Some(entry) if entry.hash == Some(hash) => entry.status,
            _ => return self.deploy_new_hash(feature, hash),
        };
        if matches!(status, Provisioned | FailedNonRetriable) {
            return NextPoll::NotNeeded;
        }
        match self.take_result(feature) {
            Some(attempt) => self.on_deploy_result(feature, hash, attempt),
            None => self.continue_deploying(feature, hash, status),
        }
    }

    fn deploy_new_hash(&mut self, feature: Feature, hash: Digest) -> NextPoll {
        self.work_mut(feature).forget_failure();
        self.update_progress(|progress| {
            progress
                .set(feature, Provisioning, Some(hash))
                .consecutive_failures = 0;
        });
        self.request_job(feature);
        NextPoll::ForJobResult
    }

    /// No job has ended since the last poll. Asks for one, unless one is under way or the retry stays parked.
    fn continue_deploying(
        &mut self,
        feature: Feature,
        hash: Digest,
        status: FeatureStatus,
    ) -> NextPoll {
        let last_failure = self.summary().work(feature).last_failure();
        let has_failed_check = matches!(last_failure, Some(Failure::Check(_)));
        let shows_new_attempt = match self.review_parking(feature) {
            Parking::StaysParked if has_failed_check => return NextPoll::AfterFailedCheck,
            Parking::StaysParked => return NextPoll::Regular,
            // Had it not been parked, a job that failed otherwise than in a check would have been
            // queued again at once, without a change of status.
            Parking::Unparked => has_failed_check,
            Parking::NotParked => true,
        };
        if shows_new_attempt && status != Provisioning {
            self.update_progress(|progress| {
                progress.set(feature, Provisioning, Some(hash));
            });
        }
        if !self.summary().work(feature).is_busy() {
            self.request_job(feature);
        }
        NextPoll::Regular
    }

    fn on_deploy_result(&mut self, feature: Feature, hash: Digest, attempt: Attempt) -> NextPoll {
        let now = self.runtime.now();
        let Err(failure) = attempt.outcome else {
            self.work_mut(feature).forget_failure();
            self.update_progress(|progress| {
                progress.succeed(feature, Provisioned, Some(hash), now)
            });
            return NextPoll::NotNeeded;
        };
        // `count` is what Sveltos adds to `consecutiveFailures`.
        let fail = |this: &mut Self, status, stall, count| {
            this.update_progress(|progress| {
                progress
                    .set(feature, status, Some(hash))
                    .fail(stall, count, now);
            });
        };
        match &failure {
            Failure::NonRetriable(_)
                if feature == Feature::Helm && self.has_won_lost_releases() =>
            {
                fail(self, Provisioning, failure.stall(), 1);
                return NextPoll::Regular;
            }
            Failure::NonRetriable(_) => {
                fail(self, FailedNonRetriable, failure.stall(), 2);
                return NextPoll::NotNeeded;
            }
            Failure::Retriable(_) if self.next_failure_reaches_limit(feature) => {
                let stall = Stall::new(StallKind::TooManyFailures, TOO_MANY_ERRORS);
                fail(self, FailedNonRetriable, stall, 2);
                return NextPoll::NotNeeded;
            }
            Failure::Check(_) => {
                fail(self, Failed, failure.stall(), 2);
                self.record_failure(feature, &failure, attempt.started);
                return NextPoll::AfterFailedCheck;
            }
            Failure::Unknown(unknown) => self.report_unknown(Some(feature), unknown),
            Failure::DryRun if feature != Feature::Helm => {}
            Failure::DryRun => fail(self, Failed, failure.stall(), 0),
            Failure::Retriable(_) | Failure::AwaitingClaims => {
                fail(self, Failed, failure.stall(), 1)
            }
        }
        let is_parked = self.record_failure(feature, &failure, attempt.started);
        if !is_parked {
            self.request_job(feature);
        }
        NextPoll::Regular
    }

    fn next_failure_reaches_limit(&self, feature: Feature) -> bool {
        let summary = self.summary();
        let failures = summary.status.consecutive_failures(feature);
        let limit = summary.spec.spec.max_consecutive_failures;
        limit.is_some_and(|limit| failures.saturating_add(1) >= limit)
    }

    /// Whether the summary lost releases in its last job, and has since come to own them all.
    fn has_won_lost_releases(&self) -> bool {
        let summary = self.summary();
        let releases = summary.status.releases.iter();
        let mut lost = releases.filter(|entry| entry.conflict.is_some()).peekable();
        lost.peek().is_some()
            && lost.all(|entry| self.claims.owner(summary.cluster, &entry.release) == Some(self.id))
    }
}
