//! Drift detection: a change to a deployed object flags its feature, and flags are collected every 10 s.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::Digest;
use fleet_twin_model::api::{
    DeploymentType, DriftExclusion, Feature, LiveObject, Manifest, ObjectKey, ReleaseKey,
};
use fleet_twin_model::event::{ClusterId, FeatureStatus};

use super::export::resource_summary;
use super::{Summaries, SummaryId};
use crate::runtime::{POLL_INTERVAL, Runtime, Timer, Urgency};

type ObjectInCluster = (ClusterId, Arc<ObjectKey>);

/// For each feature of a summary, the objects that it has deployed.
pub(super) type ResourceSummary = [Vec<TrackedObject>; 3];

/// What the drift-detection agents in the clusters hold. It outlives a restart of the controllers.
///
/// `watchers` indexes the objects in `tracked` that are not ignored. Only summaries that exist are tracked.
#[derive(Default)]
pub(super) struct DriftDetector {
    tracked: BTreeMap<SummaryId, ResourceSummary>,
    watchers: BTreeMap<ObjectInCluster, BTreeSet<(SummaryId, Feature)>>,
    /// The features that have drifted, each with the release if it is Helm. The summary may be gone.
    flags: BTreeSet<(SummaryId, Feature, Option<ReleaseKey>)>,
    is_collection_due: bool,
}

pub(super) struct TrackedObject {
    pub cluster: ClusterId,
    pub manifest: Arc<Manifest>,
    pub release: Option<ReleaseKey>,
    /// The digest of the content when it was last seen, or none while the object is gone.
    content: Option<Digest>,
}

impl TrackedObject {
    pub fn is_ignored(&self) -> bool {
        self.manifest
            .annotation("projectsveltos.io/driftDetectionIgnore")
            .is_some()
    }

    fn watch_key(&self) -> ObjectInCluster {
        (self.cluster, self.manifest.key().clone())
    }
}

impl DriftDetector {
    pub fn is_tracking(&self, id: SummaryId) -> bool {
        self.tracked.contains_key(&id)
    }

    /// Replaces what is watched for one feature of a summary.
    pub fn track(
        &mut self,
        runtime: &mut Runtime,
        summaries: &Summaries,
        id: SummaryId,
        feature: Feature,
        objects: Vec<(DeploymentType, LiveObject)>,
    ) {
        self.untrack(id, feature);
        let summary = &summaries[id];
        let exclusions = &summary.spec.spec.drift_exclusions;
        for (target, object) in objects {
            let tracked = TrackedObject {
                cluster: match target {
                    DeploymentType::Local => ClusterId::MANAGEMENT,
                    DeploymentType::Remote => summary.cluster,
                },
                content: Some(watched_content(&object.manifest, exclusions)),
                manifest: object.last_applied,
                release: match feature {
                    Feature::Helm => object.release,
                    Feature::Resources | Feature::Kustomize => None,
                },
            };
            if !tracked.is_ignored() {
                let watchers = self.watchers.entry(tracked.watch_key()).or_default();
                watchers.insert((id, feature));
            }
            self.tracked.entry(id).or_default()[feature as usize].push(tracked);
        }
        self.emit_resource_summary(runtime, summaries, id);
    }

    fn untrack(&mut self, id: SummaryId, feature: Feature) {
        let Some(lists) = self.tracked.get_mut(&id) else {
            return;
        };
        for tracked in std::mem::take(&mut lists[feature as usize]) {
            if let Some(watchers) = self.watchers.get_mut(&tracked.watch_key()) {
                watchers.remove(&(id, feature));
            }
        }
    }

    pub fn stop_tracking(&mut self, runtime: &mut Runtime, summaries: &Summaries, id: SummaryId) {
        if !self.is_tracking(id) {
            return;
        }
        for feature in Feature::ALL {
            self.untrack(id, feature);
        }
        self.tracked.remove(&id);
        self.emit_resource_summary(runtime, summaries, id);
    }

    fn emit_resource_summary(&self, runtime: &mut Runtime, summaries: &Summaries, id: SummaryId) {
        let summary = &summaries[id];
        let tracked = self.tracked.get(&id);
        let object = resource_summary(summary, &runtime.clusters[summary.cluster], tracked);
        runtime.emit_derived_object(summary.cluster, object, tracked.is_some());
    }

    /// Flags each feature that tracks the object, unless the change is that feature's own write.
    pub fn on_object_changed(
        &mut self,
        runtime: &mut Runtime,
        summaries: &Summaries,
        cluster: ClusterId,
        key: &Arc<ObjectKey>,
        object: Option<&LiveObject>,
        by_hand: bool,
    ) {
        if self.watchers.is_empty() {
            return;
        }
        let watchers = self.watchers.get(&(cluster, key.clone()));
        for &(id, feature) in watchers.into_iter().flatten() {
            let summary = &summaries[id];
            let exclusions = &summary.spec.spec.drift_exclusions;
            let content = object.map(|object| watched_content(&object.manifest, exclusions));
            let is_own_write = !by_hand && summary.work(feature).is_running();
            let lists = self.tracked.get_mut(&id);
            let lists = lists.expect("a summary watches only while it is tracked");
            for tracked in &mut lists[feature as usize] {
                if tracked.cluster != cluster || tracked.manifest.key() != key {
                    continue;
                }
                if tracked.content != content && !is_own_write {
                    self.flags.insert((id, feature, tracked.release.clone()));
                }
                tracked.content = content;
            }
        }
        self.schedule_collection(runtime);
    }

    pub fn schedule_collection(&mut self, runtime: &mut Runtime) {
        if !self.flags.is_empty() && !self.is_collection_due {
            self.is_collection_due = true;
            let tick = runtime.timers.next_tick(POLL_INTERVAL);
            runtime.timers.push_unkeyed(tick, Timer::CollectDrift);
        }
    }

    /// The flags outlive a restart, but the timer does not.
    pub fn restart(&mut self, runtime: &mut Runtime) {
        self.is_collection_due = false;
        self.schedule_collection(runtime);
    }

    /// Has each flagged feature deployed again. The flags of a cluster that is paused or not ready
    /// stay until it changes.
    pub fn collect(&mut self, runtime: &mut Runtime, summaries: &mut Summaries) {
        assert!(
            self.is_collection_due,
            "one collection timer is set at a time"
        );
        self.is_collection_due = false;
        for (id, feature, release) in std::mem::take(&mut self.flags) {
            let Some(summary) = summaries.get(id).filter(|summary| !summary.is_deleting()) else {
                continue;
            };
            if !runtime.clusters[summary.cluster].accepts_deployments() {
                self.flags.insert((id, feature, release));
                continue;
            }
            if let Some(release) = release
                && let Some(entry) = summaries.release_mut(id, &release)
            {
                entry.needs_redeploy = true;
            }
            summaries.update_progress(runtime, id, |progress| {
                progress.set(feature, FeatureStatus::Provisioning, None);
            });
            summaries.send_watch_event(runtime, id, Urgency::NextPoll);
        }
    }
}

/// The digest of the content that counts: all but the status, the excluded paths and the bookkeeping in the metadata.
fn watched_content(manifest: &Manifest, exclusions: &[DriftExclusion]) -> Digest {
    const NEVER_WATCHED: [&str; 3] = [
        "/status",
        "/metadata/finalizers",
        "/metadata/ownerReferences",
    ];
    let mut body = manifest.body().clone();
    let mut paths = DriftExclusion::paths_for(exclusions, manifest);
    paths.extend(NEVER_WATCHED.map(String::from));
    fleet_twin_patch::remove_paths(&mut body, &paths);
    Digest::of(&body)
}
