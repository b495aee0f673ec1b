//! What a ClusterSummary says, in the timeline's terms.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_twin_model::api::{ExportedRelease, ExportedSummary, Feature, ReleaseKey, items, text};
use fleet_twin_model::event::{
    Change, FeatureStatus, Features, ReleaseStatus, Revision, Stall, Unknown, UnknownKind,
    UnknownScope,
};
use fleet_twin_model::{Digest, Name};
use serde_json::Value;

use crate::cluster::{is_terminating, metadata};

/// The field of a profile's spec that each of [`Feature::ALL`] deploys.
const FEATURE_FIELDS: [&str; 3] = ["policyRefs", "helmCharts", "kustomizationRefs"];

pub(super) struct Summary {
    pub cluster: Name,
    pub profile: Name,
    pub features: Features,
    spec: Digest,
    states: BTreeMap<Feature, FeatureState>,
    waiting: Option<Stall>,
    is_terminating: bool,
    /// The releases that the summary manages, each with its chart once that is known.
    pub releases: BTreeMap<ReleaseKey, Option<InstalledChart>>,
}

#[derive(PartialEq)]
struct FeatureState {
    /// A status that is no [`FeatureStatus`] is kept as it is spelled.
    status: Result<FeatureStatus, Name>,
    stall: Option<Stall>,
}

#[derive(PartialEq)]
pub(super) struct InstalledChart {
    name: Name,
    version: Name,
    status: ReleaseStatus,
}

/// The `namespace/name` of the cluster that a summary, a report or a configuration is about.
pub(super) fn cluster_of(object: &Value) -> Option<Name> {
    let label = &object["metadata"]["labels"]["projectsveltos.io/cluster-name"];
    let name = object["spec"]["clusterName"].as_str().or(label.as_str())?;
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
pub(super) fn release_of_entry(entry: &Value) -> ReleaseKey {
    ReleaseKey::new(
        text(&entry["releaseNamespace"]),
        text(&entry["releaseName"]),
    )
}

impl InstalledChart {
    /// A summary has neither the revision's number nor its values.
    pub fn to_revision(&self) -> Revision {
        Revision {
            chart: self.name.clone(),
            version: self.version.clone(),
            revision: 0,
            status: self.status,
            values: Arc::default(),
            defaults: None,
            modelled: false,
            unseen: None,
        }
    }
}

impl Summary {
    /// Returns `None` for a summary that names no cluster or no profile.
    pub fn read(object: &Value) -> Option<Self> {
        let exported = ExportedSummary::new(object);
        let spec = exported.profile_spec();
        let features = Feature::ALL
            .into_iter()
            .zip(FEATURE_FIELDS)
            .filter(|(_, field)| items(&spec[field]).next().is_some())
            .map(|(feature, _)| feature);
        let mut summary = Self {
            cluster: cluster_of(object)?,
            profile: profile_of(object)?,
            features: features.collect(),
            spec: Digest::of(spec),
            states: BTreeMap::new(),
            waiting: exported.waiting(),
            is_terminating: is_terminating(object),
            releases: BTreeMap::new(),
        };
        for entry in exported.features() {
            let status = match entry.status {
                Err("AgentRemoving") => Ok(FeatureStatus::Removing),
                other => other.map_err(Name::from),
            };
            let message = if status == Ok(FeatureStatus::Blocked) {
                text(&exported.status()["dependencies"])
            } else {
                entry.failure.unwrap_or_default()
            };
            let stall = Stall::recognize(message);
            summary
                .states
                .insert(entry.feature, FeatureState { status, stall });
        }
        for release in exported.releases().filter(|release| release.is_managed) {
            let chart = summary.installed_chart(&release, spec);
            summary.releases.insert(release.key.clone(), chart);
        }
        Some(summary)
    }

    /// Where Sveltos has recorded no version, that of the spec counts once the charts are provisioned.
    fn installed_chart(
        &self,
        release: &ExportedRelease<'_>,
        spec: &Value,
    ) -> Option<InstalledChart> {
        let (name, version) = match release.chart {
            Some(recorded) => recorded,
            None => {
                let helm = self.states.get(&Feature::Helm)?;
                let entry = items(&spec["helmCharts"])
                    .find(|entry| release_of_entry(entry) == release.key)?;
                if helm.status != Ok(FeatureStatus::Provisioned)
                    || entry["helmChartAction"] == "Uninstall"
                {
                    return None;
                }
                (text(&entry["chartName"]), text(&entry["chartVersion"]))
            }
        };
        let status = if release.has_failed {
            ReleaseStatus::Failed
        } else {
            ReleaseStatus::Deployed
        };
        Some(InstalledChart {
            name: name.into(),
            version: version.into(),
            status,
        })
    }

    /// Whether Sveltos is changing the cluster for this summary, or trying to.
    pub fn is_in_progress(&self) -> bool {
        use FeatureStatus::{Failed, Provisioning, Removing};
        self.states
            .values()
            .any(|state| matches!(state.status, Ok(Provisioning | Removing | Failed)))
    }

    pub fn changes_since(&self, before: Option<&Self>) -> Vec<Change> {
        let profile = || self.profile.clone();
        let features = self.features;
        let mut changes = Vec::new();
        match before {
            None => changes.push(Change::SummaryCreated {
                profile: profile(),
                features,
            }),
            Some(before) if before.spec != self.spec => changes.push(Change::Spec {
                profile: profile(),
                features,
            }),
            Some(_) => {}
        }
        if self.is_terminating && !before.is_some_and(|before| before.is_terminating) {
            changes.push(Change::SummaryDeleting { profile: profile() });
        }
        for (&feature, state) in &self.states {
            if before.and_then(|before| before.states.get(&feature)) != Some(state) {
                changes.push(state.to_change(profile(), feature));
            }
        }
        if self.waiting.as_ref() != before.and_then(|before| before.waiting.as_ref()) {
            changes.push(Change::waiting(profile(), self.waiting.as_ref()));
        }
        changes
    }
}

impl FeatureState {
    fn to_change(&self, profile: Name, feature: Feature) -> Change {
        match &self.status {
            Ok(status) => Change::summary(profile, feature, *status, self.stall.as_ref()),
            Err(unrecognized) => Change::Unknown {
                scope: UnknownScope::Profile {
                    profile,
                    feature: Some(feature),
                },
                unknown: Unknown::new(
                    UnknownKind::Unsupported,
                    format!("Sveltos reports the status {unrecognized}"),
                    "use a newer fleet-twin",
                ),
            },
        }
    }
}
