//! Workloads that have come to rest short of what they want, so that `kubectl rollout status` would fail.

use std::sync::Arc;

use fleet_twin_model::Name;
use fleet_twin_model::event::StallKind;
use fleet_twin_model::pod::WorkloadName;
use fleet_twin_model::wording::count;
use fleet_twin_model::workload::WorkloadView;

use super::{ClusterView, Fleet};

/// A Deployment, DaemonSet or StatefulSet with pods that are not ready.
pub struct StuckWorkload<'a> {
    pub cluster: &'a ClusterView,
    pub name: &'a Arc<WorkloadName>,
    /// [`StallKind::PodsUnschedulable`] or [`StallKind::PodsNotReady`].
    pub kind: StallKind,
    /// The profile that deployed it, if any did.
    pub profile: Option<Name>,
    /// A sentence that names the workload, and is the same on every cluster where it is stuck alike.
    pub reason: String,
}

impl Fleet {
    /// The stuck workloads of every cluster. This has a meaning only once the fleet has settled.
    pub fn stuck_workloads(&self) -> Vec<StuckWorkload<'_>> {
        let mut stuck = Vec::new();
        for cluster in self.managed().filter(|cluster| !cluster.deleted) {
            for (name, workload) in &cluster.workloads {
                stuck.extend(cluster.as_stuck(name, workload));
            }
        }
        stuck
    }
}

impl ClusterView {
    /// Old pods that are ready, as under `OnDelete` or a partition, do not make a workload stuck.
    fn as_stuck<'a>(
        &'a self,
        name: &'a Arc<WorkloadName>,
        workload: &WorkloadView,
    ) -> Option<StuckWorkload<'a>> {
        let target = workload.target?;
        let pods = || workload.active_pods();
        if pods().all(|pod| pod.ready) && workload.ready_pods() >= target.pods as usize {
            return None;
        }
        let is_unschedulable =
            pods().any(|pod| pod.node.is_none()) && self.nodes.iter().all(|node| node.ready);
        let (kind, cause) = if is_unschedulable {
            let nodes = count(self.nodes.len(), "node");
            let cause = format!("a pod fits on none of {nodes}");
            (StallKind::PodsUnschedulable, cause)
        } else {
            let cause = "its pods never turn ready".to_owned();
            (StallKind::PodsNotReady, cause)
        };
        let state = if pods().any(|pod| pod.revision != target.revision) {
            "cannot finish its rollout"
        } else {
            "does not come up"
        };
        let reason = format!(
            "{} {}/{} {state}: {cause}",
            name.kind, name.namespace, name.workload
        );
        Some(StuckWorkload {
            cluster: self,
            name,
            kind,
            profile: self.deploying_profile(name),
            reason,
        })
    }

    fn deploying_profile(&self, workload: &WorkloadName) -> Option<Name> {
        let object = self.object_of_workload(workload)?;
        match (&object.release, &object.owner) {
            (Some(release), _) => self.releases.get(release)?.owner.clone(),
            (None, Some(owner)) => owner.profile(&self.handle.name),
            (None, None) => None,
        }
    }
}
