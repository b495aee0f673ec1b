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

/// This label names the ClusterPromotion that generated a profile.
pub const PROMOTION_LABEL: &str = "config.projectsveltos.io/promotionname";
const VERIFICATION_LABEL: &str = "config.projectsveltos.io/promotion-verification";

#[derive(Debug)]
pub struct Promotion {
    pub manifest: Arc<Manifest>,
    pub stages: Vec<Stage>,
    pub preserves_profiles: bool,
    /// The digest of the profile spec and the stages. An approval does not change it.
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
    pub(crate) cluster_selector: Selector,
    trigger: Option<Trigger>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Trigger {
    auto: Option<Gate>,
    manual: Option<Gate>,
}

/// A stage's `auto` or `manual` trigger: the conditions for moving on to the next stage.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Gate {
    pub delay: Duration,
    pub(crate) pre_health_check_deployment: Vec<ContentRef>,
    pub(crate) post_delay_health_checks: Vec<Check>,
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

    /// A copy for the promotion's digest, in which a manual trigger has no approval and no window.
    fn without_approval(&self) -> Self {
        let mut stage = self.clone();
        if let Some(trigger) = &mut stage.trigger
            && let Some(gate) = &mut trigger.manual
        {
            gate.approved = false;
            gate.promotion_window = None;
        }
        stage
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
        check_stages(&spec.stages, &origin.key("stages"), warnings)?;
        let unapproved: Vec<Stage> = spec.stages.iter().map(Stage::without_approval).collect();
        let promotion = Self {
            manifest: manifest.clone(),
            digest: Digest::of(&json!([spec.profile_spec, unapproved])),
            stages: spec.stages,
            preserves_profiles: spec.preserve_cluster_profiles_on_delete,
        };
        let mut profile_warnings = Vec::new();
        Profile::parse(
            &*promotion.stage_profile(0)?,
            version,
            &mut profile_warnings,
        )?;
        // Unknown fields are already reported, under their paths in the promotion.
        profile_warnings.retain(|new| {
            !warnings
                .iter()
                .any(|old| old.file == new.file && old.line == new.line)
        });
        warnings.extend(profile_warnings);
        Ok(promotion)
    }

    pub fn profile_name(&self, stage: usize) -> String {
        format!("{}-{}", self.manifest.key().name, self.stages[stage].name)
    }

    /// The profile that deploys a stage.
    pub fn stage_profile(&self, stage: usize) -> Result<Arc<Manifest>, Diagnostic> {
        let spec = self.manifest.body()["spec"]["profileSpec"].clone();
        let origin = self.manifest.origin().key("spec").key("profileSpec");
        let body = self.profile_body(&self.profile_name(stage), stage, spec);
        self.generated_manifest(body, stage, &origin)
    }

    /// The objects that run the checks of a stage's gate, if it has any. The last object is a profile that deploys
    /// what the checks need, and has them as its `validateHealths`.
    pub fn verification(&self, stage: usize) -> Result<Vec<Arc<Manifest>>, Diagnostic> {
        let gate = self.stages[stage].gate().cloned().unwrap_or_default();
        let mut checks = gate.post_delay_health_checks;
        if gate.pre_health_check_deployment.is_empty() && checks.is_empty() {
            return Ok(Vec::new());
        }
        let name = format!("{}-verification", self.profile_name(stage));
        let mut bodies = Vec::new();
        let content = if gate.pre_health_check_deployment.is_empty() {
            // Checks run only for a feature that has some content, so the profile gets an empty ConfigMap.
            let metadata = json!({"name": name, "namespace": "projectsveltos"});
            bodies.push(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}));
            json!([{"kind": "ConfigMap", "namespace": "projectsveltos", "name": name}])
        } else {
            json!(gate.pre_health_check_deployment)
        };
        for check in &mut checks {
            check.feature = Feature::Resources;
        }
        let spec = without_empty(json!({"policyRefs": content, "validateHealths": checks}));
        let mut profile = self.profile_body(&name, stage, spec);
        profile["metadata"]["labels"][VERIFICATION_LABEL] = "true".into();
        bodies.push(profile);

        let mode = if self.stages[stage].is_manual() {
            "manual"
        } else {
            "auto"
        };
        let gate = self.stage_origin(stage).key("trigger").key(mode);
        let origin = gate
            .with("policyRefs", gate.key("preHealthCheckDeployment"))
            .with("validateHealths", gate.key("postDelayHealthChecks"));
        bodies
            .into_iter()
            .map(|body| self.generated_manifest(body, stage, &origin))
            .collect()
    }

    fn profile_body(&self, name: &str, stage: usize, mut spec: Value) -> Value {
        spec["clusterSelector"] = without_empty(json!(self.stages[stage].cluster_selector));
        json!({
            "apiVersion": format!("{}/v1beta1", kinds::CONFIG_GROUP),
            "kind": "ClusterProfile",
            "metadata": {"name": name, "labels": {PROMOTION_LABEL: self.manifest.key().name}},
            "spec": spec,
        })
    }

    /// Wraps a generated object, so that its diagnostics point to the promotion's own lines.
    fn generated_manifest(
        &self,
        body: Value,
        stage: usize,
        spec: &Origin,
    ) -> Result<Arc<Manifest>, Diagnostic> {
        let spec = spec.with(
            "clusterSelector",
            self.stage_origin(stage).key("clusterSelector"),
        );
        Manifest::new(
            body,
            self.manifest.origin().with("spec", spec),
            self.manifest.hidden().clone(),
        )
    }

    fn stage_origin(&self, stage: usize) -> Origin {
        self.manifest
            .origin()
            .key("spec")
            .key("stages")
            .index(stage)
    }
}

/// Checks the rules for `spec.stages`, which stands at `origin`.
fn check_stages(
    stages: &[Stage],
    origin: &Origin,
    warnings: &mut Vec<Diagnostic>,
) -> Result<(), Diagnostic> {
    if stages.is_empty() {
        return Err(Diagnostic::at(origin, "spec.stages is empty").help("add a stage"));
    }
    for (index, stage) in stages.iter().enumerate() {
        let origin = origin.index(index);
        if stages[..index]
            .iter()
            .any(|earlier| earlier.name == stage.name)
        {
            let cause = format!("two stages are called {}", stage.name);
            return Err(Diagnostic::at(&origin, cause).help("rename one"));
        }
        let Some(Trigger { auto, manual }) = &stage.trigger else {
            continue;
        };
        if auto.is_some() == manual.is_some() {
            let cause =
                format!("spec.stages[{index}].trigger needs exactly one of auto and manual");
            return Err(Diagnostic::at(&origin.key("trigger"), cause).help("keep one"));
        }
        if let Some(gate) = auto
            && let Some(window) = &gate.promotion_window
        {
            warnings.extend(window.warning(&origin.key("trigger")));
        }
    }
    Ok(())
}

/// The objects that a ClusterPromotion writes on its way through its stages. Any other kind writes none.
pub fn promotion_objects(
    manifest: &Arc<Manifest>,
    version: SveltosVersion,
) -> Result<Vec<Arc<Manifest>>, Diagnostic> {
    let key = manifest.key();
    if key.group != kinds::CONFIG_GROUP || key.kind != "ClusterPromotion" {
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
