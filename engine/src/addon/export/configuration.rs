//! A ClusterConfiguration: the inventory of what each profile has deployed on a cluster.

use std::collections::{BTreeMap, BTreeSet};

use fleet_twin_model::api::{Feature, without_empty};
use fleet_twin_model::event::ClusterId;
use serde_json::{Value, json};

use super::{Exporter, cluster_labels, config_api_version, owner_reference, resource_reference};
use crate::addon::ProfileId;
use crate::addon::summary::{DeployedObject, ReleaseEntry, Status};
use crate::runtime::ClusterEntry;

impl Exporter<'_> {
    /// For each cluster, the profiles that match it or still have a summary there.
    pub(super) fn configuration_owners(&self) -> BTreeMap<ClusterId, BTreeSet<ProfileId>> {
        let mut owners: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for id in self.profiles.ids() {
            let matching = self.profiles[id].status.matching.iter();
            let existing =
                matching.filter(|cluster| self.runtime.clusters[**cluster].cached.is_some());
            for cluster in existing.chain(self.summaries.of_profile(id).keys()) {
                owners.entry(*cluster).or_default().insert(id);
            }
        }
        owners
    }

    pub(super) fn cluster_configuration(
        &self,
        cluster: &ClusterEntry,
        owners: &BTreeSet<ProfileId>,
    ) -> Value {
        let mut owner_references = Vec::new();
        let mut cluster_profile_resources = Vec::new();
        let mut profile_resources = Vec::new();
        for &id in owners {
            let Some(profile) = &self.profiles[id].cached else {
                continue;
            };
            let key = &profile.key;
            let summary = self.summaries.find(id, cluster.id());
            let features = summary.map(|summary| inventory(&self.summaries[summary].status));
            owner_references.push(owner_reference(key));
            if key.namespace.is_empty() {
                cluster_profile_resources
                    .push(json!({"clusterProfileName": key.name, "Features": features}));
            } else {
                profile_resources.push(json!({"profileName": key.name, "Features": features}));
            }
        }
        json!({
            "apiVersion": config_api_version(),
            "kind": "ClusterConfiguration",
            "metadata": {
                "name": format!("{}--{}", cluster.cluster_type().infix(), cluster.key.name),
                "namespace": cluster.key.namespace,
                "labels": cluster_labels(cluster),
                "ownerReferences": owner_references,
            },
            "status": without_empty(json!({
                "clusterProfileResources": cluster_profile_resources,
                "profileResources": profile_resources,
            })),
        })
    }
}

/// An entry for each feature that has deployed anything.
fn inventory(status: &Status) -> Value {
    let mut features = Vec::new();
    for feature in Feature::ALL {
        let charts: Vec<_> = match feature {
            Feature::Helm => status.releases.iter().filter_map(chart_entry).collect(),
            Feature::Resources | Feature::Kustomize => Vec::new(),
        };
        let resources: Vec<_> = status
            .deployed_objects(feature)
            .iter()
            .map(resource_entry)
            .collect();
        if !charts.is_empty() || !resources.is_empty() {
            features.push(json!({"featureID": feature, "charts": charts, "resources": resources}));
        }
    }
    features.into()
}

fn chart_entry(entry: &ReleaseEntry) -> Option<Value> {
    let (version, at) = entry.inventory.as_ref()?;
    Some(json!({
        "repoURL": entry.last_deployed.as_ref()?.repository_url,
        "releaseName": entry.release.name(),
        "namespace": entry.release.namespace(),
        "chartVersion": version,
        "lastAppliedTime": at.timestamp(),
    }))
}

fn resource_entry(deployed: &DeployedObject) -> Value {
    let mut entry = resource_reference(&deployed.manifest);
    entry["deploymentType"] = json!(deployed.target);
    entry["lastAppliedTime"] = deployed.at.timestamp().into();
    entry
}
