//! The part of a change that lies in Flux sources.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fleet_twin_files::{Disk, is_manifest_file};
use fleet_twin_model::Diagnostic;
use fleet_twin_model::api::{ObjectKey, Profile, SourceRef};
use fleet_twin_model::event::{Unknown, UnknownKind};
use fleet_twin_model::references::{Reference, inputs_of};
use fleet_twin_programs::LocalKustomization;
use fleet_twin_yaml::{Origin, Source};
use serde_json::json;

use crate::Proposal;
use crate::read::edit::{Edit, Field, How, first_difference};
use crate::read::file_tree::{ChangedFile, Root, changed_files, shown};
use crate::read::git::resolved;
use crate::read::roots::Sides;

/// The fields of a Flux source that decide what its artifact holds.
const SOURCE_CONTENT: [&str; 7] = [
    "spec.ref",
    "spec.url",
    "spec.ignore",
    "spec.include",
    "spec.bucketName",
    "spec.prefix",
    "spec.sparseCheckout",
];

impl Proposal {
    /// A source that is mapped into either state starts with its old content, and then gets the new.
    pub(crate) fn follow_sources(&mut self, sides: &Sides) -> Result<(), Diagnostic> {
        let settle = self.scenario.read_step("settle")?;
        self.scenario.steps = vec![settle.clone()];
        for (source, (_, path)) in self.scenario.sources.clone() {
            let Some((old, new)) = sides.places_of(&path) else {
                if sides
                    .old
                    .iter()
                    .chain(&sides.new)
                    .any(|root| resolved(&root.path).starts_with(resolved(&path)))
                {
                    return Err(Diagnostic::new(format!(
                        "what {source} held before the change cannot be told from {}",
                        path.display()
                    ))
                    .help(
                        "use --base, or give --before and --after the same place in two copies of the source",
                    ));
                }
                continue;
            };
            let changed = old.changes_to(&new, |_| true);
            let fields: Vec<Field> = changed
                .iter()
                .map(|file| file_field(file, &old, &new))
                .collect();
            changed
                .iter()
                .flat_map(ChangedFile::paths)
                .for_each(|path| _ = self.unread.remove(&shown(path)));
            self.scenario
                .sources
                .insert(source.clone(), (old.files, old.path));
            match source {
                _ if fields.is_empty() => {}
                SourceRef::Url(url) => {
                    let cause = format!(
                        "the content of {url} changes, and fetching it again is not modelled"
                    );
                    self.gaps.insert(Unknown::new(
                        UnknownKind::Unsupported,
                        cause,
                        "give the new content a URL of its own",
                    ));
                }
                SourceRef::Flux(key) => {
                    let entry = json!({"kind": key.kind, "namespace": key.namespace, "name": key.name, "path": new.path.to_string_lossy()});
                    self.scenario.steps.push(
                        self.scenario
                            .read_step(&json!({"source": entry}).to_string())?,
                    );
                    self.edits.push(Edit {
                        key: Arc::new(key),
                        old: None,
                        new: None,
                        fields,
                    });
                }
            }
        }
        self.scenario.steps.push(settle);
        Ok(())
    }

    /// With Git, a path of an unmapped source may be in this very repository, beside the manifests.
    pub(crate) fn look_beyond(&mut self, sides: &Sides) {
        let Some(commit) = &sides.commit else { return };
        let profiles = self
            .scenario
            .manifests
            .iter()
            .filter(|object| Profile::is_profile(object.key()));
        let unmapped = profiles
            .flat_map(|profile| inputs_of(profile))
            .filter(|it| {
                it.source()
                    .is_some_and(|source| !self.scenario.sources.contains_key(&source))
            });
        for inside in unmapped
            .map(|reference| reference.literal_path())
            .collect::<BTreeSet<_>>()
        {
            let path = pathdiff::diff_paths(commit.root.join(inside), resolved(Path::new(".")))
                .unwrap_or_default();
            let path = Path::new(".").join(path);
            let old = Root {
                files: commit.clone(),
                path: path.clone(),
            };
            let changed = old.changes_to(
                &Root {
                    files: Arc::new(Disk),
                    path,
                },
                is_manifest_file,
            );
            let paths = changed.iter().flat_map(ChangedFile::paths);
            self.unread.extend(
                paths
                    .filter(|path| commit.holds(path) && !sides.hold(path))
                    .map(|path| (shown(path), false)),
            );
        }
    }

