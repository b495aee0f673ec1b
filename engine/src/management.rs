//! The management cluster as a target: Local objects, and the token controller that it runs.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use fleet_twin_model::Digest;
use fleet_twin_model::api::{Applied, LiveObject, ObjectKey};
use fleet_twin_model::event::{Change, ClusterId, ObjectAction};
use fleet_twin_model::job::{ApplyRequest, JobError, JobResult, Operation, Reply};
use serde_json::json;

use crate::state::State;
use crate::store::Writer;

impl State {
    /// Runs an operation on Local objects. The store is at hand, so no backend is involved.
    pub fn run_locally(&mut self, operation: Operation) -> JobResult {
        let stored = |key: &Arc<ObjectKey>| self.store.get(key).map(|stored| stored.object.clone());
        match operation {
            Operation::Get(key) => return Ok(Reply::Objects(stored(&key).into_iter().collect())),
            Operation::Apply(request) => return self.apply_locally(*request),
            Operation::ListOwned(kinds) => {
                let of_kind = |kind| {
                    let first = Arc::new(ObjectKey::first_of(kind));
                    self.store
                        .range(first..)
                        .take_while(move |(key, _)| key.kind == kind)
                };
                let live = kinds
                    .iter()
                    .flat_map(|kind| of_kind(kind))
                    .filter(|(_, stored)| stored.deleted.is_none());
                let stamped = live
                    .map(|(_, stored)| &stored.object)
                    .filter(|object| object.stamp.is_some());
                return Ok(Reply::Objects(stamped.cloned().collect()));
            }
            Operation::Delete(key) => {
                self.emit(
                    ClusterId::MANAGEMENT,
                    Change::Object {
                        action: ObjectAction::Delete,
                        key: key.clone(),
                    },
                );
                self.delete(&key, Writer::Controller);
            }
            Operation::SetOwner(key, stamp) => {
                if let Some(object) = stored(&key) {
                    self.put(
                        LiveObject {
                            stamp: Some(stamp),
                            ..object
                        },
                        Writer::Controller,
                    )
                    .map_err(JobError::failed)?;
                }
            }
            other => unreachable!("only raw objects are deployed locally, not {other:?}"),
        }
        Ok(Reply::Done)
    }

    fn apply_locally(&mut self, request: ApplyRequest) -> JobResult {
        let key = request.manifest.key();
        let current = self.store.get(key).map(|stored| &stored.object);
        let restamped = current.is_none_or(|live| live.stamp.as_ref() != Some(&request.stamp));
        let (object, applied) =
            LiveObject::apply_stamped(current, &request).map_err(JobError::failed)?;
        if !request.dry_run && (restamped || applied != Applied::Unchanged) {
            self.put(object.clone(), Writer::Controller)
                .map_err(JobError::failed)?;
            if let Some(action) = applied.action() {
                self.emit(
                    ClusterId::MANAGEMENT,
                    Change::Object {
                        action,
                        key: key.clone(),
                    },
                );
            }
        }
        Ok(Reply::Objects(vec![object]))
    }

    /// Fills in each token Secret that `changed`, a Secret or a ServiceAccount, makes complete.
    pub fn issue_tokens(&mut self, changed: &Arc<ObjectKey>) {
        let namespace = &changed.namespace;
        let first = if changed.is_secret() {
            changed.clone()
        } else {
            Arc::new(ObjectKey {
                namespace: namespace.clone(),
                ..ObjectKey::first_of("Secret")
            })
        };
        let secrets = self
            .store
            .range(first..)
            .take_while(|(key, _)| key.is_secret() && key.namespace == *namespace);
        let secrets = secrets.take(if changed.is_secret() { 1 } else { usize::MAX });
        let waiting = secrets
            .map(|(_, stored)| &stored.object.manifest)
            .filter(|secret| {
                let account = secret
                    .annotation("kubernetes.io/service-account.name")
                    .unwrap_or_default();
                secret.body()["type"] == "kubernetes.io/service-account-token"
                    && secret.body()["data"]["token"].is_null()
                    && self.store.contains_key(&ObjectKey::new(
                        "",
                        "ServiceAccount",
                        namespace,
                        account,
                    ))
            });
        for secret in waiting.cloned().collect::<Vec<_>>() {
            let data = json!({"data": {
                "token": BASE64_STANDARD.encode(format!("simulated-token-{:016x}", Digest::of(secret.key()).0)),
                "ca.crt": BASE64_STANDARD.encode("simulated certificate authority"),
                "namespace": BASE64_STANDARD.encode(&**namespace),
            }});
            let filled = secret.merge_patched(&data, secret.origin());
            if let Err(problem) = filled.and_then(|filled| self.replace(filled, Writer::Controller))
            {
                self.note(problem.to_string());
            }
        }
    }
}
