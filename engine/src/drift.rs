//! Drift detection: a change to a deployed object flags its feature, and flags are collected every 10 s.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::api::{
    DeploymentType, DriftExclusion, Feature, LiveObject, Manifest, ObjectKey, ReleaseKey,
};
use fleet_twin_model::event::{ClusterId, FeatureStatus};
use fleet_twin_model::{Digest, Duration, Time};

use crate::state::{State, SummaryId};
use crate::timers::{POLL, Timer, Urgency};

type Watchers = BTreeSet<(SummaryId, Feature)>;

/// What the agents in the clusters hold. It outlives a restart of the controllers.
#[derive(Default)]
pub(crate) struct Drift {
    /// The ResourceSummaries.
    tracked: BTreeMap<SummaryId, [Vec<Tracked>; 3]>,
    watchers: BTreeMap<(ClusterId, Arc<ObjectKey>), Watchers>,
    flags: BTreeSet<(SummaryId, Feature, Option<ReleaseKey>)>,
    collection_due: bool,
}

pub(crate) struct Tracked {
    pub cluster: ClusterId,
    pub manifest: Arc<Manifest>,
    pub release: Option<ReleaseKey>,
    /// The content when it was last looked at; none while the object is gone.
    content: Option<Digest>,
}

impl Tracked {
    pub fn is_ignored(&self) -> bool {
        self.manifest
            .annotation("projectsveltos.io/driftDetectionIgnore")
            .is_some()
    }
}

impl Drift {
    pub fn tracked(&self, id: SummaryId) -> Option<&[Vec<Tracked>; 3]> {
        self.tracked.get(&id)
    }
}

/// The content that counts: all but the status, the excluded paths and the bookkeeping in the metadata.
fn watched_content(manifest: &Manifest, exclusions: &[DriftExclusion]) -> Digest {
    let mut body = manifest.body().clone();
    let mut paths = DriftExclusion::paths_for(exclusions, manifest);
    paths.extend(
        [
            "/status",
            "/metadata/finalizers",
            "/metadata/ownerReferences",
        ]
        .map(String::from),
    );
    fleet_twin_patch::remove_paths(&mut body, &paths);
    Digest::of(&body)
}

impl State {
    /// Replaces what is watched for one feature of a summary.
    pub fn track(
        &mut self,
        id: SummaryId,
        feature: Feature,
        objects: Vec<(DeploymentType, LiveObject)>,
    ) {
        self.untrack(id, feature);
        let summary = &self.summaries[id];
        for (target, object) in objects {
            let cluster = if target == DeploymentType::Local {
                ClusterId::MANAGEMENT
            } else {
                summary.cluster
            };
            let content = Some(watched_content(
                &object.manifest,
                &summary.spec.spec.drift_exclusions,
            ));
            let release = object.release.filter(|_| feature == Feature::Helm);
            let tracked = Tracked {
                cluster,
                manifest: object.applied,
                release,
                content,
            };
            if !tracked.is_ignored() {
                self.drift
                    .watchers
                    .entry((cluster, tracked.manifest.key().clone()))
                    .or_default()
                    .insert((id, feature));
            }
            self.drift.tracked.entry(id).or_default()[feature as usize].push(tracked);
        }
        self.publish_resource_summary(id);
    }

    fn untrack(&mut self, id: SummaryId, feature: Feature) {
        let lists = self.drift.tracked.get_mut(&id);
        for tracked in lists
            .map(|lists| std::mem::take(&mut lists[feature as usize]))
            .unwrap_or_default()
        {
            if let Some(watchers) = self
                .drift
                .watchers
                .get_mut(&(tracked.cluster, tracked.manifest.key().clone()))
            {
                watchers.remove(&(id, feature));
            }
        }
    }

    pub fn stop_tracking(&mut self, id: SummaryId) {
        if self.drift.tracked.contains_key(&id) {
            Feature::ALL
                .into_iter()
                .for_each(|feature| self.untrack(id, feature));
            self.drift.tracked.remove(&id);
            self.publish_resource_summary(id);
        }
    }

    pub fn detect_drift(
        &mut self,
        cluster: ClusterId,
        key: &Arc<ObjectKey>,
        object: Option<&LiveObject>,
        by_hand: bool,
    ) {
        if self.drift.watchers.is_empty() {
            return;
        }
        for (id, feature) in self
            .drift
            .watchers
            .get(&(cluster, key.clone()))
            .cloned()
            .unwrap_or_default()
        {
            let summary = &self.summaries[id];
            let content = object.map(|object| {
                watched_content(&object.manifest, &summary.spec.spec.drift_exclusions)
            });
            let list = self
                .drift
                .tracked
                .get_mut(&id)
                .into_iter()
                .flat_map(|lists| &mut lists[feature as usize]);
            for tracked in
                list.filter(|tracked| tracked.cluster == cluster && tracked.manifest.key() == key)
            {
                let own_write = !by_hand && summary.work(feature).is_running();
                if std::mem::replace(&mut tracked.content, content) != content && !own_write {
                    self.drift
                        .flags
                        .insert((id, feature, tracked.release.clone()));
                }
            }
        }
        self.schedule_drift_collection();
    }

    pub fn schedule_drift_collection(&mut self) {
        if !self.drift.flags.is_empty() && !std::mem::replace(&mut self.drift.collection_due, true)
        {
            self.timers.push_shared(
                Time::ZERO.next_tick(POLL, self.now + Duration::millis(1)),
                Timer::Drift,
            );
        }
    }

    pub fn resume_drift_collection(&mut self) {
        self.drift.collection_due = false;
        self.schedule_drift_collection();
    }

    /// The flags of a cluster that is paused or not ready stay until it changes.
    pub fn collect_drift(&mut self) {
        self.drift.collection_due = false;
        for (id, feature, release) in std::mem::take(&mut self.drift.flags) {
            let Some(summary) = self
                .summaries
                .get_mut(id)
                .filter(|summary| summary.deleted.is_none())
            else {
                continue;
            };
            let cluster = &self.clusters[summary.cluster];
            if !cluster.is_ready() || cluster.is_paused() {
                self.drift.flags.insert((id, feature, release));
                continue;
            }
            if let Some(entry) = release.and_then(|release| summary.status.release_mut(&release)) {
                entry.needs_redeploy = true;
            }
            self.update_status(id, |status| {
                _ = status.set(feature, FeatureStatus::Provisioning, None)
            });
            self.notify_summary(id, Urgency::NextPoll);
        }
    }
}
