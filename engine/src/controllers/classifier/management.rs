//! ManagementClusterClassifiers: when each is evaluated, and which clusters it then names.
//!
//! One is woken by the objects that it reads, and not by the clusters that it labels. So a label that is edited
//! by hand, or is due to a cluster that comes later, waits for the next evaluation.
//!
//! Mirrors classifier's `controllers/mgmtcluster_classifier_controller.go`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::api::{Labels, ManagementClassifier, ObjectKey, Resource};
use fleet_twin_model::event::{Change, ClusterId, Unknown, UnknownKind, UnknownScope};
use fleet_twin_model::{Digest, Duration, Name, Time, World};
use serde_json::json;

use super::{Edit, Queues};
use crate::controllers::{State, Wake};
use crate::failure::Failure;
use crate::management::StoredObject;

/// How often the watched objects are delivered again, changed or not.
const RESYNC: Duration = Duration::seconds(600);
/// How often one that waits for a key tries again.
const CONFLICT_RETRY: Duration = Duration::seconds(60);

#[derive(Default)]
pub(in crate::controllers) struct Instances {
    all: BTreeMap<Arc<ObjectKey>, Instance>,
    /// The reports that have been written for each cluster.
    pub(super) reports: BTreeMap<ClusterId, BTreeSet<Arc<ObjectKey>>>,
}

struct Instance {
    classifier: Arc<ManagementClassifier>,
    due: Option<Time>,
    /// The labels and the clusters of its last evaluation that did not fail.
    labels: Labels,
    named: BTreeSet<ObjectKey>,
    /// The clusters that this evaluation has yet to label.
    unlabelled: BTreeSet<ClusterId>,
    /// The clusters on which it has waited for a key.
    waiting: BTreeSet<ClusterId>,
    evidence: Evidence,
}

/// Whether a partial input holds all that a classifier finds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Evidence {
    /// It was there at the start, so the clusters' labels can tell.
    Pending,
    /// They have, for this search.
    Confirmed(Digest),
    Lacking,
    /// The timeline has an unknown for it.
    Doubted,
}

impl Instances {
    pub fn reads(&self, key: &ObjectKey) -> bool {
        self.all
            .values()
            .any(|instance| instance.classifier.reads(key))
    }

    /// Those that name the cluster, each with its labels.
    pub(super) fn naming(
        &self,
        cluster: &ObjectKey,
    ) -> impl Iterator<Item = (Arc<ObjectKey>, Labels)> {
        let naming = self
            .all
            .iter()
            .filter(|(_, instance)| instance.named.contains(cluster));
        naming.map(|(key, instance)| (key.clone(), instance.labels.clone()))
    }
}

