//! What Kubernetes's workload controllers do next, given the pods that there are, and when Helm stops waiting.

use fleet_twin_model::workload::{Amount, Controller, Update, WorkloadSpec};
use smallvec::{SmallVec, smallvec};

use super::pods::Pod;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Move {
    /// Create a pod: on this node for a DaemonSet, with this ordinal for a StatefulSet.
    Create(u32),
    /// Terminate the pod at this index.
    Stop(usize),
}

type Moves = SmallVec<[Move; 4]>;

pub(super) fn next_moves(spec: &WorkloadSpec, pods: &[Pod], nodes: usize) -> Moves {
    let (revision, wanted) = (spec.template.revision, spec.wanted(nodes));
    let at_rest = |pod: &Pod| {
        pod.is_current(revision)
            && (pod.place < wanted || matches!(spec.controller, Controller::Deployment { .. }))
    };
    if pods.len() == wanted as usize && pods.iter().all(at_rest) {
        return Moves::new();
    }
    match spec.controller {
        Controller::Deployment { update, .. } => deployment(pods, revision, wanted, update),
        Controller::DaemonSet { update, .. } => daemon_set(pods, revision, wanted, update),
        Controller::StatefulSet {
            ordered,
            partition,
            update,
            ..
        } => {
            let partition = if matches!(update, Update::OnDelete) {
                u32::MAX
            } else {
                partition
            };
            stateful_set(pods, revision, wanted, ordered, partition)
        }
    }
}

/// Whether Helm's `legacy` wait is over. It lets `maxUnavailable` pods be unready.
pub(super) fn satisfies_helm(spec: &WorkloadSpec, pods: &[Pod], nodes: usize) -> bool {
    let (revision, wanted) = (spec.template.revision, spec.wanted(nodes));
    let count = |test: &dyn Fn(&Pod) -> bool| pods.iter().filter(|pod| test(pod)).count() as u32;
    let (ready, current) = (
        count(&|pod| pod.ready),
        count(&|pod| pod.is_current(revision)),
    );
    match spec.controller {
        Controller::Deployment { update, .. } => {
            count(&|pod| pod.ready && pod.is_current(revision))
                + deployment_limits(update, wanted).0.min(wanted)
                >= wanted
        }
        Controller::DaemonSet {
            update: Update::Rolling {
                max_unavailable, ..
            },
            ..
        } => {
            current == wanted && ready.saturating_add(max_unavailable.rounded_up(wanted)) >= wanted
        }
        Controller::StatefulSet {
            partition,
            update: Update::Rolling { .. },
            ..
        } => ready == wanted && current >= wanted.saturating_sub(partition),
        _ => true,
    }
}

/// How many pods may be unavailable, and how many may be extra. Never both zero.
fn deployment_limits(update: Update, wanted: u32) -> (u32, u32) {
    let Update::Rolling {
        max_unavailable,
        max_surge,
    } = update
    else {
        return (0, 0);
    };
    match (
        max_unavailable.rounded_down(wanted),
        max_surge.rounded_up(wanted),
    ) {
        (0, 0) => (1, 0),
        limits => limits,
    }
}

#[inline(never)]
fn deployment(pods: &[Pod], revision: u32, wanted: u32, update: Update) -> Moves {
    let live = || {
        pods.iter()
            .enumerate()
            .filter(|(_, pod)| !pod.is_terminating())
    };
    // Those that are not ready are the first to go.
    let ranked = |current: bool| {
        let mut indices: SmallVec<[usize; 8]> = live()
            .filter(|(_, pod)| pod.is_current(revision) == current)
            .map(|(index, _)| index)
            .collect();
        indices.sort_by_key(|index| pods[*index].ready);
        indices
    };
    let (new, old, wanted_pods) = (ranked(true), ranked(false), wanted as usize);
    let stop = |indices: &[usize]| indices.iter().copied().map(Move::Stop).collect();
    if new.len() > wanted_pods {
        return stop(&new[..new.len() - wanted_pods]);
    }
    if !matches!(update, Update::Rolling { .. }) {
        let any_old = pods.iter().any(|pod| pod.template.revision != revision);
        return if any_old {
            stop(&old)
        } else {
            smallvec![Move::Create(0); wanted_pods - new.len()]
        };
    }
    let (unavailable, surge) = deployment_limits(update, wanted);
    let total = new.len() + old.len();
    let room = (wanted_pods + surge as usize)
        .saturating_sub(total)
        .min(wanted_pods - new.len());
    if room > 0 {
        return smallvec![Move::Create(0); room];
    }
    let least_available = wanted_pods.saturating_sub(unavailable as usize);
    let unready_new = new.iter().filter(|index| !pods[**index].ready).count();
    stop(
        &old[..total
            .saturating_sub(least_available + unready_new)
            .min(old.len())],
    )
}

