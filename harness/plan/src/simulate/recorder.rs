//! Following the timeline from the moment of the change, for what the two settled states do not show.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::api::{ClusterType, LiveObject};
use fleet_twin_model::event::{Change, ClusterId, Event, Settlement, Unknown, UnknownScope};
use fleet_twin_model::pod::{Network, PodStatus, WorkloadName};
use fleet_twin_model::{Duration, Name, Time};
use fleet_twin_timeline::view::{ClusterView, Downtime, Fleet};

use crate::findings::{Content, Measures, PlannedChange, Pods, Target, Verb};

/// What the change does to a profile's summary on one cluster.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum SummaryTransition {
    #[default]
    Stays,
    Joins,
    Leaves,
}

/// A deed on one cluster, as it was last done.
pub(crate) struct ChangeRecord {
    pub content: Option<Content>,
    pub profile: Option<Name>,
    pub gone_for: Duration,
    at: Time,
}

#[derive(Default)]
pub(crate) struct Record {
    pub acts: BTreeMap<PlannedChange, ChangeRecord>,
    /// The profiles whose summary was created, rewritten or marked for deletion.
    pub motions: BTreeMap<Name, SummaryTransition>,
    /// What may have another owner now.
    pub rewritten: BTreeSet<Target>,
    pub unknowns: Vec<(UnknownScope, Unknown)>,
    workloads: BTreeMap<Arc<WorkloadName>, Churn>,
    degraded_workloads: usize,
    lacks_nodes: bool,
    /// A cluster from manifests is simulated with a CNI of its own. One that Sveltos gave it is missed all the same.
    lacks_cni: bool,
}

#[derive(Default)]
struct Churn {
    started: u64,
    stopped: u64,
    is_degraded: bool,
}

pub(crate) struct Recorder<'a> {
    before: &'a Fleet,
    pub records: BTreeMap<ClusterId, Record>,
    pub notes: BTreeSet<Name>,
    /// Whether the fleet was found to flap.
    pub flaps: bool,
    /// For each profile with `maxUpdate`, the most clusters that were updating at once.
    pub peak_updating: BTreeMap<Name, usize>,
    updating: BTreeMap<Name, BTreeSet<ClusterId>>,
    last: Time,
    degraded: usize,
    peak_degraded: usize,
}

impl<'a> Recorder<'a> {
    pub fn new(before: &'a Fleet) -> Self {
        Self {
            before,
            records: BTreeMap::new(),
            notes: BTreeSet::new(),
            flaps: false,
            peak_updating: BTreeMap::new(),
            updating: BTreeMap::new(),
            last: before.now,
            degraded: 0,
            peak_degraded: 0,
        }
    }

    /// Takes the events of one instant. `fleet` is as they leave it.
    pub fn take(&mut self, events: impl Iterator<Item = Event>, fleet: &Fleet) {
        for event in events {
            match (&event.change, &event.cluster) {
                (Change::Note { text }, _) => _ = self.notes.insert(text.clone()),
                (
                    Change::Settled {
                        outcome: Settlement::Flapping,
                    },
                    _,
                ) => self.flaps = true,
                (change, Some(cluster)) => {
                    if let Change::Summary { profile, .. } | Change::SummaryDeleted { profile } =
                        change
                    {
                        self.count_updating(profile, &fleet[cluster.id], fleet);
                    }
                    let record = self.records.entry(cluster.id).or_default();
                    let was_degraded = record.is_degraded();
                    record.take(&event, self.before.cluster(cluster.id), &fleet[cluster.id]);
                    self.degraded = self.degraded + usize::from(record.is_degraded())
                        - usize::from(was_degraded);
                    self.last = event.t;
                }
                _ => {}
            }
        }
        self.peak_degraded = self.peak_degraded.max(self.degraded);
    }

    fn count_updating(&mut self, profile: &Name, cluster: &ClusterView, fleet: &Fleet) {
        if !fleet
            .profiles
            .get(profile)
            .is_some_and(|view| view.outline.limited)
        {
            return;
        }
        let updating = self.updating.entry(profile.clone()).or_default();
        if cluster
            .summary(profile)
            .is_some_and(|summary| summary.is_updating())
        {
            updating.insert(cluster.handle.id);
        } else {
            updating.remove(&cluster.handle.id);
        }
        let peak = self.peak_updating.entry(profile.clone()).or_default();
        *peak = updating.len().max(*peak);
    }

