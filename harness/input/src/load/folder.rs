//! Walking a folder of manifests. One with a kustomization file means what that file builds.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use fleet_twin_files::{Disk, Files, is_manifest_file};
use fleet_twin_model::{Diagnostic, DiagnosticKind, World};
use fleet_twin_programs::{Error, LocalKustomization};
use fleet_twin_yaml::Source;

use super::{Loader, Reach, concerns_sveltos};

/// What follows the name of a kustomization file in the origin of an object that was built from it.
pub const AS_BUILT: &str = " (as built)";

impl Loader<'_> {
    pub(super) fn folder(
        &mut self,
        path: &Path,
        entries: &[PathBuf],
        reach: Reach,
    ) -> Result<(), Diagnostic> {
        // Links may lead back to a folder that has been read.
        if !self.visited.insert(self.files.identity(path)) {
            return Ok(());
        }
        let named = |names: &[&str]| {
            entries
                .iter()
                .find(|entry| names.iter().any(|name| entry.ends_with(name)))
        };
        if let Some(file) = named(&LocalKustomization::FILE_NAMES) {
            return self.kustomization(path, file, reach);
        }
        if let Some(chart) = named(&["Chart.yaml"]) {
            return self.chart(path, chart);
        }
        for entry in entries {
            match self.files.entries(entry) {
                Some(inner) => self.folder(entry, &inner?, Reach::Found)?,
                None if is_manifest_file(entry) => self.file(entry)?,
                None => {}
            }
        }
        Ok(())
    }

    fn file(&mut self, path: &Path) -> Result<(), Diagnostic> {
        let problem = match self.files.source(path) {
            Ok(source) => return self.source(&source, Reach::Found),
            Err(problem) => problem,
        };
        match self.files.bytes(path) {
            Ok(bytes) => self.broken(problem, &legible(&bytes)),
            Err(error) if error.kind() == ErrorKind::NotFound => self.broken(problem, ""),
            // Nothing shows that it is unrelated.
            Err(_) => Err(problem),
        }
    }

    fn chart(&mut self, folder: &Path, file: &Path) -> Result<(), Diagnostic> {
        if !self.holds_sveltos_objects(folder, 0) {
            return Ok(());
        }
        let problem = Diagnostic::in_file(
            &file.to_string_lossy(),
            "this Helm chart holds Sveltos objects",
        )
        .help("render it with `helm template`, and load the output instead");
        match self.settings.world {
            World::Closed => return Err(problem),
            World::Open => self.omissions.charts.push(problem.clone()),
        }
        self.skip(problem);
        Ok(())
    }

    fn kustomization(
        &mut self,
        folder: &Path,
        file: &Path,
        reach: Reach,
    ) -> Result<(), Diagnostic> {
        let name = file.to_string_lossy();
        let refuse = |cause: String| {
            Diagnostic::in_file(&name, format!("cannot be built: {cause}"))
                .about(DiagnosticKind::Unbuildable)
        };
        let folder = self
            .files
            .on_disk(folder)
            .map_err(|error| refuse(error.to_string()))?;
        let kustomization = LocalKustomization::find(&folder);
        let problem = match kustomization.build() {
            Ok(text) => {
                return self.source(
                    &Source::file(&format!("{name}{AS_BUILT}"), &text),
                    Reach::Found,
                );
            }
            Err(Error::Failed(cause) | Error::NotInRepository(cause)) => {
                refuse(cause).help("try `kustomize build` on it")
            }
            Err(Error::Unavailable { cause, help }) => refuse(cause).help(help),
        };
        if reach == Reach::Named || self.holds_sveltos_objects(&folder, 0) {
            return Err(problem);
        }
        let texts: Vec<String> = kustomization
            .files()
            .map(|file| legible(&Disk.bytes(file).unwrap_or_default()))
            .collect();
        self.broken(problem, &texts.join("\n"))
    }

    fn holds_sveltos_objects(&self, path: &Path, depth: usize) -> bool {
        const DEEPEST: usize = 8;
        match self.files.entries(path) {
            Some(entries) => {
                depth < DEEPEST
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
                        .is_ok_and(|bytes| concerns_sveltos(&legible(&bytes)))
            }
        }
    }
}

/// The ASCII in `bytes`, which is enough to see which APIs and names a file mentions.
fn legible(bytes: &[u8]) -> String {
    bytes
        .iter()
        .filter(|byte| (1..128).contains(*byte))
        .map(|byte| char::from(*byte))
        .collect()
}
