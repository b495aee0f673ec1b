//! Watches a run for the habits of Sveltos that surprise its users, and words a note when one bites.
//!
//! Each is told once for a profile. The watcher reads only the timeline, so it works on every backend.

mod removals;
mod rollouts;
mod stalls;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use fleet_twin_model::Name;
use fleet_twin_model::event::{Change, Event};

use self::removals::Removals;
use self::rollouts::Rollouts;
use self::stalls::Stalls;
use crate::view::Fleet;

/// The most profiles for which one habit is told.
const MAX_PROFILES: usize = 5;

#[derive(Default)]
pub struct Surprises {
    notes: Notes,
    removals: Removals,
    rollouts: Rollouts,
    stalls: Stalls,
    /// What is there before the first step is not the scenario's doing.
    has_begun: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Quirk {
    SwapDeletes,
    Reinstalls,
    DeletesAdopted,
    RemovesDespiteFailure,
    KeepsOldValues,
    PassesFailure,
    ExceedsLimit,
    ReferenceBypasses,
    FreezesDepartures,
    RandomOrder,
    EndsEarly,
    AwaitsStrangers,
    SilentTemplate,
    ProvisionedUnhealthy,
    OverrideBlocks,
    PrerequisiteSpreads,
    StaleTemplate,
    ConflictsWithItself,
    VersionRangeLoops,
}

#[derive(Default)]
struct Notes {
    told: BTreeMap<Quirk, BTreeSet<Name>>,
    new: VecDeque<Name>,
}

impl Notes {
    fn is_news(&self, habit: Quirk, profile: &Name) -> bool {
        self.told
            .get(&habit)
            .is_none_or(|told| told.len() < MAX_PROFILES && !told.contains(profile))
    }

    fn tell(&mut self, habit: Quirk, profile: &Name, words: impl FnOnce() -> String) {
        if self.is_news(habit, profile) {
            self.told.entry(habit).or_default().insert(profile.clone());
            self.new.push_back(words().into());
        }
    }
}

impl Surprises {
    /// `fleet` has yet to see the event.
    pub fn observe(&mut self, event: &Event, fleet: &Fleet) {
        match &event.change {
            Change::Pod(_)
            | Change::Workload { .. }
            | Change::Node { .. }
            | Change::Network { .. } => return,
            Change::StepStarted { .. } => self.has_begun = true,
            _ => {}
        }
        if self.has_begun {
            self.removals.observe(event, fleet, &mut self.notes);
            self.rollouts.observe(event, fleet, &mut self.notes);
            self.stalls.observe(event, fleet, &mut self.notes);
        }
    }

    /// The oldest note that has not been taken yet.
    pub fn next_note(&mut self) -> Option<Name> {
        self.notes.new.pop_front()
    }
}
