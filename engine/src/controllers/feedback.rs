//! Feedback loops: a decision of a controller leads to a write that leads to the decision again.
//!
//! Each cluster has a trail of decisions and of the writes that controllers react to. What lies between
//! two equal links is a cycle, if it has both sorts. A cycle that keeps coming back is flapping.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use fleet_twin_model::api::{LiveObject, ObjectKey};
use fleet_twin_model::event::{Change, ClusterId};
use fleet_twin_model::{Digest, Name};

use crate::state::{State, SummaryId};

/// How often one cycle may run within a step.
const MAX_ROUNDS: u32 = 6;
const MAX_CYCLE_LENGTH: usize = 128;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Link {
    /// It changes which profiles there are, or which clusters they match.
    Decision(Name),
    /// A profile changed an object that an agent looks at.
    Write(Name),
    /// A profile changed a profile or a cluster, which is both.
    Local(Name),
}

#[derive(Default)]
pub(super) struct Trails(BTreeMap<ClusterId, Trail>);

#[derive(Default)]
struct Trail {
    links: VecDeque<Link>,
    rounds: BTreeMap<Digest, u32>,
    /// The last cycle that ran more than once.
    cycle: Vec<Link>,
}

impl Trail {
    /// Returns how often the cycle that the link closes has run.
    fn add(&mut self, link: Link) -> u32 {
        let start = self
            .links
            .iter()
            .rposition(|earlier| *earlier == link)
            .filter(|_| !matches!(link, Link::Write(_)));
        let mut seen = BTreeSet::new();
        let since = self.links.range(start.unwrap_or(self.links.len())..);
        let cycle: Vec<Link> = since.filter(|link| seen.insert(*link)).cloned().collect();
        let is_loop =
            cycle.len() > 1 && cycle.iter().any(|link| !matches!(link, Link::Decision(_)));
        let digest = Digest::of(&(&link, seen));
        if self.links.len() == MAX_CYCLE_LENGTH {
            self.links.pop_front();
        }
        self.links.push_back(link);
        if !is_loop {
            return 0;
        }
        let rounds = self.rounds.entry(digest).or_default();
        *rounds += 1;
        if *rounds > 1 {
            self.cycle = cycle;
        }
        *rounds
    }
}

impl State {
    pub(super) fn add_link(&mut self, cluster: ClusterId, link: Link) {
        if self
            .controllers
            .trails
            .0
            .entry(cluster)
            .or_default()
            .add(link)
            >= MAX_ROUNDS
        {
            self.declare_flapping(cluster);
        }
    }

    /// Of the clusters that flap within a step, the first is the one that is reported.
    pub fn declare_flapping(&mut self, cluster: ClusterId) {
        if self.memory.news.flapping.is_some() {
            return;
        }
        self.memory.news.flapping = Some(cluster);
        let cycle = self
            .controllers
            .trails
            .0
            .get(&cluster)
            .into_iter()
            .flat_map(|trail| &trail.cycle);
        let links: Vec<Name> = cycle
            .map(|(Link::Decision(text) | Link::Write(text) | Link::Local(text))| text.clone())
            .collect();
        if !links.is_empty() {
            self.emit(cluster, Change::Cycle { links });
        }
    }

    pub fn forget_trails(&mut self) {
        self.controllers.trails.0.clear();
    }

    /// A pass has written or deleted a watched object. Its marks, or else who is at work, say whose pass.
    pub(super) fn link_write(
        &mut self,
        cluster: ClusterId,
        key: &ObjectKey,
        object: Option<&LiveObject>,
    ) {
        let at_work = self.clusters[cluster]
            .summaries
            .iter()
            .copied()
            .filter(|id| self.summaries[*id].is_working());
        let is_likely = |id: &SummaryId| match object {
            Some(LiveObject {
                stamp: Some(stamp), ..
            }) => stamp.owner() == Some(&self.summaries[*id].spec.key.name),
            Some(LiveObject {
                release: Some(release),
                ..
            }) => self.owner(cluster, release) == Some(*id),
            _ => self.summaries[*id].deleted.is_some(),
        };
        if let Some(writer) = at_work.max_by_key(is_likely) {
            self.add_link(
                cluster,
                Link::Write(self.describe_write(writer, key, object.is_some())),
            );
        }
    }

    /// Generated profiles go by their trigger, so that a loop which makes ever new ones repeats itself.
    pub(super) fn describe_write(&self, writer: SummaryId, key: &ObjectKey, exists: bool) -> Name {
        let (profile, verb) = (
            &self.summaries[writer].spec,
            if exists { "writes" } else { "deletes" },
        );
        match profile.trigger() {
            Some(trigger) => {
                format!("a profile of EventTrigger {trigger} {verb} a {}", key.kind).into()
            }
            None => format!("{} {verb} {key}", profile.key).into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn most_rounds(links: impl Iterator<Item = Link>) -> u32 {
        let mut trail = Trail::default();
        links.map(|link| trail.add(link)).max().unwrap()
    }

    #[test]
    fn decisions_that_follow_outside_changes_are_no_loop() {
        let flips = ["sets", "removes"].map(|text| Link::Decision(text.into()));
        assert_eq!(most_rounds(flips.into_iter().cycle().take(100)), 0);
    }

    #[test]
    fn a_decision_that_follows_ever_other_writes_is_no_loop() {
        let round = |index| {
            [
                Link::Write(format!("writes {index}").into()),
                Link::Decision("creates".into()),
            ]
        };
        assert_eq!(most_rounds((0..50).flat_map(round)), 1);
    }
}
