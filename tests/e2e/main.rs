//! The `fleet-twin` program, run as users run it.
#![expect(clippy::unwrap_used, reason = "test helpers fail by panicking")]

mod bad_input;
mod facts;
mod growth;
mod invariants;
mod library;
mod loading;
mod program;
mod questions;
mod races;
mod recordings;
mod reports;
mod secrets;
mod unknowns;
