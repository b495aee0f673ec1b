//! Playing one scenario under many seeds, and reducing a failure to a small scenario that replays it.
//!
//! A seed decides the order and the latency of everything, and with faults also which are injected.
//! Faults become ordinary steps, so a seed's run is always that of some scenario.

mod faults;
mod openings;
mod outcome;
mod report;
mod shrink;
mod text;
mod variant;

use std::collections::BTreeMap;
use std::str::FromStr;

use fleet_twin_model::{Diagnostic, Seed};
use serde::Serialize;

use self::faults::Fault;
use self::openings::Openings;
use self::outcome::Signature;
pub use self::report::{Exploration, Format};
use fleet_twin_charts::Renders;
use fleet_twin_input::scenario::Scenario;
use fleet_twin_run::{Run, cores};
use fleet_twin_timeline::judge::Verdict;

/// Which seeds to play, and how.
#[derive(Debug, Clone, Copy)]
pub struct Search {
    /// The first seed of all shards together.
    pub first: Seed,
    /// How many seeds all shards play together.
    pub seeds: u64,
    /// This process's part of them.
    pub shard: Shard,
    /// Whether to inject faults.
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
struct Player<'a> {
    original: &'a Scenario,
    openings: Option<&'a Openings>,
    /// The original, with the last seed and its faults.
    scenario: Scenario,
    renders: Renders,
}

impl<'a> Player<'a> {
    fn new(original: &'a Scenario, openings: Option<&'a Openings>) -> Self {
        Self {
            original,
            openings,
            scenario: original.clone(),
            renders: Renders::default(),
        }
    }

    /// What `read` makes of the seed's run and of its faults.
    fn play<R>(&mut self, seed: Seed, read: impl FnOnce(&Run<'_>, Vec<Fault>) -> R) -> R {
        let faults = self
            .openings
            .map(|openings| openings.draw(seed))
            .unwrap_or_default();
        if self.openings.is_some() {
            faults::weave_into(
                &mut self.scenario,
                self.original,
                &faults::weave(self.original, &faults),
            );
        }
        self.scenario.settings.seed = seed;
        let mut run = Run::reusing(&self.scenario, &self.renders);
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
    let mistake = Player::new(scenario, None).play(search.seed(0), |run, _| {
        run.report().problems().next().cloned()
    });
    mistake.map_or(Ok(()), Err)?;
    let openings = search.faults.then(|| Openings::of(scenario));
    let player = || Player::new(scenario, openings.as_ref());
    let parts = cores::fold(
        search.count(),
        || (player(), BTreeMap::new()),
        |(player, groups), position| {
            let signature = player.play(search.seed(position), |run, _| {
                if search.faults {
                    Signature::despite_faults(run)
                } else {
                    Signature::of(run)
                }
            });
            groups.entry(signature).or_insert((0, position)).0 += 1;
            played();
        },
        |(_, groups)| groups,
    );
    let mut groups: BTreeMap<Signature, (u64, u64)> = BTreeMap::new();
    for (signature, (seeds, position)) in parts.into_iter().flatten() {
        let (all, first) = groups.entry(signature).or_insert((0, position));
        (*all, *first) = (*all + seeds, position.min(*first));
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(signature, (seeds, first))| {
        (
            std::cmp::Reverse((signature.verdict(), signature.unmet.len(), *seeds)),
            *first,
        )
    });
    let outcomes = cores::map(groups.len() as u64, player, |player, index| {
        let (signature, (seeds, position)) = &groups[index as usize];
        let seed = search.seed(*position);
        player.play(seed, |run, faults| {
            report::Outcome::new(signature, *seeds, seed, run, faults)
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
        openings.as_ref(),
    ))
}
