//! What the changed files have to do with the objects that were loaded.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use fleet_twin_input::load::{AS_BUILT, is_flux_kustomization};
use fleet_twin_model::api::text;
use fleet_twin_model::event::{Unknown, UnknownKind};
use fleet_twin_programs::LocalKustomization;
use fleet_twin_yaml::Origin;

use crate::read::file_tree::{ChangedFile, Root, shown};
use crate::read::roots::{Loaded, Sides};
use crate::read::state_diff::Side;

/// The changed files that no object was read from, each with whether it may still reach the management cluster.
pub(crate) type Unread = BTreeMap<String, bool>;

/// Where the changed files define or patch each object, by its kind and name.
pub(crate) fn written_places(
    sides: &Sides,
    files: &[ChangedFile],
    old: &Loaded,
    new: &Loaded,
) -> BTreeMap<(Side, String, String), Origin> {
    let mut places = BTreeMap::new();
    if !old
        .objects
        .iter()
        .chain(&new.objects)
        .any(|object| object.origin().file().ends_with(AS_BUILT))
    {
        return places;
    }
    for file in files {
        for (side, roots, path) in [
            (Side::Old, &sides.old, &file.old),
            (Side::New, &sides.new, &file.new),
        ] {
            let source = path
                .as_ref()
                .and_then(|path| roots[0].files.source(path).ok());
            for document in source
                .and_then(|source| fleet_twin_yaml::read(&source).ok())
                .unwrap_or_default()
            {
                let (kind, name) = (
                    text(&document.value["kind"]),
                    text(&document.value["metadata"]["name"]),
                );
                places.insert((side, kind.to_owned(), name.to_owned()), document.origin);
            }
        }
    }
    places
}

/// Those that are neither the origin of an object nor an input of a kustomization. Below a kustomization
/// only what it lists is read, and Flux or Argo CD may be pointed at the rest.
pub(crate) fn unread(sides: &Sides, files: &[ChangedFile], old: &Loaded, new: &Loaded) -> Unread {
    let has_flux = old
        .objects
        .iter()
        .chain(&new.objects)
        .any(|it| is_flux_kustomization(it.key()));
    let mut unread = Unread::new();
    for (root, loaded, side) in [
        (&sides.old[0], old, Side::Old),
        (&sides.new[0], new, Side::New),
    ] {
        let read = inputs(root, loaded);
        let paths = files.iter().filter_map(|file| {
            if side == Side::Old {
                file.old.as_ref()
            } else {
                file.new.as_ref()
            }
        });
        for path in paths.filter(|path| !read.contains(&root.files.identity(path))) {
            let twin = files
                .iter()
                .find(|file| file.old.as_ref() == Some(path))
                .and_then(|file| file.new.as_ref());
            *unread.entry(shown(twin.unwrap_or(path))).or_default() |=
                may_be_applied(root, path, has_flux);
        }
    }
    unread
}

pub(crate) fn as_unknown(file: &str) -> Unknown {
    let cause = format!("{file} changes, and no kustomization that was loaded lists it");
    Unknown::new(
        UnknownKind::FileNotRead,
        cause,
        "if Flux or another tool applies it, name its folder too",
    )
}

/// The files that the objects of a side were read or built from, by their identity.
pub(crate) fn inputs(root: &Root, loaded: &Loaded) -> BTreeSet<PathBuf> {
    let objects = loaded.objects.iter().chain(&loaded.omissions.shadowed);
    let origins: BTreeSet<&str> = objects.map(|object| object.origin().file()).collect();
    let files = |origin: &str| match origin
        .strip_suffix(AS_BUILT)
        .and_then(|file| Path::new(file).parent())
    {
        Some(folder) => LocalKustomization::find(&root.files.identity(folder))
            .files()
            .map(Into::into)
            .collect(),
        None => vec![root.files.identity(Path::new(origin))],
    };
    origins.into_iter().flat_map(files).collect()
}

fn may_be_applied(root: &Root, path: &Path, has_flux: bool) -> bool {
    let is_beside = |folder: &Path, names: &[&str]| {
        names
            .iter()
            .any(|name| root.files.on_disk(&folder.join(name)).is_ok())
    };
    let is_below = |levels, names: &[&str]| {
        path.ancestors()
            .skip(levels)
            .any(|folder| is_beside(folder, names))
    };
    let (names, content) = (
        LocalKustomization::FILE_NAMES,
        root.files.read(path).unwrap_or_default(),
    );
    let says = |words: &str| {
        content
            .lines()
            .any(|line| line.contains(words) && !line.trim_start().starts_with('#'))
    };
    if names.iter().any(|name| path.ends_with(name)) {
        return is_below(2, &names);
    }
    let is_wanted = [
        "projectsveltos.io/v",
        "cluster.x-k8s.io/v",
        "kind: ConfigMap",
        "kind: Secret",
    ]
    .into_iter()
    .any(says);
    (is_wanted || (has_flux && says("apiVersion")))
        && is_below(1, &names)
        && !is_below(1, &["Chart.yaml"])
}
