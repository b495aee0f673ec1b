//! sveltos-agent: it evaluates EventSources, Classifiers and HealthChecks inside each cluster.
//!
//! A change to a watched kind marks a source, marked sources are evaluated every 3 s, and the results
//! are collected every 10 s. Neither tick is queued unless there is something to do.
//!
//! Mirrors sveltos-agent's `pkg/evaluation`, and the `*_collection.go` of the three managers.

mod blind_spots;
mod cloud_events;
mod evaluate;
mod given;
mod reports;
mod secrecy;
mod survey;

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_twin_model::api::{
    Findings, Hidden, LiveObject, ObjectKey, Report, Source, SourceKind, kinds,
};
use fleet_twin_model::event::{Change, ClusterId};
use fleet_twin_model::{Duration, Name, Time};
use serde_json::Value;

use self::given::Given;
use super::Wake;
use super::progress::is_paused;
use crate::controllers::{Controllers, State};
use crate::runtime::{POLL_INTERVAL, Runtime};

/// How often the agent works off its queue.
const EVALUATION: Duration = Duration::seconds(3);
/// After so many failures in a row, a cluster is left alone until something happens in it.
pub(super) const MAX_TRIES: u8 = 3;

#[derive(Default)]
pub(super) struct Agents {
    /// As the controllers last saw them.
    pub sources: BTreeMap<Arc<ObjectKey>, Arc<Source>>,
    clusters: BTreeMap<ClusterId, Agent>,
    /// The reports in the input: by their own key, and by what they are about.
    given_keys: BTreeMap<Arc<ObjectKey>, (ClusterId, ObjectKey)>,
    given: BTreeMap<(ClusterId, ObjectKey), Arc<Report>>,
    secrecy: secrecy::Secrecy,
    /// For each cluster, the first profile whose work there is unknown.
    unknown_profiles: BTreeMap<ClusterId, Name>,
}

#[derive(Default)]
struct Agent {
    watches: BTreeMap<Arc<ObjectKey>, Watch>,
    surveying: bool,
    /// Surveys in a row that the cluster did not answer.
    failures: u8,
    /// The Kubernetes version that the classifiers were last evaluated for.
    version: Option<Name>,
}

/// One source in one cluster.
pub(super) struct Watch {
    pub source: Arc<Source>,
    /// Whether the source has reached the cluster.
    pub installed: bool,
    marked: bool,
    /// When something last marked it, other than its own wish to be run again.
    marked_at: Time,
    given: Option<Given>,
    /// Evaluated, and not yet collected.
    pending: Option<Arc<Outcome>>,
    /// What the management cluster knows.
    pub collected: Option<Arc<Outcome>>,
    /// CloudEvents that wait to be collected.
    inbox: Vec<Value>,
    /// Why the last evaluation gave nothing, if Sveltos would fail too.
    pub failure: Option<Name>,
    /// Whether an evaluation has ever been beyond the twin.
    pub doubted: bool,
    /// The report in the management cluster.
    published: Option<LiveObject>,
}

pub(super) struct Outcome {
    pub findings: Findings,
    /// What Secrets may have put into the findings.
    pub hidden: Hidden,
}

impl Agents {
    pub fn is_empty(&self) -> bool {
        self.clusters.is_empty()
    }

    pub fn watch(&self, cluster: ClusterId, source: &ObjectKey) -> Option<&Watch> {
        self.clusters.get(&cluster)?.watches.get(source)
    }

    pub fn watches(&self, cluster: ClusterId) -> impl Iterator<Item = &Watch> {
        self.clusters
            .get(&cluster)
            .into_iter()
            .flat_map(|agent| agent.watches.values())
    }

    fn watch_mut(&mut self, cluster: ClusterId, source: &ObjectKey) -> Option<&mut Watch> {
        self.clusters.get_mut(&cluster)?.watches.get_mut(source)
    }
}

