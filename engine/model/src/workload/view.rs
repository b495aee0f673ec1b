//! A workload's pods as an observer sees them.

use crate::Name;
use crate::pod::{PodChange, PodName, PodStatus, WorkloadTarget};

#[derive(Clone)]
pub struct PodView {
    pub name: PodName,
    pub node: Option<Name>,
    pub status: PodStatus,
    pub ready: bool,
    pub revision: u32,
}

#[derive(Clone, Default)]
pub struct WorkloadView {
    /// The target is `None` once the workload's object is gone.
    pub target: Option<WorkloadTarget>,
    pub pods: Vec<PodView>,
    ready_pods: u32,
    /// The most pods that were ready at once, up to the number that is still desired. It outlasts a deletion.
    peak_ready_pods: u32,
}

impl WorkloadView {
    pub fn new(target: WorkloadTarget, pods: Vec<PodView>) -> Self {
        Self {
            target: Some(target),
            ready_pods: pods.iter().filter(|pod| pod.ready).count() as u32,
            pods,
            peak_ready_pods: 0,
        }
    }

    pub fn ready_pods(&self) -> usize {
        self.ready_pods as usize
    }

    /// The pods that are not terminating.
    pub fn active_pods(&self) -> impl Iterator<Item = &PodView> {
        self.pods
            .iter()
            .filter(|pod| pod.status != PodStatus::Terminating)
    }

    /// Whether any of its pods has been ready.
    pub fn was_ready(&self) -> bool {
        self.peak_ready_pods > 0
    }

    /// Whether it has fewer ready pods than it had and still wants.
    pub fn is_degraded(&self) -> bool {
        self.target
            .is_some_and(|target| self.ready_pods < self.peak_ready_pods.min(target.pods))
    }

    pub fn set_target(&mut self, target: Option<WorkloadTarget>) {
        self.target = target;
        if let Some(target) = target {
            let missing = (target.pods as usize).saturating_sub(self.pods.len());
            self.pods.reserve_exact(missing);
            self.peak_ready_pods = self.peak_ready_pods.min(target.pods);
        }
    }

    #[inline]
    pub fn fold(&mut self, change: &PodChange) {
        let desired = self.target.map_or(0, |target| target.pods);
        self.peak_ready_pods = self.peak_ready_pods.max(change.ready_pods.min(desired));
        let Some(position) = self.pods.iter().rposition(|pod| pod.name == change.name) else {
            self.ready_pods += u32::from(change.ready);
            self.pods.push(PodView {
                name: change.name.clone(),
                node: change.node.clone(),
                status: change.status,
                ready: change.ready,
                revision: change.revision,
            });
            return;
        };
        let pod = &mut self.pods[position];
        self.ready_pods -= u32::from(pod.ready);
        if change.status == PodStatus::Deleted {
            self.pods.remove(position);
            return;
        }
        self.ready_pods += u32::from(change.ready);
        pod.status = change.status;
        pod.ready = change.ready;
        if pod.node.is_none() {
            pod.node.clone_from(&change.node);
        }
    }
}
