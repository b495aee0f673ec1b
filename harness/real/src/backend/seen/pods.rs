//! Which pods the timeline gets, and whether they have finished moving.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use fleet_twin_model::Name;
use fleet_twin_model::api::{LiveObject, ObjectKey, kinds};
use fleet_twin_model::event::Change;
use fleet_twin_model::pod::{PodChange, PodStatus, WorkloadName, WorkloadTarget};
use fleet_twin_model::workload::READY_AFTER;

use super::Seen;
use super::objects::is_system;
use crate::backend::{probe, stand_in};

pub(super) struct Workload {
    is_shown: bool,
    pub target: Option<WorkloadTarget>,
    pub pods: BTreeMap<String, PodChange>,
    /// When it last got on; none for one that the run has only found there.
    moved: Option<Instant>,
}

impl Seen {
    /// Takes a change of a pod, a workload or a node.
    pub fn saw(&mut self, change: Change) {
        let name = match &change {
            Change::Node { name, ready } => return self.saw_node(name, *ready),
            Change::Pod(pod) if pod.of.namespace == probe::NAMESPACE => return self.saw_probe(pod),
            Change::Pod(pod) => pod.of.clone(),
            Change::Workload { name, .. } => name.clone(),
            _ => return,
        };
        let is_own = self
            .object_of(&name)
            .is_some_and(|object| self.is_own(object));
        let (is_shown, is_news) = (self.belongs(&name, is_own), self.is_started || is_own);
        let workload = self.workloads.entry(name).or_insert_with(|| Workload {
            is_shown,
            target: None,
            pods: BTreeMap::new(),
            moved: None,
        });
        match &change {
            Change::Pod(pod) if pod.status == PodStatus::Deleted => {
                _ = workload.pods.remove(&pod.name.to_string())
            }
            Change::Pod(pod) => _ = workload.pods.insert(pod.name.to_string(), pod.clone()),
            Change::Workload { target, .. } => workload.target = *target,
            _ => {}
        }
        // A pod that fails over and over does not get on.
        if is_news && !matches!(&change, Change::Pod(pod) if pod.status.is_failing()) {
            workload.moved = Some(Instant::now());
        }
        if workload.is_shown {
            self.tell(change);
        }
        self.tell_networks();
    }

    /// The distribution's own pods are left out, so that checks count as they do in a simulation.
    fn belongs(&self, name: &WorkloadName, is_own: bool) -> bool {
        let is_new = self.is_started && name.kind != "Pod";
        !stand_in::is_keeper(&name.workload)
            && (!is_system(&name.namespace)
                || is_own
                || is_new
                || self.named_workloads.contains(&name.workload))
    }

    pub(super) fn object_of(&self, name: &WorkloadName) -> Option<&LiveObject> {
        let key = ObjectKey::new("apps", &name.kind, &name.namespace, &name.workload);
        self.objects.get(&key)?.shown.as_ref()
    }

    /// Pods that had nowhere to run may now.
    pub(super) fn renew_patience(&mut self) {
        let moved = self
            .workloads
            .values_mut()
            .filter_map(|workload| workload.moved.as_mut());
        moved.for_each(|moved| *moved = Instant::now());
    }

    /// The workloads that the timeline does not have.
    pub fn left_out(&self) -> Vec<Name> {
        let hidden = self
            .workloads
            .iter()
            .filter(|(name, workload)| !workload.is_shown && !stand_in::is_keeper(&name.workload));
        hidden.map(|(name, _)| name.workload.clone()).collect()
    }

    pub(super) fn unfinished_pods(&self) -> impl Iterator<Item = Instant> {
        let awaited = self
            .workloads
            .iter()
            .filter(|(name, workload)| !self.nodes.is_empty() && !self.is_finished(name, workload));
        awaited
            .filter(|(name, workload)| workload.is_shown || stand_in::is_keeper(&name.workload))
            .filter_map(|(_, workload)| workload.moved)
    }

    fn is_finished(&self, name: &Arc<WorkloadName>, workload: &Workload) -> bool {
        let mut pods = workload.pods.values();
        let template = self
            .object_of(name)
            .map(|object| &object.manifest.body()["spec"]["template"]);
        let is_never_ready = template
            .is_some_and(|template| template["metadata"]["annotations"][READY_AFTER] == "never");
        match workload.target {
            Some(_) if is_never_ready => pods.all(|pod| pod.status == PodStatus::Running),
            Some(target) => {
                pods.len() == target.pods as usize
                    && pods.all(|pod| pod.ready && pod.revision == target.revision)
            }
            None if kinds::is_workload(&name.kind) => workload.pods.is_empty(),
            None => pods.all(|pod| pod.ready || matches!(pod.status, PodStatus::Other(_))),
        }
    }
}
