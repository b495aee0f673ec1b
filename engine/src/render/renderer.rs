//! The renderer for one cluster, and its view of the management cluster.

use std::collections::BTreeSet;
use std::sync::Arc;

use fleet_twin_model::api::{Hidden, LiveObject, Manifest, ObjectKey};
use fleet_twin_model::event::{ClusterId, Unknown};
use fleet_twin_model::{Digest, DrawPurpose, InputCompleteness, Time};
use fleet_twin_template::ErrorKind;
use serde_json::Value;

use super::RenderCache;
use super::resources::TemplateResources;
use crate::failure::Failure;
use crate::management::InformerCache;
use crate::runtime::Runtime;

/// Renders for one cluster at one moment, and records what the result depends on. Every lookup goes
/// through [`find`](Self::find), so that no change of an object is missed.
pub(crate) struct Renderer<'a> {
    cache: &'a InformerCache,
    pub(super) render_cache: &'a mut RenderCache,
    completeness: InputCompleteness,
    pub(super) cluster: &'a ObjectKey,
    pub(super) cluster_object: &'a Value,
    /// Whether the real cluster may have a status and other fields that the input lacks.
    pub(super) lacks_runtime_fields: bool,
    pub(super) now: Time,
    pub(super) seed: u64,
    pub(super) resources: Arc<TemplateResources>,
    /// The data that a Secret put into the spec, when something generated or deployed the profile.
    pub(super) spec_hidden: Hidden,
    /// The objects that were looked for.
    reads: BTreeSet<ObjectKey>,
    /// Whether anything depended on more of the cluster than its namespace.
    pub(super) depends_on_cluster: bool,
    /// Whether anything depended on the time or on randomness.
    pub(super) is_volatile: bool,
    /// The kind of error of the last template that failed.
    pub(super) template_error: Option<ErrorKind>,
}

impl<'a> Renderer<'a> {
    /// A renderer for the templates of an object that is no profile.
    pub fn for_cluster(
        runtime: &'a Runtime,
        cache: &'a InformerCache,
        render_cache: &'a mut RenderCache,
        cluster: ClusterId,
    ) -> Self {
        Self::with_salt(
            runtime,
            cache,
            render_cache,
            cluster,
            runtime.clusters[cluster].salt,
        )
    }

    /// `salt` keys the random numbers that templates and scripts draw.
    pub fn with_salt(
        runtime: &'a Runtime,
        cache: &'a InformerCache,
        render_cache: &'a mut RenderCache,
        cluster: ClusterId,
        salt: Digest,
    ) -> Self {
        let entry = &runtime.clusters[cluster];
        let completeness = runtime.settings().completeness;
        Self {
            cache,
            render_cache,
            completeness,
            lacks_runtime_fields: completeness == InputCompleteness::Partial,
            cluster: &entry.key,
            cluster_object: entry
                .cached
                .as_ref()
                .map_or(&Value::Null, |cluster| cluster.manifest.body()),
            now: runtime.now(),
            seed: runtime.draw_now(DrawPurpose::Script, salt),
            resources: Arc::default(),
            spec_hidden: Hidden::default(),
            reads: BTreeSet::new(),
            depends_on_cluster: false,
            is_volatile: false,
            template_error: None,
        }
    }

    /// A renderer for a cluster that no controller has seen, in a management cluster that holds `cache` and more.
    pub(super) fn standalone(
        cache: &'a InformerCache,
        render_cache: &'a mut RenderCache,
        cluster: &'a Manifest,
    ) -> Self {
        Self {
            cache,
            render_cache,
            completeness: InputCompleteness::Partial,
            // The caller tells such failures from mistakes.
            lacks_runtime_fields: false,
            cluster: cluster.key(),
            cluster_object: cluster.body(),
            now: Time::ZERO,
            seed: 0,
            resources: Arc::default(),
            spec_hidden: Hidden::default(),
            reads: BTreeSet::new(),
            depends_on_cluster: false,
            is_volatile: false,
            template_error: None,
        }
    }

    pub fn cluster_key(&self) -> &'a ObjectKey {
        self.cluster
    }

    /// The objects that were looked for, whether or not they were there.
    pub fn into_reads(self) -> BTreeSet<ObjectKey> {
        self.reads
    }

    /// Looks an object up in the informer cache, and records that the result depends on it.
    pub(super) fn find(&mut self, key: ObjectKey) -> Option<&'a LiveObject> {
        let found = self.cache.get(&key);
        self.reads.insert(key);
        found
    }

    /// The failure for an object that is not there. It is Sveltos's own, unless the input is partial.
    pub(super) fn failure_for_absent(&self, key: &ObjectKey, in_sveltos: Failure) -> Failure {
        if self.may_exist_elsewhere(key) {
            Failure::Unknown(Unknown::absent(key))
        } else {
            in_sveltos
        }
    }

    /// Whether an object that the cache lacks may be in the real management cluster all the same.
    pub(super) fn may_exist_elsewhere(&self, key: &ObjectKey) -> bool {
        self.completeness == InputCompleteness::Partial && !self.cache.accounts_for(key)
    }
}