impl Watch {
    fn new(source: Arc<Source>, now: Time) -> Self {
        let (given, pending, collected, inbox, failure, published) = Default::default();
        let (installed, marked, doubted) = (false, true, false);
        Self {
            source,
            installed,
            marked,
            marked_at: now,
            given,
            pending,
            collected,
            inbox,
            failure,
            doubted,
            published,
        }
    }

    /// Whether the change may alter what the source finds.
    fn is_touched_by(&self, change: &Change) -> bool {
        self.source.selectors.iter().any(|selector| {
            let is_pod = selector.kind == "Pod";
            let status_counts = || self.source.collects || self.source.reads_status(selector);
            match change {
                Change::Resource { key, .. } => {
                    (&key.kind, &key.group) == (&selector.kind, &selector.group)
                        || (is_pod && kinds::is_workload(&key.kind))
                }
                Change::Pod(pod) => is_pod || (pod.of.kind == selector.kind && status_counts()),
                Change::Workload { name, .. } => name.kind == selector.kind,
                Change::Node { .. } => selector.kind == "Node",
                // A chart may bring objects that are not known one by one.
                Change::Release { .. } => true,
                _ => false,
            }
        })
    }
}

impl State<'_> {
    /// Makes the cluster's agent hold these sources, as far as they exist, and no others.
    pub(super) fn deploy_sources(&mut self, cluster: ClusterId, wanted: &[ObjectKey]) {
        let (slot, now) = (&self.runtime.clusters[cluster], self.runtime.now());
        let (is_gone, is_open) = (
            slot.cached.is_none() || slot.deleting,
            slot.is_ready() && !slot.is_paused(),
        );
        let version = self.kubernetes_version(cluster);
        let Agents {
            sources, clusters, ..
        } = &mut self.controllers.agents;
        let agent = clusters.entry(cluster).or_default();
        let is_wanted = |source: &Source| {
            source.kind() == SourceKind::Classifier || wanted.contains(source.key())
        };
        let is_over = |key: &Arc<ObjectKey>, watch: &mut Watch| {
            is_gone || !sources.contains_key(key) || (is_open && !is_wanted(&watch.source))
        };
        let withdrawn: Vec<_> = agent.watches.extract_if(.., is_over).collect();
        let upgraded = std::mem::replace(&mut agent.version, version) != agent.version;
        let is_held = |source: &Source| {
            source.kind() == SourceKind::Classifier && is_paused(&source.manifest)
        };
        for source in sources
            .values()
            .filter(|it| is_open && !is_gone && is_wanted(it) && !is_held(it))
        {
            let watch = agent
                .watches
                .entry(source.key().clone())
                .or_insert_with(|| Watch::new(source.clone(), now));
            if !Arc::ptr_eq(&watch.source, source) {
                if watch.source.digest != source.digest {
                    watch.given.iter_mut().for_each(Given::outdate);
                }
                (watch.source, watch.installed, watch.marked) = (source.clone(), false, true);
            }
        }
        for watch in agent.watches.values_mut() {
            watch.marked |= upgraded && watch.source.kind() == SourceKind::Classifier;
        }
        for (_, watch) in withdrawn {
            self.withdraw_source(cluster, watch);
        }
        self.adopt_given_reports(cluster);
        self.controllers.schedule_agent(self.runtime, cluster);
    }

    /// Returns whether the change is to an object that some source may select.
    pub(super) fn agent_observe(&mut self, cluster: ClusterId, change: &Change) -> bool {
        let agents = &mut self.controllers.agents;
        if let Change::Resource {
            object: Some(object),
            ..
        } = change
        {
            agents.secrecy.observe(cluster, object);
        }
        let Some(agent) = agents.clusters.get_mut(&cluster) else {
            return false;
        };
        let (mut touched, mut selected) = (false, false);
        for watch in agent
            .watches
            .values_mut()
            .filter(|watch| watch.is_touched_by(change))
        {
            (watch.marked, watch.marked_at, touched) = (true, self.runtime.now(), true);
            if let Change::Resource { key, object, .. } = change {
                let content = object.as_ref().map(|object| object.manifest.body());
                selected |= watch
                    .source
                    .selectors
                    .iter()
                    .any(|selector| selector.may_admit(key, content));
            }
        }
        if touched || agent.failures > 0 {
            agent.failures = 0;
            self.controllers.schedule_agent(self.runtime, cluster);
        }
        selected
    }

    /// The agents outlive the controllers, but the surveys under way were dropped with them.
    pub(super) fn resume_agents(&mut self) {
        for cluster in self
            .controllers
            .agents
            .clusters
            .keys()
            .copied()
            .collect::<Vec<_>>()
        {
            let Some(agent) = self.controllers.agents.clusters.get_mut(&cluster) else {
                continue;
            };
            if std::mem::take(&mut agent.surveying) {
                agent
                    .watches
                    .values_mut()
                    .for_each(|watch| watch.marked = true);
            }
            agent.failures = 0;
            self.controllers.schedule_agent(self.runtime, cluster);
        }
    }

    /// What the cluster's object says of it.
    fn kubernetes_version(&self, cluster: ClusterId) -> Option<Name> {
        let body = self.runtime.clusters[cluster]
            .cached
            .as_ref()?
            .manifest
            .body();
        let places = [
            "/status/version",
            "/spec/topology/version",
            "/metadata/labels/projectsveltos.io~1k8s-version",
        ];
        places
            .into_iter()
            .find_map(|place| body.pointer(place)?.as_str())
            .map(Name::from)
    }
}

