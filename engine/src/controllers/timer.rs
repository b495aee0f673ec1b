//! The controllers' timers, and the line that each logs when a DebuggingConfiguration says Verbose.

use fleet_twin_model::api::Component;
use fleet_twin_model::event::ClusterId;

use super::promotion::PromotionId;
use crate::runtime::Runtime;

/// The work that a controller has asked to do later.
///
/// The derived `Hash` breaks ties between timers, so the order of the variants shapes every trace.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum ControllerTimer {
    /// Reconciles the EventTriggers, classifiers and ClusterHealthChecks of a cluster.
    ReconcileCluster(ClusterId),
    /// The cluster's agent evaluates the sources in its queue.
    EvaluateSources(ClusterId),
    /// Queues the HealthChecks whose scripts may have asked to run again.
    RequeueHealthChecks(ClusterId),
    /// Copies the agent's reports to the management cluster.
    CollectReports(ClusterId),
    /// Rolls the workloads whose mounted data has changed.
    ReloadWorkloads(ClusterId),
    ProbeCluster(ClusterId),
    ReconcileRoleRequests(ClusterId),
    ReconcilePromotion(PromotionId),
    /// Evaluates the ManagementClusterClassifiers that are due.
    EvaluateManagementClassifiers,
}

impl ControllerTimer {
    pub(super) fn log(self, runtime: &Runtime) {
        use Component::{
            AccessManager, Classifier, ClassifierAgent, EventManager, HealthCheckManager,
            SveltosAgent, SveltosClusterManager,
        };
        let log = |components: &[Component], cluster: ClusterId| {
            for component in components {
                runtime.log_verbose(*component, || {
                    format!("reconciling {}", runtime.clusters[cluster].key)
                });
            }
        };
        match self {
            Self::ReconcileCluster(cluster) | Self::CollectReports(cluster) => {
                log(&[EventManager, Classifier, HealthCheckManager], cluster);
            }
            Self::EvaluateSources(cluster) | Self::RequeueHealthChecks(cluster) => {
                log(&[SveltosAgent, ClassifierAgent], cluster);
            }
            Self::ReloadWorkloads(cluster) => log(&[HealthCheckManager], cluster),
            Self::ProbeCluster(cluster) => log(&[SveltosClusterManager], cluster),
            Self::ReconcileRoleRequests(cluster) => log(&[AccessManager], cluster),
            Self::ReconcilePromotion(_) => runtime.log_reconcile(|| "a ClusterPromotion"),
            Self::EvaluateManagementClassifiers => {
                runtime.log_verbose(Classifier, || "reconciling ManagementClusterClassifiers");
            }
        }
    }
}