impl State<'_> {
    pub(in crate::controllers) fn management_classifier_delivered(
        &mut self,
        key: &Arc<ObjectKey>,
        stored: Option<&StoredObject>,
    ) {
        let all = &mut self.controllers.classifiers.management.all;
        let mut woken: Vec<_> = all
            .iter()
            .filter(|(_, it)| it.classifier.reads(key))
            .map(|(key, _)| key.clone())
            .collect();
        if let Some(Resource::ManagementClassifier(classifier)) =
            stored.map(|stored| &stored.resource)
        {
            let old = all.get(key).map(|instance| &instance.classifier);
            if old.is_none_or(|old| {
                (old.search, &old.labels) != (classifier.search, &classifier.labels)
            }) {
                woken.push(key.clone());
            }
            let evidence = if self.runtime.now() == Time::ZERO {
                Evidence::Pending
            } else {
                Evidence::Lacking
            };
            let (due, labels, named, unlabelled, waiting) = Default::default();
            let fresh = Instance {
                classifier: classifier.clone(),
                due,
                labels,
                named,
                unlabelled,
                waiting,
                evidence,
            };
            all.entry(key.clone()).or_insert(fresh).classifier = classifier.clone();
            self.controllers.attends = true;
        } else if let Some(instance) = all.remove(key) {
            self.set_stall(ClusterId::MANAGEMENT, key, None);
            self.attend_named(&instance.named);
        }
        woken.iter().for_each(|key| {
            self.evaluate_at(
                key,
                self.runtime.timers.after_reconcile_latency(Digest::of(key)),
            )
        });
    }

    fn instance(&mut self, key: &ObjectKey) -> Option<&mut Instance> {
        self.controllers.classifiers.management.all.get_mut(key)
    }

    fn evaluate_at(&mut self, key: &ObjectKey, at: Time) {
        if let Some(instance) = self.instance(key) {
            instance.due = Some(instance.due.map_or(at, |due| due.min(at)));
            self.controllers
                .wake_at(self.runtime, Wake::ManagementClassifiers, at);
        }
    }

    fn attend_named<'a>(&mut self, clusters: impl IntoIterator<Item = &'a ObjectKey>) {
        let known: Vec<_> = clusters
            .into_iter()
            .filter_map(|key| self.runtime.clusters.find(key))
            .collect();
        known
            .into_iter()
            .for_each(|cluster| self.controllers.attend(self.runtime, cluster));
    }

    pub(in crate::controllers) fn run_management_classifiers(&mut self) {
        let (now, all) = (
            self.runtime.now(),
            &mut self.controllers.classifiers.management.all,
        );
        let take = |it: &mut Instance| {
            it.due
                .take_if(|due| *due <= now)
                .map(|_| it.classifier.clone())
        };
        let due: Vec<_> = all.values_mut().filter_map(take).collect();
        if let Some(next) = all.values().filter_map(|instance| instance.due).min() {
            self.controllers
                .wake_at(self.runtime, Wake::ManagementClassifiers, next);
        }
        due.iter()
            .for_each(|classifier| self.run_management_classifier(classifier));
    }

    /// A failure leaves the labels as they are.
    fn run_management_classifier(&mut self, classifier: &ManagementClassifier) {
        let key = classifier.key();
        let failure = match self.search(classifier) {
            Ok(found) => {
                if self.runtime.settings().world == World::Open && !found.is_complete {
                    self.weigh_evidence(classifier, &found.clusters);
                }
                self.name_clusters(classifier, found.clusters);
                found.complaint
            }
            Err(Failure::Unknown(unknown)) => return self.doubt_classifier(key, unknown),
            Err(failure) => Some(Name::from(failure.message())),
        };
        let status = failure
            .as_ref()
            .map(|message| json!({"failureMessage": message}));
        self.management.edit(self.runtime, key, |object| {
            json_patch::merge(object, &json!({"status": status}))
        });
        self.set_failure(ClusterId::MANAGEMENT, key, failure);
    }

    fn name_clusters(&mut self, classifier: &ManagementClassifier, named: BTreeSet<ObjectKey>) {
        let stored = named.iter().filter(|key| self.management.contains(*key));
        let unlabelled = stored.filter(|key| !self.has_labels(key, &classifier.labels));
        let unlabelled: BTreeSet<_> = unlabelled
            .filter_map(|key| self.runtime.clusters.find(key))
            .collect();
        let Some(instance) = self.instance(classifier.key()) else {
            return;
        };
        let changed: Vec<_> = match instance.labels == classifier.labels {
            true => named
                .symmetric_difference(&instance.named)
                .cloned()
                .collect(),
            false => named.union(&instance.named).cloned().collect(),
        };
        (instance.labels, instance.named) = (classifier.labels.clone(), named);
        instance.unlabelled.clone_from(&unlabelled);
        self.attend_named(&changed);
        unlabelled
            .into_iter()
            .for_each(|cluster| self.controllers.attend(self.runtime, cluster));
    }

    fn has_labels(&self, cluster: &ObjectKey, labels: &Labels) -> bool {
        let stored = self
            .management
            .get(cluster)
            .map(|stored| &stored.object.manifest.body()["metadata"]["labels"]);
        stored.is_some_and(|present| labels.iter().all(|(key, value)| present[&**key] == **value))
    }

    /// A partial input is believed if it names exactly the clusters that had the labels at the start.
    fn weigh_evidence(&mut self, classifier: &ManagementClassifier, named: &BTreeSet<ObjectKey>) {
        let key = classifier.key();
        let Some(mut evidence) = self.instance(key).map(|instance| instance.evidence) else {
            return;
        };
        if evidence == Evidence::Pending {
            let clusters = self
                .runtime
                .clusters
                .ids()
                .map(|id| &self.runtime.clusters[id].key);
            let stored: Vec<_> = clusters
                .filter(|key| self.management.contains(*key))
                .collect();
            let agrees = stored.iter().any(|key| named.contains(key))
                && stored
                    .iter()
                    .all(|key| named.contains(key) == self.has_labels(key, &classifier.labels));
            evidence = if agrees {
                Evidence::Confirmed(classifier.search)
            } else {
                Evidence::Lacking
            };
            self.instance(key)
                .into_iter()
                .for_each(|instance| instance.evidence = evidence);
        }
        if evidence != Evidence::Confirmed(classifier.search) {
            let cause = format!(
                "{key} reads objects of the management cluster, and the input may not hold them all"
            );
            let help =
                "add an export of the clusters and of those objects, or rehearse it in a scenario";
            self.doubt_classifier(key, Unknown::new(UnknownKind::ClusterState, cause, help));
        }
    }

    fn doubt_classifier(&mut self, key: &ObjectKey, unknown: Unknown) {
        if self.instance(key).is_some_and(|it| {
            std::mem::replace(&mut it.evidence, Evidence::Doubted) != Evidence::Doubted
        }) {
            self.runtime.emit_for_fleet(Change::Unknown {
                scope: UnknownScope::Fleet,
                unknown,
            });
        }
    }

    /// Takes out the edits that no evaluation has asked for, and has the next one come.
    pub(super) fn postpone_management_edits(
        &mut self,
        cluster: ClusterId,
        queues: &Queues,
        edits: &mut Vec<Edit>,
    ) {
        let mut postponed = Vec::new();
        for (key, instance) in &mut self.controllers.classifiers.management.all {
            if queues.values().any(|queue| queue[1..].contains(key)) {
                instance.waiting.insert(cluster);
            }
            if !instance.unlabelled.remove(&cluster)
                && edits.extract_if(.., |(by, ..)| by == key).count() > 0
            {
                let has_conflict = !instance.waiting.is_empty();
                instance.waiting.remove(&cluster);
                postponed.push((key.clone(), has_conflict));
            }
        }
        for (key, has_conflict) in postponed {
            if !has_conflict {
                self.runtime.note(format!("a change of a cluster does not wake {key}; it labels that at the next resync, within 10 minutes"));
            }
            let period = if has_conflict { CONFLICT_RETRY } else { RESYNC };
            self.evaluate_at(
                &key,
                Time::ZERO.next_tick(period, self.runtime.now() + Duration::millis(1)),
            );
        }
    }
}
