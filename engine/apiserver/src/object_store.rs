//! The objects of one cluster. Most clusters of a fleet hold the very same ones, so they share them.

use std::sync::Arc;

use fleet_twin_model::api::{LiveObject, ObjectKey};
use fleet_twin_model::prefetch::prefetch;
use smallvec::SmallVec;

use crate::Record;
use crate::frugal::Frugal;

/// A longer run is cut in two, so that an insertion moves little even in the management cluster.
const LONGEST_RUN: usize = 256;

type Run<R> = Vec<(Arc<ObjectKey>, Arc<R>)>;

/// In the order of their keys, in runs that are not empty. For most clusters that is one piece of memory.
#[derive(Clone)]
pub struct ObjectStore<R = LiveObject>(SmallVec<[Run<R>; 1]>);

impl<R> Default for ObjectStore<R> {
    fn default() -> Self {
        Self(SmallVec::new())
    }
}

impl<R: Record> ObjectStore<R> {
    /// The object with this key.
    pub fn get(&self, key: &ObjectKey) -> Option<&R> {
        let (run, place) = self.search(key);
        place.ok().map(|place| &*self.0[run][place].1)
    }

    /// Every object, with its key.
    pub fn iter(&self) -> impl Iterator<Item = (&Arc<ObjectKey>, &R)> + Clone {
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
    pub fn values(&self) -> impl Iterator<Item = &R> + Clone {
        self.iter().map(|(_, object)| object)
    }

    /// The objects from `first` on.
    pub fn starting_at(&self, first: &ObjectKey) -> impl Iterator<Item = &R> + use<'_, R> {
        let (run, Ok(place) | Err(place)) = self.search(first);
        self.0[run..]
            .iter()
            .flatten()
            .skip(place)
            .map(|(_, object)| &**object)
    }

    /// The objects of a kind, in any API group.
    pub fn of_kind(&self, kind: &str) -> impl Iterator<Item = &R> + use<'_, R> {
        let first = ObjectKey::first_of(kind);
        self.starting_at(&first)
            .take_while(move |record| record.object().manifest.key().kind == first.kind)
    }

    /// Returns the object that had the key before.
    pub fn insert(&mut self, key: Arc<ObjectKey>, object: Arc<R>) -> Option<Arc<R>> {
        if self.0.is_empty() {
            self.0.push(Run::new());
        }
        let (index, place) = self.search(&key);
        let run = &mut self.0[index];
        match place {
            Ok(place) => return Some(std::mem::replace(&mut run[place].1, object)),
            Err(place) => {
                run.make_room();
                run.insert(place, (key, object));
            }
        }
        if run.len() > LONGEST_RUN {
            let upper = run.split_off(LONGEST_RUN / 2);
            self.0.insert(index + 1, upper);
        }
        None
    }

    pub fn remove(&mut self, key: &ObjectKey) -> Option<Arc<R>> {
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
        let (mut store, mut model) = (ObjectStore::<LiveObject>::default(), BTreeSet::new());
        for object in objects.iter().chain(&objects) {
            let key = object.manifest.key();
            let found = store.starting_at(key).take(2).map(|it| it.manifest.key());
            assert!(found.eq(model.range(key.clone()..).take(2)));
            assert_eq!(store.get(key).is_some(), model.contains(key));
            if model.remove(key) {
                assert!(store.remove(key).is_some_and(|it| Arc::ptr_eq(&it, object)));
            } else {
                store.insert(key.clone(), object.clone());
                model.insert(key.clone());
            }
            assert!(store.keys().eq(&model));
        }
    }
}
