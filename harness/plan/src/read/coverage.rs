//! Accounts for the changed files that gave no object: each has nothing to do with the fleet, or is an unknown.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use fleet_twin_files::{Disk, Files, is_manifest_file};
use fleet_twin_input::scenario::Scenario;
use fleet_twin_model::Diagnostic;
use fleet_twin_model::event::{Unknown, UnknownKind};
use fleet_twin_model::pattern::fits;
use fleet_twin_model::references::Reference;

use crate::read::changed_files::inputs;
use crate::read::file_tree::{ChangedFile, Root, changed_files, files_below, shown};
use crate::read::git::resolved;
use crate::read::roots::{Loaded, Sides};
use crate::read::unloadable;

/// Tells the files that the plan evaluates from those that it does not.
pub(crate) struct Coverage<'a> {
    sides: &'a Sides,
    /// For each side, the files that its objects came from.
    loaded: [BTreeSet<PathBuf>; 2],
    /// The fleet, local charts, and the folders of mapped sources that profiles read.
    played: Vec<PathBuf>,
}

impl<'a> Coverage<'a> {
    pub fn new(
        sides: &'a Sides,
        loaded: [&Loaded; 2],
        scenario: &Scenario,
        fleet: &[PathBuf],
        references: &[Reference],
    ) -> Self {
        let mut played = fleet.to_vec();
        let charts = scenario
            .charts
            .iter()
            .filter_map(|chart| chart.path.as_deref());
        played.extend(charts.map(PathBuf::from));
        for reference in references {
            if let Some((_, folder)) = reference
                .source()
                .and_then(|source| scenario.sources.get(&source))
            {
                played.push(folder.join(reference.literal_path()));
            }
        }
        let old_places: Vec<_> = played
            .iter()
            .filter_map(|path| sides.places_of(path))
            .map(|(old, _)| old.path)
            .collect();
        Self {
            sides,
            loaded: [
                inputs(&sides.old[0], loaded[0]),
                inputs(&sides.new[0], loaded[1]),
            ],
            played: played
                .iter()
                .chain(&old_places)
                .map(|path| resolved(path))
                .collect(),
        }
    }

    fn is_evaluated(&self, path: &Path) -> bool {
        let roots = [&self.sides.old[0], &self.sides.new[0]];
        let whole = resolved(path);
        let is_around = |place: &PathBuf| {
            let pattern = place.to_string_lossy().replace("{version}", "*");
            whole
                .ancestors()
                .any(|folder| fits(&pattern, &folder.to_string_lossy()))
        };
        self.played.iter().any(is_around)
            || roots
                .iter()
                .zip(&self.loaded)
                .any(|(root, files)| files.contains(&root.files.identity(path)))
    }

    /// With Git: the changed files outside the manifests that may hold anything for the fleet.
    pub fn changed_outside(&self) -> Result<Vec<PathBuf>, Diagnostic> {
        let Some(commit) = &self.sides.commit else {
            return Ok(Vec::new());
        };
        let mut changed = commit.changed_since()?;
        changed.retain(|path| {
            !self.sides.hold(path) && !self.is_evaluated(path) && !is_incidental(path)
        });
        changed.retain(|path| {
            let text = || {
                (&Disk as &dyn Files)
                    .read(path)
                    .or_else(|_| (&**commit as &dyn Files).read(path))
            };
            !is_manifest_file(path) || !text().is_ok_and(|text| unloadable::is_rehearsal(&text))
        });
        Ok(changed)
    }

    /// The files among the manifests that leave the change unknown. `manifests` are the changed YAML and JSON files.
    pub fn gaps_inside(
        &self,
        manifests: &[ChangedFile],
        references: &[Reference],
    ) -> Result<Vec<(PathBuf, Unknown)>, Diagnostic> {
        let (old, new) = (&self.sides.old, &self.sides.new);
        let others = match &self.sides.commit {
            Some(commit) => {
                let changed = commit.changed_since()?.into_iter();
                let others =
                    changed.filter(|path| self.sides.hold(path) && !is_manifest_file(path));
                others
                    .map(|path| ChangedFile {
                        old: Some(path.clone()),
                        new: Some(path),
                    })
                    .collect()
            }
            None => changed_files(old, new, |path| !is_manifest_file(path)),
        };
        let mut gaps = Vec::new();
        let mut possible_values = None;
        for file in manifests.iter().chain(&others) {
            for (root, path) in [(&old[0], &file.old), (&new[0], &file.new)] {
                let Some(path) = path
                    .as_ref()
                    .filter(|path| !self.is_evaluated(path) && !is_incidental(path))
                else {
                    continue;
                };
                let text = root.files.read(path).unwrap_or_default();
                if is_manifest_file(path) && unloadable::is_rehearsal(&text) {
                    continue;
                }
                let named = file.paths().next().unwrap_or(path);
                let may_define =
                    !is_manifest_file(path) && unloadable::may_define(&text, references);
                if may_define || unloadable::holds_sveltos_objects(&text) {
                    gaps.push((named.to_owned(), unloadable::unknown(named)));
                } else if is_manifest_file(path) || unloadable::is_template(path) {
                    possible_values = Some(named);
                }
            }
        }
        if let Some(values) = possible_values
            && let Some(template) = template_of_sveltos_objects(old)
        {
            let cause = format!(
                "{} changes, and may feed the template {}",
                shown(values),
                shown(&template)
            );
            let help = "plan the manifests that the template is turned into, for both states";
            gaps.push((
                template,
                Unknown::new(UnknownKind::FileNotRead, cause, help),
            ));
        }
        Ok(gaps)
    }
}

/// Documents, and the files of Git and of CI systems.
fn is_incidental(path: &Path) -> bool {
    unloadable::is_document(path)
        || path
            .iter()
            .any(|part| part.as_encoded_bytes().starts_with(b".git"))
}

fn template_of_sveltos_objects(roots: &[Root]) -> Option<PathBuf> {
    roots.iter().find_map(|root| {
        let mut templates = files_below(root, unloadable::is_template).into_iter();
        templates.find(|path| {
            root.files
                .read(path)
                .is_ok_and(|text| unloadable::holds_sveltos_objects(&text))
        })
    })
}
