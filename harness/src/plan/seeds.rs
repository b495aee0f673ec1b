//! Which seeds are played, and on which clusters.
//!
//! A race may show on one seed in twenty, so a few seeds are not enough, and a hundred on a large fleet take
//! too long. A large fleet gets a few. The rest go to a sample: some clusters from each class that the change
//! reaches alike. The numbers depend on the input alone, and not on the machine.

use std::collections::BTreeSet;
use std::ops::Range;

use fleet_twin_engine::api::{ExportedSummary, Manifest, ObjectKey, is_summary};
use fleet_twin_engine::{Problem, Seed};

use super::facts::{is_cluster, is_for_sveltos};
use super::findings::Findings;
use super::tally::Tally;
use super::{Plan, Policy, Proposal, trial};
use crate::load::makes_cluster;
use crate::sim::Renders;
use crate::{Scenario, cores};

const SEEDS: u32 = 100;
const FEWEST_SEEDS: u32 = 2;
/// Seeds times clusters times profiles, for the whole fleet and again for the sample.
const EFFORT: usize = 12_000;
/// How many clusters of each class the sample has.
pub(super) const STAND_INS: usize = 2;
/// How many trials' findings are held at once.
const BATCH: u32 = 128;

impl Proposal {
    /// Plays the change, and says what it does.
    pub fn plan(&self, policy: &Policy) -> Result<Plan, Problem> {
        let wanted = policy.seeds.map_or(if self.edits.is_empty() { 1 } else { SEEDS }, |seeds| seeds.get());
        let whole = if policy.seeds.is_some() { wanted } else { wanted.min(self.affordable(&self.scenario)) };
        let mut tally = self.tally(whole)?;
        let classes = if whole < wanted { tally.classes() } else { Vec::new() };
        if !classes.is_empty() {
            let chosen: BTreeSet<&str> =
                classes.iter().flat_map(|class| class.iter().take(STAND_INS)).map(|it| &**it).collect();
            let is_left_out = |key: &ObjectKey| is_cluster(key) && !chosen.contains(&*key.path());
            let summary_is_left_out = |object: &Manifest| {
                ExportedSummary::of(object).is_some_and(|summary| !chosen.contains(&*summary.cluster()))
            };
            let mut sample = self.scenario.clone();
            sample.fleet.retain(|(cluster, _)| !is_left_out(cluster.key()));
            sample.manifests.retain(|object| !is_left_out(object.key()) && !summary_is_left_out(object));
            tally.sample_size = chosen.len();
            let seeds = whole..wanted.min(whole + self.affordable(&sample));
            self.play(&sample, seeds, is_left_out, |_, findings| tally.add_sampled(findings, &classes))?;
        }
        self.add_what_ifs(&mut tally, policy)?;
        Ok(Plan::new(self, tally, policy))
    }

    /// Of the first so many seeds, on the whole fleet.
    pub(super) fn tally(&self, seeds: u32) -> Result<Tally, Problem> {
        let mut tally = Tally::default();
        self.play(&self.scenario, 0..seeds, |_| false, |seed, findings| tally.add(seed, findings))?;
        Ok(tally)
    }

    fn affordable(&self, scenario: &Scenario) -> u32 {
        let added = || self.edits.iter().filter(|edit| edit.old.is_none()).map(|edit| &edit.key);
        let keys = || scenario.manifests.iter().map(|object| object.key());
        let profiles = keys()
            .chain(added())
            .filter(|key| is_for_sveltos(key) && !makes_cluster(key) && !is_summary(key))
            .count();
        let clusters = keys().chain(added()).filter(|key| makes_cluster(key)).count();
        ((EFFORT / (clusters * profiles).max(1)) as u32).max(FEWEST_SEEDS)
    }

    /// Plays the seeds that come so many after the scenario's own, on all cores, and hands over their findings in order.
    fn play(
        &self,
        scenario: &Scenario,
        offsets: Range<u32>,
        is_left_out: impl Fn(&ObjectKey) -> bool + Sync,
        mut take: impl FnMut(Seed, Findings),
    ) -> Result<(), Problem> {
        for first in offsets.clone().step_by(BATCH as usize) {
            let seed = |index: u64| Seed(scenario.settings.seed.0.wrapping_add(u64::from(first) + index));
            let played = cores::map(
                u64::from(BATCH.min(offsets.end - first)),
                || (scenario.clone(), Renders::default()),
                |(scenario, renders), index| {
                    scenario.settings.seed = seed(index);
                    trial::play(self, scenario, |edit| is_left_out(&edit.key), renders)
                },
            );
            for (index, findings) in (0..).zip(played) {
                take(seed(index), findings?);
            }
        }
        Ok(())
    }
}
