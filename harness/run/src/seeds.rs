//! Playing a scenario under several seeds, since a race shows on only some of them.
//!
//! How many seeds are played, and which one is reported, depends on the input alone and never on the machine.

use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU64, Ordering};

use fleet_twin_charts::RenderCache;
use fleet_twin_input::load::makes_cluster;
use fleet_twin_input::scenario::Scenario;
use fleet_twin_model::Seed;
use fleet_twin_model::api::is_summary;
use fleet_twin_timeline::judge::Verdict;
use fleet_twin_timeline::report::Report;

use crate::{Run, parallel};

/// So many seeds miss a race that shows on one seed in ten only once in two hundred times.
const MAX_SEEDS: usize = 50;
const MIN_SEEDS: usize = 2;
/// The budget for all seeds together, in clusters times Sveltos objects.
const COST_BUDGET: usize = 12_000;
/// A generated cluster counts once more for every so many nodes.
const NODES_PER_CLUSTER: usize = 10;

/// The seeds on which a scenario is simulated: its own, and those that follow it.
#[derive(Debug, Clone, Copy)]
pub struct Seeds {
    count: u64,
}

impl Seeds {
    /// Without a `requested` count, there is one seed if the scenario names it, or else as many as the budget allows.
    pub fn new(scenario: &Scenario, requested: Option<NonZeroU32>) -> Self {
        let count = match requested {
            Some(requested) => requested.get().into(),
            None if scenario.has_explicit_seed => 1,
            None => (COST_BUDGET / cost_of_one_run(scenario)).clamp(MIN_SEEDS, MAX_SEEDS) as u64,
        };
        Self { count }
    }

    pub fn are_several(self) -> bool {
        self.count > 1
    }

    /// Plays the seeds on all cores, up to the first that fails, and returns the report of that one. If none
    /// fails, the report is that of the first without a verdict, or else that of the first.
    pub fn play(self, scenario: &Scenario) -> Report {
        // Seeds are handed out in order, so every seed before a failing one is played to its end.
        let first_failure = AtomicU64::new(u64::MAX);
        let play_one = |worker: &mut Worker, position: u64| {
            if position > first_failure.load(Ordering::Relaxed) {
                return;
            }
            let seed = Seed(scenario.settings.seed.0.wrapping_add(position));
            if worker.play(seed, position) == Rank::Failed {
                first_failure.fetch_min(position, Ordering::Relaxed);
            }
        };
        let candidates = parallel::fold(
            self.count,
            || Worker::new(scenario),
            play_one,
            |worker| worker.candidate,
        );
        let chosen = candidates
            .into_iter()
            .flatten()
            .min_by_key(Candidate::order)
            .expect("at least one seed is played");
        let seeds_played = match chosen.rank {
            Rank::Failed => chosen.position + 1,
            Rank::NoVerdict | Rank::Passed => self.count,
        };
        chosen.report.with_seed_count(seeds_played)
    }
}

/// The report with the lowest rank is the one that is shown.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Failed,
    NoVerdict,
    Passed,
}

struct Candidate {
    rank: Rank,
    /// How many seeds come before this one.
    position: u64,
    report: Report,
}

impl Candidate {
    fn order(&self) -> (Rank, u64) {
        (self.rank, self.position)
    }
}

/// The state of one thread.
struct Worker {
    scenario: Scenario,
    renders: RenderCache,
    /// The preferred report among the seeds that this thread has played.
    candidate: Option<Candidate>,
}

impl Worker {
    fn new(scenario: &Scenario) -> Self {
        Self {
            scenario: scenario.clone(),
            renders: RenderCache::default(),
            candidate: None,
        }
    }

    fn play(&mut self, seed: Seed, position: u64) -> Rank {
        self.scenario.set_seed(seed);
        let mut run = Run::with_render_cache(&self.scenario, &self.renders);
        run.play();
        let report = run.report();
        let rank = match report.verdict() {
            Verdict::Failed | Verdict::Error => Rank::Failed,
            Verdict::Unknown => Rank::NoVerdict,
            Verdict::Passed => Rank::Passed,
        };
        let played = Candidate {
            rank,
            position,
            report,
        };
        let best = self.candidate.as_ref();
        if best.is_none_or(|best| played.order() < best.order()) {
            self.candidate = Some(played);
        }
        rank
    }
}

fn cost_of_one_run(scenario: &Scenario) -> usize {
    let generated = scenario
        .fleet
        .iter()
        .chain(scenario.steps.iter().flat_map(|step| &step.clusters));
    let mut clusters: usize = generated
        .map(|(_, topology)| 1 + usize::from(topology.nodes) / NODES_PER_CLUSTER)
        .sum();
    let mut sveltos_objects = 0;
    for object in scenario.all_manifests() {
        let key = object.key();
        if makes_cluster(key) {
            clusters += 1;
        } else if key.group.ends_with("projectsveltos.io") && !is_summary(key) {
            sveltos_objects += 1;
        }
    }
    clusters.max(1) * sveltos_objects.max(1)
}

#[cfg(test)]
mod tests {
    use fleet_twin_input::bench_workloads::Workload;
    use fleet_twin_input::scenario::Overrides;
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::a_small_fleet(3, 2, 50)]
    #[case::hundreds_of_clusters(300, 4, 10)]
    #[case::a_large_fleet(2000, 10, 2)]
    fn larger_inputs_get_fewer_seeds(
        #[case] clusters: u32,
        #[case] profiles: u16,
        #[case] seeds: u64,
    ) {
        let text = Workload::Converge.scenario(clusters, profiles).to_string();
        let scenario = Scenario::from_text(&text, &Overrides::default()).unwrap();
        assert_eq!(Seeds::new(&scenario, None).count, seeds);
    }
}
