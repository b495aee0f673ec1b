//! The watch from the store to the controllers: what a write triggers once it arrives.
//!
//! Writes arrive in order and a little late. Several writes to one object that are still on their
//! way arrive as one.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use crate::api::{Cluster, ClusterType, ObjectKey, Resource, kinds};
use crate::state::State;
use crate::store::Stored;
use crate::timers::Timer;
use crate::{Digest, Purpose, Span, Time};

/// From a write to its watch event.
pub(crate) const WATCH_LATENCY: (Span, Span) = (Span::millis(2), Span::millis(12));
/// Between two clusters' edits, when they are made one call at a time.
const EDIT_GAP: (Span, Span) = (Span::millis(20), Span::millis(200));

#[derive(Default)]
pub(crate) struct Deliveries {
    queue: VecDeque<(Time, Arc<ObjectKey>)>,
    queued: BTreeSet<Arc<ObjectKey>>,
}

impl Deliveries {
    pub fn is_next_at(&self, time: Time) -> bool {
        self.queue.front().is_some_and(|(at, _)| *at == time)
    }
}

impl State {
    pub fn queue_delivery(&mut self, key: &Arc<ObjectKey>) {
        if !self.deliveries.queued.insert(key.clone()) {
            return;
        }
        let (seed, ahead) = (self.settings.seed, self.deliveries.queue.len() as u64);
        let draw = |range| seed.between(Purpose::Delivery, Digest::of(key), self.now.as_millis(), range);
        let at = match self.deliveries.queue.back() {
            None => self.now + draw(WATCH_LATENCY),
            Some((last, _)) => {
                // On half of the seeds the controllers see a batch of cluster edits one by one.
                let one_by_one = seed.draw(Purpose::EditPace, Digest::default(), 0) % 2 == 1;
                let gap = match ClusterType::of(key) {
                    Some(_) if one_by_one => draw(EDIT_GAP),
                    Some(_) => Span::ZERO,
                    None => draw((Span::ZERO, WATCH_LATENCY.1)),
                };
                // Gaps shrink along a batch, so that even a large one arrives within seconds.
                (*last + Span::millis(gap.as_millis() / (1 + ahead / 4))).max(self.now + Span::millis(1))
            }
        };
        if ahead == 0 {
            self.timers.push_shared(at, Timer::Deliver);
        }
        self.deliveries.queue.push_back((at, key.clone()));
    }

    /// Delivers the writes that have arrived by `until`.
    pub fn deliver(&mut self, until: Time) {
        while let Some((_, key)) = self.deliveries.queue.pop_front_if(|(at, _)| *at <= until) {
            self.deliveries.queued.remove(&key);
            self.deliver_one(&key);
        }
        if let Some((at, _)) = self.deliveries.queue.front() {
            self.timers.push_shared(*at, Timer::Deliver);
        }
    }

    /// Brings the cache up to date at once, as a controller's first list does.
    pub fn deliver_all(&mut self) {
        while let Some((last, _)) = self.deliveries.queue.back() {
            self.deliver(*last);
        }
    }

    fn deliver_one(&mut self, key: &Arc<ObjectKey>) {
        let stored = self.store.get(key).cloned();
        match &stored {
            Some(stored) => self.cache.insert(key.clone(), stored.object.clone()),
            None => self.cache.remove(key),
        };
        if let Some(watchers) = self.memory.watchers.remove(key) {
            self.renders.forget_inputs();
            watchers.into_iter().for_each(|summary| self.inputs_changed(summary));
        }
        self.controllers_delivered(key, stored.as_ref());
        let resource = stored.as_ref().map(|stored| stored.resource.clone());
        match (&*key.group, &*key.kind, resource) {
            (_, _, Some(Resource::Cluster(cluster))) => {
                self.cluster_delivered(key, Some(cluster), stored.as_ref())
            }
            (_, _, None) if ClusterType::of(key).is_some() => self.cluster_delivered(key, None, None),
            (kinds::CONFIG_GROUP, "ClusterProfile" | "Profile", _) => self.profile_delivered(key, stored),
            (_, _, Some(Resource::Set(set))) => self.set_delivered(key, Some(set)),
            (kinds::LIB_GROUP, "ClusterSet" | "Set", None) => self.set_delivered(key, None),
            ("", "Secret" | "ServiceAccount", Some(_)) => self.issue_tokens(key),
            _ => {}
        }
    }

    fn cluster_delivered(&mut self, key: &ObjectKey, new: Option<Arc<Cluster>>, stored: Option<&Stored>) {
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
        self.cluster_changed_for_sets(id);
        self.cluster_changed_for_profiles(id, triggers);
        self.controllers_cluster_changed(id);
        self.schedule_drift_collection();
    }
}
