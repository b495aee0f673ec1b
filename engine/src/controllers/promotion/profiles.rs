//! The profiles that a promotion writes: one for each stage, and one for a stage's checks.

use std::sync::Arc;

use fleet_twin_model::Diagnostic;
use fleet_twin_model::api::{Manifest, ObjectKey, Promotion};
use serde_json::json;

use super::wait::Wait;
use super::{Phase, PromotionId};
use crate::controllers::State;
use crate::management::Writer;

impl State<'_> {
    /// A new spec starts at the first stage. An exported promotion goes on at the stage that its status names.
    pub(super) fn start_promotion(
        &mut self,
        id: PromotionId,
        promotion: &Promotion,
    ) -> Result<(), Diagnostic> {
        self.runtime.note(
            "ClusterPromotion is run as Sveltos documents it; the real one needs Sveltos Enterprise".into(),
        );
        let pipeline = self.pipeline(id);
        let exported = &promotion.manifest.body()["status"]["currentStageName"];
        let is_new = pipeline.digest.replace(promotion.digest).is_none();
        pipeline.is_presumed &= is_new;
        let first = match pipeline.is_presumed {
            true => promotion.stages.len() - 1,
            false => promotion
                .stages
                .iter()
                .position(|stage| is_new && *exported == *stage.name)
                .unwrap_or(0),
        };
        let names: Vec<String> = (0..promotion.stages.len())
            .map(|stage| promotion.profile_name(stage))
            .collect();
        (pipeline.stage, pipeline.phase) = (0, Phase::Done);
        pipeline.reached.clear();
        self.disown(id, |key| names.iter().all(|name| key.name != **name));
        (0..=first).try_for_each(|stage| self.start_stage(id, stage))
    }

    pub(super) fn start_stage(&mut self, id: PromotionId, stage: usize) -> Result<(), Diagnostic> {
        let (now, profile) = (
            self.runtime.now(),
            self.pipeline(id).promotion.stage_profile(stage)?,
        );
        let wait = self.write_and_wait(id, &profile)?;
        let pipeline = self.pipeline(id);
        pipeline.stage = stage;
        let name = &pipeline.promotion.stages[stage].name;
        pipeline
            .reached
            .push(json!({"name": name, "lastUpdateReconciledTime": now.timestamp()}));
        self.enter(id, Phase::Deploying(wait), "is being deployed");
        Ok(())
    }

    pub(super) fn start_verification(&mut self, id: PromotionId) -> Result<(), Diagnostic> {
        let pipeline = self.pipeline(id);
        let objects = pipeline.promotion.verification(pipeline.stage)?;
        let Some((profile, content)) = objects.split_last() else {
            pipeline.phase = Phase::Gated;
            return Ok(());
        };
        content
            .iter()
            .try_for_each(|object| self.write_owned(id, object))?;
        let wait = self.write_and_wait(id, profile)?;
        self.enter(id, Phase::Verifying(wait), "is being checked");
        Ok(())
    }

    fn write_owned(&mut self, id: PromotionId, object: &Arc<Manifest>) -> Result<(), Diagnostic> {
        self.pipeline(id).owned.insert(object.key().clone());
        self.management
            .apply(self.runtime, object, Writer::Controller)
    }

    fn write_and_wait(
        &mut self,
        id: PromotionId,
        profile: &Arc<Manifest>,
    ) -> Result<Wait, Diagnostic> {
        self.write_owned(id, profile)
            .map(|()| Wait::new(profile.key().clone(), self.runtime.now()))
    }

    pub(super) fn disown(&mut self, id: PromotionId, goes: impl Fn(&ObjectKey) -> bool) {
        let going: Vec<_> = self
            .pipeline(id)
            .owned
            .extract_if(.., |key| goes(key))
            .collect();
        going.iter().for_each(|key| {
            self.management
                .delete(self.runtime, key, Writer::Controller)
        });
    }
}
