//! Failures that an export records.
//!
//! A real failure may have a cause that the simulation lacks, such as a missing CRD. So a feature that failed in
//! the export goes on failing for as long as its inputs stay the same, whatever the simulated cluster makes of it.

use fleet_twin_model::InputCompleteness;
use fleet_twin_model::event::{Stall, StallKind, Unknown, UnknownKind};

use super::Pass;
use crate::failure::Failure;

impl Pass {
    /// The outcome of a deploy job, given what the export knows and the simulation does not.
    pub(super) fn apply_exported_failure(
        &self,
        outcome: Result<(), Failure>,
    ) -> Result<(), Failure> {
        let exported = self.read_status(|status| {
            status.records()?.exported_failures[self.feature as usize].clone()
        });
        let Some(exported) = exported else {
            return outcome;
        };
        let recorded = exported.failure.stall();
        if exported.hash != self.inputs.hash(self.feature).ok() {
            self.report_that_failure_may_persist(&recorded);
            self.forget_exported_failure();
            return outcome;
        }
        match outcome {
            Ok(()) => Err(exported.failure),
            Err(Failure::Unknown(unknown)) => {
                self.report_unknown(&unknown);
                Err(exported.failure)
            }
            Err(simulated) => {
                // The simulation has found the cause, so it can also tell when that is gone.
                if simulated.stall().kind == recorded.kind
                    || recorded.kind == StallKind::TooManyFailures
                {
                    self.forget_exported_failure();
                }
                Err(simulated)
            }
        }
    }

    fn report_that_failure_may_persist(&self, recorded: &Stall) {
        if self.with(|context| context.runtime.settings().completeness)
            == InputCompleteness::Complete
        {
            return;
        }
        let profile = self.profile.key.path();
        let cause = format!(
            "{profile} fails in the export for a cause that is not simulated, and may go on failing: {recorded}"
        );
        let help = "see whether the change cures that, or clear the failure and export again";
        self.report_unknown(&Unknown::new(UnknownKind::ExportIncomplete, cause, help));
    }

    fn report_unknown(&self, unknown: &Unknown) {
        self.with(|context| {
            let feature = Some(self.feature);
            context.summaries.report_unknown(
                context.runtime,
                context.others,
                self.summary,
                feature,
                unknown,
            );
        });
    }

    fn forget_exported_failure(&self) {
        self.with(|context| {
            let records = context.summaries.records_mut(self.summary);
            records.exported_failures[self.feature as usize] = None;
        });
    }
}
