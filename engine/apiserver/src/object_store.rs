//! The objects of one cluster, in the order of their keys.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_twin_model::api::{LiveObject, ObjectKey};

use crate::Record;

/// A map that applies no rules. A clone shares the objects with the original.
#[derive(Clone)]
pub struct ObjectStore<R = LiveObject>(BTreeMap<Arc<ObjectKey>, Arc<R>>);

impl<R> Default for ObjectStore<R> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<R: Record> ObjectStore<R> {
    pub fn get(&self, key: &ObjectKey) -> Option<&R> {
        self.0.get(key).map(Arc::as_ref)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Arc<ObjectKey>, &R)> + Clone {
        self.0.iter().map(|(key, record)| (key, record.as_ref()))
    }

    pub fn keys(&self) -> impl Iterator<Item = &Arc<ObjectKey>> + Clone {
        self.0.keys()
    }

    pub fn values(&self) -> impl Iterator<Item = &R> + Clone {
        self.0.values().map(Arc::as_ref)
    }

    /// The objects whose keys are `first` or later.
    pub fn starting_at(&self, first: &ObjectKey) -> impl Iterator<Item = &R> + use<'_, R> {
        let range = self.0.range::<ObjectKey, _>(first..);
        range.map(|(_, record)| record.as_ref())
    }

    /// The objects of a kind, in any API group.
    pub fn of_kind(&self, kind: &str) -> impl Iterator<Item = &R> + use<'_, R> {
        let first = ObjectKey::first_of(kind);
        self.starting_at(&first)
            .take_while(move |record| record.object().manifest.key().kind == first.kind)
    }

    /// Returns the object that had the key before.
    pub fn insert(&mut self, key: Arc<ObjectKey>, record: Arc<R>) -> Option<Arc<R>> {
        self.0.insert(key, record)
    }

    pub fn remove(&mut self, key: &ObjectKey) -> Option<Arc<R>> {
        self.0.remove(key)
    }
}
