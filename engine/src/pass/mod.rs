//! What a worker does for one feature of one summary.
//!
//! A pass is a future that the engine polls by hand. It suspends at each operation on a cluster and
//! resumes with the result, so it reads like the sequence that it is, and never sees the backend.

mod checks;
mod dry_run;
mod helm;
mod helm_removal;
mod objects;
mod prune;
mod reloader;
mod tenant;

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::task::Poll;

use fleet_twin_model::api::{DeploymentType, Feature, LiveObject, Profile, ReleaseKey};
use fleet_twin_model::event::{ClusterId, Revision, UnknownKind};
use fleet_twin_model::job::{Job, Operation, Reply};

use crate::failure::Failure;
use crate::render::Inputs;
use crate::state::{State, SummaryId};
use crate::summary::Status;

pub(crate) struct Pass {
    state: Rc<RefCell<State>>,
    worker: u16,
    summary: SummaryId,
    cluster: ClusterId,
    feature: Feature,
    /// The summary's spec and inputs as they were when the pass began.
    profile: Arc<Profile>,
    inputs: Arc<Inputs>,
    teardown: bool,
    /// What the profile's tenant may do in the cluster, once that has been read.
    rights: OnceCell<tenant::Rights>,
}

impl Pass {
    /// Does the job that `worker` was just given.
    pub async fn run(state: Rc<RefCell<State>>, worker: u16) -> Result<(), Failure> {
        let pass = Self::new(state, worker);
        pass.check_preconditions()?;
        let outcome = match (pass.feature, pass.teardown) {
            (Feature::Helm, false) => pass.deploy_charts().await,
            (Feature::Helm, true) => pass.remove_charts().await,
            (_, false) => pass.deploy_objects().await,
            (_, true) => pass.remove_objects().await,
        };
        if pass.is_dry_run() {
            return outcome.and(Err(Failure::DryRun));
        }
        if matches!(outcome, Ok(()) | Err(Failure::Check(_))) {
            pass.update_reloader().await?;
        }
        if pass.teardown {
            return outcome;
        }
        let hash = pass.inputs.hash(pass.feature).ok();
        pass.with(|state| state.with_exported_failure(pass.summary, pass.feature, hash, outcome))
    }

    fn new(state: Rc<RefCell<State>>, worker: u16) -> Self {
        let mut borrowed = state.borrow_mut();
        let assignment = borrowed
            .workers
            .assignment(worker)
            .expect("a pass starts when its worker is given a job");
        let (id, feature) = (assignment.summary, assignment.feature);
        let inputs = borrowed.inputs(id);
        let summary = &borrowed.summaries[id];
        let (cluster, profile, teardown) = (
            summary.cluster,
            summary.spec.clone(),
            summary.work(feature).teardown,
        );
        drop(borrowed);
        Self {
            state,
            worker,
            summary: id,
            cluster,
            feature,
            profile,
            inputs,
            teardown,
            rights: OnceCell::new(),
        }
    }

    fn check_preconditions(&self) -> Result<(), Failure> {
        let state = self.state.borrow();
        let slot = &state.clusters[self.cluster];
        if !self.teardown && state.summaries[self.summary].deleted.is_some() {
            return Err(Failure::retriable("clustersummary is marked for deletion"));
        }
        if slot
            .cached
            .as_ref()
            .is_some_and(|cluster| cluster.pull_mode)
        {
            return Err(Failure::unknown(
                UnknownKind::Unsupported,
                "pull mode is not modelled",
                "remove spec.pullMode to rehearse in push mode",
            ));
        }
        state
            .lockout(self.cluster)
            .map_or(Ok(()), |error| Err(error.into()))
    }

    fn with<R>(&self, action: impl FnOnce(&mut State) -> R) -> R {
        action(&mut self.state.borrow_mut())
    }

    fn with_status<R>(&self, action: impl FnOnce(&mut Status) -> R) -> R {
        self.with(|state| action(&mut state.summaries[self.summary].status))
    }

    fn is_dry_run(&self) -> bool {
        self.profile.spec.is_dry_run()
    }

    /// Nothing is removed from a cluster that is being deleted.
    fn cluster_is_going(&self) -> bool {
        self.with(|state| {
            state.clusters[self.cluster].deleting || state.clusters[self.cluster].cached.is_none()
        })
    }

    /// Has the backend run `operation` on the managed cluster.
    async fn call(&self, operation: Operation) -> Result<Reply, Failure> {
        match self.profile.tenant() {
            Some(tenant) => Box::pin(self.call_as(tenant, operation)).await,
            None => self.call_with_full_rights(operation).await,
        }
    }

    async fn call_with_full_rights(&self, operation: Operation) -> Result<Reply, Failure> {
        self.with(|state| {
            let id = state.workers.next_job(self.worker);
            state.counters.jobs += 1;
            state.log_call(self.cluster, &operation);
            state.jobs.push(Job {
                id,
                cluster: self.cluster,
                operation,
            });
        });
        let result = std::future::poll_fn(|_| {
            self.with(|state| state.result.take())
                .map_or(Poll::Pending, Poll::Ready)
        });
        Ok(result.await?)
    }

    async fn call_on(
        &self,
        target: DeploymentType,
        operation: Operation,
    ) -> Result<Reply, Failure> {
        match target {
            DeploymentType::Local => {
                Ok(self.with(|state| state.run_locally_for(self.summary, operation))?)
            }
            DeploymentType::Remote => self.call(operation).await,
        }
    }

    async fn objects_from(
        &self,
        target: DeploymentType,
        operation: Operation,
    ) -> Result<Vec<LiveObject>, Failure> {
        match self.call_on(target, operation).await? {
            Reply::Objects(objects) => Ok(objects),
            other => unreachable!("a backend answers this operation with objects, not {other:?}"),
        }
    }

    async fn release_from(&self, operation: Operation) -> Result<Option<Arc<Revision>>, Failure> {
        match self.call(operation).await? {
            Reply::Release(newest) => Ok(newest),
            other => unreachable!("a backend answers this operation with a release, not {other:?}"),
        }
    }

    async fn read_release(&self, release: &ReleaseKey) -> Result<Option<Arc<Revision>>, Failure> {
        self.release_from(Operation::ReadRelease(release.clone()))
            .await
    }
}
