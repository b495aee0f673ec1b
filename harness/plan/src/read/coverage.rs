//! Accounts for the changed files that gave no object. Each either has nothing to do with the fleet,
//! or is an unknown.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use fleet_twin_files::{Disk, Files, is_manifest_file};
use fleet_twin_input::scenario::Scenario;
use fleet_twin_model::Diagnostic;
use fleet_twin_model::event::{Unknown, UnknownKind};
use fleet_twin_model::pattern::glob_matches;
use fleet_twin_model::references::Reference;

use super::changed_files::input_files;
use super::file_tree::{ChangedFile, Root, changed_files, display_path, files_below};
use super::git::{Commit, real_path};
use super::roots::{LoadedState, ManifestRoots};
use super::{State, unloadable};

/// Tells the files that the plan evaluates from those that it does not.
pub(crate) struct Coverage<'a> {
    roots: &'a ManifestRoots,
    /// The files that the objects of the old state came from.
    old_inputs: BTreeSet<PathBuf>,
    /// The files that the objects of the new state came from.
    new_inputs: BTreeSet<PathBuf>,
    /// The fleet, local charts, and the folders of mapped sources that profiles read.
    simulated_paths: Vec<PathBuf>,
}

impl<'a> Coverage<'a> {
    pub fn new(
        roots: &'a ManifestRoots,
        old: &LoadedState,
        new: &LoadedState,
        scenario: &Scenario,
        fleet: &[PathBuf],
        references: &[Reference],
    ) -> Self {
        let mut paths = fleet.to_vec();
        let charts = scenario
            .charts
            .iter()
            .filter_map(|chart| chart.path.as_deref());
        paths.extend(charts.map(PathBuf::from));
        for reference in references {
            if let Some(source) = reference.source()
                && let Some((_, folder)) = scenario.sources.get(&source)
            {
                paths.push(folder.join(reference.literal_path()));
            }
        }
        let old_paths: Vec<PathBuf> = paths
            .iter()
            .filter_map(|path| roots.locate(path))
            .map(|pair| pair.old.path)
            .collect();
        Self {
            roots,
            old_inputs: input_files(roots.files(State::Old), old),
            new_inputs: input_files(roots.files(State::New), new),
            simulated_paths: paths
                .iter()
                .chain(&old_paths)
                .map(|path| real_path(path))
                .collect(),
        }
    }

    fn is_evaluated(&self, path: &Path) -> bool {
        let absolute = real_path(path);
        let contains_path = |simulated: &PathBuf| {
            let pattern = simulated.to_string_lossy().replace("{version}", "*");
            absolute
                .ancestors()
                .any(|folder| glob_matches(&pattern, &folder.to_string_lossy()))
        };
        let identity = |state| self.roots.files(state).identity(path);
        self.simulated_paths.iter().any(contains_path)
            || self.old_inputs.contains(&identity(State::Old))
            || self.new_inputs.contains(&identity(State::New))
    }

    /// With `--base`, the changed files outside the manifests that may hold anything for the fleet.
    pub fn changed_outside(&self) -> Result<Vec<PathBuf>, Diagnostic> {
        let Some(commit) = &self.roots.commit else {
            return Ok(Vec::new());
        };
        let mut changed = commit.changed_files()?;
        changed.retain(|path| {
            !self.roots.contains(path)
                && !self.is_evaluated(path)
                && !is_irrelevant(path)
                && !is_scenario_file(path, commit)
        });
        Ok(changed)
    }

    /// The files among the manifests that leave the change unknown. `manifests` are the changed YAML
    /// and JSON files.
    pub fn unknowns_inside(
        &self,
        manifests: &[ChangedFile],
        references: &[Reference],
    ) -> Result<Vec<(PathBuf, Unknown)>, Diagnostic> {
        let others = self.changed_non_manifests()?;
        let mut unknowns = Vec::new();
        // The last changed file that a template might take its values from.
        let mut possible_values = None;
        for file in manifests.iter().chain(&others) {
            for state in [State::Old, State::New] {
                let Some(path) = file.path_in(state) else {
                    continue;
                };
                if self.is_evaluated(path) || is_irrelevant(path) {
                    continue;
                }
                let text = self.roots.files(state).read(path).unwrap_or_default();
                if is_manifest_file(path) && unloadable::is_scenario(&text) {
                    continue;
                }
                let reported_path = file.paths().next().unwrap_or(path);
                let may_define =
                    !is_manifest_file(path) && unloadable::may_define(&text, references);
                if may_define || unloadable::holds_sveltos_objects(&text) {
                    unknowns.push((reported_path.to_owned(), unloadable::unknown(reported_path)));
                } else if is_manifest_file(path) || unloadable::is_template(path) {
                    possible_values = Some(reported_path);
                }
            }
        }
        if let Some(values) = possible_values
            && let Some(template) = find_sveltos_template(&self.roots.old)
        {
            let cause = format!(
                "{} changes, and may feed the template {}",
                display_path(values),
                display_path(&template)
            );
            let help = "plan the manifests that the template is turned into, for both states";
            unknowns.push((
                template,
                Unknown::new(UnknownKind::FileNotRead, cause, help),
            ));
        }
        Ok(unknowns)
    }

    /// The changed files below the roots that are neither YAML nor JSON.
    fn changed_non_manifests(&self) -> Result<Vec<ChangedFile>, Diagnostic> {
        let roots = self.roots;
        let Some(commit) = &roots.commit else {
            return Ok(changed_files(&roots.old, &roots.new, |path| {
                !is_manifest_file(path)
            }));
        };
        let changed = commit
            .changed_files()?
            .into_iter()
            .filter(|path| roots.contains(path) && !is_manifest_file(path))
            .map(|path| ChangedFile {
                old: Some(path.clone()),
                new: Some(path),
            });
        Ok(changed.collect())
    }
}

/// Whether the file is a document, or belongs to Git or a CI system.
fn is_irrelevant(path: &Path) -> bool {
    unloadable::is_document(path)
        || path
            .iter()
            .any(|part| part.as_encoded_bytes().starts_with(b".git"))
}

/// Whether the file is a scenario in the working tree or, if it cannot be read there, in the commit.
fn is_scenario_file(path: &Path, commit: &Commit) -> bool {
    if !is_manifest_file(path) {
        return false;
    }
    let working_tree: &dyn Files = &Disk;
    let commit: &dyn Files = commit;
    let text = working_tree.read(path).or_else(|_| commit.read(path));
    text.is_ok_and(|text| unloadable::is_scenario(&text))
}

/// Finds a template that holds Sveltos objects.
fn find_sveltos_template(roots: &[Root]) -> Option<PathBuf> {
    roots.iter().find_map(|root| {
        let mut templates = files_below(root, unloadable::is_template).into_iter();
        templates.find(|path| {
            root.files
                .read(path)
                .is_ok_and(|text| unloadable::holds_sveltos_objects(&text))
        })
    })
}
