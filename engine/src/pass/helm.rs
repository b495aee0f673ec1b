//! Deploying a summary's charts, one at a time in list order.
//!
//! Mirrors addon-controller v1.14, `controllers/handlers_helm.go`.

use std::sync::Arc;

use fleet_twin_model::api::{ChartAction, DeploymentType, Feature, SyncMode};
use fleet_twin_model::event::{ReleaseStatus, Revision, Stall, StallKind};
use fleet_twin_model::job::{Operation, ReleaseRequest};
use fleet_twin_model::semver;
use fleet_twin_model::status_message::{INEXACT_VERSION, StatusMessage};

use super::Pass;
use crate::failure::Failure;
use crate::render::{Chart, check_registry_for_deploy};
use crate::summary::ReleaseEntry;

impl Pass {
    pub(super) async fn deploy_charts(&self) -> Result<(), Failure> {
        let charts = self.inputs.charts()?;
        self.run_pre_deploy_checks().await?;
        if self.is_dry_run() {
            return self.report_charts(charts).await;
        }
        self.record_ownership(charts)?;
        let walked = self.walk(charts).await;
        // A release that left the list goes even if the walk failed.
        self.with_status(|status| {
            status
                .releases
                .retain(|entry| charts.iter().any(|chart| chart.release == entry.release))
        });
        self.remove_unlisted(charts).await?;
        walked?;
        if self.profile.spec.sync_mode == SyncMode::ContinuousWithDriftDetection {
            self.track_releases(charts).await?;
        }
        self.run_health_checks().await
    }

    /// Settles who owns each release, and writes `helmReleaseSummaries` before anything is installed.
    fn record_ownership(&self, charts: &[Chart]) -> Result<(), Failure> {
        self.with(|state| {
            let listed = &mut state.summaries[self.summary].status.releases;
            listed.reserve_exact(charts.len().saturating_sub(listed.len()));
            for chart in charts {
                let won = state.win_release(self.summary, &chart.release)?;
                let owner = state.owner(self.cluster, &chart.release).filter(|_| !won);
                let conflict = owner.map(|owner| state.summary_name(owner).into());
                let status = &mut state.summaries[self.summary].status;
                match status.release_mut(&chart.release) {
                    Some(entry) if won => (entry.conflict, entry.listed) = (None, None),
                    Some(entry) => *entry = ReleaseEntry::new(chart.release.clone(), conflict),
                    None => status
                        .releases
                        .push(ReleaseEntry::new(chart.release.clone(), conflict)),
                }
            }
            let position = |entry: &ReleaseEntry| {
                charts
                    .iter()
                    .position(|chart| chart.release == entry.release)
            };
            state.summaries[self.summary]
                .status
                .releases
                .sort_by_key(|entry| position(entry).unwrap_or(usize::MAX));
            Ok(())
        })
    }

    async fn walk(&self, charts: &[Chart]) -> Result<(), Failure> {
        let (mut errors, mut conflicts) = (String::new(), String::new());
        for chart in charts {
            if let Some(conflict) = self.conflict_over(chart)? {
                if !self.profile.spec.continue_on_conflict {
                    return Err(Failure::NonRetriable(Stall::new(
                        StallKind::ReleaseConflict,
                        conflict,
                    )));
                }
                conflicts += &conflict;
                continue;
            }
            let outcome = self.deploy_chart(chart).await;
            self.edit_entry(chart, |entry| {
                entry.failure = outcome
                    .as_ref()
                    .err()
                    .map(|failure| failure.message().into())
            });
            let Err(failure) = outcome else { continue };
            let failure =
                failure
                    .or_kind(StallKind::HelmFailed)
                    .prefixed(StatusMessage::ChartFails {
                        chart: &chart.name,
                        release: &chart.release,
                    });
            if !self.profile.spec.continue_on_error || matches!(failure, Failure::Unknown(_)) {
                return Err(failure);
            }
            errors += failure.message();
            errors.push('\n');
        }
        match (errors.is_empty(), conflicts.is_empty()) {
            (false, _) => Err(Failure::of_kind(StallKind::HelmFailed, errors)),
            (true, false) => Err(Failure::NonRetriable(Stall::new(
                StallKind::ReleaseConflict,
                conflicts,
            ))),
            (true, true) => Ok(()),
        }
    }

    /// The conflict's message if another summary keeps the release.
    fn conflict_over(&self, chart: &Chart) -> Result<Option<String>, Failure> {
        let release = &chart.release;
        self.with(|state| {
            if !state.win_release(self.summary, release)? {
                let owner = state
                    .owner(self.cluster, release)
                    .map(|owner| state.summary_name(owner))
                    .unwrap_or_default();
                let keeper = &StatusMessage::Keeper { summary: &owner }.to_string();
                return Ok(Some(format!("{}\n", StatusMessage::ReleaseConflict { release, keeper })));
            }
            if state.yield_to_lower_tiers(self.summary, release) {
                let message = format!(
                    "chart {release} yielded to lower-tier profile; will re-evaluate ownership after handover"
                );
                return Err(Failure::retriable(message));
            }
            Ok(None)
        })
    }

