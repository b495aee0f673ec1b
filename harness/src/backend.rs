//! What runs the engine's jobs. A backend executes and reports; it decides nothing.

use std::path::PathBuf;
use std::sync::Arc;

use fleet_twin_engine::Time;
use fleet_twin_engine::api::{Manifest, ObjectKey, SourceRef};
use fleet_twin_engine::event::{ClusterId, ClusterRef, Event, FaultKind};
use fleet_twin_engine::job::{Job, JobId, JobResult, Operation};

use crate::scenario::{Fault, Shape};

/// Something that a backend has to tell.
pub(crate) enum Report {
    Saw(Event),
    Finished(JobId, JobResult),
}

/// What a step does to a cluster, behind Sveltos's back.
pub(crate) enum Edit<'a> {
    /// Create the object, or merge this into it.
    Apply(&'a Arc<Manifest>),
    /// Replace the object's content.
    Replace(Arc<Manifest>),
    Delete(&'a Arc<ObjectKey>),
    Inject(&'a Fault),
    Heal(Option<FaultKind>),
}

/// Reports are in the order in which things happened. A job ends later than it starts.
pub(crate) trait Backend {
    /// Makes a cluster exist.
    fn provision(&mut self, now: Time, cluster: &ClusterRef, shape: Shape);

    /// Takes an operation as done long ago: its pods are ready, and nothing reports the operation itself.
    fn preload(&mut self, now: Time, cluster: ClusterId, operation: Operation) -> JobResult;

    fn start(&mut self, now: Time, job: Job);

    /// The controller has died. Whatever its jobs had begun stays half done.
    fn abandon_jobs(&mut self);

    /// Fails with the API server's message if the edit is refused.
    fn edit(&mut self, now: Time, cluster: ClusterId, edit: Edit<'_>) -> Result<(), String>;

    fn map_source(&mut self, source: SourceRef, path: PathBuf);

    /// When there is next something to report; none when the clusters are at rest.
    fn next_deadline(&mut self) -> Option<Time>;

    /// Does everything that is due by `now`.
    fn advance(&mut self, now: Time);

    /// Moves the new reports to the end of `reports`.
    fn take_reports(&mut self, reports: &mut Vec<Report>);
}
