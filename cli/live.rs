//! `fleet-twin snapshot`, `watch` and `compare`, and `run --backend sveltos`.

use std::path::PathBuf;

use clap::{Subcommand, ValueEnum};
use fleet_twin_compare::Comparison;
use fleet_twin_model::Diagnostic;
use fleet_twin_timeline::judge::Verdict;

use crate::library::open_trace;
use crate::output;

pub mod sveltos;

#[derive(Subcommand)]
pub enum Live {
    /// Export a live management cluster to a file that the other commands load
    Snapshot(sveltos::SnapshotArguments),
    /// Watch a live management cluster in the terminal
    Watch(sveltos::WatchArguments),
    /// List where two saved runs differ, timing and the order of independent work aside
    Compare {
        /// A file that `run --trace` wrote
        #[arg(value_name = "TRACE")]
        first: PathBuf,
        /// Another, of the same scenario
        #[arg(value_name = "TRACE")]
        second: PathBuf,
        /// How to print the differences
        #[arg(long, value_enum, default_value_t = Format::Text)]
        format: Format,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

pub fn run(command: Live) -> Result<Verdict, Diagnostic> {
    match command {
        Live::Snapshot(arguments) => sveltos::to_verdict(sveltos::snapshot(arguments)),
        Live::Watch(arguments) => sveltos::to_verdict(sveltos::watch(&arguments)),
        Live::Compare {
            first,
            second,
            format,
        } => {
            let comparison = Comparison::new([open_trace(&first)?, open_trace(&second)?])?;
            output::warn(comparison.warnings());
            output::print(&match format {
                Format::Text => comparison.text(),
                Format::Json => format!("{:#}\n", serde_json::json!(comparison)),
            })?;
            Ok(if comparison.is_same() {
                Verdict::Passed
            } else {
                Verdict::Failed
            })
        }
    }
}
