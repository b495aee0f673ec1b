//! The scenario's sources, charts and chart models, for a backend whose clusters are real.

use std::path::PathBuf;
use std::sync::Arc;

use fleet_twin_model::api::{Manifest, SourceRef, Values, short_chart_name};
use fleet_twin_model::event::Unknown;
use fleet_twin_model::job::{
    JobError, JobResult, KustomizeRequest, ReleaseRequest, Reply, SourceRequest,
};
use fleet_twin_model::{ClusterTopology, Name};

use super::Catalog;
use crate::sources::{SourceReader, job_error};
use crate::{ChartInputs, Pull, RenderCache};

/// The charts and sources that a scenario's own files supply. Nothing is ever downloaded for them.
#[derive(Clone)]
pub struct LocalCharts(ChartInputs);

/// Where a real chart is.
pub enum ChartSource {
    /// In this folder or archive.
    Path(PathBuf),
    /// In the repository that the profile names.
    Repository,
}

/// A chart's model, rendered for one release.
pub struct RenderedModel {
    /// The chart's name without its repository.
    pub name: Name,
    /// The version that the profile's version or range resolves to.
    pub version: Name,
    /// The chart's workloads, before any patch.
    pub workloads: Vec<Arc<Manifest>>,
    /// Whether this version fails to apply.
    pub fails_to_apply: bool,
    /// Set for a chart that has no model.
    pub unknown_pods: Option<Unknown>,
}

impl LocalCharts {
    pub fn new(inputs: &ChartInputs) -> Self {
        Self(inputs.clone())
    }

    fn catalog(&self) -> Catalog {
        Catalog {
            pull: Pull::Never,
            ..Catalog::new(&self.0, &RenderCache::default())
        }
    }

    fn sources(&self) -> SourceReader {
        SourceReader::new(&self.0, &RenderCache::default())
    }

    /// From now on the source's content is at `path`.
    pub fn map_source(&mut self, source: SourceRef, path: PathBuf) {
        self.0.sources.insert(source, (self.0.files.clone(), path));
    }

    /// The files under a path of a source.
    pub fn read(&self, request: &SourceRequest) -> JobResult {
        self.sources().read(request).map(Reply::Files)
    }

    /// Runs Kustomize.
    pub fn build(&self, request: KustomizeRequest) -> JobResult {
        self.sources().build(request).map(Reply::Files)
    }

    /// Where the real chart is. With `may_model`, a Flux source that the scenario leaves out is no obstacle.
    pub fn chart(
        &self,
        request: &ReleaseRequest,
        may_model: bool,
    ) -> Result<ChartSource, JobError> {
        let catalog = self.catalog();
        let chart = catalog.resolve(request)?;
        let path = catalog
            .local_path(request, &chart)
            .map_err(|error| job_error(error, request.values.hidden()))?;
        match (path, SourceRef::from_chart_url(&request.repository_url)) {
            (Some(path), _) => Ok(ChartSource::Path(path)),
            (None, Some((source, path))) if !may_model => catalog
                .sources
                .on_disk(&source, path)
                .map(ChartSource::Path),
            (None, _) => Ok(ChartSource::Repository),
        }
    }

    /// The model of a chart that is not on disk, with the values that the release will have.
    pub fn model(
        &self,
        request: &ReleaseRequest,
        values: &Values,
        topology: ClusterTopology,
    ) -> Result<RenderedModel, JobError> {
        let unpatched = ReleaseRequest {
            patches: Arc::default(),
            ..request.clone()
        };
        let rendering = self
            .catalog()
            .render_uncached(&unpatched, values, topology)?;
        Ok(RenderedModel {
            name: short_chart_name(&rendering.chart).into(),
            version: rendering.version,
            workloads: rendering.objects,
            fails_to_apply: rendering.fails_to_apply,
            unknown_pods: rendering.unknown_pods,
        })
    }
}
