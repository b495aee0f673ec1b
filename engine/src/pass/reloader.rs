//! Telling the cluster's agent which workloads to roll when what they mount changes.

use std::sync::Arc;

use fleet_twin_model::api::{DeploymentType, Feature, Manifest};
use fleet_twin_model::job::Operation;

use super::Pass;
use crate::failure::Failure;

impl Pass {
    /// Writes or deletes the Reloader of the pass's feature.
    pub(super) async fn update_reloader(&self) -> Result<(), Failure> {
        let spec = &self.profile.spec;
        let is_wanted = spec.reloader && spec.uses(self.feature) && !self.teardown;
        let objects = if is_wanted {
            Some(self.deployed_objects().await?)
        } else {
            None
        };
        let unread = self.with(|state| {
            let profile = state.profile_name(self.summary);
            state.set_reloader(self.cluster, (&profile, self.feature), objects.as_deref())
        });
        for key in unread {
            let found = self
                .objects_from(
                    DeploymentType::Remote,
                    Operation::Get(Arc::new(key.clone())),
                )
                .await?;
            self.with(|state| state.record_mounted(self.cluster, key, found.first()));
        }
        Ok(())
    }

    async fn deployed_objects(&self) -> Result<Vec<Arc<Manifest>>, Failure> {
        let mut objects: Vec<_> = self.with_status(|status| {
            let deployed = status
                .records()
                .into_iter()
                .flat_map(|records| &records.deployed[self.feature as usize]);
            deployed
                .filter(|it| it.target == DeploymentType::Remote)
                .map(|it| it.manifest.clone())
                .collect()
        });
        for release in self
            .owned_releases()
            .into_iter()
            .filter(|_| self.feature == Feature::Helm)
        {
            let listed = self
                .objects_from(DeploymentType::Remote, Operation::ListRelease(release))
                .await?;
            objects.extend(listed.into_iter().map(|object| object.manifest));
        }
        Ok(objects)
    }
}
