//! The commands that reach a management cluster.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use fleet_twin_input::scenario::Scenario;
use fleet_twin_model::api::SecretVisibility;
use fleet_twin_model::{Diagnostic, Duration};
use fleet_twin_real::cluster::{Bindings, Target};
use fleet_twin_real::sveltos::{
    FleetConnection, ManagementCluster, Snapshot, SnapshotOptions, Watch,
};
use fleet_twin_run::live::{Footprint, LiveSveltos};
use fleet_twin_run::{Run, RunError};
use fleet_twin_timeline::judge::Verdict;
use fleet_twin_timeline::report::Report;
use fleet_twin_tui::Options;

use crate::output::unwritable;
use crate::real::RealArguments;
use crate::run_arguments::RunArguments;
use crate::{output, overwrite, tui};

const DEFAULT_QUIET_PERIOD: Duration = Duration::seconds(45);
const DEFAULT_PATIENCE: Duration = Duration::seconds(60);

#[derive(Args)]
pub struct SnapshotArguments {
    /// The management cluster. The context may be left out if the file has only one
    #[arg(
        long,
        visible_alias = "kubeconfig",
        value_name = "KUBECONFIG[#CONTEXT]"
    )]
    management: Target,
    /// The file to write [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Export every object of this kind, and not only those that profiles refer to
    #[arg(long = "all", value_name = "KIND[.GROUP]")]
    whole_kinds: Vec<String>,
    /// Keep the data of Secrets
    #[arg(long)]
    show_secrets: bool,
}

#[derive(Args)]
pub struct WatchArguments {
    /// The management cluster. The context may be left out if the file has only one
    #[arg(
        long,
        visible_alias = "kubeconfig",
        value_name = "KUBECONFIG[#CONTEXT]"
    )]
    management: Target,
    /// Reach a managed cluster this way, and not with the kubeconfig that Sveltos keeps
    #[arg(long = "cluster", value_name = "NAME=KUBECONFIG[#CONTEXT]", value_parser = crate::real::parse_binding)]
    clusters: Vec<(String, String)>,
    /// The most clusters whose pods are followed at once. With 0, no managed cluster is contacted
    #[arg(long, value_name = "N", default_value_t = 100)]
    max_clusters: usize,
}

/// A cluster that fails is no fault of the command line's, and has another exit status.
pub fn to_verdict(outcome: Result<(), RunError>) -> Result<Verdict, Diagnostic> {
    match outcome {
        Ok(()) => Ok(Verdict::Passed),
        Err(RunError::Input(problem)) => Err(problem),
        Err(RunError::Cluster(problem)) => {
            output::diagnose("error", &problem);
            Ok(Verdict::Unknown)
        }
    }
}

pub fn snapshot(arguments: SnapshotArguments) -> Result<(), RunError> {
    if let Some(path) = &arguments.output {
        overwrite::check_snapshot(path, &arguments.management.kubeconfig)
            .map_err(RunError::Input)?;
    }
    let options = SnapshotOptions {
        show_secrets: arguments.show_secrets,
        whole_kinds: arguments.whole_kinds,
    };
    let snapshot = Snapshot::take(
        &ManagementCluster::connect(&arguments.management)?,
        &options,
    )?;
    let text = snapshot.text();
    output::warn(snapshot.warnings());
    output::warn(Snapshot::size_warning(&text).as_slice());
    let written = match &arguments.output {
        Some(path) => Snapshot::save(&text, path).map_err(unwritable(path)),
        // A snapshot is input for a plan, where a masked URL would read as an edit.
        None => output::print_with(&text, SecretVisibility::Shown),
    };
    written.map_err(RunError::Input)?;
    output::diagnose("exported", &Diagnostic::new(snapshot.count_by_kind()));
    Ok(())
}

pub fn watch(arguments: &WatchArguments) -> Result<(), RunError> {
    fleet_twin_tui::require_terminal().map_err(RunError::Input)?;
    let bindings = Bindings::parse(&arguments.clusters).map_err(RunError::Input)?;
    let management = ManagementCluster::connect(&arguments.management)?;
    let mut watch = Watch::begin(management, bindings, arguments.max_clusters)?;
    fleet_twin_tui::watch(&mut watch, tui::options()).map_err(RunError::Input)
}

/// Plays a scenario to a real Sveltos. `trace` and `state` are open already.
pub fn play(
    scenario: &Scenario,
    arguments: &RunArguments,
    trace: Option<File>,
    state: Option<(&Path, File)>,
) -> Result<Report, Diagnostic> {
    let mut run = match connect(scenario, &arguments.real) {
        Ok(sveltos) => Run::with_sveltos(scenario, sveltos),
        Err(RunError::Input(problem)) => return Err(problem),
        Err(RunError::Cluster(problem)) => return Ok(Report::unstarted(scenario.name(), problem)),
    };
    if let Some(trace) = trace {
        run.trace_to(trace);
    }
    if arguments.tui {
        let options = Options {
            paused: arguments.paused,
            ..tui::options()
        };
        fleet_twin_tui::watch(&mut run, options)?;
        run.halt(Diagnostic::new("the run was stopped before its end"));
    }
    run.play();
    if let Some(path) = &arguments.trace {
        run.close_trace().map_err(unwritable(path))?;
    }
    if let Some((path, file)) = state {
        run.write_state(file, arguments.show_secrets.into())
            .map_err(unwritable(path))?;
    }
    Ok(run.report())
}

fn connect(scenario: &Scenario, options: &RealArguments) -> Result<LiveSveltos, RunError> {
    let target = management_target(options).map_err(RunError::Input)?;
    let footprint = Arc::new(Footprint::of(scenario).map_err(RunError::Input)?);
    let bindings = Bindings::parse(&options.clusters).map_err(RunError::Input)?;
    let fleet = FleetConnection::prepare(
        ManagementCluster::connect(&target)?,
        footprint.clone(),
        &bindings,
        options.patience.unwrap_or(DEFAULT_PATIENCE),
        options.yes,
    )?;
    let quiet_period = options.quiet_period.unwrap_or(DEFAULT_QUIET_PERIOD);
    Ok(LiveSveltos::new(Box::new(fleet), footprint, quiet_period))
}

fn management_target(options: &RealArguments) -> Result<Target, Diagnostic> {
    let Some(text) = &options.management else {
        let problem = Diagnostic::new("--backend sveltos needs a management cluster");
        return Err(problem.help("pass --management KUBECONFIG[#CONTEXT]"));
    };
    text.parse().map_err(Diagnostic::new)
}
