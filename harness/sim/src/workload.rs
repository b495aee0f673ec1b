//! One Deployment, DaemonSet or StatefulSet, and its pods.

use std::sync::Arc;

use fleet_twin_model::Time;
use fleet_twin_model::pod::{PodChange, PodName, PodStatus};
use fleet_twin_model::workload::{Controller, PodTemplate, PodView, WorkloadSpec, WorkloadView};

use crate::world::World;

/// Invariants:
/// - The pods are in the order of their serials.
/// - `census` sums up exactly those pods.
/// - Only a running pod is ready, a pod never changes its node, and a terminating pod never runs again.
pub(crate) struct Workload {
    /// The spec that it has, or had when it was deleted.
    spec: Arc<WorkloadSpec>,
    /// Whether its object exists. The pods of a deleted workload take a while to go.
    exists: bool,
    pods: Vec<Pod>,
    /// A copy of `spec.name_digest`, so that a search need not follow each pointer.
    name_digest: u32,
    last_serial: u32,
    census: Census,
    /// The random number from which the suffixes of its pods' names are derived.
    first_suffix: u32,
}

pub(crate) struct Pod {
    /// Counts the pods that the workload has created, from 1.
    pub serial: u32,
    /// The node of a DaemonSet's pod, or the ordinal of a StatefulSet's.
    pub slot: u32,
    pub node: Option<u16>,
    pub template: Arc<PodTemplate>,
    pub status: PodStatus,
    pub ready: bool,
    /// When the pod next changes by itself.
    pub due: Option<Time>,
}

impl Pod {
    pub fn is_terminating(&self) -> bool {
        self.status == PodStatus::Terminating
    }

    /// Whether the pod is of this revision of the template, and is not on its way out.
    pub fn is_current(&self, revision: u32) -> bool {
        self.template.revision == revision && !self.is_terminating()
    }

    /// Whether the pod waits for a node that can start it.
    pub fn awaits_node(&self) -> bool {
        self.status == PodStatus::Pending && self.due.is_none()
    }
}

/// The totals over a workload's pods that each [`PodChange`] carries.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
struct Census {
    ready: u32,
    /// Equal whenever there are as many ready, unready and terminating pods of each revision.
    fingerprint: u64,
}

impl Census {
    fn add(&mut self, pod: &Pod) {
        self.ready += u32::from(pod.ready);
        self.fingerprint = self.fingerprint.wrapping_add(Self::weight(pod));
    }

    fn remove(&mut self, pod: &Pod) {
        self.ready -= u32::from(pod.ready);
        self.fingerprint = self.fingerprint.wrapping_sub(Self::weight(pod));
    }

    fn weight(pod: &Pod) -> u64 {
        let state = 2 * u8::from(pod.is_terminating()) + u8::from(pod.ready);
        u64::from(pod.template.revision | 1) << (12 * state)
    }
}

impl Workload {
    pub fn new(spec: &Arc<WorkloadSpec>, desired_pods: u32, first_suffix: u32) -> Self {
        Self {
            spec: spec.clone(),
            exists: true,
            pods: Vec::with_capacity(desired_pods as usize),
            name_digest: spec.name_digest,
            last_serial: 0,
            census: Census::default(),
            first_suffix,
        }
    }

    pub fn spec(&self) -> &WorkloadSpec {
        &self.spec
    }

    pub fn exists(&self) -> bool {
        self.exists
    }

    pub fn pods(&self) -> &[Pod] {
        &self.pods
    }

    pub fn has_name_of(&self, spec: &WorkloadSpec) -> bool {
        self.name_digest == spec.name_digest && self.spec.name == spec.name
    }

    /// The workload's object was updated, or created again.
    pub fn set_spec(&mut self, spec: &Arc<WorkloadSpec>) {
        debug_assert!(self.has_name_of(spec), "a workload keeps its name");
        self.spec = spec.clone();
        self.exists = true;
    }

    pub fn mark_deleted(&mut self) {
        self.exists = false;
    }

