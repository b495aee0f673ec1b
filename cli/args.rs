//! The command line. Doc comments here are the help text.

use std::path::PathBuf;

use clap::{Parser, Subcommand};

use crate::run_arguments::RunArguments;
use crate::{bench, explore, get, lint, live, plan, render, show, tree, why};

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
    /// Print what a cluster would receive, after templates and patches
    Render(render::Arguments),
    /// List objects of the settled fleet, in kubectl's columns
    Get(get::Arguments),
    /// Print one of sveltosctl's tables for the settled fleet
    Show(show::Arguments),
    /// Print what an object created, and what deleting it would do
    Tree(tree::Arguments),
    /// Explain a cluster: which profiles match, who owns each release, and what blocks it
    Why(why::Arguments),
    /// Find mistakes in Sveltos manifests
    Lint(lint::Arguments),
    /// Say what a change to the manifests does to the fleet, with no scenario
    Plan(plan::Arguments),
    /// Play a scenario under many seeds, and group them by outcome
    Explore(explore::Arguments),
    #[command(flatten)]
    Live(live::Live),
    /// Measure how fast a generated fleet is simulated
    Bench(bench::Arguments),
    /// Print the JSON Schema of scenario files
    Schema,
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
}
