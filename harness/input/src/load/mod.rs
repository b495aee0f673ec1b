//! Loads Kubernetes objects out of files, folders and text.
//!
//! A Git folder holds many files that are not meant for Sveltos, and none of those may stop a load. Files that
//! are meant for Sveltos, and files that the user named, must be valid.

mod folder;
mod importance;
mod joined;
mod objects;
mod omissions;
mod snapshot;
mod truncation;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fleet_twin_apiserver::validate;
use fleet_twin_files::Files;
use fleet_twin_frontends::{self as frontends, FrontEnd};
use fleet_twin_model::api::keys::UNREAD_METADATA;
use fleet_twin_model::api::{Hidden, Manifest, ObjectKey, is_summary, kinds};
use fleet_twin_model::{Diagnostic, DiagnosticKind, Settings};
use fleet_twin_yaml::{Document, Origin, Source};

pub use self::folder::AS_BUILT;
use self::importance::{Importance, concerns_sveltos};
pub use self::objects::{is_flux_kustomization, makes_cluster};
pub use self::omissions::{Omissions, left_out, no_objects, why_left_out};
pub use self::snapshot::SNAPSHOT_VERSION;

/// The kind of cluster that the objects are meant for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Destination {
    Management,
    Managed,
}

/// Whether the user named a file, or it was found in a folder that the user named.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Discovery {
    Named,
    Found,
}

/// An object that cannot be loaded, and that the load cannot do without.
pub struct Refused {
    pub problem: Diagnostic,
    /// The object, or `None` if it does not even have a kind and a name.
    pub manifest: Option<Arc<Manifest>>,
}

pub struct Loader<'a> {
    files: &'a dyn Files,
    settings: Settings,
    destination: Destination,
    warnings: &'a mut Vec<Diagnostic>,
    omissions: &'a mut Omissions,
    defined: BTreeMap<Arc<ObjectKey>, Origin>,
    visited: BTreeSet<PathBuf>,
    objects: Vec<Arc<Manifest>>,
    refused: Option<&'a mut Vec<Refused>>,
}

impl<'a> Loader<'a> {
    pub fn new(
        files: &'a dyn Files,
        settings: Settings,
        destination: Destination,
        warnings: &'a mut Vec<Diagnostic>,
        omissions: &'a mut Omissions,
    ) -> Self {
        Self {
            files,
            settings,
            destination,
            warnings,
            omissions,
            defined: BTreeMap::new(),
            visited: BTreeSet::new(),
            objects: Vec::new(),
            refused: None,
        }
    }

    /// Goes on after an object that is refused, and adds it to `refused`.
    pub fn tolerating(self, refused: &'a mut Vec<Refused>) -> Self {
        Self {
            refused: Some(refused),
            ..self
        }
    }

    /// The objects, in the order in which they were found.
    pub fn finish(self) -> Result<Vec<Arc<Manifest>>, Diagnostic> {
        self.omissions.check()?;
        let flux = self
            .objects
            .iter()
            .find(|object| is_flux_kustomization(object.key()));
        if let Some(flux) = flux
            && !self
                .objects
                .iter()
                .any(|object| object.key().group == kinds::CONFIG_GROUP)
        {
            let problem = Diagnostic::at(
                flux.origin(),
                "there is no profile, and Flux Kustomizations are not followed",
            )
            .about(DiagnosticKind::FluxNotFollowed);
            self.warnings
                .push(problem.help("load the folder that its spec.path names"));
        }
        Ok(self.objects)
    }

    /// Reads a file or a folder.
    pub fn path(&mut self, path: &Path) -> Result<(), Diagnostic> {
        match self.files.entries(path) {
            Some(entries) => self.load_folder(path, &entries?, Discovery::Named),
            None => self.load_named_file(&self.files.source(path)?),
        }
    }

    fn load_named_file(&mut self, source: &Arc<Source>) -> Result<(), Diagnostic> {
        if source.text().trim().is_empty() {
            let problem = Diagnostic::at(&Origin::document(source, 1), "the file is empty")
                .help("check what wrote it; a command that fails leaves an empty file behind");
            self.omissions
                .empty_file
                .get_or_insert_with(|| problem.clone());
            self.warn_left_out(problem);
        }
        self.text(source)
    }

    pub fn text(&mut self, source: &Arc<Source>) -> Result<(), Diagnostic> {
        self.load_source(source, Discovery::Named)
    }

    fn load_source(
        &mut self,
        source: &Arc<Source>,
        discovery: Discovery,
    ) -> Result<(), Diagnostic> {
        let documents = match joined::read(source) {
            Ok(documents) => documents,
            Err(problem) if discovery == Discovery::Named => return Err(problem),
            Err(problem) if may_hold_objects(source.text()) => {
                return self.skip_unless_for_sveltos(problem, source.text());
            }
            Err(_) => return Ok(()),
        };
        for document in &documents {
            snapshot::check_version(document)?;
        }
        truncation::check(source, &documents)?;
        for document in documents {
            // The items of a list of Sveltos's objects matter even if they do not say what they are.
            let is_sveltos_kind = document.value["apiVersion"]
                .as_str()
                .is_some_and(concerns_sveltos);
            let discovery = if is_sveltos_kind {
                Discovery::Named
            } else {
                discovery
            };
            for item in Manifest::split(document) {
                self.load_document(item, discovery)?;
            }
        }
        Ok(())
    }

