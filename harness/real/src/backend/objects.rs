//! The engine's operations on objects.

use std::sync::Arc;
use std::time::Instant;

use fleet_twin_model::Name;
use fleet_twin_model::api::{Hidden, LiveObject, Manifest, ObjectKey, OwnerMetadata};
use fleet_twin_model::event::{Change, ObjectAction};
use fleet_twin_model::job::{ApplyRequest, JobError, JobResult, ListRequest, Reply};
use serde_json::Value;

use super::connection::{ClusterConnection, POLL_INTERVAL};
use super::convert;
use super::errors::masked_refusal;
use super::observer::ActiveWrite;
use crate::cluster::{ApplyOptions, Error, Kind, Scope, is_terminating, unless_not_found};

/// The field manager under which Sveltos applies.
pub(super) const SVELTOS_FIELD_MANAGER: &str = "application/apply-patch";

impl ClusterConnection {
    pub async fn get(&self, key: &ObjectKey) -> Result<Option<LiveObject>, Error> {
        match self.cluster.find_kind(&key.group, &key.kind).await? {
            Some(kind) => self.get_of_kind(&kind, key).await,
            None => Ok(None),
        }
    }

    pub async fn get_of_kind(
        &self,
        kind: &Kind,
        key: &ObjectKey,
    ) -> Result<Option<LiveObject>, Error> {
        let object = self.cluster.get(kind, &key.namespace, &key.name).await?;
        Ok(object.and_then(|object| self.to_live_object(kind, &object)))
    }

    fn to_live_object(&self, kind: &Kind, object: &Value) -> Option<LiveObject> {
        self.with_observer(|observer| observer.to_live_object(&kind.key_of(object), object))
    }

    /// Reads the object, and returns it once the timeline has it in that state.
    pub async fn get_observed(
        self: &Arc<Self>,
        kind: &Kind,
        namespace: &str,
        name: &str,
    ) -> Result<Option<LiveObject>, JobError> {
        self.ensure_watched(kind).await?;
        let key = kind.key(namespace, name);
        let object = self
            .read_when_observed(
                || self.cluster.get(kind, namespace, name),
                |observer, object| observer.catch_up_with(&key, object.as_ref()),
            )
            .await?;
        Ok(object.and_then(|object| self.to_live_object(kind, &object)))
    }

    /// Ends a job that has written an object, once the timeline shows the result.
    pub async fn finish_write(self: &Arc<Self>, kind: &Kind, key: &ObjectKey) -> JobResult {
        self.get_observed(kind, &key.namespace, &key.name).await?;
        Ok(Reply::Done)
    }

    /// From now on the timeline has this namespace. Returns its key.
    pub fn include_namespace(&self, name: &str) -> Arc<ObjectKey> {
        let key = Arc::new(Kind::namespace().key("", name));
        self.with_observer(|observer| observer.scope.include_object(&key, &Hidden::default()));
        key
    }

    /// Creates a namespace that is missing, and has the timeline show it.
    pub async fn ensure_namespace(self: &Arc<Self>, name: &str) -> Result<(), JobError> {
        let kind = Kind::namespace();
        if self.cluster.get(&kind, "", name).await?.is_none() {
            let _guard = self.begin_write(ActiveWrite::Object(self.include_namespace(name)));
            self.cluster.ensure_namespace(name).await?;
            self.get_observed(&kind, "", name).await?;
        }
        Ok(())
    }

    /// Makes sure that a write of this object will be seen. Returns its kind, and the key that it will have.
    pub async fn prepare_write(
        self: &Arc<Self>,
        manifest: &Manifest,
    ) -> Result<(Kind, Arc<ObjectKey>), JobError> {
        let given = manifest.key();
        let kind = self
            .cluster
            .kind(manifest.api_version(), &given.kind)
            .await?;
        let key = Arc::new(kind.key(&given.namespace, &given.name));
        self.with_observer(|observer| observer.scope.include_object(&key, manifest.hidden()));
        self.ensure_watched(&kind).await?;
        Ok((kind, key))
    }

