//! Reducing a failure to the fewest clusters and faults with which the same check fails in the same way.
//!
//! Any change to a scenario moves its races, so each smaller one is tried under many seeds. The search
//! ends when no single cluster or fault can go, or when its budget is spent.

use std::collections::BTreeSet;
use std::path::Path;

use fleet_twin_input::scenario::{Overrides, Scenario};
use fleet_twin_model::{Diagnostic, Name, Seed};
use fleet_twin_run::{Run, parallel};
use fleet_twin_timeline::judge::{Outcome, Verdict};

use super::SeedRunner;
use super::faults::Fault;
use super::outcome::{CheckId, unmet_checks};
use super::report::{Exploration, ShrunkFailure};
use super::variant::{Variant, removable_clusters};

/// The budgets for the whole search and for one smaller scenario. A run costs as much as it has clusters.
const TOTAL_BUDGET: usize = 100_000;
const BUDGET_PER_VARIANT: usize = 2_000;
const MIN_SEEDS_PER_VARIANT: usize = 4;
const MAX_SEEDS_PER_VARIANT: usize = 400;
/// A smaller scenario is played on as many seeds as the original needs to fail about this often.
const EXPECTED_FAILURES: u64 = 12;
/// How many seeds are played before looking whether one has failed.
const SEEDS_PER_BATCH: usize = 16;
/// The most rounds of removing steps and checks that name clusters which a smaller scenario lacks.
const MAX_REPAIRS: usize = 32;

/// A seed on which a check fails. Shrinking starts from it.
#[derive(Clone)]
pub(super) struct FailingSeed {
    pub seed: Seed,
    pub faults: Vec<Fault>,
    pub check: CheckId,
    pub outcome: Outcome,
}

struct Shrinker<'a> {
    original: &'a Scenario,
    overrides: &'a Overrides,
    failure: &'a FailingSeed,
    /// The clusters of the original that a smaller scenario can do without.
    all_clusters: Vec<Name>,
    /// The part of the budget that is left.
    budget: usize,
    /// The number of seeds to try each smaller scenario on, if the budget allows.
    wanted_seeds: usize,
    // The other fields describe the smallest failure so far.
    clusters: Vec<Name>,
    faults: Vec<Fault>,
    seed: Seed,
    variant: Variant<'a>,
}

impl Exploration {
    /// Shrinks the worst failure, if a seed failed, and writes a scenario that replays it to `path`.
    /// `overrides` are those that `scenario` was loaded with.
    pub fn shrink(
        &mut self,
        scenario: &Scenario,
        overrides: &Overrides,
        path: &Path,
    ) -> Result<(), Diagnostic> {
        let Some(failure) = self
            .outcomes
            .iter()
            .find_map(|outcome| outcome.failure.as_ref())
        else {
            return Ok(());
        };
        let fails_alike = |other: &Option<FailingSeed>| {
            other
                .as_ref()
                .is_some_and(|other| other.check == failure.check)
        };
        let failures: u64 = self
            .outcomes
            .iter()
            .filter(|outcome| fails_alike(&outcome.failure))
            .map(|outcome| outcome.seeds)
            .sum();
        let all_clusters = removable_clusters(scenario);
        let mut shrinker = Shrinker {
            original: scenario,
            overrides,
            failure,
            budget: TOTAL_BUDGET,
            wanted_seeds: (EXPECTED_FAILURES * (self.seeds + 1) / failures) as usize,
            clusters: all_clusters.clone(),
            all_clusters,
            faults: failure.faults.clone(),
            seed: failure.seed,
            variant: Variant::new(
                scenario,
                overrides,
                &BTreeSet::new(),
                &failure.faults,
                failure.check,
            )?,
        };
        shrinker.drop_faults();
        shrinker.drop_clusters();
        shrinker.drop_faults();
        let Shrinker {
            variant,
            seed,
            faults,
            budget,
            ..
        } = shrinker;
        let clusters = SeedRunner::new(&variant.load(seed)?, None)
            .play(seed, |run, _| run.timeline.fleet.managed().count());
        let saved = variant.save(seed, path);
        self.smallest = Some(ShrunkFailure {
            file: saved.is_ok().then(|| path.to_string_lossy().into_owned()),
            check: failure.outcome.expected.clone(),
            cluster_count: clusters,
            faults: faults.iter().map(ToString::to_string).collect(),
            minimal: budget > 0,
            seed,
        });
        saved
    }
}

impl<'a> Shrinker<'a> {
    /// Tries to do without all the faults, and then without each in turn.
    fn drop_faults(&mut self) {
        let clusters = self.clusters.clone();
        if self.faults.len() > 1 && self.try_variant(&clusters, Vec::new()) {
            return;
        }
        let mut index = 0;
        while index < self.faults.len() {
            let mut fewer = self.faults.clone();
            fewer.remove(index);
            if !self.try_variant(&clusters, fewer) {
                index += 1;
            }
        }
    }

    /// The clusters that are likeliest to fail alone: the first, those with faults, and those that the check names.
    fn suspects(&self) -> Vec<Name> {
        let faulted = self.faults.iter().filter_map(Fault::cluster);
        let groups = &self.failure.outcome.actual;
        let failed_clusters = groups.iter().flat_map(|group| group.clusters.first());
        let mut suspects: Vec<Name> = self
            .all_clusters
            .first()
            .into_iter()
            .chain(faulted)
            .chain(failed_clusters)
            .filter(|name| self.all_clusters.contains(name))
            .cloned()
            .collect();
        suspects.dedup();
        suspects
    }

