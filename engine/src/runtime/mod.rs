//! What every controller needs: settings, the clock and timers, the cluster table, and the outputs.
//!
//! No controller's state is here.

mod clusters;
mod jobs;
mod log;
mod timeline;
mod timers;

use std::fmt::Display;
use std::sync::Arc;

use fleet_twin_model::api::{Component, LiveObject, Manifest, ObjectKey};
use fleet_twin_model::event::{Change, ClusterId, Event};
use fleet_twin_model::job::Job;
use fleet_twin_model::{Behaviours, Digest, DrawPurpose, Name, Settings, Time};
use fleet_twin_yaml::Origin;
use serde_json::Value;

pub(crate) use self::clusters::{ClusterEntry, Clusters};
use self::jobs::Jobs;
use self::log::Log;
use self::timeline::Timeline;
pub(crate) use self::timers::{
    KeyedTimer, POLL_INTERVAL, Requeue, Schedule, Timer, Timers, Urgency,
};

/// How much work the engine has done. Tests use these to show how work grows with the fleet.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counters {
    /// Reconciles, by every controller.
    pub reconciles: u64,
    /// Clusters that those reconciles looked at.
    pub clusters_visited: u64,
    /// Operations given to the backend.
    pub jobs: u64,
}

/// The services that all controllers share, much like the manager of controller-runtime.
pub(crate) struct Runtime {
    settings: Settings,
    behaviours: Behaviours,
    pub timers: Timers,
    pub clusters: Clusters,
    pub timeline: Timeline,
    pub jobs: Jobs,
    pub log: Log,
    pub counters: Counters,
}

impl Runtime {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            behaviours: settings.version.behaviours(),
            timers: Timers::new(settings.seed, settings.strategy),
            clusters: Clusters::new(),
            timeline: Timeline::default(),
            jobs: Jobs::default(),
            log: Log::default(),
            counters: Counters::default(),
        }
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The behaviours of the Sveltos version that the settings name.
    pub fn behaviours(&self) -> &Behaviours {
        &self.behaviours
    }

    pub fn now(&self) -> Time {
        self.timers.now()
    }

    /// A random number that depends only on the seed, the purpose, the entity's salt and the time.
    pub fn draw_now(&self, purpose: DrawPurpose, salt: Digest) -> u64 {
        let now = self.now().as_millis();
        self.settings.seed.draw(purpose, salt, now)
    }

    /// Puts an event about a cluster on the timeline.
    pub fn emit(&mut self, cluster: ClusterId, change: Change) {
        let cluster = &self.clusters[cluster].reference;
        let now = self.timers.now();
        self.log.event(now, cluster, &change);
        self.timeline.push(Event {
            t: now,
            cluster: Some(cluster.clone()),
            change,
        });
    }

    /// Puts an event about no cluster in particular on the timeline.
    pub fn emit_for_fleet(&mut self, change: Change) {
        self.timeline.push(Event {
            t: self.now(),
            cluster: None,
            change,
        });
    }

    /// Points out a quirk of Sveltos. Each text appears once in a run.
    pub fn note(&mut self, text: String) {
        self.timeline.note(self.now(), text.into());
    }

    /// Puts on the timeline what the controller of the object `by` did about a cluster.
    pub fn record_action(&mut self, cluster: ClusterId, by: &ObjectKey, action: impl Into<Name>) {
        let change = Change::Controller {
            by: by.to_string().into(),
            action: action.into(),
        };
        self.emit(cluster, change);
    }

    /// Puts on the timeline that an object exists or is gone, where a controller derives that
    /// object and no store holds it. Checks can then read it like any other.
    pub fn emit_derived_object(&mut self, cluster: ClusterId, body: Value, exists: bool) {
        let manifest = Manifest::generated(body, Origin::generated("Sveltos"));
        let change = Change::Resource {
            key: Arc::clone(manifest.key()),
            object: exists.then(|| LiveObject::existing(manifest)),
            by_hand: false,
        };
        self.emit(cluster, change);
    }

    /// Gives a job to the backend.
    pub fn submit_job(&mut self, job: Job) {
        self.counters.jobs += 1;
        self.jobs.push(job);
    }

    /// Logs a message if a DebuggingConfiguration has set `component` to Verbose.
    pub fn log_verbose<M: Display>(&self, component: Component, message: impl FnOnce() -> M) {
        self.log.verbose(self.now(), component, message);
    }

    /// Logs a reconcile of the add-on controller.
    pub fn log_reconcile<M: Display>(&self, subject: impl FnOnce() -> M) {
        self.log_verbose(Component::AddonManager, || {
            format!("reconciling {}", subject())
        });
    }
}
