//! Playing a scenario on a backend.

pub mod cores;
pub mod observed;
pub mod rehearsal;
mod run;
mod state_file;

#[cfg(test)]
mod properties;

pub use run::{Run, Seeds};
