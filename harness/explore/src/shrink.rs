//! Reducing a failure to the fewest clusters and faults with which the same check fails in the same way.
//!
//! Any change to a scenario moves its races, so each smaller one is tried under many seeds. The search
//! ends when no single cluster or fault can go, or when its effort is spent.

use std::collections::BTreeSet;
use std::path::Path;

use fleet_twin_input::scenario::{Overrides, Scenario};
use fleet_twin_model::{Diagnostic, Name, Seed};
use fleet_twin_run::{Run, cores};
use fleet_twin_timeline::judge::{Outcome, Verdict};

use super::Player;
use super::faults::Fault;
use super::outcome::{CheckId, unmet};
use super::report::{Exploration, Smallest};
use super::variant::{Variant, removable};

/// Runs times clusters, for the whole search and for one smaller scenario.
const EFFORT: usize = 100_000;
const EFFORT_OF_ONE: usize = 2_000;
const SEEDS_OF_ONE: (usize, usize) = (4, 400);
/// A smaller scenario gets the seeds on which the original would fail about so many times.
const EXPECTED_FAILURES: u64 = 12;
/// How many seeds are played before looking whether one has failed.
const BATCH: usize = 16;
/// How often a smaller scenario is rid of steps and checks that are about clusters which it lacks.
const MAX_REPAIRS: usize = 32;

/// A seed that fails, as a place to start from.
#[derive(Clone)]
pub(super) struct Lead {
    pub seed: Seed,
    pub faults: Vec<Fault>,
    pub check: CheckId,
    pub outcome: Outcome,
}

struct Shrinker<'a> {
    source: (&'a Scenario, &'a Overrides),
    lead: &'a Lead,
    all: Vec<Name>,
    effort: usize,
    patience: usize,
    /// The smallest so far.
    clusters: Vec<Name>,
    faults: Vec<Fault>,
    seed: Seed,
    variant: Variant<'a>,
}

impl Exploration {
    /// If a seed failed: shrinks the worst failure, and writes a scenario that replays it to `path`.
    /// `overrides` are those that `scenario` was loaded with.
    pub fn shrink(
        &mut self,
        scenario: &Scenario,
        overrides: &Overrides,
        path: &Path,
    ) -> Result<(), Diagnostic> {
        let Some(lead) = self
            .outcomes
            .iter()
            .find_map(|outcome| outcome.lead.as_ref())
        else {
            return Ok(());
        };
        let fails_alike = |other: &Option<Lead>| {
            other
                .as_ref()
                .is_some_and(|other| other.check == lead.check)
        };
        let failures: u64 = self
            .outcomes
            .iter()
            .filter(|it| fails_alike(&it.lead))
            .map(|it| it.seeds)
            .sum();
        let (source, all) = ((scenario, overrides), removable(scenario));
        let mut shrinker = Shrinker {
            variant: Variant::new(source, &BTreeSet::new(), &lead.faults, lead.check)?,
            clusters: all.clone(),
            faults: lead.faults.clone(),
            seed: lead.seed,
            effort: EFFORT,
            patience: (EXPECTED_FAILURES * (self.seeds + 1) / failures) as usize,
            source,
            lead,
            all,
        };
        shrinker.drop_faults();
        shrinker.drop_clusters();
        shrinker.drop_faults();
        let Shrinker {
            variant,
            seed,
            faults,
            effort,
            ..
        } = shrinker;
        let clusters = Player::new(&variant.load(seed)?, None)
            .play(seed, |run, _| run.timeline.fleet.managed().count());
        let saved = variant.save(seed, path);
        self.smallest = Some(Smallest {
            file: saved.is_ok().then(|| path.to_string_lossy().into_owned()),
            check: lead.outcome.expected.clone(),
            cluster_count: clusters,
            faults: faults.iter().map(ToString::to_string).collect(),
            minimal: effort > 0,
            seed,
        });
        saved
    }
}

impl<'a> Shrinker<'a> {
    fn drop_faults(&mut self) {
        let (clusters, mut index) = (self.clusters.clone(), 0);
        if self.faults.len() > 1 && self.attempt(&clusters, Vec::new()) {
            return;
        }
        while index < self.faults.len() {
            let mut fewer = self.faults.clone();
            fewer.remove(index);
            index += usize::from(!self.attempt(&clusters, fewer));
        }
    }

