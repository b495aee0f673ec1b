//! Evaluates the liveness checks of a ClusterHealthCheck.
//!
//! Mirrors healthcheck-manager's `controllers/liveness.go`.

use fleet_twin_model::api::{Feature, HealthStatus, Liveness, LivenessKind, ReportContent};
use fleet_twin_model::event::{ClusterId, FeatureStatus};
use fleet_twin_model::{Name, Time};
use serde_json::{Value, json};

use super::LINE_BREAK;
use crate::addon::Summaries;
use crate::controllers::agent::{Agents, Evaluation};

/// The result of one liveness check on one cluster.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Condition {
    name: Name,
    kind: LivenessKind,
    /// The message of a check that fails, which may be empty.
    pub failure: Option<String>,
}

impl Condition {
    /// Without a report, a HealthCheck fails with an empty message.
    pub fn evaluate(
        summaries: &Summaries,
        agents: &Agents,
        cluster: ClusterId,
        liveness: &Liveness,
    ) -> Self {
        let failure = match liveness.kind {
            LivenessKind::Addons if addons_are_provisioned(summaries, cluster) => None,
            LivenessKind::Addons => Some(String::new()),
            LivenessKind::HealthCheck => {
                let deployed = liveness
                    .source()
                    .and_then(|source| agents.deployed(cluster, &source));
                match deployed.and_then(|deployed| deployed.collected()) {
                    Some(evaluation) => describe_unhealthy(evaluation),
                    None => Some(String::new()),
                }
            }
        };
        Self {
            name: liveness.name.clone(),
            kind: liveness.kind,
            failure,
        }
    }

    pub fn type_name(&self) -> String {
        format!("{:?}:{}", self.kind, self.name)
    }

    pub fn status(&self, evaluated_at: Time) -> Value {
        json!({
            "name": self.name,
            "type": self.type_name(),
            "status": if self.failure.is_none() { "True" } else { "False" },
            "severity": self.failure.is_some().then_some("Warning"),
            "message": self.failure,
            "lastTransitionTime": evaluated_at.timestamp(),
        })
    }
}

/// A feature that has no status yet does not count.
fn addons_are_provisioned(summaries: &Summaries, cluster: ClusterId) -> bool {
    summaries
        .on_cluster(cluster)
        .iter()
        .map(|id| &summaries[*id])
        .filter(|summary| !summary.is_deleting())
        .flat_map(|summary| Feature::ALL.map(|feature| summary.status.feature(feature)))
        .flatten()
        .all(|feature| feature.status == FeatureStatus::Provisioned)
}

/// Describes the objects that are not healthy, if there are any.
fn describe_unhealthy(evaluation: &Evaluation) -> Option<String> {
    let ReportContent::Health(entries) = &evaluation.findings else {
        return None;
    };
    let mut text = String::new();
    for entry in entries {
        if entry.status == HealthStatus::Healthy {
            continue;
        }
        let object = &entry.object.reference;
        text += &format!(
            "{}: {}/{} status is {}{LINE_BREAK}",
            object.kind, object.namespace, object.name, entry.status
        );
        if !entry.message.is_empty() {
            let message = evaluation.hidden.mask_text(&entry.message);
            text += &format!("Message: {message}{LINE_BREAK}");
        }
    }
    (!text.is_empty()).then_some(text)
}
