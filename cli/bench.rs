//! `fleet-twin bench`.

use std::num::{NonZeroU16, NonZeroU32};

use clap::{Args, ValueEnum};
use fleet_twin_input::bench_workloads::Workload;
use fleet_twin_model::Diagnostic;
use fleet_twin_timeline::judge::Verdict;

use crate::output;

const EXAMPLES: &str = "\
Examples:
  fleet-twin bench --clusters 10000 --profiles 10
  fleet-twin bench --workload transition --clusters 1000 --format json";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// How many clusters, of three nodes each
    #[arg(long, value_name = "N", default_value = "1000")]
    clusters: NonZeroU32,
    /// How many profiles, each with one chart of a Deployment and a DaemonSet
    #[arg(long, value_name = "N", default_value = "10")]
    profiles: NonZeroU16,
    /// What the fleet goes through
    #[arg(long, value_enum, default_value_t = Workload::Upgrade)]
    workload: Workload,
    /// How to print the figures
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

pub fn bench(arguments: &Arguments) -> Result<Verdict, Diagnostic> {
    let mut measurement = fleet_twin_bench::measure(
        arguments.workload,
        arguments.clusters.get(),
        arguments.profiles.get(),
        fleet_twin_bench::Cleanup::Leak,
    )?;
    measurement.peak_memory_bytes = peak_memory_bytes();
    output::print(&match arguments.format {
        Format::Text => measurement.to_string(),
        Format::Json => format!("{:#}\n", serde_json::json!(measurement)),
    })?;
    Ok(measurement.verdict)
}

#[cfg(unix)]
fn peak_memory_bytes() -> Option<u64> {
    use nix::sys::resource::{UsageWho, getrusage};
    // macOS reports the resident set size in bytes, and other systems in kibibytes.
    let bytes_per_unit = if cfg!(target_vendor = "apple") {
        1
    } else {
        1024
    };
    let max_rss = getrusage(UsageWho::RUSAGE_SELF).ok()?.max_rss();
    Some(u64::try_from(max_rss).ok()? * bytes_per_unit)
}

#[cfg(not(unix))]
fn peak_memory_bytes() -> Option<u64> {
    None
}
