//! Reads a scenario file.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use fleet_twin_files::{Disk, Files};
use fleet_twin_model::api::keys::VERSION_LABEL;
use fleet_twin_model::{Diagnostic, InputCompleteness, Settings};
use fleet_twin_programs::Helm;
use fleet_twin_yaml::{Origin, Source};
use serde::Deserialize;

use super::format::File;
use super::references::{Reader, clusters_among};
use super::{Overrides, Scenario, Step, is_scenario, validation};
use crate::load::{Destination, Loader, Omissions, makes_cluster, no_objects};

/// The newest version of the format.
const FORMAT_VERSION: u32 = 1;

/// The file name in diagnostics about an injected step.
pub const INJECTED_STEP: &str = "the injected step";

impl Scenario {
    /// Reads the scenario at `path`.
    pub fn load(
        files: Arc<dyn Files>,
        path: &Path,
        overrides: &Overrides,
    ) -> Result<Self, Diagnostic> {
        let source = files.source(path)?;
        let scenario = Self::read(files, path, &source, overrides)?;
        scenario.check_fleet()?;
        Ok(scenario)
    }

    /// Reads a scenario from text. Paths in it are relative to the current folder.
    pub fn from_text(text: &str, overrides: &Overrides) -> Result<Self, Diagnostic> {
        let name = "scenario.yaml";
        Self::read(
            Arc::new(Disk),
            Path::new(name),
            &Source::file(name, text),
            overrides,
        )
    }

    /// The scenario that applies these files and folders and lets the fleet settle. They are taken
    /// for a part of what there is, so a reference to anything else is unknown rather than broken.
    pub fn from_manifests(paths: &[PathBuf], overrides: &Overrides) -> Result<Self, Diagnostic> {
        Self::from_files(Arc::new(Disk), paths, overrides)
    }

    /// As [`from_manifests`](Self::from_manifests), with the paths looked up in `files`.
    pub fn from_files(
        files: Arc<dyn Files>,
        paths: &[PathBuf],
        overrides: &Overrides,
    ) -> Result<Self, Diagnostic> {
        if let [only] = paths
            && files.on_disk(only).is_ok_and(|path| path.is_file())
            && files
                .read(only)
                .is_ok_and(|text| text.contains("steps") && is_scenario(&text))
        {
            return Self::load(files, only, overrides);
        }
        let mut scenario = Self::from_text("name: manifests\nsteps: [settle]", overrides)?;
        scenario.settings.completeness = InputCompleteness::Partial;
        let mut omissions = Omissions::default();
        let mut loader = Loader::new(
            &*files,
            scenario.settings,
            Destination::Management,
            &mut scenario.warnings,
            &mut omissions,
        );
        for path in paths {
            loader.path(path)?;
        }
        scenario.manifests = loader.finish()?;
        scenario.empty_file = omissions.empty_file.take();
        if scenario.manifests.is_empty() && !paths.is_empty() {
            return Err(no_objects(paths, &scenario.warnings));
        }
        Ok(scenario)
    }

    /// Fails if there is no cluster while a named file is empty, as it is when an export has failed.
    pub fn check_fleet(&self) -> Result<(), Diagnostic> {
        let Some(empty_file) = &self.empty_file else {
            return Ok(());
        };
        let generates_clusters =
            !self.fleet.is_empty() || self.steps.iter().any(|step| !step.clusters.is_empty());
        if generates_clusters
            || self
                .all_manifests()
                .any(|object| makes_cluster(object.key()))
        {
            return Ok(());
        }
        Err(Diagnostic {
            cause: format!("{}, and the input has no cluster", empty_file.cause),
            ..empty_file.clone()
        })
    }

    /// Adds a generated cluster, named `name` or `namespace/name`, with these labels.
    pub fn add_cluster(
        &mut self,
        name: &str,
        labels: &[(String, String)],
    ) -> Result<(), Diagnostic> {
        let (namespace, name) = name.split_once('/').unwrap_or(("default", name));
        let labels: serde_json::Value = labels.iter().cloned().collect();
        let step = serde_json::json!({"register": {"name": name, "namespace": namespace, "labels": labels}});
        let step = self
            .read_step(&step.to_string())
            .map_err(|problem| Diagnostic {
                file: None,
                line: None,
                ..problem
            })?;
        self.fleet.extend(step.clusters);
        Ok(())
    }

    /// Reads one more step. Paths in it are relative to the current folder.
    pub fn read_step(&self, text: &str) -> Result<Step, Diagnostic> {
        let source = Source::file(
            INJECTED_STEP,
            &format!("steps:\n- {}", text.trim().replace('\n', "\n  ")),
        );
        let overrides = Overrides {
            sveltos: Some(self.settings.version),
            ..Overrides::default()
        };
        let mut scenario = Self::read(
            Arc::new(Disk),
            Path::new(INJECTED_STEP),
            &source,
            &overrides,
        )?;
        Ok(scenario.steps.swap_remove(0))
    }

