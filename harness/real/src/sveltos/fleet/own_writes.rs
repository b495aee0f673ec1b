//! The run's own writes to one cluster. A step ends only when the watches have reported them, and the timeline does
//! not take them for Sveltos's.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::cluster::{Presence, is_terminating, metadata, object_key};
use crate::watch_cache::Objects;

#[derive(Default)]
pub(super) struct OwnWrites {
    all: BTreeSet<OwnWrite>,
    /// The writes that no watch has reported yet.
    unseen: BTreeSet<OwnWrite>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct OwnWrite {
    uid: String,
    effect: Effect,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Effect {
    /// The write gave the object this resourceVersion.
    Version(u64),
    Deletion,
}

impl OwnWrites {
    /// `stored` is the object as the API server has returned it.
    pub fn add_write(&mut self, stored: &Value, cache: &Objects) {
        let write = OwnWrite::that_led_to(stored, Presence::Present);
        // A write that changes nothing brings no event, so the cache may have its version already.
        let cached = cache.get(&object_key(stored));
        if !cached.is_some_and(|cached| write.shows_in(&cached.stored, Presence::Present)) {
            self.unseen.insert(write.clone());
        }
        self.all.insert(write);
    }

    /// `stored` is the object as it was before its deletion.
    pub fn add_deletion(&mut self, stored: &Value, cache: &Objects) {
        let write = OwnWrite::that_led_to(stored, Presence::Deleted);
        // No event need come for an object that is not in the cache, or is terminating already.
        if let Some(cached) = cache.get(&object_key(stored))
            && metadata(&cached.stored, "uid") == write.uid
            && !is_terminating(&cached.stored)
        {
            self.unseen.insert(write.clone());
        }
        self.all.insert(write);
    }

    /// Takes an object that a watch has reported.
    pub fn observe(&mut self, object: &Value, presence: Presence) {
        self.unseen
            .retain(|write| !write.shows_in(object, presence));
    }

    pub fn are_all_seen(&self) -> bool {
        self.unseen.is_empty()
    }

    /// Whether it was the run that brought the object into this state.
    pub fn contains(&self, object: &Value, presence: Presence) -> bool {
        self.all.contains(&OwnWrite::that_led_to(object, presence))
    }
}

impl OwnWrite {
    fn that_led_to(object: &Value, presence: Presence) -> Self {
        Self {
            uid: metadata(object, "uid").into(),
            effect: match presence {
                Presence::Present => Effect::Version(resource_version(object)),
                Presence::Deleted => Effect::Deletion,
            },
        }
    }

    /// Whether this state of an object comes from the write, or from a later one.
    fn shows_in(&self, object: &Value, presence: Presence) -> bool {
        if metadata(object, "uid") != self.uid {
            return false;
        }
        match (presence, self.effect) {
            (Presence::Deleted, _) => true,
            (Presence::Present, Effect::Version(version)) => resource_version(object) >= version,
            (Presence::Present, Effect::Deletion) => is_terminating(object),
        }
    }
}

fn resource_version(object: &Value) -> u64 {
    metadata(object, "resourceVersion").parse().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn config_map(uid: &str, version: u64) -> Value {
        let metadata = json!({"name": "a", "uid": uid, "resourceVersion": version.to_string()});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
    }

    #[test]
    fn a_write_is_seen_once_its_object_has_come_as_far() {
        let mut writes = OwnWrites::default();
        writes.add_write(&config_map("one", 5), &Objects::default());
        writes.observe(&config_map("one", 4), Presence::Present);
        writes.observe(&config_map("other", 6), Presence::Present);
        assert!(!writes.are_all_seen());
        writes.observe(&config_map("one", 7), Presence::Present);
        assert!(writes.are_all_seen());
    }

    #[test]
    fn only_the_version_that_the_run_wrote_is_its_own() {
        let mut writes = OwnWrites::default();
        writes.add_write(&config_map("one", 5), &Objects::default());
        assert!(writes.contains(&config_map("one", 5), Presence::Present));
        assert!(!writes.contains(&config_map("one", 6), Presence::Present));
        assert!(!writes.contains(&config_map("one", 5), Presence::Deleted));
    }
}
