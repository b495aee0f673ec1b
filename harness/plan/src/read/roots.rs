//! Locates the old and the new manifests, on disk or in a Git commit, and loads them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fleet_twin_files::{Disk, Files, is_manifest_file, name_of};
use fleet_twin_input::load::{Destination, Loader, Omissions};
use fleet_twin_model::api::Manifest;
use fleet_twin_model::{Diagnostic, Settings};

use super::State;
use super::file_tree::Root;
use super::git::{Commit, real_path};
use crate::Request;

/// The files and folders that hold the manifests of each state. Neither list is empty.
pub(crate) struct ManifestRoots {
    pub old: Vec<Root>,
    pub new: Vec<Root>,
    /// The commit of `--base`, which holds the old state.
    pub commit: Option<Arc<Commit>>,
}

/// The same file or folder in both states.
pub(crate) struct RootPair {
    pub old: Root,
    pub new: Root,
}

/// The result of loading the manifests of one state.
#[derive(Default)]
pub(crate) struct LoadedState {
    pub objects: Vec<Arc<Manifest>>,
    pub warnings: Vec<Diagnostic>,
    pub omissions: Omissions,
}

impl LoadedState {
    /// The objects, followed by the definitions that a later one of the same object replaced.
    pub fn definitions(&self) -> impl Iterator<Item = &Arc<Manifest>> {
        self.objects.iter().chain(&self.omissions.shadowed)
    }
}

impl ManifestRoots {
    pub fn find(request: &Request) -> Result<Self, Diagnostic> {
        check_standard_input(request)?;
        let after = if request.after.is_empty() {
            &[PathBuf::from(".")][..]
        } else {
            &request.after
        };
        let before = if request.before.is_empty() {
            after
        } else {
            &request.before
        };
        let commit = match &request.base {
            Some(base) => Some(Arc::new(Commit::check_out(base, &after[0])?)),
            None => None,
        };
        let old_files: Arc<dyn Files> = match &commit {
            Some(commit) => commit.clone(),
            None => Arc::new(Disk),
        };
        let roots = Self {
            old: before
                .iter()
                .map(|path| Root::new(old_files.clone(), path))
                .collect(),
            new: after.iter().map(Root::on_disk).collect(),
            commit,
        };
        roots.check_git_paths(request)?;
        Ok(roots)
    }

    /// The roots of both states, the old ones first.
    pub fn all(&self) -> impl Iterator<Item = &Root> {
        self.old.iter().chain(&self.new)
    }

    /// The file system from which a state is read.
    pub fn files(&self, state: State) -> &dyn Files {
        match state {
            State::Old => &*self.old[0].files,
            State::New => &*self.new[0].files,
        }
    }

    /// Whether `path` is at or below a root of either state.
    pub fn contains(&self, path: &Path) -> bool {
        let path = real_path(path);
        self.all()
            .any(|root| path.starts_with(real_path(&root.path)))
    }

    /// With `--base`, a root may be new or deleted. A root that has moved is an error, because the
    /// plan would miss everything that it held before.
    fn check_git_paths(&self, request: &Request) -> Result<(), Diagnostic> {
        let (Some(commit), Some(base)) = (&self.commit, &request.base) else {
            return Ok(());
        };
        let error =
            |root: &Root, cause: String| Diagnostic::in_file(&root.path.to_string_lossy(), cause);
        if let Some(outside) = self.all().find(|root| !commit.contains(&root.path)) {
            return Err(error(outside, "is outside the Git repository".into())
                .help("pass it as --fleet, or compare two folders with --before and --after"));
        }
        for (index, root) in self.old.iter().enumerate() {
            if root.exists() {
                continue;
            }
            if !request.before.is_empty() || !self.new[index].exists() {
                return Err(error(root, format!("is not in {base}")).help("check the path"));
            }
            if let Some(gone) = self.deleted_manifest_outside(commit)? {
                let gone = gone.strip_prefix(&commit.root).unwrap_or(&gone).display();
                return Err(
                    error(root, format!("is not in {base}, which has {gone} instead"))
                        .help("if the manifests have moved, give their old place with --before"),
                );
            }
        }
        Ok(())
    }

    /// Finds a Sveltos manifest that the commit has outside the old roots, and that is now deleted.
    fn deleted_manifest_outside(&self, commit: &Commit) -> Result<Option<PathBuf>, Diagnostic> {
        let is_in_old_root = |path: &Path| {
            self.old
                .iter()
                .any(|root| path.starts_with(real_path(&root.path)))
        };
        let was_for_sveltos = |path: &Path| {
            (commit as &dyn Files)
                .read(path)
                .is_ok_and(|text| text.contains("projectsveltos.io/v"))
        };
        let mut deleted = commit.deleted_files()?.into_iter();
        Ok(deleted
            .find(|path| is_manifest_file(path) && !is_in_old_root(path) && was_for_sveltos(path)))
    }

    /// Finds a file or folder of either state in both states.
    pub fn locate(&self, path: &Path) -> Option<RootPair> {
        self.locate_below_roots(path)
            .or_else(|| self.locate_in_git(path))
            .or_else(|| self.locate_above_roots(path))
    }

