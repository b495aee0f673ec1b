//! The things in a cluster that a viewer can select, and their form as objects. Secret data is masked.

use std::sync::Arc;

use fleet_twin_model::Name;
use fleet_twin_model::api::{Feature, ObjectKey, ReleaseKey, SecretVisibility};
use fleet_twin_model::event::ClusterId;
use fleet_twin_model::pod::{PodName, WorkloadName};
use fleet_twin_model::workload::{PodView, status};
use fleet_twin_timeline::view::{ClusterView, SummaryView};
use serde_json::{Value, json};

use super::Scene;

/// Something in or about one cluster.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Subject {
    Cluster,
    /// The summary that this profile has, or is yet to get.
    Summary(Name),
    Release(ReleaseKey),
    Node(Name),
    Pod(Arc<WorkloadName>, PodName),
    Object(Arc<ObjectKey>),
}

impl Scene {
    /// The subject as a Kubernetes-style object, or `None` if it does not exist at this point.
    pub fn object(&self, id: ClusterId, subject: &Subject) -> Option<Value> {
        let cluster = self.fleet.cluster(id)?;
        match subject {
            Subject::Cluster => Some(
                self.fleet
                    .stored_cluster(cluster)?
                    .to_json(SecretVisibility::Masked),
            ),
            Subject::Summary(profile) => match cluster.summary(profile) {
                Some(summary) => Some(self.summary_object(cluster, summary)),
                None => Some(
                    self.fleet
                        .stored_profile(profile)?
                        .to_json(SecretVisibility::Masked),
                ),
            },
            Subject::Release(key) => {
                let release = cluster.releases.get(key)?;
                let mut object = json!({"namespace": key.namespace(), "name": key.name(), "owner": release.owner});
                json_patch::merge(&mut object, &json!(release.newest.as_ref()?));
                Some(object)
            }
            Subject::Node(name) => cluster
                .nodes
                .iter()
                .find(|node| node.name == *name)
                .map(|node| status::node(name, node.ready)),
            Subject::Pod(workload, name) => {
                Some(pod_object(cluster, workload, cluster.pod(workload, name)?))
            }
            Subject::Object(key) => Some(status::object(
                cluster.objects.get(key)?,
                cluster.workload_of(key),
                SecretVisibility::Masked,
            )),
        }
    }

    /// The chart versions that a profile asks for, as its spec writes them.
    pub fn wanted_versions(&self, profile: &str) -> Vec<&str> {
        self.fleet
            .profile(profile)
            .into_iter()
            .flat_map(|profile| &profile.spec.helm_charts)
            .map(|chart| &*chart.chart_version)
            .filter(|version| !version.is_empty())
            .collect()
    }

    /// Builds a ClusterSummary. The timeline carries a summary's status but not its spec, so the profile's newest spec
    /// stands in, unless `maxUpdate` holds that back.
    fn summary_object(&self, cluster: &ClusterView, summary: &SummaryView) -> Value {
        let (namespace, name) = cluster.handle.name.split_once('/').unwrap_or_default();
        let is_capi = self
            .fleet
            .registration(cluster)
            .is_some_and(|object| object.key().kind == "Cluster");
        let infix = if is_capi { "capi" } else { "sveltos" };
        let profile = summary
            .profile
            .split_once('/')
            .map(|(_, name)| format!("p--{name}"));
        let features = Feature::ALL.into_iter().filter_map(|feature| {
            let (status, message) = summary.status(feature)?;
            let mut entry = json!({"featureID": feature, "status": status});
            if !message.is_empty()
                && summary.waiting.as_ref().map(|stall| &stall.message) != Some(message)
            {
                entry["failureMessage"] = json!(message);
            }
            Some(entry)
        });
        let current = if self.is_held(cluster, summary) {
            None
        } else {
            self.fleet.stored_profile(&summary.profile)
        };
        let fields = json!({
            "apiVersion": "config.projectsveltos.io/v1beta1",
            "kind": "ClusterSummary",
            "metadata": {
                "name": format!("{}-{infix}-{name}", profile.as_deref().unwrap_or(&summary.profile)),
                "namespace": namespace,
                "creationTimestamp": self.times(cluster, summary).created.timestamp(),
            },
            "spec": {
                "clusterNamespace": namespace,
                "clusterName": name,
                "clusterProfileSpec": current.map(|profile| profile.manifest.masked()["spec"].take()),
            },
            "status": {
                "dependencies": summary.waiting.as_ref().map(|stall| &stall.message),
                "featureSummaries": features.collect::<Value>(),
            },
        });
        // Merging leaves the nulls out.
        let mut object = json!({});
        json_patch::merge(&mut object, &fields);
        object
    }
}

fn pod_object(cluster: &ClusterView, workload: &WorkloadName, pod: &PodView) -> Value {
    let Some(owner) = cluster.object_of_workload(workload) else {
        let metadata = json!({"name": pod.name, "namespace": workload.namespace});
        return json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"nodeName": pod.node}});
    };
    status::pod(owner, pod, SecretVisibility::Masked)
}
