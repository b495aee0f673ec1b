//! The scope of an unknown.

use serde::{Deserialize, Serialize};

use crate::Name;
use crate::api::Feature;

/// The part of the fleet that an unknown may affect.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "scope", rename_all = "camelCase")]
pub enum UnknownScope {
    /// The pods of a release, or of a workload too large to simulate.
    Pods { namespace: Name },
    /// A profile's work on the event's cluster: one feature, or all of them if `feature` is `None`.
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