    fn edit_entry<R>(&self, chart: &Chart, edit: impl FnOnce(&mut ReleaseEntry) -> R) -> Option<R> {
        self.with_status(|status| status.release_mut(&chart.release).map(edit))
    }

    async fn deploy_chart(&self, chart: &Chart) -> Result<(), Failure> {
        check_registry_for_deploy(&chart.registry)?;
        let found = self.read_release(&chart.release).await?;
        let current = found
            .clone()
            .filter(|current| current.status != ReleaseStatus::Uninstalled);
        if chart.action == ChartAction::Uninstall {
            return if current.is_some() {
                self.uninstall(&chart.release, chart.keep_history).await
            } else {
                Ok(())
            };
        }
        let request = chart.request.as_ref().map_err(Clone::clone)?;
        let (newest, changed) = match current {
            None => (self.install(request, found.is_some()).await?, true),
            Some(current) if self.needs_upgrade(chart, request, &current) => {
                (self.upgrade(request, &current).await?, true)
            }
            unchanged => (unchanged, false),
        };
        if changed && request.options.run_tests {
            self.call(Operation::Test(chart.release.clone())).await?;
        }
        let now = self.with(|state| state.now);
        self.edit_entry(chart, |entry| {
            (entry.settled, entry.needs_redeploy) = (Some(request.clone()), false);
            entry.listed = newest
                .filter(|newest| newest.status == ReleaseStatus::Deployed)
                .map(|newest| (newest.version.clone(), now));
        });
        Ok(())
    }

    /// The chart's name, its repository and the options are not compared.
    fn needs_upgrade(&self, chart: &Chart, request: &ReleaseRequest, current: &Revision) -> bool {
        let (settled, drifted) = self
            .edit_entry(chart, |entry| (entry.settled.clone(), entry.needs_redeploy))
            .unwrap_or_default();
        let same_content = match settled {
            Some(settled) => {
                (settled.values.digest(), settled.patches.hash)
                    == (request.values.digest(), request.patches.hash)
            }
            // An adopted release is left alone if it has at least the wanted values.
            None => {
                let effective = current
                    .defaults
                    .as_ref()
                    .map(|defaults| defaults.overlaid(&current.values));
                request.patches.hash == Default::default()
                    && request
                        .values
                        .is_subset_of(effective.as_ref().unwrap_or(&current.values))
            }
        };
        drifted || !same_content || !is_deployed_at(current, &request.version)
    }

    async fn install(
        &self,
        request: &Arc<ReleaseRequest>,
        has_history: bool,
    ) -> Result<Option<Arc<Revision>>, Failure> {
        let every = request
            .options
            .install_options
            .recover_after_consecutive_failures
            .unwrap_or(5)
            .max(1);
        let failures = self.with_status(|status| {
            status
                .feature(Feature::Helm)
                .filter(|s| s.failure.is_some())
                .map(|s| s.failures)
        });
        if has_history && failures.is_some_and(|failures| failures.is_multiple_of(every)) {
            self.uninstall(&request.release, false).await?;
        }
        self.release_from(Operation::Install(request.clone())).await
    }

    async fn upgrade(
        &self,
        request: &Arc<ReleaseRequest>,
        current: &Revision,
    ) -> Result<Option<Arc<Revision>>, Failure> {
        let is_inexact = |version: &str| {
            !request.version.is_empty() && semver::Version::parse(version).is_none()
        };
        match self.release_from(Operation::Upgrade(request.clone())).await {
            // Sveltos parses both versions only after the upgrade, so a range upgrades and then fails.
            Ok(_) if is_inexact(&current.version) || is_inexact(&request.version) => {
                Err(Failure::of_kind(StallKind::InexactVersion, INEXACT_VERSION))
            }
            Err(Failure::Retriable(_)) if current.status.is_pending() => {
                self.call(Operation::DropRevision(request.release.clone()))
                    .await?;
                Err(Failure::retriable("tried recovering by uninstalling first"))
            }
            outcome => outcome,
        }
    }

    async fn track_releases(&self, charts: &[Chart]) -> Result<(), Failure> {
        let mut objects = Vec::new();
        for chart in charts
            .iter()
            .filter(|chart| chart.action == ChartAction::Install)
        {
            let listed = self
                .objects_from(
                    DeploymentType::Remote,
                    Operation::ListRelease(chart.release.clone()),
                )
                .await?;
            objects.extend(
                listed
                    .into_iter()
                    .map(|object| (DeploymentType::Remote, object)),
            );
        }
        self.with(|state| state.track(self.summary, Feature::Helm, objects));
        Ok(())
    }
}

/// A version that does not parse counts as different.
pub(super) fn is_deployed_at(current: &Revision, wanted: &str) -> bool {
    let same_version = semver::Version::parse(wanted)
        .is_some_and(|wanted| semver::Version::parse(&current.version) == Some(wanted));
    current.status == ReleaseStatus::Deployed && same_version
}
