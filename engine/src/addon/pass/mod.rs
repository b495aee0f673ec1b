//! A pass is the job of one worker: it deploys or tears down one feature of one summary.
//!
//! It is a future that the engine polls by hand. It suspends at each operation on a cluster and
//! resumes with the result, so it reads like the sequence that it is, and never sees the backend.

mod checks;
mod context;
mod dry_run;
mod exported_failure;
mod helm;
mod helm_removal;
mod objects;
mod prune;
mod reloader;
mod tenant;

use std::cell::OnceCell;
use std::sync::Arc;

use fleet_twin_model::api::{DeploymentType, Feature, LiveObject, Profile, ReleaseKey, SyncMode};
use fleet_twin_model::event::{ClusterId, Revision, UnknownKind};
use fleet_twin_model::job::{Operation, Reply};

pub(crate) use self::context::PassContext;
pub(super) use self::objects::owner_metadata;
use super::SummaryId;
use super::claims::Claimant;
use super::summary::Status;
use crate::engine::PassHandle;
use crate::failure::Failure;
use crate::render::Inputs;

pub(crate) struct Pass {
    handle: PassHandle,
    worker: u16,
    summary: SummaryId,
    cluster: ClusterId,
    feature: Feature,
    /// The summary's spec as it was when the pass began.
    profile: Arc<Profile>,
    /// The summary's inputs as they were when the pass began.
    inputs: Arc<Inputs>,
    is_teardown: bool,
    /// What the profile's tenant may do in the cluster, once that has been read.
    tenant_rights: OnceCell<tenant::Rights>,
}

impl Pass {
    /// Does the job that `worker` was just given.
    pub async fn run(handle: PassHandle, worker: u16) -> Result<(), Failure> {
        let pass = Self::new(handle, worker);
        pass.check_preconditions()?;
        let outcome = match pass.feature {
            Feature::Helm if pass.is_teardown => pass.remove_charts().await,
            Feature::Helm => pass.deploy_charts().await,
            _ if pass.is_teardown => pass.remove_objects().await,
            _ => pass.deploy_objects().await,
        };
        if pass.is_dry_run() {
            return outcome.and(Err(Failure::DryRun));
        }
        if matches!(outcome, Ok(()) | Err(Failure::Check(_))) {
            pass.update_reloader().await?;
        }
        if pass.is_teardown {
            return outcome;
        }
        pass.apply_exported_failure(outcome)
    }

    fn new(handle: PassHandle, worker: u16) -> Self {
        handle.with(|context| {
            let (id, feature) = context.workers.job_of(worker);
            let inputs = context.inputs_of(id);
            let summary = &context.summaries[id];
            Self {
                handle: handle.clone(),
                worker,
                summary: id,
                cluster: summary.cluster,
                feature,
                profile: summary.spec.clone(),
                inputs,
                is_teardown: summary.work(feature).is_teardown(),
                tenant_rights: OnceCell::new(),
            }
        })
    }

    fn check_preconditions(&self) -> Result<(), Failure> {
        self.with(|context| {
            if !self.is_teardown && context.summaries[self.summary].is_deleting() {
                return Err(Failure::retriable("clustersummary is marked for deletion"));
            }
            let cluster = context.runtime.clusters[self.cluster].cached.as_ref();
            if cluster.is_some_and(|cluster| cluster.pull_mode) {
                return Err(Failure::unknown(
                    UnknownKind::Unsupported,
                    "pull mode is not modelled",
                    "remove spec.pullMode to rehearse in push mode",
                ));
            }
            match context
                .others
                .kubeconfig_error(context.runtime, self.cluster)
            {
                Some(error) => Err(error.into()),
                None => Ok(()),
            }
        })
    }

    fn with<R>(&self, step: impl FnOnce(&mut PassContext<'_>) -> R) -> R {
        self.handle.with(step)
    }

    /// Reads the summary's present status.
    fn read_status<R>(&self, read: impl FnOnce(&Status) -> R) -> R {
        self.with(|context| read(&context.summaries[self.summary].status))
    }

    fn with_claims<R>(&self, step: impl FnOnce(&mut Claimant<'_>) -> R) -> R {
        self.with(|context| step(&mut context.claimant(self.summary)))
    }

    fn note(&self, text: String) {
        self.with(|context| context.runtime.note(text));
    }

    fn is_dry_run(&self) -> bool {
        self.profile.spec.is_dry_run()
    }

    fn detects_drift(&self) -> bool {
        self.profile.spec.sync_mode == SyncMode::ContinuousWithDriftDetection
    }

    /// Has drift detection watch these objects for the pass's feature.
    fn track_drift(&self, objects: Vec<(DeploymentType, LiveObject)>) {
        self.with(|context| {
            let PassContext {
                runtime,
                summaries,
                drift,
                ..
            } = context;
            drift.track(runtime, summaries, self.summary, self.feature, objects);
        });
    }

    /// Nothing is removed from a cluster that is being deleted.
    fn is_cluster_gone(&self) -> bool {
        self.with(|context| context.runtime.clusters[self.cluster].is_gone())
    }

    /// Has the backend run `operation` on the managed cluster, with the rights of the profile's tenant if it has one.
    async fn call(&self, operation: Operation) -> Result<Reply, Failure> {
        match self.profile.tenant() {
            Some((namespace, name)) => {
                Box::pin(self.call_as_tenant(namespace, name, operation)).await
            }
            None => self.call_with_full_rights(operation).await,
        }
    }

    async fn call_with_full_rights(&self, operation: Operation) -> Result<Reply, Failure> {
        self.with(|context| context.submit(self.worker, self.cluster, operation));
        let result =
            std::future::poll_fn(|_| self.with(|context| context.runtime.jobs.poll_result()));
        Ok(result.await?)
    }

    async fn call_on(
        &self,
        target: DeploymentType,
        operation: Operation,
    ) -> Result<Reply, Failure> {
        match target {
            DeploymentType::Local => {
                Ok(self.with(|context| context.run_locally(self.summary, operation))?)
            }
            DeploymentType::Remote => self.call(operation).await,
        }
    }

    async fn call_for_objects(
        &self,
        target: DeploymentType,
        operation: Operation,
    ) -> Result<Vec<LiveObject>, Failure> {
        match self.call_on(target, operation).await? {
            Reply::Objects(objects) => Ok(objects),
            other => unreachable!("a backend answers this operation with objects, not {other:?}"),
        }
    }

    /// Returns the release's newest revision after the operation, if it has one.
    async fn call_for_revision(
        &self,
        operation: Operation,
    ) -> Result<Option<Arc<Revision>>, Failure> {
        match self.call(operation).await? {
            Reply::Release(newest) => Ok(newest),
            other => unreachable!("a backend answers this operation with a release, not {other:?}"),
        }
    }

    async fn read_release(&self, release: &ReleaseKey) -> Result<Option<Arc<Revision>>, Failure> {
        self.call_for_revision(Operation::ReadRelease(release.clone()))
            .await
    }

    async fn list_release(&self, release: &ReleaseKey) -> Result<Vec<LiveObject>, Failure> {
        let operation = Operation::ListRelease(release.clone());
        self.call_for_objects(DeploymentType::Remote, operation)
            .await
    }
}
