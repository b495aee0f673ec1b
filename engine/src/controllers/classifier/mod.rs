//! The classifier controller: matching classifiers of both kinds label the cluster, and the first to ask owns a key.
//!
//! Mirrors classifier's `controllers/classifier_controller.go` and its key manager.

mod management;
mod reports;
mod search;

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_twin_model::Name;
use fleet_twin_model::api::{Findings, Labels, ObjectKey, Rule};
use fleet_twin_model::event::ClusterId;
use serde_json::{Map, Value, json};

use super::names::label_refusal;
use crate::controllers::State;
use crate::flapping::Link;

#[derive(Default)]
pub(super) struct Classifiers {
    owners: BTreeMap<ClusterId, Queues>,
    pub management: management::Instances,
}

/// For each label key, the classifiers that want it. The first owns it.
type Queues = BTreeMap<Name, Vec<Arc<ObjectKey>>>;

/// The classifiers that match a cluster, each with its labels.
type Matching = BTreeMap<Arc<ObjectKey>, Labels>;

/// What one classifier does to one key: sets it, or removes it.
type Edit = (Arc<ObjectKey>, Name, Option<Name>);

impl State<'_> {
    pub(super) fn classify(&mut self, cluster: ClusterId) {
        let mut queues = self
            .controllers
            .classifiers
            .owners
            .remove(&cluster)
            .unwrap_or_default();
        let object = self
            .management
            .get(&self.runtime.clusters[cluster].key)
            .map(|stored| stored.object.manifest.clone());
        if let Some(object) = object {
            let (matching, present) = (
                self.matching_classifiers(cluster),
                &object.body()["metadata"]["labels"],
            );
            let mut edits = self.release_labels(&mut queues, &matching);
            edits.retain(|(_, key, _)| !present[&**key].is_null());
            // Another classifier takes a key over only when it hears of the removal, so for a moment it is not set.
            if edits.is_empty() {
                edits = claim_labels(&mut queues, &matching, present);
                self.postpone_management_edits(cluster, &queues, &mut edits);
            }
            if !queues.is_empty() {
                self.controllers.classifiers.owners.insert(cluster, queues);
            }
            self.edit_labels(cluster, edits);
        }
        self.write_management_reports(cluster);
    }

    fn edit_labels(&mut self, cluster: ClusterId, edits: Vec<Edit>) {
        if edits.is_empty() {
            return;
        }
        let (object, mut labels) = (self.runtime.clusters[cluster].key.clone(), Map::new());
        for (classifier, key, value) in edits {
            let action = value
                .as_ref()
                .map_or(format!("removes the label {key}"), |value| {
                    format!("sets the label {key}={value}")
                });
            let link = if self.controllers.classifiers.management.reads(&object) {
                Link::Local
            } else {
                Link::Decision
            };
            self.flapping.add_link(
                self.runtime,
                cluster,
                link(format!("{classifier} {action}").into()),
            );
            self.runtime.record_action(cluster, &classifier, action);
            labels.insert(key.to_string(), json!(value));
        }
        self.management.edit(self.runtime, &object, |object| {
            json_patch::merge(object, &json!({"metadata": {"labels": labels}}))
        });
        self.controllers.attend(self.runtime, cluster);
    }

    /// One whose labels an API server refuses counts as no match.
    fn matching_classifiers(&mut self, cluster: ClusterId) -> Matching {
        let watches = self.controllers.agents.watches(cluster);
        let matching = watches.filter(|watch| {
            watch
                .collected
                .as_ref()
                .is_some_and(|it| it.findings == Findings::Match(true))
        });
        let labels = matching.filter_map(|watch| {
            match &self
                .controllers
                .agents
                .sources
                .get(watch.source.key())?
                .rule
            {
                Rule::Classifier { labels, .. } => {
                    Some((watch.source.key().clone(), labels.clone()))
                }
                _ => None,
            }
        });
        let mut matching: Matching = labels
            .chain(
                self.controllers
                    .classifiers
                    .management
                    .naming(&self.runtime.clusters[cluster].key),
            )
            .collect();
        matching.retain(|classifier, labels| {
            let refusal = labels
                .iter()
                .find_map(|(key, value)| label_refusal(key, value));
            refusal
                .map(|refusal| {
                    self.runtime
                        .note(format!("{classifier} cannot label a cluster: {refusal}"))
                })
                .is_none()
        });
        matching
    }

    /// Drops the claims that have ended, and returns the removals that follow.
    fn release_labels(&mut self, queues: &mut Queues, matching: &Matching) -> Vec<Edit> {
        let mut removals = Vec::new();
        for (key, queue) in queues.iter_mut() {
            let owner = queue[0].clone();
            match matching.get(&owner) {
                None => removals.push((owner, key.clone(), None)),
                Some(labels) if !labels.contains_key(key) => {
                    self.runtime.note(format!(
                        "{owner} no longer lists the label {key}; Sveltos leaves it on the clusters"
                    ));
                }
                Some(_) => {}
            }
            queue.retain(|classifier| {
                matching
                    .get(classifier)
                    .is_some_and(|labels| labels.contains_key(key))
            });
        }
        queues.retain(|_, queue| !queue.is_empty());
        removals
    }

    /// The part of a report's status that says which of its keys the classifier owns.
    pub(super) fn label_status(&self, cluster: ClusterId, classifier: &Arc<ObjectKey>) -> Value {
        let queues = self
            .controllers
            .classifiers
            .owners
            .get(&cluster)
            .into_iter()
            .flatten();
        let (managed, unmanaged): (Vec<_>, Vec<_>) = queues
            .filter(|(_, queue)| queue.contains(classifier))
            .partition(|(_, queue)| queue[0] == *classifier);
        let is_plain = |classifier: &ObjectKey| classifier.kind == "Classifier";
        let conflict = |(key, queue): (&Name, &Vec<Arc<ObjectKey>>)| {
            let prefix = if is_plain(&queue[0]) { "" } else { "mgmt:" };
            let words = if is_plain(classifier) {
                "manage this"
            } else {
                "manages this label"
            };
            json!({"key": key, "failureMessage": format!("classifier {prefix}{} currently {words}", queue[0].name)})
        };
        json!({
            "deploymentStatus": is_plain(classifier).then_some("Provisioned"),
            "managedLabels": managed.into_iter().map(|(key, _)| key).collect::<Vec<_>>(),
            "unmanagedLabels": unmanaged.into_iter().map(conflict).collect::<Value>(),
        })
    }
}

/// Queues each classifier for its keys, and returns what the owners have to write.
fn claim_labels(queues: &mut Queues, matching: &Matching, present: &Value) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (classifier, (key, value)) in matching
        .iter()
        .flat_map(|(by, labels)| labels.iter().map(move |it| (by, it)))
    {
        let queue = queues.entry(key.clone()).or_default();
        if !queue.contains(classifier) {
            queue.push(classifier.clone());
        }
        if queue[0] == *classifier && present[&**key] != **value {
            edits.push((classifier.clone(), key.clone(), Some(value.clone())));
        }
    }
    edits
}
