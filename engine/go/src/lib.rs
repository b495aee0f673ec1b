//! The behaviour of the Go packages that Sveltos and Helm are built on, one module for each package.
//!
//! Nothing here counts its work: that is for the caller's budget.
//! Internal to fleet-twin: nothing here is a stable interface.

pub mod encoding;
pub mod format;
pub mod json;
pub mod number;
pub mod regexp;
pub mod semver;
pub mod strings;
pub mod unicode;