    /// Adds a Pending pod, and returns its position.
    pub fn create_pod(&mut self, slot: u32) -> usize {
        assert!(self.exists, "a deleted workload creates no pods");
        let node = match self.spec.controller {
            Controller::DaemonSet { .. } => Some(slot as u16),
            Controller::Deployment { .. } | Controller::StatefulSet { .. } => None,
        };
        self.last_serial += 1;
        let pod = Pod {
            serial: self.last_serial,
            slot,
            node,
            template: self.spec.template.clone(),
            status: PodStatus::Pending,
            ready: false,
            due: None,
        };
        self.census.add(&pod);
        self.pods.push(pod);
        self.pods.len() - 1
    }

    pub fn bind_pod(&mut self, position: usize, node: u16) {
        let bound = self.pods[position].node.get_or_insert(node);
        assert_eq!(*bound, node, "a pod never changes its node");
    }

    pub fn set_due(&mut self, position: usize, due: Option<Time>) {
        self.pods[position].due = due;
    }

    pub fn set_status(&mut self, position: usize, status: PodStatus, ready: bool) {
        let pod = &mut self.pods[position];
        assert!(
            !ready || status == PodStatus::Running,
            "only a running pod is ready"
        );
        assert!(
            !pod.is_terminating() || matches!(status, PodStatus::Terminating | PodStatus::Deleted),
            "a terminating pod never runs again"
        );
        self.census.remove(pod);
        pod.status = status;
        pod.ready = ready;
        self.census.add(pod);
    }

    pub fn remove_pod(&mut self, position: usize) {
        let pod = self.pods.remove(position);
        assert_eq!(
            pod.status,
            PodStatus::Deleted,
            "a pod is reported as deleted before it is forgotten"
        );
        self.census.remove(&pod);
        assert!(
            !self.pods.is_empty() || self.census == Census::default(),
            "the census counts only the pods that there are"
        );
    }

    /// The position of the pod with this serial, if it is still there.
    #[inline]
    pub fn position_of(&self, serial: u32) -> Option<usize> {
        // The pod is no further from the end than its serial is from the last one.
        let younger_pods = (self.last_serial - serial) as usize;
        let earliest = self.pods.len().saturating_sub(younger_pods + 1);
        let offset = self.pods[earliest..]
            .iter()
            .position(|pod| pod.serial >= serial)?;
        let position = earliest + offset;
        (self.pods[position].serial == serial).then_some(position)
    }

    /// The event that tells of a pod's present state.
    #[inline]
    pub fn pod_change(&self, world: &World, position: usize) -> PodChange {
        let pod = self.pod_view(world, &self.pods[position]);
        PodChange {
            of: self.spec.name.clone(),
            name: pod.name,
            node: pod.node,
            status: pod.status,
            ready: pod.ready,
            revision: pod.revision,
            ready_pods: self.census.ready,
            pod_counts_digest: self.census.fingerprint,
        }
    }

    pub fn view(&self, world: &World, nodes: usize) -> WorkloadView {
        let pods = self.pods.iter().map(|pod| self.pod_view(world, pod));
        WorkloadView::new(self.spec.target(nodes), pods.collect())
    }

    #[inline]
    fn pod_view(&self, world: &World, pod: &Pod) -> PodView {
        PodView {
            name: self.pod_name(pod),
            node: pod.node.map(|node| world.node_name(node).clone()),
            status: pod.status,
            ready: pod.ready,
            revision: pod.template.revision,
        }
    }

    #[inline]
    fn pod_name(&self, pod: &Pod) -> PodName {
        let workload = self.spec.name.workload.clone();
        let revision = match self.spec.controller {
            Controller::Deployment { .. } => Some(pod.template.revision),
            Controller::DaemonSet { .. } => None,
            Controller::StatefulSet { .. } => return PodName::Ordinal(workload, pod.slot),
        };
        // An odd multiplier keeps the suffixes of a workload's pods distinct.
        let offset = pod.serial.wrapping_mul(0x9e37_79b1);
        PodName::Generated {
            workload,
            revision,
            suffix: self.first_suffix.wrapping_add(offset),
        }
    }
}
