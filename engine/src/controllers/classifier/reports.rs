//! ManagementClusterClassifierReports: one for each classifier and cluster that it names.

use std::collections::BTreeSet;
use std::sync::Arc;

use fleet_twin_model::api::{Manifest, ObjectKey, kinds, without_empty};
use fleet_twin_model::event::ClusterId;
use fleet_twin_yaml::Origin;
use serde_json::json;

use crate::controllers::State;
use crate::controllers::names::hashed;
use crate::management::Writer;

impl State<'_> {
    pub(super) fn write_management_reports(&mut self, cluster: ClusterId) {
        let (instances, key) = (
            &self.controllers.classifiers.management,
            &self.runtime.clusters[cluster].key,
        );
        let naming = instances
            .naming(key)
            .filter(|_| self.management.contains(key));
        let reports: Vec<_> = naming
            .map(|(classifier, _)| self.management_report(cluster, &classifier))
            .collect();
        let wanted: BTreeSet<_> = reports.iter().map(|report| report.key().clone()).collect();
        let before = self
            .controllers
            .classifiers
            .management
            .reports
            .remove(&cluster)
            .unwrap_or_default();
        before.difference(&wanted).for_each(|key| {
            self.management
                .delete(self.runtime, key, Writer::Controller)
        });
        for report in reports {
            if let Err(problem) = self
                .management
                .apply(self.runtime, &report, Writer::Controller)
            {
                self.runtime.note(problem.to_string());
            }
        }
        if !wanted.is_empty() {
            self.controllers
                .classifiers
                .management
                .reports
                .insert(cluster, wanted);
        }
    }

    fn management_report(&self, cluster: ClusterId, classifier: &Arc<ObjectKey>) -> Arc<Manifest> {
        let (key, cluster_type) = (
            &self.runtime.clusters[cluster].key,
            self.runtime.clusters[cluster].cluster_type(),
        );
        let name = hashed(&format!(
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
            "status": self.label_status(cluster, classifier),
        });
        Manifest::generated(without_empty(body), Origin::generated("Sveltos"))
    }
}
