//! A management cluster's clusters, profiles and summaries, as changes of the timeline.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::api::keys::TRIGGER_LABEL;
use fleet_twin_model::api::{Labels, ReleaseKey, items, kinds, text};
use fleet_twin_model::event::{Change, ClusterId, ClusterRef, Event, ProfileOutline};
use fleet_twin_model::{Digest, Name, Time};
use serde::Deserialize;
use serde_json::Value;

use super::is_cluster;
use super::summary::{Summary, release_of_entry};
use crate::cluster::{Presence, api_group, has_condition, metadata, object_path};

/// Remembers what the timeline has of the management cluster, so that only changes are emitted.
#[derive(Default)]
pub(super) struct Mirror {
    /// Whether releases are emitted as the summaries have them, for want of Helm's own records.
    emits_releases: bool,
    ids: BTreeMap<Name, ClusterId>,
    clusters: BTreeMap<Name, ClusterState>,
    profiles: BTreeMap<Name, Profile>,
    /// The ClusterSummaries, by `namespace/name`.
    summaries: BTreeMap<String, Summary>,
    /// The profiles that say they manage each release of each cluster. During a takeover two do, and the later one
    /// is right.
    managers: BTreeMap<(Name, ReleaseKey), Vec<Name>>,
    /// How many summaries are in progress, for each cluster that has any.
    summaries_in_progress: BTreeMap<ClusterId, usize>,
    changes: Vec<(Option<ClusterRef>, Change)>,
}

#[derive(Clone, PartialEq)]
struct ClusterState {
    labels: Arc<Labels>,
    ready: bool,
    paused: bool,
}

/// The default stands for a profile that does not exist.
#[derive(Default)]
struct Profile {
    spec: Option<Digest>,
    outline: Arc<ProfileOutline>,
    /// The clusters that hold a `maxUpdate` slot.
    updating: BTreeSet<Name>,
    /// The clusters that the current rollout has finished.
    updated: BTreeSet<Name>,
    rollout: Rollout,
}

/// The counts of a rollout under `maxUpdate`. All are 0 when none is under way.
#[derive(Clone, Copy, Default, PartialEq)]
struct Rollout {
    slots: usize,
    updating: usize,
    held: usize,
}

impl Mirror {
    /// A mirror for a watch that does not read Helm's records.
    pub fn with_releases() -> Self {
        Self {
            emits_releases: true,
            ..Self::default()
        }
    }

    /// Takes an object that is new, has changed or is gone. An object of any other kind is ignored.
    pub fn observe(&mut self, object: &Value, presence: Presence) {
        if is_cluster(object) {
            return self.on_cluster(object, presence);
        }
        match (api_group(object), text(&object["kind"])) {
            (kinds::CONFIG_GROUP, "ClusterProfile" | "Profile") => {
                self.on_profile(object, presence)
            }
            (kinds::CONFIG_GROUP, "ClusterSummary") => self.on_summary(object, presence),
            _ => {}
        }
    }

    /// Call this after the first lists. It emits each rollout that is under way once more, as an edit that has reached
    /// only some clusters, so that the held ones count as having an older spec.
    pub fn replay_rollouts(&mut self) {
        for (name, profile) in &self.profiles {
            if profile.rollout.held == 0 {
                continue;
            }
            let edit = Change::Profile {
                profile: name.clone(),
                outline: profile.outline.clone(),
            };
            self.changes.push((None, edit));
            for summary in self.summaries.values() {
                let is_reached = profile.updating.contains(&summary.cluster)
                    || profile.updated.contains(&summary.cluster);
                if summary.profile != *name || !is_reached {
                    continue;
                }
                let cluster = ClusterRef {
                    id: self.ids[&summary.cluster],
                    name: summary.cluster.clone(),
                };
                let new_spec = Change::Spec {
                    profile: name.clone(),
                    features: summary.features,
                };
                self.changes.push((Some(cluster), new_spec));
            }
        }
    }

    /// The changes since the last call, as events at time `t`.
    pub fn take_events(&mut self, t: Time) -> impl Iterator<Item = Event> {
        self.changes
            .drain(..)
            .map(move |(cluster, change)| Event { t, cluster, change })
    }

    /// The clusters that Sveltos is changing.
    pub fn updating_clusters(&self) -> impl Iterator<Item = ClusterId> {
        self.summaries_in_progress.keys().copied()
    }

