//! ClusterPromotion: one profile spec, and the stages that receive it in turn.

use std::sync::Arc;

use fleet_twin_yaml::Origin;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::profile::Spec;
use super::{
    Check, ContentRef, Feature, Manifest, Profile, Selector, Window, kinds, parse_at, without_empty,
};
use crate::{Diagnostic, Digest, Duration, Name, SveltosVersion};

/// Names the ClusterPromotion that generated a profile.
pub const PROMOTION_LABEL: &str = "config.projectsveltos.io/promotionname";
const VERIFICATION_LABEL: &str = "config.projectsveltos.io/promotion-verification";

#[derive(Debug)]
pub struct Promotion {
    pub manifest: Arc<Manifest>,
    pub stages: Vec<Stage>,
    pub preserves_profiles: bool,
    /// Equal for promotions that differ in nothing but their approvals.
    pub digest: Digest,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PromotionSpec {
    #[serde(default)]
    profile_spec: Spec,
    stages: Vec<Stage>,
    #[serde(default)]
    preserve_cluster_profiles_on_delete: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stage {
    pub name: Name,
    #[serde(default)]
    pub cluster_selector: Selector,
    trigger: Option<Trigger>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Trigger {
    auto: Option<Gate>,
    manual: Option<Gate>,
}

/// What stands between a deployed stage and the next.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Gate {
    pub delay: Duration,
    pub pre_health_check_deployment: Vec<ContentRef>,
    pub post_delay_health_checks: Vec<Check>,
    pub promotion_window: Option<Window>,
    pub approved: bool,
    pub automatic_reset: Option<bool>,
}

impl Stage {
    pub fn gate(&self) -> Option<&Gate> {
        self.trigger
            .as_ref()
            .and_then(|trigger| trigger.auto.as_ref().or(trigger.manual.as_ref()))
    }

    pub fn is_manual(&self) -> bool {
        self.trigger
            .as_ref()
            .is_some_and(|trigger| trigger.manual.is_some())
    }
}

impl Promotion {
    pub fn parse(
        manifest: &Arc<Manifest>,
        version: SveltosVersion,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Self, Diagnostic> {
        let origin = manifest.origin().key("spec");
        let spec: PromotionSpec = parse_at(&manifest.body()["spec"], &origin, "spec", warnings)?;
        super::profile::check_rules(&spec.profile_spec, &origin.key("profileSpec"))?;
        if spec.stages.is_empty() {
            return Err(
                Diagnostic::at(&origin.key("stages"), "spec.stages is empty").help("add a stage"),
            );
        }
        let mut unapproved = spec.stages.clone();
        for (index, stage) in unapproved.iter_mut().enumerate() {
            let origin = origin.key("stages").index(index);
            if spec.stages[..index]
                .iter()
                .any(|earlier| earlier.name == stage.name)
            {
                return Err(Diagnostic::at(
                    &origin,
                    format!("two stages are called {}", stage.name),
                )
                .help("rename one"));
            }
            let Some(Trigger { auto, manual }) = &mut stage.trigger else {
                continue;
            };
            if auto.is_some() == manual.is_some() {
                let cause =
                    format!("spec.stages[{index}].trigger needs exactly one of auto and manual");
                return Err(Diagnostic::at(&origin.key("trigger"), cause).help("keep one"));
            }
            let window = auto
                .as_ref()
                .and_then(|gate| gate.promotion_window.as_ref());
            warnings.extend(window.and_then(|window| window.warning(&origin.key("trigger"))));
            manual
                .iter_mut()
                .for_each(|gate| (gate.approved, gate.promotion_window) = (false, None));
        }
        let promotion = Self {
            manifest: manifest.clone(),
            digest: Digest::of(&json!([spec.profile_spec, unapproved])),
            stages: spec.stages,
            preserves_profiles: spec.preserve_cluster_profiles_on_delete,
        };
        let mut of_profile = Vec::new();
        Profile::parse(&*promotion.stage_profile(0)?, version, &mut of_profile)?;
        // Unknown fields have been told of already, under their paths in the promotion.
        of_profile.retain(|new| {
            warnings
                .iter()
                .all(|told| (&told.file, told.line) != (&new.file, new.line))
        });
        warnings.extend(of_profile);
        Ok(promotion)
    }

    pub fn profile_name(&self, stage: usize) -> String {
        format!("{}-{}", self.manifest.key().name, self.stages[stage].name)
    }

    /// The profile that deploys a stage.
    pub fn stage_profile(&self, stage: usize) -> Result<Arc<Manifest>, Diagnostic> {
        let spec = self.manifest.body()["spec"]["profileSpec"].clone();
        let origin = self.manifest.origin().key("spec").key("profileSpec");
        self.generated(
            self.profile(&self.profile_name(stage), stage, spec),
            stage,
            &origin,
        )
    }

    /// What runs the checks of a stage's gate, if it has any. They become the `validateHealths` of the last
    /// object: a profile that deploys what they need.
    pub fn verification(&self, stage: usize) -> Result<Vec<Arc<Manifest>>, Diagnostic> {
        let gate = self.stages[stage].gate().cloned().unwrap_or_default();
        let (mut content, mut checks) = (
            json!(gate.pre_health_check_deployment),
            gate.post_delay_health_checks,
        );
        if gate.pre_health_check_deployment.is_empty() && checks.is_empty() {
            return Ok(Vec::new());
        }
        let (name, mut bodies) = (
            format!("{}-verification", self.profile_name(stage)),
            Vec::new(),
        );
        if gate.pre_health_check_deployment.is_empty() {
            // Checks run only for a feature that has some content.
            let metadata = json!({"name": name, "namespace": "projectsveltos"});
            bodies.push(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}));
            content = json!([{"kind": "ConfigMap", "namespace": "projectsveltos", "name": name}]);
        }
        checks
            .iter_mut()
            .for_each(|check| check.feature = Feature::Resources);
        let spec = without_empty(json!({"policyRefs": content, "validateHealths": checks}));
        bodies.push_mut(self.profile(&name, stage, spec))["metadata"]["labels"]
            [VERIFICATION_LABEL] = "true".into();
        let mode = if self.stages[stage].is_manual() {
            "manual"
        } else {
            "auto"
        };
        let gate = self.origin_of(stage).key("trigger").key(mode);
        let origin = gate
            .with("policyRefs", gate.key("preHealthCheckDeployment"))
            .with("validateHealths", gate.key("postDelayHealthChecks"));
        bodies
            .into_iter()
            .map(|body| self.generated(body, stage, &origin))
            .collect()
    }

    fn profile(&self, name: &str, stage: usize, mut spec: Value) -> Value {
        spec["clusterSelector"] = without_empty(json!(self.stages[stage].cluster_selector));
        json!({
            "apiVersion": format!("{}/v1beta1", kinds::CONFIG_GROUP),
            "kind": "ClusterProfile",
            "metadata": {"name": name, "labels": {PROMOTION_LABEL: self.manifest.key().name}},
            "spec": spec,
        })
    }

    fn generated(
        &self,
        body: Value,
        stage: usize,
        spec: &Origin,
    ) -> Result<Arc<Manifest>, Diagnostic> {
        let spec = spec.with(
            "clusterSelector",
            self.origin_of(stage).key("clusterSelector"),
        );
        Manifest::new(
            body,
            self.manifest.origin().with("spec", spec),
            self.manifest.hidden().clone(),
        )
    }

    fn origin_of(&self, stage: usize) -> Origin {
        self.manifest
            .origin()
            .key("spec")
            .key("stages")
            .index(stage)
    }
}

/// All that a ClusterPromotion writes on its way through its stages; nothing for any other object.
pub fn promoted_by(
    manifest: &Arc<Manifest>,
    version: SveltosVersion,
) -> Result<Vec<Arc<Manifest>>, Diagnostic> {
    if (&*manifest.key().group, &*manifest.key().kind) != (kinds::CONFIG_GROUP, "ClusterPromotion")
    {
        return Ok(Vec::new());
    }
    let promotion = Promotion::parse(manifest, version, &mut Vec::new())?;
    let mut objects = vec![promotion.stage_profile(0)?];
    for stage in 1..promotion.stages.len() {
        objects.extend(promotion.verification(stage - 1)?);
        objects.push(promotion.stage_profile(stage)?);
    }
    Ok(objects)
}
