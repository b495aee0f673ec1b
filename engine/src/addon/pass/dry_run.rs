//! DryRun: what a deployment would do, written to the summary's ClusterReport and nowhere else.

use fleet_twin_model::api::{ChartAction, LiveObject};
use fleet_twin_model::event::{ReleaseStatus, Revision};
use serde_json::Value;

use super::Pass;
use super::helm::{is_deployed_at, lists};
use super::objects::claim_on;
use crate::addon::summary::{ObjectReport, Records, ReleaseReport, ReportAction};
use crate::failure::Failure;
use crate::render::{Chart, check_registry_for_deploy};

const RELEASE_IS_ABSENT: &str = "Not installed yet and action is uninstall";
const RELEASE_IS_UNCHANGED: &str =
    "Already managing this helm release and specified version already installed";
const OBJECT_IS_UNCHANGED: &str = "Object already deployed. And policy referenced by ClusterProfile has not changed since last deployment.";

impl Pass {
    /// Edits the summary's ClusterReport, and puts it on the timeline.
    pub(super) fn write_report(&self, edit: impl FnOnce(&mut Records)) {
        self.with(|context| {
            edit(context.summaries.records_mut(self.summary));
            context.summaries.emit_report(context.runtime, self.summary);
        });
    }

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
            if !lists(charts, &release) && self.read_release(&release).await?.is_some() {
                reports.push(ReleaseReport {
                    release,
                    version: "".into(),
                    action: ReportAction::Delete,
                    message: String::new(),
                });
            }
        }
        self.write_report(|records| records.release_reports = reports);
        Ok(())
    }

    /// The action and the message of a chart's entry in the report.
    async fn predict(&self, chart: &Chart) -> Result<(ReportAction, String), Failure> {
        if let Some(rival) = self.with_claims(|claims| claims.try_to_own(&chart.release))? {
            let owner = self.with(|context| context.summaries[rival].spec.key.clone());
            let message = format!(
                "Cannot manage it. Currently managed by {} {}",
                owner.kind, owner.name
            );
            return Ok((ReportAction::Conflict, message));
        }
        check_registry_for_deploy(&chart.registry)?;
        let newest = self.read_release(&chart.release).await?;
        let current = newest.filter(|newest| newest.status != ReleaseStatus::Uninstalled);
        match (chart.action, current) {
            (ChartAction::Uninstall, Some(_)) => Ok((ReportAction::Delete, String::new())),
            (ChartAction::Uninstall, None) => {
                Ok((ReportAction::NoAction, RELEASE_IS_ABSENT.into()))
            }
            (ChartAction::Install, None) => Ok((ReportAction::Install, String::new())),
            (ChartAction::Install, Some(current)) => predict_upgrade(chart, &current),
        }
    }
}

fn predict_upgrade(chart: &Chart, current: &Revision) -> Result<(ReportAction, String), Failure> {
    if !is_deployed_at(current, &chart.version) {
        let message = format!(
            "Current version: {:?}. Would move to version: {:?}",
            current.version, chart.version
        );
        return Ok((ReportAction::Upgrade, message));
    }
    let values = &chart.request.as_ref().map_err(Clone::clone)?.values;
    if values.digest() == current.values.digest() {
        return Ok((ReportAction::NoAction, RELEASE_IS_UNCHANGED.into()));
    }
    let message = diff(&current.values.masked(), &values.masked());
    Ok((ReportAction::UpdateValues, message))
}

/// Sveltos compares what it applied last with what it would apply, so an edit by hand does not show.
pub(super) fn object_report(current: Option<&LiveObject>, proposed: &LiveObject) -> ObjectReport {
    let (action, message) = match current {
        None => (ReportAction::Create, String::new()),
        Some(current) if is_unchanged(current, proposed) => {
            (ReportAction::NoAction, OBJECT_IS_UNCHANGED.into())
        }
        Some(current) => {
            let message = diff(&current.manifest.masked(), &proposed.manifest.masked());
            (ReportAction::Update, message)
        }
    };
    ObjectReport {
        manifest: proposed.last_applied.clone(),
        action,
        message,
    }
}

fn is_unchanged(current: &LiveObject, proposed: &LiveObject) -> bool {
    let has_same_source = match (claim_on(current), claim_on(proposed)) {
        (Some(old), Some(new)) => old.same_owner(new) && old.same_reference(new),
        _ => false,
    };
    has_same_source && current.last_applied.digest() == proposed.last_applied.digest()
}

fn diff(deployed: &Value, proposed: &Value) -> String {
    let deployed = fleet_twin_yaml::write(deployed);
    let proposed = fleet_twin_yaml::write(proposed);
    similar::TextDiff::from_lines(&deployed, &proposed)
        .unified_diff()
        .header("deployed", "proposed")
        .to_string()
}
