//! How the controller of a front end takes part in a run.
//!
//! A controller reads the timeline, and asks for writes between the instants of the run. It writes nothing
//! itself, so it works on every backend, and the engine knows only Sveltos.

use std::sync::Arc;

use fleet_twin_model::api::{Manifest, ObjectKey};
use fleet_twin_model::event::{Change, ClusterId, Event, Unknown};
use fleet_twin_model::pod::WorkloadName;
use fleet_twin_model::{ClusterTopology, Diagnostic, InputCompleteness, Name, Time};
use fleet_twin_yaml::Origin;
use serde_json::Value;

use crate::FRONT_ENDS;

pub trait Controller {
    /// Takes in an event, starting with the first write of one of the front end's objects.
    fn observe(&mut self, event: &Event);

    /// Whether an event has given it something to reconcile.
    fn has_work(&self) -> bool;

    /// Reconciles the next object that is due. The run makes the writes before it calls again, until there
    /// is no object left.
    fn reconcile_next(&mut self, context: &Context<'_>) -> Result<Option<Vec<Write>>, Diagnostic>;
}

/// The state of the run, as far as a controller may know it.
pub struct Context<'a> {
    pub now: Time,
    pub completeness: InputCompleteness,
    /// Whether the objects being reconciled are those of the input, and not the edits of a step.
    pub is_initial_state: bool,
    /// Whether the clusters are real, so that the timeline lacks none of their workloads.
    pub is_real: bool,
    pub fleet: &'a dyn FleetReader,
}

/// Read access to the managed clusters.
pub trait FleetReader {
    /// The cluster with this name. The error points at `origin`.
    fn find_cluster(&self, name: &Name, origin: &Origin) -> Result<ClusterId, Diagnostic>;

    /// Whether the management cluster still holds the cluster's object.
    fn is_registered(&self, cluster: ClusterId) -> bool;

    fn daemon_sets(&self, cluster: ClusterId) -> Vec<DaemonSet<'_>>;

    /// The key of an object that the cluster holds.
    fn find_object(
        &self,
        cluster: ClusterId,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Option<Arc<ObjectKey>>;
}

pub struct DaemonSet<'a> {
    pub name: &'a WorkloadName,
    pub desired_pods: usize,
    pub ready_pods: usize,
}

/// Something that a controller asks the run to do.
pub enum Write {
    /// Applies an object to the management cluster.
    Apply(Arc<Manifest>),
    /// Deletes an object from the management cluster.
    Delete(Arc<ObjectKey>),
    /// Creates a managed cluster with this SveltosCluster.
    CreateCluster(Arc<Manifest>, ClusterTopology),
    /// Merges a patch into the object of a managed cluster.
    PatchCluster(ClusterId, Value),
    /// Deletes an object inside a managed cluster. A refusal is reported at `origin`.
    DeleteInCluster {
        cluster: ClusterId,
        key: Arc<ObjectKey>,
        origin: Origin,
    },
    /// Adds a note to the report.
    Note(String),
    /// Reports something that the front end cannot evaluate.
    Unknown(Unknown),
}

/// The controllers of one run. Each starts when an object of its front end is first written, so a fleet
/// without such objects pays almost nothing for them.
#[derive(Default)]
pub struct Controllers {
    /// Each front end's controller once it has started, in the order of `FRONT_ENDS`.
    started: [Option<Box<dyn Controller>>; FRONT_ENDS.len()],
}

impl Controllers {
    #[inline]
    pub fn observe(&mut self, event: &Event) {
        if let Change::Resource { key, .. } = &event.change {
            self.start_owner_of(key);
        }
        for controller in self.started.iter_mut().flatten() {
            controller.observe(event);
        }
    }

    fn start_owner_of(&mut self, key: &ObjectKey) {
        for (front_end, controller) in FRONT_ENDS.iter().zip(&mut self.started) {
            if controller.is_none() && front_end.owns(key) {
                *controller = Some(front_end.controller());
            }
        }
    }

    #[inline]
    pub fn has_work(&self) -> bool {
        let mut started = self.started.iter().flatten();
        started.any(|controller| controller.has_work())
    }

    /// The writes of the first controller that has an object to reconcile.
    pub fn reconcile_next(
        &mut self,
        context: &Context<'_>,
    ) -> Result<Option<Vec<Write>>, Diagnostic> {
        for controller in self.started.iter_mut().flatten() {
            if let Some(writes) = controller.reconcile_next(context)? {
                return Ok(Some(writes));
            }
        }
        Ok(None)
    }
}
