//! The commands that reach a management cluster.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use fleet_twin_input::scenario::Scenario;
use fleet_twin_model::api::Secrets;
use fleet_twin_model::{Diagnostic, Duration};
use fleet_twin_real::cluster::Target;
use fleet_twin_real::sveltos::{Bindings, Management, RealSite, Snapshot, SnapshotOptions, Watch};
use fleet_twin_run::observed::{Needs, ObservedRun, Setback};
use fleet_twin_timeline::judge::Verdict;
use fleet_twin_timeline::report::Report;
use fleet_twin_tui::Options;

use crate::output::unwritable;
use crate::run_arguments::RunArguments;
use crate::{output, overwrite, tui};

const QUIET_PERIOD: Duration = Duration::seconds(45);
const PATIENCE: Duration = Duration::seconds(60);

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
    #[arg(long = "cluster", value_name = "NAME=KUBECONFIG[#CONTEXT]", value_parser = crate::real::binding)]
    clusters: Vec<(String, String)>,
    /// The most clusters whose pods are followed at once. With 0, no managed cluster is contacted
    #[arg(long, value_name = "N", default_value_t = 100)]
    max_clusters: usize,
}

/// A cluster that fails is no fault of the command line's, and has another exit status.
pub fn conclude(outcome: Result<(), Setback>) -> Result<Verdict, Diagnostic> {
    match outcome {
        Ok(()) => Ok(Verdict::Passed),
        Err(Setback::Input(problem)) => Err(problem),
        Err(Setback::Cluster(problem)) => {
            output::diagnose("error", &problem);
            Ok(Verdict::Unknown)
        }
    }
}

pub fn snapshot(arguments: SnapshotArguments) -> Result<(), Setback> {
    if let Some(path) = &arguments.output {
        overwrite::check_snapshot(path, &arguments.management.kubeconfig)
            .map_err(Setback::Input)?;
    }
    let options = SnapshotOptions {
        show_secrets: arguments.show_secrets,
        whole_kinds: arguments.whole_kinds,
    };
    let snapshot = Snapshot::take(&Management::connect(&arguments.management)?, &options)?;
    let text = snapshot.text();
    output::warn(snapshot.warnings());
    output::warn(Snapshot::too_large(&text).as_slice());
    let written = match &arguments.output {
        Some(path) => Snapshot::save(&text, path).map_err(unwritable(path)),
        // A snapshot is input for a plan, where a masked URL would read as an edit.
        None => output::print_with(&text, Secrets::Shown),
    };
    written.map_err(Setback::Input)?;
    output::diagnose("exported", &Diagnostic::new(snapshot.census()));
    Ok(())
}

pub fn watch(arguments: &WatchArguments) -> Result<(), Setback> {
    let bindings =
        fleet_twin_tui::require_terminal().and_then(|()| Bindings::new(&arguments.clusters));
    let (bindings, management) = (
        bindings.map_err(Setback::Input)?,
        Management::connect(&arguments.management)?,
    );
    let mut watch = Watch::begin(management, bindings, arguments.max_clusters)?;
    fleet_twin_tui::watch(&mut watch, tui::options()).map_err(Setback::Input)
}

/// Plays a scenario to a real Sveltos. `trace` and `state` are open already.
pub fn play(
    scenario: &Scenario,
    arguments: &RunArguments,
    trace: Option<File>,
    state: Option<(&Path, File)>,
) -> Result<Report, Diagnostic> {
    let options = &arguments.real;
    let unnamed = Diagnostic::new("--backend sveltos needs a management cluster")
        .help("pass --management KUBECONFIG[#CONTEXT]");
    let target: Target = options
        .management
        .as_ref()
        .ok_or(unnamed)?
        .parse()
        .map_err(Diagnostic::new)?;
    let (needs, bindings) = (
        Arc::new(Needs::of(scenario)?),
        Bindings::new(&options.clusters)?,
    );
    let site = Management::connect(&target).and_then(|management| {
        RealSite::prepare(
            management,
            needs.clone(),
            &bindings,
            options.patience.unwrap_or(PATIENCE),
            options.yes,
        )
    });
    let mut run = match site {
        Ok(site) => ObservedRun::new(
            scenario,
            needs,
            Box::new(site),
            options.quiet_period.unwrap_or(QUIET_PERIOD),
        ),
        Err(Setback::Input(problem)) => return Err(problem),
        Err(Setback::Cluster(problem)) => return Ok(Report::unstarted(scenario.name(), problem)),
    };
    trace.into_iter().for_each(|trace| run.trace_to(trace));
    if arguments.tui {
        fleet_twin_tui::watch(
            &mut run,
            Options {
                paused: arguments.paused,
                ..tui::options()
            },
        )?;
        run.halt(Diagnostic::new("the run was stopped before its end"));
    }
    run.play();
    arguments
        .trace
        .iter()
        .try_for_each(|path| run.close_trace().map_err(unwritable(path)))?;
    state.into_iter().try_for_each(|(path, file)| {
        run.write_state(file, arguments.show_secrets.into())
            .map_err(unwritable(path))
    })?;
    Ok(run.report())
}
