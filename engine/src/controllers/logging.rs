//! DebuggingConfigurations: which components write to the log.
//!
//! At Debug a component logs what it puts on the timeline, which holds no Secret data. At Verbose it also
//! logs each reconcile and each call to a cluster. At Info, the default, it logs nothing.

use std::fmt::Display;

use fleet_twin_model::api::{Component, LogLevel, LogLevels, Resource};
use fleet_twin_model::event::{Change, ClusterId};
use fleet_twin_model::job::Operation;

use super::Wake;
use crate::state::State;
use crate::store::Stored;

impl State {
    /// The instance that was written last decides, and the deletion of any resets all components.
    pub(super) fn debugging_delivered(&mut self, stored: Option<&Stored>) {
        self.controllers.log_levels = match stored.map(|stored| &stored.resource) {
            Some(Resource::Debugging(levels)) => levels.clone(),
            _ => LogLevels::default(),
        };
    }

    fn logs(&self, component: Component, level: LogLevel) -> bool {
        self.controllers.log_levels.of(component) >= level
    }

    pub(super) fn log_event(&self, cluster: ClusterId, change: &Change) {
        if !self.controllers.log_levels.is_quiet()
            && let Some(component) =
                author(change).filter(|component| self.logs(*component, LogLevel::Debug))
        {
            let cluster = &self.clusters[cluster].handle.name;
            tracing::debug!(t = %self.now, ?component, %cluster, "{}", serde_json::json!(change));
        }
    }

    pub fn log_call(&self, cluster: ClusterId, operation: &Operation) {
        let name = &self.clusters[cluster].handle.name;
        self.log_verbose(Component::AddonManager, || {
            format!("calling {name} to {}", purpose(operation))
        });
    }

    /// A reconcile of the add-on controller.
    pub fn log_reconcile<M: Display>(&self, subject: impl FnOnce() -> M) {
        self.log_verbose(Component::AddonManager, || {
            format!("reconciling {}", subject())
        });
    }

    pub(super) fn log_wake(&self, wake: Wake) {
        use Component::{
            AccessManager, Classifier, ClassifierAgent, EventManager, HealthCheckManager,
        };
        let (components, cluster): (&[Component], _) = match wake {
            Wake::Attend(cluster) | Wake::Collect(cluster) => {
                (&[EventManager, Classifier, HealthCheckManager], cluster)
            }
            Wake::Survey(cluster) | Wake::Reevaluate(cluster) => {
                (&[Component::SveltosAgent, ClassifierAgent], cluster)
            }
            Wake::Reload(cluster) => (&[HealthCheckManager], cluster),
            Wake::Probe(cluster) => (&[Component::SveltosClusterManager], cluster),
            Wake::Access(cluster) => (&[AccessManager], cluster),
            Wake::ManagementClassifiers => {
                return self.log_verbose(Classifier, || "reconciling ManagementClusterClassifiers");
            }
            Wake::Promotion(_) => return self.log_reconcile(|| "a ClusterPromotion"),
        };
        for component in components {
            self.log_verbose(*component, || {
                format!("reconciling {}", self.clusters[cluster].key)
            });
        }
    }

    fn log_verbose<M: Display>(&self, component: Component, message: impl FnOnce() -> M) {
        if self.logs(component, LogLevel::Verbose) {
            tracing::trace!(t = %self.now, ?component, "{}", message());
        }
    }
}

/// The component whose doing an event of the engine is.
fn author(change: &Change) -> Option<Component> {
    Some(match change {
        Change::Controller { by, .. } | Change::Stalled { by, .. } => match by.split(' ').next()? {
            "SveltosCluster" => Component::SveltosClusterManager,
            "RoleRequest" => Component::AccessManager,
            "Classifier" | "ManagementClusterClassifier" => Component::Classifier,
            "EventTrigger" | "EventSource" => Component::EventManager,
            "ClusterHealthCheck" | "HealthCheck" | "Reloader" => Component::HealthCheckManager,
            _ => Component::AddonManager,
        },
        Change::Generated { .. } => Component::EventManager,
        Change::Notification(_) => Component::HealthCheckManager,
        Change::Slot { .. }
        | Change::SummaryCreated { .. }
        | Change::Spec { .. }
        | Change::Summary { .. }
        | Change::Waiting { .. }
        | Change::Leaving { .. }
        | Change::SummaryDeleted { .. }
        | Change::Owner { .. }
        | Change::Object { .. } => Component::AddonManager,
        _ => return None,
    })
}

/// What an operation is for, without its content.
fn purpose(operation: &Operation) -> String {
    match operation {
        Operation::Install(request) => format!("install {}", request.release),
        Operation::Upgrade(request) => format!("upgrade {}", request.release),
        Operation::Uninstall { release, .. } => format!("uninstall {release}"),
        Operation::ReadRelease(release) | Operation::ListRelease(release) => {
            format!("read release {release}")
        }
        Operation::Apply(request) => format!("apply {}", request.manifest.key()),
        Operation::Get(key) => format!("get {key}"),
        Operation::Delete(key) => format!("delete {key}"),
        Operation::List(request) => format!("list {} objects", request.kind),
        _ => "do other work".into(),
    }
}
