//! The controllers beside the add-on controller, and the one place at which the engine calls them.
//!
//! Each controller owns its state, and gets a [`Manager`] and whatever else it uses as arguments.
//! It may read another controller but never changes one: [`Controllers`] routes between them.
//! In a fleet that has none of its objects, each returns at once from every call.
//!
//! Work is per cluster: one cluster's change makes no controller look at another, but for a
//! ManagementClusterClassifier that reads the clusters' objects.

mod access;
mod agent;
mod classifier;
mod health;
mod listing;
mod manager;
mod names;
mod probe;
mod progress;
mod promotion;
mod reloader;
mod task;
mod timer;
mod trigger;

use std::sync::Arc;

use fleet_twin_model::api::{
    Automation, ClusterType, Feature, Hidden, LiveObject, Manifest, ObjectKey, Resource,
    SecretVisibility, Source, SourceKind, Tenant,
};
use fleet_twin_model::event::{Change, ClusterId, Unknown};
use fleet_twin_model::job::JobError;
use fleet_twin_model::{Name, Time};
use serde_json::{Value, json};

use self::manager::{Manager, ManagerState};
use self::task::Task;
pub(crate) use self::task::Tasks;
pub(crate) use self::timer::ControllerTimer;
use crate::addon::{AddonRequest, AddonView, OtherControllers, SummaryChange, SummaryEvent};
use crate::failure::Failure;
use crate::flapping::{FlapDetector, Link};
use crate::management::{ManagementCluster, StoredObject};
use crate::render::RenderCache;
use crate::runtime::Runtime;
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

/// Owns the controllers, and routes each input to those that it concerns.
#[derive(Default)]
pub(crate) struct Controllers {
    manager: ManagerState,
    agents: agent::Agents,
    triggers: trigger::Triggers,
    classifiers: classifier::Classifiers,
    health_checks: health::HealthChecks,
    reloaders: reloader::Reloaders,
    probes: probe::Probes,
    role_requests: access::RoleRequests,
    promotions: promotion::Promotions,
}

/// The entry points for the engine.
impl Controllers {
    /// Whether a timer that fires at `at` is still wanted.
    pub fn is_due(&self, timer: ControllerTimer, at: Time) -> bool {
        self.manager.is_due(timer, at)
    }

    /// Whether [`observe`](Self::observe) has any use for a change of a pod or a node.
    #[inline]
    pub fn watches_pods_and_nodes(&self) -> bool {
        !(self.agents.is_empty() && self.reloaders.is_empty() && self.probes.is_empty())
    }

    #[inline]
    pub fn has_spawned_tasks(&self) -> bool {
        self.manager.has_spawned_tasks()
    }

    /// When work is next due that recurs for ever. It runs only if time gets that far for another reason.
    #[inline]
    pub fn next_recurring_work(&self) -> Option<Time> {
        self.probes.next_recurring()
    }

    /// Sets the timers of the recurring work that is due.
    pub fn resume_recurring_work(&mut self, runtime: &mut Runtime) {
        self.probes
            .resume_recurring(&mut self.manager.with(runtime));
    }

    pub fn on_timer(&mut self, context: &mut Context<'_>, timer: ControllerTimer) {
        self.manager.on_timer_fired(timer);
        timer.log(context.runtime);
        let manager = &mut self.manager.with(context.runtime);
        match timer {
            ControllerTimer::ReconcileCluster(cluster) => self.reconcile_cluster(context, cluster),
            ControllerTimer::EvaluateSources(cluster) => self.agents.start_round(manager, cluster),
            ControllerTimer::RequeueHealthChecks(cluster) => {
                self.agents.requeue_health_checks(manager, cluster)
            }
            ControllerTimer::CollectReports(cluster) => {
                for report in self.agents.collect_reports(manager.runtime, cluster) {
                    self.triggers.on_report_collected(cluster, &report);
                    manager.enqueue_cluster(cluster);
                }
            }
            ControllerTimer::ReloadWorkloads(cluster) => {
                self.reloaders.start_reload(manager, cluster)
            }
            ControllerTimer::ProbeCluster(cluster) => {
                self.probes
                    .start_probe(manager, context.management, cluster);
                self.forward_connection_changes(context);
            }
            ControllerTimer::ReconcileRoleRequests(cluster) => self.role_requests.reconcile(
                manager,
                context.management,
                context.render_cache,
                context.addon_requests,
                cluster,
            ),
            ControllerTimer::ReconcilePromotion(id) => {
                self.promotions
                    .reconcile(manager, context.management, context.addon, id)
            }
            ControllerTimer::EvaluateManagementClassifiers => self
                .classifiers
                .evaluate_management_classifiers(manager, context.management, context.scripts),
        }
    }

