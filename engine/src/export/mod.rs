//! The management cluster's objects in the shape in which Sveltos stores them, built on demand.

mod configuration;
mod reports;
mod summary;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use fleet_twin_model::Digest;
use fleet_twin_model::api::{
    ClusterType, ObjectKey, Profile, Resource, Secrets, kinds, without_empty,
};
use fleet_twin_model::event::ClusterId;
use serde_json::{Value, json};

use crate::profile::ClusterList;
use crate::state::State;
use crate::store::Stored;

impl State {
    pub fn export(&self, secrets: Secrets, visit: &mut dyn FnMut(Value)) {
        self.store
            .values()
            .for_each(|stored| visit(self.export_stored(stored, secrets)));
        for (cluster, owners) in self.configuration_owners() {
            visit(self.export_configuration(cluster, &owners));
            let mut summaries = self.clusters[cluster].summaries.clone();
            summaries.sort_by_cached_key(|id| self.summary_name(*id));
            for id in summaries {
                visit(self.export_summary(id, secrets));
                if self.summaries[id].spec.spec.is_dry_run() {
                    visit(self.export_report(id));
                }
            }
        }
        self.export_controlled(secrets, visit);
    }

    fn export_stored(&self, stored: &Stored, secrets: Secrets) -> Value {
        let (mut object, key) = (stored.object.to_json(secrets), stored.object.manifest.key());
        let times = json!({"creationTimestamp": stored.created.timestamp(), "deletionTimestamp": stored.deleted.map(|at| at.timestamp())});
        json_patch::merge(&mut object["metadata"], &times);
        match &stored.resource {
            Resource::Profile(profile) => {
                object["apiVersion"] = config_version().into();
                object["metadata"]["uid"] = uid(key).into();
                object["metadata"]["finalizers"] = json!([format!(
                    "{}finalizer.projectsveltos.io",
                    key.kind.to_lowercase()
                )]);
                object["spec"] = spec_json(profile, secrets);
                object["status"] = self.profile_status(profile);
            }
            Resource::Set(_) => object["status"] = self.set_status(key),
            Resource::Cluster(cluster) if ClusterType::of(key) == Some(ClusterType::Sveltos) => {
                self.export_probe(cluster, &mut object);
            }
            _ => {}
        }
        self.export_status(stored, &mut object);
        object
    }

    fn profile_status(&self, profile: &Profile) -> Value {
        let Some(status) = self
            .profiles
            .find(&profile.key)
            .map(|id| &self.profiles[id].status)
        else {
            return json!({});
        };
        let list = |list: &ClusterList| json!({"hash": list.spec.map(hash), "clusters": self.cluster_refs(list.clusters.iter().copied())});
        let failed = status.failed.iter().map(|(cluster, at)| {
            json!({
                "clusterRef": self.cluster_refs([*cluster])[0],
                "failureMessage": "metadata.labels: Invalid value: must be no more than 63 characters",
                "lastFailureTime": at.timestamp(),
            })
        });
        without_empty(json!({
            "matchingClusters": self.cluster_refs(status.matching.iter().copied()),
            "updatingClusters": list(&status.updating),
            "updatedClusters": list(&status.updated),
            "failedClusters": failed.collect::<Value>(),
            "reconciliationSuspended": profile.is_paused(),
            "suspensionReason": profile.is_paused().then(|| format!("{} is paused", profile.key.kind)),
        }))
    }

    pub fn cluster_refs(&self, clusters: impl IntoIterator<Item = ClusterId>) -> Value {
        let reference = |cluster| {
            let ObjectKey {
                kind,
                namespace,
                name,
                group,
            } = &self.clusters[cluster].key;
            json!({"apiVersion": format!("{group}/v1beta1"), "kind": kind, "namespace": namespace, "name": name})
        };
        clusters.into_iter().map(reference).collect()
    }

    /// The labels by which Sveltos ties an object to a cluster.
    fn cluster_labels(&self, cluster: ClusterId) -> Value {
        let slot = &self.clusters[cluster];
        json!({"projectsveltos.io/cluster-name": slot.key.name, "projectsveltos.io/cluster-type": slot.cluster_type()})
    }
}

fn spec_json(profile: &Profile, secrets: Secrets) -> Value {
    let mut spec = without_empty(json!(profile.spec));
    if secrets == Secrets::Masked {
        profile.hidden.mask(&mut spec);
    }
    spec
}

fn config_version() -> String {
    format!("{}/v1beta1", kinds::CONFIG_GROUP)
}

fn hash(digest: Digest) -> String {
    BASE64_STANDARD.encode(digest.sha256())
}

pub(crate) fn uid(key: &ObjectKey) -> String {
    let hex: String = Digest::of(key)
        .sha256()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    format!(
        "{}-{}-{}-{}-{}",
        &hex[..8],
        &hex[8..12],
        &hex[12..16],
        &hex[16..20],
        &hex[20..32]
    )
}

fn owner_reference(profile: &ObjectKey) -> Value {
    json!({"apiVersion": config_version(), "kind": profile.kind, "name": profile.name, "uid": uid(profile)})
}

/// How reports and inventories name an object.
fn resource_json(manifest: &fleet_twin_model::api::Manifest) -> Value {
    let (key, version) = (manifest.key(), manifest.api_version().rsplit('/').next());
    json!({"group": key.group, "version": version, "kind": key.kind, "namespace": key.namespace, "name": key.name})
}
