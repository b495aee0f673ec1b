//! A ClusterSummary's status.

use std::collections::BTreeSet;
use std::sync::Arc;

use fleet_twin_model::api::{DeploymentType, Feature, LiveObject, Manifest, ReleaseKey};
use fleet_twin_model::event::{FeatureStatus, Stall, StallKind};
use fleet_twin_model::job::ReleaseRequest;
use fleet_twin_model::status_message::CLUSTER_PAUSED;
use fleet_twin_model::{Digest, Name, Time};
use serde::Serialize;
use smallvec::SmallVec;

use crate::failure::Failure;

pub(crate) type ReleaseEntries = SmallVec<[ReleaseEntry; 1]>;

#[derive(Debug, Default)]
pub(crate) struct Status {
    pub progress: Progress,
    /// `helmReleaseSummaries`.
    pub releases: ReleaseEntries,
    /// These are boxed because few summaries have any.
    records: Option<Box<Records>>,
}

/// The part of a status that the timeline follows.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Progress {
    features: [Option<FeatureSummary>; 3],
    pub dependencies: Dependencies,
    pub suspended: bool,
    /// Why the summary is stuck where Sveltos says nothing. It is not part of the stored object.
    pub silent_stall: Option<Stall>,
}

/// An entry of `featureSummaries`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct FeatureSummary {
    pub status: FeatureStatus,
    pub hash: Option<Digest>,
    pub consecutive_failures: u32,
    /// The `failureMessage`.
    pub failure: Option<Stall>,
    pub last_applied: Option<Time>,
}

/// `status.dependencies`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) enum Dependencies {
    #[default]
    Unset,
    Met(&'static str),
    Unmet(Stall),
}

/// An entry of `helmReleaseSummaries`.
#[derive(Debug, Clone)]
pub(crate) struct ReleaseEntry {
    pub release: ReleaseKey,
    /// The name of the summary that manages the release instead.
    pub conflict: Option<Name>,
    pub failure: Option<Name>,
    pub needs_redeploy: bool,
    /// The request that was last deployed or adopted with success.
    pub last_deployed: Option<Arc<ReleaseRequest>>,
    /// The version and the time under which the ClusterConfiguration lists the release.
    pub inventory: Option<(Name, Time)>,
}

/// What a summary records of raw objects, of DryRun and of an export. Each array is indexed by feature.
#[derive(Debug, Default)]
pub(crate) struct Records {
    /// The kind and API version of everything that was ever applied.
    pub deployed_kinds: [BTreeSet<(Name, Name)>; 3],
    /// The objects that the last job applied.
    pub deployed: [Vec<DeployedObject>; 3],
    /// The failure that an export records and the simulation has not explained.
    pub exported_failures: [Option<ExportedFailure>; 3],
    pub release_reports: Vec<ReleaseReport>,
    pub object_reports: [Vec<ObjectReport>; 3],
}

#[derive(Debug, Clone)]
pub(crate) struct DeployedObject {
    pub manifest: Arc<Manifest>,
    pub target: DeploymentType,
    pub at: Time,
}

/// How a feature failed in an export.
#[derive(Debug, Clone)]
pub(crate) struct ExportedFailure {
    pub failure: Failure,
    /// The hash of the inputs that it failed with.
    pub hash: Option<Digest>,
}

/// What DryRun says would happen to a release.
#[derive(Debug)]
pub(crate) struct ReleaseReport {
    pub release: ReleaseKey,
    pub version: Name,
    pub action: ReportAction,
    pub message: String,
}

/// What DryRun says would happen to an object.
#[derive(Debug)]
pub(crate) struct ObjectReport {
    pub manifest: Arc<Manifest>,
    pub action: ReportAction,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub(crate) enum ReportAction {
    Install,
    Upgrade,
    #[serde(rename = "Update Values")]
    UpdateValues,
    Create,
    Update,
    Delete,
    Conflict,
    Error,
    #[serde(rename = "No Action")]
    NoAction,
}

impl Status {
    pub fn feature(&self, feature: Feature) -> Option<&FeatureSummary> {
        self.progress.features[feature as usize].as_ref()
    }

