//! What keeps a settled fleet from being converged, causes before consequences.

use std::collections::BTreeMap;

use fleet_twin_engine::Name;
use fleet_twin_engine::api::Feature;
use fleet_twin_engine::event::{ClusterId, FeatureStatus, UnknownScope};
use fleet_twin_engine::sentence::Gist;

use super::{ClusterView, Fleet, SummaryView};
use crate::words::count;

/// One reason, and the clusters that it holds up.
#[derive(Debug, Clone, serde::Serialize)]
pub(crate) struct Blocker {
    /// Or `Kind name`, for an object that is no profile.
    pub profile: Name,
    pub reason: String,
    pub clusters: Vec<Name>,
    /// False if it only follows from another blocker.
    #[serde(rename = "root")]
    pub is_cause: bool,
    #[serde(rename = "unknown")]
    pub is_unknown: bool,
}

impl Blocker {
    /// Whether a feature is still at work, with no failure to show.
    pub fn is_unfinished(&self) -> bool {
        Feature::ALL.into_iter().any(|feature| self.reason == stays(feature, FeatureStatus::Provisioning))
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Cause,
    Unknown,
    Consequence,
}

impl Fleet {
    pub(crate) fn blockers(&self) -> Vec<Blocker> {
        let mut groups: BTreeMap<(Rank, Name, String), Vec<Name>> = BTreeMap::new();
        for cluster in self.managed() {
            for summary in &cluster.summaries {
                for (rank, reason) in reasons(cluster, summary) {
                    let key =
                        (rank, self.general_profile(&summary.profile, cluster), cluster.generalize(&reason));
                    groups.entry(key).or_default().push(cluster.handle.name.clone());
                }
            }
            for (by, reason) in &cluster.stalls {
                groups
                    .entry((Rank::Cause, by.clone(), reason.to_string()))
                    .or_default()
                    .push(cluster.handle.name.clone());
            }
        }
        for (by, reason) in self.cluster(ClusterId::MANAGEMENT).into_iter().flat_map(|view| &view.stalls) {
            groups.insert((Rank::Cause, by.clone(), reason.to_string()), Vec::new());
        }
        for (name, profile) in self.profiles.iter().filter(|(_, profile)| profile.held > 0) {
            let reason = match profile.slots {
                0 => format!("{} cannot be given a summary", count(profile.held, "cluster")),
                slots => format!(
                    "maxUpdate holds back {}, with {} taken",
                    count(profile.held, "cluster"),
                    count(slots, "slot")
                ),
            };
            groups.insert((Rank::Consequence, name.clone(), reason), Vec::new());
        }
        let blocker = |((rank, profile, reason), mut clusters): ((Rank, Name, String), Vec<Name>)| {
            clusters.sort_by(|a, b| natord::compare(a, b));
            clusters.dedup();
            Blocker {
                profile,
                reason,
                clusters,
                is_cause: rank != Rank::Consequence,
                is_unknown: rank == Rank::Unknown,
            }
        };
        groups.into_iter().map(blocker).collect()
    }
}

fn stays(feature: Feature, status: FeatureStatus) -> String {
    format!("{feature} stays {status}")
}

fn reasons(cluster: &ClusterView, summary: &SummaryView) -> Vec<(Rank, String)> {
    if let Some(waiting) = &summary.waiting {
        let waits_on_other = Gist::of(waiting).is_some_and(Gist::awaits_other);
        return vec![(if waits_on_other { Rank::Consequence } else { Rank::Cause }, waiting.to_string())];
    }
    let unknown = |feature: Feature| {
        let is_about = |scope: &UnknownScope| {
            *scope == UnknownScope::Profile { profile: summary.profile.clone(), feature: Some(feature) }
        };
        cluster.unknowns.iter().rev().find(|(scope, _)| is_about(scope)).map(|(_, unknown)| &unknown.cause)
    };
    let reason = |feature: Feature| match summary.status(feature)? {
        (FeatureStatus::Provisioned | FeatureStatus::Removed, _) => None,
        (FeatureStatus::Provisioning | FeatureStatus::Removing, _) if unknown(feature).is_some() => {
            Some((Rank::Unknown, format!("{feature} is unknown: {}", unknown(feature)?)))
        }
        (status, message) if message.is_empty() => Some((Rank::Cause, stays(feature, status))),
        (status, message) => Some((Rank::Cause, format!("{feature} {status}: {message}"))),
    };
    Feature::ALL.into_iter().filter_map(reason).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::bench::{app, apply};
    use crate::{Overrides, Run, Scenario};

    #[test]
    fn a_template_error_is_a_cause_whatever_it_says() {
        let mut spec = app(0, "1.0.0");
        spec["helmCharts"][0]["chartVersion"] = r#"{{ fail "this profile needs a version" }}"#.into();
        let fleet = json!([{"name": "edge", "labels": {"env": "prod"}}]);
        let text = json!({"fleet": fleet, "steps": [apply("app", &spec), "settle"]}).to_string();
        let scenario = Scenario::from_text(&text, &Overrides::default()).unwrap();
        let mut run = Run::new(&scenario);
        run.play();
        let blockers = run.timeline.fleet.blockers();
        assert!(
            matches!(&blockers[..], [it] if it.is_cause && it.reason.contains("needs a version")),
            "{blockers:?}"
        );
    }
}
