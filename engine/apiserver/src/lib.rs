//! One cluster's API server: its objects, and the rules by which they are admitted, applied and deleted.
//!
//! The management cluster and every simulated cluster each have an [`ApiServer`]. It does no I/O and
//! emits no events. It returns what changed, and its caller tells the timeline and the watchers.
//!
//! A write has two steps:
//!
//! 1. A `prepare_*` method merges the request into the live object and runs admission. It stores
//!    nothing, and returns a [`Write`].
//! 2. `commit` stores the [`Write`].
//!
//! In between, the caller may check the object further, or create its namespace.

mod admission;
mod apply;
mod deletion;
mod error;
mod merge;
mod object_store;
mod pool;
mod record;
mod server;
#[cfg(test)]
mod tests;
mod write;

pub use admission::{AdmissionError, validate};
pub use apply::Applied;
pub use deletion::Deletion;
pub use error::ApiError;
pub use object_store::ObjectStore;
pub use pool::Pool;
pub use record::{Record, Stored};
pub use server::{ApiServer, Namespaces};
pub use write::Write;
