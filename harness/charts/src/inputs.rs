//! Where the charts and sources of a run come from.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use fleet_twin_files::Files;
use fleet_twin_model::Name;
use fleet_twin_model::api::{ReleaseKey, SourceRef};
use fleet_twin_programs::Helm;

use crate::ChartModel;

/// Everything that rendering needs to know of a scenario.
#[derive(Clone)]
pub struct ChartInputs {
    /// The paths of these models are found through `files`.
    pub models: Vec<ChartModel>,
    /// A plan renders with the old state's charts until its change is made.
    pub old: Option<OldCharts>,
    pub sources: Sources,
    pub files: Arc<dyn Files>,
    pub helm: Arc<Helm>,
    pub pull: Pull,
}

/// For each source, the files and the folder in them that hold its content.
pub type Sources = BTreeMap<SourceRef, (Arc<dyn Files>, PathBuf)>;

/// How real charts may be obtained.
#[derive(Debug, Clone, Default)]
pub struct ChartAccess {
    /// Whether to pull the charts that the scenario says nothing about.
    pub pull: Pull,
    /// Where charts and renders are kept between runs.
    pub cache: Option<PathBuf>,
}

/// The charts of a plan's old state.
#[derive(Debug, Clone, Default)]
pub struct OldCharts {
    pub models: Vec<ChartModel>,
    /// The releases that the change does not reach, and that are rendered only on `rendered_clusters`.
    pub untouched_releases: BTreeSet<ReleaseKey>,
    pub rendered_clusters: BTreeSet<Name>,
}

/// Whether a chart may come from its repository.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Pull {
    /// No chart is pulled, so that the result does not depend on what the cache holds.
    #[default]
    Never,
    /// A chart is used if an earlier download has left it in the cache.
    FromCache,
    /// A chart that is not in the cache is downloaded.
    Download,
}
