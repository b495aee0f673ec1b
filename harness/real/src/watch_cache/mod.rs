//! Turns the watches of one real cluster into changes of the timeline, for every kind of run.
//!
//! ```text
//! API server ──► run_watch ── WatchEvent ──► WatchCache::handle ── Change ──► timeline
//!                    ▲                          │        ▲
//!                    └─── take_new_watches ─────┘      Policy
//! ```
//!
//! The cache does no I/O. It knows which watches exist and whether they are up to date, and it holds the objects and
//! Helm releases that they have reported. A [`Policy`] decides which of them the timeline shows, and in what form.

mod objects;
mod releases;
mod tasks;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fleet_twin_model::api::{LiveObject, ObjectKey};
use fleet_twin_model::event::{Change, ObjectAction, Revision};
use serde_json::Value;

pub(crate) use self::objects::{ObjectUpdate, Objects};
pub(crate) use self::releases::Releases;
pub(crate) use self::tasks::{Topic, Unwatchable, WatchEvent, run_watch};
use crate::cluster::{Error, Kind, Presence, object_path};
use crate::helm_records::Record;

/// What differs between a run in which the twin writes to the cluster, and one in which a real Sveltos does.
pub(crate) trait Policy {
    /// Whether the objects that a watch finds when it starts during the run have only just been written.
    const LATE_LIST_IS_NEW: bool;

    /// Whether a kind of this name is to be watched, in whichever API group it is served.
    fn wants_kind(&self, kind: &str) -> bool;

