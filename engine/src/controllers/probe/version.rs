//! The label that gives a cluster's Kubernetes version.
//!
//! Writing it is an edit of every cluster, so that is put off until something names the label. Until then only
//! the clusters that are probed anyway carry it, and exports show it on the others.

use fleet_twin_model::api::keys::VERSION_LABEL;
use fleet_twin_model::api::{Cluster, ClusterType, Manifest};
use fleet_twin_model::event::{ClusterId, Unknown, UnknownKind};
use fleet_twin_model::{ASSUMED_VERSION, InputCompleteness, Name, semver};
use serde_json::{Value, json};

use super::Probes;
use crate::controllers::Manager;
use crate::management::ManagementCluster;
use crate::runtime::Runtime;

fn mentions_label(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(VERSION_LABEL),
        Value::Array(items) => items.iter().any(mentions_label),
        Value::Object(entries) => entries
            .iter()
            .any(|(key, value)| key == VERSION_LABEL || mentions_label(value)),
        _ => false,
    }
}

fn label_for(version: &str) -> Option<String> {
    let [major, minor, patch] = semver::Version::parse(version)?.numbers;
    Some(format!("v{major}.{minor}.{patch}"))
}

fn version_of<'a>(runtime: &Runtime, cluster: &'a Cluster) -> Option<&'a str> {
    let assumed =
        (runtime.settings().completeness == InputCompleteness::Complete).then_some(ASSUMED_VERSION);
    cluster.manifest.body()["status"]["version"]
        .as_str()
        .or(assumed)
}

impl Probes {
    pub(super) fn is_version_label_read(&self, runtime: &Runtime) -> bool {
        runtime.settings().reads_version_label || self.is_version_label_named
    }

    /// Labels every cluster if `object` is the first to name the label.
    pub fn look_for_version_label(
        &mut self,
        manager: &mut Manager<'_>,
        management: &mut ManagementCluster,
        object: &Manifest,
    ) {
        let key = object.key();
        let may_read_labels = ClusterType::of(key).is_none()
            && (key.group.ends_with("projectsveltos.io") || key.kind == "ConfigMap");
        if !may_read_labels || self.is_version_label_read(manager.runtime) {
            return;
        }
        let body = object.body();
        if mentions_label(&body["spec"]) || mentions_label(&body["data"]) {
            self.is_version_label_named = true;
            for cluster in manager.runtime.clusters.ids() {
                self.on_cluster_changed(manager, management, cluster);
            }
        }
    }

    /// A label that the input gives stands until `status.version` changes.
    pub(super) fn write_version_label(
        &mut self,
        runtime: &mut Runtime,
        management: &mut ManagementCluster,
        id: ClusterId,
        cluster: &Cluster,
    ) {
        let version = version_of(runtime, cluster);
        let mut has_changed = false;
        if let Some(version) = version {
            let previous = self.versions.insert(id, Name::from(version));
            has_changed = previous.is_some_and(|previous| &*previous != version);
        }
        let is_up_to_date = cluster.labels.contains_key(VERSION_LABEL) && !has_changed;
        if !cluster.ready || cluster.pull_mode || is_up_to_date {
            return;
        }
        if let Some(label) = version.and_then(label_for) {
            let patch = json!({"metadata": {"labels": {VERSION_LABEL: label}}});
            management.edit(runtime, cluster.manifest.key(), |object| {
                json_patch::merge(object, &patch)
            });
        } else if self.is_version_label_read(runtime) {
            let cause = format!(
                "the label {VERSION_LABEL} is read, and the cluster's object gives no version"
            );
            let unknown = Unknown::new(
                UnknownKind::ClusterState,
                cause,
                "give the cluster that label, or a status with `ready: true` and its `version`",
            );
            self.probe_mut(id).report_unknown(runtime, id, unknown);
        }
    }
}

/// Adds to a SveltosCluster the status and the label that the probes which were not run would have written.
pub(in crate::controllers) fn add_implied_status(
    runtime: &Runtime,
    cluster: &Cluster,
    object: &mut Value,
) {
    let mut patch = json!({"status": {"ready": cluster.ready}});
    if cluster.ready && !cluster.pull_mode {
        if object["status"]["connectionStatus"].is_null() {
            patch["status"]["connectionStatus"] = "Healthy".into();
        }
        if let Some(version) = version_of(runtime, cluster) {
            patch["status"]["version"] = version.into();
            if !cluster.labels.contains_key(VERSION_LABEL) {
                patch["metadata"]["labels"][VERSION_LABEL] = label_for(version).into();
            }
        }
    }
    json_patch::merge(object, &patch);
}
