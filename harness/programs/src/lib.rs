//! Runs the `helm` and `kustomize` programs.
//!
//! [`process`], [`HelmVersion`] and [`Pull`] serve real clusters too. The rest renders for a simulated run. There,
//! programs are found on `PATH` and work on private copies, without the user's kubeconfig or Helm configuration, and
//! only [`Chart::Repository`] uses the network.
//!
//! | Limit | Value |
//! | --- | --- |
//! | One run of a program | 120 s |
//! | Its output | 64 MiB |
//! | A folder or an unpacked archive | 128 MiB and 50,000 entries |
//! | A packed Kustomize archive | 20 MiB, as in Sveltos |
//!
//! Passing a limit gives [`Error::Unavailable`]. Internal to fleet-twin: nothing here is a stable interface.

mod cache;
mod digest;
mod error;
mod helm;
mod kustomize;
pub mod process;
mod sandbox;
mod tree;

pub use cache::CACHE_TAG;
pub use error::Error;
pub use helm::{
    Chart, Helm, HelmMajor, HelmVersion, Hook, Pull, PullOptions, Release, Rendered, SideEffects,
    UrlError, VersionError, json_as_yaml,
};
pub use kustomize::{LocalKustomization, kustomize, kustomize_archive};
pub use tree::gunzip;