    /// The cluster called `namespace/name`. A cluster gets its id when it is first mentioned.
    pub fn cluster_ref(&mut self, name: &Name) -> ClusterRef {
        let next = ClusterId(self.ids.len() as u32 + 1);
        ClusterRef {
            id: *self.ids.entry(name.clone()).or_insert(next),
            name: name.clone(),
        }
    }

    fn emit(&mut self, change: Change) {
        self.changes.push((None, change));
    }

    fn emit_for(&mut self, cluster: &Name, change: Change) {
        let cluster = self.cluster_ref(cluster);
        self.changes.push((Some(cluster), change));
    }

    fn on_cluster(&mut self, object: &Value, presence: Presence) {
        let name = Name::from(object_path(object));
        if !presence.exists() {
            self.clusters.remove(&name);
            return self.emit_for(&name, Change::ClusterDeleted);
        }
        let labels = Labels::deserialize(&object["metadata"]["labels"]).unwrap_or_default();
        let state = ClusterState {
            labels: Arc::new(labels),
            ready: is_ready(object),
            paused: object["spec"]["paused"] == true,
        };
        if self.clusters.get(&name) == Some(&state) {
            return;
        }
        self.clusters.insert(name.clone(), state.clone());
        let change = Change::Cluster {
            labels: state.labels,
            ready: state.ready,
            paused: state.paused,
        };
        self.emit_for(&name, change);
    }

    fn on_profile(&mut self, object: &Value, presence: Presence) {
        let name = Name::from(object_path(object));
        let before = self.profiles.remove(&name).unwrap_or_default();
        let now = match presence {
            Presence::Present => Profile::read(object),
            Presence::Deleted => Profile::default(),
        };
        if presence.exists() && now.spec != before.spec {
            self.emit(Change::Profile {
                profile: name.clone(),
                outline: now.outline.clone(),
            });
        }
        for cluster in before.updating.difference(&now.updating) {
            self.emit_slot(cluster, &name, false);
        }
        for cluster in now.updating.difference(&before.updating) {
            self.emit_slot(cluster, &name, true);
        }
        if now.rollout != before.rollout {
            self.emit(Change::Rollout {
                profile: name.clone(),
                slots: now.rollout.slots,
                updating: now.rollout.updating,
                held: now.rollout.held,
            });
        }
        if presence.exists() {
            self.profiles.insert(name, now);
        } else {
            self.emit(Change::ProfileDeleted { profile: name });
        }
    }

    /// A profile's status may name a cluster that the timeline does not have, and that must stay out of it.
    fn emit_slot(&mut self, cluster: &Name, profile: &Name, taken: bool) {
        if self.ids.contains_key(cluster) {
            let profile = profile.clone();
            self.emit_for(cluster, Change::Slot { profile, taken });
        }
    }

    fn on_summary(&mut self, object: &Value, presence: Presence) {
        let path = object_path(object);
        let before = self.summaries.remove(&path);
        let now = match presence {
            Presence::Present => Summary::read(object),
            Presence::Deleted => None,
        };
        let Some(summary) = now.as_ref().or(before.as_ref()) else {
            return;
        };
        self.count_in_progress(&summary.cluster, before.as_ref(), now.as_ref());
        self.update_releases(summary, before.as_ref(), now.as_ref());
        let changes = match &now {
            Some(now) => now.changes_since(before.as_ref()),
            None => vec![Change::SummaryDeleted {
                profile: summary.profile.clone(),
            }],
        };
        for change in changes {
            self.emit_for(&summary.cluster, change);
        }
        if let Some(now) = now {
            self.summaries.insert(path, now);
        }
    }

    fn count_in_progress(
        &mut self,
        cluster: &Name,
        before: Option<&Summary>,
        now: Option<&Summary>,
    ) {
        let id = self.cluster_ref(cluster).id;
        let mut count = self.summaries_in_progress.remove(&id).unwrap_or(0);
        if now.is_some_and(Summary::is_in_progress) {
            count += 1;
        }
        if before.is_some_and(Summary::is_in_progress) {
            count -= 1;
        }
        if count > 0 {
            self.summaries_in_progress.insert(id, count);
        }
    }

