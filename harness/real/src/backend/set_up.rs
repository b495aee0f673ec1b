//! Takes a scenario to clusters that are watched and at rest. Everything that can be refused is refused before any
//! cluster changes.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use fleet_twin_charts::{ChartSource, LocalCharts};
use fleet_twin_input::scenario::Scenario;
use fleet_twin_model::event::{Change, Unknown};
use fleet_twin_model::job::{JobError, ReleaseRequest};
use fleet_twin_model::{Cni, Diagnostic, Time};
use fleet_twin_run::RunError;
use fleet_twin_run::forecast::{Forecast, set_kubernetes_version};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;
use tokio::runtime::Runtime;
use tokio::sync::Semaphore;

use super::cleanup::RunFolder;
use super::connection::{ClusterConnection, Message, POLL_INTERVAL, Shared};
use super::helm::Helm;
use super::observer::ClusterObserver;
use super::{ClusterSource, KindOptions, Options, RealBackend, binding, kind, lock};
use crate::cluster::{self, Target, confirm};
use crate::interrupt;

/// The most jobs that call API servers at once.
const MAX_API_JOBS: usize = 32;
const CLUSTERS_AT_ONCE: usize = 8;
/// How long the nodes get to join and turn Ready after kind has returned.
const JOIN_TIMEOUT: Duration = Duration::from_secs(300);

type Connections = Vec<Arc<ClusterConnection>>;

/// The user's choice of clusters, once it has been checked against the scenario.
enum CheckedSource {
    Kind {
        options: KindOptions,
        base_config: Value,
    },
    Existing {
        targets: Vec<Target>,
        yes: bool,
    },
}

/// Makes the scenario's clusters ready for a run, and writes their Kubernetes versions into the scenario.
pub fn set_up(scenario: &mut Scenario, options: Options) -> Result<RealBackend, RunError> {
    interrupt::check().map_err(RunError::Cluster)?;
    let forecast = Forecast::of(scenario).map_err(RunError::Input)?;
    let source = check_source(&options.source, &forecast).map_err(RunError::Input)?;
    let runtime = Runtime::new().map_err(cannot_set_up)?;
    let needs_helm = forecast
        .clusters
        .iter()
        .any(|cluster| !cluster.releases.is_empty());
    let shared = Arc::new(Shared {
        helm: Helm::find(&options, needs_helm).map_err(RunError::Cluster)?,
        archives: Default::default(),
        local_charts: Mutex::new(Arc::new(LocalCharts::new(&scenario.chart_inputs()))),
        api_calls: Semaphore::new(MAX_API_JOBS),
        run_folder: RunFolder::new().map_err(cannot_set_up)?,
        options,
    });
    let charts = charts_to_pull(&forecast, &shared).map_err(RunError::Input)?;
    let (outbox, inbox) = mpsc::channel();
    let connections = match source {
        CheckedSource::Kind {
            options,
            base_config,
        } => {
            interrupt::listen();
            block_on(&runtime, async {
                pull_charts(&charts, &shared).await?;
                let targets = kind::create(&forecast.clusters, &base_config, &options, &shared)
                    .await
                    .map_err(RunError::Cluster)?;
                let connections = connect(&forecast, targets, &shared, outbox)
                    .await
                    .map_err(RunError::Cluster)?;
                inspect_and_watch(&connections, scenario).await?;
                wait_for_nodes(&connections).await?;
                Ok(connections)
            })?
        }
        CheckedSource::Existing { targets, yes } => {
            let (connections, lines) = block_on(&runtime, async {
                let connections = connect(&forecast, targets, &shared, outbox)
                    .await
                    .map_err(RunError::Input)?;
                let versions = inspect_and_watch(&connections, scenario).await?;
                let lines = preview(&connections, &forecast, &versions).await?;
                pull_charts(&charts, &shared).await?;
                Ok((connections, lines))
            })?;
            confirm(&lines, yes).map_err(RunError::Input)?;
            interrupt::listen();
            connections
        }
    };
    // The run itself reports an interrupt from here on.
    runtime
        .block_on(interrupt::unless_interrupted(bring_to_rest(&connections)))
        .ok();
    Ok(RealBackend::new(runtime, shared, connections, inbox))
}

