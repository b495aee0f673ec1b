//! The life of pods: created, scheduled, started, ready, stopped.

use std::sync::Arc;

use fleet_twin_apiserver::frugal::Frugal;
use fleet_twin_model::api::Manifest;
use fleet_twin_model::event::{Change, Unknown, UnknownKind, UnknownScope};
use fleet_twin_model::pod::{PodChange, PodName, PodStatus, WorkloadTarget};
use fleet_twin_model::workload::{Controller, PodTemplate, Readiness, WorkloadSpec};
use fleet_twin_model::{Duration, Purpose, Time};
use fleet_twin_timeline::view::PodView;
use smallvec::{SmallVec, smallvec};

use super::cluster::Cluster;
use super::rollout::{Move, next_moves};
use super::{Wake, World};

/// The most pods of one workload that are simulated.
const MAX_PODS: u32 = 5000;
/// From a pod's placement on a node to the kubelet's first report.
const KUBELET_SYNC: Duration = Duration::millis(200);

pub(super) struct Workload {
    /// The last spec that it had.
    pub spec: Arc<WorkloadSpec>,
    /// False once its object is gone.
    pub exists: bool,
    pub pods: Vec<Pod>,
    /// That of `spec`, so that a search need not follow each pointer.
    digest: u32,
    created: u32,
    census: Census,
    /// What the suffixes of its pods' names count from.
    first_suffix: u32,
}

pub(super) struct Pod {
    serial: u32,
    /// The node of a DaemonSet's pod, or the ordinal of a StatefulSet's.
    pub place: u32,
    pub node: Option<u16>,
    pub template: Arc<PodTemplate>,
    pub status: PodStatus,
    pub ready: bool,
    /// When it next changes by itself.
    pub due: Option<Time>,
}

/// What [`PodChange`] says of all the pods of a workload.
#[derive(Clone, Copy, Default)]
struct Census {
    ready: u32,
    weights: u64,
}

impl Census {
    fn add(&mut self, pod: &Pod) {
        *self = Self {
            ready: self.ready + u32::from(pod.ready),
            weights: self.weights.wrapping_add(pod.weight()),
        };
    }

    fn remove(&mut self, pod: &Pod) {
        *self = Self {
            ready: self.ready - u32::from(pod.ready),
            weights: self.weights.wrapping_sub(pod.weight()),
        };
    }
}

impl Pod {
    fn weight(&self) -> u64 {
        u64::from(self.template.revision | 1)
            << (12 * (2 * u8::from(self.is_terminating()) + u8::from(self.ready)))
    }

    pub fn is_terminating(&self) -> bool {
        self.status == PodStatus::Terminating
    }

    pub fn is_current(&self, revision: u32) -> bool {
        self.template.revision == revision && !self.is_terminating()
    }
}

impl Cluster {
    pub fn workload_of(&self, spec: &WorkloadSpec) -> Option<usize> {
        self.workloads
            .iter()
            .position(|workload| workload.digest == spec.digest && workload.spec.name == spec.name)
    }

    pub fn workload_stored(&mut self, world: &mut World, manifest: &Manifest) {
        let Some(spec) = WorkloadSpec::of(manifest) else {
            return;
        };
        let target = WorkloadTarget {
            pods: spec.wanted(self.nodes.len()),
            revision: spec.template.revision,
        };
        if target.pods > MAX_PODS {
            let cause = format!(
                "{} has more pods than the limit of {MAX_PODS}",
                manifest.key()
            );
            let scope = UnknownScope::Pods {
                namespace: spec.name.namespace.clone(),
            };
            self.emit(
                world,
                Change::Unknown {
                    scope,
                    unknown: Unknown::new(UnknownKind::Limit, cause, "give it fewer replicas"),
                },
            );
            return self.workload_removed(world, manifest);
        }
        let index = self.workload_of(spec).unwrap_or_else(|| {
            self.workloads.make_room();
            self.workloads.push(Workload {
                spec: spec.clone(),
                exists: true,
                pods: Vec::with_capacity(target.pods as usize),
                digest: spec.digest,
                created: 0,
                census: Census::default(),
                first_suffix: world
                    .seed
                    .draw(Purpose::Pod, self.salt, self.workloads.len() as u64)
                    as u32,
            });
            self.workloads.len() - 1
        });
        (self.workloads[index].spec, self.workloads[index].exists) = (spec.clone(), true);
        self.emit(
            world,
            Change::Workload {
                name: spec.name.clone(),
                target: Some(target),
            },
        );
        self.sync(world, index);
    }

