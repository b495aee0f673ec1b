//! A summary's ClusterReport under DryRun, and its ResourceSummary under drift detection.
//! Both are also put on the timeline, so that checks can read them like any other object.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_twin_model::api::{Feature, LiveObject, Manifest, kinds, without_empty};
use fleet_twin_model::event::{Change, ClusterId};
use fleet_twin_yaml::Origin;
use serde_json::{Value, json};

use super::{config_version, resource_json};
use crate::drift::Tracked;
use crate::state::{State, SummaryId};

impl State {
    pub(super) fn export_report(&self, id: SummaryId) -> Value {
        let summary = &self.summaries[id];
        let (cluster, records) = (
            &self.clusters[summary.cluster].key,
            summary.status.records(),
        );
        let releases = records
            .iter()
            .flat_map(|records| &records.release_reports)
            .map(|report| {
                json!({
                    "chartName": report.release.name(),
                    "releaseNamespace": report.release.namespace(),
                    "chartVersion": report.version,
                    "action": report.action,
                    "message": report.message,
                })
            });
        let objects = |feature: Feature| -> Value {
            let reports = records
                .iter()
                .flat_map(|records| &records.object_reports[feature as usize]);
            reports.map(|r| json!({"resource": resource_json(&r.manifest), "action": r.action, "message": r.message})).collect()
        };
        json!({
            "apiVersion": config_version(),
            "kind": "ClusterReport",
            "metadata": {"name": self.generated_name(id, "--"), "namespace": cluster.namespace, "labels": self.summary_labels(id)},
            "spec": {"clusterNamespace": cluster.namespace, "clusterName": cluster.name},
            "status": without_empty(json!({
                "releaseReports": releases.collect::<Value>(),
                "resourceReports": objects(Feature::Resources),
                "kustomizeResourceReports": objects(Feature::Kustomize),
            })),
        })
    }

    pub fn publish_report(&mut self, id: SummaryId) {
        let is_dry_run = self.summaries[id].spec.spec.is_dry_run();
        self.publish(ClusterId::MANAGEMENT, self.export_report(id), is_dry_run);
    }

    pub fn withdraw_report(&mut self, id: SummaryId) {
        let records = self.summaries[id].status.records_mut();
        (records.release_reports, records.object_reports) = Default::default();
        self.publish(ClusterId::MANAGEMENT, self.export_report(id), false);
    }

    pub fn publish_resource_summary(&mut self, id: SummaryId) {
        let (cluster, tracked) = (self.summaries[id].cluster, self.drift.tracked(id));
        let of = |feature: Feature| {
            tracked
                .into_iter()
                .flat_map(move |all| &all[feature as usize])
                .filter(|t| t.cluster == cluster)
        };
        let entry = |tracked: &Tracked| {
            let mut resource = resource_json(&tracked.manifest);
            resource["ignoreForConfigurationDrift"] = tracked.is_ignored().into();
            resource
        };
        let mut by_release: BTreeMap<_, Vec<Value>> = BTreeMap::new();
        of(Feature::Helm).for_each(|tracked| {
            by_release
                .entry(tracked.release.as_ref())
                .or_default()
                .push(entry(tracked))
        });
        let charts = self.summaries[id]
            .status
            .releases
            .iter()
            .filter_map(|listed| {
                Some(json!({
                    "chartName": listed.settled.as_ref()?.chart,
                    "releaseName": listed.release.name(),
                    "releaseNamespace": listed.release.namespace(),
                    "group": by_release.get(&Some(&listed.release))?,
                }))
            });
        let name = format!(
            "{}--{}",
            self.clusters[cluster].key.namespace,
            self.summary_name(id)
        );
        let object = json!({
            "apiVersion": format!("{}/v1beta1", kinds::LIB_GROUP),
            "kind": "ResourceSummary",
            "metadata": {"name": name, "namespace": "projectsveltos"},
            "spec": {
                "resources": of(Feature::Resources).map(entry).collect::<Value>(),
                "kustomizeResources": of(Feature::Kustomize).map(entry).collect::<Value>(),
                "chartResources": charts.collect::<Value>(),
            },
        });
        self.publish(cluster, object, tracked.is_some());
    }

    /// Puts on the timeline that an object which only a controller holds is there, or is gone.
    pub fn publish(&mut self, cluster: ClusterId, body: Value, exists: bool) {
        let manifest = Manifest::generated(body, Origin::generated("Sveltos"));
        let key = Arc::clone(manifest.key());
        self.emit(
            cluster,
            Change::Resource {
                key,
                object: exists.then(|| LiveObject::existing(manifest)),
                by_hand: false,
            },
        );
    }
}
