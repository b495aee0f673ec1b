//! Scenario files: their format, and loading one with everything that it refers to.

mod checks;
mod cloud_event;
mod clusters;
mod find;
mod fleet;
mod format;
mod invariants;
mod inventory;
mod plain_yaml;
mod read;
mod references;
mod relocate;
mod save;
mod shorthand;
mod steps;
mod validation;

use std::path::PathBuf;
use std::sync::Arc;

use fleet_twin_charts::{ChartAccess, ChartInputs, ChartModel, OldCharts, Sources};
use fleet_twin_files::Files;
use fleet_twin_model::api::{Manifest, SourceRef};
use fleet_twin_model::backend::Timings;
use fleet_twin_model::wording::some_of;
use fleet_twin_model::{ClusterTopology, Diagnostic, Name, Seed, Settings, SveltosVersion};
use fleet_twin_programs::Helm;
use fleet_twin_yaml::Origin;

pub use checks::{
    CelCheck, Check, LabelsCheck, NotificationCheck, ObjectCheck, PodsCheck, ReleaseCheck,
    SummaryCheck, path,
};
pub use clusters::Clusters;
pub use find::{find_scenarios, is_scenario};
pub use format::{FleetEntry, SourceEntry};
pub use invariants::{Invariant, MaxDegraded, MaxDowntime, MaxPodChurn};
pub use inventory::Inventory;
pub use read::INJECTED_STEP;
pub use save::{Injection, InjectionPlace};
pub use shorthand::Keyed;
use shorthand::Short;
pub use steps::{Action, Fault, Heal, Label, Patch, Settle};

/// A scenario, read and checked, with its manifests.
#[derive(Clone)]
pub struct Scenario {
    pub name: Name,
    pub description: Name,
    pub origin: Origin,
    pub settings: Settings,
    /// Whether the file or the command line gives the seed.
    pub has_explicit_seed: bool,
    pub timings: Timings,
    /// The objects of the generated clusters.
    pub fleet: Vec<(Arc<Manifest>, ClusterTopology)>,
    /// The chart models, with paths that `files` can find.
    pub charts: Vec<ChartModel>,
    pub sources: Sources,
    pub manifests: Vec<Arc<Manifest>>,
    pub invariants: Vec<Keyed<Invariant>>,
    pub steps: Vec<Step>,
    pub files: Arc<dyn Files>,
    /// The scenario's own file, and the files and folders of manifests that it names.
    pub(crate) named_paths: Vec<PathBuf>,
    pub charts_access: ChartAccess,
    /// Every run shares this, so that each chart is downloaded once and a range resolves alike for all.
    pub helm: Arc<Helm>,
    /// In a plan, the charts of the old state. They are used until the change is made.
    pub old_charts: Option<OldCharts>,
    warnings: Vec<Diagnostic>,
    /// The first file of manifests that was named and is empty.
    empty_file: Option<Diagnostic>,
    /// The file as it was read.
    source: Arc<fleet_twin_yaml::Source>,
}

/// A step, with the content of the files that it names.
#[derive(Clone)]
pub struct Step {
    pub action: Action,
    pub origin: Origin,
    /// The objects that an `apply` or a `sync` applies.
    pub manifests: Vec<Arc<Manifest>>,
    /// The clusters that a `register` adds.
    pub clusters: Vec<(Arc<Manifest>, ClusterTopology)>,
    /// The source that a `source` step changes, and its new folder.
    pub source: Option<(SourceRef, PathBuf)>,
}

/// The settings from the command line, which take precedence over the scenario file.
#[derive(Debug, Clone, Default)]
pub struct Overrides {
    /// The seed, which decides every race.
    pub seed: Option<Seed>,
    /// The version of Sveltos whose behaviour to follow.
    pub sveltos: Option<SveltosVersion>,
    /// How many jobs run at once.
    pub workers: Option<std::num::NonZeroU16>,
    /// How many calls a second go to the management cluster.
    pub kube_api_qps: Option<std::num::NonZeroU16>,
    /// Sources, and the folders on disk that stand for them.
    pub sources: Vec<(SourceRef, PathBuf)>,
    /// Whether real charts are downloaded, and where they are cached.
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

    /// Whether `key` names one of the scenario's invariants, as opposed to a check.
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

    pub fn set_seed(&mut self, seed: Seed) {
        self.settings.seed = seed;
    }

    /// The JSON Schema of scenario files.
    pub fn schema() -> serde_json::Value {
        schemars::schema_for!(format::File).to_value()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The description, or an empty string if there is none.
    pub fn description(&self) -> &str {
        self.description.trim()
    }

    /// The text of the scenario file.
    pub fn text(&self) -> &str {
        self.source.text()
    }

    /// The problems in the scenario's files that did not prevent loading them.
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

    /// The position in the file of the checks of an `expect` or an `eventually`.
    pub fn checks_origin(&self) -> Origin {
        match self.action {
            Action::Eventually(_) => self.origin.key("eventually").key("checks"),
            _ => self.origin.key("expect"),
        }
    }

    /// The step in a few words.
    pub fn title(&self) -> String {
        let inline = match &self.action {
            Action::Apply(Short::Full(apply)) | Action::Sync(Short::Full(apply))
                if apply.file.is_none() =>
            {
                apply
            }
            action => return action.to_string(),
        };
        // An inline manifest has no file name, so its objects are named instead.
        let keys = self.manifests.iter().map(|manifest| manifest.key());
        let names: Vec<String> = keys
            .map(|key| format!("{} {}", key.kind, key.name))
            .collect();
        let mut title = format!("{} {}", self.action.key(), some_of(&names));
        if let Some(clusters) = &inline.clusters {
            title += &format!(" in {clusters}");
        }
        title
    }
}
