//! What a step does inside a cluster, as a person with kubectl would.

use std::sync::Arc;

use fleet_twin_model::api::{Manifest, ObjectKey};
use fleet_twin_model::backend::Edit;
use fleet_twin_model::job::{JobError, JobResult, Reply};
use serde_json::Value;

use super::objects::refusal;
use super::seen::Write;
use super::site::Site;
use super::stored;
use crate::cluster::ApplyOptions;

impl Site {
    pub async fn edit(self: &Arc<Self>, edit: Edit<'_>) -> JobResult {
        match edit {
            Edit::Apply(manifest) => self.apply_by_hand(manifest).await,
            Edit::Replace(content) => {
                self.replace(&content, Write::ByHand(content.key().clone()))
                    .await
            }
            Edit::Delete(key) => self.delete_by_hand(key).await,
            Edit::Inject(_) => Err(JobError::failed(
                "a fault cannot be injected into a real cluster",
            )),
            Edit::Heal(_) => Ok(Reply::Done),
        }
    }

    async fn apply_by_hand(self: &Arc<Self>, manifest: &Arc<Manifest>) -> JobResult {
        let (kind, key) = self.prepare(manifest).await?;
        let _writing = self.writing(Write::ByHand(key.clone()));
        let body = stored::stamped(manifest, None);
        if self
            .cluster
            .get(&kind, &key.namespace, &key.name)
            .await?
            .is_none()
        {
            if kind.namespaced {
                self.ensure_namespace(&key.namespace).await?;
            }
            self.cluster
                .apply(&body, ApplyOptions::default())
                .await
                .map_err(|error| refusal(error, manifest))?;
        }
        self.patch(manifest, body).await
    }

    /// Changes only what differs from the object as the timeline has it, which is what `content` was made from.
    pub async fn replace(self: &Arc<Self>, content: &Arc<Manifest>, write: Write) -> JobResult {
        let (kind, key) = self.prepare(content).await?;
        let _writing = self.writing(write);
        let current = self.cluster.get(&kind, &key.namespace, &key.name).await?;
        let current = current.and_then(|object| self.read(&kind, &object));
        let current = current.ok_or_else(|| JobError::failed(format!("{key} is gone")))?;
        let wanted = stored::read(content.body(), content.hidden().clone())
            .map_or(content.clone(), |read| read.manifest);
        let mut patch = stored::merge_patch(current.manifest.body(), wanted.body());
        // The reading of a workload leaves its status out.
        if !content.body()["status"].is_null() && wanted.body()["status"].is_null() {
            patch["status"] = content.body()["status"].clone();
        }
        self.patch(content, patch).await
    }

    /// Applies a JSON merge patch to the object that `manifest` names, its status included.
    pub async fn patch(self: &Arc<Self>, manifest: &Manifest, patch: Value) -> JobResult {
        let (kind, key) = self.prepare(manifest).await?;
        let refused = |error| refusal(error, manifest);
        self.cluster
            .merge(&kind, &key.namespace, &key.name, &patch)
            .await
            .map_err(refused)?;
        if patch["status"].is_object() {
            match self
                .cluster
                .merge_status(&kind, &key.namespace, &key.name, &patch["status"])
                .await
            {
                // Without a subresource, the first patch has set it.
                Err(error) if error.code() != Some(404) => return Err(refused(error)),
                _ => {}
            }
        }
        self.observed(&kind, &key.namespace, &key.name)
            .await
            .map(|_| Reply::Done)
    }

    async fn delete_by_hand(self: &Arc<Self>, key: &Arc<ObjectKey>) -> JobResult {
        let kind = self.cluster.kind_in_group(&key.group, &key.kind).await?;
        self.cluster
            .delete(&kind, &key.namespace, &key.name)
            .await?;
        self.until_gone(&kind, key).await?;
        self.observed(&kind, &key.namespace, &key.name)
            .await
            .map(|_| Reply::Done)
    }
}
