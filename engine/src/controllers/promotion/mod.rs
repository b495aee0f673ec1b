//! ClusterPromotions: a ClusterProfile for each stage, written once the stage before has passed its trigger.
//!
//! Sveltos's own logic is Enterprise-only, so this follows its documentation. Delays and windows are timers.

mod pipeline;
mod wait;

use std::sync::Arc;

use fleet_twin_model::api::{ObjectKey, Resource};
use fleet_twin_model::event::{Change, Unknown, UnknownScope};
use fleet_twin_model::{Duration, Name, Time};

use self::pipeline::Pipeline;
use self::wait::ProfileWait;
use super::{ControllerTimer, Manager};
use crate::addon::{AddonView, SummaryChange};
use crate::management::ManagementCluster;
use crate::runtime::Runtime;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct PromotionId(usize);

/// Every ClusterPromotion that there ever was.
///
/// Invariant: a pipeline is never removed, so its id stays its index, also when its promotion is
/// deleted and made again.
#[derive(Default)]
pub(super) struct Promotions {
    pipelines: Vec<Pipeline>,
}

impl Promotions {
    pub fn on_watch_event(
        &mut self,
        manager: &mut Manager<'_>,
        key: &Arc<ObjectKey>,
        resource: Option<&Resource>,
    ) {
        let position = self
            .pipelines
            .iter()
            .position(|pipeline| pipeline.key() == key);
        let id = PromotionId(position.unwrap_or(self.pipelines.len()));
        match (self.pipelines.get_mut(id.0), resource) {
            (Some(pipeline), Some(Resource::Promotion(promotion))) => {
                pipeline.update(manager.runtime, promotion)
            }
            (Some(pipeline), _) => pipeline.mark_deleted(),
            (None, Some(Resource::Promotion(promotion))) => {
                let predates_run = manager.is_input_partial() && manager.now() == Time::ZERO;
                self.pipelines
                    .push(Pipeline::new(id, promotion.clone(), predates_run));
            }
            (None, _) => return,
        }
        manager.schedule(
            ControllerTimer::ReconcilePromotion(id),
            manager.now() + Duration::millis(1),
        );
    }

    pub fn reconcile(
        &mut self,
        manager: &mut Manager<'_>,
        management: &mut ManagementCluster,
        addon: AddonView<'_>,
        id: PromotionId,
    ) {
        let pipeline = self
            .pipelines
            .get_mut(id.0)
            .expect("a pipeline is never removed");
        pipeline.reconcile(manager, management, addon);
    }

    /// Any profile may have gained or lost the cluster.
    pub fn on_cluster_changed(&mut self, manager: &mut Manager<'_>) {
        for wait in self.pipelines.iter_mut().filter_map(Pipeline::wait_mut) {
            wait.schedule_poll(manager);
        }
    }

    pub fn on_summary_event(
        &mut self,
        manager: &mut Manager<'_>,
        profile: &Name,
        change: SummaryChange,
    ) {
        for wait in self.waits_for(profile) {
            if change == SummaryChange::SpecChanged {
                wait.on_spec_changed(manager.now());
            }
            wait.schedule_poll(manager);
        }
    }

    /// If a stage's profile has an unknown result, then it is also unknown whether the later stages are reached.
    pub fn on_summary_unknown(
        &mut self,
        manager: &mut Manager<'_>,
        profile: &Name,
        unknown: &Unknown,
    ) {
        for wait in self.waits_for(profile) {
            report_unknown(manager.runtime, unknown.clone());
            wait.schedule_poll(manager);
        }
    }

    fn waits_for(&mut self, profile: &Name) -> impl Iterator<Item = &mut ProfileWait> {
        let waits = self.pipelines.iter_mut().filter_map(Pipeline::wait_mut);
        waits.filter(move |wait| wait.profile().name == *profile)
    }
}

fn report_unknown(runtime: &mut Runtime, unknown: Unknown) {
    let scope = UnknownScope::Fleet;
    runtime.emit_for_fleet(Change::Unknown { scope, unknown });
}
