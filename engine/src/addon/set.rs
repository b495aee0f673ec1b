//! ClusterSets and Sets: up to `maxReplicas` clusters, kept for as long as they match and answer.
//!
//! Mirrors addon-controller v1.14, `controllers/set_utils.go`.

use std::collections::BTreeSet;
use std::sync::Arc;

use fleet_twin_model::api::{ClusterType, ObjectKey, Profile, Set, kinds};
use fleet_twin_model::event::ClusterId;
use fleet_twin_model::{Digest, DrawPurpose, Duration, Name, Time};
use serde_json::{Value, json};

use crate::management::ManagementCluster;
use crate::runtime::{ClusterEntry, KeyedTimer, Runtime, Schedule, Timer};
use crate::table::{Table, define_id};

/// How often the controller looks at every set, whether or not something woke it.
const RESYNC_INTERVAL: Duration = Duration::seconds(600);

define_id!(SetId);

/// Every set that there ever was. After its reconcile, a set has selected only clusters that match
/// it and answer, and at most `maxReplicas` of them.
#[derive(Default)]
pub(crate) struct SetController {
    sets: Table<SetId, SetState>,
}

struct SetState {
    key: ObjectKey,
    cached: Option<Arc<Set>>,
    selected: BTreeSet<ClusterId>,
    /// The same clusters, in the order in which they were selected.
    selection_order: Vec<ClusterId>,
    timer: KeyedTimer,
    schedule: Schedule,
}

/// What one reconcile of a set has changed.
pub(crate) struct SelectionChange {
    pub set: ObjectKey,
    /// Each cluster that was selected (true) or dropped (false).
    pub clusters: Vec<(ClusterId, bool)>,
}

/// The key of the set that an entry of the profile's `setRefs` names.
pub(super) fn set_key(profile: &Profile, name: &Name) -> ObjectKey {
    let kind = if profile.key.namespace.is_empty() {
        "ClusterSet"
    } else {
        "Set"
    };
    ObjectKey::new(kinds::LIB_GROUP, kind, &profile.key.namespace, name)
}

impl SetController {
    /// Whether the set with this key has selected the cluster.
    pub fn selects(&self, set: &ObjectKey, cluster: ClusterId) -> bool {
        let id = self.sets.find(set);
        id.is_some_and(|id| self.sets[id].selected.contains(&cluster))
    }

    pub(super) fn schedule(&self, id: SetId) -> Schedule {
        self.sets[id].schedule
    }

    pub(super) fn on_watch_event(
        &mut self,
        runtime: &mut Runtime,
        management: &ManagementCluster,
        key: &ObjectKey,
        set: Option<Arc<Set>>,
    ) {
        let id = self.sets.intern(key, |id| SetState::new(id, key));
        let state = &mut self.sets[id];
        // An exported set keeps the clusters that its status names.
        if let Some(set) = &set
            && state.cached.is_none()
            && runtime.now() == Time::ZERO
        {
            let exported = set.exported.iter();
            state.select(
                exported
                    .map(|key| management.cluster_id(runtime, key))
                    .collect(),
            );
        }
        state.cached = set;
        state.trigger(runtime);
    }

    /// `passes_predicates` is false for a change that the controller does not watch, such as one of `connectionStatus`.
    pub(super) fn on_cluster_event(
        &mut self,
        runtime: &mut Runtime,
        cluster: ClusterId,
        passes_predicates: bool,
    ) {
        for id in self.sets.ids() {
            let state = &mut self.sets[id];
            let entry = &runtime.clusters[cluster];
            let would_change = if state.selected.contains(&cluster) {
                !state.is_eligible(entry)
            } else {
                state.selected.len() < state.max_replicas() && state.is_eligible(entry)
            };
            let is_idle = state.schedule == Schedule::Idle;
            if passes_predicates && (would_change || (!is_idle && state.matches(entry))) {
                state.trigger(runtime);
            } else if would_change && is_idle {
                let resync = Time::ZERO.next_tick(RESYNC_INTERVAL, runtime.now());
                state.schedule = runtime.timers.schedule_at(resync, state.timer);
                runtime.note(format!(
                    "a change of connectionStatus does not wake {}; it acts at the next resync, within 10 minutes",
                    state.key
                ));
            }
        }
    }

