//! ClusterSets and Sets: up to `maxReplicas` clusters, kept for as long as they match and answer.
//!
//! Mirrors addon-controller v1.14, `controllers/set_utils.go`.

use std::collections::BTreeSet;
use std::sync::Arc;

use fleet_twin_model::api::{ClusterType, ObjectKey, Profile, Set, kinds};
use fleet_twin_model::event::ClusterId;
use fleet_twin_model::{Digest, Duration, Name, Purpose, Time};
use serde_json::{Value, json};

use crate::state::{SetId, State};
use crate::timers::{Alarm, Schedule, Timer};

/// How often the controller looks at every set, whether or not something woke it.
const RESYNC: Duration = Duration::seconds(600);

pub(crate) struct SetSlot {
    pub key: ObjectKey,
    pub cached: Option<Arc<Set>>,
    pub selected: BTreeSet<ClusterId>,
    /// The same clusters, in the order in which they were selected.
    order: Vec<ClusterId>,
    pub alarm: Alarm,
    pub schedule: Schedule,
}

/// The key of the set that `profile` means by `name`.
fn set_key(profile: &Profile, name: &Name) -> ObjectKey {
    let kind = if profile.key.namespace.is_empty() {
        "ClusterSet"
    } else {
        "Set"
    };
    ObjectKey::new(kinds::LIB_GROUP, kind, &profile.key.namespace, name)
}

impl State {
    pub fn set_delivered(&mut self, key: &ObjectKey, set: Option<Arc<Set>>) {
        let id = self.sets.intern(key, |id| SetSlot {
            key: key.clone(),
            cached: None,
            selected: BTreeSet::new(),
            order: Vec::new(),
            alarm: Alarm {
                timer: Timer::Set(id),
                salt: Digest::of(key),
            },
            schedule: Schedule::Idle,
        });
        // An exported set keeps the clusters that its status names.
        if let Some(set) = set
            .as_ref()
            .filter(|_| self.sets[id].cached.is_none() && self.now == Time::ZERO)
        {
            let order: Vec<_> = set
                .exported
                .iter()
                .map(|cluster| self.cluster_id(cluster))
                .collect();
            (self.sets[id].selected, self.sets[id].order) =
                (order.iter().copied().collect(), order);
        }
        self.sets[id].cached = set;
        self.trigger_set(id);
    }

    pub fn trigger_set(&mut self, id: SetId) {
        let slot = &mut self.sets[id];
        self.timers
            .trigger(&mut slot.schedule, slot.alarm, self.now);
    }

    /// `triggers` is false for a change that the controller does not watch, such as of `connectionStatus`.
    pub fn cluster_changed_for_sets(&mut self, cluster: ClusterId, triggers: bool) {
        for id in self.sets.ids() {
            let (slot, is_eligible) = (&self.sets[id], self.is_eligible(id, cluster));
            let has_room = slot
                .cached
                .as_ref()
                .is_some_and(|set| slot.selected.len() < set.max_replicas);
            let is_due = if slot.selected.contains(&cluster) {
                !is_eligible
            } else {
                has_room && is_eligible
            };
            if triggers
                && (is_due || (slot.schedule != Schedule::Idle && self.is_matching(id, cluster)))
            {
                self.trigger_set(id);
            } else if is_due && slot.schedule == Schedule::Idle {
                let key = slot.key.clone();
                let slot = &mut self.sets[id];
                self.timers.set(
                    &mut slot.schedule,
                    slot.alarm,
                    Time::ZERO.next_tick(RESYNC, self.now),
                );
                self.note(format!("a change of connectionStatus does not wake {key}; it acts at the next resync, within 10 minutes"));
            }
        }
    }

    pub fn is_in_a_set_of(&self, profile: &Profile, cluster: ClusterId) -> bool {
        let mut sets = profile
            .spec
            .set_refs
            .iter()
            .filter_map(|name| self.sets.find(&set_key(profile, name)));
        sets.any(|set| self.sets[set].selected.contains(&cluster))
    }

