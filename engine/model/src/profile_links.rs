//! The links along which an unknown or a failure of one profile reaches others: `dependsOn`, `transitionFrom`
//! and shared Helm releases.

use std::borrow::Cow;
use std::collections::BTreeSet;

use crate::Name;
use crate::api::{ChartAction, Profile, ReleaseKey};
use crate::event::ProfileOutline;
use crate::pattern::glob_matches;

/// The rule for which links count. `transitionFrom` links both ways under either rule.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LinkRule {
    /// The rule for checks: `dependsOn` links both ways, and a shared release must be spelled alike.
    Undirected,
    /// The rule for plans: `dependsOn` leads only to the prerequisite, and releases are compared as patterns.
    Directed,
}

/// The fields by which one version of a profile may be linked to others.
pub struct ProfileLinks<'a> {
    /// The profile's name in the timeline.
    name: &'a Name,
    /// The profile's name as `depends_on` and `transition_from` spell it.
    listed_as: &'a Name,
    depends_on: &'a [Name],
    transition_from: &'a [Name],
    releases: Cow<'a, [ReleaseKey]>,
}

impl<'a> ProfileLinks<'a> {
    /// The links that the timeline records. They include the releases that the profile uninstalls.
    pub fn of_outline(name: &'a Name, outline: &'a ProfileOutline) -> Self {
        Self {
            name,
            listed_as: name,
            depends_on: &outline.depends_on,
            transition_from: &outline.transition_from,
            releases: Cow::Borrowed(&outline.releases),
        }
    }

    /// The links in a spec. A listed name stands for the profiles of that name in every namespace.
    pub fn of_profile(name: &'a Name, profile: &'a Profile) -> Self {
        Self {
            name,
            listed_as: &profile.key.name,
            depends_on: &profile.spec.depends_on,
            transition_from: &profile.spec.transition_from,
            releases: profile
                .spec
                .release_patterns(ChartAction::Install)
                .collect(),
        }
    }

    fn leads_to(&self, other: &Self, rule: LinkRule) -> bool {
        self.depends_on.contains(other.listed_as)
            || (rule == LinkRule::Undirected && other.depends_on.contains(self.listed_as))
            || self.transition_from.contains(other.listed_as)
            || other.transition_from.contains(self.listed_as)
            || self.shares_release(other, rule)
    }

    fn shares_release(&self, other: &Self, rule: LinkRule) -> bool {
        let overlap = |a: &ReleaseKey, b: &ReleaseKey| match rule {
            LinkRule::Undirected => a == b,
            LinkRule::Directed => {
                glob_matches(a.as_str(), b.as_str()) || glob_matches(b.as_str(), a.as_str())
            }
        };
        self.releases
            .iter()
            .any(|ours| other.releases.iter().any(|theirs| overlap(ours, theirs)))
    }
}

/// The profile `start`, and then those that it is linked to, directly or through others, nearest first.
/// `profiles` may hold several versions under one name, and the links of each count.
pub fn linked_profiles<'a>(
    start: &'a Name,
    profiles: &[ProfileLinks<'a>],
    rule: LinkRule,
) -> Vec<&'a Name> {
    let mut tied = vec![start];
    let mut seen = BTreeSet::from([start]);
    let mut next = 0;
    while let Some(&name) = tied.get(next) {
        for version in profiles.iter().filter(|profile| profile.name == name) {
            for other in profiles {
                if version.leads_to(other, rule) && seen.insert(other.name) {
                    tied.push(other.name);
                }
            }
        }
        next += 1;
    }
    tied
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(LinkRule::Undirected, ["cni", "app"])]
    #[case(LinkRule::Directed, ["cni", "any-cni"])]
    fn the_rule_decides_on_dependents_and_patterns(
        #[case] rule: LinkRule,
        #[case] tied: [&str; 2],
    ) {
        let outline = |depends_on: &[&str], release: &str| ProfileOutline {
            depends_on: depends_on.iter().map(|name| Name::from(*name)).collect(),
            releases: vec![ReleaseKey::new("system", release)],
            ..ProfileOutline::default()
        };
        let outlines = [
            (Name::from("cni"), outline(&[], "cni-1")),
            (Name::from("app"), outline(&["cni"], "app")),
            (Name::from("any-cni"), outline(&[], "cni-*")),
        ];
        let profiles = outlines
            .each_ref()
            .map(|(name, outline)| ProfileLinks::of_outline(name, outline));
        let found = linked_profiles(&outlines[0].0, &profiles, rule);
        assert_eq!(Vec::from_iter(found.into_iter().map(|name| &**name)), tied);
    }
}
