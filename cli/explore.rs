//! `fleet-twin explore`. Doc comments on the arguments are the help text.

use std::path::PathBuf;

use clap::{Args, ValueEnum, value_parser};
use fleet_twin_explore::{Format, Search, Shard};
use fleet_twin_model::Diagnostic;
use fleet_twin_timeline::judge::Verdict;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::settings::Settings;
use crate::{library, output};

const DEFAULT_SEEDS: u64 = 1000;
const MAX_SEEDS: u64 = 1_000_000_000;
const AFTER_HELP: &str = "\
Examples:
  fleet-twin explore cilium-transition --sveltos 1.9
  fleet-twin explore scenario.yaml --faults --seeds 100000 --shard 0/4

Exit status: 0 every seed passed, 1 a seed failed, 2 bad input or usage, 3 no verdict.";

#[derive(Args)]
#[command(after_help = AFTER_HELP, mut_arg("seed", |seed| seed.help("Play only this seed; with --seeds, start from it")))]
pub struct Arguments {
    /// A scenario file, or a name from `fleet-twin list`
    scenario: PathBuf,
    /// Play the seeds from 1 to N [default: 1000]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=MAX_SEEDS))]
    seeds: Option<u64>,
    /// Also inject controller restarts, unreachable clusters, failed Helm calls and stale reads
    #[arg(long)]
    faults: bool,
    /// Play only part I of N of the seeds, counted from 0
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Where to write the scenario that replays a failure [default: NAME.failure.yaml]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Do not shrink a failure, and write no file
    #[arg(long, conflicts_with = "out")]
    no_shrink: bool,
    /// How to print the outcomes
    #[arg(long, value_enum, default_value_t = OutcomeFormat::Text)]
    format: OutcomeFormat,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Clone, Copy, ValueEnum)]
enum OutcomeFormat {
    Text,
    Json,
}

pub fn explore(arguments: &Arguments) -> Result<Verdict, Diagnostic> {
    let overrides = arguments.settings.overrides();
    let scenario = library::load_one(&arguments.scenario, &overrides)?;
    output::warn(scenario.warnings());
    let default_seeds = if overrides.seed.is_some() {
        1
    } else {
        DEFAULT_SEEDS
    };
    let search = Search {
        first: overrides.seed.unwrap_or_default(),
        seeds: arguments.seeds.unwrap_or(default_seeds),
        shard: arguments.shard.unwrap_or_default(),
        faults: arguments.faults,
    };
    let bar = progress_bar(search.count());
    let mut exploration = fleet_twin_explore::explore(&scenario, search, || bar.inc(1))?;
    bar.set_message("shrinking");
    let out = arguments
        .out
        .clone()
        .unwrap_or_else(|| search.file_name(&scenario).into());
    let saved = if arguments.no_shrink {
        Ok(())
    } else {
        exploration.shrink(&scenario, &overrides, &out)
    };
    drop(bar);
    for problem in exploration.problems() {
        output::diagnose("error", problem);
    }
    // A folder that cannot be written to, as in many containers, must not hide the failure.
    output::warn(saved.err().as_slice());
    let format = match arguments.format {
        OutcomeFormat::Text => Format::Text,
        OutcomeFormat::Json => Format::Json,
    };
    output::print(&exploration.render(format))?;
    Ok(exploration.verdict())
}

/// The bar is drawn on standard error, and only if that is a terminal.
fn progress_bar(seeds: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} seeds, {eta} left {msg}");
    ProgressBar::new(seeds)
        .with_style(style.expect("the template is valid"))
        .with_finish(ProgressFinish::AndClear)
}
