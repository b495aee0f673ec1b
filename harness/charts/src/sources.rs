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
use fleet_twin_programs::{Error, kustomize, kustomize_archive};

use crate::{ChartInputs, RenderCache, Sources, artifact};

const WITHHELD: &str = "kustomize failed; its message is withheld because a Secret holds the files";

pub type Texts = Result<Arc<[SourceText]>, JobError>;

pub struct SourceReader {
    sources: Sources,
    /// The scenario's own files. When a step maps a source anew, the path is one of these.
    files: Arc<dyn Files>,
    cache: BTreeMap<SourceRequest, Texts>,
    renders: RenderCache,
}

impl SourceReader {
    pub(crate) fn new(inputs: &ChartInputs, renders: &RenderCache) -> Self {
        Self {
            sources: inputs.sources.clone(),
            files: inputs.files.clone(),
            cache: BTreeMap::new(),
            renders: renders.clone(),
        }
    }

    /// From now on the source's content is at `path`.
    pub fn map(&mut self, source: SourceRef, path: PathBuf) {
        self.sources.insert(source, (self.files.clone(), path));
        self.cache.clear();
    }

    pub(crate) fn is_mapped(&self, source: &SourceRef) -> bool {
        self.sources.contains_key(source)
    }

    pub(crate) fn folder_of(&self, source: &SourceRef) -> Option<&Path> {
        self.sources.get(source).map(|(_, folder)| folder.as_path())
    }

    /// Resolves `path` within a source, and refuses one that leads out of it.
    fn locate(&self, source: &SourceRef, path: &str) -> Result<(&dyn Files, PathBuf), JobError> {
        let Some((files, root)) = self.sources.get(source) else {
            let help = "map it to a local folder with `sources` in a scenario, or with --source";
            return Err(JobError::Unknown(Unknown::new(
                UnknownKind::SourceUnmapped,
                format!("the content of {source} is not known"),
                help,
            )));
        };
        let mut located = root.clone();
        for component in Path::new(path).components() {
            match component {
                Component::Normal(name) => located.push(name),
                Component::ParentDir => {
                    let message = format!("path {path} leads out of {source}");
                    return Err(JobError::failed(message));
                }
                Component::Prefix(_) | Component::RootDir | Component::CurDir => {}
            }
        }
        Ok((&**files, located))
    }

    pub(crate) fn on_disk(&self, source: &SourceRef, path: &str) -> Result<PathBuf, JobError> {
        let (files, located) = self.locate(source, path)?;
        files
            .on_disk(&located)
            .map_err(|_| JobError::failed(format!("path {path} not found in {source}")))
    }

    /// The files under a path of a source.
    pub fn read(&mut self, request: &SourceRequest) -> Texts {
        if let Some(texts) = self.cache.get(request) {
            return texts.clone();
        }
        let texts = self.read_uncached(request);
        self.cache.insert(request.clone(), texts.clone());
        texts
    }

    fn read_uncached(&self, request: &SourceRequest) -> Texts {
        let (files, root) = self.locate(&request.source, "")?;
        let (_, path) = self.locate(&request.source, &request.path)?;
        artifact::read(files, &root, &path, &request.ignore).map(Arc::from)
    }

    /// Runs Kustomize.
    pub fn build(&self, request: KustomizeRequest) -> Texts {
        let folder = match &request.input {
            KustomizeInput::Source(source) => Some(self.on_disk(source, "")?),
            KustomizeInput::Archive { .. } => None,
        };
        self.renders
            .kustomizations
            .get_or_insert_with((folder, request), |(_, request)| {
                self.build_uncached(request)
            })
    }

    fn build_uncached(&self, request: &KustomizeRequest) -> Texts {
        let components: Vec<&str> = request
            .components
            .iter()
            .map(|component| &**component)
            .collect();
        let path = &*request.path;
        let output = match &request.input {
            KustomizeInput::Source(source) => {
                kustomize(&self.on_disk(source, "")?, path, &components)
            }
            KustomizeInput::Archive { bytes, is_secret } => {
                match kustomize_archive(bytes, path, &components) {
                    Err(Error::Failed(_)) if *is_secret => Err(Error::Failed(WITHHELD.into())),
                    output => output,
                }
            }
        };
        let text = output.map_err(|error| job_error(error, &Hidden::default()))?;
        let shown_path = if path.is_empty() { "." } else { path };
        let name = format!("kustomization {shown_path} (as built)");
        Ok(Arc::from([SourceText::file(&name, &text)]))
    }
}

/// Turns an error of `helm` or `kustomize` into that of a job, with the `hidden` data masked.
pub(crate) fn job_error(error: Error, hidden: &Hidden) -> JobError {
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
