//! The details of profiles and summaries that events carry.

use serde::{Deserialize, Serialize};

use crate::Name;
use crate::api::{Feature, ReleaseKey};

/// A profile's relations to other profiles, and the releases that it may own.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProfileOutline {
    pub depends_on: Vec<Name>,
    pub transition_from: Vec<Name>,
    /// The releases as the spec writes them, templates included.
    pub releases: Vec<ReleaseKey>,
    /// Whether the profile sets `maxUpdate`.
    pub limited: bool,
    /// The EventTrigger that generated the profile.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trigger: Option<Name>,
}

/// The features that a spec configures.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<Feature>", into = "Vec<Feature>")]
pub struct Features([bool; 3]);

impl Features {
    pub fn iter(self) -> impl Iterator<Item = Feature> {
        Feature::ALL
            .into_iter()
            .filter(move |feature| self.0[*feature as usize])
    }
}

impl FromIterator<Feature> for Features {
    fn from_iter<I: IntoIterator<Item = Feature>>(features: I) -> Self {
        let mut set = Self::default();
        for feature in features {
            set.0[feature as usize] = true;
        }
        set
    }
}

impl From<Vec<Feature>> for Features {
    fn from(features: Vec<Feature>) -> Self {
        features.into_iter().collect()
    }
}

impl From<Features> for Vec<Feature> {
    fn from(features: Features) -> Self {
        features.iter().collect()
    }
}
