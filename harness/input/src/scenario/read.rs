//! Reading a scenario file.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use fleet_twin_files::{Disk, Files};
use fleet_twin_model::api::keys::VERSION_LABEL;
use fleet_twin_model::{Diagnostic, Settings, World};
use fleet_twin_programs::Helm;
use fleet_twin_yaml::{Origin, Source};
use serde::Deserialize;

use super::format::File;
use super::reader::Reader;
use super::{Overrides, Scenario, Step, is_scenario, rules};
use crate::load::{Destination, Loader, Omissions, makes_cluster, no_objects};

/// The newest version of the format.
const FORMAT_VERSION: u32 = 1;

/// The file that a problem with an injected step is said to be in.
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
        scenario.check_fleet().map(|()| scenario)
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
        scenario.settings.world = World::Open;
        let (warnings, omissions) = (&mut scenario.warnings, &mut Omissions::default());
        let mut loader = Loader::new(
            &*files,
            scenario.settings,
            Destination::Management,
            warnings,
            omissions,
        );
        paths.iter().try_for_each(|path| loader.path(path))?;
        scenario.manifests = loader.finish()?;
        scenario.blank = omissions.blank.take();
        if scenario.manifests.is_empty() && !paths.is_empty() {
            return Err(no_objects(paths, &scenario.warnings));
        }
        Ok(scenario)
    }

    /// Fails if there is no cluster while a named file is empty, as it is when an export has failed.
    pub fn check_fleet(&self) -> Result<(), Diagnostic> {
        let generates =
            !self.fleet.is_empty() || self.steps.iter().any(|step| !step.clusters.is_empty());
        let mut objects = self.all_manifests();
        match &self.blank {
            Some(blank) if !generates && !objects.any(|object| makes_cluster(object.key())) => {
                Err(Diagnostic {
                    cause: format!("{}, and the input has no cluster", blank.cause),
                    ..blank.clone()
                })
            }
            _ => Ok(()),
        }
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
        Ok(Self::read(
            Arc::new(Disk),
            Path::new(INJECTED_STEP),
            &source,
            &overrides,
        )?
        .steps
        .swap_remove(0))
    }

    fn read(
        files: Arc<dyn Files>,
        path: &Path,
        source: &Arc<Source>,
        overrides: &Overrides,
    ) -> Result<Self, Diagnostic> {
        let (mut file, origin) = parse(source)?;
        rules::check(&mut file, &origin)?;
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
        sources.extend(
            overrides
                .sources
                .iter()
                .map(|(source, path)| (source.clone(), (Arc::new(Disk) as _, path.clone()))),
        );
        for chart in &mut file.charts {
            chart.path = chart
                .path
                .take()
                .map(|path| reader.folder.join(path).to_string_lossy().into_owned());
        }
        let manifests = reader.manifests(&file.manifests, Destination::Management, |index| {
            origin.key("manifests").index(index)
        })?;
        reader.applied_clusters = super::reader::clusters_among(&manifests);
        let steps = file
            .steps
            .into_iter()
            .enumerate()
            .map(|(index, step)| reader.step(step, origin.key("steps").index(index)));
        let steps = steps.collect::<Result<Vec<_>, _>>()?;
        rules::check_cluster_names(
            fleet
                .iter()
                .chain(steps.iter().flat_map(|step| &step.clusters))
                .map(|(cluster, _)| cluster),
        )?;
        Ok(Self {
            name: file.name.unwrap_or_else(|| {
                path.file_stem()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .as_ref()
                    .into()
            }),
            description: file.description.unwrap_or_default(),
            warnings: reader.warnings,
            blank: reader.omissions.blank,
            named_paths: reader.named_paths,
            names_seed: overrides.seed.or(file.seed).is_some(),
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

/// The first reading bounds the size and gives positions. The second is in the scenario's own
/// dialect, where `no` and `1.10` stay text.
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
        Some(Err(error)) => Err(explain(source, &error)),
        None => Err(Diagnostic::at(&document.origin, "this is not a scenario")
            .help("`fleet-twin init` writes one")),
    }
}

fn explain(source: &Source, error: &serde_yaml::Error) -> Diagnostic {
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
        .reworded()
}
