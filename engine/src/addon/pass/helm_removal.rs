//! Uninstalls releases, or hands them to the summaries that wait for them.

use fleet_twin_model::api::{ReleaseKey, StopMatching};
use fleet_twin_model::event::ReleaseStatus;
use fleet_twin_model::job::Operation;

use super::Pass;
use super::helm::lists;
use crate::failure::Failure;
use crate::render::{Chart, check_registry_for_teardown};

impl Pass {
    /// The teardown, in list order like the deployment.
    pub(super) async fn remove_charts(&self) -> Result<(), Failure> {
        self.run_pre_delete_checks().await?;
        if self.owned_releases().is_empty() {
            self.with_claims(|claims| claims.drop_all_claims());
            return self.run_post_delete_checks().await;
        }
        let charts = match self.inputs.charts_for_teardown() {
            Ok(charts) => charts,
            Err(Failure::Unknown(_)) => return self.remove_owned_releases().await,
            Err(failure) => return Err(failure),
        };
        for chart in charts {
            if self.may_uninstall(&chart.release)?
                && self.withdraws_policies()
                && !self.is_cluster_gone()
            {
                check_registry_for_teardown(&chart.registry)?;
                let newest = self.read_release(&chart.release).await?;
                if newest.is_some_and(|newest| newest.status != ReleaseStatus::Uninstalled) {
                    self.uninstall(&chart.release, chart.keep_history).await?;
                }
            }
        }
        self.run_post_delete_checks().await?;
        self.remove_unlisted_releases(charts).await?;
        self.with(|context| {
            for entry in context.summaries.releases_mut(self.summary) {
                entry.inventory = None;
            }
        });
        Ok(())
    }

    fn withdraws_policies(&self) -> bool {
        self.profile.spec.stop_matching_behavior == StopMatching::WithdrawPolicies
    }

    /// The teardown when the twin cannot render the entries. Sveltos can, and removes the same releases.
    async fn remove_owned_releases(&self) -> Result<(), Failure> {
        for release in self.owned_releases() {
            if self.may_uninstall(&release)?
                && self.withdraws_policies()
                && self.read_release(&release).await?.is_some()
            {
                self.uninstall(&release, false).await?;
            }
        }
        self.with_claims(|claims| claims.drop_all_claims());
        Ok(())
    }

    /// Returns true if the summary owns the release and nobody else wants it. If another does, it gets it.
    fn may_uninstall(&self, release: &ReleaseKey) -> Result<bool, Failure> {
        self.with(|context| {
            if context.claims.owner(self.cluster, release).is_none()
                || context
                    .claimant(self.summary)
                    .try_to_own(release)?
                    .is_some()
            {
                return Ok(false);
            }
            if context.claims.claimants(self.cluster, release).len() > 1 {
                context.claimant(self.summary).hand_over(release)?;
                return Ok(false);
            }
            let is_unwanted = context.claims.are_all_charts_claimed(
                context.runtime,
                context.profiles,
                context.summaries,
                &context.summaries[self.summary],
            );
            if is_unwanted {
                Ok(true)
            } else {
                Err(Failure::AwaitingClaims)
            }
        })
    }

    pub(super) fn owned_releases(&self) -> Vec<ReleaseKey> {
        self.with(|context| {
            let claimed = context.claims.claimed_by(self.cluster, self.summary);
            claimed
                .filter(|(_, is_owned)| *is_owned)
                .map(|(release, _)| release.clone())
                .collect()
        })
    }

    /// Deals with the releases that the summary owns and no longer lists. LeavePolicies does not protect them.
    pub(super) async fn remove_unlisted_releases(&self, charts: &[Chart]) -> Result<(), Failure> {
        // A newer spec may have claimed more while this pass ran. Those are for the next pass.
        let newer_inputs = self.with(|context| context.summaries[self.summary].inputs().cloned());
        let newer_charts = newer_inputs
            .as_ref()
            .and_then(|inputs| inputs.charts().ok());
        let is_listed = |release: &ReleaseKey| {
            lists(charts, release) || lists(newer_charts.unwrap_or_default(), release)
        };
        for release in &self.owned_releases() {
            if is_listed(release) || self.read_release(release).await?.is_none() {
                continue;
            }
            let claimants =
                self.with(|context| context.claims.claimants(self.cluster, release).to_vec());
            if claimants == [self.summary] {
                self.uninstall(release, false).await?;
            } else if claimants.first() == Some(&self.summary) {
                self.with_claims(|claims| claims.hand_over(release))?;
            }
        }
        self.with_claims(|claims| claims.drop_claims(is_listed));
        Ok(())
    }

    pub(super) async fn uninstall(
        &self,
        release: &ReleaseKey,
        keep_history: bool,
    ) -> Result<(), Failure> {
        if self.is_cluster_gone() {
            return Ok(());
        }
        self.run_pre_delete_checks().await?;
        let charts = self.inputs.charts_for_teardown().unwrap_or_default();
        let chart = charts.iter().find(|chart| chart.release == *release);
        let operation = Operation::Uninstall {
            release: release.clone(),
            keep_history,
            entry: chart.and_then(|chart| chart.request.clone().ok()),
        };
        self.call(operation).await?;
        self.run_post_delete_checks().await
    }
}
