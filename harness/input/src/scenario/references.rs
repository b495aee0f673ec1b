//! Loads the things that a scenario refers to: its manifests, its sources and its clusters.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use fleet_twin_apiserver::validate;
use fleet_twin_files::Files;
use fleet_twin_model::api::{Manifest, SourceRef, check_label, check_syntax, is_summary};
use fleet_twin_model::{Diagnostic, Settings};
use fleet_twin_yaml::{Origin, Source};

use super::shorthand::Short;
use super::steps::Apply;
use super::{Action, Keyed, SourceEntry, Step};
use crate::load::{Destination, Loader, Omissions, left_out, makes_cluster, why_left_out};

pub(super) struct Reader<'a> {
    files: &'a dyn Files,
    pub folder: &'a Path,
    settings: Settings,
    pub warnings: Vec<Diagnostic>,
    pub omissions: Omissions,
    pub named_paths: Vec<PathBuf>,
    /// The clusters that come from manifests, as of the step that was read last.
    pub applied_clusters: Vec<Arc<Manifest>>,
}

pub(super) fn clusters_among(manifests: &[Arc<Manifest>]) -> Vec<Arc<Manifest>> {
    manifests
        .iter()
        .filter(|object| makes_cluster(object.key()))
        .cloned()
        .collect()
}

impl<'a> Reader<'a> {
    /// A reader for the scenario at `path`.
    pub fn new(files: &'a dyn Files, path: &'a Path, settings: Settings) -> Self {
        Self {
            files,
            folder: path.parent().unwrap_or(Path::new("")),
            settings,
            warnings: Vec::new(),
            omissions: Omissions::default(),
            named_paths: vec![path.to_owned()],
            applied_clusters: Vec::new(),
        }
    }

    pub fn step(&mut self, step: Keyed<Action>, origin: Origin) -> Result<Step, Diagnostic> {
        let mut step = Step::new(step.item, origin);
        match &step.action {
            Action::Register(entry) => {
                step.clusters = self.clusters(entry, &step.origin.key("register"))?
            }
            Action::Source(entry) => {
                step.source = Some(self.source(entry, &step.origin.key("source"))?)
            }
            Action::Apply(apply) | Action::Sync(apply) => {
                let destination = if step.action.target_clusters().is_some() {
                    Destination::Managed
                } else {
                    Destination::Management
                };
                let origin = step.origin.key(step.action.key());
                let earlier_warnings = self.warnings.len();
                step.manifests = self.applied_manifests(apply, destination, &origin)?;
                if step.manifests.is_empty() {
                    if let Some(skipped) = self.warnings[earlier_warnings..]
                        .last()
                        .and_then(why_left_out)
                    {
                        return Err(skipped);
                    }
                    // A `sync` of nothing deletes everything.
                    if matches!(step.action, Action::Apply(_)) {
                        let problem = Diagnostic::at(&origin, "there is no object to apply");
                        return Err(problem.help("check the path or the text"));
                    }
                }
            }
            _ => {}
        }
        if step.action.target_clusters().is_none() {
            self.track_clusters(&step)?;
        }
        Ok(step)
    }

    /// Refuses a `sync` that would delete every cluster, which only happens when their file was forgotten.
    fn track_clusters(&mut self, step: &Step) -> Result<(), Diagnostic> {
        let clusters = clusters_among(&step.manifests);
        match &step.action {
            Action::Delete(target) => self.applied_clusters.retain(|cluster| {
                cluster.key().kind != target.kind || cluster.key().name != target.name
            }),
            Action::Sync(_)
                if clusters.is_empty()
                    && let Some(cluster) = self.applied_clusters.first() =>
            {
                let cause = format!(
                    "this would delete every cluster in {}",
                    cluster.origin().file()
                );
                let help = "list that file here too, or remove its clusters first with `delete`";
                return Err(Diagnostic::at(&step.origin, cause).help(help));
            }
            Action::Sync(_) => self.applied_clusters = clusters,
            _ => self.applied_clusters.extend(clusters),
        }
        Ok(())
    }

