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
    copy: PathBuf,
    id: String,
    _scratch: TempDir,
}

impl Commit {
    /// The commit `reference` of the repository that holds `near`.
    pub fn check_out(reference: &str, near: &Path) -> Result<Self, Diagnostic> {
        let whole = resolved(near);
        let folder = whole
            .ancestors()
            .find(|folder| folder.is_dir())
            .unwrap_or(&whole);
        let root =
            output(git(folder).args(["rev-parse", "--show-toplevel"])).map_err(|problem| {
                problem.help("--base needs git, and --after inside a Git working tree")
            })?;
        let root = resolved(Path::new(&root));
        let name = format!("{reference}^{{commit}}");
        let id = output(git(&root).args(["rev-parse", "--verify", "--end-of-options", &name]))
            .map_err(|_| {
                Diagnostic::new(format!("the repository has no commit {reference}"))
                    .help("fetch it first; a shallow clone holds only the newest commit")
            })?;
        let scratch = TempDir::new()
            .map_err(|error| Diagnostic::new(format!("cannot make a temporary folder: {error}")))?;
        let place = resolved(scratch.path());
        write_tree(&root, &id, &place.join("index"), &place.join("tree"))?;
        Ok(Self {
            root,
            copy: place.join("tree"),
            id,
            _scratch: scratch,
        })
    }

    /// The files of the commit that the working tree no longer has.
    pub fn deleted_since(&self) -> Result<Vec<PathBuf>, Diagnostic> {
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
    pub fn changed_since(&self) -> Result<Vec<PathBuf>, Diagnostic> {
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
                changed.push(self.seen_from_here(name));
            }
        }
        Ok(changed)
    }

    /// The files and folders of the working tree that Git ignores, and the other checkouts inside it.
    pub fn foreign_entries(&self) -> Result<Vec<PathBuf>, Diagnostic> {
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

    /// The files of the working tree that Git tracks and that have this text, as paths from the current folder.
    pub fn files_with(&self, text: &str) -> Vec<PathBuf> {
        // `git grep` fails when it finds nothing.
        let names = output(git(&self.root).args(["grep", "-z", "-l", "-I", "-F", "-e", text]))
            .unwrap_or_default();
        names
            .split_terminator('\0')
            .map(|name| self.seen_from_here(name))
            .collect()
    }

    fn seen_from_here(&self, name: &str) -> PathBuf {
        let path = self.root.join(name);
        Path::new(".").join(pathdiff::diff_paths(&path, resolved(Path::new("."))).unwrap_or(path))
    }

    pub fn holds(&self, path: &Path) -> bool {
        resolved(path).starts_with(&self.root)
    }

    fn locate(&self, path: &Path) -> PathBuf {
        // The commit has links of its own, so those of the working tree count only up to its top.
        let whole =
            path_clean::clean(std::path::absolute(path).unwrap_or_else(|_| path.to_owned()));
        let whole = if whole.starts_with(&self.root) {
            whole
        } else {
            resolved(&whole)
        };
        match whole.strip_prefix(&self.root) {
            Ok(inside) if !whole.starts_with(&self.copy) => {
                self.copy.components().chain(inside.components()).collect()
            }
            _ => whole,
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

/// The path without links, as far as it exists.
pub(crate) fn resolved(path: &Path) -> PathBuf {
    let whole = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let real = |part: &Path| {
        Some(
            part.canonicalize()
                .ok()?
                .components()
                .chain(whole.strip_prefix(part).ok()?.components())
                .collect(),
        )
    };
    whole
        .ancestors()
        .find_map(real)
        .unwrap_or_else(|| whole.clone())
}

fn write_tree(repository: &Path, id: &str, index: &Path, into: &Path) -> Result<(), Diagnostic> {
    let indexed = || {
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
    output(indexed().args(["read-tree", id]))?;
    output(
        indexed()
            .args(["checkout-index", "--all", "--force"])
            .arg(prefix),
    )?;
    for entry in output(indexed().args(["ls-files", "--stage", "-z"]))?.split('\0') {
        let Some((pinned, path)) = entry
            .strip_prefix(GITLINK)
            .and_then(|rest| rest.split_once(" 0\t"))
        else {
            continue;
        };
        let refuse = |cause: String| {
            Diagnostic::new(format!(
                "submodule {path} cannot be read as it was: {cause}"
            ))
            .help("check the submodule out, with its history")
        };
        if repository.join(path).join(".git").exists() {
            write_tree(&repository.join(path), pinned, index, &into.join(path))
                .map_err(|problem| refuse(problem.cause))?;
        } else if !output(git(repository).args(["ls-files", "--stage", "--", path]))?
            .contains(pinned)
        {
            return Err(refuse("it has changed, and is not checked out".into()));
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
