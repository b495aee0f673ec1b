//! Broken files that a load left out, and the proof that no profile needed them.
//!
//! A run without the edit under test would pass every check. So a broken ConfigMap or Secret is
//! forgiven only while no profile refers to its name.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use fleet_twin_files::name_of;
use fleet_twin_model::Diagnostic;
use fleet_twin_model::api::Manifest;
use fleet_twin_model::references::{self, ReferenceForm};
use serde_json::Value;

/// How the warning about something that is left out ends.
const LEFT_OUT: &str = "; it is left out";

/// Turns a problem into the warning that the file or the object which has it is left out.
pub fn left_out(problem: Diagnostic) -> Diagnostic {
    Diagnostic {
        cause: problem.cause + LEFT_OUT,
        ..problem
    }
}

/// The problem behind a warning of [`left_out`], or `None` for any other warning.
pub fn why_left_out(warning: &Diagnostic) -> Option<Diagnostic> {
    warning
        .cause
        .strip_suffix(LEFT_OUT)
        .map(|cause| Diagnostic {
            cause: cause.into(),
            ..warning.clone()
        })
}

/// The error for a load that found no object. It is the first reason for leaving something out, if there is
/// one.
pub fn no_objects(paths: &[PathBuf], warnings: &[Diagnostic]) -> Diagnostic {
    let names = paths
        .iter()
        .map(|path| name_of(path))
        .collect::<Vec<_>>()
        .join(", ");
    let nothing = || {
        Diagnostic::new(format!("there is no Kubernetes object in {names}")).help("check the path")
    };
    warnings
        .iter()
        .find_map(why_left_out)
        .unwrap_or_else(nothing)
}

#[derive(Debug, Default)]
pub struct Omissions {
    /// The problem of each text that was left out, and the words in that text.
    broken: Vec<(Diagnostic, BTreeSet<String>)>,
    /// The names that profiles refer to, as written.
    referenced: BTreeSet<String>,
    /// The first file that was named and is empty.
    pub(crate) empty_file: Option<Diagnostic>,
    /// The Helm charts that hold Sveltos objects.
    pub charts: Vec<Diagnostic>,
    /// The definitions that a later one of the same object replaced.
    pub shadowed: Vec<Arc<Manifest>>,
}

impl Omissions {
    /// Records that `text` was left out.
    pub(crate) fn leave_out(&mut self, problem: &Diagnostic, text: &str) {
        let markers = [
            "ConfigMap",
            "Secret",
            "configMapGenerator",
            "secretGenerator",
        ];
        if markers.iter().any(|marker| text.contains(marker)) {
            let words = text.split(|c: char| !c.is_alphanumeric() && !"-.".contains(c));
            self.broken
                .push((problem.clone(), words.map(str::to_owned).collect()));
        }
    }

    /// Records the ConfigMaps and Secrets that a profile's spec names. The spec need not be valid.
    pub(crate) fn record_references(&mut self, spec: &Value) {
        for reference in references::find_all(spec) {
            if reference.form == ReferenceForm::Object
                && matches!(&*reference.kind, "ConfigMap" | "Secret")
            {
                self.referenced.insert(reference.name.to_string());
            }
        }
    }

    /// Fails if a text that was left out may define an object that a profile refers to.
    pub fn check(&self) -> Result<(), Diagnostic> {
        for (problem, words) in &self.broken {
            if let Some(name) = self
                .referenced
                .iter()
                .find(|name| may_be_among(name, words))
            {
                let cause = format!(
                    "{}; a profile refers to {name}, which it may define",
                    problem.cause
                );
                return Err(Diagnostic {
                    cause,
                    ..problem.clone()
                });
            }
        }
        Ok(())
    }
}

/// A templated name stands for every name with its literal start and end.
fn may_be_among(name: &str, words: &BTreeSet<String>) -> bool {
    match name.split_once("{{").zip(name.rsplit_once("}}")) {
        Some(((start, _), (_, end))) => words
            .iter()
            .any(|word| word.starts_with(start) && word.ends_with(end)),
        None => words.contains(name),
    }
}
