//! The line of a user's file that a cause points at.

use std::fmt;

use fleet_twin_yaml::{Origin, Source};
use serde::ser::{Serialize, SerializeStruct, Serializer};

/// Displays as `file:line`, and serializes as `file` and `line`. The line is worked out only then.
#[derive(Debug, Clone)]
pub struct Place(Origin);

impl Place {
    pub(super) fn line(file: &str, line: u32) -> Self {
        Self(Origin::document(&Source::file(file, ""), line))
    }
}

impl From<Origin> for Place {
    fn from(origin: Origin) -> Self {
        Self(origin)
    }
}

impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        (self.0.file(), self.0.line()) == (other.0.file(), other.0.line())
    }
}

impl Eq for Place {}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Serialize for Place {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Place", 2)?;
        fields.serialize_field("file", self.0.file())?;
        fields.serialize_field("line", &self.0.line())?;
        fields.end()
    }
}