    pub fn measures(&self, after: &Fleet) -> Measures {
        let duration = self.last - self.before.now;
        let mut measures = Measures {
            peak_degraded: self.peak_degraded,
            duration,
            ..Measures::default()
        };
        for (id, record) in &self.records {
            for (
                name,
                Churn {
                    started, stopped, ..
                },
            ) in &record.workloads
            {
                let restarted = *started.min(stopped);
                if started + stopped > 0 {
                    let all = measures.pods.entry(name.clone()).or_default();
                    *all = Pods {
                        restarted: all.restarted + restarted,
                        removed: all.removed + stopped - restarted,
                        added: all.added + started - restarted,
                        cluster_count: all.cluster_count + 1,
                    };
                }
            }
            let earlier = self
                .before
                .cluster(*id)
                .into_iter()
                .flat_map(|cluster| &cluster.nodes);
            for (was, is) in earlier.zip(&after[*id].nodes) {
                if was.network != is.network && !after[*id].deleted {
                    measures.nodes_without_agent += usize::from(is.network == Network::AgentDown);
                    measures.nodes_without_network += usize::from(is.network == Network::Down);
                }
                let (was, is) = (was.downtime(self.before.now), is.downtime(after.now));
                let since = |of: fn(Downtime) -> Duration| {
                    of(measures.downtime)
                        .max(Duration::millis(of(is).as_millis() - of(was).as_millis()))
                };
                measures.downtime = Downtime {
                    agent: since(|down| down.agent),
                    network: since(|down| down.network),
                };
            }
        }
        measures
    }
}

impl Record {
    fn is_degraded(&self) -> bool {
        self.degraded_workloads > 0 || self.lacks_nodes || self.lacks_cni
    }

    fn take(&mut self, event: &Event, before: Option<&ClusterView>, now: &ClusterView) {
        let mut act = |verb, target, fails| {
            self.act(
                PlannedChange {
                    verb,
                    target,
                    fails,
                },
                event.t,
                before,
                now,
            )
        };
        match &event.change {
            Change::Helm {
                release,
                action,
                ok,
                ..
            } => act((*action).into(), Target::Release(release.clone()), !ok),
            Change::Object { action, key } => {
                act((*action).into(), Target::Object(key.clone()), false)
            }
            // A namespace or a CRD takes releases and objects with it, and no operation on them shows that.
            Change::Release {
                release,
                newest: None,
            } => {
                let target = Target::Release(release.clone());
                if before.is_some_and(|before| content(before, &target).is_some()) {
                    act(Verb::Uninstall, target, false);
                }
            }
            Change::Resource {
                key, object: None, ..
            } => {
                let was = before.and_then(|before| before.objects.get(key));
                // What an upgrade drops from a chart is a deletion of its own. What an uninstall removes is not.
                let is_dropped = |release| {
                    now.releases
                        .get(release)
                        .is_some_and(|it| it.installed().is_some())
                };
                if was.is_some_and(|it| {
                    it.stamp.is_some()
                        || it.release.as_ref().is_some_and(is_dropped)
                        || ClusterType::of(key).is_some()
                }) {
                    act(Verb::Delete, Target::Object(key.clone()), false);
                }
            }
            Change::Resource {
                key,
                object: Some(LiveObject { stamp: Some(_), .. }),
                ..
            } => {
                self.rewritten.insert(Target::Object(key.clone()));
            }
            Change::Owner { release, .. } => {
                _ = self.rewritten.insert(Target::Release(release.clone()))
            }
            Change::SummaryCreated { profile, .. } => {
                _ = self
                    .motions
                    .entry(profile.clone())
                    .or_insert(SummaryTransition::Joins)
            }
            Change::Spec { profile, .. } => _ = self.motions.entry(profile.clone()).or_default(),
            Change::Leaving { profile } => {
                _ = self
                    .motions
                    .insert(profile.clone(), SummaryTransition::Leaves)
            }
            Change::Unknown { scope, unknown } => {
                self.unknowns.push((scope.clone(), unknown.clone()))
            }
            Change::Pod(pod)
                if pod.ready
                    || matches!(pod.status, PodStatus::Pending | PodStatus::Terminating) =>
            {
                let churn = self.review(&pod.of, now);
                churn.started += u64::from(pod.status == PodStatus::Pending);
                churn.stopped += u64::from(pod.status == PodStatus::Terminating);
            }
            Change::Workload { name, target } => {
                self.review(name, now);
                if name.kind == "DaemonSet" && (target.is_none() || self.lacks_cni) {
                    let has_cni =
                        |cluster: &ClusterView| cluster.objects_of("DaemonSet").any(is_cni_agent);
                    self.lacks_cni = before.is_some_and(has_cni) && !has_cni(now);
                }
            }
            Change::Node { .. } => {
                self.lacks_nodes = now.nodes.iter().any(|node| node.was_ready && !node.ready)
            }
            _ => {}
        }
    }

