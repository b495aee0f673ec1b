//! One word for how far a summary has come.

use fleet_twin_model::api::Feature;
use fleet_twin_model::event::FeatureStatus;

use crate::view::SummaryView;

/// How far a summary, or one of its features, has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Done,
    Blocked,
    Working,
    Failed,
}

impl SummaryView {
    /// The stage of one feature. A retry keeps the last failure's message, and still counts as failed.
    pub fn stage_of(&self, feature: Feature) -> Stage {
        match self.status(feature) {
            Some((FeatureStatus::Failed | FeatureStatus::FailedNonRetriable, _)) => Stage::Failed,
            _ if self.waiting.is_some() => Stage::Blocked,
            Some((FeatureStatus::Blocked, _)) => Stage::Blocked,
            Some((FeatureStatus::Provisioning | FeatureStatus::Removing, message))
                if !message.is_empty() =>
            {
                Stage::Failed
            }
            Some((FeatureStatus::Provisioned | FeatureStatus::Removed, _)) if !self.is_deleting => {
                Stage::Done
            }
            _ => Stage::Working,
        }
    }

    /// The features that the summary configures, and any other whose status still carries a message.
    pub fn shown_features(&self) -> impl Iterator<Item = Feature> {
        Feature::ALL.into_iter().filter(|feature| {
            self.features
                .iter()
                .any(|configured| configured == *feature)
                || self
                    .status(*feature)
                    .is_some_and(|(_, message)| !message.is_empty())
        })
    }

    /// The worst stage among the summary's features.
    pub fn stage(&self) -> Stage {
        let without_features = if self.waiting.is_some() {
            Stage::Blocked
        } else {
            Stage::Done
        };
        self.shown_features()
            .map(|feature| self.stage_of(feature))
            .max()
            .unwrap_or(without_features)
    }
}
