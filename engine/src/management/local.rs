//! The management cluster as a deployment target, for references with `deploymentType: Local`.

use std::sync::Arc;

use fleet_twin_apiserver::ApiError;
use fleet_twin_model::Name;
use fleet_twin_model::api::{LiveObject, ObjectKey};
use fleet_twin_model::event::{Change, ClusterId, ObjectAction};
use fleet_twin_model::job::{ApplyRequest, JobError, JobResult, Operation, Reply};

use super::{ManagementCluster, Writer};
use crate::runtime::Runtime;

impl ManagementCluster {
    /// Runs an operation on Local objects. The objects are at hand, so no backend is involved.
    pub fn run(&mut self, runtime: &mut Runtime, operation: Operation) -> JobResult {
        match operation {
            Operation::Get(key) => {
                let found = self.get(&key).map(|stored| stored.object.clone());
                Ok(Reply::Objects(found.into_iter().collect()))
            }
            Operation::Apply(request) => self.apply_request(runtime, &request),
            Operation::ListOwned(kinds) => Ok(Reply::Objects(self.deployed_objects(&kinds))),
            Operation::Delete(key) => {
                self.delete_deployed(runtime, &key);
                Ok(Reply::Done)
            }
            Operation::SetOwner(key, owner) => {
                if let Some(write) = self.api.prepare_set_owner(&key, owner) {
                    self.commit(runtime, write, Writer::Controller)
                        .map_err(JobError::failed)?;
                }
                Ok(Reply::Done)
            }
            other => unreachable!("only raw objects are deployed locally, not {other:?}"),
        }
    }

    fn delete_deployed(&mut self, runtime: &mut Runtime, key: &Arc<ObjectKey>) {
        if self.contains(key) {
            emit_action(runtime, ObjectAction::Delete, key);
            self.delete(runtime, key, Writer::Controller);
        }
    }

    /// The objects of these kinds that some profile has deployed, and that are not being deleted.
    fn deployed_objects(&self, kinds: &[Name]) -> Vec<LiveObject> {
        kinds
            .iter()
            .flat_map(|kind| self.list(kind, ""))
            .filter(|stored| stored.deleted.is_none() && stored.object.owner.is_some())
            .map(|stored| stored.object.clone())
            .collect()
    }

    fn apply_request(&mut self, runtime: &mut Runtime, request: &ApplyRequest) -> JobResult {
        if request.dry_run {
            let object = self.api.dry_run_sveltos_apply(request);
            return Ok(Reply::Objects(vec![object.map_err(JobError::failed)?]));
        }
        let key = request.manifest.key();
        let mut prepared = self.api.prepare_sveltos_apply(request);
        if request.force && prepared.as_ref().is_err_and(ApiError::is_recreatable) {
            self.delete_deployed(runtime, key);
            // This fails again while a finalizer holds the old object.
            prepared = self.api.prepare_sveltos_apply(request);
        }
        let write = prepared.map_err(JobError::failed)?;
        let object = write.object().clone();
        if !write.is_noop() {
            let action = write.outcome().action();
            self.commit(runtime, write, Writer::Controller)
                .map_err(JobError::failed)?;
            if let Some(action) = action {
                emit_action(runtime, action, key);
            }
        }
        Ok(Reply::Objects(vec![object]))
    }
}

fn emit_action(runtime: &mut Runtime, action: ObjectAction, key: &Arc<ObjectKey>) {
    let key = key.clone();
    runtime.emit(ClusterId::MANAGEMENT, Change::Object { action, key });
}