    /// Tries each suspect alone. Failing that, it removes ever smaller ranges of clusters, starting from the end.
    fn drop_clusters(&mut self) {
        if self.all_clusters.len() > 1 {
            for suspect in self.suspects() {
                if self.try_variant(&[suspect], self.faults.clone()) {
                    return;
                }
            }
        }
        let mut part = self.clusters.len();
        while part > 1 && self.budget > 0 {
            part = part.div_ceil(2);
            let mut end = self.clusters.len();
            while end > 0 && self.budget > 0 {
                let start = end.saturating_sub(part);
                let fewer = [&self.clusters[..start], &self.clusters[end..]].concat();
                if !fewer.is_empty() {
                    self.try_variant(&fewer, self.faults.clone());
                }
                end = start;
            }
        }
    }

    /// Adopts the scenario with only these clusters and faults, if it fails in the same way on some seed.
    /// Returns whether it did.
    fn try_variant(&mut self, clusters: &[Name], mut faults: Vec<Fault>) -> bool {
        if self.budget == 0 {
            return false;
        }
        let kept: BTreeSet<&Name> = clusters.iter().collect();
        let removed: BTreeSet<Name> = self
            .all_clusters
            .iter()
            .filter(|name| !kept.contains(name))
            .cloned()
            .collect();
        faults.retain(|fault| {
            fault
                .cluster()
                .is_none_or(|cluster| !removed.contains(cluster))
        });
        let Ok(variant) = Variant::new(
            self.original,
            self.overrides,
            &removed,
            &faults,
            self.failure.check,
        ) else {
            return false;
        };
        let Some((variant, scenario)) = self.repair(variant) else {
            return false;
        };
        let Some(seed) = self.failing_seed(&scenario, variant.target) else {
            return false;
        };
        self.clusters = clusters.to_vec();
        self.faults = faults;
        self.seed = seed;
        self.variant = variant;
        true
    }

    /// Removes the steps and checks that have become errors. Returns `None` if the target check is among them.
    fn repair(&mut self, mut variant: Variant<'a>) -> Option<(Variant<'a>, Scenario)> {
        for _ in 0..MAX_REPAIRS {
            let scenario = variant.load(self.seed).ok()?;
            self.budget = self
                .budget
                .saturating_sub(approximate_cluster_count(&scenario));
            let (wrong_step, broken) =
                SeedRunner::new(&scenario, None).play(self.seed, |run, _| {
                    let unmet = unmet_checks(run).into_iter();
                    let errors = unmet.filter(|(_, outcome)| outcome.verdict == Verdict::Error);
                    let begun = run.timeline.summary.steps.len();
                    let wrong_step = match run.error() {
                        Some(_) => Some(begun.checked_sub(1)?),
                        None => run.timeline.judge.first_wrong_step(&run.timeline.fleet),
                    };
                    Some((wrong_step, errors.map(|(id, _)| id).collect::<Vec<_>>()))
                })?;
            let position = |id: &CheckId| {
                if let CheckId::Written(position) = id {
                    Some(*position)
                } else {
                    None
                }
            };
            match wrong_step {
                Some(index) => variant.remove_step(index),
                None if broken.is_empty() => return Some((variant, scenario)),
                None if broken.contains(&variant.target) => return None,
                None => {
                    variant.remove_checks(&broken.iter().filter_map(position).collect::<Vec<_>>())
                }
            }
        }
        None
    }

    /// Finds a seed on which the target check fails as it did in the original. The last such seed is tried first.
    fn failing_seed(&mut self, scenario: &Scenario, target: CheckId) -> Option<Seed> {
        let tries = (BUDGET_PER_VARIANT / approximate_cluster_count(scenario))
            .min(self.wanted_seeds)
            .clamp(MIN_SEEDS_PER_VARIANT, MAX_SEEDS_PER_VARIANT);
        let last_failing = [self.seed];
        let others: Vec<Seed> = (1..tries as u64).map(Seed).collect();
        let pattern = failure_pattern(&self.failure.outcome);
        for seeds in std::iter::once(&last_failing[..]).chain(others.chunks(SEEDS_PER_BATCH)) {
            self.budget = self
                .budget
                .saturating_sub(approximate_cluster_count(scenario) * seeds.len());
            let play = |runner: &mut SeedRunner<'_>, index| {
                runner.play(seeds[index as usize], |run, _| {
                    fails_with_pattern(run, target, &pattern)
                })
            };
            let failed =
                parallel::map(seeds.len() as u64, || SeedRunner::new(scenario, None), play);
            if let Some(index) = failed.iter().position(|failed| *failed) {
                return Some(seeds[index]);
            }
        }
        None
    }
}

/// Whether the run has no error, and its target check fails with one of the findings in `pattern`.
fn fails_with_pattern(run: &Run<'_>, target: CheckId, pattern: &BTreeSet<String>) -> bool {
    let unmet = unmet_checks(run);
    let has_error = run.error().is_some()
        || unmet
            .iter()
            .any(|(_, outcome)| outcome.verdict == Verdict::Error);
    !has_error
        && unmet.iter().any(|(id, outcome)| {
            *id == target
                && outcome.verdict == Verdict::Failed
                && !failure_pattern(outcome).is_disjoint(pattern)
        })
}
fn approximate_cluster_count(scenario: &Scenario) -> usize {
    removable_clusters(scenario)
        .len()
        .max(scenario.manifests.len() / 2)
        .max(1)
}

/// The findings of a check without their numbers and plurals, which change as the fleet shrinks.
fn failure_pattern(outcome: &Outcome) -> BTreeSet<String> {
    let is_number = |word: &&str| word.starts_with(|c: char| c.is_ascii_digit());
    let words = |found: &str| {
        found
            .split(' ')
            .filter(|word| !is_number(word))
            .map(|word| word.trim_end_matches('s'))
            .collect()
    };
    outcome
        .actual
        .iter()
        .map(|group| words(&group.found))
        .collect()
}