#[inline(never)]
fn daemon_set(pods: &[Pod], revision: u32, wanted: u32, update: Update) -> Moves {
    #[derive(Clone, Copy, Default)]
    struct OnNode {
        any: bool,
        old: Option<usize>,
        new: Option<usize>,
    }
    let mut moves = Moves::new();
    let mut nodes: SmallVec<[OnNode; 4]> = smallvec![OnNode::default(); wanted as usize];
    for (index, pod) in pods.iter().enumerate() {
        match (nodes.get_mut(pod.place as usize), pod.is_terminating()) {
            (Some(node), true) => node.any = true,
            (Some(node), false) if pod.is_current(revision) => {
                (node.any, node.new) = (true, Some(index))
            }
            (Some(node), false) if node.old.is_none() => (node.any, node.old) = (true, Some(index)),
            (_, false) => moves.push(Move::Stop(index)),
            (None, true) => {}
        }
    }
    let places = || nodes.iter().zip(0..);
    moves.extend(
        places()
            .filter(|(node, _)| !node.any)
            .map(|(_, place)| Move::Create(place)),
    );
    let Update::Rolling {
        max_unavailable,
        max_surge,
    } = update
    else {
        return moves;
    };
    let is_ready = |pod: Option<usize>| pod.is_some_and(|index| pods[index].ready);
    let surge = max_surge.rounded_up(wanted) as usize;
    let mut budget = match surge {
        0 => unavailable_limit(max_unavailable, wanted).saturating_sub(
            nodes
                .iter()
                .filter(|n| !is_ready(n.new) && !is_ready(n.old))
                .count(),
        ),
        _ => surge.saturating_sub(
            nodes
                .iter()
                .filter(|node| node.old.is_some() && node.new.is_some())
                .count(),
        ),
    };
    for (node, place) in places() {
        let Some(old) = node.old else { continue };
        let replace = if surge == 0 {
            Move::Stop(old)
        } else {
            Move::Create(place)
        };
        if node.new.is_some() {
            moves.extend((is_ready(node.new) || !pods[old].ready).then_some(Move::Stop(old)));
        } else if !pods[old].ready {
            moves.push(replace);
        } else if budget > 0 {
            budget -= 1;
            moves.push(replace);
        }
    }
    moves
}

fn unavailable_limit(amount: Amount, wanted: u32) -> usize {
    amount.rounded_up(wanted).max(1) as usize
}

/// An ordered set does nothing while any pod is unready, so a broken pod outlasts the fix for it.
#[inline(never)]
fn stateful_set(pods: &[Pod], revision: u32, wanted: u32, ordered: bool, partition: u32) -> Moves {
    let mut by_ordinal = vec![None; wanted as usize];
    let mut surplus = Vec::new();
    for (index, pod) in pods.iter().enumerate() {
        match by_ordinal.get_mut(pod.place as usize) {
            Some(slot) => *slot = Some(index),
            None => surplus.push(index),
        }
    }
    let mut moves = Moves::new();
    for (slot, ordinal) in by_ordinal.iter().zip(0..) {
        moves.extend(slot.is_none().then_some(Move::Create(ordinal)));
        if ordered && !slot.is_some_and(|index| pods[index].ready) {
            return moves;
        }
    }
    surplus.sort_by_key(|index| std::cmp::Reverse(pods[*index].place));
    let going = surplus.iter().take(if ordered { 1 } else { usize::MAX });
    moves.extend(
        going
            .filter(|index| !pods[**index].is_terminating())
            .map(|index| Move::Stop(*index)),
    );
    if !moves.is_empty() || (ordered && !surplus.is_empty()) {
        return moves;
    }
    let mut updatable = by_ordinal
        .iter()
        .flatten()
        .copied()
        .filter(|index| pods[*index].place >= partition)
        .rev();
    let next = updatable.find(|index| !(pods[*index].is_current(revision) && pods[*index].ready));
    next.filter(|index| !pods[*index].is_terminating() && !pods[*index].is_current(revision))
        .map(Move::Stop)
        .into_iter()
        .collect()
}
