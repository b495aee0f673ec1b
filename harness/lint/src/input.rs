//! The input of `lint`: manifests, loaded in spite of their mistakes, or the manifests of a scenario.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use fleet_twin_apiserver::validate;
use fleet_twin_files::{Disk, Files};
use fleet_twin_input::load::{Destination, Loader, Omissions, Refused, no_objects};
use fleet_twin_input::scenario::{Overrides, Scenario};
use fleet_twin_model::api::{Manifest, written};
use fleet_twin_model::{Diagnostic, InputCompleteness, Settings};
use serde_json::Value;

use super::Rule;

/// Objects that are meant for one management cluster.
pub struct Input {
    pub(super) scenario: Scenario,
    /// The findings about objects that the loader could not use.
    pub(super) errors: Vec<(Rule, Diagnostic)>,
    pub(super) warnings: Vec<Diagnostic>,
    /// The objects that are refused. Others may still name them.
    pub(super) refused: Vec<Arc<Manifest>>,
}

impl Input {
    /// Loads files and folders of manifests. Text that is not YAML is an error, and not a finding.
    pub fn manifests(paths: &[PathBuf], overrides: &Overrides) -> Result<Self, Diagnostic> {
        let mut input = Self::scenario(Scenario::from_text("steps: [settle]", overrides)?);
        let mut refused = Vec::new();
        let mut omissions = Omissions::default();
        let settings = Settings {
            completeness: InputCompleteness::Partial,
            ..input.scenario.settings
        };
        let mut loader = Loader::new(
            &Disk,
            settings,
            Destination::Management,
            &mut input.warnings,
            &mut omissions,
        )
        .tolerating(&mut refused);
        for path in paths {
            loader.path(path)?;
        }
        input.scenario.manifests = loader.finish()?;
        if input.scenario.manifests.is_empty() && refused.is_empty() {
            return Err(no_objects(paths, &input.warnings));
        }
        for object in refused {
            input.add_refused(object);
        }
        Ok(input)
    }

    /// The fleet and the manifests of a scenario.
    pub fn scenario(scenario: Scenario) -> Self {
        Self {
            warnings: scenario.warnings().to_vec(),
            scenario,
            errors: Vec::new(),
            refused: Vec::new(),
        }
    }

    /// Whether `path` is a scenario file.
    pub fn is_scenario(path: &Path) -> bool {
        path.is_file()
            && Disk
                .read(path)
                .is_ok_and(|text| fleet_twin_input::scenario::is_scenario(&text))
    }

    /// The objects at the start, and after each step that applies more to the management cluster.
    pub(super) fn states(&self) -> impl Iterator<Item = Vec<Arc<Manifest>>> {
        let fleet = self.scenario.fleet.iter().map(|(cluster, _)| cluster);
        let start: Vec<_> = fleet.chain(&self.scenario.manifests).cloned().collect();
        let steps = self.scenario.steps.iter();
        let applies = steps
            .filter(|step| !step.manifests.is_empty() && step.action.target_clusters().is_none());
        let later = applies.scan(start.clone(), |state, step| {
            state.retain(|old| step.manifests.iter().all(|new| new.key() != old.key()));
            state.extend(step.manifests.iter().cloned());
            Some(state.clone())
        });
        [start].into_iter().chain(later)
    }

    /// Records an object that the loader refused. A profile whose only fault is an unquoted version is still checked by
    /// the other rules.
    fn add_refused(&mut self, Refused { problem, manifest }: Refused) {
        let Some(manifest) = manifest else {
            self.errors.push((Rule::InvalidObject, problem));
            return;
        };
        let numbers = written::numeric_chart_versions(&manifest);
        for index in &numbers {
            let origin = manifest
                .origin()
                .key("spec")
                .key("helmCharts")
                .index(*index)
                .key("chartVersion");
            let problem = Diagnostic::at(
                &origin,
                "chartVersion is a number, which the API server refuses",
            );
            let help = "put it in quotes; as a number, 1.10 is 1.1";
            self.errors
                .push((Rule::ChartVersionNumber, problem.help(help)));
        }
        let quoted = manifest.edited(|body| {
            for index in numbers {
                let version = &mut body["spec"]["helmCharts"][index]["chartVersion"];
                *version = Value::String(version.to_string());
            }
        });
        match quoted
            .and_then(|quoted| Ok((validate(&quoted, self.scenario.settings.version)?, quoted)))
        {
            Ok((warnings, quoted)) => {
                self.warnings.extend(warnings);
                self.scenario
                    .manifests
                    .retain(|other| other.key() != quoted.key());
                self.scenario.manifests.push(quoted);
            }
            Err(problem) => {
                let is_long = manifest.key().name.len() > super::rules::MAX_OBJECT_NAME_LENGTH;
                let rule = if is_long {
                    Rule::NameTooLong
                } else {
                    Rule::InvalidObject
                };
                self.errors.push((rule, problem));
                self.refused.push(manifest);
            }
        }
    }
}
