//! Most clusters of a fleet hold the very same objects, so they share one copy of each.

use std::sync::Arc;

use fleet_twin_model::api::LiveObject;

const SLOTS: usize = 256;

/// The objects that were stored lately, in any cluster. Each has one slot, which its content decides.
#[derive(Clone)]
pub struct Pool(Arc<[Option<Arc<LiveObject>>; SLOTS]>);

impl Default for Pool {
    fn default() -> Self {
        Self(Arc::new([const { None }; SLOTS]))
    }
}

impl Pool {
    /// Returns the shared copy of the object, and makes one if there is none.
    pub fn share(&mut self, object: &LiveObject) -> Arc<LiveObject> {
        if let Some(shared) = self.find(object) {
            return shared;
        }
        let shared = Arc::new(object.clone());
        Arc::make_mut(&mut self.0)[slot(object)] = Some(shared.clone());
        shared
    }

    /// Returns the shared copy of the object, if there is one already.
    pub fn find(&self, object: &LiveObject) -> Option<Arc<LiveObject>> {
        let shared = self.0[slot(object)].as_ref()?;
        is_same(shared, object).then(|| shared.clone())
    }
}

fn slot(object: &LiveObject) -> usize {
    object.manifest.digest().0 as usize % SLOTS
}

/// Manifests are compared by identity, since equal content may come from different files.
fn is_same(one: &LiveObject, other: &LiveObject) -> bool {
    let LiveObject {
        manifest,
        last_applied: applied,
        owner: stamp,
        release,
        generation,
    } = one;
    Arc::ptr_eq(manifest, &other.manifest)
        && Arc::ptr_eq(applied, &other.last_applied)
        && stamp.as_ref().map(Arc::as_ptr) == other.owner.as_ref().map(Arc::as_ptr)
        && *release == other.release
        && *generation == other.generation
}
