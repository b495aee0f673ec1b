//! Keeps each summary's rendered inputs for as long as the objects that they came from stay the same.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::api::ObjectKey;
use fleet_twin_model::{Digest, Name};

use super::{ProfileId, Summaries, SummaryId};
use crate::management::InformerCache;
use crate::render::{Inputs, RenderCache, Renderer};
use crate::runtime::Runtime;

/// A summary that holds inputs is listed as a reader of every object that they were rendered from.
#[derive(Default)]
pub(super) struct InputCache {
    /// Inputs that hold for every cluster of a namespace, by profile, version of its spec, and namespace.
    shared: BTreeMap<(ProfileId, Digest, Name), Arc<Inputs>>,
    readers: BTreeMap<ObjectKey, BTreeSet<SummaryId>>,
}

impl InputCache {
    /// The summary's inputs, which are rendered if it has none.
    pub fn get(
        &mut self,
        runtime: &Runtime,
        cache: &InformerCache,
        render_cache: &mut RenderCache,
        summaries: &mut Summaries,
        id: SummaryId,
    ) -> Arc<Inputs> {
        let summary = &summaries[id];
        if let Some(inputs) = summary.inputs() {
            return inputs.clone();
        }
        let namespace = runtime.clusters[summary.cluster].key.namespace.clone();
        let key = (summary.profile, summary.spec.digest, namespace);
        let inputs = match self.shared.get(&key) {
            Some(shared) => shared.clone(),
            None => {
                let renderer = Renderer::with_salt(
                    runtime,
                    cache,
                    render_cache,
                    summary.cluster,
                    summary.salt,
                );
                let inputs = Arc::new(renderer.into_inputs(&summary.spec));
                if !inputs.depends_on_cluster() {
                    self.shared.insert(key, inputs.clone());
                }
                inputs
            }
        };
        for object in inputs.objects_read() {
            self.readers.entry(object.clone()).or_default().insert(id);
        }
        // Sveltos renders anew on every poll, so values that use the time or randomness never settle.
        if !inputs.is_volatile() {
            summaries.keep_inputs(id, inputs.clone());
        }
        inputs
    }

    /// Forgets what was rendered from a changed object. Returns the summaries that had read it, of
    /// which some may be gone.
    pub fn invalidate(&mut self, changed: &ObjectKey) -> BTreeSet<SummaryId> {
        let readers = self.readers.remove(changed).unwrap_or_default();
        if !readers.is_empty() {
            self.shared.clear();
        }
        readers
    }
}
