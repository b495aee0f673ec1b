//! The ClusterSummary controller. A reconcile only asks for jobs and polls for their results, and
//! the workers do the rest.
//!
//! Mirrors addon-controller v1.14, `controllers/clustersummary_controller.go`.

mod dependencies;
mod deploy;
mod teardown;

use fleet_twin_model::api::Feature;
use fleet_twin_model::event::{FeatureStatus, Stall, Unknown};

use super::claims::{Claimant, ReleaseClaims};
use super::drift::DriftDetector;
use super::inputs::InputCache;
use super::retries::{ClusterVersion, RetryTracker};
use super::summary::{Attempt, Dependencies, Parking, Progress, Summary, Work};
use super::workers::WorkerPool;
use super::{OtherControllers, ProfileController, Summaries, SummaryId};
use crate::failure::Failure;
use crate::management::InformerCache;
use crate::render::RenderCache;
use crate::runtime::{ClusterEntry, Runtime};

/// One reconcile of one summary. It has no state of its own.
pub(super) struct SummaryReconciler<'a> {
    pub id: SummaryId,
    pub runtime: &'a mut Runtime,
    pub cache: &'a InformerCache,
    pub render_cache: &'a mut RenderCache,
    pub others: &'a mut dyn OtherControllers,
    pub profiles: &'a ProfileController,
    pub summaries: &'a mut Summaries,
    pub inputs: &'a mut InputCache,
    pub claims: &'a mut ReleaseClaims,
    pub workers: &'a mut WorkerPool,
    pub drift: &'a mut DriftDetector,
    pub retries: &'a mut RetryTracker,
}

impl SummaryReconciler<'_> {
    pub fn run(mut self) {
        self.runtime
            .log_reconcile(|| format!("ClusterSummary {}", self.summary().name(self.cluster())));
        self.summaries.begin_reconcile(self.runtime, self.id);
        let requeue = if self.summary().is_deleting() {
            self.tear_down()
        } else {
            self.deploy()
        };
        self.summaries.end_reconcile(self.runtime, self.id, requeue);
    }

    fn summary(&self) -> &Summary {
        &self.summaries[self.id]
    }

    fn cluster(&self) -> &ClusterEntry {
        &self.runtime.clusters[self.summary().cluster]
    }

    fn work_mut(&mut self, feature: Feature) -> &mut Work {
        self.summaries.work_mut(self.id, feature)
    }

    fn claimant(&mut self) -> Claimant<'_> {
        self.claims
            .for_summary(self.runtime, self.summaries, self.retries, self.id)
    }

    fn update_progress(&mut self, edit: impl FnOnce(&mut Progress)) {
        self.summaries.update_progress(self.runtime, self.id, edit);
    }

    fn set_silent_stall(&mut self, stall: Option<Stall>) {
        if stall != self.summary().status.progress.silent_stall {
            self.update_progress(|progress| progress.silent_stall = stall);
        }
    }

    fn report_unknown(&mut self, feature: Option<Feature>, unknown: &Unknown) {
        self.summaries
            .report_unknown(self.runtime, self.others, self.id, feature, unknown);
    }

    fn request_job(&mut self, feature: Feature) {
        self.workers
            .request_job(self.runtime, self.summaries, self.id, feature);
    }

    /// Takes the result of the feature's job, if one has ended since the last poll.
    fn take_result(&mut self, feature: Feature) -> Option<Attempt> {
        let attempt = self.work_mut(feature).take_result()?;
        self.runtime.timers.record_write();
        Some(attempt)
    }

    /// Remembers a failure, and returns whether its retry is parked.
    fn record_failure(
        &mut self,
        feature: Feature,
        failure: &Failure,
        started: ClusterVersion,
    ) -> bool {
        self.retries.record_failure(
            self.runtime,
            self.summaries,
            self.id,
            feature,
            failure,
            started,
        )
    }

    fn review_parking(&mut self, feature: Feature) -> Parking {
        let version = self.retries.version(self.summary().cluster);
        self.work_mut(feature)
            .review_parking(version.retry_generation)
    }

    /// Records whether a pause suspends the summary, and returns that.
    fn update_suspension(&mut self) -> bool {
        let is_paused = self.cluster().is_paused() || self.summary().spec.pauses_summaries();
        if is_paused != self.summary().status.progress.suspended {
            self.update_progress(|progress| progress.suspended = is_paused);
        }
        is_paused
    }

    /// Records the state of the summary's dependencies, and returns whether it may go on.
    fn update_dependencies(&mut self, dependencies: Dependencies) -> bool {
        let summary = self.summary();
        let is_met = !matches!(dependencies, Dependencies::Unmet(_));
        if is_met && summary.status.progress.dependencies == dependencies {
            return true;
        }
        let new_statuses = Feature::ALL.map(|feature| {
            let status = summary.status.of(feature);
            if is_met {
                let unblocked = if summary.is_deleting() {
                    FeatureStatus::Removing
                } else {
                    FeatureStatus::Provisioning
                };
                (status == Some(FeatureStatus::Blocked)).then_some(unblocked)
            } else {
                let shows_as_blocked = self.runtime.behaviours().blocked_status
                    && summary.spec.spec.uses(feature)
                    && status != Some(FeatureStatus::Removed);
                shows_as_blocked.then_some(FeatureStatus::Blocked)
            }
        });
        self.update_progress(|progress| {
            progress.dependencies = dependencies;
            for (feature, status) in Feature::ALL.into_iter().zip(new_statuses) {
                if let Some(status) = status {
                    progress.set(feature, status, None);
                }
            }
        });
        is_met
    }
}
