//! Owns the engine's components, and routes each input to those that it concerns.
//!
//! Nothing is decided here. A component that concerns another without calling it leaves a message:
//! a write to the management cluster, an event of a summary, or a request to the add-on controller.
//! Every input ends by passing those on, so none waits when a timer fires.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use fleet_twin_model::api::{ClusterType, Manifest, ObjectKey, Resource, SecretVisibility, kinds};
use fleet_twin_model::event::{Change, ClusterId};
use fleet_twin_model::job::Operation;
use fleet_twin_model::{Diagnostic, Settings, Time};
use serde_json::Value;

use crate::addon::{
    AddonController, AddonRequest, PassContext, PassServices, SetId, StartedWorkers,
};
use crate::controllers::{Context, Controllers};
use crate::failure::Failure;
use crate::flapping::FlapDetector;
use crate::management::{ManagementCluster, WatchEvent};
use crate::render::RenderCache;
use crate::runtime::{Runtime, Timer};
use crate::scripts::ScriptRunner;

/// Only the `engine` module can see these fields. Futures get a [`PassHandle`] or a [`TaskHandle`].
pub(super) struct Components {
    pub runtime: Runtime,
    pub management: ManagementCluster,
    pub flapping: FlapDetector,
    pub addon: AddonController,
    pub controllers: Controllers,
    render_cache: RenderCache,
    scripts: ScriptRunner,
    addon_requests: Vec<AddonRequest>,
}

/// A pass's way back to the components that it works on.
#[derive(Clone)]
pub(crate) struct PassHandle(pub(super) Rc<RefCell<Components>>);

impl PassHandle {
    #[inline]
    pub fn with<R>(&self, step: impl FnOnce(&mut PassContext<'_>) -> R) -> R {
        let components = &mut *self.0.borrow_mut();
        step(&mut components.addon.pass_context(PassServices {
            runtime: &mut components.runtime,
            management: &mut components.management,
            render_cache: &mut components.render_cache,
            scripts: &mut components.scripts,
            flapping: &mut components.flapping,
            others: &mut components.controllers,
        }))
    }
}

/// A task's way back to its controller.
#[derive(Clone)]
pub(crate) struct TaskHandle(pub(super) Rc<RefCell<Components>>);

impl TaskHandle {
    pub fn with<R>(&self, step: impl FnOnce(&mut Controllers, &mut Context<'_>) -> R) -> R {
        self.0.borrow_mut().with_controllers(step)
    }
}

impl Components {
    pub fn new(settings: Settings) -> Self {
        Self {
            runtime: Runtime::new(settings),
            management: ManagementCluster::new(),
            flapping: FlapDetector::default(),
            addon: AddonController::new(&settings),
            controllers: Controllers::default(),
            render_cache: RenderCache::default(),
            scripts: ScriptRunner::default(),
            addon_requests: Vec::new(),
        }
    }

