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
mod health;
mod listing;
mod logging;
mod names;
mod probe;
mod progress;
mod promotion;
mod reloader;
mod task;
mod trigger;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;
pub(crate) use task::Tasks;

use fleet_twin_model::api::{
    Automation, ClusterType, Feature, Hidden, LiveObject, Manifest, ObjectKey, Resource, Secrets,
    Tenant,
};
use fleet_twin_model::event::{Change, ClusterId, Stall, Unknown};
use fleet_twin_model::job::JobError;
use fleet_twin_model::{Digest, Name, Time};

use self::task::Task;
use crate::addon::{AddonRequest, AddonView, OtherControllers, SummaryChange, SummaryEvent};
use crate::failure::Failure;
use crate::flapping::{FlapDetector, Link};
use crate::management::{ManagementCluster, StoredObject};
use crate::render::RenderCache;
use crate::runtime::{KeyedTimer, Runtime, Timer};
use crate::scripts::ScriptRunner;

/// All that the controllers may use of the rest of the engine. Each gets only the parts that it needs.
pub(crate) struct Context<'a> {
    pub runtime: &'a mut Runtime,
    pub management: &'a mut ManagementCluster,
    pub render_cache: &'a mut RenderCache,
    pub scripts: &'a mut ScriptRunner,
    pub flapping: &'a mut FlapDetector,
    pub addon: AddonView<'a>,
    /// The add-on controller gets these as soon as the call is over.
    pub addon_requests: &'a mut Vec<AddonRequest>,
}

/// The controllers together with their context, on which their methods are defined.
struct State<'a> {
    controllers: &'a mut Controllers,
    runtime: &'a mut Runtime,
    management: &'a mut ManagementCluster,
    render_cache: &'a mut RenderCache,
    scripts: &'a mut ScriptRunner,
    flapping: &'a mut FlapDetector,
    addon: AddonView<'a>,
    addon_requests: &'a mut Vec<AddonRequest>,
}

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
    probes: probe::Probes,
    access: access::Access,
    promotions: promotion::Promotions,
}

/// The entry points for the engine.
impl Controllers {
    /// Whether a timer that fires at `at` is still wanted.
    pub fn is_due(&self, wake: Wake, at: Time) -> bool {
        self.due.get(&wake) == Some(&at)
    }

    /// Whether [`observe`](Self::observe) has any use for a change of a pod or a node.
    #[inline]
    pub fn follows_churn(&self) -> bool {
        !(self.agents.is_empty() && self.reloaders.is_empty() && self.probes.is_empty())
    }

    #[inline]
    pub fn has_spawned_tasks(&self) -> bool {
        !self.spawned.is_empty()
    }

    /// When work is next due that recurs for ever. It runs only if time gets that far for another reason.
    #[inline]
    pub fn next_recurring_work(&self) -> Option<Time> {
        self.probes.next_recurring()
    }

    /// Sets the timers of the recurring work that is due.
    pub fn resume_recurring_work(&mut self, runtime: &mut Runtime) {
        self.resume_recurring_probes(runtime);
    }

    pub fn on_timer(&mut self, context: &mut Context<'_>, wake: Wake) {
        self.due.remove(&wake);
        logging::log_wake(context.runtime, wake);
        let mut this = State::new(self, context);
        match wake {
            Wake::Attend(cluster) => this.reconcile_cluster(cluster),
            Wake::Survey(cluster) => this.start_survey(cluster),
            Wake::Reevaluate(cluster) => this.reevaluate(cluster),
            Wake::Collect(cluster) => this.collect_reports(cluster),
            Wake::Reload(cluster) => this.start_reload(cluster),
            Wake::Probe(cluster) => this.probe(cluster),
            Wake::Access(cluster) => this.reconcile_access(cluster),
            Wake::Promotion(id) => this.reconcile_promotion(id),
            Wake::ManagementClassifiers => this.run_management_classifiers(),
        }
    }

    /// A write to the management cluster has reached the controllers. Every kind comes by here.
    pub fn on_watch_event(
        &mut self,
        context: &mut Context<'_>,
        key: &Arc<ObjectKey>,
        stored: Option<&StoredObject>,
    ) {
        let mut this = State::new(self, context);
        this.automation_delivered(key, stored);
        this.access_delivered(key, stored);
        this.kubeconfig_delivered(key);
        this.management_classifier_delivered(key, stored);
        if key.kind == "ClusterPromotion" {
            this.promotion_delivered(key, stored);
        }
        if let Some(stored) = stored {
            this.look_for_version_label(&stored.object.manifest);
        }
    }

    /// A cluster's object has changed, or a set has selected or dropped the cluster.
    pub fn on_cluster_changed(&mut self, context: &mut Context<'_>, cluster: ClusterId) {
        let mut this = State::new(self, context);
        this.retry_triggers(cluster);
        this.controllers.attend(this.runtime, cluster);
        this.schedule_reload(cluster);
        this.cluster_changed_for_probes(cluster);
        this.cluster_changed_for_access(cluster);
        this.controllers
            .wake_promotions(this.runtime, None, false, None);
    }

    /// A backend has seen a change in a managed cluster.
    pub fn observe(&mut self, context: &mut Context<'_>, cluster: ClusterId, change: &Change) {
        State::new(self, context).controllers_observe(cluster, change);
    }