    fn read(
        files: Arc<dyn Files>,
        path: &Path,
        source: &Arc<Source>,
        overrides: &Overrides,
    ) -> Result<Self, Diagnostic> {
        let (mut file, origin) = parse(source)?;
        validation::validate(&mut file, &origin)?;
        let settings = settings(&file, source, overrides);
        let mut reader = Reader::new(&*files, path, settings);
        let mut fleet = Vec::new();
        for (index, entry) in file.fleet.iter().enumerate() {
            fleet.extend(reader.clusters(entry, &origin.key("fleet").index(index))?);
        }
        let mut sources = fleet_twin_charts::Sources::new();
        for (index, entry) in file.sources.iter().enumerate() {
            let (source, path) = reader.source(entry, &origin.key("sources").index(index))?;
            sources.insert(source, (files.clone(), path));
        }
        for (source, path) in &overrides.sources {
            sources.insert(source.clone(), (Arc::new(Disk), path.clone()));
        }
        for chart in &mut file.charts {
            if let Some(path) = &mut chart.path {
                *path = reader.folder.join(&*path).to_string_lossy().into_owned();
            }
        }
        let manifests = reader.manifests(&file.manifests, Destination::Management, |index| {
            origin.key("manifests").index(index)
        })?;
        reader.applied_clusters = clusters_among(&manifests);
        let mut steps = Vec::new();
        for (index, step) in file.steps.into_iter().enumerate() {
            steps.push(reader.step(step, origin.key("steps").index(index))?);
        }
        let registered = steps.iter().flat_map(|step| &step.clusters);
        validation::check_cluster_names(
            fleet.iter().chain(registered).map(|(cluster, _)| cluster),
        )?;
        let file_stem = path.file_stem().unwrap_or_default().to_string_lossy();
        Ok(Self {
            name: file.name.unwrap_or_else(|| file_stem.as_ref().into()),
            description: file.description.unwrap_or_default(),
            warnings: reader.warnings,
            empty_file: reader.omissions.empty_file,
            named_paths: reader.named_paths,
            has_explicit_seed: overrides.seed.or(file.seed).is_some(),
            timings: file.timings,
            charts: file.charts,
            invariants: file.invariants,
            source: source.clone(),
            charts_access: overrides.charts.clone(),
            helm: Arc::new(Helm::new(overrides.charts.cache.clone())),
            old_charts: None,
            origin,
            settings,
            fleet,
            sources,
            manifests,
            steps,
            files,
        })
    }
}

fn settings(file: &File, source: &Source, overrides: &Overrides) -> Settings {
    let defaults = Settings::default();
    Settings {
        version: overrides
            .sveltos
            .or(file.sveltos)
            .unwrap_or(defaults.version),
        seed: overrides.seed.or(file.seed).unwrap_or(defaults.seed),
        workers: overrides
            .workers
            .or(file.workers)
            .unwrap_or(defaults.workers),
        kube_api_qps: overrides
            .kube_api_qps
            .or(file.kube_api_qps)
            .unwrap_or(defaults.kube_api_qps),
        reads_version_label: source.text().contains(VERSION_LABEL),
        ..defaults
    }
}

/// Parses the file twice. The first pass bounds its size and gives positions. The second uses the scenario's
/// own dialect of YAML, in which `no` and `1.10` stay text.
fn parse(source: &Arc<Source>) -> Result<(File, Origin), Diagnostic> {
    let documents =
        fleet_twin_yaml::read(source).map_err(|error| Diagnostic::syntax(source, &error))?;
    let Some(document) = documents.first() else {
        return Err(
            Diagnostic::at(&Origin::document(source, 1), "the file is empty")
                .help("`fleet-twin init` writes a scenario"),
        );
    };
    if !document.value["apiVersion"].is_null() {
        let problem = Diagnostic::at(
            &document.origin,
            "this is a Kubernetes manifest, not a scenario",
        );
        return Err(
            problem.help("list it under `manifests` in a scenario; `fleet-twin init` writes one")
        );
    }
    if let Some(second) = documents.get(1) {
        return Err(
            Diagnostic::at(&second.origin, "a scenario file holds one document")
                .help("put this one in a file of its own"),
        );
    }
    if let Some(version) = document.value["version"]
        .as_u64()
        .filter(|version| *version != u64::from(FORMAT_VERSION))
    {
        let problem = Diagnostic::at(
            &document.origin.key("version"),
            format!("there is no scenario version {version}"),
        );
        return Err(problem.help(format!("this fleet-twin reads version {FORMAT_VERSION}")));
    }
    let mut parsed =
        serde_yaml::Deserializer::from_str(source.text()).map(Option::<File>::deserialize);
    match parsed.find_map(Result::transpose) {
        Some(Ok(file)) => Ok((file, document.origin.clone())),
        Some(Err(error)) => Err(format_error(source, &error)),
        None => Err(Diagnostic::at(&document.origin, "this is not a scenario")
            .help("`fleet-twin init` writes one")),
    }
}

fn format_error(source: &Source, error: &serde_yaml::Error) -> Diagnostic {
    let message = error.to_string();
    let cause = message
        .rsplit_once(" at line ")
        .map_or(&*message, |(cause, _)| cause);
    let line = error
        .location()
        .map_or(1, |location| location.line() as u32);
    let problem = Diagnostic {
        line: Some(line),
        ..Diagnostic::in_file(source.name(), cause)
    };
    problem
        .help("docs/scenarios.md and `fleet-twin schema` give the format")
        .reword_serde_error()
}
