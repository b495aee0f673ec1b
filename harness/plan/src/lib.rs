//! What a change to the manifests does to a fleet, with no scenario.
//!
//! A [`Proposal`] is the old state and the edits that lead to the new one. Each *trial* lets the old
//! state settle, makes the edits and settles again, under one seed. A [`Plan`] is what the trials saw.
//!
//! `verdict` decides the result. `coverage`, `gaps`, `doubts`, `holdups`, `charts`, `dry_runs`, `blind_spots` and
//! `what_if` find what is not known, and `stalls` finds what does not complete.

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

/// Where the two states and the clusters are.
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

/// How hard to look, and what to accept.
#[derive(Debug, Clone, Default)]
pub struct Policy {
    /// So many seeds on the whole fleet. By default the fleet's size decides.
    pub seeds: Option<NonZeroU32>,
    /// The uninstalls and deletions that are intended.
    pub allow: Vec<Allowance>,
    /// Whether a warning fails the plan.
    pub strict: bool,
}

impl Policy {
    fn accepts(&self, deed: &findings::PlannedChange) -> bool {
        self.allow.iter().any(|allowance| allowance.accepts(deed))
    }
}