pub(super) fn next_collection(after: Time) -> Time {
    Time::ZERO.next_tick(POLL_INTERVAL, after + Duration::millis(1))
}

impl Controllers {
    fn schedule_agent(&mut self, runtime: &mut Runtime, cluster: ClusterId) {
        let Some(agent) = self.agents.clusters.get(&cluster) else {
            return;
        };
        let any = |test: fn(&Watch) -> bool| agent.watches.values().any(test);
        let surveys = !agent.surveying && agent.failures < MAX_TRIES && any(|watch| watch.marked);
        let collects = any(|watch| watch.pending.is_some() || !watch.inbox.is_empty());
        if surveys {
            let wait = if agent.failures > 0 {
                POLL_INTERVAL
            } else {
                Duration::ZERO
            };
            self.wake_at(
                runtime,
                Wake::Survey(cluster),
                self.next_evaluation(runtime, cluster, runtime.now() + wait),
            );
        }
        if collects {
            self.wake_at(
                runtime,
                Wake::Collect(cluster),
                next_collection(runtime.now()),
            );
        }
    }

    /// What a profile does in the cluster is unknown, and so is what the agent would find there.
    pub(super) fn doubt_agent(
        &mut self,
        runtime: &mut Runtime,
        cluster: ClusterId,
        profile: &Name,
    ) {
        let agents = &mut self.agents;
        agents
            .unknown_profiles
            .entry(cluster)
            .or_insert_with(|| profile.clone());
        let watches = agents
            .clusters
            .get_mut(&cluster)
            .into_iter()
            .flat_map(|agent| agent.watches.values_mut());
        watches.for_each(|watch| watch.marked |= !watch.source.selectors.is_empty());
        self.schedule_agent(runtime, cluster);
    }

    /// Each agent has a phase of its own.
    pub(super) fn next_evaluation(
        &self,
        runtime: &Runtime,
        cluster: ClusterId,
        after: Time,
    ) -> Time {
        let salt = runtime.clusters[cluster].salt;
        let phase = runtime.settings().seed.between(
            fleet_twin_model::Purpose::WorkerPhase,
            salt,
            0,
            (Duration::ZERO, EVALUATION),
        );
        let (first, soonest) = (Time::ZERO + phase, after + Duration::millis(1));
        if first >= soonest {
            first
        } else {
            first.next_tick(EVALUATION, soonest)
        }
    }
}
