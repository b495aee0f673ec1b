//! Everything that drives the engine: loading, scenarios, simulated clusters, checks and reports.
//!
//! This crate is internal to fleet-twin: nothing here is a stable interface.

mod account;
pub mod backend;
pub mod bench;
pub mod compare;
mod cores;
pub mod explore;
mod files;
mod frugal;
mod inspect;
mod judge;
pub mod lint;
mod load;
mod object_store;
pub mod observed;
mod output_files;
pub mod plan;
pub mod playback;
mod rafay;
pub mod rehearsal;
mod report;
mod run;
mod scenario;
mod sim;
mod spec;
mod stage;
mod state_file;
mod surprises;
mod trace;
#[allow(missing_docs, reason = "fields named as in the events that they fold")]
mod view;
pub mod why;
mod words;

#[cfg(test)]
mod properties;

pub use files::{Disk, Embedded, Files};
pub use inspect::{Filter, Listing, Query, Settled, Table};
pub use judge::Verdict;
pub use load::SNAPSHOT_VERSION;
pub use output_files::{OutputFile, OutputKind};
pub use report::{Format, Report, render_reports};
pub use run::{Run, Seeds};
pub use scenario::{ChartAccess, Overrides, Pull, Scenario, find_scenarios};
pub use words::{label_list, printable, shell_word};
