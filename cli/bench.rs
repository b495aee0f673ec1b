//! `fleet-twin bench`.

use std::num::{NonZeroU16, NonZeroU32};

use clap::{Args, ValueEnum};
use fleet_twin_engine::Problem;
use fleet_twin_harness::{Verdict, bench};

use crate::output;

const EXAMPLES: &str = "\
Examples:
  fleet-twin bench --clusters 10000 --profiles 10
  fleet-twin bench --workload transition --clusters 1000 --format json";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct BenchArguments {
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
enum Workload {
    /// Every profile reaches every cluster
    Converge,
    /// The same, and then one profile is upgraded with maxUpdate: 5%
    Upgrade,
    /// Every profile reaches every cluster with maxUpdate: 1
    OneAtATime,
    /// A label swap upgrades Cilium, with invariants on; it has its own two profiles
    Transition,
    /// Values that differ by cluster, and a Lua health check
    Templated,
    /// Charts that fail are retried for 72 hours
    Blocked,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

pub fn bench(arguments: &BenchArguments) -> Result<Verdict, Problem> {
    let workload = match arguments.workload {
        Workload::Converge => bench::Workload::Converge,
        Workload::Upgrade => bench::Workload::Upgrade,
        Workload::OneAtATime => bench::Workload::OneAtATime,
        Workload::Transition => bench::Workload::Transition,
        Workload::Templated => bench::Workload::Templated,
        Workload::Blocked => bench::Workload::Blocked,
    };
    let mut figures =
        bench::measure(workload, arguments.clusters.get(), arguments.profiles.get(), bench::Memory::Left)?;
    figures.peak_memory_bytes = peak_memory_bytes();
    output::print(&match arguments.format {
        Format::Text => figures.to_string(),
        Format::Json => format!("{:#}\n", serde_json::json!(figures)),
    })?;
    Ok(figures.verdict)
}

#[cfg(unix)]
fn peak_memory_bytes() -> Option<u64> {
    use nix::sys::resource::{UsageWho, getrusage};
    let unit = if cfg!(target_vendor = "apple") { 1 } else { 1024 };
    Some(u64::try_from(getrusage(UsageWho::RUSAGE_SELF).ok()?.max_rss()).ok()? * unit)
}

#[cfg(not(unix))]
fn peak_memory_bytes() -> Option<u64> {
    None
}
