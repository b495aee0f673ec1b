//! The interface to whatever runs the engine's jobs. A backend executes and reports; it decides nothing.

use std::num::NonZeroU16;
use std::path::PathBuf;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Manifest, ObjectKey, SourceRef};
use crate::event::{ClusterId, ClusterRef, Event, FaultKind};
use crate::job::{Job, JobId, JobResult, NextJobs, Operation};
use crate::{ClusterTopology, Diagnostic, Duration, Name, Time};

/// How long things take in simulated clusters. Each use varies by up to a quarter.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, rename_all = "camelCase")]
pub struct Timings {
    /// One call to a cluster's API server.
    pub api_call: Duration,
    /// One Helm operation, without waiting for pods.
    pub helm: Duration,
    /// From scheduling a pod to its containers running, init containers aside.
    pub pod_start: Duration,
    /// Each init container.
    pub init_container: Duration,
    /// From running to ready.
    pub pod_ready: Duration,
    /// From Terminating to gone, unless the grace period is shorter.
    pub pod_stop: Duration,
}

impl Default for Timings {
    fn default() -> Self {
        Self {
            api_call: Duration::millis(20),
            helm: Duration::seconds(2),
            pod_start: Duration::seconds(1),
            init_container: Duration::seconds(1),
            pod_ready: Duration::seconds(2),
            pod_stop: Duration::seconds(2),
        }
    }
}

/// A fault to inject into one cluster.
#[derive(Debug, Clone)]
pub struct FaultSpec {
    pub kind: FaultKind,
    /// How many nodes a `nodeDown` takes down.
    pub nodes: Option<NonZeroU16>,
    /// How many times slower a `slow` cluster is.
    pub factor: Option<NonZeroU16>,
    /// The namespace to which `podsCrash` is limited.
    pub namespace: Option<Name>,
    /// The workload to which `podsCrash` is limited.
    pub workload: Option<Name>,
}

/// What a backend tells the run.
pub enum Report {
    /// Something happened in a cluster.
    Observed(Event),
    /// A job has ended.
    Finished(JobId, JobResult),
}

/// A change that a scenario's step makes directly in a cluster, without Sveltos.
pub enum Edit<'a> {
    /// Create the object, or merge this into it.
    Apply(&'a Arc<Manifest>),
    /// Replace the object's content.
    Replace(Arc<Manifest>),
    Delete(&'a Arc<ObjectKey>),
    Inject(&'a FaultSpec),
    /// End one kind of fault, or all.
    Heal(Option<FaultKind>),
}

/// The managed clusters, simulated or real.
///
/// Reports are in the order in which things happened, and a job ends later than it starts.
pub trait Backend {
    /// Creates a cluster, or connects to it.
    fn provision(&mut self, now: Time, cluster: &ClusterRef, topology: ClusterTopology);

    /// Takes an operation as done long ago: its pods are ready, and nothing reports the operation itself.
    fn preload(&mut self, now: Time, cluster: ClusterId, operation: Operation) -> JobResult;

    /// Begins a job, whose end is a later report.
    fn start(&mut self, now: Time, job: Job);

    /// The controller has died. Whatever its jobs had begun stays half done.
    fn abandon_jobs(&mut self);

    /// Fails with the API server's message if the edit is refused.
    fn edit(&mut self, now: Time, cluster: ClusterId, edit: Edit<'_>) -> Result<(), String>;

    /// From now on the source's content is at `path`.
    fn map_source(&mut self, source: SourceRef, path: PathBuf);

    /// The old state of a plan has settled. From now on, charts are read as its new state has them.
    fn begin_change(&mut self) {}

    /// Returns when there is next something to report, or `None` when the clusters are at rest.
    /// Real clusters that are not at rest give a time in the near future.
    fn next_deadline(&mut self) -> Option<Time>;

    /// Does everything that is due by `now`.
    fn advance(&mut self, now: Time);

    /// A hint at the clusters that the next jobs are for.
    fn prefetch(&self, _: NextJobs) {}

    /// Moves the new reports to the end of `reports`.
    fn take_reports(&mut self, reports: &mut Vec<Report>);

    /// The real time that has passed, for a backend whose clusters do not wait for the run.
    fn wall_clock(&self) -> Option<Time> {
        None
    }

    /// Lets time pass, and says how far it got: to `until`, unless there is something to report sooner.
    /// It returns within a moment, so that a long wait takes many calls.
    fn wait(&mut self, until: Time) -> Time {
        until
    }

    /// The last step has ended. What is left to say is reported now.
    fn conclude(&mut self) {}

    /// Returns why the backend cannot go on, if it cannot. The run then ends without a verdict.
    fn failure(&mut self) -> Option<Diagnostic> {
        None
    }
}