    /// The object as the timeline is to show it, or `None` to leave it out.
    fn show(&self, update: &ObjectUpdate<'_>, releases: &Releases) -> Option<LiveObject>;

    /// Whether somebody other than Sveltos has made the update.
    fn is_by_hand(&self, update: &ObjectUpdate<'_>, shown: &LiveObject) -> bool;

    /// The write by Sveltos that the update is evidence of, unless such writes are reported in another way.
    fn inferred_write(&self, update: &ObjectUpdate<'_>, shown: &LiveObject)
    -> Option<ObjectAction>;

    /// A Helm record as the timeline is to show it.
    fn revision(&self, record: &Record) -> Revision;
}

/// What the watches have seen of one cluster.
///
/// A kind is watched at most once, in one version.
#[derive(Default)]
pub(crate) struct WatchCache {
    watches: BTreeMap<Topic, WatchStatus>,
    /// The watches whose tasks the owner has yet to start.
    new_watches: Vec<Topic>,
    /// The kinds that the cluster is known to serve, one version of each.
    served: Vec<Kind>,
    objects: Objects,
    releases: Releases,
    has_run_begun: bool,
}

#[derive(Default)]
struct WatchStatus {
    has_listed: bool,
    is_current: bool,
    /// The first error since the watch was last up to date, and when that came.
    failure: Option<(Error, Instant)>,
}

/// A Secret that has the type of a Helm record, and that Helm could not read either. It holds `namespace/name`.
pub(crate) struct UnreadableRecord(pub String);

impl WatchCache {
    pub fn objects(&self) -> &Objects {
        &self.objects
    }

    pub fn releases(&self) -> &Releases {
        &self.releases
    }

    /// The first lists are complete. What was in them was there before the run, and what follows happens in it.
    pub fn begin_run(&mut self) {
        self.has_run_begun = true;
    }

    pub fn has_run_begun(&self) -> bool {
        self.has_run_begun
    }

    /// Asks for a watch, unless there is one. Returns its topic, in which a kind may have another version.
    pub fn watch(&mut self, topic: Topic) -> Topic {
        if let Some(existing) = self.watches.keys().find(|other| other.overlaps(&topic)) {
            return existing.clone();
        }
        self.watches.insert(topic.clone(), WatchStatus::default());
        self.new_watches.push(topic.clone());
        topic
    }

    /// Takes the result of API discovery. Kinds that are defined later are found through their CRDs.
    pub fn set_served_kinds(&mut self, kinds: Vec<Kind>) {
        self.served = kinds;
    }

    /// Asks for a watch of each served kind that the policy wants by now.
    pub fn watch_wanted_kinds(&mut self, policy: &impl Policy) {
        let mut wanted = self.served.clone();
        wanted.retain(|kind| policy.wants_kind(&kind.kind));
        for kind in wanted {
            self.watch(Topic::Objects(kind));
        }
    }

    /// The caller must start [`run_watch`] for each of these, and pass its events to [`handle`](Self::handle).
    pub fn take_new_watches(&mut self) -> Vec<Topic> {
        std::mem::take(&mut self.new_watches)
    }

    pub fn watched_kinds(&self) -> impl Iterator<Item = &Kind> {
        self.watches.keys().filter_map(|topic| match topic {
            Topic::Objects(kind) => Some(kind),
            Topic::Releases | Topic::Workloads => None,
        })
    }

    /// Whether every watch is up to date.
    pub fn is_current(&self) -> bool {
        self.watches.values().all(|status| status.is_current)
    }

    /// Whether this watch is up to date, or has ended.
    pub fn is_topic_current(&self, topic: &Topic) -> bool {
        self.watches
            .get(topic)
            .is_none_or(|status| status.is_current)
    }

    /// The error of each watch that is failing, and for how long it has been.
    pub fn failures(&self) -> impl Iterator<Item = (&Error, Duration)> {
        self.watches
            .values()
            .filter_map(|status| status.failure.as_ref())
            .map(|(error, since)| (error, since.elapsed()))
    }

    /// The failure that has lasted longest.
    pub fn outage(&self) -> Option<(Error, Duration)> {
        let (error, lasted) = self.failures().max_by_key(|(_, lasted)| *lasted)?;
        Some((error.clone(), lasted))
    }

    /// Takes one event of a watch, and returns what follows from it for the timeline.
    pub fn handle<P: Policy>(
        &mut self,
        event: WatchEvent,
        policy: &P,
    ) -> Result<Vec<Change>, UnreadableRecord> {
        Ok(match event {
            WatchEvent::Object {
                kind,
                object,
                presence,
            } => self.on_object(kind, object, presence, policy),
            WatchEvent::Record { secret, presence } => {
                let record = Record::decode(&secret)
                    .ok_or_else(|| UnreadableRecord(object_path(&secret)))?;
                self.releases
                    .update(&record, presence, self.has_run_begun, policy)
            }
            WatchEvent::Workload(change) => vec![change],
            WatchEvent::Current(topic) => {
                self.on_current(&topic);
                Vec::new()
            }
            WatchEvent::Interrupted(topic, error) => {
                self.on_interrupted(&topic, error);
                Vec::new()
            }
            WatchEvent::KindSkipped(kind) => {
                self.forget_kind(&kind);
                Vec::new()
            }
            WatchEvent::KindDeleted(kind) => {
                self.forget_kind(&kind);
                self.objects.remove_kind(&kind, self.has_run_begun, policy)
            }
        })
    }

    /// Asks the policy anew about a cached object, since it may have come to want the object.
    pub fn refresh_object(&mut self, key: &ObjectKey, policy: &impl Policy) -> Vec<Change> {
        self.objects.refresh(key, &self.releases, policy)
    }

    fn on_object<P: Policy>(
        &mut self,
        kind: Kind,
        object: Arc<Value>,
        presence: Presence,
        policy: &P,
    ) -> Vec<Change> {
        if kind.kind == "CustomResourceDefinition" && presence.exists() {
            self.on_crd(&object, policy);
        }
        let key = Arc::new(kind.key_of(&object));
        let status = self.watches.get(&Topic::Objects(kind));
        let has_listed = status.is_some_and(|status| status.has_listed);
        let is_new = self.has_run_begun && (has_listed || P::LATE_LIST_IS_NEW);
        match presence {
            Presence::Present => self
                .objects
                .store(key, object, is_new, &self.releases, policy),
            Presence::Deleted => self.objects.remove(&key, is_new, policy),
        }
    }

    fn on_crd(&mut self, crd: &Value, policy: &impl Policy) {
        let Some(kind) = Kind::established_by(crd) else {
            return;
        };
        if !self.served.iter().any(|known| known.is_same_kind(&kind)) {
            self.served.push(kind.clone());
        }
        if policy.wants_kind(&kind.kind) {
            self.watch(Topic::Objects(kind));
        }
    }

    fn on_current(&mut self, topic: &Topic) {
        if let Some(status) = self.watches.get_mut(topic) {
            status.has_listed = true;
            status.is_current = true;
            status.failure = None;
        }
    }

    fn on_interrupted(&mut self, topic: &Topic, error: Error) {
        let Some(status) = self.watches.get_mut(topic) else {
            return;
        };
        status.is_current = false;
        // For a kind that has just been defined, an API server answers 404 at first, and 429 until its cache is full.
        let is_warming_up = match error.code() {
            Some(404) => matches!(topic, Topic::Objects(_)) && !status.has_listed,
            Some(429) => true,
            _ => false,
        };
        if !is_warming_up {
            status.failure.get_or_insert((error, Instant::now()));
        }
    }

    fn forget_kind(&mut self, kind: &Kind) {
        self.watches.remove(&Topic::Objects(kind.clone()));
        self.served.retain(|known| !known.is_same_kind(kind));
    }
}

#[cfg(test)]
mod tests;