    /// `summary` is whichever of `before` and `now` exists.
    fn update_releases(
        &mut self,
        summary: &Summary,
        before: Option<&Summary>,
        now: Option<&Summary>,
    ) {
        let summaries = before.into_iter().chain(now);
        let releases: BTreeSet<_> = summaries
            .flat_map(|summary| summary.releases.keys())
            .collect();
        for release in releases {
            let entry_before = before.and_then(|before| before.releases.get(release));
            let entry_now = now.and_then(|now| now.releases.get(release));
            if entry_before.is_some() != entry_now.is_some() {
                self.set_managing(summary, release, entry_now.is_some());
            }
            let owner = self.owner_of(&summary.cluster, release);
            let has_other_owner = owner.is_some_and(|owner| owner != summary.profile);
            if !self.emits_releases || has_other_owner || entry_now == entry_before {
                continue;
            }
            let newest = match entry_now {
                // While an upgrade is under way, the version that was known last still stands.
                Some(None) => continue,
                Some(Some(chart)) => Some(Arc::new(chart.to_revision())),
                None => None,
            };
            let release = release.clone();
            self.emit_for(&summary.cluster, Change::Release { release, newest });
        }
    }

    /// Records whether the summary's profile says that it manages the release, and emits a change of the owner.
    fn set_managing(&mut self, summary: &Summary, release: &ReleaseKey, is_managing: bool) {
        let key = (summary.cluster.clone(), release.clone());
        let managers = self.managers.entry(key).or_default();
        let owner_before = managers.last().cloned();
        managers.retain(|profile| *profile != summary.profile);
        if is_managing {
            managers.push(summary.profile.clone());
        }
        let owner = managers.last().cloned();
        if owner != owner_before {
            let change = Change::Owner {
                release: release.clone(),
                profile: owner,
            };
            self.emit_for(&summary.cluster, change);
        }
    }

    fn owner_of(&self, cluster: &Name, release: &ReleaseKey) -> Option<Name> {
        let managers = self.managers.get(&(cluster.clone(), release.clone()))?;
        managers.last().cloned()
    }
}

/// A SveltosCluster and the versions of Cluster API each say in their own way that a cluster is ready.
fn is_ready(cluster: &Value) -> bool {
    let status = &cluster["status"];
    let is_initialized = status["ready"] == true
        || status["controlPlaneReady"] == true
        || status["initialization"]["controlPlaneInitialized"] == true
        || has_condition(cluster, "ControlPlaneInitialized");
    is_initialized && status["connectionStatus"] != "Down"
}

impl Profile {
    /// Reads the JSON itself, since a real Sveltos may be newer than the twin, and accept a profile that does not parse.
    fn read(object: &Value) -> Self {
        let spec = &object["spec"];
        let status = &object["status"];
        let matching = cluster_names(&status["matchingClusters"]);
        let updating = cluster_names(&status["updatingClusters"]["clusters"]);
        let updated = cluster_names(&status["updatedClusters"]["clusters"]);
        let slots = slot_count(&spec["maxUpdate"], matching.len());
        let mut rollout = Rollout::default();
        // Sveltos empties both lists once the last cluster has its slot.
        if slots > 0 && !(updating.is_empty() && updated.is_empty()) {
            let held = matching
                .iter()
                .filter(|cluster| !updating.contains(*cluster) && !updated.contains(*cluster));
            rollout = Rollout {
                slots,
                updating: updating.len(),
                held: held.count(),
            };
        }
        // A namespaced Profile refers to others of its own namespace.
        let profile_name = |name: &Value| match metadata(object, "namespace") {
            "" => Name::from(text(name)),
            namespace => format!("{namespace}/{}", text(name)).into(),
        };
        let outline = ProfileOutline {
            depends_on: items(&spec["dependsOn"]).map(profile_name).collect(),
            transition_from: items(&spec["transitionFrom"]).map(profile_name).collect(),
            releases: items(&spec["helmCharts"]).map(release_of_entry).collect(),
            limited: slot_count(&spec["maxUpdate"], 1) > 0,
            trigger: object["metadata"]["labels"][TRIGGER_LABEL]
                .as_str()
                .map(Name::from),
        };
        Self {
            spec: Some(Digest::of(spec)),
            outline: Arc::new(outline),
            updating,
            updated,
            rollout,
        }
    }
}

/// The `namespace/name` of each cluster in a list of references.
fn cluster_names(references: &Value) -> BTreeSet<Name> {
    let name = |cluster: &Value| {
        format!("{}/{}", text(&cluster["namespace"]), text(&cluster["name"])).into()
    };
    items(references).map(name).collect()
}

/// How many of so many clusters `maxUpdate` lets update at once, where 0 means no limit.
fn slot_count(max_update: &Value, clusters: usize) -> usize {
    match text(max_update).strip_suffix('%') {
        Some(percent) => {
            let percent: usize = percent.parse().unwrap_or(0);
            percent.saturating_mul(clusters).div_ceil(100)
        }
        None => max_update.as_u64().unwrap_or(0) as usize,
    }
}

#[cfg(test)]
mod tests;
