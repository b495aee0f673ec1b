//! Removes the raw objects that a summary deployed and no longer wants.

use std::collections::BTreeSet;
use std::sync::Arc;

use fleet_twin_model::api::{DeploymentType, LiveObject, ObjectKey, OwnerMetadata, StopMatching};
use fleet_twin_model::job::Operation;

use super::Pass;
use super::objects::{Deployment, cluster_tag};
use crate::addon::summary::{ObjectReport, ReportAction};
use crate::failure::Failure;

impl Deployment {
    /// The objects that were applied to `target`, and those that DryRun has reported on.
    fn wanted_keys(&self, target: DeploymentType) -> BTreeSet<Arc<ObjectKey>> {
        let applied = self.applied.iter().filter(|(to, _)| *to == target);
        let applied = applied.map(|(_, object)| object.manifest.key());
        let reported = self.reports.iter().map(|report| report.manifest.key());
        applied.chain(reported).cloned().collect()
    }
}

impl Pass {
    /// Removes the summary's objects that this deployment did not apply.
    pub(super) async fn prune_stale_objects(
        &self,
        deployment: &mut Deployment,
    ) -> Result<(), Failure> {
        for target in [DeploymentType::Local, DeploymentType::Remote] {
            let wanted = deployment.wanted_keys(target);
            for object in self.own_objects(target).await? {
                if wanted.contains(object.manifest.key()) {
                    continue;
                }
                if !self.is_dry_run() {
                    self.withdraw(target, &object).await?;
                } else if target == DeploymentType::Remote {
                    deployment.reports.push(ObjectReport {
                        manifest: object.manifest,
                        action: ReportAction::Delete,
                        message: String::new(),
                    });
                }
            }
        }
        Ok(())
    }

    /// The teardown. It deletes even what another profile is about to deploy.
    pub(super) async fn remove_objects(&self) -> Result<(), Failure> {
        self.withdraw_all(DeploymentType::Local).await?;
        if !self.is_cluster_gone() {
            self.run_pre_delete_checks().await?;
            self.withdraw_all(DeploymentType::Remote).await?;
            self.run_post_delete_checks().await?;
        }
        self.record_deployed(&[]);
        Ok(())
    }

    async fn withdraw_all(&self, target: DeploymentType) -> Result<(), Failure> {
        for object in self.own_objects(target).await? {
            self.withdraw(target, &object).await?;
        }
        Ok(())
    }

    /// The objects whose metadata names this summary and feature, among the kinds that it ever deployed.
    async fn own_objects(&self, target: DeploymentType) -> Result<Vec<LiveObject>, Failure> {
        let mut kinds: Vec<_> = self.read_status(|status| {
            let deployed = status.deployed_kinds(self.feature);
            deployed.map(|(kind, _)| kind.clone()).collect()
        });
        kinds.dedup();
        let mut objects = self
            .call_for_objects(target, Operation::ListOwned(kinds))
            .await?;
        if objects.is_empty() {
            return Ok(objects);
        }
        let tag = self.with(|context| cluster_tag(&context.runtime.clusters[self.cluster]));
        let profile = &self.profile.key;
        let is_own = |owner: &OwnerMetadata| {
            owner.feature == self.feature
                && owner.deployment_type == target
                && owner.summary == tag
                && owner.claim.as_ref().is_some_and(|claim| {
                    claim.owner_kind == profile.kind && claim.owner_name == profile.name
                })
        };
        objects.retain(|object| object.owner.as_deref().is_some_and(is_own));
        Ok(objects)
    }

    /// Deletes the object. In a teardown under LeavePolicies, it only takes the claim off it.
    async fn withdraw(&self, target: DeploymentType, object: &LiveObject) -> Result<(), Failure> {
        let key = object.manifest.key().clone();
        let leaves_object = self.is_teardown
            && self.profile.spec.stop_matching_behavior == StopMatching::LeavePolicies;
        if target == DeploymentType::Local {
            let verb = if leaves_object { "update" } else { "delete" };
            self.authorize_locally(&[verb], &key)?;
        }
        let operation = match object.owner.as_deref() {
            Some(owner) if leaves_object => {
                let unclaimed = OwnerMetadata {
                    claim: None,
                    ..owner.clone()
                };
                Operation::SetOwner(key, Arc::new(unclaimed))
            }
            _ => Operation::Delete(key),
        };
        self.call_on(target, operation).await?;
        Ok(())
    }
}