    pub fn workload_removed(&mut self, world: &mut World, manifest: &Manifest) {
        let Some(index) = WorkloadSpec::of(manifest).and_then(|spec| self.workload_of(spec)) else {
            return;
        };
        self.workloads[index].exists = false;
        self.emit(
            world,
            Change::Workload {
                name: self.workloads[index].spec.name.clone(),
                target: None,
            },
        );
        for pod in 0..self.workloads[index].pods.len() {
            self.stop_pod(world, index, pod);
        }
        if self.workloads[index].spec.is_cni {
            (0..self.shape.nodes).for_each(|node| self.refresh_node(world, node));
        }
    }

    /// Lets the workload's controller act, and then the scheduler.
    pub fn sync(&mut self, world: &mut World, index: usize) {
        while self.workloads[index].exists {
            let workload = &self.workloads[index];
            let moves = next_moves(&workload.spec, &workload.pods, self.nodes.len());
            for step in &moves {
                match *step {
                    Move::Create(place) => self.create_pod(world, index, place),
                    Move::Stop(pod) => self.stop_pod(world, index, pod),
                }
            }
            self.start_pending(world, index);
            if moves.is_empty() {
                return;
            }
        }
    }

    fn create_pod(&mut self, world: &mut World, index: usize, place: u32) {
        let workload = &mut self.workloads[index];
        let node = matches!(workload.spec.controller, Controller::DaemonSet { .. })
            .then_some(place as u16);
        let template = workload.spec.template.clone();
        workload.created += 1;
        workload.pods.push(Pod {
            serial: workload.created,
            place,
            node,
            template,
            status: PodStatus::Pending,
            ready: false,
            due: None,
        });
        let pod = workload.pods.len() - 1;
        workload.census.add(&workload.pods[pod]);
        self.report_pod(world, index, pod);
    }

    /// Places and starts each Pending pod for which there is a node that can run it.
    pub fn start_pending(&mut self, world: &mut World, index: usize) {
        let waits = |pod: &Pod| pod.status == PodStatus::Pending && pod.due.is_none();
        if !self.workloads[index].pods.iter().any(waits) {
            return;
        }
        let mut load: SmallVec<[u32; 16]> = smallvec![0; self.nodes.len()];
        self.workloads[index]
            .pods
            .iter()
            .filter_map(|pod| pod.node)
            .for_each(|node| load[usize::from(node)] += 1);
        for position in 0..self.workloads[index].pods.len() {
            let pod = &self.workloads[index].pods[position];
            let can_run =
                |node: &u16| waits(pod) && self.nodes[usize::from(*node)].can_start(&pod.template);
            let free = |node: &u16| !pod.template.one_per_host || load[usize::from(*node)] == 0;
            let node = match pod.node {
                Some(node) => Some(node).filter(can_run),
                None if waits(pod) => (0..self.shape.nodes)
                    .filter(can_run)
                    .filter(free)
                    .min_by_key(|node| load[usize::from(*node)]),
                None => None,
            };
            let Some(node) = node else { continue };
            load[usize::from(node)] += 1;
            self.workloads[index].pods[position].node = Some(node);
            if world.instant {
                let ready = !matches!(
                    self.workloads[index].pods[position].template.readiness,
                    Readiness::Never
                );
                self.set_pod(world, index, position, PodStatus::Running, ready, None);
            } else {
                self.set_due(world, index, position, Some(KUBELET_SYNC));
            }
        }
    }

    pub fn stop_pod(&mut self, world: &mut World, index: usize, position: usize) {
        let pod = &self.workloads[index].pods[position];
        if !pod.is_terminating() {
            // Only the kubelet can confirm that a pod is gone, so on a dead node it stays.
            let stranded = self.is_stranded(pod);
            let takes = if pod.status == PodStatus::Pending {
                KUBELET_SYNC
            } else {
                pod.template.grace.min(world.timings.pod_stop)
            };
            self.set_pod(
                world,
                index,
                position,
                PodStatus::Terminating,
                false,
                (!stranded).then_some(takes),
            );
        }
    }

    /// The position of a pod, if it still has a change due at this time.
    #[inline]
    pub fn due_pod(&self, workload: u32, serial: u32, at: Time) -> Option<usize> {
        let Workload { pods, created, .. } = &self.workloads[workload as usize];
        // Pods are in the order of their serials, so it is no further from the end than its serial is.
        let earliest = pods.len().saturating_sub((created - serial) as usize + 1);
        let offset = pods[earliest..]
            .iter()
            .position(|pod| pod.serial >= serial)?;
        Some(earliest + offset)
            .filter(|at_it| (pods[*at_it].serial, pods[*at_it].due) == (serial, Some(at)))
    }

