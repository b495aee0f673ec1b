//! The workload controllers, the scheduler and the kubelets: pods are created, placed, started and stopped.

use std::sync::Arc;

use fleet_twin_model::api::Manifest;
use fleet_twin_model::event::{Change, Unknown, UnknownKind, UnknownScope};
use fleet_twin_model::pod::{Network, PodStatus};
use fleet_twin_model::workload::{Readiness, WorkloadSpec};
use fleet_twin_model::{Cni, Distro, DrawPurpose, Duration, Time};
use smallvec::{SmallVec, smallvec};

use super::Cluster;
use crate::queue::Wake;
use crate::rollout::{PodAction, next_actions};
use crate::workload::{Pod, Workload};
use crate::world::World;

/// The most pods of one workload that are simulated.
const MAX_PODS: u32 = 5000;
/// The time from a pod's placement on a node to the kubelet's first report.
const KUBELET_SYNC: Duration = Duration::millis(200);

/// Where a pod is in its cluster's lists. It is valid until a pod of the same workload is removed.
#[derive(Clone, Copy)]
pub(crate) struct PodIndex {
    pub workload: usize,
    pub position: usize,
}

/// A state that a pod enters.
pub(super) struct PodState {
    status: PodStatus,
    ready: bool,
    /// How long the pod usually stays in it. `None` means until something else changes the pod.
    lasts: Option<Duration>,
}

impl PodState {
    pub fn unready(status: PodStatus, lasts: Option<Duration>) -> Self {
        Self {
            status,
            ready: false,
            lasts,
        }
    }

    /// The state at the end of a pod's start.
    fn started(pod: &Pod) -> Self {
        Self {
            status: PodStatus::Running,
            ready: !matches!(pod.template.readiness, Readiness::Never),
            lasts: None,
        }
    }
}

impl Cluster {
    /// The index of the workload that an object stands for.
    pub(super) fn workload_index(&self, manifest: &Manifest) -> Option<usize> {
        let spec = WorkloadSpec::of(manifest)?;
        self.workloads
            .iter()
            .position(|workload| workload.has_name_of(spec))
    }

    pub(super) fn pod(&self, index: PodIndex) -> &Pod {
        &self.workloads[index.workload].pods()[index.position]
    }

    pub(super) fn on_object_stored(&mut self, world: &mut World, manifest: &Manifest) {
        let Some(spec) = WorkloadSpec::of(manifest) else {
            return;
        };
        let target = spec.target(self.nodes.len());
        if target.pods > MAX_PODS {
            self.report_too_many_pods(world, manifest);
            self.on_object_removed(world, manifest);
            return;
        }
        let index = match self
            .workloads
            .iter()
            .position(|known| known.has_name_of(spec))
        {
            Some(index) => {
                self.workloads[index].set_spec(spec);
                index
            }
            None => self.add_workload(world, spec, target.pods),
        };
        let change = Change::Workload {
            name: spec.name.clone(),
            target: Some(target),
        };
        self.emit(world, change);
        self.sync_workload(world, index);
    }

    fn add_workload(&mut self, world: &World, spec: &Arc<WorkloadSpec>, pods: u32) -> usize {
        let index = self.workloads.len();
        let first_suffix = world
            .seed()
            .draw(DrawPurpose::Pod, self.name_digest, index as u64);
        self.workloads
            .push(Workload::new(spec, pods, first_suffix as u32));
        index
    }

    fn report_too_many_pods(&self, world: &mut World, manifest: &Manifest) {
        let key = manifest.key();
        let cause = format!("{key} has more pods than the limit of {MAX_PODS}");
        let unknown = Unknown::new(UnknownKind::Limit, cause, "give it fewer replicas");
        let namespace = key.namespace.clone();
        let scope = UnknownScope::Pods { namespace };
        self.emit(world, Change::Unknown { scope, unknown });
    }

    pub(super) fn on_object_removed(&mut self, world: &mut World, manifest: &Manifest) {
        let Some(workload) = self.workload_index(manifest) else {
            return;
        };
        self.workloads[workload].mark_deleted();
        let name = self.workloads[workload].spec().name.clone();
        self.emit(world, Change::Workload { name, target: None });
        for position in 0..self.workloads[workload].pods().len() {
            self.stop_pod(world, PodIndex { workload, position });
        }
        if self.workloads[workload].spec().is_cni {
            self.refresh_nodes(world);
        }
    }

