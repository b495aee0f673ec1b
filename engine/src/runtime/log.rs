//! The log of Sveltos's components, at the levels that a DebuggingConfiguration sets.
//!
//! At Debug a component logs what it puts on the timeline, which holds no Secret data. At Verbose it also
//! logs each reconcile and each call to a cluster. At Info, the default, it logs nothing.

use std::fmt::Display;

use fleet_twin_model::Time;
use fleet_twin_model::api::{Component, LogLevel, LogLevels, Resource};
use fleet_twin_model::event::{Change, ClusterRef};

#[derive(Default)]
pub(crate) struct Log {
    levels: LogLevels,
}

impl Log {
    /// The DebuggingConfiguration that was written last decides, and the deletion of any resets all components.
    pub fn on_configuration_changed(&mut self, configuration: Option<&Resource>) {
        self.levels = match configuration {
            Some(Resource::Debugging(levels)) => levels.clone(),
            _ => LogLevels::default(),
        };
    }

    pub(super) fn event(&self, now: Time, cluster: &ClusterRef, change: &Change) {
        if !self.levels.is_quiet()
            && let Some(component) = author(change)
            && self.levels.of(component) >= LogLevel::Debug
        {
            let cluster = &cluster.name;
            tracing::debug!(t = %now, ?component, %cluster, "{}", serde_json::json!(change));
        }
    }

    pub(super) fn verbose<M: Display>(
        &self,
        now: Time,
        component: Component,
        message: impl FnOnce() -> M,
    ) {
        if self.levels.of(component) >= LogLevel::Verbose {
            tracing::trace!(t = %now, ?component, "{}", message());
        }
    }
}

/// The component of Sveltos that causes an event.
fn author(change: &Change) -> Option<Component> {
    match change {
        Change::Controller { by, .. } | Change::Stalled { by, .. } => {
            by.split(' ').next().map(controller_of_kind)
        }
        Change::Generated { .. } => Some(Component::EventManager),
        Change::Notification(_) => Some(Component::HealthCheckManager),
        Change::Slot { .. }
        | Change::SummaryCreated { .. }
        | Change::Spec { .. }
        | Change::Summary { .. }
        | Change::Waiting { .. }
        | Change::SummaryDeleting { .. }
        | Change::SummaryDeleted { .. }
        | Change::Owner { .. }
        | Change::Object { .. } => Some(Component::AddonManager),
        _ => None,
    }
}

fn controller_of_kind(kind: &str) -> Component {
    match kind {
        "SveltosCluster" => Component::SveltosClusterManager,
        "RoleRequest" => Component::AccessManager,
        "Classifier" | "ManagementClusterClassifier" => Component::Classifier,
        "EventTrigger" | "EventSource" => Component::EventManager,
        "ClusterHealthCheck" | "HealthCheck" | "Reloader" => Component::HealthCheckManager,
        _ => Component::AddonManager,
    }
}
