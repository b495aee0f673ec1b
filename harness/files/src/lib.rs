//! Access to input files. Every loader reads through [`Files`], so it works alike on a disk and on the files
//! that are built into the program.

use std::borrow::Cow;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};

use fleet_twin_model::Diagnostic;
use fleet_twin_programs::CACHE_TAG;
use fleet_twin_yaml::{MAX_BYTES, Source};
use include_dir::Dir;
use tempfile::TempDir;

/// The path that stands for standard input.
const STDIN: &str = "-";

/// The folders and files of version control, CI systems and package managers, which nobody applies to a cluster.
const TOOL_ENTRIES: &[&str] = &[
    ".git",
    ".hg",
    ".jj",
    ".svn",
    ".circleci",
    ".forgejo",
    ".gitea",
    ".github",
    ".gitlab",
    ".gitlab-ci.yml",
    ".cache",
    ".terraform",
    ".venv",
];

/// A tree of files.
pub trait Files: Send + Sync {
    /// The content of a file.
    fn bytes(&self, path: &Path) -> io::Result<Vec<u8>>;

    /// The text of a file: UTF-8, or UTF-16 with a byte order mark, as kubectl reads it.
    fn read(&self, path: &Path) -> io::Result<String> {
        match encoding_rs::UTF_8.decode(&self.bytes(path)?) {
            (text, _, false) => Ok(text.into_owned()),
            _ => Err(io::Error::new(
                io::ErrorKind::InvalidData,
                "it is not valid UTF-8",
            )),
        }
    }

    /// The entries of a folder, or `None` if `path` is not a folder.
    fn list(&self, path: &Path) -> Option<io::Result<Vec<PathBuf>>>;

    /// The path on disk at which another program can read `path`.
    fn on_disk(&self, path: &Path) -> io::Result<PathBuf>;

    /// A path that is equal for any two paths that lead to the same place through links.
    fn identity(&self, path: &Path) -> PathBuf {
        path.to_owned()
    }
}

impl dyn Files + '_ {
    /// A file's text, under the name that messages use for it.
    pub fn source(&self, path: &Path) -> Result<Arc<Source>, Diagnostic> {
        let name = name_of(path);
        let text = self.read(path).map_err(|error| {
            let problem = Diagnostic::in_file(&name, format!("cannot be read: {error}"));
            match error.kind() {
                io::ErrorKind::InvalidData => problem.help("save it as UTF-8"),
                io::ErrorKind::FileTooLarge => problem.help("split the file"),
                _ => self.suggest_sibling(path, problem.help("check the path")),
            }
        })?;
        Ok(Source::file(&name, &text))
    }

    /// Adds the name of a similar file in the same folder, in case the path is misspelt.
    fn suggest_sibling(&self, path: &Path, problem: Diagnostic) -> Diagnostic {
        let name = |path: &Path| {
            path.file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned()
        };
        let folder = path
            .parent()
            .filter(|parent| *parent != "")
            .unwrap_or(Path::new("."));
        let siblings: Vec<String> = self
            .list(folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|path| name(&path))
            .collect();
        problem.suggest(
            &name(path),
            siblings
                .iter()
                .map(String::as_str)
                .filter(|name| !name.starts_with('.')),
        )
    }

    /// All of a folder's entries in natural order, or `None` if `path` is not a folder.
    pub fn all_entries(&self, path: &Path) -> Option<Result<Vec<PathBuf>, Diagnostic>> {
        let listed = self.list(path)?;
        let cannot_list = |error| {
            Diagnostic::in_file(
                &path.to_string_lossy(),
                format!("cannot be listed: {error}"),
            )
        };
        Some(listed.map_err(cannot_list).map(|mut entries| {
            entries.sort_by(|a, b| natord::compare(&a.to_string_lossy(), &b.to_string_lossy()));
            entries
        }))
    }

    /// The entries of a folder that may hold manifests. Hidden ones count, as they do for `kubectl apply -R`.
    pub fn entries(&self, path: &Path) -> Option<Result<Vec<PathBuf>, Diagnostic>> {
        let mut listed = self.all_entries(path)?;
        if let Ok(entries) = &mut listed {
            entries.retain(|entry| !self.belongs_to_a_tool(entry));
        }
        Some(listed)
    }

    fn belongs_to_a_tool(&self, entry: &Path) -> bool {
        let name = entry.file_name().unwrap_or_default().to_string_lossy();
        // macOS and Emacs leave such files beside the real ones.
        let is_leftover = name.starts_with("._") || name.starts_with(".#");
        is_leftover || TOOL_ENTRIES.contains(&&*name) || self.bytes(&entry.join(CACHE_TAG)).is_ok()
    }
}

