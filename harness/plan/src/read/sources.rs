//! The part of a change that lies in Flux sources and URLs.
//!
//! A source is *mapped* if `--source` or the scenario gives a local folder for it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fleet_twin_files::is_manifest_file;
use fleet_twin_model::Diagnostic;
use fleet_twin_model::api::{ObjectKey, Profile, SourceRef};
use fleet_twin_model::event::{Unknown, UnknownKind};
use fleet_twin_model::references::Reference;
use fleet_twin_programs::LocalKustomization;
use fleet_twin_yaml::{Origin, Source};
use serde_json::json;

use super::edit::{ChangeType, Edit, FieldChange, first_different_line};
use super::file_tree::{ChangedFile, Root, changed_files, display_path};
use super::git::real_path;
use super::outside::has_kustomization;
use super::profile_references;
use super::roots::{ManifestRoots, RootPair};
use crate::Proposal;

/// The fields of a Flux source that decide what its artifact holds.
const SOURCE_CONTENT_FIELDS: [&str; 7] = [
    "spec.ref",
    "spec.url",
    "spec.ignore",
    "spec.include",
    "spec.bucketName",
    "spec.prefix",
    "spec.sparseCheckout",
];

impl Proposal {
    /// Writes the scenario's steps, so that a source which is mapped into either state starts with
    /// its old content and then gets the new.
    pub(crate) fn compare_mapped_sources(
        &mut self,
        roots: &ManifestRoots,
    ) -> Result<(), Diagnostic> {
        let settle = self.scenario.read_step("settle")?;
        self.scenario.steps = vec![settle.clone()];
        for (source, (_, path)) in self.scenario.sources.clone() {
            if let Some(folders) = roots.locate(&path) {
                self.compare_source(source, folders)?;
            } else if roots
                .all()
                .any(|root| real_path(&root.path).starts_with(real_path(&path)))
            {
                let cause = format!(
                    "what {source} held before the change cannot be told from {}",
                    path.display()
                );
                let help = "use --base, or give --before and --after the same place in two copies of the source";
                return Err(Diagnostic::new(cause).help(help));
            }
        }
        self.scenario.steps.push(settle);
        Ok(())
    }

    fn compare_source(&mut self, source: SourceRef, folders: RootPair) -> Result<(), Diagnostic> {
        let RootPair { old, new } = folders;
        let changed = old.changes_to(&new, |_| true);
        let fields: Vec<FieldChange> = changed
            .iter()
            .map(|file| file_change(file, &old, &new))
            .collect();
        for path in changed.iter().flat_map(ChangedFile::paths) {
            self.unread_files.remove(&display_path(path));
        }
        self.scenario
            .sources
            .insert(source.clone(), (old.files, old.path));
        if changed.is_empty() {
            return Ok(());
        }
        match source {
            SourceRef::Url(url) => {
                let cause =
                    format!("the content of {url} changes, and fetching it again is not modelled");
                let help = "give the new content a URL of its own";
                self.unknowns
                    .insert(Unknown::new(UnknownKind::Unsupported, cause, help));
            }
            SourceRef::Flux(key) => {
                let push = json!({"source": {
                    "kind": key.kind,
                    "namespace": key.namespace,
                    "name": key.name,
                    "path": new.path.to_string_lossy(),
                }});
                let step = self.scenario.read_step(&push.to_string())?;
                self.scenario.steps.push(step);
                self.edits.push(Edit {
                    key: Arc::new(key),
                    old: None,
                    new: None,
                    fields,
                });
            }
        }
        Ok(())
    }

    /// The references of the old state's profiles to sources that are not mapped.
    fn unmapped_references(&self) -> Vec<Reference> {
        let mut references = profile_references(&self.scenario.manifests);
        references.retain(|reference| self.is_unmapped(reference));
        references
    }

    /// Whether the reference is to a source that has no local folder.
    pub(crate) fn is_unmapped(&self, reference: &Reference) -> bool {
        reference
            .source()
            .is_some_and(|source| !self.scenario.sources.contains_key(&source))
    }

    /// With `--base`, an unmapped source may be this very repository. The changed manifests at the
    /// paths that profiles read from such a source count as unread files.
    pub(crate) fn find_unread_source_files(&mut self, roots: &ManifestRoots) {
        let Some(commit) = &roots.commit else { return };
        let source_paths: BTreeSet<PathBuf> = self
            .unmapped_references()
            .iter()
            .map(Reference::literal_path)
            .collect();
        for source_path in source_paths {
            let relative =
                pathdiff::diff_paths(commit.root.join(source_path), real_path(Path::new(".")));
            let folder = Path::new(".").join(relative.unwrap_or_default());
            let old = Root::new(commit.clone(), &folder);
            let changed = old.changes_to(&Root::on_disk(folder), is_manifest_file);
            for path in changed.iter().flat_map(ChangedFile::paths) {
                if commit.contains(path) && !roots.contains(path) {
                    self.unread_files.insert(display_path(path), false);
                }
            }
        }
    }