    /// The status of a feature, if it has an entry.
    pub fn of(&self, feature: Feature) -> Option<FeatureStatus> {
        self.feature(feature).map(|entry| entry.status)
    }

    pub fn consecutive_failures(&self, feature: Feature) -> u32 {
        let entry = self.feature(feature);
        entry.map_or(0, |entry| entry.consecutive_failures)
    }

    pub fn release(&self, release: &ReleaseKey) -> Option<&ReleaseEntry> {
        self.releases.iter().find(|entry| entry.release == *release)
    }

    pub fn records(&self) -> Option<&Records> {
        self.records.as_deref()
    }

    pub(super) fn records_mut(&mut self) -> &mut Records {
        self.records.get_or_insert_default()
    }

    /// The raw objects that the feature's last job applied.
    pub fn deployed_objects(&self, feature: Feature) -> &[DeployedObject] {
        self.records()
            .map_or(&[], |records| &records.deployed[feature as usize])
    }

    /// The kind and API version of every raw object that the feature ever applied.
    pub fn deployed_kinds(&self, feature: Feature) -> impl Iterator<Item = &(Name, Name)> {
        let records = self.records().into_iter();
        records.flat_map(move |records| &records.deployed_kinds[feature as usize])
    }
}

impl Progress {
    /// Sets a feature's status and hash. Its message stays.
    pub fn set(
        &mut self,
        feature: Feature,
        status: FeatureStatus,
        hash: Option<Digest>,
    ) -> &mut FeatureSummary {
        let entry = self.features[feature as usize].get_or_insert(FeatureSummary {
            status,
            hash,
            consecutive_failures: 0,
            failure: None,
            last_applied: None,
        });
        entry.status = status;
        entry.hash = hash;
        entry
    }

    /// Records that a job of the feature has succeeded.
    pub fn succeed(
        &mut self,
        feature: Feature,
        status: FeatureStatus,
        hash: Option<Digest>,
        now: Time,
    ) {
        self.features[feature as usize] = Some(FeatureSummary {
            status,
            hash,
            consecutive_failures: 0,
            failure: None,
            last_applied: Some(now),
        });
    }

    /// A feature's status and message as the timeline gives them.
    pub(super) fn shown(&self, feature: Feature) -> Option<(FeatureStatus, Option<&Stall>)> {
        let entry = self.features[feature as usize].as_ref()?;
        let stall = match (&self.dependencies, entry.status) {
            (Dependencies::Unmet(stall), FeatureStatus::Blocked) => Some(stall),
            _ => entry.failure.as_ref(),
        };
        Some((entry.status, stall))
    }

    pub(super) fn wait_reason(&self) -> Option<Stall> {
        if self.suspended {
            return Some(Stall::new(StallKind::Paused, CLUSTER_PAUSED));
        }
        match &self.dependencies {
            Dependencies::Unmet(stall) => Some(stall.clone()),
            Dependencies::Unset | Dependencies::Met(_) => self.silent_stall.clone(),
        }
    }
}

impl FeatureSummary {
    /// Records a failed job. `count` is what Sveltos adds to `consecutiveFailures` for it.
    pub fn fail(&mut self, stall: Stall, count: u32, now: Time) {
        self.consecutive_failures = self.consecutive_failures.saturating_add(count);
        self.failure = Some(stall);
        self.last_applied = Some(now);
    }
}

impl ReleaseEntry {
    pub fn new(release: ReleaseKey, conflict: Option<Name>) -> Self {
        Self {
            release,
            conflict,
            failure: None,
            needs_redeploy: false,
            last_deployed: None,
            inventory: None,
        }
    }
}

impl Records {
    /// Replaces the list of a feature's raw objects. The list of their kinds only grows.
    pub fn set_deployed(
        &mut self,
        feature: Feature,
        applied: &[(DeploymentType, LiveObject)],
        now: Time,
    ) {
        let objects = applied.iter().map(|(target, object)| DeployedObject {
            manifest: object.last_applied.clone(),
            target: *target,
            at: now,
        });
        self.deployed[feature as usize] = objects.collect();
        for (_, object) in applied {
            let kind = object.manifest.key().kind.clone();
            let api_version = object.manifest.api_version().into();
            self.deployed_kinds[feature as usize].insert((kind, api_version));
        }
    }
}
