//! With `--base`, reads the changed files of the repository that lie outside the named manifests.
//!
//! The unit of reading is a *target*: the folder of the kustomization that includes a file, or else
//! the file itself.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fleet_twin_files::is_manifest_file;
use fleet_twin_model::api::{Manifest, ObjectKey, kinds};
use fleet_twin_model::event::{Unknown, UnknownKind};
use fleet_twin_model::references::Reference;
use fleet_twin_model::{Diagnostic, Settings};
use fleet_twin_programs::LocalKustomization;

use super::file_tree::{Root, display_path};
use super::git::Commit;
use super::roots::{LoadedState, ManifestRoots};
use super::{State, profile_references, unloadable};
use crate::objects::is_for_sveltos;

/// Objects from outside the manifests, as each state has them.
#[derive(Clone, Default)]
pub(crate) struct OutsideObjects {
    pub old: Vec<Arc<Manifest>>,
    pub new: Vec<Arc<Manifest>>,
}

impl OutsideObjects {
    pub fn is_empty(&self) -> bool {
        self.old.is_empty() && self.new.is_empty()
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Manifest>> {
        self.old.iter().chain(&self.new)
    }

    fn push(&mut self, state: State, object: Arc<Manifest>) {
        match state {
            State::Old => self.old.push(object),
            State::New => self.new.push(object),
        }
    }
}

/// The contents of the changed files outside the manifests.
#[derive(Default)]
pub(crate) struct OutsideChanges {
    /// The objects that a profile refers to, or that the fleet holds. They are part of the change.
    pub related: OutsideObjects,
    /// Other objects for Sveltos, which may be meant for another management cluster.
    pub unrelated: OutsideObjects,
    pub unknowns: Vec<Unknown>,
}

pub(crate) struct OutsideReader<'a> {
    pub roots: &'a ManifestRoots,
    pub settings: Settings,
    /// The references of the profiles in the manifests and in the fleet.
    pub references: &'a [Reference],
    /// The objects that the manifests define. Another definition of one belongs to another overlay.
    pub manifest_keys: BTreeSet<&'a ObjectKey>,
    pub fleet_keys: BTreeSet<&'a ObjectKey>,
}

