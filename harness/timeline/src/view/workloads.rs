//! Workloads that have come to rest short of what they want, so that `kubectl rollout status` would fail.

use std::sync::Arc;

use fleet_twin_model::Name;
use fleet_twin_model::event::StallKind;
use fleet_twin_model::pod::{PodStatus, WorkloadName};
use fleet_twin_model::wording::count;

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
        self.managed()
            .filter(|cluster| !cluster.deleted)
            .flat_map(ClusterView::stuck_workloads)
            .collect()
    }
}

impl ClusterView {
    /// Old pods that are ready, as under `OnDelete` or a partition, are no fault.
    fn stuck_workloads(&self) -> Vec<StuckWorkload<'_>> {
        let mut stuck = Vec::new();
        for (name, workload) in &self.workloads {
            let Some(target) = workload.target else {
                continue;
            };
            let live = || {
                workload
                    .pods
                    .iter()
                    .filter(|pod| pod.status != PodStatus::Terminating)
            };
            if live().all(|pod| pod.ready) && workload.ready_pods() >= target.pods as usize {
                continue;
            }
            let lacks_node =
                live().any(|pod| pod.node.is_none()) && self.nodes.iter().all(|node| node.ready);
            let (kind, fault) = if lacks_node {
                (
                    StallKind::PodsUnschedulable,
                    format!("a pod fits on none of {}", count(self.nodes.len(), "node")),
                )
            } else {
                (
                    StallKind::PodsNotReady,
                    "its pods never turn ready".to_owned(),
                )
            };
            let keeps_old_pods = live().any(|pod| pod.revision != target.revision);
            let state = if keeps_old_pods {
                "cannot finish its rollout"
            } else {
                "does not come up"
            };
            let reason = format!(
                "{} {}/{} {state}: {fault}",
                name.kind, name.namespace, name.workload
            );
            stuck.push(StuckWorkload {
                cluster: self,
                name,
                kind,
                profile: self.deployer_of(name),
                reason,
            });
        }
        stuck
    }

    fn deployer_of(&self, workload: &WorkloadName) -> Option<Name> {
        let object = self.find_object(
            &workload.kind,
            Some(&workload.namespace),
            &workload.workload,
        )?;
        match (&object.release, &object.stamp) {
            (Some(release), _) => self.releases.get(release)?.owner.clone(),
            (None, Some(stamp)) => stamp.profile(&self.handle.name),
            (None, None) => None,
        }
    }
}
