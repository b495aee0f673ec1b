//! Reconciling a summary that is marked for deletion: its gates, then all three features, used or not.

use fleet_twin_model::api::Feature;
use fleet_twin_model::event::FeatureStatus::{Failed, Removed, Removing};
use fleet_twin_model::event::{Stall, StallKind};
use fleet_twin_model::status_message::TEARDOWN_AWAITS_CLUSTER;

use super::retry::Parking;
use crate::failure::Failure;
use crate::state::{Next, State, SummaryId};
use crate::timers::POLL;
use crate::workers::Attempt;

const ORDER: [Feature; 3] = [Feature::Resources, Feature::Kustomize, Feature::Helm];

impl State {
    pub(super) fn teardown_pass(&mut self, id: SummaryId) -> Next {
        let cluster = &self.clusters[self.summaries[id].cluster];
        if cluster.is_ready() {
            if self.is_suspended(id) {
                return Next::Done;
            }
            if !self.passes(id, self.teardown_verdict(id)) {
                return Next::Poll(POLL);
            }
            if ORDER
                .map(|feature| self.remove_feature(id, feature))
                .contains(&false)
            {
                let waits = self.summaries[id]
                    .work(Feature::Helm)
                    .retry
                    .as_ref()
                    .map(|retry| &retry.failure);
                let stall = waits
                    .filter(|failure| **failure == Failure::AwaitingClaims)
                    .map(Failure::stall);
                self.update_status(id, |status| status.silent_stall = stall);
                return Next::Poll(POLL);
            }
        } else if cluster.cached.is_some() && !cluster.deleting {
            let stall = Stall::new(StallKind::ClusterNotReady, TEARDOWN_AWAITS_CLUSTER);
            self.update_status(id, |status| status.silent_stall = Some(stall));
            return Next::Poll(POLL);
        }
        self.remove_summary(id);
        Next::Done
    }

    /// True once the feature is removed.
    fn remove_feature(&mut self, id: SummaryId, feature: Feature) -> bool {
        let summary = &mut self.summaries[id];
        summary.work_mut(feature).turn_to_teardown();
        if summary.work(feature).is_deploying() {
            return false;
        }
        if summary
            .status
            .feature(feature)
            .is_some_and(|state| state.status == Removed)
        {
            return true;
        }
        if let Some(attempt) = summary.work_mut(feature).result.take() {
            self.wrote = true;
            return self.conclude_removal(id, feature, *attempt);
        }
        if !matches!(self.review_parking(id, feature), Parking::Stays) {
            self.update_status(id, |status| _ = status.set(feature, Removing, None));
            if !self.summaries[id].work(feature).is_busy() {
                self.queue_job(id, feature);
            }
        }
        false
    }

    fn conclude_removal(&mut self, id: SummaryId, feature: Feature, attempt: Attempt) -> bool {
        let now = self.now;
        let Err(failure) = attempt.outcome else {
            self.summaries[id].work_mut(feature).retry = None;
            self.update_status(id, |status| status.succeed(feature, Removed, None, now));
            return true;
        };
        let parked = self.park_if_idle(id, feature, &failure, attempt.started);
        match &failure {
            Failure::Retriable(stall) | Failure::Check(stall) => {
                self.update_status(id, |status| {
                    status
                        .set(feature, Failed, None)
                        .fail(stall.clone(), 1, now)
                });
                if !parked {
                    self.queue_job(id, feature);
                }
            }
            Failure::NonRetriable(stall) => {
                self.update_status(id, |status| {
                    status.set(feature, Removing, None).failure = Some(stall.clone())
                });
            }
            Failure::Unknown(unknown) => self.doubt(id, Some(feature), unknown),
            Failure::AwaitingClaims | Failure::DryRun => {}
        }
        false
    }
}
