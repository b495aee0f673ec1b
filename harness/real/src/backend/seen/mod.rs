//! What the watches have seen of one cluster, and what of that the timeline is told. There is no I/O here.

mod network;
mod objects;
mod pods;
mod releases;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use fleet_twin_model::api::{Hidden, ObjectKey, ReleaseKey};
use fleet_twin_model::event::{Change, FaultKind};
use fleet_twin_model::pod::WorkloadName;
use fleet_twin_model::{ClusterTopology, Name};
use fleet_twin_run::rehearsal::{ClusterNeeds, Needs, Subject};

pub(super) use self::network::Probe;
use crate::cluster::Error;
use crate::records::History;

/// How long a cluster must have been without news to be at rest. Its controllers react well within this.
const QUIET: Duration = Duration::from_secs(2);

pub(super) struct Seen {
    shape: ClusterTopology,
    /// What the run is about, as far as that is known in advance, and whatever it has touched since.
    subjects: BTreeSet<Subject>,
    named_workloads: BTreeSet<Name>,
    touched: BTreeMap<Arc<ObjectKey>, Hidden>,
    supplied: BTreeMap<ReleaseKey, releases::Supplied>,

    objects: BTreeMap<Arc<ObjectKey>, objects::Entry>,
    releases: BTreeMap<ReleaseKey, History>,
    workloads: BTreeMap<Arc<WorkloadName>, pods::Workload>,
    nodes: BTreeMap<Name, network::Node>,
    pub probe: Probe,

    /// What jobs and steps are writing now.
    pub writing: Vec<Write>,
    /// The watches that are not up to date, each with why and since when, once it has failed.
    behind: BTreeMap<Watch, Option<(Error, Instant)>>,
    /// Whether the first lists are done, so that what is seen now has just happened.
    is_started: bool,
    last_news: Instant,
    noted: BTreeSet<String>,
    /// For the timeline.
    pub told: Vec<Change>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Write {
    Object(Arc<ObjectKey>),
    ByHand(Arc<ObjectKey>),
    Release(ReleaseKey),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Watch {
    Releases,
    Pods,
    /// A kind and its group.
    Objects(String, String),
}

impl Seen {
    pub fn new(needs: &Needs, cluster: &ClusterNeeds) -> Self {
        let listed = cluster.listed.iter().map(|kind| Subject {
            kind: kind.clone(),
            name: None,
        });
        let (objects, releases, workloads, nodes, writing, behind, told) = Default::default();
        let mut seen = Self {
            shape: cluster.shape,
            subjects: needs.subjects.iter().cloned().chain(listed).collect(),
            named_workloads: needs.workloads.clone(),
            touched: cluster.objects.clone(),
            supplied: cluster
                .releases
                .keys()
                .map(|release| (release.clone(), Default::default()))
                .collect(),
            objects,
            releases,
            workloads,
            nodes,
            probe: Probe::default(),
            writing,
            behind,
            is_started: false,
            last_news: Instant::now(),
            noted: BTreeSet::new(),
            told,
        };
        cluster
            .releases
            .values()
            .flatten()
            .for_each(|request| seen.supply(request));
        seen
    }

    pub fn tell(&mut self, change: Change) {
        self.last_news = Instant::now();
        self.told.push(change);
    }

    /// A note is no news.
    pub fn note_once(&mut self, text: String) {
        if self.noted.insert(text.clone()) {
            self.told.push(Change::Note { text: text.into() });
        }
    }

    /// The kinds to watch from the start, or as soon as the cluster serves them.
    pub fn wanted_kinds(&self) -> BTreeSet<Name> {
        let named = self
            .subjects
            .iter()
            .map(|subject| &subject.kind)
            .filter(|kind| !objects::is_derived(kind));
        named
            .chain(self.touched.keys().map(|key| &key.kind))
            .cloned()
            .collect()
    }

    pub fn begin(&mut self, watch: &Watch) {
        self.behind.insert(watch.clone(), None);
    }

    pub fn is_current(&self, watch: &Watch) -> bool {
        !self.behind.contains_key(watch)
    }

    pub fn caught_up(&mut self, watch: &Watch) {
        let was_blind = self.outage().is_some();
        self.behind.remove(watch);
        if *watch == Watch::Pods && !self.is_started {
            self.is_started = true;
            self.tell_networks();
        }
        if was_blind && self.outage().is_none() {
            self.tell(Change::Fault {
                kind: FaultKind::Unreachable,
                active: false,
            });
        }
    }

    pub fn interrupted(&mut self, watch: &Watch, error: Error) {
        // A kind that has just been defined answers so until its cache is filled.
        if error.code() == Some(429) {
            _ = self.behind.entry(watch.clone()).or_default();
            return;
        }
        if self.outage().is_none() {
            self.tell(Change::Fault {
                kind: FaultKind::Unreachable,
                active: true,
            });
        }
        self.behind
            .entry(watch.clone())
            .or_default()
            .get_or_insert((error, Instant::now()));
    }

    /// Why the cluster cannot be seen, and for how long that has been so.
    pub fn outage(&self) -> Option<(Error, Duration)> {
        let first = self
            .behind
            .values()
            .flatten()
            .min_by_key(|(_, since)| *since);
        first.map(|(error, since)| (error.clone(), since.elapsed()))
    }

    /// Whether nothing is under way. What has not moved for `patience` is taken to be stuck, and a note says so.
    pub fn is_at_rest(&mut self, patience: Duration) -> bool {
        let awaited = self
            .unfinished_pods()
            .chain(self.unfinished_objects())
            .chain(self.unfinished_networks())
            .max();
        let is_at_rest = self.behind.is_empty()
            && self.last_news.elapsed() > QUIET
            && awaited.is_none_or(|since| since.elapsed() > patience);
        if is_at_rest && awaited.is_some() {
            let text = "pods or nodes that had not moved for --patience were taken to be stuck; \
                        on slow clusters, raise it";
            self.note_once(text.into());
        }
        is_at_rest
    }

    /// Says what the timeline cannot show.
    pub fn conclude(&mut self) {
        self.conclude_objects();
        self.conclude_probe();
    }
}

#[cfg(test)]
mod tests;