impl OutsideReader<'_> {
    /// Reads the changed `files`, each in both states.
    pub fn read(&self, files: &[PathBuf]) -> OutsideChanges {
        let mut changes = OutsideChanges::default();
        let Some(commit) = &self.roots.commit else {
            return changes;
        };
        if files.is_empty() {
            return changes;
        }
        let mut targets: BTreeSet<PathBuf> = files.iter().map(|file| target_of(file)).collect();
        let mut references = self.references.to_vec();
        for (target, its_references) in self.referring_targets(commit, &targets) {
            targets.insert(target);
            references.extend(its_references);
        }
        for target in &targets {
            self.read_target(commit, target, &references, &mut changes);
        }
        changes
    }

    /// `all_references` also has those of the profiles outside the manifests.
    fn read_target(
        &self,
        commit: &Arc<Commit>,
        target: &Path,
        all_references: &[Reference],
        changes: &mut OutsideChanges,
    ) {
        let old_root = Root::new(commit.clone(), target);
        let new_root = Root::on_disk(target);
        let text = format!("{}\n{}", text_of(&old_root), text_of(&new_root));
        let holds_sveltos_objects = unloadable::holds_sveltos_objects(&text);
        if !holds_sveltos_objects && !unloadable::may_define(&text, all_references) {
            return;
        }
        if self.is_overlay_of_manifests(target) {
            let cause = format!(
                "the kustomization in {} changes, and is built on the manifests",
                display_path(target)
            );
            let help = "name that folder with --after instead";
            changes
                .unknowns
                .push(Unknown::new(UnknownKind::FileNotRead, cause, help));
            return;
        }
        let (Ok(old), Ok(new)) = (self.load(&old_root), self.load(&new_root)) else {
            changes.unknowns.push(unloadable::unknown(target));
            return;
        };
        let is_loadable = target.is_dir() || is_manifest_file(target);
        let is_empty = old.objects.is_empty() && new.objects.is_empty();
        let mut hides_objects = !is_loadable || (is_empty && holds_sveltos_objects);
        for (state, objects) in [(State::Old, old.objects), (State::New, new.objects)] {
            for object in objects {
                let key = &**object.key();
                if self.manifest_keys.contains(key) {
                    continue;
                }
                if self.is_related(key) {
                    changes.related.push(state, object);
                } else if is_for_sveltos(key) || key.kind == "ConfigMap" || key.is_secret() {
                    changes.unrelated.push(state, object);
                } else {
                    hides_objects |= unloadable::embeds_sveltos_objects(&object);
                }
            }
        }
        if hides_objects {
            changes.unknowns.push(unloadable::unknown(target));
        }
    }

    fn load(&self, root: &Root) -> Result<LoadedState, Diagnostic> {
        self.roots.load(std::slice::from_ref(root), self.settings)
    }

    fn is_related(&self, key: &ObjectKey) -> bool {
        self.fleet_keys.contains(key)
            || self
                .references
                .iter()
                .any(|reference| reference.may_refer_to(key))
    }

    /// Finds the targets outside the manifests whose profiles may refer to something in the `changed`
    /// targets. Each comes with the references of those profiles.
    fn referring_targets(
        &self,
        commit: &Commit,
        changed: &BTreeSet<PathBuf>,
    ) -> Vec<(PathBuf, Vec<Reference>)> {
        let mut changed_texts = Vec::new();
        for target in changed {
            changed_texts.push(text_of(&Root::new(self.roots.old[0].files.clone(), target)));
            changed_texts.push(text_of(&Root::on_disk(target)));
        }
        let mut referring = Vec::new();
        for path in commit.files_containing(kinds::CONFIG_GROUP) {
            if self.roots.contains(&path) || !is_manifest_file(&path) {
                continue;
            }
            let Ok(loaded) = self.load(&Root::on_disk(&path)) else {
                continue;
            };
            let objects = loaded.objects.iter();
            let references = profile_references(
                objects.filter(|object| !self.manifest_keys.contains(&**object.key())),
            );
            if changed_texts
                .iter()
                .any(|text| unloadable::may_define(text, &references))
            {
                referring.push((target_of(&path), references));
            }
        }
        referring
    }

    /// Whether the target is a kustomization that includes files of the named manifests.
    fn is_overlay_of_manifests(&self, target: &Path) -> bool {
        target.is_dir()
            && LocalKustomization::find(target)
                .files()
                .any(|file| self.roots.contains(file))
    }
}

/// The folder of the nearest kustomization that includes the file, or else the file itself.
fn target_of(file: &Path) -> PathBuf {
    let Ok(canonical) = file.canonicalize() else {
        return file.to_owned();
    };
    let includes_file = |folder: &&Path| {
        has_kustomization(folder)
            && LocalKustomization::find(folder)
                .files()
                .any(|input| input.canonicalize().is_ok_and(|input| input == canonical))
    };
    file.ancestors()
        .skip(1)
        .find(includes_file)
        .unwrap_or(file)
        .to_owned()
}

pub(crate) fn has_kustomization(folder: &Path) -> bool {
    LocalKustomization::FILE_NAMES
        .iter()
        .any(|name| folder.join(name).is_file())
}

/// The text of a file, or of all the files that a kustomization includes.
fn text_of(root: &Root) -> String {
    match root.files.on_disk(&root.path) {
        Ok(folder) if folder.is_dir() => {
            let kustomization = LocalKustomization::find(&folder);
            let texts: Vec<_> = kustomization
                .files()
                .filter_map(|file| std::fs::read_to_string(file).ok())
                .collect();
            texts.join("\n")
        }
        Ok(_) => root.files.read(&root.path).unwrap_or_default(),
        Err(_) => String::new(),
    }
}
