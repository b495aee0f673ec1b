//! What injecting and healing a fault does to the nodes and pods.

use fleet_twin_model::backend::FaultSpec;
use fleet_twin_model::event::{Change, FaultKind};
use fleet_twin_model::pod::PodStatus;
use fleet_twin_model::workload::Controller;
use fleet_twin_model::{Duration, Time};

use super::Cluster;
use super::pods::{PodIndex, PodState};
use crate::queue::Wake;
use crate::workload::Pod;
use crate::world::World;

/// How long Kubernetes tolerates a node that does not answer before it evicts the pods.
const EVICTION_DELAY: Duration = Duration::seconds(300);
/// How long the kubelet waits before it starts a crashed container again.
const RESTART_BACKOFF: Duration = Duration::seconds(10);

const HEALING_ORDER: [FaultKind; 5] = [
    FaultKind::Unreachable,
    FaultKind::HelmFails,
    FaultKind::Slow,
    FaultKind::PodsCrash,
    FaultKind::NodeDown,
];

impl Cluster {
    pub(super) fn inject(&mut self, world: &mut World, fault: &FaultSpec) {
        let kind = fault.kind;
        self.emit(world, Change::Fault { kind, active: true });
        self.faults.inject(fault);
        match kind {
            FaultKind::Unreachable | FaultKind::HelmFails | FaultKind::Slow => {}
            FaultKind::PodsCrash => self.crash_pods(world),
            FaultKind::NodeDown => self.stop_nodes(world, fault.nodes.map_or(1, u16::from)),
        }
        self.sync_workloads(world);
    }

    /// Ends one kind of fault, or all.
    pub(super) fn heal(&mut self, world: &mut World, kind: Option<FaultKind>) {
        match kind {
            Some(kind) => self.heal_kind(world, kind),
            None => {
                for kind in HEALING_ORDER {
                    self.heal_kind(world, kind);
                }
            }
        }
        self.sync_workloads(world);
    }

    fn heal_kind(&mut self, world: &mut World, kind: FaultKind) {
        let was_active = match kind {
            FaultKind::Unreachable | FaultKind::HelmFails | FaultKind::Slow => {
                self.faults.heal(kind)
            }
            FaultKind::PodsCrash => {
                self.restart_crashed_pods(world);
                self.faults.heal(kind)
            }
            FaultKind::NodeDown => self.start_nodes(world),
        };
        if was_active {
            let change = Change::Fault {
                kind,
                active: false,
            };
            self.emit(world, change);
        }
    }

    fn crash_pods(&mut self, world: &mut World) {
        for index in self.find_pods(|pod| pod.status == PodStatus::Running) {
            let workload = self.workloads[index.workload].spec();
            if self.faults.crashes(&workload.name) {
                let state = PodState::unready(PodStatus::CrashLoopBackOff, None);
                self.set_pod_state(world, index, state);
            }
        }
    }

    fn restart_crashed_pods(&mut self, world: &mut World) {
        let can_restart =
            |pod: &Pod| pod.status == PodStatus::CrashLoopBackOff && !self.is_on_down_node(pod);
        for index in self.find_pods(can_restart) {
            self.set_pod_timer(world, index, Some(RESTART_BACKOFF));
        }
    }

    /// Takes down the last `count` of the nodes that are up.
    fn stop_nodes(&mut self, world: &mut World, count: u16) {
        let nodes: Vec<u16> = (0..self.topology.nodes)
            .rev()
            .filter(|node| !self.nodes[usize::from(*node)].is_down())
            .take(count.into())
            .collect();
        for node in nodes {
            self.nodes[usize::from(node)].go_down(world.now());
            self.refresh_node(world, node);
            for index in self.find_pods(|pod| pod.node == Some(node)) {
                let state = PodState::unready(self.pod(index).status, None);
                self.set_pod_state(world, index, state);
            }
            let eviction = world.now() + EVICTION_DELAY;
            world.schedule(eviction, Wake::Evict(self.handle.id, node));
        }
    }

    /// Brings up every node that is down, and returns whether there was any.
    fn start_nodes(&mut self, world: &mut World) -> bool {
        let restart = world.timings().pod_start + world.timings().pod_ready;
        let mut any_was_down = false;
        for node in 0..self.topology.nodes {
            if !self.nodes[usize::from(node)].is_down() {
                continue;
            }
            any_was_down = true;
            self.nodes[usize::from(node)].come_up();
            let had_started =
                |pod: &Pod| pod.node == Some(node) && pod.status != PodStatus::Pending;
            for index in self.find_pods(had_started) {
                self.set_pod_timer(world, index, Some(restart));
            }
            self.refresh_node(world, node);
        }
        any_was_down
    }

    pub fn is_eviction_due(&self, node: u16, at: Time) -> bool {
        let down_since = self.nodes[usize::from(node)].down_since();
        down_since.is_some_and(|since| since + EVICTION_DELAY == at)
    }

    /// Gives up the pods of a node that is down. Those of a DaemonSet tolerate it.
    pub fn evict(&mut self, world: &mut World, node: u16) {
        for index in self.find_pods(|pod| pod.node == Some(node)) {
            let controller = self.workloads[index.workload].spec().controller;
            if !matches!(controller, Controller::DaemonSet { .. }) {
                self.stop_pod(world, index);
            }
        }
        self.sync_workloads(world);
    }

    fn sync_workloads(&mut self, world: &mut World) {
        for workload in 0..self.workloads.len() {
            self.sync_workload(world, workload);
        }
    }

    fn find_pods(&self, matches: impl Fn(&Pod) -> bool) -> Vec<PodIndex> {
        let mut found = Vec::new();
        for (workload, state) in self.workloads.iter().enumerate() {
            for (position, pod) in state.pods().iter().enumerate() {
                if matches(pod) {
                    found.push(PodIndex { workload, position });
                }
            }
        }
        found
    }
}
