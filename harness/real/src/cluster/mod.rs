//! Reaching a real cluster, and watching it.
//!
//! A [`Target`] names a cluster, and a [`Cluster`] makes calls to it. Every call has a deadline, and no error
//! holds a credential.

mod bindings;
mod client;
mod confirm;
mod discovery;
mod error;
mod kubeconfig;
mod merged_watch;
mod object;
mod pod_status;
mod self_signed;
mod target;
mod watch;
mod workloads;
mod write;

pub use bindings::Bindings;
pub(crate) use bindings::names_cluster;
pub(crate) use client::unless_not_found;
pub use client::{Cluster, Scope};
pub(crate) use confirm::confirm;
pub use discovery::Kind;
pub use error::Error;
pub use object::metadata;
pub(crate) use object::{api_group, has_condition, is_terminating, object_key, object_path};
pub use pod_status::pod_status;
pub use target::Target;
pub(crate) use watch::Presence;
pub use watch::WatchUpdate;
pub use workloads::WorkloadUpdate;
pub use write::ApplyOptions;
