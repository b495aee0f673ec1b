//! A ClusterSummary's status, and the one way to change it, which keeps the timeline in step.

use std::collections::BTreeSet;
use std::sync::Arc;

use fleet_twin_model::api::{DeploymentType, Feature, Manifest, ReleaseKey};
use fleet_twin_model::event::{Change, FeatureStatus, Stall, StallKind, Unknown, UnknownScope};
use fleet_twin_model::job::ReleaseRequest;
use fleet_twin_model::status_message::CLUSTER_PAUSED;
use fleet_twin_model::{Digest, Name, Time};
use serde::Serialize;
use smallvec::SmallVec;

use super::exported::ExportedFailure;
use crate::state::{State, SummaryId};

#[derive(Debug, Default)]
pub(crate) struct Status {
    pub progress: Progress,
    pub releases: SmallVec<[ReleaseEntry; 1]>,
    /// Few summaries have any.
    records: Option<Box<Records>>,
}

/// The part of a status that the timeline follows.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Progress {
    features: [Option<FeatureState>; 3],
    pub dependencies: Dependencies,
    pub suspended: bool,
    /// Why the summary is stuck where Sveltos says nothing. It is not part of the stored object.
    pub silent_stall: Option<Stall>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct FeatureState {
    pub status: FeatureStatus,
    pub hash: Option<Digest>,
    pub failures: u32,
    /// Its `failureMessage`.
    pub failure: Option<Stall>,
    pub applied: Option<Time>,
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
    /// The summary that manages the release instead.
    pub conflict: Option<Name>,
    pub failure: Option<Name>,
    pub needs_redeploy: bool,
    /// What was last deployed or adopted with success.
    pub settled: Option<Arc<ReleaseRequest>>,
    /// The version and time under which the ClusterConfiguration lists it.
    pub listed: Option<(Name, Time)>,
}

#[derive(Debug, Default)]
pub(crate) struct Records {
    /// For each feature, the kind and API version of everything that it ever applied.
    pub kinds: [BTreeSet<(Name, Name)>; 3],
    /// For each feature, what its last job applied.
    pub deployed: [Vec<Deployed>; 3],
    /// For each feature, the failure that an export records and the simulation has not explained.
    pub(super) exported_failures: [Option<ExportedFailure>; 3],
    pub release_reports: Vec<ReleaseReport>,
    pub object_reports: [Vec<ObjectReport>; 3],
}

#[derive(Debug, Clone)]
pub(crate) struct Deployed {
    pub manifest: Arc<Manifest>,
    pub target: DeploymentType,
    pub at: Time,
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
    None,
}

impl ReleaseEntry {
    pub fn new(release: ReleaseKey, conflict: Option<Name>) -> Self {
        Self {
            release,
            conflict,
            failure: None,
            needs_redeploy: false,
            settled: None,
            listed: None,
        }
    }
}

impl Status {
    pub fn feature(&self, feature: Feature) -> Option<&FeatureState> {
        self.progress.features[feature as usize].as_ref()
    }

    pub fn release_mut(&mut self, release: &ReleaseKey) -> Option<&mut ReleaseEntry> {
        self.releases
            .iter_mut()
            .find(|entry| entry.release == *release)
    }

    pub fn records(&self) -> Option<&Records> {
        self.records.as_deref()
    }

    pub fn records_mut(&mut self) -> &mut Records {
        self.records.get_or_insert_default()
    }
}

impl Progress {
    /// Sets a feature's status and hash. Its message stays.
    pub fn set(
        &mut self,
        feature: Feature,
        status: FeatureStatus,
        hash: Option<Digest>,
    ) -> &mut FeatureState {
        let fresh = FeatureState {
            status,
            hash,
            failures: 0,
            failure: None,
            applied: None,
        };
        let state = self.features[feature as usize].get_or_insert(fresh);
        (state.status, state.hash) = (status, hash);
        state
    }

    pub fn succeed(
        &mut self,
        feature: Feature,
        status: FeatureStatus,
        hash: Option<Digest>,
        now: Time,
    ) {
        self.features[feature as usize] = Some(FeatureState {
            status,
            hash,
            failures: 0,
            failure: None,
            applied: Some(now),
        });
    }

    /// A feature's status and message as the timeline gives them.
    fn shown(&self, feature: Feature) -> Option<(FeatureStatus, Option<&Stall>)> {
        let state = self.features[feature as usize].as_ref()?;
        Some(match (&self.dependencies, state.status) {
            (Dependencies::Unmet(stall), FeatureStatus::Blocked) => (state.status, Some(stall)),
            _ => (state.status, state.failure.as_ref()),
        })
    }

    fn waiting_reason(&self) -> Option<Stall> {
        match &self.dependencies {
            _ if self.suspended => Some(Stall::new(StallKind::Paused, CLUSTER_PAUSED)),
            Dependencies::Unmet(stall) => Some(stall.clone()),
            _ => self.silent_stall.clone(),
        }
    }
}

impl FeatureState {
    pub fn fail(&mut self, stall: Stall, weight: u32, now: Time) {
        self.failures = self.failures.saturating_add(weight);
        self.failure = Some(stall);
        self.applied = Some(now);
    }
}

impl State {
    /// Edits a summary's progress, and tells the timeline and whoever waits on it.
    pub fn update_status(&mut self, id: SummaryId, edit: impl FnOnce(&mut Progress)) {
        let summary = &mut self.summaries[id];
        let (before, was_provisioned) = (summary.status.progress.clone(), summary.is_provisioned());
        edit(&mut summary.status.progress);
        if summary.status.progress == before {
            return;
        }
        self.wrote = true;
        let (after, cluster, profile_id) = (
            summary.status.progress.clone(),
            summary.cluster,
            summary.profile,
        );
        if summary.is_provisioned() != was_provisioned {
            self.wake_listeners(cluster);
            if self.profiles[profile_id]
                .status
                .updating
                .clusters
                .contains(&cluster)
            {
                self.revisit(profile_id, cluster);
            }
        }
        for feature in Feature::ALL {
            if let Some((status, stall)) = after
                .shown(feature)
                .filter(|shown| Some(*shown) != before.shown(feature))
            {
                self.emit(
                    cluster,
                    Change::summary(self.profile_name(id), feature, status, stall),
                );
            }
        }
        let waiting = after.waiting_reason();
        if waiting != before.waiting_reason() {
            self.emit(
                cluster,
                Change::waiting(self.profile_name(id), waiting.as_ref()),
            );
        }
    }

    /// Puts on the timeline that what this summary does is not known.
    pub fn doubt(&mut self, id: SummaryId, feature: Option<Feature>, unknown: &Unknown) {
        let summary = &mut self.summaries[id];
        let entry = (feature, unknown.clone());
        if !summary.memory.unknowns.contains(&entry) {
            summary.memory.unknowns = summary
                .memory
                .unknowns
                .iter()
                .cloned()
                .chain([entry])
                .collect();
            let (cluster, scope) = (
                summary.cluster,
                UnknownScope::Profile {
                    profile: self.profile_name(id),
                    feature,
                },
            );
            self.emit(
                cluster,
                Change::Unknown {
                    scope,
                    unknown: unknown.clone(),
                },
            );
        }
    }
}
