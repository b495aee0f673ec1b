//! What Sveltos decides, as a state machine: no I/O, no clock, no randomness of its own.
//!
//! [`Engine`] is the way in. This crate is internal to fleet-twin: nothing here is a stable interface.

pub mod api;
mod claims;
mod controllers;
mod delivery;
mod drift;
mod engine;
pub mod event;
mod export;
mod failure;
mod import;
pub mod job;
mod management;
mod name;
mod news;
mod pass;
pub mod pod;
pub mod prefetch;
mod problem;
mod profile;
mod random;
mod rbac;
mod render;
mod restart;
pub mod sentence;
mod server_fields;
mod set;
mod settings;
mod stall;
mod state;
mod store;
mod summary;
mod throttle;
mod time;
mod timers;
mod unknown;
mod workers;

pub use controllers::ASSUMED_VERSION;
pub use engine::Engine;
pub use job::Patches;
pub use name::{Digest, Name, deserialize_parsed};
pub use problem::{Concern, Problem};
pub use random::{Dice, Purpose, Seed};
pub use render::preview;
pub use settings::{Settings, Strategy, SveltosVersion, World};
pub use state::Counters;
pub use time::{Span, Time};
