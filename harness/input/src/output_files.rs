//! The guard that keeps a command from writing over a user's files.
//!
//! An output may replace an empty file or an earlier output, unless the command also reads that file. Any other
//! file is refused even if it is no input, because `--trace *.yaml` takes the first scenario for the trace.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use fleet_twin_model::Diagnostic;

use crate::scenario::Scenario;

/// The comment that begins a scenario which `explore` has saved.
pub const FAILURE_MARK: &str = "A failure that fleet-twin explore found.";
/// The comment that begins a scenario which the TUI has saved.
pub(crate) const SESSION_MARK: &str = "A session saved by fleet-twin.";

/// How much of a file is read to recognize an earlier output.
const HEAD_BYTES: u64 = 256;
/// Linux follows no more links than this.
const MAX_LINKS: usize = 40;

/// The kind of content that a command writes to a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OutputKind {
    /// A trace or a state file. Either may replace the other.
    Recording,
    /// An export of a management cluster.
    Snapshot,
    /// The scenario that replays a failure, or its manifests.
    Failure,
    /// The scenario that replays a session of the TUI.
    Session,
}

impl OutputKind {
    /// Whether the file begins as such an output does. White space does not count, since `jq` may have added some.
    fn matches_file(self, path: &Path) -> bool {
        let mut head = Vec::new();
        let read = File::open(path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head));
        if read.is_err() {
            return false;
        }
        let head = String::from_utf8_lossy(&head);
        let json: String = head.split_whitespace().collect();
        match self {
            Self::Recording => {
                json.starts_with(r#"{"type":"header","version":"#)
                    || (json.starts_with(r#"{"version":"#) && json.contains(r#","management":["#))
            }
            Self::Snapshot => json.starts_with(r#"{"apiVersion":"v1","kind":"List","snapshot":"#),
            Self::Failure => head.contains(FAILURE_MARK),
            Self::Session => head.contains(SESSION_MARK),
        }
    }
}

/// A file that a command is about to write.
#[derive(Debug, Clone, Copy)]
pub struct OutputFile<'a> {
    /// The option that names it, such as `--trace`.
    pub option: &'a str,
    pub path: &'a Path,
    pub kind: OutputKind,
}

impl OutputFile<'_> {
    /// Fails if writing the file would destroy one of `inputs`, which are files and folders, or any file that is
    /// not an earlier output.
    pub fn check(&self, inputs: &[PathBuf]) -> Result<(), Diagnostic> {
        self.check_is_no_input(inputs)?;
        let has_content = self
            .path
            .metadata()
            .is_ok_and(|file| file.is_file() && file.len() > 0);
        if has_content && !self.kind.matches_file(self.path) {
            let cause = format!("exists, and is not an earlier output of {}", self.option);
            return Err(self.refusal(cause));
        }
        Ok(())
    }

    /// Fails if the file is one of `inputs`, or a file of the user's inside one of them.
    pub(crate) fn check_is_no_input(&self, inputs: &[PathBuf]) -> Result<(), Diagnostic> {
        // A new file, a pipe or a terminal has no content to lose.
        if !self.path.is_file() {
            return Ok(());
        }
        let target = resolve_links(self.path);
        for input in inputs {
            let is_input = if input.is_dir() {
                target.starts_with(resolve_links(input)) && !self.kind.matches_file(self.path)
            } else {
                is_same_file(self.path, input)
            };
            if is_input {
                return Err(self.refusal(format!(
                    "is an input, and {} would overwrite it",
                    self.option
                )));
            }
        }
        Ok(())
    }

    /// Fails if both would be written to one file.
    pub fn check_differs_from(&self, other: &Self) -> Result<(), Diagnostic> {
        let is_one_file = if self.path.exists() {
            is_same_file(self.path, other.path)
        } else {
            resolve_links(self.path) == resolve_links(other.path)
        };
        if is_one_file {
            return Err(self.refusal(format!(
                "is named by both {} and {}",
                other.option, self.option
            )));
        }
        Ok(())
    }

    fn refusal(&self, cause: String) -> Diagnostic {
        Diagnostic::in_file(&self.path.to_string_lossy(), cause)
            .help(format!("name another file with {}", self.option))
    }
}

impl Scenario {
    /// The files and folders that the scenario reads.
    pub fn inputs(&self) -> Vec<PathBuf> {
        let mut inputs = self.named_paths.clone();
        inputs.extend(self.sources.values().map(|(_, path)| path.clone()));
        let step_sources = self.steps.iter().filter_map(|step| step.source.as_ref());
        inputs.extend(step_sources.map(|(_, path)| path.clone()));
        let chart_paths = self.charts.iter().filter_map(|chart| chart.path.as_ref());
        inputs.extend(chart_paths.map(PathBuf::from));
        inputs
    }
}

/// Only regular files are compared, because opening a pipe would wait for its writer.
fn is_same_file(a: &Path, b: &Path) -> bool {
    a.is_file() && b.is_file() && same_file::is_same_file(a, b).unwrap_or(false)
}

/// The place that a write to `path` reaches, also through a link to a file that does not exist yet.
fn resolve_links(path: &Path) -> PathBuf {
    let mut path = Path::new(".").join(path);
    for _ in 0..MAX_LINKS {
        let Ok(target) = path.read_link() else { break };
        path.pop();
        path.push(target);
    }
    let in_real_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize()
        .ok()
        .or_else(in_real_folder)
        .unwrap_or_else(|| path.clone())
}