    /// The agent of a cluster gets a CloudEvent that was published under `nats_subject`.
    pub fn on_cloud_event(
        &mut self,
        context: &mut Context<'_>,
        cluster: ClusterId,
        nats_subject: &str,
        event: &Value,
    ) {
        State::new(self, context).receive_cloud_event(cluster, nats_subject, event);
    }

    /// The timers and the tasks are gone.
    pub fn restart(&mut self, context: &mut Context<'_>) {
        self.spawned.clear();
        for (wake, at) in std::mem::take(&mut self.due) {
            self.wake_at(context.runtime, wake, at);
        }
        let mut this = State::new(self, context);
        this.resume_agents();
        this.resume_reloaders();
        this.resume_probes();
        this.resume_access();
    }

    /// Adds the status that a controller keeps for a stored object.
    pub fn export_status(
        &self,
        runtime: &Runtime,
        addon: AddonView<'_>,
        stored: &StoredObject,
        object: &mut Value,
    ) {
        let key = stored.object.manifest.key();
        object["status"] = match &stored.resource {
            Resource::Cluster(cluster) if ClusterType::of(key) == Some(ClusterType::Sveltos) => {
                return self.export_probe(runtime, cluster, object);
            }
            Resource::Automation(Automation::Trigger(trigger)) => {
                self.trigger_status(runtime, addon.sets, trigger)
            }
            Resource::Automation(Automation::Health(check)) => {
                self.health_status(runtime, check.key())
            }
            Resource::RoleRequest(request) => self.role_request_status(runtime, request),
            _ => return,
        };
    }

    /// Visits the objects that only the controllers hold.
    pub fn export_derived_objects(&self, secrets: Secrets, visit: &mut dyn FnMut(Value)) {
        self.export_agent_reports(secrets, visit);
    }

    /// Sets a timer, unless it is set for an earlier time already. It outlasts a restart.
    fn wake_at(&mut self, runtime: &mut Runtime, wake: Wake, at: Time) {
        if self.due.get(&wake).is_none_or(|due| *due > at) {
            self.due.insert(wake, at);
            let timer = KeyedTimer {
                timer: Timer::Controller(wake),
                salt: Digest::of(&wake),
            };
            runtime.timers.push(at, timer);
        }
    }
}

/// The entry points for the add-on controller.
impl OtherControllers for Controllers {
    fn on_summary_event(&mut self, runtime: &mut Runtime, profile: &Name, event: SummaryEvent) {
        use SummaryChange::{
            DeletionStarted, FeatureStatusChanged, ProvisionedChanged, Removed, SpecChanged,
        };
        if !matches!(event.change, ProvisionedChanged | Removed) {
            self.wake_promotions(runtime, Some(profile), event.change == SpecChanged, None);
        }
        if matches!(event.change, FeatureStatusChanged | DeletionStarted)
            && self.health.covers(event.cluster)
        {
            self.attend(runtime, event.cluster);
        }
    }

    fn on_summary_unknown(
        &mut self,
        runtime: &mut Runtime,
        cluster: ClusterId,
        profile: &Name,
        unknown: &Unknown,
    ) {
        self.wake_promotions(runtime, Some(profile), false, Some(unknown));
        self.doubt_agent(runtime, cluster, profile);
    }

    fn kubeconfig_error(&self, runtime: &Runtime, cluster: ClusterId) -> Option<JobError> {
        self.lockout(runtime, cluster)
    }

    fn require_tenant_kubeconfig(
        &self,
        runtime: &Runtime,
        management: &ManagementCluster,
        cluster: ClusterId,
        tenant: &Tenant,
    ) -> Result<(), Failure> {
        self.require_kubeconfig(runtime, management, cluster, tenant)
    }

    fn set_reloader(
        &mut self,
        runtime: &mut Runtime,
        cluster: ClusterId,
        profile: &Name,
        feature: Feature,
        objects: Option<&[Arc<Manifest>]>,
    ) -> Vec<ObjectKey> {
        self.write_reloader(runtime, cluster, (profile, feature), objects)
    }

    fn record_mounted(&mut self, cluster: ClusterId, key: ObjectKey, object: Option<&LiveObject>) {
        self.record_mounted_data(cluster, key, object);
    }

    fn secret_data_in(&self, cluster: ClusterId, object: Option<&Value>) -> Hidden {
        self.hidden_in_listed(cluster, object)
    }

    fn is_read_by_classifier(&self, key: &ObjectKey) -> bool {
        self.classifiers.management.reads(key)
    }
}

impl<'a> State<'a> {
    fn new(controllers: &'a mut Controllers, context: &'a mut Context<'_>) -> Self {
        Self {
            controllers,
            runtime: context.runtime,
            management: context.management,
            render_cache: context.render_cache,
            scripts: context.scripts,
            flapping: context.flapping,
            addon: context.addon,
            addon_requests: context.addon_requests,
        }
    }

    fn controllers_observe(&mut self, cluster: ClusterId, change: &Change) {
        let is_selected = self.agent_observe(cluster, change);
        if is_selected
            && let Change::Resource {
                key,
                object,
                by_hand: false,
            } = change
            && let Some(write) = self.addon.describe_write(cluster, key, object.as_ref())
        {
            self.flapping
                .add_link(self.runtime, cluster, Link::Write(write));
        }
        self.reloader_observe(cluster, change);
        self.observe_for_probes(cluster, change);
        self.observe_for_access(cluster, change);
    }
}
