//! Shows an export as the real Sveltos left it.
//!
//! The engine takes only finished work from an export, and tries the rest again. But a failure in a
//! real cluster may have a cause that the twin cannot know, so its statuses are laid over the scene.

use std::collections::{BTreeMap, BTreeSet};

use fleet_twin_model::Name;
use fleet_twin_model::api::{ExportedSummary, Feature, Manifest, Profile, items};
use fleet_twin_model::event::{Change, ClusterRef, Event, FeatureStatus, Stall};
use fleet_twin_model::status_message::StatusMessage;
use fleet_twin_timeline::view::{ClusterView, SummaryView};
use serde_json::Value;

use crate::Scene;

/// Gives the summaries and the rollouts of `scene` the statuses that the export records.
pub(super) fn overlay(scene: &mut Scene, summaries: &[ExportedSummary<'_>]) {
    let fleet = scene.fleet.clone();
    let profiles: BTreeMap<&Name, (&Manifest, &Profile)> = fleet
        .profiles
        .keys()
        .filter_map(|name| {
            let manifest = &*fleet.stored_profile(name)?.manifest;
            Some((name, (manifest, manifest.profile()?.as_ref())))
        })
        .collect();
    let clusters: BTreeMap<&str, &ClusterView> = fleet
        .managed()
        .map(|cluster| (&*cluster.handle.name, cluster))
        .collect();
    let mut fold = |cluster: Option<&ClusterRef>, change| {
        scene.fold(&Event {
            t: fleet.now,
            cluster: cluster.cloned(),
            change,
        });
    };
    for name in profiles.keys() {
        // From here on a summary is behind, unless it is given the spec again.
        fold(
            None,
            Change::Profile {
                profile: (*name).clone(),
                outline: fleet.profiles[*name].outline.clone(),
            },
        );
    }
    for exported in summaries {
        let Some(cluster) = clusters.get(&*exported.cluster()) else {
            continue;
        };
        let Some(summary) = cluster
            .summaries
            .iter()
            .find(|summary| exported.belongs_to_profile(&summary.profile))
        else {
            continue;
        };
        let profile = summary.profile.clone();
        if profiles.get(&profile).is_some_and(|(manifest, current)| {
            has_spec_of(exported.profile_spec(), manifest, current)
        }) {
            fold(
                Some(&cluster.handle),
                Change::Spec {
                    profile,
                    features: summary.features,
                },
            );
        }
        for change in statuses(summary, *exported) {
            fold(Some(&cluster.handle), change);
        }
    }
    for (name, (manifest, profile)) in &profiles {
        let (holders, rollout) = rollout(name, manifest, profile);
        for cluster in holders.iter().filter_map(|holder| clusters.get(&**holder)) {
            fold(
                Some(&cluster.handle),
                Change::Slot {
                    profile: (*name).clone(),
                    taken: true,
                },
            );
        }
        fold(None, rollout);
    }
}

fn path(namespace: &Value, name: &Value) -> String {
    format!(
        "{}/{}",
        namespace.as_str().unwrap_or_default(),
        name.as_str().unwrap_or_default()
    )
}

/// Whether a summary's copy of the spec is the profile's present one, however each is spelled.
fn has_spec_of(copy: &Value, manifest: &Manifest, profile: &Profile) -> bool {
    if copy.is_null() || *copy == manifest.body()["spec"] {
        return true;
    }
    manifest
        .edited(|body| body["spec"] = copy.clone())
        .is_ok_and(|copied| {
            copied
                .profile()
                .is_some_and(|copied| copied.digest == profile.digest)
        })
}

fn statuses(summary: &SummaryView, exported: ExportedSummary<'_>) -> Vec<Change> {
    let conflicts = exported.releases().filter_map(|release| {
        let message = StatusMessage::ReleaseConflict {
            release: &release.key,
            keeper: release.conflict?,
        };
        Some(message.to_string())
    });
    let conflicts = conflicts.collect::<Vec<_>>().join(" ");
    let features = exported.features().filter_map(|entry| {
        let feature = entry.feature;
        let status = entry.status.ok()?;
        let is_lost = feature == Feature::Helm && status == FeatureStatus::FailedNonRetriable;
        let fallback: &str = if is_lost { &conflicts } else { "" };
        let stall = Stall::recognize(entry.failure.unwrap_or(fallback));
        Some(Change::summary(
            summary.profile.clone(),
            feature,
            status,
            stall.as_ref(),
        ))
    });
    let waiting = Change::waiting(summary.profile.clone(), exported.waiting().as_ref());
    features.chain([waiting]).collect()
}

/// The clusters that hold a profile's slots, and the totals of its rollout.
fn rollout(name: &Name, manifest: &Manifest, profile: &Profile) -> (BTreeSet<String>, Change) {
    let status = &manifest.body()["status"];
    let cluster_names = |list: &Value| {
        BTreeSet::from_iter(
            items(list).map(|reference| path(&reference["namespace"], &reference["name"])),
        )
    };
    let matching = cluster_names(&status["matchingClusters"]);
    let updated = cluster_names(&status["updatedClusters"]["clusters"]);
    let holders = cluster_names(&status["updatingClusters"]["clusters"]);
    let slots = if holders.is_empty() {
        None
    } else {
        profile.spec.slots(matching.len())
    };
    let held = match slots {
        Some(_) => matching
            .difference(&holders)
            .filter(|cluster| !updated.contains(*cluster))
            .count(),
        None => 0,
    };
    let rollout = Change::Rollout {
        profile: name.clone(),
        slots: slots.unwrap_or(0),
        updating: holders.len(),
        held,
    };
    (holders, rollout)
}
