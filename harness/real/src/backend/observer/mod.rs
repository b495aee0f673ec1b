//! One cluster as the twin's jobs see it: its watch cache, and what follows from that. There is no I/O here.
//!
//! On top of the cache, it leaves out the distribution's own pods, judges each node's network, and says when the
//! cluster is at rest.

mod network;
mod pods;
mod scope;
mod secrets;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use fleet_twin_model::Name;
use fleet_twin_model::api::{Hidden, LiveObject, ObjectKey, ReleaseKey};
use fleet_twin_model::event::{Change, FaultKind, Unknown, UnknownKind, UnknownScope};
use fleet_twin_model::pod::WorkloadName;
use fleet_twin_model::workload::is_cni;
use fleet_twin_run::forecast::{ClusterForecast, Forecast};
use serde_json::Value;

pub(super) use self::network::Probe;
pub(super) use self::scope::ActiveWrite;
use self::scope::RunScope;
use crate::cluster::{is_terminating, metadata};
use crate::helm_records::release_of;
use crate::watch_cache::{Topic, WatchCache, WatchEvent};

/// How long a cluster must have been without a change to be at rest. Its controllers react well within this.
const QUIET_PERIOD: Duration = Duration::from_secs(2);

pub(super) struct ClusterObserver {
    pub cache: WatchCache,
    pub scope: RunScope,
    pub probe: Probe,
    workloads: BTreeMap<Arc<WorkloadName>, pods::Workload>,
    nodes: BTreeMap<Name, network::Node>,
    last_change: Instant,
    /// The notes that the timeline has.
    notes: BTreeSet<String>,
    /// The changes that have yet to be sent to the timeline.
    unsent: Vec<Change>,
}

impl ClusterObserver {
    pub fn new(forecast: &Forecast, cluster: &ClusterForecast) -> Self {
        Self {
            cache: WatchCache::default(),
            scope: RunScope::new(forecast, cluster),
            probe: Probe::default(),
            workloads: BTreeMap::new(),
            nodes: BTreeMap::new(),
            last_change: Instant::now(),
            notes: BTreeSet::new(),
            unsent: Vec::new(),
        }
    }

    pub fn handle(&mut self, event: WatchEvent) {
        // The watch of workloads is the last to start.
        let completes_first_lists =
            matches!(event, WatchEvent::Current(Topic::Workloads)) && !self.cache.has_run_begun();
        let was_unreachable = self.cache.outage().is_some();
        // Helm ignores a record that it cannot read, and so do the jobs.
        let changes = self.cache.handle(event, &self.scope).unwrap_or_default();
        self.process(changes);
        if completes_first_lists {
            self.cache.begin_run();
            self.update_networks();
        }
        let is_unreachable = self.cache.outage().is_some();
        if is_unreachable != was_unreachable {
            self.emit(Change::Fault {
                kind: FaultKind::Unreachable,
                active: is_unreachable,
            });
        }
    }

    fn process(&mut self, changes: Vec<Change>) {
        for change in changes {
            match &change {
                Change::Node { name, ready } => self.on_node(name, *ready),
                // The node has just been reported as not ready, and it stays so.
                Change::NodeDeleted { .. } => {}
                Change::Pod(pod) => self.on_pod(pod),
                Change::Workload { name, target } => self.on_workload(name, *target),
                Change::Resource {
                    object: Some(object),
                    ..
                } if is_cni(&object.manifest) => {
                    self.emit(change);
                    self.update_networks();
                }
                _ => self.emit(change),
            }
        }
    }

    pub fn emit(&mut self, change: Change) {
        self.last_change = Instant::now();
        self.unsent.push(change);
    }

    /// Unlike a change, a note does not keep the cluster from being at rest.
    pub fn note_once(&mut self, text: String) {
        if self.notes.insert(text.clone()) {
            self.unsent.push(Change::Note { text: text.into() });
        }
    }

    pub fn take_changes(&mut self) -> Vec<Change> {
        std::mem::take(&mut self.unsent)
    }

    /// The object in the engine's terms, with what is known to be secret in it.
    pub fn to_live_object(&self, key: &ObjectKey, object: &Value) -> Option<LiveObject> {
        self.scope
            .to_live_object(key, object, self.cache.releases())
    }

    pub fn hidden_in_release(&self, release: &ReleaseKey) -> Hidden {
        self.scope
            .release_inputs
            .hidden_in_release(release, self.cache.releases())
    }

    /// Whether the watch has come as far as `object`, which was just read. If so, the timeline is brought as far.
    pub fn catch_up_with(&mut self, key: &ObjectKey, object: Option<&Value>) -> bool {
        let cached = self.cache.objects().get(key);
        let cached_version = cached.map(|cached| metadata(&cached.stored, "resourceVersion"));
        if cached_version != object.map(|object| metadata(object, "resourceVersion")) {
            return false;
        }
        let changes = self.cache.refresh_object(key, &self.scope);
        self.process(changes);
        true
    }

    pub fn objects_of_release(&self, release: &ReleaseKey) -> Vec<Arc<Value>> {
        let objects = self.cache.objects().iter();
        objects
            .map(|(_, cached)| &cached.stored)
            .filter(|object| release_of(object).as_ref() == Some(release))
            .cloned()
            .collect()
    }

    /// Whether nothing is under way. What has not moved for `patience` is taken to be stuck, and a note says so.
    pub fn is_at_rest(&mut self, patience: Duration) -> bool {
        if !self.cache.is_current() || self.last_change.elapsed() <= QUIET_PERIOD {
            return false;
        }
        let Some(last_progress) = self.last_progress_of_unfinished_work() else {
            return true;
        };
        if last_progress.elapsed() <= patience {
            return false;
        }
        let text = "pods or nodes that had not moved for --patience were taken to be stuck; \
                    on slow clusters, raise it";
        self.note_once(text.into());
        true
    }

    fn last_progress_of_unfinished_work(&self) -> Option<Instant> {
        // A cluster without nodes probably has no controllers either, so nothing would ever finish.
        if self.nodes.is_empty() {
            return None;
        }
        let objects = self.cache.objects().iter();
        objects
            .filter_map(|(_, cached)| cached.pending_since)
            .chain(self.unfinished_workloads())
            .chain(self.unfinished_networks())
            .max()
    }

    /// Reports, at the end of the run, what the timeline cannot show.
    pub fn conclude(&mut self) {
        self.report_terminating_object();
        self.report_probe();
    }

    /// An object that is being deleted is neither there nor gone.
    fn report_terminating_object(&mut self) {
        let terminating = self
            .cache
            .objects()
            .iter()
            .find(|(_, cached)| cached.pending_since.is_some() && is_terminating(&cached.stored))
            .map(|(key, _)| key.clone());
        let Some(key) = terminating else {
            return;
        };
        self.emit(Change::Unknown {
            scope: UnknownScope::Cluster,
            unknown: Unknown::new(
                UnknownKind::ClusterState,
                format!("{key} is still being deleted when the run ends"),
                "end with `settle`, or see which finalizer holds it",
            ),
        });
    }
}

#[cfg(test)]
mod tests;
