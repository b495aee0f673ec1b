//! What loaded objects are to a fleet: its clusters, and the summaries of an export.

use fleet_twin_engine::api::{ClusterType, Manifest, ObjectKey, items, kinds};
use serde_json::Value;

use crate::rafay;

/// Whether the object stands for a cluster, as such or as one of Rafay's.
pub(crate) fn makes_cluster(key: &ObjectKey) -> bool {
    ClusterType::of(key).is_some() || rafay::Kind::of(key) == Some(rafay::Kind::Cluster)
}

/// Whether it tells Flux to apply a folder, which a load does not follow.
pub(crate) fn is_flux_kustomization(key: &ObjectKey) -> bool {
    key.group == "kustomize.toolkit.fluxcd.io"
}

pub(crate) fn is_summary(key: &ObjectKey) -> bool {
    key.kind == "ClusterSummary" && key.group == kinds::CONFIG_GROUP
}

/// A ClusterSummary of an export. It names its cluster and its profile as the timeline does.
#[derive(Clone, Copy)]
pub(crate) struct ExportedSummary<'a>(&'a Value);

impl<'a> ExportedSummary<'a> {
    /// None for any other object.
    pub fn of(object: &'a Manifest) -> Option<Self> {
        is_summary(object.key()).then(|| Self(object.body()))
    }

    pub fn cluster(self) -> String {
        format!("{}/{}", self.spec_text("clusterNamespace"), self.spec_text("clusterName"))
    }

    pub fn is_of(self, profile: &str) -> bool {
        let (kind, label, name) = match profile.split_once('/') {
            Some((namespace, _)) if namespace != self.spec_text("clusterNamespace") => return false,
            Some((_, name)) => ("Profile", "projectsveltos.io/profile-name", name),
            None => ("ClusterProfile", "projectsveltos.io/cluster-profile-name", profile),
        };
        let metadata = &self.0["metadata"];
        metadata["labels"][label] == name
            || items(&metadata["ownerReferences"]).any(|owner| owner["kind"] == kind && owner["name"] == name)
    }

    /// The version of its profile's spec that it was last given.
    pub fn profile_spec(self) -> &'a Value {
        &self.0["spec"]["clusterProfileSpec"]
    }

    pub fn status(self) -> &'a Value {
        &self.0["status"]
    }

    fn spec_text(self, field: &str) -> &'a str {
        self.0["spec"][field].as_str().unwrap_or_default()
    }
}
