//! A summary's ClusterReport under DryRun, and its ResourceSummary under drift detection.

use std::collections::BTreeMap;

use fleet_twin_model::api::{Feature, kinds, without_empty};
use serde_json::{Value, json};

use super::{config_api_version, resource_reference, summary_labels};
use crate::addon::drift::{ResourceSummary, TrackedObject};
use crate::addon::summary::{ObjectReport, Records, ReleaseReport, Summary};
use crate::runtime::ClusterEntry;

pub(in crate::addon) fn cluster_report(summary: &Summary, cluster: &ClusterEntry) -> Value {
    let no_records = Records::default();
    let records = summary.status.records().unwrap_or(&no_records);
    let object_reports = |feature: Feature| -> Value {
        records.object_reports[feature as usize]
            .iter()
            .map(object_report)
            .collect()
    };
    json!({
        "apiVersion": config_api_version(),
        "kind": "ClusterReport",
        "metadata": {
            "name": summary.derived_name(cluster, "--"),
            "namespace": cluster.key.namespace,
            "labels": summary_labels(&summary.spec.key, cluster),
        },
        "spec": {"clusterNamespace": cluster.key.namespace, "clusterName": cluster.key.name},
        "status": without_empty(json!({
            "releaseReports": records.release_reports.iter().map(release_report).collect::<Value>(),
            "resourceReports": object_reports(Feature::Resources),
            "kustomizeResourceReports": object_reports(Feature::Kustomize),
        })),
    })
}

fn release_report(report: &ReleaseReport) -> Value {
    json!({
        "chartName": report.release.name(),
        "releaseNamespace": report.release.namespace(),
        "chartVersion": report.version,
        "action": report.action,
        "message": report.message,
    })
}

fn object_report(report: &ObjectReport) -> Value {
    json!({
        "resource": resource_reference(&report.manifest),
        "action": report.action,
        "message": report.message,
    })
}

/// The ResourceSummary in the managed cluster. It leaves out Local objects.
pub(in crate::addon) fn resource_summary(
    summary: &Summary,
    cluster: &ClusterEntry,
    tracked: Option<&ResourceSummary>,
) -> Value {
    let objects_of = |feature: Feature| {
        let objects = tracked
            .into_iter()
            .flat_map(move |lists| &lists[feature as usize]);
        objects.filter(|object| object.cluster == summary.cluster)
    };
    let mut by_release: BTreeMap<_, Vec<Value>> = BTreeMap::new();
    for object in objects_of(Feature::Helm) {
        if let Some(release) = &object.release {
            by_release
                .entry(release)
                .or_default()
                .push(tracked_resource(object));
        }
    }
    let charts = summary.status.releases.iter().filter_map(|entry| {
        Some(json!({
            "chartName": entry.last_deployed.as_ref()?.chart,
            "releaseName": entry.release.name(),
            "releaseNamespace": entry.release.namespace(),
            "group": by_release.get(&entry.release)?,
        }))
    });
    json!({
        "apiVersion": format!("{}/v1beta1", kinds::LIB_GROUP),
        "kind": "ResourceSummary",
        "metadata": {
            "name": format!("{}--{}", cluster.key.namespace, summary.name(cluster)),
            "namespace": "projectsveltos",
        },
        "spec": {
            "resources": objects_of(Feature::Resources).map(tracked_resource).collect::<Value>(),
            "kustomizeResources": objects_of(Feature::Kustomize).map(tracked_resource).collect::<Value>(),
            "chartResources": charts.collect::<Value>(),
        },
    })
}

fn tracked_resource(object: &TrackedObject) -> Value {
    let mut resource = resource_reference(&object.manifest);
    resource["ignoreForConfigurationDrift"] = object.is_ignored().into();
    resource
}
