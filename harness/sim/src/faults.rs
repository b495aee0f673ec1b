//! Things that a scenario makes go wrong, each with its inverse.

use fleet_twin_model::backend::FaultSpec;
use fleet_twin_model::event::{Change, FaultKind};
use fleet_twin_model::pod::{PodStatus, WorkloadName};
use fleet_twin_model::workload::Controller;
use fleet_twin_model::{Duration, Name, Time};

use super::cluster::Cluster;
use super::pods::Pod;
use super::{Wake, World};

/// How long Kubernetes tolerates a node that does not answer before it evicts the pods.
const EVICTION_DELAY: Duration = Duration::seconds(300);
/// How long the kubelet waits before it starts a crashed container again.
const RESTART_BACKOFF: Duration = Duration::seconds(10);
const USUAL_SLOWDOWN: u16 = 10;

#[derive(Default)]
pub(super) struct Faults {
    pub unreachable: bool,
    pub helm_fails: bool,
    slowdown: Option<u16>,
    /// A namespace and a workload for each fault; none means any.
    crashing: Vec<(Option<Name>, Option<Name>)>,
}

impl Faults {
    pub fn slowdown(&self) -> u64 {
        self.slowdown.map_or(1, u64::from)
    }

    pub fn crashes(&self, name: &WorkloadName) -> bool {
        self.crashing.iter().any(|(namespace, workload)| {
            fleet_twin_timeline::view::is_selected(name, namespace, workload)
        })
    }
}

impl Cluster {
    pub fn inject(&mut self, world: &mut World, fault: &FaultSpec) {
        self.emit(
            world,
            Change::Fault {
                kind: fault.kind,
                active: true,
            },
        );
        match fault.kind {
            FaultKind::Unreachable => self.faults.unreachable = true,
            FaultKind::HelmFails => self.faults.helm_fails = true,
            FaultKind::Slow => {
                self.faults.slowdown =
                    Some(fault.factor.map_or(USUAL_SLOWDOWN, |factor| factor.get()))
            }
            FaultKind::PodsCrash => {
                self.faults
                    .crashing
                    .push((fault.namespace.clone(), fault.workload.clone()));
                for (workload, pod) in self.pods_where(|pod| pod.status == PodStatus::Running) {
                    if self.faults.crashes(&self.workloads[workload].spec.name) {
                        self.set_pod(
                            world,
                            workload,
                            pod,
                            PodStatus::CrashLoopBackOff,
                            false,
                            None,
                        );
                    }
                }
            }
            FaultKind::NodeDown => {
                let up = (0..self.shape.nodes)
                    .rev()
                    .filter(|node| self.nodes[usize::from(*node)].down_since.is_none());
                for node in up
                    .take(fault.nodes.map_or(1, |count| count.get().into()))
                    .collect::<Vec<_>>()
                {
                    self.stop_node(world, node);
                }
            }
        }
        self.sync_all(world);
    }

    pub fn heal(&mut self, world: &mut World, kind: Option<FaultKind>) {
        use FaultKind::*;
        for kind in [Unreachable, HelmFails, Slow, PodsCrash, NodeDown]
            .into_iter()
            .filter(|each| kind.is_none_or(|kind| kind == *each))
        {
            let was_active = match kind {
                Unreachable => std::mem::take(&mut self.faults.unreachable),
                HelmFails => std::mem::take(&mut self.faults.helm_fails),
                Slow => self.faults.slowdown.take().is_some(),
                PodsCrash => {
                    for (workload, pod) in self.pods_where(|pod| {
                        pod.status == PodStatus::CrashLoopBackOff && !self.is_stranded(pod)
                    }) {
                        self.set_due(world, workload, pod, Some(RESTART_BACKOFF));
                    }
                    !std::mem::take(&mut self.faults.crashing).is_empty()
                }
                NodeDown => {
                    (0..self.shape.nodes)
                        .filter(|node| self.start_node(world, *node))
                        .count()
                        > 0
                }
            };
            if was_active {
                self.emit(
                    world,
                    Change::Fault {
                        kind,
                        active: false,
                    },
                );
            }
        }
        self.sync_all(world);
    }

    fn stop_node(&mut self, world: &mut World, node: u16) {
        self.nodes[usize::from(node)].down_since = Some(world.now);
        self.refresh_node(world, node);
        for (workload, pod) in self.pods_where(|pod| pod.node == Some(node)) {
            self.set_pod(
                world,
                workload,
                pod,
                self.workloads[workload].pods[pod].status,
                false,
                None,
            );
        }
        world.queue.push(
            world.now + EVICTION_DELAY,
            Wake::Evict(self.handle.id, node),
        );
    }

    /// False if the node was not down.
    fn start_node(&mut self, world: &mut World, node: u16) -> bool {
        if self.nodes[usize::from(node)].down_since.take().is_none() {
            return false;
        }
        for (workload, pod) in
            self.pods_where(|pod| pod.node == Some(node) && pod.status != PodStatus::Pending)
        {
            self.set_due(
                world,
                workload,
                pod,
                Some(world.timings.pod_start + world.timings.pod_ready),
            );
        }
        self.refresh_node(world, node);
        true
    }

    pub fn eviction_is_due(&self, node: u16, at: Time) -> bool {
        self.nodes[usize::from(node)]
            .down_since
            .is_some_and(|since| since + EVICTION_DELAY == at)
    }

    pub fn evict(&mut self, world: &mut World, node: u16) {
        for (workload, pod) in self.pods_where(|pod| pod.node == Some(node)) {
            if !matches!(
                self.workloads[workload].spec.controller,
                Controller::DaemonSet { .. }
            ) {
                self.stop_pod(world, workload, pod);
            }
        }
        self.sync_all(world);
    }

    pub fn is_stranded(&self, pod: &Pod) -> bool {
        pod.node
            .is_some_and(|node| self.nodes[usize::from(node)].down_since.is_some())
    }

    fn sync_all(&mut self, world: &mut World) {
        (0..self.workloads.len()).for_each(|workload| self.sync(world, workload));
    }

    fn pods_where(&self, wanted: impl Fn(&Pod) -> bool) -> Vec<(usize, usize)> {
        let pods = self
            .workloads
            .iter()
            .enumerate()
            .flat_map(|(index, workload)| {
                workload
                    .pods
                    .iter()
                    .enumerate()
                    .map(move |pod| (index, pod))
            });
        pods.filter(|(_, (_, pod))| wanted(pod))
            .map(|(workload, (position, _))| (workload, position))
            .collect()
    }
}