    /// The charts and kustomizations of an unmapped source may be in the files that change. A profile that reads
    /// plain manifests from one is unknown anyway, and counts as touched by any manifest that nothing else explains.
    pub(crate) fn doubt_unmapped_folders(&mut self, sides: &Sides) -> Result<(), Diagnostic> {
        let profiles = self
            .scenario
            .manifests
            .iter()
            .filter(|object| Profile::is_profile(object.key()));
        let mut unmapped: Vec<Reference> =
            profiles.flat_map(|profile| inputs_of(profile)).collect();
        unmapped.retain(|it| {
            it.source()
                .is_some_and(|source| !self.scenario.sources.contains_key(&source))
        });
        if unmapped.is_empty() {
            return Ok(());
        }
        let changed: Vec<PathBuf> = match &sides.commit {
            Some(commit) => commit.changed_since()?,
            None => {
                let files = changed_files(&sides.old, &sides.new, |_| true);
                files
                    .iter()
                    .filter_map(|file| file.paths().next())
                    .map(resolved)
                    .collect()
            }
        };
        for reference in unmapped {
            let folder = path_clean::clean(reference.literal_path());
            let built_from = match &sides.commit {
                Some(commit) => kustomization_inputs(&commit.root.join(&folder)),
                None => BTreeSet::new(),
            };
            let is_read = |file: &&PathBuf| {
                let whole = resolved(file);
                whole.ancestors().any(|above| above.ends_with(&folder))
                    || built_from.contains(&whole)
            };
            if let (Some(source), Some(file)) = (reference.source(), changed.iter().find(is_read)) {
                let file = pathdiff::diff_paths(resolved(file), resolved(Path::new(".")))
                    .unwrap_or_default();
                let cause = format!(
                    "the content of {source} is not known, and may include {}",
                    shown(&file)
                );
                self.gaps.insert(Unknown::new(
                    UnknownKind::SourceUnmapped,
                    cause,
                    "map it to a local folder with --source",
                ));
            }
        }
        Ok(())
    }

    /// One folder cannot stand for two revisions of a source, or for a source that is gone.
    pub(crate) fn doubt_edited_sources(&mut self) {
        let mut gaps = Vec::new();
        for edit in &self.edits {
            let Some(source) = SourceRef::flux(&edit.key.kind, &edit.key.namespace, &edit.key.name)
            else {
                continue;
            };
            let moves = edit.old.is_some()
                && edit
                    .fields
                    .iter()
                    .any(|field| field.is_under(&SOURCE_CONTENT));
            let mut readers = self
                .objects()
                .filter(|object| Profile::is_profile(object.key()));
            let is_kept = |key: &Arc<ObjectKey>| {
                !self
                    .edits
                    .iter()
                    .any(|other| other.key == *key && other.is_deletion())
            };
            let is_read = readers.any(|profile| {
                let newest = self
                    .edits
                    .iter()
                    .find(|other| other.key == *profile.key())
                    .and_then(|other| other.new.as_ref());
                is_kept(profile.key())
                    && newest
                        .unwrap_or(profile)
                        .profile()
                        .is_some_and(|newest| newest.may_read(&edit.key))
            });
            if is_read && edit.is_deletion() {
                let cause = format!("the change deletes {source}, and a profile still reads it");
                gaps.push(Unknown::new(
                    UnknownKind::InputMissing,
                    cause,
                    "remove the reference too",
                ));
            } else if is_read && moves {
                let cause =
                    format!("{source} is pointed at other content, which the plan has not seen");
                let help = "plan two checkouts of that source with --before and --after, without this edit";
                gaps.push(Unknown::new(UnknownKind::SourceUnmapped, cause, help));
            }
        }
        self.gaps.extend(gaps);
    }
}

fn kustomization_inputs(folder: &Path) -> BTreeSet<PathBuf> {
    if !LocalKustomization::FILE_NAMES
        .iter()
        .any(|name| folder.join(name).is_file())
    {
        return BTreeSet::new();
    }
    LocalKustomization::find(folder)
        .files()
        .map(resolved)
        .collect()
}

fn file_field(file: &ChangedFile, old: &Root, new: &Root) -> Field {
    let content = |root: &Root, path: &PathBuf| root.files.read(path).unwrap_or_default();
    let (how, line) = match (&file.old, &file.new) {
        (Some(was), Some(is)) => (
            How::Changed,
            first_difference(&content(old, was), &content(new, is)),
        ),
        (None, _) => (How::Added, 1),
        (_, None) => (How::Removed, 1),
    };
    let name = file.paths().next().map(shown).unwrap_or_default();
    Field::whole(how, Origin::document(&Source::file(&name, ""), line))
}
