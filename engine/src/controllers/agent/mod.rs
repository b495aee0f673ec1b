//! sveltos-agent: it evaluates EventSources, Classifiers and HealthChecks ("sources") inside each cluster.
//!
//! A change to a watched kind queues a source, queued sources are evaluated every 3 s, and the results
//! are collected every 10 s. Neither timer is set unless there is something to do.
//!
//! Mirrors sveltos-agent's `pkg/evaluation`, and the `*_collection.go` of the three managers.

mod cloud_events;
mod evaluate;
mod imported;
mod reports;
mod rounds;
mod secret_data;
mod unknowns;

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_twin_model::api::{
    Automation, Hidden, LiveObject, ObjectKey, ReportContent, Resource, Source, SourceKind, kinds,
};
use fleet_twin_model::event::{Change, ClusterId};
use fleet_twin_model::{DrawPurpose, Duration, Name, Time};
use serde_json::Value;

use self::imported::{ImportedReport, ImportedReports};
pub(super) use self::reports::CollectedReport;
use self::secret_data::SecretData;
use super::progress::is_paused;
use super::{ControllerTimer, Manager};
use crate::management::ManagementCluster;
use crate::runtime::{ClusterEntry, POLL_INTERVAL, Runtime};

/// How often the agent works off its queue.
const EVALUATION_INTERVAL: Duration = Duration::seconds(3);
/// After so many failures in a row, a cluster is left alone until something happens in it.
pub(super) const MAX_TRIES: u8 = 3;

/// The agents of all clusters, and the sources that they may be given.
///
/// Invariant: an agent runs at most one round of evaluations at a time, and no timer for another is
/// set meanwhile. An agent is never removed, so a round always finds its agent again.
#[derive(Default)]
pub(super) struct Agents {
    /// The sources in the management cluster, as of the last watch event.
    sources: BTreeMap<Arc<ObjectKey>, Arc<Source>>,
    by_cluster: BTreeMap<ClusterId, Agent>,
    imported_reports: ImportedReports,
    secret_data: SecretData,
    /// For each cluster, the first profile whose work there is unknown.
    unknown_profiles: BTreeMap<ClusterId, Name>,
}

#[derive(Default)]
struct Agent {
    sources: BTreeMap<Arc<ObjectKey>, DeployedSource>,
    is_evaluating: bool,
    /// The number of rounds in a row that the cluster did not answer.
    failures: u8,
    /// The Kubernetes version that the classifiers were last evaluated for.
    version: Option<Name>,
}

/// One source in one cluster.
pub(super) struct DeployedSource {
    source: Arc<Source>,
    is_installed: bool,
    /// Whether the next round evaluates the source.
    is_queued: bool,
    /// When a change in the cluster last queued the source.
    changed_at: Time,
    imported: Option<ImportedReport>,
    /// A new result that has yet to be collected.
    pending: Option<Arc<Evaluation>>,
    collected: Option<Arc<Evaluation>>,
    /// The CloudEvents that wait to be collected.
    cloud_events: Vec<Value>,
    failure: Option<Name>,
    has_reported_unknown: bool,
    /// The report that the timeline shows in the management cluster.
    published: Option<LiveObject>,
}

/// The result of evaluating a source.
pub(super) struct Evaluation {
    pub findings: ReportContent,
    /// The parts of the findings that may have come from Secrets.
    pub hidden: Hidden,
}

impl Agents {
    pub fn is_empty(&self) -> bool {
        self.by_cluster.is_empty()
    }

    /// The source as the management cluster has it, which may be newer than a cluster's copy.
    pub fn source(&self, key: &ObjectKey) -> Option<&Source> {
        self.sources.get(key).map(Arc::as_ref)
    }

    pub fn deployed(&self, cluster: ClusterId, source: &ObjectKey) -> Option<&DeployedSource> {
        self.by_cluster.get(&cluster)?.sources.get(source)
    }

    pub fn deployed_on(&self, cluster: ClusterId) -> impl Iterator<Item = &DeployedSource> {
        let agent = self.by_cluster.get(&cluster);
        agent.into_iter().flat_map(|agent| agent.sources.values())
    }

