//! Reconciles a summary that is marked for deletion: first what it waits for, then all three
//! features, whether or not it used them.

use fleet_twin_model::api::Feature;
use fleet_twin_model::event::FeatureStatus::{Failed, Removed, Removing};
use fleet_twin_model::event::{Stall, StallKind};
use fleet_twin_model::status_message::TEARDOWN_AWAITS_CLUSTER;

use super::SummaryReconciler;
use crate::addon::summary::{Attempt, Parking};
use crate::failure::Failure;
use crate::runtime::{POLL_INTERVAL, Requeue};

const TEARDOWN_ORDER: [Feature; 3] = [Feature::Resources, Feature::Kustomize, Feature::Helm];

impl SummaryReconciler<'_> {
    pub(super) fn tear_down(&mut self) -> Requeue {
        if self.cluster().is_ready() {
            if self.update_suspension() {
                return Requeue::No;
            }
            if !self.update_dependencies(self.teardown_dependencies()) || !self.remove_features() {
                return Requeue::After(POLL_INTERVAL);
            }
        } else if !self.cluster().is_gone() {
            let stall = Stall::new(StallKind::ClusterNotReady, TEARDOWN_AWAITS_CLUSTER);
            self.set_silent_stall(Some(stall));
            return Requeue::After(POLL_INTERVAL);
        }
        self.remove_summary();
        Requeue::No
    }

    /// Returns true once every feature is removed.
    fn remove_features(&mut self) -> bool {
        let mut are_all_removed = true;
        for feature in TEARDOWN_ORDER {
            are_all_removed &= self.remove_feature(feature);
        }
        if !are_all_removed {
            let stall = match self.summary().work(Feature::Helm).last_failure() {
                Some(failure @ Failure::AwaitingClaims) => Some(failure.stall()),
                _ => None,
            };
            self.set_silent_stall(stall);
        }
        are_all_removed
    }

    /// Returns true once the feature is removed.
    fn remove_feature(&mut self, feature: Feature) -> bool {
        let work = self.work_mut(feature);
        work.turn_to_teardown();
        if work.is_deploying() {
            return false;
        }
        if self.summary().status.of(feature) == Some(Removed) {
            return true;
        }
        if let Some(attempt) = self.take_result(feature) {
            return self.on_teardown_result(feature, attempt);
        }
        if self.review_parking(feature) != Parking::StaysParked {
            self.update_progress(|progress| {
                progress.set(feature, Removing, None);
            });
            if !self.summary().work(feature).is_busy() {
                self.request_job(feature);
            }
        }
        false
    }

    /// Returns whether the job has removed the feature.
    fn on_teardown_result(&mut self, feature: Feature, attempt: Attempt) -> bool {
        let now = self.runtime.now();
        let Err(failure) = attempt.outcome else {
            self.work_mut(feature).forget_failure();
            self.update_progress(|progress| progress.succeed(feature, Removed, None, now));
            return true;
        };
        let is_parked = self.record_failure(feature, &failure, attempt.started);
        match failure {
            Failure::Retriable(stall) | Failure::Check(stall) => {
                self.update_progress(|progress| {
                    progress.set(feature, Failed, None).fail(stall, 1, now)
                });
                if !is_parked {
                    self.request_job(feature);
                }
            }
            Failure::NonRetriable(stall) => self.update_progress(|progress| {
                progress.set(feature, Removing, None).failure = Some(stall);
            }),
            Failure::Unknown(unknown) => self.report_unknown(Some(feature), &unknown),
            Failure::AwaitingClaims | Failure::DryRun => {}
        }
        false
    }

    /// Takes the summary out of every component that knows it, and then removes it.
    fn remove_summary(&mut self) {
        let id = self.id;
        let cluster = self.summary().cluster;
        self.workers.cancel_jobs(self.runtime, self.summaries, id);
        self.claimant().drop_all_claims();
        debug_assert!(
            self.claims.claimed_by(cluster, id).next().is_none(),
            "no queue keeps a summary that is gone"
        );
        self.drift.stop_tracking(self.runtime, self.summaries, id);
        if self.summary().spec.spec.is_dry_run() {
            self.summaries.delete_report(self.runtime, id);
        }
        let profile = self.summaries.profile_name(id);
        for feature in Feature::ALL {
            self.others
                .set_reloader(self.runtime, cluster, profile, feature, None);
        }
        self.summaries.remove(self.runtime, id);
    }
}
