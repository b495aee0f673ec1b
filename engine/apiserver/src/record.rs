//! What the API server keeps for each object.

use fleet_twin_model::Time;
use fleet_twin_model::api::LiveObject;

/// An object, with whatever its cluster keeps beside it.
///
/// A simulated cluster keeps the bare [`LiveObject`], so that the clusters of a fleet can share it. The
/// management cluster keeps a [`Stored`].
pub trait Record {
    fn object(&self) -> &LiveObject;
}

impl Record for LiveObject {
    fn object(&self) -> &LiveObject {
        self
    }
}

/// An object with its timestamps, and with the typed form in which controllers read it.
#[derive(Debug, Clone)]
pub struct Stored<T> {
    pub object: LiveObject,
    pub resource: T,
    /// `metadata.creationTimestamp`.
    pub created: Time,
    /// `metadata.deletionTimestamp`, which is set while a finalizer holds the object.
    pub deleted: Option<Time>,
}

impl<T> Record for Stored<T> {
    fn object(&self) -> &LiveObject {
        &self.object
    }
}
