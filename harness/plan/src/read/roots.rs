//! Where the old and the new manifests are, and reading them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fleet_twin_files::{Disk, Files, is_manifest_file, name_of};
use fleet_twin_input::load::{Destination, Loader, Omissions};
use fleet_twin_model::api::Manifest;
use fleet_twin_model::{Diagnostic, Settings};

use crate::Request;
use crate::read::file_tree::{Root, Without};
use crate::read::git::{Commit, resolved};

pub(crate) struct Sides {
    pub old: Vec<Root>,
    pub new: Vec<Root>,
    pub commit: Option<Arc<Commit>>,
}

/// What one side holds.
#[derive(Default)]
pub(crate) struct Loaded {
    pub objects: Vec<Arc<Manifest>>,
    pub warnings: Vec<Diagnostic>,
    pub omissions: Omissions,
}

impl Sides {
    pub fn find(request: &Request) -> Result<Self, Diagnostic> {
        let all = request
            .before
            .iter()
            .chain(&request.after)
            .chain(&request.fleet);
        let pipes = all.filter(|path| *path == "-").count();
        if pipes > 1 || (request.base.is_some() && request.after.iter().any(|path| path == "-")) {
            return Err(Diagnostic::new(
                "standard input can stand for one input, and not for one that Git holds",
            )
            .help("save the text to a file"));
        }
        let after = if request.after.is_empty() {
            &[PathBuf::from(".")][..]
        } else {
            &request.after
        };
        let commit = request
            .base
            .as_ref()
            .map(|base| Commit::check_out(base, &after[0]))
            .transpose()?;
        let commit = commit.map(Arc::new);
        let roots = |files: Arc<dyn Files>, paths: &[PathBuf]| {
            paths
                .iter()
                .map(|path| Root {
                    files: files.clone(),
                    path: path.clone(),
                })
                .collect()
        };
        let before = if request.before.is_empty() {
            after
        } else {
            &request.before
        };
        let old_files = commit
            .clone()
            .map_or(Arc::new(Disk) as Arc<dyn Files>, |commit| commit);
        let sides = Self {
            old: roots(old_files, before),
            new: roots(Arc::new(Disk), after),
            commit,
        };
        sides.check_paths(request)?;
        Ok(sides)
    }

    /// With Git a path may be new, or gone. One that has moved would hide all that it held before.
    fn check_paths(&self, request: &Request) -> Result<(), Diagnostic> {
        let (Some(commit), Some(base)) = (&self.commit, &request.base) else {
            return Ok(());
        };
        let refuse =
            |root: &Root, cause: String| Diagnostic::in_file(&root.path.to_string_lossy(), cause);
        if let Some(outside) = self
            .old
            .iter()
            .chain(&self.new)
            .find(|root| !commit.holds(&root.path))
        {
            return Err(refuse(outside, "is outside the Git repository".into())
                .help("pass it as --fleet, or compare two folders with --before and --after"));
        }
        for (index, missing) in self
            .old
            .iter()
            .enumerate()
            .filter(|(_, root)| !root.exists())
        {
            if !request.before.is_empty() || !self.new[index].exists() {
                return Err(refuse(missing, format!("is not in {base}")).help("check the path"));
            }
            let was_for_sveltos = |path: &PathBuf| {
                is_manifest_file(path)
                    && !self
                        .old
                        .iter()
                        .any(|root| path.starts_with(resolved(&root.path)))
                    && commit
                        .read(path)
                        .is_ok_and(|text| text.contains("projectsveltos.io/v"))
            };
            if let Some(gone) = commit.deleted_since()?.into_iter().find(was_for_sveltos) {
                let gone = gone.strip_prefix(&commit.root).unwrap_or(&gone).display();
                return Err(refuse(
                    missing,
                    format!("is not in {base}, which has {gone} instead"),
                )
                .help("if the manifests have moved, give their old place with --before"));
            }
        }
        Ok(())
    }

