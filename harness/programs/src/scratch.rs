//! A private temporary folder, and commands that find their configuration only there.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use tempfile::TempDir;

use crate::Error;

const MAX_MESSAGE_CHARS: usize = 2000;
const CLEARED_PREFIXES: [&str; 3] = ["HELM_", "KUBE", "KUSTOMIZE_"];
const REDIRECTED: [&str; 6] = [
    "DOCKER_CONFIG",
    "HELM_CACHE_HOME",
    "HELM_CONFIG_HOME",
    "HELM_DATA_HOME",
    "KUBECONFIG",
    "KUSTOMIZE_PLUGIN_HOME",
];

/// Removed when dropped.
pub(crate) struct Scratch {
    /// Free of links, which is how programs print it.
    root: PathBuf,
    _folder: TempDir,
}

impl Scratch {
    pub fn new() -> Result<Self, Error> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder
            .prefix("fleet-twin-")
            .tempdir()
            .map_err(unwritable)?;
        Ok(Self {
            root: folder.path().canonicalize().map_err(unwritable)?,
            _folder: folder,
        })
    }

    /// The folder that holds the program's input or download.
    pub fn files(&self) -> PathBuf {
        self.root.join("files")
    }

    /// Writes a file below [`Self::files`]; `name` is relative and holds no `..`.
    pub fn write(&self, name: &Path, content: &[u8]) -> Result<(), Error> {
        let path = self.files().join(name);
        path.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .map_err(unwritable)?;
        fs::write(path, content).map_err(unwritable)
    }

    /// The rest of the environment stays, because version managers and proxies depend on it.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        for (name, _) in env::vars_os() {
            if CLEARED_PREFIXES
                .iter()
                .any(|prefix| name.to_string_lossy().starts_with(prefix))
            {
                command.env_remove(name);
            }
        }
        command.envs(REDIRECTED.map(|name| (name, self.root.join(name))));
        command
            .env("KUBERC", "off")
            .env("GIT_ALLOW_PROTOCOL", "none");
        command
    }

    /// A program's complaint as one paragraph that does not mention this folder.
    pub fn paragraph(&self, stderr: &str) -> String {
        let files = self.files().display().to_string();
        let text = stderr
            .replace(&format!("{files}/"), "")
            .replace(&files, ".");
        let text = text.replace(&self.root.display().to_string(), "..");
        let is_error = |line: &&str| line.starts_with("Error: ") || line.starts_with("error: ");
        let warnings = text.lines().position(|line| is_error(&line)).unwrap_or(0);
        let lines = text
            .lines()
            .skip(warnings)
            .filter(|line| !line.starts_with("Use --debug flag"));
        let lines = lines.map(|line| {
            if is_error(&line) {
                &line["Error: ".len()..]
            } else {
                line
            }
        });
        let words: Vec<_> = lines.flat_map(str::split_whitespace).collect();
        words
            .join(" ")
            .chars()
            .filter(|c| !c.is_control())
            .take(MAX_MESSAGE_CHARS)
            .collect()
    }
}

pub(crate) fn unwritable(error: io::Error) -> Error {
    Error::unavailable(
        format!("cannot use a temporary folder: {}", error.kind()),
        "set TMPDIR to a writable folder with free space",
    )
}
