//! What Kubernetes's workload controllers do next, given the pods that there are, and when Helm stops waiting.

use std::cmp::Reverse;

use fleet_twin_model::workload::{Controller, UpdateStrategy, WorkloadSpec};
use smallvec::{SmallVec, smallvec};

use crate::workload::Pod;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum PodAction {
    /// Create a pod in this slot: on this node for a DaemonSet, with this ordinal for a StatefulSet.
    Create(u32),
    /// Terminate the pod at this position.
    Stop(usize),
}

type PodActions = SmallVec<[PodAction; 4]>;

/// A Deployment's pods have no slots.
const CREATE_REPLICA: PodAction = PodAction::Create(0);

pub(crate) fn next_actions(spec: &WorkloadSpec, pods: &[Pod], nodes: usize) -> PodActions {
    let rollout = Rollout::new(spec, pods, nodes);
    let has_slots = !matches!(spec.controller, Controller::Deployment { .. });
    let is_in_place =
        |pod: &Pod| rollout.is_current(pod) && (!has_slots || pod.slot < rollout.desired);
    if pods.len() == rollout.desired as usize && pods.iter().all(is_in_place) {
        return PodActions::new();
    }
    match spec.controller {
        Controller::Deployment { strategy, .. } => rollout.deployment(strategy),
        Controller::DaemonSet { strategy, .. } => rollout.daemon_set(strategy),
        Controller::StatefulSet {
            ordered,
            strategy: UpdateStrategy::OnDelete,
            ..
        } => rollout.stateful_set(ordered, u32::MAX),
        Controller::StatefulSet {
            ordered, partition, ..
        } => rollout.stateful_set(ordered, partition),
    }
}

/// Whether Helm's `legacy` wait is over. It lets `maxUnavailable` pods be unready.
pub(crate) fn satisfies_helm(spec: &WorkloadSpec, pods: &[Pod], nodes: usize) -> bool {
    let rollout = Rollout::new(spec, pods, nodes);
    let desired = rollout.desired;
    let ready = rollout.count(|pod| pod.ready);
    let current = rollout.count(|pod| rollout.is_current(pod));
    match spec.controller {
        Controller::Deployment { strategy, .. } => {
            let available = rollout.count(|pod| pod.ready && rollout.is_current(pod));
            let limits = DeploymentLimits::of(strategy, desired);
            available + limits.max_unavailable.min(desired) >= desired
        }
        Controller::DaemonSet {
            strategy: UpdateStrategy::Rolling {
                max_unavailable, ..
            },
            ..
        } => {
            let may_be_unready = max_unavailable.rounded_up(desired);
            current == desired && ready.saturating_add(may_be_unready) >= desired
        }
        Controller::StatefulSet {
            partition,
            strategy: UpdateStrategy::Rolling { .. },
            ..
        } => ready == desired && current >= desired.saturating_sub(partition),
        Controller::DaemonSet { .. } | Controller::StatefulSet { .. } => true,
    }
}

/// A Deployment's `maxUnavailable` and `maxSurge`, in pods.
#[derive(Default)]
struct DeploymentLimits {
    max_unavailable: u32,
    max_surge: u32,
}

impl DeploymentLimits {
    fn of(strategy: UpdateStrategy, desired: u32) -> Self {
        let UpdateStrategy::Rolling {
            max_unavailable,
            max_surge,
        } = strategy
        else {
            return Self::default();
        };
        let mut limits = Self {
            max_unavailable: max_unavailable.rounded_down(desired),
            max_surge: max_surge.rounded_up(desired),
        };
        // With both at zero, a rolling update could never start.
        if limits.max_unavailable == 0 && limits.max_surge == 0 {
            limits.max_unavailable = 1;
        }
        limits
    }
}

/// The pods that a DaemonSet has on one node, by position.
#[derive(Clone, Copy, Default)]
struct PodsOnNode {
    /// Whether there is any pod, even a terminating one.
    is_occupied: bool,
    old: Option<usize>,
    new: Option<usize>,
}

/// The pods of a workload, and the state that its controller is to bring them to.
struct Rollout<'a> {
    pods: &'a [Pod],
    revision: u32,
    desired: u32,
}

impl<'a> Rollout<'a> {
    fn new(spec: &WorkloadSpec, pods: &'a [Pod], nodes: usize) -> Self {
        Self {
            pods,
            revision: spec.template.revision,
            desired: spec.desired_pods(nodes),
        }
    }

    fn is_current(&self, pod: &Pod) -> bool {
        pod.is_current(self.revision)
    }

    fn is_ready(&self, position: Option<usize>) -> bool {
        position.is_some_and(|position| self.pods[position].ready)
    }

    fn count(&self, matches: impl Fn(&Pod) -> bool) -> u32 {
        self.pods.iter().filter(|pod| matches(pod)).count() as u32
    }

    /// The positions of the matching pods, in the order of a scale-down: those that are not ready go first.
    fn in_stopping_order(&self, matches: impl Fn(&Pod) -> bool) -> SmallVec<[usize; 8]> {
        let mut positions: SmallVec<[usize; 8]> = (0..self.pods.len())
            .filter(|position| matches(&self.pods[*position]))
            .collect();
        positions.sort_by_key(|position| self.pods[*position].ready);
        positions
    }

