//! Deploys a summary's charts, one at a time in list order.
//!
//! Mirrors addon-controller v1.14, `controllers/handlers_helm.go`.

use std::sync::Arc;

use fleet_twin_model::api::{ChartAction, DeploymentType, Feature, ReleaseKey};
use fleet_twin_model::event::{ReleaseStatus, Revision, Stall, StallKind};
use fleet_twin_model::job::{Operation, ReleaseRequest};
use fleet_twin_model::status_message::{INEXACT_VERSION, StatusMessage};
use fleet_twin_model::{Digest, semver};

use super::Pass;
use crate::addon::summary::ReleaseEntry;
use crate::failure::Failure;
use crate::render::{Chart, check_registry_for_deploy};

/// The default of `recoverAfterConsecutiveFailures`.
const DEFAULT_RECOVERY_THRESHOLD: u32 = 5;

impl Pass {
    pub(super) async fn deploy_charts(&self) -> Result<(), Failure> {
        let charts = self.inputs.charts()?;
        self.run_pre_deploy_checks().await?;
        if self.is_dry_run() {
            return self.report_charts(charts).await;
        }
        self.record_ownership(charts)?;
        let outcome = self.deploy_each_chart(charts).await;
        // A release that has left the list goes even if a chart has failed.
        self.with(|context| {
            let entries = context.summaries.releases_mut(self.summary);
            entries.retain(|entry| lists(charts, &entry.release));
        });
        self.remove_unlisted_releases(charts).await?;
        outcome?;
        if self.detects_drift() {
            self.track_releases(charts).await?;
        }
        self.run_health_checks().await
    }

    /// Settles who owns each release, and writes `helmReleaseSummaries` before anything is installed.
    fn record_ownership(&self, charts: &[Chart]) -> Result<(), Failure> {
        self.with(|context| {
            let entries = context.summaries.releases_mut(self.summary);
            entries.reserve_exact(charts.len().saturating_sub(entries.len()));
            for Chart { release, .. } in charts {
                let rival = context.claimant(self.summary).try_to_own(release)?;
                let conflict = rival.map(|rival| context.summary_name(rival).into());
                match context.summaries.release_mut(self.summary, release) {
                    Some(entry) if rival.is_none() => {
                        entry.conflict = None;
                        entry.inventory = None;
                    }
                    Some(entry) => *entry = ReleaseEntry::new(release.clone(), conflict),
                    None => {
                        let entry = ReleaseEntry::new(release.clone(), conflict);
                        context.summaries.releases_mut(self.summary).push(entry);
                    }
                }
            }
            context
                .summaries
                .releases_mut(self.summary)
                .sort_by_key(|entry| {
                    let position = charts
                        .iter()
                        .position(|chart| chart.release == entry.release);
                    position.unwrap_or(usize::MAX)
                });
            Ok(())
        })
    }

    async fn deploy_each_chart(&self, charts: &[Chart]) -> Result<(), Failure> {
        let conflict_failure =
            |message| Failure::NonRetriable(Stall::new(StallKind::ReleaseConflict, message));
        let mut errors = String::new();
        let mut conflicts = String::new();
        for chart in charts {
            if let Some(conflict) = self.conflict_over(&chart.release)? {
                if !self.profile.spec.continue_on_conflict {
                    return Err(conflict_failure(conflict));
                }
                conflicts += &conflict;
                continue;
            }
            let failure = self.deploy_chart(chart).await.err();
            self.edit_entry(&chart.release, |entry| {
                entry.failure = failure.as_ref().map(|failure| failure.message().into());
            });
            let Some(failure) = failure else { continue };
            let prefix = StatusMessage::ChartFails {
                chart: &chart.name,
                release: &chart.release,
            };
            let failure = failure.or_kind(StallKind::HelmFailed).prefixed(prefix);
            if !self.profile.spec.continue_on_error || matches!(failure, Failure::Unknown(_)) {
                return Err(failure);
            }
            errors += failure.message();
            errors.push('\n');
        }
        if !errors.is_empty() {
            return Err(Failure::of_kind(StallKind::HelmFailed, errors));
        }
        if !conflicts.is_empty() {
            return Err(conflict_failure(conflicts));
        }
        Ok(())
    }

    /// Returns the conflict's message if another summary keeps the release.
    fn conflict_over(&self, release: &ReleaseKey) -> Result<Option<String>, Failure> {
        self.with(|context| {
            if let Some(rival) = context.claimant(self.summary).try_to_own(release)? {
                let summary = &context.summary_name(rival);
                let keeper = &StatusMessage::ManagedBy { summary }.to_string();
                let conflict = StatusMessage::ReleaseConflict { release, keeper };
                return Ok(Some(format!("{conflict}\n")));
            }
            if context.claimant(self.summary).yield_to_lower_tiers(release) {
                return Err(Failure::retriable(format!(
                    "chart {release} yielded to lower-tier profile; will re-evaluate ownership after handover"
                )));
            }
            Ok(None)
        })
    }

