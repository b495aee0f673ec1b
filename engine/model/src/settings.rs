//! How the engine is set up, and the one table of what differs between Sveltos versions.

use std::fmt;
use std::num::NonZeroU16;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Seed;

/// A minor version of Sveltos.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SveltosVersion {
    major: u16,
    minor: u16,
}

/// The behaviours that only some versions of Sveltos have.
#[derive(Debug, Clone, Copy)]
pub struct Behaviours {
    /// A profile that leaves a cluster lets every other matching profile claim its charts before it uninstalls.
    pub handover_guard: bool,
    /// `transitionFrom` is a field of profiles.
    pub transition_from: bool,
    /// A summary that waits for another shows its features as `Blocked`.
    pub blocked_status: bool,
}

impl SveltosVersion {
    /// The newest version whose behaviour is modelled.
    pub const NEWEST: Self = Self {
        major: 1,
        minor: 16,
    };

    /// The oldest version that a plan considers when its input does not show which one runs.
    pub const OLDEST_ASSUMED: Self = Self {
        major: 1,
        minor: 14,
    };

    pub fn behaviours(self) -> Behaviours {
        let since = |major, minor| self >= Self { major, minor };
        Behaviours {
            handover_guard: since(1, 10),
            transition_from: since(1, 15),
            blocked_status: since(1, 15),
        }
    }
}

impl Default for SveltosVersion {
    fn default() -> Self {
        Self::NEWEST
    }
}

impl FromStr for SveltosVersion {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers: Result<Vec<u16>, _> = text
            .trim()
            .trim_start_matches('v')
            .split('.')
            .map(str::parse)
            .collect();
        let Ok(&[major, minor] | &[major, minor, _]) = numbers.as_deref() else {
            return Err(format!(
                "`{text}` is not a Sveltos version; write it like {}",
                Self::NEWEST
            ));
        };
        let version = Self { major, minor };
        if version > Self::NEWEST {
            return Err(format!(
                "Sveltos {version} is not modelled; the newest that is, is {}",
                Self::NEWEST
            ));
        }
        Ok(version)
    }
}

impl fmt::Display for SveltosVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

impl Serialize for SveltosVersion {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for SveltosVersion {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        crate::deserialize_parsed(deserializer, "a Sveltos version such as 1.16")
    }
}

/// Whether the input is complete, which decides what the absence of a referenced object means.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum InputCompleteness {
    /// The input is everything there is, so the reference fails as in Sveltos.
    #[default]
    Complete,
    /// The input is a part of what there is, so the content is unknown.
    Partial,
}

/// How the controllers find their work. Both ways give the same timeline.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Strategy {
    /// Look only at what changed, and skip polls that cannot find anything new.
    #[default]
    Indexed,
    /// Scan the fleet on every pass and run every poll. It never settles, and exists to test the other.
    Literal,
}

/// Everything that is fixed for a run.
#[derive(Debug, Clone, Copy)]
pub struct Settings {
    /// The version of Sveltos to simulate.
    pub version: SveltosVersion,
    /// The seed decides every race.
    pub seed: Seed,
    /// How many deploy and teardown jobs run at once.
    pub workers: NonZeroU16,
    /// How many calls a second the add-on controller makes to the management cluster, for each kind.
    pub kube_api_qps: NonZeroU16,
    pub completeness: InputCompleteness,
    pub strategy: Strategy,
    /// Whether something outside the management cluster, such as a check, reads the clusters' version label.
    pub reads_version_label: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            version: SveltosVersion::default(),
            seed: Seed::default(),
            workers: const { NonZeroU16::new(20).expect("20 is not zero") },
            kube_api_qps: const { NonZeroU16::new(20).expect("20 is not zero") },
            completeness: InputCompleteness::default(),
            strategy: Strategy::default(),
            reads_version_label: false,
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("1.9", false, false)]
    #[case("v1.10.0", true, false)]
    #[case("1.14", true, false)]
    #[case("1.15", true, true)]
    fn versions_compare_by_number(
        #[case] text: &str,
        #[case] guard: bool,
        #[case] transition: bool,
    ) {
        let behaviours = text.parse::<SveltosVersion>().unwrap().behaviours();
        assert_eq!(
            (behaviours.handover_guard, behaviours.transition_from),
            (guard, transition)
        );
    }

    #[rstest]
    fn unmodelled_versions_are_refused(#[values("1", "latest", "1.99", "2.0")] text: &str) {
        assert!(text.parse::<SveltosVersion>().is_err());
    }
}
