//! What a ClusterSummary says, in the timeline's terms.

use std::collections::BTreeMap;

use fleet_twin_model::api::{ExportedRelease, ExportedSummary, Feature, ReleaseKey, items};
use fleet_twin_model::event::{
    Change, FeatureStatus, Features, ReleaseStatus, Stall, Unknown, UnknownKind, UnknownScope,
};
use fleet_twin_model::{Digest, Name};
use serde_json::Value;

use super::text;
use crate::cluster::{is_terminating, metadata};

pub(super) struct Summary {
    pub cluster: Name,
    pub profile: Name,
    pub features: Features,
    spec: Digest,
    /// A status that is no [`FeatureStatus`] is kept as it is spelled.
    statuses: BTreeMap<Feature, (Result<FeatureStatus, Name>, Option<Stall>)>,
    waiting: Option<Stall>,
    is_leaving: bool,
    /// The releases that it manages, each with its chart, version and status once those are known.
    pub releases: BTreeMap<ReleaseKey, Option<(Name, Name, ReleaseStatus)>>,
}

/// The cluster that a summary, a report or a configuration is about.
pub(super) fn cluster_of(object: &Value) -> Option<Name> {
    let labelled = &object["metadata"]["labels"]["projectsveltos.io/cluster-name"];
    let name = object["spec"]["clusterName"]
        .as_str()
        .or(labelled.as_str())?;
    Some(format!("{}/{name}", metadata(object, "namespace")).into())
}

/// The profile that a summary belongs to, as the timeline names it.
pub(super) fn profile_of(summary: &Value) -> Option<Name> {
    ExportedSummary::new(summary)
        .owners()
        .find_map(|(kind, name)| match kind {
            "ClusterProfile" => Some(name.into()),
            "Profile" => Some(format!("{}/{name}", metadata(summary, "namespace")).into()),
            _ => None,
        })
}

/// The release of an entry of `helmCharts`.
pub(super) fn release_of(entry: &Value) -> ReleaseKey {
    ReleaseKey::new(
        text(&entry["releaseNamespace"]),
        text(&entry["releaseName"]),
    )
}

impl Summary {
    pub fn read(object: &Value) -> Option<Self> {
        let exported = ExportedSummary::new(object);
        let (spec, status) = (exported.profile_spec(), exported.status());
        let fields =
            Feature::ALL
                .into_iter()
                .zip(["policyRefs", "helmCharts", "kustomizationRefs"]);
        let dependencies = text(&status["dependencies"]);
        let statuses = exported.features().map(|entry| {
            let state = match entry.status {
                Err("AgentRemoving") => Ok(FeatureStatus::Removing),
                other => other.map_err(Name::from),
            };
            let message = if state == Ok(FeatureStatus::Blocked) {
                dependencies
            } else {
                entry.failure.unwrap_or_default()
            };
            (entry.feature, (state, Stall::recognize(message)))
        });
        let mut summary = Self {
            cluster: cluster_of(object)?,
            profile: profile_of(object)?,
            features: fields
                .filter(|(_, field)| items(&spec[field]).next().is_some())
                .map(|(it, _)| it)
                .collect(),
            spec: Digest::of(spec),
            statuses: statuses.collect(),
            waiting: exported.waiting(),
            is_leaving: is_terminating(object),
            releases: BTreeMap::new(),
        };
        let managed = exported.releases().filter(|release| release.is_managed);
        summary.releases = managed
            .map(|it| (it.key.clone(), summary.installed(&it, spec)))
            .collect();
        Some(summary)
    }

    /// Where Sveltos has recorded no version, the spec's stands in.
    fn installed(
        &self,
        release: &ExportedRelease<'_>,
        spec: &Value,
    ) -> Option<(Name, Name, ReleaseStatus)> {
        let is_provisioned = self
            .statuses
            .get(&Feature::Helm)
            .is_some_and(|it| it.0 == Ok(FeatureStatus::Provisioned));
        let asked = items(&spec["helmCharts"])
            .find(|chart| is_provisioned && release_of(chart) == release.key);
        let asked = asked.filter(|chart| chart["helmChartAction"] != "Uninstall");
        let asked = asked.map(|chart| (text(&chart["chartName"]), text(&chart["chartVersion"])));
        let (chart, version) = release.chart.or(asked)?;
        let status = if release.has_failed {
            ReleaseStatus::Failed
        } else {
            ReleaseStatus::Deployed
        };
        Some((chart.into(), version.into(), status))
    }

    /// Whether Sveltos is changing the cluster for it, or trying to.
    pub fn is_at_work(&self) -> bool {
        use FeatureStatus::{Failed, Provisioning, Removing};
        self.statuses
            .values()
            .any(|(status, _)| matches!(status, Ok(Provisioning | Removing | Failed)))
    }

    pub fn changes_since(&self, before: Option<&Self>) -> Vec<Change> {
        let (profile, features) = (|| self.profile.clone(), self.features);
        let mut changes = Vec::from_iter(match before {
            None => Some(Change::SummaryCreated {
                profile: profile(),
                features,
            }),
            Some(before) => (before.spec != self.spec).then(|| Change::Spec {
                profile: profile(),
                features,
            }),
        });
        if self.is_leaving && !before.is_some_and(|before| before.is_leaving) {
            changes.push(Change::Leaving { profile: profile() });
        }
        for (&feature, now) in &self.statuses {
            changes.push(match now.clone() {
                _ if before.and_then(|before| before.statuses.get(&feature)) == Some(now) => {
                    continue;
                }
                (Ok(status), stall) => Change::summary(profile(), feature, status, stall.as_ref()),
                (Err(status), _) => Change::Unknown {
                    scope: UnknownScope::Profile {
                        profile: profile(),
                        feature: Some(feature),
                    },
                    unknown: Unknown::new(
                        UnknownKind::Unsupported,
                        format!("Sveltos reports the status {status}"),
                        "use a newer fleet-twin",
                    ),
                },
            });
        }
        if self.waiting.as_ref() != before.and_then(|before| before.waiting.as_ref()) {
            changes.push(Change::waiting(profile(), self.waiting.as_ref()));
        }
        changes
    }
}
