//! Where rules put what they find. Like findings on many clusters become one.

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
    /// The clusters of the input that it is about, in natural order; none if it holds for any.
    pub clusters: Vec<Name>,
}

impl Ord for Finding {
    fn cmp(&self, other: &Self) -> Ordering {
        let [ours, theirs] = [self, other].map(|it| {
            (
                &it.problem.file,
                it.problem.line,
                it.rule,
                &it.problem.cause,
            )
        });
        ours.cmp(&theirs)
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

/// What the rules have found in one repository.
#[derive(Default)]
pub(super) struct Findings {
    /// For each, its clusters, and whether the annotation of a profile behind it suppresses it.
    found: BTreeMap<(Rule, Diagnostic), (BTreeSet<Name>, bool)>,
    unknown: BTreeSet<Diagnostic>,
}

impl Findings {
    pub fn add(&mut self, rule: Rule, problem: Diagnostic) {
        self.found.entry((rule, problem)).or_default();
    }

    /// A finding about what `profile` gives these clusters. It may stand in another object.
    pub fn add_for(
        &mut self,
        profile: &Profile,
        clusters: Vec<Name>,
        rule: Rule,
        problem: Diagnostic,
    ) {
        let (names, suppressed) = self.found.entry((rule, problem)).or_default();
        names.extend(clusters);
        *suppressed |= suppress::is_ignored_by(profile, rule);
    }

    /// Something that cannot be checked.
    pub fn doubt(&mut self, problem: Diagnostic) {
        self.unknown.insert(problem);
    }

    pub fn report(self, lint: &mut Lint, repository: &Repository<'_>, ignored: &[Rule]) {
        let mut suppressions =
            Suppressions::new(repository.objects.values().chain(&repository.input.refused));
        for ((rule, problem), (clusters, annotated)) in self.found {
            let is_suppressed =
                annotated || ignored.contains(&rule) || suppressions.cover(rule, &problem);
            let mut clusters = Vec::from_iter(clusters);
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
