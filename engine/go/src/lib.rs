//! Behaviour of Go's standard library that shows in both templates and scripts, one module for each package.
//!
//! Nothing here counts its work: that is for the caller's budget.
//! Internal to fleet-twin: nothing here is a stable interface.

pub mod encoding;
pub mod format;
pub mod json;
pub mod number;
pub mod regexp;
pub mod strings;
pub mod unicode;
