//! The events that the engine has emitted and the driver has yet to take.

use std::collections::BTreeSet;

use fleet_twin_model::event::{Change, Event};
use fleet_twin_model::{Name, Time};

/// Events are in the order of their times, and no note appears twice in a run.
#[derive(Default)]
pub(crate) struct Timeline {
    events: Vec<Event>,
    notes: BTreeSet<Name>,
}

impl Timeline {
    pub(super) fn push(&mut self, event: Event) {
        debug_assert!(
            self.events.last().is_none_or(|last| last.t <= event.t),
            "events are emitted in the order of their times"
        );
        self.events.push(event);
    }

    pub(super) fn note(&mut self, now: Time, text: Name) {
        if self.notes.insert(text.clone()) {
            self.push(Event {
                t: now,
                cluster: None,
                change: Change::Note { text },
            });
        }
    }

    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    /// Moves the events to the end of `events`.
    pub fn drain_into(&mut self, events: &mut Vec<Event>) {
        events.append(&mut self.events);
    }
}
