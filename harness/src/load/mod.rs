//! Reading Kubernetes objects out of files, folders and text.
//!
//! A Git folder holds much that is not for Sveltos, and none of that may stop a load. What is for
//! Sveltos, and what the user named, must be right.

mod cut_off;
mod folder;
mod omissions;
mod snapshot;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use fleet_twin_engine::api::{Hidden, Manifest, ObjectKey, kinds, validate};
use fleet_twin_engine::{Problem, Settings};
use fleet_twin_yaml::{Document, Origin, Source};

pub(crate) use self::omissions::Omissions;
pub use self::snapshot::SNAPSHOT_VERSION;
use crate::files::Files;
use crate::rafay;

/// Kinds that Sveltos writes, and that say nothing which the summaries do not.
const DERIVED: &[&str] = &["ClusterConfiguration", "ClusterReport", "ResourceSummary"];
/// What an API server adds to the metadata, and nobody reads.
const BOOKKEEPING: &[&str] = &["managedFields", "resourceVersion", "selfLink"];

/// Which cluster the objects are for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Destination {
    Management,
    Managed,
}

/// Whether the user pointed at the text itself, or only at a folder around it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Reach {
    Named,
    Found,
}

/// An object that cannot be loaded, and that the load cannot do without.
pub(crate) struct Refused {
    pub problem: Problem,
    /// None if it does not even have a kind and a name.
    pub manifest: Option<Arc<Manifest>>,
}

pub(crate) struct Loader<'a> {
    files: &'a dyn Files,
    settings: Settings,
    destination: Destination,
    warnings: &'a mut Vec<Problem>,
    omissions: &'a mut Omissions,
    defined: BTreeMap<Arc<ObjectKey>, Origin>,
    visited: Vec<std::path::PathBuf>,
    objects: Vec<Arc<Manifest>>,
    refused: Option<&'a mut Vec<Refused>>,
}

impl<'a> Loader<'a> {
    pub fn new(
        files: &'a dyn Files,
        settings: Settings,
        destination: Destination,
        warnings: &'a mut Vec<Problem>,
        omissions: &'a mut Omissions,
    ) -> Self {
        Self {
            files,
            settings,
            destination,
            warnings,
            omissions,
            defined: BTreeMap::new(),
            visited: Vec::new(),
            objects: Vec::new(),
            refused: None,
        }
    }

    /// Goes on after an object that is refused, and adds it to `refused`.
    pub fn tolerating(self, refused: &'a mut Vec<Refused>) -> Self {
        Self { refused: Some(refused), ..self }
    }

    /// The objects, in the order in which they were found.
    pub fn finish(self) -> Result<Vec<Arc<Manifest>>, Problem> {
        self.omissions.check()?;
        let flux = self.objects.iter().find(|object| object.key().group == "kustomize.toolkit.fluxcd.io");
        if let Some(flux) = flux
            && !self.objects.iter().any(|object| object.key().group == kinds::CONFIG_GROUP)
        {
            let problem =
                Problem::at(flux.origin(), "there is no profile, and Flux Kustomizations are not followed");
            self.warnings.push(problem.help("load the folder that its spec.path names"));
        }
        Ok(self.objects)
    }

    /// Reads a file or a folder.
    pub fn path(&mut self, path: &Path) -> Result<(), Problem> {
        match self.files.entries(path) {
            Some(entries) => self.folder(path, &entries?, Reach::Named),
            None => self.text(&self.files.source(path)?),
        }
    }

    pub fn text(&mut self, source: &Arc<Source>) -> Result<(), Problem> {
        self.source(source, Reach::Named)
    }

    fn source(&mut self, source: &Arc<Source>, reach: Reach) -> Result<(), Problem> {
        match fleet_twin_yaml::read(source) {
            Ok(documents) => {
                documents.iter().try_for_each(snapshot::check_version)?;
                cut_off::check(source, &documents)?;
                documents
                    .into_iter()
                    .flat_map(Manifest::split)
                    .try_for_each(|document| self.document(document, reach))
            }
            Err(error) if reach == Reach::Named => Err(Problem::syntax(source, &error)),
            Err(error)
                if source.text().contains("apiVersion")
                    || concerns_sveltos(source.text())
                    || rafay::is_mentioned(source.text()) =>
            {
                self.broken(Problem::syntax(source, &error), source.text())
            }
            Err(_) => Ok(()),
        }
    }

    /// Leaves out text that cannot be loaded, unless it is for Sveltos.
    fn broken(&mut self, problem: Problem, text: &str) -> Result<(), Problem> {
        if concerns_sveltos(text) || text.contains("kind: ClusterProfile") || rafay::is_mentioned(text) {
            return Err(problem);
        }
        self.omissions.leave_out(&problem, text);
        self.skip(problem);
        Ok(())
    }

