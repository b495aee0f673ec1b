//! Flux sources and remote URLs, read from the local folders that stand for them.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use fleet_twin_files::Files;
use fleet_twin_model::api::{Hidden, SourceRef};
use fleet_twin_model::event::{Unknown, UnknownKind};
use fleet_twin_model::job::{
    JobError, KustomizeInput, KustomizeRequest, SourceRequest, SourceText,
};
use fleet_twin_programs::Error;

use super::artifact;
use super::renders::Renders;
use crate::{ChartInputs, Sources};

pub type Texts = Result<Arc<[SourceText]>, JobError>;

pub struct SourceReader {
    sources: Sources,
    /// The scenario's own files, where a step's new path is.
    files: Arc<dyn Files>,
    read: BTreeMap<SourceRequest, Texts>,
    renders: Renders,
}

impl SourceReader {
    pub fn new(inputs: &ChartInputs, renders: &Renders) -> Self {
        Self {
            sources: inputs.sources.clone(),
            files: inputs.files.clone(),
            read: BTreeMap::new(),
            renders: renders.clone(),
        }
    }

    pub fn map(&mut self, source: SourceRef, path: PathBuf) {
        self.sources.insert(source, (self.files.clone(), path));
        self.read.clear();
    }

    pub fn is_mapped(&self, source: &SourceRef) -> bool {
        self.sources.contains_key(source)
    }

    pub fn folder_of(&self, source: &SourceRef) -> Option<&Path> {
        self.sources.get(source).map(|(_, folder)| folder.as_path())
    }

    /// The place of `path` within a source. It cannot lead out of the source.
    fn locate(&self, source: &SourceRef, path: &str) -> Result<(&dyn Files, PathBuf), JobError> {
        let Some((files, root)) = self.sources.get(source) else {
            let help = "map it to a local folder with `sources` in a scenario, or with --source";
            return Err(JobError::Unknown(Unknown::new(
                UnknownKind::SourceUnmapped,
                format!("the content of {source} is not known"),
                help,
            )));
        };
        let parts = Path::new(path).components();
        if parts.clone().any(|part| part == Component::ParentDir) {
            return Err(JobError::failed(format!(
                "path {path} leads out of {source}"
            )));
        }
        Ok((
            &**files,
            parts
                .filter(|part| matches!(part, Component::Normal(_)))
                .fold(root.clone(), |path, part| path.join(part)),
        ))
    }

    pub fn on_disk(&self, source: &SourceRef, path: &str) -> Result<PathBuf, JobError> {
        let (files, located) = self.locate(source, path)?;
        files
            .on_disk(&located)
            .map_err(|_| JobError::failed(format!("path {path} not found in {source}")))
    }

    /// The files under a path of a source.
    pub fn read(&mut self, request: &SourceRequest) -> Texts {
        if !self.read.contains_key(request) {
            self.read.insert(request.clone(), self.read_anew(request));
        }
        self.read[request].clone()
    }

    fn read_anew(&self, request: &SourceRequest) -> Texts {
        let (files, root) = self.locate(&request.source, "")?;
        let (_, path) = self.locate(&request.source, &request.path)?;
        artifact::read(files, &root, &path, &request.ignore).map(Arc::from)
    }

    pub fn build(&mut self, request: KustomizeRequest) -> Texts {
        let folder = match &request.input {
            KustomizeInput::Source(source) => Some(self.on_disk(source, "")?),
            KustomizeInput::Archive { .. } => None,
        };
        self.renders
            .builds
            .get_or((folder, request), |(_, request)| self.build_anew(request))
    }

    fn build_anew(&self, request: &KustomizeRequest) -> Texts {
        let components: Vec<&str> = request
            .components
            .iter()
            .map(|component| &**component)
            .collect();
        let output = match &request.input {
            KustomizeInput::Source(source) => {
                fleet_twin_programs::kustomize(&self.on_disk(source, "")?, &request.path, &components)
            }
            KustomizeInput::Archive { bytes, is_secret } => {
                match fleet_twin_programs::kustomize_archive(bytes, &request.path, &components) {
                    Err(Error::Failed(_)) if *is_secret => Err(Error::Failed(
                        "kustomize failed; its message is withheld because a Secret holds the files".into(),
                    )),
                    output => output,
                }
            }
        };
        let name = format!(
            "kustomization {} (as built)",
            if request.path.is_empty() {
                "."
            } else {
                &request.path
            }
        );
        output
            .map(|text| Arc::from([SourceText::file(&name, &text)]))
            .map_err(|error| job_error(error, &Hidden::default()))
    }
}

pub fn job_error(error: Error, hidden: &Hidden) -> JobError {
    match error {
        Error::Failed(message) | Error::NotInRepository(message) => {
            JobError::failed(hidden.mask_text(&message))
        }
        Error::Unavailable { cause, help } => JobError::Unknown(Unknown::new(
            UnknownKind::Unsupported,
            hidden.mask_text(&cause),
            help,
        )),
    }
}