    pub fn advance_pod(&mut self, world: &mut World, index: usize, position: usize) {
        let (pod, timings) = (&self.workloads[index].pods[position], &world.timings);
        let of = pod.template.init_containers;
        let until_ready = match pod.template.readiness {
            Readiness::Usual { at_least } => Some(timings.pod_ready.max(at_least)),
            Readiness::After(span) => Some(span),
            Readiness::Never => None,
        };
        let (status, ready, next) = match pod.status {
            PodStatus::Pending if of > 0 => (
                PodStatus::Init { done: 0, of },
                false,
                Some(timings.init_container),
            ),
            PodStatus::Pending => (PodStatus::ContainerCreating, false, Some(timings.pod_start)),
            PodStatus::Init { done, .. } if done + 1 < of => (
                PodStatus::Init { done: done + 1, of },
                false,
                Some(timings.init_container),
            ),
            PodStatus::Init { .. } => (PodStatus::PodInitializing, false, Some(timings.pod_start)),
            PodStatus::Terminating | PodStatus::Deleted => (PodStatus::Deleted, false, None),
            _ if self.faults.crashes(&self.workloads[index].spec.name) => {
                (PodStatus::CrashLoopBackOff, false, None)
            }
            PodStatus::Running => (PodStatus::Running, until_ready.is_some(), None),
            _ => (PodStatus::Running, false, until_ready),
        };
        self.set_pod(world, index, position, status, ready, next);
        if status == PodStatus::Deleted {
            let workload = &mut self.workloads[index];
            workload.census.remove(&workload.pods.remove(position));
        }
        if ready || status == PodStatus::Deleted {
            self.sync(world, index);
        }
    }

    /// Changes a pod, and has it change again after about `next`.
    pub fn set_pod(
        &mut self,
        world: &mut World,
        index: usize,
        position: usize,
        status: PodStatus,
        ready: bool,
        next: Option<Duration>,
    ) {
        self.set_due(world, index, position, next);
        let Workload { pods, census, .. } = &mut self.workloads[index];
        let pod = &mut pods[position];
        let (flipped, node) = (pod.ready != ready, pod.node);
        if flipped || pod.status != status {
            census.remove(pod);
            (pod.status, pod.ready) = (status, ready);
            census.add(pod);
            self.report_pod(world, index, position);
        }
        if let Some(node) = node.filter(|_| flipped && self.workloads[index].spec.is_cni) {
            self.refresh_node(world, node);
        }
    }

    #[inline]
    pub fn set_due(
        &mut self,
        world: &mut World,
        index: usize,
        position: usize,
        next: Option<Duration>,
    ) {
        let due = next.map(|span| self.after(world, span));
        let pod = &mut self.workloads[index].pods[position];
        pod.due = due;
        if let Some(due) = due {
            world.queue.push(
                due,
                Wake::Pod {
                    cluster: self.handle.id,
                    workload: index as u32,
                    pod: pod.serial,
                },
            );
        }
    }

    fn report_pod(&self, world: &mut World, index: usize, position: usize) {
        let workload = &self.workloads[index];
        let PodView {
            name,
            node,
            status,
            ready,
            revision,
        } = self.pod_view(world, index, &workload.pods[position]);
        let Census {
            ready: ready_pods,
            weights: census,
        } = workload.census;
        let of = workload.spec.name.clone();
        self.emit(
            world,
            Change::Pod(PodChange {
                of,
                name,
                node,
                status,
                ready,
                revision,
                ready_pods,
                census,
            }),
        );
    }

    #[inline]
    pub fn pod_view(&self, world: &World, index: usize, pod: &Pod) -> PodView {
        let spec = &self.workloads[index].spec;
        let (workload, revision) = (spec.name.workload.clone(), pod.template.revision);
        // An odd multiplier keeps the suffixes of a workload's pods distinct.
        let suffix = self.workloads[index]
            .first_suffix
            .wrapping_add(pod.serial.wrapping_mul(0x9e37_79b1));
        let name = match spec.controller {
            Controller::Deployment { .. } => PodName::Generated {
                workload,
                revision: Some(revision),
                suffix,
            },
            Controller::DaemonSet { .. } => PodName::Generated {
                workload,
                revision: None,
                suffix,
            },
            Controller::StatefulSet { .. } => PodName::Ordinal(workload, pod.place),
        };
        let node = pod
            .node
            .map(|node| world.node_names[usize::from(node)].clone());
        PodView {
            name,
            node,
            status: pod.status,
            ready: pod.ready,
            revision,
        }
    }
}
