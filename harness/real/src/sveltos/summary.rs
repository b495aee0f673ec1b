//! What a ClusterSummary says, in the timeline's terms.

use std::collections::BTreeMap;

use fleet_twin_engine::api::{Feature, ReleaseKey, items};
use fleet_twin_engine::event::{Change, FeatureStatus, Features, ReleaseStatus, Unknown, UnknownScope};
use fleet_twin_engine::{Digest, Name};
use serde::Deserialize;
use serde_json::Value;

use super::text;
use crate::cluster::{is_terminating, metadata};

/// Parts of the `dependencies` messages that mean "not yet".
const UNMET: [&str; 3] = ["is a dependency", "still depends on this profile", "is replacing this profile"];

pub(super) struct Summary {
    pub cluster: Name,
    pub profile: Name,
    pub features: Features,
    spec: Digest,
    /// A status that is no [`FeatureStatus`] is kept as it is spelled.
    statuses: BTreeMap<Feature, (Result<FeatureStatus, Name>, Name)>,
    waiting: Name,
    is_leaving: bool,
    /// The releases that it manages, each with its chart, version and status once those are known.
    pub releases: BTreeMap<ReleaseKey, Option<(Name, Name, ReleaseStatus)>>,
}

/// The cluster that a summary, a report or a configuration is about.
pub(super) fn cluster_of(object: &Value) -> Option<Name> {
    let labelled = &object["metadata"]["labels"]["projectsveltos.io/cluster-name"];
    let name = object["spec"]["clusterName"].as_str().or(labelled.as_str())?;
    Some(format!("{}/{name}", metadata(object, "namespace")).into())
}

/// The profile that a summary belongs to, as the timeline names it.
pub(super) fn profile_of(summary: &Value) -> Option<Name> {
    let owners =
        items(&summary["metadata"]["ownerReferences"]).map(|owner| (text(&owner["kind"]), &owner["name"]));
    let labels = &summary["metadata"]["labels"];
    let labelled = [
        ("ClusterProfile", &labels["projectsveltos.io/cluster-profile-name"]),
        ("Profile", &labels["projectsveltos.io/profile-name"]),
    ];
    owners.chain(labelled).find_map(|(kind, name)| match kind {
        "ClusterProfile" => Some(name.as_str()?.into()),
        "Profile" => Some(format!("{}/{}", metadata(summary, "namespace"), name.as_str()?).into()),
        _ => None,
    })
}

/// The release of an entry of `helmCharts` or of `helmReleaseSummaries`.
pub(super) fn release_of(entry: &Value) -> ReleaseKey {
    ReleaseKey::new(text(&entry["releaseNamespace"]), text(&entry["releaseName"]))
}

impl Summary {
    pub fn read(object: &Value) -> Option<Self> {
        let (spec, status) = (&object["spec"]["clusterProfileSpec"], &object["status"]);
        let fields = Feature::ALL.into_iter().zip(["policyRefs", "helmCharts", "kustomizationRefs"]);
        let dependencies = text(&status["dependencies"]);
        let statuses = items(&status["featureSummaries"]).filter_map(|entry| {
            let state = match entry["status"].as_str()? {
                "AgentRemoving" => Ok(FeatureStatus::Removing),
                other => FeatureStatus::deserialize(&entry["status"]).map_err(|_| other.into()),
            };
            let message = if state == Ok(FeatureStatus::Blocked) {
                dependencies
            } else {
                text(&entry["failureMessage"])
            };
            Some((Feature::deserialize(&entry["featureID"]).ok()?, (state, message.into())))
        });
        let waiting = match text(&status["failureMessage"]) {
            _ if status["reconciliationSuspended"] == true => {
                status["suspensionReason"].as_str().unwrap_or("it is suspended")
            }
            _ if UNMET.iter().any(|words| dependencies.contains(words)) => dependencies,
            failure => failure,
        };
        let mut summary = Self {
            cluster: cluster_of(object)?,
            profile: profile_of(object)?,
            features: fields
                .filter(|(_, field)| items(&spec[field]).next().is_some())
                .map(|(it, _)| it)
                .collect(),
            spec: Digest::of(spec),
            statuses: statuses.collect(),
            waiting: waiting.into(),
            is_leaving: is_terminating(object),
            releases: BTreeMap::new(),
        };
        let managed = items(&status["helmReleaseSummaries"]).filter(|entry| entry["status"] == "Managing");
        summary.releases = managed.map(|entry| (release_of(entry), summary.installed(entry, spec))).collect();
        Some(summary)
    }

    /// Sveltos records a version after a success. Older versions of it record none, and the spec's stands in.
    fn installed(&self, entry: &Value, spec: &Value) -> Option<(Name, Name, ReleaseStatus)> {
        let is_provisioned =
            self.statuses.get(&Feature::Helm).is_some_and(|it| it.0 == Ok(FeatureStatus::Provisioned));
        let asked =
            items(&spec["helmCharts"]).find(|chart| is_provisioned && release_of(chart) == release_of(entry));
        let asked = asked.filter(|chart| chart["helmChartAction"] != "Uninstall");
        let chart = Some(entry).filter(|entry| entry["chartVersion"].is_string()).or(asked)?;
        let status =
            if entry["failureMessage"].is_string() { ReleaseStatus::Failed } else { ReleaseStatus::Deployed };
        Some((text(&chart["chartName"]).into(), text(&chart["chartVersion"]).into(), status))
    }

    /// Whether Sveltos is changing the cluster for it, or trying to.
    pub fn is_at_work(&self) -> bool {
        use FeatureStatus::{Failed, Provisioning, Removing};
        self.statuses.values().any(|(status, _)| matches!(status, Ok(Provisioning | Removing | Failed)))
    }

    pub fn changes_since(&self, before: Option<&Self>) -> Vec<Change> {
        let (profile, features) = (|| self.profile.clone(), self.features);
        let mut changes = Vec::from_iter(match before {
            None => Some(Change::SummaryCreated { profile: profile(), features }),
            Some(before) => (before.spec != self.spec).then(|| Change::Spec { profile: profile(), features }),
        });
        if self.is_leaving && !before.is_some_and(|before| before.is_leaving) {
            changes.push(Change::Leaving { profile: profile() });
        }
        for (&feature, now) in &self.statuses {
            changes.push(match now.clone() {
                _ if before.and_then(|before| before.statuses.get(&feature)) == Some(now) => continue,
                (Ok(status), message) => Change::Summary { profile: profile(), feature, status, message },
                (Err(status), _) => Change::Unknown {
                    scope: UnknownScope::Profile { profile: profile(), feature: Some(feature) },
                    unknown: Unknown::new(
                        format!("Sveltos reports the status {status}"),
                        "use a newer fleet-twin",
                    ),
                },
            });
        }
        if *self.waiting != *before.map_or("", |before| &before.waiting) {
            changes.push(Change::Waiting { profile: profile(), reason: self.waiting.clone() });
        }
        changes
    }
}
