//! Loads a folder of manifests. A folder with a kustomization file stands for the output of building it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use fleet_twin_files::{Disk, Files, is_manifest_file};
use fleet_twin_model::{Diagnostic, DiagnosticKind, InputCompleteness};
use fleet_twin_programs::{Error, LocalKustomization};
use fleet_twin_yaml::Source;

use super::{Discovery, Loader, concerns_sveltos};

/// The suffix after a kustomization file's name in the origin of an object that was built from it.
pub const AS_BUILT: &str = " (as built)";

impl Loader<'_> {
    pub(super) fn load_folder(
        &mut self,
        path: &Path,
        entries: &[PathBuf],
        discovery: Discovery,
    ) -> Result<(), Diagnostic> {
        // Links may lead back to a folder that has been read.
        if !self.visited.insert(self.files.identity(path)) {
            return Ok(());
        }
        let entry_named = |names: &[&str]| {
            entries
                .iter()
                .find(|entry| names.iter().any(|name| entry.ends_with(name)))
        };
        if let Some(file) = entry_named(&LocalKustomization::FILE_NAMES) {
            return self.load_kustomization(path, file, discovery);
        }
        if let Some(chart) = entry_named(&["Chart.yaml"]) {
            return self.load_chart(path, chart);
        }
        for entry in entries {
            match self.files.entries(entry) {
                Some(inner) => self.load_folder(entry, &inner?, Discovery::Found)?,
                None if is_manifest_file(entry) => self.load_file(entry)?,
                None => {}
            }
        }
        Ok(())
    }

    fn load_file(&mut self, path: &Path) -> Result<(), Diagnostic> {
        let problem = match self.files.source(path) {
            Ok(source) => return self.load_source(&source, Discovery::Found),
            Err(problem) => problem,
        };
        match self.files.bytes(path) {
            Ok(bytes) => self.skip_unless_for_sveltos(problem, &ascii_of(&bytes)),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                self.skip_unless_for_sveltos(problem, "")
            }
            // The file cannot be read, so nothing shows that it is unrelated to Sveltos.
            Err(_) => Err(problem),
        }
    }

    fn load_chart(&mut self, folder: &Path, file: &Path) -> Result<(), Diagnostic> {
        if !self.holds_sveltos_objects(folder, 0) {
            return Ok(());
        }
        let problem = Diagnostic::in_file(
            &file.to_string_lossy(),
            "this Helm chart holds Sveltos objects",
        )
        .help("render it with `helm template`, and load the output instead");
        match self.settings.completeness {
            InputCompleteness::Complete => return Err(problem),
            InputCompleteness::Partial => self.omissions.charts.push(problem.clone()),
        }
        self.warn_left_out(problem);
        Ok(())
    }

    fn load_kustomization(
        &mut self,
        folder: &Path,
        file: &Path,
        discovery: Discovery,
    ) -> Result<(), Diagnostic> {
        let name = file.to_string_lossy();
        let refuse = |cause: String| {
            Diagnostic::in_file(&name, format!("cannot be built: {cause}"))
                .about(DiagnosticKind::KustomizeBuildFailed)
        };
        let folder = self
            .files
            .on_disk(folder)
            .map_err(|error| refuse(error.to_string()))?;
        let kustomization = LocalKustomization::find(&folder);
        let problem = match kustomization.build() {
            Ok(text) => {
                return self.load_source(
                    &Source::file(&format!("{name}{AS_BUILT}"), &text),
                    Discovery::Found,
                );
            }
            Err(Error::Failed(cause) | Error::NotInRepository(cause)) => {
                refuse(cause).help("try `kustomize build` on it")
            }
            Err(Error::Unavailable { cause, help }) => refuse(cause).help(help),
        };
        if discovery == Discovery::Named || self.holds_sveltos_objects(&folder, 0) {
            return Err(problem);
        }
        let texts: Vec<String> = kustomization
            .files()
            .map(|file| ascii_of(&Disk.bytes(file).unwrap_or_default()))
            .collect();
        self.skip_unless_for_sveltos(problem, &texts.join("\n"))
    }

    fn holds_sveltos_objects(&self, path: &Path, depth: usize) -> bool {
        const MAX_DEPTH: usize = 8;
        match self.files.entries(path) {
            Some(entries) => {
                depth < MAX_DEPTH
                    && entries
                        .iter()
                        .flatten()
                        .any(|entry| self.holds_sveltos_objects(entry, depth + 1))
            }
            None => {
                is_manifest_file(path)
                    && self
                        .files
                        .bytes(path)
                        .is_ok_and(|bytes| concerns_sveltos(&ascii_of(&bytes)))
            }
        }
    }
}

/// The ASCII in `bytes`, which is enough to see which APIs and names a file mentions.
fn ascii_of(bytes: &[u8]) -> String {
    bytes
        .iter()
        .filter(|byte| (1..128).contains(*byte))
        .map(|byte| char::from(*byte))
        .collect()
}
