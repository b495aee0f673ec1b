//! The objects of one cluster. Most clusters of a fleet hold the very same ones, so they share them.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_twin_engine::api::{LiveObject, ObjectKey};

/// How many objects a [`Pool`] remembers.
const SLOTS: usize = 256;

/// In the order of their keys.
#[derive(Clone, Default)]
pub struct ObjectStore(BTreeMap<Arc<ObjectKey>, Arc<LiveObject>>);

impl ObjectStore {
    /// The object with this key.
    pub fn get(&self, key: &ObjectKey) -> Option<&LiveObject> {
        self.0.get(key).map(|object| &**object)
    }

    /// Every object, with its key.
    pub fn iter(&self) -> impl Iterator<Item = (&Arc<ObjectKey>, &LiveObject)> + Clone {
        self.0.iter().map(|(key, object)| (key, &**object))
    }

    /// Every key.
    pub fn keys(&self) -> impl Iterator<Item = &Arc<ObjectKey>> + Clone {
        self.0.keys()
    }

    /// Every object.
    pub fn values(&self) -> impl Iterator<Item = &LiveObject> + Clone {
        self.0.values().map(|object| &**object)
    }

    /// The objects from `first` on.
    pub(crate) fn starting_at(&self, first: &ObjectKey) -> impl Iterator<Item = &LiveObject> + use<'_> {
        self.0.range::<ObjectKey, _>(first..).map(|(_, object)| &**object)
    }

    /// The objects of a kind, in any API group.
    pub(crate) fn of_kind(&self, kind: &str) -> impl Iterator<Item = &LiveObject> + use<'_> {
        let first = ObjectKey::first_of(kind);
        self.starting_at(&first).take_while(move |object| object.manifest.key().kind == first.kind)
    }

    pub(crate) fn insert(&mut self, key: &Arc<ObjectKey>, object: Arc<LiveObject>) {
        self.0.insert(key.clone(), object);
    }

    pub(crate) fn remove(&mut self, key: &ObjectKey) -> Option<Arc<LiveObject>> {
        self.0.remove(key)
    }
}

/// The objects that were stored lately, in any cluster.
#[derive(Clone)]
pub(crate) struct Pool(Arc<[Option<Arc<LiveObject>>; SLOTS]>);

impl Default for Pool {
    fn default() -> Self {
        Self(Arc::new([const { None }; SLOTS]))
    }
}

impl Pool {
    /// A copy of the object that is shared already.
    pub fn find(&self, object: &LiveObject) -> Option<Arc<LiveObject>> {
        self.0[slot(object)].as_ref().filter(|known| is_same(known, object)).cloned()
    }

    /// A copy of the object, to be shared from now on.
    pub fn add(&mut self, object: &LiveObject) -> Arc<LiveObject> {
        Arc::make_mut(&mut self.0)[slot(object)].insert(Arc::new(object.clone())).clone()
    }
}

fn slot(object: &LiveObject) -> usize {
    object.manifest.digest().0 as usize % SLOTS
}

/// By identity, since equal content may come from different files.
fn is_same(one: &LiveObject, other: &LiveObject) -> bool {
    let LiveObject { manifest, applied, stamp, release, generation } = one;
    Arc::ptr_eq(manifest, &other.manifest)
        && Arc::ptr_eq(applied, &other.applied)
        && stamp.as_ref().map(Arc::as_ptr) == other.stamp.as_ref().map(Arc::as_ptr)
        && (release, generation) == (&other.release, &other.generation)
}
