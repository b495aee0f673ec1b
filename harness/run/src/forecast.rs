//! Forecasts what a scenario will do to real clusters, by simulating it first.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use fleet_twin_input::scenario::{Action, Check, Invariant, Scenario};
use fleet_twin_model::api::keys::VERSION_LABEL;
use fleet_twin_model::api::{Hidden, Manifest, ObjectKey, ReleaseKey, SourceRef};
use fleet_twin_model::backend::{Backend, Edit, Report};
use fleet_twin_model::event::{ClusterId, ClusterRef};
use fleet_twin_model::job::{Job, JobResult, Operation, ReleaseRequest};
use fleet_twin_model::{ClusterTopology, Diagnostic, Distro, Name, Time};
use fleet_twin_sim::Sim;
use serde_json::json;

use crate::Run;

/// What a run will look at and touch, as far as a simulation can tell.
pub struct Forecast {
    /// Every cluster, also those that a step registers.
    pub clusters: Vec<ClusterForecast>,
    /// The objects that checks and steps name.
    pub named_objects: BTreeSet<ObjectFilter>,
    /// The workloads whose pods are checked by name.
    pub named_workloads: BTreeSet<Name>,
    /// When the simulation ended.
    pub ended: Time,
    /// Whether the simulation reached the last step, and met nothing unknown but pods.
    pub is_complete: bool,
}

/// Selects objects of a kind, in any API group: those of one name, or all.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectFilter {
    pub kind: Name,
    pub name: Option<Name>,
}

/// What a run will do to one cluster.
#[derive(Clone)]
pub struct ClusterForecast {
    /// The cluster's `namespace/name`.
    pub name: Name,
    pub topology: ClusterTopology,
    /// Each release that is read, with the distinct installs and upgrades that it gets.
    pub releases: BTreeMap<ReleaseKey, Vec<Arc<ReleaseRequest>>>,
    /// The releases that are uninstalled at some point.
    pub uninstalled: BTreeSet<ReleaseKey>,
    /// Each object that is written, with what Secrets put into it.
    pub objects: BTreeMap<Arc<ObjectKey>, Hidden>,
    /// The objects that are deleted at some point.
    pub deleted: BTreeSet<Arc<ObjectKey>>,
    /// The kinds that Sveltos lists.
    pub listed_kinds: BTreeSet<Name>,
}

impl Forecast {
    /// Simulates the scenario. Fails on a step that only a simulation can do, or that no backend can.
    pub fn of(scenario: &Scenario) -> Result<Self, Diagnostic> {
        refuse_faults(scenario)?;
        let recorded = Rc::default();
        let backend = RecordingBackend {
            sim: crate::twin::simulation(scenario),
            clusters: Rc::clone(&recorded),
        };
        let mut run = Run::with_backend(scenario, Box::new(backend));
        run.play();

        let steps_begun = run.timeline.summary.steps.len();
        let last_step = steps_begun
            .checked_sub(1)
            .and_then(|index| scenario.steps.get(index));
        // An edit inside a managed cluster may fail only here, for an object that the real cluster has.
        if last_step.is_none_or(|step| step.action.target_clusters().is_none()) {
            run.result()?;
        }
        let mut clusters: Vec<ClusterForecast> = recorded.take().into_values().collect();
        clusters.extend(unreached_clusters(scenario, &clusters));
        let fleet = &run.timeline.fleet;
        let has_unknowns = fleet.unknown.is_some()
            || fleet
                .profiles
                .values()
                .any(|profile| profile.unknown.is_some());
        Ok(Self {
            clusters,
            named_objects: named_objects(scenario),
            named_workloads: named_workloads(scenario),
            ended: run.now(),
            is_complete: !has_unknowns && run.error().is_none(),
        })
    }
}

impl ClusterForecast {
    /// A cluster to which nothing is done.
    pub fn new(name: Name, topology: ClusterTopology) -> Self {
        Self {
            name,
            topology,
            releases: BTreeMap::new(),
            uninstalled: BTreeSet::new(),
            objects: BTreeMap::new(),
            deleted: BTreeSet::new(),
            listed_kinds: BTreeSet::new(),
        }
    }

    fn add_operation(&mut self, operation: &Operation) {
        match operation {
            Operation::ReadRelease(release) => {
                self.releases.entry(release.clone()).or_default();
            }
            Operation::Install(request) | Operation::Upgrade(request) => {
                let requests = self.releases.entry(request.release.clone()).or_default();
                if requests.iter().all(|known| known.digest != request.digest) {
                    requests.push(request.clone());
                }
            }
            Operation::Uninstall { release, .. } => {
                self.uninstalled.insert(release.clone());
            }
            Operation::Apply(request) if !request.dry_run => self.add_write(&request.manifest),
            Operation::Replace(manifest) => self.add_write(manifest),
            Operation::Delete(key) => {
                self.deleted.insert(key.clone());
            }
            Operation::List(request) => {
                self.listed_kinds.insert(request.kind.clone());
            }
            _ => {}
        }
    }

    fn add_edit(&mut self, edit: &Edit<'_>) {
        match edit {
            Edit::Apply(manifest) => self.add_write(manifest),
            Edit::Replace(manifest) => self.add_write(manifest),
            Edit::Delete(key) => {
                self.deleted.insert(Arc::clone(key));
            }
            Edit::Inject(_) | Edit::Heal(_) => {}
        }
    }

    fn add_write(&mut self, manifest: &Manifest) {
        let hidden = self.objects.entry(manifest.key().clone()).or_default();
        *hidden = hidden.union(manifest.hidden());
    }
}

