//! What a scenario needs of real clusters, learnt by simulating it first.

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
pub use fleet_twin_charts::{ChartSource, Model, Supplies};
pub use fleet_twin_model::workload::{READY_AFTER, is_cni};

/// What a run will look at and touch, as far as a simulation foresees it.
pub struct Needs {
    /// Every cluster, also those that a step registers.
    pub clusters: Vec<ClusterNeeds>,
    /// The objects that checks and steps name.
    pub subjects: BTreeSet<Subject>,
    /// The workloads whose pods are checked by name.
    pub workloads: BTreeSet<Name>,
    /// When the simulation ended.
    pub ended: Time,
    /// Whether it saw all that happens: it reached the last step, and met nothing unknown but pods.
    pub is_complete: bool,
}

/// Objects of a kind, in any API group: those of one name, or all.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Subject {
    pub kind: Name,
    pub name: Option<Name>,
}

/// What a run does to one cluster.
#[derive(Clone)]
pub struct ClusterNeeds {
    /// `namespace/name`.
    pub name: Name,
    /// What it is made of.
    pub shape: ClusterTopology,
    /// Each release that is looked at, with the different things that it is installed or upgraded to.
    pub releases: BTreeMap<ReleaseKey, Vec<Arc<ReleaseRequest>>>,
    /// Those that are uninstalled at some point.
    pub uninstalled: BTreeSet<ReleaseKey>,
    /// Each object that is written, with what Secrets put into it.
    pub objects: BTreeMap<Arc<ObjectKey>, Hidden>,
    /// Those that are deleted at some point.
    pub deleted: BTreeSet<Arc<ObjectKey>>,
    /// The kinds that Sveltos lists.
    pub listed: BTreeSet<Name>,
}

impl ClusterNeeds {
    fn new(name: Name, shape: ClusterTopology) -> Self {
        let (releases, uninstalled, objects, deleted, listed) = Default::default();
        Self {
            name,
            shape,
            releases,
            uninstalled,
            objects,
            deleted,
            listed,
        }
    }

    fn note(&mut self, operation: &Operation) {
        match operation {
            Operation::ReadRelease(release) => {
                _ = self.releases.entry(release.clone()).or_default()
            }
            Operation::Install(request) | Operation::Upgrade(request) => {
                let requests = self.releases.entry(request.release.clone()).or_default();
                if requests.iter().all(|known| known.digest != request.digest) {
                    requests.push(request.clone());
                }
            }
            Operation::Uninstall { release, .. } => _ = self.uninstalled.insert(release.clone()),
            Operation::Apply(request) if !request.dry_run => self.note_write(&request.manifest),
            Operation::Replace(manifest) => self.note_write(manifest),
            Operation::Delete(key) => _ = self.deleted.insert(key.clone()),
            Operation::List(request) => _ = self.listed.insert(request.kind.clone()),
            _ => {}
        }
    }

    fn note_write(&mut self, manifest: &Manifest) {
        let hidden = self.objects.entry(manifest.key().clone()).or_default();
        *hidden = hidden.union(manifest.hidden());
    }
}

/// Simulates the scenario. Fails on a step that only a simulation can do, or that no backend can.
pub fn rehearse(scenario: &Scenario) -> Result<Needs, Diagnostic> {
    if let Some(step) = scenario
        .steps
        .iter()
        .find(|step| matches!(step.action, Action::Fault(_)))
    {
        let cause = format!(
            "`{}` cannot be done on real clusters; nothing was started",
            step.title()
        );
        return Err(
            Diagnostic::at(&step.origin, cause).help("leave the step out, or use --backend sim")
        );
    }
    let noted = Rc::default();
    let mut run = Run::on(
        scenario,
        Box::new(Recorder {
            sim: Sim::new(scenario),
            noted: Rc::clone(&noted),
        }),
    );
    run.play();
    // An edit inside a cluster may be of an object that only the real one has.
    let last_begun = run
        .timeline
        .account
        .steps
        .len()
        .checked_sub(1)
        .and_then(|index| scenario.steps.get(index));
    if last_begun.is_none_or(|step| step.action.inside().is_none()) {
        run.stopped_by()?;
    }
    let mut clusters: Vec<ClusterNeeds> = noted.take().into_values().collect();
    let known: BTreeSet<Name> = clusters
        .iter()
        .map(|cluster| cluster.name.clone())
        .collect();
    let registered = scenario.steps.iter().flat_map(|step| &step.clusters);
    let unreached: BTreeMap<Name, ClusterTopology> = registered
        .map(|(manifest, shape)| (manifest.key().path().into(), *shape))
        .collect();
    clusters.extend(
        unreached
            .into_iter()
            .filter(|(name, _)| !known.contains(name))
            .map(|(name, shape)| ClusterNeeds::new(name, shape)),
    );
    let fleet = &run.timeline.fleet;
    let is_clear = fleet.unknown.is_none()
        && fleet
            .profiles
            .values()
            .all(|profile| profile.unknown.is_none());
    Ok(Needs {
        clusters,
        subjects: subjects(scenario),
        workloads: named_workloads(scenario),
        ended: run.now(),
        is_complete: is_clear && run.problem().is_none(),
    })
}

/// Gives a generated cluster the version of the real one, for templates and selectors to read.
pub fn set_version(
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

fn subjects(scenario: &Scenario) -> BTreeSet<Subject> {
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
        .filter(|step| step.action.inside().is_some());
    let edited = inside.filter_map(|step| match &step.action {
        Action::Patch(patch) => Some((&patch.kind, Some(&patch.name))),
        Action::Delete(target) => Some((&target.kind, Some(&target.name))),
        _ => None,
    });
    let all = checked.chain(guarded).chain(edited);
    all.map(|(kind, name)| Subject {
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

/// A simulation that notes what it is asked to do.
struct Recorder {
    sim: Sim,
    noted: Rc<RefCell<BTreeMap<ClusterId, ClusterNeeds>>>,
}

impl Recorder {
    fn note(&self, cluster: ClusterId, note: impl FnOnce(&mut ClusterNeeds)) {
        self.noted.borrow_mut().entry(cluster).and_modify(note);
    }
}

impl Backend for Recorder {
    fn provision(&mut self, now: Time, cluster: &ClusterRef, shape: ClusterTopology) {
        self.noted
            .borrow_mut()
            .insert(cluster.id, ClusterNeeds::new(cluster.name.clone(), shape));
        self.sim.provision(now, cluster, shape);
    }

    fn preload(&mut self, now: Time, cluster: ClusterId, operation: Operation) -> JobResult {
        self.note(cluster, |needs| needs.note(&operation));
        self.sim.preload(now, cluster, operation)
    }

    fn start(&mut self, now: Time, job: Job) {
        self.note(job.cluster, |needs| needs.note(&job.operation));
        self.sim.start(now, job);
    }

    fn abandon_jobs(&mut self) {
        self.sim.abandon_jobs();
    }

    fn edit(&mut self, now: Time, cluster: ClusterId, edit: Edit<'_>) -> Result<(), String> {
        self.note(cluster, |needs| match &edit {
            Edit::Apply(manifest) => needs.note_write(manifest),
            Edit::Replace(manifest) => needs.note_write(manifest),
            Edit::Delete(key) => _ = needs.deleted.insert(Arc::clone(key)),
            Edit::Inject(_) | Edit::Heal(_) => {}
        });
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
