//! The classifier controller: matching Classifiers label the cluster, and the first to ask owns a key.
//!
//! Mirrors classifier's `controllers/classifier_controller.go` and its key manager.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::feedback::Link;
use crate::Name;
use crate::api::{Findings, Labels, ObjectKey, Rule};
use crate::event::ClusterId;
use crate::state::State;
use crate::store::Writer;

/// For each cluster and label key, the Classifiers that want it. The first owns it.
#[derive(Default)]
pub(super) struct LabelOwners(BTreeMap<ClusterId, Queues>);

type Queues = BTreeMap<Name, Vec<Arc<ObjectKey>>>;

/// What one Classifier does to one key: sets it, or removes it.
type Edit = (Arc<ObjectKey>, Name, Option<Name>);

impl State {
    pub(super) fn classify(&mut self, cluster: ClusterId) {
        let mut queues = self.controllers.label_owners.0.remove(&cluster).unwrap_or_default();
        let Some(object) =
            self.store.get(&self.clusters[cluster].key).map(|stored| stored.object.manifest.clone())
        else {
            return;
        };
        let (matching, present) = (self.matching_classifiers(cluster), &object.body()["metadata"]["labels"]);
        let mut edits = self.release_labels(&mut queues, &matching);
        edits.retain(|(_, key, _)| !present[&**key].is_null());
        // Another Classifier takes a key over only when it hears of the removal, so for a moment it is not set.
        if edits.is_empty() {
            for (classifier, (key, value)) in
                matching.iter().flat_map(|(by, labels)| labels.iter().map(move |label| (by, label)))
            {
                let queue = queues.entry(key.clone()).or_default();
                if !queue.contains(classifier) {
                    queue.push(classifier.clone());
                }
                if queue[0] == *classifier && present[&**key] != **value {
                    edits.push((classifier.clone(), key.clone(), Some(value.clone())));
                }
            }
        }
        if !queues.is_empty() {
            self.controllers.label_owners.0.insert(cluster, queues);
        }
        if edits.is_empty() {
            return;
        }
        let mut labels = Map::new();
        for (classifier, key, value) in edits {
            let action = value
                .as_ref()
                .map_or(format!("removes the label {key}"), |value| format!("sets the label {key}={value}"));
            self.add_link(cluster, Link::Decision(format!("{classifier} {action}").into()));
            self.tell(cluster, &classifier, action);
            labels.insert(key.to_string(), json!(value));
        }
        let labelled = object.merge_patched(&json!({"metadata": {"labels": labels}}), object.origin());
        if let Err(problem) = labelled.and_then(|labelled| self.replace(labelled, Writer::Controller)) {
            self.note(problem.to_string());
        }
        self.attend(cluster);
    }

    fn matching_classifiers(&self, cluster: ClusterId) -> BTreeMap<Arc<ObjectKey>, Labels> {
        let watches = self.controllers.agents.watches(cluster);
        let matching = watches
            .filter(|watch| watch.collected.as_ref().is_some_and(|it| it.findings == Findings::Match(true)));
        let labels = matching.filter_map(|watch| {
            match &self.controllers.agents.sources.get(watch.source.key())?.rule {
                Rule::Classifier { labels, .. } => Some((watch.source.key().clone(), labels.clone())),
                _ => None,
            }
        });
        labels.collect()
    }

    /// Drops the claims that have ended, and returns the removals that follow.
    fn release_labels(
        &mut self,
        queues: &mut Queues,
        matching: &BTreeMap<Arc<ObjectKey>, Labels>,
    ) -> Vec<Edit> {
        let mut removals = Vec::new();
        for (key, queue) in queues.iter_mut() {
            let owner = queue[0].clone();
            match matching.get(&owner) {
                None => removals.push((owner, key.clone(), None)),
                Some(labels) if !labels.contains_key(key) => {
                    self.note(format!(
                        "{owner} no longer lists the label {key}; Sveltos leaves it on the clusters"
                    ));
                }
                Some(_) => {}
            }
            queue
                .retain(|classifier| matching.get(classifier).is_some_and(|labels| labels.contains_key(key)));
        }
        queues.retain(|_, queue| !queue.is_empty());
        removals
    }

    /// The part of a ClassifierReport's status that says which of its keys the Classifier owns.
    pub(super) fn label_status(&self, cluster: ClusterId, classifier: &Arc<ObjectKey>) -> Value {
        let queues = self.controllers.label_owners.0.get(&cluster).into_iter().flatten();
        let (managed, unmanaged): (Vec<_>, Vec<_>) = queues
            .filter(|(_, queue)| queue.contains(classifier))
            .partition(|(_, queue)| queue[0] == *classifier);
        let conflict = |(key, queue): (&Name, &Vec<Arc<ObjectKey>>)| json!({"key": key, "failureMessage": format!("classifier {} currently manage this", queue[0].name)});
        json!({
            "deploymentStatus": "Provisioned",
            "managedLabels": managed.into_iter().map(|(key, _)| key).collect::<Vec<_>>(),
            "unmanagedLabels": unmanaged.into_iter().map(conflict).collect::<Value>(),
        })
    }
}
