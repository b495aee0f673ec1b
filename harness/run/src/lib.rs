//! Plays a scenario.
//!
//! A [`Run`] is the one interpreter of a scenario's steps. It owns the timeline, and so the trace and the report.
//! It drives a [`Sveltos`]: the [`Twin`], which is the engine with a backend, or a [`live::LiveSveltos`].

mod error;
pub mod forecast;
mod interpreter;
pub mod live;
pub mod parallel;
mod seeds;
mod state_file;
mod sveltos;
mod twin;

#[cfg(test)]
mod properties;

pub use error::RunError;
pub use interpreter::Run;
pub use seeds::Seeds;
pub use sveltos::Sveltos;
pub use twin::Twin;
