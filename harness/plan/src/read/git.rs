//! The files of a Git commit, under the paths that they have in the working tree.
//!
//! The commit is checked out into a temporary folder through an index of its own, so the repository
//! is not written to. `git archive` would not do: it obeys `export-ignore`.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use fleet_twin_files::{Disk, Files};
use fleet_twin_model::Diagnostic;
use tempfile::TempDir;

/// The mode of a submodule's entry in a tree.
const GITLINK: &str = "160000 ";

pub(crate) struct Commit {
    /// The top of the working tree.
    pub root: PathBuf,
    /// The temporary folder into which the commit is checked out.
    checkout: PathBuf,
    id: String,
    _scratch: TempDir,
}

impl Commit {
    /// Checks out the commit `reference` of the repository that contains the path `near`.
    pub fn check_out(reference: &str, near: &Path) -> Result<Self, Diagnostic> {
        let absolute = real_path(near);
        let folder = absolute
            .ancestors()
            .find(|folder| folder.is_dir())
            .unwrap_or(&absolute);
        let root =
            output(git(folder).args(["rev-parse", "--show-toplevel"])).map_err(|problem| {
                problem.help("--base needs git, and --after inside a Git working tree")
            })?;
        let root = real_path(Path::new(&root));
        let name = format!("{reference}^{{commit}}");
        let id = output(git(&root).args(["rev-parse", "--verify", "--end-of-options", &name]))
            .map_err(|_| {
                Diagnostic::new(format!("the repository has no commit {reference}"))
                    .help("fetch it first; a shallow clone holds only the newest commit")
            })?;
        let scratch = TempDir::new()
            .map_err(|error| Diagnostic::new(format!("cannot make a temporary folder: {error}")))?;
        let scratch_path = real_path(scratch.path());
        write_tree(
            &root,
            &id,
            &scratch_path.join("index"),
            &scratch_path.join("tree"),
        )?;
        Ok(Self {
            root,
            checkout: scratch_path.join("tree"),
            id,
            _scratch: scratch,
        })
    }

    /// The files of the commit that the working tree no longer has.
    pub fn deleted_files(&self) -> Result<Vec<PathBuf>, Diagnostic> {
        let arguments = [
            "diff-index",
            "-z",
            "--name-only",
            "--no-renames",
            "--diff-filter=D",
            &self.id,
        ];
        let names = output(git(&self.root).args(arguments))?;
        Ok(names
            .split_terminator('\0')
            .map(|name| self.root.join(name))
            .collect())
    }

    /// The files that differ from the commit or are new, ignored ones aside, as paths from the current folder.
    pub fn changed_files(&self) -> Result<Vec<PathBuf>, Diagnostic> {
        let tracked = output(git(&self.root).args([
            "diff-index",
            "-z",
            "--name-only",
            "--no-renames",
            &self.id,
        ]))?;
        let untracked =
            output(git(&self.root).args(["ls-files", "-z", "--others", "--exclude-standard"]))?;
        let mut changed = Vec::new();
        for name in tracked
            .split_terminator('\0')
            .chain(untracked.split_terminator('\0'))
        {
            let path = self.root.join(name);
            // Git also lists a file that was only touched. A pipe must not be opened.
            let is_special = path.exists() && !path.is_file();
            if !is_special && self.bytes(&path).ok() != Disk.bytes(&path).ok() {
                changed.push(self.relative_to_current_dir(name));
            }
        }
        Ok(changed)
    }

    /// The files and folders of the working tree that Git ignores, and the other checkouts inside it.
    pub fn ignored_paths_and_checkouts(&self) -> Result<Vec<PathBuf>, Diagnostic> {
        let others = ["ls-files", "-z", "--others", "--exclude-standard"];
        let ignored = output(
            git(&self.root)
                .args(others)
                .args(["--ignored", "--directory"]),
        )?;
        let untracked = output(git(&self.root).args(others))?;
        // Git does not look into another checkout, and lists its folder instead.
        let checkouts = untracked
            .split_terminator('\0')
            .filter(|name| name.ends_with('/'));
        Ok(ignored
            .split_terminator('\0')
            .chain(checkouts)
            .map(|name| self.root.join(name))
            .collect())
    }

    /// The files of the working tree that Git tracks and that contain `text`, as paths from the current folder.
    pub fn files_containing(&self, text: &str) -> Vec<PathBuf> {
        // `git grep` fails when it finds nothing.
        let names = output(git(&self.root).args(["grep", "-z", "-l", "-I", "-F", "-e", text]))
            .unwrap_or_default();
        names
            .split_terminator('\0')
            .map(|name| self.relative_to_current_dir(name))
            .collect()
    }

