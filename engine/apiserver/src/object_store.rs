//! The objects of one cluster. Most clusters of a fleet hold the very same ones, so they share them.

use std::sync::Arc;

use fleet_twin_model::api::{LiveObject, ObjectKey};
use fleet_twin_model::prefetch::prefetch;
use smallvec::SmallVec;

use crate::frugal::Frugal;

/// How many objects a [`Pool`] remembers.
const SLOTS: usize = 256;
/// A longer run is cut in two, so that an insertion moves little even in the management cluster.
const LONGEST_RUN: usize = 256;

type Run = Vec<(Arc<ObjectKey>, Arc<LiveObject>)>;

/// In the order of their keys, in runs that are not empty. For most clusters that is one piece of memory.
#[derive(Clone, Default)]
pub struct ObjectStore(SmallVec<[Run; 1]>);

impl ObjectStore {
    /// The object with this key.
    pub fn get(&self, key: &ObjectKey) -> Option<&LiveObject> {
        let (run, place) = self.search(key);
        place.ok().map(|place| &*self.0[run][place].1)
    }

    /// Every object, with its key.
    pub fn iter(&self) -> impl Iterator<Item = (&Arc<ObjectKey>, &LiveObject)> + Clone {
        self.0
            .iter()
            .flatten()
            .map(|(key, object)| (key, &**object))
    }

    /// Every key.
    pub fn keys(&self) -> impl Iterator<Item = &Arc<ObjectKey>> + Clone {
        self.iter().map(|(key, _)| key)
    }

    /// Every object.
    pub fn values(&self) -> impl Iterator<Item = &LiveObject> + Clone {
        self.iter().map(|(_, object)| object)
    }

    /// The objects from `first` on.
    pub fn starting_at(&self, first: &ObjectKey) -> impl Iterator<Item = &LiveObject> + use<'_> {
        let (run, Ok(place) | Err(place)) = self.search(first);
        self.0[run..]
            .iter()
            .flatten()
            .skip(place)
            .map(|(_, object)| &**object)
    }

    /// The objects of a kind, in any API group.
    pub fn of_kind(&self, kind: &str) -> impl Iterator<Item = &LiveObject> + use<'_> {
        let first = ObjectKey::first_of(kind);
        self.starting_at(&first)
            .take_while(move |object| object.manifest.key().kind == first.kind)
    }

    pub fn insert(&mut self, key: &Arc<ObjectKey>, object: Arc<LiveObject>) {
        if self.0.is_empty() {
            self.0.push(Run::new());
        }
        let (index, place) = self.search(key);
        let run = &mut self.0[index];
        match place {
            Ok(place) => run[place].1 = object,
            Err(place) => {
                run.make_room();
                run.insert(place, (key.clone(), object));
            }
        }
        if run.len() > LONGEST_RUN {
            let upper = run.split_off(LONGEST_RUN / 2);
            self.0.insert(index + 1, upper);
        }
    }

    pub fn remove(&mut self, key: &ObjectKey) -> Option<Arc<LiveObject>> {
        let (run, place) = self.search(key);
        let (_, object) = place.ok().map(|place| self.0[run].remove(place))?;
        if self.0[run].is_empty() {
            self.0.remove(run);
        }
        Some(object)
    }

    pub fn prefetch(&self) {
        self.0.iter().take(1).for_each(|run| prefetch(&**run));
    }

    /// The run in which the key belongs, and its place there.
    fn search(&self, key: &ObjectKey) -> (usize, Result<usize, usize>) {
        let Some((first, later)) = self.0.split_first() else {
            return (0, Err(0));
        };
        let index = later.partition_point(|run| *run[0].0 <= *key);
        let run = if index == 0 { first } else { &later[index - 1] };
        (
            index,
            run.binary_search_by(|(other, _)| ObjectKey::cmp(other, key)),
        )
    }
}

/// The objects that were stored lately, in any cluster.
#[derive(Clone)]
pub struct Pool(Arc<[Option<Arc<LiveObject>>; SLOTS]>);

impl Default for Pool {
    fn default() -> Self {
        Self(Arc::new([const { None }; SLOTS]))
    }
}

impl Pool {
    /// A copy of the object that is shared already.
    pub fn find(&self, object: &LiveObject) -> Option<Arc<LiveObject>> {
        self.0[slot(object)]
            .as_ref()
            .filter(|known| is_same(known, object))
            .cloned()
    }

    /// A copy of the object, to be shared from now on.
    pub fn add(&mut self, object: &LiveObject) -> Arc<LiveObject> {
        Arc::make_mut(&mut self.0)[slot(object)]
            .insert(Arc::new(object.clone()))
            .clone()
    }
}

fn slot(object: &LiveObject) -> usize {
    object.manifest.digest().0 as usize % SLOTS
}

/// By identity, since equal content may come from different files.
fn is_same(one: &LiveObject, other: &LiveObject) -> bool {
    let LiveObject {
        manifest,
        applied,
        stamp,
        release,
        generation,
    } = one;
    Arc::ptr_eq(manifest, &other.manifest)
        && Arc::ptr_eq(applied, &other.applied)
        && stamp.as_ref().map(Arc::as_ptr) == other.stamp.as_ref().map(Arc::as_ptr)
        && (release, generation) == (&other.release, &other.generation)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use fleet_twin_model::Digest;
    use fleet_twin_model::api::Manifest;
    use fleet_twin_yaml::Origin;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_store_of_many_runs_is_an_ordered_map_as_it_fills_and_empties() {
        let objects = (0..4 * LONGEST_RUN).map(|number| {
            let body = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": Digest::of(&number).0.to_string()}});
            Arc::new(LiveObject::existing(Manifest::generated(body, Origin::generated("test"))))
        });
        let objects: Vec<_> = objects.collect();
        let (mut store, mut model) = (ObjectStore::default(), BTreeSet::new());
        for object in objects.iter().chain(&objects) {
            let key = object.manifest.key();
            let found = store.starting_at(key).take(2).map(|it| it.manifest.key());
            assert!(found.eq(model.range(key.clone()..).take(2)));
            assert_eq!(store.get(key).is_some(), model.contains(key));
            if model.remove(key) {
                assert!(store.remove(key).is_some_and(|it| Arc::ptr_eq(&it, object)));
            } else {
                store.insert(key, object.clone());
                model.insert(key.clone());
            }
            assert!(store.keys().eq(&model));
        }
    }
}
