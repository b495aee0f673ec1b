//! Collects the agents' results, and builds the objects by which the timeline and exports show them.

use std::sync::Arc;

use fleet_twin_model::api::{
    Hidden, LiveObject, Manifest, ObjectKey, Source, SourceKind, items, kinds, without_empty,
};
use fleet_twin_model::event::{Change, ClusterId};
use fleet_twin_yaml::Origin;
use serde_json::{Value, json};

use super::{Agents, DeployedSource, Evaluation};
use crate::controllers::Manager;
use crate::management::ManagementCluster;
use crate::runtime::{ClusterEntry, Runtime};

/// Says that the management cluster has a new report of a source.
pub(in crate::controllers) struct CollectedReport {
    pub source: Arc<ObjectKey>,
    pub cloud_events: Vec<Value>,
}

impl Agents {
    /// A cluster that is not ready is skipped, and a paused one too, except for its health.
    pub fn collect_reports(
        &mut self,
        runtime: &Runtime,
        cluster: ClusterId,
    ) -> Vec<CollectedReport> {
        let entry = &runtime.clusters[cluster];
        if !entry.is_ready() {
            return Vec::new();
        }
        let agent = self
            .by_cluster
            .get_mut(&cluster)
            .expect("only an agent sets this timer");
        let mut reports = Vec::new();
        for (key, deployed) in &mut agent.sources {
            let is_skipped = entry.is_paused() && deployed.source.kind() != SourceKind::Health;
            if is_skipped || !deployed.awaits_collection() {
                continue;
            }
            if let Some(evaluation) = deployed.pending.take() {
                deployed.collected = Some(evaluation);
            }
            reports.push(CollectedReport {
                source: key.clone(),
                cloud_events: std::mem::take(&mut deployed.cloud_events),
            });
        }
        reports
    }

    /// Puts each report that has changed on the timeline. One in the input stays as it was written.
    /// `status_of` gives the part of a report's status that the source's controller writes.
    pub fn publish_reports(
        &mut self,
        runtime: &mut Runtime,
        management: &ManagementCluster,
        cluster: ClusterId,
        status_of: impl Fn(&Source) -> Value,
    ) {
        let Some(agent) = self.by_cluster.get_mut(&cluster) else {
            return;
        };
        for deployed in agent.sources.values_mut() {
            let source = &deployed.source;
            let report = match &deployed.collected {
                Some(evaluation) if deployed.imported.is_none() => build_report(
                    &runtime.clusters[cluster],
                    source,
                    evaluation,
                    status_of(source),
                ),
                _ => None,
            };
            let report = report.filter(|report| !management.contains(report.key()));
            deployed.publish(runtime, management, report);
        }
    }

    pub fn published_reports(&self) -> impl Iterator<Item = &LiveObject> {
        let sources = self
            .by_cluster
            .values()
            .flat_map(|agent| agent.sources.values());
        sources.filter_map(|deployed| deployed.published.as_ref())
    }
}

impl DeployedSource {
    /// Shows the copy of the source inside the cluster.
    pub(super) fn install(&mut self, runtime: &mut Runtime, cluster: ClusterId) {
        self.is_installed = true;
        let manifest = &self.source.manifest;
        let patch =
            json!({"metadata": {"annotations": {"projectsveltos.io/deployed-by-sveltos": "true"}}});
        let copy = manifest.merge_patched(&patch, manifest.origin()).ok();
        emit_object(runtime, cluster, self.key(), copy.map(LiveObject::existing));
    }

    /// Takes the copy of the source, its stall and its report off the timeline.
    pub(super) fn withdraw(
        mut self,
        manager: &mut Manager<'_>,
        management: &ManagementCluster,
        cluster: ClusterId,
    ) {
        manager.set_stall(cluster, self.key(), None);
        if self.is_installed || self.collected.is_some() {
            emit_object(manager.runtime, cluster, self.key(), None);
        }
        self.publish(manager.runtime, management, None);
    }

    fn publish(
        &mut self,
        runtime: &mut Runtime,
        management: &ManagementCluster,
        report: Option<Arc<Manifest>>,
    ) {
        let published_digest = self
            .published
            .as_ref()
            .map(|published| published.manifest.digest());
        if report.as_ref().map(|report| report.digest()) == published_digest {
            return;
        }
        let previous = self.published.take();
        if let Some(report) = report {
            self.published = Some(LiveObject::existing(report.clone()));
            emit_object(
                runtime,
                ClusterId::MANAGEMENT,
                report.key(),
                self.published.clone(),
            );
        } else if let Some(previous) = previous
            && !management.contains(previous.manifest.key())
        {
            emit_object(
                runtime,
                ClusterId::MANAGEMENT,
                previous.manifest.key(),
                None,
            );
        }
    }
}

fn emit_object(
    runtime: &mut Runtime,
    cluster: ClusterId,
    key: &Arc<ObjectKey>,
    object: Option<LiveObject>,
) {
    let change = Change::Resource {
        key: key.clone(),
        object,
        by_hand: false,
    };
    runtime.emit(cluster, change);
}

/// Builds an EventReport, a ClassifierReport or a HealthCheckReport.
fn build_report(
    cluster: &ClusterEntry,
    source: &Source,
    evaluation: &Evaluation,
    status: Value,
) -> Option<Arc<Manifest>> {
    let kind = source.kind();
    let source_name = &source.key().name;
    let cluster_type = cluster.cluster_type().infix();
    let prefix = match kind {
        SourceKind::Events => "eventreport",
        SourceKind::Classifier => "classifier",
        SourceKind::Health => "healthcheckreport",
    };
    let mut body = json!({
        "apiVersion": format!("{}/v1beta1", kinds::LIB_GROUP),
        "kind": kind.report_kind(),
        "metadata": {
            "name": format!("{cluster_type}--{source_name}--{}", cluster.key.name),
            "namespace": cluster.key.namespace,
            "labels": {
                format!("projectsveltos.io/{}-name", kind.kind().to_lowercase()): source_name,
                format!("{prefix}.projectsveltos.io/cluster-name"): cluster.key.name,
                format!("{prefix}.projectsveltos.io/cluster-type"): cluster_type,
            },
        },
        "spec": {
            "clusterNamespace": cluster.key.namespace,
            "clusterName": cluster.key.name,
            "clusterType": cluster.cluster_type(),
            kind.name_field(): source_name,
        },
        "status": {"phase": "Processed"},
    });
    let results = json!({"spec": evaluation.findings.to_spec(), "status": without_empty(status)});
    json_patch::merge(&mut body, &results);

    // Secret data cannot be found again inside base64, so the encoded objects are hidden whole.
    let mut encoded = Vec::new();
    if !evaluation.hidden.is_empty() {
        let statuses = items(&body["spec"]["resourceStatuses"]);
        encoded.extend(statuses.map(|entry| entry["resource"].clone()));
        encoded.push(body["spec"]["resources"].clone());
    }
    let hidden = evaluation
        .hidden
        .union(&Hidden::scalars(&encoded.into(), ""));
    Manifest::new(body, Origin::generated("Sveltos"), hidden).ok()
}