    /// Leaves out text that cannot be loaded, unless it is for Sveltos.
    fn skip_unless_for_sveltos(
        &mut self,
        problem: Diagnostic,
        text: &str,
    ) -> Result<(), Diagnostic> {
        if concerns_sveltos(text)
            || text.contains("kind: ClusterProfile")
            || frontends::is_any_mentioned_in(text)
        {
            return Err(problem);
        }
        self.omissions.leave_out(&problem, text);
        self.warn_left_out(problem);
        Ok(())
    }

    fn load_document(
        &mut self,
        Document { mut value, origin }: Document,
        discovery: Discovery,
    ) -> Result<(), Diagnostic> {
        if self.destination == Destination::Management
            && let Some(front_end) = frontends::for_document(&value)
        {
            return self.load_front_end_document(front_end, &value, &origin);
        }
        let importance = Importance::of(&value, discovery, self.destination);
        let identity = match importance {
            Importance::Irrelevant => return Ok(()),
            Importance::Referable => format!("{} {}", value["kind"], value["metadata"]),
            _ => String::new(),
        };
        if value["kind"]
            .as_str()
            .is_some_and(|kind| kind.ends_with("Profile"))
        {
            self.omissions.record_references(&value["spec"]);
        }
        if let Some(metadata) = value
            .get_mut("metadata")
            .and_then(|metadata| metadata.as_object_mut())
        {
            metadata.retain(|field, _| !UNREAD_METADATA.contains(&field.as_str()));
        }
        let manifest = Manifest::new(value, origin, Hidden::default());
        let validated = manifest
            .clone()
            .and_then(|manifest| self.validate_object(manifest));
        match (validated, importance) {
            (Ok(manifest), _) => self.add(manifest),
            (Err(problem), Importance::Essential) => self.refuse(Refused {
                problem,
                manifest: manifest.ok(),
            })?,
            (Err(problem), Importance::Referable | Importance::Named) => {
                self.omissions.leave_out(&problem, &identity);
                self.warn_left_out(problem);
            }
            (Err(_), Importance::Incidental | Importance::Irrelevant) => {}
        }
        Ok(())
    }

    fn load_front_end_document(
        &mut self,
        front_end: &dyn FrontEnd,
        value: &serde_json::Value,
        origin: &Origin,
    ) -> Result<(), Diagnostic> {
        let read = front_end.read(value, origin, self.files, self.warnings);
        match read.and_then(|read| {
            read.map(|manifest| self.validate_object(manifest))
                .transpose()
        }) {
            Ok(Some(manifest)) => self.add(manifest),
            Ok(None) => {}
            Err(problem) => self.refuse(Refused {
                problem,
                manifest: None,
            })?,
        }
        Ok(())
    }

    fn refuse(&mut self, refused: Refused) -> Result<(), Diagnostic> {
        match &mut self.refused {
            Some(all) => all.push(refused),
            None => return Err(refused.problem),
        }
        Ok(())
    }

    fn validate_object(&mut self, manifest: Arc<Manifest>) -> Result<Arc<Manifest>, Diagnostic> {
        if self.destination == Destination::Management && !is_summary(manifest.key()) {
            self.warnings
                .extend(validate(&manifest, self.settings.version)?);
        }
        Ok(manifest)
    }

    /// Adds an object. It replaces an earlier definition of the same object.
    fn add(&mut self, manifest: Arc<Manifest>) {
        let key = manifest.key();
        let earlier = self.defined.insert(key.clone(), manifest.origin().clone());
        let matters = key.is_secret()
            || frontends::for_object(key).is_some()
            || key.kind == "ConfigMap"
            || concerns_sveltos(manifest.api_version());
        if let Some(earlier) = earlier {
            self.omissions
                .shadowed
                .extend(self.objects.extract_if(.., |other| other.key() == key));
            if matters {
                let problem = Diagnostic::at(
                    manifest.origin(),
                    format!("{key} is also defined at {earlier}; this one is used"),
                )
                .about(DiagnosticKind::Duplicate);
                self.warnings.push(problem.help("remove one of the two"));
            }
        }
        self.objects.push(manifest);
    }

    fn warn_left_out(&mut self, problem: Diagnostic) {
        self.warnings.push(left_out(problem));
    }
}

/// Whether text that cannot be parsed seems to have been meant as manifests.
fn may_hold_objects(text: &str) -> bool {
    text.contains("apiVersion") || concerns_sveltos(text) || frontends::is_any_mentioned_in(text)
}