    /// A write to the management cluster has reached the controllers. Every kind comes by here.
    pub fn on_watch_event(
        &mut self,
        context: &mut Context<'_>,
        key: &Arc<ObjectKey>,
        stored: Option<&StoredObject>,
    ) {
        let manager = &mut self.manager.with(context.runtime);
        let management = &mut *context.management;
        let resource = stored.map(|stored| &stored.resource);

        let mut concerns_all_clusters = self
            .triggers
            .on_watch_event(manager, management, key, stored);
        concerns_all_clusters |= self
            .agents
            .on_watch_event(manager, management, key, resource);
        concerns_all_clusters |= self.health_checks.on_watch_event(key, resource);
        if concerns_all_clusters {
            manager.enable_cluster_reconciles();
            for cluster in manager.runtime.clusters.managed_ids() {
                manager.enqueue_cluster(cluster);
            }
        }
        self.role_requests.on_watch_event(manager, key, resource);
        if key.is_secret() {
            self.probes.on_secret_event(manager, management, key);
        }
        self.classifiers.on_watch_event(manager, key, resource);
        if key.kind == "ClusterPromotion" {
            self.promotions.on_watch_event(manager, key, resource);
        }
        if let Some(stored) = stored {
            self.probes
                .look_for_version_label(manager, management, &stored.object.manifest);
        }
        self.forward_connection_changes(context);
    }

    /// A cluster's object has changed, or a set has selected or dropped the cluster.
    pub fn on_cluster_changed(&mut self, context: &mut Context<'_>, cluster: ClusterId) {
        let manager = &mut self.manager.with(context.runtime);
        self.triggers.retry_failures(cluster);
        manager.enqueue_cluster(cluster);
        self.reloaders.schedule(manager, cluster);
        self.probes
            .on_cluster_changed(manager, context.management, cluster);
        self.forward_connection_changes(context);

        let manager = &mut self.manager.with(context.runtime);
        self.role_requests.enqueue(manager, cluster);
        self.promotions.on_cluster_changed(manager);
    }

    /// A backend has seen a change in a managed cluster.
    pub fn observe(&mut self, context: &mut Context<'_>, cluster: ClusterId, change: &Change) {
        let manager = &mut self.manager.with(context.runtime);
        let may_be_selected = self.agents.observe(manager, cluster, change);
        if may_be_selected
            && let Change::Resource {
                key,
                object,
                by_hand: false,
            } = change
            && let Some(write) = context.addon.describe_write(cluster, key, object.as_ref())
        {
            context
                .flapping
                .add_link(manager.runtime, cluster, Link::Write(write));
        }
        self.reloaders.observe(manager, cluster, change);
        self.probes.observe(manager, cluster, change);
        self.role_requests.observe(manager, cluster, change);
    }

    /// The agent of a cluster gets a CloudEvent that was published under `nats_subject`.
    pub fn on_cloud_event(
        &mut self,
        context: &mut Context<'_>,
        cluster: ClusterId,
        nats_subject: &str,
        event: &Value,
    ) {
        let manager = &mut self.manager.with(context.runtime);
        self.agents
            .on_cloud_event(manager, cluster, nats_subject, event);
    }

    /// Sveltos has restarted, so the timers and the tasks are gone.
    pub fn restart(&mut self, context: &mut Context<'_>) {
        let manager = &mut self.manager.with(context.runtime);
        manager.restart();
        self.agents.restart(manager);
        self.reloaders.restart(manager);
        self.probes.restart(manager);
        self.role_requests.restart(manager);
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
        match &stored.resource {
            Resource::Cluster(cluster) if ClusterType::of(key) == Some(ClusterType::Sveltos) => {
                probe::add_implied_status(runtime, cluster, object);
            }
            Resource::Automation(Automation::Trigger(trigger)) => {
                object["status"] = self
                    .triggers
                    .status(runtime, addon.sets, &self.agents, trigger);
            }
            Resource::Automation(Automation::Health(check)) => {
                object["status"] = self.health_checks.status(runtime, check.key());
            }
            Resource::RoleRequest(request) => {
                object["status"] = self.role_requests.status(runtime, request);
            }
            _ => {}
        }
    }