    fn review(&mut self, name: &Arc<WorkloadName>, now: &ClusterView) -> &mut Churn {
        let same = now
            .workloads
            .iter()
            .find(|(known, _)| Arc::ptr_eq(known, name));
        let found = same.or_else(|| now.workloads.iter().find(|(known, _)| known == name));
        let is_degraded = found.is_some_and(|(_, workload)| workload.is_degraded());
        let churn = self.workloads.entry(name.clone()).or_default();
        self.degraded_workloads =
            self.degraded_workloads + usize::from(is_degraded) - usize::from(churn.is_degraded);
        churn.is_degraded = is_degraded;
        churn
    }

    fn act(
        &mut self,
        deed: PlannedChange,
        at: Time,
        before: Option<&ClusterView>,
        now: &ClusterView,
    ) {
        let undoes = match deed.verb {
            Verb::Install => Some(Verb::Uninstall),
            Verb::Create => Some(Verb::Delete),
            _ => None,
        };
        if let Some(removal) = undoes.and_then(|verb| {
            self.acts.get_mut(&PlannedChange {
                verb,
                ..deed.clone()
            })
        }) {
            removal.gone_for = removal.gone_for.max(at - removal.at);
        }
        let owners =
            [before, Some(now)].map(|view| view.and_then(|view| owner(view, &deed.target)));
        let (content, profile) = match owners {
            [was, is] if deed.verb.removes() => (None, was.or(is)),
            [was, is] => (content(now, &deed.target), is.or(was)),
        };
        self.acts.insert(
            deed,
            ChangeRecord {
                content,
                profile,
                gone_for: Duration::ZERO,
                at,
            },
        );
    }
}

/// What the cluster holds of the target.
pub(crate) fn content(cluster: &ClusterView, target: &Target) -> Option<Content> {
    match target {
        Target::Object(key) => cluster
            .objects
            .get(key)
            .map(|object| Content::Object(object.manifest.clone())),
        Target::Release(release) => {
            let revision = cluster
                .releases
                .get(release)
                .filter(|view| view.installed().is_some())?
                .newest
                .clone()?;
            let real = revision
                .defaults
                .iter()
                .flat_map(|_| cluster.objects.values());
            let own = real.filter(|object| object.release.as_ref() == Some(release));
            let objects = own.map(|object| object.manifest.clone()).collect();
            Some(Content::Release(revision, objects))
        }
    }
}

/// The profile that manages the target there.
pub(crate) fn owner(cluster: &ClusterView, target: &Target) -> Option<Name> {
    match target {
        Target::Release(release) => cluster.releases.get(release)?.owner.clone(),
        Target::Object(key) => match cluster.objects.get(key)? {
            LiveObject {
                stamp: Some(stamp), ..
            } => stamp.profile(&cluster.handle.name),
            object => cluster
                .releases
                .get(object.release.as_ref()?)?
                .owner
                .clone(),
        },
    }
}

/// Whether the target is, or holds, the DaemonSet that gives the nodes their pod network.
pub(crate) fn is_cni(cluster: &ClusterView, target: &Target) -> bool {
    let belongs = |object: &&LiveObject| match target {
        Target::Release(release) => object.release.as_ref() == Some(release),
        Target::Object(key) => object.manifest.key() == key,
    };
    cluster
        .objects_of("DaemonSet")
        .filter(belongs)
        .any(is_cni_agent)
}

fn is_cni_agent(object: &LiveObject) -> bool {
    fleet_twin_model::workload::is_cni(&object.manifest)
}
