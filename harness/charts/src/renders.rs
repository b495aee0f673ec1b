//! The cache of rendered charts and built kustomizations. No seed changes those, so the runs of one
//! scenario can share it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use fleet_twin_model::Digest;
use fleet_twin_model::job::{JobError, KustomizeRequest};

use crate::Rendering;
use crate::sources::Texts;

/// A clone shares its content with the original.
#[derive(Clone, Default)]
pub struct RenderCache {
    pub(crate) charts: SharedCache<Digest, Result<Arc<Rendering>, JobError>>,
    /// The key includes the folder of the source, since a step can map the source to another.
    pub(crate) kustomizations: SharedCache<(Option<PathBuf>, KustomizeRequest), Texts>,
}

#[derive(Clone)]
pub(crate) struct SharedCache<K, V>(Rc<RefCell<BTreeMap<K, V>>>);

impl<K, V> Default for SharedCache<K, V> {
    fn default() -> Self {
        Self(Rc::default())
    }
}

impl<K: Ord, V: Clone> SharedCache<K, V> {
    pub fn get_or_insert_with(&self, key: K, make: impl FnOnce(&K) -> V) -> V {
        self.0
            .borrow_mut()
            .entry(key)
            .or_insert_with_key(make)
            .clone()
    }
}
