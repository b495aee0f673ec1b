//! The services that every controller gets, as from controller-runtime's manager: the runtime,
//! a work queue, tasks, and a way to say that it is stalled. None of them leads to another controller.

use std::collections::BTreeMap;

use fleet_twin_model::api::ObjectKey;
use fleet_twin_model::event::{Change, ClusterId, Stall, StallKind};
use fleet_twin_model::{Digest, InputCompleteness, Name, Time};

use super::ControllerTimer;
use super::task::{SpawnedTask, Task};
use crate::runtime::{KeyedTimer, Runtime, Timer};

/// The part of the [`Manager`] that lasts from one call to the next.
///
/// Invariant: each timer has at most one deadline, the earliest that was asked for, and the
/// runtime's queue has an entry for it. Any other entry for that timer is out of date.
#[derive(Default)]
pub(super) struct ManagerState {
    deadlines: BTreeMap<ControllerTimer, Time>,
    spawned: Vec<SpawnedTask>,
    /// The stall that the timeline last showed for each object on each cluster.
    stalls: BTreeMap<(ClusterId, Name), Stall>,
    /// Whether there has ever been a source, an EventTrigger, a ClusterHealthCheck or a classifier.
    reconciles_clusters: bool,
}

pub(super) struct Manager<'a> {
    pub runtime: &'a mut Runtime,
    state: &'a mut ManagerState,
}

impl ManagerState {
    #[inline]
    pub fn with<'a>(&'a mut self, runtime: &'a mut Runtime) -> Manager<'a> {
        Manager {
            runtime,
            state: self,
        }
    }

    pub fn is_due(&self, timer: ControllerTimer, at: Time) -> bool {
        self.deadlines.get(&timer) == Some(&at)
    }

    pub fn on_timer_fired(&mut self, timer: ControllerTimer) {
        let deadline = self.deadlines.remove(&timer);
        assert!(deadline.is_some(), "only a timer that is set can fire");
    }

    #[inline]
    pub fn has_spawned_tasks(&self) -> bool {
        !self.spawned.is_empty()
    }

    pub fn take_spawned_tasks(&mut self) -> Vec<SpawnedTask> {
        std::mem::take(&mut self.spawned)
    }
}

impl Manager<'_> {
    pub fn now(&self) -> Time {
        self.runtime.now()
    }

    /// Whether objects may exist that the input does not hold.
    pub fn is_input_partial(&self) -> bool {
        self.runtime.settings().completeness == InputCompleteness::Partial
    }

    /// Sets a timer, unless it is set for an earlier time already. It outlasts a restart.
    pub fn schedule(&mut self, timer: ControllerTimer, at: Time) {
        if self
            .state
            .deadlines
            .get(&timer)
            .is_none_or(|deadline| *deadline > at)
        {
            self.state.deadlines.insert(timer, at);
            let keyed = KeyedTimer {
                timer: Timer::Controller(timer),
                salt: Digest::of(&timer),
            };
            self.runtime.timers.push(at, keyed);
        }
    }

    /// Makes [`enqueue_cluster`](Self::enqueue_cluster) work. Until then there is nothing to reconcile.
    pub fn enable_cluster_reconciles(&mut self) {
        self.state.reconciles_clusters = true;
    }

    /// Has the EventTriggers, classifiers and ClusterHealthChecks of the cluster reconciled soon.
    pub fn enqueue_cluster(&mut self, cluster: ClusterId) {
        if self.state.reconciles_clusters {
            let salt = self.runtime.clusters[cluster].salt;
            let at = self.runtime.timers.after_reconcile_latency(salt);
            self.schedule(ControllerTimer::ReconcileCluster(cluster), at);
        }
    }

    /// Starts `work` as soon as the present timer has been handled. `C` is the calling controller.
    pub fn spawn<C: 'static>(&mut self, work: impl AsyncFnOnce(Task<C>) + 'static) {
        self.state.spawned.push(SpawnedTask::new(work));
    }

    /// Drops the tasks that have yet to start, and sets the timers again, which a restart has cleared.
    pub fn restart(&mut self) {
        self.state.spawned.clear();
        for (timer, at) in std::mem::take(&mut self.state.deadlines) {
            self.schedule(timer, at);
        }
    }

    /// Says that the controller of `object` fails on a cluster with this message, or no longer does.
    pub fn set_failure(&mut self, cluster: ClusterId, object: &ObjectKey, message: Option<Name>) {
        let stall = message.map(|message| Stall::new(StallKind::Failed, message));
        self.set_stall(cluster, object, stall);
    }

    /// Says why `object` makes no progress on a cluster, or that it does again. A stall blocks the fleet.
    pub fn set_stall(&mut self, cluster: ClusterId, object: &ObjectKey, stall: Option<Stall>) {
        let name = Name::from(object.to_string());
        let key = (cluster, name.clone());
        let previous = match &stall {
            Some(stall) => self.state.stalls.insert(key, stall.clone()),
            None => self.state.stalls.remove(&key),
        };
        if previous != stall {
            self.runtime
                .emit(cluster, Change::stalled(name, stall.as_ref()));
        }
    }
}
