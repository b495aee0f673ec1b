//! With `--base`: the changed files of the repository that lie outside the manifests which were named.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fleet_twin_files::{Disk, Files, is_manifest_file};
use fleet_twin_model::Settings;
use fleet_twin_model::api::{Manifest, ObjectKey, Profile, kinds};
use fleet_twin_model::event::{Unknown, UnknownKind};
use fleet_twin_model::references::{Reference, inputs_of};
use fleet_twin_programs::LocalKustomization;

use crate::objects::is_for_sveltos;
use crate::read::file_tree::{Root, shown};
use crate::read::git::Commit;
use crate::read::roots::Sides;
use crate::read::unloadable;

/// The objects of the old state, and those of the new.
pub(crate) type BothSides = [Vec<Arc<Manifest>>; 2];

/// What those files hold.
#[derive(Default)]
pub(crate) struct Outside {
    /// What a profile refers to, or the fleet holds. It is part of the change.
    pub related: BothSides,
    /// Other objects for Sveltos, which may be meant for another management cluster.
    pub unrelated: BothSides,
    pub gaps: Vec<Unknown>,
}

/// What the plan knows without those files.
pub(crate) struct Known<'a> {
    pub sides: &'a Sides,
    pub settings: Settings,
    pub references: &'a [Reference],
    /// The objects of the manifests. Another definition of one belongs to another overlay.
    pub defined: BTreeSet<&'a ObjectKey>,
    pub in_fleet: BTreeSet<&'a ObjectKey>,
}

impl Known<'_> {
    /// Reads the changed `files`, each in both states.
    pub fn read_outside(&self, files: &[PathBuf]) -> Outside {
        let mut outside = Outside::default();
        let Some(commit) = &self.sides.commit else {
            return outside;
        };
        let mut places: BTreeSet<PathBuf> = files.iter().map(|file| place_of(file)).collect();
        let mut references = self.references.to_vec();
        if !files.is_empty() {
            for (place, more) in self.readers_elsewhere(commit, &places) {
                places.insert(place);
                references.extend(more);
            }
        }
        for path in places {
            let roots = [
                Root {
                    files: commit.clone(),
                    path: path.clone(),
                },
                Root {
                    files: Arc::new(Disk),
                    path,
                },
            ];
            let texts = roots.each_ref().map(text_of).join("\n");
            let holds_sveltos = unloadable::holds_sveltos_objects(&texts);
            if !holds_sveltos && !unloadable::may_define(&texts, &references) {
                continue;
            }
            let path = &roots[1].path;
            if self.is_built_on_the_manifests(path) {
                let cause = format!(
                    "the kustomization in {} changes, and is built on the manifests",
                    shown(path)
                );
                outside.gaps.push(Unknown::new(
                    UnknownKind::FileNotRead,
                    cause,
                    "name that folder with --after instead",
                ));
                continue;
            }
            let is_loadable = path.is_dir() || is_manifest_file(path);
            let loaded = roots
                .each_ref()
                .map(|root| self.sides.load(std::slice::from_ref(root), self.settings));
            let [Ok(old), Ok(new)] = loaded else {
                outside.gaps.push(unloadable::unknown(path));
                continue;
            };
            let is_empty = old.objects.is_empty() && new.objects.is_empty();
            let mut hides_objects = !is_loadable || (is_empty && holds_sveltos);
            for (side, objects) in [old.objects, new.objects].into_iter().enumerate() {
                for object in objects
                    .into_iter()
                    .filter(|object| !self.defined.contains(&**object.key()))
                {
                    let key = &**object.key();
                    if self.in_fleet.contains(key)
                        || self.references.iter().any(|it| it.may_mean(key))
                    {
                        outside.related[side].push(object);
                    } else if is_for_sveltos(key) || key.kind == "ConfigMap" || key.is_secret() {
                        outside.unrelated[side].push(object);
                    } else {
                        hides_objects |= unloadable::embeds_sveltos_objects(&object);
                    }
                }
            }
            if hides_objects {
                outside.gaps.push(unloadable::unknown(path));
            }
        }
        outside
    }

    /// The unchanged files outside the manifests whose profiles may refer to something in the `changed` places.
    fn readers_elsewhere(
        &self,
        commit: &Commit,
        changed: &BTreeSet<PathBuf>,
    ) -> Vec<(PathBuf, Vec<Reference>)> {
        let old_files: Arc<dyn Files> = self.sides.old[0].files.clone();
        let mut texts = Vec::new();
        for path in changed {
            texts.extend([old_files.clone(), Arc::new(Disk)].map(|files| {
                text_of(&Root {
                    files,
                    path: path.clone(),
                })
            }));
        }
        let mut readers = Vec::new();
        for path in commit.files_with(kinds::CONFIG_GROUP) {
            if self.sides.hold(&path) || !is_manifest_file(&path) {
                continue;
            }
            let root = Root {
                files: Arc::new(Disk),
                path,
            };
            let Ok(loaded) = self.sides.load(std::slice::from_ref(&root), self.settings) else {
                continue;
            };
            let profiles = loaded
                .objects
                .iter()
                .filter(|it| Profile::is_profile(it.key()) && !self.defined.contains(&**it.key()));
            let read: Vec<Reference> = profiles.flat_map(|profile| inputs_of(profile)).collect();
            if texts.iter().any(|text| unloadable::may_define(text, &read)) {
                readers.push((place_of(&root.path), read));
            }
        }
        readers
    }

    /// Whether the place is an overlay that takes in the very files which were named as the manifests.
    fn is_built_on_the_manifests(&self, place: &Path) -> bool {
        place.is_dir()
            && LocalKustomization::find(place)
                .files()
                .any(|file| self.sides.hold(file))
    }
}

/// The folder of the nearest kustomization that takes the file in, or else the file itself.
fn place_of(file: &Path) -> PathBuf {
    let Ok(whole) = file.canonicalize() else {
        return file.to_owned();
    };
    let builds_it = |folder: &&Path| {
        let has_list = LocalKustomization::FILE_NAMES
            .iter()
            .any(|name| folder.join(name).is_file());
        has_list
            && LocalKustomization::find(folder)
                .files()
                .any(|input| input.canonicalize().is_ok_and(|input| input == whole))
    };
    file.ancestors()
        .skip(1)
        .find(builds_it)
        .unwrap_or(file)
        .to_owned()
}

/// The text of a file, or of all that a kustomization takes in.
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
