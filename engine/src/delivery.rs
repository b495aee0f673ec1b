//! The watch from the store to the controllers: what a write triggers once it arrives.
//!
//! Writes arrive in order and a little late. Several writes to one object that are still on their
//! way arrive as one.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use fleet_twin_model::api::{Cluster, ClusterType, ObjectKey, Resource, kinds};
use fleet_twin_model::{Digest, Duration, Name, Purpose, Time};

use crate::state::State;
use crate::store::Stored;
use crate::timers::Timer;

/// From a write to its watch event.
pub(crate) const WATCH_LATENCY: (Duration, Duration) = (Duration::millis(2), Duration::millis(12));
/// Between two clusters' edits, when they are made one call at a time.
const EDIT_GAP: (Duration, Duration) = (Duration::millis(20), Duration::millis(200));

#[derive(Default)]
pub(crate) struct Deliveries {
    queue: VecDeque<(Time, Arc<ObjectKey>)>,
    queued: BTreeSet<Arc<ObjectKey>>,
    /// The watches that hang: of one kind or of all, and until when.
    stale: Vec<(Option<Name>, Time)>,
    /// What has arrived at a watch that hangs, in order.
    held: Vec<Arc<ObjectKey>>,
}

impl Deliveries {
    pub fn is_next_at(&self, time: Time) -> bool {
        self.queue.front().is_some_and(|(at, _)| *at == time)
            || self.stale.iter().any(|(_, end)| *end == time)
    }

    fn is_stale(&self, key: &ObjectKey) -> bool {
        self.stale
            .iter()
            .any(|(kind, _)| kind.as_ref().is_none_or(|kind| *kind == key.kind))
    }
}

impl State {
    pub fn queue_delivery(&mut self, key: &Arc<ObjectKey>) {
        if !self.deliveries.queued.insert(key.clone()) {
            return;
        }
        let (seed, ahead) = (self.settings.seed, self.deliveries.queue.len() as u64);
        let draw = |range| {
            seed.between(
                Purpose::Delivery,
                Digest::of(key),
                self.now.as_millis(),
                range,
            )
        };
        let at = match self.deliveries.queue.back() {
            None => self.now + draw(WATCH_LATENCY),
            Some((last, _)) => {
                // On half of the seeds the controllers see a batch of cluster edits one by one.
                let one_by_one = seed.draw(Purpose::EditPace, Digest::default(), 0) % 2 == 1;
                let gap = match ClusterType::of(key) {
                    Some(_) if one_by_one => draw(EDIT_GAP),
                    Some(_) => Duration::ZERO,
                    None => draw((Duration::ZERO, WATCH_LATENCY.1)),
                };
                // Gaps shrink along a batch, so that even a large one arrives within seconds.
                (*last + Duration::millis(gap.as_millis() / (1 + ahead / 4)))
                    .max(self.now + Duration::millis(1))
            }
        };
        if ahead == 0 {
            self.timers.push_shared(at, Timer::Deliver);
        }
        self.deliveries.queue.push_back((at, key.clone()));
    }

    /// Keeps writes to objects of `kind`, or to all, from the controllers for so long.
    pub fn hold_deliveries(&mut self, kind: Option<Name>, span: Duration) {
        self.deliveries.stale.push((kind, self.now + span));
        self.timers.push_shared(self.now + span, Timer::Deliver);
    }

    /// Delivers the writes that have arrived by `until`.
    pub fn deliver(&mut self, until: Time) {
        self.deliveries.stale.retain(|(_, end)| *end > until);
        std::mem::take(&mut self.deliveries.held)
            .into_iter()
            .for_each(|key| self.arrive(key));
        while let Some((_, key)) = self.deliveries.queue.pop_front_if(|(at, _)| *at <= until) {
            self.arrive(key);
        }
        if let Some((at, _)) = self.deliveries.queue.front() {
            self.timers.push_shared(*at, Timer::Deliver);
        }
    }

    /// Brings the cache up to date at once, as a controller's first list does.
    pub fn deliver_all(&mut self) {
        if !std::mem::take(&mut self.deliveries.stale).is_empty() {
            self.deliver(self.now);
        }
        while let Some((last, _)) = self.deliveries.queue.back() {
            self.deliver(*last);
        }
    }

    fn arrive(&mut self, key: Arc<ObjectKey>) {
        if self.deliveries.is_stale(&key) {
            return self.deliveries.held.push(key);
        }
        self.deliveries.queued.remove(&key);
        self.deliver_one(&key);
    }

    fn deliver_one(&mut self, key: &Arc<ObjectKey>) {
        let stored = self.store.get(key).cloned();
        match &stored {
            Some(stored) => self.cache.insert(key.clone(), stored.object.clone()),
            None => self.cache.remove(key),
        };
        if let Some(watchers) = self.memory.watchers.remove(key) {
            self.renders.forget_inputs();
            watchers
                .into_iter()
                .for_each(|summary| self.inputs_changed(summary));
        }
        self.controllers_delivered(key, stored.as_ref());
        let resource = stored.as_ref().map(|stored| stored.resource.clone());
        match (&*key.group, &*key.kind, resource) {
            (_, _, Some(Resource::Cluster(cluster))) => {
                self.cluster_delivered(key, Some(cluster), stored.as_ref())
            }
            (_, _, None) if ClusterType::of(key).is_some() => {
                self.cluster_delivered(key, None, None)
            }
            (kinds::CONFIG_GROUP, "ClusterProfile" | "Profile", _) => {
                self.profile_delivered(key, stored)
            }
            (_, _, Some(Resource::Set(set))) => self.set_delivered(key, Some(set)),
            (kinds::LIB_GROUP, "ClusterSet" | "Set", None) => self.set_delivered(key, None),
            ("", "Secret" | "ServiceAccount", Some(_)) => self.issue_tokens(key),
            _ => {}
        }
    }

    fn cluster_delivered(
        &mut self,
        key: &ObjectKey,
        new: Option<Arc<Cluster>>,
        stored: Option<&Stored>,
    ) {
        let id = self.cluster_id(key);
        let deleting = stored.is_some_and(|stored| stored.deleted.is_some());
        let slot = &mut self.clusters[id];
        let triggers = match (&slot.cached, &new) {
            (Some(old), Some(new)) => {
                let annotations =
                    |cluster: &Cluster| cluster.manifest.body()["metadata"]["annotations"].clone();
                (&old.labels, old.ready, slot.deleting) != (&new.labels, new.ready, deleting)
                    || (old.paused && !new.paused)
                    || annotations(old) != annotations(new)
            }
            _ => true,
        };
        (slot.cached, slot.deleting) = (new, deleting);
        for summary in slot.summaries.clone() {
            self.inputs_changed(summary);
        }
        self.news(id);
        self.cluster_changed_for_sets(id, triggers);
        self.cluster_changed_for_profiles(id, triggers);
        self.controllers_cluster_changed(id);
        self.schedule_drift_collection();
    }
}
