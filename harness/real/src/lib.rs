//! Real clusters, and a live Sveltos.
//!
//! | Module | Job |
//! |---|---|
//! | [`cluster`] | Calls to one API server, and watches that survive disconnects |
//! | `watch_cache` | Turns the watches of one cluster into changes of the timeline |
//! | [`backend`] | Runs the engine's jobs on real clusters |
//! | [`sveltos`] | Exports, watches or plays a scenario to a real Sveltos |
//!
//! This crate is internal to fleet-twin: nothing here is a stable interface.

pub mod backend;
pub mod cluster;
mod helm_records;
mod interrupt;
pub mod sveltos;
mod watch_cache;
