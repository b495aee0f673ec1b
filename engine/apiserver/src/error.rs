//! Why the API server refuses a request.

use std::sync::Arc;

use fleet_twin_model::Name;
use fleet_twin_model::api::ObjectKey;

use crate::AdmissionError;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ApiError {
    #[error(transparent)]
    Invalid(#[from] AdmissionError),
    #[error("namespaces \"{0}\" not found")]
    NamespaceNotFound(Name),
    /// The object to edit does not exist.
    #[error("{0} cannot be edited")]
    NotFound(Arc<ObjectKey>),
}

impl ApiError {
    /// Whether deleting the object and creating it again might succeed, as after a change to an
    /// immutable field.
    pub fn is_recreatable(&self) -> bool {
        match self {
            Self::Invalid(error) => error.is_recreatable(),
            Self::NamespaceNotFound(_) | Self::NotFound(_) => false,
        }
    }
}
