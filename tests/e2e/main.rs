//! The `fleet-twin` program, run as users run it.
#![expect(clippy::unwrap_used, reason = "test helpers fail by panicking")]

mod bad_input;
mod bench;
mod blueprints;
mod command_line;
mod compare;
mod controllers;
mod debugging;
mod explore;
mod facts;
mod fixtures;
mod fuzz;
mod growth;
mod invariants;
mod library;
mod lint;
mod loading;
mod manual;
mod output_files;
mod plan;
mod probes;
mod program;
mod promotions;
mod questions;
mod races;
mod recordings;
mod reports;
mod secrets;
mod seeds;
mod settling;
mod surprises;
mod sync;
mod tenants;
mod unknowns;
mod verdicts;
mod why;
