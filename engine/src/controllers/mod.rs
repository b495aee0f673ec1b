//! The controllers beside the add-on controller, and the one place at which the engine calls them.
//!
//! Each keeps its state in [`Controllers`], is woken by a [`Wake`], and reaches clusters through a
//! [`Task`]. In a fleet that has none of its objects, each returns at once from every hook.
#![allow(dead_code, unused_variables, unused_imports)]

mod task;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;
pub(crate) use task::{Task, Tasks};

use crate::api::ObjectKey;
use crate::event::{Change, ClusterId};
use crate::state::State;
use crate::store::Stored;
use crate::timers::{Alarm, Timer};
use crate::{Digest, Name, Time};

/// Why a controller runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Wake {
    /// What the controllers want of a cluster may have changed.
    Attend(ClusterId),
}

#[derive(Default)]
pub(crate) struct Controllers {
    due: BTreeMap<Wake, Time>,
    spawned: Vec<task::Spawned>,
    /// What the timeline last said to be holding up each object on each cluster.
    stalls: BTreeMap<(ClusterId, Name), Name>,
}

impl Controllers {
    pub fn is_due(&self, wake: Wake, at: Time) -> bool {
        self.due.get(&wake) == Some(&at)
    }
}

impl State {
    /// Sets a timer, unless it is set for an earlier time already. It outlasts a restart.
    pub fn wake_at(&mut self, wake: Wake, at: Time) {
        if self.controllers.due.get(&wake).is_none_or(|due| *due > at) {
            self.controllers.due.insert(wake, at);
            self.timers.push(at, Alarm { timer: Timer::Controller(wake), salt: Digest::of(&wake) });
        }
    }

    pub fn wake_controller(&mut self, wake: Wake) {
        self.controllers.due.remove(&wake);
        self.counters.reconciles += 1;
        match wake {
            Wake::Attend(cluster) => {}
        }
    }

    /// A write to the management cluster has reached the controllers. Every kind comes by here.
    pub fn controllers_delivered(&mut self, key: &Arc<ObjectKey>, stored: Option<&Stored>) {}

    /// A cluster's object has changed, or a set has taken or dropped the cluster.
    pub fn controllers_cluster_changed(&mut self, cluster: ClusterId) {}

    /// A backend has seen something in a cluster.
    pub fn controllers_observe(&mut self, cluster: ClusterId, change: &Change) {}

    /// The engine itself has put something about a cluster on the timeline.
    pub fn controllers_follow(&mut self, cluster: ClusterId, change: &Change) {}

    /// The timers and the tasks are gone.
    pub fn restart_controllers(&mut self) {
        self.controllers.spawned.clear();
        for (wake, at) in std::mem::take(&mut self.controllers.due) {
            self.wake_at(wake, at);
        }
    }

    /// Adds the status that a controller keeps for a stored object.
    pub fn export_status(&self, stored: &Stored, object: &mut Value) {}

    /// Visits the objects that only the controllers hold.
    pub fn export_controlled(&self, show_secrets: bool, visit: &mut dyn FnMut(Value)) {}

    /// Puts on the timeline what the controller of `by` did about a cluster.
    pub fn tell(&mut self, cluster: ClusterId, by: &ObjectKey, action: impl Into<Name>) {
        self.emit(cluster, Change::Controller { by: by.to_string().into(), action: action.into() });
    }

    /// Says why `by` does not get on with a cluster, or that it does. While it does not, the fleet is blocked.
    pub fn set_stall(&mut self, cluster: ClusterId, by: &ObjectKey, reason: Option<Name>) {
        let (by, stalls) = (Name::from(by.to_string()), &mut self.controllers.stalls);
        let before = match &reason {
            Some(reason) => stalls.insert((cluster, by.clone()), reason.clone()),
            None => stalls.remove(&(cluster, by.clone())),
        };
        if before != reason {
            self.emit(cluster, Change::Stalled { by, reason: reason.unwrap_or_default() });
        }
    }
}