fn check_source(source: &ClusterSource, forecast: &Forecast) -> Result<CheckedSource, Diagnostic> {
    Ok(match source {
        ClusterSource::Kind(options) => CheckedSource::Kind {
            base_config: kind::check(&forecast.clusters, options)?,
            options: options.clone(),
        },
        ClusterSource::Existing { bindings, yes } => CheckedSource::Existing {
            targets: binding::bind(&forecast.clusters, bindings)?,
            yes: *yes,
        },
    })
}

fn cannot_set_up(error: std::io::Error) -> RunError {
    RunError::Cluster(Diagnostic::new(format!("cannot set up the run: {error}")))
}

fn to_diagnostic(unknown: &Unknown) -> Diagnostic {
    Diagnostic::new(&*unknown.cause).help(&*unknown.help)
}

fn block_on<T>(
    runtime: &Runtime,
    work: impl Future<Output = Result<T, RunError>>,
) -> Result<T, RunError> {
    runtime
        .block_on(interrupt::unless_interrupted(work))
        .map_err(RunError::Cluster)?
}

/// Fails on a chart whose signature Sveltos checks and this run cannot.
fn charts_to_pull<'f>(
    forecast: &'f Forecast,
    shared: &Shared,
) -> Result<Vec<&'f ReleaseRequest>, Diagnostic> {
    let requests = forecast
        .clusters
        .iter()
        .flat_map(|cluster| cluster.releases.values().flatten());
    let mut charts = Vec::new();
    for request in requests {
        let Ok(source) = lock(&shared.local_charts).chart(request, shared.options.stand_in) else {
            continue;
        };
        if let Err(JobError::Unknown(unknown)) = shared.skipped_checks(request, &source) {
            return Err(to_diagnostic(&unknown));
        }
        if matches!(source, ChartSource::Repository) && !shared.options.stand_in {
            charts.push(&**request);
        }
    }
    Ok(charts)
}

/// A chart that is out of reach stops the run now, rather than halfway. One that does not exist fails its profile later.
async fn pull_charts(charts: &[&ReleaseRequest], shared: &Shared) -> Result<(), RunError> {
    for request in charts {
        if let Err(JobError::Unknown(unknown)) = shared.pull(request).await {
            return Err(RunError::Cluster(to_diagnostic(&unknown)));
        }
    }
    Ok(())
}

async fn connect(
    forecast: &Forecast,
    targets: Vec<Target>,
    shared: &Arc<Shared>,
    outbox: Sender<Message>,
) -> Result<Connections, Diagnostic> {
    let outbox = Arc::new(Mutex::new(outbox));
    let mut connections = Vec::new();
    for (index, (cluster, target)) in forecast.clusters.iter().zip(targets).enumerate() {
        connections.push(Arc::new(ClusterConnection {
            index,
            name: cluster.name.clone(),
            topology: cluster.topology,
            cluster: target.connect().await?,
            target,
            shared: shared.clone(),
            observer: Mutex::new(ClusterObserver::new(forecast, cluster)),
            deployed: Mutex::default(),
            outbox: outbox.clone(),
        }));
    }
    Ok(connections)
}

