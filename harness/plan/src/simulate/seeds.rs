//! Which seeds are played, and on which clusters.
//!
//! A race may show on one seed in twenty, so a few seeds are not enough, and a hundred on a large fleet take
//! too long. A large fleet gets a few. The rest go to a sample: some clusters from each class that the change
//! reaches alike. The numbers depend on the input alone, and not on the machine.

use std::ops::Range;

use fleet_twin_charts::Renders;
use fleet_twin_input::load::makes_cluster;
use fleet_twin_model::api::{ExportedSummary, ObjectKey, is_summary};
use fleet_twin_model::{Diagnostic, Seed};
use fleet_twin_run::cores;
use fleet_twin_timeline::judge::Verdict;

use crate::findings::{Clusters, Conditions, Findings};
use crate::objects::{is_cluster, is_for_sveltos};
use crate::simulate::order::Order;
use crate::simulate::results::Tally;
use crate::simulate::trial;
use crate::{Plan, Policy, Proposal};

const SEEDS: u32 = 100;
const MIN_SEEDS: u32 = 2;
/// So many seeds in a row pair each order of the edits with each of two versions of Sveltos.
pub(crate) const ALL_CONDITIONS: u32 = 6;
/// Seeds times clusters times profiles, for the whole fleet and again for the sample.
const EFFORT: usize = 12_000;
/// How many clusters of each class the sample has.
pub(crate) const STAND_INS: usize = 2;
/// How many trials' findings are held at once.
const BATCH: u32 = 128;

impl Proposal {
    /// Plays the change, and says what it does.
    pub fn plan(&self, policy: &Policy) -> Result<Plan, Diagnostic> {
        let wanted = policy
            .seeds
            .map_or(if self.is_empty() { 1 } else { SEEDS }, |seeds| seeds.get());
        let whole = if policy.seeds.is_some() {
            wanted
        } else {
            wanted.min(self.affordable())
        };
        let mut tally = self.tally(whole)?;
        let classes = if whole < wanted {
            tally.classes()
        } else {
            Vec::new()
        };
        if !classes.is_empty() {
            let chosen: Clusters = classes
                .iter()
                .flat_map(|class| class.iter().take(STAND_INS))
                .cloned()
                .collect();
            let sample = self.only_on(&chosen);
            tally.sample_size = chosen.len();
            let last = wanted.min(ALL_CONDITIONS.max(whole + sample.affordable()));
            sample.play(whole..last, |_, conditions, findings| {
                tally.add_sampled(conditions, findings, &classes)
            })?;
        }
        let plan = Plan::new(self, &tally, policy);
        if plan.verdict != Verdict::Passed {
            return Ok(plan);
        }
        self.add_what_ifs(&mut tally, policy)?;
        Ok(Plan::new(self, &tally, policy))
    }

    /// The same change, on a fleet of only these clusters.
    pub(crate) fn only_on(&self, clusters: &Clusters) -> Self {
        let is_kept = |key: &ObjectKey| !is_cluster(key) || clusters.contains(&*key.path());
        let mut smaller = self.clone();
        // Causes name edits by their positions, so an edit that is left out keeps its place and does nothing.
        for edit in smaller.edits.iter_mut().filter(|edit| !is_kept(&edit.key)) {
            edit.old = None;
            edit.new = None;
        }
        smaller
            .scenario
            .fleet
            .retain(|(cluster, _)| is_kept(cluster.key()));
        smaller
            .scenario
            .manifests
            .retain(|object| match ExportedSummary::of(object) {
                Some(summary) => clusters.contains(&*summary.cluster()),
                None => is_kept(object.key()),
            });
        smaller.spare_bystanders();
        smaller
    }

    /// Of the first so many seeds, on the whole fleet.
    pub(crate) fn tally(&self, seeds: u32) -> Result<Tally, Diagnostic> {
        let mut tally = Tally::default();
        self.play(0..seeds, |seed, conditions, findings| {
            tally.add(seed, conditions, findings)
        })?;
        Ok(tally)
    }

    fn affordable(&self) -> u32 {
        let added = || {
            self.edits
                .iter()
                .filter(|edit| edit.old.is_none() && edit.new.is_some())
                .map(|edit| &edit.key)
        };
        let keys = || self.scenario.manifests.iter().map(|object| object.key());
        let profiles = keys()
            .chain(added())
            .filter(|key| is_for_sveltos(key) && !makes_cluster(key) && !is_summary(key))
            .count();
        let clusters = keys()
            .chain(added())
            .filter(|key| makes_cluster(key))
            .count();
        ((EFFORT / (clusters * profiles).max(1)) as u32).max(MIN_SEEDS)
    }

    fn conditions(&self, seed: Seed) -> Conditions {
        let turn = seed.0 % self.versions.len() as u64;
        Conditions {
            order: Order::of(seed),
            sveltos: self.versions[turn as usize],
        }
    }

    /// Plays the seeds that come so many after the scenario's own, on all cores, and hands over their findings in order.
    fn play(
        &self,
        offsets: Range<u32>,
        mut take: impl FnMut(Seed, Conditions, Findings),
    ) -> Result<(), Diagnostic> {
        for first in offsets.clone().step_by(BATCH as usize) {
            let seed = |index: u64| {
                Seed(
                    self.scenario
                        .settings
                        .seed
                        .0
                        .wrapping_add(u64::from(first) + index),
                )
            };
            let played = cores::map(
                u64::from(BATCH.min(offsets.end - first)),
                || (self.scenario.clone(), Renders::default()),
                |(scenario, renders), index| {
                    scenario.settings.seed = seed(index);
                    scenario.settings.version = self.conditions(seed(index)).sveltos;
                    trial::play(self, scenario, renders)
                },
            );
            for (index, findings) in (0..).zip(played) {
                take(seed(index), self.conditions(seed(index)), findings?);
            }
        }
        Ok(())
    }
}
