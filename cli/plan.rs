//! `fleet-twin plan`. Doc comments on the arguments are the help text.

use std::num::NonZeroU32;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use fleet_twin_charts::Pull;
use fleet_twin_model::Diagnostic;
use fleet_twin_plan::{Allowance, Format, Policy, Proposal, Pruning, Request};
use fleet_twin_timeline::judge::Verdict;

use crate::output;
use crate::settings::Settings;

const AFTER_HELP: &str = "\
Examples:
  fleet-twin plan --base origin/main --after profiles/ --fleet clusters.yaml
  fleet-twin plan --before old/ --after new/ --allow kube-system/metrics-server

Exit status: 0 the change was seen to complete and removes only what --allow accepts,
1 it removes something else or stalls, 2 bad input or usage, 3 it reaches something that is not known.";

#[derive(Args)]
#[command(after_help = AFTER_HELP, mut_arg("seed", |seed| seed.help("The first seed to play [default: 1]")))]
pub struct Arguments {
    /// The old manifests: a file or a folder; may be repeated. With --base, their place in that commit
    #[arg(long, value_name = "PATH", required_unless_present = "base")]
    before: Vec<PathBuf>,
    /// The new manifests; may be repeated. With --base, by default the current folder
    #[arg(long, value_name = "PATH", required_unless_present = "base")]
    after: Vec<PathBuf>,
    /// Take the old manifests from this Git commit, branch or tag
    #[arg(long, value_name = "GIT_REF")]
    base: Option<String>,
    /// The clusters: manifests, an export of the management cluster, or a scenario; may be repeated
    #[arg(long, value_name = "PATH")]
    fleet: Vec<PathBuf>,
    /// Accept uninstalls and deletions: [KIND/][NAMESPACE/]NAME, uninstall, delete or all
    #[arg(long, value_name = "WHAT", value_delimiter = ',', num_args = 1..)]
    allow: Vec<Allowance>,
    /// Also fail on a warning
    #[arg(long)]
    strict: bool,
    /// Your deployment tool deletes objects only after it has applied the others, as Flux does
    #[arg(long)]
    prune_last: bool,
    /// Play so many seeds on the whole fleet [default: up to 100, most on a sample if the fleet is large]
    #[arg(long, value_name = "N")]
    seeds: Option<NonZeroU32>,
    /// How to print the plan
    #[arg(long, value_enum, default_value_t = PlanFormat::Text)]
    format: PlanFormat,
    /// Leave nothing out of long lists and diffs
    #[arg(long, short)]
    verbose: bool,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Clone, Copy, ValueEnum)]
enum PlanFormat {
    Text,
    Json,
    Markdown,
}

pub fn plan(arguments: Arguments) -> Result<Verdict, Diagnostic> {
    let Arguments {
        before,
        after,
        base,
        fleet,
        allow,
        strict,
        prune_last,
        seeds,
        format,
        verbose,
        settings,
    } = arguments;
    let pruning = if prune_last {
        Pruning::Last
    } else {
        Pruning::AnyTime
    };
    let overrides = settings.overrides_pulling(Pull::Download);
    let proposal = Proposal::read(&Request {
        before,
        base,
        after,
        fleet,
        pruning,
        overrides,
    })?;
    output::warn(proposal.warnings());
    let plan = proposal.plan(&Policy {
        seeds,
        allow,
        strict,
    })?;
    output::warn(plan.unused_allowances());
    let format = match format {
        PlanFormat::Text => Format::Text { verbose },
        PlanFormat::Json => Format::Json,
        PlanFormat::Markdown => Format::Markdown,
    };
    output::print(&plan.render(format))?;
    Ok(plan.verdict())
}
