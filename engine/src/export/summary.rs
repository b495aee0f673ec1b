//! A ClusterSummary object.

use fleet_twin_model::api::{Feature, Secrets, without_empty};
use fleet_twin_model::status_message::{CLUSTER_PAUSED, StatusMessage};
use serde_json::{Value, json};

use super::{config_version, hash, owner_reference, spec_json};
use crate::state::{State, SummaryId};
use crate::summary::{Dependencies, ReleaseEntry, Summary};
use crate::timers::Schedule;

impl State {
    pub(super) fn export_summary(&self, id: SummaryId, secrets: Secrets) -> Value {
        let summary = &self.summaries[id];
        let (cluster, profile) = (&self.clusters[summary.cluster], &summary.spec);
        let mut labels = json!(summary.labels);
        json_patch::merge(&mut labels, &self.summary_labels(id));
        let mut metadata = without_empty(json!({
            "name": self.summary_name(id),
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
            "apiVersion": config_version(),
            "kind": "ClusterSummary",
            "metadata": metadata,
            "spec": {
                "clusterNamespace": cluster.key.namespace,
                "clusterName": cluster.key.name,
                "clusterType": cluster.cluster_type(),
                "clusterProfileSpec": spec_json(profile, secrets),
            },
            "status": self.summary_status(id, summary),
        })
    }

    /// The labels that tie an object to a summary's profile and cluster.
    pub(super) fn summary_labels(&self, id: SummaryId) -> Value {
        let (profile, mut labels) = (
            &self.summaries[id].spec.key,
            self.cluster_labels(self.summaries[id].cluster),
        );
        let label = if profile.namespace.is_empty() {
            "cluster-profile-name"
        } else {
            "profile-name"
        };
        labels[format!("projectsveltos.io/{label}")] = json!(profile.name);
        labels
    }

    fn summary_status(&self, id: SummaryId, summary: &Summary) -> Value {
        let status = &summary.status;
        let features = Feature::ALL.into_iter().filter_map(|feature| {
            let state = status.feature(feature)?;
            let mut entry = without_empty(json!({
                "featureID": feature,
                "status": state.status,
                "hash": state.hash.map(hash),
                "consecutiveFailures": (state.failures > 0).then_some(state.failures),
                "failureMessage": state.failure.as_ref().map(|stall| &stall.message),
                "lastAppliedTime": state.applied.map(|at| at.timestamp()),
            }));
            entry["resourceSummaryDeployed"] = self.drift.tracked(id).is_some().into();
            Some(entry)
        });
        let kinds = Feature::ALL.into_iter().filter_map(|feature| {
            let kinds = Some(&status.records()?.kinds[feature as usize])
                .filter(|kinds| !kinds.is_empty())?;
            let names = kinds.iter().map(|(kind, api_version)| {
                let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
                format!("{kind}.{version}.{group}")
            });
            Some(
                json!({"featureID": feature, "deployedGroupVersionKind": names.collect::<Value>()}),
            )
        });
        let next_poll = match summary.memory.schedule {
            Schedule::Idle => None,
            Schedule::Due(at) => Some(at),
            Schedule::Parked { since, period } => {
                Some(since.next_tick(period, self.now + fleet_twin_model::Duration::millis(1)))
            }
        };
        let mut exported = without_empty(json!({
            "dependencies": match &status.progress.dependencies {
                Dependencies::Unset => "",
                Dependencies::Met(message) => message,
                Dependencies::Unmet(stall) => &*stall.message,
            },
            "deployedGVKs": kinds.collect::<Value>(),
            "helmReleaseSummaries": status.releases.iter().map(release_json).collect::<Value>(),
            "nextReconcileTime": next_poll.map(|at| at.timestamp()),
            "reconciliationSuspended": status.progress.suspended,
            "suspensionReason": status.progress.suspended.then_some(CLUSTER_PAUSED),
        }));
        if let features @ [_, ..] = &features.collect::<Vec<_>>()[..] {
            exported["featureSummaries"] = features.into();
        }
        exported
    }
}

fn release_json(entry: &ReleaseEntry) -> Value {
    let settled = entry.settled.as_deref();
    json!({
        "releaseName": entry.release.name(),
        "releaseNamespace": entry.release.namespace(),
        "status": if entry.conflict.is_some() { "Conflict" } else { "Managing" },
        "conflictMessage": entry.conflict.as_ref().map(|summary| StatusMessage::Keeper { summary }.to_string()),
        "failureMessage": entry.failure,
        "needsRedeploy": entry.needs_redeploy,
        "valuesHash": settled.map(|request| hash(request.values.digest())),
        "patchesHash": settled.map(|request| request.patches.hash).filter(|digest| digest.0 != 0).map(hash),
        "chartName": settled.map(|request| &request.chart),
        "chartVersion": entry.listed.as_ref().map(|(version, _)| version).or(settled.map(|request| &request.version)),
        "repositoryName": settled.map(|request| &request.repository_name),
        "repoURL": settled.map(|request| &request.repository_url),
    })
}
