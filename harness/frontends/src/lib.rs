//! Front ends: products that make clusters and Sveltos profiles out of documents of their own.
//!
//! The loader, the run loop and the commands know only [`FrontEnd`]. To add one, implement that trait
//! and list it in `FRONT_ENDS`.

mod controller;
mod rafay;

use std::sync::Arc;

use fleet_twin_files::Files;
use fleet_twin_model::Diagnostic;
use fleet_twin_model::api::{Manifest, ObjectKey};
use fleet_twin_yaml::Origin;
use serde_json::Value;

use self::controller::Controller;
pub use self::controller::{Context, Controllers, DaemonSet, FleetReader, Write};

const FRONT_ENDS: [&dyn FrontEnd; 1] = [&rafay::Rafay];

/// The kinds that a product reads, the files that they refer to, and the writes that follow from them.
pub trait FrontEnd {
    /// Whether a document in a user's file is one of this front end's.
    fn recognizes(&self, document: &Value) -> bool;

    /// Whether text that cannot be parsed seems to hold one of its documents. Such text fails the load.
    fn is_mentioned_in(&self, text: &str) -> bool;

    /// Turns a document that it recognizes into the object that the management cluster stores, with the
    /// content of the files that the document refers to. There is no object if the document defines nothing.
    fn read(
        &self,
        document: &Value,
        origin: &Origin,
        files: &dyn Files,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Option<Arc<Manifest>>, Diagnostic>;

    /// Whether a stored object is of one of its kinds.
    fn owns(&self, key: &ObjectKey) -> bool;

    /// Whether its controller makes a managed cluster of this object.
    fn makes_cluster(&self, key: &ObjectKey) -> bool;

    /// A controller for one run.
    fn controller(&self) -> Box<dyn Controller>;

    /// The columns that `get` prints for one of its objects, if it has any of its own.
    fn columns(&self, object: &Value) -> Option<Vec<(&'static str, String)>>;

    /// Whether `profile` is on `cluster` because of the object with this key. `tree` draws these links.
    fn generates(&self, key: &ObjectKey, profile: &str, cluster: &str, stored: Lookup<'_>) -> bool;
}

/// Finds an object of the management cluster by its kind, namespace and name.
pub(crate) type Lookup<'a> = &'a dyn Fn(&str, &str, &str) -> Option<Arc<Manifest>>;

/// The front end that reads a document of a user's file.
pub fn for_document(document: &Value) -> Option<&'static dyn FrontEnd> {
    FRONT_ENDS
        .into_iter()
        .find(|front_end| front_end.recognizes(document))
}

/// The front end that owns a stored object.
pub fn for_object(key: &ObjectKey) -> Option<&'static dyn FrontEnd> {
    FRONT_ENDS.into_iter().find(|front_end| front_end.owns(key))
}

/// Whether text that cannot be parsed seems to hold a document of any front end.
pub fn is_any_mentioned_in(text: &str) -> bool {
    FRONT_ENDS
        .iter()
        .any(|front_end| front_end.is_mentioned_in(text))
}
