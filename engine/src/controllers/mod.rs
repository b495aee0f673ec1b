//! The controllers beside the add-on controller, and the one place at which the engine calls them.
//!
//! Each keeps its state in [`Controllers`], is woken by a [`Wake`], and reaches clusters through a
//! [`Task`]. In a fleet that has none of its objects, each returns at once from every hook.
//!
//! Work is per cluster: one cluster's change makes no controller look at another, but for a
//! ManagementClusterClassifier that reads the clusters' objects.

mod access;
mod agent;
mod attend;
mod classifier;
mod feedback;
mod health;
mod listing;
mod local;
mod logging;
mod names;
mod probe;
mod progress;
mod promotion;
mod reloader;
mod scripts;
mod task;
mod trigger;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;
pub(crate) use task::Tasks;

use fleet_twin_model::api::{Automation, Feature, LogLevels, ObjectKey, Resource, Secrets};
use fleet_twin_model::event::{Change, ClusterId, Stall, UnknownScope};
use fleet_twin_model::{Digest, Name, Time};

use self::task::Task;
use crate::state::State;
use crate::store::Stored;
use crate::timers::{Alarm, Timer};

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
    /// Some ManagementClusterClassifier is due.
    ManagementClassifiers,
}

#[derive(Default)]
pub(crate) struct Controllers {
    due: BTreeMap<Wake, Time>,
    spawned: Vec<task::Spawned>,
    /// What the timeline last said to be holding up each object on each cluster.
    stalls: BTreeMap<(ClusterId, Name), Stall>,
    /// Whether there has ever been a source, a trigger, a ClusterHealthCheck or a classifier.
    attends: bool,
    agents: agent::Agents,
    triggers: trigger::Triggers,
    classifiers: classifier::Classifiers,
    health: health::Health,
    reloaders: reloader::Reloaders,
    trails: feedback::Trails,
    probes: probe::Probes,
    access: access::Access,
    promotions: promotion::Promotions,
    log_levels: LogLevels,
}

impl Controllers {
    pub fn is_due(&self, wake: Wake, at: Time) -> bool {
        self.due.get(&wake) == Some(&at)
    }

    /// Whether [`State::controllers_observe`] has any use for a change of a pod or a node.
    #[inline]
    pub fn follow_churn(&self) -> bool {
        !(self.agents.is_empty() && self.reloaders.is_empty() && self.probes.is_empty())
    }
}

impl State {
    /// Sets a timer, unless it is set for an earlier time already. It outlasts a restart.
    fn wake_at(&mut self, wake: Wake, at: Time) {
        if self.controllers.due.get(&wake).is_none_or(|due| *due > at) {
            self.controllers.due.insert(wake, at);
            self.timers.push(
                at,
                Alarm {
                    timer: Timer::Controller(wake),
                    salt: Digest::of(&wake),
                },
            );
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
            Wake::ManagementClassifiers => self.run_management_classifiers(),
        }
    }

    /// A write to the management cluster has reached the controllers. Every kind comes by here.
    pub fn controllers_delivered(&mut self, key: &Arc<ObjectKey>, stored: Option<&Stored>) {
        self.automation_delivered(key, stored);
        self.access_delivered(key, stored);
        self.kubeconfig_delivered(key);
        self.management_classifier_delivered(key, stored);
        match &*key.kind {
            "ClusterPromotion" => self.promotion_delivered(key, stored),
            "DebuggingConfiguration" => self.debugging_delivered(stored),
            _ => {}
        }
        stored
            .into_iter()
            .for_each(|stored| self.look_for_version_label(&stored.object.manifest));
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
        if let (
            true,
            Change::Resource {
                key,
                object,
                by_hand: false,
            },
        ) = (self.agent_observe(cluster, change), change)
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
            Change::Summary { .. } | Change::Leaving { .. }
                if self.controllers.health.covers(cluster) =>
            {
                self.attend(cluster)
            }
            Change::Unknown {
                scope: UnknownScope::Profile { profile, feature },
                unknown,
            } => {
                self.doubt_agent(cluster, profile);
                self.doubt_local_content(cluster, (profile, *feature), unknown);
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
    pub fn export_controlled(&self, secrets: Secrets, visit: &mut dyn FnMut(Value)) {
        self.export_agent_reports(secrets, visit);
    }
}