    /// Visits the objects that only the controllers hold.
    pub fn export_derived_objects(&self, secrets: SecretVisibility, visit: &mut dyn FnMut(Value)) {
        for report in self.agents.published_reports() {
            visit(report.to_json(secrets));
        }
    }

    /// EventTriggers, classifiers and ClusterHealthChecks share the agent, so they are reconciled
    /// together, a cluster at a time.
    fn reconcile_cluster(&mut self, context: &mut Context<'_>, cluster: ClusterId) {
        let Context {
            runtime,
            management,
            render_cache,
            flapping,
            addon,
            ..
        } = context;
        runtime.counters.clusters_visited += 1;
        let manager = &mut self.manager.with(runtime);

        let mut sources = self.triggers.match_cluster(
            manager.runtime,
            management.cache(),
            render_cache,
            addon.sets,
            cluster,
        );
        sources.extend(self.health_checks.match_cluster(manager, cluster));
        self.agents
            .deploy_sources(manager, management, cluster, &sources);

        let agents = &self.agents;
        self.classifiers
            .reconcile(manager, management, flapping, agents, cluster);
        self.triggers
            .reconcile(manager, management, render_cache, flapping, agents, cluster);
        self.health_checks.reconcile(
            manager,
            management.cache(),
            addon.summaries,
            agents,
            cluster,
        );

        let report_status = |source: &Source| match source.kind() {
            SourceKind::Events => self.triggers.report_status(cluster, source.key()),
            SourceKind::Classifier => self.classifiers.report_status(cluster, source.key()),
            SourceKind::Health => json!({}),
        };
        self.agents
            .publish_reports(manager.runtime, management, cluster, report_status);
    }

    /// To the other controllers, a kubeconfig that stops working is an outage of its cluster.
    fn forward_connection_changes(&mut self, context: &mut Context<'_>) {
        let manager = &mut self.manager.with(context.runtime);
        for (cluster, outage) in self.probes.take_connection_changes() {
            self.agents.observe(manager, cluster, &outage);
            self.reloaders.observe(manager, cluster, &outage);
            self.role_requests.observe(manager, cluster, &outage);
            context
                .addon_requests
                .push(AddonRequest::ConnectionChanged(cluster));
        }
    }
}

/// The entry points for the add-on controller.
impl OtherControllers for Controllers {
    fn on_summary_event(&mut self, runtime: &mut Runtime, profile: &Name, event: SummaryEvent) {
        use SummaryChange::{DeletionStarted, FeatureStatusChanged, ProvisionedChanged, Removed};
        let manager = &mut self.manager.with(runtime);
        if !matches!(event.change, ProvisionedChanged | Removed) {
            self.promotions
                .on_summary_event(manager, profile, event.change);
        }
        if matches!(event.change, FeatureStatusChanged | DeletionStarted)
            && self.health_checks.covers(event.cluster)
        {
            manager.enqueue_cluster(event.cluster);
        }
    }

    fn on_summary_unknown(
        &mut self,
        runtime: &mut Runtime,
        cluster: ClusterId,
        profile: &Name,
        unknown: &Unknown,
    ) {
        let manager = &mut self.manager.with(runtime);
        self.promotions
            .on_summary_unknown(manager, profile, unknown);
        self.agents.on_summary_unknown(manager, cluster, profile);
    }

    fn kubeconfig_error(&self, runtime: &Runtime, cluster: ClusterId) -> Option<JobError> {
        self.probes.kubeconfig_error(runtime, cluster)
    }

    fn require_tenant_kubeconfig(
        &self,
        runtime: &Runtime,
        management: &ManagementCluster,
        cluster: ClusterId,
        tenant: &Tenant,
    ) -> Result<(), Failure> {
        self.role_requests
            .require_kubeconfig(runtime, management, cluster, tenant)
    }

    fn set_reloader(
        &mut self,
        runtime: &mut Runtime,
        cluster: ClusterId,
        profile: &Name,
        feature: Feature,
        objects: Option<&[Arc<Manifest>]>,
    ) -> Vec<ObjectKey> {
        self.reloaders
            .set_reloader(runtime, cluster, profile, feature, objects)
    }

    fn record_mounted(&mut self, cluster: ClusterId, key: ObjectKey, object: Option<&LiveObject>) {
        self.reloaders.record_mounted(cluster, key, object);
    }

    fn secret_data_in(&self, cluster: ClusterId, object: Option<&Value>) -> Hidden {
        self.agents.secret_data_in(cluster, object)
    }

    fn is_read_by_classifier(&self, key: &ObjectKey) -> bool {
        self.classifiers.reads_stored_object(key)
    }
}
