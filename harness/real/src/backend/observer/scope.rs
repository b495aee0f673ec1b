//! Which objects of a real cluster the run is about. The timeline gets only those, as it would in a simulation.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::api::{Hidden, LiveObject, ObjectKey, ReleaseKey, kinds};
use fleet_twin_model::event::{ObjectAction, Revision};
use fleet_twin_model::workload::is_cni;
use fleet_twin_model::{ClusterTopology, Cni, Distro, Name};
use fleet_twin_run::forecast::{ClusterForecast, Forecast, ObjectFilter};
use serde_json::Value;

use super::secrets::ReleaseInputs;
use crate::backend::{convert, stand_in};
use crate::helm_records::{Record, release_of};
use crate::watch_cache::{ObjectUpdate, Policy, Releases};

/// Where distributions keep their own workloads, which a simulated cluster does not have.
const SYSTEM_NAMESPACES: [&str; 2] = ["kube-system", "local-path-storage"];

/// It begins as the forecast has it, and grows with whatever else the jobs touch.
pub(in crate::backend) struct RunScope {
    pub(super) topology: ClusterTopology,
    /// The objects that checks, steps and Sveltos's lists read.
    named_objects: BTreeSet<ObjectFilter>,
    pub(super) named_workloads: BTreeSet<Name>,
    /// The objects that jobs and steps write, each with what is secret in it.
    written_objects: BTreeMap<Arc<ObjectKey>, Hidden>,
    pub release_inputs: ReleaseInputs,
    active_writes: Vec<ActiveWrite>,
}

/// A write that a job or a step is making now.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(in crate::backend) enum ActiveWrite {
    Object(Arc<ObjectKey>),
    ByHand(Arc<ObjectKey>),
    Release(ReleaseKey),
}

impl RunScope {
    pub fn new(forecast: &Forecast, cluster: &ClusterForecast) -> Self {
        let mut scope = Self {
            topology: cluster.topology,
            named_objects: forecast.named_objects.clone(),
            named_workloads: forecast.named_workloads.clone(),
            written_objects: cluster.objects.clone(),
            release_inputs: ReleaseInputs::default(),
            active_writes: Vec::new(),
        };
        for kind in &cluster.listed_kinds {
            scope.include_kind(kind);
        }
        for (release, requests) in &cluster.releases {
            scope.release_inputs.add_release(release);
            for request in requests {
                scope.release_inputs.add_request(request);
            }
        }
        scope
    }

    pub fn include_object(&mut self, key: &Arc<ObjectKey>, hidden: &Hidden) {
        let known = self.written_objects.entry(key.clone()).or_default();
        *known = known.union(hidden);
    }

    pub fn include_kind(&mut self, kind: &Name) {
        self.named_objects.insert(ObjectFilter {
            kind: kind.clone(),
            name: None,
        });
    }

    pub fn add_active_write(&mut self, write: ActiveWrite) {
        self.active_writes.push(write);
    }

    pub fn remove_active_write(&mut self, write: &ActiveWrite) {
        if let Some(index) = self.active_writes.iter().position(|other| other == write) {
            self.active_writes.remove(index);
        }
    }

    /// The kinds to watch from the start, or as soon as the cluster serves them.
    pub fn wanted_kinds(&self) -> BTreeSet<Name> {
        let named = self
            .named_objects
            .iter()
            .map(|filter| &filter.kind)
            .filter(|kind| !has_own_events(kind));
        let written = self.written_objects.keys().map(|key| &key.kind);
        named.chain(written).cloned().collect()
    }

    pub(super) fn to_live_object(
        &self,
        key: &ObjectKey,
        object: &Value,
        releases: &Releases,
    ) -> Option<LiveObject> {
        let mut hidden = match release_of(object) {
            Some(release) => self
                .release_inputs
                .hidden_in_object(&release, object, releases),
            None => Hidden::default(),
        };
        if let Some(written) = self.written_objects.get(key) {
            hidden = written.union(&hidden);
        }
        convert::to_live_object(object, hidden)
    }

    /// Whether a simulated cluster would have the object too.
    pub(super) fn is_simulated(&self, object: &LiveObject) -> bool {
        let key = object.manifest.key();
        let is_of_known_release = object
            .release
            .as_ref()
            .is_some_and(|release| self.release_inputs.contains(release));
        if object.owner.is_some() || is_of_known_release || self.written_objects.contains_key(key) {
            return true;
        }
        let is_bundled_cni = self.topology.cni == Cni::Default
            && self.topology.distro != Distro::Generic
            && is_cni(&object.manifest);
        kinds::is_workload(&key.kind)
            && (is_bundled_cni || self.named_workloads.contains(&key.name))
    }

    fn includes(&self, update: &ObjectUpdate<'_>, object: &LiveObject) -> bool {
        let key = object.manifest.key();
        if stand_in::is_keeper(&key.name) {
            return false;
        }
        let is_created_in_run = update.is_new && update.before.is_none();
        let is_user_workload = kinds::is_workload(&key.kind)
            && (is_created_in_run || !is_system_namespace(&key.namespace));
        is_user_workload || self.is_named(key) || self.is_simulated(object)
    }

    fn is_named(&self, key: &ObjectKey) -> bool {
        let has_filter = |name| {
            let kind = key.kind.clone();
            self.named_objects.contains(&ObjectFilter { kind, name })
        };
        !has_own_events(&key.kind) && (has_filter(None) || has_filter(Some(key.name.clone())))
    }

    fn is_job_writing(&self, object: &LiveObject) -> bool {
        self.active_writes.iter().any(|write| match write {
            ActiveWrite::Object(key) => key == object.manifest.key(),
            ActiveWrite::Release(release) => object.release.as_ref() == Some(release),
            ActiveWrite::ByHand(_) => false,
        })
    }
}

impl Policy for RunScope {
    /// A job waits for the first list of a kind before it writes an object of that kind.
    const LATE_LIST_IS_NEW: bool = false;

    fn wants_kind(&self, kind: &str) -> bool {
        self.wanted_kinds().iter().any(|wanted| **wanted == *kind)
    }

    fn show(&self, update: &ObjectUpdate<'_>, releases: &Releases) -> Option<LiveObject> {
        let object = self.to_live_object(update.key, update.object, releases)?;
        (update.shown_before().is_some() || self.includes(update, &object)).then_some(object)
    }

    /// Whatever no job is writing, somebody else has written.
    fn is_by_hand(&self, update: &ObjectUpdate<'_>, shown: &LiveObject) -> bool {
        if !update.presence.exists() {
            return !self.is_job_writing(shown);
        }
        let by_step = ActiveWrite::ByHand(update.key.clone());
        let is_edit = update
            .shown_before()
            .is_none_or(|before| convert::differ_in_content(before, shown));
        self.active_writes.contains(&by_step)
            || (update.is_new && is_edit && !self.is_job_writing(shown))
    }

    /// Jobs report their own writes.
    fn inferred_write(&self, _: &ObjectUpdate<'_>, _: &LiveObject) -> Option<ObjectAction> {
        None
    }

    fn revision(&self, record: &Record) -> Revision {
        self.release_inputs.revision(record)
    }
}

/// The timeline has events of their own for these kinds, and not their objects.
fn has_own_events(kind: &str) -> bool {
    matches!(kind, "Pod" | "Node")
}

pub(super) fn is_system_namespace(namespace: &str) -> bool {
    SYSTEM_NAMESPACES.contains(&namespace)
}
