//! From a scenario to clusters that are watched and at rest. Whatever can be refused is, before anything changes.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use fleet_twin_charts::{ChartSource, Supplies};
use fleet_twin_input::scenario::Scenario;
use fleet_twin_model::event::Change;
use fleet_twin_model::job::{JobError, ReleaseRequest};
use fleet_twin_model::{Cni, Diagnostic, Time};
use fleet_twin_run::rehearsal::{Needs, rehearse};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::runtime::Runtime;
use tokio::sync::Semaphore;

use super::helm::Helm;
use super::scratch::Scratch;
use super::seen::{Probe, Seen};
use super::site::{MAX_CALLS, Message, POLL, Shared, Site};
use super::{Fleet, Options, Real, Setback, binding, kind, lock};
use crate::cluster::{Kind, Target, confirm, metadata};
use crate::interrupt;

const CLUSTERS_AT_ONCE: usize = 8;
/// From kind's return until its nodes have joined and are Ready.
const TIME_TO_JOIN: Duration = Duration::from_secs(300);

/// Makes the scenario's clusters ready for a run. The scenario learns their versions.
pub fn set_up(scenario: &mut Scenario, options: Options) -> Result<Real, Setback> {
    interrupt::check().map_err(Setback::Failed)?;
    let needs = rehearse(scenario).map_err(Setback::Refused)?;
    let (bound, kind_config) = match &options.fleet {
        Fleet::Kind(kind) => (
            Vec::new(),
            kind::check(&needs.clusters, kind).map_err(Setback::Refused)?,
        ),
        Fleet::Existing { bindings, .. } => (
            binding::bind(&needs.clusters, bindings).map_err(Setback::Refused)?,
            Default::default(),
        ),
    };
    let broken =
        |error| Setback::Failed(Diagnostic::new(format!("cannot set up the run: {error}")));
    let runtime = Runtime::new().map_err(broken)?;
    let needs_helm = needs
        .clusters
        .iter()
        .any(|cluster| !cluster.releases.is_empty());
    let shared = Arc::new(Shared {
        helm: runtime
            .block_on(Helm::find(&options, needs_helm))
            .map_err(Setback::Failed)?,
        archives: Default::default(),
        supplies: Mutex::new(Arc::new(Supplies::new(&scenario.chart_inputs()))),
        calls: Semaphore::new(MAX_CALLS),
        scratch: Scratch::new().map_err(broken)?,
        options,
    });
    let wanted = charts_to_pull(&needs, &shared).map_err(Setback::Refused)?;
    let (sites, inbox) = match &shared.options.fleet {
        Fleet::Kind(options) => {
            interrupt::listen();
            block_on(&runtime, async {
                fetch_charts(&wanted, &shared).await?;
                let targets = kind::create(&needs.clusters, &kind_config, options, &shared)
                    .await
                    .map_err(Setback::Failed)?;
                let (sites, inbox) = connect(&needs, targets, &shared).await?;
                look(&sites, scenario).await?;
                until_joined(&sites).await.map(|()| (sites, inbox))
            })?
        }
        Fleet::Existing { yes, .. } => {
            let (sites, inbox) = block_on(&runtime, connect(&needs, bound, &shared))?;
            let versions = block_on(&runtime, look(&sites, scenario))?;
            let lines = block_on(&runtime, overview(&sites, &needs, &versions))?;
            block_on(&runtime, fetch_charts(&wanted, &shared))?;
            confirm(&lines, *yes).map_err(Setback::Refused)?;
            interrupt::listen();
            (sites, inbox)
        }
    };
    runtime
        .block_on(interrupt::unless_interrupted(until_at_rest(&sites)))
        .ok();
    Ok(Real::new(runtime, shared, sites, inbox))
}

fn block_on<T>(
    runtime: &Runtime,
    work: impl Future<Output = Result<T, Setback>>,
) -> Result<T, Setback> {
    runtime
        .block_on(interrupt::unless_interrupted(work))
        .map_err(Setback::Failed)?
}

/// Refuses a chart whose signature Sveltos checks and this run cannot.
fn charts_to_pull<'n>(
    needs: &'n Needs,
    shared: &Shared,
) -> Result<Vec<&'n ReleaseRequest>, Diagnostic> {
    let mut wanted = Vec::new();
    for request in needs
        .clusters
        .iter()
        .flat_map(|cluster| cluster.releases.values().flatten())
    {
        let Ok(source) = lock(&shared.supplies).chart(request, shared.options.stand_in) else {
            continue;
        };
        if let Err(JobError::Unknown(unknown)) = shared.unchecked(request, &source) {
            return Err(Diagnostic::new(&*unknown.cause).help(&*unknown.help));
        }
        if matches!(source, ChartSource::Repository) && !shared.options.stand_in {
            wanted.push(&**request);
        }
    }
    Ok(wanted)
}

