//! The controllers beside the add-on controller, and the one place at which the engine calls them.
//!
//! Each keeps its state in [`Controllers`], is woken by a [`Wake`], and reaches clusters through a
//! [`Task`]. In a fleet that has none of its objects, each returns at once from every hook.
//!
//! Work is per cluster: one cluster's change never makes a controller look at another.

mod access;
mod agent;
mod classifier;
mod feedback;
mod health;
mod logging;
mod probe;
mod promotion;
mod reloader;
mod scripts;
mod task;
mod trigger;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use probe::{ASSUMED_VERSION, VERSION_LABEL};
use serde_json::{Value, json};
pub(crate) use task::{Task, Tasks};

use crate::api::{Automation, Feature, LogLevels, Manifest, ObjectKey, Resource};
use crate::event::{Change, ClusterId, UnknownScope};
use crate::state::State;
use crate::store::Stored;
use crate::timers::{Alarm, Timer};
use crate::{Digest, Name, Purpose, Span, Time};

/// From a change to the end of the reconcile that it causes.
const LATENCY: (Span, Span) = (Span::millis(5), Span::millis(70));

const CANNOT_PROCEED: &str = "cannot proceed deploying. Either cluster is paused or not ready.";

/// Why a controller runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Wake {
    /// What triggers, classifiers and health checks want of a cluster may have changed.
    Attend(ClusterId),
    /// The cluster's agent works off its queue.
    Survey(ClusterId),
    /// Health scripts that asked for it are run again.
    Reevaluate(ClusterId),
    /// The agent's reports are copied to the management cluster.
    Collect(ClusterId),
    /// The workloads whose mounted data has changed are rolled.
    Reload(ClusterId),
    /// A SveltosCluster is probed.
    Probe(ClusterId),
    /// What RoleRequests want of a cluster may have changed.
    Access(ClusterId),
    /// A ClusterPromotion may be able to go on.
    Promotion(promotion::PromotionId),
}

#[derive(Default)]
pub(crate) struct Controllers {
    due: BTreeMap<Wake, Time>,
    spawned: Vec<task::Spawned>,
    /// What the timeline last said to be holding up each object on each cluster.
    stalls: BTreeMap<(ClusterId, Name), Name>,
    /// Whether there has ever been a source, a trigger or a ClusterHealthCheck.
    attends: bool,
    agents: agent::Agents,
    triggers: trigger::Triggers,
    label_owners: classifier::LabelOwners,
    health: health::Health,
    reloaders: reloader::Reloaders,
    trails: feedback::Trails,
    probes: probe::Probes,
    access: access::Access,
    promotions: promotion::Promotions,
    log_levels: LogLevels,
}

/// How far an object has got with one cluster.
#[derive(Debug, Clone, PartialEq, Eq)]
enum Progress {
    Provisioning(Option<Name>),
    Provisioned,
    Failed(Name),
    Removing,
}

impl Progress {
    fn message(&self) -> Option<&Name> {
        match self {
            Self::Provisioning(message) => message.as_ref(),
            Self::Failed(message) => Some(message),
            Self::Provisioned | Self::Removing => None,
        }
    }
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
        self.log_wake(wake);
        match wake {
            Wake::Attend(cluster) => self.reconcile_cluster(cluster),
            Wake::Survey(cluster) => self.start_survey(cluster),
            Wake::Reevaluate(cluster) => self.reevaluate(cluster),
            Wake::Collect(cluster) => self.collect_reports(cluster),
            Wake::Reload(cluster) => self.start_reload(cluster),
            Wake::Probe(cluster) => self.probe(cluster),
            Wake::Access(cluster) => self.reconcile_access(cluster),
            Wake::Promotion(id) => self.reconcile_promotion(id),
        }
    }

    /// A write to the management cluster has reached the controllers. Every kind comes by here.
    pub fn controllers_delivered(&mut self, key: &Arc<ObjectKey>, stored: Option<&Stored>) {
        self.automation_delivered(key, stored);
        self.access_delivered(key, stored);
        match &*key.kind {
            "ClusterPromotion" => self.promotion_delivered(key, stored),
            "DebuggingConfiguration" => self.debugging_delivered(stored),
            _ => {}
        }
        stored.into_iter().for_each(|stored| self.look_for_version_label(&stored.object.manifest));
    }

    /// A cluster's object has changed, or a set has taken or dropped the cluster.
    pub fn controllers_cluster_changed(&mut self, cluster: ClusterId) {
        self.retry_triggers(cluster);
        self.attend(cluster);
        self.schedule_reload(cluster);
        self.cluster_changed_for_probes(cluster);
        self.cluster_changed_for_access(cluster);
        self.wake_promotions(None, None);
    }

    /// A backend has seen something in a cluster.
    pub fn controllers_observe(&mut self, cluster: ClusterId, change: &Change) {
        if let (true, Change::Resource { key, object, by_hand: false }) =
            (self.agent_observe(cluster, change), change)
        {
            self.link_write(cluster, key, object.as_ref());
        }
        self.reloader_observe(cluster, change);
        self.observe_for_probes(cluster, change);
        self.observe_for_access(cluster, change);
    }

    /// The engine itself has put something about a cluster on the timeline.
    pub fn controllers_follow(&mut self, cluster: ClusterId, change: &Change) {
        self.log_event(cluster, change);
        self.follow_for_promotions(change);
        match change {
            Change::Summary { .. } | Change::Leaving { .. } if self.controllers.health.covers(cluster) => {
                self.attend(cluster)
            }
            Change::Unknown { scope: UnknownScope::Profile { profile, .. }, .. } => {
                self.doubt_agent(cluster, profile)
            }
            Change::SummaryDeleted { profile } => Feature::ALL
                .into_iter()
                .for_each(|feature| _ = self.set_reloader(cluster, (profile, feature), None)),
            _ => {}
        }
    }

    /// The timers and the tasks are gone.
    pub fn restart_controllers(&mut self) {
        self.controllers.spawned.clear();
        for (wake, at) in std::mem::take(&mut self.controllers.due) {
            self.wake_at(wake, at);
        }
        self.resume_agents();
        self.resume_reloaders();
        self.resume_probes();
        self.resume_access();
    }

    /// Adds the status that a controller keeps for a stored object.
    pub fn export_status(&self, stored: &Stored, object: &mut Value) {
        object["status"] = match &stored.resource {
            Resource::Automation(Automation::Trigger(trigger)) => self.trigger_status(trigger),
            Resource::Automation(Automation::Health(check)) => self.health_status(check.key()),
            Resource::RoleRequest(request) => self.role_request_status(request),
            _ => return,
        };
    }

    /// Visits the objects that only the controllers hold.
    pub fn export_controlled(&self, show_secrets: bool, visit: &mut dyn FnMut(Value)) {
        self.export_agent_reports(show_secrets, visit);
    }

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