    fn is_matching(&self, id: SetId, cluster: ClusterId) -> bool {
        self.sets[id]
            .cached
            .as_ref()
            .is_some_and(|set| self.is_chosen(&set.choice, cluster))
    }

    fn is_eligible(&self, id: SetId, cluster: ClusterId) -> bool {
        self.clusters[cluster]
            .cached
            .as_ref()
            .is_some_and(|cluster| cluster.connected)
            && self.is_matching(id, cluster)
    }

    /// Those that the selector matches, Cluster API's first and in a cache's arbitrary order; then `clusterRefs`.
    fn matching_order(&self, id: SetId) -> Vec<ClusterId> {
        let Some(set) = &self.sets[id].cached else {
            return Vec::new();
        };
        let mut matching: Vec<_> = self
            .clusters
            .ids()
            .filter(|cluster| self.is_matching(id, *cluster))
            .collect();
        matching.sort_by_cached_key(|cluster| {
            let slot = &self.clusters[*cluster];
            let is_selected = slot
                .cached
                .as_ref()
                .is_some_and(|it| it.ready && set.choice.selector.matches(&it.labels));
            let named = (!is_selected).then(|| set.refs.iter().position(|key| *key == slot.key));
            let draw =
                self.settings
                    .seed
                    .draw(Purpose::SetOrder, self.sets[id].alarm.salt, slot.salt.0);
            (named, slot.cluster_type() != ClusterType::Capi, draw)
        });
        matching
    }

    pub fn reconcile_set(&mut self, id: SetId) {
        self.log_reconcile(|| &self.sets[id].key);
        let wanted = self.sets[id]
            .cached
            .as_ref()
            .map_or(0, |set| set.max_replicas);
        let mut order = self.sets[id].order.clone();
        order.retain(|cluster| self.is_eligible(id, *cluster));
        let overshoots = order.len() > wanted && wanted > 0;
        if order.len() > wanted {
            order.truncate(wanted.saturating_sub(1));
        } else if order.len() < wanted {
            let kept: BTreeSet<_> = order.iter().copied().collect();
            let spare = self
                .matching_order(id)
                .into_iter()
                .filter(|c| !kept.contains(c) && self.is_eligible(id, *c));
            order.extend(spare.take(wanted - kept.len()));
        }
        let slot = &mut self.sets[id];
        let selected: BTreeSet<_> = order.iter().copied().collect();
        let (key, changed): (_, Vec<_>) = (
            slot.key.clone(),
            selected
                .symmetric_difference(&slot.selected)
                .copied()
                .collect(),
        );
        (slot.selected, slot.order, slot.schedule) = (selected, order, Schedule::Idle);
        if overshoots {
            self.note(format!(
                "on a lower maxReplicas, {key} drops one cluster too many, and then selects one again"
            ));
            self.trigger_set(id);
        }
        for &cluster in &changed {
            let is_taken = self.sets[id].selected.contains(&cluster);
            self.tell(
                cluster,
                &key,
                if is_taken {
                    "selects the cluster"
                } else {
                    "drops the cluster"
                },
            );
            self.controllers_cluster_changed(cluster);
        }
        for profile in self.profiles.ids().filter(|_| !changed.is_empty()) {
            let refers = |cached: &Arc<Profile>| {
                cached
                    .spec
                    .set_refs
                    .iter()
                    .any(|name| set_key(cached, name) == key)
            };
            if self.profiles[profile].cached.as_ref().is_some_and(refers) {
                changed
                    .iter()
                    .for_each(|cluster| self.revisit(profile, *cluster));
                self.trigger_profile(profile);
            }
        }
    }

    pub fn set_status(&self, key: &ObjectKey) -> Value {
        self.sets.find(key).map_or(json!({}), |id| {
            json!({
                "matchingClusterRefs": self.cluster_refs(self.matching_order(id)),
                "selectedClusterRefs": self.cluster_refs(self.sets[id].order.iter().copied()),
            })
        })
    }
}
