//! Adds unknowns for what a trial cannot show, even though the engine met nothing unknown in it.

use fleet_twin_model::event::{Unknown, UnknownKind, UnknownScope};
use fleet_twin_timeline::view::ClusterView;

use super::selects;
use crate::findings::{Action, Findings, Target, UnknownImpact};
use crate::objects::is_for_sveltos;
use crate::simulate::trial::Trial;

impl Trial<'_> {
    pub fn add_simulation_limits(&self, findings: &mut Findings) {
        for cluster in self.old.fleet.managed() {
            self.add_unknown_pods_of_uninstalls(cluster, findings);
            self.add_lost_labels(cluster, findings);
            self.add_nested_sveltos_objects(cluster, findings);
        }
    }

    /// A chart without a model is reported when it is installed. Its pods are unknown again when it is
    /// uninstalled.
    fn add_unknown_pods_of_uninstalls(&self, cluster: &ClusterView, findings: &mut Findings) {
        for (change, _) in self.changes_on(cluster.handle.id) {
            if change.action == Action::Uninstall
                && let Target::Release(key) = &change.target
                && let Some(revision) = cluster
                    .releases
                    .get(key)
                    .and_then(|release| release.installed())
                && let Some(unknown) = pods_unknown(cluster, &revision.chart)
            {
                findings.observations.has_unknown_pods = true;
                findings.add_unknown(
                    unknown.clone(),
                    UnknownImpact::Informational,
                    Some(&cluster.handle.name),
                );
            }
        }
    }

    /// A simulated cluster has none of the real one's workloads, so a Classifier may take a label from it
    /// that the real one keeps. With the label it may lose the very profiles that the change is about.
    fn add_lost_labels(&self, cluster: &ClusterView, findings: &mut Findings) {
        let Some(exported) = self.exported.cluster(cluster.handle.id) else {
            return;
        };
        if exported.labels == cluster.labels {
            return;
        }
        let cluster_name = &cluster.handle.name;
        for (name, profile) in &self.old.profiles {
            let is_reached =
                self.causes.edits_reach(name) || self.causes.edits_cluster(cluster_name);
            let matches_input = profile.choice.matches_path(cluster_name, &exported.labels);
            if is_reached && matches_input && !selects(profile, cluster) {
                let cause = format!(
                    "{name} matches by a label that a controller changes as soon as the old state is played"
                );
                let help = "leave the Classifier that sets it out of the input";
                let unknown = Unknown::new(UnknownKind::ClusterState, cause, help);
                findings.add_blocking_unknown(unknown, cluster_name);
            }
        }
    }

    /// A management cluster is often registered with itself, and then deploys its own profiles.
    fn add_nested_sveltos_objects(&self, cluster: &ClusterView, findings: &mut Findings) {
        for (change, _) in self.changes_on(cluster.handle.id) {
            if let Target::Object(key) = &change.target
                && is_for_sveltos(key)
            {
                let cause = format!(
                    "{key} changes inside a managed cluster, and what a Sveltos there makes of it is not played"
                );
                let help = "if that is the management cluster itself, plan that object as a manifest, or deploy it as Local";
                let unknown = Unknown::new(UnknownKind::Unsupported, cause, help);
                findings.add_blocking_unknown(unknown, &cluster.handle.name);
            }
        }
    }
}

/// The cluster's first unknown about pods that names the chart.
fn pods_unknown<'a>(cluster: &'a ClusterView, chart: &str) -> Option<&'a Unknown> {
    cluster
        .unknowns
        .iter()
        .filter(|(scope, _)| matches!(scope, UnknownScope::Pods { .. }))
        .map(|(_, unknown)| unknown)
        .find(|unknown| unknown.cause.split(' ').any(|word| word == chart))
}