    /// The old and the new place of a file or folder that belongs to either side.
    pub fn places_of(&self, path: &Path) -> Option<(Root, Root)> {
        let whole = resolved(path);
        let below = |root: &Root, inside: &Path| Root {
            path: root.path.components().chain(inside.components()).collect(),
            ..root.clone()
        };
        let pairs = || self.old.iter().zip(&self.new);
        let inside = pairs().find_map(|(old, new)| {
            let inside = [new, old]
                .into_iter()
                .find_map(|root| whole.strip_prefix(resolved(&root.path)).ok())?;
            Some((below(old, inside), below(new, inside)))
        });
        let here = Root {
            files: Arc::new(Disk),
            path: path.to_owned(),
        };
        let in_git = || {
            let commit = self.commit.clone().filter(|commit| commit.holds(path))?;
            Some((
                Root {
                    files: commit,
                    ..here.clone()
                },
                here.clone(),
            ))
        };
        // A folder around the new manifests stands for the like one around the old.
        let around = || {
            pairs().find_map(|(old, new)| {
                let (old, new) = (resolved(&old.path), resolved(&new.path));
                let inside = new
                    .strip_prefix(&whole)
                    .ok()
                    .filter(|inside| old.ends_with(inside))?;
                let top = pathdiff::diff_paths(
                    old.ancestors().nth(inside.components().count())?,
                    resolved(Path::new(".")),
                )?;
                Some((
                    Root {
                        path: top,
                        ..here.clone()
                    },
                    here.clone(),
                ))
            })
        };
        inside.or_else(in_git).or_else(around)
    }

    /// Whether `path` lies below one of the folders of either side.
    pub fn hold(&self, path: &Path) -> bool {
        let whole = resolved(path);
        self.old
            .iter()
            .chain(&self.new)
            .any(|root| whole.starts_with(resolved(&root.path)))
    }

    /// Keeps both sides from reading these places.
    pub fn hide(&mut self, places: &[(Root, Root)]) {
        let hide = |roots: &mut [Root], hidden: Vec<&Root>| {
            let hidden: Vec<PathBuf> = hidden
                .iter()
                .map(|root| root.files.identity(&root.path))
                .collect();
            for root in roots {
                root.files = Arc::new(Without {
                    files: root.files.clone(),
                    hidden: hidden.clone(),
                });
            }
        };
        hide(&mut self.old, places.iter().map(|(old, _)| old).collect());
        hide(&mut self.new, places.iter().map(|(_, new)| new).collect());
    }

    /// Loads the new side, without the copies of `old` objects that no commit will hold. A backup or another
    /// checkout in the working tree would otherwise hide that the original is deleted.
    pub fn load_new(&mut self, old: &Loaded, settings: Settings) -> Result<Loaded, Diagnostic> {
        let new = self.load(&self.new, settings)?;
        let Some(commit) = &self.commit else {
            return Ok(new);
        };
        let old_keys: BTreeSet<_> = old.objects.iter().map(|object| object.key()).collect();
        let objects = new.objects.iter().chain(&new.omissions.shadowed);
        let files: BTreeSet<&str> = objects
            .filter(|it| old_keys.contains(it.key()))
            .map(|it| it.origin().file())
            .collect();
        let files: Vec<PathBuf> = files
            .into_iter()
            .map(|file| resolved(Path::new(file)))
            .collect();
        let mut copies = commit.foreign_entries()?;
        copies.retain(|entry| files.iter().any(|file| file.starts_with(entry)));
        if copies.is_empty() {
            return Ok(new);
        }
        for root in &mut self.new {
            let hidden = copies
                .iter()
                .map(|entry| root.files.identity(entry))
                .collect();
            root.files = Arc::new(Without {
                files: root.files.clone(),
                hidden,
            });
        }
        self.load(&self.new, settings)
    }

    pub fn load(&self, roots: &[Root], settings: Settings) -> Result<Loaded, Diagnostic> {
        let mut loaded = Loaded::default();
        let Some(Root { files, .. }) = roots.first() else {
            return Ok(loaded);
        };
        let (warnings, omissions) = (&mut loaded.warnings, &mut loaded.omissions);
        let mut loader = Loader::new(
            &**files,
            settings,
            Destination::Management,
            warnings,
            omissions,
        );
        // Git vouches for an empty file. Elsewhere it is what a failed command leaves behind.
        let is_absent = |root: &Root| {
            !root.exists()
                || files
                    .read(&root.path)
                    .is_ok_and(|text| text.trim().is_empty())
        };
        let present: Vec<&Root> = roots
            .iter()
            .filter(|root| self.commit.is_none() || !is_absent(root))
            .collect();
        present
            .iter()
            .try_for_each(|root| loader.path(&root.path))?;
        loaded.objects = loader.finish()?;
        let held = || loaded.objects.iter().chain(&loaded.omissions.shadowed);
        for file in present
            .iter()
            .filter(|root| files.list(&root.path).is_none())
        {
            let name = name_of(&file.path);
            if self.commit.is_none() && !held().any(|object| object.origin().file() == name) {
                return Err(Diagnostic::in_file(&name, "holds no Kubernetes object").help(
                    "check what wrote it; to plan from or to nothing at all, name an empty folder",
                ));
            }
        }
        Ok(loaded)
    }
}
