//! DryRun: what a deployment would do, written to the summary's ClusterReport and nowhere else.

use fleet_twin_model::api::{ChartAction, LiveObject};
use fleet_twin_model::event::ReleaseStatus;
use serde_json::Value;

use super::Pass;
use super::helm::is_deployed_at;
use crate::failure::Failure;
use crate::render::{Chart, check_registry_for_deploy};
use crate::summary::{ObjectReport, ReleaseReport, ReportAction};

impl Pass {
    pub(super) async fn report_charts(&self, charts: &[Chart]) -> Result<(), Failure> {
        let mut reports = Vec::new();
        for chart in charts {
            let (action, message) = self.predict(chart).await?;
            reports.push(ReleaseReport {
                release: chart.release.clone(),
                version: chart.version.clone(),
                action,
                message,
            });
        }
        for release in self.owned_releases() {
            if charts.iter().all(|chart| chart.release != release)
                && self.read_release(&release).await?.is_some()
            {
                reports.push(ReleaseReport {
                    release,
                    version: "".into(),
                    action: ReportAction::Delete,
                    message: String::new(),
                });
            }
        }
        self.with_status(|status| status.records_mut().release_reports = reports);
        self.with(|state| state.publish_report(self.summary));
        Ok(())
    }

    async fn predict(&self, chart: &Chart) -> Result<(ReportAction, String), Failure> {
        let owner = self.with(|state| {
            let won = state.win_release(self.summary, &chart.release)?;
            let owner = state.owner(self.cluster, &chart.release).filter(|_| !won);
            Ok::<_, Failure>(owner.map(|owner| state.summaries[owner].spec.key.clone()))
        })?;
        if let Some(owner) = owner {
            return Ok((
                ReportAction::Conflict,
                format!(
                    "Cannot manage it. Currently managed by {} {}",
                    owner.kind, owner.name
                ),
            ));
        }
        check_registry_for_deploy(&chart.registry)?;
        let current = self
            .read_release(&chart.release)
            .await?
            .filter(|current| current.status != ReleaseStatus::Uninstalled);
        Ok(match (chart.action, current) {
            (ChartAction::Uninstall, Some(_)) => (ReportAction::Delete, String::new()),
            (ChartAction::Uninstall, None) => (
                ReportAction::None,
                "Not installed yet and action is uninstall".into(),
            ),
            (ChartAction::Install, None) => (ReportAction::Install, String::new()),
            (ChartAction::Install, Some(current)) if !is_deployed_at(&current, &chart.version) => {
                let message = format!(
                    "Current version: {:?}. Would move to version: {:?}",
                    current.version, chart.version
                );
                (ReportAction::Upgrade, message)
            }
            (ChartAction::Install, Some(current)) => {
                match &chart.request.as_ref().map_err(Clone::clone)?.values {
                    same if same.digest() == current.values.digest() => (
                        ReportAction::None,
                        "Already managing this helm release and specified version already installed".into(),
                    ),
                    other => (ReportAction::UpdateValues, diff(&current.values.masked(), &other.masked())),
                }
            }
        })
    }
}

/// Sveltos compares what it applied last with what it would apply, so an edit by hand does not show.
pub(super) fn object_report(current: Option<&LiveObject>, applied: &LiveObject) -> ObjectReport {
    let (action, message) = match current {
        None => (ReportAction::Create, String::new()),
        Some(current) if current.applied.digest() == applied.applied.digest() && has_same_source(current, applied) => {
            (ReportAction::None, "Object already deployed. And policy referenced by ClusterProfile has not changed since last deployment.".into())
        }
        Some(current) => (ReportAction::Update, diff(&current.manifest.masked(), &applied.manifest.masked())),
    };
    ObjectReport {
        manifest: applied.applied.clone(),
        action,
        message,
    }
}

fn has_same_source(a: &LiveObject, b: &LiveObject) -> bool {
    let claims = a
        .stamp
        .as_ref()
        .and_then(|stamp| stamp.claim.as_ref())
        .zip(b.stamp.as_ref().and_then(|stamp| stamp.claim.as_ref()));
    claims.is_some_and(|(a, b)| a.same_owner(b) && a.same_reference(b))
}

fn diff(deployed: &Value, proposed: &Value) -> String {
    let (deployed, proposed) = (
        fleet_twin_yaml::write(deployed),
        fleet_twin_yaml::write(proposed),
    );
    similar::TextDiff::from_lines(&deployed, &proposed)
        .unified_diff()
        .header("deployed", "proposed")
        .to_string()
}
