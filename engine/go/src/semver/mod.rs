//! Versions and version ranges as Masterminds/semver 3.4 reads them. Helm, Sprig and Sveltos all use that library.

mod constraint;

use std::cmp::Ordering;
use std::fmt;

use semver::{BuildMetadata, Prerelease};

pub use self::constraint::Constraint;

/// Two versions are equal if they differ only in build metadata or in spelling.
#[derive(Debug, Clone)]
pub struct Version {
    /// The major, minor and patch numbers.
    pub numbers: [u64; 3],
    pub prerelease: Prerelease,
    pub metadata: String,
    /// The text that was parsed.
    pub original: String,
}

impl Version {
    /// Reads one exact version: `v1.2` is 1.2.0. Returns `None` for a range such as `1.x`.
    pub fn parse(text: &str) -> Option<Self> {
        let (rest, metadata) = split_suffix(text.strip_prefix('v').unwrap_or(text), '+')?;
        let (core, prerelease) = split_suffix(rest, '-')?;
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

    /// Whether the text spells out all three numbers. Helm takes a shorter version for a range.
    pub fn is_complete(&self) -> bool {
        let numbers = self.original.split(['-', '+']).next().unwrap_or_default();
        numbers.split('.').count() == 3
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.numbers, &self.prerelease).cmp(&(other.numbers, &other.prerelease))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Version {}

/// Splits off what follows `separator`. Returns `None` if the separator ends the text.
fn split_suffix(text: &str, separator: char) -> Option<(&str, &str)> {
    match text.split_once(separator) {
        None => Some((text, "")),
        Some((_, "")) => None,
        Some(parts) => Some(parts),
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.numbers;
        write!(out, "{major}.{minor}.{patch}")?;
        if !self.prerelease.is_empty() {
            write!(out, "-{}", self.prerelease.as_str())?;
        }
        if !self.metadata.is_empty() {
            write!(out, "+{}", self.metadata)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("v1.2.3", Some("1.2.3"))]
    #[case("1.2", Some("1.2.0"))]
    #[case("1.2.3-rc.1", Some("1.2.3-rc.1"))]
    #[case("1.x", None)]
    #[case("^1.2.3", None)]
    #[case("1.2.3.4", None)]
    #[case("", None)]
    fn only_exact_versions_parse(#[case] text: &str, #[case] expected: Option<&str>) {
        let parsed = Version::parse(text).map(|version| version.to_string());
        assert_eq!(parsed.as_deref(), expected);
    }
}
