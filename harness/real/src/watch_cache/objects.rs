//! The objects of the watched kinds, and what the timeline has been shown of them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use fleet_twin_model::api::{LiveObject, ObjectKey, kinds};
use fleet_twin_model::event::Change;
use serde_json::Value;

use super::{Policy, Releases};
use crate::cluster::{Kind, Presence, is_terminating};

#[derive(Default)]
pub(crate) struct Objects(BTreeMap<Arc<ObjectKey>, CachedObject>);

pub(crate) struct CachedObject {
    /// The object as the API server has it.
    pub stored: Arc<Value>,
    /// The object as the timeline has it, unless the policy leaves it out.
    pub shown: Option<LiveObject>,
    /// Since when a shown object has been waiting for its controller or a finalizer, if that began in the run.
    pub pending_since: Option<Instant>,
}

/// A change of one object, for a [`Policy`] to judge.
pub(crate) struct ObjectUpdate<'a> {
    pub key: &'a Arc<ObjectKey>,
    /// The object as it is now, or as it last was if it is deleted.
    pub object: &'a Value,
    pub before: Option<&'a CachedObject>,
    pub presence: Presence,
    /// Whether the change has just happened, as opposed to being found by a first list.
    pub is_new: bool,
}

impl ObjectUpdate<'_> {
    pub fn shown_before(&self) -> Option<&LiveObject> {
        self.before?.shown.as_ref()
    }
}

impl Objects {
    pub fn get(&self, key: &ObjectKey) -> Option<&CachedObject> {
        self.0.get(key)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Arc<ObjectKey>, &CachedObject)> {
        self.0.iter()
    }

    pub(super) fn store(
        &mut self,
        key: Arc<ObjectKey>,
        object: Arc<Value>,
        is_new: bool,
        releases: &Releases,
        policy: &impl Policy,
    ) -> Vec<Change> {
        let before = self.0.remove(&key);
        let update = ObjectUpdate {
            key: &key,
            object: &object,
            before: before.as_ref(),
            presence: Presence::Present,
            is_new,
        };
        let shown = policy.show(&update, releases);
        let changes = match (&shown, update.shown_before()) {
            (Some(now), Some(before)) if look_alike(now, before) => Vec::new(),
            (Some(now), _) => changes_for(&update, now, policy),
            (None, _) => Vec::new(),
        };
        let mut pending_since = None;
        if shown.is_some() && is_pending(&key, &object) {
            let earlier = before.and_then(|before| before.pending_since);
            pending_since = earlier.or(is_new.then(Instant::now));
        }
        let cached = CachedObject {
            stored: object,
            shown,
            pending_since,
        };
        self.0.insert(key, cached);
        changes
    }

    pub(super) fn refresh(
        &mut self,
        key: &ObjectKey,
        releases: &Releases,
        policy: &impl Policy,
    ) -> Vec<Change> {
        let Some((key, cached)) = self.0.get_key_value(key) else {
            return Vec::new();
        };
        self.store(key.clone(), cached.stored.clone(), false, releases, policy)
    }

    pub(super) fn remove(
        &mut self,
        key: &Arc<ObjectKey>,
        is_new: bool,
        policy: &impl Policy,
    ) -> Vec<Change> {
        let Some(before) = self.0.remove(key) else {
            return Vec::new();
        };
        let Some(last_shown) = &before.shown else {
            return Vec::new();
        };
        let update = ObjectUpdate {
            key,
            object: &before.stored,
            before: Some(&before),
            presence: Presence::Deleted,
            is_new,
        };
        changes_for(&update, last_shown, policy)
    }

    pub(super) fn remove_kind(
        &mut self,
        kind: &Kind,
        is_new: bool,
        policy: &impl Policy,
    ) -> Vec<Change> {
        let mut keys: Vec<_> = self.0.keys().cloned().collect();
        keys.retain(|key| key.kind == *kind.kind && key.group == *kind.group());
        let mut changes = Vec::new();
        for key in &keys {
            changes.extend(self.remove(key, is_new, policy));
        }
        changes
    }
}

fn changes_for(update: &ObjectUpdate<'_>, shown: &LiveObject, policy: &impl Policy) -> Vec<Change> {
    let by_hand = policy.is_by_hand(update, shown);
    let mut changes = vec![Change::Resource {
        key: update.key.clone(),
        object: update.presence.exists().then(|| shown.clone()),
        by_hand,
    }];
    if !by_hand && let Some(action) = policy.inferred_write(update, shown) {
        let key = update.key.clone();
        changes.push(Change::Object { action, key });
    }
    changes
}

fn look_alike(a: &LiveObject, b: &LiveObject) -> bool {
    a.manifest.digest() == b.manifest.digest() && a.owner == b.owner && a.release == b.release
}

/// Whether the object is being deleted, or is a workload whose controller has not seen its latest spec.
fn is_pending(key: &ObjectKey, object: &Value) -> bool {
    let generation = object["metadata"]["generation"].as_u64();
    let observed_generation = object["status"]["observedGeneration"].as_u64();
    is_terminating(object) || (kinds::is_workload(&key.kind) && generation > observed_generation)
}
