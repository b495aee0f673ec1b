//! What Sveltos decides, as a state machine: no I/O, no clock, no randomness of its own.
//!
//! [`Engine`] is the way in. This crate is internal to fleet-twin: nothing here is a stable interface.

mod claims;
mod controllers;
mod delivery;
mod drift;
mod engine;
mod export;
mod failure;
mod import;
mod management;
mod news;
mod pass;
mod profile;
mod rbac;
mod render;
mod restart;
mod server_fields;
mod set;
mod state;
mod store;
mod summary;
mod throttle;
mod timers;
mod workers;

pub use engine::Engine;
pub use render::preview;
pub use state::Counters;
