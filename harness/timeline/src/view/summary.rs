//! One ClusterSummary as the timeline has told it.

use fleet_twin_model::Name;
use fleet_twin_model::api::Feature;
use fleet_twin_model::event::{FeatureStatus, Features, Stall, StallKind};

#[derive(Clone)]
pub struct SummaryView {
    pub profile: Name,
    /// The features that its spec configures.
    pub features: Features,
    /// Each feature's status and failure message.
    statuses: [Option<(FeatureStatus, Name)>; 3],
    stall_kinds: [Option<StallKind>; 3],
    /// Why the summary makes no progress, when no feature's status says so.
    pub waiting: Option<Stall>,
    /// Whether the summary is being deleted.
    pub is_deleting: bool,
}

impl SummaryView {
    pub(super) fn new(profile: &Name, features: Features) -> Self {
        Self {
            profile: profile.clone(),
            features,
            statuses: Default::default(),
            stall_kinds: Default::default(),
            waiting: None,
            is_deleting: false,
        }
    }

    pub(super) fn set_status(
        &mut self,
        feature: Feature,
        status: FeatureStatus,
        message: &Name,
        stall_kind: Option<StallKind>,
    ) {
        self.statuses[feature as usize] = Some((status, message.clone()));
        self.stall_kinds[feature as usize] = stall_kind;
    }

    pub fn status(&self, feature: Feature) -> Option<(FeatureStatus, &Name)> {
        let (status, message) = self.statuses[feature as usize].as_ref()?;
        Some((*status, message))
    }

    /// The kind of failure or wait that the feature's message tells of.
    pub fn stall_kind(&self, feature: Feature) -> Option<StallKind> {
        self.stall_kinds[feature as usize]
    }

    pub fn is_updating(&self) -> bool {
        !self.is_deleting
            && self.statuses.iter().flatten().any(|(status, _)| {
                matches!(status, FeatureStatus::Provisioning | FeatureStatus::Failed)
            })
    }
}
