//! How an event names its cluster.

use serde::{Deserialize, Serialize};

use crate::Name;

/// A cluster's position in tables that have a row for each.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClusterId(pub u32);

impl ClusterId {
    pub const MANAGEMENT: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A cluster's id and name. Only the name is serialized; a reader assigns ids anew.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ClusterRef {
    /// The id is valid only within one run.
    #[serde(skip)]
    pub id: ClusterId,
    /// The name is `namespace/name`, or `management`.
    pub name: Name,
}

impl ClusterRef {
    pub fn management() -> Self {
        Self {
            id: ClusterId::MANAGEMENT,
            name: "management".into(),
        }
    }
}
