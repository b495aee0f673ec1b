//! ManagementClusterClassifiers: when each is evaluated, and which clusters it then matches.
//!
//! One is woken by the objects that it reads, and not by the clusters that it labels. So a label that is edited
//! by hand, or is due to a cluster that comes later, waits for the next evaluation.
//!
//! Mirrors classifier's `controllers/mgmtcluster_classifier_controller.go`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::api::{Labels, ManagementClassifier, ObjectKey, Resource};
use fleet_twin_model::event::{Change, ClusterId, Unknown, UnknownKind, UnknownScope};
use fleet_twin_model::{Digest, Duration, Name, Time};
use serde_json::json;

use super::label_owners::{LabelEdit, LabelOwners};
use super::search::search;
use crate::controllers::{ControllerTimer, Manager};
use crate::failure::Failure;
use crate::management::ManagementCluster;
use crate::runtime::Runtime;
use crate::scripts::ScriptRunner;

/// How often the watched objects are delivered again, changed or not.
const RESYNC: Duration = Duration::seconds(600);
/// How often a classifier that waits for a key tries again.
const CONFLICT_RETRY: Duration = Duration::seconds(60);

/// Invariant: the classifiers share one timer, which is set for no later than the first that is due.
#[derive(Default)]
pub(super) struct ManagementClassifiers {
    by_key: BTreeMap<Arc<ObjectKey>, ClassifierState>,
}

struct ClassifierState {
    classifier: Arc<ManagementClassifier>,
    due: Option<Time>,
    /// The labels and the clusters of the last evaluation that did not fail.
    labels: Labels,
    matching: BTreeSet<ObjectKey>,
    /// The clusters that this evaluation has yet to label.
    unlabelled: BTreeSet<ClusterId>,
    /// The clusters on which the classifier has waited for a key.
    waiting: BTreeSet<ClusterId>,
    coverage: InputCoverage,
}

/// Whether a partial input holds all the objects that a classifier would find.
#[derive(Clone, Copy, PartialEq, Eq)]
enum InputCoverage {
    /// The classifier was there at the start, so the clusters' labels can tell.
    Unchecked,
    /// The labels have confirmed it for the search with this digest.
    Confirmed(Digest),
    Unconfirmed,
    /// The timeline has an unknown for the classifier.
    ReportedUnknown,
}

impl ManagementClassifiers {
    pub fn reads(&self, key: &ObjectKey) -> bool {
        self.by_key
            .values()
            .any(|state| state.classifier.reads(key))
    }

    /// The classifiers that match the cluster, each with its labels.
    pub fn matching(
        &self,
        cluster: &ObjectKey,
    ) -> impl Iterator<Item = (&Arc<ObjectKey>, &Labels)> {
        self.by_key
            .iter()
            .filter(|(_, state)| state.matching.contains(cluster))
            .map(|(key, state)| (key, &state.labels))
    }

    pub fn on_watch_event(
        &mut self,
        manager: &mut Manager<'_>,
        key: &Arc<ObjectKey>,
        resource: Option<&Resource>,
    ) {
        let readers = self
            .by_key
            .iter()
            .filter(|(_, state)| state.classifier.reads(key));
        let mut to_evaluate: Vec<_> = readers.map(|(key, _)| key.clone()).collect();
        if let Some(Resource::ManagementClassifier(new)) = resource {
            let old = self.by_key.get(key).map(|state| &state.classifier);
            if old.is_none_or(|old| old.search != new.search || old.labels != new.labels) {
                to_evaluate.push(key.clone());
            }
            self.by_key
                .entry(key.clone())
                .and_modify(|state| state.classifier = new.clone())
                .or_insert_with(|| ClassifierState::new(new.clone(), manager.now()));
            manager.enable_cluster_reconciles();
        } else if let Some(state) = self.by_key.remove(key) {
            manager.set_stall(ClusterId::MANAGEMENT, key, None);
            enqueue_clusters(manager, &state.matching);
        }
        for key in &to_evaluate {
            if let Some(state) = self.by_key.get_mut(key) {
                let at = manager
                    .runtime
                    .timers
                    .after_reconcile_latency(Digest::of(key));
                state.schedule(manager, at);
            }
        }
    }

    pub fn evaluate_due(
        &mut self,
        manager: &mut Manager<'_>,
        management: &mut ManagementCluster,
        scripts: &mut ScriptRunner,
    ) {
        let now = manager.now();
        let deadlines = self.by_key.values().filter_map(|state| state.due);
        if let Some(next) = deadlines.filter(|due| *due > now).min() {
            manager.schedule(ControllerTimer::EvaluateManagementClassifiers, next);
        }
        for state in self.by_key.values_mut() {
            if state.due.is_some_and(|due| due <= now) {
                state.due = None;
                state.evaluate(manager, management, scripts);
            }
        }
    }