/// Starts the watches, and returns each cluster's version. Fails if two connections lead to the same cluster.
async fn inspect_and_watch(
    connections: &[Arc<ClusterConnection>],
    scenario: &mut Scenario,
) -> Result<Vec<String>, RunError> {
    let inspections = connections.iter().map(|connection| async move {
        let inspection = connection.inspect_and_watch().await;
        inspection.map_err(|error| connection.unusable(&error))
    });
    let found: Vec<_> = stream::iter(inspections)
        .buffered(CLUSTERS_AT_ONCE)
        .try_collect()
        .await?;
    let mut names_by_uid = BTreeMap::new();
    let mut versions = Vec::new();
    for (connection, ClusterInfo { version, uid }) in connections.iter().zip(found) {
        if let Some(uid) = uid
            && let Some(other) = names_by_uid.insert(uid, &connection.name)
        {
            let cause = format!(
                "{other} and {} are bound to the same cluster, {}",
                connection.name,
                connection.cluster.server()
            );
            let problem = Diagnostic::new(cause).help("give each a cluster of its own");
            return Err(RunError::Input(problem));
        }
        set_kubernetes_version(scenario, &connection.name, &version).map_err(RunError::Cluster)?;
        versions.push(version);
    }
    Ok(versions)
}

struct ClusterInfo {
    version: String,
    uid: Option<String>,
}

impl ClusterConnection {
    async fn inspect_and_watch(self: &Arc<Self>) -> Result<ClusterInfo, cluster::Error> {
        let version = self.cluster.version().await?;
        let uid = self.cluster.uid().await?;
        self.start_watches().await?;
        Ok(ClusterInfo { version, uid })
    }

    /// Nodes cannot turn Ready without a CNI, so there it is enough that they have joined.
    fn has_all_nodes(&self) -> bool {
        let nodes = self.with_observer(|observer| {
            if self.topology.cni == Cni::None {
                observer.node_count()
            } else {
                observer.ready_node_count()
            }
        });
        nodes >= self.topology.nodes.into()
    }

    pub fn is_at_rest(&self) -> bool {
        self.with_observer(|observer| observer.is_at_rest(self.shared.options.patience))
    }
}

/// The lines that tell the user what the run will touch.
async fn preview(
    connections: &[Arc<ClusterConnection>],
    forecast: &Forecast,
    versions: &[String],
) -> Result<Vec<String>, RunError> {
    let mut lines = Vec::new();
    for ((connection, cluster), version) in connections.iter().zip(&forecast.clusters).zip(versions)
    {
        lines.extend(connection.preview(cluster, version).await?);
    }
    if !forecast.is_complete {
        lines.push(
            "The simulation could not follow the whole scenario, so the run may touch more.".into(),
        );
    }
    lines.push(format!(
        "Simulated, it takes {}. Nothing is undone afterwards.",
        forecast.ended - Time::ZERO
    ));
    Ok(lines)
}

async fn wait_for_nodes(connections: &[Arc<ClusterConnection>]) -> Result<(), RunError> {
    let began = Instant::now();
    while let Some(late) = connections
        .iter()
        .find(|connection| !connection.has_all_nodes())
    {
        if began.elapsed() > JOIN_TIMEOUT {
            let cause = format!(
                "the nodes of cluster {} are not Ready after {} s",
                late.name,
                JOIN_TIMEOUT.as_secs()
            );
            let help = "run with --keep, and look at them with kubectl";
            return Err(RunError::Cluster(Diagnostic::new(cause).help(help)));
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    Ok(())
}

/// Starts the probes, and waits for the clusters to be at rest, as simulated ones are at first. After `--patience`,
/// the run begins anyway.
async fn bring_to_rest(connections: &[Arc<ClusterConnection>]) {
    for connection in connections {
        if connection.with_observer(|observer| observer.leaves_out_workloads()) {
            let text = "the distribution's own pods in kube-system are left out, unless a check names their workload";
            connection.emit(Change::Note { text: text.into() });
        }
        if connection.shared.options.probe {
            connection.with_observer(|observer| observer.probe.is_requested = true);
            tokio::spawn(connection.clone().start_probe());
        }
    }
    let began = Instant::now();
    for connection in connections {
        while !connection.is_at_rest() && began.elapsed() < connection.shared.options.patience {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}