    /// Lets the workload's controller act, and then the scheduler, until neither has more to do.
    pub(super) fn sync_workload(&mut self, world: &mut World, workload: usize) {
        if !self.workloads[workload].exists() {
            return;
        }
        loop {
            let state = &self.workloads[workload];
            let actions = next_actions(state.spec(), state.pods(), self.nodes.len());
            for action in &actions {
                match *action {
                    PodAction::Create(slot) => {
                        let position = self.workloads[workload].create_pod(slot);
                        self.report_pod(world, PodIndex { workload, position });
                    }
                    PodAction::Stop(position) => {
                        self.stop_pod(world, PodIndex { workload, position });
                    }
                }
            }
            self.schedule_pods(world, workload);
            if actions.is_empty() {
                return;
            }
        }
    }

    /// Places and starts each Pending pod of the workload for which there is a node that can run it.
    fn schedule_pods(&mut self, world: &mut World, workload: usize) {
        let pods = self.workloads[workload].pods();
        if !pods.iter().any(Pod::awaits_node) {
            return;
        }
        let mut pods_on_node: SmallVec<[u32; 16]> = smallvec![0; self.nodes.len()];
        for node in pods.iter().filter_map(|pod| pod.node) {
            pods_on_node[usize::from(node)] += 1;
        }
        for position in 0..pods.len() {
            let index = PodIndex { workload, position };
            let pod = self.pod(index);
            if !pod.awaits_node() {
                continue;
            }
            let Some(node) = self.choose_node(pod, &pods_on_node) else {
                continue;
            };
            pods_on_node[usize::from(node)] += 1;
            self.workloads[workload].bind_pod(position, node);
            if world.is_preloading() {
                self.set_pod_state(world, index, PodState::started(self.pod(index)));
            } else {
                self.set_pod_timer(world, index, Some(KUBELET_SYNC));
            }
        }
    }

    /// The pod's own node, or else the one that has the fewest pods of its workload.
    fn choose_node(&self, pod: &Pod, pods_on_node: &[u32]) -> Option<u16> {
        let can_start = |node: &u16| self.nodes[usize::from(*node)].can_start(&pod.template);
        if pod.node.is_some() {
            return pod.node.filter(can_start);
        }
        let load = |node: &u16| pods_on_node[usize::from(*node)];
        (0..self.topology.nodes)
            .filter(can_start)
            .filter(|node| !pod.template.one_per_host || load(node) == 0)
            .min_by_key(load)
    }

    pub(super) fn stop_pod(&mut self, world: &mut World, index: PodIndex) {
        let pod = self.pod(index);
        if pod.is_terminating() {
            return;
        }
        let lasts = if self.is_on_down_node(pod) {
            // Only the kubelet can confirm that a pod is gone.
            None
        } else if pod.status == PodStatus::Pending {
            Some(KUBELET_SYNC)
        } else {
            Some(pod.template.grace_period.min(world.timings().pod_stop))
        };
        let state = PodState::unready(PodStatus::Terminating, lasts);
        self.set_pod_state(world, index, state);
    }

    pub(super) fn is_on_down_node(&self, pod: &Pod) -> bool {
        pod.node
            .is_some_and(|node| self.nodes[usize::from(node)].is_down())
    }

    /// Finds a pod, if it still has a change due at this time.
    #[inline]
    pub fn due_pod(&self, workload: u32, serial: u32, at: Time) -> Option<PodIndex> {
        let workload = workload as usize;
        let position = self.workloads[workload].position_of(serial)?;
        let index = PodIndex { workload, position };
        (self.pod(index).due == Some(at)).then_some(index)
    }

    /// Takes a pod whose time has come into its next state.
    pub fn advance_pod(&mut self, world: &mut World, index: PodIndex) {
        let state = self.next_state(world, index);
        let is_gone = state.status == PodStatus::Deleted;
        let is_ready = state.ready;
        self.set_pod_state(world, index, state);
        if is_gone {
            self.workloads[index.workload].remove_pod(index.position);
        }
        if is_ready || is_gone {
            self.sync_workload(world, index.workload);
        }
    }

