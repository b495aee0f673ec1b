//! The faults that a run has injected, and the failures that they explain.

use std::collections::BTreeMap;

use fleet_twin_input::scenario::Action;
use fleet_twin_model::Name;
use fleet_twin_model::api::Feature;
use fleet_twin_model::event::{Change, ClusterId, Event, FaultKind};
use fleet_twin_model::pod::{PodStatus, WorkloadName};
use fleet_twin_model::workload::is_selected;

use super::expected::ExpectedFailures;
use super::failures::{self, Cause, Failure, Subject, is_connection};
use crate::view::{ClusterView, Fleet};

/// The faults that are active in each cluster. A healed fault explains nothing: the fleet should have recovered.
#[derive(Default)]
pub(super) struct ActiveFaults {
    faults: BTreeMap<ClusterId, Vec<ActiveFault>>,
    /// The failures in which the fleet settled with no fault to explain them. A later fault is not their cause.
    earlier_failures: ExpectedFailures,
}

struct ActiveFault {
    kind: FaultKind,
    /// The pods that a `podsCrash` is limited to.
    namespace: Option<Name>,
    workload: Option<Name>,
}

impl ActiveFaults {
    /// Tracks injected and healed faults. `step` is the step in progress.
    pub fn observe(&mut self, event: &Event, step: Option<&Action>, fleet: &Fleet) {
        self.earlier_failures.observe(event, fleet);
        if matches!(event.change, Change::Settled { .. }) {
            for failure in failures::find(fleet).into_keys() {
                if !self.explain(&failure, fleet) {
                    self.earlier_failures.add(failure);
                }
            }
        }
        let (Change::Fault { kind, active }, Some(cluster)) = (&event.change, &event.cluster)
        else {
            return;
        };
        let faults = self.faults.entry(cluster.id).or_default();
        if !active {
            faults.retain(|fault| fault.kind != *kind);
            return;
        }
        let (namespace, workload) = match step {
            Some(Action::Fault(fault)) => (fault.namespace.clone(), fault.workload.clone()),
            _ => (None, None),
        };
        faults.push(ActiveFault {
            kind: *kind,
            namespace,
            workload,
        });
    }

    pub fn explain(&self, failure: &Failure, fleet: &Fleet) -> bool {
        let mut faults = self.faults.get(&failure.cluster).into_iter().flatten();
        !self.earlier_failures.contains(failure)
            && faults.any(|fault| fault.explains(failure, fleet))
    }
}

impl ActiveFault {
    fn explains(&self, failure: &Failure, fleet: &Fleet) -> bool {
        match &failure.subject {
            Subject::Summary {
                profile,
                feature,
                cause: Cause::Failed | Cause::Unfinished,
            } => {
                match self.kind {
                    FaultKind::Unreachable => true,
                    FaultKind::HelmFails => *feature == Some(Feature::Helm),
                    FaultKind::Slow => fleet.profile(profile).is_some_and(|profile| {
                        profile.spec.waits_for_pods() || profile.spec.sets_helm_timeout()
                    }),
                    FaultKind::NodeDown => fleet
                        .profile(profile)
                        .is_some_and(|profile| profile.spec.waits_for_pods()),
                    // This fault reaches a profile only through the workloads that it explains.
                    FaultKind::PodsCrash => false,
                }
            }
            Subject::Workload { name, .. } => match self.kind {
                FaultKind::PodsCrash => is_selected(name, &self.namespace, &self.workload),
                FaultKind::NodeDown => !fails_on_a_ready_node(name, &fleet[failure.cluster]),
                FaultKind::Unreachable | FaultKind::HelmFails | FaultKind::Slow => false,
            },
            Subject::Object { name, .. } => match self.kind {
                FaultKind::Unreachable => true,
                // The cluster's liveness checks may look at nodes and pods.
                FaultKind::NodeDown | FaultKind::PodsCrash => is_connection(name),
                FaultKind::HelmFails | FaultKind::Slow => false,
            },
            Subject::Summary { .. } | Subject::Rollout { .. } | Subject::Network => false,
        }
    }
}

fn fails_on_a_ready_node(workload: &WorkloadName, cluster: &ClusterView) -> bool {
    let is_ready = |name: &Name| {
        cluster
            .nodes
            .iter()
            .any(|node| node.name == *name && node.ready)
    };
    let found = cluster
        .workloads
        .iter()
        .filter(|(name, _)| **name == *workload);
    let mut pods = found.flat_map(|(_, workload)| &workload.pods);
    pods.any(|pod| {
        !pod.ready
            && pod.status != PodStatus::Terminating
            && pod.node.as_ref().is_some_and(is_ready)
    })
}
