//! What keeps a settled fleet from being converged, causes before consequences.

use std::collections::BTreeMap;

use fleet_twin_model::Name;
use fleet_twin_model::api::Feature;
use fleet_twin_model::event::{ClusterId, FeatureStatus, StallKind, UnknownScope};
use fleet_twin_model::wording::count;

use super::{ClusterView, Fleet, ProfileView, SummaryView};

/// One reason, and the clusters that it holds up.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Blocker {
    /// The profile's name, or `Kind name` for an object that is no profile.
    pub profile: Name,
    pub kind: StallKind,
    pub reason: String,
    pub clusters: Vec<Name>,
    /// This is false if the blocker only follows from another.
    #[serde(rename = "root")]
    pub is_cause: bool,
    #[serde(rename = "unknown")]
    pub is_unknown: bool,
}

/// The order in which blockers are listed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Cause,
    Unknown,
    Consequence,
}

impl Rank {
    fn of(kind: StallKind) -> Self {
        if kind == StallKind::Unknown {
            Self::Unknown
        } else if kind.waits_for_other_summary() || kind == StallKind::RolloutHeld {
            Self::Consequence
        } else {
            Self::Cause
        }
    }
}

/// The clusters with an equal key share one blocker. Blockers are listed in the order of their keys.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct GroupKey {
    rank: Rank,
    profile: Name,
    reason: String,
    kind: StallKind,
}

impl GroupKey {
    fn into_blocker(self, mut clusters: Vec<Name>) -> Blocker {
        clusters.sort_by(|a, b| natord::compare(a, b));
        clusters.dedup();
        Blocker {
            profile: self.profile,
            kind: self.kind,
            reason: self.reason,
            clusters,
            is_cause: self.rank != Rank::Consequence,
            is_unknown: self.rank == Rank::Unknown,
        }
    }
}

impl Fleet {
    pub fn blockers(&self) -> Vec<Blocker> {
        let mut groups: BTreeMap<GroupKey, Vec<Name>> = BTreeMap::new();
        let mut add = |profile: Name, kind, reason: String, cluster: Option<&ClusterView>| {
            let key = GroupKey {
                rank: Rank::of(kind),
                profile,
                reason,
                kind,
            };
            let clusters = groups.entry(key).or_default();
            clusters.extend(cluster.map(|cluster| cluster.handle.name.clone()));
        };
        for cluster in self.managed() {
            for summary in &cluster.summaries {
                for (kind, reason) in summary_reasons(cluster, summary) {
                    let profile = self.general_profile(&summary.profile, cluster);
                    add(profile, kind, cluster.generalize(&reason), Some(cluster));
                }
            }
            for (object, stall) in &cluster.stalls {
                add(object.clone(), stall.kind, stall.to_string(), Some(cluster));
            }
        }
        if let Some(management) = self.cluster(ClusterId::MANAGEMENT) {
            for (object, stall) in &management.stalls {
                add(object.clone(), stall.kind, stall.to_string(), None);
            }
        }
        for (name, profile) in &self.profiles {
            if profile.held > 0 {
                let reason = held_rollout_reason(profile);
                add(name.clone(), StallKind::RolloutHeld, reason, None);
            }
        }
        groups
            .into_iter()
            .map(|(key, clusters)| key.into_blocker(clusters))
            .collect()
    }
}

fn held_rollout_reason(profile: &ProfileView) -> String {
    let held = count(profile.held, "cluster");
    if profile.slots == 0 {
        return format!("{held} cannot be given a summary");
    }
    let slots = count(profile.slots, "slot");
    format!("maxUpdate holds back {held}, with {slots} taken")
}

fn summary_reasons(cluster: &ClusterView, summary: &SummaryView) -> Vec<(StallKind, String)> {
    if let Some(waiting) = &summary.waiting {
        return vec![(waiting.kind, waiting.to_string())];
    }
    Feature::ALL
        .into_iter()
        .filter_map(|feature| feature_reason(cluster, summary, feature))
        .collect()
}

/// Why a feature is not done, if it is not.
fn feature_reason(
    cluster: &ClusterView,
    summary: &SummaryView,
    feature: Feature,
) -> Option<(StallKind, String)> {
    let (status, message) = summary.status(feature)?;
    if matches!(status, FeatureStatus::Provisioned | FeatureStatus::Removed) {
        return None;
    }
    if matches!(
        status,
        FeatureStatus::Provisioning | FeatureStatus::Removing
    ) {
        let wanted = UnknownScope::Profile {
            profile: summary.profile.clone(),
            feature: Some(feature),
        };
        let newest = cluster.unknowns.iter().rfind(|(scope, _)| *scope == wanted);
        if let Some((_, unknown)) = newest {
            let reason = format!("{feature} is unknown: {}", unknown.cause);
            return Some((StallKind::Unknown, reason));
        }
    }
    match summary.stall_kind(feature) {
        Some(kind) => Some((kind, format!("{feature} {status}: {message}"))),
        None => Some((StallKind::Unfinished, format!("{feature} stays {status}"))),
    }
}
