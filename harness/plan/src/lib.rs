//! Predicts what a change to the manifests does to a fleet, without a scenario.
//!
//! A plan goes through four stages. `read` loads the old and the new manifests and compares them.
//! The result is a [`Proposal`]: the old state, and the edits that lead to the new one. `simulate`
//! plays one *trial* per seed, in which the old state settles, the edits are applied, and the fleet
//! settles again. `analyze` turns each trial into `findings`: Helm operations, object writes,
//! stalls, unknowns and warnings. `output` makes a [`Plan`] of the findings of all trials, and
//! prints it.
//!
//! Only `verdict::decide` says whether a plan passes. A stage that cannot evaluate something must
//! record an unknown, because a plan with no findings passes.

mod allow;
mod analyze;
mod findings;
mod objects;
mod output;
mod proposal;
mod read;
mod simulate;
mod verdict;

use std::num::NonZeroU32;
use std::path::PathBuf;

pub use allow::Allowance;
pub use output::report::{Format, Plan};
pub use proposal::Proposal;
pub use simulate::order::Pruning;

use fleet_twin_input::scenario::Overrides;

/// The inputs of a plan: the old manifests, the new manifests and the clusters.
#[derive(Debug, Clone, Default)]
pub struct Request {
    /// The old manifests. With `base` they are paths in that commit, by default those of `after`.
    pub before: Vec<PathBuf>,
    /// The Git commit that holds the old manifests.
    pub base: Option<String>,
    /// The new manifests.
    pub after: Vec<PathBuf>,
    /// Clusters, an export of the management cluster, or one scenario.
    pub fleet: Vec<PathBuf>,
    /// When the deployment tool deletes what the new manifests no longer hold.
    pub pruning: Pruning,
    /// The version of Sveltos, the first seed, sources and charts.
    pub overrides: Overrides,
}

/// How many seeds to play, and which findings to accept.
#[derive(Debug, Clone, Default)]
pub struct Policy {
    /// How many seeds to play on the whole fleet. By default the fleet's size decides.
    pub seeds: Option<NonZeroU32>,
    /// The uninstalls and deletions that are intended.
    pub allow: Vec<Allowance>,
    /// Whether a warning fails the plan.
    pub strict: bool,
}

impl Policy {
    fn accepts(&self, change: &findings::PlannedChange) -> bool {
        self.allow.iter().any(|allowance| allowance.accepts(change))
    }
}
