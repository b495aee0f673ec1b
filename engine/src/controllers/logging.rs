//! What the controllers log when a DebuggingConfiguration sets them to Verbose.

use fleet_twin_model::api::Component;

use super::Wake;
use crate::runtime::Runtime;

pub(super) fn log_wake(runtime: &Runtime, wake: Wake) {
    use Component::{AccessManager, Classifier, ClassifierAgent, EventManager, HealthCheckManager};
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
            return runtime.log_verbose(Classifier, || "reconciling ManagementClusterClassifiers");
        }
        Wake::Promotion(_) => return runtime.log_reconcile(|| "a ClusterPromotion"),
    };
    for component in components {
        runtime.log_verbose(*component, || {
            format!("reconciling {}", runtime.clusters[cluster].key)
        });
    }
}
