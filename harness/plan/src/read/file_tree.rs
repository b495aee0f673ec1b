//! Compares the two states file by file, which also finds changes to files that give no object.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fleet_twin_files::{Disk, Files};
use fleet_twin_model::Digest;

use super::State;

/// A file or a folder, in the file system of one of the two states.
#[derive(Clone)]
pub(crate) struct Root {
    pub files: Arc<dyn Files>,
    pub path: PathBuf,
}

/// A file that is new, gone or different. It has a path in each state that contains it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ChangedFile {
    pub old: Option<PathBuf>,
    pub new: Option<PathBuf>,
}

impl ChangedFile {
    pub fn path_in(&self, state: State) -> Option<&PathBuf> {
        match state {
            State::Old => self.old.as_ref(),
            State::New => self.new.as_ref(),
        }
    }

    /// The file's paths, the new one first.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.new.iter().chain(&self.old).map(PathBuf::as_path)
    }
}

impl Root {
    pub fn new(files: Arc<dyn Files>, path: impl Into<PathBuf>) -> Self {
        Self {
            files,
            path: path.into(),
        }
    }

    pub fn on_disk(path: impl Into<PathBuf>) -> Self {
        Self::new(Arc::new(Disk), path)
    }

    /// Leaves the files and folders with these identities out of every folder listing.
    pub fn hide(&mut self, hidden: Vec<PathBuf>) {
        self.files = Arc::new(FilteredFiles {
            files: self.files.clone(),
            hidden,
        });
    }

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
    let old = list_files(old, wanted);
    let new = list_files(new, wanted);
    let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let mut changed = Vec::new();
    for key in keys {
        let old_file = old.get(key);
        let new_file = new.get(key);
        if old_file.map(|file| file.digest) != new_file.map(|file| file.digest) {
            changed.push(ChangedFile {
                old: old_file.map(|file| file.path.clone()),
                new: new_file.map(|file| file.path.clone()),
            });
        }
    }
    changed
}

struct ListedFile {
    digest: Digest,
    path: PathBuf,
}

/// The `wanted` files, by the index of their root and their path below it.
fn list_files(roots: &[Root], wanted: fn(&Path) -> bool) -> BTreeMap<(usize, PathBuf), ListedFile> {
    let mut found = BTreeMap::new();
    for (index, root) in roots.iter().enumerate() {
        for path in files_below(root, wanted) {
            let content = root
                .files
                .read(&path)
                .map(|text| text.replace("\r\n", "\n").into_bytes());
            let digest = Digest::of(&content.or_else(|_| root.files.bytes(&path)).ok());
            let relative = path.strip_prefix(&root.path).unwrap_or(&path).to_owned();
            found.insert((index, relative), ListedFile { digest, path });
        }
    }
    found
}

/// The `wanted` files at or below the root.
pub(crate) fn files_below(root: &Root, wanted: fn(&Path) -> bool) -> Vec<PathBuf> {
    let files = &root.files;
    let mut found = Vec::new();
    let mut pending = vec![root.path.clone()];
    let mut visited = BTreeSet::new();
    while let Some(path) = pending.pop() {
        match files.entries(&path) {
            Some(entries) if visited.insert(files.identity(&path)) => {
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

/// A file system that leaves some entries out of its folder listings.
struct FilteredFiles {
    files: Arc<dyn Files>,
    /// The identities of the entries to leave out.
    hidden: Vec<PathBuf>,
}

impl Files for FilteredFiles {
    fn bytes(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.files.bytes(path)
    }

    fn list(&self, path: &Path) -> Option<io::Result<Vec<PathBuf>>> {
        let is_visible = |entry: &PathBuf| {
            self.hidden.is_empty() || !self.hidden.contains(&self.identity(entry))
        };
        Some(
            self.files
                .list(path)?
                .map(|entries| entries.into_iter().filter(is_visible).collect()),
        )
    }

    fn on_disk(&self, path: &Path) -> io::Result<PathBuf> {
        self.files.on_disk(path)
    }

    fn identity(&self, path: &Path) -> PathBuf {
        self.files.identity(path)
    }
}

/// The path as a plan prints it, without a leading `./`.
pub(crate) fn display_path(path: &Path) -> String {
    path.strip_prefix(".")
        .unwrap_or(path)
        .to_string_lossy()
        .into_owned()
}