    pub async fn apply(self: &Arc<Self>, request: &ApplyRequest) -> JobResult {
        let (kind, key) = self.prepare_write(&request.manifest).await?;
        let _guard = self.begin_write(ActiveWrite::Object(key.clone()));
        let mut before = self.get_of_kind(&kind, &key).await?;
        if before.is_none() && kind.namespaced && request.create_namespace && !request.dry_run {
            self.ensure_namespace(&key.namespace).await?;
        }
        let manifest = match &before {
            Some(before) => before.with_live_values(&request.manifest, &request.keep),
            None => request.manifest.clone(),
        };
        let body = convert::with_owner_metadata(&manifest, Some(&request.owner));
        let options = ApplyOptions {
            manager: SVELTOS_FIELD_MANAGER,
            create_namespace: false,
            dry_run: request.dry_run,
        };
        let mut outcome = self.cluster.apply(&body, options).await;

        let code = outcome.as_ref().err().and_then(Error::code);
        // With `force`, Sveltos deletes and creates an object whose update is invalid, as that of an immutable field is.
        let must_recreate = request.force && before.is_some() && code == Some(422);
        let lacks_namespace = request.create_namespace && code == Some(404);
        if request.dry_run && (must_recreate || lacks_namespace) {
            outcome = Ok(body);
        } else if must_recreate {
            self.delete(&key).await?;
            self.wait_until_deleted(&kind, &key).await?;
            before = None;
            let body = convert::with_owner_metadata(&request.manifest, Some(&request.owner));
            outcome = self.cluster.apply(&body, options).await;
        }
        let stored = outcome.map_err(|error| masked_refusal(error, &request.manifest))?;
        let after = self.to_live_object(&kind, &stored);
        if request.dry_run {
            return Ok(Reply::Objects(after.into_iter().collect()));
        }

        if let Some(action) = action_between(before.as_ref(), after.as_ref()) {
            let key = key.clone();
            self.emit(Change::Object { action, key });
        }
        let observed = self.get_observed(&kind, &key.namespace, &key.name).await?;
        let applied = observed.or(after).map(|object| LiveObject {
            last_applied: request.manifest.clone(),
            ..object
        });
        Ok(Reply::Objects(applied.into_iter().collect()))
    }

    pub async fn delete(self: &Arc<Self>, key: &Arc<ObjectKey>) -> JobResult {
        let Some(kind) = self.cluster.find_kind(&key.group, &key.kind).await? else {
            return Ok(Reply::Done);
        };
        self.ensure_watched(&kind).await?;
        let _guard = self.begin_write(ActiveWrite::Object(key.clone()));
        let existed = self
            .cluster
            .delete(&kind, &key.namespace, &key.name)
            .await?;
        if existed {
            self.emit(Change::Object {
                action: ObjectAction::Delete,
                key: key.clone(),
            });
        }
        self.finish_write(&kind, key).await
    }

    /// Returns without an error after `--patience` if a finalizer still holds the object.
    pub async fn wait_until_deleted(&self, kind: &Kind, key: &ObjectKey) -> Result<(), Error> {
        let began = Instant::now();
        while began.elapsed() < self.shared.options.patience {
            let object = self.cluster.get(kind, &key.namespace, &key.name).await?;
            if object.is_none() {
                break;
            }
            tokio::time::sleep(POLL_INTERVAL * 4).await;
        }
        Ok(())
    }

    pub async fn set_owner(
        self: &Arc<Self>,
        key: &Arc<ObjectKey>,
        owner: &Arc<OwnerMetadata>,
    ) -> JobResult {
        let Some(current) = self.get(key).await? else {
            return Ok(Reply::Done);
        };
        let before = convert::with_owner_metadata(&current.manifest, current.owner.as_ref());
        let after = convert::with_owner_metadata(&current.manifest, Some(owner));
        let _guard = self.begin_write(ActiveWrite::Object(key.clone()));
        self.patch(&current.manifest, convert::merge_patch(&before, &after))
            .await
    }

    /// The objects of these kinds that a profile owns. Every kind that the engine has deployed is watched, which is
    /// how its group is known.
    pub async fn list_owned(&self, kind_names: &[Name]) -> JobResult {
        let mut kinds = self.watched_kinds();
        kinds.retain(|kind| kind_names.iter().any(|name| **name == *kind.kind));
        let scope = Scope {
            labels: "projectsveltos.io/reason".into(),
            ..Scope::default()
        };
        let mut owned = Vec::new();
        for kind in &kinds {
            let listed = self.list_if_served(kind, &scope).await?.unwrap_or_default();
            owned.extend(
                listed
                    .iter()
                    .filter(|object| !is_terminating(object))
                    .filter_map(|object| self.to_live_object(kind, object))
                    .filter(|object| object.owner.is_some()),
            );
        }
        Ok(Reply::Objects(owned))
    }

    pub async fn list(self: &Arc<Self>, request: &ListRequest) -> JobResult {
        self.with_observer(|observer| observer.scope.include_kind(&request.kind));
        let Some(kind) = self
            .cluster
            .find_kind(&request.group, &request.kind)
            .await?
        else {
            return Ok(Reply::Listed(None));
        };
        // The engine retries a failed check when what it reads changes. Pods and nodes are always watched.
        if kind.kind != "Pod" && kind.kind != "Node" {
            self.ensure_watched(&kind).await?;
        }
        let scope = Scope {
            namespace: request.namespace.to_string(),
            ..Scope::default()
        };
        Ok(Reply::Listed(self.list_if_served(&kind, &scope).await?))
    }

    /// Returns `None` for a kind whose CRD has been deleted since it was discovered.
    async fn list_if_served(
        &self,
        kind: &Kind,
        scope: &Scope,
    ) -> Result<Option<Vec<Value>>, Error> {
        unless_not_found(self.cluster.list(kind, scope).await)
    }
}

/// What an apply has done to an object, unless it has changed nothing.
fn action_between(before: Option<&LiveObject>, after: Option<&LiveObject>) -> Option<ObjectAction> {
    match (before, after) {
        (Some(before), Some(after)) => {
            convert::differ_in_content(before, after).then_some(ObjectAction::Update)
        }
        _ => Some(ObjectAction::Create),
    }
}