    fn document(&mut self, Document { mut value, origin }: Document, reach: Reach) -> Result<(), Problem> {
        if let Some(kind) =
            rafay::Kind::of_document(&value).filter(|_| self.destination == Destination::Management)
        {
            return self.rafay_document(kind, &value, &origin);
        }
        let (api_version, kind) =
            (value["apiVersion"].as_str().unwrap_or_default(), value["kind"].as_str().unwrap_or_default());
        let is_sveltos = concerns_sveltos(api_version) || matches!(kind, "ClusterProfile" | "SveltosCluster");
        let referable = matches!(kind, "ConfigMap" | "Secret");
        let must_be_right =
            is_sveltos || (reach == Reach::Named && (referable || self.destination == Destination::Managed));
        let is_object = !api_version.is_empty()
            && !kind.is_empty()
            && !api_version.starts_with("kustomize.config.k8s.io");
        let is_other = !is_object && !is_sveltos && reach == Reach::Found;
        if (is_sveltos && DERIVED.contains(&kind))
            || (is_other && !(referable && value["metadata"].is_object()))
        {
            return Ok(());
        }
        let referable = referable.then(|| format!("{kind} {}", value["metadata"]));
        if kind.ends_with("Profile") {
            self.omissions.refer(&value["spec"]);
        }
        if let Some(metadata) = value.get_mut("metadata").and_then(|metadata| metadata.as_object_mut()) {
            metadata.retain(|field, _| !BOOKKEEPING.contains(&field.as_str()));
        }
        let manifest = Manifest::new(value, origin, Hidden::default());
        match manifest.clone().and_then(|manifest| self.checked(manifest)) {
            Ok(manifest) => self.add(manifest),
            Err(problem) if must_be_right => match &mut self.refused {
                Some(refused) => refused.push(Refused { problem, manifest: manifest.ok() }),
                None => return Err(problem),
            },
            Err(problem) if referable.is_some() || reach == Reach::Named => {
                self.omissions.leave_out(&problem, &referable.unwrap_or_default());
                self.skip(problem);
            }
            Err(_) => {}
        }
        Ok(())
    }

    fn rafay_document(
        &mut self,
        kind: rafay::Kind,
        value: &serde_json::Value,
        origin: &Origin,
    ) -> Result<(), Problem> {
        let read = rafay::read(kind, (value, origin), self.files, self.warnings);
        match (
            read.and_then(|read| read.map(|manifest| self.checked(manifest)).transpose()),
            &mut self.refused,
        ) {
            (Ok(manifest), _) => manifest.into_iter().for_each(|manifest| self.add(manifest)),
            (Err(problem), Some(refused)) => refused.push(Refused { problem, manifest: None }),
            (Err(problem), None) => return Err(problem),
        }
        Ok(())
    }

    fn checked(&mut self, manifest: Arc<Manifest>) -> Result<Arc<Manifest>, Problem> {
        if self.destination == Destination::Management && !is_summary(manifest.key()) {
            self.warnings.extend(validate(&manifest, self.settings.version)?);
        }
        Ok(manifest)
    }

    fn add(&mut self, manifest: Arc<Manifest>) {
        let key = manifest.key();
        let earlier = self.defined.insert(key.clone(), manifest.origin().clone());
        let matters = key.is_secret()
            || rafay::Kind::of(key).is_some()
            || key.kind == "ConfigMap"
            || concerns_sveltos(manifest.api_version());
        if let Some(earlier) = earlier {
            self.omissions.shadowed.extend(self.objects.extract_if(.., |other| other.key() == key));
            if matters {
                let problem = Problem::at(
                    manifest.origin(),
                    format!("{key} is also defined at {earlier}; this one is used"),
                );
                self.warnings.push(problem.help("remove one of the two"));
            }
        }
        self.objects.push(manifest);
    }

    fn skip(&mut self, problem: Problem) {
        self.warnings.push(Problem { cause: format!("{}; it is left out", problem.cause), ..problem });
    }
}

pub(crate) fn is_summary(key: &ObjectKey) -> bool {
    key.kind == "ClusterSummary" && key.group == kinds::CONFIG_GROUP
}

/// Whether the text names an API of Sveltos, or that of the clusters it manages.
fn concerns_sveltos(text: &str) -> bool {
    let mentions = |api: &str| text.match_indices(api).any(|(at, _)| !text[..at].ends_with('.'));
    [kinds::CONFIG_GROUP, kinds::LIB_GROUP, kinds::CAPI_GROUP]
        .iter()
        .any(|group| mentions(&format!("{group}/v")))
        || text.starts_with("projectsveltos.io/v")
}
