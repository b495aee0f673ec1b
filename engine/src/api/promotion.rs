//! ClusterPromotion: one profile spec, and the stages that receive it in turn.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::profile::Spec;
use super::{Check, ContentRef, Manifest, Selector, Window, parse_at};
use crate::{Digest, Name, Problem, Span};

#[derive(Debug)]
pub(crate) struct Promotion {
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
pub(crate) struct Stage {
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
pub(crate) struct Gate {
    pub delay: Span,
    pub pre_health_check_deployment: Vec<ContentRef>,
    pub post_delay_health_checks: Vec<Check>,
    pub promotion_window: Option<Window>,
    pub approved: bool,
    pub automatic_reset: Option<bool>,
}

impl Stage {
    pub fn gate(&self) -> Option<&Gate> {
        self.trigger.as_ref().and_then(|trigger| trigger.auto.as_ref().or(trigger.manual.as_ref()))
    }

    pub fn is_manual(&self) -> bool {
        self.trigger.as_ref().is_some_and(|trigger| trigger.manual.is_some())
    }
}

impl Promotion {
    pub fn parse(manifest: &Arc<Manifest>, warnings: &mut Vec<Problem>) -> Result<Self, Problem> {
        let origin = manifest.origin().key("spec");
        let spec: PromotionSpec = parse_at(&manifest.body()["spec"], &origin, "spec", warnings)?;
        super::profile::check_rules(&spec.profile_spec, &origin.key("profileSpec"))?;
        if spec.stages.is_empty() {
            return Err(Problem::at(&origin.key("stages"), "spec.stages is empty").help("add a stage"));
        }
        let mut unapproved = spec.stages.clone();
        for (index, stage) in unapproved.iter_mut().enumerate() {
            let origin = origin.key("stages").index(index);
            if spec.stages[..index].iter().any(|earlier| earlier.name == stage.name) {
                return Err(
                    Problem::at(&origin, format!("two stages are called {}", stage.name)).help("rename one")
                );
            }
            let Some(Trigger { auto, manual }) = &mut stage.trigger else { continue };
            if auto.is_some() == manual.is_some() {
                let cause = format!("spec.stages[{index}].trigger needs exactly one of auto and manual");
                return Err(Problem::at(&origin.key("trigger"), cause).help("keep one"));
            }
            let window = auto.as_ref().and_then(|gate| gate.promotion_window.as_ref());
            warnings.extend(window.and_then(|window| window.warning(&origin.key("trigger"))));
            manual.iter_mut().for_each(|gate| (gate.approved, gate.promotion_window) = (false, None));
        }
        Ok(Self {
            manifest: manifest.clone(),
            digest: Digest::of(&json!([spec.profile_spec, unapproved])),
            stages: spec.stages,
            preserves_profiles: spec.preserve_cluster_profiles_on_delete,
        })
    }

    /// The spec that every stage shares, as written.
    pub fn profile_spec(&self) -> &Value {
        &self.manifest.body()["spec"]["profileSpec"]
    }
}
