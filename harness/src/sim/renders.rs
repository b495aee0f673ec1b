//! What charts and kustomizations turn into. No seed changes that, so runs of one scenario can share it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use fleet_twin_engine::Digest;
use fleet_twin_engine::job::{JobError, KustomizeRequest};

use super::Sim;
use super::catalog::Rendering;
use super::sources::Texts;
use crate::scenario::Scenario;

/// A clone shares its content with the original.
#[derive(Clone, Default)]
pub(crate) struct Renders {
    pub(super) charts: Memo<Digest, Result<Arc<Rendering>, JobError>>,
    /// By the folder of the source too, since a step can map that anew.
    pub(super) builds: Memo<(Option<PathBuf>, KustomizeRequest), Texts>,
}

#[derive(Clone)]
pub(super) struct Memo<K, V>(Rc<RefCell<BTreeMap<K, V>>>);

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

impl Renders {
    /// Clusters that render nothing which earlier ones with the same charts and sources have.
    pub fn simulate(&self, scenario: &Scenario) -> Sim {
        Sim::reusing(scenario, self)
    }
}
