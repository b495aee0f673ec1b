//! The profiles that a promotion writes: one for each stage, and one for a stage's checks.

use std::sync::Arc;

use serde_json::{Value, json};

use super::wait::Wait;
use super::{Phase, Pipeline, PromotionId};
use crate::Problem;
use crate::api::{Feature, Gate, Manifest, ObjectKey, Promotion, kinds, without_empty};
use crate::state::State;
use crate::store::Writer;

const NAME_LABEL: &str = "config.projectsveltos.io/promotionname";
const VERIFICATION_LABEL: &str = "config.projectsveltos.io/promotion-verification";

impl Pipeline {
    fn profile_name(&self, stage: usize) -> String {
        format!("{}-{}", self.key.name, self.promotion.stages[stage].name)
    }

    fn profile(&self, name: &str, stage: usize, mut spec: Value) -> Value {
        spec["clusterSelector"] = without_empty(json!(self.promotion.stages[stage].cluster_selector));
        json!({
            "apiVersion": format!("{}/v1beta1", kinds::CONFIG_GROUP),
            "kind": "ClusterProfile",
            "metadata": {"name": name, "labels": {NAME_LABEL: self.key.name}},
            "spec": spec,
        })
    }
}

impl State {
    /// A new spec starts at the first stage. An exported promotion goes on at the stage that its status names.
    pub(super) fn start_promotion(&mut self, id: PromotionId, promotion: &Promotion) -> Result<(), Problem> {
        self.note(
            "ClusterPromotion is run as Sveltos documents it; the real one needs Sveltos Enterprise".into(),
        );
        let pipeline = self.pipeline(id);
        let exported = &promotion.manifest.body()["status"]["currentStageName"];
        let is_new = pipeline.digest.replace(promotion.digest).is_none();
        pipeline.is_presumed &= is_new;
        let first = match pipeline.is_presumed {
            true => promotion.stages.len() - 1,
            false => {
                promotion.stages.iter().position(|stage| is_new && *exported == *stage.name).unwrap_or(0)
            }
        };
        let names: Vec<String> =
            (0..promotion.stages.len()).map(|stage| pipeline.profile_name(stage)).collect();
        (pipeline.stage, pipeline.phase) = (0, Phase::Done);
        pipeline.reached.clear();
        self.disown(id, |key| names.iter().all(|name| key.name != **name));
        (0..=first).try_for_each(|stage| self.start_stage(id, stage))
    }

    pub(super) fn start_stage(&mut self, id: PromotionId, stage: usize) -> Result<(), Problem> {
        let (now, pipeline) = (self.now, self.pipeline(id));
        let profile =
            pipeline.profile(&pipeline.profile_name(stage), stage, pipeline.promotion.profile_spec().clone());
        let wait = self.write_and_wait(id, profile)?;
        let pipeline = self.pipeline(id);
        pipeline.stage = stage;
        let name = &pipeline.promotion.stages[stage].name;
        pipeline.reached.push(json!({"name": name, "lastUpdateReconciledTime": now.timestamp()}));
        self.enter(id, Phase::Deploying(wait), "is being deployed");
        Ok(())
    }

    /// The checks become the `validateHealths` of the profile that deploys what they need.
    pub(super) fn start_verification(&mut self, id: PromotionId, gate: &Gate) -> Result<(), Problem> {
        let pipeline = self.pipeline(id);
        let (mut content, mut checks) =
            (json!(gate.pre_health_check_deployment), gate.post_delay_health_checks.clone());
        if gate.pre_health_check_deployment.is_empty() && checks.is_empty() {
            pipeline.phase = Phase::Gated;
            return Ok(());
        }
        let (stage, name) =
            (pipeline.stage, format!("{}-verification", pipeline.profile_name(pipeline.stage)));
        if gate.pre_health_check_deployment.is_empty() {
            // Checks run only for a feature that has some content.
            let metadata = json!({"name": name, "namespace": "projectsveltos"});
            self.write_owned(id, json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}))?;
            content = json!([{"kind": "ConfigMap", "namespace": "projectsveltos", "name": name}]);
        }
        checks.iter_mut().for_each(|check| check.feature = Feature::Resources);
        let spec = without_empty(json!({"policyRefs": content, "validateHealths": checks}));
        let mut profile = self.pipeline(id).profile(&name, stage, spec);
        profile["metadata"]["labels"][VERIFICATION_LABEL] = "true".into();
        let wait = self.write_and_wait(id, profile)?;
        self.enter(id, Phase::Verifying(wait), "is being checked");
        Ok(())
    }

    fn write_owned(&mut self, id: PromotionId, body: Value) -> Result<Arc<ObjectKey>, Problem> {
        let pipeline = self.pipeline(id);
        let source = &pipeline.promotion.manifest;
        let manifest = Manifest::new(body, source.origin().clone(), source.hidden().clone())?;
        pipeline.owned.insert(manifest.key().clone());
        self.apply_as(&manifest, Writer::Controller).map(|()| manifest.key().clone())
    }

    fn write_and_wait(&mut self, id: PromotionId, profile: Value) -> Result<Wait, Problem> {
        let profile = self.write_owned(id, profile)?;
        Ok(Wait::new(profile, self.now))
    }

    pub(super) fn disown(&mut self, id: PromotionId, goes: impl Fn(&ObjectKey) -> bool) {
        let going: Vec<_> = self.pipeline(id).owned.extract_if(.., |key| goes(key)).collect();
        going.iter().for_each(|key| self.delete(key, Writer::Controller));
    }
}