    pub(super) fn reconcile(&mut self, runtime: &mut Runtime, id: SetId) -> SelectionChange {
        let state = &mut self.sets[id];
        runtime.log_reconcile(|| &state.key);
        state.schedule = Schedule::Idle;
        let wanted = state.max_replicas();
        let mut order = state.selection_order.clone();
        order.retain(|cluster| state.is_eligible(&runtime.clusters[*cluster]));
        if order.len() > wanted {
            order.truncate(wanted.saturating_sub(1));
            if wanted > 0 {
                runtime.note(format!(
                    "on a lower maxReplicas, {} drops one cluster too many, and then selects one again",
                    state.key
                ));
                state.trigger(runtime);
            }
        } else if order.len() < wanted {
            let kept: BTreeSet<_> = order.iter().copied().collect();
            let spare = state
                .matching_clusters(runtime)
                .into_iter()
                .filter(|cluster| {
                    !kept.contains(cluster) && state.is_eligible(&runtime.clusters[*cluster])
                });
            order.extend(spare.take(wanted - order.len()));
        }
        assert!(order.len() <= wanted, "a set keeps to its maxReplicas");
        let before = state.select(order);
        let changed = state.selected.symmetric_difference(&before);
        SelectionChange {
            set: state.key.clone(),
            clusters: changed
                .map(|cluster| (*cluster, state.selected.contains(cluster)))
                .collect(),
        }
    }

    pub(super) fn restart(&mut self, runtime: &mut Runtime) {
        for id in self.sets.ids() {
            self.sets[id].schedule = Schedule::Idle;
            self.sets[id].trigger(runtime);
        }
    }

    pub(super) fn status(&self, runtime: &Runtime, key: &ObjectKey) -> Value {
        let Some(id) = self.sets.find(key) else {
            return json!({});
        };
        let state = &self.sets[id];
        let clusters = &runtime.clusters;
        json!({
            "matchingClusterRefs": clusters.object_references(state.matching_clusters(runtime)),
            "selectedClusterRefs": clusters.object_references(state.selection_order.iter().copied()),
        })
    }
}

impl SetState {
    fn new(id: SetId, key: &ObjectKey) -> Self {
        Self {
            key: key.clone(),
            cached: None,
            selected: BTreeSet::new(),
            selection_order: Vec::new(),
            timer: KeyedTimer {
                timer: Timer::ReconcileSet(id),
                salt: Digest::of(key),
            },
            schedule: Schedule::Idle,
        }
    }

    /// Replaces the selection, and returns the one before.
    fn select(&mut self, order: Vec<ClusterId>) -> BTreeSet<ClusterId> {
        self.selection_order = order;
        let selected = self.selection_order.iter().copied().collect();
        std::mem::replace(&mut self.selected, selected)
    }

    fn trigger(&mut self, runtime: &mut Runtime) {
        runtime.timers.trigger(&mut self.schedule, self.timer);
    }

    fn max_replicas(&self) -> usize {
        self.cached.as_ref().map_or(0, |set| set.max_replicas)
    }

    fn matches(&self, cluster: &ClusterEntry) -> bool {
        let set = self.cached.as_ref();
        set.is_some_and(|set| cluster.matches(&set.choice))
    }

    fn is_eligible(&self, cluster: &ClusterEntry) -> bool {
        let object = cluster.cached.as_ref();
        object.is_some_and(|object| object.connected) && self.matches(cluster)
    }

    /// The matching clusters in the order in which Sveltos tries them. Those of the selector come
    /// first, Cluster API's before the others and each in a cache's arbitrary order. Those of
    /// `clusterRefs` follow.
    fn matching_clusters(&self, runtime: &Runtime) -> Vec<ClusterId> {
        let Some(set) = &self.cached else {
            return Vec::new();
        };
        let clusters = &runtime.clusters;
        let mut matching: Vec<_> = clusters
            .ids()
            .filter(|id| self.matches(&clusters[*id]))
            .collect();
        matching.sort_by_cached_key(|id| {
            let cluster = &clusters[*id];
            let by_selector = cluster
                .cached
                .as_ref()
                .is_some_and(|object| object.ready && set.choice.selector.matches(&object.labels));
            let position_in_refs =
                (!by_selector).then(|| set.refs.iter().position(|key| *key == cluster.key));
            let seed = runtime.settings().seed;
            let draw = seed.draw(DrawPurpose::SetOrder, self.timer.salt, cluster.salt.0);
            (
                position_in_refs,
                cluster.cluster_type() != ClusterType::Capi,
                draw,
            )
        });
        matching
    }
}
