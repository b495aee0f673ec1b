//! A management cluster's clusters, profiles and summaries, as changes of the timeline.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::api::keys::TRIGGER_LABEL;
use fleet_twin_model::api::{Labels, ReleaseKey, items};
use fleet_twin_model::event::{Change, ClusterId, ClusterRef, Event, ProfileOutline, Revision};
use fleet_twin_model::{Digest, Name, Time};
use serde::Deserialize;
use serde_json::Value;

use super::summary::{Summary, release_of};
use super::{is_cluster, path, text};
use crate::cluster::{Presence, metadata};

/// What has been told of the management cluster, so that only changes are.
#[derive(Default)]
pub(super) struct Mirror {
    /// Whether releases are told as the summaries have them, for want of Helm's own records.
    pub tells_releases: bool,
    ids: BTreeMap<Name, ClusterId>,
    clusters: BTreeMap<Name, (Arc<Labels>, bool, bool)>,
    profiles: BTreeMap<Name, Profile>,
    /// By `namespace/name`.
    summaries: BTreeMap<String, Summary>,
    /// The profiles that say they manage each release. During a takeover two do, and the later one is right.
    claims: BTreeMap<(Name, ReleaseKey), Vec<Name>>,
    /// How many summaries are at work on each cluster that has any.
    at_work: BTreeMap<ClusterId, usize>,
    told: Vec<(Option<ClusterRef>, Change)>,
}

#[derive(Default)]
struct Profile {
    spec: Option<Digest>,
    outline: Arc<ProfileOutline>,
    /// The clusters that hold a slot, and those that are through.
    updating: BTreeSet<Name>,
    updated: BTreeSet<Name>,
    /// Slots, updating clusters and held clusters.
    rollout: (usize, usize, usize),
}

impl Mirror {
    /// Takes an object that is new, has changed or is gone. One of any other kind is ignored.
    pub fn fold(&mut self, object: &Value, presence: Presence) {
        match text(&object["kind"]) {
            _ if is_cluster(object) => self.cluster(object, presence),
            _ if !text(&object["apiVersion"])
                .starts_with(fleet_twin_model::api::kinds::CONFIG_GROUP) => {}
            "ClusterProfile" | "Profile" => self.profile(object, presence),
            "ClusterSummary" => self.summary(object, presence),
            _ => {}
        }
    }

    /// After the first lists. Retells each rollout that is under way, so that its held clusters read as older.
    pub fn join_rollouts(&mut self) {
        let holding = self
            .profiles
            .iter()
            .filter(|(_, profile)| profile.rollout.2 > 0);
        for (name, profile) in holding {
            self.told.push((
                None,
                Change::Profile {
                    profile: name.clone(),
                    outline: profile.outline.clone(),
                },
            ));
            let has_spec = |it: &&Summary| {
                it.profile == *name
                    && (profile.updating.contains(&it.cluster)
                        || profile.updated.contains(&it.cluster))
            };
            for summary in self.summaries.values().filter(has_spec) {
                let cluster = ClusterRef {
                    id: self.ids[&summary.cluster],
                    name: summary.cluster.clone(),
                };
                self.told.push((
                    Some(cluster),
                    Change::Spec {
                        profile: name.clone(),
                        features: summary.features,
                    },
                ));
            }
        }
    }

    /// The changes since the last call.
    pub fn events(&mut self, t: Time) -> impl Iterator<Item = Event> {
        self.told
            .drain(..)
            .map(move |(cluster, change)| Event { t, cluster, change })
    }

    /// The clusters that Sveltos is changing.
    pub fn updating(&self) -> impl Iterator<Item = ClusterId> {
        self.at_work.keys().copied()
    }

    /// The cluster called `namespace/name`. Ids are given out as clusters come up.
    pub fn handle(&mut self, name: &Name) -> ClusterRef {
        let next = ClusterId(self.ids.len() as u32 + 1);
        ClusterRef {
            id: *self.ids.entry(name.clone()).or_insert(next),
            name: name.clone(),
        }
    }

    fn tell(&mut self, cluster: &Name, change: Change) {
        let cluster = self.handle(cluster);
        self.told.push((Some(cluster), change));
    }

    fn cluster(&mut self, object: &Value, presence: Presence) {
        let (name, status): (Name, _) = (path(object).into(), &object["status"]);
        if !presence.exists() {
            self.clusters.remove(&name);
            return self.tell(&name, Change::ClusterDeleted);
        }
        let labels =
            Arc::new(Labels::deserialize(&object["metadata"]["labels"]).unwrap_or_default());
        let flags = [
            &status["ready"],
            &status["controlPlaneReady"],
            &status["initialization"]["controlPlaneInitialized"],
        ];
        let is_initialized = items(&status["conditions"]).any(|condition| {
            condition["type"] == "ControlPlaneInitialized" && condition["status"] == "True"
        });
        let ready = (is_initialized || flags.iter().any(|flag| **flag == true))
            && status["connectionStatus"] != "Down";
        let now = (labels.clone(), ready, object["spec"]["paused"] == true);
        if self.clusters.insert(name.clone(), now.clone()).as_ref() != Some(&now) {
            self.tell(
                &name,
                Change::Cluster {
                    labels,
                    ready,
                    paused: now.2,
                },
            );
        }
    }

