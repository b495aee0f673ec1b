//! What a SveltosCluster's spec asks of its probes.

use std::sync::Arc;

use fleet_twin_yaml::Origin;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Labels, Manifest, ResourceSelector, Script, Window, parse_at};
use crate::{Digest, Name, Problem};

#[derive(Debug)]
pub(crate) struct Probing {
    pub window: Option<Window>,
    pub readiness: Vec<ClusterCheck>,
    pub liveness: Vec<ClusterCheck>,
    /// Equal for equal checks.
    pub digest: Digest,
}

#[derive(Debug)]
pub(crate) struct ClusterCheck {
    pub name: Name,
    pub selectors: Vec<ResourceSelector>,
    pub condition: Script,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct ClusterSpec {
    active_window: Option<Window>,
    readiness_checks: Vec<CheckSpec>,
    liveness_checks: Vec<CheckSpec>,
    consecutive_failure_threshold: i64,
    paused: bool,
    pull_mode: bool,
    data: Labels,
    kubeconfig_name: Name,
    kubeconfig_key_name: Name,
    kubeconfig_secret_ref: Value,
    token_request_renewal_option: Value,
    workload_identity: Value,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct CheckSpec {
    name: Name,
    resource_selectors: Vec<Value>,
    condition: Name,
}

impl Probing {
    /// None if the spec has neither a window nor checks.
    pub fn parse(manifest: &Manifest, warnings: &mut Vec<Problem>) -> Result<Option<Arc<Self>>, Problem> {
        if manifest.body()["spec"].is_null() {
            return Ok(None);
        }
        let origin = manifest.origin().key("spec");
        let spec: ClusterSpec = parse_at(&manifest.body()["spec"], &origin, "spec", warnings)?;
        if !spec.kubeconfig_secret_ref.is_null() {
            let name = spec.kubeconfig_secret_ref["name"].as_str().unwrap_or("NAME");
            let problem = Problem::at(
                &origin.key("kubeconfigSecretRef"),
                "today's Sveltos ignores kubeconfigSecretRef",
            );
            warnings.push(problem.help(format!(
                "write `kubeconfigName: {name}`; the Secret must be in the cluster's namespace"
            )));
        }
        warnings.extend(
            spec.active_window.as_ref().and_then(|window| window.warning(&origin.key("activeWindow"))),
        );
        let probing = Self {
            readiness: checks(&spec.readiness_checks, &origin, "readinessChecks", warnings)?,
            liveness: checks(&spec.liveness_checks, &origin, "livenessChecks", warnings)?,
            digest: Digest::of(&json!([spec.readiness_checks, spec.liveness_checks])),
            window: spec.active_window,
        };
        Ok((probing.window.is_some() || probing.has_checks()).then(|| Arc::new(probing)))
    }

    pub fn has_checks(&self) -> bool {
        !self.readiness.is_empty() || !self.liveness.is_empty()
    }
}

fn checks(
    entries: &[CheckSpec],
    spec: &Origin,
    list: &str,
    warnings: &mut Vec<Problem>,
) -> Result<Vec<ClusterCheck>, Problem> {
    let check = |(index, entry): (usize, &CheckSpec)| {
        let (origin, field) =
            (spec.key(list).index(index), format!("spec.{list}[{index}].resourceSelectors"));
        Ok(ClusterCheck {
            name: entry.name.clone(),
            selectors: ResourceSelector::parse_list(
                &entry.resource_selectors,
                &origin.key("resourceSelectors"),
                &field,
                warnings,
            )?,
            condition: Script { text: entry.condition.clone(), origin: origin.key("condition") },
        })
    };
    entries.iter().enumerate().map(check).collect()
}