    /// Calls the controllers beside the add-on controller, and passes on what they have written or asked for.
    #[inline]
    pub fn with_controllers<R>(
        &mut self,
        call: impl FnOnce(&mut Controllers, &mut Context<'_>) -> R,
    ) -> R {
        let mut context = Context {
            runtime: &mut self.runtime,
            management: &mut self.management,
            render_cache: &mut self.render_cache,
            scripts: &mut self.scripts,
            flapping: &mut self.flapping,
            addon: self.addon.view(),
            addon_requests: &mut self.addon_requests,
        };
        let result = call(&mut self.controllers, &mut context);
        for request in self.addon_requests.drain(..) {
            self.addon.on_request(&mut self.runtime, request);
        }
        self.propagate_writes();
        result
    }

    /// Writes to the management cluster, and passes the writes on.
    pub fn write<R>(&mut self, write: impl FnOnce(&mut ManagementCluster, &mut Runtime) -> R) -> R {
        let result = write(&mut self.management, &mut self.runtime);
        self.propagate_writes();
        result
    }

    #[inline]
    pub fn propagate_writes(&mut self) {
        self.addon.propagate_writes(
            &mut self.runtime,
            &mut self.management,
            &mut self.controllers,
        );
    }

    pub fn start(
        &mut self,
        summaries: &[Arc<Manifest>],
    ) -> Result<Vec<(ClusterId, Operation)>, Diagnostic> {
        self.sync_cache();
        self.addon.import(
            &mut self.runtime,
            &mut self.management,
            &mut self.render_cache,
            &mut self.controllers,
            summaries,
        )
    }

    pub fn restart(&mut self) {
        self.runtime.emit_for_fleet(Change::Restart);
        self.sync_cache();
        self.runtime.timers.clear();
        self.runtime.jobs.clear();
        self.flapping.restart();
        self.addon.restart(&mut self.runtime);
        self.with_controllers(|controllers, context| controllers.restart(context));
    }

    pub fn observe(&mut self, cluster: ClusterId, change: &Change) {
        self.with_controllers(|controllers, context| controllers.observe(context, cluster, change));
        self.addon.observe(&mut self.runtime, cluster, change);
    }

    pub fn on_pass_ended(&mut self, worker: u16, outcome: Result<(), Failure>) {
        self.addon
            .on_pass_ended(&mut self.runtime, &mut self.flapping, worker, outcome);
    }

    pub fn export(&self, secrets: SecretVisibility, visit: &mut dyn FnMut(Value)) {
        let exporter = self.addon.exporter(&self.runtime, secrets);
        for stored in self.management.iter() {
            let mut object = exporter.stored_object(stored);
            self.controllers
                .export_status(&self.runtime, self.addon.view(), stored, &mut object);
            visit(object);
        }
        exporter.visit_derived_objects(visit);
        self.controllers.export_derived_objects(secrets, visit);
    }
}

/// Timers.
impl Components {
    /// The earliest timer that counts, or the earliest background work if time gets that far.
    pub fn next_deadline(&mut self) -> Option<Time> {
        while let Some((at, timer)) = self.runtime.timers.peek()
            && !self.is_still_wanted(at, timer)
        {
            self.runtime.timers.discard_first();
        }
        let now = self.runtime.now();
        let timer = self.runtime.timers.peek().map(|(at, _)| at);
        let time_passes_until = self.addon.horizon().max(timer.unwrap_or(now));
        let recurring = self.controllers.next_recurring_work();
        let background = Time::earlier(
            self.addon.next_background_retry(),
            recurring.filter(|due| *due <= time_passes_until),
        );
        Time::earlier(timer, background.map(|due| due.max(now)))
    }

    #[inline]
    pub fn next_due_timer(&mut self) -> Option<(Time, Timer)> {
        let recurring = self.controllers.next_recurring_work();
        if recurring.is_some_and(|due| due <= self.runtime.now()) {
            self.controllers.resume_recurring_work(&mut self.runtime);
        }
        self.addon.resume_background_retries(&mut self.runtime);
        self.runtime.timers.pop_due()
    }

    /// Whether the timer's owner still exists, and has not been given another time since.
    #[inline]
    fn is_still_wanted(&self, at: Time, timer: Timer) -> bool {
        match timer {
            Timer::DeliverWatchEvents => self.management.watch().is_due_at(at),
            Timer::ThrottleEnds(worker) => self.addon.throttle_ends_at(worker, at),
            Timer::ReconcileSet(id) => self.addon.is_set_due(id, at),
            Timer::ReconcileProfile(id) => self.addon.is_profile_due(id, at),
            Timer::ReconcileSummary(id) => self.addon.is_summary_due(id, at),
            Timer::Controller(timer) => self.controllers.is_due(timer, at),
            Timer::SummaryWatchEvent(..)
            | Timer::DispatchJobs
            | Timer::NotifyPrerequisites
            | Timer::CollectDrift => true,
        }
    }

