//! What the twin cannot evaluate, and how far that reaches.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Name;
use crate::api::Feature;

const ABSENT: &str = " is not in the input";

/// Something that the twin cannot evaluate.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Unknown {
    /// What is missing.
    pub cause: Name,
    /// How to supply it.
    pub help: Name,
}

impl Unknown {
    /// An unknown with this cause, and this way to make it known.
    pub fn new(cause: impl Into<Name>, help: impl Into<Name>) -> Self {
        Self { cause: cause.into(), help: help.into() }
    }

    /// That a partial input lacks something, which may exist all the same.
    pub fn absent(what: impl fmt::Display) -> Self {
        Self::new(format!("{what}{ABSENT}"), "add the file that defines it")
    }

    /// What is [`absent`](Self::absent); none for any other unknown.
    pub fn absentee(&self) -> Option<&str> {
        self.cause.strip_suffix(ABSENT)
    }
}

/// How far an unknown reaches.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "scope", rename_all = "camelCase")]
#[allow(missing_docs)]
pub enum UnknownScope {
    /// The pods of a release, or of a workload too large to simulate.
    Pods { namespace: Name },
    /// What a profile does on the event's cluster: with one feature, or with all.
    Profile { profile: Name, feature: Option<Feature> },
    /// The health reports and notifications about the event's cluster.
    Health,
    /// Anything on the event's cluster, and what follows from that elsewhere.
    Cluster,
    /// Anything, anywhere.
    Fleet,
}
