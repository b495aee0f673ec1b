//! A private temporary folder, and programs that find their configuration only there.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use tempfile::TempDir;

use crate::Error;
use crate::process::{self, Exit, Program};

/// How long one run of a program may take.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(120);
const MAX_MESSAGE_CHARS: usize = 2000;
const CLEARED_PREFIXES: [&str; 3] = ["HELM_", "KUBE", "KUSTOMIZE_"];
/// The variables that point into the sandbox.
const REDIRECTED: [&str; 6] = [
    "DOCKER_CONFIG",
    "HELM_CACHE_HOME",
    "HELM_CONFIG_HOME",
    "HELM_DATA_HOME",
    "KUBECONFIG",
    "KUSTOMIZE_PLUGIN_HOME",
];

pub(crate) enum Outcome {
    /// Holds the standard output.
    Succeeded(String),
    /// The program reported an error. Holds the standard error.
    Refused(String),
    /// No such program is on `PATH`.
    Missing,
}

/// The folder is removed when this is dropped.
pub(crate) struct Sandbox {
    /// The path without symbolic links, which is how programs print it.
    root: PathBuf,
    _folder: TempDir,
}

impl Sandbox {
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
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder).map_err(unwritable)?;
        }
        fs::write(path, content).map_err(unwritable)
    }

    /// A program without the user's configuration. The rest of the environment stays, because version managers and
    /// proxies depend on it.
    pub fn program(&self, name: &'static str) -> Program {
        let mut program = Program::new(name);
        program.clear_env_prefixes(&CLEARED_PREFIXES);
        program
            .envs(REDIRECTED.map(|name| (name, self.root.join(name))))
            .env("KUBERC", "off")
            .env("GIT_ALLOW_PROTOCOL", "none");
        program
    }

    pub fn run(&self, program: Program, input: &str) -> Result<Outcome, Error> {
        let name = program.name();
        match program.run(input, TIMEOUT) {
            Ok(Exit::Succeeded(output)) => Ok(Outcome::Succeeded(output.stdout)),
            Ok(Exit::Refused(output)) => Ok(Outcome::Refused(output.stderr)),
            Err(process::Error::Missing) => Ok(Outcome::Missing),
            Err(error) => Err(no_result(name, &error)),
        }
    }

    /// A program's error as one paragraph, without the warnings before it and without the path of this folder.
    pub fn error_message(&self, stderr: &str) -> String {
        let files = self.files().display().to_string();
        let text = stderr
            .replace(&format!("{files}/"), "")
            .replace(&files, ".")
            .replace(&self.root.display().to_string(), "..");
        let warnings = text
            .lines()
            .position(|line| strip_error_prefix(line).is_some())
            .unwrap_or(0);
        let words: Vec<&str> = text
            .lines()
            .skip(warnings)
            .filter(|line| !line.starts_with("Use --debug flag"))
            .flat_map(|line| strip_error_prefix(line).unwrap_or(line).split_whitespace())
            .collect();
        words
            .join(" ")
            .chars()
            .filter(|character| !character.is_control())
            .take(MAX_MESSAGE_CHARS)
            .collect()
    }
}

fn strip_error_prefix(line: &str) -> Option<&str> {
    line.strip_prefix("Error: ")
        .or_else(|| line.strip_prefix("error: "))
}

/// A program that hangs or crashes proves nothing about its input.
pub(crate) fn no_result(program: &str, error: &process::Error) -> Error {
    Error::unavailable(
        format!("{program} {error}"),
        format!("run {program} on this input to see why"),
    )
}

pub(crate) fn unwritable(error: io::Error) -> Error {
    Error::unavailable(
        format!("cannot use a temporary folder: {}", error.kind()),
        "set TMPDIR to a writable folder with free space",
    )
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_program_that_crashes_gives_no_verdict() {
        let sandbox = Sandbox::new().unwrap();
        let mut shell = sandbox.program("sh");
        shell.args(["-c", "exit 2"]);
        let error = sandbox.run(shell, "").err().unwrap();
        assert!(
            matches!(&error, Error::Unavailable { cause, .. } if cause.starts_with("sh ended abnormally")),
            "{error}"
        );
    }
}
