//! Renders a release's chart: the real chart's objects, a model's workloads, or pods that are not known.

mod local_charts;
mod lookup;
mod real_chart;
mod unseen;

use std::sync::Arc;

use fleet_twin_files::Files;
use fleet_twin_model::api::{SourceRef, Values, is_same_version, short_chart_name};
use fleet_twin_model::event::{Unknown, UnknownKind};
use fleet_twin_model::job::{JobError, ReleaseRequest};
use fleet_twin_model::{ClusterTopology, Digest, Name};
use fleet_twin_programs::{Error, Helm};

pub use self::local_charts::{ChartSource, LocalCharts, RenderedModel};
use self::lookup::ResolvedChart;
use crate::bundled_cni::BundledCnis;
use crate::model_manifest::{self, ModelRelease};
use crate::sources::{SourceReader, job_error};
use crate::{BundledCni, ChartInputs, ChartModel, OldCharts, Pull, RenderCache, Rendering};

/// What the charts are rendered for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Mode {
    Scenario,
    /// The state before a plan's change. Its charts are taken to be installed, whether or not they can be had.
    PlanBefore,
    /// The change of a plan.
    PlanAfter,
}

/// The charts and sources of one run.
pub struct Catalog {
    models: Vec<ChartModel>,
    old: OldCharts,
    mode: Mode,
    files: Arc<dyn Files>,
    helm: Arc<Helm>,
    pull: Pull,
    sources: SourceReader,
    renders: RenderCache,
    bundled_cnis: BundledCnis,
}

impl Catalog {
    pub fn new(inputs: &ChartInputs, renders: &RenderCache) -> Self {
        Self {
            models: inputs.models.clone(),
            old: inputs.old.clone().unwrap_or_default(),
            mode: match inputs.old {
                Some(_) => Mode::PlanBefore,
                None => Mode::Scenario,
            },
            files: inputs.files.clone(),
            helm: inputs.helm.clone(),
            pull: inputs.pull,
            sources: SourceReader::new(inputs, renders),
            renders: renders.clone(),
            bundled_cnis: BundledCnis::default(),
        }
    }

    pub fn sources(&self) -> &SourceReader {
        &self.sources
    }

    pub fn sources_mut(&mut self) -> &mut SourceReader {
        &mut self.sources
    }

    /// From now on, charts are read as the new state of a plan has them.
    pub fn begin_change(&mut self) {
        self.mode = Mode::PlanAfter;
    }

    pub fn bundled_cni(&mut self, topology: ClusterTopology) -> Option<BundledCni> {
        self.bundled_cnis.get(topology)
    }

    /// Renders the chart with `values`. Clusters that are alike share the result.
    pub fn render(
        &self,
        request: &ReleaseRequest,
        values: &Values,
        cluster: &Name,
        topology: ClusterTopology,
    ) -> Result<Arc<Rendering>, JobError> {
        // A plan saves the time of rendering the releases that its change does not reach.
        let is_skipped = self.mode == Mode::PlanBefore
            && self.old.untouched_releases.contains(&request.release)
            && !self.old.rendered_clusters.contains(cluster);
        let mut key = self.cache_key(request, values, topology);
        if is_skipped {
            key = Digest::of(&(key, "skipped"));
        }
        self.renders.charts.get_or_insert_with(key, |_| {
            let request = ReleaseRequest {
                is_placeholder: request.is_placeholder || is_skipped,
                ..request.clone()
            };
            self.render_uncached(&request, values, topology)
                .map(Arc::new)
        })
    }

    fn cache_key(
        &self,
        request: &ReleaseRequest,
        values: &Values,
        topology: ClusterTopology,
    ) -> Digest {
        let folder = SourceRef::from_chart_url(&request.repository_url)
            .and_then(|(source, _)| self.sources.folder_of(&source));
        let cluster = (topology.nodes, topology.kubernetes_version());
        Digest::of(&(request.digest, values.digest(), cluster, self.mode, folder))
    }

    fn render_uncached(
        &self,
        request: &ReleaseRequest,
        values: &Values,
        topology: ClusterTopology,
    ) -> Result<Rendering, JobError> {
        let chart = self.resolve(request)?;
        let mut rendering = Rendering::new(chart.name.into(), chart.version.clone());
        let result = self.render_real_chart(request, &chart, values, topology, &mut rendering);
        if let Err(error) = result {
            if self.fails_release(&error) {
                return Err(job_error(error, values.hidden()));
            }
            rendering.unseen = Some(Arc::new(unseen::unavailable(&rendering, error, values)));
        }

        let release = ModelRelease {
            key: &request.release,
            chart: short_chart_name(chart.name),
            version: &rendering.version,
            values,
            nodes: topology.nodes,
        };
        let mut operator_objects = Vec::new();
        for workload in chart.workloads().unwrap_or_default() {
            if workload.by_operator {
                operator_objects.push(model_manifest::render(workload, &release));
            } else if !rendering.is_complete {
                let manifest = model_manifest::render(workload, &release);
                rendering.objects.push(manifest);
            }
        }
        if !rendering.is_complete && chart.workloads().is_none() {
            rendering.unknown_pods = Some(unknown_pods(&chart));
        }

        // Helm's post-renderer never sees what an operator creates.
        let patched = request.patches.post_render(&rendering.objects);
        rendering.objects = patched.map_err(JobError::failed)?;
        rendering.add_operator_objects(operator_objects);
        if let Some(model) = chart.model {
            self.apply_version_lists(model, &mut rendering);
        }
        Ok(rendering)
    }

    /// Whether an error in getting or rendering the real chart is the release's. If it is not, a plan goes
    /// on with a model, so that it can still name every release that is uninstalled.
    fn fails_release(&self, error: &Error) -> bool {
        match error {
            Error::Failed(_) => true,
            Error::NotInRepository(_) => self.mode != Mode::PlanBefore,
            Error::Unavailable { .. } => self.mode == Mode::Scenario,
        }
    }

    /// Applies the model's `versions`, `failsToApply` and `neverReady`.
    fn apply_version_lists(&self, model: &ChartModel, rendering: &mut Rendering) {
        let version = rendering.version.clone();
        let is_in = |list: &[Name]| list.iter().any(|listed| is_same_version(listed, &version));
        if !model.versions.is_empty() && !is_in(&model.versions) {
            if self.mode == Mode::PlanAfter && !rendering.is_complete {
                rendering.unseen = Some(Arc::new(unseen::unlisted_version(rendering)));
            }
            let chart = &rendering.chart;
            let note = format!(
                "{chart} {version} is not among the chart's `versions`, and is assumed to exist"
            );
            rendering.note = Some(note.into());
        }
        rendering.fails_to_apply = is_in(&model.fails_to_apply);
        if is_in(&model.never_ready) {
            rendering.make_never_ready();
        }
    }
}

fn unknown_pods(chart: &ResolvedChart<'_>) -> Unknown {
    let name = chart.name;
    let cause = format!("chart {name} has no model, so its pods are not known");
    let help = "list its workloads or its path under `charts` in a scenario, or pass --pull-charts";
    Unknown::new(UnknownKind::ChartUnmodelled, cause, help)
}