    /// Returns the workers that have been given a job, whose passes the caller starts.
    pub fn fire(&mut self, at: Time, timer: Timer) -> StartedWorkers {
        self.addon.prefetch_for_timers(&self.runtime);
        if !self.is_still_wanted(at, timer) {
            return StartedWorkers::new();
        }
        let runtime = &mut self.runtime;
        if is_reconcile(timer) {
            runtime.counters.reconciles += 1;
        }
        match timer {
            Timer::DispatchJobs => return self.addon.dispatch_jobs(runtime, &self.flapping),
            Timer::ThrottleEnds(worker) => {
                self.addon
                    .on_throttle_ended(runtime, &mut self.flapping, worker)
            }
            Timer::DeliverWatchEvents => self.deliver_watch_events(self.runtime.now()),
            Timer::SummaryWatchEvent(id, urgency) => {
                self.addon.on_summary_watch_event(runtime, id, urgency)
            }
            Timer::NotifyPrerequisites => self.addon.notify_prerequisites(runtime),
            Timer::CollectDrift => self.addon.collect_drift(runtime),
            Timer::ReconcileSet(id) => self.reconcile_set(id),
            Timer::ReconcileProfile(id) => {
                self.addon
                    .reconcile_profile(runtime, &mut self.management, id)
            }
            Timer::ReconcileSummary(id) => self.addon.reconcile_summary(
                runtime,
                self.management.cache(),
                &mut self.render_cache,
                &mut self.controllers,
                id,
            ),
            Timer::Controller(timer) => {
                self.with_controllers(|controllers, context| controllers.on_timer(context, timer));
            }
        }
        self.propagate_writes();
        StartedWorkers::new()
    }

    fn reconcile_set(&mut self, id: SetId) {
        let change = self.addon.reconcile_set(&mut self.runtime, id);
        for (cluster, is_selected) in change.clusters {
            let action = if is_selected {
                "selects the cluster"
            } else {
                "drops the cluster"
            };
            self.runtime.record_action(cluster, &change.set, action);
            self.with_controllers(|controllers, context| {
                controllers.on_cluster_changed(context, cluster)
            });
        }
    }
}

fn is_reconcile(timer: Timer) -> bool {
    use Timer::{Controller, ReconcileProfile, ReconcileSet, ReconcileSummary};
    matches!(
        timer,
        ReconcileSet(_) | ReconcileProfile(_) | ReconcileSummary(_) | Controller(_)
    )
}

/// Watch events.
impl Components {
    /// Brings the cache up to date at once, as a controller's first list does.
    fn sync_cache(&mut self) {
        if self.management.watch_mut().end_all_hangs() {
            self.deliver_watch_events(self.runtime.now());
        }
        while let Some(last) = self.management.watch().last_arrival() {
            self.deliver_watch_events(last);
        }
    }

    fn deliver_watch_events(&mut self, until: Time) {
        self.management.watch_mut().begin_delivery(until);
        while let Some(event) = self.management.next_watch_event(&mut self.runtime, until) {
            self.on_watch_event(&event);
        }
    }

    fn on_watch_event(&mut self, event: &WatchEvent) {
        let key = &event.key;
        let stored = event.stored.as_ref();
        self.addon.on_object_event(&mut self.runtime, key);
        if key.kind == "DebuggingConfiguration" {
            self.runtime.log.on_configuration_changed(event.resource());
        }
        self.with_controllers(|controllers, context| {
            controllers.on_watch_event(context, key, stored)
        });

        let runtime = &mut self.runtime;
        match (&*key.group, &*key.kind, event.resource()) {
            (_, _, Some(Resource::Cluster(_)) | None) if ClusterType::of(key).is_some() => {
                self.on_cluster_event(key, event);
            }
            (kinds::CONFIG_GROUP, "ClusterProfile" | "Profile", _) => {
                self.addon
                    .on_profile_event(runtime, &self.management, key, stored);
            }
            (_, _, Some(Resource::Set(set))) => {
                self.addon
                    .on_set_event(runtime, &self.management, key, Some(set.clone()));
            }
            (kinds::LIB_GROUP, "ClusterSet" | "Set", None) => {
                self.addon
                    .on_set_event(runtime, &self.management, key, None);
            }
            ("", "Secret" | "ServiceAccount", Some(_)) => {
                self.write(|management, runtime| management.issue_tokens(runtime, key));
            }
            _ => {}
        }
    }

    fn on_cluster_event(&mut self, key: &ObjectKey, event: &WatchEvent) {
        let cluster = self.management.cluster_id(&mut self.runtime, key);
        let object = match event.resource() {
            Some(Resource::Cluster(object)) => Some(object.clone()),
            _ => None,
        };
        let is_deleting = event
            .stored
            .as_ref()
            .is_some_and(|stored| stored.deleted.is_some());
        let passes_predicates = self
            .runtime
            .clusters
            .on_watch_event(cluster, object, is_deleting);
        self.addon
            .on_cluster_event(&mut self.runtime, cluster, passes_predicates);
        self.with_controllers(|controllers, context| {
            controllers.on_cluster_changed(context, cluster)
        });
    }
}