    /// Adds an unknown for each unmapped source whose charts or kustomizations may be among the
    /// changed files.
    ///
    /// A profile that reads plain manifests from such a source is unknown anyway, and counts as
    /// touched by any changed manifest that nothing else explains.
    pub(crate) fn check_unmapped_sources(
        &mut self,
        roots: &ManifestRoots,
    ) -> Result<(), Diagnostic> {
        let references = self.unmapped_references();
        if references.is_empty() {
            return Ok(());
        }
        let changed: Vec<PathBuf> = match &roots.commit {
            Some(commit) => commit.changed_files()?,
            None => changed_files(&roots.old, &roots.new, |_| true)
                .iter()
                .filter_map(|file| file.paths().next())
                .map(real_path)
                .collect(),
        };
        for reference in references {
            let folder = path_clean::clean(reference.literal_path());
            let inputs = match &roots.commit {
                Some(commit) => kustomization_inputs(&commit.root.join(&folder)),
                None => BTreeSet::new(),
            };
            let may_be_read = |file: &&PathBuf| {
                let file = real_path(file);
                file.ancestors().any(|ancestor| ancestor.ends_with(&folder))
                    || inputs.contains(&file)
            };
            if let Some(source) = reference.source()
                && let Some(file) = changed.iter().find(may_be_read)
            {
                let file = pathdiff::diff_paths(real_path(file), real_path(Path::new(".")))
                    .unwrap_or_default();
                let cause = format!(
                    "the content of {source} is not known, and may include {}",
                    display_path(&file)
                );
                let help = "map it to a local folder with --source";
                self.unknowns
                    .insert(Unknown::new(UnknownKind::SourceUnmapped, cause, help));
            }
        }
        Ok(())
    }

    /// Adds an unknown for each source in use that the change deletes or points at other content. One
    /// local folder cannot stand for two revisions of a source, or for a source that is gone.
    pub(crate) fn check_edited_sources(&mut self) {
        let unknowns: Vec<Unknown> = self
            .edits
            .iter()
            .filter_map(|edit| self.edited_source_unknown(edit))
            .collect();
        self.unknowns.extend(unknowns);
    }

    fn edited_source_unknown(&self, edit: &Edit) -> Option<Unknown> {
        let source = SourceRef::flux(&edit.key.kind, &edit.key.namespace, &edit.key.name)?;
        if !self.is_read_after_change(&edit.key) {
            return None;
        }
        if edit.is_deletion() {
            let cause = format!("the change deletes {source}, and a profile still reads it");
            let help = "remove the reference too";
            return Some(Unknown::new(UnknownKind::InputMissing, cause, help));
        }
        if edit.old.is_some() && edit.changes_any_of(&SOURCE_CONTENT_FIELDS) {
            let cause =
                format!("{source} is pointed at other content, which the plan has not seen");
            let help =
                "plan two checkouts of that source with --before and --after, without this edit";
            return Some(Unknown::new(UnknownKind::SourceUnmapped, cause, help));
        }
        None
    }

    /// Whether a profile of the new state may read the object.
    fn is_read_after_change(&self, key: &ObjectKey) -> bool {
        let mut remaining = self
            .objects()
            .filter(|object| Profile::is_profile(object.key()) && !self.deletes(object.key()));
        remaining.any(|object| {
            let edit = self.edits.iter().find(|edit| edit.key == *object.key());
            let newest = edit.and_then(|edit| edit.new.as_ref()).unwrap_or(object);
            newest
                .profile()
                .is_some_and(|profile| profile.may_read(key))
        })
    }
}

fn kustomization_inputs(folder: &Path) -> BTreeSet<PathBuf> {
    if !has_kustomization(folder) {
        return BTreeSet::new();
    }
    LocalKustomization::find(folder)
        .files()
        .map(real_path)
        .collect()
}

/// Describes a changed file of a source as if it were a field of that source.
fn file_change(file: &ChangedFile, old: &Root, new: &Root) -> FieldChange {
    let content = |root: &Root, path: &PathBuf| root.files.read(path).unwrap_or_default();
    let (change_type, line) = match (&file.old, &file.new) {
        (Some(old_path), Some(new_path)) => {
            let line = first_different_line(&content(old, old_path), &content(new, new_path));
            (ChangeType::Changed, line)
        }
        (None, _) => (ChangeType::Added, 1),
        (_, None) => (ChangeType::Removed, 1),
    };
    let name = file.paths().next().map(display_path).unwrap_or_default();
    FieldChange::whole_object(
        change_type,
        Origin::document(&Source::file(&name, ""), line),
    )
}
