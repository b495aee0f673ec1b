//! What a run will touch in an existing cluster, for the user to agree to, and what is odd about that cluster.

use std::sync::Arc;

use fleet_twin_charts::ChartSource;
use fleet_twin_model::api::ReleaseKey;
use fleet_twin_model::job::{JobError, ReleaseRequest};
use fleet_twin_model::{Cni, Diagnostic, Distro};
use fleet_twin_run::RunError;
use fleet_twin_run::forecast::ClusterForecast;

use super::connection::ClusterConnection;
use super::{lock, probe, rke2, stand_in};
use crate::cluster::Error;
use crate::helm_records::Record;

/// Writes are listed up to this many objects. Deletions are always listed.
const MAX_LISTED_OBJECTS: usize = 20;

impl ClusterConnection {
    /// This only reads. It fails if a stand-in would replace a real release.
    pub async fn preview(
        &self,
        forecast: &ClusterForecast,
        version: &str,
    ) -> Result<Vec<String>, RunError> {
        let mut details = self.release_lines(forecast).await?;
        details.extend(object_lines(forecast));
        if self.shared.options.probe {
            details.push(format!(
                "Namespace {}: two pods, until the run ends",
                probe::NAMESPACE
            ));
        }
        details.extend(self.topology_warnings(version));
        let mut lines = vec![format!(
            "{} is {} (context {}, {version})",
            self.name,
            self.cluster.server(),
            self.cluster.context()
        )];
        lines.extend(details.iter().map(|line| format!("  {line}")));
        Ok(lines)
    }

    async fn release_lines(&self, forecast: &ClusterForecast) -> Result<Vec<String>, RunError> {
        let unusable = |error| self.unusable(&error);
        let bundled = rke2::bundled_releases(&self.cluster)
            .await
            .map_err(unusable)?;
        let mut lines = Vec::new();
        for (release, requests) in &forecast.releases {
            let history = self.history(release).await.map_err(unusable)?;
            let uses_stand_in = requests.iter().any(|request| self.uses_stand_in(request));
            if uses_stand_in
                && let Err(JobError::Unknown(refusal)) = stand_in::check_replaceable(&history)
            {
                let cause = format!("in cluster {}, {}", self.name, refusal.cause);
                return Err(RunError::Input(Diagnostic::new(cause).help(&*refusal.help)));
            }
            let newest = history.last();
            let is_uninstalled = forecast.uninstalled.contains(release);
            let actions = release_actions(requests, uses_stand_in, is_uninstalled);
            lines.push(release_line(release, newest, &actions));
            if newest.is_some_and(|newest| newest.status.pending().is_some()) {
                lines.push(format!(
                    "warning: an operation on {release} has not ended; its record will be dropped, as Sveltos does"
                ));
            }
            if bundled.contains(release) {
                lines.push(format!(
                    "warning: RKE2 manages {release} too, and may undo this; `disable` it in config.yaml"
                ));
            }
        }
        Ok(lines)
    }

    fn uses_stand_in(&self, request: &ReleaseRequest) -> bool {
        self.shared.options.stand_in
            && matches!(
                lock(&self.shared.local_charts).chart(request, true),
                Ok(ChartSource::Repository)
            )
    }

    /// A line for each way in which the cluster is not as the scenario describes it.
    fn topology_warnings(&self, version: &str) -> Vec<String> {
        let nodes = self.with_observer(|observer| observer.node_count());
        let ready_nodes = self.with_observer(|observer| observer.ready_node_count());
        let mut warnings = Vec::new();
        if nodes != usize::from(self.topology.nodes) {
            warnings.push(format!(
                "warning: the scenario has `nodes: {}`, and the cluster has {nodes}",
                self.topology.nodes
            ));
        }
        if self.topology.distro == Distro::Rke2 && !rke2::is_version(version) {
            warnings.push("warning: the scenario has `distro: rke2`, and this is not RKE2".into());
        }
        if self.topology.cni == Cni::None && ready_nodes > 0 {
            warnings
                .push("warning: the scenario has `cni: none`, and nodes are Ready already".into());
        }
        warnings
    }

    /// The error for a call that fails while the run is being set up.
    pub fn unusable(&self, error: &Error) -> RunError {
        let cause = format!(
            "cluster {} ({}) cannot be used: {error}",
            self.name,
            self.cluster.server()
        );
        let help = match rke2::kubeconfig_hint(&self.cluster) {
            Some(hint) if error.is_transient() => hint,
            _ => "check that kubectl works with this kubeconfig, and may list everything",
        };
        RunError::Cluster(Diagnostic::new(cause).help(help))
    }
}

fn release_actions(
    requests: &[Arc<ReleaseRequest>],
    uses_stand_in: bool,
    is_uninstalled: bool,
) -> String {
    let mut actions = Vec::new();
    if let Some(first) = requests.first() {
        let mut versions: Vec<&str> = requests.iter().map(|request| &*request.version).collect();
        versions.dedup();
        let stand_in = if uses_stand_in { "a stand-in for " } else { "" };
        actions.push(format!(
            "deploy {stand_in}{} {}",
            first.chart,
            versions.join(", ")
        ));
    }
    if is_uninstalled {
        actions.push("UNINSTALL".into());
    }
    if actions.is_empty() {
        return "may be adopted or uninstalled".into();
    }
    actions.join("; ")
}

fn release_line(release: &ReleaseKey, newest: Option<&Record>, actions: &str) -> String {
    let state = match newest {
        Some(newest) => format!("now {} {}", newest.chart, newest.version),
        None => "not there now".into(),
    };
    format!("release {release} ({state}): {actions}")
}

fn object_lines(forecast: &ClusterForecast) -> Vec<String> {
    let mut lines = Vec::new();
    for key in &forecast.deleted {
        if forecast.objects.contains_key(key) {
            lines.push(format!("{key}: write, DELETE"));
        } else {
            lines.push(format!("{key}: DELETE"));
        }
    }
    for key in forecast.objects.keys() {
        if !forecast.deleted.contains(key) {
            lines.push(format!("{key}: write"));
        }
    }
    let limit = MAX_LISTED_OBJECTS.max(forecast.deleted.len());
    if lines.len() > limit {
        let unlisted = lines.len() - limit;
        lines.truncate(limit);
        lines.push(format!("and {unlisted} more objects: write"));
    }
    lines
}
