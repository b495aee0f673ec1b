//! The label that gives a cluster's Kubernetes version.
//!
//! Writing it is an edit of every cluster, so that is put off until something names the label. Until then only
//! the clusters that are probed anyway carry it, and exports show it on the others.

use fleet_twin_model::api::keys::VERSION_LABEL;
use fleet_twin_model::api::{Cluster, ClusterType, Manifest};
use fleet_twin_model::event::{ClusterId, Unknown, UnknownKind};
use fleet_twin_model::{ASSUMED_VERSION, Name, World, semver};
use serde_json::{Value, json};

use crate::controllers::{Controllers, State};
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

impl State<'_> {
    pub(super) fn is_version_label_read(&self) -> bool {
        self.runtime.settings().reads_version_label || self.controllers.probes.is_label_named
    }

    pub(in crate::controllers) fn look_for_version_label(&mut self, object: &Manifest) {
        let (key, body) = (object.key(), object.body());
        let may_read_it = match ClusterType::of(key) {
            Some(_) => false,
            None => key.group.ends_with("projectsveltos.io") || key.kind == "ConfigMap",
        };
        if may_read_it
            && !self.is_version_label_read()
            && ["spec", "data"]
                .iter()
                .any(|part| mentions_label(&body[part]))
        {
            self.controllers.probes.is_label_named = true;
            self.runtime
                .clusters
                .ids()
                .for_each(|cluster| self.cluster_changed_for_probes(cluster));
        }
    }

    /// A label that the input gives stands until `status.version` changes.
    pub(super) fn label_version(&mut self, id: ClusterId, cluster: &Cluster) {
        let (version, is_labelled) = (
            self.controllers.version_of(self.runtime, cluster),
            cluster.labels.contains_key(VERSION_LABEL),
        );
        let before = version.and_then(|version| {
            self.controllers
                .probes
                .versions
                .insert(id, Name::from(version))
        });
        let has_changed = before.is_some_and(|before| Some(&*before) != version);
        match version.and_then(label_for) {
            _ if !cluster.ready || cluster.pull_mode || (is_labelled && !has_changed) => {}
            Some(label) => self
                .management
                .edit(self.runtime, cluster.manifest.key(), |object| {
                    json_patch::merge(
                        object,
                        &json!({"metadata": {"labels": {VERSION_LABEL: label}}}),
                    );
                }),
            None if self.is_version_label_read() => {
                let cause = format!(
                    "the label {VERSION_LABEL} is read, and the cluster's object gives no version"
                );
                self.doubt_cluster(
                    id,
                    Unknown::new(
                        UnknownKind::ClusterState,
                        cause,
                        "give the cluster that label, or a status with `ready: true` and its `version`",
                    ),
                );
            }
            None => {}
        }
    }
}

impl Controllers {
    /// Adds what the probes that were not run would have written.
    pub fn export_probe(&self, runtime: &Runtime, cluster: &Cluster, object: &mut Value) {
        let mut written = json!({"status": {"ready": cluster.ready}});
        if cluster.ready && !cluster.pull_mode {
            if object["status"]["connectionStatus"].is_null() {
                written["status"]["connectionStatus"] = "Healthy".into();
            }
            if let Some(version) = self.version_of(runtime, cluster) {
                written["status"]["version"] = version.into();
                if !cluster.labels.contains_key(VERSION_LABEL) {
                    written["metadata"]["labels"][VERSION_LABEL] = label_for(version).into();
                }
            }
        }
        json_patch::merge(object, &written);
    }

    fn version_of<'a>(&self, runtime: &Runtime, cluster: &'a Cluster) -> Option<&'a str> {
        let assumed = (runtime.settings().world == World::Closed).then_some(ASSUMED_VERSION);
        cluster.manifest.body()["status"]["version"]
            .as_str()
            .or(assumed)
    }
}
