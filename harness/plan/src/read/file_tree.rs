//! Comparing the two states file by file, which shows what a comparison of their objects cannot.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fleet_twin_files::Files;
use fleet_twin_model::Digest;

/// A file or a folder, on one side of the change.
#[derive(Clone)]
pub(crate) struct Root {
    pub files: Arc<dyn Files>,
    pub path: PathBuf,
}

/// A file that is new, gone or different. It has a path on each side that has it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ChangedFile {
    pub old: Option<PathBuf>,
    pub new: Option<PathBuf>,
}

impl ChangedFile {
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.new.iter().chain(&self.old).map(PathBuf::as_path)
    }
}

impl Root {
    pub fn exists(&self) -> bool {
        self.files.on_disk(&self.path).is_ok()
    }

    /// The `wanted` files that differ between this root and `new`.
    pub fn changes_to(&self, new: &Self, wanted: fn(&Path) -> bool) -> Vec<ChangedFile> {
        changed_files(
            std::slice::from_ref(self),
            std::slice::from_ref(new),
            wanted,
        )
    }
}

/// The `wanted` files that differ, with the roots taken pair by pair.
pub(crate) fn changed_files(
    old: &[Root],
    new: &[Root],
    wanted: fn(&Path) -> bool,
) -> Vec<ChangedFile> {
    let (old, new) = (listing(old, wanted), listing(new, wanted));
    let places: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let compare = |place| {
        let (old, new) = (old.get(place), new.get(place));
        let path = |entry: Option<&(Digest, PathBuf)>| entry.map(|(_, path)| path.clone());
        (old.map(|entry| entry.0) != new.map(|entry| entry.0)).then(|| ChangedFile {
            old: path(old),
            new: path(new),
        })
    };
    places.into_iter().filter_map(compare).collect()
}

fn listing(
    roots: &[Root],
    wanted: fn(&Path) -> bool,
) -> BTreeMap<(usize, PathBuf), (Digest, PathBuf)> {
    let mut found = BTreeMap::new();
    for (index, root) in roots.iter().enumerate() {
        for path in files_below(root, wanted) {
            let content = root
                .files
                .read(&path)
                .map(|text| text.replace("\r\n", "\n").into_bytes());
            let digest = Digest::of(&content.or_else(|_| root.files.bytes(&path)).ok());
            let inside = path.strip_prefix(&root.path).unwrap_or(&path).to_owned();
            found.insert((index, inside), (digest, path));
        }
    }
    found
}

/// The `wanted` files at or below the root.
pub(crate) fn files_below(
    Root { files, path: top }: &Root,
    wanted: fn(&Path) -> bool,
) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut pending = vec![top.clone()];
    let mut seen = BTreeSet::new();
    while let Some(path) = pending.pop() {
        match files.entries(&path) {
            Some(entries) if seen.insert(files.identity(&path)) => {
                pending.extend(entries.unwrap_or_default())
            }
            // A pipe cannot be read twice.
            None if wanted(&path) && files.on_disk(&path).is_ok_and(|file| file.is_file()) => {
                found.push(path)
            }
            _ => {}
        }
    }
    found
}

/// Files of which some do not show in their folders.
pub(crate) struct Without {
    pub files: Arc<dyn Files>,
    /// By their identity.
    pub hidden: Vec<PathBuf>,
}

impl Files for Without {
    fn bytes(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.files.bytes(path)
    }

    fn list(&self, path: &Path) -> Option<io::Result<Vec<PathBuf>>> {
        let shows = |entry: &PathBuf| {
            self.hidden.is_empty() || !self.hidden.contains(&self.identity(entry))
        };
        Some(
            self.files
                .list(path)?
                .map(|entries| entries.into_iter().filter(shows).collect()),
        )
    }

    fn on_disk(&self, path: &Path) -> io::Result<PathBuf> {
        self.files.on_disk(path)
    }

    fn identity(&self, path: &Path) -> PathBuf {
        self.files.identity(path)
    }
}

/// As reports name a file.
pub(crate) fn shown(path: &Path) -> String {
    path.strip_prefix(".")
        .unwrap_or(path)
        .to_string_lossy()
        .into_owned()
}
