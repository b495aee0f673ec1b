//! The writes that bring a cluster to what its grants come to.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::Name;
use fleet_twin_model::api::{DeploymentType, Feature, Manifest, OwnerMetadata};
use fleet_twin_model::event::ClusterId;
use fleet_twin_model::job::{ApplyRequest, Operation};

use super::Key;
use super::objects::Wanted;
use crate::controllers::{State, Task};

/// One write to a cluster. No manifest means a deletion.
pub(super) struct Write {
    request: Key,
    key: Key,
    manifest: Option<Arc<Manifest>>,
}

impl State<'_> {
    pub(super) fn plan_writes(
        &mut self,
        cluster: ClusterId,
        failures: &mut BTreeMap<Key, Name>,
    ) -> Vec<Write> {
        let standing = self.standing(cluster);
        let Wanted {
            objects,
            conflicts,
            notes,
        } = Wanted::of(&standing.grants);
        failures.extend(conflicts);
        let stale = standing
            .written
            .iter()
            .filter(|(key, _)| objects.iter().all(|(_, object)| object.key() != *key));
        let deletions: Vec<_> = stale
            .map(|(key, (_, request))| Write {
                request: request.clone(),
                key: key.clone(),
                manifest: None,
            })
            .collect();
        let is_new = |object: &Manifest| {
            standing
                .written
                .get(object.key())
                .is_none_or(|(digest, _)| *digest != object.digest())
        };
        let applies = objects.into_iter().filter(|(_, object)| is_new(object));
        let applies = applies.map(|(request, object)| Write {
            request,
            key: object.key().clone(),
            manifest: Some(object),
        });
        let writes = applies.chain(deletions).collect();
        notes.into_iter().for_each(|text| self.runtime.note(text));
        writes
    }
}

/// A write that fails stops the later ones of its request.
pub(super) async fn write(
    task: &Task,
    cluster: ClusterId,
    writes: Vec<Write>,
    failures: &mut BTreeMap<Key, Name>,
) {
    // With no claim in it, no profile takes the object for its own.
    let stamp = OwnerMetadata {
        feature: Feature::Resources,
        deployment_type: DeploymentType::Remote,
        summary: Name::default(),
        claim: None,
    };
    let (stamp, mut stopped) = (Arc::new(stamp), BTreeSet::new());
    for Write {
        request,
        key,
        manifest,
    } in writes
    {
        if stopped.contains(&request) {
            continue;
        }
        let operation = match &manifest {
            Some(manifest) => Operation::Apply(Box::new(ApplyRequest::plain(manifest, &stamp))),
            None => Operation::Delete(key.clone()),
        };
        let result = task.call(cluster, operation).await;
        task.with(|state| match (result, manifest) {
            (Ok(_), Some(manifest)) => {
                _ = state
                    .standing(cluster)
                    .written
                    .insert(key, (manifest.digest(), request))
            }
            (Ok(_), None) => _ = state.standing(cluster).written.remove(&key),
            (Err(error), _) => {
                failures.insert(request.clone(), state.access_failure(cluster, error.into()));
                stopped.insert(request);
            }
        });
    }
}