    fn relative_to_current_dir(&self, name: &str) -> PathBuf {
        let path = self.root.join(name);
        Path::new(".").join(pathdiff::diff_paths(&path, real_path(Path::new("."))).unwrap_or(path))
    }

    /// Whether the path lies in the working tree.
    pub fn contains(&self, path: &Path) -> bool {
        real_path(path).starts_with(&self.root)
    }

    /// Translates a path of the working tree to the same path in the checkout.
    fn locate(&self, path: &Path) -> PathBuf {
        // The commit has links of its own, so those of the working tree count only up to its top.
        let absolute =
            path_clean::clean(std::path::absolute(path).unwrap_or_else(|_| path.to_owned()));
        let absolute = if absolute.starts_with(&self.root) {
            absolute
        } else {
            real_path(&absolute)
        };
        match absolute.strip_prefix(&self.root) {
            Ok(inside) if !absolute.starts_with(&self.checkout) => self
                .checkout
                .components()
                .chain(inside.components())
                .collect(),
            _ => absolute,
        }
    }
}

impl Files for Commit {
    fn bytes(&self, path: &Path) -> io::Result<Vec<u8>> {
        Disk.bytes(&self.locate(path))
    }

    fn list(&self, path: &Path) -> Option<io::Result<Vec<PathBuf>>> {
        let renamed = |entry: PathBuf| path.join(entry.file_name().unwrap_or_default());
        Some(
            Disk.list(&self.locate(path))?
                .map(|entries| entries.into_iter().map(renamed).collect()),
        )
    }

    fn on_disk(&self, path: &Path) -> io::Result<PathBuf> {
        Disk.on_disk(&self.locate(path))
    }

    fn identity(&self, path: &Path) -> PathBuf {
        Disk.identity(&self.locate(path))
    }
}

/// The absolute path, with symbolic links resolved in the part of it that exists.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let resolve = |ancestor: &Path| {
        let existing = ancestor.canonicalize().ok()?;
        let rest = absolute.strip_prefix(ancestor).ok()?;
        Some(existing.components().chain(rest.components()).collect())
    };
    absolute
        .ancestors()
        .find_map(resolve)
        .unwrap_or_else(|| absolute.clone())
}

/// Checks out the commit `id` and its submodules, using `index` in place of the repository's own.
fn write_tree(repository: &Path, id: &str, index: &Path, into: &Path) -> Result<(), Diagnostic> {
    let git_with_index = || {
        let mut command = git(repository);
        command.env("GIT_INDEX_FILE", index).args([
            "-c",
            "core.sparseCheckout=false",
            "-c",
            "core.splitIndex=false",
        ]);
        command
    };
    std::fs::create_dir_all(into)
        .map_err(|error| Diagnostic::new(format!("cannot check {id} out: {error}")))?;
    let mut prefix = OsString::from("--prefix=");
    prefix.push(into.join(""));
    output(git_with_index().args(["read-tree", id]))?;
    output(
        git_with_index()
            .args(["checkout-index", "--all", "--force"])
            .arg(prefix),
    )?;
    for entry in output(git_with_index().args(["ls-files", "--stage", "-z"]))?.split('\0') {
        let Some((pinned, path)) = entry
            .strip_prefix(GITLINK)
            .and_then(|rest| rest.split_once(" 0\t"))
        else {
            continue;
        };
        let submodule_error = |cause: String| {
            Diagnostic::new(format!(
                "submodule {path} cannot be read as it was: {cause}"
            ))
            .help("check the submodule out, with its history")
        };
        if repository.join(path).join(".git").exists() {
            write_tree(&repository.join(path), pinned, index, &into.join(path))
                .map_err(|problem| submodule_error(problem.cause))?;
        } else if !output(git(repository).args(["ls-files", "--stage", "--", path]))?
            .contains(pinned)
        {
            return Err(submodule_error(
                "it has changed, and is not checked out".into(),
            ));
        }
    }
    Ok(())
}

fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    // A Git hook sets these for the repository that it runs in.
    command
        .env_remove("GIT_DIR")
        .env_remove("GIT_WORK_TREE")
        .env_remove("GIT_INDEX_FILE");
    command.current_dir(folder).stdin(Stdio::null());
    command
}

/// Runs the command, and returns its standard output.
fn output(command: &mut Command) -> Result<String, Diagnostic> {
    let output = command
        .output()
        .map_err(|error| Diagnostic::new(format!("git cannot be run: {error}")))?;
    let text = |bytes| {
        String::from_utf8_lossy(bytes)
            .trim_end_matches('\n')
            .to_owned()
    };
    if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(Diagnostic::new(format!(
            "git: {}",
            text(&output.stderr).trim_start_matches("fatal: ")
        )))
    }
}
