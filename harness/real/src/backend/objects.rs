//! The engine's operations on objects.

use std::sync::Arc;
use std::time::Instant;

use fleet_twin_model::Name;
use fleet_twin_model::api::{Hidden, LiveObject, Manifest, ObjectKey, OwnerMetadata};
use fleet_twin_model::event::{Change, ObjectAction};
use fleet_twin_model::job::{ApplyRequest, JobError, JobResult, ListRequest, Reply};
use serde_json::Value;

use super::seen::Write;
use super::site::{POLL, Site};
use super::{lock, stored};
use crate::cluster::{ApplyOptions, Error, Kind, Scope, is_terminating};

/// The field manager under which Sveltos applies.
pub(super) const SVELTOS: &str = "application/apply-patch";

impl Site {
    /// None if the cluster does not serve the kind.
    pub async fn kind_in_group(&self, group: &str, kind: &str) -> Result<Option<Kind>, Error> {
        match self.cluster.kind_in_group(group, kind).await {
            Err(Error::NotServed { .. }) => Ok(None),
            other => other.map(Some),
        }
    }

    pub async fn get(&self, key: &ObjectKey) -> Result<Option<LiveObject>, Error> {
        let Some(kind) = self.kind_in_group(&key.group, &key.kind).await? else {
            return Ok(None);
        };
        Ok(self
            .cluster
            .get(&kind, &key.namespace, &key.name)
            .await?
            .and_then(|object| self.read(&kind, &object)))
    }

    pub fn read(&self, kind: &Kind, object: &Value) -> Option<LiveObject> {
        self.seen(|seen| seen.read(&stored::key_of(kind, object), object))
    }

    /// The object as it is now, once the timeline has it so.
    pub async fn observed(
        self: &Arc<Self>,
        kind: &Kind,
        namespace: &str,
        name: &str,
    ) -> Result<Option<LiveObject>, JobError> {
        self.watching(kind).await?;
        let key = stored::key_in(kind, namespace, name);
        let read = || self.cluster.get(kind, namespace, name);
        let object = self
            .catch_up(read, |seen, object| seen.has_reached(&key, object.as_ref()))
            .await?;
        Ok(object.and_then(|object| self.read(kind, &object)))
    }

    /// Creates a namespace that is missing, and has the timeline show it.
    pub async fn ensure_namespace(self: &Arc<Self>, name: &str) -> Result<(), JobError> {
        let kind = Kind::built_in("v1", "Namespace");
        if self.cluster.get(&kind, "", name).await?.is_none() {
            let key = Arc::new(stored::key_in(&kind, "", name));
            self.seen(|seen| seen.touch(&key, &Hidden::default()));
            let _writing = self.writing(Write::Object(key));
            self.cluster.ensure_namespace(name).await?;
            self.observed(&kind, "", name).await?;
        }
        Ok(())
    }

    /// The kind of an object that is about to be written, watched, with the key that the object will have.
    pub async fn prepare(
        self: &Arc<Self>,
        manifest: &Manifest,
    ) -> Result<(Kind, Arc<ObjectKey>), JobError> {
        let given = manifest.key();
        let kind = self
            .cluster
            .kind(manifest.api_version(), &given.kind)
            .await?;
        let key = Arc::new(stored::key_in(&kind, &given.namespace, &given.name));
        self.seen(|seen| seen.touch(&key, manifest.hidden()));
        self.watching(&kind).await?;
        Ok((kind, key))
    }

    pub async fn apply(self: &Arc<Self>, request: &ApplyRequest) -> JobResult {
        let (kind, key) = self.prepare(&request.manifest).await?;
        let _writing = self.writing(Write::Object(key.clone()));
        let current = self.cluster.get(&kind, &key.namespace, &key.name).await?;
        let mut current = current.and_then(|object| self.read(&kind, &object));
        if current.is_none() && kind.namespaced && request.create_namespace && !request.dry_run {
            self.ensure_namespace(&key.namespace).await?;
        }
        let kept = current
            .as_ref()
            .map(|current| current.kept_in(&request.manifest, &request.keep));
        let body = stored::stamped(
            kept.as_ref().unwrap_or(&request.manifest),
            Some(&request.stamp),
        );
        let options = ApplyOptions {
            manager: SVELTOS,
            create_namespace: false,
            dry_run: request.dry_run,
        };
        let mut outcome = self.cluster.apply(&body, options).await;
        let code = outcome.as_ref().err().and_then(Error::code);
        let recreates = request.force && current.is_some() && code == Some(422);
        if request.dry_run && (recreates || (code == Some(404) && request.create_namespace)) {
            outcome = Ok(body);
        } else if recreates {
            self.delete(&key).await?;
            self.until_gone(&kind, &key).await?;
            let body = stored::stamped(&request.manifest, Some(&request.stamp));
            (current, outcome) = (None, self.cluster.apply(&body, options).await);
        }
        let result = self.read(
            &kind,
            &outcome.map_err(|error| refusal(error, &request.manifest))?,
        );
        if request.dry_run {
            return Ok(Reply::Objects(result.into_iter().collect()));
        }
        let action = match (&current, &result) {
            (Some(before), Some(after)) => {
                stored::differ(before, after).then_some(ObjectAction::Update)
            }
            _ => Some(ObjectAction::Create),
        };
        action.into_iter().for_each(|action| {
            self.seen(|seen| {
                seen.tell(Change::Object {
                    action,
                    key: key.clone(),
                })
            })
        });
        let object = self
            .observed(&kind, &key.namespace, &key.name)
            .await?
            .or(result);
        let applied = object.map(|object| LiveObject {
            applied: request.manifest.clone(),
            ..object
        });
        Ok(Reply::Objects(applied.into_iter().collect()))
    }

