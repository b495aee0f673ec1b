//! Finds the objects that a trigger has generated for a cluster, by their labels.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_twin_model::Name;
use fleet_twin_model::api::keys::TRIGGER_LABEL;
use fleet_twin_model::api::{ClusterType, EventTrigger, Labels, Manifest, ObjectKey};
use fleet_twin_model::event::ClusterId;
use serde::Deserialize;
use serde_json::Value;

use super::labels::label;
use crate::controllers::Manager;
use crate::management::ManagementCluster;

/// Generated objects, each with its labels.
pub(super) type GeneratedObjects = BTreeMap<Arc<ObjectKey>, Arc<Labels>>;

/// A source cluster and the name of a trigger.
type Owner = (ClusterId, Name);

/// Invariant: an object is in `by_owner` under exactly the owner that `owners` gives for it.
#[derive(Default)]
pub(super) struct GeneratedIndex {
    by_owner: BTreeMap<Owner, GeneratedObjects>,
    owners: BTreeMap<Arc<ObjectKey>, Owner>,
}

impl GeneratedIndex {
    pub fn objects_of(&self, cluster: ClusterId, trigger: &EventTrigger) -> GeneratedObjects {
        let owner = (cluster, trigger.key().name.clone());
        self.by_owner.get(&owner).cloned().unwrap_or_default()
    }

    /// Keeps the index in step with an object of the management cluster, or with its absence.
    /// The cluster that loses an object is reconciled again.
    pub fn update(
        &mut self,
        manager: &mut Manager<'_>,
        management: &ManagementCluster,
        key: &Arc<ObjectKey>,
        object: Option<&Manifest>,
    ) {
        let previous_owner = self.remove(key);
        let labels = object.map_or(&Value::Null, |object| &object.body()["metadata"]["labels"]);
        let Some(trigger) = labels[TRIGGER_LABEL].as_str() else {
            if let Some((cluster, _)) = previous_owner {
                manager.enqueue_cluster(cluster);
            }
            return;
        };
        let text = |name| labels[&*label(name)].as_str().unwrap_or_default();
        let cluster_type = match text("clustertype") {
            "Capi" => ClusterType::Capi,
            _ => ClusterType::Sveltos,
        };
        let cluster_key = cluster_type.key(text("clusterNamespace"), text("clustername"));
        let cluster = management.cluster_id(manager.runtime, &cluster_key);
        let owner = (cluster, Name::from(trigger));
        let labels = Arc::new(Labels::deserialize(labels).unwrap_or_default());
        self.owners.insert(key.clone(), owner.clone());
        self.by_owner
            .entry(owner)
            .or_default()
            .insert(key.clone(), labels);
    }

    fn remove(&mut self, key: &ObjectKey) -> Option<Owner> {
        let owner = self.owners.remove(key)?;
        let listed = self
            .by_owner
            .get_mut(&owner)
            .and_then(|objects| objects.remove(key));
        assert!(listed.is_some(), "an object is listed under its owner");
        Some(owner)
    }
}
