//! The classifier controller: matching classifiers of both kinds label the cluster, and the first to ask owns a key.
//!
//! Mirrors classifier's `controllers/classifier_controller.go`.

mod label_owners;
mod management;
mod reports;
mod search;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::api::{Labels, ObjectKey, ReportContent, Resource, Rule};
use fleet_twin_model::event::ClusterId;
use serde_json::{Map, Value, json};

use self::label_owners::{LabelEdit, LabelOwners};
use self::management::ManagementClassifiers;
use super::Manager;
use super::agent::Agents;
use super::names::label_error;
use crate::flapping::{FlapDetector, Link};
use crate::management::ManagementCluster;
use crate::runtime::Runtime;
use crate::scripts::ScriptRunner;

/// Classifiers and ManagementClusterClassifiers, and the labels that they own.
///
/// Invariant: each label key of a cluster has at most one owner, and only that owner edits it.
#[derive(Default)]
pub(super) struct Classifiers {
    owners: BTreeMap<ClusterId, LabelOwners>,
    management_classifiers: ManagementClassifiers,
    /// The ManagementClusterClassifierReports that have been written for each cluster.
    reports: BTreeMap<ClusterId, BTreeSet<Arc<ObjectKey>>>,
}

/// The classifiers that match a cluster, each with its labels.
type MatchingClassifiers = BTreeMap<Arc<ObjectKey>, Labels>;

impl Classifiers {
    /// Whether a ManagementClusterClassifier reads this object of the management cluster.
    pub fn reads_stored_object(&self, key: &ObjectKey) -> bool {
        self.management_classifiers.reads(key)
    }

    pub fn on_watch_event(
        &mut self,
        manager: &mut Manager<'_>,
        key: &Arc<ObjectKey>,
        resource: Option<&Resource>,
    ) {
        self.management_classifiers
            .on_watch_event(manager, key, resource);
    }

    pub fn evaluate_management_classifiers(
        &mut self,
        manager: &mut Manager<'_>,
        management: &mut ManagementCluster,
        scripts: &mut ScriptRunner,
    ) {
        self.management_classifiers
            .evaluate_due(manager, management, scripts);
    }

    /// Brings the cluster's labels in line with the classifiers that match it.
    pub fn reconcile(
        &mut self,
        manager: &mut Manager<'_>,
        management: &mut ManagementCluster,
        flapping: &mut FlapDetector,
        agents: &Agents,
        cluster: ClusterId,
    ) {
        let mut owners = self.owners.remove(&cluster).unwrap_or_default();
        if let Some(stored) = management.get(&manager.runtime.clusters[cluster].key) {
            let present = &stored.object.manifest.body()["metadata"]["labels"];
            let matching = self.matching(manager.runtime, agents, cluster);
            let mut edits = owners.release(manager.runtime, &matching);
            edits.retain(|edit| !present[&*edit.key].is_null());
            // Another classifier takes a key over only when it hears of the removal, so for a moment it is not set.
            if edits.is_empty() {
                edits = owners.claim(&matching, present);
                self.management_classifiers
                    .postpone_edits(manager, cluster, &owners, &mut edits);
            }
            if !owners.is_empty() {
                self.owners.insert(cluster, owners);
            }
            if !edits.is_empty() {
                self.edit_labels(manager, management, flapping, cluster, edits);
            }
        }
        self.write_management_reports(manager.runtime, management, cluster);
    }

    /// The part of a report's status that says which of its keys the classifier owns.
    pub fn report_status(&self, cluster: ClusterId, classifier: &Arc<ObjectKey>) -> Value {
        match self.owners.get(&cluster) {
            Some(owners) => owners.status(classifier),
            None => LabelOwners::default().status(classifier),
        }
    }

    /// A classifier whose labels an API server would reject counts as no match.
    fn matching(
        &self,
        runtime: &mut Runtime,
        agents: &Agents,
        cluster: ClusterId,
    ) -> MatchingClassifiers {
        let mut matching = MatchingClassifiers::new();
        for deployed in agents.deployed_on(cluster) {
            if let Some(evaluation) = deployed.collected()
                && evaluation.findings == ReportContent::Match(true)
                && let Some(source) = agents.source(deployed.key())
                && let Rule::Classifier { labels, .. } = &source.rule
            {
                matching.insert(deployed.key().clone(), labels.clone());
            }
        }
        for (classifier, labels) in self
            .management_classifiers
            .matching(&runtime.clusters[cluster].key)
        {
            matching.insert(classifier.clone(), labels.clone());
        }
        matching.retain(|classifier, labels| {
            let error = labels
                .iter()
                .find_map(|(key, value)| label_error(key, value));
            if let Some(error) = &error {
                runtime.note(format!("{classifier} cannot label a cluster: {error}"));
            }
            error.is_none()
        });
        matching
    }

    fn edit_labels(
        &self,
        manager: &mut Manager<'_>,
        management: &mut ManagementCluster,
        flapping: &mut FlapDetector,
        cluster: ClusterId,
        edits: Vec<LabelEdit>,
    ) {
        let cluster_key = manager.runtime.clusters[cluster].key.clone();
        let link = if self.reads_stored_object(&cluster_key) {
            Link::Local
        } else {
            Link::Decision
        };
        let mut labels = Map::new();
        for LabelEdit {
            classifier,
            key,
            value,
        } in edits
        {
            let action = match &value {
                Some(value) => format!("sets the label {key}={value}"),
                None => format!("removes the label {key}"),
            };
            flapping.add_link(
                manager.runtime,
                cluster,
                link(format!("{classifier} {action}").into()),
            );
            manager.runtime.record_action(cluster, &classifier, action);
            labels.insert(key.to_string(), json!(value));
        }
        let patch = json!({"metadata": {"labels": labels}});
        management.edit(manager.runtime, &cluster_key, |object| {
            json_patch::merge(object, &patch)
        });
        manager.enqueue_cluster(cluster);
    }
}
