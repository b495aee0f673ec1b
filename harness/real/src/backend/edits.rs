//! What a step does inside a cluster, as a person with kubectl would.

use std::sync::Arc;

use fleet_twin_model::api::{Manifest, ObjectKey};
use fleet_twin_model::backend::Edit;
use fleet_twin_model::job::{JobError, JobResult, Reply};
use serde_json::Value;

use super::connection::ClusterConnection;
use super::convert;
use super::errors::masked_refusal;
use super::observer::ActiveWrite;
use crate::cluster::{ApplyOptions, unless_not_found};

impl ClusterConnection {
    pub async fn edit(self: &Arc<Self>, edit: Edit<'_>) -> JobResult {
        match edit {
            Edit::Apply(manifest) => self.apply_by_hand(manifest).await,
            Edit::Replace(content) => {
                self.replace(&content, ActiveWrite::ByHand(content.key().clone()))
                    .await
            }
            Edit::Delete(key) => self.delete_by_hand(key).await,
            Edit::Inject(_) => Err(JobError::failed(
                "a fault cannot be injected into a real cluster",
            )),
            Edit::Heal(_) => Ok(Reply::Done),
        }
    }

    /// Creates the object, or merges the manifest into it.
    async fn apply_by_hand(self: &Arc<Self>, manifest: &Arc<Manifest>) -> JobResult {
        let (kind, key) = self.prepare_write(manifest).await?;
        let _guard = self.begin_write(ActiveWrite::ByHand(key.clone()));
        let body = convert::with_owner_metadata(manifest, None);
        let existing = self.cluster.get(&kind, &key.namespace, &key.name).await?;
        if existing.is_none() {
            if kind.namespaced {
                self.ensure_namespace(&key.namespace).await?;
            }
            self.cluster
                .apply(&body, ApplyOptions::default())
                .await
                .map_err(|error| masked_refusal(error, manifest))?;
        }
        self.patch(manifest, body).await
    }

    /// Changes only what differs from the object as the timeline has it, which is what `content` was made from.
    pub async fn replace(
        self: &Arc<Self>,
        content: &Arc<Manifest>,
        write: ActiveWrite,
    ) -> JobResult {
        let (kind, key) = self.prepare_write(content).await?;
        let _guard = self.begin_write(write);
        let Some(current) = self.get_of_kind(&kind, &key).await? else {
            return Err(JobError::failed(format!("{key} is gone")));
        };
        let wanted = convert::to_live_object(content.body(), content.hidden().clone())
            .map_or(content.clone(), |object| object.manifest);
        let mut patch = convert::merge_patch(current.manifest.body(), wanted.body());
        // The conversion leaves out the status of a workload.
        if !content.body()["status"].is_null() && wanted.body()["status"].is_null() {
            patch["status"] = content.body()["status"].clone();
        }
        self.patch(content, patch).await
    }

    /// Applies a JSON merge patch to the object that `manifest` names, its status included.
    pub async fn patch(self: &Arc<Self>, manifest: &Manifest, patch: Value) -> JobResult {
        let (kind, key) = self.prepare_write(manifest).await?;
        let refused = |error| masked_refusal(error, manifest);
        self.cluster
            .merge(&kind, &key.namespace, &key.name, &patch)
            .await
            .map_err(refused)?;
        if patch["status"].is_object() {
            let outcome = self
                .cluster
                .merge_status(&kind, &key.namespace, &key.name, &patch["status"])
                .await;
            // If the kind has no status subresource, the first patch has set the status.
            unless_not_found(outcome).map_err(refused)?;
        }
        self.finish_write(&kind, &key).await
    }

    async fn delete_by_hand(self: &Arc<Self>, key: &Arc<ObjectKey>) -> JobResult {
        let kind = self.cluster.kind_in_group(&key.group, &key.kind).await?;
        self.cluster
            .delete(&kind, &key.namespace, &key.name)
            .await?;
        self.wait_until_deleted(&kind, key).await?;
        self.finish_write(&kind, key).await
    }
}
