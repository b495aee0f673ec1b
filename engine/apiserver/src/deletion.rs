//! Deleting objects: finalizers, and the objects that go with a Namespace or a CRD.

use std::sync::Arc;

use fleet_twin_model::Time;
use fleet_twin_model::api::{LiveObject, ObjectKey, kinds};
use smallvec::SmallVec;

use crate::server::{CRD, defined_kind, is_namespace};
use crate::{ApiServer, Record, Stored};

/// What a delete did to one object.
#[derive(Debug)]
pub enum Deletion<R> {
    /// The object is gone.
    Removed(Arc<R>),
    /// A finalizer holds the object, which now has a deletion timestamp.
    Terminating(Arc<R>),
}

impl<R: Record> ApiServer<R> {
    /// Calls `delete_one` for the object, and then for each of those that go with it.
    fn cascade(&mut self, key: &ObjectKey, delete_one: &mut impl FnMut(&mut Self, &ObjectKey)) {
        let dependents = self.dependents(key);
        delete_one(self, key);
        for dependent in dependents {
            self.cascade(&dependent, delete_one);
        }
    }

    /// The content of a Namespace or the custom resources of a CRD, in the order of their keys.
    fn dependents(&self, key: &ObjectKey) -> Vec<Arc<ObjectKey>> {
        if self.is_deletable_namespace(key) {
            let keys = self.objects().keys();
            return keys
                .filter(|other| other.namespace == key.name)
                .cloned()
                .collect();
        }
        if key.kind == CRD
            && let Some(crd) = self.get(key)
            && let Some((group, kind)) = defined_kind(crd.object())
        {
            let of_kind = self.objects().of_kind(kind);
            return of_kind
                .map(|record| record.object().manifest.key())
                .filter(|other| other.group == group && ***other != *key)
                .cloned()
                .collect();
        }
        Vec::new()
    }

    /// Whether deleting `key` would end a namespace. A built-in namespace and its content outlive the
    /// Namespace object that a manifest gave it, since Kubernetes refuses to delete `default`,
    /// `kube-system` and `kube-public`, and creates `kube-node-lease` again.
    pub fn is_deletable_namespace(&self, key: &ObjectKey) -> bool {
        is_namespace(key)
            && !kinds::is_built_in_namespace(&key.name)
            && self.has_namespace(&key.name)
    }
}

impl ApiServer<LiveObject> {
    /// Removes the object and those that go with it, and returns them in that order. Finalizers are
    /// ignored, because a simulated cluster runs none of the controllers that would remove them.
    pub fn delete(&mut self, key: &ObjectKey) -> SmallVec<[Arc<LiveObject>; 1]> {
        let mut removed = SmallVec::new();
        self.cascade(key, &mut |server, key| removed.extend(server.remove(key)));
        removed
    }
}

impl<T: Clone> ApiServer<Stored<T>> {
    /// `kubectl delete --wait=false`. Returns what became of the object, and then of those that go with it.
    /// An object for which `has_finalizer` holds stays until [`finalize`](Self::finalize).
    pub fn delete(
        &mut self,
        key: &ObjectKey,
        now: Time,
        has_finalizer: impl Fn(&Stored<T>) -> bool,
    ) -> Vec<Deletion<Stored<T>>> {
        let mut deletions = Vec::new();
        self.cascade(key, &mut |server, key| match server.get(key) {
            Some(stored) if has_finalizer(stored) => {
                let mut terminating = stored.clone();
                terminating.deleted.get_or_insert(now);
                let terminating = Arc::new(terminating);
                server.insert(terminating.clone());
                deletions.push(Deletion::Terminating(terminating));
            }
            _ => deletions.extend(server.remove(key).map(Deletion::Removed)),
        });
        deletions
    }

    /// Removes an object whose last finalizer is gone. The objects that go with it went when it was deleted.
    pub fn finalize(&mut self, key: &ObjectKey) -> Option<Arc<Stored<T>>> {
        self.remove(key)
    }
}
