//! Versions as Masterminds/semver 3.4 reads them: a leading `v` and missing numbers are allowed.

use std::cmp::Ordering;
use std::fmt;

use semver::{BuildMetadata, Prerelease};

#[derive(Debug, Clone)]
pub(crate) struct Version {
    pub numbers: [u64; 3],
    pub prerelease: Prerelease,
    pub metadata: String,
    pub original: String,
}

impl Version {
    pub fn parse(text: &str) -> Option<Self> {
        let (rest, metadata) = suffix(text.strip_prefix('v').unwrap_or(text), '+')?;
        let (core, prerelease) = suffix(rest, '-')?;
        let mut numbers = [0; 3];
        for (index, number) in core.split('.').enumerate() {
            *numbers.get_mut(index)? = number.parse().ok()?;
        }
        let metadata = BuildMetadata::new(metadata).ok()?.to_string();
        Some(Self {
            numbers,
            prerelease: Prerelease::new(prerelease).ok()?,
            metadata,
            original: text.to_owned(),
        })
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        (self.numbers, &self.prerelease).cmp(&(other.numbers, &other.prerelease))
    }
}

/// Splits at `mark`, which must be followed by something.
fn suffix(text: &str, mark: char) -> Option<(&str, &str)> {
    text.split_once(mark).map_or(Some((text, "")), |parts| {
        (!parts.1.is_empty()).then_some(parts)
    })
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.numbers;
        write!(out, "{major}.{minor}.{patch}")?;
        let suffixes = [('-', self.prerelease.as_str()), ('+', &self.metadata)];
        suffixes
            .iter()
            .filter(|(_, text)| !text.is_empty())
            .try_for_each(|(mark, text)| write!(out, "{mark}{text}"))
    }
}
