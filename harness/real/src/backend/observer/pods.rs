//! Which pods the timeline gets, and whether their rollouts have finished.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use fleet_twin_model::api::{LiveObject, ObjectKey, kinds};
use fleet_twin_model::event::Change;
use fleet_twin_model::pod::{PodChange, PodStatus, WorkloadName, WorkloadTarget};
use fleet_twin_model::workload::READY_AFTER;

use super::ClusterObserver;
use super::scope::is_system_namespace;
use crate::backend::{probe, stand_in};

pub(super) struct Workload {
    /// Whether the timeline has the workload. This is decided when it is first seen.
    is_shown: bool,
    /// A workload that is deleted has no target.
    pub target: Option<WorkloadTarget>,
    pub pods: BTreeMap<String, PodChange>,
    /// When the rollout last made progress. A workload that the run has only found there has no such time.
    last_progress: Option<Instant>,
}

impl ClusterObserver {
    pub(super) fn on_pod(&mut self, pod: &PodChange) {
        if pod.of.namespace == probe::NAMESPACE {
            return self.on_probe_pod(pod);
        }
        // A pod that fails over and over makes no progress.
        let workload = self.track_workload(&pod.of, !pod.status.is_failing());
        if pod.status == PodStatus::Deleted {
            workload.pods.remove(&pod.name.to_string());
        } else {
            workload.pods.insert(pod.name.to_string(), pod.clone());
        }
        if workload.is_shown {
            self.emit(Change::Pod(pod.clone()));
        }
        self.update_networks();
    }

    pub(super) fn on_workload(&mut self, name: &Arc<WorkloadName>, target: Option<WorkloadTarget>) {
        let workload = self.track_workload(name, true);
        workload.target = target;
        if workload.is_shown {
            let name = name.clone();
            self.emit(Change::Workload { name, target });
        }
        self.update_networks();
    }

    fn track_workload(&mut self, name: &Arc<WorkloadName>, is_progress: bool) -> &mut Workload {
        let is_simulated = self
            .workload_object(name)
            .is_some_and(|object| self.scope.is_simulated(object));
        let is_shown = self.should_show(name, is_simulated);
        let workload = self.workloads.entry(name.clone()).or_insert(Workload {
            is_shown,
            target: None,
            pods: BTreeMap::new(),
            last_progress: None,
        });
        if is_progress && (is_simulated || self.cache.has_run_begun()) {
            workload.last_progress = Some(Instant::now());
        }
        workload
    }

    /// The distribution's own pods are left out, so that checks count as they do in a simulation.
    fn should_show(&self, name: &WorkloadName, is_simulated: bool) -> bool {
        if stand_in::is_keeper(&name.workload) {
            return false;
        }
        let is_created_in_run = self.cache.has_run_begun() && name.kind != "Pod";
        is_simulated
            || is_created_in_run
            || !is_system_namespace(&name.namespace)
            || self.scope.named_workloads.contains(&name.workload)
    }

    pub(super) fn workload_object(&self, name: &WorkloadName) -> Option<&LiveObject> {
        let key = ObjectKey::new("apps", &name.kind, &name.namespace, &name.workload);
        self.cache.objects().get(&key)?.shown.as_ref()
    }

    /// Gives every rollout its full patience again, since pods that had nowhere to run may now have a node.
    pub(super) fn renew_patience(&mut self) {
        for workload in self.workloads.values_mut() {
            if let Some(last_progress) = &mut workload.last_progress {
                *last_progress = Instant::now();
            }
        }
    }

    /// Whether the cluster has workloads of its own that the timeline does not have.
    pub fn leaves_out_workloads(&self) -> bool {
        self.workloads
            .iter()
            .any(|(name, workload)| !workload.is_shown && !stand_in::is_keeper(&name.workload))
    }

    /// When each unfinished rollout last made progress.
    pub(super) fn unfinished_workloads(&self) -> impl Iterator<Item = Instant> {
        self.workloads
            .iter()
            .filter(|(name, workload)| workload.is_shown || stand_in::is_keeper(&name.workload))
            .filter(|(name, workload)| !self.is_rolled_out(name, workload))
            .filter_map(|(_, workload)| workload.last_progress)
    }

    fn is_rolled_out(&self, name: &WorkloadName, workload: &Workload) -> bool {
        let is_never_ready = self.workload_object(name).is_some_and(|object| {
            let template = &object.manifest.body()["spec"]["template"];
            template["metadata"]["annotations"][READY_AFTER] == "never"
        });
        let mut pods = workload.pods.values();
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
