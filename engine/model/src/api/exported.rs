//! Reading a ClusterSummary as a real Sveltos wrote it. Nothing here fails: what is absent is empty.

use serde::Deserialize;
use serde_json::Value;

use super::{Feature, Manifest, ObjectKey, ReleaseKey, items, kinds, text};
use crate::event::{Stall, StallKind};

/// A ClusterSummary of an export, or of a live management cluster.
#[derive(Clone, Copy)]
pub struct ExportedSummary<'a>(&'a Value);

/// An entry of `helmReleaseSummaries`. DryRun leaves that list as it was (addon-controller's
/// `updateStatusForReferencedHelmReleases`).
pub struct ExportedRelease<'a> {
    pub key: ReleaseKey,
    /// Whether the summary manages the release. An unrecognized status counts as neither managed nor in conflict.
    pub is_managed: bool,
    /// The `conflictMessage`, if another summary manages the release.
    pub conflict: Option<&'a str>,
    /// The chart's name and version. Sveltos records them only after a success, and its older versions never do.
    pub chart: Option<(&'a str, &'a str)>,
    /// Whether the last attempt failed.
    pub has_failed: bool,
}

/// An entry of `featureSummaries`.
pub struct ExportedFeature<'a> {
    pub feature: Feature,
    /// A status that is no [`FeatureStatus`] is kept as it is spelled.
    pub status: Result<FeatureStatus, &'a str>,
    /// The `failureMessage`.
    pub failure: Option<&'a str>,
}

/// Whether the key is a ClusterSummary's.
pub fn is_summary(key: &ObjectKey) -> bool {
    key.kind == "ClusterSummary" && key.group == kinds::CONFIG_GROUP
}

impl<'a> ExportedSummary<'a> {
    /// Views the object as a ClusterSummary, if it is one.
    pub fn of(object: &'a Manifest) -> Option<Self> {
        is_summary(object.key()).then(|| Self(object.body()))
    }

    /// Views the body of an object that is known to be a ClusterSummary.
    pub fn new(body: &'a Value) -> Self {
        Self(body)
    }

    /// The summary's cluster, as `namespace/name`.
    pub fn cluster(self) -> String {
        format!(
            "{}/{}",
            text(&self.0["spec"]["clusterNamespace"]),
            text(&self.0["spec"]["clusterName"])
        )
    }

    /// The kind and the name of each owner, and then of the profile that its labels name.
    pub fn owners(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let metadata = &self.0["metadata"];
        let labelled = [
            (
                "ClusterProfile",
                &metadata["labels"]["projectsveltos.io/cluster-profile-name"],
            ),
            (
                "Profile",
                &metadata["labels"]["projectsveltos.io/profile-name"],
            ),
        ];
        let owners =
            items(&metadata["ownerReferences"]).map(|owner| (text(&owner["kind"]), &owner["name"]));
        owners
            .chain(labelled)
            .map(|(kind, name)| (kind, text(name)))
            .filter(|(_, name)| !name.is_empty())
    }

    /// Whether the summary belongs to `profile`: a ClusterProfile's name, or a Profile's `namespace/name`.
    pub fn belongs_to_profile(self, profile: &str) -> bool {
        let wanted = match profile.split_once('/') {
            Some((namespace, _)) if namespace != text(&self.0["spec"]["clusterNamespace"]) => {
                return false;
            }
            Some((_, name)) => ("Profile", name),
            None => ("ClusterProfile", profile),
        };
        self.owners().any(|owner| owner == wanted)
    }

    /// The summary's copy of its profile's spec, which may be behind the profile.
    pub fn profile_spec(self) -> &'a Value {
        &self.0["spec"]["clusterProfileSpec"]
    }

    /// The raw status, for reading the fields that are plain text.
    pub fn status(self) -> &'a Value {
        &self.0["status"]
    }

    /// The features that have a status.
    pub fn features(self) -> impl Iterator<Item = ExportedFeature<'a>> {
        items(&self.status()["featureSummaries"]).filter_map(|entry| {
            let spelled = entry["status"].as_str()?;
            Some(ExportedFeature {
                feature: Feature::deserialize(&entry["featureID"]).ok()?,
                status: FeatureStatus::deserialize(&entry["status"]).map_err(|_| spelled),
                failure: entry["failureMessage"].as_str(),
            })
        })
    }

    /// The reason why the summary as a whole makes no progress. Each feature may have a failure of its own.
    pub fn waiting(self) -> Option<Stall> {
        let status = self.status();
        if status["reconciliationSuspended"] == true {
            let reason = status["suspensionReason"]
                .as_str()
                .unwrap_or("it is suspended");
            return Some(Stall::new(StallKind::Paused, reason));
        }
        let unmet = Stall::recognize(text(&status["dependencies"]))
            .filter(|stall| stall.kind.waits_for_other_summary());
        unmet.or_else(|| Stall::recognize(text(&status["failureMessage"])))
    }

    /// The features that are Provisioned.
    pub fn provisioned(self) -> impl Iterator<Item = Feature> {
        self.features()
            .filter(|entry| entry.status == Ok(FeatureStatus::Provisioned))
            .map(|entry| entry.feature)
    }

    /// The releases that the summary manages, or is in conflict over.
    pub fn releases(self) -> impl Iterator<Item = ExportedRelease<'a>> {
        items(&self.status()["helmReleaseSummaries"]).map(|entry| ExportedRelease {
            key: ReleaseKey::new(
                text(&entry["releaseNamespace"]),
                text(&entry["releaseName"]),
            ),
            is_managed: entry["status"] == "Managing",
            conflict: (entry["status"] == "Conflict").then(|| text(&entry["conflictMessage"])),
            chart: entry["chartVersion"]
                .as_str()
                .map(|version| (text(&entry["chartName"]), version)),
            has_failed: entry["failureMessage"].is_string(),
        })
    }

    /// The kinds that the summary has applied, each as `Kind.version.group`. DryRun adds to them too.
    pub fn deployed_kinds(self) -> impl Iterator<Item = &'a str> {
        let entries =
            items(&self.status()["deployedGVKs"]).chain(items(&self.status()["featureSummaries"]));
        entries
            .flat_map(|entry| items(&entry["deployedGroupVersionKind"]))
            .map(text)
    }
}

/// A feature's status, in Sveltos's words.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Serialize,
    serde::Deserialize,
    schemars::JsonSchema,
)]
pub enum FeatureStatus {
    Provisioning,
    Provisioned,
    Failed,
    FailedNonRetriable,
    Removing,
    Removed,
    Blocked,
}
