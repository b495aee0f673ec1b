//! Collects the findings of the rules. The same finding on many clusters becomes one.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use fleet_twin_model::api::Profile;
use fleet_twin_model::{Diagnostic, Name};

use super::suppress::{self, Suppressions};
use super::{Lint, Repository, Rule};

/// One mistake. Two are the same if they differ only in their clusters.
#[derive(Debug, Clone)]
pub(super) struct Finding {
    pub rule: Rule,
    pub problem: Diagnostic,
    /// The clusters of the input that the finding is about, in natural order. It is empty if the finding holds for any
    /// cluster.
    pub clusters: Vec<Name>,
}

impl Finding {
    fn sort_key(&self) -> impl Ord {
        let problem = &self.problem;
        (&problem.file, problem.line, self.rule, &problem.cause)
    }
}

impl Ord for Finding {
    fn cmp(&self, other: &Self) -> Ordering {
        self.sort_key().cmp(&other.sort_key())
    }
}

impl PartialOrd for Finding {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Finding {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Finding {}

/// The findings in one repository.
#[derive(Default)]
pub(super) struct Findings {
    found: BTreeMap<(Rule, Diagnostic), Occurrences>,
    unknown: BTreeSet<Diagnostic>,
}

#[derive(Default)]
struct Occurrences {
    clusters: BTreeSet<Name>,
    /// Whether the annotation of a profile behind the finding suppresses it.
    is_ignored: bool,
}

impl Findings {
    pub fn add(&mut self, rule: Rule, problem: Diagnostic) {
        self.found.entry((rule, problem)).or_default();
    }

    /// Adds a finding about what `profile` deploys to these clusters. The finding may point into another object.
    pub fn add_for(
        &mut self,
        profile: &Profile,
        clusters: Vec<Name>,
        rule: Rule,
        problem: Diagnostic,
    ) {
        let occurrences = self.found.entry((rule, problem)).or_default();
        occurrences.clusters.extend(clusters);
        occurrences.is_ignored |= suppress::is_ignored_by(profile, rule);
    }

    /// Records something that cannot be checked.
    pub fn add_unknown(&mut self, problem: Diagnostic) {
        self.unknown.insert(problem);
    }

    pub fn report(self, lint: &mut Lint, repository: &Repository<'_>, ignored: &[Rule]) {
        let mut suppressions =
            Suppressions::new(repository.objects.values().chain(&repository.input.refused));
        for ((rule, problem), occurrences) in self.found {
            let is_suppressed = occurrences.is_ignored
                || ignored.contains(&rule)
                || suppressions.suppresses(rule, &problem);
            let mut clusters = Vec::from_iter(occurrences.clusters);
            clusters.sort_by(|a, b| natord::compare(a, b));
            let list = if is_suppressed {
                &mut lint.suppressed
            } else {
                &mut lint.findings
            };
            list.insert(Finding {
                rule,
                problem,
                clusters,
            });
        }
        lint.unknown.extend(self.unknown);
    }
}
