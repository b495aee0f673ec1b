//! Decides which seeds are played, and on which clusters.
//!
//! A race may show on one seed in twenty, so a few seeds are not enough, and a hundred on a large fleet
//! take too long. A large fleet therefore gets a few. The rest go to a sample, with some clusters from
//! each group that the change reaches alike. The numbers depend on the input, and not on the machine.

use std::ops::Range;

use fleet_twin_charts::RenderCache;
use fleet_twin_input::load::makes_cluster;
use fleet_twin_model::api::{ExportedSummary, ObjectKey, is_summary};
use fleet_twin_model::{Diagnostic, Seed, SveltosVersion};
use fleet_twin_run::parallel;

use super::order::Order;
use super::results::TrialResults;
use super::trial;
use crate::findings::{Clusters, Findings};
use crate::objects::{is_cluster, is_for_sveltos};
use crate::{Policy, Proposal};

const DEFAULT_SEEDS: u32 = 100;
const MIN_SEEDS: u32 = 2;
/// This many seeds in a row pair each order of the edits with each of two versions of Sveltos.
pub(crate) const SEEDS_FOR_ALL_SETUPS: u32 = 6;
/// The limit on seeds times clusters times profiles, for the whole fleet and again for the sample.
const WORK_BUDGET: usize = 12_000;
/// How many trials' findings are held in memory at once.
const BATCH_SIZE: u32 = 128;

/// The choices that a seed makes, apart from how races turn out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TrialSetup {
    pub order: Order,
    pub sveltos: SveltosVersion,
}

impl Proposal {
    /// Plays the seeds that the policy asks for. By default, those that are too costly on the whole
    /// fleet are played on a sample.
    pub(crate) fn play_all_seeds(&self, policy: &Policy) -> Result<TrialResults, Diagnostic> {
        if let Some(seeds) = policy.seeds {
            return self.play_on_whole_fleet(seeds.get());
        }
        let wanted = if self.is_empty() { 1 } else { DEFAULT_SEEDS };
        let on_whole_fleet = wanted.min(self.affordable_seeds());
        let mut results = self.play_on_whole_fleet(on_whole_fleet)?;
        if on_whole_fleet < wanted {
            self.play_on_sample(on_whole_fleet..wanted, &mut results)?;
        }
        Ok(results)
    }

    pub(crate) fn play_on_whole_fleet(&self, seeds: u32) -> Result<TrialResults, Diagnostic> {
        let mut results = TrialResults::default();
        self.play_seeds(0..seeds, |seed, setup, findings| {
            results.add(seed, setup, findings)
        })?;
        Ok(results)
    }

    /// Plays as many of the `remaining` seeds on a sample as the budget allows.
    fn play_on_sample(
        &self,
        remaining: Range<u32>,
        results: &mut TrialResults,
    ) -> Result<(), Diagnostic> {
        let groups = results.cluster_groups();
        let clusters = groups.sample();
        if clusters.is_empty() {
            return Ok(());
        }
        let sample = self.restricted_to(&clusters);
        results.sample_size = clusters.len();
        let affordable_end = SEEDS_FOR_ALL_SETUPS.max(remaining.start + sample.affordable_seeds());
        let offsets = remaining.start..remaining.end.min(affordable_end);
        sample.play_seeds(offsets, |_, setup, findings| {
            results.add_sampled(setup, findings, &groups)
        })
    }

    /// The same change, on a fleet of only these clusters.
    pub(crate) fn restricted_to(&self, clusters: &Clusters) -> Self {
        let is_kept = |key: &ObjectKey| !is_cluster(key) || clusters.contains(&*key.path());
        let mut smaller = self.clone();
        // Causes name edits by index, so an edit that is left out stays in the list and does nothing.
        for edit in smaller.edits.iter_mut().filter(|edit| !is_kept(&edit.key)) {
            edit.old = None;
            edit.new = None;
        }
        let scenario = &mut smaller.scenario;
        scenario.fleet.retain(|(cluster, _)| is_kept(cluster.key()));
        scenario
            .manifests
            .retain(|object| match ExportedSummary::of(object) {
                Some(summary) => clusters.contains(&*summary.cluster()),
                None => is_kept(object.key()),
            });
        smaller.limit_chart_rendering();
        smaller
    }

    fn affordable_seeds(&self) -> u32 {
        let keys = || {
            let existing = self.scenario.manifests.iter().map(|object| object.key());
            let added = self.edits.iter().filter(|edit| edit.is_addition());
            existing.chain(added.map(|edit| &edit.key))
        };
        let profiles = keys()
            .filter(|key| is_for_sveltos(key) && !makes_cluster(key) && !is_summary(key))
            .count();
        let clusters = keys().filter(|key| makes_cluster(key)).count();
        let work_per_seed = (clusters * profiles).max(1);
        ((WORK_BUDGET / work_per_seed) as u32).max(MIN_SEEDS)
    }

    fn setup_of(&self, seed: Seed) -> TrialSetup {
        let turn = seed.0 % self.versions.len() as u64;
        TrialSetup {
            order: Order::of(seed),
            sveltos: self.versions[turn as usize],
        }
    }

    /// Plays the seeds at these offsets from the scenario's own, on all cores, and passes their
    /// findings to `collect` in the order of the seeds.
    fn play_seeds(
        &self,
        offsets: Range<u32>,
        mut collect: impl FnMut(Seed, TrialSetup, Findings),
    ) -> Result<(), Diagnostic> {
        let first_seed = self.scenario.settings.seed;
        for batch_start in offsets.clone().step_by(BATCH_SIZE as usize) {
            let seed_at =
                |index: u64| Seed(first_seed.0.wrapping_add(u64::from(batch_start) + index));
            let batch = parallel::map(
                u64::from(BATCH_SIZE.min(offsets.end - batch_start)),
                || (self.scenario.clone(), RenderCache::default()),
                |(scenario, renders), index| {
                    let seed = seed_at(index);
                    scenario.settings.seed = seed;
                    scenario.settings.version = self.setup_of(seed).sveltos;
                    trial::play(self, scenario, renders)
                },
            );
            for (index, findings) in (0..).zip(batch) {
                let seed = seed_at(index);
                collect(seed, self.setup_of(seed), findings?);
            }
        }
        Ok(())
    }
}
