//! The command line. Doc comments here are the help text.

use std::num::NonZeroU16;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use fleet_twin_engine::api::SourceRef;
use fleet_twin_engine::{Seed, SveltosVersion};
use fleet_twin_harness::{ChartAccess, Overrides};

const AFTER_HELP: &str = "\
Examples:
  fleet-twin run cilium-transition
  fleet-twin plan --before main/ --after branch/ --fleet clusters.yaml
  fleet-twin lint manifests/
  fleet-twin init && fleet-twin run scenario.yaml
  fleet-twin run scenarios/ --format junit > report.xml
  fleet-twin render -f manifests/ --cluster edge-1

Exit status: 0 all held, 1 a check failed, 2 bad input or usage, 3 no verdict.";

/// Learn, before you merge, what a change does to a Kubernetes fleet that Sveltos manages.
#[derive(Parser)]
#[command(name = "fleet-twin", version, after_help = AFTER_HELP)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Play scenarios against a simulated or a real fleet, and judge their checks
    Run(RunArguments),
    /// Watch a saved run in the terminal
    Replay {
        /// A file that `run --trace` wrote
        trace: PathBuf,
        /// Start with the clock stopped
        #[arg(long)]
        paused: bool,
    },
    /// List the built-in scenarios
    List,
    /// Write a starter scenario
    Init {
        /// The file to create, or a folder to create scenario.yaml in
        #[arg(default_value = "scenario.yaml")]
        path: PathBuf,
    },
    #[command(flatten)]
    Question(crate::inspect::Question),
    #[command(flatten)]
    Advice(crate::advice::Advice),
    #[command(flatten)]
    Foresight(crate::foresight::Foresight),
    #[command(flatten)]
    Live(crate::live::Live),
    /// Measure how fast a generated fleet is simulated
    Bench(crate::bench::BenchArguments),
    /// Print the JSON Schema of scenario files
    Schema,
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct RunArguments {
    /// Scenario files, folders of them, or names from `fleet-twin list`
    #[arg(required = true, value_name = "SCENARIO")]
    pub scenarios: Vec<PathBuf>,
    /// Where the clusters are
    #[arg(long, value_enum, default_value_t = Backend::Sim)]
    pub backend: Backend,
    /// How to print the report
    #[arg(long, value_enum, default_value_t = ReportFormat::Text)]
    pub format: ReportFormat,
    /// Write every event to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
    /// Write the final state to this file, as JSON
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
    pub real: crate::real::RealArguments,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Backend {
    /// In memory, on virtual time
    Sim,
    /// Created with kind, and removed afterwards
    Kind,
    /// Existing ones, each named with --cluster
    Kubeconfig,
    /// Managed by a real Sveltos, on the cluster named with --management
    Sveltos,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ReportFormat {
    Text,
    Json,
    Junit,
    Markdown,
}

/// What wins over a scenario file.
#[derive(Args)]
pub struct Settings {
    /// The number that decides every race
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// The version of Sveltos whose behaviour to follow
    #[arg(long, value_name = "VERSION")]
    sveltos: Option<SveltosVersion>,
    /// How many jobs Sveltos runs at once
    #[arg(long, value_name = "N")]
    workers: Option<NonZeroU16>,
    /// Sveltos's limit on calls a second to the management cluster
    #[arg(long, value_name = "N")]
    kube_api_qps: Option<NonZeroU16>,
    /// A local folder for a Flux source or a remote URL: KIND/NAMESPACE/NAME=PATH or URL=PATH
    #[arg(long = "source", value_name = "SOURCE=PATH", value_parser = source)]
    sources: Vec<(SourceRef, PathBuf)>,
    /// Download and render the charts that the scenario does not model
    #[arg(long)]
    pull_charts: bool,
    /// Where rendered charts are kept [default: fleet-twin in the user's cache folder]
    #[arg(long, value_name = "DIR", env = "FLEET_TWIN_CACHE")]
    cache_dir: Option<PathBuf>,
}

impl Settings {
    pub fn overrides(&self) -> Overrides {
        let cache =
            self.cache_dir.clone().or_else(|| dirs::cache_dir().map(|folder| folder.join("fleet-twin")));
        Overrides {
            seed: self.seed.map(Seed),
            sveltos: self.sveltos,
            workers: self.workers,
            kube_api_qps: self.kube_api_qps,
            sources: self.sources.clone(),
            charts: ChartAccess { pull: self.pull_charts, cache },
        }
    }
}

fn source(text: &str) -> Result<(SourceRef, PathBuf), String> {
    let usage = || "write it like GitRepository/flux-system/platform=../platform, or URL=PATH".to_owned();
    let (name, path) =
        if text.contains("://") { text.rsplit_once('=') } else { text.split_once('=') }.ok_or_else(usage)?;
    let source = match name.split(['/', ':']).collect::<Vec<_>>()[..] {
        _ if name.contains("://") => Some(SourceRef::Url(name.into())),
        [kind, namespace, name] => SourceRef::flux(kind, namespace, name),
        _ => None,
    };
    let path = PathBuf::from(path);
    if !path.exists() {
        return Err(format!("there is nothing at {}", path.display()));
    }
    Ok((source.ok_or_else(usage)?, path))
}