fn refuse_faults(scenario: &Scenario) -> Result<(), Diagnostic> {
    for step in &scenario.steps {
        if matches!(step.action, Action::Fault(_)) {
            let cause = format!(
                "`{}` cannot be done on real clusters; nothing was started",
                step.title()
            );
            let problem = Diagnostic::at(&step.origin, cause);
            return Err(problem.help("leave the step out, or use --backend sim"));
        }
    }
    Ok(())
}

/// The clusters of the `register` steps before which the simulation stopped.
fn unreached_clusters(scenario: &Scenario, reached: &[ClusterForecast]) -> Vec<ClusterForecast> {
    let mut registered: BTreeMap<Name, ClusterTopology> = scenario
        .steps
        .iter()
        .flat_map(|step| &step.clusters)
        .map(|(manifest, topology)| (manifest.key().path().into(), *topology))
        .collect();
    for cluster in reached {
        registered.remove(&cluster.name);
    }
    registered
        .into_iter()
        .map(|(name, topology)| ClusterForecast::new(name, topology))
        .collect()
}

/// Gives a generated cluster the version of the real one, for templates and selectors to read.
pub fn set_kubernetes_version(
    scenario: &mut Scenario,
    cluster: &str,
    version: &str,
) -> Result<(), Diagnostic> {
    let registered = scenario
        .steps
        .iter_mut()
        .flat_map(|step| &mut step.clusters);
    for (manifest, _) in scenario.fleet.iter_mut().chain(registered) {
        if manifest.key().path() == cluster {
            let mut patch = json!({"status": {"version": version}});
            if manifest.body()["metadata"]["labels"][VERSION_LABEL]
                == Distro::Generic.kubernetes_version()
            {
                // A label cannot hold the `+` of v1.36.5+rke2r1.
                patch["metadata"] = json!({"labels": {VERSION_LABEL: version.split('+').next()}});
            }
            *manifest = manifest.merge_patched(&patch, manifest.origin())?;
        }
    }
    Ok(())
}

fn named_objects(scenario: &Scenario) -> BTreeSet<ObjectFilter> {
    let checked = scenario.all_checks().filter_map(|check| match check {
        Check::Object(check) => Some((&check.kind, Some(&check.name))),
        Check::Cel(check) => Some((&check.kind, check.name.as_ref())),
        _ => None,
    });
    let guarded = scenario
        .invariants
        .iter()
        .filter_map(|invariant| match &invariant.item {
            Invariant::NoDelete(spec) => Some((&spec.kind, Some(&spec.name))),
            _ => None,
        });
    let inside = scenario
        .steps
        .iter()
        .filter(|step| step.action.target_clusters().is_some());
    let edited = inside.filter_map(|step| match &step.action {
        Action::Patch(patch) => Some((&patch.kind, Some(&patch.name))),
        Action::Delete(target) => Some((&target.kind, Some(&target.name))),
        _ => None,
    });
    let all = checked.chain(guarded).chain(edited);
    all.map(|(kind, name)| ObjectFilter {
        kind: kind.clone(),
        name: name.cloned(),
    })
    .collect()
}

fn named_workloads(scenario: &Scenario) -> BTreeSet<Name> {
    let checked = scenario.all_checks().filter_map(|check| match check {
        Check::Pods(check) => check.workload.clone(),
        _ => None,
    });
    let limited = scenario
        .invariants
        .iter()
        .filter_map(|invariant| match &invariant.item {
            Invariant::MaxDegraded(spec) => spec.workload.clone(),
            Invariant::MaxPodChurn(spec) => spec.workload.clone(),
            _ => None,
        });
    checked.chain(limited).collect()
}

/// A simulation that records what it is asked to do.
struct RecordingBackend {
    sim: Sim,
    clusters: Rc<RefCell<BTreeMap<ClusterId, ClusterForecast>>>,
}

impl RecordingBackend {
    fn record(&self, cluster: ClusterId, add: impl FnOnce(&mut ClusterForecast)) {
        if let Some(forecast) = self.clusters.borrow_mut().get_mut(&cluster) {
            add(forecast);
        }
    }
}

impl Backend for RecordingBackend {
    fn provision(&mut self, now: Time, cluster: &ClusterRef, topology: ClusterTopology) {
        self.clusters.borrow_mut().insert(
            cluster.id,
            ClusterForecast::new(cluster.name.clone(), topology),
        );
        self.sim.provision(now, cluster, topology);
    }

    fn preload(&mut self, now: Time, cluster: ClusterId, operation: Operation) -> JobResult {
        self.record(cluster, |forecast| forecast.add_operation(&operation));
        self.sim.preload(now, cluster, operation)
    }

    fn start(&mut self, now: Time, job: Job) {
        self.record(job.cluster, |forecast| {
            forecast.add_operation(&job.operation)
        });
        self.sim.start(now, job);
    }

    fn abandon_jobs(&mut self) {
        self.sim.abandon_jobs();
    }

    fn edit(&mut self, now: Time, cluster: ClusterId, edit: Edit<'_>) -> Result<(), String> {
        self.record(cluster, |forecast| forecast.add_edit(&edit));
        self.sim.edit(now, cluster, edit)
    }

    fn map_source(&mut self, source: SourceRef, path: PathBuf) {
        self.sim.map_source(source, path);
    }

    fn next_deadline(&mut self) -> Option<Time> {
        self.sim.next_deadline()
    }

    fn advance(&mut self, now: Time) {
        self.sim.advance(now);
    }

    fn take_reports(&mut self, reports: &mut Vec<Report>) {
        self.sim.take_reports(reports);
    }
}
