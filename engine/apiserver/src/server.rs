//! The API server's state, and the only two functions that change it.

use std::sync::Arc;

use fleet_twin_model::Name;
use fleet_twin_model::api::{LiveObject, ObjectKey, kinds};
use smallvec::SmallVec;

use crate::{ApiError, ObjectStore, Record};

pub(crate) const CRD: &str = "CustomResourceDefinition";

/// Which namespaces exist in a cluster.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Namespaces {
    /// The built-in ones and those with a Namespace object, as in Kubernetes.
    MustBeCreated,
    /// Every one. The management cluster needs this, because a repository's manifests seldom hold
    /// all the namespaces that they use.
    AllExist,
}

/// The objects of one cluster.
///
/// Invariants:
/// - Each object is stored under its manifest's key.
/// - A [`Write`](crate::Write) that creates finds no object when it is committed, and any other finds one.
/// - When a Namespace or a CRD is deleted, each object in it or of its kind is gone or terminating.
pub struct ApiServer<R = LiveObject> {
    objects: ObjectStore<R>,
    namespaces: Namespaces,
    /// The sorted names of the Namespace objects, since nearly every write asks for one. It stays empty
    /// under [`Namespaces::AllExist`].
    namespace_index: SmallVec<[Name; 2]>,
}

impl<R: Record> ApiServer<R> {
    pub fn new(namespaces: Namespaces) -> Self {
        Self {
            objects: ObjectStore::default(),
            namespaces,
            namespace_index: SmallVec::new(),
        }
    }

    pub fn get(&self, key: &ObjectKey) -> Option<&R> {
        self.objects.get(key)
    }

    pub fn contains(&self, key: &ObjectKey) -> bool {
        self.get(key).is_some()
    }

    /// Every object, for listing.
    pub fn objects(&self) -> &ObjectStore<R> {
        &self.objects
    }

    pub fn has_namespace(&self, name: &str) -> bool {
        self.namespaces == Namespaces::AllExist
            || kinds::is_built_in_namespace(name)
            || self.search_namespace(name).is_ok()
    }

    /// Fails as the creation of an object in a missing namespace does.
    pub fn require_namespace(&self, name: &str) -> Result<(), ApiError> {
        if self.has_namespace(name) {
            Ok(())
        } else {
            Err(ApiError::NamespaceNotFound(name.into()))
        }
    }

    /// Whether a CRD in the cluster defines the kind.
    pub fn has_crd_for(&self, group: &str, kind: &str) -> bool {
        self.objects
            .of_kind(CRD)
            .any(|crd| defined_kind(crd.object()) == Some((group, kind)))
    }

    /// Stores the record, and returns the one that it replaces.
    pub(crate) fn insert(&mut self, record: Arc<R>) -> Option<Arc<R>> {
        let key = record.object().manifest.key().clone();
        if self.namespaces == Namespaces::MustBeCreated
            && is_namespace(&key)
            && let Err(position) = self.search_namespace(&key.name)
        {
            self.namespace_index.insert(position, key.name.clone());
        }
        self.objects.insert(key, record)
    }

    /// Removes this object alone.
    pub(crate) fn remove(&mut self, key: &ObjectKey) -> Option<Arc<R>> {
        let record = self.objects.remove(key)?;
        debug_assert_eq!(
            **record.object().manifest.key(),
            *key,
            "an object is stored under its own key"
        );
        if is_namespace(key) {
            self.namespace_index.retain(|name| *name != key.name);
        }
        Some(record)
    }

    fn search_namespace(&self, name: &str) -> Result<usize, usize> {
        self.namespace_index
            .binary_search_by(|known| (**known).cmp(name))
    }
}

/// Other API groups may have a kind of the same name.
pub(crate) fn is_namespace(key: &ObjectKey) -> bool {
    key.kind == "Namespace" && key.group.is_empty()
}

/// The group and the kind that a CRD defines.
pub(crate) fn defined_kind(crd: &LiveObject) -> Option<(&str, &str)> {
    let spec = &crd.manifest.body()["spec"];
    Some((spec["group"].as_str()?, spec["names"]["kind"].as_str()?))
}
