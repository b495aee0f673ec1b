//! From a profile's spec to what one cluster receives: references resolved, templates and patches applied.
//!
//! Everything here is a function of stored objects, so results are cached by what went into them.

mod charts;
mod content;
mod inputs;
mod partial_cluster;
mod patches;
pub mod preview;
mod registry;
mod resources;
mod runaways;
mod scope;
mod text_secrecy;

use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) use charts::Chart;
pub(crate) use content::{Content, Location, Texts};
pub(crate) use inputs::Inputs;
pub(crate) use registry::{check_registry_for_deploy, check_registry_for_teardown};
pub(crate) use scope::{Scope, script_failure, with_host};

use fleet_twin_model::api::{Manifest, Values};
use fleet_twin_model::job::{Patches, ReleaseRequest, SourceText};
use fleet_twin_model::{Digest, Name};

use crate::failure::Failure;

/// Results by the digest of what they were made from.
pub(crate) struct Memo<T>(BTreeMap<Digest, T>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Clone> Memo<T> {
    pub fn get_or(&mut self, key: Digest, make: impl FnOnce() -> T) -> T {
        self.0.entry(key).or_insert_with(make).clone()
    }

    pub fn get(&self, key: Digest) -> Option<T> {
        self.0.get(&key).cloned()
    }
}

#[derive(Default)]
pub(crate) struct RenderCache {
    /// Inputs that hold for every cluster of a namespace, by profile version and namespace.
    inputs: BTreeMap<(Digest, Digest, Name), Arc<Inputs>>,
    templates: Memo<Arc<Result<fleet_twin_template::Template, fleet_twin_template::Error>>>,
    data: Memo<Result<Arc<[SourceText]>, Failure>>,
    values: Memo<Result<Arc<Values>, Failure>>,
    patches: Memo<Result<Arc<Patches>, Failure>>,
    requests: Memo<Arc<ReleaseRequest>>,
    objects: Memo<Result<Arc<[Arc<Manifest>]>, Failure>>,
    pub rules: Memo<Arc<Result<fleet_twin_script::Cel, fleet_twin_script::Error>>>,
    pub runaways: runaways::Runaways,
    /// What a Lua check said about an object.
    pub verdicts: Memo<(bool, Name)>,
}

impl RenderCache {
    /// An object that some inputs were made from has changed.
    pub fn forget_inputs(&mut self) {
        self.inputs.clear();
    }
}
