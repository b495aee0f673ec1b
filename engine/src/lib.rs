//! What Sveltos decides, as a state machine: no I/O, no clock, no randomness of its own.
//!
//! [`Engine`] is the way in. This crate is internal to fleet-twin: nothing here is a stable interface.
//!
//! Each layer gets the layers below it as arguments, and changes them only through their methods:
//!
//! ```text
//! engine        owns the components, and routes timers, watch events and job results to them
//! controllers   events, classifiers, health checks, probes, access, promotions and reloaders
//! addon         the add-on controller: profiles, sets, summaries, release claims, workers and drift
//! render, scripts, flapping
//! management    the management cluster's objects, its watch and the informer cache
//! runtime       settings, clock and timers, the cluster table, and the outputs
//! ```

mod addon;
mod controllers;
mod engine;
mod failure;
mod flapping;
mod management;
mod memo;
mod rbac;
mod render;
mod runaways;
mod runtime;
mod scripts;
mod server_fields;
mod table;

pub use engine::Engine;
pub use render::preview;
pub use runtime::Counters;
