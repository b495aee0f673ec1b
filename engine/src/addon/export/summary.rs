//! A ClusterSummary object.

use fleet_twin_model::api::{Feature, without_empty};
use fleet_twin_model::status_message::{CLUSTER_PAUSED, StatusMessage};
use fleet_twin_model::{Digest, Duration, Time};
use serde_json::{Value, json};

use super::{Exporter, config_api_version, encode_hash, owner_reference, summary_labels};
use crate::addon::SummaryId;
use crate::addon::summary::{Dependencies, ReleaseEntry, Status, Summary};
use crate::runtime::Schedule;

impl Exporter<'_> {
    pub(super) fn cluster_summary(&self, id: SummaryId) -> Value {
        let summary = &self.summaries[id];
        let cluster = &self.runtime.clusters[summary.cluster];
        let profile = &summary.spec;
        let mut labels = json!(summary.labels);
        json_patch::merge(&mut labels, &summary_labels(&profile.key, cluster));
        let mut metadata = without_empty(json!({
            "name": summary.name(cluster),
            "namespace": cluster.key.namespace,
            "generation": summary.generation,
            "creationTimestamp": summary.created.timestamp(),
            "deletionTimestamp": summary.deleted.map(|at| at.timestamp()),
            "ownerReferences": [owner_reference(&profile.key)],
            "finalizers": ["clustersummaryfinalizer.projectsveltos.io"],
        }));
        metadata["labels"] = labels;
        if !profile.annotations.is_empty() {
            metadata["annotations"] = json!(profile.annotations);
        }
        json!({
            "apiVersion": config_api_version(),
            "kind": "ClusterSummary",
            "metadata": metadata,
            "spec": {
                "clusterNamespace": cluster.key.namespace,
                "clusterName": cluster.key.name,
                "clusterType": cluster.cluster_type(),
                "clusterProfileSpec": self.profile_spec(profile),
            },
            "status": self.summary_status(id),
        })
    }

    fn summary_status(&self, id: SummaryId) -> Value {
        let summary = &self.summaries[id];
        let status = &summary.status;
        let dependencies = match &status.progress.dependencies {
            Dependencies::Unset => "",
            Dependencies::Met(message) => message,
            Dependencies::Unmet(stall) => &*stall.message,
        };
        let kinds = Feature::ALL
            .into_iter()
            .filter_map(|feature| deployed_kinds(status, feature));
        let mut exported = without_empty(json!({
            "dependencies": dependencies,
            "deployedGVKs": kinds.collect::<Value>(),
            "helmReleaseSummaries": status.releases.iter().map(release_summary).collect::<Value>(),
            "nextReconcileTime": self.next_poll(summary).map(|at| at.timestamp()),
            "reconciliationSuspended": status.progress.suspended,
            "suspensionReason": status.progress.suspended.then_some(CLUSTER_PAUSED),
        }));
        let is_tracked = self.drift.is_tracking(id);
        let features: Vec<_> = Feature::ALL
            .into_iter()
            .filter_map(|feature| feature_summary(status, feature, is_tracked))
            .collect();
        if !features.is_empty() {
            exported["featureSummaries"] = features.into();
        }
        exported
    }

    /// When Sveltos, which parks nothing, would poll next.
    fn next_poll(&self, summary: &Summary) -> Option<Time> {
        match summary.schedule() {
            Schedule::Idle => None,
            Schedule::Due(at) => Some(at),
            Schedule::Parked { since, period } => {
                Some(since.next_tick(period, self.runtime.now() + Duration::millis(1)))
            }
        }
    }
}

fn feature_summary(status: &Status, feature: Feature, is_tracked: bool) -> Option<Value> {
    let entry = status.feature(feature)?;
    let mut exported = without_empty(json!({
        "featureID": feature,
        "status": entry.status,
        "hash": entry.hash.map(encode_hash),
        "consecutiveFailures": (entry.consecutive_failures > 0).then_some(entry.consecutive_failures),
        "failureMessage": entry.failure.as_ref().map(|stall| &stall.message),
        "lastAppliedTime": entry.last_applied.map(|at| at.timestamp()),
    }));
    exported["resourceSummaryDeployed"] = is_tracked.into();
    Some(exported)
}

/// An entry of `deployedGVKs`, if the feature has ever applied an object.
fn deployed_kinds(status: &Status, feature: Feature) -> Option<Value> {
    let names: Vec<_> = status
        .deployed_kinds(feature)
        .map(|(kind, api_version)| {
            let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
            format!("{kind}.{version}.{group}")
        })
        .collect();
    (!names.is_empty()).then(|| json!({"featureID": feature, "deployedGroupVersionKind": names}))
}

fn release_summary(entry: &ReleaseEntry) -> Value {
    let request = entry.last_deployed.as_deref();
    let conflict = entry.conflict.as_ref();
    let patches_hash = request.map(|request| request.patches.hash);
    let deployed_version = entry.inventory.as_ref().map(|(version, _)| version);
    json!({
        "releaseName": entry.release.name(),
        "releaseNamespace": entry.release.namespace(),
        "status": if conflict.is_some() { "Conflict" } else { "Managing" },
        "conflictMessage": conflict.map(|summary| StatusMessage::ManagedBy { summary }.to_string()),
        "failureMessage": entry.failure,
        "needsRedeploy": entry.needs_redeploy,
        "valuesHash": request.map(|request| encode_hash(request.values.digest())),
        "patchesHash": patches_hash.filter(|hash| *hash != Digest::default()).map(encode_hash),
        "chartName": request.map(|request| &request.chart),
        "chartVersion": deployed_version.or(request.map(|request| &request.version)),
        "repositoryName": request.map(|request| &request.repository_name),
        "repoURL": request.map(|request| &request.repository_url),
    })
}
