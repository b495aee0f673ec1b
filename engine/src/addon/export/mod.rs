//! The add-on controller's objects in the shape in which Sveltos stores them, built on demand.

mod configuration;
mod reports;
mod summary;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use fleet_twin_model::Digest;
use fleet_twin_model::api::{
    Manifest, ObjectKey, Profile, Resource, SecretVisibility, kinds, without_empty,
};
use serde_json::{Value, json};

pub(super) use self::reports::{cluster_report, resource_summary};
use super::drift::DriftDetector;
use super::profile::ClusterList;
use super::{ProfileController, SetController, Summaries};
use crate::management::{StoredObject, uid};
use crate::runtime::{ClusterEntry, Runtime};

pub(crate) struct Exporter<'a> {
    pub(super) runtime: &'a Runtime,
    pub(super) secrets: SecretVisibility,
    pub(super) profiles: &'a ProfileController,
    pub(super) sets: &'a SetController,
    pub(super) summaries: &'a Summaries,
    pub(super) drift: &'a DriftDetector,
}

impl Exporter<'_> {
    /// A stored object, with what the API server and the add-on controller have added to it.
    pub fn stored_object(&self, stored: &StoredObject) -> Value {
        let key = stored.object.manifest.key();
        let mut object = stored.object.to_json(self.secrets);
        let timestamps = json!({
            "creationTimestamp": stored.created.timestamp(),
            "deletionTimestamp": stored.deleted.map(|at| at.timestamp()),
        });
        json_patch::merge(&mut object["metadata"], &timestamps);
        match &stored.resource {
            Resource::Profile(profile) => {
                let finalizer = format!("{}finalizer.projectsveltos.io", key.kind.to_lowercase());
                object["apiVersion"] = config_api_version().into();
                object["metadata"]["uid"] = uid(key).into();
                object["metadata"]["finalizers"] = json!([finalizer]);
                object["spec"] = self.profile_spec(profile);
                object["status"] = self.profile_status(profile);
            }
            Resource::Set(_) => object["status"] = self.sets.status(self.runtime, key),
            _ => {}
        }
        object
    }

    /// Visits each cluster's ClusterConfiguration, and its ClusterSummaries with their ClusterReports.
    pub fn visit_derived_objects(&self, visit: &mut dyn FnMut(Value)) {
        for (cluster, owners) in self.configuration_owners() {
            let entry = &self.runtime.clusters[cluster];
            visit(self.cluster_configuration(entry, &owners));
            let mut ids = self.summaries.on_cluster(cluster).to_vec();
            ids.sort_by_cached_key(|id| self.summaries[*id].name(entry));
            for id in ids {
                visit(self.cluster_summary(id));
                let summary = &self.summaries[id];
                if summary.spec.spec.is_dry_run() {
                    visit(cluster_report(summary, entry));
                }
            }
        }
    }

    fn profile_spec(&self, profile: &Profile) -> Value {
        let mut spec = without_empty(json!(profile.spec));
        if self.secrets == SecretVisibility::Masked {
            profile.hidden.mask(&mut spec);
        }
        spec
    }

    fn profile_status(&self, profile: &Profile) -> Value {
        let Some(id) = self.profiles.find(&profile.key) else {
            return json!({});
        };
        let status = &self.profiles[id].status;
        let clusters = &self.runtime.clusters;
        let cluster_list = |list: &ClusterList| {
            json!({
                "hash": list.hash.map(encode_hash),
                "clusters": clusters.object_references(list.clusters.iter().copied()),
            })
        };
        let failed = status.failed.iter().map(|(cluster, at)| {
            json!({
                "clusterRef": clusters[*cluster].object_reference(),
                "failureMessage": "metadata.labels: Invalid value: must be no more than 63 characters",
                "lastFailureTime": at.timestamp(),
            })
        });
        without_empty(json!({
            "matchingClusters": clusters.object_references(status.matching.iter().copied()),
            "updatingClusters": cluster_list(&status.updating),
            "updatedClusters": cluster_list(&status.updated),
            "failedClusters": failed.collect::<Value>(),
            "reconciliationSuspended": profile.is_paused(),
            "suspensionReason": profile.is_paused().then(|| format!("{} is paused", profile.key.kind)),
        }))
    }
}

/// The labels by which Sveltos ties an object to a cluster.
fn cluster_labels(cluster: &ClusterEntry) -> Value {
    json!({
        "projectsveltos.io/cluster-name": cluster.key.name,
        "projectsveltos.io/cluster-type": cluster.cluster_type(),
    })
}

/// The labels by which Sveltos ties an object to a profile and a cluster.
fn summary_labels(profile: &ObjectKey, cluster: &ClusterEntry) -> Value {
    let profile_label = if profile.namespace.is_empty() {
        "projectsveltos.io/cluster-profile-name"
    } else {
        "projectsveltos.io/profile-name"
    };
    let mut labels = cluster_labels(cluster);
    labels[profile_label] = json!(profile.name);
    labels
}

fn config_api_version() -> String {
    format!("{}/v1beta1", kinds::CONFIG_GROUP)
}

fn encode_hash(digest: Digest) -> String {
    BASE64_STANDARD.encode(digest.sha256())
}

fn owner_reference(profile: &ObjectKey) -> Value {
    json!({
        "apiVersion": config_api_version(),
        "kind": profile.kind,
        "name": profile.name,
        "uid": uid(profile),
    })
}

/// The fields by which reports and inventories name an object.
fn resource_reference(manifest: &Manifest) -> Value {
    let key = manifest.key();
    json!({
        "group": key.group,
        "version": manifest.api_version().rsplit('/').next(),
        "kind": key.kind,
        "namespace": key.namespace,
        "name": key.name,
    })
}