    /// The Secret data in these objects, which were listed in the cluster.
    pub fn secret_data_in<'a>(
        &self,
        cluster: ClusterId,
        objects: impl IntoIterator<Item = &'a Value>,
    ) -> Hidden {
        self.secret_data.in_objects(cluster, objects.into_iter())
    }

    /// Returns whether a source was written or deleted, which concerns every cluster.
    pub fn on_watch_event(
        &mut self,
        manager: &mut Manager<'_>,
        management: &ManagementCluster,
        key: &Arc<ObjectKey>,
        resource: Option<&Resource>,
    ) -> bool {
        match resource {
            Some(Resource::Automation(Automation::Source(source))) => {
                self.sources.insert(key.clone(), source.clone());
                true
            }
            Some(Resource::Automation(Automation::Report(report))) => {
                self.imported_reports
                    .insert(manager, management, key, report);
                false
            }
            Some(_) => false,
            None => {
                self.imported_reports.remove(manager, key);
                self.sources.remove(key).is_some()
            }
        }
    }

    /// Makes the cluster's agent hold every Classifier and the `wanted` sources that exist, and no others.
    pub fn deploy_sources(
        &mut self,
        manager: &mut Manager<'_>,
        management: &ManagementCluster,
        cluster: ClusterId,
        wanted: &[ObjectKey],
    ) {
        let entry = &manager.runtime.clusters[cluster];
        let agent = self.by_cluster.entry(cluster).or_default();
        let is_wanted = |source: &Source| {
            source.kind() == SourceKind::Classifier || wanted.contains(source.key())
        };
        let is_obsolete = |key: &Arc<ObjectKey>, deployed: &mut DeployedSource| {
            entry.is_gone()
                || !self.sources.contains_key(key)
                || (entry.accepts_deployments() && !is_wanted(&deployed.source))
        };
        let withdrawn: Vec<_> = agent.sources.extract_if(.., is_obsolete).collect();

        if entry.accepts_deployments() && !entry.is_gone() {
            for source in self.sources.values() {
                let is_paused_classifier =
                    source.kind() == SourceKind::Classifier && is_paused(&source.manifest);
                if is_wanted(source) && !is_paused_classifier {
                    agent.deploy(source, manager.now());
                }
            }
        }
        agent.set_version(kubernetes_version(entry));
        for (_, deployed) in withdrawn {
            deployed.withdraw(manager, management, cluster);
        }
        for (key, deployed) in &mut agent.sources {
            deployed.set_imported_report(self.imported_reports.get(cluster, key));
        }
        agent.schedule(manager, cluster);
    }

    /// Returns whether the change is to an object that some source may select.
    pub fn observe(
        &mut self,
        manager: &mut Manager<'_>,
        cluster: ClusterId,
        change: &Change,
    ) -> bool {
        if let Change::Resource {
            object: Some(object),
            ..
        } = change
        {
            self.secret_data.observe(cluster, object);
        }
        let Some(agent) = self.by_cluster.get_mut(&cluster) else {
            return false;
        };
        let mut has_queued = false;
        let mut may_be_selected = false;
        for deployed in agent.sources.values_mut() {
            if !deployed.is_affected_by(change) {
                continue;
            }
            deployed.is_queued = true;
            deployed.changed_at = manager.now();
            has_queued = true;
            if let Change::Resource { key, object, .. } = change {
                let content = object.as_ref().map(|object| object.manifest.body());
                let mut selectors = deployed.source.selectors.iter();
                may_be_selected |=
                    selectors.any(|selector| selector.may_select_stored(key, content));
            }
        }
        if has_queued || agent.failures > 0 {
            agent.failures = 0;
            agent.schedule(manager, cluster);
        }
        may_be_selected
    }

    /// A profile's work in the cluster is unknown, and so is what the agent would find there.
    pub fn on_summary_unknown(
        &mut self,
        manager: &mut Manager<'_>,
        cluster: ClusterId,
        profile: &Name,
    ) {
        self.unknown_profiles
            .entry(cluster)
            .or_insert_with(|| profile.clone());
        if let Some(agent) = self.by_cluster.get_mut(&cluster) {
            agent.queue_where(|source| !source.selectors.is_empty());
            agent.schedule(manager, cluster);
        }
    }

    /// The agents outlive the controllers, but the rounds under way were dropped with them.
    pub fn restart(&mut self, manager: &mut Manager<'_>) {
        for (cluster, agent) in &mut self.by_cluster {
            if agent.is_evaluating {
                agent.queue_where(|_| true);
            }
            agent.is_evaluating = false;
            agent.failures = 0;
            agent.schedule(manager, *cluster);
        }
    }
}

impl Agent {
    fn deploy(&mut self, source: &Arc<Source>, now: Time) {
        let deployed = self
            .sources
            .entry(source.key().clone())
            .or_insert_with(|| DeployedSource::new(source.clone(), now));
        if Arc::ptr_eq(&deployed.source, source) {
            return;
        }
        if deployed.source.digest != source.digest
            && let Some(imported) = &mut deployed.imported
        {
            imported.mark_outdated();
        }
        deployed.source = source.clone();
        deployed.is_installed = false;
        deployed.is_queued = true;
    }

