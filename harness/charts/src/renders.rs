//! What charts and kustomizations turn into. No seed changes that, so runs of one scenario can share it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use fleet_twin_model::Digest;
use fleet_twin_model::job::{JobError, KustomizeRequest};

use super::catalog::Rendering;
use super::sources::Texts;

/// A clone shares its content with the original.
#[derive(Clone, Default)]
pub struct Renders {
    pub charts: Memo<Digest, Result<Arc<Rendering>, JobError>>,
    /// By the folder of the source too, since a step can map that anew.
    pub builds: Memo<(Option<PathBuf>, KustomizeRequest), Texts>,
}

#[derive(Clone)]
pub struct Memo<K, V>(Rc<RefCell<BTreeMap<K, V>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Rc::default())
    }
}

impl<K: Ord, V: Clone> Memo<K, V> {
    pub fn get_or(&self, key: K, make: impl FnOnce(&K) -> V) -> V {
        self.0
            .borrow_mut()
            .entry(key)
            .or_insert_with_key(make)
            .clone()
    }
}
