//! The second stage: plays the change under many seeds, and merges what the trials find.

pub(crate) mod order;
pub(crate) mod recorder;
pub(crate) mod results;
pub(crate) mod seeds;
pub(crate) mod trial;
mod untouched_releases;
mod what_if;

use fleet_twin_model::Diagnostic;
use fleet_twin_timeline::judge::Verdict;

use crate::{Plan, Policy, Proposal};

impl Proposal {
    /// Plays the change, and says what it does.
    pub fn plan(&self, policy: &Policy) -> Result<Plan, Diagnostic> {
        let mut results = self.play_all_seeds(policy)?;
        let plan = Plan::new(self, &results, policy);
        if plan.verdict != Verdict::Passed {
            return Ok(plan);
        }
        // A pass must also hold under other assumptions about what the input leaves open.
        self.add_what_if_unknowns(&mut results, policy)?;
        Ok(Plan::new(self, &results, policy))
    }
}