/// Events, classifiers and health checks share the agent, and so are reconciled together.
impl State {
    fn automation_delivered(&mut self, key: &Arc<ObjectKey>, stored: Option<&Stored>) {
        self.index_generated(key, stored.map(|stored| &*stored.object.manifest));
        self.content_delivered(key);
        let Controllers { agents, triggers, health, .. } = &mut self.controllers;
        let concerns_all = match stored.map(|stored| &stored.resource) {
            Some(Resource::Automation(Automation::Report(report))) => {
                return self.report_delivered(key, Some(report));
            }
            Some(Resource::Automation(automation)) => {
                match automation.clone() {
                    Automation::Source(source) => _ = agents.sources.insert(key.clone(), source),
                    Automation::Trigger(trigger) => _ = triggers.all.insert(key.clone(), trigger),
                    Automation::Health(check) => _ = health.checks.insert(key.clone(), check),
                    Automation::Report(_) => {}
                }
                true
            }
            Some(_) => health.reads(key),
            None => {
                let was_one = agents.sources.remove(key).is_some()
                    || triggers.all.remove(key).is_some()
                    || health.checks.remove(key).is_some();
                let concerns_all = was_one || health.reads(key);
                self.report_delivered(key, None);
                concerns_all
            }
        };
        if concerns_all {
            self.controllers.attends = true;
            self.clusters.ids().skip(1).for_each(|cluster| self.attend(cluster));
        }
    }

    fn attend(&mut self, cluster: ClusterId) {
        if self.controllers.attends {
            let (seed, salt) = (self.settings.seed, self.clusters[cluster].salt);
            let latency = seed.between(Purpose::Reconcile, salt, self.now.as_millis(), LATENCY);
            self.wake_at(Wake::Attend(cluster), self.now + latency);
        }
    }

    fn reconcile_cluster(&mut self, cluster: ClusterId) {
        self.counters.clusters_visited += 1;
        let sources = [self.match_triggers(cluster), self.match_health_checks(cluster)].concat();
        self.deploy_sources(cluster, &sources);
        self.classify(cluster);
        self.run_triggers(cluster);
        self.check_health(cluster);
        self.publish_reports(cluster);
    }

    /// Whether a pause, or a cluster that is not ready, keeps the controller of `object` from the cluster.
    fn holds_back(&self, cluster: ClusterId, object: &Manifest) -> bool {
        let slot = &self.clusters[cluster];
        let is_paused = slot.is_paused() || object.annotation("cluster.x-k8s.io/paused").is_some();
        slot.cached.is_some() && !slot.deleting && (is_paused || !slot.is_ready())
    }

    /// An entry of `status.clusterInfo`.
    fn cluster_info(&self, cluster: ClusterId, progress: &Progress) -> Value {
        let status = match progress {
            Progress::Provisioning(_) => "Provisioning",
            Progress::Provisioned => "Provisioned",
            Progress::Failed(_) => "Failed",
            Progress::Removing => "Removing",
        };
        json!({"cluster": self.cluster_refs([cluster])[0], "status": status, "failureMessage": progress.message()})
    }
}

/// Up to 32 characters of `[0-9a-z]`, as in the names that Sveltos draws.
fn random_text(draw: Digest, length: usize) -> String {
    draw.sha256().iter().take(length).filter_map(|byte| char::from_digit(u32::from(byte % 36), 36)).collect()
}
