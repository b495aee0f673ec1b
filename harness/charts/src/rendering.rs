//! One chart, rendered for one release.

use std::sync::Arc;

use fleet_twin_model::Name;
use fleet_twin_model::api::{Manifest, Values, kinds};
use fleet_twin_model::event::{ChartUnknowns, Unknown};
use fleet_twin_model::workload::READY_AFTER;
use serde_json::json;

#[derive(Default)]
pub struct Rendering {
    pub chart: Name,
    pub version: Name,
    /// The CRDs of the chart's `crds` folder.
    pub crds: Vec<Arc<Manifest>>,
    /// The chart's objects, and then those that its operator creates.
    pub objects: Vec<Arc<Manifest>>,
    /// How many of `objects` the operator creates.
    operator_objects: usize,
    /// The real chart's own `values.yaml`.
    pub defaults: Option<Arc<Values>>,
    /// Whether `objects` is all that the chart makes, rather than only its workloads.
    pub is_complete: bool,
    /// Set if the chart was not rendered and has no model either.
    pub unknown_pods: Option<Unknown>,
    /// Set in a plan, unless the chart has been seen whole or the scenario declares a model of it.
    pub unseen: Option<Arc<ChartUnknowns>>,
    /// Something for the report to point out.
    pub note: Option<Name>,
    /// Whether the chart's model lists this version under `failsToApply`.
    pub fails_to_apply: bool,
    /// Whether the chart's model lists this version under `neverReady`.
    pub never_ready: bool,
}

impl Rendering {
    /// A rendering that has no objects yet.
    pub(crate) fn new(chart: Name, version: Name) -> Self {
        Self {
            chart,
            version,
            ..Self::default()
        }
    }

    /// The objects that Helm knows of, and so waits for.
    pub fn helm_objects(&self) -> &[Arc<Manifest>] {
        &self.objects[..self.objects.len() - self.operator_objects]
    }

    pub(crate) fn add_operator_objects(&mut self, objects: Vec<Arc<Manifest>>) {
        self.operator_objects += objects.len();
        self.objects.extend(objects);
    }

    /// Annotates the pod template of each workload, so that its pods never turn ready.
    pub(crate) fn make_never_ready(&mut self) {
        self.never_ready = true;
        let patch =
            json!({"spec": {"template": {"metadata": {"annotations": {READY_AFTER: "never"}}}}});
        for manifest in &mut self.objects {
            if kinds::is_workload(&manifest.key().kind)
                && let Ok(patched) = manifest.merge_patched(&patch, manifest.origin())
            {
                *manifest = patched;
            }
        }
    }
}
