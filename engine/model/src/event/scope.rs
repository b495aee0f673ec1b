//! How far an unknown reaches.

use serde::{Deserialize, Serialize};

use crate::Name;
use crate::api::Feature;

/// How far an unknown reaches.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "scope", rename_all = "camelCase")]
pub enum UnknownScope {
    /// The pods of a release, or of a workload too large to simulate.
    Pods { namespace: Name },
    /// What a profile does on the event's cluster: with one feature, or with all.
    Profile {
        profile: Name,
        feature: Option<Feature>,
    },
    /// The health reports and notifications about the event's cluster.
    Health,
    /// Anything on the event's cluster, and what follows from that elsewhere.
    Cluster,
    /// Anything, anywhere.
    Fleet,
}