    fn deployment(&self, strategy: UpdateStrategy) -> PodActions {
        let desired = self.desired as usize;
        let new = self.in_stopping_order(|pod| self.is_current(pod));
        let old = self.in_stopping_order(|pod| !self.is_current(pod) && !pod.is_terminating());
        let stop = |positions: &[usize]| positions.iter().copied().map(PodAction::Stop).collect();
        if new.len() > desired {
            return stop(&new[..new.len() - desired]);
        }
        let missing = desired - new.len();
        if !matches!(strategy, UpdateStrategy::Rolling { .. }) {
            // Recreate waits until the old pods are gone, not only until they terminate.
            if self.count(|pod| pod.template.revision != self.revision) > 0 {
                return stop(&old);
            }
            return smallvec![CREATE_REPLICA; missing];
        }
        let limits = DeploymentLimits::of(strategy, self.desired);
        let total = new.len() + old.len();
        let room = (desired + limits.max_surge as usize).saturating_sub(total);
        if room > 0 && missing > 0 {
            return smallvec![CREATE_REPLICA; room.min(missing)];
        }
        let min_available = desired.saturating_sub(limits.max_unavailable as usize);
        let unready_new = self.count(|pod| self.is_current(pod) && !pod.ready) as usize;
        let may_stop = total.saturating_sub(min_available + unready_new);
        stop(&old[..may_stop.min(old.len())])
    }

    fn daemon_set(&self, strategy: UpdateStrategy) -> PodActions {
        let mut actions = PodActions::new();
        let mut nodes: SmallVec<[PodsOnNode; 4]> =
            smallvec![PodsOnNode::default(); self.desired as usize];
        for (position, pod) in self.pods.iter().enumerate() {
            let Some(node) = nodes.get_mut(pod.slot as usize) else {
                if !pod.is_terminating() {
                    actions.push(PodAction::Stop(position));
                }
                continue;
            };
            node.is_occupied = true;
            if pod.is_terminating() {
                continue;
            }
            if self.is_current(pod) {
                node.new = Some(position);
            } else if node.old.is_none() {
                node.old = Some(position);
            } else {
                actions.push(PodAction::Stop(position));
            }
        }
        for (node, slot) in nodes.iter().zip(0..) {
            if !node.is_occupied {
                actions.push(PodAction::Create(slot));
            }
        }
        self.replace_old_daemons(strategy, &nodes, &mut actions);
        actions
    }

    /// Without `maxSurge` an old pod is stopped first. With it, the new pod is started beside the old one.
    fn replace_old_daemons(
        &self,
        strategy: UpdateStrategy,
        nodes: &[PodsOnNode],
        actions: &mut PodActions,
    ) {
        let UpdateStrategy::Rolling {
            max_unavailable,
            max_surge,
        } = strategy
        else {
            return;
        };
        let max_surge = max_surge.rounded_up(self.desired) as usize;
        let mut budget = if max_surge == 0 {
            let max_unavailable = max_unavailable.rounded_up(self.desired).max(1) as usize;
            let unavailable = nodes
                .iter()
                .filter(|node| !self.is_ready(node.new) && !self.is_ready(node.old));
            max_unavailable.saturating_sub(unavailable.count())
        } else {
            let surging = nodes
                .iter()
                .filter(|node| node.old.is_some() && node.new.is_some());
            max_surge.saturating_sub(surging.count())
        };
        for (node, slot) in nodes.iter().zip(0..) {
            let Some(old) = node.old else { continue };
            let replace = if max_surge == 0 {
                PodAction::Stop(old)
            } else {
                PodAction::Create(slot)
            };
            if node.new.is_some() {
                if self.is_ready(node.new) || !self.pods[old].ready {
                    actions.push(PodAction::Stop(old));
                }
            } else if !self.pods[old].ready {
                actions.push(replace);
            } else if budget > 0 {
                budget -= 1;
                actions.push(replace);
            }
        }
    }

    /// An ordered set does nothing while any pod is unready, so a broken pod outlasts the fix for it.
    fn stateful_set(&self, ordered: bool, partition: u32) -> PodActions {
        let mut by_ordinal = vec![None; self.desired as usize];
        let mut surplus = Vec::new();
        for (position, pod) in self.pods.iter().enumerate() {
            match by_ordinal.get_mut(pod.slot as usize) {
                Some(entry) => *entry = Some(position),
                None => surplus.push(position),
            }
        }

        let mut actions = PodActions::new();
        for (position, ordinal) in by_ordinal.iter().zip(0..) {
            if position.is_none() {
                actions.push(PodAction::Create(ordinal));
            }
            if ordered && !self.is_ready(*position) {
                return actions;
            }
        }

        surplus.sort_by_key(|position| Reverse(self.pods[*position].slot));
        if ordered {
            surplus.truncate(1);
        }
        for &position in &surplus {
            if !self.pods[position].is_terminating() {
                actions.push(PodAction::Stop(position));
            }
        }
        if !actions.is_empty() || (ordered && !surplus.is_empty()) {
            return actions;
        }

        // Pods are updated one at a time, from the highest ordinal down to the partition.
        for &position in by_ordinal.iter().flatten().rev() {
            let pod = &self.pods[position];
            if pod.slot < partition || (self.is_current(pod) && pod.ready) {
                continue;
            }
            if !pod.is_terminating() && !self.is_current(pod) {
                actions.push(PodAction::Stop(position));
            }
            break;
        }
        actions
    }
}