    fn profile(&mut self, object: &Value, presence: Presence) {
        let name: Name = path(object).into();
        let before = self.profiles.remove(&name).unwrap_or_default();
        let now = if presence.exists() {
            Profile::read(object)
        } else {
            Profile::default()
        };
        if presence.exists() && now.spec != before.spec {
            self.told.push((
                None,
                Change::Profile {
                    profile: name.clone(),
                    outline: now.outline.clone(),
                },
            ));
        }
        let freed = before
            .updating
            .difference(&now.updating)
            .map(|cluster| (cluster, false));
        for (cluster, taken) in freed.chain(
            now.updating
                .difference(&before.updating)
                .map(|cluster| (cluster, true)),
        ) {
            if self.ids.contains_key(cluster) {
                self.tell(
                    cluster,
                    Change::Slot {
                        profile: name.clone(),
                        taken,
                    },
                );
            }
        }
        if now.rollout != before.rollout {
            let (slots, updating, held) = now.rollout;
            self.told.push((
                None,
                Change::Rollout {
                    profile: name.clone(),
                    slots,
                    updating,
                    held,
                },
            ));
        }
        if presence.exists() {
            self.profiles.insert(name, now);
        } else {
            self.told
                .push((None, Change::ProfileDeleted { profile: name }));
        }
    }

    fn summary(&mut self, object: &Value, presence: Presence) {
        let before = self.summaries.remove(&path(object));
        let now = Summary::read(object).filter(|_| presence.exists());
        let Some((cluster, profile)) = now
            .iter()
            .chain(&before)
            .map(|it| (it.cluster.clone(), it.profile.clone()))
            .next()
        else {
            return;
        };
        let id = self.handle(&cluster).id;
        let works = |summary: &Option<Summary>| {
            usize::from(summary.as_ref().is_some_and(Summary::is_at_work))
        };
        let at_work = self.at_work.remove(&id).unwrap_or(0) + works(&now) - works(&before);
        self.at_work.extend((at_work > 0).then_some((id, at_work)));
        self.releases(&cluster, &profile, [before.as_ref(), now.as_ref()]);
        let changes = now
            .as_ref()
            .map_or(vec![Change::SummaryDeleted { profile }], |now| {
                now.changes_since(before.as_ref())
            });
        changes
            .into_iter()
            .for_each(|change| self.tell(&cluster, change));
        self.summaries.extend(now.map(|now| (path(object), now)));
    }

    fn releases(&mut self, cluster: &Name, profile: &Name, summaries: [Option<&Summary>; 2]) {
        let releases: BTreeSet<_> = summaries
            .iter()
            .flatten()
            .flat_map(|summary| summary.releases.keys())
            .collect();
        for release in releases {
            let [before, now] = summaries.map(|summary| summary?.releases.get(release));
            let claims = self
                .claims
                .entry((cluster.clone(), release.clone()))
                .or_default();
            let was = claims.last().cloned();
            if before.is_some() != now.is_some() {
                claims.retain(|other| other != profile);
                claims.extend(now.map(|_| profile.clone()));
            }
            let owner = claims.last().cloned();
            let is_ours_to_tell = owner.as_ref().is_none_or(|owner| owner == profile);
            if owner != was {
                self.tell(
                    cluster,
                    Change::Owner {
                        release: release.clone(),
                        profile: owner,
                    },
                );
            }
            // While an upgrade is under way, the version that was known last still stands.
            if self.tells_releases && is_ours_to_tell && now != before && now != Some(&None) {
                let newest = now.cloned().flatten().map(|(chart, version, status)| {
                    Arc::new(Revision {
                        chart,
                        version,
                        revision: 0,
                        status,
                        values: Arc::default(),
                        defaults: None,
                        modelled: false,
                        unseen: None,
                    })
                });
                self.tell(
                    cluster,
                    Change::Release {
                        release: release.clone(),
                        newest,
                    },
                );
            }
        }
    }
}

impl Profile {
    fn read(object: &Value) -> Self {
        let (spec, status) = (&object["spec"], &object["status"]);
        let sibling = |name: &Value| match metadata(object, "namespace") {
            "" => Name::from(text(name)),
            namespace => format!("{namespace}/{}", text(name)).into(),
        };
        let clusters = |list: &Value| -> BTreeSet<Name> {
            items(list)
                .map(|it| format!("{}/{}", text(&it["namespace"]), text(&it["name"])).into())
                .collect()
        };
        let matching = clusters(&status["matchingClusters"]);
        let [updating, updated] =
            ["updatingClusters", "updatedClusters"].map(|list| clusters(&status[list]["clusters"]));
        let slots = |of: usize| match text(&spec["maxUpdate"]).strip_suffix('%') {
            Some(percent) => (percent.parse().unwrap_or(0_usize).saturating_mul(of)).div_ceil(100),
            None => spec["maxUpdate"].as_u64().unwrap_or(0) as usize,
        };
        // Sveltos empties both lists once the last cluster has its slot.
        let rollout = match slots(matching.len()) {
            slots if slots == 0 || (updating.is_empty() && updated.is_empty()) => (0, 0, 0),
            slots => {
                let held = matching
                    .iter()
                    .filter(|it| !updating.contains(*it) && !updated.contains(*it));
                (slots, updating.len(), held.count())
            }
        };
        let outline = ProfileOutline {
            depends_on: items(&spec["dependsOn"]).map(sibling).collect(),
            transition_from: items(&spec["transitionFrom"]).map(sibling).collect(),
            releases: items(&spec["helmCharts"]).map(release_of).collect(),
            limited: slots(1) > 0,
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

#[cfg(test)]
mod tests;