    /// First the likeliest single clusters, and then ever smaller parts of the rest, from the end.
    fn drop_clusters(&mut self) {
        let culprits = self
            .lead
            .outcome
            .actual
            .iter()
            .flat_map(|group| group.clusters.first());
        let suspects = self
            .all
            .first()
            .into_iter()
            .chain(self.faults.iter().filter_map(Fault::cluster))
            .chain(culprits);
        let mut suspects: Vec<Name> = suspects
            .filter(|name| self.all.contains(name))
            .cloned()
            .collect();
        suspects.dedup();
        if self.all.len() > 1
            && suspects
                .into_iter()
                .any(|only| self.attempt(&[only], self.faults.clone()))
        {
            return;
        }
        let mut part = self.clusters.len();
        while part > 1 && self.effort > 0 {
            part = part.div_ceil(2);
            let mut end = self.clusters.len();
            while end > 0 && self.effort > 0 {
                let start = end.saturating_sub(part);
                let fewer = [&self.clusters[..start], &self.clusters[end..]].concat();
                if !fewer.is_empty() {
                    self.attempt(&fewer, self.faults.clone());
                }
                end = start;
            }
        }
    }

    /// Adopts the smaller scenario if it fails alike on some seed.
    fn attempt(&mut self, clusters: &[Name], mut faults: Vec<Fault>) -> bool {
        let kept: BTreeSet<&Name> = clusters.iter().collect();
        let gone: BTreeSet<Name> = self
            .all
            .iter()
            .filter(|name| !kept.contains(name))
            .cloned()
            .collect();
        faults.retain(|fault| {
            !fault
                .cluster()
                .is_some_and(|cluster| gone.contains(cluster))
        });
        let variant = Variant::new(self.source, &gone, &faults, self.lead.check)
            .ok()
            .filter(|_| self.effort > 0);
        let Some((variant, scenario)) = variant.and_then(|variant| self.repaired(variant)) else {
            return false;
        };
        let Some(seed) = self.failing_seed(&scenario, variant.target) else {
            return false;
        };
        (self.clusters, self.faults, self.seed, self.variant) =
            (clusters.to_vec(), faults, seed, variant);
        true
    }

    /// Without the steps and checks that have become errors. None if the target is among them.
    fn repaired(&mut self, mut variant: Variant<'a>) -> Option<(Variant<'a>, Scenario)> {
        for _ in 0..MAX_REPAIRS {
            let scenario = variant.load(self.seed).ok()?;
            self.effort = self.effort.saturating_sub(size(&scenario));
            let (wrong_step, broken) = Player::new(&scenario, None).play(self.seed, |run, _| {
                let errors = unmet(run).filter(|(_, outcome)| outcome.verdict == Verdict::Error);
                let begun = run.timeline.account.steps.len();
                let wrong_step = match run.problem() {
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

    fn failing_seed(&mut self, scenario: &Scenario, target: CheckId) -> Option<Seed> {
        let tries = (EFFORT_OF_ONE / size(scenario))
            .min(self.patience)
            .clamp(SEEDS_OF_ONE.0, SEEDS_OF_ONE.1);
        let others: Vec<Seed> = (1..tries as u64).map(Seed).collect();
        let (known, expected) = ([self.seed], manner(&self.lead.outcome));
        let fails_alike = |run: &Run<'_>| {
            let unmet: Vec<_> = unmet(run).collect();
            let is_it = |(id, it): &(CheckId, Outcome)| {
                *id == target && it.verdict == Verdict::Failed && !manner(it).is_disjoint(&expected)
            };
            run.problem().is_none()
                && unmet.iter().any(is_it)
                && unmet.iter().all(|(_, it)| it.verdict != Verdict::Error)
        };
        [&known[..]]
            .into_iter()
            .chain(others.chunks(BATCH))
            .find_map(|seeds| {
                self.effort = self.effort.saturating_sub(size(scenario) * seeds.len());
                let play = |player: &mut Player<'_>, index| {
                    player.play(seeds[index as usize], |run, _| fails_alike(run))
                };
                let failed = cores::map(seeds.len() as u64, || Player::new(scenario, None), play);
                failed
                    .iter()
                    .position(|failed| *failed)
                    .map(|index| seeds[index])
            })
    }
}

/// About how many clusters a run has.
fn size(scenario: &Scenario) -> usize {
    removable(scenario)
        .len()
        .max(scenario.manifests.len() / 2)
        .max(1)
}

/// What the check found, with the figures left out: they shrink with the fleet.
fn manner(outcome: &Outcome) -> BTreeSet<String> {
    let is_figure = |word: &&str| word.starts_with(|c: char| c.is_ascii_digit());
    let words = |found: &str| {
        found
            .split(' ')
            .filter(|word| !is_figure(word))
            .map(|word| word.trim_end_matches('s'))
            .collect()
    };
    outcome
        .actual
        .iter()
        .map(|group| words(&group.found))
        .collect()
}
