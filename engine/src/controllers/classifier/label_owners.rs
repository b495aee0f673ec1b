//! Decides which classifier owns each label key of one cluster.
//!
//! Mirrors classifier's key manager.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_twin_model::Name;
use fleet_twin_model::api::ObjectKey;
use serde_json::{Value, json};

use super::MatchingClassifiers;
use crate::runtime::Runtime;

/// For each label key, the classifiers that want it, in the order in which they asked.
///
/// Invariant: no queue is empty or holds a classifier twice. The first in a queue owns the key.
#[derive(Default)]
pub(super) struct LabelOwners {
    queues: BTreeMap<Name, Vec<Arc<ObjectKey>>>,
}

pub(super) struct LabelEdit {
    pub classifier: Arc<ObjectKey>,
    pub key: Name,
    /// The new value, or none to remove the label.
    pub value: Option<Name>,
}

fn owner(queue: &[Arc<ObjectKey>]) -> &Arc<ObjectKey> {
    queue
        .first()
        .expect("a key that no classifier wants has no queue")
}

impl LabelOwners {
    pub fn is_empty(&self) -> bool {
        self.queues.is_empty()
    }

    /// Whether the classifier wants a key that another owns.
    pub fn is_waiting(&self, classifier: &Arc<ObjectKey>) -> bool {
        self.queues
            .values()
            .any(|queue| owner(queue) != classifier && queue.contains(classifier))
    }

    /// Drops the claims that have ended, and returns the removals that follow.
    pub fn release(
        &mut self,
        runtime: &mut Runtime,
        matching: &MatchingClassifiers,
    ) -> Vec<LabelEdit> {
        let mut removals = Vec::new();
        for (key, queue) in &mut self.queues {
            let owner = owner(queue);
            match matching.get(owner) {
                None => removals.push(LabelEdit {
                    classifier: owner.clone(),
                    key: key.clone(),
                    value: None,
                }),
                Some(labels) if !labels.contains_key(key) => runtime.note(format!(
                    "{owner} no longer lists the label {key}; Sveltos leaves it on the clusters"
                )),
                Some(_) => {}
            }
            queue.retain(|classifier| {
                matching
                    .get(classifier)
                    .is_some_and(|labels| labels.contains_key(key))
            });
        }
        self.queues.retain(|_, queue| !queue.is_empty());
        removals
    }

    /// Queues each classifier for its keys, and returns the owners' edits of the `present` labels.
    pub fn claim(&mut self, matching: &MatchingClassifiers, present: &Value) -> Vec<LabelEdit> {
        let mut edits = Vec::new();
        for (classifier, labels) in matching {
            for (key, value) in labels {
                let queue = self.queues.entry(key.clone()).or_default();
                if !queue.contains(classifier) {
                    queue.push(classifier.clone());
                }
                if owner(queue) == classifier && present[&**key] != **value {
                    edits.push(LabelEdit {
                        classifier: classifier.clone(),
                        key: key.clone(),
                        value: Some(value.clone()),
                    });
                }
            }
        }
        debug_assert!(
            self.queues
                .values()
                .flatten()
                .all(|classifier| matching.contains_key(classifier)),
            "ended claims are released before new ones are made"
        );
        edits
    }

    pub fn status(&self, classifier: &Arc<ObjectKey>) -> Value {
        let runs_in_cluster = |classifier: &ObjectKey| classifier.kind == "Classifier";
        let mut managed = Vec::new();
        let mut unmanaged = Vec::new();
        for (key, queue) in &self.queues {
            let owner = owner(queue);
            if owner == classifier {
                managed.push(key);
            } else if queue.contains(classifier) {
                let prefix = if runs_in_cluster(owner) { "" } else { "mgmt:" };
                let ending = if runs_in_cluster(classifier) {
                    "manage this"
                } else {
                    "manages this label"
                };
                let message = format!("classifier {prefix}{} currently {ending}", owner.name);
                unmanaged.push(json!({"key": key, "failureMessage": message}));
            }
        }
        json!({
            "deploymentStatus": runs_in_cluster(classifier).then_some("Provisioned"),
            "managedLabels": managed,
            "unmanagedLabels": unmanaged,
        })
    }
}
