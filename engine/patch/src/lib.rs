//! A Sveltos profile's `patches`, applied to objects with the result that Sveltos gives.
//!
//! Mirrors `lib/patcher/patcher.go` of libsveltos v1.14 and kustomize 5.8 beneath it, surprises
//! included. The known differences:
//!
//! - A malformed patch or target is always an error. For [`Mode::Resources`], Sveltos only notices
//!   once an object gets that far.
//! - An item without its merge key is an error. Kustomize silently loses other items of the list.
//! - Values do not remember their spelling. In a strategic merge patch, an unquoted date stays as
//!   written, and a label or annotation left blank counts as `null`. A chart's needless quotes do
//!   not turn a number patched over them into a string.
//! - Nothing checks that the result is valid for its kind. Kustomize refuses a few such objects, for
//!   example a Pod whose containers are not maps.
//! - Copying and nesting are bounded, by the limits in `operation.rs`.
//!
//! Internal to fleet-twin: nothing here is a stable interface.

mod apply;
mod error;
mod merge;
mod object;
mod operation;
mod patch;
mod pointer;
mod schema;
mod selector;
mod strategic;
mod target;

pub use apply::{Mode, apply};
pub use error::Error;
pub use patch::Patch;
pub use pointer::remove_paths;
pub use selector::{Requirement, SelectorError, Test};
pub use target::Target;
