//! Watches a run for Sveltos behaviour that surprises its users, and writes a note when it occurs.
//!
//! Each quirk is reported once per profile. This module reads only the timeline, so it works on every backend.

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

/// The limit on profiles for which one quirk is reported.
const MAX_PROFILES: usize = 5;

#[derive(Default)]
pub(crate) struct Surprises {
    notes: Notes,
    removals: Removals,
    rollouts: Rollouts,
    stalls: Stalls,
    /// Whether the first step has started. The scenario did not cause anything that happens before it.
    has_started: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Quirk {
    SwapDeletes,
    Reinstalls,
    DeletesAdopted,
    RemovesDespiteFailure,
    KeepsOldValues,
    ContinuesAfterFailure,
    ExceedsMaxUpdate,
    ReferenceBypassesMaxUpdate,
    RolloutDelaysRemoval,
    RandomOrder,
    RolloutEndsEarly,
    AwaitsUnrelatedProfiles,
    SilentTemplateError,
    ProvisionedUnhealthy,
    OverrideBlocks,
    PrerequisiteSpreads,
    StaleTemplate,
    ConflictsWithItself,
    VersionRangeLoops,
}

#[derive(Default)]
struct Notes {
    reported: BTreeMap<Quirk, BTreeSet<Name>>,
    pending: VecDeque<Name>,
}

impl Notes {
    fn should_report(&self, quirk: Quirk, profile: &Name) -> bool {
        self.reported
            .get(&quirk)
            .is_none_or(|reported| reported.len() < MAX_PROFILES && !reported.contains(profile))
    }

    fn add(&mut self, quirk: Quirk, profile: &Name, text: impl FnOnce() -> String) {
        if self.should_report(quirk, profile) {
            self.reported
                .entry(quirk)
                .or_default()
                .insert(profile.clone());
            self.pending.push_back(text().into());
        }
    }
}

impl Surprises {
    /// Looks at an event before `fleet` has folded it.
    pub fn observe(&mut self, event: &Event, fleet: &Fleet) {
        match &event.change {
            Change::Pod(_)
            | Change::Workload { .. }
            | Change::Node { .. }
            | Change::Network { .. } => return,
            Change::StepStarted { .. } => self.has_started = true,
            _ => {}
        }
        if self.has_started {
            self.removals.observe(event, fleet, &mut self.notes);
            self.rollouts.observe(event, fleet, &mut self.notes);
            self.stalls.observe(event, fleet, &mut self.notes);
        }
    }

    /// The oldest note that has not been taken yet.
    pub fn next_note(&mut self) -> Option<Name> {
        self.notes.pending.pop_front()
    }
}
