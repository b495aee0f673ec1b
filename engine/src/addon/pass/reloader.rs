//! Tells the cluster's agent which workloads to roll when the data that they mount changes.

use std::sync::Arc;

use fleet_twin_model::api::{DeploymentType, Feature, Manifest};
use fleet_twin_model::job::Operation;

use super::Pass;
use crate::failure::Failure;

impl Pass {
    /// Writes or deletes the Reloader of the pass's feature.
    pub(super) async fn update_reloader(&self) -> Result<(), Failure> {
        let spec = &self.profile.spec;
        let objects = if spec.reloader && spec.uses(self.feature) && !self.is_teardown {
            Some(self.deployed_remote_objects().await?)
        } else {
            None
        };
        let unread = self.with(|context| {
            context.others.set_reloader(
                context.runtime,
                self.cluster,
                context.summaries.profile_name(self.summary),
                self.feature,
                objects.as_deref(),
            )
        });
        for key in unread {
            let get = Operation::Get(Arc::new(key.clone()));
            let found = self.call_for_objects(DeploymentType::Remote, get).await?;
            self.with(|context| {
                context
                    .others
                    .record_mounted(self.cluster, key, found.first())
            });
        }
        Ok(())
    }

    async fn deployed_remote_objects(&self) -> Result<Vec<Arc<Manifest>>, Failure> {
        let mut objects: Vec<_> = self.read_status(|status| {
            let deployed = status.deployed_objects(self.feature).iter();
            deployed
                .filter(|object| object.target == DeploymentType::Remote)
                .map(|object| object.manifest.clone())
                .collect()
        });
        if self.feature == Feature::Helm {
            for release in self.owned_releases() {
                let listed = self.list_release(&release).await?;
                objects.extend(listed.into_iter().map(|object| object.manifest));
            }
        }
        Ok(objects)
    }
}
