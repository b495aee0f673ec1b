//! Finds a cluster that will never settle. There are two signs of that.
//!
//! One is a feedback loop: a decision of a controller leads to a write that leads to the decision
//! again. Each cluster has a history of decisions and of the writes that controllers react to. The
//! links between two equal ones are a cycle if they are of both sorts, and a cycle must not keep
//! coming back.
//!
//! The other is that the cluster runs far more jobs than its profiles explain.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use fleet_twin_model::event::{Change, ClusterId};
use fleet_twin_model::{Digest, Name};

use crate::runtime::Runtime;
use crate::table::SideTable;

/// How often one cycle may run within a step of a scenario.
const MAX_ROUNDS: u32 = 6;
const MAX_CYCLE_LENGTH: usize = 128;
/// How many jobs with a new outcome a cluster may run for each of its summaries within a step.
const MAX_JOBS_PER_SUMMARY: usize = 40;
/// This many repeated failures count as one job with a new outcome.
const REPEATS_PER_JOB: usize = 20;

/// One step of what may be a feedback loop, with its text for the timeline.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Link {
    /// A controller changed which profiles there are, or which clusters they match.
    Decision(Name),
    /// A profile changed an object that an agent looks at.
    Write(Name),
    /// A profile changed a profile or a cluster, which is both a write and a decision.
    Local(Name),
}

impl Link {
    fn text(&self) -> &Name {
        match self {
            Self::Decision(text) | Self::Write(text) | Self::Local(text) => text,
        }
    }
}

/// How much a finished job counts against its cluster's budget.
#[derive(Debug, Clone, Copy)]
pub(crate) enum JobCost {
    /// The job succeeded, or failed in a new way.
    NewOutcome,
    /// The job failed as before, although something had changed in the cluster.
    RepeatAfterChange,
    /// The job failed as before and nothing had changed, so it is about to be parked.
    IdleRepeat,
}

/// Counts cycles and jobs since the budget was last renewed. Only the first cluster that exceeds a
/// limit is reported.
#[derive(Default)]
pub(crate) struct FlapDetector {
    histories: BTreeMap<ClusterId, History>,
    spending: SideTable<ClusterId, Spending>,
    /// Numbers the budgets, so that renewing needs no walk over the fleet.
    period: u64,
    flapping: Option<ClusterId>,
}

#[derive(Default)]
struct Spending {
    period: u64,
    /// The cost of the cluster's jobs in that period, in repeated failures.
    repeats: usize,
}

impl FlapDetector {
    pub fn flapping_cluster(&self) -> Option<ClusterId> {
        self.flapping
    }

    pub fn prefetch_row(&self, cluster: ClusterId) {
        self.spending.prefetch(cluster);
    }

    pub fn add_link(&mut self, runtime: &mut Runtime, cluster: ClusterId, link: Link) {
        let rounds = self.histories.entry(cluster).or_default().add(link);
        if rounds >= MAX_ROUNDS {
            self.report(runtime, cluster);
        }
    }

    /// Counts a finished job against the budget of a cluster that has this many summaries.
    pub fn charge_job(
        &mut self,
        runtime: &mut Runtime,
        cluster: ClusterId,
        summary_count: usize,
        cost: JobCost,
    ) {
        let spending = self.spending.entry(cluster);
        if spending.period != self.period {
            spending.period = self.period;
            spending.repeats = 0;
        }
        spending.repeats += match cost {
            JobCost::NewOutcome => REPEATS_PER_JOB,
            JobCost::RepeatAfterChange => 1,
            JobCost::IdleRepeat => 0,
        };
        if spending.repeats > REPEATS_PER_JOB * MAX_JOBS_PER_SUMMARY * (summary_count + 1) {
            self.report(runtime, cluster);
        }
    }

    fn report(&mut self, runtime: &mut Runtime, cluster: ClusterId) {
        if self.flapping.is_some() {
            return;
        }
        self.flapping = Some(cluster);
        if let Some(history) = self.histories.get(&cluster)
            && !history.repeated_cycle.is_empty()
        {
            let links = history.repeated_cycle.iter().map(Link::text).cloned();
            let links = links.collect();
            runtime.emit(cluster, Change::Cycle { links });
        }
    }

    pub fn renew_budget(&mut self) {
        self.restart();
        self.histories.clear();
    }

    /// A restart makes every summary run its jobs again, so those are counted anew. Cycles go on.
    pub fn restart(&mut self) {
        self.period += 1;
        self.flapping = None;
    }
}

/// The latest links of one cluster.
#[derive(Default)]
struct History {
    links: VecDeque<Link>,
    /// How often each cycle has run, by its digest.
    rounds: BTreeMap<Digest, u32>,
    /// The last cycle that ran more than once.
    repeated_cycle: Vec<Link>,
}

impl History {
    /// Returns how often the cycle that `link` closes has run, or 0 if it closes none.
    fn add(&mut self, link: Link) -> u32 {
        let cycle = self.cycle_closed_by(&link);
        let members: BTreeSet<&Link> = cycle.iter().collect();
        let digest = Digest::of(&(&link, members));
        if self.links.len() == MAX_CYCLE_LENGTH {
            self.links.pop_front();
        }
        self.links.push_back(link);

        let has_write = cycle.iter().any(|link| !matches!(link, Link::Decision(_)));
        if cycle.len() < 2 || !has_write {
            return 0;
        }
        let rounds = self.rounds.entry(digest).or_default();
        *rounds += 1;
        if *rounds > 1 {
            self.repeated_cycle = cycle;
        }
        *rounds
    }

    /// The distinct links since the last one that equals `link`. Only a decision closes a cycle.
    fn cycle_closed_by(&self, link: &Link) -> Vec<Link> {
        if matches!(link, Link::Write(_)) {
            return Vec::new();
        }
        let Some(start) = self.links.iter().rposition(|earlier| earlier == link) else {
            return Vec::new();
        };
        let mut seen = BTreeSet::new();
        let since = self.links.range(start..);
        since.filter(|link| seen.insert(*link)).cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn max_rounds(links: impl Iterator<Item = Link>) -> u32 {
        let mut history = History::default();
        links.map(|link| history.add(link)).max().unwrap()
    }

    #[test]
    fn decisions_that_follow_outside_changes_are_no_loop() {
        let flips = ["sets", "removes"].map(|text| Link::Decision(text.into()));
        assert_eq!(max_rounds(flips.into_iter().cycle().take(100)), 0);
    }

    #[test]
    fn a_decision_that_follows_ever_other_writes_is_no_loop() {
        let round = |index| {
            [
                Link::Write(format!("writes {index}").into()),
                Link::Decision("creates".into()),
            ]
        };
        assert_eq!(max_rounds((0..50).flat_map(round)), 1);
    }
}
