//! The writes that give a cluster the objects that its grants need.

use std::collections::BTreeSet;
use std::sync::Arc;

use fleet_twin_model::Name;
use fleet_twin_model::api::{DeploymentType, Feature, Manifest, OwnerMetadata};
use fleet_twin_model::event::ClusterId;
use fleet_twin_model::job::{ApplyRequest, Operation};

use super::objects::DesiredObjects;
use super::{ClusterAccess, Failures, Key, RoleRequests, WrittenObject};
use crate::controllers::Task;
use crate::failure::Failure;
use crate::runtime::Runtime;

pub(super) struct Write {
    request: Key,
    key: Key,
    /// The object to apply, or none to delete it.
    manifest: Option<Arc<Manifest>>,
}

impl ClusterAccess {
    /// Returns the applies and then the deletions, and adds the requests' conflicts to `failures`.
    pub(super) fn plan_writes(&self, runtime: &mut Runtime, failures: &mut Failures) -> Vec<Write> {
        let desired = DesiredObjects::of(&self.grants);
        failures.extend(desired.conflicts);
        for note in desired.notes {
            runtime.note(note);
        }
        let mut writes = Vec::new();
        for (request, object) in &desired.objects {
            let written = self.written.get(object.key());
            if written.is_none_or(|written| written.digest != object.digest()) {
                writes.push(Write {
                    request: request.clone(),
                    key: object.key().clone(),
                    manifest: Some(object.clone()),
                });
            }
        }
        for (key, written) in &self.written {
            if desired
                .objects
                .iter()
                .all(|(_, object)| object.key() != key)
            {
                writes.push(Write {
                    request: written.request.clone(),
                    key: key.clone(),
                    manifest: None,
                });
            }
        }
        writes
    }

    fn record_write(&mut self, write: Write) {
        if let Some(manifest) = write.manifest {
            let written = WrittenObject {
                digest: manifest.digest(),
                request: write.request,
            };
            self.written.insert(write.key, written);
        } else {
            self.written.remove(&write.key);
        }
    }
}

/// A write that fails stops the later ones of its request.
pub(super) async fn run(
    task: &Task<RoleRequests>,
    cluster: ClusterId,
    writes: Vec<Write>,
    failures: &mut Failures,
) {
    // With no claim in the metadata, no profile takes the object for its own.
    let owner = Arc::new(OwnerMetadata {
        feature: Feature::Resources,
        deployment_type: DeploymentType::Remote,
        summary: Name::default(),
        claim: None,
    });
    let mut stopped = BTreeSet::new();
    for write in writes {
        if stopped.contains(&write.request) {
            continue;
        }
        let operation = match &write.manifest {
            Some(manifest) => Operation::Apply(Box::new(ApplyRequest::plain(manifest, &owner))),
            None => Operation::Delete(write.key.clone()),
        };
        let result = task.call(cluster, operation).await;
        task.with(|role_requests, manager, _, _| {
            let access = role_requests.writing_to(cluster);
            match result {
                Ok(_) => access.record_write(write),
                Err(error) => {
                    let failure = Failure::from(error);
                    access.report_if_unknown(manager.runtime, cluster, &failure);
                    failures.insert(write.request.clone(), failure.message().into());
                    stopped.insert(write.request);
                }
            }
        });
    }
}
