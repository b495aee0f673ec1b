//! Relates the changed files to the objects that were loaded.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use fleet_twin_files::Files;
use fleet_twin_input::load::{AS_BUILT, is_flux_kustomization};
use fleet_twin_model::api::{Manifest, text};
use fleet_twin_model::event::{Unknown, UnknownKind};
use fleet_twin_programs::LocalKustomization;
use fleet_twin_yaml::Origin;

use super::State;
use super::file_tree::{ChangedFile, display_path};
use super::roots::{LoadedState, ManifestRoots};

/// A manifest with one of these texts may define a profile, a cluster, or content for a profile.
const RELEVANT_TEXTS: [&str; 4] = [
    "projectsveltos.io/v",
    "cluster.x-k8s.io/v",
    "kind: ConfigMap",
    "kind: Secret",
];

/// The changed files that no object was read from, each with whether some other tool may still apply
/// it to the management cluster.
pub(crate) type UnreadFiles = BTreeMap<String, bool>;

/// Where the changed files define or patch each object, by state, kind and name. A plan points there,
/// and not into the output of kustomize.
#[derive(Default)]
pub(crate) struct KustomizeOrigins(BTreeMap<(State, String, String), Origin>);

impl KustomizeOrigins {
    pub fn find(
        roots: &ManifestRoots,
        files: &[ChangedFile],
        old: &LoadedState,
        new: &LoadedState,
    ) -> Self {
        let mut origins = Self::default();
        let mut objects = old.objects.iter().chain(&new.objects);
        if !objects.any(|object| is_built_by_kustomize(object)) {
            return origins;
        }
        for file in files {
            for state in [State::Old, State::New] {
                let documents = file
                    .path_in(state)
                    .and_then(|path| roots.files(state).source(path).ok())
                    .and_then(|source| fleet_twin_yaml::read(&source).ok());
                for document in documents.unwrap_or_default() {
                    let kind = text(&document.value["kind"]).to_owned();
                    let name = text(&document.value["metadata"]["name"]).to_owned();
                    origins.0.insert((state, kind, name), document.origin);
                }
            }
        }
        origins
    }

    /// The object's origin in a changed file if kustomize built it from one, and else its own.
    pub fn origin_of(&self, object: &Manifest, state: State) -> Origin {
        let key = (
            state,
            object.key().kind.to_string(),
            object.key().name.to_string(),
        );
        match self.0.get(&key) {
            Some(origin) if is_built_by_kustomize(object) => origin.clone(),
            Some(_) | None => object.origin().clone(),
        }
    }
}

fn is_built_by_kustomize(object: &Manifest) -> bool {
    object.origin().file().ends_with(AS_BUILT)
}

/// Finds the changed files that are neither the origin of an object nor an input of a kustomization.
/// Below a kustomization only the listed files are read, but Flux or Argo CD may apply the rest.
pub(crate) fn unread_files(
    roots: &ManifestRoots,
    changed: &[ChangedFile],
    old: &LoadedState,
    new: &LoadedState,
) -> UnreadFiles {
    let mut objects = old.objects.iter().chain(&new.objects);
    let has_flux = objects.any(|object| is_flux_kustomization(object.key()));
    let mut unread = UnreadFiles::new();
    for (state, loaded) in [(State::Old, old), (State::New, new)] {
        let files = roots.files(state);
        let read = input_files(files, loaded);
        for path in changed.iter().filter_map(|file| file.path_in(state)) {
            if read.contains(&files.identity(path)) {
                continue;
            }
            // A file that both states have is reported once, under its new path.
            let new_path = changed
                .iter()
                .find(|file| file.old.as_ref() == Some(path))
                .and_then(|file| file.new.as_ref());
            let name = display_path(new_path.unwrap_or(path));
            *unread.entry(name).or_default() |= may_be_applied(files, path, has_flux);
        }
    }
    unread
}

pub(crate) fn unlisted_file_unknown(file: &str) -> Unknown {
    let cause = format!("{file} changes, and no kustomization that was loaded lists it");
    let help = "if Flux or another tool applies it, name its folder too";
    Unknown::new(UnknownKind::FileNotRead, cause, help)
}

/// The identities of the files from which the objects of a state were read or built.
pub(crate) fn input_files(files: &dyn Files, loaded: &LoadedState) -> BTreeSet<PathBuf> {
    let origins: BTreeSet<&str> = loaded
        .definitions()
        .map(|object| object.origin().file())
        .collect();
    let mut inputs = BTreeSet::new();
    for origin in origins {
        let kustomization_folder = origin
            .strip_suffix(AS_BUILT)
            .and_then(|file| Path::new(file).parent());
        if let Some(folder) = kustomization_folder {
            let kustomization = LocalKustomization::find(&files.identity(folder));
            inputs.extend(kustomization.files().map(PathBuf::from));
        } else {
            inputs.insert(files.identity(Path::new(origin)));
        }
    }
    inputs
}

/// Whether another tool may apply a file that was skipped because a kustomization above it does not
/// list it.
fn may_be_applied(files: &dyn Files, path: &Path, has_flux: bool) -> bool {
    let has_ancestor_with = |skipped_levels, names: &[&str]| {
        let has_file = |folder: &Path| {
            names
                .iter()
                .any(|name| files.on_disk(&folder.join(name)).is_ok())
        };
        path.ancestors().skip(skipped_levels).any(has_file)
    };
    let kustomization_names = LocalKustomization::FILE_NAMES;
    if kustomization_names.iter().any(|name| path.ends_with(name)) {
        // The file is a kustomization itself, so its own folder does not count.
        return has_ancestor_with(2, &kustomization_names);
    }
    let content = files.read(path).unwrap_or_default();
    let mentions = |words: &str| {
        content
            .lines()
            .any(|line| line.contains(words) && !line.trim_start().starts_with('#'))
    };
    let is_relevant =
        RELEVANT_TEXTS.into_iter().any(mentions) || (has_flux && mentions("apiVersion"));
    is_relevant
        && has_ancestor_with(1, &kustomization_names)
        && !has_ancestor_with(1, &["Chart.yaml"])
}
