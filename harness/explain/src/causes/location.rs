//! The line of a user's file that a cause points at.

use std::fmt;

use fleet_twin_yaml::{Origin, Source};
use serde::ser::{Serialize, SerializeStruct, Serializer};

/// A position in a user's file. It displays as `file:line`, and serializes as `file` and `line`. The line is computed
/// only then.
#[derive(Debug, Clone)]
pub struct SourceLocation(Origin);

impl SourceLocation {
    pub(super) fn line(file: &str, line: u32) -> Self {
        Self(Origin::document(&Source::file(file, ""), line))
    }
}

impl From<Origin> for SourceLocation {
    fn from(origin: Origin) -> Self {
        Self(origin)
    }
}

impl PartialEq for SourceLocation {
    fn eq(&self, other: &Self) -> bool {
        self.0.file() == other.0.file() && self.0.line() == other.0.line()
    }
}

impl Eq for SourceLocation {}

impl fmt::Display for SourceLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Serialize for SourceLocation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("SourceLocation", 2)?;
        fields.serialize_field("file", self.0.file())?;
        fields.serialize_field("line", &self.0.line())?;
        fields.end()
    }
}
