//! The options of `fleet-twin run`, whatever its backend. Doc comments here are the help text.

use std::num::NonZeroU32;
use std::path::PathBuf;

use clap::{Args, ValueEnum};

use crate::real::{Backend, RealArguments};
use crate::settings::Settings;

#[derive(Args)]
pub struct RunArguments {
    /// Scenario files, folders of them, or names from `fleet-twin list`
    #[arg(required = true, value_name = "SCENARIO")]
    pub scenarios: Vec<PathBuf>,
    /// Where the clusters are
    #[arg(long, value_enum, default_value_t = Backend::Sim)]
    pub backend: Backend,
    /// Simulate this many seeds, up to the first that fails [default: up to 50, or 1 if a seed is named]
    #[arg(long, value_name = "N", conflicts_with = "tui")]
    pub seeds: Option<NonZeroU32>,
    /// How to print the report
    #[arg(long, value_enum, default_value_t = ReportFormat::Text)]
    pub format: ReportFormat,
    /// Write every event of the reported seed to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
    /// Write the state after the last step to this file, as JSON
    #[arg(long, value_name = "FILE")]
    pub state: Option<PathBuf>,
    /// Watch and steer the run in the terminal, and then print the report
    #[arg(long)]
    pub tui: bool,
    /// With --tui, start with the clock stopped
    #[arg(long, requires = "tui")]
    pub paused: bool,
    /// Leave Secret data unmasked in the state file
    #[arg(long)]
    pub show_secrets: bool,
    /// With several scenarios, tell in full of those that pass too
    #[arg(long, short)]
    pub verbose: bool,
    #[command(flatten)]
    pub settings: Settings,
    #[command(flatten)]
    pub real: RealArguments,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ReportFormat {
    Text,
    Json,
    Junit,
    Markdown,
}
