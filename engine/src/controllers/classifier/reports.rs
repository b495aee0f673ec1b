//! ManagementClusterClassifierReports: one for each classifier and cluster that it matches.

use std::collections::BTreeSet;
use std::sync::Arc;

use fleet_twin_model::api::{Manifest, ObjectKey, kinds, without_empty};
use fleet_twin_model::event::ClusterId;
use fleet_twin_yaml::Origin;
use serde_json::json;

use super::Classifiers;
use crate::controllers::names::sha256_hex;
use crate::management::{ManagementCluster, Writer};
use crate::runtime::{ClusterEntry, Runtime};

impl Classifiers {
    pub(super) fn write_management_reports(
        &mut self,
        runtime: &mut Runtime,
        management: &mut ManagementCluster,
        cluster: ClusterId,
    ) {
        let entry = &runtime.clusters[cluster];
        let mut reports = Vec::new();
        if management.contains(&entry.key) {
            for (classifier, _) in self.management_classifiers.matching(&entry.key) {
                reports.push(self.management_report(entry, classifier));
            }
        }
        let wanted: BTreeSet<_> = reports.iter().map(|report| report.key().clone()).collect();
        let previous = self.reports.remove(&cluster).unwrap_or_default();
        for key in previous.difference(&wanted) {
            management.delete(runtime, key, Writer::Controller);
        }
        for report in reports {
            if let Err(problem) = management.apply(runtime, &report, Writer::Controller) {
                runtime.note(problem.to_string());
            }
        }
        if !wanted.is_empty() {
            self.reports.insert(cluster, wanted);
        }
    }

    fn management_report(
        &self,
        cluster: &ClusterEntry,
        classifier: &Arc<ObjectKey>,
    ) -> Arc<Manifest> {
        let key = &cluster.key;
        let cluster_type = cluster.cluster_type();
        let name = sha256_hex(&format!(
            "{}:{}:{}",
            cluster_type.infix(),
            classifier.name,
            key.name
        ));
        let labels = json!({
            "projectsveltos.io/managementclusterclassifier-name": classifier.name,
            "classifier.projectsveltos.io/cluster-name": key.name,
            "classifier.projectsveltos.io/cluster-type": cluster_type.infix(),
        });
        let body = json!({
            "apiVersion": format!("{}/v1beta1", kinds::LIB_GROUP),
            "kind": "ManagementClusterClassifierReport",
            "metadata": {"name": name[..32], "namespace": key.namespace, "labels": labels},
            "spec": {
                "classifierName": classifier.name,
                "clusterNamespace": key.namespace,
                "clusterName": key.name,
                "clusterType": cluster_type,
            },
            "status": self.report_status(cluster.id(), classifier),
        });
        Manifest::generated(without_empty(body), Origin::generated("Sveltos"))
    }
}