    pub async fn delete(self: &Arc<Self>, key: &Arc<ObjectKey>) -> JobResult {
        let Some(kind) = self.kind_in_group(&key.group, &key.kind).await? else {
            return Ok(Reply::Done);
        };
        self.watching(&kind).await?;
        let _writing = self.writing(Write::Object(key.clone()));
        if self
            .cluster
            .delete(&kind, &key.namespace, &key.name)
            .await?
        {
            self.seen(|seen| {
                seen.tell(Change::Object {
                    action: ObjectAction::Delete,
                    key: key.clone(),
                })
            });
        }
        self.observed(&kind, &key.namespace, &key.name)
            .await
            .map(|_| Reply::Done)
    }

    /// Gives up, without a word, on an object that a finalizer holds.
    pub async fn until_gone(&self, kind: &Kind, key: &ObjectKey) -> Result<(), Error> {
        let began = Instant::now();
        while began.elapsed() < self.shared.options.patience
            && self
                .cluster
                .get(kind, &key.namespace, &key.name)
                .await?
                .is_some()
        {
            tokio::time::sleep(POLL * 4).await;
        }
        Ok(())
    }

    pub async fn set_owner(
        self: &Arc<Self>,
        key: &Arc<ObjectKey>,
        stamp: &Arc<OwnerMetadata>,
    ) -> JobResult {
        let Some(current) = self.get(key).await? else {
            return Ok(Reply::Done);
        };
        let [before, after] = [current.stamp.as_ref(), Some(stamp)]
            .map(|stamp| stored::stamped(&current.manifest, stamp));
        let _writing = self.writing(Write::Object(key.clone()));
        self.patch(&current.manifest, stored::merge_patch(&before, &after))
            .await
    }

    /// Every kind that the engine has deployed is watched, which is how its group is known.
    pub async fn list_stamped(&self, kinds: &[Name]) -> JobResult {
        let mut watched: Vec<Kind> = lock(&self.watched).values().cloned().collect();
        watched.retain(|kind| kinds.iter().any(|name| **name == *kind.kind));
        let (scope, mut objects) = (
            Scope {
                labels: "projectsveltos.io/reason".into(),
                ..Scope::default()
            },
            Vec::new(),
        );
        for kind in &watched {
            let listed = self.listed(kind, &scope).await?.unwrap_or_default();
            let present = listed.iter().filter(|object| !is_terminating(object));
            objects.extend(
                present
                    .filter_map(|object| self.read(kind, object))
                    .filter(|object| object.stamp.is_some()),
            );
        }
        Ok(Reply::Objects(objects))
    }

    pub async fn list(self: &Arc<Self>, request: &ListRequest) -> JobResult {
        self.seen(|seen| seen.take_interest(&request.kind));
        let Some(kind) = self.kind_in_group(&request.group, &request.kind).await? else {
            return Ok(Reply::Listed(None));
        };
        // A check that fails is tried again when there is news of what it reads.
        if kind.kind != "Pod" && kind.kind != "Node" {
            self.watching(&kind).await?;
        }
        let scope = Scope {
            namespace: request.namespace.to_string(),
            ..Scope::default()
        };
        Ok(Reply::Listed(self.listed(&kind, &scope).await?))
    }

    /// None for a kind whose CRD has been deleted since it was discovered.
    async fn listed(&self, kind: &Kind, scope: &Scope) -> Result<Option<Vec<Value>>, Error> {
        match self.cluster.list(kind, scope).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            other => other.map(Some),
        }
    }
}

/// An API server quotes the values that it refuses.
pub(super) fn refusal(error: Error, manifest: &Manifest) -> JobError {
    let data = if manifest.key().is_secret() {
        Hidden::scalars(&manifest.body()["data"], "")
    } else {
        Hidden::default()
    };
    match JobError::from(error) {
        JobError::Failed(message) => {
            JobError::failed(manifest.hidden().union(&data).mask_text(&message))
        }
        unknown => unknown,
    }
}
