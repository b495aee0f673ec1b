//! Real clusters, and a live Sveltos.
//!
//! This crate is internal to fleet-twin: nothing here is a stable interface.

pub mod backend;
pub mod cluster;
mod interrupt;
mod records;
pub mod sveltos;