    fn set_version(&mut self, version: Option<Name>) {
        if self.version != version {
            self.version = version;
            self.queue_where(|source| source.kind() == SourceKind::Classifier);
        }
    }

    fn queue_where(&mut self, condition: impl Fn(&Source) -> bool) {
        for deployed in self.sources.values_mut() {
            deployed.is_queued |= condition(&deployed.source);
        }
    }

    /// Sets the timers for the next round and the next collection, if they have something to do.
    fn schedule(&self, manager: &mut Manager<'_>, cluster: ClusterId) {
        let now = manager.now();
        let may_evaluate = !self.is_evaluating && self.failures < MAX_TRIES;
        if may_evaluate && self.sources.values().any(|deployed| deployed.is_queued) {
            let backoff = if self.failures > 0 {
                POLL_INTERVAL
            } else {
                Duration::ZERO
            };
            let at = next_evaluation(manager.runtime, cluster, now + backoff);
            manager.schedule(ControllerTimer::EvaluateSources(cluster), at);
        }
        if self.sources.values().any(DeployedSource::awaits_collection) {
            manager.schedule(
                ControllerTimer::CollectReports(cluster),
                next_collection(now),
            );
        }
    }
}

impl DeployedSource {
    fn new(source: Arc<Source>, now: Time) -> Self {
        Self {
            source,
            is_installed: false,
            is_queued: true,
            changed_at: now,
            imported: None,
            pending: None,
            collected: None,
            cloud_events: Vec::new(),
            failure: None,
            has_reported_unknown: false,
            published: None,
        }
    }

    pub fn key(&self) -> &Arc<ObjectKey> {
        self.source.key()
    }

    /// Whether the source has reached the cluster.
    pub fn is_installed(&self) -> bool {
        self.is_installed
    }

    /// The last result that has reached the management cluster.
    pub fn collected(&self) -> Option<&Arc<Evaluation>> {
        self.collected.as_ref()
    }

    /// Why the last evaluation gave nothing, if Sveltos would fail too.
    pub fn failure(&self) -> Option<&Name> {
        self.failure.as_ref()
    }

    /// Whether an evaluation has ever been beyond the twin.
    pub fn has_reported_unknown(&self) -> bool {
        self.has_reported_unknown
    }

    fn awaits_collection(&self) -> bool {
        self.pending.is_some() || !self.cloud_events.is_empty()
    }

    /// Whether the change may alter what the source finds.
    fn is_affected_by(&self, change: &Change) -> bool {
        self.source.selectors.iter().any(|selector| {
            let selects_pods = selector.kind == "Pod";
            let status_matters = || self.source.collects || self.source.reads_status(selector);
            match change {
                Change::Resource { key, .. } => {
                    (key.kind == selector.kind && key.group == selector.group)
                        || (selects_pods && kinds::is_workload(&key.kind))
                }
                Change::Pod(pod) => {
                    selects_pods || (pod.of.kind == selector.kind && status_matters())
                }
                Change::Workload { name, .. } => name.kind == selector.kind,
                Change::Node { .. } => selector.kind == "Node",
                // A chart may bring objects that are not known one by one.
                Change::Release { .. } => true,
                _ => false,
            }
        })
    }
}

/// The Kubernetes version that the cluster's object gives.
fn kubernetes_version(cluster: &ClusterEntry) -> Option<Name> {
    const POINTERS: [&str; 3] = [
        "/status/version",
        "/spec/topology/version",
        "/metadata/labels/projectsveltos.io~1k8s-version",
    ];
    let body = cluster.cached.as_ref()?.manifest.body();
    let version = POINTERS
        .into_iter()
        .find_map(|pointer| body.pointer(pointer)?.as_str());
    version.map(Name::from)
}

/// When the cluster's agent next works off its queue. Each agent has a phase of its own.
pub(super) fn next_evaluation(runtime: &Runtime, cluster: ClusterId, after: Time) -> Time {
    let salt = runtime.clusters[cluster].salt;
    let range = (Duration::ZERO, EVALUATION_INTERVAL);
    let first = Time::ZERO
        + runtime
            .settings()
            .seed
            .between(DrawPurpose::WorkerPhase, salt, 0, range);
    let earliest = after + Duration::millis(1);
    if first >= earliest {
        first
    } else {
        first.next_tick(EVALUATION_INTERVAL, earliest)
    }
}

/// When the management cluster next collects the agents' reports.
pub(super) fn next_collection(after: Time) -> Time {
    Time::ZERO.next_tick(POLL_INTERVAL, after + Duration::millis(1))
}