    fn applied_manifests(
        &mut self,
        apply: &Short<Apply>,
        destination: Destination,
        origin: &Origin,
    ) -> Result<Vec<Arc<Manifest>>, Diagnostic> {
        let mut manifests = match apply {
            Short::List(paths) => {
                self.manifests(paths, destination, |index| origin.index(index))?
            }
            Short::Text(path)
            | Short::Full(Apply {
                file: Some(path),
                manifest: None,
                ..
            }) => self.manifests(std::slice::from_ref(path), destination, |_| origin.clone())?,
            Short::Full(Apply {
                file: None,
                manifest: Some(text),
                ..
            }) => {
                let mut loader = Loader::new(
                    self.files,
                    self.settings,
                    destination,
                    &mut self.warnings,
                    &mut self.omissions,
                );
                loader.text(&Source::inside(origin.key("manifest"), text))?;
                loader.finish()?
            }
            Short::Full(_) => {
                return Err(Diagnostic::at(
                    origin,
                    "this step needs exactly one of `file` and `manifest`",
                )
                .help("give one"));
            }
        };
        for summary in manifests.extract_if(.., |manifest| is_summary(manifest.key())) {
            let problem = Diagnostic::at(summary.origin(), "a step cannot apply a ClusterSummary");
            self.warnings
                .push(left_out(problem.help("list the export under `manifests`")));
        }
        for manifest in &manifests {
            check_syntax(&manifest.key().kind, manifest.body(), manifest.origin())?;
        }
        Ok(manifests)
    }

    pub fn manifests(
        &mut self,
        paths: &[impl std::ops::Deref<Target = str>],
        destination: Destination,
        origin: impl Fn(usize) -> Origin,
    ) -> Result<Vec<Arc<Manifest>>, Diagnostic> {
        let mut loader = Loader::new(
            self.files,
            self.settings,
            destination,
            &mut self.warnings,
            &mut self.omissions,
        );
        for (index, path) in paths.iter().enumerate() {
            let path = if &**path == "-" {
                PathBuf::from("-")
            } else {
                self.folder.join(&**path)
            };
            self.named_paths.push(path.clone());
            // A problem with a whole file is reported at the line of the scenario that names the file.
            loader.path(&path).map_err(|problem| match problem {
                Diagnostic {
                    file: Some(file),
                    line: None,
                    cause,
                    help,
                    kind: concern,
                } => Diagnostic {
                    help,
                    kind: concern,
                    ..Diagnostic::at(&origin(index), format!("{file} {cause}"))
                },
                placed => placed,
            })?;
        }
        loader.finish()
    }

    pub fn clusters(
        &mut self,
        entry: &super::FleetEntry,
        origin: &Origin,
    ) -> Result<Vec<(Arc<Manifest>, fleet_twin_model::ClusterTopology)>, Diagnostic> {
        for (key, value) in &entry.labels {
            check_label(key, value, &origin.key("labels").key(key))?;
        }
        let clusters = entry.clusters(origin)?;
        // The last has the longest name, and they differ in nothing else.
        if let Some((last, _)) = clusters.last() {
            validate(last, self.settings.version)?;
        }
        Ok(clusters)
    }

    pub fn source(
        &self,
        entry: &SourceEntry,
        origin: &Origin,
    ) -> Result<(SourceRef, PathBuf), Diagnostic> {
        let source = match entry {
            SourceEntry {
                url: Some(url),
                kind: None,
                name: None,
                ..
            } => Some(SourceRef::Url(url.clone())),
            SourceEntry {
                url: None,
                kind: Some(kind),
                name: Some(name),
                namespace,
                ..
            } => SourceRef::flux(kind, namespace.as_deref().unwrap_or_default(), name),
            _ => None,
        };
        let source = source.ok_or_else(|| {
            Diagnostic::at(origin, "a source needs a `url`, or a `kind` and a `name`")
                .help("the kinds are GitRepository, OCIRepository and Bucket")
        })?;
        let path = self.folder.join(&entry.path);
        if self.files.list(&path).is_none() {
            self.files.source(&path).map_err(|problem| Diagnostic {
                help: problem.help.clone(),
                ..Diagnostic::at(
                    &origin.key("path"),
                    format!("{} {}", path.display(), problem.cause),
                )
            })?;
        }
        Ok((source, path))
    }
}