    /// Edits the release's entry in `helmReleaseSummaries`, unless a summary that took the release has removed it.
    fn edit_entry(&self, release: &ReleaseKey, edit: impl FnOnce(&mut ReleaseEntry)) {
        self.with(|context| {
            if let Some(entry) = context.summaries.release_mut(self.summary, release) {
                edit(entry);
            }
        });
    }

    async fn deploy_chart(&self, chart: &Chart) -> Result<(), Failure> {
        check_registry_for_deploy(&chart.registry)?;
        let newest = self.read_release(&chart.release).await?;
        let has_history = newest.is_some();
        let current = newest.filter(|newest| newest.status != ReleaseStatus::Uninstalled);
        if chart.action == ChartAction::Uninstall {
            if current.is_some() {
                self.uninstall(&chart.release, chart.keep_history).await?;
            }
            return Ok(());
        }
        let request = chart.request.as_ref().map_err(Clone::clone)?;
        let (newest, has_changed) = match current {
            None => (self.install(request, has_history).await?, true),
            Some(current) if self.needs_upgrade(request, &current) => {
                (self.upgrade(request, &current).await?, true)
            }
            unchanged => (unchanged, false),
        };
        if has_changed && request.options.run_tests {
            self.call(Operation::Test(chart.release.clone())).await?;
        }
        let now = self.with(|context| context.runtime.now());
        self.edit_entry(&chart.release, |entry| {
            entry.last_deployed = Some(request.clone());
            entry.needs_redeploy = false;
            entry.inventory = newest
                .filter(|newest| newest.status == ReleaseStatus::Deployed)
                .map(|newest| (newest.version.clone(), now));
        });
        Ok(())
    }

    /// The chart's name, its repository and the options are not compared.
    fn needs_upgrade(&self, request: &ReleaseRequest, current: &Revision) -> bool {
        self.read_status(|status| {
            let entry = status.release(&request.release);
            let has_drifted = entry.is_some_and(|entry| entry.needs_redeploy);
            let has_wanted_content = match entry.and_then(|entry| entry.last_deployed.as_ref()) {
                Some(last) => {
                    last.values.digest() == request.values.digest()
                        && last.patches.hash == request.patches.hash
                }
                None => can_adopt_unchanged(request, current),
            };
            has_drifted || !has_wanted_content || !is_deployed_at(current, &request.version)
        })
    }

    /// After every so many failures, Sveltos first uninstalls what they have left.
    async fn install(
        &self,
        request: &Arc<ReleaseRequest>,
        has_history: bool,
    ) -> Result<Option<Arc<Revision>>, Failure> {
        let threshold = request
            .options
            .install_options
            .recover_after_consecutive_failures;
        let threshold = threshold.unwrap_or(DEFAULT_RECOVERY_THRESHOLD).max(1);
        let is_recovery_due = self.read_status(|status| {
            status.feature(Feature::Helm).is_some_and(|helm| {
                helm.failure.is_some() && helm.consecutive_failures.is_multiple_of(threshold)
            })
        });
        if has_history && is_recovery_due {
            self.uninstall(&request.release, false).await?;
        }
        self.call_for_revision(Operation::Install(request.clone()))
            .await
    }

    async fn upgrade(
        &self,
        request: &Arc<ReleaseRequest>,
        current: &Revision,
    ) -> Result<Option<Arc<Revision>>, Failure> {
        let is_inexact = |version: &str| semver::Version::parse(version).is_none();
        match self
            .call_for_revision(Operation::Upgrade(request.clone()))
            .await
        {
            // Sveltos parses both versions only after the upgrade, so a range upgrades and then fails.
            Ok(_)
                if !request.version.is_empty()
                    && (is_inexact(&current.version) || is_inexact(&request.version)) =>
            {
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
        for chart in charts {
            if chart.action == ChartAction::Install {
                let listed = self.list_release(&chart.release).await?;
                objects.extend(
                    listed
                        .into_iter()
                        .map(|object| (DeploymentType::Remote, object)),
                );
            }
        }
        self.track_drift(objects);
        Ok(())
    }
}

/// Whether one of the chart entries is for this release.
pub(super) fn lists(charts: &[Chart], release: &ReleaseKey) -> bool {
    charts.iter().any(|chart| chart.release == *release)
}

/// An adopted release is left alone if it has at least the wanted values, and there are no patches.
fn can_adopt_unchanged(request: &ReleaseRequest, current: &Revision) -> bool {
    let defaults = current.defaults.as_ref();
    let with_defaults = defaults.map(|defaults| defaults.overlaid(&current.values));
    let effective = with_defaults.as_ref().unwrap_or(&current.values);
    request.patches.hash == Digest::default() && request.values.is_subset_of(effective)
}

/// A version that does not parse counts as different.
pub(super) fn is_deployed_at(current: &Revision, wanted: &str) -> bool {
    let has_version = semver::Version::parse(wanted)
        .is_some_and(|wanted| semver::Version::parse(&current.version) == Some(wanted));
    current.status == ReleaseStatus::Deployed && has_version
}
