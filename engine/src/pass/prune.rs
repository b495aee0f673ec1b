//! Removing the raw objects that a summary deployed and no longer wants.

use std::collections::BTreeSet;
use std::sync::Arc;

use fleet_twin_model::api::{DeploymentType, LiveObject, ObjectKey, OwnerMetadata, StopMatching};
use fleet_twin_model::job::Operation;

use super::Pass;
use super::objects::Tally;
use crate::failure::Failure;
use crate::summary::{ObjectReport, ReportAction};

impl Pass {
    /// After a deployment: removes what it did not apply.
    pub(super) async fn prune_stale(&self, tally: &mut Tally) -> Result<(), Failure> {
        for target in [DeploymentType::Local, DeploymentType::Remote] {
            let applied = tally
                .applied
                .iter()
                .filter(|(to, _)| *to == target)
                .map(|(_, object)| object.manifest.key());
            let wanted: BTreeSet<Arc<ObjectKey>> = applied
                .chain(tally.reports.iter().map(|r| r.manifest.key()))
                .cloned()
                .collect();
            for object in self
                .own_objects(target)
                .await?
                .into_iter()
                .filter(|object| !wanted.contains(object.manifest.key()))
            {
                if !self.is_dry_run() {
                    self.withdraw(target, &object).await?;
                } else if target == DeploymentType::Remote {
                    tally.reports.push(ObjectReport {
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
        for object in self.own_objects(DeploymentType::Local).await? {
            self.withdraw(DeploymentType::Local, &object).await?;
        }
        if !self.cluster_is_going() {
            self.run_pre_delete_checks().await?;
            for object in self.own_objects(DeploymentType::Remote).await? {
                self.withdraw(DeploymentType::Remote, &object).await?;
            }
            self.run_post_delete_checks().await?;
        }
        self.with(|state| state.record_deployed(self.summary, self.feature, &[]));
        Ok(())
    }

    /// The objects that carry this summary's stamp, among the kinds that it ever deployed.
    async fn own_objects(&self, target: DeploymentType) -> Result<Vec<LiveObject>, Failure> {
        let kinds = self.with_status(|status| {
            let kinds = status
                .records()
                .into_iter()
                .flat_map(|records| &records.kinds[self.feature as usize]);
            kinds.map(|(kind, _)| kind.clone()).collect::<BTreeSet<_>>()
        });
        let mut objects = self
            .objects_from(target, Operation::ListOwned(kinds.into_iter().collect()))
            .await?;
        if objects.is_empty() {
            return Ok(objects);
        }
        let (tag, own) = (
            self.with(|state| state.cluster_tag(self.summary)),
            &self.profile.key,
        );
        objects.retain(|object| {
            object.stamp.as_ref().is_some_and(|stamp| {
                (stamp.feature, stamp.deployment_type, &stamp.summary)
                    == (self.feature, target, &tag)
                    && stamp.claim.as_ref().is_some_and(|claim| {
                        (&claim.owner_kind, &claim.owner_name) == (&own.kind, &own.name)
                    })
            })
        });
        Ok(objects)
    }

    async fn withdraw(&self, target: DeploymentType, object: &LiveObject) -> Result<(), Failure> {
        let key = object.manifest.key().clone();
        let leaves = self.teardown
            && self.profile.spec.stop_matching_behavior == StopMatching::LeavePolicies;
        if target == DeploymentType::Local {
            self.with(|state| {
                state.authorize(
                    &self.profile,
                    &[if leaves { "update" } else { "delete" }],
                    &key,
                )
            })?;
        }
        let operation = match object.stamp.as_deref().filter(|_| leaves) {
            Some(stamp) => Operation::SetOwner(
                key,
                Arc::new(OwnerMetadata {
                    claim: None,
                    ..stamp.clone()
                }),
            ),
            None => Operation::Delete(key),
        };
        self.call_on(target, operation).await.map(drop)
    }
}
