//! Failures that an export records.
//!
//! A real failure may have a cause that the simulation lacks, such as a missing CRD. So a feature that failed in
//! the export goes on failing for as long as its inputs stay the same, whatever the simulated cluster makes of it.

use fleet_twin_model::api::{ExportedFeature, Feature};
use fleet_twin_model::event::{FeatureStatus, Stall, StallKind, Unknown, UnknownKind};
use fleet_twin_model::{Digest, World};

use crate::failure::Failure;
use crate::state::{State, SummaryId};

/// How a feature failed in the export.
#[derive(Debug, Clone)]
pub(crate) struct ExportedFailure {
    failure: Failure,
    /// The hash of the inputs that it failed with.
    hash: Option<Digest>,
}

impl State {
    /// Remembers the feature's failure, if it has one that the controllers do not bring about by themselves.
    pub fn import_failure(
        &mut self,
        id: SummaryId,
        exported: &ExportedFeature<'_>,
        hash: Option<Digest>,
    ) {
        let recorded = Stall::recognize(exported.failure.unwrap_or_default());
        let unexplained = || Stall::new(StallKind::Unrecognized, "the export gives no cause");
        let failure = match (exported.status, recorded) {
            (Ok(FeatureStatus::Failed), stall) => {
                Failure::Retriable(stall.unwrap_or_else(unexplained))
            }
            (Ok(FeatureStatus::FailedNonRetriable), Some(stall)) => Failure::NonRetriable(stall),
            // A retry shows as Provisioning, with the message of the last failure.
            (Ok(FeatureStatus::Provisioning), Some(stall)) => Failure::Retriable(stall),
            _ => return,
        };
        let kind = failure.stall().kind;
        if kind.is_conflict()
            || matches!(
                kind,
                StallKind::Paused | StallKind::ClusterNotReady | StallKind::DryRun
            )
        {
            return;
        }
        let failures = &mut self.summaries[id].status.records_mut().exported_failures;
        failures[exported.feature as usize] = Some(ExportedFailure { failure, hash });
    }

    /// The outcome of a deploy job, given what the export knows and the simulation does not.
    pub fn with_exported_failure(
        &mut self,
        id: SummaryId,
        feature: Feature,
        hash: Option<Digest>,
        outcome: Result<(), Failure>,
    ) -> Result<(), Failure> {
        let records = self.summaries[id].status.records();
        let Some(exported) =
            records.and_then(|records| records.exported_failures[feature as usize].clone())
        else {
            return outcome;
        };
        let recorded = exported.failure.stall();
        if exported.hash != hash {
            if self.settings.world == World::Open {
                let cause = format!(
                    "{} fails in the export for a cause that is not simulated, and may go on failing: {recorded}",
                    self.profile_name(id)
                );
                let help =
                    "see whether the change cures that, or clear the failure and export again";
                self.doubt(
                    id,
                    Some(feature),
                    &Unknown::new(UnknownKind::ExportIncomplete, cause, help),
                );
            }
            self.forget_exported_failure(id, feature);
            return outcome;
        }
        match outcome {
            Ok(()) => Err(exported.failure),
            Err(Failure::Unknown(unknown)) => {
                self.doubt(id, Some(feature), &unknown);
                Err(exported.failure)
            }
            Err(own) => {
                // The simulation has found the cause, so it can also tell when that is gone.
                if own.stall().kind == recorded.kind || recorded.kind == StallKind::TooManyFailures
                {
                    self.forget_exported_failure(id, feature);
                }
                Err(own)
            }
        }
    }

    fn forget_exported_failure(&mut self, id: SummaryId, feature: Feature) {
        self.summaries[id].status.records_mut().exported_failures[feature as usize] = None;
    }
}
