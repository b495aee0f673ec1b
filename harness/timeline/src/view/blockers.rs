//! What keeps a settled fleet from being converged, causes before consequences.

use std::collections::BTreeMap;

use fleet_twin_model::Name;
use fleet_twin_model::api::Feature;
use fleet_twin_model::event::{ClusterId, FeatureStatus, StallKind, UnknownScope};
use fleet_twin_model::wording::count;

use super::{ClusterView, Fleet, SummaryView};

/// One reason, and the clusters that it holds up.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Blocker {
    /// Or `Kind name`, for an object that is no profile.
    pub profile: Name,
    pub kind: StallKind,
    pub reason: String,
    pub clusters: Vec<Name>,
    /// False if it only follows from another blocker.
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
        } else if kind.awaits_other() || kind == StallKind::RolloutHeld {
            Self::Consequence
        } else {
            Self::Cause
        }
    }
}

impl Fleet {
    pub fn blockers(&self) -> Vec<Blocker> {
        let mut groups: BTreeMap<(Rank, Name, String, StallKind), Vec<Name>> = BTreeMap::new();
        let mut add = |profile: Name, kind, reason: String, cluster: Option<&ClusterView>| {
            let clusters = groups
                .entry((Rank::of(kind), profile, reason, kind))
                .or_default();
            clusters.extend(cluster.map(|cluster| cluster.handle.name.clone()));
        };
        for cluster in self.managed() {
            for summary in &cluster.summaries {
                for (kind, reason) in reasons(cluster, summary) {
                    let profile = self.general_profile(&summary.profile, cluster);
                    add(profile, kind, cluster.generalize(&reason), Some(cluster));
                }
            }
            for (by, stall) in &cluster.stalls {
                add(by.clone(), stall.kind, stall.to_string(), Some(cluster));
            }
        }
        for (by, stall) in self
            .cluster(ClusterId::MANAGEMENT)
            .into_iter()
            .flat_map(|view| &view.stalls)
        {
            add(by.clone(), stall.kind, stall.to_string(), None);
        }
        for (name, profile) in self.profiles.iter().filter(|(_, profile)| profile.held > 0) {
            let held = count(profile.held, "cluster");
            let reason = match profile.slots {
                0 => format!("{held} cannot be given a summary"),
                slots => format!(
                    "maxUpdate holds back {held}, with {} taken",
                    count(slots, "slot")
                ),
            };
            add(name.clone(), StallKind::RolloutHeld, reason, None);
        }
        let mut blockers = Vec::new();
        for ((rank, profile, reason, kind), mut clusters) in groups {
            clusters.sort_by(|a, b| natord::compare(a, b));
            clusters.dedup();
            let is_cause = rank != Rank::Consequence;
            blockers.push(Blocker {
                profile,
                kind,
                reason,
                clusters,
                is_cause,
                is_unknown: rank == Rank::Unknown,
            });
        }
        blockers
    }
}

fn reasons(cluster: &ClusterView, summary: &SummaryView) -> Vec<(StallKind, String)> {
    if let Some(waiting) = &summary.waiting {
        return vec![(waiting.kind, waiting.to_string())];
    }
    let unknown = |feature: Feature| {
        let is_about = |scope: &UnknownScope| {
            *scope
                == UnknownScope::Profile {
                    profile: summary.profile.clone(),
                    feature: Some(feature),
                }
        };
        cluster
            .unknowns
            .iter()
            .rev()
            .find(|(scope, _)| is_about(scope))
            .map(|(_, unknown)| &unknown.cause)
    };
    let reason = |feature: Feature| match (summary.status(feature)?, summary.stall_kind(feature)) {
        ((FeatureStatus::Provisioned | FeatureStatus::Removed, _), _) => None,
        ((FeatureStatus::Provisioning | FeatureStatus::Removing, _), _)
            if unknown(feature).is_some() =>
        {
            Some((
                StallKind::Unknown,
                format!("{feature} is unknown: {}", unknown(feature)?),
            ))
        }
        ((status, _), None) => Some((StallKind::Unfinished, format!("{feature} stays {status}"))),
        ((status, message), Some(kind)) => Some((kind, format!("{feature} {status}: {message}"))),
    };
    Feature::ALL.into_iter().filter_map(reason).collect()
}
