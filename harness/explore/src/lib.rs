//! Playing one scenario under many seeds, and reducing a failure to a small scenario that replays it.
//!
//! A seed decides the order and the latency of everything, and with faults also which are injected.
//! Faults become ordinary steps, so a seed's run is always that of some scenario.

mod faults;
mod injection_points;
mod outcome;
mod report;
mod shrink;
mod text;
mod variant;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::str::FromStr;

use fleet_twin_charts::RenderCache;
use fleet_twin_input::scenario::Scenario;
use fleet_twin_model::{Diagnostic, Seed};
use fleet_twin_run::{Run, parallel};
use fleet_twin_timeline::judge::Verdict;
use serde::Serialize;

use self::faults::Fault;
use self::injection_points::InjectionPoints;
use self::outcome::Signature;
pub use self::report::{Exploration, Format};

/// The seeds to play, and whether to inject faults.
#[derive(Debug, Clone, Copy)]
pub struct Search {
    /// The first seed of all shards together.
    pub first: Seed,
    /// How many seeds all shards play together.
    pub seeds: u64,
    /// The part of those seeds that this process plays.
    pub shard: Shard,
    pub faults: bool,
}

/// Every `of`th seed, from the one `index` places after the first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Shard {
    index: u64,
    of: u64,
}

impl Default for Shard {
    fn default() -> Self {
        Self { index: 0, of: 1 }
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text
            .split_once('/')
            .and_then(|(index, of)| index.parse().ok().zip(of.parse().ok()));
        match numbers {
            Some((index, of)) if index < of => Ok(Self { index, of }),
            _ => Err("write it like 0/4: shards are numbered from 0, so the last of four is 3/4"),
        }
    }
}

impl Search {
    /// How many seeds this shard plays.
    pub fn count(&self) -> u64 {
        self.seeds
            .saturating_sub(self.shard.index)
            .div_ceil(self.shard.of)
    }

    /// A name for the scenario that replays a failure. Shards that share a folder each have their own.
    pub fn file_name(&self, scenario: &Scenario) -> String {
        let stem = scenario
            .name
            .replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
        let shard = if self.shard.of > 1 {
            format!(".shard-{}", self.shard.index)
        } else {
            String::new()
        };
        format!(
            "{}{shard}.failure.yaml",
            stem.trim_matches('-').chars().take(60).collect::<String>()
        )
    }

    fn seed(&self, position: u64) -> Seed {
        Seed(
            self.first
                .0
                .wrapping_add(self.shard.index + position * self.shard.of),
        )
    }
}

/// Plays seeds of one scenario, one after another.
struct SeedRunner<'a> {
    original: &'a Scenario,
    injection_points: Option<&'a InjectionPoints>,
    /// The original, with the last seed and its faults.
    scenario: Scenario,
    renders: RenderCache,
}

impl<'a> SeedRunner<'a> {
    fn new(original: &'a Scenario, injection_points: Option<&'a InjectionPoints>) -> Self {
        Self {
            original,
            injection_points,
            scenario: original.clone(),
            renders: RenderCache::default(),
        }
    }

    /// Plays the seed, and returns the result of calling `read` with the finished run and its faults.
    fn play<R>(&mut self, seed: Seed, read: impl FnOnce(&Run<'_>, Vec<Fault>) -> R) -> R {
        let mut faults = Vec::new();
        if let Some(injection_points) = self.injection_points {
            faults = injection_points.draw(seed);
            let steps = faults::plan_steps(self.original, &faults);
            faults::set_steps(&mut self.scenario, self.original, &steps);
        }
        self.scenario.settings.seed = seed;
        let mut run = Run::with_render_cache(&self.scenario, &self.renders);
        run.play();
        read(&run, faults)
    }
}

/// Plays the seeds on all cores, and calls `played` after each. A scenario that is wrong in itself is an error.
pub fn explore(
    scenario: &Scenario,
    search: Search,
    played: impl Fn() + Sync,
) -> Result<Exploration, Diagnostic> {
    if search.count() == 0 {
        return Err(Diagnostic::new("this shard has no seed to play")
            .help("use more seeds, or fewer shards"));
    }
    let scenario_error = SeedRunner::new(scenario, None).play(search.seed(0), |run, _| {
        run.report().problems().next().cloned()
    });
    if let Some(problem) = scenario_error {
        return Err(problem);
    }
    let injection_points = search.faults.then(|| InjectionPoints::of(scenario));
    let new_runner = || SeedRunner::new(scenario, injection_points.as_ref());
    let groups = group_seeds(search, new_runner, played);
    // The first seed of each group is played again for its details.
    let outcomes = parallel::map(groups.len() as u64, new_runner, |runner, index| {
        let (signature, group) = &groups[index as usize];
        let seed = search.seed(group.first_position);
        runner.play(seed, |run, faults| {
            report::Outcome::new(signature, group.count, seed, run, faults)
        })
    });
    let verdict = outcomes
        .first()
        .map_or(Verdict::Passed, |worst| worst.verdict);
    Ok(Exploration::new(
        scenario,
        search,
        verdict,
        outcomes,
        injection_points.as_ref(),
    ))
}

/// Seeds whose runs have the same signature.
#[derive(Clone, Copy)]
struct SeedGroup {
    count: u64,
    /// The position of the first of them among this shard's seeds.
    first_position: u64,
}

fn merge_group(
    groups: &mut BTreeMap<Signature, SeedGroup>,
    signature: Signature,
    added: SeedGroup,
) {
    let group = groups
        .entry(signature)
        .or_insert(SeedGroup { count: 0, ..added });
    group.count += added.count;
    group.first_position = group.first_position.min(added.first_position);
}

/// Plays every seed of the shard, and returns the groups with the worst first.
fn group_seeds<'a>(
    search: Search,
    new_runner: impl Fn() -> SeedRunner<'a> + Sync,
    played: impl Fn() + Sync,
) -> Vec<(Signature, SeedGroup)> {
    let groups_by_thread = parallel::fold(
        search.count(),
        || (new_runner(), BTreeMap::new()),
        |(runner, groups), position| {
            let signature = runner.play(search.seed(position), |run, _| {
                if search.faults {
                    Signature::ignoring_failed_helm(run)
                } else {
                    Signature::of(run)
                }
            });
            let group = SeedGroup {
                count: 1,
                first_position: position,
            };
            merge_group(groups, signature, group);
            played();
        },
        |(_, groups)| groups,
    );
    let mut groups = BTreeMap::new();
    for (signature, group) in groups_by_thread.into_iter().flatten() {
        merge_group(&mut groups, signature, group);
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(signature, group)| {
        let severity = (signature.verdict(), signature.unmet.len(), group.count);
        (Reverse(severity), group.first_position)
    });
    groups
}