/// The name that messages use for the file.
pub fn name_of(path: &Path) -> Cow<'_, str> {
    if path == STDIN {
        "standard input".into()
    } else {
        path.to_string_lossy()
    }
}

/// Whether the name says that the file is YAML or JSON.
pub fn is_manifest_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| {
        ["yaml", "yml", "json"]
            .iter()
            .any(|known| extension.eq_ignore_ascii_case(known))
    })
}

/// The machine's files, and standard input as `-`.
#[derive(Debug)]
pub struct Disk;

impl Files for Disk {
    fn bytes(&self, path: &Path) -> io::Result<Vec<u8>> {
        let reader: Box<dyn Read> = if path == STDIN {
            Box::new(io::stdin())
        } else {
            Box::new(std::fs::File::open(path)?)
        };
        let mut limited = reader.take(MAX_BYTES as u64 + 1);
        let mut bytes = Vec::new();
        limited.read_to_end(&mut bytes)?;
        if limited.limit() == 0 {
            let message = format!("it is larger than the limit of {} MiB", MAX_BYTES >> 20);
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
        }
        Ok(bytes)
    }

    fn list(&self, path: &Path) -> Option<io::Result<Vec<PathBuf>>> {
        if !path.is_dir() {
            return None;
        }
        let entries = path.read_dir();
        Some(entries.and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect()))
    }

    fn on_disk(&self, path: &Path) -> io::Result<PathBuf> {
        path.canonicalize()
    }

    fn identity(&self, path: &Path) -> PathBuf {
        path.canonicalize().unwrap_or_else(|_| path.to_owned())
    }
}

/// A folder that is built into the program.
#[derive(Debug)]
pub struct Embedded {
    root: &'static Dir<'static>,
    /// A copy on disk, which is made when another program first needs the files.
    unpacked: OnceLock<io::Result<TempDir>>,
}

impl Embedded {
    pub fn new(root: &'static Dir<'static>) -> Self {
        Self {
            root,
            unpacked: OnceLock::new(),
        }
    }
}

impl Files for Embedded {
    fn bytes(&self, path: &Path) -> io::Result<Vec<u8>> {
        let file = self.root.get_file(without_dots(path));
        Ok(file.ok_or(io::ErrorKind::NotFound)?.contents().to_vec())
    }

    fn list(&self, path: &Path) -> Option<io::Result<Vec<PathBuf>>> {
        let path = without_dots(path);
        let folder = if path == Path::new("") {
            self.root
        } else {
            self.root.get_dir(path)?
        };
        Some(Ok(folder
            .entries()
            .iter()
            .map(|entry| entry.path().to_owned())
            .collect()))
    }

    fn on_disk(&self, path: &Path) -> io::Result<PathBuf> {
        let unpack =
            || TempDir::new().and_then(|folder| self.root.extract(&folder).map(|()| folder));
        match self.unpacked.get_or_init(unpack) {
            Ok(folder) => folder.path().join(path).canonicalize(),
            Err(error) => Err(io::Error::new(error.kind(), error.to_string())),
        }
    }
}

fn without_dots(path: &Path) -> PathBuf {
    path.components()
        .filter(|component| *component != Component::CurDir)
        .collect()
}
