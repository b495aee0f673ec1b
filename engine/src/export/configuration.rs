//! A ClusterConfiguration: the inventory of what each profile has deployed on a cluster.

use std::collections::{BTreeMap, BTreeSet};

use fleet_twin_model::api::{Feature, without_empty};
use fleet_twin_model::event::ClusterId;
use serde_json::{Value, json};

use super::{config_version, owner_reference, resource_json};
use crate::state::{ProfileId, State};
use crate::summary::Status;

impl State {
    /// For each cluster, the profiles that match it or still have a summary there.
    pub(super) fn configuration_owners(&self) -> BTreeMap<ClusterId, BTreeSet<ProfileId>> {
        let mut owners: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for id in self.profiles.ids() {
            let slot = &self.profiles[id];
            let present = slot
                .status
                .matching
                .iter()
                .filter(|cluster| self.clusters[**cluster].cached.is_some());
            for cluster in present.chain(slot.summaries.keys()) {
                owners.entry(*cluster).or_default().insert(id);
            }
        }
        owners
    }

    pub(super) fn export_configuration(
        &self,
        cluster: ClusterId,
        owners: &BTreeSet<ProfileId>,
    ) -> Value {
        let (mut references, mut of_cluster_profiles, mut of_profiles) =
            (Vec::new(), Vec::new(), Vec::new());
        for slot in owners.iter().map(|id| &self.profiles[*id]) {
            let Some(key) = slot.cached.as_ref().map(|profile| &profile.key) else {
                continue;
            };
            let features = slot
                .summaries
                .get(&cluster)
                .map(|id| inventory(&self.summaries[*id].status));
            references.push(owner_reference(key));
            if key.namespace.is_empty() {
                of_cluster_profiles
                    .push(json!({"clusterProfileName": key.name, "Features": features}));
            } else {
                of_profiles.push(json!({"profileName": key.name, "Features": features}));
            }
        }
        let slot = &self.clusters[cluster];
        json!({
            "apiVersion": config_version(),
            "kind": "ClusterConfiguration",
            "metadata": {
                "name": format!("{}--{}", slot.cluster_type().infix(), slot.key.name),
                "namespace": slot.key.namespace,
                "labels": self.cluster_labels(cluster),
                "ownerReferences": references,
            },
            "status": without_empty(json!({"clusterProfileResources": of_cluster_profiles, "profileResources": of_profiles})),
        })
    }
}

fn inventory(status: &Status) -> Value {
    let feature_json = |feature: Feature| {
        let charts = status
            .releases
            .iter()
            .filter(|_| feature == Feature::Helm)
            .filter_map(|entry| {
                let ((version, at), request) = (entry.listed.as_ref()?, entry.settled.as_ref()?);
                Some(json!({
                    "repoURL": request.repository_url,
                    "releaseName": entry.release.name(),
                    "namespace": entry.release.namespace(),
                    "chartVersion": version,
                    "lastAppliedTime": at.timestamp(),
                }))
            });
        let resources = status
            .records()
            .into_iter()
            .flat_map(|records| &records.deployed[feature as usize])
            .map(|deployed| {
                let mut resource = resource_json(&deployed.manifest);
                json_patch::merge(
                    &mut resource,
                    &json!({"deploymentType": deployed.target, "lastAppliedTime": deployed.at.timestamp()}),
                );
                resource
            });
        let (charts, resources): (Vec<_>, Vec<_>) = (charts.collect(), resources.collect());
        (charts.len() + resources.len() > 0)
            .then(|| json!({"featureID": feature, "charts": charts, "resources": resources}))
    };
    Feature::ALL.into_iter().filter_map(feature_json).collect()
}