    /// Takes out the edits that no evaluation has asked for, and schedules the evaluation that will.
    pub fn postpone_edits(
        &mut self,
        manager: &mut Manager<'_>,
        cluster: ClusterId,
        owners: &LabelOwners,
        edits: &mut Vec<LabelEdit>,
    ) {
        for (key, state) in &mut self.by_key {
            if owners.is_waiting(key) {
                state.waiting.insert(cluster);
            }
            let is_asked_for = state.unlabelled.remove(&cluster);
            if is_asked_for || edits.iter().all(|edit| edit.classifier != *key) {
                continue;
            }
            edits.retain(|edit| edit.classifier != *key);
            let period = if state.waiting.is_empty() {
                manager.runtime.note(format!(
                    "a change of a cluster does not wake {key}; it labels that at the next resync, within 10 minutes"
                ));
                RESYNC
            } else {
                CONFLICT_RETRY
            };
            state.waiting.remove(&cluster);
            let at = manager.runtime.timers.next_tick(period);
            state.schedule(manager, at);
        }
    }
}

impl ClassifierState {
    fn new(classifier: Arc<ManagementClassifier>, now: Time) -> Self {
        let coverage = if now == Time::ZERO {
            InputCoverage::Unchecked
        } else {
            InputCoverage::Unconfirmed
        };
        Self {
            classifier,
            due: None,
            labels: Labels::default(),
            matching: BTreeSet::new(),
            unlabelled: BTreeSet::new(),
            waiting: BTreeSet::new(),
            coverage,
        }
    }

    fn schedule(&mut self, manager: &mut Manager<'_>, at: Time) {
        self.due = Some(self.due.map_or(at, |due| due.min(at)));
        manager.schedule(ControllerTimer::EvaluateManagementClassifiers, at);
    }

    /// A failure leaves the labels as they are.
    fn evaluate(
        &mut self,
        manager: &mut Manager<'_>,
        management: &mut ManagementCluster,
        scripts: &mut ScriptRunner,
    ) {
        let failure = match search(manager.runtime, management, scripts, &self.classifier) {
            Ok(result) => {
                if manager.is_input_partial() && !result.is_complete {
                    self.check_coverage(manager.runtime, management, &result.clusters);
                }
                self.set_matching(manager, management, result.clusters);
                result.error
            }
            Err(Failure::Unknown(unknown)) => {
                self.report_unknown(manager.runtime, unknown);
                return;
            }
            Err(failure) => Some(Name::from(failure.message())),
        };
        let key = self.classifier.key();
        let status = failure
            .as_ref()
            .map(|message| json!({"failureMessage": message}));
        management.edit(manager.runtime, key, |object| {
            json_patch::merge(object, &json!({"status": status}))
        });
        manager.set_failure(ClusterId::MANAGEMENT, key, failure);
    }

    fn set_matching(
        &mut self,
        manager: &mut Manager<'_>,
        management: &ManagementCluster,
        matching: BTreeSet<ObjectKey>,
    ) {
        let labels = &self.classifier.labels;
        if self.labels == *labels {
            enqueue_clusters(manager, matching.symmetric_difference(&self.matching));
        } else {
            enqueue_clusters(manager, matching.union(&self.matching));
        }
        self.unlabelled = matching
            .iter()
            .filter(|key| management.contains(key) && !has_labels(management, key, labels))
            .filter_map(|key| manager.runtime.clusters.find(key))
            .collect();
        for cluster in &self.unlabelled {
            manager.enqueue_cluster(*cluster);
        }
        self.labels = labels.clone();
        self.matching = matching;
    }

    /// A partial input is believed if it matches exactly the clusters that had the labels at the start.
    fn check_coverage(
        &mut self,
        runtime: &mut Runtime,
        management: &ManagementCluster,
        matching: &BTreeSet<ObjectKey>,
    ) {
        let classifier = &self.classifier;
        let confirmed = InputCoverage::Confirmed(classifier.search);
        if self.coverage == InputCoverage::Unchecked {
            let keys = runtime.clusters.ids().map(|id| &runtime.clusters[id].key);
            let stored: Vec<_> = keys.filter(|key| management.contains(key)).collect();
            let matches_some = stored.iter().any(|key| matching.contains(key));
            let labels_agree = stored.iter().all(|key| {
                matching.contains(key) == has_labels(management, key, &classifier.labels)
            });
            self.coverage = if matches_some && labels_agree {
                confirmed
            } else {
                InputCoverage::Unconfirmed
            };
        }
        if self.coverage != confirmed {
            let cause = format!(
                "{} reads objects of the management cluster, and the input may not hold them all",
                classifier.key()
            );
            let help =
                "add an export of the clusters and of those objects, or rehearse it in a scenario";
            self.report_unknown(
                runtime,
                Unknown::new(UnknownKind::ClusterState, cause, help),
            );
        }
    }

    fn report_unknown(&mut self, runtime: &mut Runtime, unknown: Unknown) {
        if self.coverage != InputCoverage::ReportedUnknown {
            self.coverage = InputCoverage::ReportedUnknown;
            runtime.emit_for_fleet(Change::Unknown {
                scope: UnknownScope::Fleet,
                unknown,
            });
        }
    }
}

fn enqueue_clusters<'a>(manager: &mut Manager<'_>, keys: impl IntoIterator<Item = &'a ObjectKey>) {
    for key in keys {
        if let Some(cluster) = manager.runtime.clusters.find(key) {
            manager.enqueue_cluster(cluster);
        }
    }
}

fn has_labels(management: &ManagementCluster, cluster: &ObjectKey, labels: &Labels) -> bool {
    management.get(cluster).is_some_and(|stored| {
        let present = &stored.object.manifest.body()["metadata"]["labels"];
        labels.iter().all(|(key, value)| present[&**key] == **value)
    })
}
