//! Reaching a real cluster, and watching it.
//!
//! A [`Target`] names a cluster, and a [`Cluster`] makes calls to it. Every call has a deadline, and no error
//! holds a credential.

mod client;
mod confirm;
mod discovery;
mod error;
mod follow;
mod kubeconfig;
mod pod_status;
mod self_signed;
mod target;
mod together;
mod workloads;
mod write;

pub use client::{Cluster, Scope};
pub(crate) use confirm::confirm;
pub use discovery::Kind;
pub use error::Error;
pub(crate) use follow::{Presence, is_terminating};
pub use follow::{WatchUpdate, metadata};
pub use pod_status::pod_status;
pub use target::Target;
pub use workloads::Observed;
pub use write::ApplyOptions;
