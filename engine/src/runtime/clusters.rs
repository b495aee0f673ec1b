//! The clusters of the fleet, as the controllers last saw their objects.

use std::ops::Index;
use std::sync::Arc;

use fleet_twin_model::api::{Cluster, ClusterSelection, ClusterType, ObjectKey};
use fleet_twin_model::event::{ClusterId, ClusterRef};
use fleet_twin_model::{Digest, Name};
use serde_json::{Value, json};

use crate::table::Table;

/// Every cluster that was ever stored or referred to. The first is the management cluster, which
/// has no object. An entry changes only when a watch event for its object arrives.
pub(crate) struct Clusters(Table<ClusterId, ClusterEntry>);

pub(crate) struct ClusterEntry {
    pub key: ObjectKey,
    /// The cluster's id, and its name on the timeline.
    pub reference: ClusterRef,
    /// Keys the random draws about this cluster.
    pub salt: Digest,
    /// The cluster's object in the informer cache, if it exists.
    pub cached: Option<Arc<Cluster>>,
    /// Whether the object has a deletion timestamp.
    pub deleting: bool,
}

impl Clusters {
    pub(super) fn new() -> Self {
        let mut table = Table::default();
        let key = ObjectKey::first_of("");
        let id = table.intern(&key, |_| ClusterEntry::new(&key, ClusterRef::management()));
        assert_eq!(id, ClusterId::MANAGEMENT, "the first row has the first id");
        Self(table)
    }

    pub fn find(&self, key: &ObjectKey) -> Option<ClusterId> {
        self.0.find(key)
    }

    /// The id of the cluster with this key. If it is new, `name` gives its name on the timeline.
    pub fn intern(&mut self, key: &ObjectKey, name: impl FnOnce() -> Name) -> ClusterId {
        self.0.intern(key, |id| {
            ClusterEntry::new(key, ClusterRef { id, name: name() })
        })
    }

    /// The ids of all clusters, beginning with the management cluster.
    pub fn ids(&self) -> impl Iterator<Item = ClusterId> + use<> {
        self.0.ids()
    }

    /// The ids of all clusters but the management cluster.
    pub fn managed_ids(&self) -> impl Iterator<Item = ClusterId> + use<> {
        self.0.ids().skip(1)
    }

    /// Stores a cluster's new object. Returns whether the change passes the watch predicates of the
    /// profile and set controllers.
    pub fn on_watch_event(
        &mut self,
        id: ClusterId,
        object: Option<Arc<Cluster>>,
        deleting: bool,
    ) -> bool {
        assert_ne!(
            id,
            ClusterId::MANAGEMENT,
            "the management cluster has no object"
        );
        let entry = &mut self.0[id];
        let passes_predicates = match (&entry.cached, &object) {
            (Some(old), Some(new)) => {
                old.labels != new.labels
                    || old.ready != new.ready
                    || entry.deleting != deleting
                    || (old.paused && !new.paused)
                    || annotations(old) != annotations(new)
            }
            _ => true,
        };
        entry.cached = object;
        entry.deleting = deleting;
        passes_predicates
    }

    /// A list of object references to these clusters, as a status holds it.
    pub fn object_references(&self, ids: impl IntoIterator<Item = ClusterId>) -> Value {
        let references = ids.into_iter().map(|id| self[id].object_reference());
        references.collect()
    }
}

fn annotations(cluster: &Cluster) -> &Value {
    &cluster.manifest.body()["metadata"]["annotations"]
}

impl Index<ClusterId> for Clusters {
    type Output = ClusterEntry;

    fn index(&self, id: ClusterId) -> &ClusterEntry {
        &self.0[id]
    }
}

impl ClusterEntry {
    fn new(key: &ObjectKey, reference: ClusterRef) -> Self {
        Self {
            key: key.clone(),
            reference,
            salt: Digest::of(key),
            cached: None,
            deleting: false,
        }
    }

    pub fn id(&self) -> ClusterId {
        self.reference.id
    }

    pub fn cluster_type(&self) -> ClusterType {
        ClusterType::of(&self.key).unwrap_or(ClusterType::Sveltos)
    }

    pub fn is_ready(&self) -> bool {
        self.cached.as_ref().is_some_and(|cluster| cluster.ready)
    }

    pub fn is_paused(&self) -> bool {
        self.cached.as_ref().is_some_and(|cluster| cluster.paused)
    }

    /// Whether the cluster is ready and not paused, so that Sveltos deploys to it.
    pub fn accepts_deployments(&self) -> bool {
        self.is_ready() && !self.is_paused()
    }

    /// Whether the cluster's object does not exist or is being deleted.
    pub fn is_gone(&self) -> bool {
        self.cached.is_none() || self.deleting
    }

    /// Whether `choice` names the cluster or selects it. A selector sees only ready clusters.
    pub fn matches(&self, choice: &ClusterSelection) -> bool {
        match &self.cached {
            Some(cluster) if cluster.ready && !self.deleting => {
                choice.matches(&self.key, &cluster.labels)
            }
            _ => choice.names(&self.key),
        }
    }

    pub fn object_reference(&self) -> Value {
        json!({
            "apiVersion": format!("{}/v1beta1", self.key.group),
            "kind": self.key.kind,
            "namespace": self.key.namespace,
            "name": self.key.name,
        })
    }
}