    fn locate_below_roots(&self, path: &Path) -> Option<RootPair> {
        let path = real_path(path);
        self.old.iter().zip(&self.new).find_map(|(old, new)| {
            let relative = [new, old]
                .into_iter()
                .find_map(|root| path.strip_prefix(real_path(&root.path)).ok())?;
            let below = |root: &Root| Root {
                files: root.files.clone(),
                path: root
                    .path
                    .components()
                    .chain(relative.components())
                    .collect(),
            };
            Some(RootPair {
                old: below(old),
                new: below(new),
            })
        })
    }

    fn locate_in_git(&self, path: &Path) -> Option<RootPair> {
        let commit = self.commit.clone().filter(|commit| commit.contains(path))?;
        Some(RootPair {
            old: Root::new(commit, path),
            new: Root::on_disk(path),
        })
    }

    /// A folder above the new manifests corresponds to the folder as far above the old ones, if the
    /// manifests have the same path below both.
    fn locate_above_roots(&self, path: &Path) -> Option<RootPair> {
        let folder = real_path(path);
        self.old.iter().zip(&self.new).find_map(|(old, new)| {
            let old_path = real_path(&old.path);
            let new_path = real_path(&new.path);
            let relative = new_path.strip_prefix(&folder).ok()?;
            if !old_path.ends_with(relative) {
                return None;
            }
            let old_folder = old_path.ancestors().nth(relative.components().count())?;
            let old_folder = pathdiff::diff_paths(old_folder, real_path(Path::new(".")))?;
            Some(RootPair {
                old: Root::on_disk(old_folder),
                new: Root::on_disk(path),
            })
        })
    }

    /// Keeps these files and folders from being loaded as manifests, in both states.
    pub fn hide(&mut self, pairs: &[RootPair]) {
        let identity = |root: &Root| root.files.identity(&root.path);
        for root in &mut self.old {
            root.hide(pairs.iter().map(|pair| identity(&pair.old)).collect());
        }
        for root in &mut self.new {
            root.hide(pairs.iter().map(|pair| identity(&pair.new)).collect());
        }
    }

    /// Loads the new state, without the copies of `old` objects that no commit will hold. A backup or
    /// another checkout in the working tree would otherwise hide that the original is deleted.
    pub fn load_new(
        &mut self,
        old: &LoadedState,
        settings: Settings,
    ) -> Result<LoadedState, Diagnostic> {
        let new = self.load(&self.new, settings)?;
        let Some(commit) = &self.commit else {
            return Ok(new);
        };
        let old_keys: BTreeSet<_> = old.objects.iter().map(|object| object.key()).collect();
        let files: BTreeSet<&str> = new
            .definitions()
            .filter(|object| old_keys.contains(object.key()))
            .map(|object| object.origin().file())
            .collect();
        let files: Vec<PathBuf> = files
            .into_iter()
            .map(|file| real_path(Path::new(file)))
            .collect();
        let mut copies = commit.ignored_paths_and_checkouts()?;
        copies.retain(|copy| files.iter().any(|file| file.starts_with(copy)));
        if copies.is_empty() {
            return Ok(new);
        }
        for root in &mut self.new {
            let hidden = copies
                .iter()
                .map(|copy| root.files.identity(copy))
                .collect();
            root.hide(hidden);
        }
        self.load(&self.new, settings)
    }

    /// Loads the manifests of `roots`, which all belong to one state.
    ///
    /// With `--base`, a missing or empty file is what Git holds, and so counts as having no objects.
    /// Otherwise an empty file is an error, since it is what a failed command leaves behind.
    pub fn load(&self, roots: &[Root], settings: Settings) -> Result<LoadedState, Diagnostic> {
        let mut loaded = LoadedState::default();
        let Some(Root { files, .. }) = roots.first() else {
            return Ok(loaded);
        };
        let uses_git = self.commit.is_some();
        let is_missing_or_empty = |root: &Root| {
            !root.exists()
                || files
                    .read(&root.path)
                    .is_ok_and(|text| text.trim().is_empty())
        };
        let mut loader = Loader::new(
            &**files,
            settings,
            Destination::Management,
            &mut loaded.warnings,
            &mut loaded.omissions,
        );
        for root in roots {
            if uses_git && is_missing_or_empty(root) {
                continue;
            }
            loader.path(&root.path)?;
        }
        loaded.objects = loader.finish()?;
        if uses_git {
            return Ok(loaded);
        }
        for root in roots {
            let is_file = files.list(&root.path).is_none();
            let name = name_of(&root.path);
            if is_file
                && !loaded
                    .definitions()
                    .any(|object| object.origin().file() == name)
            {
                return Err(Diagnostic::in_file(&name, "holds no Kubernetes object").help(
                    "check what wrote it; to plan from or to nothing at all, name an empty folder",
                ));
            }
        }
        Ok(loaded)
    }
}

fn check_standard_input(request: &Request) -> Result<(), Diagnostic> {
    let paths = request
        .before
        .iter()
        .chain(&request.after)
        .chain(&request.fleet);
    let uses = paths.filter(|path| *path == "-").count();
    if uses > 1 || (request.base.is_some() && request.after.iter().any(|path| path == "-")) {
        return Err(Diagnostic::new(
            "standard input can stand for one input, and not for one that Git holds",
        )
        .help("save the text to a file"));
    }
    Ok(())
}
