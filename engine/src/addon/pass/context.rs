//! The components that a pass works on between two operations on a cluster.

use std::sync::Arc;

use fleet_twin_model::api::{ClusterType, Component, ObjectKey};
use fleet_twin_model::event::ClusterId;
use fleet_twin_model::job::{Job, JobResult, Operation};

use crate::addon::claims::{Claimant, ReleaseClaims};
use crate::addon::drift::DriftDetector;
use crate::addon::inputs::InputCache;
use crate::addon::retries::RetryTracker;
use crate::addon::workers::WorkerPool;
use crate::addon::{
    OtherControllers, ProfileController, Summaries, SummaryId, propagate_management_writes,
};
use crate::flapping::{FlapDetector, Link};
use crate::management::ManagementCluster;
use crate::render::{Inputs, RenderCache};
use crate::runtime::Runtime;
use crate::scripts::ScriptRunner;

/// A pass borrows this anew for each step, and never holds it across an `await`.
pub(crate) struct PassContext<'a> {
    pub(in crate::addon) runtime: &'a mut Runtime,
    pub(in crate::addon) management: &'a mut ManagementCluster,
    pub(in crate::addon) render_cache: &'a mut RenderCache,
    pub(in crate::addon) scripts: &'a mut ScriptRunner,
    pub(in crate::addon) flapping: &'a mut FlapDetector,
    pub(in crate::addon) others: &'a mut dyn OtherControllers,
    pub(in crate::addon) profiles: &'a ProfileController,
    pub(in crate::addon) summaries: &'a mut Summaries,
    pub(in crate::addon) inputs: &'a mut InputCache,
    pub(in crate::addon) claims: &'a mut ReleaseClaims,
    pub(in crate::addon) workers: &'a mut WorkerPool,
    pub(in crate::addon) drift: &'a mut DriftDetector,
    pub(in crate::addon) retries: &'a mut RetryTracker,
}

impl PassContext<'_> {
    pub(super) fn inputs_of(&mut self, id: SummaryId) -> Arc<Inputs> {
        let cache = self.management.cache();
        self.inputs
            .get(self.runtime, cache, self.render_cache, self.summaries, id)
    }

    pub(super) fn claimant(&mut self, id: SummaryId) -> Claimant<'_> {
        self.claims
            .for_summary(self.runtime, self.summaries, self.retries, id)
    }

    /// The name of the ClusterSummary object.
    pub(super) fn summary_name(&self, id: SummaryId) -> String {
        let summary = &self.summaries[id];
        summary.name(&self.runtime.clusters[summary.cluster])
    }

    /// Gives the backend the next operation of a worker's pass.
    pub(super) fn submit(&mut self, worker: u16, cluster: ClusterId, operation: Operation) {
        self.runtime.log_verbose(Component::AddonManager, || {
            let name = &self.runtime.clusters[cluster].reference.name;
            format!("calling {name} to {}", purpose(&operation))
        });
        self.runtime.submit_job(Job {
            id: self.workers.next_job_id(worker),
            cluster,
            operation,
        });
    }

    /// Runs an operation of a summary on the management cluster. A change to an object that steers
    /// the fleet may be part of a feedback loop.
    pub(super) fn run_locally(&mut self, writer: SummaryId, operation: Operation) -> JobResult {
        let written = match &operation {
            Operation::Apply(request) => Some(request.manifest.key()),
            Operation::Delete(key) => Some(key),
            _ => None,
        };
        let steering = written.filter(|key| self.steers_the_fleet(key)).cloned();
        let content_in = |management: &ManagementCluster| {
            let stored = management.get(steering.as_ref()?)?;
            stored
                .deleted
                .is_none()
                .then(|| stored.object.manifest.digest())
        };

        let before = content_in(self.management);
        let result = self.management.run(self.runtime, operation);
        propagate_management_writes(
            self.runtime,
            self.management,
            self.summaries,
            self.drift,
            self.retries,
        );
        let after = content_in(self.management);

        if let Some(key) = &steering
            && after != before
        {
            let summary = &self.summaries[writer];
            let link = Link::Local(summary.describe_write(key, after.is_some()));
            self.flapping.add_link(self.runtime, summary.cluster, link);
        }
        result
    }

    fn steers_the_fleet(&self, key: &ObjectKey) -> bool {
        key.group.ends_with("projectsveltos.io")
            || ClusterType::of(key).is_some()
            || self.others.is_read_by_classifier(key)
    }
}

/// Says what an operation is for, without its content.
fn purpose(operation: &Operation) -> String {
    match operation {
        Operation::Install(request) => format!("install {}", request.release),
        Operation::Upgrade(request) => format!("upgrade {}", request.release),
        Operation::Uninstall { release, .. } => format!("uninstall {release}"),
        Operation::ReadRelease(release) | Operation::ListRelease(release) => {
            format!("read release {release}")
        }
        Operation::Apply(request) => format!("apply {}", request.manifest.key()),
        Operation::Get(key) => format!("get {key}"),
        Operation::Delete(key) => format!("delete {key}"),
        Operation::List(request) => format!("list {} objects", request.kind),
        _ => "do other work".into(),
    }
}
