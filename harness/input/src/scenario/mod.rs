//! Scenario files: their format, and loading one with everything that it refers to.

mod checks;
mod cloud_event;
mod clusters;
mod find;
mod fleet;
mod format;
mod invariants;
mod inventory;
mod read;
mod reader;
mod rules;
mod save;
mod shapes;
mod spelling;
mod steps;

use std::path::PathBuf;
use std::sync::Arc;

use fleet_twin_charts::{ChartAccess, ChartInputs, ChartModel, OldCharts, Sources};
use fleet_twin_model::api::{Manifest, SourceRef};
use fleet_twin_model::{ClusterTopology, Diagnostic, Name, Seed, Settings, SveltosVersion};
use fleet_twin_programs::Helm;
use fleet_twin_yaml::Origin;

pub use checks::{
    CelCheck, Check, LabelsCheck, NotificationCheck, ObjectCheck, PodsCheck, ReleaseCheck,
    SummaryCheck, path,
};
pub use clusters::Clusters;
pub use find::find_scenarios;
pub use find::is_scenario;
pub use format::{FleetEntry, SourceEntry, Timings};
pub use invariants::{Invariant, MaxDegraded, MaxDowntime, MaxPodChurn};
pub use inventory::Inventory;
pub use read::INJECTED_STEP;
pub use save::{Injection, Place};
pub use shapes::Keyed;
pub use steps::Fault;
pub use steps::{Action, Heal, Label, Patch, Settle};

use fleet_twin_files::Files;

/// A scenario, read and checked, with its manifests.
#[derive(Clone)]
pub struct Scenario {
    pub name: Name,
    pub description: Name,
    pub origin: Origin,
    pub settings: Settings,
    /// Whether the file or the command line gives the seed.
    pub names_seed: bool,
    pub timings: Timings,
    /// The objects of the generated clusters.
    pub fleet: Vec<(Arc<Manifest>, ClusterTopology)>,
    /// With paths that `files` can find.
    pub charts: Vec<ChartModel>,
    pub sources: Sources,
    pub manifests: Vec<Arc<Manifest>>,
    pub invariants: Vec<Keyed<Invariant>>,
    pub steps: Vec<Step>,
    pub files: Arc<dyn Files>,
    /// Its own file, and the files and folders of manifests that it names.
    pub named_paths: Vec<PathBuf>,
    pub charts_access: ChartAccess,
    /// Shared by every run, so that each chart is downloaded once and a range resolves alike for all.
    pub helm: Arc<Helm>,
    /// Set in a plan. It holds until the change is made.
    pub old_charts: Option<OldCharts>,
    warnings: Vec<Diagnostic>,
    /// The first file of manifests that was named and is empty.
    blank: Option<Diagnostic>,
    /// The file as it was read.
    source: Arc<fleet_twin_yaml::Source>,
}

/// A step with what it needs from files.
#[derive(Clone)]
pub struct Step {
    pub action: Action,
    pub origin: Origin,
    /// What an `apply` or a `sync` applies.
    pub manifests: Vec<Arc<Manifest>>,
    /// What a `register` registers.
    pub clusters: Vec<(Arc<Manifest>, ClusterTopology)>,
    /// What a `source` maps.
    pub source: Option<(SourceRef, PathBuf)>,
}

/// What the command line says, which wins over the file.
#[derive(Debug, Clone, Default)]
pub struct Overrides {
    /// Decides the races.
    pub seed: Option<Seed>,
    /// Whose behaviour to follow.
    pub sveltos: Option<SveltosVersion>,
    /// How many jobs run at once.
    pub workers: Option<std::num::NonZeroU16>,
    /// How many calls a second go to the management cluster.
    pub kube_api_qps: Option<std::num::NonZeroU16>,
    /// Sources, and the folders on disk that stand for them.
    pub sources: Vec<(SourceRef, PathBuf)>,
    /// How real charts may be had.
    pub charts: ChartAccess,
}

impl Scenario {
    pub fn chart_inputs(&self) -> ChartInputs {
        ChartInputs {
            models: self.charts.clone(),
            old: self.old_charts.clone(),
            sources: self.sources.clone(),
            files: self.files.clone(),
            helm: self.helm.clone(),
            pull: self.charts_access.pull,
        }
    }

    /// Whether what it has under this key is an invariant, and no check.
    pub fn is_invariant(&self, key: &str) -> bool {
        self.invariants.iter().any(|spec| spec.item.key() == key)
    }

    /// Whether only `expect` steps follow its last `settle`. If not, a run plays on until the fleet has settled.
    pub fn ends_with_settle(&self) -> bool {
        let last = self
            .steps
            .iter()
            .rfind(|step| !matches!(step.action, Action::Expect(_)));
        last.is_some_and(|step| matches!(step.action, Action::Settle(_)))
    }

    /// The checks of its steps, and those that its invariants wrap.
    pub fn all_checks(&self) -> impl Iterator<Item = &Check> {
        let wrapped = self
            .invariants
            .iter()
            .flat_map(|invariant| invariant.item.checks());
        self.step_checks().chain(wrapped.map(|check| &check.item))
    }

    /// The checks of its `expect` and `eventually` steps.
    pub fn step_checks(&self) -> impl Iterator<Item = &Check> {
        self.steps
            .iter()
            .flat_map(|step| step.action.checks())
            .map(|check| &check.item)
    }

    /// The objects of its `manifests`, and those that its steps apply.
    pub fn all_manifests(&self) -> impl Iterator<Item = &Arc<Manifest>> {
        self.manifests
            .iter()
            .chain(self.steps.iter().flat_map(|step| &step.manifests))
    }

    /// Makes this the seed that a run of it plays.
    pub fn set_seed(&mut self, seed: Seed) {
        self.settings.seed = seed;
    }

    /// The JSON Schema of scenario files.
    pub fn schema() -> serde_json::Value {
        schemars::schema_for!(format::File).to_value()
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its description; empty if it has none.
    pub fn description(&self) -> &str {
        self.description.trim()
    }

    /// Its file, as it was read.
    pub fn text(&self) -> &str {
        self.source.text()
    }

    /// What is doubtful in its files, though they can be used.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }
}

impl Step {
    pub fn new(action: Action, origin: Origin) -> Self {
        Self {
            action,
            origin,
            manifests: Vec::new(),
            clusters: Vec::new(),
            source: None,
        }
    }

    /// Where the checks of an `expect` or an `eventually` stand.
    pub fn checks_origin(&self) -> Origin {
        match self.action {
            Action::Eventually(_) => self.origin.key("eventually").key("checks"),
            _ => self.origin.key("expect"),
        }
    }

    /// The step in a few words.
    pub fn title(&self) -> String {
        match &self.action {
            Action::Apply(shapes::Short::Full(steps::Apply {
                file: None,
                clusters,
                ..
            }))
            | Action::Sync(shapes::Short::Full(steps::Apply {
                file: None,
                clusters,
                ..
            })) => {
                let names: Vec<String> = self
                    .manifests
                    .iter()
                    .map(|m| format!("{} {}", m.key().kind, m.key().name))
                    .collect();
                let inside = clusters
                    .as_ref()
                    .map(|clusters| format!(" in {clusters}"))
                    .unwrap_or_default();
                format!(
                    "{} {}{inside}",
                    self.action.key(),
                    fleet_twin_model::wording::some_of(&names)
                )
            }
            action => action.to_string(),
        }
    }
}
