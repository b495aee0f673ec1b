//! What the twin cannot evaluate.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Name;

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
