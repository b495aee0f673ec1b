//! Deployments, DaemonSets and StatefulSets: what their manifests ask for, their pods, and their status.

mod spec;
pub mod status;
mod view;

pub use self::spec::{
    CNI_CONFIG, Controller, IntOrPercent, PodTemplate, READY_AFTER, Readiness, UpdateStrategy,
    WorkloadSpec, is_cni,
};
pub use self::view::{PodView, WorkloadView};
use crate::Name;
use crate::pod::WorkloadName;

/// Whether the workload is in this namespace and has this name. A criterion that is `None` matches any.
pub fn is_selected(name: &WorkloadName, namespace: &Option<Name>, workload: &Option<Name>) -> bool {
    let matches = |wanted: &Option<Name>, actual: &Name| {
        wanted.as_ref().is_none_or(|wanted| wanted == actual)
    };
    matches(namespace, &name.namespace) && matches(workload, &name.workload)
}
