//! ClusterSets and Sets: up to `maxReplicas` clusters, kept for as long as they match and answer.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::api::{ObjectKey, Profile, Set, kinds};
use crate::event::ClusterId;
use crate::state::{SetId, State};
use crate::timers::{Alarm, Schedule, Timer};
use crate::{Digest, Name, Purpose};

pub(crate) struct SetSlot {
    pub key: ObjectKey,
    pub cached: Option<Arc<Set>>,
    pub selected: BTreeSet<ClusterId>,
    pub alarm: Alarm,
    pub schedule: Schedule,
}

/// The key of the set that `profile` means by `name`.
fn set_key(profile: &Profile, name: &Name) -> ObjectKey {
    let kind = if profile.key.namespace.is_empty() { "ClusterSet" } else { "Set" };
    ObjectKey::new(kinds::LIB_GROUP, kind, &profile.key.namespace, name)
}

impl State {
    pub fn set_delivered(&mut self, key: &ObjectKey, set: Option<Arc<Set>>) {
        let id = self.sets.intern(key, |id| SetSlot {
            key: key.clone(),
            cached: None,
            selected: BTreeSet::new(),
            alarm: Alarm { timer: Timer::Set(id), salt: Digest::of(key) },
            schedule: Schedule::Idle,
        });
        self.sets[id].cached = set;
        self.trigger_set(id);
    }

    pub fn trigger_set(&mut self, id: SetId) {
        let slot = &mut self.sets[id];
        self.timers.trigger(&mut slot.schedule, slot.alarm, self.now);
    }

    pub fn cluster_changed_for_sets(&mut self, cluster: ClusterId) {
        for id in self.sets.ids() {
            let slot = &self.sets[id];
            let has_room = slot.cached.as_ref().is_some_and(|set| slot.selected.len() < set.max_replicas);
            if slot.selected.contains(&cluster) || (has_room && self.is_eligible(id, cluster)) {
                self.trigger_set(id);
            }
        }
    }

    pub fn is_in_a_set_of(&self, profile: &Profile, cluster: ClusterId) -> bool {
        let mut sets =
            profile.spec.set_refs.iter().filter_map(|name| self.sets.find(&set_key(profile, name)));
        sets.any(|set| self.sets[set].selected.contains(&cluster))
    }

    fn is_eligible(&self, id: SetId, cluster: ClusterId) -> bool {
        let connected = self.clusters[cluster].cached.as_ref().is_some_and(|cluster| cluster.connected);
        connected && self.sets[id].cached.as_ref().is_some_and(|set| self.is_chosen(&set.choice, cluster))
    }

    pub fn reconcile_set(&mut self, id: SetId) {
        let slot = &self.sets[id];
        let wanted = slot.cached.as_ref().map_or(0, |set| set.max_replicas);
        let mut selected: BTreeSet<_> = slot
            .selected
            .iter()
            .copied()
            .filter(|cluster| self.is_eligible(id, *cluster))
            .take(wanted)
            .collect();
        if selected.len() < wanted {
            let mut spare: Vec<_> =
                self.clusters.ids().filter(|c| !selected.contains(c) && self.is_eligible(id, *c)).collect();
            spare.sort_by_cached_key(|c| {
                self.settings.seed.draw(Purpose::SetOrder, slot.alarm.salt, self.clusters[*c].salt.0)
            });
            spare.truncate(wanted - selected.len());
            selected.extend(spare);
        }
        let changed: Vec<_> = selected.symmetric_difference(&slot.selected).copied().collect();
        let key = slot.key.clone();
        (self.sets[id].selected, self.sets[id].schedule) = (selected, Schedule::Idle);
        changed.iter().for_each(|cluster| self.controllers_cluster_changed(*cluster));
        for profile in self.profiles.ids().filter(|_| !changed.is_empty()) {
            let refers =
                |cached: &Arc<Profile>| cached.spec.set_refs.iter().any(|name| set_key(cached, name) == key);
            if self.profiles[profile].cached.as_ref().is_some_and(refers) {
                changed.iter().for_each(|cluster| self.revisit(profile, *cluster));
                self.trigger_profile(profile);
            }
        }
    }
}
