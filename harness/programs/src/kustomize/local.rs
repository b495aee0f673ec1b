//! A kustomization among the user's own files, which may refer to folders beside and above its own.
//!
//! Its files are gathered generously, since one that is missed would fail a sound build. What kustomize
//! really loads of them is then held to the exact rules of `references`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::references::FILE_NAMES;
use crate::Error;
use crate::tree::{Budget, MAX_ENTRIES, Tree};

/// The files that a kustomization on disk is built from.
#[derive(Debug)]
pub struct LocalKustomization {
    folder: PathBuf,
    files: BTreeSet<PathBuf>,
}

impl LocalKustomization {
    /// The names that kustomize accepts for a kustomization file.
    pub const FILE_NAMES: [&str; 3] = FILE_NAMES;

    /// Follows the references of the kustomization in `folder`, which must be a canonical path.
    pub fn find(folder: &Path) -> Self {
        let mut files = BTreeSet::new();
        let mut pending = vec![folder.to_owned()];
        while files.len() <= MAX_ENTRIES
            && let Some(path) = pending.pop()
        {
            if path.is_dir() {
                pending.extend(FILE_NAMES.map(|name| path.join(name)));
            } else if path.is_file() && files.insert(path.clone()) {
                pending.extend(paths_named_in(&path));
            }
        }
        Self {
            folder: folder.to_owned(),
            files,
        }
    }

    /// The kustomization file, and every local file that it leads to.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(PathBuf::as_path)
    }

    /// Builds the kustomization and returns its YAML.
    pub fn build(&self) -> Result<String, Error> {
        let holds_all = |root: &&Path| self.files().all(|file| file.starts_with(root));
        let root = self
            .folder
            .ancestors()
            .find(holds_all)
            .unwrap_or(&self.folder);
        let relative_to_root = |path: &Path| path.strip_prefix(root).unwrap_or(path).to_owned();
        let mut tree = Tree::default();
        let mut budget = Budget::new();
        for file in self.files() {
            budget.count_entry()?;
            tree.files
                .insert(relative_to_root(file), budget.read_file(file)?);
        }
        super::run(&tree, &relative_to_root(&self.folder))
    }
}

/// The paths that a kustomization, or a plugin's configuration, may name: any of its strings, as
/// it stands or after `key=`.
fn paths_named_in(file: &Path) -> Vec<PathBuf> {
    let text = std::fs::read_to_string(file).unwrap_or_default();
    let is_kustomization = FILE_NAMES.iter().any(|name| file.ends_with(name));
    if !is_kustomization && !text.contains("builtin") {
        return Vec::new();
    }
    let documents = super::references::documents(file, &text).unwrap_or_default();
    let mut pending: Vec<&Value> = documents.iter().collect();
    let mut paths = Vec::new();
    while let Some(value) = pending.pop() {
        match value {
            Value::Array(items) => pending.extend(items),
            Value::Object(fields) => pending.extend(fields.values()),
            Value::String(entry) => paths.extend(entry.splitn(2, '=').map(Path::new)),
            _ => {}
        }
    }
    let folder = file.parent().unwrap_or(file);
    let relative = paths.into_iter().filter(|path| path.is_relative());
    relative
        .map(|path| path_clean::clean(folder.join(path)))
        .collect()
}
