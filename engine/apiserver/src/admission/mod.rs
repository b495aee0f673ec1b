//! What an API server refuses: the mistakes that manifests commonly hold, not the whole schema.

mod fields;
mod immutable;

use std::sync::Arc;

use fleet_twin_model::api::{Manifest, Resource, kinds};
use fleet_twin_model::{Diagnostic, DiagnosticKind, SveltosVersion};

use self::fields::{Defect, InvalidField};

/// Why admission refused a write, in the API server's words.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct AdmissionError {
    message: String,
    defect: Defect,
    is_recreatable: bool,
}

impl AdmissionError {
    /// Whether deleting the object and creating it again might get past the refusal.
    pub(crate) fn is_recreatable(&self) -> bool {
        self.is_recreatable
    }
}

/// The checks that need only the manifest. They run once, however many clusters get it.
struct Validation {
    /// Whether Kubernetes serves the kind. This is `None` for a group that a CRD would add.
    is_served: Option<bool>,
    invalid_field: Option<InvalidField>,
}

impl Validation {
    fn of(manifest: &Manifest) -> Self {
        let key = manifest.key();
        Self {
            is_served: kinds::is_built_in(&key.group, &key.kind),
            invalid_field: fields::check(manifest).err(),
        }
    }
}

/// Checks that the management cluster would take the object, and returns the warnings about it.
pub fn validate(
    manifest: &Arc<Manifest>,
    version: SveltosVersion,
) -> Result<Vec<Diagnostic>, Diagnostic> {
    let mut warnings = Vec::new();
    Resource::parse(manifest, version, &mut warnings)?;
    let Err(error) = admit(manifest, None) else {
        return Ok(warnings);
    };
    let problem = Diagnostic::at(manifest.origin(), error.message)
        .help("an API server refuses this object; correct it");
    Err(match error.defect {
        Defect::NotAString => problem.help("put the value in quotes"),
        Defect::Missing => problem.about(DiagnosticKind::RequiredField),
        Defect::Other => problem,
    })
}

/// Checks the creation of `new`, or the update from `old` to it.
pub(crate) fn admit(new: &Manifest, old: Option<&Manifest>) -> Result<(), AdmissionError> {
    let key = new.key();
    let validation = new.validation(Validation::of);
    if validation.is_served == Some(false) {
        let kind = &key.kind;
        let version = new.api_version();
        return Err(AdmissionError {
            message: format!("no matches for kind \"{kind}\" in version \"{version}\""),
            defect: Defect::Other,
            is_recreatable: false,
        });
    }
    let result = match (&validation.invalid_field, old) {
        (Some(field), _) => Err(field.clone()),
        (None, None) => Ok(()),
        (None, Some(old)) if validation.is_served.is_some() => immutable::check_built_in(old, new),
        (None, Some(old)) => immutable::check_custom(old, new),
    };
    result.map_err(|field| AdmissionError {
        message: format!(
            "{} \"{}\" is invalid: {}",
            key.kind, key.name, field.message
        ),
        defect: field.defect,
        is_recreatable: old.is_some(),
    })
}