/// A chart that cannot be had stops the run now, rather than halfway. One that does not exist fails its profile later.
async fn fetch_charts(wanted: &[&ReleaseRequest], shared: &Shared) -> Result<(), Setback> {
    for request in wanted {
        if let Err(JobError::Unknown(unknown)) = shared.pull(request).await {
            return Err(Setback::Failed(
                Diagnostic::new(&*unknown.cause).help(&*unknown.help),
            ));
        }
    }
    Ok(())
}

async fn connect(
    needs: &Needs,
    targets: Vec<Target>,
    shared: &Arc<Shared>,
) -> Result<(Vec<Arc<Site>>, Receiver<Message>), Setback> {
    let (outbox, inbox) = mpsc::channel();
    let (outbox, mut sites) = (Arc::new(Mutex::new(outbox)), Vec::new());
    let setback = if matches!(shared.options.fleet, Fleet::Kind(_)) {
        Setback::Failed
    } else {
        Setback::Refused
    };
    for (index, (own, target)) in needs.clusters.iter().zip(targets).enumerate() {
        sites.push(Arc::new(Site {
            index,
            name: own.name.clone(),
            shape: own.shape,
            cluster: target.connect().await.map_err(setback)?,
            target,
            shared: shared.clone(),
            seen: Mutex::new(Seen::new(needs, own)),
            watched: Mutex::default(),
            deployed: Mutex::default(),
            outbox: outbox.clone(),
        }));
    }
    Ok((sites, inbox))
}

/// Starts the watches, and returns each cluster's version.
async fn look(sites: &[Arc<Site>], scenario: &mut Scenario) -> Result<Vec<String>, Setback> {
    let looks = sites.iter().map(|site| async move {
        let look = async {
            let version = site.cluster.version().await?;
            let system = site
                .cluster
                .get(&Kind::built_in("v1", "Namespace"), "", "kube-system")
                .await?;
            site.start_watching().await?;
            Ok((
                version,
                system.map(|system| metadata(&system, "uid").to_owned()),
            ))
        };
        look.await.map_err(|error| site.failed(&error))
    });
    let found: Vec<_> = stream::iter(looks)
        .buffered(CLUSTERS_AT_ONCE)
        .try_collect()
        .await?;
    let mut by_identity = BTreeMap::new();
    for (site, (version, identity)) in sites.iter().zip(&found) {
        if let Some(other) = identity
            .as_ref()
            .and_then(|identity| by_identity.insert(identity, &site.name))
        {
            let cause = format!(
                "{other} and {} are bound to the same cluster, {}",
                site.name,
                site.cluster.server()
            );
            return Err(Setback::Refused(
                Diagnostic::new(cause).help("give each a cluster of its own"),
            ));
        }
        fleet_twin_run::rehearsal::set_version(scenario, &site.name, version)
            .map_err(Setback::Failed)?;
    }
    Ok(found.into_iter().map(|(version, _)| version).collect())
}

async fn overview(
    sites: &[Arc<Site>],
    needs: &Needs,
    versions: &[String],
) -> Result<Vec<String>, Setback> {
    let mut lines = Vec::new();
    for ((site, own), version) in sites.iter().zip(&needs.clusters).zip(versions) {
        lines.extend(site.overview(own, version).await?);
    }
    if !needs.is_complete {
        lines.push(
            "The simulation could not follow the whole scenario, so the run may touch more.".into(),
        );
    }
    lines.push(format!(
        "Simulated, it takes {}. Nothing is undone afterwards.",
        needs.ended - Time::ZERO
    ));
    Ok(lines)
}

async fn until_joined(sites: &[Arc<Site>]) -> Result<(), Setback> {
    let began = Instant::now();
    let is_incomplete = |site: &&Arc<Site>| {
        let (nodes, ready) = site.seen(|seen| seen.node_counts());
        (if site.shape.cni == Cni::None {
            nodes
        } else {
            ready
        }) < site.shape.nodes.into()
    };
    while let Some(late) = sites.iter().find(is_incomplete) {
        if began.elapsed() > TIME_TO_JOIN {
            let cause = format!(
                "the nodes of cluster {} are not Ready after {} s",
                late.name,
                TIME_TO_JOIN.as_secs()
            );
            return Err(Setback::Failed(
                Diagnostic::new(cause).help("run with --keep, and look at them with kubectl"),
            ));
        }
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}

/// A simulated cluster begins at rest too. One that never is has the run begin anyway.
async fn until_at_rest(sites: &[Arc<Site>]) {
    for site in sites {
        site.seen(|seen| {
            if !seen.left_out().is_empty() {
                let text = "the distribution's own pods in kube-system are left out, unless a check names their workload";
                seen.tell(Change::Note { text: text.into() });
            }
        });
        if site.shared.options.probe {
            site.seen(|seen| seen.probe = Probe::wanted());
            tokio::spawn(site.clone().start_probe());
        }
    }
    let began = Instant::now();
    for site in sites {
        let patience = site.shared.options.patience;
        while !site.seen(|seen| seen.is_at_rest(patience)) && began.elapsed() < patience {
            tokio::time::sleep(POLL).await;
        }
    }
}
