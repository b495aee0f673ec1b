//! Walking a folder of manifests. One with a kustomization file means what that file builds.

use std::path::{Path, PathBuf};

use fleet_twin_engine::Problem;
use fleet_twin_programs::Error;
use fleet_twin_yaml::Source;

use super::{Loader, Reach, concerns_sveltos};
use crate::files::is_manifest_file;

const KUSTOMIZATION: &[&str] = &["kustomization.yaml", "kustomization.yml", "Kustomization"];

impl Loader<'_> {
    pub(super) fn folder(&mut self, path: &Path, entries: &[PathBuf], reach: Reach) -> Result<(), Problem> {
        // Links may lead back to a folder that has been read.
        let identity = self.files.identity(path);
        if self.visited.contains(&identity) {
            return Ok(());
        }
        self.visited.push(identity);
        let named =
            |names: &[&str]| entries.iter().find(|entry| names.iter().any(|name| entry.ends_with(name)));
        if let Some(file) = named(KUSTOMIZATION) {
            return self.kustomization(path, file, reach);
        }
        if let Some(chart) = named(&["Chart.yaml"]) {
            if self.holds_sveltos_objects(path, 0) {
                let problem =
                    Problem::in_file(&chart.to_string_lossy(), "this Helm chart holds Sveltos objects");
                self.skip(problem.help("render it with `helm template`, and load the output"));
            }
            return Ok(());
        }
        for entry in entries {
            match self.files.entries(entry) {
                Some(Ok(inner)) => self.folder(entry, &inner, Reach::Found)?,
                Some(Err(problem)) => self.skip(problem),
                None if is_manifest_file(entry) => match self.files.source(entry) {
                    Ok(source) => self.source(&source, Reach::Found)?,
                    Err(problem) => self.skip(problem),
                },
                None => {}
            }
        }
        Ok(())
    }

    fn kustomization(&mut self, folder: &Path, file: &Path, reach: Reach) -> Result<(), Problem> {
        let name = file.to_string_lossy();
        let root = self.files.on_disk(folder).map_err(|error| Error::Failed(error.to_string()));
        let problem = match root.and_then(|root| fleet_twin_programs::kustomize(&root, ".", &[])) {
            Ok(text) => {
                return self.source(&Source::file(&format!("{name} (as built)"), &text), Reach::Found);
            }
            Err(Error::Failed(cause)) => Problem::in_file(&name, format!("cannot be built: {cause}"))
                .help("try `kustomize build` on it"),
            Err(Error::Unavailable { cause, help }) => {
                Problem::in_file(&name, format!("cannot be built: {cause}")).help(help)
            }
        };
        if reach == Reach::Named || self.holds_sveltos_objects(folder, 0) {
            return Err(problem);
        }
        self.skip(problem);
        Ok(())
    }

    fn holds_sveltos_objects(&self, path: &Path, depth: usize) -> bool {
        const DEEPEST: usize = 8;
        match self.files.entries(path) {
            Some(entries) => {
                depth < DEEPEST
                    && entries.iter().flatten().any(|entry| self.holds_sveltos_objects(entry, depth + 1))
            }
            None => is_manifest_file(path) && self.files.read(path).is_ok_and(|text| concerns_sveltos(&text)),
        }
    }
}