    fn next_state(&self, world: &World, index: PodIndex) -> PodState {
        let pod = self.pod(index);
        let timings = world.timings();
        let of = pod.template.init_containers;
        let running_init_container =
            |done| PodState::unready(PodStatus::Init { done, of }, Some(timings.init_container));
        let starting = |status| PodState::unready(status, Some(timings.pod_start));
        let workload = self.workloads[index.workload].spec();
        match pod.status {
            PodStatus::Pending if of > 0 => running_init_container(0),
            PodStatus::Pending => starting(PodStatus::ContainerCreating),
            PodStatus::Init { done, .. } if done + 1 < of => running_init_container(done + 1),
            PodStatus::Init { .. } => starting(PodStatus::PodInitializing),
            PodStatus::Terminating | PodStatus::Deleted => {
                PodState::unready(PodStatus::Deleted, None)
            }
            _ if self.faults.crashes(&workload.name) => {
                PodState::unready(PodStatus::CrashLoopBackOff, None)
            }
            PodStatus::Running => PodState::started(pod),
            _ => {
                let until_ready = match pod.template.readiness {
                    Readiness::Probed { initial_delay } => {
                        Some(timings.pod_ready.max(initial_delay))
                    }
                    Readiness::After(duration) => Some(duration),
                    Readiness::Never => None,
                };
                PodState::unready(PodStatus::Running, until_ready)
            }
        }
    }

    pub(super) fn set_pod_state(&mut self, world: &mut World, index: PodIndex, state: PodState) {
        self.set_pod_timer(world, index, state.lasts);
        let pod = self.pod(index);
        let node = pod.node;
        let changes_readiness = pod.ready != state.ready;
        if changes_readiness || pod.status != state.status {
            self.workloads[index.workload].set_status(index.position, state.status, state.ready);
            self.report_pod(world, index);
        }
        if changes_readiness
            && self.workloads[index.workload].spec().is_cni
            && let Some(node) = node
        {
            self.refresh_node(world, node);
        }
    }

    /// Has the pod advance after about `delay`, or not at all. This cancels its earlier timer.
    #[inline]
    pub(super) fn set_pod_timer(
        &mut self,
        world: &mut World,
        index: PodIndex,
        delay: Option<Duration>,
    ) {
        let due = delay.map(|delay| self.end_time(world, delay));
        self.workloads[index.workload].set_due(index.position, due);
        if let Some(due) = due {
            let wake = Wake::Pod {
                cluster: self.handle.id,
                workload: index.workload as u32,
                serial: self.pod(index).serial,
            };
            world.schedule(due, wake);
        }
    }

    fn report_pod(&self, world: &mut World, index: PodIndex) {
        let change = self.workloads[index.workload].pod_change(world, index.position);
        self.emit(world, Change::Pod(change));
    }

    pub(super) fn refresh_nodes(&mut self, world: &mut World) {
        for node in 0..self.topology.nodes {
            self.refresh_node(world, node);
        }
    }

    /// Works out a node's network and readiness anew, and starts the pods that waited for them.
    pub(super) fn refresh_node(&mut self, world: &mut World, node: u16) {
        let is_ready_here = |pod: &Pod| pod.ready && pod.node == Some(node);
        let ready_agent = self.workloads.iter().position(|workload| {
            workload.spec().is_cni && workload.pods().iter().any(is_ready_here)
        });
        // The CNI of a generic cluster is not known.
        let has_unseen_cni =
            self.topology.distro == Distro::Generic && self.topology.cni == Cni::Default;
        let workload_exists = |index: usize| self.workloads[index].exists();
        let state = &mut self.nodes[usize::from(node)];
        let before = state.status();
        let after = state.refresh(ready_agent, workload_exists, has_unseen_cni);

        if before.is_none_or(|before| before.ready != after.ready) {
            let change = Change::Node {
                name: world.node_name(node).clone(),
                ready: after.ready,
            };
            self.emit(world, change);
        }
        if before.is_none_or(|before| before.network != after.network) {
            let change = Change::Network {
                node: world.node_name(node).clone(),
                state: after.network,
            };
            self.emit(world, change);
            if after.network == Network::Up {
                for workload in 0..self.workloads.len() {
                    self.schedule_pods(world, workload);
                }
            }
        }
    }
}
