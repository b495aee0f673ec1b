//! Uninstalling releases, or handing them to the summaries that wait for them.

use fleet_twin_model::api::{ReleaseKey, StopMatching};
use fleet_twin_model::event::ReleaseStatus;
use fleet_twin_model::job::Operation;

use super::Pass;
use crate::failure::Failure;
use crate::render::{Chart, check_registry_for_teardown};

impl Pass {
    /// The teardown, in list order like the deployment.
    pub(super) async fn remove_charts(&self) -> Result<(), Failure> {
        self.run_pre_delete_checks().await?;
        if self.owned_releases().is_empty() {
            self.with(|state| state.drop_claims(self.summary, |_| false));
            return self.run_post_delete_checks().await;
        }
        let charts = match self.inputs.charts_for_teardown() {
            Ok(charts) => charts,
            Err(Failure::Unknown(_)) => return self.remove_owned_releases().await,
            Err(failure) => return Err(failure),
        };
        for chart in charts {
            if self.may_uninstall(&chart.release)?
                && self.profile.spec.stop_matching_behavior == StopMatching::WithdrawPolicies
                && !self.cluster_is_going()
            {
                check_registry_for_teardown(&chart.registry)?;
                let newest = self.read_release(&chart.release).await?;
                if newest.is_some_and(|newest| newest.status != ReleaseStatus::Uninstalled) {
                    self.uninstall(&chart.release, chart.keep_history).await?;
                }
            }
        }
        self.run_post_delete_checks().await?;
        self.remove_unlisted(charts).await?;
        self.with_status(|status| {
            status
                .releases
                .iter_mut()
                .for_each(|entry| entry.listed = None)
        });
        Ok(())
    }

    /// The teardown when the twin cannot render the entries. Sveltos can, and removes the same releases.
    async fn remove_owned_releases(&self) -> Result<(), Failure> {
        let withdraws = self.profile.spec.stop_matching_behavior == StopMatching::WithdrawPolicies;
        for release in self.owned_releases() {
            if self.may_uninstall(&release)?
                && withdraws
                && self.read_release(&release).await?.is_some()
            {
                self.uninstall(&release, false).await?;
            }
        }
        self.with(|state| state.drop_claims(self.summary, |_| false));
        Ok(())
    }

    /// True if the summary owns the release and nobody else wants it. If another does, it gets it.
    fn may_uninstall(&self, release: &ReleaseKey) -> Result<bool, Failure> {
        self.with(|state| {
            if state.owner(self.cluster, release).is_none()
                || !state.win_release(self.summary, release)?
            {
                return Ok(false);
            }
            if state.claimants(self.cluster, release).len() > 1 {
                return state.hand_over(self.summary, release).map(|()| false);
            }
            if state.all_charts_claimed(self.summary) {
                Ok(true)
            } else {
                Err(Failure::AwaitingClaims)
            }
        })
    }

    pub(super) fn owned_releases(&self) -> Vec<ReleaseKey> {
        self.with(|state| {
            state
                .claims_of(self.summary)
                .filter(|(_, owned)| *owned)
                .map(|(release, _)| release.clone())
                .collect()
        })
    }

    /// Deals with the releases that the summary owns and no longer lists. LeavePolicies does not protect them.
    pub(super) async fn remove_unlisted(&self, charts: &[Chart]) -> Result<(), Failure> {
        let listed = |release: &ReleaseKey| charts.iter().any(|chart| chart.release == *release);
        // A newer spec may have claimed more while this pass ran; those are for the next pass.
        let newer = self.with(|state| state.summaries[self.summary].memory.inputs.clone());
        let upcoming = newer
            .iter()
            .flat_map(|inputs| inputs.charts().unwrap_or_default());
        let kept = |release: &ReleaseKey| {
            listed(release) || upcoming.clone().any(|chart| chart.release == *release)
        };
        for release in self
            .owned_releases()
            .iter()
            .filter(|release| !kept(release))
        {
            if self.read_release(release).await?.is_none() {
                continue;
            }
            let claimants = self.with(|state| state.claimants(self.cluster, release).to_vec());
            if claimants == [self.summary] {
                self.uninstall(release, false).await?;
            } else if claimants.first() == Some(&self.summary) {
                self.with(|state| state.hand_over(self.summary, release))?;
            }
        }
        self.with(|state| state.drop_claims(self.summary, kept));
        Ok(())
    }

    pub(super) async fn uninstall(
        &self,
        release: &ReleaseKey,
        keep_history: bool,
    ) -> Result<(), Failure> {
        if self.cluster_is_going() {
            return Ok(());
        }
        self.run_pre_delete_checks().await?;
        let listed = self.inputs.charts_for_teardown().unwrap_or_default();
        let entry = listed
            .iter()
            .find(|chart| chart.release == *release)
            .and_then(|chart| chart.request.clone().ok());
        self.call(Operation::Uninstall {
            release: release.clone(),
            keep_history,
            entry,
        })
        .await?;
        self.run_post_delete_checks().await
    }
}
